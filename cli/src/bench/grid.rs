//! A layout as the baselines see it: a grid of contiguous blocks, and a plain loop that copies
//! them.

use crate::layout::{Direction, Layout};

/// One axis of a grid, with the source's stride and the destination's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub(super) extent: usize,
    pub(super) strides: [isize; 2],
}

impl Axis {
    pub(super) const SINGLE: Self = Self { extent: 1, strides: [0, 0] };
}

/// Blocks of `width` bytes, the first axis running fastest.
#[derive(Clone, Debug)]
pub(super) struct Grid {
    /// The first block, in the source and in the destination.
    pub(super) starts: [*mut u8; 2],
    pub(super) width: usize,
    pub(super) axes: Vec<Axis>,
}

// SAFETY: a grid only describes memory, and accessing that memory takes an unsafe call.
unsafe impl Sync for Grid {}

impl Grid {
    /// The grid between two buffers. Leading axes merge into the block while both sides are
    /// contiguous.
    pub(super) fn new(layout: &Layout, direction: Direction, [from, to]: [*mut u8; 2]) -> Self {
        let [src, dst] = layout.sides(direction);
        let starts = [from.wrapping_add(src.origin), to.wrapping_add(dst.origin)];
        let mut grid = Self { starts, width: layout.elem_bytes, axes: Vec::new() };
        for (i, &extent) in layout.shape.iter().enumerate() {
            let strides = [src, dst].map(|side| side.strides[i] as isize);
            if grid.axes.is_empty() && strides == [grid.width as isize; 2] {
                grid.width *= extent as usize;
            } else {
                grid.axes.push(Axis { extent: extent as usize, strides });
            }
        }
        grid
    }

    pub(super) fn is_contiguous(&self) -> bool {
        self.axes.is_empty()
    }

    /// Removes an axis, which leaves the grid of the blocks at index 0 of that axis.
    pub(super) fn take_axis(&mut self, index: usize) -> Axis {
        if index < self.axes.len() { self.axes.remove(index) } else { Axis::SINGLE }
    }

    pub(super) fn blocks(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// Where a block is, in the source and in the destination.
    pub(super) fn block(&self, mut index: usize) -> [*mut u8; 2] {
        self.axes.iter().fold(self.starts, |starts, axis| {
            let steps = (index % axis.extent) as isize;
            index /= axis.extent;
            [0, 1].map(|side| starts[side].wrapping_offset(steps * axis.strides[side]))
        })
    }
}

/// A single-threaded loop over a grid, specialised for the common block widths.
#[derive(Debug)]
pub(super) struct PlainLoop {
    inner: Axis,
    outer: Grid,
}

impl PlainLoop {
    pub(super) fn new(mut grid: Grid) -> Self {
        Self { inner: grid.take_axis(0), outer: grid }
    }

    /// # Safety
    ///
    /// The CPU may read the source's blocks and write the destination's, and the two do not
    /// overlap.
    pub(super) unsafe fn run(&self) {
        let run = match self.outer.width {
            1 => Self::run_with::<1>,
            2 => Self::run_with::<2>,
            4 => Self::run_with::<4>,
            8 => Self::run_with::<8>,
            12 => Self::run_with::<12>,
            16 => Self::run_with::<16>,
            24 => Self::run_with::<24>,
            32 => Self::run_with::<32>,
            _ => Self::run_with::<0>,
        };
        // SAFETY: the caller's contract is the same.
        unsafe { run(self) }
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run), and `WIDTH` is 0 or the grid's width.
    unsafe fn run_with<const WIDTH: usize>(&self) {
        let width = if WIDTH == 0 { self.outer.width } else { WIDTH };
        let Axis { extent, strides: [src, dst] } = self.inner;
        for [from, to] in (0..self.outer.blocks()).map(|index| self.outer.block(index)) {
            for i in 0..extent as isize {
                // SAFETY: both are blocks of the grid, for which the caller vouches.
                unsafe { from.offset(i * src).copy_to_nonoverlapping(to.offset(i * dst), width) };
            }
        }
    }
}
