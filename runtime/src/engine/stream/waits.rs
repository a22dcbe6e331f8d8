//! Waits for a stream's work, and releases what that work held. After a wait, even one that fails,
//! nothing before it touches memory.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use wharf_core::platform::{EventKind, Streams};
use wharf_core::queue::Owned;
use wharf_core::{Error, Result, Status};

use super::StreamState;
use crate::engine::OwnedEvent;
use crate::engine::workers::Work;
use crate::os::{Backoff, lock};

/// How long a wait polls the stream itself, which also covers what other threads enqueue meanwhile.
/// After this it records an event, whose 2 µs no longer matter.
const STREAM_POLLING: Duration = Duration::from_micros(200);
/// How long a barrier takes to pass through a stream that nothing holds back.
const BARRIER_POLLING: Duration = Duration::from_micros(10);

impl StreamState {
    /// Whether the stream has done all its work.
    pub(crate) fn poll(&self) -> Result<bool> {
        // SAFETY: the stream is live while its state is in use.
        unsafe { self.platform().poll_stream(self.stream()) }.inspect_err(|_| _ = self.quiesce())
    }

    /// Whether new work would start at once: the stream has none, and follows no other that has.
    pub(crate) fn is_idle(&self) -> Result<bool> {
        let idle = self.poll()?;
        if !idle || !self.follows_null_stream() {
            return Ok(idle);
        }
        self.barrier()?;
        let mut backoff = Backoff::new(self.gpu().spin_for.min(BARRIER_POLLING));
        while !self.poll()? {
            if !backoff.spin() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Waits for the stream's work so far.
    pub(crate) fn wait(&self) -> Result<()> {
        let spin_for = self.gpu().spin_for.min(STREAM_POLLING);
        let poll = if spin_for.is_zero() { Streams::poll_stream } else { Streams::spin_on_stream };
        let mut backoff = Backoff::new(spin_for);
        let waited = loop {
            // SAFETY: the stream is live while its state is in use.
            match unsafe { poll(self.platform(), self.stream()) } {
                Ok(true) => return Ok(()),
                Ok(false) if backoff.spin() => {}
                Ok(false) => break self.wait_by_event(),
                Err(error) => break Err(error),
            }
        };
        waited.inspect_err(|_| _ = self.quiesce())
    }

    #[cold]
    fn wait_by_event(&self) -> Result<()> {
        let end = OwnedEvent::new(self.gpu(), EventKind::Awaited)?;
        self.record(&end).and_then(|()| end.wait())
    }

    /// A queue's wait: for the stream and its companions. It reports what has failed since the last.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // If the stream has begun to capture, the transfers before that can still be waited for.
        let waited = self.wait().inspect_err(|_| _ = self.wait_for_transfers());
        let waited = waited.and(self.each_companion(Self::synchronize));
        self.report(waited.and_then(|()| self.tidy()))
    }

    /// Waits for the async transfers so far, without touching the stream.
    pub(crate) fn wait_for_transfers(&self) -> Result<()> {
        self.tail().map_or(Ok(()), |tail| self.wait_for(&tail))
    }

    /// A queue's last wait: for the whole stream if it is Wharf's own, and otherwise, since it may
    /// have been destroyed, for Wharf's transfers.
    pub(crate) fn close(&self) -> Result<()> {
        match self.owned.contains(Owned::STREAM) {
            true => self.synchronize(),
            false => self.report(self.wait_for_transfers()),
        }
    }

    /// Waits for an event that was recorded on this stream.
    pub(super) fn wait_for(&self, event: &OwnedEvent) -> Result<()> {
        let waited = event.wait().inspect_err(|_| self.abandon_if_stopped());
        waited.and(self.check_companions()).and_then(|()| self.tidy())
    }

    /// Whether an event that was recorded on this stream is done, and all went well before it.
    pub(super) fn poll_for(&self, event: &OwnedEvent) -> Result<bool> {
        event.poll().and_then(|done| self.check_companions().map(|()| done))
    }

    /// Returns an error if a device has failed during this stream's transfers, once those are
    /// retired. It does not touch the stream.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(tail) = self.tail() else { return Ok(()) };
        self.poll_for(&tail).map(drop).inspect_err(|_| self.abandon_if_stopped())
    }

    /// Returns an error if a companion's device has failed, once that companion's tasks are retired.
    /// A stream that follows another device's is not told of that.
    pub(crate) fn check_companions(&self) -> Result<()> {
        self.each_companion(Self::check_as_companion)
    }

    /// The same, for one companion.
    pub(crate) fn check_as_companion(&self) -> Result<()> {
        self.poll().and(self.check_companions())
    }

    /// Whether the stream or a companion has temporaries for [`tidy`](Self::tidy) to free.
    pub(crate) fn is_untidy(&self) -> bool {
        self.has_temporaries.load(Relaxed) || lock(&self.companions).iter().any(|it| it.is_untidy())
    }

    /// Releases what finished transfers still hold. Freeing may wait for the device, so the
    /// temporaries stay while any later transfer is in flight.
    pub(crate) fn tidy(&self) -> Result<()> {
        self.prune_tasks();
        self.release_rings()?;
        if self.has_temporaries.load(Relaxed) {
            let Some(mut turn) = try_lock(&self.async_turn) else { return Ok(()) };
            if self.tail().map_or(Ok(true), |tail| tail.poll())? {
                self.has_temporaries.store(false, Relaxed);
                let _temporaries = mem::take(&mut turn.temporaries);
                drop(turn);
            }
        }
        self.each_companion(Self::tidy)
    }

    /// Gives back the rings whose transfers the device has finished.
    pub(in crate::engine) fn release_rings(&self) -> Result<()> {
        let mut rings = lock(&self.rings);
        while rings.front().map_or(Ok(false), |(end, _)| end.poll())? {
            rings.pop_front();
        }
        drop(rings);
        try_lock(&self.buffered_turn).map_or(Ok(()), |mut turn| turn.buffered.release())
    }

    /// Forgets the tasks that are over. One that worker 0 has yet to notice is retired here, so that
    /// its ring is free for the caller's next transfer.
    pub(super) fn prune_tasks(&self) {
        let mut tasks = lock(&self.tasks);
        while tasks.front().is_some_and(|task| task.upgrade().is_none_or(|task| task.is_over())) {
            tasks.pop_front();
        }
    }

    /// Blocks until the stream, its companions and their workers have stopped, by finishing or with
    /// their device. Returns false if the stream cannot be waited for, because it is capturing.
    pub(super) fn quiesce(&self) -> bool {
        // SAFETY: the stream is live while its state is in use.
        match unsafe { self.platform().wait_stream(self.stream()) } {
            Ok(()) => {}
            // The wait's own error must decide, since the capture may have ended by now.
            Err(refusal) if refusal.status() == Status::NotSupported => return false,
            Err(stopped) => self.retire_tasks(Some(&stopped)),
        }
        self.companions().iter().all(|companion| companion.quiesce())
    }

    /// If the device has failed, retires the stream's tasks and waits for its companions, whose
    /// devices go on.
    fn abandon_if_stopped(&self) {
        // A poll may fail for reasons of its own, and only a failed wait shows that all has stopped.
        if let Some(tail) = self.tail().filter(|tail| tail.poll().is_err())
            && let Err(stopped) = tail.wait_in_driver()
        {
            self.retire_tasks(Some(&stopped));
            self.companions().iter().for_each(|companion| _ = companion.quiesce());
        }
    }

    /// Retires every task, since the stream has passed them or will never go on. If it has stopped,
    /// the next wait is told why.
    pub(super) fn retire_tasks(&self, stopped: Option<&Error>) {
        // The lock is held throughout, so that a second waiter cannot find the list empty, and give
        // its memory back, while the workers are still at it.
        let mut tasks = lock(&self.tasks);
        for task in tasks.drain(..).filter_map(|task| task.upgrade()) {
            if let Some(stopped) = stopped {
                lock(&self.failure).get_or_insert_with(|| stopped.clone());
            }
            task.retire();
        }
    }

    /// The failure that cut tasks short, if there was one, and otherwise the result of a wait.
    fn report(&self, waited: Result<()>) -> Result<()> {
        lock(&self.failure).take().map_or(waited, Err)
    }

    /// Calls `visit` on each companion, whatever fails, and returns the first error.
    fn each_companion(&self, visit: impl Fn(&Self) -> Result<()>) -> Result<()> {
        self.companions().iter().map(|it: &Arc<Self>| visit(it)).fold(Ok(()), Result::and)
    }
}

/// Takes a lock unless a call has it, which may be waiting for the device.
fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}
