//! Plans: small values that say how a transfer is done, and yield its steps lazily.
//!
//! A plan is a pure function of a layout's summary and its situation. Making one touches no memory
//! and calls no driver. Whoever executes a plan has nothing left to decide.

mod planner;
mod schedule;
mod situation;
mod staged;
mod streaming;
mod tuning;

use core::ops::Range;
use core::{fmt, iter};

pub use schedule::Schedule;
pub use situation::{Mode, Situation};
pub use tuning::{StreamingTuning, Tuning};

use crate::kernel::CHUNK_BYTES;
use crate::layout::{Engine, Layout, LayoutSummary, Leg, Side, Step, device_steps};
use crate::pack::Stores;
use crate::platform::{Heap, Memory};
use crate::quantity::{Counted, Size};
use crate::sides::Sides;
use crate::{BoxCopy, Result, error};

/// The path of a transfer's bytes from the source to the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    /// The vendor's copies, from the source to the destination.
    Vendor,
    /// A kernel, from the source to the destination.
    Kernel,
    /// A kernel that carries the source in its parameter.
    Carried,
    /// Through one slot, which one thread packs.
    Small,
    /// Through the ring, with packing and moving overlapped.
    Staged,
    /// Through the ring, which one kernel fills or empties while the threads work on it.
    Streaming,
    /// From host memory to host memory, on the host.
    Host,
    /// From one device to another that is not its peer, through the ring.
    Relay,
    /// Into a temporary and out again, as two transfers, because the sides overlap.
    Temporary,
    /// Nowhere, because each element is its own destination.
    Nothing,
}

/// Which way a transfer passes through the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The host packs the ring, and the device empties it.
    Upload,
    /// The device fills the ring, and the host unpacks it.
    Download,
    /// The host does it all.
    HostOnly,
    /// The device does it all.
    DeviceOnly,
}

/// What must happen before a transfer's first step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Nothing, since stream order is enough.
    AtOnce,
    /// The stream must be given work that follows the streams that it synchronises with. Otherwise
    /// the driver could read the source during the call, before one of those has written it.
    AfterBarrier,
    /// The host must wait for the stream, because the caller's memory is touched during the call.
    AfterWait,
}

/// How the host and the stream tell each other of their progress between slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncMethod {
    /// There is no synchronisation, since the host does none of the work.
    None,
    /// The calling thread polls events, and enqueues each slot when it is ready.
    Events,
    /// The stream writes and waits on counters in pinned memory, which the workers poll.
    Flags,
    /// A callback holds the stream, and packs, until the next slot can go.
    Callbacks,
    /// The kernel and the threads write and poll a flag for each slot.
    Board {
        /// The failed polls after which a block gives up.
        polls: u32,
    },
}

/// The addresses of the buffers that a payload passes through.
#[derive(Clone, Copy, Debug, Default)]
pub struct Staging {
    /// The ring, in host memory.
    pub ring: *mut u8,
    /// The bounce buffer, in device memory. It has as many bytes as the plan uses of the ring.
    pub bounce: *mut u8,
}

impl Staging {
    /// A ring with no bounce buffer.
    pub const fn ring(ring: *mut u8) -> Self {
        Self { ring, bounce: core::ptr::null_mut() }
    }
}

/// How a transfer is to be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// Its route.
    pub route: Route,
    /// The host's part. For [`Route::Temporary`], this says which memory the temporary is in.
    pub flow: Flow,
    /// What comes before its first step.
    pub start: Start,
    /// How the host and the stream synchronise.
    pub sync: SyncMethod,
    /// Whether its device steps are copies or kernels.
    pub engine: Engine,
    /// Whether the copy engines move the slots to or from a bounce buffer on the device, which a
    /// kernel unpacks or packs once in each lap of the ring.
    pub bounces: bool,
    /// Whether the call waits for the device to empty its last slot.
    pub waits_at_end: bool,
    /// The bytes of a download whose destination the caller prefetches, while it waits for the device.
    pub prefetch_bytes: usize,
    /// Where a batch's table must be copied to first, if the kernels need one.
    pub table: Option<Heap>,
    /// Its pieces and slots.
    pub schedule: Schedule,
    /// How the host writes.
    pub stores: Stores,
    /// The workers that are worth waking.
    pub workers: usize,
}

impl Plan {
    /// Plans a transfer. Only [`Mode::DeviceOnly`] can make that impossible.
    pub fn new(summary: &LayoutSummary, situation: &Situation<'_>) -> Result<Self> {
        let Sides { src, dst, .. } = situation.sides;
        let plan = planner::choose(summary, situation);
        // A graph keeps no temporary, no ring and no workers.
        match (situation.mode, plan.route) {
            (Mode::DeviceOnly, Route::Temporary) => Err(error!(NotSupported,
                "the stream is capturing"; "a graph cannot hold a transfer whose sides overlap")),
            (Mode::DeviceOnly, Route::Small | Route::Staged | Route::Host | Route::Relay) => {
                Err(error!(NotSupported, "the stream is capturing a copy from {src} to {dst}";
                    "a graph can hold transfers only among pinned memory and that of one device"))
            }
            _ => Ok(plan),
        }
    }

    /// The plan for a transfer whose `host` side is known to need staging.
    #[inline]
    pub(crate) fn staged(summary: &LayoutSummary, situation: &Situation<'_>, host: Side) -> Self {
        planner::Planner { summary, situation, tuning: situation.tuning }.staged(host)
    }

    /// Whether the payload passes through a ring.
    pub const fn uses_ring(&self) -> bool {
        matches!(self.route, Route::Small | Route::Staged | Route::Streaming | Route::Relay)
    }

    /// The size of the ring that the plan needs, if any. The flags are a part of a ring.
    pub fn ring_bytes(&self) -> Option<usize> {
        match self.route {
            Route::Streaming => Some(self.schedule.ring_bytes().next_multiple_of(CHUNK_BYTES)),
            _ if self.uses_ring() => Some(self.schedule.ring_bytes()),
            _ => (self.sync == SyncMethod::Flags).then_some(0),
        }
    }

    /// Whether the plan needs the kernels loaded.
    pub const fn uses_kernels(&self) -> bool {
        matches!(self.engine, Engine::Kernel { .. })
    }

    /// The device steps of the slot that holds `pieces`. For a relay they are the steps that empty
    /// the slot. A streaming plan has its [`streaming_step`](Self::streaming_step) instead.
    pub fn steps<'a, L: Layout + ?Sized>(
        &self,
        layout: &'a L,
        staging: Staging,
        pieces: Range<usize>,
    ) -> impl Iterator<Item = Step> + use<'a, L> {
        let offset = self.schedule.ring_offset(pieces.start);
        let (slot, mut range) =
            (staging.ring.wrapping_add(offset), self.schedule.bytes(pieces.clone()));
        let (mut dense, mut hop, uploads) = (slot, None, self.flow == Flow::Upload);
        if self.bounces {
            let lap = self.schedule.lap(pieces.start);
            let launches = if uploads { pieces.end == lap.end } else { pieces.start == lap.start };
            hop = Some((staging.bounce.wrapping_add(offset), range.len()));
            (dense, range) =
                (staging.bounce, if launches { self.schedule.bytes(lap) } else { 0..0 });
        }
        let (leg, range) = match (self.flow, self.route) {
            (Flow::Upload, _) | (_, Route::Relay) => (Leg::Unpack(dense), range),
            (Flow::Download, _) => (Leg::Pack(dense), range),
            (Flow::DeviceOnly, _) => (Leg::Direct, range),
            (Flow::HostOnly, _) => (Leg::Direct, 0..0),
        };
        let mut steps = device_steps(layout, leg, range, self.engine);
        // An upload's slot reaches the bounce buffer before the kernel, and a download's leaves it after.
        iter::from_fn(move || {
            let step = if uploads && hop.is_some() { None } else { steps.next() };
            step.or_else(|| {
                let (bounce, bytes) = hop.take()?;
                let (src, dst) = if uploads { (slot, bounce) } else { (bounce, slot) };
                Some(Step::Copy(BoxCopy::row(src, dst, bytes)))
            })
        })
    }

    /// Whether the planner might choose differently if the workers were asleep.
    pub fn assumes_warmth(&self, situation: &Situation<'_>) -> bool {
        let staged_by_vendor = (self.route, situation.sides.src)
            == (Route::Vendor, Memory::Pageable)
            && self.schedule.payload_bytes() > situation.tuning.vendor_cold_upload_bytes;
        staged_by_vendor
            || self.packs_later()
            || self.workers > usize::from(self.sync == SyncMethod::Flags)
    }

    /// Whether the planner would choose differently if the stream were idle.
    pub fn assumes_busy_stream(&self, summary: &LayoutSummary, situation: &Situation<'_>) -> bool {
        self.packs_later() && situation.suits_packing_at_once(summary)
    }

    /// Whether the destination should be populated ahead of the threads, if it was never touched. It
    /// is then one run of pageable memory, so each of its pages holds an element.
    pub fn assumes_touched_pages(
        &self,
        summary: &LayoutSummary,
        situation: &Situation<'_>,
    ) -> bool {
        summary.payload_bytes >= situation.tuning.populate_bytes
            && (situation.sides.dst, summary.dst.blocks) == (Memory::Pageable, 1)
            && self.workers > 0
    }

    /// Whether it is an upload that is packed after the call has returned.
    const fn packs_later(&self) -> bool {
        matches!((self.flow, self.sync), (Flow::Upload, SyncMethod::Flags | SyncMethod::Callbacks))
    }

    /// Whether the plan takes more than `limit` calls of the driver to move its payload.
    pub fn has_more_steps(&self, layout: &dyn Layout, limit: usize) -> bool {
        let steps = |slot| self.steps(layout, Staging::default(), slot);
        self.schedule.slots().flat_map(steps).nth(limit).is_some()
    }
}

impl Route {
    /// The route's name in traces and in the command's output.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Vendor => "vendor",
            Self::Kernel => "kernel",
            Self::Carried => "carried",
            Self::Small => "small",
            Self::Staged => "staged",
            Self::Streaming => "streaming",
            Self::Host => "host",
            Self::Relay => "relay",
            Self::Temporary => "temporary",
            Self::Nothing => "nothing",
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { route, schedule, workers, .. } = self;
        f.write_str(route.name())?;
        if self.uses_ring() && *route != Route::Streaming {
            let engine = match (self.uses_kernels(), self.bounces) {
                (true, true) => "kernel and copy",
                (true, false) => "kernel",
                (false, _) => "copy",
            };
            write!(f, " by {engine}, {}", Counted(schedule.slots().count(), "slot"))?;
        }
        if matches!(route, Route::Staged | Route::Streaming | Route::Host) {
            let (pieces, size) =
                (Counted(schedule.pieces(), "piece"), Size(schedule.piece_bytes()));
            write!(f, ", {pieces} of {size}, {}", Counted(*workers, "worker"))?;
        }
        Ok(())
    }
}
