//! Points in a queue that the host and other queues can wait for.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{fmt, mem};

use wharf_core::platform::EventKind;
use wharf_core::{Handle, Result, ensure};

use crate::Device;
use crate::engine::{OwnedEvent, StreamState, visit_all};
use crate::os::lock;
use crate::submit::QueueStreams;

/// A point in a queue's work, set by [`Queue::record`](crate::Queue::record).
///
/// An event that was never recorded is complete. A wait uses the latest record at the time of the
/// call.
pub struct Event {
    pub(crate) owned: OwnedEvent,
    /// Whether the event has timing, and whether it has been recorded. For a lent event only the
    /// driver knows, so both are set.
    timed: bool,
    recorded: AtomicBool,
    record: Mutex<Record>,
    pub(crate) device: Device,
}

/// The streams that a wait must check, from the queue that recorded the event last.
#[derive(Default)]
struct Record {
    /// Streams on other devices that have done transfers for that queue. The driver does not report
    /// their failures through the event.
    peer_streams: Vec<Arc<StreamState>>,
    /// That queue's streams that have temporaries to free.
    with_temporaries: Vec<Weak<StreamState>>,
}

/// Creating events.
impl Device {
    /// A new event without timing, which is the cheaper kind.
    pub fn event(&self) -> Result<Event> {
        Ok(Event::new(self, OwnedEvent::new(self.gpu()?, EventKind::Awaited)?))
    }

    /// A new event with timing.
    pub fn timed_event(&self) -> Result<Event> {
        let owned = OwnedEvent::new(self.gpu()?, EventKind::Timed)?;
        Ok(Event { timed: true, ..Event::new(self, owned) })
    }

    /// The application's event (a `CUevent`), which Wharf does not destroy.
    ///
    /// # Safety
    ///
    /// The event is of this device, and outlives the result.
    pub unsafe fn event_from_raw(&self, event: *mut c_void) -> Result<Event> {
        ensure!(!event.is_null(), else InvalidHandle, "the lent event is null");
        let event = wharf_core::Event { device: self.index(), handle: Handle(event) };
        // SAFETY: the caller's contract is the same.
        let owned = unsafe { OwnedEvent::lent(self.gpu()?, event) };
        Ok(Event { timed: true, recorded: true.into(), ..Event::new(self, owned) })
    }
}

impl Event {
    fn new(device: &Device, owned: OwnedEvent) -> Self {
        let (recorded, record) = Default::default();
        Self { owned, timed: false, recorded, record, device: device.clone() }
    }

    pub(crate) fn note_record(&self, streams: &QueueStreams) {
        self.recorded.store(true, Relaxed);
        let peer_streams = streams.all().flat_map(|stream| stream.peer_streams()).collect();
        let with_temporaries =
            streams.all().filter(|it| it.holds_temporaries()).map(Arc::downgrade).collect();
        // Dropping a stream waits for it, so the earlier record is dropped after the lock is
        // released.
        let _earlier =
            mem::replace(&mut *lock(&self.record), Record { peer_streams, with_temporaries });
    }

    /// Returns the driver's result, or an error if another device failed during the recorded work.
    fn check_result<T>(&self, own: Result<T>) -> Result<T> {
        let peer_streams = lock(&self.record).peer_streams.clone();
        let others = visit_all(peer_streams, |it| it.check_as_peer());
        self.device.wharf.runtime().retire_on_error(own.and_then(|value| others.map(|()| value)))
    }

    /// The device whose queues can record it.
    pub const fn device(&self) -> &Device {
        &self.device
    }

    /// The driver's event (a `CUevent`).
    pub fn raw(&self) -> *mut c_void {
        self.owned.event().handle.0
    }

    /// Whether the work before the latest record is done.
    pub fn poll(&self) -> Result<bool> {
        self.device.gpu()?;
        self.check_result(self.owned.poll())
    }

    /// Waits for the work before the latest record.
    pub fn wait(&self) -> Result<()> {
        self.device.gpu()?;
        let runtime = self.device.wharf.runtime();
        runtime.log.trace(format_args!("wait for event {:p}", self.raw()));
        self.check_result(self.owned.wait())?;
        let with_temporaries = lock(&self.record).with_temporaries.clone();
        with_temporaries
            .iter()
            .filter_map(Weak::upgrade)
            .try_for_each(|stream| stream.release_finished())
    }

    /// The device's time from `start` to this event, after waiting for both. Both must be timed
    /// events of one device that have been recorded. If this event came first, the time is 0.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        for (name, event) in [("start", start), ("end", self)] {
            let lack = if event.timed { "was never recorded" } else { "keeps no time" };
            ensure!(event.timed && event.recorded.load(Relaxed), else InvalidValue,
                "the {name} event {lack}";
                "elapsed time needs two timed events that have been recorded");
        }
        ensure!(start.device == self.device, else InvalidDevice,
            "the events are of devices {} and {}", start.device.index(), self.device.index();
            "elapsed time needs two events of one device");
        start.wait().and_then(|()| self.wait())?;
        Ok(Duration::from_secs_f64(start.owned.micros_until(&self.owned)?.max(0.0) / 1e6))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("device", &self.device.index())
            .field("raw", &self.raw())
            .finish()
    }
}
