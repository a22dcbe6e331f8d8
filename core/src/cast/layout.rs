//! The layout of a cast: one leg converts, and the other is a plain copy.
//!
//! The processor converts a chunk at a time. The packers of plain copies gather a strided source
//! into a buffer and scatter a strided destination from one, so the conversions are always dense.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr;
use core::sync::atomic::Ordering;

use super::convert::Converter;
use super::{CastArguments, CastRequest, environment};
use crate::layout::{
    AccessPattern, CACHE_LINE_BYTES, Engine, Layout, LayoutSummary, Leg, Side, Step, Strided,
};
use crate::pack::{self, InstructionSet, Packer, Stores};
use crate::transfer::Transfer;

/// The bytes of the wider side in one chunk, if a side is strided. Each call to a packer costs about
/// as much as moving a kibibyte.
const STRIDED_CHUNK_BYTES: usize = 4 << 10;

/// The same if both sides are dense. A longer burst of prefetches would stall the core.
const DENSE_CHUNK_BYTES: usize = 1 << 10;

/// How far ahead a dense source is prefetched. The hardware's prefetcher stops at each page.
const AHEAD_BYTES: usize = 4 << 10;

#[repr(align(64))]
struct ChunkBuffer(MaybeUninit<[u8; STRIDED_CHUNK_BYTES]>);

/// A cast whose axes are in the payload's order. It moves only ranges of whole elements. The
/// planner cuts a payload at whole rows or cache lines, unless its ring is smaller than two lines.
#[derive(Clone, Debug)]
pub struct CastLayout(pub(super) CastRequest);

// SAFETY: a layout only describes memory, and every access to that memory is an unsafe call.
unsafe impl Send for CastLayout {}
// SAFETY: as for `Send`.
unsafe impl Sync for CastLayout {}

impl CastLayout {
    /// The layout that packs the source, or unpacks the destination, in that side's own type.
    fn plain(&self, side: Side) -> Strided {
        // The dense side leads, so the axes keep their order.
        self.0.copy_of(side, ptr::null_mut()).layout(side.other())
    }

    /// The side that a leg copies without converting, if it does.
    fn copied_side(&self, leg: Leg) -> Option<Side> {
        match (leg, self.0.converts) {
            (Leg::Pack(_), Side::Dst) => Some(Side::Src),
            (Leg::Unpack(_), Side::Src) => Some(Side::Dst),
            _ => None,
        }
    }

    /// The cast that a converting leg does, and the elements of it that a range of the payload holds.
    fn converting(&self, leg: Leg, range: Range<usize>) -> (CastRequest, Range<usize>) {
        let bytes = self.0.rule.bytes(self.0.converts.other());
        assert!(
            (range.start | range.end).is_multiple_of(bytes),
            "a cast's range cuts through an element"
        );
        let cast = match leg {
            Leg::Direct => self.0.clone(),
            Leg::Pack(dense) => self.0.with_dense(Side::Dst, dense.wrapping_sub(range.start)),
            Leg::Unpack(dense) => self.0.with_dense(Side::Src, dense.wrapping_sub(range.start)),
        };
        (cast, range.start / bytes..range.end / bytes)
    }

    fn is_dense(&self, side: Side) -> bool {
        let mut bytes = self.0.rule.bytes(side);
        self.0.axes.iter().all(|axis| {
            let dense = axis.stride(side) == bytes as isize;
            bytes *= axis.extent;
            dense
        })
    }

    /// Converts a range of the elements with the processor, from the source to the destination.
    ///
    /// # Safety
    ///
    /// The processor runs `set`. It may read those elements of the source, and write those of the
    /// destination and any overflow flag. The sides share no byte.
    pub(super) unsafe fn convert(&self, set: InstructionSet, range: Range<usize>, stores: Stores) {
        let CastRequest { rule, src, dst, axes, overflowed, .. } = &self.0;
        let [src_bytes, dst_bytes] = [Side::Src, Side::Dst].map(|side| rule.bytes(side));
        let [gather, scatter] =
            [Side::Src, Side::Dst].map(|side| (!self.is_dense(side)).then(|| self.plain(side)));
        let streams = stores == Stores::Streaming && pack::can_stream() && scatter.is_none();
        let stream = streams.then(|| Packer::new(1, 1, 1, stores));
        let is_strided = gather.is_some() || scatter.is_some();
        let chunk_bytes = if is_strided { STRIDED_CHUNK_BYTES } else { DENSE_CHUNK_BYTES };
        let chunk = chunk_bytes / src_bytes.max(dst_bytes);

        let inner_axes = &axes[..self.0.scaled_axis().unwrap_or(0)];
        let period = inner_axes.iter().map(|axis| axis.extent).product();
        let mut converter = Converter::new(rule, period, !overflowed.is_null());
        let mut buffers = [const { ChunkBuffer(MaybeUninit::uninit()) }; 2];
        let [gathered, converted] = buffers.each_mut().map(|it| it.0.as_mut_ptr().cast::<u8>());

        let mut first = range.start;
        while first < range.end {
            let from = src.start.wrapping_add(first * src_bytes);
            let to = dst.start.wrapping_add(first * dst_bytes);
            // Only whole cache lines are streamed, so each chunk should end at a line's boundary.
            let past_line = if streams { to.addr() % CACHE_LINE_BYTES / dst_bytes } else { 0 };
            let count = (chunk - past_line).min(range.end - first);
            let bytes = |elem_bytes| first * elem_bytes..(first + count) * elem_bytes;
            let input = if gather.is_some() { gathered } else { from };
            let output = if scatter.is_some() || streams { converted } else { to };
            // SAFETY: the chunk is a part of the caller's range, and fits both buffers. A side is
            // accessed at `from` or `to` only if it is dense.
            unsafe {
                if let Some(gather) = &gather {
                    gather.move_on_host(Leg::Pack(gathered), bytes(src_bytes), Stores::Cached);
                } else if (range.end - first - count) * src_bytes >= AHEAD_BYTES {
                    pack::prefetch(from.wrapping_add(AHEAD_BYTES), count * src_bytes, 0, 1, false);
                }
                converter.convert(set, (input, output), first, count);
                if let Some(scatter) = &scatter {
                    scatter.move_on_host(Leg::Unpack(converted), bytes(dst_bytes), Stores::Cached);
                } else if let Some(stream) = &stream {
                    stream.copy(converted, to, count * dst_bytes);
                }
            }
            first += count;
        }
        pack::fence(stores);
        // SAFETY: the caller vouches for a flag that is not null.
        if let Some(flag) = unsafe { overflowed.as_ref() }.filter(|_| converter.overflowed()) {
            flag.store(1, Ordering::Relaxed);
        }
    }
}

// SAFETY: every leg numbers the elements along the same sorted axes, and touches only those of its
// range. A range that cuts through an element is refused. The destination is nested.
unsafe impl Layout for CastLayout {
    fn summary(&self, max_pitch: usize) -> LayoutSummary {
        let (converts, copies) = (self.0.converts, self.0.converts.other());
        let copy = self.plain(copies).summary(max_pitch);
        let own = self.plain(converts).summary(max_pitch).pattern(converts);
        // The vendor's copies cannot convert, so that side must never look like one run to them.
        let converted = AccessPattern {
            blocks: own.blocks.max(2),
            footprint_bytes: own.footprint_bytes.max(copy.payload_bytes),
            one_copy: false,
            ..own
        };
        let pattern = |side| if side == converts { converted } else { copy.pattern(side) };
        LayoutSummary {
            src: pattern(Side::Src),
            dst: pattern(Side::Dst),
            block_bytes: self.0.rule.bytes(copies),
            word_bytes: copy.word_bytes.min(self.0.rule.bytes(copies)),
            one_copy: false,
            distinct_bytes: LayoutSummary::UNCARRIED,
            ..copy
        }
    }

    unsafe fn move_on_host(&self, leg: Leg, range: Range<usize>, stores: Stores) {
        if let Some(side) = self.copied_side(leg) {
            // SAFETY: the caller's contract is the same.
            return unsafe { self.plain(side).move_on_host(leg, range, stores) };
        }
        let (cast, elements) = self.converting(leg, range);
        // SAFETY: those elements are the range's, on both sides of the leg.
        environment::with_default(|| unsafe {
            Self(cast).convert(InstructionSet::best(), elements, stores)
        });
    }

    /// The vendor's copies cannot convert, so a leg that converts is always a launch. The caller
    /// must not run a plan without kernels, unless the host has that leg.
    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step {
        if let Some(side) = self.copied_side(leg) {
            return self.plain(side).device_step(leg, range, engine);
        }
        let max_blocks =
            if let Engine::Kernel { max_blocks, .. } = engine { max_blocks } else { 1 };
        let (bytes, (cast, elements)) = (range.len(), self.converting(leg, range));
        let (kernel, parameter) = (cast.kernel, CastArguments::new(cast, elements));
        Step::Cast { kernel, blocks: parameter.blocks(max_blocks), bytes, parameter }
    }
}
