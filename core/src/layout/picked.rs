//! A grid with one axis along which a table picks the positions, on either side or both.
//!
//! Batches by pointers and index lists are both this. Step `m` along that axis is a *member*, and
//! lies `table[m]` strides from the start instead of `m`.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr;

use super::grid::{CACHE_LINE_BYTES, Ends, Grid};
use super::{AccessPattern, Engine, Layout, LayoutSummary, Leg, Side, Step, Strided};
use crate::MAX_RANK;
use crate::kernel::{Kernel, Parameter, Picking, Walk};
use crate::pack::{self, Packer, Stores};
use crate::request::{Axis, Request};

/// Members gather in the cache, this many bytes at a time, and leave it as whole lines.
const TURN_BYTES: usize = 8 << 10;
/// A member of this size pays for streaming on its own.
pub(super) const STREAMED_MEMBER_BYTES: usize = 2 << 10;
/// The cache lines that are asked for ahead of the copy: more than a core can have in flight.
const LINES_AHEAD: usize = 32;
/// The most blocks of a member, and lines of a block, that are asked for. The processor's own
/// prefetcher takes over from there.
const LINES_FOR_EACH: usize = 8;

/// Words of a table, and the address at which kernels find them.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    pub(crate) words: &'a [i64],
    pub(crate) address: u64,
}

/// The axes of such a grid. Its payload runs through `inner`, along `picked`, and then over `outer`.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    ends: Ends,
    inner: Grid,
    picked: Axis,
    outer: heapless::Vec<Axis, MAX_RANK>,
}

impl Frame {
    /// `member` has fewer than `MAX_RANK` axes. Unless `outermost`, the picked axis takes its place
    /// among them by its stride on the `lead` side.
    pub(crate) fn new(member: &Request, picked: Axis, outermost: bool, lead: Side) -> Self {
        let (ends, mut inner) = Strided::new(member, lead).into_grid();
        // A kernel takes an axis of one step only as its last.
        let last = outermost || picked.extent == 1;
        let distance = |axis: &Axis| axis.stride(lead).unsigned_abs();
        let nearer = |axis: &&Axis| last || distance(axis) <= distance(&picked);
        let place = inner.axes.iter().take_while(nearer).count();
        let outer = inner.axes[place..].iter().copied().collect();
        inner.axes.truncate(place);
        Self { ends, inner, picked, outer }
    }
}

/// A frame with the tables of its source and its destination, each with an entry for each member.
pub(crate) struct Picked<'a> {
    pub(crate) frame: Frame,
    pub(crate) src: Option<Table<'a>>,
    pub(crate) dst: Option<Table<'a>>,
}

impl Picked<'_> {
    /// The same payload on a leg, whose dense buffer holds it from `offset` on.
    fn on(&self, leg: Leg, offset: usize) -> Self {
        let Self { ref frame, src, dst } = *self;
        let (side, ends, src, dst) = match leg {
            Leg::Direct => return Self { frame: frame.clone(), src, dst },
            Leg::Pack(at) => {
                (Side::Dst, Ends { dst: at.wrapping_sub(offset), ..frame.ends }, src, None)
            }
            Leg::Unpack(at) => {
                (Side::Src, Ends { src: at.wrapping_sub(offset), ..frame.ends }, None, dst)
            }
        };
        let mut bytes = frame.inner.payload_bytes();
        let mut dense = |axis: &Axis| {
            let stride = bytes as isize;
            bytes *= axis.extent;
            if side == Side::Src {
                Axis { src: stride, ..*axis }
            } else {
                Axis { dst: stride, ..*axis }
            }
        };
        let (picked, outer) = (dense(&frame.picked), frame.outer.iter().map(dense).collect());
        Self { frame: Frame { ends, inner: frame.inner.with_dense(side), picked, outer }, src, dst }
    }

    /// The grid that it would be without its tables, with no axis merged.
    fn grid(&self) -> Grid {
        let Frame { inner, picked, outer, .. } = &self.frame;
        let axes = inner.axes.iter().chain([picked]).chain(outer);
        Grid { width: inner.width, axes: axes.copied().collect() }
    }

    /// The plain grid that it is, if it has no table.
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
        let Frame { inner, picked, outer, .. } = &alone.frame;
        let members = outer.iter().fold(picked.extent, |count, axis| count * axis.extent);
        let member = inner.pattern(side, max_pitch);
        AccessPattern {
            blocks: member.blocks * members,
            footprint_bytes: (member.footprint_bytes + CACHE_LINE_BYTES).saturating_mul(members),
            one_copy: false,
            ..member
        }
    }

    /// Where the pass along the picked axis that holds a byte of the payload would start without
    /// tables, and the part of `range` that is in that pass, counted from there.
    fn pass(&self, range: &Range<usize>) -> (Ends, Range<usize>) {
        let Frame { ends, inner, picked, outer } = &self.frame;
        let passes = Grid { width: inner.payload_bytes() * picked.extent, axes: outer.clone() };
        let cursor = passes.seek(*ends, range.start);
        (cursor.block, cursor.within..passes.width.min(cursor.within + range.len()))
    }

    #[inline(always)]
    fn member(&self, pass: Ends, member: usize) -> Ends {
        let offset = |table: Option<Table<'_>>, stride: isize| {
            table.map_or(member as isize, |table| table.words[member] as isize).wrapping_mul(stride)
        };
        let Axis { src, dst, .. } = self.frame.picked;
        let Ends { src, dst } = pass.moved(offset(self.src, src), offset(self.dst, dst));
        // A member may be in another allocation than the start.
        Ends {
            src: ptr::with_exposed_provenance(src.expose_provenance()),
            dst: ptr::with_exposed_provenance_mut(dst.expose_provenance()),
        }
    }

    /// # Safety
    ///
    /// As for [`Layout::move_on_host`], of a range within one pass.
    unsafe fn move_pass(&self, pass: Ends, mut range: Range<usize>, stores: Stores) {
        let (inner, bytes) = (&self.frame.inner, self.frame.inner.payload_bytes());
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
    unsafe fn move_members(&self, pass: Ends, members: Range<usize>, stores: Stores) {
        let inner = &self.frame.inner;
        // SAFETY: each routine is given the ends of a member, and copies exactly its blocks.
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

    /// Calls `copy` for each member, some time after asking for its cache lines.
    ///
    /// # Safety
    ///
    /// As for `move_members`. `copy` moves a member between the ends that it is given.
    #[inline(always)]
    unsafe fn each(&self, pass: Ends, members: Range<usize>, stores: Stores, copy: impl Fn(Ends)) {
        let Frame { inner, picked, .. } = &self.frame;
        let bytes = inner.payload_bytes();
        let row = inner.axes.first().copied().unwrap_or(Axis { extent: 1, src: 0, dst: 0 });
        let rows = row.extent.min(LINES_FOR_EACH);
        let width = inner.width.min(LINES_FOR_EACH * CACHE_LINE_BYTES);
        let ahead = LINES_AHEAD.div_ceil(rows * width.div_ceil(CACHE_LINE_BYTES));
        let visit = |member: usize| {
            let later = self.member(pass, (member + ahead).min(picked.extent - 1));
            self.src.inspect(|_| pack::prefetch(later.src, width, row.src, rows));
            self.dst.inspect(|_| pack::prefetch(later.dst, width, row.dst, rows));
            self.member(pass, member)
        };

        let dense = self.dst.is_none() && picked.dst == bytes as isize && inner.is_dense(Side::Dst);
        if stores == Stores::Cached || !dense || !pack::can_stream() {
            return members.for_each(|member| copy(visit(member)));
        }
        let (mut turn, stream) =
            ([MaybeUninit::<u8>::uninit(); TURN_BYTES], Packer::new(1, 1, 1, stores));
        let (turn, for_each_turn) = (turn.as_mut_ptr().cast::<u8>(), TURN_BYTES / bytes);
        for first in members.clone().step_by(for_each_turn) {
            let count = for_each_turn.min(members.end - first);
            for index in 0..count {
                copy(Ends { dst: turn.wrapping_add(index * bytes), ..visit(first + index) });
            }
            // SAFETY: the turn holds these members, which follow each other in the destination.
            unsafe { stream.copy(turn, self.member(pass, first).dst, count * bytes) };
        }
        pack::fence(stores);
    }
}

// SAFETY: every leg keeps the frame's order, and each member is moved as a range of its own grid.
// Whoever pairs a frame with tables has seen that no two members share a byte of the destination.
unsafe impl Layout for Picked<'_> {
    fn summary(&self, max_pitch: usize) -> LayoutSummary {
        let grid = self.grid();
        let all = 0..grid.payload_bytes();
        LayoutSummary {
            payload_bytes: all.end,
            src: self.pattern(Side::Src, max_pitch),
            dst: self.pattern(Side::Dst, max_pitch),
            block_bytes: grid.width,
            word_bytes: grid.word_bytes(self.frame.ends, &all),
            one_copy: false,
            distinct_bytes: LayoutSummary::UNCARRIED,
        }
    }

    unsafe fn move_on_host(&self, leg: Leg, mut range: Range<usize>, stores: Stores) {
        let this = self.on(leg, range.start);
        if let Some(grid) = this.plain() {
            // SAFETY: the caller vouches for the range's bytes at both ends of the leg.
            return unsafe { grid.move_on_host(this.frame.ends, range, stores) };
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
        let Frame { ends, ref inner, ref outer, .. } = this.frame;
        if let Some(grid) = this.plain() {
            return grid.device_step(ends, range, engine);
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
                let word = grid.word_bytes(ends, &range);
                let arguments = grid.arguments(ends, &range, word);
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
