//! The kernels' names and arguments: the Rust side of `kernels/src/copy.c`.
//!
//! A kernel sees a transfer as a sequence of *words*, numbered along its axes with the first
//! running fastest, and moves `count` of them from number `first` on.

mod columns;

use core::ffi::CStr;

pub use columns::{BandExtent, ColumnArguments, Columns, Placement};

use crate::MAX_RANK;

/// The most axes of a kernel: those of the array, and one for the words of a block.
pub const MAX_AXES: usize = MAX_RANK + 1;

/// Bytes that a kernel moves at once across the link, and the widest word.
pub const CHUNK_BYTES: usize = 16;

/// Threads in a block.
pub const THREADS: u32 = 256;

/// Words along each edge of a transposing kernel's tile.
pub const TILE: usize = 32;

/// The most bytes that a launch carries in its parameter.
pub const CARRIED_BYTES: usize = 512;

/// The most bytes in a piece of a streaming launch, which must fit a block's shared memory.
pub const PIECE_BYTES: usize = 32 << 10;

/// The family of a kernel, which decides how it traverses its two sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// A word at a time on both sides.
    Copy,
    /// A whole grid, by tiles of its first two axes.
    Transpose,
    /// As `Transpose`, but in place: the tiles of a square matrix are swapped with their mirror images.
    Swap,
    /// The parameter is a [`ColumnArguments`].
    Columns,
    /// The destination is across the link, and is written in whole chunks.
    Gather,
    /// The source is across the link, and is read in whole chunks.
    Scatter,
    /// The parameter is a [`Carried`], and the source's addresses are offsets into its bytes.
    Carry,
    /// The parameter is a [`Picking`].
    Pick,
    /// The parameter is a [`Listing`].
    List,
    /// The parameter is a [`Streaming`].
    Stream,
}

/// One of Wharf's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(usize);

/// The kernels of one walk are adjacent, in the order of their word sizes.
const KERNELS: &[(Walk, usize, &CStr)] = &[
    (Walk::Copy, 1, c"wharf_copy_1"),
    (Walk::Copy, 2, c"wharf_copy_2"),
    (Walk::Copy, 4, c"wharf_copy_4"),
    (Walk::Copy, 8, c"wharf_copy_8"),
    (Walk::Copy, 16, c"wharf_copy_16"),
    (Walk::Transpose, 1, c"wharf_transpose_1"),
    (Walk::Transpose, 2, c"wharf_transpose_2"),
    (Walk::Transpose, 4, c"wharf_transpose_4"),
    (Walk::Transpose, 8, c"wharf_transpose_8"),
    (Walk::Transpose, 16, c"wharf_transpose_16"),
    (Walk::Swap, 1, c"wharf_swap_1"),
    (Walk::Swap, 2, c"wharf_swap_2"),
    (Walk::Swap, 4, c"wharf_swap_4"),
    (Walk::Swap, 8, c"wharf_swap_8"),
    (Walk::Swap, 16, c"wharf_swap_16"),
    (Walk::Columns, 1, c"wharf_columns_1"),
    (Walk::Columns, 2, c"wharf_columns_2"),
    (Walk::Columns, 4, c"wharf_columns_4"),
    (Walk::Columns, 8, c"wharf_columns_8"),
    (Walk::Columns, 16, c"wharf_columns_16"),
    (Walk::Gather, 1, c"wharf_gather_1"),
    (Walk::Gather, 2, c"wharf_gather_2"),
    (Walk::Gather, 4, c"wharf_gather_4"),
    (Walk::Gather, 8, c"wharf_gather_8"),
    (Walk::Scatter, 1, c"wharf_scatter_1"),
    (Walk::Scatter, 2, c"wharf_scatter_2"),
    (Walk::Scatter, 4, c"wharf_scatter_4"),
    (Walk::Scatter, 8, c"wharf_scatter_8"),
    (Walk::Carry, 1, c"wharf_carry_1"),
    (Walk::Carry, 2, c"wharf_carry_2"),
    (Walk::Carry, 4, c"wharf_carry_4"),
    (Walk::Carry, 8, c"wharf_carry_8"),
    (Walk::Carry, 16, c"wharf_carry_16"),
    (Walk::Pick, 1, c"wharf_pick_1"),
    (Walk::Pick, 2, c"wharf_pick_2"),
    (Walk::Pick, 4, c"wharf_pick_4"),
    (Walk::Pick, 8, c"wharf_pick_8"),
    (Walk::Pick, 16, c"wharf_pick_16"),
    (Walk::List, 1, c"wharf_list_1"),
    (Walk::List, 2, c"wharf_list_2"),
    (Walk::List, 4, c"wharf_list_4"),
    (Walk::List, 8, c"wharf_list_8"),
    (Walk::List, 16, c"wharf_list_16"),
    (Walk::Stream, 1, c"wharf_stream_1"),
    (Walk::Stream, 2, c"wharf_stream_2"),
    (Walk::Stream, 4, c"wharf_stream_4"),
    (Walk::Stream, 8, c"wharf_stream_8"),
    (Walk::Stream, 16, c"wharf_stream_16"),
];

/// The index of each walk's first kernel.
const FIRST: [u8; Kernel::COUNT] = {
    let (mut first, mut index) = ([0; Kernel::COUNT], Kernel::COUNT);
    while index > 0 {
        index -= 1;
        first[KERNELS[index].0 as usize] = index as u8;
    }
    first
};

/// Each kernel's word size, in a table of its own, so that a program that needs no names links none.
const WORD_BYTES: [u8; Kernel::COUNT] = {
    let (mut words, mut index) = ([0; Kernel::COUNT], 0);
    while index < Kernel::COUNT {
        words[index] = KERNELS[index].1 as u8;
        index += 1;
    }
    words
};

impl Kernel {
    /// The number of kernels.
    pub const COUNT: usize = KERNELS.len();

    /// The kernel for words of `word_bytes`, a power of two up to 16. A word of 16 bytes is a whole
    /// chunk, so it needs no gathering or scattering.
    pub fn new(walk: Walk, word_bytes: usize) -> Self {
        let walk = match walk {
            Walk::Gather | Walk::Scatter if word_bytes == CHUNK_BYTES => Walk::Copy,
            walk => walk,
        };
        Self(usize::from(FIRST[walk as usize]) + word_bytes.trailing_zeros() as usize)
    }

    /// Every kernel, in the order of [`index`](Self::index).
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    /// The kernel's index in a table of all of them.
    pub const fn index(self) -> usize {
        // The remainder changes nothing, and spares each table a bounds check.
        self.0 % Self::COUNT
    }

    /// Its family.
    pub const fn walk(self) -> Walk {
        KERNELS[self.index()].0
    }

    /// Whether it needs only an [`Arguments`], and takes any range of its words.
    pub const fn is_plain(self) -> bool {
        matches!(self.walk(), Walk::Copy | Walk::Gather | Walk::Scatter | Walk::Carry)
    }

    /// The size of its word, to which every address is aligned.
    pub const fn word_bytes(self) -> usize {
        WORD_BYTES[self.index()] as usize
    }

    /// Its name in the device code.
    pub const fn name(self) -> &'static CStr {
        KERNELS[self.index()].2
    }
}

/// One axis of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Axis {
    /// Its length in steps.
    pub extent: u64,
    /// With `shift`, the reciprocal of the extent: for `i` below 2^63, `i / extent` is the high
    /// half of `i * multiplier`, shifted right. Unused on the last axis.
    pub multiplier: u64,
    /// See `multiplier`.
    pub shift: u64,
    /// Bytes for each step in the source.
    pub src_stride: i64,
    /// Bytes for each step in the destination.
    pub dst_stride: i64,
}

impl Axis {
    /// An axis of `extent` steps, which is at least 2 unless the axis is the last.
    pub fn new(extent: usize, src_stride: isize, dst_stride: isize) -> Self {
        // Granlund and Montgomery's round-up method. Indices have only 63 bits, so the multiplier
        // fits 64 and needs no correction step.
        let divisor = (extent as u64).max(2);
        let shift = (divisor - 1).ilog2();
        Self {
            extent: extent as u64,
            multiplier: (1u128 << (64 + shift)).div_ceil(u128::from(divisor)) as u64,
            shift: u64::from(shift),
            src_stride: src_stride as i64,
            dst_stride: dst_stride as i64,
        }
    }

    /// The axis as the words of a table.
    pub const fn to_words(self) -> [i64; Listing::AXIS_WORDS] {
        let Self { extent, multiplier, shift, src_stride, dst_stride } = self;
        [extent as i64, multiplier as i64, shift as i64, src_stride, dst_stride]
    }

    /// Undoes [`to_words`](Self::to_words).
    pub const fn from_words(words: [i64; Listing::AXIS_WORDS]) -> Self {
        let [extent, multiplier, shift, src_stride, dst_stride] = words;
        let (extent, multiplier, shift) = (extent as u64, multiplier as u64, shift as u64);
        Self { extent, multiplier, shift, src_stride, dst_stride }
    }
}

/// The parameter of a kernel that walks a grid of axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Arguments {
    /// The address that the source's word 0 has, or would have.
    pub src: u64,
    /// The address that the destination's word 0 has, or would have.
    pub dst: u64,
    /// The number of the first word to move.
    pub first: u64,
    /// How many words to move.
    pub count: u64,
    /// How many of `axes` are in use: at least 1.
    pub rank: u64,
    /// The axes, fastest first.
    pub axes: [Axis; MAX_AXES],
}

/// A parameter that holds the source's bytes, so that the kernel reads nothing across the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct Carried {
    /// Where the bytes go.
    pub arguments: Arguments,
    /// The source.
    pub bytes: [u8; CARRIED_BYTES],
}

impl Default for Carried {
    fn default() -> Self {
        Self { arguments: Arguments::default(), bytes: [0; CARRIED_BYTES] }
    }
}

/// The parameter of a kernel that exchanges pieces with the host while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Streaming {
    /// A whole grid of fewer than 2^31 words. The host's side is dense, and its address is the ring's.
    pub arguments: Arguments,
    /// The address of the [`Board`](crate::execute::Board).
    pub board: u64,
    /// The launch's number on the board.
    pub number: u32,
    /// The pieces in the payload.
    pub pieces: u32,
    /// The size of a piece: whole chunks, and at most [`PIECE_BYTES`].
    pub piece_bytes: u32,
    /// The pieces that the ring holds at once.
    pub slots: u32,
    /// The failed polls, in all, after which a block stops the launch.
    pub most_polls: u32,
    /// Whether the host's side is the source.
    pub uploads: u32,
}

/// The parameter of a kernel that looks up the positions along one axis in tables of `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Picking {
    /// The grid. On the indexed axis, a side with a table is offset by `table[index]` strides.
    pub arguments: Arguments,
    /// The number of the indexed axis.
    pub axis: u64,
    /// The address of the source's table, or 0.
    pub src_table: u64,
    /// The address of the destination's table, or 0.
    pub dst_table: u64,
}

/// The parameter of a kernel that moves the words of many grids, which a table describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Listing {
    /// The address of word `first` in a dense buffer that replaces the members' sources, or 0.
    pub src: u64,
    /// The same for their destinations.
    pub dst: u64,
    /// The number of the first word to move.
    pub first: u64,
    /// How many words to move.
    pub count: u64,
    /// The address of the members' records. Each has the member's offset in the payload, its
    /// source, its destination, its rank, and its axes, which count bytes.
    pub records: u64,
    /// The size of a record.
    pub record_bytes: u64,
    /// The address of the directory. Entry `i` is the member that holds byte `i << shift`, or
    /// the last member if none does.
    pub directory: u64,
    /// See `directory`.
    pub shift: u64,
}

impl Listing {
    /// The 64-bit words of a record before its axes.
    pub const HEAD_WORDS: usize = 4;
    /// The words of the payload that one thread takes.
    pub const THREAD_WORDS: usize = 4;
    /// The 64-bit words of each axis.
    pub const AXIS_WORDS: usize = 5;
}

/// The one parameter of a kernel, of whichever kind its walk takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// For a triangle or a band.
    Columns(ColumnArguments),
    /// For a strided copy. A [`Walk::Carry`] kernel gets it within a [`Carried`].
    Grid(Arguments),
    /// For a batch by pointers or by indices.
    Picking(Picking),
    /// For a list.
    Listing(Listing),
    /// For the streaming route.
    Streaming(Streaming),
}

impl Parameter {
    /// How many words the launch moves.
    pub const fn words(&self) -> u64 {
        match self {
            Self::Columns(arguments) => arguments.count,
            Self::Grid(arguments) => arguments.count,
            Self::Picking(picking) => picking.arguments.count,
            Self::Listing(listing) => listing.count,
            Self::Streaming(streaming) => streaming.arguments.count,
        }
    }

    /// The bytes that the launch passes.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Columns(arguments) => arguments.as_bytes(),
            Self::Grid(arguments) => arguments.as_bytes(),
            Self::Picking(picking) => picking.as_bytes(),
            Self::Listing(listing) => listing.as_bytes(),
            Self::Streaming(streaming) => streaming.as_bytes(),
        }
    }
}

macro_rules! plain_bytes {
    ($($parameter:ident),*) => {$(
        impl $parameter {
            /// The bytes that a launch passes.
            pub fn as_bytes(&self) -> &[u8] {
                // SAFETY: the struct is `repr(C)`, of integers alone, and has no padding.
                unsafe { core::slice::from_raw_parts((&raw const *self).cast(), size_of::<Self>()) }
            }

            /// Undoes [`as_bytes`](Self::as_bytes), if the length is right.
            pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
                if bytes.len() != size_of::<Self>() {
                    return None;
                }
                // SAFETY: the length is right, the read is unaligned, and any bits are integers.
                Some(unsafe { bytes.as_ptr().cast::<Self>().read_unaligned() })
            }
        }
    )*};
}

plain_bytes!(Picking, Listing, Streaming, Arguments, Carried, ColumnArguments);
const _: () = assert!(size_of::<Carried>() == size_of::<Arguments>() + CARRIED_BYTES);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_found_by_its_walk_and_word() {
        for kernel in Kernel::all() {
            assert_eq!(Kernel::new(kernel.walk(), kernel.word_bytes()), kernel);
        }
        assert_eq!(Kernel::new(Walk::Gather, 16).name(), c"wharf_copy_16");
    }

    #[test]
    fn the_reciprocal_divides_exactly_up_to_the_largest_index() {
        let around_powers = (1..usize::BITS - 1).flat_map(|bit| [-1, 0, 1].map(|d| (1 << bit) + d));
        for extent in (2..2000).chain(around_powers).chain([isize::MAX]).filter(|&n| n > 1) {
            let axis = Axis::new(extent as usize, 0, 0);
            let (n, top) = (extent as u64, i64::MAX as u64);
            for i in [0, 1, n - 1, n, top / n * n - 1, top / n * n, top] {
                let high = (u128::from(i) * u128::from(axis.multiplier)) >> 64;
                assert_eq!(high as u64 >> axis.shift, i / n, "{i} / {n}");
            }
        }
    }
}
