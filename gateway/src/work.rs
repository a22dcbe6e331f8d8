//! Estimates the work of a masked dot product from a sample of the mask's entries.
//!
//! The sample depends on the matrices alone, so the same job always gets the same estimate.

use std::ops::Range;

use crate::cpu::steps;
use crate::job::MaskedDot;
use crate::partition::part;
use crate::threads;
use crate::types::{Index, with_index};

/// Choosing between CPU and GPU samples one entry in this many, within these bounds, so that the
/// choice is a small part of any job.
const ENTRIES_PER_SAMPLE: usize = 128;
const SAMPLES_TO_CHOOSE: (usize, usize) = (64, 1024);

/// Balancing the work across devices needs more samples.
const SAMPLES_TO_BALANCE: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Work {
    /// The GPU's work, which is also the policy's measure. Each mask entry counts 1, plus the
    /// comparisons of a binary search in the longer column for each index of the shorter.
    pub(crate) comparisons: f64,
    /// The CPU's work, in steps of its intersection methods.
    pub(crate) steps: f64,
}

impl Work {
    pub(crate) fn of(job: &MaskedDot<'_>) -> Self {
        let (len, (least, most)) = (job.mask.len(), SAMPLES_TO_CHOOSE);
        let count =
            if job.is_empty { 0 } else { (len / ENTRIES_PER_SAMPLE).clamp(least, most).min(len) };
        let mut sum = Self { comparisons: 0.0, steps: 0.0 };
        for sample in (0..count).map(|k| Self::of_entries(job, part(len, k, count))) {
            sum.comparisons += sample.comparisons;
            sum.steps += sample.steps;
        }
        sum
    }

    /// Estimates a range of entries from one sample. Its position is hashed, so that a periodic
    /// mask cannot bias the estimate.
    fn of_entries(job: &MaskedDot<'_>, entries: Range<usize>) -> Self {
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

/// The lengths of the columns of A and B that a mask entry intersects.
fn lengths<I: Index>(job: &MaskedDot<'_>, entry: usize) -> [usize; 2] {
    let (mask, [a, b]) =
        (job.mask.structure::<I>(), job.operands.each_ref().map(|it| it.structure::<I>()));
    [a.entries(mask.indices[entry].at()).len(), b.entries(mask.line_of(entry)).len()]
}

/// Splits the mask's entries into `count` non-empty ranges of about equal work. A boundary may fall
/// within a column, because one column can hold most of the work.
pub(crate) fn balance(job: &MaskedDot<'_>, count: usize) -> Vec<Range<usize>> {
    let len = job.mask.len();
    let samples = if count > 1 { SAMPLES_TO_BALANCE.min(len) } else { 1 };
    let works: Vec<_> =
        threads::map(0..samples, |k| Work::of_entries(job, part(len, k, samples)).comparisons);
    let (each, mut done) = (works.iter().sum::<f64>() / count as f64, 0.0);
    let mut partitions = Vec::<Range<usize>>::new();
    for (k, work) in works.into_iter().enumerate() {
        let (entries, taken) = (part(len, k, samples), partitions.len());
        let fits = done + work / 2.0 < each * taken as f64 && samples - k > count - taken;
        match partitions.last_mut() {
            Some(last) if taken == count || fits => last.end = entries.end,
            _ => partitions.push(entries),
        }
        done += work;
    }
    partitions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raw::Operator::BuiltIn;
    use crate::{Format, Matrix, Monoid, Multiply, Product, Values};

    /// The partitions of a diagonal mask, over columns of these lengths.
    fn partitions(lengths: &[u32], count: usize) -> Vec<Range<usize>> {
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
        balance(
            &MaskedDot::new(&product, BuiltIn(Monoid::Plus), BuiltIn(Multiply::Pair)).unwrap(),
            count,
        )
    }

    #[test]
    fn devices_get_equal_work_and_not_equal_columns() {
        assert_eq!(partitions(&[1000, 500, 500, 1, 1, 1], 2), [0..1, 1..6]);
        assert_eq!(partitions(&[7; 8], 4), [0..2, 2..4, 4..6, 6..8]);
    }

    #[test]
    fn no_partition_is_empty() {
        assert_eq!(partitions(&[1, 1, 1, 1000], 3), [0..2, 2..3, 3..4]);
    }
}
