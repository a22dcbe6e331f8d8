//! Plans a transfer with what can really be had: kernels may not load, and rings may not pin.

use wharf_core::Result;
use wharf_core::layout::Layout;
use wharf_core::plan::{Mode, Plan, Situation};
use wharf_core::sides::Sides;
use wharf_core::transfer::Transfer;

use super::Order;
use crate::engine::{Gpu, Lease, Runtime, StreamState};

/// What the planner is told of a transfer from the caller's memory, with a ring of the usual size.
pub(crate) fn situation<'a>(
    runtime: &Runtime,
    gpu: &'a Gpu,
    sides: Sides,
    mode: Mode,
) -> Situation<'a> {
    Situation {
        sides,
        abilities: gpu.abilities(),
        mode,
        settled_source: false,
        ring_bytes: runtime.settings.staging_bytes,
        workers: match mode {
            Mode::Blocking => runtime.settings.blocking_threads,
            _ => runtime.settings.threads,
        },
        tuning: &gpu.tuning,
    }
}

/// The layout and the plan of an order, with the kernels loaded if it needs them. Without a ring,
/// it counts on one of the full size.
pub(super) fn plan<T: Transfer>(
    lane: &StreamState,
    order: &Order<'_, T>,
    ring: Option<&Lease>,
) -> Result<(T::Layout, Plan)> {
    let (runtime, gpu) = (&lane.runtime, lane.gpu());
    let feeder = order.sides.feeder.map(|device| runtime.gpu(device)).transpose()?;
    let mut situation = Situation {
        settled_source: order.source.is_some(),
        ring_bytes: ring.map_or(order.staging_bytes, |ring| ring.bytes().min(order.staging_bytes)),
        ..situation(runtime, gpu, order.sides, order.mode)
    };
    if let Some(feeder) = feeder {
        situation.abilities.max_pitch =
            situation.abilities.max_pitch.min(feeder.abilities().max_pitch);
    }
    if ring.is_some_and(|ring| !ring.is_pinned()) {
        // Only the vendor's copies can use such a ring, and between devices they need none.
        situation.abilities.kernels = false;
        situation.sides.feeder = None;
    }

    loop {
        let layout = order.request.layout(situation.lead());
        let plan = Plan::new(&layout.summary(situation.abilities.max_pitch), &situation)?;
        if !plan.uses_kernels()
            || (gpu.load_kernels(&runtime.log)?
                && feeder.map_or(Ok(true), |gpu| gpu.load_kernels(&runtime.log))?)
        {
            return Ok((layout, plan));
        }
        situation.abilities.kernels = false;
    }
}

/// Plans again if the ring is less than the plan counted on.
pub(super) fn fit<T: Transfer>(
    lane: &StreamState,
    order: &Order<'_, T>,
    planned: (T::Layout, Plan),
    ring: &Lease,
) -> Result<(T::Layout, Plan)> {
    if ring.is_pinned() && ring.bytes() >= planned.1.schedule.ring_bytes() {
        return Ok(planned);
    }
    plan(lane, order, Some(ring))
}
