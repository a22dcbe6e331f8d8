//! Walks a grid's payload with the processor, and hands its rows to a packer.

use core::ptr;

use super::Side;
use super::grid::{CACHE_LINE_BYTES, Cursor, Grid, Pointers};
use crate::pack::{self, InstructionSet, Packer, Stores};
use crate::request::Axis;
use crate::size::divisor;

/// The most blocks in a cell. A row of more blocks pays for its own call of the packer.
const CELL_BLOCKS: usize = 16;

/// The cells that are copied together take up about this much cache, so that each pass finds them there.
const PASS_BYTES: usize = 4096;

/// The fewest cells that are worth a pass.
const LEAST_CELLS: usize = 16;

/// A row of up to this many close blocks is quicker with plain moves than with a shuffle.
const SCALAR_ROW_BLOCKS: usize = 32;

pub(super) struct Walker<'a> {
    grid: &'a Grid,
    /// For rows of whole blocks.
    packer: Packer,
    /// For parts of a block, if they are written around the cache.
    uncached: Option<Packer>,
    cells: Option<Cells>,
}

/// The grid's first axes, if they are so short that a call for each row would be most of the work.
/// They then form a *cell*, such as a pixel, and the packer runs along the next axis, in one pass
/// for each block of the cell.
struct Cells {
    /// The number of the axis along which the cells lie.
    axis: usize,
    bytes: usize,
    /// The most cells in a pass.
    count: usize,
    /// The offset of each block in its cell, in the source and in the destination.
    offsets: heapless::Vec<[isize; 2], CELL_BLOCKS>,
    packer: Packer,
}

/// A part of the payload that is moved as one.
enum Segment<'a> {
    /// This many whole cells.
    Cells(&'a Cells, usize),
    /// This many whole rows, which follow one another along the second axis.
    Rows(usize),
    /// This many whole blocks of one row.
    Blocks(usize),
    /// This many bytes of one block.
    Bytes(usize),
}

impl Cells {
    /// The cells that give the longest passes, if any beat plain rows. Bare metal has no room for the code.
    #[inline]
    fn find(grid: &Grid) -> Option<Self> {
        let first = grid.axes.first().filter(|first| first.extent <= CELL_BLOCKS / 2)?;
        if cfg!(target_os = "none") || grid.width >= CACHE_LINE_BYTES {
            return None;
        }
        let mut blocks = first.extent;
        let candidates = grid.axes.iter().enumerate().skip(1).take_while(|(_, axis)| {
            let fits = blocks <= CELL_BLOCKS;
            blocks = blocks.saturating_mul(axis.extent);
            fits
        });
        let (axis, along) = candidates.max_by_key(|(_, axis)| axis.extent)?;
        (along.extent > 2 * first.extent).then(|| Self::new(grid, axis, along))
    }

    fn new(grid: &Grid, axis: usize, along: &Axis) -> Self {
        let inner = &grid.axes[..axis];
        let blocks: usize = inner.iter().map(|axis| axis.extent).product();
        let offset = |mut block: usize| {
            inner.iter().fold([0, 0], |[src, dst]: [isize; 2], axis| {
                let index = (block % divisor(axis.extent)) as isize;
                block /= divisor(axis.extent);
                [src + index * axis.src, dst + index * axis.dst]
            })
        };
        Self {
            axis,
            bytes: blocks * grid.width,
            count: (PASS_BYTES / divisor(footprint(along, blocks, grid.width))).max(LEAST_CELLS),
            offsets: (0..blocks).map(offset).collect(),
            packer: Packer::new(grid.width, along.src, along.dst, Stores::Cached),
        }
    }
}

/// The most bytes of cache that one step along an axis takes on either side, if it holds these blocks.
fn footprint(axis: &Axis, blocks: usize, width: usize) -> usize {
    let stride = axis.src.unsigned_abs().max(axis.dst.unsigned_abs());
    stride.min(blocks * (width + CACHE_LINE_BYTES)).max(blocks * width)
}

impl<'a> Walker<'a> {
    #[inline]
    pub(super) fn new(grid: &'a Grid, stores: Stores) -> Self {
        let (src, dst) = grid.axes.first().map_or((0, 0), |row| (row.src, row.dst));
        let is_short = |row: &Axis| {
            row.extent <= SCALAR_ROW_BLOCKS
                && row.src.unsigned_abs().max(row.dst.unsigned_abs()) < CACHE_LINE_BYTES
        };
        let set = match grid.axes.first().is_some_and(is_short) {
            true => InstructionSet::Scalar,
            false => InstructionSet::best(),
        };
        let packer = Packer::using(set, grid.width, src, dst, stores);
        let uncached = (stores == Stores::Streaming).then(|| Packer::new(1, 1, 1, stores));
        Self { grid, packer, uncached, cells: Cells::find(grid) }
    }

    /// The bytes of whole rows, or else of whole blocks, that take up about `cache_bytes`. For cells it
    /// is always one pass, since a shorter one would be dominated by its calls.
    pub(super) fn burst_bytes(&self, cache_bytes: usize) -> usize {
        let Grid { width, ref axes } = *self.grid;
        match (&self.cells, axes.first()) {
            (Some(cells), _) => cells.count * cells.bytes,
            (_, Some(row)) => {
                let blocks = (cache_bytes / divisor(footprint(row, 1, width))).max(1);
                let rows = blocks / divisor(row.extent);
                width * if rows > 0 { rows * row.extent } else { blocks }
            }
            _ => cache_bytes,
        }
    }

    /// Moves `bytes` from the cursor on, and advances the cursor past them.
    ///
    /// # Safety
    ///
    /// Those bytes are within the payload, and as [`Grid::move_on_host`] needs them.
    pub(super) unsafe fn copy(&self, cursor: &mut Cursor, bytes: usize) {
        // SAFETY: each segment is a part of the caller's bytes, and so is each pass over cells.
        self.each_segment(
            cursor,
            bytes,
            #[inline(always)]
            |at @ Pointers { src, dst }, segment| unsafe {
                match (segment, &self.uncached) {
                    (Segment::Cells(cells, count), _) => {
                        for block in cells.offsets.iter().map(|&[src, dst]| at.moved(src, dst)) {
                            cells.packer.copy(block.src, block.dst, count);
                        }
                    }
                    (Segment::Rows(count), _) => {
                        let [row, next, ..] = self.grid.axes.as_slice() else { return };
                        for at in (0..count).map(|index| at.stepped(next, index as isize)) {
                            self.packer.copy(at.src, at.dst, row.extent);
                        }
                    }
                    (Segment::Blocks(count), _) => self.packer.copy(src, dst, count),
                    (Segment::Bytes(bytes), None) => ptr::copy_nonoverlapping(src, dst, bytes),
                    (Segment::Bytes(bytes), Some(uncached)) => uncached.copy(src, dst, bytes),
                }
            },
        );
    }

    /// Prefetches one side of `bytes` from the cursor on, and advances the cursor past them.
    #[inline]
    pub(super) fn prefetch(&self, side: Side, cursor: &mut Cursor, bytes: usize) {
        let Grid { width, ref axes } = *self.grid;
        let stride = |axis: usize| axes.get(axis).map_or(0, |axis| axis.stride(side));
        let address = |at: Pointers| if side == Side::Src { at.src } else { at.dst.cast_const() };
        let fetch = |first, width, stride, count| {
            pack::prefetch(first, width, stride, count, side == Side::Dst)
        };
        self.each_segment(
            cursor,
            bytes,
            #[inline(always)]
            |at, segment| match segment {
                Segment::Cells(cells, count) => {
                    let mut fetched = ptr::null::<u8>();
                    let blocks = cells.offsets.iter().map(|&[src, dst]| at.moved(src, dst));
                    for block in blocks.map(address) {
                        // Blocks that are this close mostly share their lines.
                        if block.addr().abs_diff(fetched.addr()) >= CACHE_LINE_BYTES / 2 {
                            fetch(block, width, stride(cells.axis), count);
                            fetched = block;
                        }
                    }
                }
                Segment::Rows(count) if stride(0).unsigned_abs() < width + CACHE_LINE_BYTES => {
                    // No gap in a row holds a whole line, so each row is fetched as one block.
                    let spread = stride(0) * (axes[0].extent as isize - 1);
                    let lowest = address(at).wrapping_offset(spread.min(0));
                    fetch(lowest, spread.unsigned_abs() + width, stride(1), count);
                }
                Segment::Rows(count) => {
                    for row in (0..count).map(|index| at.stepped(&axes[1], index as isize)) {
                        fetch(address(row), width, stride(0), axes[0].extent);
                    }
                }
                Segment::Blocks(count) => fetch(address(at), width, stride(0), count),
                Segment::Bytes(bytes) => fetch(address(at), bytes, 0, 1),
            },
        );
    }

    /// Each `visit` must be inlined, which resolves its match. A call slows a burst by a tenth.
    #[inline(always)]
    fn each_segment(
        &self,
        cursor: &mut Cursor,
        mut bytes: usize,
        visit: impl Fn(Pointers, Segment<'_>),
    ) {
        let (axes, width) = (&self.grid.axes, divisor(self.grid.width));
        let has_rows = cfg!(not(target_os = "none")) && axes.len() > 1;
        while bytes > 0 {
            let Some(row) = axes.first().filter(|_| cursor.within == 0 && bytes >= width) else {
                let part = bytes.min(width - cursor.within);
                visit(cursor.at(), Segment::Bytes(part));
                (bytes, cursor.within) = (bytes - part, cursor.within + part);
                if cursor.within == width {
                    cursor.within = 0;
                    self.advance(cursor, 0, 1);
                }
                continue;
            };
            match &self.cells {
                Some(cells) if bytes >= cells.bytes && cursor.starts_step(cells.axis) => {
                    let in_row = axes[cells.axis].extent - cursor.index[cells.axis];
                    let count = in_row.min(cells.count).min(bytes / divisor(cells.bytes));
                    visit(cursor.block, Segment::Cells(cells, count));
                    bytes -= count * cells.bytes;
                    self.advance(cursor, cells.axis, count);
                }
                None if has_rows && bytes >= row.extent * width && cursor.starts_step(1) => {
                    let row_bytes = divisor(row.extent * width);
                    let count = (axes[1].extent - cursor.index[1]).min(bytes / row_bytes);
                    visit(cursor.block, Segment::Rows(count));
                    bytes -= count * row_bytes;
                    self.advance(cursor, 1, count);
                }
                _ => {
                    let in_row = row.extent - cursor.index[0];
                    let count = if in_row * width <= bytes { in_row } else { bytes / width };
                    visit(cursor.block, Segment::Blocks(count));
                    bytes -= count * width;
                    self.advance(cursor, 0, count);
                }
            }
        }
    }

    /// Advances by `steps` along an axis, which go no further than its end.
    #[inline(always)]
    fn advance(&self, cursor: &mut Cursor, axis: usize, mut steps: usize) {
        for (axis, index) in self.grid.axes.iter().zip(&mut cursor.index).skip(axis) {
            *index += steps;
            if *index < axis.extent {
                cursor.block = cursor.block.stepped(axis, steps as isize);
                return;
            }
            cursor.block = cursor.block.stepped(axis, steps as isize - axis.extent as isize);
            (*index, steps) = (0, 1);
        }
    }
}
