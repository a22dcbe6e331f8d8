//! The masked dot product on GPUs. Each device computes and counts its partition's entries. The
//! host then allocates C, and each device compacts its entries and downloads them directly into C.

use std::ops::Range;
use std::sync::Arc;

use wharf::{DeviceBuffer, Result, View};

use super::device::{Gpu, OpenGpu};
use super::kernels::{
    self, Admitting, BLOCK, Columns, Dotting, Packing, Ranking, Share, Span, opcode,
};
use crate::array::Array;
use crate::job::MaskedDot;
use crate::partition::{self, OutputSlices};
use crate::untyped::Matrix;
use crate::{threads, work};

pub(crate) fn masked_dot(job: &MaskedDot<'_>, gpus: &[&Gpu]) -> Result<Matrix<'static>> {
    let partitions = work::balance(job, gpus.len());
    let found = threads::per_device(gpus.iter().zip(&partitions), |(gpu, entries)| {
        DeviceResult::compute(job, gpu.open()?, entries.clone())
    })?;
    let counts: Vec<_> = partitions.into_iter().zip(found.iter().map(|it| it.count)).collect();
    partition::assemble(job, &counts, |targets| {
        threads::per_device(found.into_iter().zip(targets), |(found, target)| {
            found.download(job, target)
        })
        .map(drop)
    })
}

/// The job's arrays on one device.
struct Inputs<'j>(Vec<(&'j Array<'j>, Arc<DeviceBuffer<u8>>)>);

impl<'j> Inputs<'j> {
    fn gather(job: &'j MaskedDot<'j>, open: &OpenGpu) -> Result<Self> {
        let copies =
            job.arrays().into_iter().map(|array| match array.kept_on(open.queue.device()) {
                Some(kept) => Ok((array, Arc::clone(kept))),
                None => Ok((array, Arc::new(open.queue.pooled_upload(&**array)?))),
            });
        copies.collect::<Result<_>>().map(Self)
    }

    fn span(&self, array: &Array<'_>) -> Span {
        let copy = self.0.iter().find(|(known, _)| known.same_memory(array));
        Span::of(&copy.expect("the job lists every array that it reads").1)
    }

    /// A matrix as the kernels take it, with its values if they are `read`.
    fn columns(&self, matrix: &Matrix<'_>, read: bool) -> Columns {
        let mut shared = [0; size_of::<u64>()];
        if matrix.value_type().is_built_in() {
            shared[..matrix.value_type().bytes()].copy_from_slice(matrix.value(0));
        }
        Columns {
            offsets: self.span(&matrix.offsets),
            indices: self.span(&matrix.indices),
            values: if read { self.span(&matrix.values) } else { Span::default() },
            shared: u64::from_ne_bytes(shared),
        }
    }
}

/// A partition whose values and output positions are computed, and the buffers that `share` points
/// to.
struct DeviceResult<'j> {
    open: &'j OpenGpu,
    share: Share,
    /// The number of entries that C gets.
    count: usize,
    sums: DeviceBuffer<u8>,
    _marks: DeviceBuffer<u64>,
    _inputs: Inputs<'j>,
}

impl<'j> DeviceResult<'j> {
    fn compute(job: &'j MaskedDot<'j>, open: &'j OpenGpu, entries: Range<usize>) -> Result<Self> {
        let (inputs, kernels, len) = (Inputs::gather(job, open)?, &open.kernels, entries.len());
        let (value_type, mask_type, index_bytes) =
            (job.value_type(), job.mask.value_type(), job.mask.index_bytes());
        let blocks = open.blocks_for(len);
        // SAFETY: each element is written before it is read. `admit` writes every mark but the
        // last, `rank` the last mark, `dot` the sums, and `tally` the totals.
        let (marks, sums, totals) = unsafe {
            (
                open.scratch::<u64>(len + 1)?,
                open.scratch(len.saturating_mul(value_type.bytes()))?,
                open.scratch::<u64>(blocks)?,
            )
        };
        let share = Share {
            mask: inputs.columns(&job.mask, job.valued),
            marks: Span::of(&marks),
            first: entries.start as u64,
            count: len as u64,
            index_bytes: index_bytes as u64,
        };
        let admitting = Admitting {
            share,
            value_bytes: mask_type.bytes() as u64,
            truth: kernels::truth(mask_type),
        };
        let [a, b] = [0, 1].map(|k| inputs.columns(&job.operands[k], job.reads[k]));
        let dotting = Dotting {
            share,
            a,
            b,
            sums: Span::of(&sums),
            monoid: opcode(&job.monoid),
            multiply: opcode(&job.multiply),
            flipped: job.flipped.into(),
            bias: kernels::bias(value_type),
        };
        let ranking = Ranking { marks: share.marks, totals: Span::of(&totals) };
        // One block for each tile lets the device balance the load. A small mask is spread over all
        // of the resident blocks.
        let tiles = len.div_ceil(BLOCK).max(len.min(open.resident_blocks()));
        // SAFETY: the matrices are validated and their shapes agree, the range lies within the
        // mask, and the buffers have the sizes that these grids need.
        unsafe {
            open.launch(&kernels.admit, blocks, admitting)?;
            open.launch(&kernels.of(value_type).dot[index_bytes / 8], tiles, dotting)?;
            open.launch(&kernels.tally, blocks, ranking)?;
            open.launch(&kernels.rank, blocks, ranking)?;
        }
        let mut count = [0];
        open.queue.copy(View::from(&marks).range(0, len..)?, &mut count)?;
        Ok(Self { open, share, count: count[0] as usize, sums, _marks: marks, _inputs: inputs })
    }

    fn download(self, job: &MaskedDot<'_>, target: OutputSlices<'_>) -> Result<()> {
        let open = self.open;
        // SAFETY: `pack` writes every byte of the three buffers, whose sizes follow from the ranks
        // and the partition.
        let (offsets, indices, values) = unsafe {
            let offsets = open.scratch::<u8>(target.offsets.len())?;
            let (indices, values) =
                (open.scratch(target.indices.len())?, open.scratch(target.values.len())?);
            let packing = Packing {
                share: self.share,
                sums: Span::of(&self.sums),
                c: Columns {
                    offsets: Span::of(&offsets),
                    indices: Span::of(&indices),
                    values: Span::of(&values),
                    shared: 0,
                },
                value_bytes: job.value_type().bytes() as u64,
                column: target.columns.start as u64,
                base: target.base as u64,
            };
            let blocks = open.blocks_for(target.columns.len().max(self.share.count as usize));
            open.launch(&open.kernels.pack, blocks, packing)?;
            (offsets, indices, values)
        };
        open.queue.copy(&offsets, target.offsets)?;
        open.queue.copy(&indices, target.indices)?;
        open.queue.copy(&values, target.values)
    }
}
