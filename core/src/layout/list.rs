//! The layout of a list: unrelated grids, one after the other, in a table that a kernel can read.
//!
//! The table holds a record for each member, and then a directory. A record has the member's offset
//! in the payload, its two addresses, its rank and its axes. The axes count bytes, so one table
//! serves every word size. The directory names the member at every `1 << shift` bytes of the
//! payload, which spares a kernel most of its binary search.

use core::ops::Range;
use core::ptr;

use super::grid::{Grid, Pointers};
use super::indexed::STREAMED_MEMBER_BYTES;
use super::{AccessPattern, Engine, Layout, LayoutSummary, Leg, Side, Step, Strided, Table};
use crate::kernel::{self, CHUNK_BYTES, Kernel, Listing, Parameter, Walk};
use crate::pack::Stores;
use crate::request::{Axis, Request};
use crate::transfer::{Operand, Overlap, Transfer};
use crate::{Result, error};

/// The most directory entries for each member. With this many, few threads search at all.
const ENTRIES_PER_MEMBER: usize = 8;
/// A short list gets up to this many entries, this far apart. Its small members would otherwise
/// share one entry, and the whole launch would wait for their search.
const SHORT_LIST_ENTRIES: usize = 2048;
const SHORT_LIST_SPACING_BYTES: usize = 2048;

/// A list of unrelated members, without its table. The caller owns the table, and lends it through
/// a function that resizes it to a number of words and keeps its contents.
#[derive(Clone, Copy, Debug, Default)]
pub struct List {
    pub(crate) count: usize,
    pub(crate) payload_bytes: usize,
    /// Whether some member's own sides may overlap.
    pub(crate) overlaps: bool,
    record_words: usize,
    shift: u32,
    /// The number of runs that are contiguous on both sides.
    blocks: usize,
    /// The members' word sizes, as a mask whose lowest bit suits them all.
    word_sizes: usize,
    src: AccessPattern,
    dst: AccessPattern,
}

impl List {
    /// The number of members.
    pub const fn count(&self) -> usize {
        self.count
    }

    /// Adds a member's record to the table, in place of any directory. An error changes nothing.
    pub fn push<'t>(
        &mut self,
        member: &Request,
        resize: impl FnOnce(usize) -> Result<&'t mut [i64]>,
    ) -> Result<()> {
        if isize::try_from(self.payload_bytes + member.payload_bytes).is_err() {
            return Err(error!(InvalidSize, "the list has {} large members", self.count + 1;
                "their payloads together must fit isize"));
        }
        let layout = Strided::new(member, Side::Dst);
        let (summary, (pointers, grid)) = (layout.summary(0), layout.into_grid());
        let kernel::Arguments { src, dst, rank, axes, .. } = grid.arguments(pointers, &(0..0), 1);
        let old_words = self.record_words;
        let words = old_words.max(Listing::HEAD_WORDS + rank as usize * Listing::AXIS_WORDS);
        let table = resize((self.count + 1) * words)?;
        // All records have one size, so a member with more axes than any before moves them apart.
        if words > old_words {
            for index in (1..self.count).rev() {
                table.copy_within(index * old_words..(index + 1) * old_words, index * words);
            }
        }
        let head = [self.payload_bytes as u64, src, dst, rank].map(u64::cast_signed);
        let record = head.into_iter().chain(axes.iter().flat_map(|axis| axis.to_words()));
        table[self.count * words..].iter_mut().zip(record).for_each(|(to, word)| *to = word);

        (self.count, self.record_words) = (self.count + 1, words);
        self.payload_bytes += summary.payload_bytes;
        self.overlaps |= member.overlap() != Overlap::None;
        self.blocks += summary.payload_bytes / summary.block_bytes;
        self.word_sizes |= summary.word_bytes;
        for (sum, part) in [(&mut self.src, summary.src), (&mut self.dst, summary.dst)] {
            sum.blocks += part.blocks;
            sum.block_bytes = self.payload_bytes / sum.blocks;
            sum.footprint_bytes = sum.footprint_bytes.saturating_add(part.footprint_bytes);
        }
        Ok(())
    }

    /// Adds the directory to the table of at least one member, and returns the list, ready to run.
    pub fn finish<'t>(self, resize: impl FnOnce(usize) -> Result<&'t mut [i64]>) -> Result<Self> {
        let Self { count, payload_bytes, record_words, .. } = self;
        let short_list = SHORT_LIST_ENTRIES.min(payload_bytes.div_ceil(SHORT_LIST_SPACING_BYTES));
        let spacing = payload_bytes.div_ceil(short_list.max(ENTRIES_PER_MEMBER * count));
        // Entries closer than the widest word would cost more to write than they save.
        let spacing = spacing.max(CHUNK_BYTES).next_power_of_two();
        let table = resize(count * record_words + payload_bytes.div_ceil(spacing) + 1)?;
        let ((records, directory), mut member) = (table.split_at_mut(count * record_words), 0);
        for (index, entry) in directory.iter_mut().enumerate() {
            let starts_before = |offset: &i64| *offset as usize <= index * spacing;
            while records.get((member + 1) * record_words).is_some_and(starts_before) {
                member += 1;
            }
            *entry = member as i64;
        }
        Ok(Self { shift: spacing.ilog2(), ..self })
    }
}

/// A list with its table.
pub(crate) struct ListLayout<'a> {
    pub(crate) list: &'a List,
    pub(crate) table: Table<'a>,
}

impl ListLayout<'_> {
    /// A member's offset in the payload, its addresses, and its axes, which count bytes.
    pub(crate) fn member(
        &self,
        member: usize,
    ) -> (usize, [*mut u8; 2], impl Iterator<Item = Axis>) {
        let record = &self.table.words[member * self.list.record_words..];
        let starts = [record[1], record[2]].map(|at| ptr::with_exposed_provenance_mut(at as usize));
        let axes = record[Listing::HEAD_WORDS..].as_chunks().0[..record[3] as usize].iter();
        let axes = axes.map(|&words| kernel::Axis::from_words(words)).map(|axis| Axis {
            extent: axis.extent as usize,
            src: axis.src_stride as isize,
            dst: axis.dst_stride as isize,
        });
        (record[0] as usize, starts, axes)
    }

    /// One side of a member.
    pub(crate) fn operand(&self, member: usize, side: Side) -> Operand {
        let (_, starts, axes) = self.member(member);
        let mut operand = Operand::new(["src", "dst"][side as usize], starts[side as usize], 1);
        for reach in axes.map(|axis| axis.stride(side) * (axis.extent as isize - 1)) {
            let bound = if reach < 0 { &mut operand.span.start } else { &mut operand.span.end };
            *bound = bound.wrapping_add_signed(reach);
        }
        operand
    }

    /// Splits a range of the payload at the members' boundaries. Each part is a range of a grid.
    fn parts(
        &self,
        leg: Leg,
        range: Range<usize>,
    ) -> impl Iterator<Item = (Grid, Pointers, Range<usize>)> {
        let List { count, record_words, .. } = *self.list;
        let (mut low, mut high) = (0, count - 1);
        while low < high {
            let middle = (low + high).div_ceil(2);
            let reached = self.table.words[middle * record_words] as usize <= range.start;
            (low, high) = if reached { (middle, high) } else { (low, middle - 1) };
        }
        let members = (low..count).map(|member| self.member(member));
        members.take_while(move |member| member.0 < range.end).map(
            move |(first, [src, dst], axes)| {
                let (pointers, grid) = (Pointers { src, dst }, Grid::merged(1, axes));
                let part =
                    range.start.saturating_sub(first)..grid.payload_bytes().min(range.end - first);
                let place = |dense: *mut u8| dense.wrapping_sub(range.start).wrapping_add(first);
                match leg {
                    Leg::Direct => (grid, pointers, part),
                    Leg::Pack(at) => {
                        (grid.with_dense(Side::Dst), Pointers { dst: place(at), ..pointers }, part)
                    }
                    Leg::Unpack(at) => {
                        (grid.with_dense(Side::Src), Pointers { src: place(at), ..pointers }, part)
                    }
                }
            },
        )
    }
}

// SAFETY: the processor and the kernel read the same records, each of which is a request's grid.
// The caller of `Batch::new` guarantees that no two members share a byte of the destination.
unsafe impl Layout for ListLayout<'_> {
    fn summary(&self, _: usize) -> LayoutSummary {
        let List { payload_bytes, blocks, word_sizes, src, dst, .. } = *self.list;
        let (block_bytes, distinct_bytes) = (payload_bytes / blocks, LayoutSummary::UNCARRIED);
        LayoutSummary {
            payload_bytes,
            src,
            dst,
            block_bytes,
            word_bytes: 1 << word_sizes.trailing_zeros(),
            one_copy: false,
            distinct_bytes,
        }
    }

    unsafe fn move_on_host(&self, leg: Leg, range: Range<usize>, stores: Stores) {
        for (grid, pointers, part) in self.parts(leg, range) {
            let stores = if part.len() < STREAMED_MEMBER_BYTES { Stores::Cached } else { stores };
            // SAFETY: the caller vouches for the range's bytes on both sides of the leg.
            unsafe { grid.move_on_host(pointers, part, stores) };
        }
    }

    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step {
        let max_blocks = match engine {
            Engine::Kernel { max_blocks, .. } => max_blocks,
            Engine::Copy { .. } => {
                let (grid, pointers, part) =
                    self.parts(leg, range).next().expect("the range is not empty");
                return grid.device_step(pointers, part, engine);
            }
        };
        let (src, dst) = match leg {
            Leg::Direct => (0, 0),
            Leg::Pack(dense) => (0, dense.expose_provenance()),
            Leg::Unpack(dense) => (dense.expose_provenance(), 0),
        };
        let List { count, record_words, shift, word_sizes, .. } = *self.list;
        let word = 1 << (word_sizes | src | dst | range.start | range.end).trailing_zeros();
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
