//! Finds the indices that two sorted columns share.
//!
//! A column of B that is intersected with many columns of A is marked in a bitmap, after which each
//! index of A costs one look-up. If that would cost more, the shorter column is found in the longer
//! by galloping search. No entry therefore costs much more than the length of its shorter column.

use std::ops::Range;

use wharf::Result;

use crate::array::grow;
use crate::types::Index;

/// One galloping comparison costs this many look-ups, because its branches cannot be predicted.
const LOOKUPS_PER_COMPARISON: usize = 4;

/// The cost of galloping, in look-ups.
fn gallop_steps(a: usize, b: usize) -> usize {
    let (short, long) = (a.min(b), a.max(b));
    let comparisons = long.checked_div(short).map_or(0, |ratio| 2 * ratio.ilog2() as usize + 2);
    short.saturating_mul(LOOKUPS_PER_COMPARISON * comparisons)
}

/// The cost of intersecting columns of A and B of these lengths, in look-ups, once B's is marked.
pub(crate) fn steps(a: usize, b: usize) -> usize {
    a.min(gallop_steps(a, b))
}

/// The bitmap's word for 32 rows.
#[derive(Clone, Copy, Default)]
struct Word {
    bits: u32,
    /// The position in the column of the first row that is marked.
    first: u32,
}

/// Intersects columns of A with one column of B after another.
#[derive(Default)]
pub(super) struct Intersector {
    /// It is all zeros unless `marked`, and is empty until it is first needed.
    bitmap: Vec<Word>,
    marked: bool,
    /// The positions of the shared indices in each column, in increasing order. Anything beyond the
    /// count that `intersect` returned is stale.
    pub(super) positions: [Vec<usize>; 2],
}

impl Intersector {
    /// Starts on column `b`, and marks it if that pays off over columns of A of these lengths. The
    /// bitmap for `rows` may have up to `budget` words.
    pub(super) fn begin<I: Index>(
        &mut self,
        b: &[I],
        lengths: impl Iterator<Item = usize>,
        rows: usize,
        budget: usize,
    ) {
        let words = rows.div_ceil(32);
        let mut savings = lengths.scan(0, |saved: &mut usize, a| {
            *saved = saved.saturating_add(gallop_steps(a, b.len()).saturating_sub(a));
            Some(*saved)
        });
        self.marked = words <= budget
            && u32::try_from(b.len()).is_ok()
            && savings.any(|saved| saved > 3 * b.len())
            && grow(&mut self.bitmap, words).is_ok();
        if self.marked {
            for (position, row) in b.iter().enumerate().rev() {
                let word = &mut self.bitmap[row.at() / 32];
                *word = Word { bits: word.bits | 1 << (row.at() % 32), first: position as u32 };
            }
        }
    }

    /// Clears the marks that `begin` set.
    pub(super) fn end<I: Index>(&mut self, b: &[I]) {
        if self.marked {
            b.iter().for_each(|row| self.bitmap[row.at() / 32].bits = 0);
        }
    }

    /// Counts the indices that `a` shares with the `b` that was passed to `begin`. `positions` is
    /// valid afterwards only if `locate` is set.
    pub(super) fn intersect<I: Index>(&mut self, a: &[I], b: &[I], locate: bool) -> Result<usize> {
        let part = overlap(a, b);
        // The extra slot is there because a look-up stores its position before testing the mark.
        let capacity = part.len().min(b.len()) + 1;
        self.positions.iter_mut().try_for_each(|positions| grow(positions, capacity))?;
        let [in_a, in_b] = self.positions.each_mut().map(|positions| &mut positions[..capacity]);
        if !self.marked || part.len() > gallop_steps(part.len(), b.len()) {
            let whole = 0..b.len();
            return Ok(if part.len() <= b.len() {
                gallop(a, part, b, in_a, in_b)
            } else {
                gallop(b, whole, a, in_b, in_a)
            });
        }
        let bitmap = &self.bitmap[..];
        let is_marked = |row: I| (bitmap[row.at() / 32].bits >> (row.at() % 32) & 1) as usize;
        if !locate {
            return Ok(a[part].iter().map(|&row| is_marked(row)).sum());
        }
        let mut count = 0;
        for position in part {
            in_a[count] = position;
            count += is_marked(a[position]);
        }
        for (in_b, &in_a) in in_b.iter_mut().zip(&in_a[..count]) {
            let (word, bit) = (bitmap[a[in_a].at() / 32], a[in_a].at() % 32);
            *in_b = (word.first + (word.bits & ((1 << bit) - 1)).count_ones()) as usize;
        }
        Ok(count)
    }
}

/// The positions of `a` whose indices lie between the first and the last index of `b`.
fn overlap<I: Index>(a: &[I], b: &[I]) -> Range<usize> {
    let (Some(a_first), Some(a_last), Some(first), Some(last)) =
        (a.first(), a.last(), b.first(), b.last())
    else {
        return 0..0;
    };
    let start = if a_first < first { a.partition_point(|index| index < first) } else { 0 };
    start..if a_last > last { a.partition_point(|index| index <= last) } else { a.len() }
}

/// Searches `long` for each index in this part of `short`, with doubling steps from the last match.
fn gallop<I: Index>(
    short: &[I],
    part: Range<usize>,
    long: &[I],
    in_short: &mut [usize],
    in_long: &mut [usize],
) -> usize {
    let (mut count, mut from) = (0, 0);
    for position in part {
        let (wanted, mut step) = (short[position], 1);
        while long.get(from + step - 1).is_some_and(|&index| index < wanted) {
            (from, step) = (from + step, 2 * step);
        }
        from +=
            long[from..long.len().min(from + step - 1)].partition_point(|&index| index < wanted);
        match long.get(from) {
            Some(&index) if index == wanted => {
                (in_short[count], in_long[count]) = (position, from);
                (count, from) = (count + 1, from + 1);
            }
            Some(_) => {}
            None => break,
        }
    }
    count
}
