//! Waits for a lane's work, and retires its tasks: those that are over, and all of them once the
//! device has stopped. After a wait, even one that fails, nothing before it touches memory.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use wharf_core::platform::EventKind;
use wharf_core::queue::Owned;
use wharf_core::{Error, Result};

use super::StreamState;
use crate::engine::OwnedEvent;
use crate::engine::Work;
use crate::os::{self, lock};

impl StreamState {
    /// Whether the stream has done all its work.
    pub(crate) fn poll(&self) -> Result<bool> {
        // SAFETY: the stream is live while the lane is in use.
        match unsafe { self.platform().poll_stream(self.stream()) } {
            Ok(idle) => Ok(idle),
            Err(error) => self.halt(error),
        }
    }

    /// Waits for all the stream's work: by polling for as long as waking up would be felt, and then
    /// asleep. On an error too, nothing that was enqueued touches memory any more.
    pub(crate) fn wait(&self) -> Result<()> {
        let mut idle_rounds = 0;
        while !self.poll()? {
            if os::is_drowsy(idle_rounds) {
                let slept = OwnedEvent::new(self.gpu(), EventKind::Awaited).and_then(|marker| {
                    self.record(&marker)?;
                    marker.wait_in_driver()
                });
                return slept.or_else(|error| self.halt(error));
            }
            idle_rounds = os::pause(idle_rounds);
        }
        Ok(())
    }

    /// Gives `error` back once the stream, its companions and the workers have stopped.
    pub(crate) fn halt<T>(&self, error: Error) -> Result<T> {
        // SAFETY: the stream is live while the lane is in use.
        if let Err(stopped) = unsafe { self.platform().wait_stream(self.stream()) } {
            self.abandon(stopped);
        }
        self.halt_companions(&error);
        Err(error)
    }

    /// Waits as [`wait`](Self::wait) does, reports what failed meanwhile, and frees temporaries.
    pub(crate) fn finish(&self) -> Result<()> {
        let untidy = self.untidy.swap(false, Acquire);
        let _temporaries = untidy.then(|| mem::take(&mut lock(&self.enqueuing).temporaries));
        let waited = self.wait().and(self.each_companion(Self::finish));
        self.prune_tasks();
        lock(&self.failure).take().map_or(waited, Err)
    }

    /// Waits for the async transfers so far, without touching the stream.
    pub(crate) fn drain(&self) -> Result<()> {
        let Some(tail) = self.tail() else { return Ok(()) };
        self.wait_for(&tail).inspect(|()| self.prune_tasks())
    }

    /// The last wait of a queue: for the whole stream if it is Wharf's own, and otherwise, since it
    /// may have been destroyed, for Wharf's transfers.
    pub(crate) fn conclude(&self) -> Result<()> {
        if self.owned.contains(Owned::STREAM) {
            return self.finish();
        }
        let drained = self.drain();
        lock(&self.failure).take().map_or(drained, Err)
    }

    /// Waits for a marker that was recorded on this lane. On an error too, nothing before it touches
    /// memory any more.
    pub(crate) fn wait_for(&self, marker: &OwnedEvent) -> Result<()> {
        marker.wait().inspect_err(|_| self.abandon_if_stopped()).and(self.check_companions())
    }

    /// Whether a marker that was recorded on this lane is done, and all went well before it.
    pub(crate) fn poll_for(&self, marker: &OwnedEvent) -> Result<bool> {
        marker.poll().and_then(|done| self.check_companions().map(|()| done))
    }

    /// Fails if a device has under the lane's transfers, once those are retired. It neither waits
    /// for work nor touches the stream.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(tail) = self.tail() else { return Ok(()) };
        self.poll_for(&tail).map(drop).inspect_err(|_| self.abandon_if_stopped())
    }

    /// Forgets the tasks that are over. One that the first worker has yet to notice is retired
    /// here, so that its ring is free for the caller's next transfer.
    pub(super) fn prune_tasks(&self) {
        let mut tasks = lock(&self.tasks);
        while tasks.front().is_some_and(|task| task.upgrade().is_none_or(|task| task.is_over())) {
            tasks.pop_front();
        }
    }

    /// If the device has failed, retires the lane's tasks and waits for its companions.
    pub(in crate::engine) fn abandon_if_stopped(&self) {
        // A poll may fail for reasons of its own, and only a failed wait shows that all has stopped.
        if let Some(tail) = self.tail().filter(|tail| tail.poll().is_err())
            && let Err(stopped) = tail.wait_in_driver()
        {
            self.abandon(stopped.clone());
            self.halt_companions(&stopped);
        }
    }

    /// Waits for the companions, whose devices go on when this one has stopped.
    fn halt_companions(&self, cause: &Error) {
        let _ = self.each_companion(|lane| lane.halt(cause.clone()));
    }

    /// Retires the lane's tasks, whose stream will never go on, and tells the next wait why.
    fn abandon(&self, stopped: Error) {
        // The lock is held throughout, so that a second waiter cannot find the list empty, and give
        // its memory back, while the workers are still at it.
        let mut tasks = lock(&self.tasks);
        for task in tasks.drain(..).filter_map(|task| task.upgrade()) {
            lock(&self.failure).get_or_insert_with(|| stopped.clone());
            task.retire();
        }
    }

    /// Calls `visit` on each companion, whatever fails, and gives the first error. A stream that
    /// follows another device's is not told when that device fails.
    fn each_companion(&self, visit: impl Fn(&Self) -> Result<()>) -> Result<()> {
        self.companions().iter().map(|lane| visit(lane)).fold(Ok(()), Result::and)
    }

    /// Fails if a companion's device has, once that companion's tasks are retired.
    pub(crate) fn check_companions(&self) -> Result<()> {
        Self::check_each(&self.companions())
    }

    /// The same for these companions.
    pub(crate) fn check_each(companions: &[Arc<Self>]) -> Result<()> {
        let check = |lane: &Arc<Self>| lane.poll().and(lane.check_companions());
        companions.iter().map(check).fold(Ok(()), Result::and)
    }
}
