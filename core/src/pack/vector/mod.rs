//! Chooses among the routines that need more than plain loads and stores.
//!
//! A row in main memory is limited by how many cache misses one core keeps in flight, and a row of
//! tiny blocks by its instructions. So wide blocks are copied by whole lines, narrow ones are
//! copied in batches behind a prefetch, and where several fit one vector a shuffle moves them together.

#[cfg_attr(target_arch = "x86_64", path = "x86/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
mod arch;
mod prefetch;
mod shuffle;
mod tuning;

use core::ptr;

use super::{Blocks, InstructionSet, Routine, Row, Stores};
pub(super) use arch::{available, fence};
use prefetch::Prefetcher;
pub(super) use prefetch::prefetch;
use shuffle::Shuffle;
use tuning::{AHEAD_BYTES, LINE_BYTES, WIDE_BYTES};

impl Blocks {
    /// One block, for a contiguous run.
    fn run(bytes: usize) -> Self {
        Self { width: bytes, src_stride: 0, dst_stride: 0 }
    }

    /// Whether blocks at this stride follow one another with no gap.
    fn is_dense(&self, stride: isize) -> bool {
        usize::try_from(stride) == Ok(self.width)
    }
}

/// How rows of one kind are copied.
#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    /// Neither side has gaps, so a row is one run. A long run uses this routine, if there is one.
    Contiguous(Option<Routine>),
    /// Block by block, in whole cache lines.
    Wide(Routine),
    /// In batches, by a shuffle or else by the scalar routine.
    Narrow(Prefetcher, Option<Shuffle>),
}

impl Method {
    /// Returns `None` where the scalar routine alone is best, or the processor lacks `set`.
    pub(super) fn choose(set: InstructionSet, blocks: &Blocks, stores: Stores) -> Option<Self> {
        // Destination blocks overlap only in a row of one, whose strides mean nothing.
        let is_regular = (1..=blocks.dst_stride.unsigned_abs()).contains(&blocks.width);
        if !is_regular || !available().contains(&set) {
            return None;
        }
        let wide = arch::wide(set, stores);
        let is_gather = blocks.is_dense(blocks.dst_stride);
        if is_gather && blocks.is_dense(blocks.src_stride) {
            return Some(Self::Contiguous(wide));
        }
        if blocks.width >= WIDE_BYTES && (wide.is_some() || blocks.width > AHEAD_BYTES) {
            return wide.map(Self::Wide);
        }
        // If each block is a separate cache miss, a plain loop of loads already keeps as many
        // misses in flight as prefetching would. Stores do not, since they reach the cache in order.
        let is_far = blocks.src_stride.unsigned_abs().saturating_sub(blocks.width) >= LINE_BYTES;
        if is_gather && is_far && blocks.width <= LINE_BYTES {
            return None;
        }
        let shuffle = arch::shuffle(set, blocks);
        let group = shuffle.as_ref().map_or(1, Shuffle::group);
        Some(Self::Narrow(Prefetcher::new(blocks, group), shuffle))
    }

    /// # Safety
    ///
    /// The row is valid for `blocks`, for which this method and `scalar` were chosen.
    pub(super) unsafe fn copy(&self, blocks: &Blocks, scalar: Routine, row: Row) {
        let Row { src, dst, count } = row;
        // SAFETY: `choose` checked the instruction set. Each routine gets the caller's row, a part of
        // it, or the same bytes as one block, and meets its own minimum of width or count.
        unsafe {
            match self {
                Self::Contiguous(wide) => match (wide, count * blocks.width) {
                    (Some(wide), bytes @ WIDE_BYTES..) => wide(&Blocks::run(bytes), src, dst, 1),
                    (_, bytes) => ptr::copy_nonoverlapping(src, dst, bytes),
                },
                Self::Wide(wide) => wide(blocks, src, dst, count),
                Self::Narrow(prefetcher, shuffle) => {
                    prefetcher.run(blocks, row, |batch| match shuffle {
                        Some(shuffle) if batch.count >= shuffle.group() => {
                            shuffle.copy(blocks, batch)
                        }
                        _ => scalar(blocks, batch.src, batch.dst, batch.count),
                    })
                }
            }
        }
    }
}
