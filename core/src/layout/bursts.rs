//! Moves a range of a grid's payload with the processor, in bursts that keep its misses in flight.

use core::array;
use core::mem::MaybeUninit;
use core::ops::Range;

use super::Side;
use super::grid::{CACHE_LINE_BYTES, Cursor, Grid, Pointers};
use super::walk::Walker;
use crate::pack::{self, Packer, Stores};
use crate::size::divisor;

/// One core reads memory a third faster from this many regions at once than from one, because its
/// prefetcher restarts in each page, and runs only a few lines ahead in any of them.
const REGIONS: usize = 8;

/// The bytes that are copied from one region before the next. Prefetching a longer burst at once
/// stalls the core, and a shorter burst is dominated by the calls.
const BURST_BYTES: usize = 512;

/// A packer prefetches only within a row, so rows that span less than this are prefetched for it.
const SHORT_ROW_BYTES: usize = 16 << 10;

/// The same goes for rows of fewer blocks than this.
const SHORT_ROW_BLOCKS: usize = 16;

/// A side that takes up less cache than this is probably there.
const COLD_BYTES: usize = 256 << 10;

/// From this width on, streaming stores write most of a block, and its lines must not be fetched.
const STREAMED_WIDTH: usize = 256;

/// How far prefetching runs ahead of short rows, in bytes of cache lines.
const AHEAD_BYTES: usize = 4096;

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
            } else if self.has_short_rows() {
                self.copy_behind_prefetch(pointers, range, stores);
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

    /// Whether the rows are too short for a packer's prefetching. Bare metal does none.
    #[inline]
    fn has_short_rows(&self) -> bool {
        let [row, _, ..] = self.axes.as_slice() else { return false };
        let span = row.extent.saturating_mul(row.src.unsigned_abs().max(row.dst.unsigned_abs()));
        cfg!(not(target_os = "none"))
            && (span < SHORT_ROW_BYTES
                || (row.extent < SHORT_ROW_BLOCKS && self.width < BURST_BYTES))
            && self.footprint_bytes(Side::Src).max(self.footprint_bytes(Side::Dst)) >= COLD_BYTES
    }

    /// Copies a range, and prefetches its sides across the ends of their rows.
    ///
    /// # Safety
    ///
    /// As for `move_on_host`.
    unsafe fn copy_behind_prefetch(&self, pointers: Pointers, range: Range<usize>, stores: Stores) {
        let walker = Walker::new(self, stores);
        let is_streamed = stores == Stores::Streaming && self.width >= STREAMED_WIDTH;
        let mut prefetchers = [Side::Src, Side::Dst].map(|side| {
            let gaps = (!self.is_dense(side)).then(|| self.seek(pointers, range.start));
            (side == Side::Src || !is_streamed).then_some((side, gaps))
        });
        // Bursts end on multiples of their size, so that they cut no block.
        let burst_bytes = divisor(walker.burst_bytes(2 * BURST_BYTES));
        let ahead_bytes = walker.burst_bytes(AHEAD_BYTES).next_multiple_of(burst_bytes);
        let mut cursor = self.seek(pointers, range.start);
        let (mut copied, mut fetched) = (range.start, range.start);
        let mut end = range.start - range.start % burst_bytes;
        while copied < range.end {
            end = range.end.min(end + burst_bytes);
            let horizon = range.end.min(end.saturating_add(ahead_bytes));
            for (side, gaps) in prefetchers.iter_mut().flatten().filter(|_| horizon > fetched) {
                let (bytes, writes) = (horizon - fetched, *side == Side::Dst);
                let first = if writes { pointers.dst.cast_const() } else { pointers.src };
                match gaps {
                    Some(ahead) => walker.prefetch(*side, ahead, bytes),
                    None => pack::prefetch(first.wrapping_add(fetched), bytes, 0, 1, writes),
                }
            }
            // SAFETY: the cursor is at `copied`, and these bytes are in the range.
            unsafe { walker.copy(&mut cursor, end - copied) };
            (copied, fetched) = (end, horizon);
        }
    }

    /// Streams a range into a dense destination, from several regions of the source in rotation.
    /// Each burst is stored as whole lines, so one that spans blocks is first gathered in the cache.
    ///
    /// # Safety
    ///
    /// As for `move_on_host`. The destination is dense, and the range is at least a line long.
    unsafe fn stream_interleaved(&self, pointers: Pointers, range: Range<usize>) {
        let stream = Packer::new(1, 1, 1, Stores::Streaming);
        // Blocks of whole lines need no buffer.
        let direct = self.width.is_multiple_of(BURST_BYTES / 2)
            && pointers.dst.addr().is_multiple_of(CACHE_LINE_BYTES);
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
                    let next_bytes = BURST_BYTES.min(range.end - offset - bytes);
                    match self.take_within_block(ahead, next_bytes) {
                        Some(src) => pack::prefetch(src, next_bytes, 0, 1, false),
                        None => walker.prefetch(Side::Src, ahead, next_bytes),
                    }
                }
                let dst = pointers.dst.wrapping_add(offset);
                // SAFETY: the region's cursor is at `offset`, and these bytes are in the range. A
                // dense destination takes them in order, so the buffer can stand in for it.
                unsafe {
                    match self.take_within_block(cursor, bytes) {
                        Some(src) => stream.copy(src, dst, bytes),
                        None if direct => walker.copy(cursor, bytes),
                        None => {
                            cursor.block.dst = buffer.wrapping_sub(cursor.within);
                            walker.copy(cursor, bytes);
                            stream.copy(buffer, dst, bytes);
                        }
                    }
                }
            }
        }
    }

    /// If the next `bytes` end before the cursor's block does, advances past them and returns their
    /// source. The walker would add a third to the time of such a burst.
    #[inline(always)]
    fn take_within_block(&self, cursor: &mut Cursor, bytes: usize) -> Option<*const u8> {
        let src = cursor.at().src;
        (bytes < self.width - cursor.within).then(|| {
            cursor.within += bytes;
            src
        })
    }
}
