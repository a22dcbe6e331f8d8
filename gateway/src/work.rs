//! How much work a masked dot product is, judged from a sample of the mask's entries.
//!
//! The sample depends on the matrices alone, so the same job always gets the same estimate.

use std::ops::Range;

use crate::cpu::steps;
use crate::job::Dot;
use crate::partition::part;
use crate::threads;
use crate::types::{Index, with_index};

/// The choice of a processor looks at one entry in this many, so that choosing is a small part of
/// any job, and at no fewer and no more than these.
const ENTRIES_PER_SAMPLE: usize = 128;
const SAMPLES_TO_CHOOSE: (usize, usize) = (64, 1024);

/// Sharing out among devices needs a finer picture.
const SAMPLES_TO_SHARE: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Work {
    /// For each entry of the mask: one, and the comparisons of finding each index of the shorter
    /// column in the longer by bisection. This is what a GPU does, and what the policy is asked about.
    pub(crate) comparisons: f64,
    /// The steps of the CPU's methods.
    pub(crate) steps: f64,
}

impl Work {
    const NONE: Self = Self { comparisons: 0.0, steps: 0.0 };

    pub(crate) fn of(job: &Dot<'_>) -> Self {
        let (len, (least, most)) = (job.mask.len(), SAMPLES_TO_CHOOSE);
        let count =
            if job.is_empty { 0 } else { (len / ENTRIES_PER_SAMPLE).clamp(least, most).min(len) };
        (0..count).map(|k| Self::of_entries(job, part(len, k, count))).fold(
            Self::NONE,
            |sum, it| Self {
                comparisons: sum.comparisons + it.comparisons,
                steps: sum.steps + it.steps,
            },
        )
    }

    /// Takes these entries to be like one of them, which is scattered so as to miss no period.
    fn of_entries(job: &Dot<'_>, entries: Range<usize>) -> Self {
        const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
        let scattered = (entries.start as u64).wrapping_mul(GOLDEN) >> 32;
        let entry = entries.start + scattered as usize % entries.len();
        let [a, b] = if job.allows(entry) {
            with_index!(job.mask.index_bytes(), I => lengths::<I>(job, entry))
        } else {
            [0, 0]
        };
        let comparisons = 1.0 + a.min(b) as f64 * f64::from(usize::BITS - a.max(b).leading_zeros());
        let count = entries.len() as f64;
        Self { comparisons: count * comparisons, steps: count * steps(a, b) as f64 }
    }
}

/// The lengths of the two columns that meet at an entry of the mask.
fn lengths<I: Index>(job: &Dot<'_>, entry: usize) -> [usize; 2] {
    let (mask, [a, b]) =
        (job.mask.structure::<I>(), job.operands.each_ref().map(|it| it.structure::<I>()));
    [a.entries(mask.indices[entry].at()).len(), b.entries(mask.line_of(entry)).len()]
}

/// Cuts the mask's entries into `count` ranges of about equal work, each with at least one. A
/// cut may fall within a column, since one column can be most of the work.
pub(crate) fn share_out(job: &Dot<'_>, count: usize) -> Vec<Range<usize>> {
    let len = job.mask.len();
    let samples = if count > 1 { SAMPLES_TO_SHARE.min(len) } else { 1 };
    let works: Vec<_> =
        threads::map(0..samples, |k| Work::of_entries(job, part(len, k, samples)).comparisons);
    let (each, mut done) = (works.iter().sum::<f64>() / count as f64, 0.0);
    let mut shares = Vec::<Range<usize>>::new();
    for (k, work) in works.into_iter().enumerate() {
        let (entries, taken) = (part(len, k, samples), shares.len());
        let has_room = done + work / 2.0 < each * taken as f64 && samples - k > count - taken;
        match shares.last_mut() {
            Some(share) if taken == count || has_room => share.end = entries.end,
            _ => shares.push(entries),
        }
        done += work;
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raw::Operator::BuiltIn;
    use crate::{Format, Matrix, Monoid, Multiply, Product, Values};

    /// The shares of a diagonal mask, over columns of these lengths.
    fn shares(lengths: &[u32], count: usize) -> Vec<Range<usize>> {
        let pattern = |shape, columns: Vec<Range<u32>>| {
            let (mut offsets, mut indices) = (vec![0], Vec::new());
            for column in columns {
                indices.extend(column);
                offsets.push(indices.len() as u32);
            }
            Matrix::<u8>::new(Format::ByColumn, shape, offsets, indices, Values::None).unwrap()
        };
        let n = lengths.len();
        let mask = pattern((n, n), (0..n as u32).map(|j| j..j + 1).collect());
        let a = pattern((1000, n), lengths.iter().map(|&len| 0..len).collect());
        let product = Product::new(&mask, &a, &a).raw;
        share_out(
            &Dot::new(&product, BuiltIn(Monoid::Plus), BuiltIn(Multiply::Pair)).unwrap(),
            count,
        )
    }

    #[test]
    fn devices_get_equal_work_and_not_equal_columns() {
        assert_eq!(shares(&[1000, 500, 500, 1, 1, 1], 2), [0..1, 1..6]);
        assert_eq!(shares(&[7; 8], 4), [0..2, 2..4, 4..6, 6..8]);
    }

    #[test]
    fn no_share_is_empty() {
        assert_eq!(shares(&[1, 1, 1, 1000], 3), [0..2, 2..3, 3..4]);
    }
}
