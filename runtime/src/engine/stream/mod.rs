//! The state of one driver stream, including the work that Wharf has in flight on it.
//!
//! Queues on the same stream share this state. The application may destroy a lent stream once its
//! work is done, so everything after the last call on it uses an event instead of the stream.
//! `guard` enqueues work, `completion` tracks one async transfer, `buffering` stages buffered
//! uploads, and `waits` waits for work.

mod buffering;
mod completion;
mod guard;
mod waits;

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use wharf_core::platform::{EventKind, Platform, StreamOptions};
use wharf_core::queue::Owned;
use wharf_core::{Error, Handle, Result, Stream, error};

use super::scratch::Scratch;
use super::{Gpu, OwnedEvent, Ring, Runtime, Task, unique_id};
use crate::os::{ThreadId, fork, lock};
use buffering::Buffered;
pub(crate) use completion::Completion;
pub(crate) use guard::StreamGuard;

/// A stream, plus the owning thread if the handle is the per-thread default stream.
pub(crate) type StreamKey = (Stream, Option<ThreadId>);

/// The scratch memory and staging that a stream's successive transfers of one mode reuse.
#[derive(Default)]
struct StreamBuffers {
    tables: Scratch,
    temporaries: Scratch,
    buffered: Buffered,
}

pub(crate) struct StreamState {
    id: u64,
    key: StreamKey,
    owned: Owned,
    /// Whether the stream is the null stream, or may synchronise with it.
    blocking: bool,
    /// The event recorded after the latest async transfer. While a waiter holds it, it is replaced
    /// instead of re-recorded, since a wait on an event that keeps advancing might never end.
    tail: Mutex<Option<Arc<OwnedEvent>>>,
    /// Recorded only to give the stream real work, which an [`EventKind::Polled`] does not do.
    barrier: OnceLock<OwnedEvent>,
    /// Held while one async transfer is enqueued.
    async_buffers: Mutex<StreamBuffers>,
    /// Held by a blocking transfer that uses a ring or a table, so that one of each is enough.
    blocking_buffers: Mutex<StreamBuffers>,
    /// Held by a buffered upload, which may have to wait for room.
    upload_buffers: Mutex<StreamBuffers>,
    /// Whether `async_buffers` holds temporaries for a wait to free.
    has_temporaries: AtomicBool,
    /// The async tasks that have not been retired, oldest first.
    tasks: Mutex<VecDeque<Weak<Task>>>,
    /// The rings that only the device still uses, each with its transfer's end event, oldest first.
    rings: Mutex<VecDeque<(Arc<OwnedEvent>, Arc<Ring>)>>,
    /// The device error that aborted tasks, kept until a wait reports it.
    failure: Mutex<Option<Error>>,
    /// Streams on other devices, for the parts of a transfer that this device cannot do.
    peer_streams: Mutex<Vec<Arc<StreamState>>>,
    pub(crate) runtime: Arc<Runtime>,
}

impl StreamState {
    /// Creates a stream.
    pub(crate) fn create(
        runtime: &Arc<Runtime>,
        device: u32,
        options: &StreamOptions,
    ) -> Result<Arc<Self>> {
        let stream = runtime.gpu(device)?.platform.create_stream(device, options)?;
        let state = Self::new(runtime, (stream, None), Owned::STREAM, !options.non_blocking);
        lock(&runtime.streams).insert(state.key, Arc::downgrade(&state));
        Ok(state)
    }

    /// Returns the shared state of a stream that the application owns.
    ///
    /// # Safety
    ///
    /// The stream belongs to this device, and is live whenever it is given work or waited on.
    pub(crate) unsafe fn lent(
        runtime: &Arc<Runtime>,
        device: u32,
        handle: Handle,
    ) -> Result<Arc<Self>> {
        let per_thread = runtime.gpu(device)?.platform.is_per_thread(handle);
        let key = (Stream { device, handle }, per_thread.then(ThreadId::current));
        let mut streams = lock(&runtime.streams);
        Ok(streams.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let state = Self::new(runtime, key, Owned::empty(), true);
            streams.insert(key, Arc::downgrade(&state));
            state
        }))
    }

    fn new(runtime: &Arc<Runtime>, key: StreamKey, owned: Owned, blocking: bool) -> Arc<Self> {
        Arc::new(Self {
            id: unique_id(),
            key,
            owned,
            blocking,
            tail: Mutex::default(),
            barrier: OnceLock::new(),
            async_buffers: Mutex::default(),
            blocking_buffers: Mutex::default(),
            upload_buffers: Mutex::default(),
            has_temporaries: AtomicBool::new(false),
            tasks: Mutex::default(),
            rings: Mutex::default(),
            failure: Mutex::default(),
            peer_streams: Mutex::default(),
            runtime: Arc::clone(runtime),
        })
    }

    /// The driver's stream, which is live for as long as this state is in use.
    pub(crate) const fn stream(&self) -> Stream {
        self.key.0
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.runtime.gpus[self.stream().device as usize]
    }

    pub(crate) fn platform(&self) -> &dyn Platform {
        &*self.gpu().platform
    }

    /// Whether this is a non-null stream that may implicitly synchronise with the null stream.
    fn syncs_with_null_stream(&self) -> bool {
        self.blocking && self.stream().handle != Handle::NULL
    }

    /// Enqueues a marker that waits for the streams that this stream implicitly synchronises with.
    /// A driver applies that ordering only to new work, and reports an empty stream as idle.
    pub(crate) fn barrier(&self) -> Result<()> {
        if self.blocking && self.barrier.get().is_none() {
            let event = OwnedEvent::new(self.gpu(), EventKind::Awaited)?;
            self.barrier.get_or_init(|| event);
        }
        self.barrier.get().map_or(Ok(()), |event| self.record(event))
    }

    /// The event recorded after the latest async transfer, if there has been one.
    fn tail(&self) -> Option<Arc<OwnedEvent>> {
        lock(&self.tail).clone()
    }

    /// Checks that this thread may use the stream.
    pub(crate) fn check_thread(&self) -> Result<()> {
        match self.key.1 {
            Some(owner) if owner != ThreadId::current() => {
                Err(error!(InvalidHandle, "the queue has another thread's per-thread stream";
                    "such a queue works only on the thread that made it"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        // SAFETY: the stream is live while its state is in use.
        unsafe { self.platform().is_capturing(self.stream()) }
    }

    /// Returns an error that names `what` if the stream is capturing. The capture stays valid.
    pub(crate) fn refuse_capture(&self, what: &str) -> Result<()> {
        if self.is_capturing()? { Err(Self::capture_error(what)) } else { Ok(()) }
    }

    /// The error for a call that a capturing stream cannot take.
    pub(crate) fn capture_error(what: &str) -> Error {
        error!(NotSupported, "the stream is capturing, and a graph cannot hold {what}")
    }

    pub(crate) fn record(&self, event: &OwnedEvent) -> Result<()> {
        // SAFETY: the stream is live while its state is in use, and `event` is borrowed.
        unsafe { self.platform().record_event(self.stream(), event.event()) }
    }

    /// Makes this stream's later work wait for the event's latest record.
    pub(crate) fn enqueue_wait(&self, event: &OwnedEvent) -> Result<()> {
        // SAFETY: as for `record`.
        unsafe { self.platform().stream_wait_event(self.stream(), event.event()) }
    }

    /// Makes this stream's later work wait for the work enqueued so far on `other`.
    pub(crate) fn enqueue_wait_for_stream(&self, other: &Self) -> Result<()> {
        let event = OwnedEvent::new(other.gpu(), EventKind::Polled)?;
        other.record(&event)?;
        self.enqueue_wait(&event)
    }

    /// Makes this stream's later work wait for Wharf's async transfers on every other stream. Uses
    /// only their events, and never touches those streams.
    pub(crate) fn enqueue_wait_for_all_transfers(&self) -> Result<()> {
        self.runtime.each_stream(|other| match other.tail() {
            Some(tail) if other.id != self.id && !tail.poll()? => self.enqueue_wait(&tail),
            _ => Ok(()),
        })
    }

    /// Returns this stream's peer stream on another device, creating it on first use.
    fn peer_stream(&self, device: u32) -> Result<Arc<Self>> {
        let mut peer_streams = lock(&self.peer_streams);
        if let Some(found) = peer_streams.iter().find(|it| it.stream().device == device) {
            return Ok(Arc::clone(found));
        }
        let options = StreamOptions { non_blocking: true, ..StreamOptions::default() };
        peer_streams.push(Self::create(&self.runtime, device, &options)?);
        Ok(Arc::clone(&peer_streams[peer_streams.len() - 1]))
    }

    /// The peer streams created so far.
    pub(crate) fn peer_streams(&self) -> Vec<Arc<Self>> {
        lock(&self.peer_streams).clone()
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        if fork::is_child() {
            return;
        }
        // Any caller that wanted the error has already waited.
        let _ = self.close();
        let mut streams = lock(&self.runtime.streams);
        // A new state may already have been registered under the same key.
        if streams.get(&self.key).is_some_and(|state| state.strong_count() == 0) {
            streams.remove(&self.key);
        }
        drop(streams);
        if self.owned.contains(Owned::STREAM) {
            // SAFETY: `create` made the stream, and this was its only state.
            let _ = unsafe { self.platform().destroy_stream(self.stream()) };
        }
    }
}
