//! Async transfers: every step is enqueued at once, and the workers and the stream do the rest.
//!
//! Whatever may wait for the device (loading, pinning, starting threads) comes before the first
//! step, and every wait that is enqueued can be met without another call to the driver.

use std::sync::Arc;
use std::{mem, ptr};

use wharf_core::execute::{ByFlags, Exchange, Executor, Flags, Helpers, Job, Synchronizer, Ticket};
use wharf_core::layout::Layout;
use wharf_core::plan::{Flow, Mode, Plan, Route};
use wharf_core::platform::EventKind;
use wharf_core::transfer::Transfer;
use wharf_core::{Overlap, Result};

use super::{Order, blocking, prepare};
use crate::engine::{Enqueuing, Lease, OwnedEvent, StreamState, Task, Team};

/// # Safety
///
/// As for [`super::run`].
pub(super) unsafe fn run<T: Transfer>(lane: &StreamState, order: &Order<'_, T>) -> Result<()> {
    lane.enqueue(|enqueuing| {
        if order.sides.device != lane.stream().device {
            let companion = lane.companion(order.sides.device)?;
            companion.follow_lane(lane)?;
            // SAFETY: the companion runs it between this lane's earlier and later work.
            unsafe { run(&companion, order) }?;
            enqueuing.begin();
            return lane.follow_lane(&companion);
        }
        match order.overlap(lane) {
            // SAFETY: the caller's contract is the same.
            Overlap::None => unsafe { run_apart(enqueuing, order) },
            Overlap::Identical => Ok(()),
            Overlap::Possible => {
                let memory = order.temporary_memory();
                let temporary =
                    enqueuing.temporary(memory.is_host(), order.request.payload_bytes())?;
                let requests = order.request.through(temporary);
                // SAFETY: each half has one of the caller's sides and the lane's temporary.
                order
                    .halves(&requests, memory)
                    .iter()
                    .try_for_each(|half| unsafe { run_apart(enqueuing, half) })
            }
        }
    })
}

/// # Safety
///
/// As for [`super::run`]. The sides share no byte, and the transfer is for the lane's device.
unsafe fn run_apart<T: Transfer>(
    enqueuing: &mut Enqueuing<'_>,
    order: &Order<'_, T>,
) -> Result<()> {
    let lane = enqueuing.lane;
    let (mut planned, mut ring) = (prepare::plan(lane, order, None)?, None);
    if planned.1.uses_ring() {
        let lease = enqueuing.ring(planned.1.schedule.ring_bytes(), order.staging_bytes)?;
        planned = prepare::fit(lane, order, planned, &lease)?;
        if planned.1.uses_ring() && !lease.is_pinned() {
            drop(lease);
            // SAFETY: a blocking transfer asks no more of the caller.
            return unsafe { blocking::run_apart(lane, &Order { mode: Mode::Blocking, ..*order }) };
        }
        ring = Some(lease);
    }
    let (layout, plan) = planned;
    order.trace(lane, &plan);
    // SAFETY: the caller vouches for the memory. The plan fits the ring, which is the lane's.
    unsafe {
        match (plan.route, plan.flow, ring, order.sides.feeder) {
            (Route::Relay, _, Some(ring), Some(feeder)) => {
                relay(enqueuing, feeder, &layout, &plan, ring)
            }
            (_, Flow::DeviceOnly, ..) => {
                order.keep_order_on_device(lane, &layout, &plan)?;
                enqueuing.begin();
                lane.executor().run_on_device(&layout, &plan)
            }
            (.., ring, _) => run_job(enqueuing, order, layout, plan, ring),
        }
    }
}

/// # Safety
///
/// As for [`super::run`]. The plan is a relay from `feeder` that fits the ring, which is the lane's.
unsafe fn relay(
    enqueuing: &mut Enqueuing<'_>,
    feeder: u32,
    layout: &dyn Layout,
    plan: &Plan,
    ring: Arc<Lease>,
) -> Result<()> {
    let lane = enqueuing.lane;
    let feeder = lane.companion(feeder)?;
    let (emptied, filled) = (
        OwnedEvent::new(lane.gpu(), EventKind::Polled)?,
        OwnedEvent::new(feeder.gpu(), EventKind::Polled)?,
    );
    let (feeding, held) = (feeder.executor(), Arc::clone(&ring));
    enqueuing.begin();
    // SAFETY: the lane's order makes the ring this transfer's. It is held until the callback, which
    // comes after the steps of both streams, or else until both have been halted.
    unsafe {
        lane.executor().run_relay(
            emptied.event(),
            (&feeding, filled.event()),
            layout,
            plan,
            ring.start(),
        )
    }
    .and_then(|()| lane.call_back(move |_| drop(held)))
    .or_else(|error| lane.halt(error))
}

/// # Safety
///
/// As for [`super::run`]. The plan fits the ring, which is the lane's and pinned.
unsafe fn run_job<T: Transfer>(
    enqueuing: &mut Enqueuing<'_>,
    order: &Order<'_, T>,
    layout: T::Layout,
    plan: Plan,
    ring: Option<Arc<Lease>>,
) -> Result<()> {
    let lane = enqueuing.lane;
    let team = Team::hire(&lane.runtime, lane.gpu(), plan.workers);
    let pieces = plan.schedule.pieces();
    let by_flags = lane.gpu().abilities().flags && !team.is_empty() && pieces <= Flags::MAX_PIECES;
    let flags = match ring.as_ref().and_then(|ring| ring.flags()) {
        Some(flags) if by_flags && takes(enqueuing, flags)? => Some(flags),
        _ => None,
    };
    // Starting at once spares the stream a callback, and the workers their wait for it.
    let reached = flags.is_some() && lane.meet_null_stream().and_then(|()| lane.poll())?;

    let ticket = flags.map(|flags| flags.issue(pieces));
    let staging = ring.as_ref().map_or(ptr::null_mut(), |ring| ring.place(&plan));
    // SAFETY: the job starts only once the stream has reached it, from when the caller vouches for
    // the sides and the lane's order for the ring. The stream does not pass it before it is over.
    let task = unsafe {
        Task::new(
            Job::new(layout, plan, staging),
            team,
            ticket,
            ring.clone(),
            order.source.cloned(),
        )
    };
    // SAFETY: the task was made for this lane, with this ticket.
    unsafe { enqueue_task(enqueuing, &task, flags.zip(ticket), reached) }
}

/// Enqueues a task's steps. This takes any layout, so that the library has one copy of it.
///
/// # Safety
///
/// The task's sides and ring are its own from when the lane's stream reaches it, which it has if
/// `reached`. The flags are that ring's, with the task's ticket.
unsafe fn enqueue_task(
    enqueuing: &mut Enqueuing<'_>,
    task: &Arc<Task>,
    flags: Option<(&Flags, Ticket)>,
    reached: bool,
) -> Result<()> {
    let lane = enqueuing.lane;
    enqueuing.track(task);
    enqueuing.begin();

    let executor = lane.executor();
    let enqueued = match flags {
        Some((flags, ticket)) => {
            let starting = Arc::clone(task);
            let started = if reached {
                // SAFETY: the stream was idle, and nothing can have been enqueued before this.
                unsafe { start(&starting, true) };
                Ok(())
            } else {
                // SAFETY: the stream calls this when it has reached the task.
                lane.call_back(move |succeeded| unsafe { start(&starting, succeeded) })
            };
            // SAFETY: the task holds the ring until the stream has passed its steps. The flags,
            // which a last wait may still read, stay pinned until every lane has ended.
            started
                .and_then(|()| unsafe { executor.run(&task.job, &mut ByFlags::new(flags, ticket)) })
        }
        // SAFETY: the task holds the ring until its last callback.
        None => unsafe { executor.run(&task.job, &mut ByCallbacks { lane, task, started: false }) },
    };
    // The workers meet the waits that were enqueued, and only then does the task let go.
    enqueued.or_else(|error| lane.halt(error)).inspect_err(|_| task.retire())
}

/// Whether the lane's driver takes a ring's flags. It may have the calls and still refuse them.
fn takes(enqueuing: &mut Enqueuing<'_>, flags: &Flags) -> Result<bool> {
    let lane = enqueuing.lane;
    lane.gpu().takes_flags(|| {
        enqueuing.begin();
        // SAFETY: the lane's stream is live, and a ring stays pinned until every lane has ended.
        unsafe { flags.are_taken_by(&lane.executor()) }
    })
}

/// Sets the workers on a task, or ends it if the stream's earlier work has failed.
///
/// # Safety
///
/// The stream has reached the task.
unsafe fn start(task: &Arc<Task>, succeeded: bool) {
    if !succeeded {
        return task.retire();
    }
    // SAFETY: the caller's contract is the same.
    unsafe { task.job.device_reached(0) };
    task.post();
    task.team.wake();
}

/// The handover for a driver without flags, or a task without workers: each exchange is a callback
/// that holds the stream, and packs, until the next slot can go.
struct ByCallbacks<'a> {
    lane: &'a StreamState,
    task: &'a Arc<Task>,
    started: bool,
}

impl Synchronizer for ByCallbacks<'_> {
    unsafe fn exchange(&mut self, _: &Executor<'_>, exchange: Exchange) -> Result<()> {
        // Before a download's first slot, there is nothing to do and nothing to wait for.
        if exchange.moved == Some(0) && exchange.needed == 0 {
            return Ok(());
        }
        let (task, first) = (Arc::clone(self.task), !mem::replace(&mut self.started, true));
        self.lane.call_back(move |succeeded| {
            if let Some(moved) = exchange.moved.filter(|_| succeeded) {
                // SAFETY: the stream has done the steps before this callback, which move that much.
                unsafe { task.job.device_reached(moved) };
            }
            if first {
                task.post();
            }
            if succeeded {
                task.team.wake();
                task.job.work_until(exchange.needed, &task.team);
            }
            if exchange.last || !succeeded {
                task.retire();
            }
        })
    }
}
