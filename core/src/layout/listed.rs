//! Unrelated grids, one after the other, described by a table that a kernel can read.
//!
//! The table holds a record for each member, and then a directory. A record is the member's first
//! byte in the payload, its two ends, its rank and its axes, which number bytes and not words, so
//! that one table serves every word. The directory names the member at every `1 << shift` bytes of
//! the payload, which spares a kernel most of its search.

use core::ops::Range;
use core::ptr;

use super::grid::{Ends, Grid};
use super::picked::STREAMED_MEMBER_BYTES;
use super::{AccessPattern, Engine, Layout, LayoutSummary, Leg, Side, Step, Strided, Table};
use crate::kernel::{CHUNK_BYTES, Kernel, Listing, Parameter, Walk};
use crate::pack::Stores;
use crate::request::{Axis, Request};
use crate::transfer::Operand;

/// The directory's entries for each member. With more, few threads search at all.
const POSTS_FOR_EACH: usize = 8;
/// A short list gets up to this many, this far apart. Its small members would otherwise share one,
/// and the whole launch would wait for their search.
const SHORT_LIST_POSTS: usize = 2048;
const POST_BYTES: usize = 2048;

/// What is known of a list without reading its table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    pub(crate) count: usize,
    pub(crate) payload_bytes: usize,
    record_words: usize,
    shift: u32,
    /// The runs that are contiguous on both sides, and the widest word that suits them all.
    blocks: usize,
    word_bytes: usize,
    src: AccessPattern,
    dst: AccessPattern,
}

impl Summary {
    /// Writes the table of some members, at least one, whose payloads together fit `isize`.
    pub(crate) fn tabulate(members: &[Request], table: &mut impl Extend<i64>) -> Self {
        let most_axes = members.iter().map(|member| member.axes.len() + 1).max().unwrap_or(0);
        let none = AccessPattern { blocks: 0, block_bytes: 0, footprint_bytes: 0, one_copy: false };
        let mut all = Self {
            count: members.len(),
            payload_bytes: 0,
            record_words: Listing::HEAD_WORDS + most_axes * Listing::AXIS_WORDS,
            shift: 0,
            blocks: 0,
            word_bytes: CHUNK_BYTES,
            src: none,
            dst: none,
        };
        for member in members {
            let layout = Strided::new(member, Side::Dst);
            let (summary, (ends, grid)) = (layout.summary(0), layout.into_grid());
            let in_bytes = grid.arguments(ends, &(0..0), 1);
            table.extend(
                [all.payload_bytes as u64, in_bytes.src, in_bytes.dst, in_bytes.rank]
                    .map(u64::cast_signed),
            );
            table.extend(in_bytes.axes[..most_axes].iter().flat_map(|axis| axis.to_words()));

            all.payload_bytes += summary.payload_bytes;
            all.blocks += summary.payload_bytes / summary.block_bytes;
            all.word_bytes = all.word_bytes.min(summary.word_bytes);
            for (sum, part) in [(&mut all.src, summary.src), (&mut all.dst, summary.dst)] {
                sum.blocks += part.blocks;
                sum.block_bytes = all.payload_bytes / sum.blocks;
                sum.footprint_bytes = sum.footprint_bytes.saturating_add(part.footprint_bytes);
            }
        }

        let posts = (POSTS_FOR_EACH * all.count)
            .max(SHORT_LIST_POSTS.min(all.payload_bytes.div_ceil(POST_BYTES)));
        all.shift = all.payload_bytes.div_ceil(posts).next_power_of_two().ilog2();
        let (mut member, mut end) = (0, members[0].payload_bytes);
        table.extend((0..=all.payload_bytes.div_ceil(1 << all.shift)).map(|post| {
            while end <= post << all.shift && member + 1 < all.count {
                member += 1;
                end += members[member].payload_bytes;
            }
            member as i64
        }));
        all
    }
}

/// A summary with its table.
pub(crate) struct Listed<'a> {
    pub(crate) summary: &'a Summary,
    pub(crate) table: Table<'a>,
}

impl Listed<'_> {
    /// A member's first byte in the payload, its ends, and its grid.
    fn member(&self, member: usize) -> (usize, Ends, Grid) {
        let record = &self.table.words[member * self.summary.record_words..];
        let [src, dst] =
            [record[1], record[2]].map(|at| ptr::with_exposed_provenance_mut(at as usize));
        let axes = record[Listing::HEAD_WORDS..].as_chunks().0[..record[3] as usize].iter().map(
            |&words| {
                let axis = crate::kernel::Axis::from_words(words);
                Axis {
                    extent: axis.extent as usize,
                    src: axis.src_stride as isize,
                    dst: axis.dst_stride as isize,
                }
            },
        );
        (record[0] as usize, Ends { src, dst }, Grid::merged(1, axes))
    }

    /// One side of a member.
    pub(crate) fn operand(&self, member: usize, side: Side) -> Operand {
        let (_, ends, grid) = self.member(member);
        let (name, start) =
            if side == Side::Src { ("src", ends.src.cast_mut()) } else { ("dst", ends.dst) };
        let mut operand = Operand::new(name, start, grid.width);
        for reach in grid.axes.iter().map(|axis| axis.stride(side) * (axis.extent as isize - 1)) {
            let bound = if reach < 0 { &mut operand.span.start } else { &mut operand.span.end };
            *bound = bound.wrapping_add_signed(reach);
        }
        operand
    }

    /// The members' parts of a range on a leg, each as a range of a grid.
    fn parts(
        &self,
        leg: Leg,
        range: Range<usize>,
    ) -> impl Iterator<Item = (Grid, Ends, Range<usize>)> {
        let Summary { count, record_words, .. } = *self.summary;
        let (mut low, mut high) = (0, count - 1);
        while low < high {
            let middle = (low + high).div_ceil(2);
            let reached = self.table.words[middle * record_words] as usize <= range.start;
            (low, high) = if reached { (middle, high) } else { (low, middle - 1) };
        }
        let members = (low..count).map(|member| self.member(member));
        members.take_while(move |member| member.0 < range.end).map(move |(first, ends, grid)| {
            let part =
                range.start.saturating_sub(first)..grid.payload_bytes().min(range.end - first);
            let place = |dense: *mut u8| dense.wrapping_sub(range.start).wrapping_add(first);
            match leg {
                Leg::Direct => (grid, ends, part),
                Leg::Pack(at) => {
                    (grid.with_dense(Side::Dst), Ends { dst: place(at), ..ends }, part)
                }
                Leg::Unpack(at) => {
                    (grid.with_dense(Side::Src), Ends { src: place(at), ..ends }, part)
                }
            }
        })
    }
}

// SAFETY: the processor and the kernel read the same records, each of which is a request's grid.
// Whoever makes a list has seen that no two members share a byte of the destination.
unsafe impl Layout for Listed<'_> {
    fn summary(&self, _: usize) -> LayoutSummary {
        let Summary { payload_bytes, blocks, word_bytes, src, dst, .. } = *self.summary;
        let (block_bytes, distinct_bytes) = (payload_bytes / blocks, LayoutSummary::UNCARRIED);
        LayoutSummary {
            payload_bytes,
            src,
            dst,
            block_bytes,
            word_bytes,
            one_copy: false,
            distinct_bytes,
        }
    }

    unsafe fn move_on_host(&self, leg: Leg, range: Range<usize>, stores: Stores) {
        for (grid, ends, part) in self.parts(leg, range) {
            let stores = if part.len() < STREAMED_MEMBER_BYTES { Stores::Cached } else { stores };
            // SAFETY: the caller vouches for the range's bytes at both ends of the leg.
            unsafe { grid.move_on_host(ends, part, stores) };
        }
    }

    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step {
        let max_blocks = match engine {
            Engine::Kernel { max_blocks, .. } => max_blocks,
            Engine::Copy { .. } => {
                let (grid, ends, part) =
                    self.parts(leg, range).next().expect("the range is not empty");
                return grid.device_step(ends, part, engine);
            }
        };
        let (src, dst) = match leg {
            Leg::Direct => (0, 0),
            Leg::Pack(dense) => (0, dense.expose_provenance()),
            Leg::Unpack(dense) => (dense.expose_provenance(), 0),
        };
        let Summary { count, record_words, shift, word_bytes, .. } = *self.summary;
        let word = 1 << (word_bytes | src | dst | range.start | range.end).trailing_zeros();
        let record_bytes = (record_words * size_of::<i64>()) as u64;
        let listing = Listing {
            src: src as u64,
            dst: dst as u64,
            first: (range.start / word) as u64,
            count: (range.len() / word) as u64,
            records: self.table.address,
            record_bytes,
            directory: self.table.address + count as u64 * record_bytes,
            shift: shift.into(),
        };
        Step::launch(Kernel::new(Walk::List, word), Parameter::Listing(listing), max_blocks)
    }
}
