//! Waits for a stream's work, and releases the resources that the work held. After a wait, even a
//! failed one, no earlier work touches memory.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use wharf_core::platform::{EventKind, Streams};
use wharf_core::queue::Owned;
use wharf_core::{Error, Result, Status};

use super::StreamState;
use crate::engine::workers::Work;
use crate::engine::{OwnedEvent, visit_all};
use crate::os::{Backoff, lock, try_lock};

/// How long a wait polls the stream itself, which also waits for work that other threads enqueue
/// meanwhile. The wait then switches to an event, whose 2 µs cost is negligible by then.
const STREAM_POLLING: Duration = Duration::from_micros(200);
/// How long a barrier takes to complete on a stream that is not waiting for anything.
const BARRIER_POLLING: Duration = Duration::from_micros(10);

impl StreamState {
    /// Whether the stream has done all its work.
    pub(crate) fn poll(&self) -> Result<bool> {
        // SAFETY: the stream is live while its state is in use.
        unsafe { self.platform().poll_stream(self.stream()) }.inspect_err(|_| _ = self.quiesce())
    }

    /// Whether new work would start at once: this stream is idle, and so is every stream that it
    /// implicitly synchronises with.
    pub(crate) fn is_idle(&self) -> Result<bool> {
        let idle = self.poll()?;
        if !idle || !self.syncs_with_null_stream() {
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

    /// Waits for the stream and its peer streams, on behalf of a queue. Reports any failure since
    /// the previous wait.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // If the stream has begun capturing, still wait for the transfers before the capture.
        let waited = self.wait().inspect_err(|_| _ = self.wait_for_transfers());
        let waited = waited.and(visit_all(self.peer_streams(), |peer| peer.synchronize()));
        self.report(waited.and_then(|()| self.release_finished()))
    }

    /// Waits for the async transfers so far, without touching the stream.
    pub(crate) fn wait_for_transfers(&self) -> Result<()> {
        self.tail().map_or(Ok(()), |tail| self.wait_for(&tail))
    }

    /// A queue's final wait. Waits for the whole stream if Wharf owns it. A lent stream may have
    /// been destroyed already, so for that it waits only for Wharf's transfers.
    pub(crate) fn close(&self) -> Result<()> {
        match self.owned.contains(Owned::STREAM) {
            true => self.synchronize(),
            false => self.report(self.wait_for_transfers()),
        }
    }

    /// Waits for an event that was recorded on this stream.
    pub(super) fn wait_for(&self, event: &OwnedEvent) -> Result<()> {
        let waited = event.wait().inspect_err(|_| self.retire_if_stopped());
        waited.and(self.check_peer_streams()).and_then(|()| self.release_finished())
    }

    /// Whether an event recorded on this stream is complete, or an error if earlier work failed.
    pub(super) fn poll_for(&self, event: &OwnedEvent) -> Result<bool> {
        event.poll().and_then(|done| self.check_peer_streams().map(|()| done))
    }

    /// Returns an error if a device failed during this stream's transfers, after retiring their
    /// tasks. Does not touch the stream.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(tail) = self.tail() else { return Ok(()) };
        self.poll_for(&tail).map(drop).inspect_err(|_| self.retire_if_stopped())
    }

    /// Returns an error if a peer stream's device has failed, after retiring that stream's tasks.
    /// A stream that waits on another device's stream does not see that device's failure.
    pub(crate) fn check_peer_streams(&self) -> Result<()> {
        visit_all(self.peer_streams(), |peer| peer.check_as_peer())
    }

    /// Returns an error if the device of this peer stream, or of one of its own peers, has failed.
    pub(crate) fn check_as_peer(&self) -> Result<()> {
        self.poll().and(self.check_peer_streams())
    }

    /// Whether the stream or a peer stream has temporaries that a wait should free.
    pub(crate) fn holds_temporaries(&self) -> bool {
        self.has_temporaries.load(Relaxed)
            || lock(&self.peer_streams).iter().any(|it| it.holds_temporaries())
    }

    /// Releases what finished transfers still hold. Freeing may wait for the device, so the
    /// temporaries stay while any later transfer is in flight.
    pub(crate) fn release_finished(&self) -> Result<()> {
        self.prune_tasks();
        self.release_rings()?;
        if self.has_temporaries.load(Relaxed) {
            let Some(mut buffers) = try_lock(&self.async_buffers) else { return Ok(()) };
            if self.tail().map_or(Ok(true), |tail| tail.poll())? {
                self.has_temporaries.store(false, Relaxed);
                let _temporaries = mem::take(&mut buffers.temporaries);
                drop(buffers);
            }
        }
        visit_all(self.peer_streams(), |peer| peer.release_finished())
    }

    /// Releases the rings of the transfers that the device has finished.
    pub(in crate::engine) fn release_rings(&self) -> Result<()> {
        let mut rings = lock(&self.rings);
        while rings.front().map_or(Ok(false), |(end, _)| end.poll())? {
            rings.pop_front();
        }
        drop(rings);
        try_lock(&self.upload_buffers).map_or(Ok(()), |mut buffers| buffers.buffered.release())
    }

    /// Removes finished tasks from the list. A finished task that worker 0 has not yet noticed is
    /// retired here, so that its ring is free for the caller's next transfer.
    pub(super) fn prune_tasks(&self) {
        let mut tasks = lock(&self.tasks);
        while tasks.front().is_some_and(|task| task.upgrade().is_none_or(|task| task.is_over())) {
            tasks.pop_front();
        }
    }

    /// Blocks until the stream, its peer streams and their workers have finished, or have stopped
    /// with a failed device. Returns false if the stream is capturing, and so cannot be waited for.
    pub(super) fn quiesce(&self) -> bool {
        // SAFETY: the stream is live while its state is in use.
        match unsafe { self.platform().wait_stream(self.stream()) } {
            Ok(()) => {}
            // Decide by the wait's own error: a second query might find the capture already over.
            Err(refusal) if refusal.status() == Status::NotSupported => return false,
            Err(stopped) => self.retire_tasks(Some(&stopped)),
        }
        self.peer_streams().iter().all(|peer_stream| peer_stream.quiesce())
    }

    /// If the device has failed, retires the stream's tasks and waits for its peer streams, whose
    /// devices keep running.
    fn retire_if_stopped(&self) {
        // A poll can fail for other reasons. Only a failed wait proves that all work has stopped.
        if let Some(tail) = self.tail().filter(|tail| tail.poll().is_err())
            && let Err(stopped) = tail.wait_in_driver()
        {
            self.retire_tasks(Some(&stopped));
            self.peer_streams().iter().for_each(|peer_stream| _ = peer_stream.quiesce());
        }
    }

    /// Retires every task, once the stream has completed them or can never continue. If the device
    /// failed, `stopped` is its error, which the next wait reports.
    pub(super) fn retire_tasks(&self, stopped: Option<&Error>) {
        // Hold the lock throughout. Otherwise a second waiter could find the list empty, and
        // release its memory while the workers are still using it.
        let mut tasks = lock(&self.tasks);
        for task in tasks.drain(..).filter_map(|task| task.upgrade()) {
            if let Some(stopped) = stopped {
                lock(&self.failure).get_or_insert_with(|| stopped.clone());
            }
            task.retire();
        }
    }

    /// Returns the error that aborted tasks, if there was one, and otherwise `waited`.
    fn report(&self, waited: Result<()>) -> Result<()> {
        lock(&self.failure).take().map_or(waited, Err)
    }
}
