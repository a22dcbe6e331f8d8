//! Copies a row of narrow blocks in batches, and prefetches the batches that follow.
//!
//! The routine that moves a batch knows nothing of caches. Only the lines that hold the row's
//! blocks are prefetched.

use super::arch::{prefetch_read, prefetch_write};
use super::tuning::{AHEAD_BYTES, BATCH_BYTES, LINE_BYTES, SHORT_ROW_BLOCKS, SHORT_ROW_BYTES};
use super::{Blocks, Row};

/// The longest row that is not prefetched, the batch size and the prefetch distance, in blocks.
#[derive(Clone, Copy, Debug)]
pub(in crate::pack) struct Prefetcher {
    short_row: usize,
    batch: usize,
    ahead: usize,
}

impl Prefetcher {
    /// Chooses batches that are multiples of `group` blocks. A group of several blocks fits one line.
    pub(super) fn new(blocks: &Blocks, group: usize) -> Self {
        let stride = blocks.src_stride.unsigned_abs().max(blocks.dst_stride.unsigned_abs());
        // The bytes of cache that one more block takes on the sparser side: at least its width.
        let footprint = stride.min(blocks.width.next_multiple_of(LINE_BYTES));
        Self {
            short_row: (SHORT_ROW_BYTES / stride).max(SHORT_ROW_BLOCKS),
            batch: (BATCH_BYTES / (footprint * group)).max(1) * group,
            ahead: AHEAD_BYTES / footprint,
        }
    }

    /// Calls `copy` on each batch of the row in turn.
    #[inline(always)]
    pub(super) fn run(&self, blocks: &Blocks, mut row: Row, copy: impl Fn(Row)) {
        if row.count <= self.short_row {
            return copy(row);
        }
        let (mut unfetched, mut burst) = (row, self.ahead);
        while row.count > 0 {
            let count = burst.min(unfetched.count);
            if count > 0 {
                each_line(unfetched.src, blocks.width, blocks.src_stride, count, prefetch_read);
                let dst = unfetched.dst.cast_const();
                each_line(dst, blocks.width, blocks.dst_stride, count, prefetch_write);
                (unfetched, burst) = (unfetched.skip(blocks, count), self.batch);
            }
            let count = self.batch.min(row.count);
            copy(Row { count, ..row });
            row = row.skip(blocks, count);
        }
    }
}

#[inline]
pub(in crate::pack) fn prefetch(
    first: *const u8,
    width: usize,
    stride: isize,
    count: usize,
    writes: bool,
) {
    // Only processors with vector routines are sure to have the hint for writing.
    if writes && !super::available().is_empty() {
        each_line(first, width, stride, count, prefetch_write);
    } else {
        each_line(first, width, stride, count, prefetch_read);
    }
}

/// Calls `visit` with an address in each cache line of `count` blocks, at least one, from `first`.
#[inline(always)]
fn each_line(
    first: *const u8,
    width: usize,
    stride: isize,
    count: usize,
    visit: impl Fn(*const u8),
) {
    let visit_run = |start: *const u8, bytes: usize| {
        let end = start.wrapping_add(bytes);
        let mut line = start.wrapping_sub(start.addr() % LINE_BYTES);
        while line < end {
            visit(line);
            line = line.wrapping_add(LINE_BYTES);
        }
    };
    let block = |index: usize| first.wrapping_offset(stride.wrapping_mul(index as isize));
    if stride.unsigned_abs() < width + LINE_BYTES {
        // No gap can hold a whole line.
        visit_run(first.min(block(count - 1)), (count - 1) * stride.unsigned_abs() + width);
    } else if first.addr() % LINE_BYTES + width <= LINE_BYTES && stride % LINE_BYTES as isize == 0 {
        // Every block lies in one line.
        (0..count).map(block).for_each(&visit);
    } else if width <= LINE_BYTES {
        // A block's ends are in its one or two lines, and a redundant hint is cheaper than a branch.
        for start in (0..count).map(block) {
            visit(start);
            visit(start.wrapping_add(width - 1));
        }
    } else {
        (0..count).for_each(|index| visit_run(block(index), width));
    }
}
