//! The GPUs' path: each device gets a share of the job, and a thread of its own to drive it.
//!
//! Whatever a job needs on a device comes from the pool, and goes back when it ends, however it ends.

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

/// Adds up an equal part of the values on each device, and gives the sums in order.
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
            // SAFETY: the first launch gives each block a value and writes its sum. The second
            // adds those up into the value that follows them, which is all that is read afterwards.
            let room = unsafe {
                let room = open.scratch::<u8>((blocks + 1) * size)?;
                let sums = Span { bytes: (blocks * size) as u64, ..Span::of(&room) };
                let total = Span { address: sums.address + sums.bytes, bytes: size as u64 };
                open.launch(kernel, blocks, Reducing { values, sums, monoid, bias })?;
                open.launch(kernel, 1, Reducing { values: sums, sums: total, monoid, bias })?;
                room
            };
            open.queue.copy(View::from(&room).range(0, blocks * size..)?, result)
        },
    )?;
    Ok(results)
}
