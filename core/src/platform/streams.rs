//! Creates and queries streams and events.

use crate::{Event, Handle, Result, Stream};

/// The priority of a queue's work when several queues compete for a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Priority {
    /// The driver's default.
    #[default]
    Normal = 0,
    /// Half-way between the default and the highest. HIP lacks this level, and uses `Normal`.
    Medium = 1,
    /// The driver's highest.
    High = 2,
}

impl Priority {
    /// The driver's number for this priority, given its number for the highest. The default is 0.
    #[doc(hidden)]
    pub const fn number(self, highest: i32) -> i32 {
        match self {
            Self::Normal => 0,
            Self::Medium => highest / 2,
            Self::High => highest,
        }
    }
}

/// The options of a new stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamOptions {
    /// The stream's priority.
    pub priority: Priority,
    /// Whether the stream ignores the null stream. If not, each waits for the other's earlier work.
    pub non_blocking: bool,
    /// The number of multiprocessors that the stream's kernels are confined to, which the driver
    /// may round up. A driver that cannot confine kernels returns `NotSupported`.
    pub compute_units: Option<u32>,
}

/// What an event is for. Recording each kind delays the stream more than the kind before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// For polling and for stream waits. A host wait may spin. The event is ordered after all of
    /// its stream's work, but CUDA enqueues no work for it, so an idle stream still polls as idle.
    Polled,
    /// For host waits that sleep. The device raises an interrupt after each record.
    Awaited,
    /// Like `Awaited`, with a timestamp.
    Timed,
}

/// A back end's streams and events.
///
/// # Safety
///
/// Waits and polls give the guarantees that [`Driver`](crate::Driver) states for them.
pub unsafe trait Streams {
    /// Creates a stream.
    fn create_stream(&self, device: u32, options: &StreamOptions) -> Result<Stream>;

    /// Destroys a stream.
    ///
    /// # Safety
    ///
    /// `create_stream` returned the stream, and it is not used again.
    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()>;

    /// Whether the handle names a different stream on each thread.
    fn is_per_thread(&self, handle: Handle) -> bool;

    /// The calling thread's device, if the application has opened it and both the thread and the
    /// stream use its primary context. This opens no device.
    ///
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn shared_device(&self, _stream: Handle) -> Result<Option<u32>> {
        Ok(None)
    }

    /// From now on, holds no reference to a device's context. The caller then uses a device only
    /// while [`shared_device`](Self::shared_device) names it.
    fn borrow_contexts(&self) {}

    /// Whether the stream has done all its work.
    ///
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn poll_stream(&self, stream: Stream) -> Result<bool>;

    /// The same, for a wait that spins. A back end may poll a few times before it answers no, so as
    /// to notice the end sooner.
    ///
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn spin_on_stream(&self, stream: Stream) -> Result<bool> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.poll_stream(stream) }
    }

    /// Whether work on the stream would be captured into a graph, or would invalidate a capture.
    ///
    /// # Safety
    ///
    /// The stream is live.
    unsafe fn is_capturing(&self, stream: Stream) -> Result<bool>;

    /// Creates an event. It stays usable after the stream of its latest record is destroyed.
    fn create_event(&self, device: u32, kind: EventKind) -> Result<Event>;

    /// Destroys an event. Stream waits that were already enqueued for it still take effect.
    ///
    /// # Safety
    ///
    /// `create_event` returned the event, and it is not used again.
    unsafe fn destroy_event(&self, event: Event) -> Result<()>;

    /// Waits for the work of the event's latest record, if there was one.
    ///
    /// # Safety
    ///
    /// The event is live.
    unsafe fn wait_event(&self, event: Event) -> Result<()>;

    /// Microseconds from `start` to `end`, which are timed events of one device, recorded and done.
    ///
    /// # Safety
    ///
    /// Both are live.
    unsafe fn elapsed_micros(&self, start: Event, end: Event) -> Result<f64>;
}
