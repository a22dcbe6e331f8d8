//! The only way to enqueue work on a stream, and therefore the one place that guarantees that an
//! error leaves nothing in flight.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use wharf_core::Result;
use wharf_core::execute::Executor;
use wharf_core::plan::{Flow, Mode, Plan, SyncMethod};
use wharf_core::platform::{EventKind, Heap};

use super::{Completion, StreamBuffers, StreamState};
use crate::engine::objects::call_back;
use crate::engine::{Allocation, KeepAlive, OwnedEvent, Ring, Task, staging};
use crate::os::{Backoff, lock};

/// Fits the tables of several thousand batch members, so that most programs allocate once.
const LEAST_TABLE_BYTES: usize = 256 << 10;

/// How far the guarded work has got.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    NotBegun,
    InFlight,
    /// The work has finished, or a [`Completion`] is now responsible for it.
    Settled,
}

/// Permission to enqueue one call's work on a stream. The guard also supplies the rings and scratch
/// memory for that work.
///
/// Work can be enqueued only through the guard. If the guard is dropped before
/// [`finish`](Self::finish), by an error or a panic, it waits until that work has stopped.
pub(crate) struct StreamGuard<'a> {
    pub(crate) stream: &'a Arc<StreamState>,
    pub(crate) mode: Mode,
    progress: Progress,
    uses_peer_stream: bool,
    /// The latest ring that the guard handed out.
    ring: Option<Arc<Ring>>,
    /// The range of that ring that the device will read for a buffered upload.
    buffered_part: Option<Range<usize>>,
    /// The rings that the device still uses after an async call returns, and that no task holds.
    device_rings: Vec<Arc<Ring>>,
    /// Other resources that must stay alive until the call ends.
    kept: Vec<KeepAlive>,
    /// Declared last, so that the ring is free before the next transfer can take this lock.
    buffers: Option<MutexGuard<'a, StreamBuffers>>,
}

impl StreamState {
    /// Starts one call's work. Async calls are serialised, so that each is fully enqueued before
    /// the next begins.
    pub(crate) fn begin(self: &Arc<Self>, mode: Mode) -> StreamGuard<'_> {
        StreamGuard {
            stream: self,
            mode,
            progress: Progress::NotBegun,
            uses_peer_stream: false,
            ring: None,
            buffered_part: None,
            device_rings: Vec::new(),
            kept: Vec::new(),
            buffers: (mode == Mode::Async).then(|| lock(&self.async_buffers)),
        }
    }

    /// Runs `work`, then records an event so that the stream's final wait covers everything
    /// enqueued so far. If either step fails, waits for the stream.
    pub(crate) fn record_after(self: &Arc<Self>, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut guard = self.begin(Mode::Async);
        guard.executor();
        work().and_then(|()| guard.detach())
    }
}

impl<'a> StreamGuard<'a> {
    /// An executor for the stream. From now on the work counts as in flight.
    pub(crate) fn executor(&mut self) -> Executor<'a> {
        let stream: &'a StreamState = self.stream;
        self.progress = Progress::InFlight;
        let functions = stream.gpu().functions();
        Executor { driver: stream.platform(), stream: stream.stream(), functions }
    }

    /// Enqueues `work` as a host callback. Neither `work` nor its destructor may call the driver.
    pub(crate) fn call_back(&mut self, work: impl FnOnce(bool) + Send + 'static) -> Result<()> {
        let stream = self.executor().stream;
        // SAFETY: the stream is live while its state is in use.
        unsafe { call_back(self.stream.platform(), stream, work) }
    }

    /// Registers a task, so that it is retired even if the stream never completes it.
    pub(crate) fn register_task(&mut self, task: &Arc<Task>) {
        self.progress = Progress::InFlight;
        self.stream.prune_tasks();
        lock(&self.stream.tasks).push_back(Arc::downgrade(task));
    }

    /// Records that the calling thread has seen all the work so far complete.
    pub(crate) const fn settle(&mut self) {
        self.progress = Progress::Settled;
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.progress == Progress::Settled
    }

    /// Waits for the stream's work so far, and for the null stream's if the two synchronise.
    pub(crate) fn wait_for_earlier_work(&self) -> Result<()> {
        if self.stream.syncs_with_null_stream() {
            self.stream.barrier()?;
        }
        self.stream.wait()
    }

    /// The stream's peer stream on another device. The guard then waits for the peer stream too.
    pub(crate) fn peer_stream(&mut self, device: u32) -> Result<Arc<StreamState>> {
        self.uses_peer_stream = true;
        self.stream.peer_stream(device)
    }

    /// Runs `work` on `device`, ordered between this stream's earlier and later work. If `device`
    /// is not the stream's own, the work runs on a peer stream.
    #[inline(always)]
    pub(crate) fn on_device(
        &mut self,
        device: u32,
        mut work: impl FnMut(&mut StreamGuard<'_>) -> Result<()>,
    ) -> Result<()> {
        if device == self.stream.stream().device {
            work(self)
        } else {
            self.on_peer_stream(device, &mut work)
        }
    }

    #[cold]
    fn on_peer_stream(
        &mut self,
        device: u32,
        work: &mut dyn FnMut(&mut StreamGuard<'_>) -> Result<()>,
    ) -> Result<()> {
        let (peer_stream, blocking) =
            (self.stream.peer_stream(device)?, self.mode == Mode::Blocking);
        if blocking {
            self.wait_for_earlier_work()
        } else {
            peer_stream.enqueue_wait_for_stream(self.stream)
        }?;
        let mut remote = peer_stream.begin(self.mode);
        work(&mut remote).and_then(|()| remote.detach())?;
        self.progress = if blocking { Progress::Settled } else { Progress::InFlight };
        if blocking { Ok(()) } else { self.stream.enqueue_wait_for_stream(&peer_stream) }
    }

    /// Borrows a ring for a payload, on a queue whose largest ring size is `full_bytes`. The ring
    /// may be smaller than either size, and at worst is pageable.
    pub(crate) fn ring(&mut self, payload_bytes: usize, full_bytes: usize) -> Result<Arc<Ring>> {
        let (stream, mode) = (self.stream, self.mode);
        let (gpu, buffered) = (stream.gpu(), &mut self.buffers().buffered);
        let borrow =
            |least_bytes| stream.runtime.ring(gpu, (stream.id, mode), least_bytes..=full_bytes);
        let ring = if mode != Mode::Buffered {
            borrow(gpu.rings.size_for(payload_bytes, full_bytes))?
        } else {
            // A buffered upload waits for room only in a ring of the full size.
            buffered.release()?;
            let has_room = |ring: &Ring| {
                payload_bytes <= ring.bytes() && buffered.next_part(ring, payload_bytes).1.is_none()
            };
            match buffered.ring.clone() {
                Some(ring) if ring.wanted_bytes() >= full_bytes || has_room(&ring) => ring,
                outgrown => {
                    let least_bytes =
                        outgrown.map_or(0, |ring| ring.wanted_bytes() + 1).max(payload_bytes);
                    let bytes = staging::sizes(full_bytes).find(|&size| size >= least_bytes);
                    // A fresh borrower id prevents this upload from sharing an outgrown ring.
                    let borrower = (crate::engine::unique_id(), mode);
                    let ring = stream.runtime.ring(
                        gpu,
                        borrower,
                        bytes.unwrap_or(full_bytes)..=full_bytes,
                    )?;
                    lock(&stream.rings).extend(buffered.detach_ring());
                    buffered.ring = Some(Arc::clone(&ring)).filter(|ring| ring.is_pinned());
                    ring
                }
            }
        };
        if let Some(earlier) = self.ring.replace(Arc::clone(&ring))
            && !Arc::ptr_eq(&earlier, &ring)
        {
            self.kept.push(earlier);
        }
        Ok(ring)
    }

    /// Returns where in the ring the transfer starts. The plan must fit the ring. A buffered upload
    /// may block until there is room.
    pub(crate) fn place(&mut self, ring: &Arc<Ring>, plan: &Plan) -> Result<*mut u8> {
        match (self.mode, plan.sync) {
            (Mode::Buffered, _) if plan.flow == Flow::Upload && !plan.waits_at_end => {
                let bytes = plan.schedule.ring_bytes();
                let (part, in_the_way) = self.buffers().buffered.next_part(ring, bytes);
                in_the_way.map_or(Ok(()), OwnedEvent::wait)?;
                return Ok(ring.start().wrapping_add(self.buffered_part.insert(part).start));
            }
            // Relays, and uploads that the calling thread packs, have no task to hold their ring.
            (Mode::Async, SyncMethod::None | SyncMethod::Events) if ring.is_pinned() => {
                self.device_rings.push(Arc::clone(ring))
            }
            _ => {}
        }
        Ok(ring.place(plan))
    }

    /// Returns memory for a batch's table. This call owns it while the stream runs the call's work.
    pub(crate) fn table(&mut self, heap: Heap, bytes: usize) -> Result<*mut u8> {
        let gpu = self.stream.gpu();
        self.buffers().tables.reserve(gpu, Some(heap), bytes.max(LEAST_TABLE_BYTES))
    }

    /// Returns memory for a temporary, from `heap` or else pageable. Freeing may wait for the
    /// device, so an async call's temporary is reused by later transfers until the next wait.
    pub(crate) fn temporary(&mut self, heap: Option<Heap>, bytes: usize) -> Result<*mut u8> {
        let gpu = self.stream.gpu();
        if self.mode == Mode::Async {
            self.stream.has_temporaries.store(true, Relaxed);
            return self.buffers().temporaries.reserve(gpu, heap, bytes);
        }
        let temporary = Arc::new(Allocation::of_kind(gpu, heap, bytes)?);
        self.kept.push(Arc::clone(&temporary) as KeepAlive);
        Ok(temporary.start())
    }

    fn buffers(&mut self) -> &mut StreamBuffers {
        let stream: &'a StreamState = self.stream;
        let buffers = if self.mode == Mode::Buffered {
            &stream.upload_buffers
        } else {
            &stream.blocking_buffers
        };
        self.buffers.get_or_insert_with(|| lock(buffers))
    }

    /// Ends the call. Waits for blocking work. For async or buffered work, records an event of this
    /// `kind`, and returns a completion that waits for the event when it is dropped.
    pub(crate) fn finish(mut self, kind: EventKind) -> Result<Option<Completion>> {
        match self.mode {
            Mode::Async | Mode::Buffered => return self.complete(kind).map(Some),
            Mode::Blocking => {
                if self.progress != Progress::Settled {
                    self.stream.wait()?;
                }
                // A wait on this stream, here or in a later part of the call, sees no peer's failure.
                if self.uses_peer_stream {
                    self.stream.check_peer_streams()?;
                }
            }
            Mode::DeviceOnly => {}
        }
        self.settle();
        Ok(None)
    }

    /// Ends an async or buffered call, as [`finish`](Self::finish) does.
    pub(crate) fn complete(mut self, kind: EventKind) -> Result<Completion> {
        let end = self.record_end(kind)?;
        self.settle();
        Ok(Completion::new(Arc::clone(self.stream), end))
    }

    /// Ends the call without returning a completion. A later wait on a queue covers any async work.
    pub(crate) fn detach(self) -> Result<()> {
        self.finish(EventKind::Polled).map(|end| end.map_or((), Completion::detach))
    }

    fn record_end(&mut self, kind: EventKind) -> Result<Arc<OwnedEvent>> {
        let stream = self.stream;
        let _in_order = (self.mode != Mode::Async).then(|| lock(&stream.async_buffers));
        // The stream and this call hold one reference each. Any other belongs to a waiter.
        let unused =
            |tail: &Arc<OwnedEvent>| Arc::strong_count(tail) == 2 && tail.kind == Some(kind);
        let end = match stream.tail().filter(unused) {
            Some(tail) => tail,
            None => Arc::new(OwnedEvent::new(stream.gpu(), kind)?),
        };
        stream.record(&end)?;
        // If another thread has just begun a capture, the graph may have the event, and a wait for
        // it would fail at once. The event may be the tail, which must then go once the stream is
        // idle.
        if stream.is_capturing()? {
            self.wait_until_stopped();
            let _captured = lock(&stream.tail).take_if(|tail| Arc::ptr_eq(tail, &end));
            return Err(StreamState::capture_error("the end of a transfer that had begun"));
        }
        let _earlier = lock(&stream.tail).replace(Arc::clone(&end));
        if let Some(part) = self.buffered_part.take() {
            self.buffers().buffered.push(part, Arc::clone(&end));
        }
        if !self.device_rings.is_empty() {
            stream.release_rings()?;
            let rings = self.device_rings.drain(..).map(|ring| (Arc::clone(&end), ring));
            lock(&stream.rings).extend(rings);
        }
        Ok(end)
    }

    fn wait_until_stopped(&mut self) {
        // A stream cannot be waited for during a capture, which another thread may just have begun.
        let mut backoff = Backoff::new(Duration::ZERO);
        while !self.stream.quiesce() {
            backoff.pause();
        }
        if self.mode == Mode::Async {
            // A task whose steps were not all enqueued would never end by itself.
            self.stream.retire_tasks(None);
        }
        self.settle();
    }
}

impl Drop for StreamGuard<'_> {
    fn drop(&mut self) {
        // Device-only work may be part of a graph capture, which a wait would invalidate.
        if self.progress == Progress::InFlight && self.mode != Mode::DeviceOnly {
            self.wait_until_stopped();
        }
    }
}
