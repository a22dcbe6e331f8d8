//! One real stream, with what Wharf has in flight on it.
//!
//! Queues on the same stream share its lane. A lent stream may be destroyed once its work is done,
//! so whatever happens after the last call on it goes by the lane's own event. `enqueuing` puts
//! async transfers on the lane, and `waits` sees them end.

mod enqueuing;
mod waits;

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use wharf_core::execute::Executor;
use wharf_core::plan::Mode;
use wharf_core::platform::{EventKind, Platform, StreamOptions};
use wharf_core::queue::Owned;
use wharf_core::{Error, Handle, Result, Stream, error};

use super::rooms::Rooms;
use super::{Gpu, OwnedEvent, Runtime, Task, call_back};
use crate::os::{ThreadId, fork, lock};
pub(crate) use enqueuing::Enqueuing;
use enqueuing::InFlight;

/// A stream, and the thread whose stream that is if the handle means another on each.
pub(crate) type StreamKey = (Stream, Option<ThreadId>);

pub(crate) struct StreamState {
    key: StreamKey,
    owned: Owned,
    /// Whether the stream is the null stream, or may synchronise with it.
    blocking: bool,
    /// Recorded behind each async transfer. One that a wait holds is replaced instead, since a wait
    /// whose event moves on with a busy stream would never end.
    tail: Mutex<Option<Arc<OwnedEvent>>>,
    /// Recorded only to give the stream something to do, which an [`EventKind::Polled`] would not.
    probe: OnceLock<OwnedEvent>,
    /// Held while one transfer is enqueued.
    enqueuing: Mutex<InFlight>,
    /// Held by a blocking transfer while it has a ring, so that the stream has one at a time.
    staging_turn: Mutex<()>,
    /// For the tables of blocking batches, and of async ones. Each is held for the whole call.
    table_rooms: [Mutex<Rooms>; 2],
    /// The async tasks that have not been retired, oldest first.
    tasks: Mutex<VecDeque<Weak<Task>>>,
    /// Why tasks were cut short, until a wait reports it.
    failure: Mutex<Option<Error>>,
    /// Whether the next wait has temporaries to free.
    untidy: AtomicBool,
    /// Lanes on other devices, for the parts of a transfer that this lane's device cannot do.
    companions: Mutex<Vec<Arc<StreamState>>>,
    pub(crate) runtime: Arc<Runtime>,
}

impl StreamState {
    /// A lane on a stream of its own.
    pub(crate) fn create(
        runtime: &Arc<Runtime>,
        device: u32,
        options: &StreamOptions,
    ) -> Result<Arc<Self>> {
        let stream = runtime.gpu(device)?.platform.create_stream(device, options)?;
        let lane = Self::new(runtime, (stream, None), Owned::STREAM, !options.non_blocking);
        lock(&runtime.lanes).insert(lane.key, Arc::downgrade(&lane));
        Ok(lane)
    }

    /// The lane of the application's stream.
    ///
    /// # Safety
    ///
    /// The stream is of this device, and is live whenever the lane is given work or waited on.
    pub(crate) unsafe fn lent(
        runtime: &Arc<Runtime>,
        device: u32,
        handle: Handle,
    ) -> Result<Arc<Self>> {
        let per_thread = runtime.gpu(device)?.platform.is_per_thread(handle);
        let key = (Stream { device, handle }, per_thread.then(ThreadId::current));
        let mut lanes = lock(&runtime.lanes);
        Ok(lanes.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lane = Self::new(runtime, key, Owned::empty(), true);
            lanes.insert(key, Arc::downgrade(&lane));
            lane
        }))
    }

    fn new(runtime: &Arc<Runtime>, key: StreamKey, owned: Owned, blocking: bool) -> Arc<Self> {
        Arc::new(Self {
            key,
            owned,
            blocking,
            tail: Mutex::default(),
            probe: OnceLock::new(),
            enqueuing: Mutex::default(),
            staging_turn: Mutex::default(),
            table_rooms: Default::default(),
            tasks: Mutex::default(),
            failure: Mutex::default(),
            untidy: AtomicBool::new(false),
            companions: Mutex::default(),
            runtime: Arc::clone(runtime),
        })
    }

    pub(crate) const fn stream(&self) -> Stream {
        self.key.0
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.runtime.gpus[self.stream().device as usize]
    }

    pub(crate) fn platform(&self) -> &dyn Platform {
        &*self.gpu().platform
    }

    /// An executor whose stream is live for as long as the lane is in use.
    pub(crate) fn executor(&self) -> Executor<'_> {
        Executor {
            driver: self.platform(),
            stream: self.stream(),
            functions: self.gpu().functions(),
        }
    }

    /// Makes the next poll or wait cover the null stream's earlier work. A driver holds only new
    /// work back for that, and calls a stream idle that has none.
    pub(crate) fn meet_null_stream(&self) -> Result<()> {
        if self.stream().handle == Handle::NULL { Ok(()) } else { self.meet_other_streams() }
    }

    /// Gives the stream work that follows the streams that it synchronises with. CUDA reads the
    /// pinned source of a small upload during the call if the stream has no work of its own, even
    /// while one of those has yet to write it.
    pub(crate) fn meet_other_streams(&self) -> Result<()> {
        if self.blocking { self.record(self.probe()?) } else { Ok(()) }
    }

    fn probe(&self) -> Result<&OwnedEvent> {
        match self.probe.get() {
            Some(probe) => Ok(probe),
            None => OwnedEvent::new(self.gpu(), EventKind::Awaited)
                .map(|new| self.probe.get_or_init(|| new)),
        }
    }

    /// The end of the async transfers so far, if there have been any.
    fn tail(&self) -> Option<Arc<OwnedEvent>> {
        lock(&self.tail).clone()
    }

    /// Checks that this thread may use the lane.
    pub(crate) fn admit(&self) -> Result<()> {
        match self.key.1 {
            Some(owner) if owner != ThreadId::current() => {
                Err(error!(InvalidHandle, "the queue has another thread's per-thread stream";
                    "such a queue works only on the thread that made it"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        // SAFETY: the stream is live while the lane is in use.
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

    pub(crate) fn record(&self, marker: &OwnedEvent) -> Result<()> {
        // SAFETY: the stream is live while the lane is in use, and the event while the marker is.
        unsafe { self.platform().record_event(self.stream(), marker.event()) }
    }

    pub(crate) fn follow(&self, marker: &OwnedEvent) -> Result<()> {
        // SAFETY: as for `record`.
        unsafe { self.platform().stream_wait_event(self.stream(), marker.event()) }
    }

    /// Holds this lane's later work until the other's work so far is done.
    pub(crate) fn follow_lane(&self, other: &Self) -> Result<()> {
        let marker = OwnedEvent::new(other.gpu(), EventKind::Polled)?;
        other.record(&marker)?;
        self.follow(&marker)
    }

    /// The same for the other's async transfers alone, without touching its stream.
    pub(super) fn follow_transfers(&self, other: &Self) -> Result<()> {
        match other.tail() {
            Some(tail) if !tail.poll()? => self.follow(&tail),
            _ => Ok(()),
        }
    }

    /// Has the stream call `work` when it gets there. Neither that nor its drop may call the driver.
    pub(crate) fn call_back(&self, work: impl FnOnce(bool) + Send + 'static) -> Result<()> {
        // SAFETY: the stream is live while the lane is in use.
        unsafe { call_back(self.platform(), self.stream(), work) }
    }

    /// This lane's own helper on another device.
    pub(crate) fn companion(&self, device: u32) -> Result<Arc<Self>> {
        let mut companions = lock(&self.companions);
        if let Some(lane) = companions.iter().find(|lane| lane.stream().device == device) {
            return Ok(Arc::clone(lane));
        }
        let options = StreamOptions { non_blocking: true, ..StreamOptions::default() };
        companions.push(Self::create(&self.runtime, device, &options)?);
        Ok(Arc::clone(&companions[companions.len() - 1]))
    }

    /// Its helpers so far.
    pub(crate) fn companions(&self) -> Vec<Arc<Self>> {
        lock(&self.companions).clone()
    }

    pub(crate) fn staging_turn(&self) -> MutexGuard<'_, ()> {
        lock(&self.staging_turn)
    }

    pub(crate) fn table_rooms(&self, mode: Mode) -> MutexGuard<'_, Rooms> {
        lock(&self.table_rooms[usize::from(mode != Mode::Blocking)])
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        if fork::is_child() {
            return;
        }
        // Whoever wanted to hear of an error has waited already.
        let _ = self.conclude();
        let mut lanes = lock(&self.runtime.lanes);
        // A new lane may have taken this stream's place by now.
        if lanes.get(&self.key).is_some_and(|lane| lane.strong_count() == 0) {
            lanes.remove(&self.key);
        }
        drop(lanes);
        if self.owned.contains(Owned::STREAM) {
            // SAFETY: `create` made the stream, and this was its only lane.
            let _ = unsafe { self.platform().destroy_stream(self.stream()) };
        }
    }
}
