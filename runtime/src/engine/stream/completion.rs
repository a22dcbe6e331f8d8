//! Tracks the completion of one async transfer.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use wharf_core::{Error, Result};

use super::StreamState;
use crate::engine::{OwnedEvent, unique_id, visit_all};
use crate::os::fork;

/// A fully enqueued async transfer. Dropping it waits for the transfer, unless it was detached.
pub(crate) struct Completion {
    stream: Arc<StreamState>,
    end: Arc<OwnedEvent>,
    /// A sequence number, which increases with each transfer on a stream.
    number: u64,
    /// The other streams whose transfers this one depends on, directly or indirectly. If a device
    /// fails on one of them, this stream continues while their workers may still use the same
    /// memory.
    dependencies: Vec<Arc<StreamState>>,
    /// The first error from a poll. `wait` reports it too, since some callers of `poll` cannot.
    failure: OnceLock<Box<Error>>,
    /// Whether dropping the completion can skip the wait.
    settled: AtomicBool,
}

impl Completion {
    pub(super) fn new(stream: Arc<StreamState>, end: Arc<OwnedEvent>) -> Self {
        let (dependencies, failure, settled) = (Vec::new(), OnceLock::new(), false.into());
        Self { stream, end, number: unique_id(), dependencies, failure, settled }
    }

    /// Drops the completion without waiting. The caller keeps the memory valid by other means.
    pub(crate) fn detach(mut self) {
        *self.settled.get_mut() = true;
    }

    /// Makes future work on `later` wait for this transfer. If `later` belongs to another runtime,
    /// the calling thread waits instead.
    pub(crate) fn enqueue_wait_on(&self, later: &StreamState) -> Result<()> {
        match Arc::ptr_eq(&self.stream.runtime, &later.runtime) {
            true if self.stream.id == later.id => Ok(()),
            true => later.enqueue_wait(&self.end),
            false => self.wait(),
        }
    }

    /// Records that this transfer was ordered after `earlier`.
    pub(crate) fn note_follows(&mut self, earlier: &Self) {
        for other in earlier.dependencies.iter().chain([&earlier.stream]) {
            let known = self.dependencies.iter().chain([&self.stream]).any(|it| it.id == other.id);
            if !known && Arc::ptr_eq(&other.runtime, &self.stream.runtime) {
                self.dependencies.push(Arc::clone(other));
            }
        }
    }

    /// Whether the transfer has completed successfully.
    pub(crate) fn poll(&self) -> Result<bool> {
        fork::check()?;
        let ask = || match self.stream.poll_for(&self.end)? {
            true => self.check_dependencies().map(|()| true),
            false => Ok(false),
        };
        let polled = self.earlier_failure().and_then(|()| ask());
        self.settled.fetch_or(polled == Ok(true), Relaxed);
        polled.inspect_err(|error| _ = self.failure.get_or_init(|| Box::new(error.clone())))
    }

    /// Waits for the transfer. Even after an error, the transfer no longer touches memory.
    pub(crate) fn wait(&self) -> Result<()> {
        fork::check()?;
        let waited = self.stream.wait_for(&self.end).and(self.check_dependencies());
        self.settled.store(true, Relaxed);
        self.earlier_failure().and(waited)
    }

    /// Wakes `waker` once the transfer has completed or failed. Replaces any earlier waker.
    pub(crate) fn wake_at_end(self: &Arc<Self>, waker: Waker) {
        let this = Arc::clone(self);
        let has_ended = Box::new(move || this.poll() != Ok(false));
        self.stream.runtime.wakers.register((self.stream.id, self.number), has_ended, waker);
    }

    /// Undoes [`wake_at_end`](Self::wake_at_end).
    pub(crate) fn cancel_wake(&self) {
        if !fork::is_child() {
            self.stream.runtime.wakers.cancel((self.stream.id, self.number));
        }
    }

    fn earlier_failure(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(Error::clone(error)))
    }

    fn check_dependencies(&self) -> Result<()> {
        visit_all(&self.dependencies, |stream| stream.check())
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        if !*self.settled.get_mut() {
            // The call is already returning an error or unwinding, so ignore a second error.
            let _ = self.wait();
        }
    }
}
