//! Strided copies, the one form in which both copies and kernels are checked and run.

use std::ops::Range;

use wharf_core::kernel::MAX_AXES;
use wharf_core::pack::{Packer, Stores, copy_bytes};
use wharf_core::{Result, error};

/// One axis of a [`StridedCopy`], with strides in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub(crate) extent: usize,
    pub(crate) src_stride: isize,
    pub(crate) dst_stride: isize,
}

/// A copy of one block for each index along the axes. It is never empty.
#[derive(Debug)]
pub(crate) struct StridedCopy {
    src: *const u8,
    dst: *mut u8,
    width: usize,
    /// The innermost axis comes first, and every extent is above 1.
    axes: heapless::Vec<Axis, MAX_AXES>,
}

impl StridedCopy {
    /// Takes at most `MAX_AXES` axes, none of them empty. Contiguous axes merge into the block.
    pub(crate) fn new(
        src: *const u8,
        dst: *mut u8,
        mut width: usize,
        axes: impl IntoIterator<Item = Axis>,
    ) -> Self {
        let mut axes = axes.into_iter().filter(|axis| axis.extent > 1).peekable();
        while let Some(axis) = axes.peek()
            && [axis.src_stride, axis.dst_stride].map(usize::try_from) == [Ok(width); 2]
            && let Some(wider) = width.checked_mul(axis.extent)
        {
            width = wider;
            axes.next();
        }
        Self { src, dst, width, axes: axes.collect() }
    }

    /// The addresses from the first byte to the last, of the source and of the destination.
    pub(crate) fn spans(&self) -> Result<[Range<usize>; 2]> {
        let src = self.span(self.src.addr(), |axis| axis.src_stride);
        let dst = self.span(self.dst.addr(), |axis| axis.dst_stride);
        src.zip(dst).map(Into::into).ok_or_else(|| {
            error!(
                DriverError,
                "a copy from {:p} to {:p} leaves the address space", self.src, self.dst
            )
        })
    }

    fn span(&self, start: usize, stride: fn(&Axis) -> isize) -> Option<Range<usize>> {
        let mut span = start..start.checked_add(self.width)?;
        for axis in &self.axes {
            let reach = stride(axis).checked_mul((axis.extent - 1).try_into().ok()?)?;
            let bound = if reach < 0 { &mut span.start } else { &mut span.end };
            *bound = bound.checked_add_signed(reach)?;
        }
        (span.start > 0).then_some(span)
    }

    /// Copies the blocks.
    ///
    /// # Safety
    ///
    /// The source's blocks are readable, the destination's are writable, and they share no byte.
    pub(crate) unsafe fn run(&self) {
        let Some((row, outer)) = self.axes.split_first() else {
            // SAFETY: the caller vouches for the one block.
            return unsafe { copy_bytes(self.src, self.dst, self.width, Stores::Cached) };
        };
        let packer = Packer::new(self.width, row.src_stride, row.dst_stride, Stores::Cached);
        // SAFETY: these are rows of the copy, for whose blocks the caller vouches.
        each_row(outer, self.src, self.dst, &|src, dst| unsafe {
            packer.copy(src, dst, row.extent)
        });
    }

    /// Swaps each source block with its destination block, and each pair only once.
    ///
    /// # Safety
    ///
    /// The two sides are a square matrix and its transpose, which can be read and written.
    pub(crate) unsafe fn swap(&self) {
        each_row(&self.axes, self.src, self.dst, &|src, dst| {
            if src < dst.cast_const() {
                // SAFETY: these are two different blocks of the caller's matrix.
                unsafe { std::ptr::swap_nonoverlapping(src.cast_mut(), dst, self.width) };
            }
        });
    }
}

fn each_row(axes: &[Axis], src: *const u8, dst: *mut u8, visit: &impl Fn(*const u8, *mut u8)) {
    let Some((axis, inner)) = axes.split_last() else { return visit(src, dst) };
    for step in 0..axis.extent as isize {
        let src = src.wrapping_offset(step * axis.src_stride);
        each_row(inner, src, dst.wrapping_offset(step * axis.dst_stride), visit);
    }
}
