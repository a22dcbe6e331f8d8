//! A triangle or a band as a transfer: where each storage scheme puts its columns.

use core::{fmt, iter};

use super::{Band, Conversion, Stored, Uplo};
use crate::kernel::{BandExtent, Columns, Placement};
use crate::layout::Side;
use crate::overlap::meets_its_shift;
use crate::transfer::{Operand, Overlap, Transfer};
use crate::validate::{TOO_LARGE, check_pointers, wraps_around};
use crate::{Result, error};

/// How one side stores a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    Full,
    Packed(Uplo),
    Banded(Band),
}

impl Scheme {
    /// The `[origin, step, bend]` that put (i, j) at `origin + i + step j + bend j (j - 1) / 2`.
    fn terms(self, ld: i64, band: &BandExtent) -> [i64; 3] {
        match self {
            Self::Full => [0, ld, 0],
            Self::Packed(Uplo::Upper) => [0, 1, 1],
            Self::Packed(Uplo::Lower) => [0, band.cols - 1, -1],
            Self::Banded(band) => [band.widths()[1], ld - 1, 0],
        }
    }
}

/// The transfer of a triangle or a band.
#[derive(Clone, Debug)]
pub struct Part {
    conversion: Conversion,
    columns: Columns,
    /// Each operand starts at its first stored element.
    src: Operand,
    dst: Operand,
}

impl Part {
    /// Makes the remaining checks. The element size and the leading dimensions are already valid.
    pub(super) fn new(
        conversion: Conversion,
        band: BandExtent,
        elem_bytes: i64,
        schemes: [Scheme; 2],
        sides: [Stored; 2],
    ) -> Result<Self> {
        let terms = [0, 1].map(|side| schemes[side].terms(sides[side].ld, &band));
        // Every scheme stores the elements in the order of the payload.
        let reach = |side: usize| {
            let [origin, step, bend] = terms[side].map(i128::from);
            let bytes = |i: i64, j: i64| {
                let (i, j) = (i128::from(i), i128::from(j));
                let elements = origin + i + step * j + bend * (j * (j - 1) / 2);
                Some(isize::try_from(elements.checked_mul(elem_bytes.into())?).ok()? as usize)
            };
            let (first, last) = (band.column_of(0), band.cols - 1);
            let reach = bytes(band.top(first), first).zip(bytes(band.bottom(last), last));
            reach.ok_or_else(|| {
                error!(InvalidSize, "{} has {} columns of elements of {elem_bytes} bytes",
                    sides[side].names[0], band.cols; TOO_LARGE)
            })
        };
        let reaches = [reach(0)?, reach(1)?];
        check_pointers(&sides.map(|side| (side.names[0], side.start)))?;

        let payload_bytes = band.before(band.cols) * elem_bytes as u64;
        let place = |side: usize| {
            let (Stored { names: [name, _], start, .. }, (low, high)) =
                (sides[side], reaches[side]);
            start.addr().checked_add(high).ok_or_else(|| wraps_around(name, start, high))?;
            let operand = Operand::new(name, start.cast_mut().wrapping_add(low), high - low);
            let [origin, step, bend] = terms[side].map(|term| term.wrapping_mul(elem_bytes) as u64);
            let placement = if operand.span.len() as u64 == payload_bytes {
                Placement::dense(operand.start)
            } else {
                Placement {
                    origin: origin + start.expose_provenance() as u64,
                    step,
                    bend,
                    dense: 0,
                }
            };
            Ok((operand, placement))
        };
        let ((src, from), (dst, to)) = (place(0)?, place(1)?);
        let columns = Columns { band, elem_bytes: elem_bytes as u64, src: from, dst: to };
        Ok(Self { conversion, columns, src, dst })
    }
}

// SAFETY: each span runs from the first element that the columns place to the last.
unsafe impl Transfer for Part {
    type Layout = Columns;

    fn payload_bytes(&self) -> usize {
        self.columns.payload_bytes()
    }

    fn operands(&self, side: Side) -> impl Iterator<Item = Operand> {
        iter::once(if side == Side::Src { &self.src } else { &self.dst }.clone())
    }

    fn overlap(&self) -> Overlap {
        let Columns { band, elem_bytes, src, dst } = self.columns;
        if self.src.is_apart_from(&self.dst) {
            return Overlap::None;
        }
        if src == dst {
            return Overlap::Identical;
        }
        // Two parts of one array share no byte if their bounding rectangles share none.
        let (width, shift) = (band.rows as u64 * elem_bytes, src.origin.abs_diff(dst.origin));
        let alike = Placement { origin: dst.origin, ..src } == dst && src.bend == 0;
        let rectangle = iter::once((band.cols as usize, src.step as isize));
        if alike && width <= src.step && !meets_its_shift(width as usize, rectangle, shift as usize)
        {
            return Overlap::None;
        }
        Overlap::Possible
    }

    fn layout(&self, _: Side) -> Columns {
        self.columns
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { conversion, columns: Columns { band, elem_bytes, .. }, src, dst } = self;
        write!(f, "{}={:p} {}={:p} ", src.name, src.start, dst.name, dst.start)?;
        write!(f, "elem_bytes={elem_bytes} {conversion:?} in {} x {}", band.rows, band.cols)
    }
}
