//! All that the planner knows of a transfer besides its layout.

use super::Tuning;
use crate::layout::{LayoutSummary, Side};
use crate::sides::Sides;
use crate::{Abilities, Overlap};

/// What the caller needs of a transfer's timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It happens during the call.
    Blocking,
    /// It happens when the stream reaches it.
    Async,
    /// An upload whose source is read during the call, and whose destination is written when the
    /// stream reaches it.
    Buffered,
    /// As `Async`, with no help from the host and nothing kept for it. A graph needs that, and so does
    /// a caller whose device may be reset at any time.
    DeviceOnly,
}

impl Mode {
    /// Whether the calling thread does the host's part of the transfer.
    pub const fn caller_packs(self) -> bool {
        matches!(self, Self::Blocking | Self::Buffered)
    }

    /// The mode in which a transfer between these sides can be done. An upload cannot be buffered if
    /// the host must keep off its source, or if it would overwrite that.
    pub fn between(self, sides: &Sides, overlap: impl FnOnce() -> Overlap) -> Self {
        let blocks = self == Self::Buffered && (!sides.src.is_host() || overlap() != Overlap::None);
        if blocks { Self::Blocking } else { self }
    }
}

/// The facts about a transfer, and the resources that it can have.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// Where the sides are.
    pub sides: Sides,
    /// What the sides share.
    pub overlap: Overlap,
    /// Whether the source is Wharf's own copy, which the host may read at any time. The driver is
    /// never given it, since the application may have pinned a part of its pages.
    pub owned_source: bool,
    /// Whether a kernel would need a table that is not on the device yet.
    pub has_table: bool,
    /// What the caller needs.
    pub mode: Mode,
    /// What the device can do.
    pub abilities: Abilities,
    /// The size of the ring that can be had, above 0.
    pub ring_bytes: usize,
    /// Whether that ring is pinned.
    pub ring_is_pinned: bool,
    /// Whether the device has room for a bounce buffer as large as that ring.
    pub has_bounce_buffer: bool,
    /// Whether the streaming route is to be had: the layout is a plain grid, the kernels are loaded
    /// on the device that holds it, no other transfer has the board, and the caller may spin.
    pub can_stream: bool,
    /// The workers that can help.
    pub workers: usize,
    /// Whether they would have to be woken for this transfer alone.
    pub workers_asleep: bool,
    /// Whether the destination's pages are known not to have been touched yet.
    pub dst_is_untouched: bool,
    /// Whether the stream is known to have done all its earlier work.
    pub stream_is_idle: bool,
    /// The thresholds.
    pub tuning: &'a Tuning,
}

impl Situation<'_> {
    /// The situation of a plain transfer between separate sides, with a pinned ring and no workers.
    pub const fn new(sides: Sides, mode: Mode, abilities: Abilities, ring_bytes: usize) -> Self {
        Self {
            sides,
            overlap: Overlap::None,
            owned_source: false,
            has_table: false,
            mode,
            abilities,
            ring_bytes,
            ring_is_pinned: true,
            has_bounce_buffer: false,
            can_stream: false,
            workers: 0,
            workers_asleep: false,
            dst_is_untouched: false,
            stream_is_idle: false,
            tuning: Tuning::of(&abilities),
        }
    }

    /// The side whose order in memory the payload should follow: the one that suffers most from
    /// random access. That is the host's, unless the device has only the vendor's copies.
    pub fn lead(&self) -> Side {
        match (self.sides.src.is_host(), self.sides.dst.is_host(), self.can_launch()) {
            (true, false, true) | (false, true, false) => Side::Src,
            _ => Side::Dst,
        }
    }

    /// Whether the caller of an async upload should pack it during the call, if the stream is idle.
    /// It is then done before sleeping workers could help, and needs no wait for room in the ring.
    pub(super) const fn suits_packing_at_once(&self, summary: &LayoutSummary) -> bool {
        self.workers_asleep
            && summary.src.footprint_bytes < self.tuning.wake_bytes
            && summary.payload_bytes <= self.ring_bytes
    }

    /// Whether the plan may use kernels. They cannot reach a ring that is not pinned.
    pub(super) const fn can_launch(&self) -> bool {
        self.abilities.kernels && self.ring_is_pinned
    }
}
