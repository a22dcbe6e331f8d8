//! Moves a range of a grid's payload with the processor, a row at a time.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::{array, ptr};

use super::Side;
use super::grid::{CACHE_LINE_BYTES, Cursor, Ends, Grid};
use crate::pack::{self, Packer, Stores};
use crate::size::divisor;

/// One core reads memory a third faster from this many places at once than from one: its
/// prefetcher starts afresh in each page, and runs only a few lines ahead in any of them.
const STRANDS: usize = 8;

/// The payload that one strand moves before the next has its turn. Prefetching a longer turn in one
/// burst stalls the core, and a shorter one does not pay for its calls.
const TURN_BYTES: usize = 512;

/// One turn's bytes, on their way to whole cache lines of the destination.
#[repr(align(64))]
struct Turn([MaybeUninit<u8>; TURN_BYTES]);

impl Grid {
    /// # Safety
    ///
    /// The range is within the payload. Its bytes are readable on one side and writable on the
    /// other, and the two share none.
    pub(super) unsafe fn move_on_host(&self, ends: Ends, range: Range<usize>, stores: Stores) {
        let braided = stores == Stores::Streaming
            && pack::can_stream()
            && range.len() >= 2 * TURN_BYTES
            && self.is_dense(Side::Dst);
        // SAFETY: the caller's contract is the same.
        unsafe {
            if braided {
                self.braid(ends, range);
            } else {
                Walker::new(self, stores).go(&mut self.seek(ends, range.start), range.len());
            }
        }
        pack::fence(stores);
    }

    /// Streams a range into a dense destination, from several strands of the source in turn. Each
    /// turn gathers in the cache and leaves as whole lines, whatever the width of the blocks.
    ///
    /// # Safety
    ///
    /// As for `move_on_host`. The destination is dense, and the range is at least a line long.
    unsafe fn braid(&self, ends: Ends, range: Range<usize>) {
        let stream = Packer::new(1, 1, 1, Stores::Streaming);
        // Blocks of whole lines need no buffer.
        let direct = self.axes.is_empty()
            || (self.width.is_multiple_of(TURN_BYTES / 2)
                && ends.dst.addr().is_multiple_of(CACHE_LINE_BYTES));
        let walker = Walker::new(self, if direct { Stores::Streaming } else { Stores::Cached });
        let head = ends.dst.wrapping_add(range.start).addr().wrapping_neg() % CACHE_LINE_BYTES;
        // SAFETY: the head is the start of the range.
        unsafe { walker.go(&mut self.seek(ends, range.start), head) };

        let (start, bytes) = (range.start + head, range.len() - head);
        let strand_bytes = bytes.div_ceil(STRANDS).next_multiple_of(TURN_BYTES);
        let mut strands: [_; STRANDS] = array::from_fn(|strand| {
            let first = start + strand * strand_bytes;
            // The second cursor is a turn ahead, and prefetches.
            (first < range.end).then(|| [first, first + TURN_BYTES].map(|at| self.seek(ends, at)))
        });
        let mut turn = Turn([MaybeUninit::uninit(); TURN_BYTES]);
        let buffer = turn.0.as_mut_ptr().cast::<u8>();
        for done in (0..strand_bytes).step_by(TURN_BYTES) {
            let offsets = (start + done..range.end).step_by(strand_bytes);
            for (offset, [cursor, scout]) in offsets.zip(strands.iter_mut().flatten()) {
                let bytes = TURN_BYTES.min(range.end - offset);
                if done + TURN_BYTES < strand_bytes {
                    walker.prefetch(scout, TURN_BYTES.min(range.end - offset - bytes));
                }
                // SAFETY: the strand's cursor is at `offset`, and these bytes are in the range. A
                // dense destination takes them in order, so the buffer can stand in for it.
                unsafe {
                    if direct {
                        walker.go(cursor, bytes);
                    } else {
                        cursor.block.dst = buffer.wrapping_sub(cursor.within);
                        walker.go(cursor, bytes);
                        stream.copy(buffer, ends.dst.wrapping_add(offset), bytes);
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

/// A stretch of the payload that one call can move.
enum Stretch {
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

    /// Moves `bytes` from the cursor on, and leaves the cursor behind them.
    ///
    /// # Safety
    ///
    /// Those bytes are within the payload, and as [`Grid::move_on_host`] needs them.
    unsafe fn go(&self, cursor: &mut Cursor, bytes: usize) {
        // SAFETY: each stretch is a part of the caller's bytes.
        self.each_stretch(cursor, bytes, |Ends { src, dst }, stretch| unsafe {
            match (stretch, self.stores) {
                (Stretch::Blocks(count), _) => self.packer.copy(src, dst, count),
                (Stretch::Bytes(bytes), Stores::Cached) => {
                    ptr::copy_nonoverlapping(src, dst, bytes)
                }
                (Stretch::Bytes(bytes), stores) => pack::copy_bytes(src, dst, bytes, stores),
            }
        });
    }

    /// Asks for the source of `bytes` from the cursor on, and leaves the cursor behind them.
    fn prefetch(&self, cursor: &mut Cursor, bytes: usize) {
        let stride = self.grid.axes.first().map_or(0, |row| row.src);
        self.each_stretch(cursor, bytes, |at, stretch| match stretch {
            Stretch::Blocks(count) => pack::prefetch(at.src, self.grid.width, stride, count),
            Stretch::Bytes(bytes) => pack::prefetch(at.src, bytes, 0, 1),
        });
    }

    #[inline(always)]
    fn each_stretch(&self, cursor: &mut Cursor, mut bytes: usize, visit: impl Fn(Ends, Stretch)) {
        let width = divisor(self.grid.width);
        while bytes > 0 {
            match self.grid.axes.first() {
                Some(row) if cursor.within == 0 && bytes >= width => {
                    let in_row = row.extent - cursor.index[0];
                    let count = if in_row * width <= bytes { in_row } else { bytes / width };
                    visit(cursor.block, Stretch::Blocks(count));
                    bytes -= count * width;
                    self.advance(cursor, count);
                }
                _ => {
                    let part = bytes.min(width - cursor.within);
                    visit(cursor.at(), Stretch::Bytes(part));
                    (bytes, cursor.within) = (bytes - part, cursor.within + part);
                    if cursor.within == width {
                        cursor.within = 0;
                        self.advance(cursor, 1);
                    }
                }
            }
        }
    }

    /// Moves on by `blocks`, which go no further than the end of the first axis.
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
