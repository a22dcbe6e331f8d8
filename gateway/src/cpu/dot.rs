//! The masked dot product on the CPU. The mask's entries are split into equal tasks, regardless of
//! column boundaries. There are many tasks, so a thread that gets long columns takes fewer of them.

use std::ops::Range;
use std::sync::Mutex;

use wharf::Result;
use wharf::raw::lock;

use super::intersect::Intersector;
use crate::array::{AlignedBytes, reserve};
use crate::job::MaskedDot;
use crate::partition::{self, OutputSlices, part};
use crate::threads;
use crate::types::{Index, with_index};
use crate::untyped::Matrix;

/// A bitmap of up to this many words is allowed, however few entries B has.
const SMALL_BITMAP_WORDS: usize = 1 << 12;

pub(crate) fn masked_dot(job: &MaskedDot<'_>, tasks: usize) -> Result<Matrix<'static>> {
    with_index!(job.mask.index_bytes(), I => multiply::<I>(job, tasks))
}

fn multiply<I: Index>(job: &MaskedDot<'_>, tasks: usize) -> Result<Matrix<'static>> {
    let idle = Mutex::new(Vec::new());

    let results: Result<Vec<_>> = threads::map(0..tasks, |task| {
        let used = lock(&idle).pop();
        let mut intersector: Intersector = used.unwrap_or_default();
        let result =
            TaskResult::<I>::compute(job, part(job.mask.len(), task, tasks), &mut intersector);
        // After a failure, the intersector's bitmap may not be clear, so it is not reused.
        result.inspect(|_| lock(&idle).push(intersector))
    });
    let results = results?;
    let partitions: Vec<_> =
        results.iter().map(|it| (it.entries.clone(), it.indices.len())).collect();
    partition::assemble(job, &partitions, |targets| {
        let () =
            threads::map(results.into_iter().zip(targets), |(result, target)| result.write(target));
        Ok(())
    })
}

/// One task's part of C.
struct TaskResult<I> {
    entries: Range<usize>,
    /// For each column that starts in the partition, the number of earlier result entries.
    offsets: Vec<usize>,
    indices: Vec<I>,
    values: AlignedBytes,
}

impl<I: Index> TaskResult<I> {
    fn compute(
        job: &MaskedDot<'_>,
        entries: Range<usize>,
        intersector: &mut Intersector,
    ) -> Result<Self> {
        let (mask, [a, b]) =
            (job.mask.structure::<I>(), job.operands.each_ref().map(Matrix::structure::<I>));
        let (size, columns) =
            (job.value_type().bytes(), partition::columns::<I>(&job.mask, &entries));
        let (mut offsets, mut indices) = (Vec::new(), Vec::new());
        reserve(&mut offsets, columns.len())?;
        reserve(&mut indices, entries.len())?;
        let (mut values, mut terms) = (AlignedBytes::new(entries.len(), size)?, Terms::new(job)?);
        for (j, run) in mask.runs(entries.clone()) {
            offsets.resize(j + 1 - columns.start, indices.len());
            let (in_b, rows) = (
                b.entries(j),
                run.filter(|&entry| job.allows(entry)).map(|entry| mask.indices[entry]),
            );
            let column = &b.indices[in_b.clone()];
            let lengths = rows.clone().map(|i| a.entries(i.at()).len());
            intersector.begin(column, lengths, b.extent, SMALL_BITMAP_WORDS + b.indices.len());
            for i in rows {
                let in_a = a.entries(i.at());
                let count = intersector.intersect(
                    &a.indices[in_a.clone()],
                    column,
                    !terms.are_constant(),
                )?;
                if count > 0 {
                    let sum = &mut values[indices.len() * size..][..size];
                    terms.reduce([in_a.start, in_b.start], &intersector.positions, count, sum)?;
                    indices.push(i);
                }
            }
            intersector.end(column);
        }
        offsets.resize(columns.len(), indices.len());
        Ok(Self { entries, offsets, indices, values })
    }

    fn write(self, target: OutputSlices<'_>) {
        let offsets = bytemuck::cast_slice_mut(target.offsets).iter_mut();
        offsets.zip(self.offsets).for_each(|(offset, found)| *offset = I::of(target.base + found));
        target.indices.copy_from_slice(bytemuck::cast_slice(&self.indices));
        target.values.copy_from_slice(&self.values[..target.values.len()]);
    }
}

/// Computes an entry of C from the positions at which two columns intersect.
struct Terms<'j> {
    job: &'j MaskedDot<'j>,
    /// Buffers for the multiply's operands. If the terms are constant, the first holds that
    /// constant.
    operands: [AlignedBytes; 2],
    scratch: AlignedBytes,
}

impl<'j> Terms<'j> {
    fn new(job: &'j MaskedDot<'j>) -> Result<Self> {
        let block = || AlignedBytes::new(1, job.value_type().bytes());
        let mut terms = Self { job, operands: [block()?, block()?], scratch: block()? };
        if terms.are_constant() {
            terms.multiply([0, 0], [&[0], &[0]])?;
        }
        Ok(terms)
    }

    fn are_constant(&self) -> bool {
        self.job.reads == [false; 2]
    }

    /// Reduces the terms at the first `count` positions, in columns that begin at `starts`.
    fn reduce(
        &mut self,
        starts: [usize; 2],
        positions: &[Vec<usize>; 2],
        count: usize,
        sum: &mut [u8],
    ) -> Result<()> {
        if self.are_constant() {
            self.job.monoid.repeat(&self.operands[0], count, sum, &mut self.scratch);
        } else {
            let bytes = self.multiply(starts, positions.each_ref().map(|it| &it[..count]))?;
            self.job.monoid.fold(&self.operands[0][..bytes], sum, &mut self.scratch);
        }
        Ok(())
    }

    /// Writes the terms to the first operand's buffer, and returns their size in bytes.
    fn multiply(&mut self, starts: [usize; 2], positions: [&[usize]; 2]) -> Result<usize> {
        let (job, count, size) = (self.job, positions[0].len(), self.scratch.len());
        for (k, matrix) in job.operands.iter().enumerate() {
            let buffer = &mut self.operands[k ^ usize::from(job.flipped)];
            if buffer.len() < count * size {
                *buffer = AlignedBytes::new(2 * count, size)?;
            }
            let (values, step) = if job.reads[k] {
                (&matrix.values[starts[k] * size..], size)
            } else {
                (matrix.value(0), 0)
            };
            // With a constant size, each copy compiles to a single move.
            match size {
                1 => gather(buffer, values, positions[k], step, 1),
                2 => gather(buffer, values, positions[k], step, 2),
                4 => gather(buffer, values, positions[k], step, 4),
                8 => gather(buffer, values, positions[k], step, 8),
                _ => gather(buffer, values, positions[k], step, size),
            }
        }
        let ([x, y], bytes) = (&mut self.operands, count * size);
        job.multiply.zip(&mut x[..bytes], &y[..bytes], &mut self.scratch);
        Ok(bytes)
    }
}

#[inline(always)]
fn gather(buffer: &mut [u8], values: &[u8], positions: &[usize], step: usize, size: usize) {
    for (slot, position) in buffer.chunks_exact_mut(size).zip(positions) {
        slot.copy_from_slice(&values[position * step..][..size]);
    }
}
