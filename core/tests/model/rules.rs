//! The contract's checks that need no driver, worked out in 128 bits, where nothing overflows.

use std::ops::Range;
use std::ptr;

use wharf_core::MAX_RANK;
use wharf_core::Status::{self, InvalidPointer, InvalidSize, InvalidValue};
use wharf_core::cast::{CastRequest, ElementType, Rule, Scale};
use wharf_core::matrix::{Band, Conversion, Uplo};

use super::arguments::{Call, Caller, Form, Members};
use super::valid::Valid;
use super::{Dice, Side};

/// An extent, and each side's stride in bytes.
type Axis = (i128, [i128; 2]);

/// What accepted arguments move. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq)]
struct Moved {
    payload_bytes: i128,
    spans: [Vec<Range<i128>>; 2],
}

type Answer<T = Moved> = Result<T, Status>;

/// The core refuses what the contract does, with the same status and a whole sentence. Of the rest
/// it finds the same payload and the same spans.
pub fn validation_follows_the_contract(dice: &mut Dice) {
    let (batched, mut caller) = (dice.u8(..4) == 0, Caller::new(dice));
    let call = if batched { caller.strided_call(MAX_RANK - 1) } else { caller.call() };
    let mut found = answer(call.check());
    if let (Form::Cyclic { .. }, Ok(moved)) = (&call.form, &mut found) {
        // How a share is cut into parts is the core's own affair.
        moved.spans.iter_mut().for_each(|spans| *spans = hull(spans).into_iter().collect());
    }
    assert_eq!(found, model(&call), "{call:?}");

    if let Some(first) = call.request().filter(|_| batched) {
        let members = caller.members();
        let found = answer(members.check(first).map(|batch| vec![batch]));
        assert_eq!(found, batch(&call, &members), "{call:?} with {members:?}");
    }
}

/// The same for a strided cast, whose source has elements of another size, and which may have a scale.
pub fn casts_are_validated_as_documented(dice: &mut Dice) {
    let [from, to] = [(); 2].map(|()| dice.pick(&ElementType::ALL));
    let along = dice.bool().then(|| (dice.usize(..4), dice.usize(1..=3)));
    let call = Call { elem_bytes: to.bytes() as i64, ..Caller::new(dice).strided_call(MAX_RANK) };
    let Form::Strided { rank, ref shape, strides: [ref src, ref dst] } = call.form else { return };

    let found = || {
        let scale = along.map(|(axis, n)| Scale::along(axis, &[1.0; 3][..n], &[0.0; 3][..n]));
        let rule = Rule::new(from.into(), to.into(), scale.transpose()?)?;
        let [shape, strides @ ..] =
            [shape, src, dst].map(|array| array.as_deref().map_or(ptr::null(), <[_]>::as_ptr));
        let [src, dst] = call.addresses.map(ptr::without_provenance_mut);
        // SAFETY: up to a rank of 8, each array is null or has that many entries.
        let cast = unsafe { CastRequest::strided_raw(&rule, rank, shape, src, dst, strides) }?;
        Ok(Vec::from_iter(cast.map(|cast| Valid::Cast(Box::new(cast)))))
    };
    let expected = || {
        let is_complex = |it| matches!(it, ElementType::ComplexF32 | ElementType::ComplexF64);
        refuse(is_complex(from) && !is_complex(to), InvalidValue)?;
        let Some(axes) = axes(&call)? else { return Ok(Moved::default()) };
        let mut moved = strided(to.bytes() as i128, &axes, call.addresses)?;
        fit(moved.payload_bytes / to.bytes() as i128 * from.bytes() as i128)?;
        moved.spans[0] = vec![place(call.addresses[0], &reach(from.bytes() as i128, &axes, 0)?)?];
        if let Some((axis, count)) = along {
            refuse(axes.get(axis).ok_or(InvalidValue)?.0 != count as i128, InvalidSize)?;
        }
        Ok(moved)
    };
    assert_eq!(answer(found()), expected(), "{from} to {to} along {along:?}, {call:?}");
}

fn answer(transfers: wharf_core::Result<Vec<Valid>>) -> Answer {
    let transfers = transfers.map_err(|error| {
        assert!(!error.to_string().contains('…'), "the message was cut: {error}");
        error.status()
    })?;
    let widen = |span: Range<usize>| span.start as i128..span.end as i128;
    Ok(sum(transfers.iter().map(|transfer| Moved {
        payload_bytes: transfer.payload_bytes() as i128,
        spans: transfer.spans().map(|spans| spans.into_iter().map(widen).collect()),
    })))
}

fn sum(parts: impl Iterator<Item = Moved>) -> Moved {
    parts.fold(Moved::default(), |mut all, Moved { payload_bytes, spans }| {
        all.payload_bytes += payload_bytes;
        all.spans.iter_mut().zip(spans).for_each(|(all, spans)| all.extend(spans));
        all
    })
}

fn hull(spans: &[Range<i128>]) -> Option<Range<i128>> {
    spans.iter().cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

fn refuse(condition: bool, status: Status) -> Answer<()> {
    if condition { Err(status) } else { Ok(()) }
}

fn fit(bytes: i128) -> Answer<()> {
    refuse(bytes > isize::MAX as i128, InvalidSize)
}

/// The addresses of these offsets from a pointer.
fn place(address: usize, offsets: &Range<i128>) -> Answer<Range<i128>> {
    let span = address as i128 + offsets.start..address as i128 + offsets.end;
    refuse(address == 0 || span.start < 0 || span.end > usize::MAX as i128, InvalidPointer)?;
    Ok(span)
}

fn model(call: &Call) -> Answer {
    let elem = i128::from(call.elem_bytes);
    match call.form {
        Form::Converted { conversion, size, leading } if conversion != Conversion::Transpose => {
            part(call, BandExtent::new(conversion, size, leading))
        }
        Form::Cyclic { grid, device, size, leading, whole } => {
            let places = [device % grid[0][1], device / grid[0][1]];
            let mut moved =
                share(call, [0, 1].map(|d| held(grid[d], places[d], size[d])), size, leading)?;
            moved.spans.rotate_left(usize::from(whole == Side::Dst));
            Ok(moved)
        }
        _ => axes(call)?.map_or(Ok(Moved::default()), |axes| strided(elem, &axes, call.addresses)),
    }
}

/// Rows 1 to 5 of the contract's table. An empty transfer has no axes, not even an empty list.
fn axes(call: &Call) -> Answer<Option<Vec<Axis>>> {
    let elem = i128::from(call.elem_bytes);
    let in_bytes = |strides: &[[i64; 2]]| {
        Some(strides.iter().map(|pair| pair.map(|stride| i128::from(stride) * elem)).collect())
    };
    let (extents, bad_steps, strides): (Vec<i64>, _, Option<Vec<_>>) = match call.form {
        Form::Vector { n, increments } => {
            (vec![n], increments.iter().any(|&step| step <= 0), in_bytes(&[increments]))
        }
        Form::Matrices { size, leading, strides } => (
            size.into(),
            leading.iter().any(|&ld| ld < size[0]),
            in_bytes(&[[1; 2], leading, strides]),
        ),
        Form::Converted { size, leading: [lda, ldb], .. } => {
            (size.into(), lda < size[0] || ldb < size[1], in_bytes(&[[1, ldb], [lda, 1]]))
        }
        Form::Strided { rank, ref shape, strides: [ref src, ref dst] } => {
            refuse(!(0..=8).contains(&rank), InvalidSize)?;
            refuse(rank > 0 && shape.is_none(), InvalidPointer)?;
            let pair = |i: usize| Some([src.as_ref()?[i], dst.as_ref()?[i]].map(i128::from));
            (shape.clone().unwrap_or_default(), false, (0..rank as usize).map(pair).collect())
        }
        Form::Cyclic { .. } => unreachable!("a share has no one set of axes"),
    };
    if extents.contains(&0) {
        return Ok(None);
    }
    refuse(extents.iter().any(|&extent| extent < 0) || elem <= 0 || bad_steps, InvalidSize)?;
    Ok(Some(extents.into_iter().map(i128::from).zip(strides.ok_or(InvalidPointer)?).collect()))
}

/// Rows 6 to 8. Whatever saturates 128 bits is far too large anyway.
fn strided(elem: i128, axes: &[Axis], addresses: [usize; 2]) -> Answer {
    let payload_bytes = axes.iter().fold(elem, |bytes, axis| bytes.saturating_mul(axis.0));
    fit(payload_bytes)?;
    let reaches = [reach(elem, axes, 0)?, reach(elem, axes, 1)?];
    refuse(addresses.contains(&0), InvalidPointer)?;
    refuse(!is_nested(elem, axes), InvalidValue)?;
    let spans = [place(addresses[0], &reaches[0])?, place(addresses[1], &reaches[1])?];
    Ok(Moved { payload_bytes, spans: spans.map(|span| vec![span]) })
}

/// A side's bytes, as offsets from its element (0, …, 0).
fn reach(elem: i128, axes: &[Axis], side: usize) -> Answer<Range<i128>> {
    let (low, high) = axes.iter().fold((0i128, elem), |(low, high), (extent, strides)| {
        let last = strides[side].saturating_mul(extent - 1);
        (low.saturating_add(last.min(0)), high.saturating_add(last.max(0)))
    });
    fit(high.saturating_sub(low)).map(|()| low..high)
}

/// Whether each of the destination's strides steps over all that the shorter ones cover.
fn is_nested(elem: i128, axes: &[Axis]) -> bool {
    let length = |i: usize| axes[i].1[1].abs();
    (0..axes.len()).filter(|&i| axes[i].0 > 1).all(|i| {
        let shorter = (0..axes.len()).filter(|&j| j != i && length(j) <= length(i));
        length(i) >= elem + shorter.map(|j| length(j) * (axes[j].0 - 1)).sum::<i128>()
    })
}

/// A conversion by LAPACK's definitions: the elements (i, j) with `-ku ≤ i - j ≤ kl`.
pub(super) struct BandExtent {
    conversion: Conversion,
    size: [i128; 2],
    leading: [i128; 2],
    kl: i128,
    ku: i128,
}

impl BandExtent {
    pub(super) fn new(conversion: Conversion, size: [i64; 2], leading: [i64; 2]) -> Self {
        use Conversion::*;
        const ALL: i128 = 1 << 64;
        let (kl, ku) = match conversion {
            Triangle(Uplo::Upper) | ToPacked(Uplo::Upper) | FromPacked(Uplo::Upper) => (0, ALL),
            Triangle(Uplo::Lower) | ToPacked(Uplo::Lower) | FromPacked(Uplo::Lower) => (ALL, 0),
            StrictTriangle(Uplo::Upper) => (-1, ALL),
            StrictTriangle(Uplo::Lower) => (ALL, -1),
            ToBanded(Band { kl, ku }) | FromBanded(Band { kl, ku }) => (kl as i128, ku as i128),
            _ => (ALL, ALL),
        };
        Self { conversion, size: size.map(i128::from), leading: leading.map(i128::from), kl, ku }
    }

    /// The least leading dimension of a side, or `None` if it is packed.
    pub(super) fn height(&self, side: usize) -> Option<i128> {
        use Conversion::*;
        match (self.conversion, side) {
            (FromPacked(_), 0) | (ToPacked(_), 1) => None,
            (FromBanded(_), 0) | (ToBanded(_), 1) => Some(self.kl + self.ku + 1),
            (Transpose, 1) => Some(self.size[1]),
            _ => Some(self.size[0]),
        }
    }

    pub(super) fn holds(&self, i: i128, j: i128) -> bool {
        (-self.ku..=self.kl).contains(&(i - j))
    }

    /// Where a side stores an element.
    pub(super) fn index(&self, side: usize, i: i128, j: i128) -> i128 {
        use Conversion::*;
        match (self.conversion, side) {
            (FromPacked(Uplo::Upper), 0) | (ToPacked(Uplo::Upper), 1) => i + j * (j + 1) / 2,
            (FromPacked(_), 0) | (ToPacked(_), 1) => i + j * (2 * self.size[1] - j - 1) / 2,
            (FromBanded(_), 0) | (ToBanded(_), 1) => self.ku + i - j + j * self.leading[side],
            (Transpose, 1) => j + i * self.leading[side],
            _ => i + j * self.leading[side],
        }
    }
}

fn part(call: &Call, band: BandExtent) -> Answer {
    let (BandExtent { size: [rows, cols], leading, kl, ku, .. }, elem) =
        (&band, i128::from(call.elem_bytes));
    if band.size.contains(&0) {
        return Ok(Moved::default());
    }
    let suits =
        |side: usize| band.height(side).map_or(rows == cols, |least| leading[side] >= least);
    refuse(*rows < 0 || *cols < 0 || elem <= 0 || !suits(0) || !suits(1), InvalidSize)?;

    // The whole matrix, less the corners beyond the two outermost diagonals.
    let triangle = |n: i128| n.max(0) * (n.max(0) + 1) / 2;
    let corner = |edge: i128, other: i128| triangle(edge) - triangle(edge - other);
    let count = rows * cols - corner(cols - ku - 1, *rows) - corner(rows - kl - 1, *cols);
    if count == 0 {
        return Ok(Moved::default());
    }
    let (left, right) = (0.max(-kl), (cols - 1).min(rows - 1 + ku));
    let (top, bottom) = (0.max(left - ku), (rows - 1).min(right + kl));
    let end = |side: usize| (band.index(side, bottom, right) + 1).saturating_mul(elem);
    fit(end(0).max(end(1)))?;
    let span =
        |side: usize| place(call.addresses[side], &(band.index(side, top, left) * elem..end(side)));
    Ok(Moved { payload_bytes: count * elem, spans: [vec![span(0)?], vec![span(1)?]] })
}

/// How many of `n` indices the device at one place of a dimension holds, and their global range.
fn held([block, devices]: [usize; 2], place: usize, n: i64) -> (i128, Range<i128>) {
    let [block, devices, place] = [block, devices, place].map(|number| number as i128);
    let (n, first, period) =
        (i128::from(n), place.saturating_mul(block), block.saturating_mul(devices));
    if place >= devices || first >= n {
        return (0, 0..0);
    }
    let laps = (n - 1 - first) / period;
    let last_block = first + laps * period;
    let end = n.min(last_block + block);
    (laps * block + end - last_block, first..end)
}

/// A device's share, with the whole matrix first.
fn share(call: &Call, held: [(i128, Range<i128>); 2], size: [i64; 2], leading: [i64; 2]) -> Answer {
    let [(rows, down), (cols, across)] = held;
    let (elem, size, leading) =
        (i128::from(call.elem_bytes), size.map(i128::from), leading.map(i128::from));
    refuse(size[0] < 0 || size[1] < 0 || elem <= 0, InvalidSize)?;
    fit(if size.contains(&0) { 0 } else { size[0].max(size[1]) })?;
    if rows * cols == 0 {
        return Ok(Moved::default());
    }
    refuse(leading[0] < size[0] || leading[1] < rows, InvalidSize)?;
    let matrix = |side: usize, [rows, cols]: [i128; 2]| {
        let axes = [(rows, [elem; 2]), (cols, [leading[side] * elem; 2])];
        strided(elem, &axes, [call.addresses[side]; 2])
    };
    let (_, mut local) = (matrix(0, size)?, matrix(1, [rows, cols])?);
    let at = |i: i128, j: i128| (i + j * leading[0]) * elem;
    let offsets = at(down.start, across.start)..at(down.end, across.end - 1);
    local.spans[0] = vec![place(call.addresses[0], &offsets)?];
    Ok(local)
}

/// A batch whose first member is a valid call.
fn batch(first: &Call, members: &Members) -> Answer {
    let (elem, mut axes) = (i128::from(first.elem_bytes), axes(first)?.unwrap_or_default());
    let one = model(first)?;
    match members {
        Members::List(others) => {
            let all = sum([one].into_iter().chain(others.iter().flat_map(model)));
            fit(all.payload_bytes).map(|()| all)
        }
        Members::Pointers(addresses) => {
            fit(one.payload_bytes * addresses.len() as i128)?;
            let members = addresses.iter().map(|&pair| strided(elem, &axes, pair));
            Ok(sum(members.collect::<Answer<Vec<_>>>()?.into_iter()))
        }
        &Members::Indexed { count, along, ref indices } => {
            let payload_bytes = one.payload_bytes * count as i128;
            fit(payload_bytes)?;
            let mut spans = [vec![], vec![]];
            for side in 0..2 {
                let extent = along[side].picked_from.unwrap_or(count as i64);
                let outside = |index| !(0..extent).contains(index);
                refuse(indices[side].iter().flatten().any(outside), InvalidValue)?;
                axes.push((extent.into(), [along[side].stride.into(); 2]));
                spans[side].push(place(first.addresses[side], &reach(elem, &axes, side)?)?);
                refuse(side == 1 && !is_nested(elem, &axes), InvalidValue)?;
                axes.pop();
            }
            Ok(Moved { payload_bytes, spans })
        }
    }
}
