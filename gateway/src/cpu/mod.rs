//! The CPU's path, in rayon's current pool.
//!
//! Finding where two columns meet knows nothing of values, and arithmetic works on slices of them,
//! one operator at a time. So the code grows with the sum of types, operators and widths of index,
//! and not with their product. No result depends on the number of threads.

mod dot;
mod intersect;

use wharf::Result;

pub(crate) use self::dot::masked_dot;
pub(crate) use self::intersect::steps;
use crate::array::AlignedBytes;
use crate::job::Reduction;
use crate::threads;

/// The values that one task adds up. It is fixed, so that the order of the additions is.
const PER_TASK: usize = 1 << 16;

/// Adds up each part of the values, and gives the sums in order.
pub(crate) fn reduce(job: &Reduction<'_>) -> Result<AlignedBytes> {
    let (matrix, size) = (job.matrix, job.matrix.value_type().bytes());
    let mut sums = AlignedBytes::new(job.len().max(matrix.len().min(1)).div_ceil(PER_TASK), size)?;
    if job.len() > 0 {
        let parts = matrix.values.chunks(PER_TASK.saturating_mul(size));
        threads::map::<_, _, Result<()>>(parts.zip(sums.chunks_mut(size)), |(values, sum)| {
            AlignedBytes::new(1, size).map(|mut spare| job.monoid.fold(values, sum, &mut spare))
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
