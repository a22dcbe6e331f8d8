//! The masked dot product on devices. Each finds its share's values and counts them. Then C is
//! allocated, and each packs its entries and downloads them straight into their place.

use std::ops::Range;
use std::sync::Arc;

use wharf::{DeviceBuffer, Result, View};

use super::device::{Gpu, OpenGpu};
use super::kernels::{
    self, Admitting, BLOCK, Columns, Dotting, Packing, Ranking, Share, Span, opcode,
};
use crate::array::Array;
use crate::job::Dot;
use crate::partition::{self, Target};
use crate::untyped::Matrix;
use crate::{threads, work};

pub(crate) fn masked_dot(job: &Dot<'_>, gpus: &[&Gpu]) -> Result<Matrix<'static>> {
    let shares = work::share_out(job, gpus.len());
    let found = threads::per_device(gpus.iter().zip(&shares), |(gpu, entries)| {
        Found::find(job, gpu.open()?, entries.clone())
    })?;
    let counts: Vec<_> = shares.into_iter().zip(found.iter().map(|it| it.count)).collect();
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
    fn gather(job: &'j Dot<'j>, open: &OpenGpu) -> Result<Self> {
        let copies =
            job.arrays().into_iter().map(|array| match array.kept_on(open.queue.device()) {
                Some(kept) => Ok((array, Arc::clone(kept))),
                None => Ok((array, Arc::new(open.queue.pooled_upload(&**array)?))),
            });
        copies.collect::<Result<_>>().map(Self)
    }

    fn span(&self, array: &Array<'_>) -> Span {
        let copy = self.0.iter().find(|(known, _)| known.is(array));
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

/// A share whose entries have their values and their ranks, and the buffers that `share` points to.
struct Found<'j> {
    open: &'j OpenGpu,
    share: Share,
    /// The entries that C gets.
    count: usize,
    sums: DeviceBuffer<u8>,
    _marks: DeviceBuffer<u64>,
    _inputs: Inputs<'j>,
}

impl<'j> Found<'j> {
    fn find(job: &'j Dot<'j>, open: &'j OpenGpu, entries: Range<usize>) -> Result<Self> {
        let (inputs, kernels, len) = (Inputs::gather(job, open)?, &open.kernels, entries.len());
        let (value_type, mask_type, index_bytes) =
            (job.value_type(), job.mask.value_type(), job.mask.index_bytes());
        let blocks = open.blocks_for(len);
        // SAFETY: `admit` writes the marks but the last, which is `rank`'s, `dot` the sums, and
        // `tally` the totals, each before any other reads them.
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
        // With a block for each tile, the device balances them. A small mask is spread over it all.
        let tiles = len.div_ceil(BLOCK).max(len.min(open.resident_blocks()));
        // SAFETY: the matrices are sound and their shapes agree, the entries are the mask's, and the
        // buffers have the sizes that these grids need.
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

    fn download(self, job: &Dot<'_>, target: Target<'_>) -> Result<()> {
        let open = self.open;
        // SAFETY: `pack` writes all three whole. Their sizes follow from the ranks and the share.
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
