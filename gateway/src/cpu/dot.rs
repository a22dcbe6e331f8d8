//! The masked dot product on the CPU. Tasks take equal numbers of the mask's entries, cut anywhere,
//! and there are many of them, so that threads which draw long columns take fewer.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use wharf::Result;

use super::intersect::Intersector;
use crate::array::{AlignedBytes, reserve};
use crate::job::Dot;
use crate::partition::{self, Target, part};
use crate::threads;
use crate::types::{Index, with_index};
use crate::untyped::Matrix;

/// Rows, in words of marks, that are worth a table however few entries B has.
const SMALL_TABLE: usize = 1 << 12;

pub(crate) fn masked_dot(job: &Dot<'_>, tasks: usize) -> Result<Matrix<'static>> {
    with_index!(job.mask.index_bytes(), I => multiply::<I>(job, tasks))
}

fn multiply<I: Index>(job: &Dot<'_>, tasks: usize) -> Result<Matrix<'static>> {
    let idle = Mutex::new(Vec::new());
    let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
    let pieces: Result<Vec<_>> = threads::map(0..tasks, |task| {
        let used = idle().pop();
        let mut intersector: Intersector = used.unwrap_or_default();
        let piece = Piece::<I>::find(job, part(job.mask.len(), task, tasks), &mut intersector);
        // One that has failed may still have marks.
        piece.inspect(|_| idle().push(intersector))
    });
    let pieces = pieces?;
    let shares: Vec<_> = pieces.iter().map(|it| (it.entries.clone(), it.indices.len())).collect();
    partition::assemble(job, &shares, |targets| {
        let () =
            threads::map(pieces.into_iter().zip(targets), |(piece, target)| piece.write(target));
        Ok(())
    })
}

/// What one task found.
struct Piece<I> {
    entries: Range<usize>,
    /// For each column that starts in the share, the entries found before it.
    offsets: Vec<usize>,
    indices: Vec<I>,
    values: AlignedBytes,
}

impl<I: Index> Piece<I> {
    fn find(job: &Dot<'_>, entries: Range<usize>, intersector: &mut Intersector) -> Result<Self> {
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
            intersector.begin(column, lengths, b.extent, SMALL_TABLE + b.indices.len());
            for i in rows {
                let in_a = a.entries(i.at());
                let count =
                    intersector.meet(&a.indices[in_a.clone()], column, !terms.are_alike())?;
                if count > 0 {
                    let sum = &mut values[indices.len() * size..][..size];
                    terms.add_up([in_a.start, in_b.start], &intersector.positions, count, sum)?;
                    indices.push(i);
                }
            }
            intersector.end(column);
        }
        offsets.resize(columns.len(), indices.len());
        Ok(Self { entries, offsets, indices, values })
    }

    fn write(self, target: Target<'_>) {
        let offsets = bytemuck::cast_slice_mut(target.offsets).iter_mut();
        offsets.zip(self.offsets).for_each(|(offset, found)| *offset = I::of(target.base + found));
        target.indices.copy_from_slice(bytemuck::cast_slice(&self.indices));
        target.values.copy_from_slice(&self.values[..target.values.len()]);
    }
}

/// Turns the places where two columns meet into a value.
struct Terms<'j> {
    job: &'j Dot<'j>,
    /// Room for the multiply's operands. If all terms are alike, the first holds the one.
    operands: [AlignedBytes; 2],
    spare: AlignedBytes,
}

impl<'j> Terms<'j> {
    fn new(job: &'j Dot<'j>) -> Result<Self> {
        let block = || AlignedBytes::new(1, job.value_type().bytes());
        let mut terms = Self { job, operands: [block()?, block()?], spare: block()? };
        if terms.are_alike() {
            terms.multiply([0, 0], [&[0], &[0]])?;
        }
        Ok(terms)
    }

    fn are_alike(&self) -> bool {
        self.job.reads == [false; 2]
    }

    /// Adds up the terms at the first `count` positions, in columns that begin at `starts`.
    fn add_up(
        &mut self,
        starts: [usize; 2],
        positions: &[Vec<usize>; 2],
        count: usize,
        sum: &mut [u8],
    ) -> Result<()> {
        if self.are_alike() {
            self.job.monoid.repeat(&self.operands[0], count, sum, &mut self.spare);
        } else {
            let bytes = self.multiply(starts, positions.each_ref().map(|it| &it[..count]))?;
            self.job.monoid.fold(&self.operands[0][..bytes], sum, &mut self.spare);
        }
        Ok(())
    }

    /// Leaves the terms in the first operand's room, and gives their bytes.
    fn multiply(&mut self, starts: [usize; 2], positions: [&[usize]; 2]) -> Result<usize> {
        let (job, count, size) = (self.job, positions[0].len(), self.spare.len());
        for (k, matrix) in job.operands.iter().enumerate() {
            let room = &mut self.operands[k ^ usize::from(job.flipped)];
            if room.len() < count * size {
                *room = AlignedBytes::new(2 * count, size)?;
            }
            let (values, step) = if job.reads[k] {
                (&matrix.values[starts[k] * size..], size)
            } else {
                (matrix.value(0), 0)
            };
            // With a size that is known, each copy is a single move.
            match size {
                1 => gather(room, values, positions[k], step, 1),
                2 => gather(room, values, positions[k], step, 2),
                4 => gather(room, values, positions[k], step, 4),
                8 => gather(room, values, positions[k], step, 8),
                _ => gather(room, values, positions[k], step, size),
            }
        }
        let ([x, y], bytes) = (&mut self.operands, count * size);
        job.multiply.zip(&mut x[..bytes], &y[..bytes], &mut self.spare);
        Ok(bytes)
    }
}

#[inline(always)]
fn gather(room: &mut [u8], values: &[u8], positions: &[usize], step: usize, size: usize) {
    for (slot, position) in room.chunks_exact_mut(size).zip(positions) {
        slot.copy_from_slice(&values[position * step..][..size]);
    }
}
