//! Enqueues a plan's steps, using the plan's sync method.
//!
//! Every wait that is enqueued here can be satisfied without another call to the driver.

use std::cell::Cell;
use std::sync::Arc;
use std::{mem, ptr};

use wharf_core::Result;
use wharf_core::execute::{ByFlags, Direct, Exchange, Executor, Helpers, Job, Synchronizer};
use wharf_core::layout::Layout;
use wharf_core::plan::{Flow, Mode, Plan, Route, Staging, Start, SyncMethod};
use wharf_core::platform::EventKind;

use super::batch::{Prepared, RawBatch};
use super::operation::{Located, Operation};
use super::resources::Resources;
use crate::engine::{JobBackoff, OwnedEvent, Ring, StreamGuard, StreamState, Task, TaskResources};

/// # Safety
///
/// As for [`super::submit`]. The plan was made for this transfer, on this guard.
pub(super) unsafe fn enqueue(
    guard: &mut StreamGuard<'_>,
    transfer: &Located<'_>,
    plan: &Plan,
    resources: &mut Resources<'_>,
) -> Result<()> {
    match plan.start {
        Start::AtOnce => {}
        Start::AfterBarrier => guard.stream.barrier()?,
        Start::AfterWait => guard.wait_for_earlier_work()?,
    }
    if let Operation::Batch(RawBatch { prepared: Some(Prepared { copy: Some(table), .. }), .. }) =
        transfer.operation
        && guard.mode == Mode::DeviceOnly
    {
        guard.stream.gpu().keep_for_graphs(table);
    }
    let ring = resources.ring.take().filter(|_| plan.ring_bytes().is_some());
    let place = ring.as_ref().map_or(Ok(ptr::null_mut()), |ring| guard.place(ring, plan))?;
    if plan.sync == SyncMethod::None {
        // SAFETY: the caller vouches for the memory, and the plan fits the ring.
        return unsafe {
            match (plan.route, transfer.sides.feeder) {
                (Route::Relay, Some(feeder)) => {
                    relay(guard, feeder, &resources.layout, plan, place)
                }
                _ => guard.executor().run_on_device(&resources.layout, plan),
            }
        };
    }

    if plan.route == Route::Small && resources.worker_group.is_none() {
        let stream = guard.stream;
        // SAFETY: the caller vouches for the memory, `plan.start` was handled above, and the guard
        // keeps the ring until the steps have run.
        unsafe { guard.executor().run_small(&resources.layout, plan, place, || stream.wait()) }?;
        settle_if_waited(guard, plan);
        return Ok(());
    }

    let staging = Staging { ring: place, bounce: resources.bounce.unwrap_or_default() };
    // SAFETY: the job starts only once the stream reaches it. From then on, the caller vouches for
    // both sides, and stream order gives the job exclusive use of its part of the ring. The stream
    // does not continue until the job is over.
    let job = unsafe { Job::new(resources.layout.clone(), *plan, staging) };
    let Some(group) = resources.worker_group.take() else {
        // SAFETY: only an event-synchronised job has no workers, and `plan.start` was handled
        // above.
        return unsafe { by_events(guard, &job, None, ring.as_deref()) };
    };
    let flags = ring.as_deref().and_then(Ring::flags).filter(|_| plan.sync == SyncMethod::Flags);
    let flags = flags.map(|flags| (flags, flags.issue(plan.schedule.pieces())));
    let holdings = TaskResources { ring: ring.clone(), _source: transfer.source.cloned() };
    // SAFETY: this ring's flags issued the ticket, and the job synchronises through them below.
    let task = unsafe { Task::new(job, group, flags.map(|(_, ticket)| ticket), holdings) };
    if plan.sync == SyncMethod::Events {
        // SAFETY: as for a job with no workers.
        return unsafe { by_events(guard, &task.job, Some(&task), ring.as_deref()) };
    }

    guard.register_task(&task);
    let executor = guard.executor();
    let Some((flags, ticket)) = flags else {
        // SAFETY: the task holds the ring until its last callback.
        return unsafe {
            executor.run(&task.job, &mut ByCallbacks { guard, task: &task, posted: false })
        };
    };
    task.post();
    task.wake();
    // SAFETY: the task holds the ring until the stream has completed the task's steps. A final
    // stream wait may still read the flags, which stay pinned until every stream has ended.
    unsafe { executor.run(&task.job, &mut ByFlags::new(flags, ticket)) }
}

/// # Safety
///
/// As for [`enqueue`]. The plan is a relay from `feeder` that fits the ring.
unsafe fn relay(
    guard: &mut StreamGuard<'_>,
    feeder: u32,
    layout: &dyn Layout,
    plan: &Plan,
    staging: *mut u8,
) -> Result<()> {
    let feeder = guard.peer_stream(feeder)?;
    let emptied = OwnedEvent::new(guard.stream.gpu(), EventKind::Polled)?;
    let filled = OwnedEvent::new(feeder.gpu(), EventKind::Polled)?;
    let executor = guard.executor();
    let feeding =
        Executor { stream: feeder.stream(), functions: feeder.gpu().functions(), ..executor };
    // SAFETY: stream order gives this transfer exclusive use of the ring, and the guard keeps the
    // ring until both streams have completed their steps.
    unsafe {
        executor.run_relay(emptied.event(), (&feeding, filled.event()), layout, plan, staging)
    }
}

/// Runs a job on the calling thread, synchronised by events. The workers of `task`, if any, help.
///
/// # Safety
///
/// As for [`Direct::run`]. The ring belongs to the job, and the guard keeps it alive.
unsafe fn by_events(
    guard: &mut StreamGuard<'_>,
    job: &Job<dyn Layout + Send + Sync>,
    task: Option<&Arc<Task>>,
    ring: Option<&Ring>,
) -> Result<()> {
    let stream = guard.stream;
    let ring = ring.filter(|_| !job.plan().schedule.is_one_slot());
    let events = ring.map(|ring| ring.events(stream.gpu())).transpose()?.unwrap_or_default();
    let waiting = JobBackoff::new(stream.gpu().spin_for);
    let caller = Caller { stream, task, posted: Cell::new(false), waiting };
    // SAFETY: the caller's contract is the same.
    unsafe { Direct::run(&guard.executor(), job, &caller, &events) }?;
    settle_if_waited(guard, job.plan());
    Ok(())
}

/// Tells the guard if a plan that the calling thread ran has left nothing on the stream.
fn settle_if_waited(guard: &mut StreamGuard<'_>, plan: &Plan) {
    if plan.waits_at_end || plan.flow != Flow::Upload {
        guard.settle();
    }
}

/// The calling thread of an event-synchronised job, and the workers that help it.
struct Caller<'a> {
    stream: &'a StreamState,
    task: Option<&'a Arc<Task>>,
    posted: Cell<bool>,
    waiting: JobBackoff,
}

impl Helpers for Caller<'_> {
    fn wake(&self) {
        let Some(task) = self.task else { return };
        // Posting takes microseconds, so it is deferred until that time can overlap other work.
        if !self.posted.replace(true) {
            task.post();
        }
        task.wake();
    }

    fn pause(&self, idle_rounds: u32) -> u32 {
        self.waiting.pause(idle_rounds)
    }

    unsafe fn wait(&self, _: &Executor<'_>) -> Result<()> {
        self.stream.wait()
    }
}

impl Drop for Caller<'_> {
    /// Retires the task on every exit path, so that the workers stop before the borrows end.
    fn drop(&mut self) {
        self.task.inspect(|task| task.retire());
    }
}

/// Enqueues each exchange as a host callback, which blocks the stream and packs or unpacks until
/// the next slot is ready.
struct ByCallbacks<'a, 'b> {
    guard: &'a mut StreamGuard<'b>,
    task: &'a Arc<Task>,
    posted: bool,
}

impl Synchronizer for ByCallbacks<'_, '_> {
    unsafe fn exchange(&mut self, _: &Executor<'_>, exchange: Exchange) -> Result<()> {
        // Before a download's first slot, there is nothing to do and nothing to wait for.
        if exchange.moved.is_none() && exchange.needed == 0 {
            return Ok(());
        }
        let (task, first) = (Arc::clone(self.task), !mem::replace(&mut self.posted, true));
        self.guard.call_back(move |succeeded| {
            if let Some(moved) = exchange.moved.filter(|_| succeeded) {
                // SAFETY: the stream has completed the earlier steps, which move `moved` pieces.
                unsafe { task.job.device_reached(moved) };
            }
            if first {
                task.post();
            }
            if succeeded {
                task.wake();
                task.work_until(exchange.needed);
            }
            if exchange.last || !succeeded {
                task.retire();
            }
        })
    }
}
