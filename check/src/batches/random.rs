//! Seeded random batches. Each also keeps its members as a plain list of trials, for the oracle.

use std::fmt;

use wharf::raw::{Members, RawBatch};
use wharf::{Indices, MAX_RANK, Result};
use wharf_core::batch::IndexedAxis;

use crate::kit::{Arena, Axis, Layout, Mode, Op, Rng, Side, Trial, generate};

/// The ways to give a batch its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// One layout, at many addresses.
    Pointers,
    /// Unrelated layouts.
    List,
    /// Slices of one array, selected by indices.
    Indices,
}

/// Every form.
pub const FORMS: [Form; 3] = [Form::Pointers, Form::List, Form::Indices];

/// The indexed axis: the member at index 0, and each side's stride, extent and optional indices.
struct IndexLists {
    first: Trial,
    sides: [(isize, usize, Option<Vec<u32>>); 2],
}

/// A batch between two arenas, or within one.
pub(crate) struct RandomBatch {
    form: Form,
    members: Vec<Trial>,
    index_lists: Option<IndexLists>,
}

fn member(layout: Layout, src_at: usize, dst_at: usize) -> Trial {
    Trial { op: Op::Copy, mode: Mode::Blocking, layout, src_at, dst_at }
}

/// A random layout below the maximum rank, which leaves one axis for the batch.
fn lower_layout(rng: &mut Rng, room: usize) -> Layout {
    let mut layout = generate::layout(rng, room);
    layout.axes.truncate(MAX_RANK - 1);
    layout
}

impl RandomBatch {
    /// A batch whose sides each fit in `room` bytes. If `in_place` is set, each member's source and
    /// destination share a cell that no other member uses, or the indices select within one array.
    pub(crate) fn random(rng: &mut Rng, form: Form, room: usize, in_place: bool) -> Self {
        if form == Form::Indices {
            return Self::indexed(rng, room, in_place);
        }
        let count = generate::magnitude(rng, (room / 64).min(3000));
        let cell = room / count / 16 * 16;
        let mut cells: Vec<_> = (0..count).collect();
        rng.shuffle(&mut cells);
        // Unless all its members are aligned, a batch moves single bytes.
        let (shared, aligned) = (lower_layout(rng, cell), rng.bool());
        let members = cells.into_iter().map(|own| {
            let layout = match form {
                Form::List if aligned => loop {
                    let layout = generate::layout(rng, cell);
                    let bits = layout
                        .axes
                        .iter()
                        .fold(layout.elem_bytes as isize, |bits, a| bits | a.src | a.dst);
                    if bits % 4 == 0 {
                        break layout;
                    }
                },
                Form::List => generate::layout(rng, cell),
                _ => shared.clone(),
            };
            let cells =
                [(Side::Src, if in_place { own } else { rng.usize(..count) }), (Side::Dst, own)];
            let [src_at, dst_at] = cells.map(|(side, index)| {
                index * cell
                    + (generate::place(rng, layout.span(side), cell)
                        & if aligned { !15 } else { !0 })
            });
            member(layout, src_at, dst_at)
        });
        Self { form, members: members.collect(), index_lists: None }
    }

    fn indexed(rng: &mut Rng, room: usize, in_place: bool) -> Self {
        let mut whole = generate::layout(rng, room);
        if in_place {
            whole = whole.with_axes(|axis| Axis { src: axis.dst, ..axis });
        }
        let starts = [Side::Src, Side::Dst]
            .map(|side| if in_place { 0 } else { generate::place(rng, whole.span(side), room) });
        let mut layout = whole.clone();
        let axis = match whole.axes.len() {
            0 => Axis { extent: 1, src: 0, dst: 0 },
            rank => layout.axes.remove(rng.usize(..rank)),
        };
        let count = if rng.bool() { axis.extent } else { rng.usize(1..=axis.extent) };
        let (picked, mut shuffled) = (rng.u8(1..4), (0..axis.extent as u32).collect::<Vec<_>>());
        rng.shuffle(&mut shuffled);
        let from =
            (picked & 1 != 0).then(|| (0..count).map(|_| rng.u32(..axis.extent as u32)).collect());
        let sides = [
            (axis.src, axis.extent, from),
            (axis.dst, axis.extent, (picked & 2 != 0).then(|| shuffled[..count].to_vec())),
        ];

        let at = |side: usize, index: usize| {
            let stride = sides[side].0;
            starts[side]
                + stride.unsigned_abs() * if stride < 0 { axis.extent - 1 - index } else { index }
        };
        let picked = |side: usize, step: usize| {
            at(side, sides[side].2.as_ref().map_or(step, |list: &Vec<u32>| list[step] as usize))
        };
        let members = (0..count)
            .map(|step| member(layout.clone(), picked(0, step), picked(1, step)))
            .collect();
        let first = member(layout, at(0, 0), at(1, 0));
        Self { form: Form::Indices, members, index_lists: Some(IndexLists { first, sides }) }
    }

    /// Whether the batch has a few dozen members, and a payload between `bytes` and twice that.
    pub(crate) fn is_typical(&self, bytes: usize) -> bool {
        let payload = self.members.iter().map(|it| it.layout.count() * it.layout.elem_bytes).sum();
        (12..48).contains(&self.members.len()) && (bytes..2 * bytes).contains(&payload)
    }

    /// The oracle: applies the batch to `dst`. Each slice is a whole arena.
    pub(crate) fn apply(&self, src: &[u8], dst: &mut [u8]) {
        self.members.iter().for_each(|member| member.apply(src, dst));
    }

    /// Builds Wharf's batch, between arenas that hold the members.
    pub(crate) fn batch(&self, src: &Arena, dst: &Arena) -> Result<RawBatch> {
        if let Some(IndexLists { first, sides }) = &self.index_lists {
            let along = sides.each_ref().map(|(stride, extent, list)| IndexedAxis {
                stride: *stride as i64,
                picked_from: list.as_ref().map(|_| *extent as i64),
            });
            let indices = sides.each_ref().map(|side| side.2.as_ref().map(Indices::from));
            return RawBatch::indexed(first.request(src, dst)?, self.members.len(), along, indices);
        }
        let requests = self
            .members
            .iter()
            .map(|member| member.request(src, dst))
            .collect::<Result<Vec<_>>>()?;
        if self.form == Form::Pointers {
            let side = |side: usize| requests.iter().map(move |request| request.addresses()[side]);
            return RawBatch::pointers(&requests[0], side(0), side(1));
        }
        let mut members = Members::default();
        requests.into_iter().try_for_each(|request| members.push(request))?;
        let batch = members.batch()?;
        batch.check_disjoint().map(|()| batch)
    }
}

impl fmt::Display for RandomBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Trial { layout, src_at, dst_at, .. } = &self.members[0];
        write!(
            f,
            "{} members by {:?}, the first {layout} from {src_at} to {dst_at}",
            self.members.len(),
            self.form
        )
    }
}
