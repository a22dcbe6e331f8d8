//! Plans a transfer with what can really be had. Kernels may not load, rings may not pin, workers
//! may not start, and a driver may refuse flags. Each of those changes the situation, and the
//! planner is then asked again.
//!
//! All of this may wait for the device, so it comes before the transfer's first step.

use std::sync::Arc;

use wharf_core::Result;
use wharf_core::layout::Layout;
use wharf_core::plan::{Mode, Plan, Situation, SyncMethod};
use wharf_core::sides::Sides;

use super::operation::{AnyLayout, Located};
use crate::engine::{Gpu, Ring, Runtime, StreamGuard, Team};

/// What the planner is told of a plain transfer, if every resource can be had.
pub(crate) fn situation<'a>(
    runtime: &Runtime,
    gpu: &'a Gpu,
    sides: Sides,
    mode: Mode,
) -> Result<Situation<'a>> {
    let (settings, mut abilities) = (&runtime.settings, gpu.abilities());
    if let Some(feeder) = sides.feeder {
        abilities.max_pitch = abilities.max_pitch.min(runtime.gpu(feeder)?.abilities().max_pitch);
    }
    let alone = Situation::new(sides, mode, abilities, settings.staging_bytes);
    Ok(Situation {
        workers: settings.workers(mode),
        has_bounce_buffer: true,
        tuning: &gpu.tuning,
        ..alone
    })
}

/// A plan, with all that it needs.
pub(super) struct Planned {
    pub(super) layout: AnyLayout,
    pub(super) plan: Plan,
    pub(super) resources: Resources,
}

#[derive(Default)]
pub(super) struct Resources {
    pub(super) ring: Option<Arc<Ring>>,
    pub(super) bounce: Option<*mut u8>,
    pub(super) team: Option<Team>,
    asked_workers: bool,
}

impl Planned {
    pub(super) fn new(guard: &mut StreamGuard<'_>, transfer: &Located<'_>) -> Result<Self> {
        let (stream, mut resources) = (guard.stream, Resources::default());
        let mut situation = Situation {
            overlap: transfer.overlap(),
            owned_source: transfer.source.is_some(),
            has_table: transfer.table().is_some(),
            ring_bytes: transfer.staging_bytes,
            ..situation(&stream.runtime, stream.gpu(), transfer.sides, guard.mode)?
        };
        situation.abilities.kernels &= !transfer.copy_engines_only;
        loop {
            let layout = transfer.layout(situation.overlap, situation.lead());
            let plan = Plan::new(&layout.summary(situation.abilities.max_pitch), &situation)?;
            if resources.acquire(guard, &plan, &mut situation, transfer.staging_bytes)? {
                return Ok(Self { layout, plan, resources });
            }
        }
    }
}

impl Resources {
    /// Gets what a plan needs. If something falls short, this lowers the situation and returns false.
    fn acquire(
        &mut self,
        guard: &mut StreamGuard<'_>,
        plan: &Plan,
        situation: &mut Situation<'_>,
        staging_bytes: usize,
    ) -> Result<bool> {
        let (runtime, gpu) = (&guard.stream.runtime, guard.stream.gpu());
        let wakes = plan.workers > 0 && situation.mode.caller_packs() && !self.asked_workers;
        self.asked_workers |= wakes;
        if wakes && runtime.workers_are_asleep(gpu) {
            situation.workers_asleep = true;
            return Ok(false);
        }
        if plan.uses_kernels() {
            let feeder = situation.sides.feeder.map_or(Ok(gpu), |device| runtime.gpu(device))?;
            if !(gpu.load_kernels(&runtime.log)? && feeder.load_kernels(&runtime.log)?) {
                situation.abilities.kernels = false;
                return Ok(false);
            }
        }
        if let Some(bytes) = plan.ring_bytes() {
            let ring = match self.ring.take() {
                Some(ring) => self.ring.insert(ring),
                None => self.ring.insert(guard.ring(
                    if plan.uses_ring() { plan.schedule.payload_bytes() } else { 0 },
                    staging_bytes,
                )?),
            };
            if ring.bytes() < bytes || ring.is_pinned() != situation.ring_is_pinned {
                situation.ring_bytes = ring.bytes().min(staging_bytes);
                situation.ring_is_pinned = ring.is_pinned();
                return Ok(false);
            }
            if plan.bounces {
                self.bounce = ring.bounce_buffer(gpu)?;
                situation.has_bounce_buffer = self.bounce.is_some();
                if self.bounce.is_none() {
                    return Ok(false);
                }
            }
        }
        if plan.workers > 0 || plan.sync == SyncMethod::Callbacks {
            let team = self.team.insert(runtime.team(gpu, plan.workers));
            if team.size < plan.workers {
                situation.workers = team.size;
                return Ok(false);
            }
        }
        let flags = self.ring.as_deref().and_then(Ring::flags);
        if let Some(flags) = flags.filter(|_| plan.sync == SyncMethod::Flags) {
            // SAFETY: the stream is live, and a ring stays pinned until every stream has ended.
            let taken = gpu.takes_flags(|| unsafe { flags.are_taken_by(&guard.executor()) })?;
            situation.abilities.flags = taken;
            return Ok(taken);
        }
        Ok(true)
    }
}
