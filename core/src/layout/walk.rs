//! Moves a range of a grid's payload with the processor, a row at a time.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::{array, ptr};

use super::Side;
use super::grid::{CACHE_LINE_BYTES, Cursor, Grid, Pointers};
use crate::pack::{self, Packer, Stores};
use crate::size::divisor;

/// One core reads memory a third faster from this many regions at once than from one, because its
/// prefetcher restarts in each page, and runs only a few lines ahead in any of them.
const REGIONS: usize = 8;

/// The bytes that are copied from one region before the next. Prefetching a longer burst at once
/// stalls the core, and a shorter burst is dominated by the calls.
const BURST_BYTES: usize = 512;

/// Collects one burst, so that the destination is written in whole cache lines.
#[repr(align(64))]
struct BurstBuffer([MaybeUninit<u8>; BURST_BYTES]);

impl Grid {
    /// # Safety
    ///
    /// The range is within the payload. Its bytes are readable on one side and writable on the
    /// other, and the two share none.
    pub(super) unsafe fn move_on_host(
        &self,
        pointers: Pointers,
        range: Range<usize>,
        stores: Stores,
    ) {
        let interleaved = stores == Stores::Streaming
            && pack::can_stream()
            && range.len() >= 2 * BURST_BYTES
            && self.is_dense(Side::Dst);
        // SAFETY: the caller's contract is the same.
        unsafe {
            if interleaved {
                self.stream_interleaved(pointers, range);
            } else {
                Walker::new(self, stores).copy(&mut self.seek(pointers, range.start), range.len());
            }
        }
        pack::fence(stores);
    }

    pub(super) fn prefetch_dst(&self, pointers: Pointers, range: Range<usize>) {
        let cursor = &mut self.seek(pointers, range.start);
        Walker::new(self, Stores::Cached).prefetch(Side::Dst, cursor, range.len());
    }

    /// Streams a range into a dense destination, from several regions of the source in rotation.
    /// Each burst is gathered in the cache and stored as whole lines, whatever the width of the blocks.
    ///
    /// # Safety
    ///
    /// As for `move_on_host`. The destination is dense, and the range is at least a line long.
    unsafe fn stream_interleaved(&self, pointers: Pointers, range: Range<usize>) {
        let stream = Packer::new(1, 1, 1, Stores::Streaming);
        // Blocks of whole lines need no buffer.
        let direct = self.axes.is_empty()
            || (self.width.is_multiple_of(BURST_BYTES / 2)
                && pointers.dst.addr().is_multiple_of(CACHE_LINE_BYTES));
        let walker = Walker::new(self, if direct { Stores::Streaming } else { Stores::Cached });
        let head = pointers.dst.wrapping_add(range.start).addr().wrapping_neg() % CACHE_LINE_BYTES;
        // SAFETY: the head is the start of the range.
        unsafe { walker.copy(&mut self.seek(pointers, range.start), head) };

        let (start, bytes) = (range.start + head, range.len() - head);
        let region_bytes = bytes.div_ceil(REGIONS).next_multiple_of(BURST_BYTES);
        let mut regions: [_; REGIONS] = array::from_fn(|region| {
            let first = start + region * region_bytes;
            // The second cursor is one burst ahead, and prefetches.
            (first < range.end)
                .then(|| [first, first + BURST_BYTES].map(|at| self.seek(pointers, at)))
        });
        let mut burst = BurstBuffer([MaybeUninit::uninit(); BURST_BYTES]);
        let buffer = burst.0.as_mut_ptr().cast::<u8>();
        for done in (0..region_bytes).step_by(BURST_BYTES) {
            let offsets = (start + done..range.end).step_by(region_bytes);
            for (offset, [cursor, ahead]) in offsets.zip(regions.iter_mut().flatten()) {
                let bytes = BURST_BYTES.min(range.end - offset);
                if done + BURST_BYTES < region_bytes {
                    walker.prefetch(Side::Src, ahead, BURST_BYTES.min(range.end - offset - bytes));
                }
                // SAFETY: the region's cursor is at `offset`, and these bytes are in the range. A
                // dense destination takes them in order, so the buffer can stand in for it.
                unsafe {
                    if direct {
                        walker.copy(cursor, bytes);
                    } else {
                        cursor.block.dst = buffer.wrapping_sub(cursor.within);
                        walker.copy(cursor, bytes);
                        stream.copy(buffer, pointers.dst.wrapping_add(offset), bytes);
                    }
                }
            }
        }
    }
}

struct Walker<'a> {
    grid: &'a Grid,
    stores: Stores,
    /// For rows of whole blocks.
    packer: Packer,
}

/// A part of the payload that one call can move.
enum Segment {
    /// This many whole blocks of one row.
    Blocks(usize),
    /// This many bytes of one block.
    Bytes(usize),
}

impl<'a> Walker<'a> {
    fn new(grid: &'a Grid, stores: Stores) -> Self {
        let (src, dst) = grid.axes.first().map_or((0, 0), |row| (row.src, row.dst));
        Self { grid, stores, packer: Packer::new(grid.width, src, dst, stores) }
    }

    /// Moves `bytes` from the cursor on, and advances the cursor past them.
    ///
    /// # Safety
    ///
    /// Those bytes are within the payload, and as [`Grid::move_on_host`] needs them.
    unsafe fn copy(&self, cursor: &mut Cursor, bytes: usize) {
        // SAFETY: each segment is a part of the caller's bytes.
        self.each_segment(cursor, bytes, |Pointers { src, dst }, segment| unsafe {
            match (segment, self.stores) {
                (Segment::Blocks(count), _) => self.packer.copy(src, dst, count),
                (Segment::Bytes(bytes), Stores::Cached) => {
                    ptr::copy_nonoverlapping(src, dst, bytes)
                }
                (Segment::Bytes(bytes), stores) => pack::copy_bytes(src, dst, bytes, stores),
            }
        });
    }

    /// Prefetches one side of `bytes` from the cursor on, and advances the cursor past them.
    #[inline]
    fn prefetch(&self, side: Side, cursor: &mut Cursor, bytes: usize) {
        let stride = self.grid.axes.first().map_or(0, |row| row.stride(side));
        self.each_segment(cursor, bytes, |Pointers { src, dst }, segment| {
            let first = if side == Side::Src { src } else { dst.cast_const() };
            match segment {
                Segment::Blocks(count) => pack::prefetch(first, self.grid.width, stride, count),
                Segment::Bytes(bytes) => pack::prefetch(first, bytes, 0, 1),
            }
        });
    }

    #[inline(always)]
    fn each_segment(
        &self,
        cursor: &mut Cursor,
        mut bytes: usize,
        visit: impl Fn(Pointers, Segment),
    ) {
        let width = divisor(self.grid.width);
        while bytes > 0 {
            match self.grid.axes.first() {
                Some(row) if cursor.within == 0 && bytes >= width => {
                    let in_row = row.extent - cursor.index[0];
                    let count = if in_row * width <= bytes { in_row } else { bytes / width };
                    visit(cursor.block, Segment::Blocks(count));
                    bytes -= count * width;
                    self.advance(cursor, count);
                }
                _ => {
                    let part = bytes.min(width - cursor.within);
                    visit(cursor.at(), Segment::Bytes(part));
                    (bytes, cursor.within) = (bytes - part, cursor.within + part);
                    if cursor.within == width {
                        cursor.within = 0;
                        self.advance(cursor, 1);
                    }
                }
            }
        }
    }

    /// Advances by `blocks`, which go no further than the end of the first axis.
    fn advance(&self, cursor: &mut Cursor, mut blocks: usize) {
        for (axis, index) in self.grid.axes.iter().zip(&mut cursor.index) {
            *index += blocks;
            if *index < axis.extent {
                cursor.block = cursor.block.stepped(axis, blocks as isize);
                return;
            }
            cursor.block = cursor.block.stepped(axis, blocks as isize - axis.extent as isize);
            (*index, blocks) = (0, 1);
        }
    }
}
