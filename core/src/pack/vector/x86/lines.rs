//! Copies wide blocks by whole cache lines of the destination, prefetching across the gaps.
//!
//! Only whole lines are streamed. The partial lines at a block's ends go through the cache.

use super::{prefetch_read, prefetch_write};
use crate::pack::vector::tuning::{AHEAD_BYTES, LINE_BYTES, LINES_PER_STEP};
use crate::pack::{Blocks, Row};

/// A cache line in the registers of one instruction set. Every method needs a processor that runs
/// it, and bytes that are readable at `src` and writable at `dst`.
pub(super) trait Line: Copy {
    unsafe fn load(src: *const u8) -> Self;
    /// Stores to an aligned `dst`, around the cache if `STREAM`.
    unsafe fn store<const STREAM: bool>(self, dst: *mut u8);
    /// Moves less than a line, between ranges that do not overlap.
    unsafe fn copy_part(src: *const u8, dst: *mut u8, bytes: usize);
}

/// Moves `N` lines from the start of `row`, and prefetches as many from the start of `ahead`.
///
/// # Safety
///
/// The lines lie in one block of a valid row, aligned in the destination, and the processor runs `L`.
#[inline(always)]
unsafe fn step<L: Line, const STREAM: bool, const N: usize>(row: Row, ahead: Row) {
    for at in (0..N).map(|line| line * LINE_BYTES) {
        prefetch_read(ahead.src.wrapping_add(at));
        if !STREAM {
            prefetch_write(ahead.dst.wrapping_add(at));
        }
    }
    // SAFETY: the caller's contract covers each of the lines.
    unsafe {
        let mut lines = [L::load(row.src); N];
        for (index, line) in lines.iter_mut().enumerate().skip(1) {
            *line = L::load(row.src.add(index * LINE_BYTES));
        }
        for (index, line) in lines.iter().enumerate() {
            line.store::<STREAM>(row.dst.add(index * LINE_BYTES));
        }
    }
}

/// The same row, `bytes` further into its first block on both sides.
#[inline(always)]
fn inset(row: Row, bytes: usize) -> Row {
    Row { src: row.src.wrapping_add(bytes), dst: row.dst.wrapping_add(bytes), ..row }
}

/// # Safety
///
/// The row is valid, its blocks are at least a line wide, and the processor runs `L`.
#[inline(always)]
pub(super) unsafe fn copy<L: Line, const STREAM: bool>(blocks: Blocks, mut row: Row) {
    let width = blocks.width;
    // Prefetching runs `lead` blocks ahead. In a block longer than that distance it runs ahead
    // within the block up to `switch`, and from there on covers the start of the next.
    let (lead, switch) = match width.checked_sub(AHEAD_BYTES) {
        Some(switch) => (1, switch),
        None if row.count > 1 => (AHEAD_BYTES / width, 0),
        None => (1, 0),
    };
    while row.count > 0 {
        let Row { src, dst, .. } = row;
        // At the end of the row the hints fall on the current block, where they do no harm.
        let next = if lead < row.count { row.skip(&blocks, lead) } else { row };
        let head = dst.addr().wrapping_neg() % LINE_BYTES;
        let tail = head + (width - head) / LINE_BYTES * LINE_BYTES;
        for edge in [0, width - 1] {
            prefetch_read(next.src.wrapping_add(edge));
        }
        // A line that will be streamed must stay out of the cache.
        for (edge, boundary) in [(0, 0), (width - 1, width)] {
            if !STREAM || !(next.dst.addr() + boundary).is_multiple_of(LINE_BYTES) {
                prefetch_write(next.dst.wrapping_add(edge));
            }
        }
        // SAFETY: the head, the lines and the tail divide one block of a valid row, and `head`
        // brings the destination to a line boundary.
        unsafe {
            if head > 0 {
                L::copy_part(src, dst, head);
            }
            let mut at = head;
            for (end, ahead) in
                [(switch, inset(row, AHEAD_BYTES)), (tail, inset(next, switch.wrapping_neg()))]
            {
                while at + LINES_PER_STEP * LINE_BYTES <= end {
                    step::<L, STREAM, LINES_PER_STEP>(inset(row, at), inset(ahead, at));
                    at += LINES_PER_STEP * LINE_BYTES;
                }
                while at < end {
                    step::<L, STREAM, 1>(inset(row, at), inset(ahead, at));
                    at += LINE_BYTES;
                }
            }
            if tail < width {
                L::copy_part(src.add(tail), dst.add(tail), width - tail);
            }
        }
        row = row.skip(&blocks, 1);
    }
}
