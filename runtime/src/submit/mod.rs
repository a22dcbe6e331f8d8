//! One transfer's way from a valid request to the driver: ask what memory each side is, plan,
//! gather what the plan needs, and execute.

mod blocking;
mod deferred;
mod prepare;
mod tabled;

use std::ptr;

use wharf_core::layout::Step;
use wharf_core::plan::{Flow, Mode, Plan, Route};
use wharf_core::platform::Memory;
use wharf_core::sides::{Direction, Sides};
use wharf_core::transfer::Transfer;
use wharf_core::{Overlap, Result, error};

pub(crate) use prepare::situation;
pub(crate) use tabled::{Shipment, run as run_tabled};

use crate::engine::{KeepAlive, StreamState};

/// The longest run of pinned memory that CUDA may read during the call, and send with its command.
const EAGER_BYTES: usize = 64 << 10;

/// A transfer, as a queue asks for it.
pub(crate) struct Order<'a, T> {
    pub(crate) direction: Direction,
    pub(crate) request: &'a T,
    pub(crate) sides: Sides,
    pub(crate) mode: Mode,
    pub(crate) staging_bytes: usize,
    /// The source's bytes, where they are Wharf's own copy.
    pub(crate) source: Option<&'a KeepAlive>,
}

impl<T: Transfer> Order<'_, T> {
    /// The order's two halves, into and out of a temporary in this kind of memory.
    fn halves<'a, H>(&'a self, requests: &'a [H; 2], memory: Memory) -> [Order<'a, H>; 2] {
        let Self { direction, sides, mode, staging_bytes, source, .. } = *self;
        let half =
            |request, sides| Order { direction, request, sides, mode, staging_bytes, source };
        [
            half(&requests[0], Sides { dst: memory, ..sides }),
            half(&requests[1], Sides { src: memory, ..sides }),
        ]
    }

    /// Where a temporary for this order belongs.
    fn temporary_memory(&self) -> Memory {
        if self.sides.dst.is_host() { Memory::Unknown } else { Memory::Device(self.sides.device) }
    }

    /// Whether the processor is the first to touch the caller's memory, and so has to see for
    /// itself that the stream has reached the transfer.
    fn starts_on_host(&self, plan: &Plan) -> bool {
        match plan.flow {
            Flow::HostOnly => true,
            Flow::Download => false,
            Flow::Upload => self.source.is_none(),
            // A carried source is read during the call, and the vendor's copy of pageable memory
            // runs during the call, spinning for as long as the stream has earlier work.
            Flow::DeviceOnly => {
                let pageable = [self.sides.src, self.sides.dst].contains(&Memory::Pageable);
                self.source.is_none() && (plan.route == Route::Carried || pageable)
            }
        }
    }

    /// Sees to it that a plan that the device does alone cannot overtake another stream's work.
    fn keep_order_on_device(
        &self,
        lane: &StreamState,
        layout: &T::Layout,
        plan: &Plan,
    ) -> Result<()> {
        let is_short_run = |step| matches!(step, Step::Copy(copy) if copy.bytes() == copy.width && copy.width <= EAGER_BYTES);
        let eager = (plan.route, self.sides.src) == (Route::Vendor, Memory::Pinned)
            && plan.steps(layout, ptr::null_mut(), 0..1).next().is_some_and(is_short_run);
        if eager { lane.meet_other_streams() } else { Ok(()) }
    }

    /// What the sides share, with a line in the trace if that changes the way.
    fn overlap(&self, lane: &StreamState) -> Overlap {
        let overlap = self.request.overlap();
        let way = match overlap {
            Overlap::None => return overlap,
            Overlap::Identical => "nothing",
            Overlap::Possible => "temporary",
        };
        self.trace(lane, &way);
        overlap
    }

    fn trace(&self, lane: &StreamState, route: &dyn std::fmt::Display) {
        let Self { direction, request, sides: Sides { src, dst, .. }, mode, .. } = self;
        let (stream, suffix) = (lane.stream(), if *mode == Mode::Blocking { "" } else { "_async" });
        lane.runtime.log.trace(format_args!(
            "{direction}{suffix} {request}, from {src} to {dst}, on device {} stream {:p}: route {route}",
            stream.device, stream.handle.0,
        ));
    }
}

/// Does or enqueues a transfer. An error leaves none of it in flight.
///
/// # Safety
///
/// The request's elements are valid, and nothing else touches the destination's or writes the
/// source's, from when the stream reaches the transfer until it has passed it.
pub(crate) unsafe fn run<T: Transfer>(lane: &StreamState, order: &Order<'_, T>) -> Result<()> {
    // SAFETY: the caller's contract is the same for all three.
    unsafe {
        match order.mode {
            Mode::Blocking => blocking::run(lane, order),
            Mode::Async => deferred::run(lane, order),
            Mode::Captured => capture(lane, order),
        }
    }
}

/// Adds a transfer to the graph that the stream is capturing. A graph keeps no temporary, ring or
/// second stream for it, and Wharf cannot know when it runs.
///
/// # Safety
///
/// As for [`run`], whenever the graph runs.
unsafe fn capture<T: Transfer>(lane: &StreamState, order: &Order<'_, T>) -> Result<()> {
    match order.overlap(lane) {
        Overlap::Identical => Ok(()),
        Overlap::None if order.sides.device == lane.stream().device => {
            let (layout, plan) = prepare::plan(lane, order, None)?;
            order.trace(lane, &plan);
            // SAFETY: the planner gives a capture only what the device does alone.
            unsafe { lane.executor().run_on_device(&layout, &plan) }
        }
        _ => Err(error!(NotSupported, "the stream is capturing";
            "a graph cannot hold a transfer whose sides overlap, or are out of the device's reach")),
    }
}
