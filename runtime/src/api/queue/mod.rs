//! Queues: where transfers, events and the application's own work take their turns.

mod batches;
mod conversions;
mod lanes;
mod launches;
mod parts;
mod pooled;
mod profile;
mod registry;
mod transfers;

use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, Weak};
use std::{fmt, ptr};

use wharf_core::platform::{Library, StreamOptions};
use wharf_core::queue::{QueueFlags, QueueOptions};
use wharf_core::{Handle, Result, Status, error};

use lanes::Lanes;
pub use launches::Argument;
use parts::Parts;
pub(crate) use pooled::Users;
use profile::Profile;
pub use profile::Timing;
pub use registry::QueueChange;
pub(crate) use registry::Registry;
pub(crate) use transfers::{Completion, pair, request};

use crate::api::timer;
use crate::engine::{StreamState, unique_id};
use crate::os::{fork, lock};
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

/// A queue without its hold on the runtime, so that the runtime's registry can keep one.
struct State {
    id: u64,
    /// As they were given. The flags of the moment are with the lanes.
    options: QueueOptions,
    // The lanes wait for their work before the parts that it may use are freed.
    lanes: RwLock<Lanes>,
    parts: Mutex<Parts>,
    profile: Mutex<Profile>,
    /// Where to announce the queue's end, once its start has been announced.
    registry: Mutex<Weak<Registry>>,
    /// The owner of a lent stream, which goes last.
    #[cfg(feature = "cudarc")]
    lender: std::sync::OnceLock<crate::engine::KeepAlive>,
}

impl State {
    fn new(main: Arc<StreamState>, options: QueueOptions, streams: StreamOptions) -> Result<Self> {
        Ok(Self {
            id: unique_id(),
            options,
            parts: Mutex::new(Parts::new(&main)),
            lanes: RwLock::new(Lanes::new(main, options.implied_flags(), streams)?),
            profile: Mutex::default(),
            registry: Mutex::default(),
            #[cfg(feature = "cudarc")]
            lender: Default::default(),
        })
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if fork::is_child() {
            return;
        }
        let lanes = self.lanes.get_mut().unwrap_or_else(PoisonError::into_inner);
        // Whoever wanted to hear of an error has waited already.
        let _ = lanes.drain();
        if let Some(registry) = lock(&self.registry).upgrade() {
            registry.announce(&lanes.main, self.id, false);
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
    // The state goes before the device's hold on the runtime.
    state: Arc<State>,
    device: Device,
}

impl Queue {
    pub(crate) fn create(device: &Device, options: &QueueOptions) -> Result<Self> {
        let streams = options.stream_options(device.gpu()?.properties.multiprocessors)?;
        let make = || {
            let lane = StreamState::create(device.wharf.runtime(), device.index(), &streams)?;
            State::new(lane, *options, streams)
        };
        device.wharf.queues().admit(device, options.flags.contains(QueueFlags::DEFAULT), make)
    }

    /// # Safety
    ///
    /// As for [`Device::queue_from_raw`].
    pub(crate) unsafe fn from_lent(device: &Device, lent: Lent) -> Result<Self> {
        device.wharf.queues().admit(device, false, || {
            // SAFETY: the caller vouches for the stream.
            let lane = unsafe {
                StreamState::lent(device.wharf.runtime(), device.index(), Handle(lent.stream))
            }?;
            let state =
                State::new(Arc::clone(&lane), QueueOptions::default(), StreamOptions::default())?;
            for (library, handle) in [(Library::Blas, lent.blas), (Library::Sparse, lent.sparse)] {
                if !handle.is_null() {
                    // SAFETY: the caller vouches for the handles.
                    unsafe { lock(&state.parts).lend_handle(&lane, library, Handle(handle)) }?;
                }
            }
            Ok(state)
        })
    }

    /// Keeps the owner of the stream that the queue was made on, for as long as the queue lives.
    #[cfg(feature = "cudarc")]
    pub(crate) fn keep(&self, lender: crate::engine::KeepAlive) {
        self.state.lender.get_or_init(|| lender);
    }

    /// The lanes, if this thread may use them.
    fn lanes(&self) -> Result<RwLockReadGuard<'_, Lanes>> {
        fork::check()?;
        let lanes = self.state.lanes.read().unwrap_or_else(PoisonError::into_inner);
        lanes.main.admit()?;
        Ok(lanes)
    }

    /// Changes the lanes, with no call under way on them.
    fn change_lanes<T>(&self, change: impl FnOnce(&mut Lanes) -> Result<T>) -> Result<T> {
        fork::check()?;
        let mut lanes = self.state.lanes.write().unwrap_or_else(PoisonError::into_inner);
        lanes.main.admit()?;
        change(&mut lanes)
    }

    /// The main lane, once it follows all the queue's work so far.
    fn joined(&self, what: &str) -> Result<Arc<StreamState>> {
        let lanes = self.lanes()?;
        self.trace(format_args!("{what}"));
        lanes.join().cloned()
    }

    pub(crate) fn conclude(&self) -> Result<()> {
        fork::check()?;
        let lanes = self.state.lanes.read().unwrap_or_else(PoisonError::into_inner).clone();
        lanes.drain()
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
        Ok(self.state.options.with_flags(self.lanes()?.flags))
    }

    /// Turns `OUT_OF_ORDER` or `PROFILING` on or off, and gives the flags as they were. A change
    /// of order waits for the queue first.
    pub fn switch_flags(&self, flags: QueueFlags, on: bool) -> Result<QueueFlags> {
        self.change_lanes(|lanes| {
            self.trace(format_args!("switch {flags:?} {}", if on { "on" } else { "off" }));
            let old = lanes.flags;
            lanes.set_flags(old.switched(flags, on)?).map(|()| old)
        })
    }

    /// Its stream (a `CUstream`). On an out-of-order queue, work on that stream is ordered with the
    /// transfers only by a [`barrier`](Self::barrier).
    pub fn raw_stream(&self) -> Result<*mut c_void> {
        Ok(self.lanes()?.main.stream().handle.0)
    }

    /// Waits for the queue's transfers, and moves it and its handles to the application's stream.
    /// A stream that the queue made lives as long as the queue, which can be moved back to it.
    ///
    /// # Safety
    ///
    /// As for the stream of [`Device::queue_from_raw`].
    pub unsafe fn set_raw_stream(&self, stream: *mut c_void) -> Result<()> {
        self.change_lanes(|lanes| {
            self.trace(format_args!("set_stream {stream:p}"));
            // SAFETY: the caller's contract is the same.
            let lane = unsafe {
                StreamState::lent(self.device.wharf.runtime(), self.device.index(), Handle(stream))
            }?;
            lanes.drain()?;
            let parts = lock(&self.state.parts);
            parts.bind(&lane).inspect_err(|_| drop(parts.bind(&lanes.main)))?;
            lanes.main = lane;
            Ok(())
        })
    }

    /// Waits for all the work on the queue, and reports any error of its async transfers.
    pub fn wait(&self) -> Result<()> {
        let lanes = self.lanes()?.clone();
        self.trace(format_args!("wait"));
        lanes.main.runtime.waited(match lanes.main.refuse_capture("a wait") {
            Err(refusal) if refusal.status() == Status::NotSupported => Err(refusal),
            // The caller takes its memory back after any other error, so the wait must still happen.
            asked => asked.and(lanes.finish()),
        })
    }

    /// Whether all the work on the queue is done.
    pub fn poll(&self) -> Result<bool> {
        let lanes = self.lanes()?;
        lanes.main.runtime.waited(lanes.main.refuse_capture("a poll").and_then(|()| lanes.poll()))
    }

    /// Waits for the queue, and then reads [`micros`](crate::micros).
    pub fn micros(&self) -> Result<f64> {
        self.wait().map(|()| timer::micros())
    }

    /// Makes `event` stand for all the work on the queue so far. It must be of the queue's device.
    pub fn record(&self, event: &Event) -> Result<()> {
        if event.device != self.device {
            return Err(
                error!(InvalidDevice, "the event is of device {} and the queue of device {}", event.device.index(), self.device.index();
                "a queue records only events of its own device and runtime"),
            );
        }
        self.joined("record an event")?.record(&event.marker)?;
        event.note_record(self.lanes()?.all().flat_map(|lane| lane.companions()).collect());
        Ok(())
    }

    /// Holds the queue's later work until the event's latest record, on any device, is done. The
    /// host does not wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        if event.device.wharf.runtime().id != self.device.wharf.runtime().id {
            return Err(error!(InvalidHandle, "the event is of another runtime than the queue"));
        }
        let lanes = self.lanes()?;
        self.trace(format_args!("wait_for event {:p}", event.raw()));
        lanes.all().try_for_each(|lane| lane.follow(&event.marker))
    }

    /// Holds the queue's later work until all its work so far is done. An in-order queue does that
    /// anyway.
    pub fn barrier(&self) -> Result<()> {
        let lanes = self.lanes()?;
        self.trace(format_args!("barrier"));
        lanes.join()?;
        lanes.fork()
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
