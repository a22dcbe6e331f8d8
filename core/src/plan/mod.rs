//! Plans: small values that say how a transfer is done, and yield its steps lazily.
//!
//! A plan is a pure function of a layout's summary and its situation. Making one touches no memory
//! and calls no driver.

mod planner;
mod schedule;
mod tuning;

use core::fmt;
use core::ops::Range;

pub use schedule::Schedule;
pub use tuning::Tuning;

use crate::layout::{Engine, Layout, LayoutSummary, Leg, Side, Step, device_steps};
use crate::pack::Stores;
use crate::sides::Sides;
use crate::{Abilities, Result, error};

/// When a transfer happens, relative to its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// During the call.
    Blocking,
    /// When the stream reaches it.
    Async,
    /// Whenever the graph that is being captured runs.
    Captured,
}

/// All that the planner knows besides the layout.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// Where the sides are.
    pub sides: Sides,
    /// What the device can do.
    pub abilities: Abilities,
    /// When the transfer happens.
    pub mode: Mode,
    /// Whether the source is Wharf's own and does not change, so that it can be read at any time.
    pub settled_source: bool,
    /// The size of the ring that can be had, above 0.
    pub ring_bytes: usize,
    /// The workers that can help.
    pub workers: usize,
    /// The thresholds.
    pub tuning: &'a Tuning,
}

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
    /// From host memory to host memory, on the processor.
    Host,
    /// From one device to another that is not its peer, through the ring.
    Relay,
}

/// Which way a transfer passes through the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The processor packs the ring, and the device empties it.
    Upload,
    /// The device fills the ring, and the processor unpacks it.
    Download,
    /// The processor does it all.
    HostOnly,
    /// The device does it all.
    DeviceOnly,
}

/// How a transfer is to be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// Its way.
    pub route: Route,
    /// The processor's part.
    pub flow: Flow,
    /// What makes its device steps.
    pub engine: Engine,
    /// Its pieces and slots.
    pub schedule: Schedule,
    /// How the processor writes.
    pub stores: Stores,
    /// The workers that are worth waking.
    pub workers: usize,
}

impl Situation<'_> {
    /// The side whose order in memory the payload should follow: the one that suffers most from
    /// jumping about. That is the host's, unless the device has only the vendor's copies.
    pub fn lead(&self) -> Side {
        match (self.sides.src.is_host(), self.sides.dst.is_host(), self.abilities.kernels) {
            (true, false, true) | (false, true, false) => Side::Src,
            _ => Side::Dst,
        }
    }
}

impl Plan {
    /// Plans a transfer whose sides share no byte. Only a capture can make that impossible.
    pub fn new(summary: &LayoutSummary, situation: &Situation<'_>) -> Result<Self> {
        let Sides { src, dst, .. } = situation.sides;
        let plan = planner::choose(summary, situation);
        // A graph would keep the ring, but not the workers that fill it.
        if situation.mode == Mode::Captured && (plan.flow != Flow::DeviceOnly || plan.uses_ring()) {
            return Err(error!(NotSupported, "the stream is capturing a copy from {src} to {dst}";
                "a graph can hold transfers only among pinned memory and that of one device"));
        }
        Ok(plan)
    }

    /// Whether the plan needs a ring, of [`Schedule::ring_bytes`].
    pub const fn uses_ring(&self) -> bool {
        matches!(self.route, Route::Small | Route::Staged | Route::Relay)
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
