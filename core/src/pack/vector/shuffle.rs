//! Moves a group of small blocks at once, by a table of bytes worked out for their width and strides.
//!
//! A group's loads stay between its first and last source byte, and its stores on its own blocks.
//! So a row needs no scalar tail: its last group just overlaps the one before.
//!
//! This file has what all shuffles share, and the gather, which needs only 16-byte vectors and no masks.

use super::tuning::MIN_MOVES_PER_LOAD;
use super::{Blocks, Row};

/// The most bytes that a group spans on either side.
pub(super) const WINDOW_BYTES: usize = 64;

const VECTOR_BYTES: usize = 16;
const HALF_BYTES: usize = VECTOR_BYTES / 2;

/// The index for which both `pshufb` and `tbl` yield zero.
const NO_BYTE: u8 = 0x80;

/// Copies a valid row of at least one group, by the shuffle that was made for these blocks.
pub(super) type ShuffleRoutine = unsafe fn(&Shuffle, &Blocks, Row);

/// The moves that the scalar routines make for a group of small blocks.
pub(super) fn scalar_moves(group: usize, width: usize) -> usize {
    if width.is_power_of_two() { group } else { 2 * group }
}

/// Where the blocks of a group lie on one side.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    /// The distance from the group's lowest byte to its first block.
    first: usize,
    stride: isize,
    /// The distance from the group's lowest byte to just past its highest.
    pub(super) bytes: usize,
}

impl Window {
    /// How many blocks fit a window of `bytes`, which holds at least one.
    pub(super) fn capacity(bytes: usize, width: usize, stride: isize) -> usize {
        (bytes - width).checked_div(stride.unsigned_abs()).map_or(usize::MAX, |more| more + 1)
    }

    fn new(group: usize, width: usize, stride: isize) -> Self {
        let spread = (group - 1) * stride.unsigned_abs();
        Self { first: if stride < 0 { spread } else { 0 }, stride, bytes: spread + width }
    }

    /// The distance from the group's lowest byte to one of its blocks.
    pub(super) fn offset(&self, block: usize) -> usize {
        self.first.wrapping_add_signed(block as isize * self.stride)
    }
}

/// A routine, and the table that it applies to each group.
#[derive(Clone, Copy, Debug)]
pub(in crate::pack) struct Shuffle {
    routine: ShuffleRoutine,
    group: usize,
    pub(super) src: Window,
    pub(super) dst: Window,
    /// Indices of source bytes, laid out as the routine wants them.
    pub(super) table: [u8; WINDOW_BYTES],
    /// Which bytes of the source's and the destination's window belong to blocks.
    #[cfg(target_arch = "x86_64")]
    pub(super) masks: (u64, u64),
}

impl Shuffle {
    /// A shuffle of `group` blocks whose table is still empty.
    pub(super) fn blank(routine: ShuffleRoutine, blocks: &Blocks, group: usize) -> Self {
        Self {
            routine,
            group,
            src: Window::new(group, blocks.width, blocks.src_stride),
            dst: Window::new(group, blocks.width, blocks.dst_stride),
            table: [NO_BYTE; WINDOW_BYTES],
            #[cfg(target_arch = "x86_64")]
            masks: (0, 0),
        }
    }

    /// A shuffle that gathers up to four vectors into one, if the destination is dense and that is
    /// faster. `routines` are [`gather`] for one to four loads.
    pub(super) fn gathering(routines: [ShuffleRoutine; 4], blocks: &Blocks) -> Option<Self> {
        let Blocks { width, src_stride, dst_stride } = *blocks;
        if !blocks.is_dense(dst_stride) || width > HALF_BYTES {
            return None;
        }
        let group = Window::capacity(WINDOW_BYTES, width, src_stride).min(VECTOR_BYTES / width);
        let src_bytes = Window::new(group, width, src_stride).bytes;
        let loads = src_bytes.div_ceil(VECTOR_BYTES);
        let fills_vectors = src_bytes >= VECTOR_BYTES && group * width >= HALF_BYTES;
        if !fills_vectors || scalar_moves(group, width) < loads * MIN_MOVES_PER_LOAD {
            return None;
        }
        let mut shuffle = Self::blank(*routines.get(loads - 1)?, blocks, group);
        // The result's halves are the first and the last bytes of the group, which may overlap.
        let packed = (0..HALF_BYTES).chain(group * width - HALF_BYTES..group * width);
        for (lane, byte) in packed.enumerate() {
            let from = shuffle.src.offset(byte / width) + byte % width;
            let load = from / VECTOR_BYTES;
            shuffle.table[load * VECTOR_BYTES + lane] = (from - shuffle.load_offset(load)) as u8;
        }
        Some(shuffle)
    }

    /// Where a gather's load starts in the window. The last load moves back to end with the window.
    #[inline(always)]
    fn load_offset(&self, load: usize) -> usize {
        (load * VECTOR_BYTES).min(self.src.bytes - VECTOR_BYTES)
    }

    /// The blocks that one step moves.
    pub(super) fn group(&self) -> usize {
        self.group
    }

    /// # Safety
    ///
    /// The row has at least one group, and is valid for the `blocks` that this shuffle was made for.
    /// The processor runs the routine's instructions.
    #[inline(always)]
    pub(super) unsafe fn copy(&self, blocks: &Blocks, row: Row) {
        // SAFETY: the caller's contract is the routine's.
        unsafe { (self.routine)(self, blocks, row) }
    }

    /// Calls `copy` with the lowest source and destination byte of groups that cover the row.
    #[inline(always)]
    pub(super) fn each_group(&self, blocks: Blocks, row: Row, copy: impl Fn(*const u8, *mut u8)) {
        let group = self.group;
        let (src, dst) =
            (row.src.wrapping_sub(self.src.first), row.dst.wrapping_sub(self.dst.first));
        let mut row = Row { src, dst, ..row };
        let last = row.skip(&blocks, row.count - group);
        while row.count > group {
            copy(row.src, row.dst);
            row = row.skip(&blocks, group);
        }
        copy(last.src, last.dst);
    }
}

/// A vector of 16 bytes. Every method needs a processor that runs its instructions.
pub(super) trait Vector: Copy {
    /// Loads in assembly, so the bytes need only be mapped: they may be gaps.
    unsafe fn load(src: *const u8) -> Self;
    /// Picks a byte of `self` for each index, or zero for [`NO_BYTE`].
    unsafe fn pick(self, indices: Self) -> Self;
    unsafe fn or(self, other: Self) -> Self;
    /// Writes each half to 8 writable bytes.
    unsafe fn store_halves(self, low: *mut u8, high: *mut u8);
}

/// The routine of [`Shuffle::gathering`].
///
/// # Safety
///
/// As for [`Shuffle::copy`], and the source's window takes `LOADS` vectors.
#[inline(always)]
pub(super) unsafe fn gather<V: Vector, const LOADS: usize>(
    shuffle: &Shuffle,
    blocks: &Blocks,
    row: Row,
) {
    let offsets: [usize; LOADS] = core::array::from_fn(|load| shuffle.load_offset(load));
    let high = shuffle.dst.bytes - HALF_BYTES;
    // SAFETY: the table has four vectors. The loads lie between a group's first and last byte, too
    // close for a page without a block, and the table picks no byte of a gap. The destination is
    // dense, so both halves fall on the group's blocks.
    unsafe {
        let tables: [V; LOADS] =
            core::array::from_fn(|load| V::load(shuffle.table.as_ptr().add(load * VECTOR_BYTES)));
        shuffle.each_group(*blocks, row, |src, dst| {
            let mut packed = V::load(src).pick(tables[0]);
            for load in 1..LOADS {
                packed = packed.or(V::load(src.add(offsets[load])).pick(tables[load]));
            }
            packed.store_halves(dst, dst.add(high));
        });
    }
}
