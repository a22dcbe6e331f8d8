//! Synchronises a job by events: the calling thread watches both sides, and packs meanwhile.

use super::{Exchange, Executor, Helpers, Job, Synchronizer};
use crate::layout::Layout;
use crate::plan::Flow;
use crate::{Event, Result};

/// The most events that [`Direct`] has a use for.
pub const MAX_EVENTS: usize = 16;

/// Returns from each exchange only once the next slot can go.
pub struct Direct<'a, S: ?Sized> {
    job: &'a Job<S>,
    helpers: &'a dyn Helpers,
    /// The events that are free, and those that are recorded, each with the pieces that it covers.
    free: heapless::Vec<Event, MAX_EVENTS>,
    recorded: heapless::Deque<(Event, usize), MAX_EVENTS>,
}

impl<S: ?Sized> core::fmt::Debug for Direct<'_, S> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Direct").field("recorded", &self.recorded).finish_non_exhaustive()
    }
}

impl<'a, S: Layout + ?Sized> Direct<'a, S> {
    /// Runs a whole job. On return, no thread touches its memory any more. The device may still be
    /// emptying the last slots, but only if the call succeeded and the plan does not wait at its end.
    /// Without events, the device and the processor take turns.
    ///
    /// # Safety
    ///
    /// As for [`Executor::run`]. The events are live, of the stream's device, and not in use. If the
    /// plan starts after a wait, that wait is over.
    pub unsafe fn run(
        executor: &Executor<'_>,
        job: &'a Job<S>,
        helpers: &'a dyn Helpers,
        events: &[Event],
    ) -> Result<()> {
        let free = events.iter().copied().take(MAX_EVENTS).collect();
        let mut synchronizer = Self { job, helpers, free, recorded: heapless::Deque::new() };
        // SAFETY: the caller's contract is the same.
        let result = unsafe { executor.run(job, &mut synchronizer) };
        if result.is_err() {
            job.close(helpers);
            // SAFETY: the stream is live. The first error is the one to report, and a wait that
            // fails means that the device has stopped.
            let _ = unsafe { executor.driver.wait_stream(executor.stream) };
        }
        result
    }

    /// # Safety
    ///
    /// The job may start, the stream has moved this many pieces, and this thread has seen that.
    unsafe fn reached(&self, moved: usize) {
        // SAFETY: the caller's contract is the same.
        unsafe { self.job.device_reached(moved) };
        self.helpers.wake();
    }

    /// Polls the events and packs pieces, until `done` returns true.
    ///
    /// # Safety
    ///
    /// The executor is the one that the events were recorded on.
    unsafe fn work_until(
        &mut self,
        executor: &Executor<'_>,
        done: impl Fn(&Self) -> bool,
    ) -> Result<()> {
        let mut idle_rounds = 0;
        while !done(self) {
            if let Some(&(event, moved)) = self.recorded.front()
                // SAFETY: `run` was promised that the event is live.
                && unsafe { executor.driver.poll_event(event) }?
            {
                self.recorded.pop_front();
                // The event was taken from the free list, so the list has room for it.
                let _ = self.free.push(event);
                // SAFETY: the event was recorded behind the steps that move these pieces.
                unsafe { self.reached(moved) };
            } else if !self.job.work() {
                idle_rounds = self.helpers.pause(idle_rounds);
                continue;
            }
            idle_rounds = 0;
        }
        Ok(())
    }
}

impl<S: Layout + ?Sized> Synchronizer for Direct<'_, S> {
    unsafe fn exchange(&mut self, executor: &Executor<'_>, exchange: Exchange) -> Result<()> {
        let (flow, idle) = (self.job.plan.flow, self.recorded.is_empty());
        // A download's slot is on its way, and the helpers can wake up meanwhile.
        if flow == Flow::Download && exchange.moved.is_some() {
            self.helpers.wake();
            if idle && self.job.finished() == 0 {
                self.job.layout.prefetch_dst(0..self.job.plan.prefetch_bytes);
            }
        }
        match exchange.moved {
            None => {}
            // SAFETY: `run` was promised that the job may start.
            Some(0) => unsafe { self.reached(0) },
            // Where there is nothing to do meanwhile, a plain wait is quicker than an event.
            // SAFETY: the stream is live, and after the wait it has done all that was enqueued.
            Some(moved) if idle && (exchange.last || self.free.is_empty()) => unsafe {
                self.helpers.wait(executor)?;
                self.reached(moved);
            },
            Some(moved) => {
                // SAFETY: every event is recorded on this executor.
                unsafe { self.work_until(executor, |this| !this.free.is_empty()) }?;
                if let Some(event) = self.free.pop() {
                    // SAFETY: `run` was promised that both are live, and of one device.
                    unsafe { executor.driver.record_event(executor.stream, event) }?;
                    // The queue has room for every event.
                    let _ = self.recorded.push_back((event, moved));
                }
            }
        }
        // SAFETY: every event is recorded on this executor.
        unsafe { self.work_until(executor, |this| this.job.finished() >= exchange.needed) }?;
        if exchange.last && self.job.plan.waits_at_end {
            // SAFETY: the stream is live.
            unsafe { self.helpers.wait(executor) }?;
        }
        Ok(())
    }
}
