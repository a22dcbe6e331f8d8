//! The GPUs' implementation of the jobs. Each device gets a partition, and a thread that drives it.
//!
//! A job's device memory comes from the pool, and returns to it when the job succeeds or fails.

mod device;
mod dot;
mod kernels;

use wharf::{Result, View};

pub(crate) use self::device::Gpu;
pub(crate) use self::dot::masked_dot;
use self::kernels::{Reducing, Span, opcode};
use crate::array::AlignedBytes;
use crate::job::Reduction;
use crate::partition::part;
use crate::threads;

/// Reduces an equal part of the values on each device, and returns the partial sums in order.
pub(crate) fn reduce(job: &Reduction<'_>, gpus: &[&Gpu]) -> Result<AlignedBytes> {
    let (values, value_type) = (&job.matrix.values, job.matrix.value_type());
    let (size, monoid, bias) = (value_type.bytes(), opcode(&job.monoid), kernels::bias(value_type));
    let mut results = AlignedBytes::new(gpus.len(), size)?;
    threads::per_device(
        gpus.iter().zip(results.chunks_mut(size)).enumerate(),
        |(k, (gpu, result))| {
            let (open, mine) = (gpu.open()?, part(job.len(), k, gpus.len()));
            let bytes = mine.start * size..mine.end * size;
            let uploaded;
            let values = match values.kept_on(gpu.device()) {
                Some(kept) => Span {
                    address: Span::of(kept).address + bytes.start as u64,
                    bytes: bytes.len() as u64,
                },
                None => {
                    uploaded = open.queue.pooled_upload(&values[bytes])?;
                    Span::of(&uploaded)
                }
            };
            let (kernel, blocks) =
                (&open.kernels.of(value_type).reduce, open.blocks_for(mine.len()));
            // SAFETY: in the first launch, each block has at least one value and writes its sum.
            // The second launch reduces those sums into the last slot, and only that slot is
            // downloaded.
            let buffer = unsafe {
                let buffer = open.scratch::<u8>((blocks + 1) * size)?;
                let sums = Span { bytes: (blocks * size) as u64, ..Span::of(&buffer) };
                let total = Span { address: sums.address + sums.bytes, bytes: size as u64 };
                open.launch(kernel, blocks, Reducing { values, sums, monoid, bias })?;
                open.launch(kernel, 1, Reducing { values: sums, sums: total, monoid, bias })?;
                buffer
            };
            open.queue.copy(View::from(&buffer).range(0, blocks * size..)?, result)
        },
    )?;
    Ok(results)
}
