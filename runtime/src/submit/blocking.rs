//! Transfers that are over when their call returns.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;

use wharf_core::execute::{Direct, Executor, Helpers, Job};
use wharf_core::layout::Layout;
use wharf_core::plan::{Flow, Mode, Plan, Route};
use wharf_core::platform::Heap;
use wharf_core::transfer::Transfer;
use wharf_core::{Event, Overlap, Result};

use super::{Order, deferred, prepare};
use crate::engine::{Allocation, Lease, StreamState, Task, Team};
use crate::os;

/// # Safety
///
/// As for [`super::run`].
pub(super) unsafe fn run<T: Transfer>(lane: &StreamState, order: &Order<'_, T>) -> Result<()> {
    if order.sides.feeder.is_some() {
        // SAFETY: the wait below keeps the caller's promise until the stream has passed it.
        unsafe { deferred::run(lane, &Order { mode: Mode::Async, ..*order }) }?;
        return lane.finish();
    }
    if order.sides.device != lane.stream().device {
        lane.meet_null_stream()?;
        lane.wait()?;
        // SAFETY: this lane's stream has reached the transfer.
        return unsafe { run(&*lane.companion(order.sides.device)?, order) };
    }
    match order.overlap(lane) {
        // SAFETY: the caller's contract is the same.
        Overlap::None => unsafe { run_apart(lane, order) },
        Overlap::Identical => lane.finish(),
        Overlap::Possible => {
            let (memory, bytes) = (order.temporary_memory(), order.request.payload_bytes());
            let block = if memory.is_host() {
                Allocation::pageable(bytes)
            } else {
                Allocation::new(lane.gpu(), Heap::Device, bytes)
            }?;
            let requests = order.request.through(block.start());
            // SAFETY: each half has one of the caller's sides and the block, which outlives both.
            order
                .halves(&requests, memory)
                .iter()
                .try_for_each(|half| unsafe { run_apart(lane, half) })
        }
    }
}

/// An async transfer that cannot pin a ring comes here too, with the lane's right to enqueue.
///
/// # Safety
///
/// As for [`super::run`]. The sides share no byte, and the lane's device reaches both.
pub(super) unsafe fn run_apart<T: Transfer>(
    lane: &StreamState,
    order: &Order<'_, T>,
) -> Result<()> {
    let (layout, plan) = prepare::plan(lane, order, None)?;
    if order.starts_on_host(&plan) {
        lane.meet_null_stream()?;
    }
    if plan.flow == Flow::DeviceOnly {
        order.trace(lane, &plan);
        if order.starts_on_host(&plan) {
            lane.wait()?;
        }
        order.keep_order_on_device(lane, &layout, &plan)?;
        // SAFETY: the caller vouches for the memory, and both arms below wait for the steps.
        return match unsafe { lane.executor().run_on_device(&layout, &plan) } {
            Ok(()) => lane.wait(),
            Err(error) => lane.halt(error),
        };
    }
    if !plan.uses_ring() {
        // SAFETY: the caller vouches for the memory, and the plan needs no ring.
        return unsafe { run_job(lane, order, (layout, plan), ptr::null_mut(), &[]) };
    }

    let _turn = lane.staging_turn();
    let mut ring =
        Lease::take(&lane.runtime, lane.gpu(), plan.schedule.ring_bytes(), order.staging_bytes)?;
    let planned = prepare::fit(lane, order, (layout, plan), &ring)?;
    let events = if planned.1.route == Route::Staged {
        ring.events(lane.gpu())?
    } else {
        heapless::Vec::new()
    };
    let staging = ring.place(&planned.1);
    // SAFETY: the caller vouches for the memory. The plan fits the ring, which is borrowed, with
    // its events, until the job is over.
    unsafe { run_job(lane, order, planned, staging, &events) }
}

/// # Safety
///
/// As for [`Job::new`] and [`Direct::run`], for the length of this call.
unsafe fn run_job<T: Transfer>(
    lane: &StreamState,
    order: &Order<'_, T>,
    (layout, plan): (T::Layout, Plan),
    staging: *mut u8,
    events: &[Event],
) -> Result<()> {
    order.trace(lane, &plan);
    // SAFETY: the caller vouches for the memory, and `Direct::run` returns with the job over.
    let job = unsafe { Job::new(layout, plan, staging) };
    if plan.workers == 0 {
        // SAFETY: the caller vouches for the events, and the job was planned for this lane.
        return unsafe { drive(lane, &job, None, events) };
    }
    // SAFETY: there is no ticket.
    let task = unsafe {
        Task::new(job, Team::hire(&lane.runtime, lane.gpu(), plan.workers), None, None, None)
    };
    let _retire = Retire(&task);
    // SAFETY: as above.
    unsafe { drive(lane, &task.job, Some(&task), events) }
}

/// This takes any layout, so that the library has one copy of the pipeline.
///
/// # Safety
///
/// As for [`Direct::run`].
unsafe fn drive(
    lane: &StreamState,
    job: &Job<dyn Layout + Send + Sync>,
    task: Option<&Arc<Task>>,
    events: &[Event],
) -> Result<()> {
    let caller = Caller { lane, task, posted: Cell::new(false) };
    // SAFETY: the caller's contract is the same.
    unsafe { Direct::run(&lane.executor(), job, &caller, events) }
}

/// Takes the workers off a task before its borrowed memory goes back, whatever happens.
struct Retire<'a>(&'a Task);

impl Drop for Retire<'_> {
    fn drop(&mut self) {
        self.0.retire();
    }
}

/// The calling thread, and the workers that help it.
struct Caller<'a> {
    lane: &'a StreamState,
    task: Option<&'a Arc<Task>>,
    posted: Cell<bool>,
}

impl Helpers for Caller<'_> {
    fn wake(&self) {
        let Some(task) = self.task else { return };
        // Posting takes microseconds, so it waits until they can overlap something.
        if !self.posted.replace(true) {
            task.post();
        }
        task.team.wake();
    }

    fn pause(&self, idle_rounds: u32) -> u32 {
        os::pause(idle_rounds)
    }

    unsafe fn wait(&self, _: &Executor<'_>) -> Result<()> {
        self.lane.wait()
    }
}
