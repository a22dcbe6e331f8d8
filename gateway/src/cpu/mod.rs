//! The CPU's implementation of the jobs.
//!
//! Intersecting columns does not involve values, and the arithmetic applies one operator at a time
//! to slices of values. Code size therefore grows with the sum of the types, operators and index
//! widths, not with their product. No result depends on the number of threads.

mod dot;
mod intersect;

use wharf::Result;

pub(crate) use self::dot::masked_dot;
pub(crate) use self::intersect::steps;
use crate::array::AlignedBytes;
use crate::job::Reduction;
use crate::threads;

/// The number of values in one task. It is fixed, so that the order of the additions is fixed too.
const VALUES_PER_TASK: usize = 1 << 16;

/// Reduces each chunk of the values, and returns the partial sums in order.
pub(crate) fn reduce(job: &Reduction<'_>) -> Result<AlignedBytes> {
    let (matrix, size) = (job.matrix, job.matrix.value_type().bytes());
    let mut sums =
        AlignedBytes::new(job.len().max(matrix.len().min(1)).div_ceil(VALUES_PER_TASK), size)?;
    if job.len() > 0 {
        let parts = matrix.values.chunks(VALUES_PER_TASK.saturating_mul(size));
        threads::map::<_, _, Result<()>>(parts.zip(sums.chunks_mut(size)), |(values, sum)| {
            AlignedBytes::new(1, size).map(|mut scratch| job.monoid.fold(values, sum, &mut scratch))
        })?;
    } else if !matrix.is_empty() {
        job.monoid.repeat(
            matrix.value(0),
            matrix.len(),
            &mut sums,
            &mut AlignedBytes::new(1, size)?,
        );
    }
    Ok(sums)
}
