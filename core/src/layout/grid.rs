//! The normal form of a strided layout: blocks of one width, on a grid of as few axes as possible.
//!
//! A grid pairs two sides and holds no addresses. Its payload runs through a block, then along the
//! first axis, then the second. This file turns a range of that payload into a vendor's copy
//! or a kernel launch, and `bursts` copies one with the processor.

use core::ops::Range;

use super::{AccessPattern, Engine, Side, Step};
use crate::kernel::{self, Arguments, CHUNK_BYTES, Kernel, Parameter, Walk};
use crate::request::Axis;
use crate::size::divisor;
use crate::{BoxCopy, MAX_RANK, Pitched};

pub(crate) const CACHE_LINE_BYTES: usize = 64;

/// The addresses of the payload's first byte on both sides. For a dense buffer that holds only a
/// later range, it is the address that the first byte would have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pointers {
    pub(super) src: *const u8,
    pub(super) dst: *mut u8,
}

impl Pointers {
    pub(super) fn moved(self, src_bytes: isize, dst_bytes: isize) -> Self {
        Self { src: self.src.wrapping_offset(src_bytes), dst: self.dst.wrapping_offset(dst_bytes) }
    }

    pub(super) fn stepped(self, axis: &Axis, steps: isize) -> Self {
        self.moved(axis.src.wrapping_mul(steps), axis.dst.wrapping_mul(steps))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Grid {
    pub(super) width: usize,
    pub(super) axes: heapless::Vec<Axis, MAX_RANK>,
}

/// A position in a grid's payload: its block's index on each axis, the addresses of that block, and
/// the offset within the block.
pub(super) struct Cursor {
    pub(super) index: [usize; MAX_RANK],
    pub(super) block: Pointers,
    pub(super) within: usize,
}

impl Cursor {
    pub(super) fn at(&self) -> Pointers {
        self.block.moved(self.within as isize, self.within as isize)
    }

    /// Whether its block is the first of a step along this axis.
    pub(super) fn starts_step(&self, axis: usize) -> bool {
        self.index.iter().take(axis).all(|&index| index == 0)
    }
}

impl Grid {
    /// Merges each axis into the block, or into the previous axis, if the two are contiguous on
    /// both sides. The axes come from a request, so no product overflows.
    pub(super) fn merged(width: usize, axes: impl Iterator<Item = Axis>) -> Self {
        let mut grid = Self { width, axes: heapless::Vec::new() };
        for axis in axes {
            let continues = |src: isize, dst: isize, extent: usize| {
                let next = |stride: isize| stride.checked_mul(extent as isize);
                next(src) == Some(axis.src) && next(dst) == Some(axis.dst)
            };
            match grid.axes.last_mut() {
                None if continues(1, 1, grid.width) => grid.width *= axis.extent,
                Some(last) if continues(last.src, last.dst, last.extent) => {
                    last.extent *= axis.extent
                }
                // No request has more axes than there is room for.
                _ => drop(grid.axes.push(axis)),
            }
        }
        grid
    }

    /// The same payload, with a dense buffer in place of one side.
    pub(super) fn with_dense(&self, side: Side) -> Self {
        let mut bytes = self.width;
        let axes = self.axes.iter().map(|&axis| {
            let dense = bytes as isize;
            bytes *= axis.extent;
            match side {
                Side::Src => Axis { src: dense, ..axis },
                Side::Dst => Axis { dst: dense, ..axis },
            }
        });
        Self::merged(self.width, axes)
    }

    /// Splits the transfer at a buffer that holds each of the source's blocks once, however often
    /// it repeats. Returns the grid into that buffer, and the grid out of it.
    pub(super) fn split_at_distinct(&self) -> [Self; 2] {
        let distinct = self.axes.iter().copied().filter(|axis| axis.src != 0);
        let mut bytes = self.width;
        let outward = self.axes.iter().map(|&axis| {
            let src = if axis.src == 0 { 0 } else { bytes as isize };
            bytes *= if axis.src == 0 { 1 } else { axis.extent };
            Axis { src, ..axis }
        });
        let inward = Self { width: self.width, axes: distinct.collect() };
        [inward.with_dense(Side::Dst), Self::merged(self.width, outward)]
    }

    pub(super) fn payload_bytes(&self) -> usize {
        self.axes.iter().fold(self.width, |bytes, axis| bytes * axis.extent)
    }

    pub(super) fn distinct_bytes(&self) -> usize {
        self.axes.iter().filter(|axis| axis.src != 0).fold(self.width, |n, axis| n * axis.extent)
    }

    /// The access pattern of one side, when the other is a dense buffer.
    #[inline]
    pub(super) fn pattern(&self, side: Side, max_pitch: usize) -> AccessPattern {
        let alone = self.with_dense(if side == Side::Src { Side::Dst } else { Side::Src });
        let blocks: usize = alone.axes.iter().map(|axis| axis.extent).product();
        AccessPattern {
            blocks,
            block_bytes: alone.width,
            footprint_bytes: alone.footprint_bytes(side),
            one_copy: alone.is_one_copy(max_pitch),
        }
    }

    /// The bytes of cache that one side takes up. Each step along an axis also brings in the gap that
    /// follows it, up to a line.
    #[inline]
    pub(super) fn footprint_bytes(&self, side: Side) -> usize {
        let (mut bytes, mut last_gap) = (self.width, 0);
        for axis in &self.axes {
            // The gap after the previous axis's last step is a part of this axis's gap.
            let step = bytes - last_gap;
            last_gap = axis.stride(side).unsigned_abs().saturating_sub(step).min(CACHE_LINE_BYTES);
            bytes = step.saturating_add(last_gap).saturating_mul(axis.extent);
        }
        bytes
    }

    /// Whether one of the vendor's copies can move the whole payload.
    #[inline]
    pub(super) fn is_one_copy(&self, max_pitch: usize) -> bool {
        match self.axes.as_slice() {
            [] => true,
            [row] => self.pitches(row, max_pitch).is_some(),
            [row, plane] => {
                self.pitches(row, max_pitch).and_then(|_| rows_apart(row, plane)).is_some()
            }
            _ => false,
        }
    }

    /// The strides of the first axis, if a vendor's copy takes them as its pitches.
    #[inline]
    fn pitches(&self, row: &Axis, max_pitch: usize) -> Option<(usize, usize)> {
        let pitch = |stride: isize| {
            usize::try_from(stride).ok().filter(|pitch| (self.width..=max_pitch).contains(pitch))
        };
        pitch(row.src).zip(pitch(row.dst))
    }

    /// The length of one side's contiguous runs.
    fn run_bytes(&self, side: Side) -> usize {
        let mut bytes = self.width;
        for axis in &self.axes {
            if axis.stride(side) != bytes as isize {
                break;
            }
            bytes *= axis.extent;
        }
        bytes
    }

    pub(super) fn is_dense(&self, side: Side) -> bool {
        self.run_bytes(side) == self.payload_bytes()
    }

    pub(super) fn seek(&self, pointers: Pointers, offset: usize) -> Cursor {
        let mut cursor = Cursor { index: [0; MAX_RANK], block: pointers, within: 0 };
        // Most transfers are small and start here, and dividing would be most of their planning.
        if offset == 0 {
            return cursor;
        }
        let width = divisor(self.width);
        let mut block = offset / width;
        cursor.within = offset % width;
        for (axis, index) in self.axes.iter().zip(&mut cursor.index) {
            let extent = divisor(axis.extent);
            (block, *index) = (block / extent, block % extent);
            cursor.block = cursor.block.stepped(axis, *index as isize);
        }
        cursor
    }

    /// The largest vendor's copy that moves the start of a range.
    pub(super) fn copy_step(
        &self,
        pointers: Pointers,
        range: Range<usize>,
        max_pitch: usize,
    ) -> BoxCopy {
        let cursor = self.seek(pointers, range.start);
        let (at, within) = (cursor.at(), cursor.within);
        let mut copy = BoxCopy::row(at.src, at.dst, range.len().min(self.width - within));
        let blocks = range.len() / divisor(self.width);
        let Some(row) = self.axes.first().filter(|_| within == 0 && blocks > 1) else {
            return copy;
        };
        let Some((src_pitch, dst_pitch)) = self.pitches(row, max_pitch) else {
            return copy;
        };
        copy.height = blocks.min(row.extent - cursor.index[0]);
        copy.src = Pitched { pitch: src_pitch, rows: copy.height, ..copy.src };
        copy.dst = Pitched { pitch: dst_pitch, rows: copy.height, ..copy.dst };

        if let Some(plane) = self.axes.get(1).filter(|_| copy.height == row.extent)
            && let Some((src_rows, dst_rows)) = rows_apart(row, plane)
        {
            copy.depth = (blocks / divisor(row.extent)).min(plane.extent - cursor.index[1]);
            (copy.src.rows, copy.dst.rows) = (src_rows, dst_rows);
        }
        copy
    }

    /// The widest word that divides every address and length of a range.
    pub(super) fn word_bytes(&self, pointers: Pointers, range: &Range<usize>) -> usize {
        1 << (self.address_bits(pointers, range) | CHUNK_BYTES).trailing_zeros()
    }

    /// The bitwise or of a range's addresses, strides and lengths. A power of two divides all of
    /// them exactly if it divides the result.
    #[inline]
    pub(super) fn address_bits(&self, pointers: Pointers, range: &Range<usize>) -> usize {
        let fixed =
            pointers.src.addr() | pointers.dst.addr() | self.width | range.start | range.end;
        self.axes.iter().fold(fixed, |bits, axis| bits | (axis.src | axis.dst) as usize)
    }

    /// The walk that moves `words` words best, if `remote` is across the link.
    fn walk(&self, remote: Option<Side>, word_bytes: usize, words: usize) -> Walk {
        // Shorter runs have few whole chunks, and neighbouring threads fill their packets anyway.
        const LEAST_RUN_WORDS: usize = 32;
        // Tiles take a microsecond longer to start. Narrow words make up for that sooner.
        let least_words = if word_bytes < 4 { 16 << 10 } else { 512 << 10 };
        let suits = |&side: &Side| {
            words >= least_words && self.run_bytes(side) >= LEAST_RUN_WORDS * word_bytes
        };
        match remote.filter(suits) {
            Some(Side::Src) => Walk::Scatter,
            Some(Side::Dst) => Walk::Gather,
            None => Walk::Copy,
        }
    }

    /// The device step that moves the start of a range.
    pub(super) fn device_step(
        &self,
        pointers: Pointers,
        range: Range<usize>,
        engine: Engine,
    ) -> Step {
        match engine {
            Engine::Copy { max_pitch } => Step::Copy(self.copy_step(pointers, range, max_pitch)),
            Engine::Kernel { max_blocks, remote } => {
                let word = divisor(self.word_bytes(pointers, &range));
                let walk = self.walk(remote, word, range.len() / word);
                self.kernel_step(pointers, range, walk, max_blocks)
            }
        }
    }

    /// The kernel that moves a range.
    pub(super) fn kernel_step(
        &self,
        pointers: Pointers,
        range: Range<usize>,
        walk: Walk,
        max_blocks: u32,
    ) -> Step {
        let word = self.word_bytes(pointers, &range);
        let parameter = Parameter::Grid(self.arguments(pointers, &range, word));
        Step::launch(Kernel::new(walk, word), parameter, max_blocks)
    }

    /// The kernel arguments that move a range in words of this size.
    pub(super) fn arguments(
        &self,
        pointers: Pointers,
        range: &Range<usize>,
        word: usize,
    ) -> Arguments {
        let word = divisor(word);
        let mut arguments = Arguments {
            src: pointers.src.expose_provenance() as u64,
            dst: pointers.dst.expose_provenance() as u64,
            first: (range.start / word) as u64,
            count: (range.len() / word) as u64,
            ..Arguments::default()
        };
        let block = Axis { extent: self.width / word, src: word as isize, dst: word as isize };
        let block = (block.extent > 1 || self.axes.is_empty()).then_some(&block);
        for (axis, place) in block.into_iter().chain(&self.axes).zip(&mut arguments.axes) {
            *place = kernel::Axis::new(axis.extent, axis.src, axis.dst);
            arguments.rank += 1;
        }
        arguments
    }
}

/// The rows from one plane to the next on each side, if a vendor's copy can express that. A plane
/// must start a whole number of rows after the previous plane, and after that plane's last row.
fn rows_apart(row: &Axis, plane: &Axis) -> Option<(usize, usize)> {
    let rows = |stride: isize, pitch: isize| {
        let (stride, pitch) = (usize::try_from(stride).ok()?, usize::try_from(pitch).ok()?);
        stride.checked_div(pitch).filter(|&rows| rows * pitch == stride && rows >= row.extent)
    };
    rows(plane.src, row.src).zip(rows(plane.dst, row.dst))
}

impl Axis {
    pub(crate) const fn stride(&self, side: Side) -> isize {
        match side {
            Side::Src => self.src,
            Side::Dst => self.dst,
        }
    }
}
