//! The layout of a batch by pointers or by indices: a grid with one *indexed* axis.
//!
//! Step `m` along that axis is a *member*. On a side that has a table, the member lies `table[m]`
//! strides from the start instead of `m`.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr;

use super::grid::{CACHE_LINE_BYTES, Grid, Pointers};
use super::{AccessPattern, Engine, Layout, LayoutSummary, Leg, Side, Step, Strided};
use crate::MAX_RANK;
use crate::kernel::{Kernel, Parameter, Picking, Walk};
use crate::pack::{self, Packer, Stores};
use crate::request::{Axis, Request};

/// Small members are gathered in the cache, this many bytes at a time, and stored as whole lines.
const GATHER_BYTES: usize = 8 << 10;
/// A member of this size is worth streaming stores on its own.
pub(super) const STREAMED_MEMBER_BYTES: usize = 2 << 10;
/// The prefetch distance in cache lines, which is more than a core can have in flight.
const LINES_AHEAD: usize = 32;
/// The most blocks of a member, and lines of a block, that are prefetched. The hardware's
/// prefetcher takes over from there.
const MAX_PREFETCHES: usize = 8;

/// Words of a table, and the address at which kernels find them.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    pub(crate) words: &'a [i64],
    pub(crate) address: u64,
}

/// The grid without its tables. Its payload runs through `inner`, then `indexed`, then `outer`.
#[derive(Clone, Debug)]
pub(crate) struct IndexedGrid {
    pointers: Pointers,
    inner: Grid,
    indexed: Axis,
    outer: heapless::Vec<Axis, MAX_RANK>,
}

impl IndexedGrid {
    /// `member` has fewer than `MAX_RANK` axes. Unless `outermost`, the indexed axis is sorted
    /// among them by its stride on the `lead` side.
    pub(crate) fn new(member: &Request, indexed: Axis, outermost: bool, lead: Side) -> Self {
        let (pointers, mut inner) = Strided::new(member, lead).into_grid();
        // A kernel accepts an extent of 1 only on its last axis.
        let last = outermost || indexed.extent == 1;
        let distance = |axis: &Axis| axis.stride(lead).unsigned_abs();
        let nearer = |axis: &&Axis| last || distance(axis) <= distance(&indexed);
        let place = inner.axes.iter().take_while(nearer).count();
        let outer = inner.axes[place..].iter().copied().collect();
        inner.axes.truncate(place);
        Self { pointers, inner, indexed, outer }
    }
}

/// An indexed grid with the tables of its two sides. A table has an entry for each member.
pub(crate) struct Indexed<'a> {
    pub(crate) axes: IndexedGrid,
    pub(crate) src: Option<Table<'a>>,
    pub(crate) dst: Option<Table<'a>>,
}

impl Indexed<'_> {
    /// The same payload on a leg, whose dense buffer holds it from `offset` on.
    fn on(&self, leg: Leg, offset: usize) -> Self {
        let Self { ref axes, src, dst } = *self;
        let (side, pointers, src, dst) = match leg {
            Leg::Direct => return Self { axes: axes.clone(), src, dst },
            Leg::Pack(at) => {
                (Side::Dst, Pointers { dst: at.wrapping_sub(offset), ..axes.pointers }, src, None)
            }
            Leg::Unpack(at) => {
                (Side::Src, Pointers { src: at.wrapping_sub(offset), ..axes.pointers }, None, dst)
            }
        };
        let mut bytes = axes.inner.payload_bytes();
        let mut dense = |axis: &Axis| {
            let stride = bytes as isize;
            bytes *= axis.extent;
            if side == Side::Src {
                Axis { src: stride, ..*axis }
            } else {
                Axis { dst: stride, ..*axis }
            }
        };
        let (indexed, outer) = (dense(&axes.indexed), axes.outer.iter().map(dense).collect());
        Self {
            axes: IndexedGrid { pointers, inner: axes.inner.with_dense(side), indexed, outer },
            src,
            dst,
        }
    }

    /// The plain grid with the same extents and strides, in which no axes are merged.
    fn grid(&self) -> Grid {
        let IndexedGrid { inner, indexed, outer, .. } = &self.axes;
        let axes = inner.axes.iter().chain([indexed]).chain(outer);
        Grid { width: inner.width, axes: axes.copied().collect() }
    }

    /// The equivalent plain grid, if neither side has a table.
    fn plain(&self) -> Option<Grid> {
        (self.src.is_none() && self.dst.is_none()).then(|| {
            let Grid { width, axes } = self.grid();
            Grid::merged(width, axes.into_iter())
        })
    }

    fn pattern(&self, side: Side, max_pitch: usize) -> AccessPattern {
        let leg = if side == Side::Src { Leg::Pack } else { Leg::Unpack };
        let alone = self.on(leg(ptr::null_mut()), 0);
        if let Some(grid) = alone.plain() {
            return grid.pattern(side, max_pitch);
        }
        let IndexedGrid { inner, indexed, outer, .. } = &alone.axes;
        let members = outer.iter().fold(indexed.extent, |count, axis| count * axis.extent);
        let member = inner.pattern(side, max_pitch);
        AccessPattern {
            blocks: member.blocks * members,
            footprint_bytes: (member.footprint_bytes + CACHE_LINE_BYTES).saturating_mul(members),
            one_copy: false,
            ..member
        }
    }

    /// Finds the *pass* along the indexed axis in which `range` starts. Returns the pass's
    /// addresses before any table is applied, and its part of `range`, relative to the pass.
    fn pass(&self, range: &Range<usize>) -> (Pointers, Range<usize>) {
        let IndexedGrid { pointers, inner, indexed, outer } = &self.axes;
        let passes = Grid { width: inner.payload_bytes() * indexed.extent, axes: outer.clone() };
        let cursor = passes.seek(*pointers, range.start);
        (cursor.block, cursor.within..passes.width.min(cursor.within + range.len()))
    }

    #[inline(always)]
    fn member(&self, pass: Pointers, member: usize) -> Pointers {
        let offset = |table: Option<Table<'_>>, stride: isize| {
            table.map_or(member as isize, |table| table.words[member] as isize).wrapping_mul(stride)
        };
        let Axis { src, dst, .. } = self.axes.indexed;
        let Pointers { src, dst } = pass.moved(offset(self.src, src), offset(self.dst, dst));
        // A member may be in another allocation than the first.
        Pointers {
            src: ptr::with_exposed_provenance(src.expose_provenance()),
            dst: ptr::with_exposed_provenance_mut(dst.expose_provenance()),
        }
    }

    /// # Safety
    ///
    /// As for [`Layout::move_on_host`], of a range within one pass.
    unsafe fn move_pass(&self, pass: Pointers, mut range: Range<usize>, stores: Stores) {
        let (inner, bytes) = (&self.axes.inner, self.axes.inner.payload_bytes());
        while !range.is_empty() {
            let (first, within) = (range.start / bytes, range.start % bytes);
            // SAFETY: either way these are the first bytes of the range.
            range.start += unsafe {
                if within == 0 && range.len() >= bytes && bytes < STREAMED_MEMBER_BYTES {
                    self.move_members(pass, first..range.end / bytes, stores);
                    range.len() / bytes * bytes
                } else {
                    let part = within..bytes.min(within + range.len());
                    inner.move_on_host(self.member(pass, first), part.clone(), stores);
                    part.len()
                }
            };
        }
    }

    /// # Safety
    ///
    /// As for [`Layout::move_on_host`], of these whole members, which are small.
    unsafe fn move_members(&self, pass: Pointers, members: Range<usize>, stores: Stores) {
        let inner = &self.axes.inner;
        // SAFETY: each routine is given the addresses of a member, and copies exactly its blocks.
        unsafe {
            match (&inner.axes[..], inner.width) {
                ([], 4) => {
                    self.each(pass, members, stores, |at| at.src.copy_to_nonoverlapping(at.dst, 4))
                }
                ([], 8) => {
                    self.each(pass, members, stores, |at| at.src.copy_to_nonoverlapping(at.dst, 8))
                }
                ([], width) => {
                    self.each(pass, members, stores, |at| {
                        at.src.copy_to_nonoverlapping(at.dst, width)
                    });
                }
                ([row], width) => {
                    let packer = Packer::new(width, row.src, row.dst, Stores::Cached);
                    self.each(pass, members, stores, |at| packer.copy(at.src, at.dst, row.extent));
                }
                _ => self.each(pass, members, stores, |at| {
                    inner.move_on_host(at, 0..inner.payload_bytes(), Stores::Cached);
                }),
            }
        }
    }

    /// Calls `copy` for each member, some time after prefetching it.
    ///
    /// # Safety
    ///
    /// As for `move_members`. `copy` moves a member between the pointers that it is given.
    #[inline(always)]
    unsafe fn each(
        &self,
        pass: Pointers,
        members: Range<usize>,
        stores: Stores,
        copy: impl Fn(Pointers),
    ) {
        let IndexedGrid { inner, indexed, .. } = &self.axes;
        let bytes = inner.payload_bytes();
        let row = inner.axes.first().copied().unwrap_or(Axis { extent: 1, src: 0, dst: 0 });
        let rows = row.extent.min(MAX_PREFETCHES);
        let width = inner.width.min(MAX_PREFETCHES * CACHE_LINE_BYTES);
        let ahead = LINES_AHEAD.div_ceil(rows * width.div_ceil(CACHE_LINE_BYTES));
        let visit = |member: usize| {
            let later = self.member(pass, (member + ahead).min(indexed.extent - 1));
            self.src.inspect(|_| pack::prefetch(later.src, width, row.src, rows, false));
            self.dst.inspect(|_| pack::prefetch(later.dst, width, row.dst, rows, true));
            self.member(pass, member)
        };

        let dense =
            self.dst.is_none() && indexed.dst == bytes as isize && inner.is_dense(Side::Dst);
        if stores == Stores::Cached || !dense || !pack::can_stream() {
            return members.for_each(|member| copy(visit(member)));
        }
        let (mut buffer, stream) =
            ([MaybeUninit::<u8>::uninit(); GATHER_BYTES], Packer::new(1, 1, 1, stores));
        let (buffer, per_buffer) = (buffer.as_mut_ptr().cast::<u8>(), GATHER_BYTES / bytes);
        for first in members.clone().step_by(per_buffer) {
            let count = per_buffer.min(members.end - first);
            for index in 0..count {
                copy(Pointers { dst: buffer.wrapping_add(index * bytes), ..visit(first + index) });
            }
            // SAFETY: the buffer holds these members, which follow each other in the destination.
            unsafe { stream.copy(buffer, self.member(pass, first).dst, count * bytes) };
        }
        pack::fence(stores);
    }
}

// SAFETY: every leg keeps the order of the axes, and each member is moved as a range of its own
// grid. The caller of `Batch::new` guarantees that no two members share a byte of the destination.
unsafe impl Layout for Indexed<'_> {
    fn summary(&self, max_pitch: usize) -> LayoutSummary {
        let grid = self.grid();
        let all = 0..grid.payload_bytes();
        LayoutSummary {
            payload_bytes: all.end,
            src: self.pattern(Side::Src, max_pitch),
            dst: self.pattern(Side::Dst, max_pitch),
            block_bytes: grid.width,
            word_bytes: grid.word_bytes(self.axes.pointers, &all),
            one_copy: false,
            distinct_bytes: LayoutSummary::UNCARRIED,
        }
    }

    unsafe fn move_on_host(&self, leg: Leg, mut range: Range<usize>, stores: Stores) {
        let this = self.on(leg, range.start);
        if let Some(grid) = this.plain() {
            // SAFETY: the caller vouches for the range's bytes on both sides of the leg.
            return unsafe { grid.move_on_host(this.axes.pointers, range, stores) };
        }
        while !range.is_empty() {
            let (pass, part) = this.pass(&range);
            range.start += part.len();
            // SAFETY: as above, and the part is the start of what is left.
            unsafe { this.move_pass(pass, part, stores) };
        }
    }

    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step {
        let this = self.on(leg, range.start);
        let IndexedGrid { pointers, ref inner, ref outer, .. } = this.axes;
        if let Some(grid) = this.plain() {
            return grid.device_step(pointers, range, engine);
        }
        match engine {
            Engine::Copy { max_pitch } => {
                let ((pass, part), bytes) = (this.pass(&range), inner.payload_bytes());
                let (member, within) = (this.member(pass, part.start / bytes), part.start % bytes);
                Step::Copy(inner.copy_step(
                    member,
                    within..bytes.min(within + part.len()),
                    max_pitch,
                ))
            }
            Engine::Kernel { max_blocks, .. } => {
                let grid = this.grid();
                let word = grid.word_bytes(pointers, &range);
                let arguments = grid.arguments(pointers, &range, word);
                let [src_table, dst_table] =
                    [this.src, this.dst].map(|table| table.map_or(0, |t| t.address));
                let axis = arguments.rank - 1 - outer.len() as u64;
                let parameter =
                    Parameter::Picking(Picking { arguments, axis, src_table, dst_table });
                Step::launch(Kernel::new(Walk::Pick, word), parameter, max_blocks)
            }
        }
    }
}
