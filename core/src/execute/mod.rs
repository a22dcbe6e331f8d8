//! The executor: enqueues the steps of a plan on a stream.
//!
//! The calling thread makes every driver call. Between two slots the device and the host exchange
//! their progress through a [`Synchronizer`], of which there is one for each of the plan's sync
//! methods that has slots to enqueue. A [`Feed`] runs the streaming route, which has one launch. The
//! caller supplies the storage, and any threads that help, as [`Helpers`].

mod direct;
mod flags;
mod job;
pub(crate) mod lanes;
pub(crate) mod progress;
mod relay;
pub(crate) mod streaming;

use core::hint;

pub use direct::{Direct, MAX_EVENTS};
pub use flags::{ByFlags, Flags, Ticket};
pub use job::Job;
pub use streaming::{Board, Feed, Monitor, Outcome};

use crate::kernel::{Carried, Kernel, Parameter, THREADS};
use crate::layout::{Engine, Layout, Leg, Step};
use crate::plan::{Flow, Plan, Route};
use crate::{Driver, Function, Launch, Result, Stream, error};

/// Wharf's kernels on one device, in the order of [`Kernel::index`].
pub type Functions = [Function; Kernel::COUNT];

/// The threads that help with a job, and how the calling thread waits for them.
pub trait Helpers {
    /// Tells them that more pieces are ready, or soon will be.
    fn wake(&self) {}

    /// Waits a little, after this many rounds in which nothing could be done. Returns the count
    /// for the next round.
    fn pause(&self, idle_rounds: u32) -> u32 {
        hint::spin_loop();
        idle_rounds.saturating_add(1)
    }

    /// Waits for all of a stream's work, as [`Driver::wait_stream`] does.
    ///
    /// # Safety
    ///
    /// The executor's stream is live.
    unsafe fn wait(&self, executor: &Executor<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        unsafe { executor.driver.wait_stream(executor.stream) }
    }
}

/// The calling thread, with no help.
#[derive(Clone, Copy, Debug)]
pub struct Alone;

impl Helpers for Alone {}

/// How far each side of a job must have got at one point of its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exchange {
    /// The pieces that the steps so far move, if that lets the host start on more.
    pub moved: Option<usize>,
    /// The pieces that the processor must have finished before the stream goes on.
    pub needed: usize,
    /// Whether this ends the job.
    pub last: bool,
}

/// How the device and the processor tell each other of their progress.
pub trait Synchronizer {
    /// Reports `moved` to the job once the stream's work so far is done, and holds the stream's
    /// later work until the processor has finished `needed` pieces.
    ///
    /// # Safety
    ///
    /// The executor's stream is live, and its work so far moves what the exchange says.
    unsafe fn exchange(&mut self, executor: &Executor<'_>, exchange: Exchange) -> Result<()>;
}

/// A stream, with the driver and the kernels that its steps need.
#[derive(Clone, Copy)]
pub struct Executor<'a> {
    /// The stream's driver.
    pub driver: &'a dyn Driver,
    /// The stream.
    pub stream: Stream,
    /// The kernels, if they are loaded on its device.
    pub functions: Option<&'a Functions>,
}

impl core::fmt::Debug for Executor<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Executor").field("stream", &self.stream).finish_non_exhaustive()
    }
}

impl Executor<'_> {
    /// Enqueues a plan that needs neither a ring nor the processor's help later on.
    ///
    /// # Safety
    ///
    /// The plan was made for this layout and this device. The stream is live, and the layout's
    /// memory stays valid until the steps have run. A carried source can be read now.
    pub unsafe fn run_on_device(&self, layout: &dyn Layout, plan: &Plan) -> Result<()> {
        if let (Route::Carried, Engine::Kernel { max_blocks, .. }) = (plan.route, plan.engine) {
            let mut cargo = Carried::default();
            // SAFETY: the planner saw that the source fits, and the caller that it can be read.
            let step = unsafe { layout.carried_step(max_blocks, &mut cargo) }
                .ok_or_else(|| error!(InternalError, "the layout cannot carry its source"))?;
            // SAFETY: the caller vouches for the stream and the destination.
            return unsafe { self.submit(&step, Some(&mut cargo)) };
        }
        // SAFETY: the caller vouches for the stream and the layout's memory.
        unsafe { self.submit_leg(layout, Leg::Direct, plan) }
    }

    /// Runs a plan of the small route, whose one piece the calling thread packs or unpacks. It builds no
    /// job, since that would take a quarter of the call's own time. After an error, the caller must
    /// wait for the stream.
    ///
    /// # Safety
    ///
    /// The plan is a small one for this layout and this device, and any wait that it starts after is
    /// over. The stream is live, and `wait` succeeds only once the stream has done all its work. The
    /// slot has room for the payload. It and the layout's memory are valid and the transfer's alone,
    /// until this call has returned and the steps have run.
    pub unsafe fn run_small(
        &self,
        layout: &dyn Layout,
        plan: &Plan,
        slot: *mut u8,
        wait: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let all = 0..plan.schedule.payload_bytes();
        // SAFETY: the caller vouches for the stream and the memory. The device has the slot only
        // after the packing, and the processor has it back only after the wait.
        unsafe {
            if plan.flow == Flow::Upload {
                layout.move_on_host(Leg::Pack(slot), all.clone(), plan.stores);
                self.submit_leg(layout, Leg::Unpack(slot), plan)?;
                return if plan.waits_at_end { wait() } else { Ok(()) };
            }
            self.submit_leg(layout, Leg::Pack(slot), plan)?;
            layout.prefetch_dst(0..plan.prefetch_bytes);
            wait()?;
            layout.move_on_host(Leg::Unpack(slot), all, plan.stores);
        }
        Ok(())
    }

    /// Enqueues a job's slots, with an exchange before each and one at the end.
    ///
    /// # Safety
    ///
    /// The job was planned for this device, has not been run before, and is the synchronizer's. The
    /// stream is live, and the job's memory stays valid until the stream has passed the steps.
    pub unsafe fn run<S: Layout + ?Sized>(
        &self,
        job: &Job<S>,
        synchronizer: &mut dyn Synchronizer,
    ) -> Result<()> {
        let (plan, pieces) = (&job.plan, job.plan.schedule.pieces());
        let mut told = 0;
        let mut exchange = |moved: usize, needed: usize, last: bool| {
            let permitted = job.permitted_after(moved);
            let moved = (permitted > told).then_some(moved);
            told = permitted;
            // SAFETY: `moved` is the end of the last slot submitted below.
            unsafe { synchronizer.exchange(self, Exchange { moved, needed, last }) }
        };
        if plan.flow == Flow::HostOnly {
            return exchange(0, pieces, true);
        }
        for slot in plan.schedule.slots() {
            exchange(slot.start, job.needed_before(slot.end), false)?;
            // SAFETY: the exchange holds these steps until the slot is theirs.
            unsafe { self.submit_all(plan.steps(&job.layout, job.staging, slot)) }?;
        }
        exchange(pieces, pieces, true)
    }

    /// Enqueues one leg of the whole payload.
    ///
    /// # Safety
    ///
    /// As for `submit_all`.
    unsafe fn submit_leg(&self, layout: &dyn Layout, leg: Leg, plan: &Plan) -> Result<()> {
        // An iterator would copy each step, which shows in the time of a small call.
        let (mut done, end) = (0, plan.schedule.payload_bytes());
        while done < end {
            let step = layout.device_step(leg.after(done), done..end, plan.engine);
            // SAFETY: the caller's contract is the same.
            unsafe { self.submit(&step, None) }?;
            done += step.bytes();
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The stream is live, and the steps' memory is theirs when they run.
    #[inline(always)]
    unsafe fn submit_all(&self, mut steps: impl Iterator<Item = Step>) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        steps.try_for_each(|step| unsafe { self.submit(&step, None) })
    }

    /// # Safety
    ///
    /// As for `submit_all`. A carrying kernel comes with its cargo.
    unsafe fn submit(&self, step: &Step, cargo: Option<&mut Carried>) -> Result<()> {
        match (step, self.functions) {
            // SAFETY: the caller vouches for the stream and the memory.
            (Step::Copy(copy), _) => unsafe { self.driver.copy(self.stream, copy) },
            (Step::Launch { kernel, blocks, parameter }, Some(functions)) => {
                let arguments = match (cargo, parameter) {
                    (Some(cargo), Parameter::Grid(arguments)) => {
                        cargo.arguments = *arguments;
                        cargo.as_bytes()
                    }
                    _ => parameter.as_bytes(),
                };
                let function = functions[kernel.index()];
                let launch = Launch { function, blocks: *blocks, threads: THREADS, arguments };
                // SAFETY: as for a copy, and the layout built the arguments for this kernel.
                unsafe { self.driver.launch(self.stream, &launch) }
            }
            (&Step::Cast { kernel: function, blocks, ref parameter, .. }, _) => {
                let arguments = parameter.as_bytes();
                let launch = Launch { function, blocks, threads: THREADS, arguments };
                // SAFETY: as for any other launch.
                unsafe { self.driver.launch(self.stream, &launch) }
            }
            (Step::Launch { .. }, None) => Err(error!(InternalError, "the kernels are not loaded")),
        }
    }
}
