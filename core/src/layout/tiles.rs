//! Transposes, a square tile at a time, so that both sides are read and written in whole lines.
//!
//! The processor does not follow the payload's order: it maps each range of the payload to a
//! proportional range of tiles.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr;

use super::Step;
use super::grid::{Grid, Pointers};
use crate::MAX_RANK;
use crate::kernel::{self, Arguments, CHUNK_BYTES, Kernel, Parameter, TILE, Walk};
use crate::pack::{Packer, Stores};
use crate::request::Axis;

/// The size of the processor's tile. Two of them fit the L1 cache.
const TILE_BYTES: usize = 16 << 10;

/// Wider blocks use whole cache lines without tiling.
const MAX_WIDTH: usize = 32;

/// With a shorter axis, tiles would be mostly empty, and a plain walk still finds its lines cached.
const MIN_EXTENT: usize = 16;

/// A grid whose first axis is contiguous in the destination, and whose second is in the source.
#[derive(Clone, Debug)]
pub(super) struct Tiles {
    pub(super) width: usize,
    /// At least two.
    pub(super) axes: heapless::Vec<Axis, MAX_RANK>,
}

/// One tile: the addresses of its first block, and its position and its extent on the first two axes.
struct Tile {
    pointers: Pointers,
    corner: [usize; 2],
    extents: [usize; 2],
}

impl Tiles {
    /// The transpose in a grid, if there is one that is worth tiling. Bare metal never tiles, since
    /// it has neither the cache nor room for the code.
    #[inline]
    pub(super) fn find(grid: &Grid) -> Option<Self> {
        let Grid { width, ref axes } = *grid;
        let runs = |axis: &Axis, stride: isize| {
            axis.extent >= MIN_EXTENT && stride.unsigned_abs() == width
        };
        if cfg!(target_os = "none") || axes.len() < 2 || width > MAX_WIDTH {
            return None;
        }
        axes.first().filter(|a| runs(a, a.dst) && a.src.unsigned_abs() > width)?;
        let second = axes.iter().position(|axis| runs(axis, axis.src))?;
        let mut axes = axes.clone();
        axes.swap(1, second);
        Some(Self { width, axes })
    }

    /// The launch that moves all the tiles, or with [`Walk::Swap`] exchanges them. A block of more
    /// than one word gets an outer axis for its words.
    pub(super) fn kernel_step(&self, pointers: Pointers, walk: Walk, max_blocks: u32) -> Step {
        let fixed = pointers.src.addr() | pointers.dst.addr() | self.width | CHUNK_BYTES;
        let bits = self.axes.iter().fold(fixed, |bits, axis| bits | (axis.src | axis.dst) as usize);
        let word = 1 << bits.trailing_zeros();
        let words = Axis { extent: self.width / word, src: word as isize, dst: word as isize };
        let mut arguments = Arguments {
            src: pointers.src.expose_provenance() as u64,
            dst: pointers.dst.expose_provenance() as u64,
            count: (self.payload_bytes() / word) as u64,
            ..Arguments::default()
        };
        let axes = self.axes.iter().chain((words.extent > 1).then_some(&words));
        for (axis, place) in axes.zip(&mut arguments.axes) {
            *place = kernel::Axis::new(axis.extent, axis.src, axis.dst);
            arguments.rank += 1;
        }
        let blocks = (self.count(TILE) * words.extent).min(max_blocks as usize) as u32;
        Step::Launch {
            kernel: Kernel::new(walk, word),
            blocks,
            parameter: Parameter::Grid(arguments),
        }
    }

    pub(super) fn payload_bytes(&self) -> usize {
        self.axes.iter().fold(self.width, |bytes, axis| bytes * axis.extent)
    }

    /// The number of tiles with this edge.
    fn count(&self, edge: usize) -> usize {
        let along = |(d, axis): (usize, &Axis)| axis.extent.div_ceil(if d < 2 { edge } else { 1 });
        self.axes.iter().enumerate().map(along).product()
    }

    /// The processor's tiles that a range of the payload maps to.
    fn in_range(&self, pointers: Pointers, range: Range<usize>) -> impl Iterator<Item = Tile> {
        let edge = edge(self.width);
        let count = self.count(edge);
        let each = self.payload_bytes() / count;
        (range.start.div_ceil(each)..range.end.div_ceil(each).min(count)).map(move |mut number| {
            let mut tile = Tile { pointers, corner: [0; 2], extents: [0; 2] };
            for (d, axis) in self.axes.iter().enumerate() {
                let step = if d < 2 { edge } else { 1 };
                let along = axis.extent.div_ceil(step);
                let index = number % along * step;
                number /= along;
                tile.pointers = tile.pointers.stepped(axis, index as isize);
                if d < 2 {
                    (tile.corner[d], tile.extents[d]) = (index, edge.min(axis.extent - index));
                }
            }
            tile
        })
    }

    /// Copies the tiles that a range maps to.
    ///
    /// # Safety
    ///
    /// The processor may read the source and write the destination, and they share no byte.
    pub(super) unsafe fn copy(&self, pointers: Pointers, range: Range<usize>) {
        let mut buffer = TileBuffer::new(self);
        for tile in self.in_range(pointers, range) {
            // SAFETY: the tile is within both sides, and `find` checked that it fits the buffer.
            unsafe {
                buffer.load(tile.pointers.src, tile.extents);
                buffer.store(tile.pointers.dst, tile.extents);
            }
        }
    }

    /// Exchanges the tiles that a range maps to with their mirror images.
    ///
    /// # Safety
    ///
    /// The sides are one square matrix and its transpose, which the processor may read and write.
    pub(super) unsafe fn swap(&self, pointers: Pointers, range: Range<usize>) {
        let (mut tile_buffer, mut mirror_buffer) = (TileBuffer::new(self), TileBuffer::new(self));
        for tile in self.in_range(pointers, range).filter(|tile| tile.corner[0] <= tile.corner[1]) {
            let (Pointers { src, dst }, [rows, cols]) = (tile.pointers, tile.extents);
            if self.width <= MAX_WIDTH {
                // SAFETY: the tile's source is its image's destination, and the reverse. Both fit
                // their buffers, and no other range touches them.
                unsafe {
                    tile_buffer.load(src, [rows, cols]);
                    mirror_buffer.load(dst, [cols, rows]);
                    tile_buffer.store(dst, [rows, cols]);
                    mirror_buffer.store(src.cast_mut(), [cols, rows]);
                }
                continue;
            }
            for j in 0..cols {
                for i in 0..rows.min(tile.corner[1] + j - tile.corner[0]) {
                    let at = tile.pointers.stepped(&self.axes[0], i as isize);
                    let Pointers { src, dst } = at.stepped(&self.axes[1], j as isize);
                    // SAFETY: the element is above the diagonal, so is not its own image.
                    unsafe { ptr::swap_nonoverlapping(src.cast_mut(), dst, self.width) };
                }
            }
        }
    }
}

/// A buffer in which a tile is transposed. In an array, a tile's lines may all map to one cache
/// set, so each line there is read or written just once.
#[repr(C, align(64))]
struct TileBuffer {
    bytes: [MaybeUninit<u8>; TILE_BYTES],
    width: usize,
    /// The bytes from one line to the next: in the source, in the destination, and in the buffer.
    pitches: [isize; 3],
    loader: Packer,
    storer: Packer,
}

impl TileBuffer {
    fn new(Tiles { width, axes }: &Tiles) -> Self {
        let pitch = (edge(*width) * width) as isize;
        Self {
            bytes: [MaybeUninit::uninit(); TILE_BYTES],
            width: *width,
            pitches: [axes[0].src, axes[1].dst, pitch],
            loader: Packer::new(*width, axes[1].src, *width as isize, Stores::Cached),
            storer: Packer::new(*width, pitch, axes[0].dst, Stores::Cached),
        }
    }

    /// # Safety
    ///
    /// The source has a readable tile of these extents at `src`, and its blocks are narrow enough.
    unsafe fn load(&mut self, src: *const u8, [rows, cols]: [usize; 2]) {
        let ([src_pitch, _, pitch], start) = (self.pitches, self.bytes.as_mut_ptr().cast::<u8>());
        for i in 0..rows as isize {
            // SAFETY: that is one line of the tile, and its place in the buffer.
            unsafe {
                self.loader.copy(src.wrapping_offset(i * src_pitch), start.offset(i * pitch), cols)
            };
        }
    }

    /// # Safety
    ///
    /// A tile of these extents has been loaded, and the destination has a writable one at `dst`.
    unsafe fn store(&self, dst: *mut u8, [rows, cols]: [usize; 2]) {
        for j in 0..cols {
            let line = dst.wrapping_offset(j as isize * self.pitches[1]);
            // SAFETY: those are a block from each loaded line, and one line of the destination.
            unsafe { self.storer.copy(self.bytes.as_ptr().add(j * self.width).cast(), line, rows) };
        }
    }
}

/// The blocks along each edge of the processor's tile.
fn edge(width: usize) -> usize {
    1 << (TILE_BYTES / width.min(MAX_WIDTH)).isqrt().ilog2()
}
