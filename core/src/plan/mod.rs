//! Plans: small values that say how a transfer is done, and yield its steps lazily.
//!
//! A plan is a pure function of a layout's summary and its situation. Making one touches no memory
//! and calls no driver. Whoever executes a plan has nothing left to decide.

mod planner;
mod schedule;
mod situation;
mod tuning;

use core::fmt;
use core::ops::Range;

pub use schedule::Schedule;
pub use situation::{Mode, Situation};
pub use tuning::Tuning;

use crate::layout::{Engine, Layout, LayoutSummary, Leg, Step, device_steps};
use crate::pack::Stores;
use crate::platform::Heap;
use crate::sides::Sides;
use crate::{Result, error};

/// The way that a transfer's bytes take.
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
    /// They need not, since the host has no part.
    None,
    /// The calling thread polls events, and enqueues each slot when it is ready.
    Events,
    /// The stream writes and waits on counters in pinned memory, which the workers poll.
    Flags,
    /// A callback holds the stream, and packs, until the next slot can go.
    Callbacks,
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
    /// What makes its device steps.
    pub engine: Engine,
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

    /// Whether the payload passes through a ring.
    pub const fn uses_ring(&self) -> bool {
        matches!(self.route, Route::Small | Route::Staged | Route::Relay)
    }

    /// The size of the ring that the plan needs, if any. The flags are a part of a ring.
    pub fn ring_bytes(&self) -> Option<usize> {
        match self.uses_ring() {
            true => Some(self.schedule.ring_bytes()),
            false => (self.sync == SyncMethod::Flags).then_some(0),
        }
    }

    /// Whether the plan needs the kernels loaded.
    pub const fn uses_kernels(&self) -> bool {
        matches!(self.engine, Engine::Kernel { .. })
    }

    /// The device steps of the slot that holds `pieces`, for a ring at this address. For a relay
    /// they are the steps that empty the slot.
    pub fn steps<'a, S: Layout + ?Sized>(
        &self,
        layout: &'a S,
        ring: *mut u8,
        pieces: Range<usize>,
    ) -> impl Iterator<Item = Step> + use<'a, S> {
        let slot = ring.wrapping_add(self.schedule.ring_offset(pieces.start));
        let leg = match (self.flow, self.route) {
            (Flow::Upload, _) | (_, Route::Relay) => Leg::Unpack(slot),
            (Flow::Download, _) => Leg::Pack(slot),
            _ => Leg::Direct,
        };
        let range = if self.flow == Flow::HostOnly { 0..0 } else { self.schedule.bytes(pieces) };
        device_steps(layout, leg, range, self.engine)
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
        if self.uses_ring() {
            let engine = if self.uses_kernels() { "kernel" } else { "copy" };
            write!(f, " by {engine}, slots {}", schedule.slots().count())?;
        }
        if matches!(route, Route::Staged | Route::Host) {
            write!(f, ", pieces {} of {} bytes", schedule.pieces(), schedule.piece_bytes())?;
            write!(f, ", workers {workers}")?;
        }
        Ok(())
    }
}
