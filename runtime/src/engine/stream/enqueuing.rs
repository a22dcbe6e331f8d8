//! Puts async transfers on a lane, one at a time, and lends each the memory that those before it
//! are done with by then. A transfer that fails half-way is waited for.

use std::mem;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, MutexGuard, Weak};

use wharf_core::Result;
use wharf_core::platform::{EventKind, Heap};

use super::StreamState;
use crate::engine::{Allocation, Lease, OwnedEvent, Task};
use crate::os::lock;

/// What the async transfers of a lane pass on to each other, which stream order makes safe.
#[derive(Default)]
pub(super) struct InFlight {
    ring: Weak<Lease>,
    pub(super) temporaries: Vec<Allocation>,
}

impl StreamState {
    /// Lets `work` enqueue one async transfer, with no other in between. If it fails after it has
    /// called [`Enqueuing::begin`], the stream is halted, so an error leaves nothing in flight.
    pub(crate) fn enqueue(
        &self,
        work: impl FnOnce(&mut Enqueuing<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut enqueuing =
            Enqueuing { lane: self, in_flight: lock(&self.enqueuing), begun: false };
        // The lane and this call have two references, and any other is a wait's.
        let tail = match self.tail().filter(|tail| Arc::strong_count(tail) == 2) {
            Some(tail) => tail,
            None => Arc::new(OwnedEvent::new(self.gpu(), EventKind::Polled)?),
        };
        let result = work(&mut enqueuing).and_then(|()| self.record(&tail));
        if result.is_ok() {
            let _earlier = lock(&self.tail).replace(tail);
        }
        match (result, mem::take(&mut enqueuing.begun)) {
            (Err(error), true) => self.halt(error),
            (result, _) => result,
        }
    }

    /// Makes the lane's last wait cover all that is on the stream so far.
    pub(crate) fn mark(&self) -> Result<()> {
        self.enqueue(|_| Ok(()))
    }

    /// Enqueues a callback on its own, as something that the lane's last wait covers.
    pub(crate) fn call_back_and_mark(
        &self,
        work: impl FnOnce(bool) + Send + 'static,
    ) -> Result<()> {
        self.enqueue(|enqueuing| {
            enqueuing.begin();
            self.call_back(work)
        })
    }
}

/// The right to enqueue one async transfer on a lane.
pub(crate) struct Enqueuing<'a> {
    pub(crate) lane: &'a StreamState,
    in_flight: MutexGuard<'a, InFlight>,
    begun: bool,
}

impl Drop for Enqueuing<'_> {
    fn drop(&mut self) {
        // Only a panic of the application's log sink leaves a transfer half enqueued. Nobody else
        // would wait for that half before its memory goes back.
        if self.begun {
            let _ = self.lane.wait();
        }
    }
}

impl Enqueuing<'_> {
    /// Comes before the first call that enqueues anything.
    pub(crate) const fn begin(&mut self) {
        self.begun = true;
    }

    /// The ring of the lane's transfers in flight, or else one of their own.
    pub(crate) fn ring(&mut self, needed_bytes: usize, full_bytes: usize) -> Result<Arc<Lease>> {
        let current = self.in_flight.ring.upgrade();
        if let Some(ring) = current.filter(|ring| ring.serves(needed_bytes, full_bytes)) {
            return Ok(ring);
        }
        let ring =
            Arc::new(Lease::take(&self.lane.runtime, self.lane.gpu(), needed_bytes, full_bytes)?);
        self.in_flight.ring = Arc::downgrade(&ring);
        Ok(ring)
    }

    /// Memory that is this transfer's while the stream runs it. Freeing may wait for the device, so
    /// it serves later transfers until the queue is next waited for.
    pub(crate) fn temporary(&mut self, on_host: bool, bytes: usize) -> Result<*mut u8> {
        let temporaries = &mut self.in_flight.temporaries;
        let largest = temporaries.iter().rfind(|block| block.is_pageable() == on_host);
        let bytes = match largest {
            Some(block) if block.bytes() >= bytes => return Ok(block.start()),
            // Growing by half keeps the outgrown ones from adding up.
            Some(block) => bytes.max(block.bytes() + block.bytes() / 2),
            None => bytes,
        };
        let block = if on_host {
            Allocation::pageable(bytes)
        } else {
            Allocation::new(self.lane.gpu(), Heap::Device, bytes)
        }?;
        let start = block.start();
        temporaries.push(block);
        self.lane.untidy.store(true, Release);
        Ok(start)
    }

    /// Notes a task, so that it is retired even if the stream never gets to it.
    pub(crate) fn track(&mut self, task: &Arc<Task>) {
        self.lane.prune_tasks();
        lock(&self.lane.tasks).push_back(Arc::downgrade(task));
    }
}
