//! Reads a step as `BoxCopy` and the kernels' parameters are documented, with plain division.
//!
//! Arithmetic only. It panics on a step that is beyond the device's limits.

use wharf_core::kernel::{Arguments, Axis, ColumnArguments, Kernel, Listing, Picking, Walk};
use wharf_core::{BoxCopy, Pitched};

/// The runs of bytes that one step moves, all of one length.
pub(super) struct Moves<'a> {
    pub(super) count: u64,
    pub(super) bytes: usize,
    locate: Box<dyn Fn(u64) -> [u64; 2] + 'a>,
    alignment: usize,
}

impl<'a> Moves<'a> {
    pub(super) fn of_copy(copy: BoxCopy, max_pitch: usize) -> Self {
        let (height, count) = (copy.height as u64, (copy.height * copy.depth) as u64);
        assert!(copy.bytes() > 0, "{copy:?}");
        for side in [copy.src, copy.dst] {
            assert!(side.pitch >= copy.width && side.rows >= copy.height, "{copy:?}");
            assert!(count == 1 || side.pitch <= max_pitch, "{copy:?} passes {max_pitch}");
        }
        let row = move |side: Pitched, i: u64| {
            side.start.addr() as u64
                + (i / height * side.rows as u64 + i % height) * side.pitch as u64
        };
        let locate = Box::new(move |i| [row(copy.src, i), row(copy.dst, i)]);
        Self { count, bytes: copy.width, locate, alignment: 1 }
    }

    /// A launch that may read `table`. A carrying kernel's sources are offsets into its cargo.
    pub(super) fn of_launch(kernel: Kernel, parameter: &[u8], table: &'a [i64]) -> Self {
        let word = kernel.word_bytes();
        let read = move |address: u64, index: u64| {
            let offset = address.wrapping_sub(table.as_ptr().addr() as u64) as usize;
            table[(offset / size_of::<i64>()).wrapping_add(index as usize)]
        };
        let (count, locate): (_, Box<dyn Fn(u64) -> _>) = match kernel.walk() {
            Walk::Columns => {
                let ColumnArguments { columns, first, count } =
                    ColumnArguments::from_bytes(parameter).unwrap();
                let locate = move |i| {
                    let at = (first + i) as usize * word;
                    let (addresses, bytes) = columns.runs(at..at + word).next().unwrap();
                    assert!(bytes == word && at + word <= columns.payload_bytes());
                    addresses.map(|address| address as u64)
                };
                (count, Box::new(locate))
            }
            Walk::List => {
                let listing = Listing::from_bytes(parameter).unwrap();
                (listing.count, Box::new(move |i| listed(&listing, i, word as u64, &read)))
            }
            Walk::Pick => {
                let Picking { arguments: grid, axis, src_table, dst_table } =
                    Picking::from_bytes(parameter).unwrap();
                let pick =
                    move |d: usize, side: usize, index: u64| match [src_table, dst_table][side] {
                        table if table != 0 && d as u64 == axis => read(table, index),
                        _ => index as i64,
                    };
                (
                    grid.count,
                    Box::new(move |i| {
                        walk([grid.src, grid.dst], axes(&grid), grid.first + i, pick)
                    }),
                )
            }
            walk_of_kernel => {
                let grid = Arguments::from_bytes(&parameter[..size_of::<Arguments>()]).unwrap();
                check_grid(walk_of_kernel, &grid);
                (
                    grid.count,
                    Box::new(move |i| {
                        walk([grid.src, grid.dst], axes(&grid), grid.first + i, in_order)
                    }),
                )
            }
        };
        assert!(count > 0);
        Self { count, bytes: word, locate, alignment: word }
    }

    /// The addresses of one run, in the source and in the destination.
    pub(super) fn at(&self, run: u64) -> [usize; 2] {
        let [from, to] = (self.locate)(run).map(|address| address as usize);
        assert_eq!((from | to) % self.alignment, 0, "a word from {from:#x} to {to:#x}");
        [from, to]
    }
}

fn axes(grid: &Arguments) -> &[Axis] {
    &grid.axes[..grid.rank as usize]
}

/// What the kernels of one walk take for granted.
fn check_grid(walk: Walk, grid: &Arguments) {
    let words: u64 = axes(grid).iter().map(|axis| axis.extent).product();
    let whole = grid.rank > 1 && (grid.first, grid.count) == (0, words);
    assert!(whole || !matches!(walk, Walk::Transpose | Walk::Swap), "{grid:?} is not all tiles");
}

const fn in_order(_axis: usize, _side: usize, index: u64) -> i64 {
    index as i64
}

/// The addresses of one point of a grid, where `steps` turns an index into a count of strides.
fn walk(
    [mut src, mut dst]: [u64; 2],
    axes: &[Axis],
    mut number: u64,
    steps: impl Fn(usize, usize, u64) -> i64,
) -> [u64; 2] {
    assert!(!axes.is_empty());
    for (d, axis) in axes.iter().enumerate() {
        assert!(axis.extent > 1 || d + 1 == axes.len(), "a kernel cannot divide by 1");
        let index = number % axis.extent;
        src = src.wrapping_add_signed(steps(d, 0, index).wrapping_mul(axis.src_stride));
        dst = dst.wrapping_add_signed(steps(d, 1, index).wrapping_mul(axis.dst_stride));
        number /= axis.extent;
    }
    assert_eq!(number, 0, "a word is beyond the last axis");
    [src, dst]
}

fn listed(listing: &Listing, index: u64, word: u64, read: &impl Fn(u64, u64) -> i64) -> [u64; 2] {
    let byte = (listing.first + index) * word;
    let record = |member: i64| listing.records + member as u64 * listing.record_bytes;
    let [first, last] = [0, 1].map(|next| read(listing.directory, (byte >> listing.shift) + next));
    let member = (first..=last).rfind(|&member| read(record(member), 0) as u64 <= byte).unwrap();
    let field = |index: usize| read(record(member), index as u64);
    let axis =
        |d| std::array::from_fn(|i| field(Listing::HEAD_WORDS + d * Listing::AXIS_WORDS + i));
    let axes: Vec<_> = (0..field(3) as usize).map(axis).map(Axis::from_words).collect();
    let own = walk([field(1) as u64, field(2) as u64], &axes, byte - field(0) as u64, in_order);
    [0, 1].map(|side| match [listing.src, listing.dst][side] {
        0 => own[side],
        dense => dense + index * word,
    })
}
