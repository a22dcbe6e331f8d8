//! The parameter of the kernels of `kernels/src/columns.h`, and the arithmetic that they share with
//! the processor: a range of rows in each column, and each side's address of a column.
//!
//! The arithmetic wraps. A term may exceed 64 bits, but in a valid transfer no result does.

use core::iter;
use core::ops::Range;

/// The sum of the numbers below `n`.
const fn triangular(n: i64) -> u64 {
    if n > 0 { (n as u64 / 2).wrapping_mul((n as u64 - 1) | 1) } else { 0 }
}

/// The elements (i, j) of a matrix with `-ku ≤ i - j ≤ kl`. A width of -1 leaves the diagonal out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct BandExtent {
    /// The rows, up to the last that has an element.
    pub rows: i64,
    /// The columns, up to the last that has an element.
    pub cols: i64,
    /// The diagonals below the main one.
    pub kl: i64,
    /// The diagonals above it.
    pub ku: i64,
}

impl BandExtent {
    /// The part of a band that is within a matrix, if there is any. The matrix is not empty.
    pub(crate) fn new((rows, cols): (i64, i64), kl: i64, ku: i64) -> Option<Self> {
        let (kl, ku) = (kl.min(rows - 1), ku.min(cols - 1));
        let (rows, cols) = (rows.min(cols.saturating_add(kl)), cols.min(rows.saturating_add(ku)));
        (rows > 0 && cols > 0 && kl >= -ku).then_some(Self { rows, cols, kl, ku })
    }

    /// The first row of a column.
    pub(crate) fn top(&self, column: i64) -> i64 {
        (column - self.ku).max(0)
    }

    /// The row after the last of a column.
    pub(crate) fn bottom(&self, column: i64) -> i64 {
        column.saturating_add(self.kl + 1).min(self.rows)
    }

    /// The number of elements before a column: whole columns, less a triangle above and a trapezoid
    /// below.
    pub(crate) const fn before(&self, column: i64) -> u64 {
        let gap = self.rows - self.kl;
        let below = triangular(gap).wrapping_sub(triangular(gap - column));
        let whole = (self.rows as u64).wrapping_mul(column as u64);
        whole.wrapping_sub(triangular(column - self.ku)).wrapping_sub(below)
    }

    /// The column of an element, by bisection.
    pub(crate) fn column_of(&self, element: u64) -> i64 {
        let (mut low, mut high) = (0i64, self.cols);
        while high - low > 1 {
            let middle = low.midpoint(high);
            if self.before(middle) <= element { low = middle } else { high = middle }
        }
        low
    }
}

/// The addresses of one side's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Placement {
    /// Row 0 of column `j` is, or would be, at `origin + step j + bend j (j - 1) / 2`.
    pub origin: u64,
    /// See `origin`.
    pub step: u64,
    /// See `origin`.
    pub bend: u64,
    /// If this is not 0, the side is dense instead, and holds the payload from `origin` on.
    pub dense: u64,
}

impl Placement {
    pub(crate) fn dense(start: *mut u8) -> Self {
        Self { origin: start.expose_provenance() as u64, step: 0, bend: 0, dense: 1 }
    }
}

/// The transfer of a triangle or a band between two placements. Its payload runs down each column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Columns {
    /// The elements.
    pub band: BandExtent,
    /// The size of each.
    pub elem_bytes: u64,
    /// Where they come from.
    pub src: Placement,
    /// Where they go.
    pub dst: Placement,
}

impl Columns {
    /// The bytes of all the elements.
    pub const fn payload_bytes(&self) -> usize {
        (self.band.before(self.band.cols) * self.elem_bytes) as usize
    }

    /// The contiguous runs of a range of the payload: the address of each in the source and in the
    /// destination, and its length. On both sides they come in the order of their addresses.
    pub fn runs(&self, range: Range<usize>) -> impl Iterator<Item = ([usize; 2], usize)> {
        let Self { band, elem_bytes, src, dst } = *self;
        let (mut at, end) = (range.start as u64, range.end as u64);
        let mut column = band.column_of(at / elem_bytes);
        let mut within = at - band.before(column) * elem_bytes;
        iter::from_fn(move || {
            (at < end).then(|| {
                let top = band.top(column) as u64 * elem_bytes + within;
                let addresses = [src, dst].map(|Placement { origin, step, bend, dense }| {
                    let across = step.wrapping_mul(column as u64);
                    let offset = across.wrapping_add(bend.wrapping_mul(triangular(column)));
                    origin.wrapping_add(if dense == 0 { offset.wrapping_add(top) } else { at })
                        as usize
                });
                let left = band.bottom(column) as u64 * elem_bytes - top;
                let bytes = if src.dense & dst.dense == 0 { left.min(end - at) } else { end - at };
                (at, column, within) = (at + bytes, column + 1, 0);
                (addresses, bytes as usize)
            })
        })
    }
}

/// The parameter of a kernel that walks columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ColumnArguments {
    /// The whole transfer.
    pub columns: Columns,
    /// The number of the first word to move.
    pub first: u64,
    /// How many words to move.
    pub count: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closed_form_counts_what_the_definition_does() {
        let widths = (-1..8).flat_map(|kl| (-1..8).map(move |ku| (kl, ku)));
        for (rows, cols) in (1..7).flat_map(|rows| (1..7).map(move |cols| (rows, cols))) {
            for (kl, ku) in widths.clone() {
                let all = (0..cols).flat_map(|j| (0..rows).map(move |i| (i, j)));
                let mut count = 0;
                let band = BandExtent::new((rows, cols), kl, ku);
                for (i, j) in all.filter(|(i, j)| (-ku..=kl).contains(&(i - j))) {
                    let band = band.unwrap();
                    assert_eq!(band.column_of(count), j);
                    assert_eq!(band.top(j) + (count - band.before(j)) as i64, i);
                    count += 1;
                }
                assert_eq!(band.map(|s| s.before(s.cols)), (count > 0).then_some(count));
            }
        }
    }

    #[test]
    fn a_narrow_band_is_counted_exactly_though_its_triangles_pass_64_bits() {
        let band = BandExtent::new((1 << 50, 1 << 50), 1, 1).unwrap();
        assert_eq!(band.before(band.cols), (3 << 50) - 2);
        assert_eq!(band.column_of(3 << 49), 1 << 49);
    }
}
