//! Validates, traverses and converts the offsets and indices of a compressed matrix. A *line* is a
//! column in CSC, and a row in CSR.

use std::ops::Range;

use wharf::Result;
use wharf::raw::{Counted, ensure, error};

use crate::array::AlignedBytes;
use crate::threads;
use crate::types::Index;

/// The number of indices that one task validates. Fewer are not worth waking a thread for.
const INDICES_PER_TASK: usize = 1 << 16;

/// Which way a matrix is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// CSC: there is an offset for each column, and the indices are of rows.
    ByColumn,
    /// CSR: there is an offset for each row, and the indices are of columns.
    ByRow,
}

impl Format {
    pub(crate) const fn other(self) -> Self {
        match self {
            Self::ByColumn => Self::ByRow,
            Self::ByRow => Self::ByColumn,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Structure<'a, I> {
    pub(crate) lines: usize,
    /// The length of a line, which every index is less than.
    pub(crate) extent: usize,
    pub(crate) offsets: &'a [I],
    pub(crate) indices: &'a [I],
}

impl<'a, I: Index> Structure<'a, I> {
    #[inline]
    pub(crate) fn entries(&self, line: usize) -> Range<usize> {
        self.offsets[line].at()..self.offsets[line + 1].at()
    }

    /// The line that holds an entry.
    pub(crate) fn line_of(&self, entry: usize) -> usize {
        self.offsets.partition_point(|offset| offset.at() <= entry) - 1
    }

    /// Splits a range of entries by line, and skips the lines that have none of them.
    pub(crate) fn runs(
        self,
        entries: Range<usize>,
    ) -> impl Iterator<Item = (usize, Range<usize>)> + use<'a, I> {
        (self.line_of(entries.start)..self.lines)
            .map(move |line| (line, self.entries(line)))
            .take_while(move |(_, all)| all.start < entries.end)
            .map(move |(line, all)| (line, all.start.max(entries.start)..all.end.min(entries.end)))
            .filter(|(_, run)| !run.is_empty())
    }

    /// Returns an error that names the first violation, if any. The other methods assume a valid
    /// structure.
    pub(crate) fn check(&self, format: Format) -> Result<()> {
        let (line, other) = match format {
            Format::ByColumn => ("column", "row"),
            Format::ByRow => ("row", "column"),
        };
        self.check_offsets(line)?;
        let (len, extent) = (self.indices.len(), self.extent);
        let faults: Vec<_> = threads::map((0..len).step_by(INDICES_PER_TASK), |start| {
            self.runs(start..len.min(start + INDICES_PER_TASK)).find_map(|(line, run)| {
                Some((line, self.first_invalid(self.entries(line).start, run)?))
            })
        });
        let Some((number, at)) = faults.into_iter().flatten().next() else { return Ok(()) };
        let index = self.indices[at];
        Err(if index.wide() >= extent as u64 {
            error!(InvalidValue, "indices[{at}] is {index:?}, in {line} {number}, and the matrix has {}",
                Counted(extent, other);
                "an index must be in range")
        } else if index == self.indices[at - 1] {
            error!(InvalidValue, "indices[{at}] is {index:?} again, in {line} {number}"; "an index cannot be repeated")
        } else {
            error!(InvalidValue, "indices[{at}] is {index:?} after {:?}, in {line} {number}", self.indices[at - 1];
                "indices must be sorted")
        })
    }

    fn check_offsets(&self, line: &'static str) -> Result<()> {
        let Self { lines, extent, offsets, indices } = *self;
        ensure!(lines.max(extent) as u64 <= I::MOST, else InvalidSize,
            "a dimension is {}", lines.max(extent); "it must fit the type of the indices");
        ensure!(offsets.len().checked_sub(1) == Some(lines), else InvalidSize,
            "the matrix has {} for {}", Counted(offsets.len(), "offset"), Counted(lines, line);
            "each needs one, and one more marks the end");
        ensure!(offsets[0].wide() == 0, else InvalidValue,
            "offsets[0] is {:?}", offsets[0]; "it must be 0");
        if let Some(at) = offsets.windows(2).position(|pair| pair[1] < pair[0]) {
            return Err(
                error!(InvalidValue, "offsets[{}] is {:?} after {:?}", at + 1, offsets[at + 1], offsets[at];
                "offsets cannot go back"),
            );
        }
        ensure!(offsets[lines].wide() == indices.len() as u64, else InvalidValue,
            "offsets[{lines}] is {:?}, and the number of indices is {}", offsets[lines], indices.len();
            "the two must be equal");
        Ok(())
    }

    /// The first entry of `run` that is out of range or out of order, in a line that begins at `start`.
    fn first_invalid(&self, start: usize, mut run: Range<usize>) -> Option<usize> {
        let outside = |at: usize| self.indices[at].wide() >= self.extent as u64;
        let indices = &self.indices[start.max(run.start.saturating_sub(1))..run.end];
        // With no early exit, this loop is vectorised.
        let rises = indices.iter().zip(&indices[1..]).fold(true, |rises, (x, y)| rises & (x < y));
        if rises && !outside(run.end - 1) {
            return None;
        }
        run.find(|&at| outside(at) || at > start && self.indices[at] <= self.indices[at - 1])
    }

    /// Converts between CSC and CSR by a counting sort, and returns the new offsets and indices.
    /// `moved` is called with each entry's old and new position.
    pub(crate) fn recompress(
        &self,
        mut moved: impl FnMut(usize, usize),
    ) -> Result<[AlignedBytes; 2]> {
        let mut offset_block = AlignedBytes::new(self.extent.saturating_add(1), size_of::<I>())?;
        let mut index_block = AlignedBytes::new(self.indices.len(), size_of::<I>())?;
        let indices: &mut [I] = bytemuck::cast_slice_mut(&mut index_block);
        // This holds each new line's length, then its start, and finally its end.
        let next: &mut [I] = &mut bytemuck::cast_slice_mut(&mut offset_block)[1..];
        for index in self.indices {
            next[index.at()] = I::of(next[index.at()].at() + 1);
        }
        let mut total = 0;
        for slot in &mut *next {
            total += std::mem::replace(slot, I::of(total)).at();
        }
        for line in 0..self.lines {
            for from in self.entries(line) {
                let slot = &mut next[self.indices[from].at()];
                let to = std::mem::replace(slot, I::of(slot.at() + 1)).at();
                indices[to] = I::of(line);
                moved(from, to);
            }
        }
        Ok([offset_block, index_block])
    }
}
