//! Plans a transfer with the resources that are actually available. Kernels may fail to load, rings
//! to pin and workers to start, and a driver may reject flags. Each failure updates the
//! `Situation`, and the planner then runs again.
//!
//! Acquiring resources may wait for the device, so it happens before the transfer's first step.

use std::sync::Arc;

use wharf_core::Result;
use wharf_core::layout::{Layout, LayoutSummary};
use wharf_core::plan::{Mode, Plan, Route, Situation, SyncMethod};
use wharf_core::sides::Sides;

use super::operation::{AnyLayout, Located, Operation};
use crate::engine::{
    Availability, Gpu, Ring, Runtime, StreamGuard, StreamState, StreamerGuard, WorkerGroup,
};

/// The planner's input for a plain transfer, assuming that every resource is available.
#[inline]
pub(crate) fn situation<'a>(
    runtime: &Runtime,
    gpu: &'a Gpu,
    sides: Sides,
    mode: Mode,
) -> Situation<'a> {
    let (settings, mut abilities) = (&runtime.settings, gpu.abilities());
    if let Some(feeder) = sides.feeder.and_then(|device| runtime.gpus().get(device as usize)) {
        abilities.max_pitch = abilities.max_pitch.min(feeder.abilities().max_pitch);
    }
    let alone = Situation::new(sides, mode, abilities, settings.staging_bytes);
    Situation {
        workers: settings.workers(mode),
        has_bounce_buffer: true,
        tuning: &gpu.tuning,
        ..alone
    }
}

/// A transfer's layout, and the resources that its plan needs.
pub(super) struct Resources<'a> {
    pub(super) layout: AnyLayout,
    pub(super) ring: Option<Arc<Ring>>,
    pub(super) bounce: Option<*mut u8>,
    pub(super) worker_group: Option<WorkerGroup>,
    pub(super) streamer: Option<StreamerGuard<'a>>,
    situation: Situation<'a>,
    asked_workers: bool,
    asked_stream: bool,
    /// Whether the plan lacks kernels only because they are still compiling.
    compiling: bool,
}

impl<'a> Resources<'a> {
    #[inline(always)]
    pub(super) fn new(guard: &StreamGuard<'a>, transfer: &Located<'_>) -> Self {
        let stream: &'a StreamState = guard.stream;
        let mut situation = Situation {
            overlap: transfer.overlap(),
            owned_source: transfer.source.is_some(),
            has_table: transfer.table().is_some(),
            ring_bytes: transfer.staging_bytes,
            can_stream: guard.mode == Mode::Blocking
                && stream.gpu().can_stream()
                && transfer.is_streamable(),
            ..situation(&stream.runtime, stream.gpu(), transfer.sides, guard.mode)
        };
        situation.abilities.kernels &= !transfer.copy_engines_only;
        if let Operation::Cast(cast) = transfer.operation {
            situation.sides = cast.sides_to_plan(&situation);
        }
        let layout = transfer.layout(situation.overlap, situation.lead());
        let [asked_workers, asked_stream, compiling] = [false; 3];
        Self {
            layout,
            ring: None,
            bounce: None,
            worker_group: None,
            streamer: None,
            situation,
            asked_workers,
            asked_stream,
            compiling,
        }
    }

    /// Returns the best plan whose resources are available, after acquiring them.
    pub(super) fn plan(
        &mut self,
        guard: &mut StreamGuard<'a>,
        transfer: &Located<'_>,
    ) -> Result<Plan> {
        loop {
            let (lead, summary) =
                (self.situation.lead(), self.layout.summary(self.situation.abilities.max_pitch));
            let plan = Plan::new(&summary, &self.situation)?;
            let stream = guard.stream;
            // Each of these returns false if it has had to correct the situation.
            if self.ask_workers(stream, &plan)
                && self.ask_pages(transfer, &plan, &summary)
                && self.ask_stream(guard, &plan, &summary)?
                && self.load_kernels(stream, &plan)?
                && self.borrow_ring(guard, &plan, transfer.staging_bytes)?
                && self.start_workers(stream, &plan)
                && self.try_flags(guard, &plan)?
                && self.reserve_streamer(stream, &plan)?
            {
                return Ok(plan);
            }
            if self.situation.lead() != lead {
                self.layout = transfer.layout(self.situation.overlap, self.situation.lead());
            }
        }
    }

    /// Plans a transfer again, after its streaming launch was stopped.
    pub(super) fn plan_without_streaming(
        &mut self,
        guard: &mut StreamGuard<'a>,
        transfer: &Located<'_>,
    ) -> Result<Plan> {
        self.situation.can_stream = false;
        self.plan(guard, transfer)
    }

    /// Asks whether the workers are asleep, if that could change the plan.
    fn ask_workers(&mut self, stream: &StreamState, plan: &Plan) -> bool {
        if self.asked_workers || !plan.assumes_warmth(&self.situation) {
            return true;
        }
        self.asked_workers = true;
        self.situation.workers_asleep = stream.runtime.workers_are_asleep(stream.gpu());
        !self.situation.workers_asleep
    }

    /// Asks whether the destination was ever touched, if that would change anything.
    fn ask_pages(&mut self, transfer: &Located<'_>, plan: &Plan, summary: &LayoutSummary) -> bool {
        if self.layout.untouched.is_some() || !plan.assumes_touched_pages(summary, &self.situation)
        {
            return true;
        }
        self.layout.untouched = transfer.untouched_dst();
        self.situation.dst_is_untouched = self.layout.untouched.is_some();
        !self.situation.dst_is_untouched
    }

    /// Asks whether the stream is idle, if that would change the plan.
    fn ask_stream(
        &mut self,
        guard: &StreamGuard<'_>,
        plan: &Plan,
        summary: &LayoutSummary,
    ) -> Result<bool> {
        if self.asked_stream || !plan.assumes_busy_stream(summary, &self.situation) {
            return Ok(true);
        }
        self.asked_stream = true;
        self.situation.stream_is_idle = guard.stream.is_idle()?;
        Ok(!self.situation.stream_is_idle)
    }

    fn load_kernels(&mut self, stream: &StreamState, plan: &Plan) -> Result<bool> {
        let Situation { sides, mode, tuning, .. } = self.situation;
        let waits = self.compiling && plan.has_more_steps(&self.layout, tuning.compile_wait_steps);
        if !waits && !plan.uses_kernels() {
            return Ok(true);
        }
        let (runtime, gpu) = (&stream.runtime, stream.gpu());
        let feeder = sides.feeder.map_or(Ok(gpu), |device| runtime.gpu(device))?;
        // Wait for the kernels in a capture too. A graph would keep the slower path permanently,
        // and a fill in a graph needs a kernel.
        let load = if waits || mode == Mode::DeviceOnly {
            Gpu::load_kernels
        } else {
            Gpu::try_load_kernels
        };
        let both = load(gpu, &runtime.log)?.min(load(feeder, &runtime.log)?);
        self.compiling = both == Availability::Compiling;
        self.situation.abilities.kernels = both == Availability::Loaded;
        Ok(!waits && self.situation.abilities.kernels)
    }

    fn borrow_ring(
        &mut self,
        guard: &mut StreamGuard<'_>,
        plan: &Plan,
        full_bytes: usize,
    ) -> Result<bool> {
        let (Some(bytes), situation) = (plan.ring_bytes(), &mut self.situation) else {
            return Ok(true);
        };
        let payload_bytes = if plan.uses_ring() { plan.schedule.payload_bytes() } else { 0 };
        let ring = self.ring.take().map_or_else(|| guard.ring(payload_bytes, full_bytes), Ok)?;
        let ring = self.ring.insert(ring);
        if ring.bytes() < bytes || ring.is_pinned() != situation.ring_is_pinned {
            situation.ring_bytes = ring.bytes().min(full_bytes);
            situation.ring_is_pinned = ring.is_pinned();
            return Ok(false);
        }
        if plan.bounces {
            self.bounce = ring.bounce_buffer(guard.stream.gpu())?;
            situation.has_bounce_buffer = self.bounce.is_some();
        }
        Ok(!plan.bounces || self.bounce.is_some())
    }

    fn start_workers(&mut self, stream: &StreamState, plan: &Plan) -> bool {
        let wanted = plan.workers > 0 || plan.sync == SyncMethod::Callbacks;
        self.worker_group = wanted.then(|| stream.runtime.worker_group(stream.gpu(), plan.workers));
        let short = self.worker_group.as_ref().filter(|group| group.size < plan.workers);
        short.inspect(|group| self.situation.workers = group.size).is_none()
    }

    fn reserve_streamer(&mut self, stream: &'a StreamState, plan: &Plan) -> Result<bool> {
        if plan.route != Route::Streaming {
            return Ok(true);
        }
        self.streamer = stream.gpu().streamer(&stream.runtime.log)?;
        self.situation.can_stream = self.streamer.is_some();
        Ok(self.situation.can_stream)
    }

    fn try_flags(&mut self, guard: &mut StreamGuard<'_>, plan: &Plan) -> Result<bool> {
        let flags = self.ring.as_deref().and_then(Ring::flags);
        let Some(flags) = flags.filter(|_| plan.sync == SyncMethod::Flags) else { return Ok(true) };
        let stream = guard.stream;
        // SAFETY: the stream is live, and a ring stays pinned until every stream has ended.
        let trial = || unsafe { flags.are_taken_by(&guard.executor()) };
        self.situation.abilities.flags = stream.gpu().supports_flags(trial)?;
        Ok(self.situation.abilities.flags)
    }
}
