//! Queues, which order transfers, events and the application's own work.

mod batches;
mod casts;
mod conversions;
mod launches;
mod pooled;
mod registry;
mod resources;
mod transfers;

use std::ffi::c_void;
use std::sync::{Arc, Mutex, RwLockReadGuard, Weak};
use std::{fmt, ptr};

use wharf_core::platform::StreamOptions;
use wharf_core::queue::{QueueFlags, QueueOptions};
use wharf_core::{Handle, Result, Status, ensure};

pub use launches::Argument;
pub use pooled::UsedBy;
pub use registry::QueueChange;
pub(crate) use registry::Registry;
use resources::QueueResources;
pub(crate) use transfers::{fill_request, paired, request, request_between};

use crate::api::timer;
use crate::engine::{StreamState, unique_id};
use crate::os::lock;
use crate::submit::{QueueState, QueueStreams, Timing};
use crate::{Device, Event};

/// What an application lends to a queue: a stream, and perhaps library handles.
#[derive(Clone, Copy, Debug)]
pub struct Lent {
    stream: *mut c_void,
    blas: *mut c_void,
    sparse: *mut c_void,
}

impl Lent {
    /// A stream (a `CUstream`), which may be the null stream.
    pub const fn stream(stream: *mut c_void) -> Self {
        Self { stream, blas: ptr::null_mut(), sparse: ptr::null_mut() }
    }

    /// Also a BLAS handle (a `cublasHandle_t`). Null lends none.
    #[must_use]
    pub const fn with_blas(self, blas: *mut c_void) -> Self {
        Self { blas, ..self }
    }

    /// Also a sparse handle (a `cusparseHandle_t`). Null lends none.
    #[must_use]
    pub const fn with_sparse(self, sparse: *mut c_void) -> Self {
        Self { sparse, ..self }
    }
}

/// A queue's state. It does not keep Wharf initialised, so the registry can own one without a
/// cycle.
struct State {
    id: u64,
    /// The options at creation. The current flags are kept with the streams.
    options: QueueOptions,
    // This field is dropped first, so the streams finish their work before its resources are freed.
    queue: QueueState,
    resources: Mutex<QueueResources>,
    /// The registry to notify when the queue is destroyed. It is set once its creation is reported.
    registry: Mutex<Weak<Registry>>,
    /// The owner of a lent stream, which is dropped last.
    #[cfg(feature = "cudarc")]
    stream_owner: std::sync::OnceLock<crate::engine::KeepAlive>,
}

impl State {
    fn new(main: Arc<StreamState>, options: QueueOptions, streams: StreamOptions) -> Result<Self> {
        Ok(Self {
            id: unique_id(),
            options,
            resources: Mutex::new(QueueResources::new(&main)),
            queue: QueueState::new(main, &options, streams)?,
            registry: Mutex::default(),
            #[cfg(feature = "cudarc")]
            stream_owner: Default::default(),
        })
    }

    /// # Safety
    ///
    /// As for [`Device::queue_from_raw`].
    unsafe fn lent(device: &Device, lent: Lent) -> Result<Self> {
        let (runtime, handle) = (device.wharf.runtime(), Handle(lent.stream));
        // SAFETY: the caller vouches for the stream.
        let stream = unsafe { StreamState::lent(runtime, device.index(), handle) }?;
        let state = Self::new(Arc::clone(&stream), QueueOptions::default(), Default::default())?;
        // SAFETY: the caller vouches for the handles.
        unsafe { lock(&state.resources).lend(&stream, [lent.blas, lent.sparse].map(Handle)) }?;
        Ok(state)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        let Ok(streams) = self.queue.streams_for_any_thread() else { return };
        // A caller that wanted the error has already waited.
        let _ = streams.each(StreamState::close);
        if let Some(registry) = lock(&self.registry).upgrade() {
            registry.notify(&streams.main, self.id, false);
        }
    }
}

/// A sequence of work on one device. It runs in order, unless it is made out of order, together
/// with whatever the application puts on the same stream.
///
/// Clones are the same queue, and any thread may use it. Dropping the last one waits for its
/// transfers.
#[derive(Clone)]
pub struct Queue {
    // The state must be dropped before the device, which keeps the runtime alive.
    state: Arc<State>,
    device: Device,
}

/// Creating queues.
impl Device {
    /// A new queue, in order and on a stream of its own.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(&QueueOptions::default())
    }

    /// A new queue with these options.
    pub fn queue_with(&self, options: &QueueOptions) -> Result<Queue> {
        let stream_options = options.stream_options(self.gpu()?.properties.multiprocessors)?;
        self.wharf.queues().register(self, options.flags.contains(QueueFlags::DEFAULT), || {
            let stream = StreamState::create(self.wharf.runtime(), self.index(), &stream_options)?;
            State::new(stream, *options, stream_options)
        })
    }

    /// A queue on the application's stream, with the application's handles if it lends any. Wharf
    /// binds those to the stream, and destroys none of the three.
    ///
    /// # Safety
    ///
    /// The stream and the handles are live and of this device. The handles outlive the queue. The
    /// stream may be destroyed once its work is done and the queue's pooled buffers are gone, after
    /// which the queue is only dropped.
    pub unsafe fn queue_from_raw(&self, lent: Lent) -> Result<Queue> {
        // SAFETY: the caller's contract is the same.
        self.wharf.queues().register(self, false, || unsafe { State::lent(self, lent) })
    }
}

impl Queue {
    /// Keeps the owner of the stream that the queue was made on, for as long as the queue lives.
    #[cfg(feature = "cudarc")]
    pub(crate) fn keep_stream_owner(&self, stream_owner: crate::engine::KeepAlive) {
        self.state.stream_owner.get_or_init(|| stream_owner);
    }

    /// The streams, if this thread may use them.
    pub(crate) fn streams(&self) -> Result<RwLockReadGuard<'_, QueueStreams>> {
        self.state.queue.streams()
    }

    pub(crate) fn state(&self) -> &QueueState {
        &self.state.queue
    }

    /// Refuses `what` if the queue's stream is capturing.
    #[doc(hidden)]
    pub fn refuse_capture(&self, what: &str) -> Result<()> {
        self.streams()?.main.refuse_capture(what)
    }

    /// Waits as dropping the last clone would, and returns the error that a drop cannot. It does
    /// not touch a lent stream.
    #[doc(hidden)]
    pub fn close(&self) -> Result<()> {
        let streams = self.state.queue.streams_for_any_thread()?.clone();
        streams.each(StreamState::close)
    }

    fn trace(&self, call: fmt::Arguments<'_>) {
        self.device.wharf.runtime().log.trace(format_args!("queue {}: {call}", self.id()));
    }

    /// A number that no other queue of this process has had. It is never 0.
    pub fn id(&self) -> u64 {
        self.state.id
    }

    /// The queue's device.
    pub const fn device(&self) -> &Device {
        &self.device
    }

    /// Its options, with the flags as they are now.
    pub fn options(&self) -> Result<QueueOptions> {
        Ok(self.state.options.with_flags(self.streams()?.flags))
    }

    /// Turns `OUT_OF_ORDER`, `PROFILING` or `COPY_ENGINES_ONLY` on or off, and returns the previous
    /// flags. A change of order waits for the queue first.
    pub fn switch_flags(&self, flags: QueueFlags, on: bool) -> Result<QueueFlags> {
        self.state.queue.change(|streams| {
            self.trace(format_args!("switch {flags:?} {}", if on { "on" } else { "off" }));
            let old = streams.flags;
            streams.set_flags(old.switched(flags, on)?).map(|()| old)
        })
    }

    /// Its stream (a `CUstream`). On an out-of-order queue, work on that stream is ordered with the
    /// transfers only by a [`barrier`](Self::barrier).
    pub fn raw_stream(&self) -> Result<*mut c_void> {
        Ok(self.streams()?.main.stream().handle.0)
    }

    /// Waits for the queue's transfers, and moves it and its handles to the application's stream.
    /// A stream that the queue made lives as long as the queue, which can be moved back to it.
    ///
    /// # Safety
    ///
    /// As for the stream of [`Device::queue_from_raw`].
    pub unsafe fn set_raw_stream(&self, stream: *mut c_void) -> Result<()> {
        self.state.queue.change(|streams| {
            self.trace(format_args!("set_stream {stream:p}"));
            // SAFETY: the caller's contract is the same.
            let stream = unsafe {
                StreamState::lent(self.device.wharf.runtime(), self.device.index(), Handle(stream))
            }?;
            streams.each(StreamState::close)?;
            let resources = lock(&self.state.resources);
            resources.bind(&stream).inspect_err(|_| drop(resources.bind(&streams.main)))?;
            streams.main = stream;
            Ok(())
        })
    }

    /// Waits for all the work on the queue, and reports any error of its async transfers.
    pub fn wait(&self) -> Result<()> {
        let streams = self.streams()?.clone();
        self.trace(format_args!("wait"));
        streams.main.runtime.retire_on_error(match streams.main.refuse_capture("a wait") {
            Err(refusal) if refusal.status() == Status::NotSupported => Err(refusal),
            // The caller takes its memory back after any other error, so the wait must still
            // happen.
            asked => asked.and(streams.each(StreamState::synchronize)),
        })
    }

    /// Whether all the work on the queue is done.
    pub fn poll(&self) -> Result<bool> {
        let streams = self.streams()?;
        let done = streams.main.refuse_capture("a poll").and_then(|()| streams.poll());
        streams.main.runtime.retire_on_error(done)
    }

    /// Waits for the queue, and then reads [`micros`](crate::micros).
    pub fn micros(&self) -> Result<f64> {
        self.wait().map(|()| timer::micros())
    }

    /// Records `event` after all the work on the queue so far. The event must belong to the queue's
    /// device.
    pub fn record(&self, event: &Event) -> Result<()> {
        ensure!(event.device == self.device, else InvalidDevice,
            "the event is of device {} and the queue of device {}", event.device.index(),
            self.device.index(); "a queue records only events of its own device and runtime");
        let streams = self.streams()?;
        self.trace(format_args!("record an event"));
        streams.join()?.record(&event.owned)?;
        event.note_record(&streams);
        Ok(())
    }

    /// Makes the queue's later work wait for the event's latest record, which may be on any device.
    /// The host does not block.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        ensure!(event.device.wharf.runtime().id == self.device.wharf.runtime().id,
            else InvalidHandle,
            "the event is of another runtime than the queue");
        let streams = self.streams()?;
        self.trace(format_args!("wait_for event {:p}", event.raw()));
        streams.all().try_for_each(|stream| stream.enqueue_wait(&event.owned))
    }

    /// Makes the queue's later work wait for all its earlier work. An in-order queue does that
    /// anyway.
    pub fn barrier(&self) -> Result<()> {
        let streams = self.streams()?;
        self.trace(format_args!("barrier"));
        streams.join()?;
        streams.fork()
    }

    /// Removes and returns the timing of the oldest profiled transfer, if that transfer has
    /// finished. After a [`wait`](Self::wait), all transfers have finished.
    pub fn next_timing(&self) -> Result<Option<Timing>> {
        drop(self.streams()?);
        lock(&self.state.queue.profile).next()
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Queue {}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("id", &self.id()).field("device", &self.device).finish()
    }
}
