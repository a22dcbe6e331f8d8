//! One real stream, with what Wharf has in flight on it.
//!
//! Queues on the same stream share its state. A lent stream may be destroyed once its work is done,
//! so whatever happens after the last call on it goes by an event. `guard` puts work on the stream,
//! `completion` stands for one async transfer, and `waits` sees work end.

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

/// A stream, and the thread that it belongs to if the handle means another stream on each.
pub(crate) type StreamKey = (Stream, Option<ThreadId>);

/// What a stream's transfers of one mode pass on to each other.
#[derive(Default)]
struct Turn {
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
    /// Recorded behind each async transfer. If anyone else holds it, it is replaced and not recorded
    /// again, since a wait whose event moves on with a busy stream would never end.
    tail: Mutex<Option<Arc<OwnedEvent>>>,
    /// Recorded only to give the stream work, which an [`EventKind::Polled`] would not do.
    barrier: OnceLock<OwnedEvent>,
    /// Held while one async transfer is enqueued.
    async_turn: Mutex<Turn>,
    /// Held by a blocking transfer that uses a ring or a table, so that the stream needs only one.
    blocking_turn: Mutex<Turn>,
    /// Held by a buffered upload, which may have to wait for room.
    buffered_turn: Mutex<Turn>,
    /// Whether the async turn has temporaries for a wait to free.
    has_temporaries: AtomicBool,
    /// The async tasks that have not been retired, oldest first.
    tasks: Mutex<VecDeque<Weak<Task>>>,
    /// The rings that only the device still uses, each with the end of its transfer, oldest first.
    rings: Mutex<VecDeque<(Arc<OwnedEvent>, Arc<Ring>)>>,
    /// Why tasks were cut short, until a wait reports it.
    failure: Mutex<Option<Error>>,
    /// Streams on other devices, for the parts of a transfer that this device cannot do.
    companions: Mutex<Vec<Arc<StreamState>>>,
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

    /// The state of the application's stream.
    ///
    /// # Safety
    ///
    /// The stream is of this device, and is live whenever it is given work or waited on.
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
            async_turn: Mutex::default(),
            blocking_turn: Mutex::default(),
            buffered_turn: Mutex::default(),
            has_temporaries: AtomicBool::new(false),
            tasks: Mutex::default(),
            rings: Mutex::default(),
            failure: Mutex::default(),
            companions: Mutex::default(),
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

    /// Whether this is another stream than the null stream, and may have to wait for that one.
    fn follows_null_stream(&self) -> bool {
        self.blocking && self.stream().handle != Handle::NULL
    }

    /// Gives the stream work of its own, which follows the streams that it synchronises with. A
    /// driver holds back only new work for those, and calls a stream idle that has none.
    pub(crate) fn barrier(&self) -> Result<()> {
        if self.blocking && self.barrier.get().is_none() {
            let event = OwnedEvent::new(self.gpu(), EventKind::Awaited)?;
            self.barrier.get_or_init(|| event);
        }
        self.barrier.get().map_or(Ok(()), |event| self.record(event))
    }

    /// The end of the async transfers so far, if there have been any.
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

    /// Refuses `what` on a capturing stream, which leaves the capture valid.
    pub(crate) fn refuse_capture(&self, what: &str) -> Result<()> {
        if self.is_capturing()? {
            return Err(error!(
                NotSupported,
                "the stream is capturing, and a graph cannot hold {what}"
            ));
        }
        Ok(())
    }

    pub(crate) fn record(&self, event: &OwnedEvent) -> Result<()> {
        // SAFETY: the stream is live while its state is in use, and the event while its owner is.
        unsafe { self.platform().record_event(self.stream(), event.event()) }
    }

    /// Holds this stream's later work until the event's latest record is done.
    pub(crate) fn follow(&self, event: &OwnedEvent) -> Result<()> {
        // SAFETY: as for `record`.
        unsafe { self.platform().stream_wait_event(self.stream(), event.event()) }
    }

    /// Holds this stream's later work until the other's work so far is done.
    pub(crate) fn follow_stream(&self, other: &Self) -> Result<()> {
        let event = OwnedEvent::new(other.gpu(), EventKind::Polled)?;
        other.record(&event)?;
        self.follow(&event)
    }

    /// Holds this stream's later work until Wharf's async transfers on every other are done. It
    /// touches none of those streams.
    pub(crate) fn follow_all_transfers(&self) -> Result<()> {
        self.runtime.each_stream(|other| match other.tail() {
            Some(tail) if other.id != self.id && !tail.poll()? => self.follow(&tail),
            _ => Ok(()),
        })
    }

    /// This stream's companion on another device.
    fn companion(&self, device: u32) -> Result<Arc<Self>> {
        let mut companions = lock(&self.companions);
        if let Some(found) = companions.iter().find(|it| it.stream().device == device) {
            return Ok(Arc::clone(found));
        }
        let options = StreamOptions { non_blocking: true, ..StreamOptions::default() };
        companions.push(Self::create(&self.runtime, device, &options)?);
        Ok(Arc::clone(&companions[companions.len() - 1]))
    }

    /// Its companions so far.
    pub(crate) fn companions(&self) -> Vec<Arc<Self>> {
        lock(&self.companions).clone()
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        if fork::is_child() {
            return;
        }
        // Whoever wanted to hear of an error has waited already.
        let _ = self.close();
        let mut streams = lock(&self.runtime.streams);
        // A new state may have taken this stream's place by now.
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
