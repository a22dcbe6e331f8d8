//! RAII wrappers for the driver's objects.
//!
//! Their destructors report no errors. A release fails only if the device has failed, which every
//! wait reports, or at exit, when the driver has shut down first.

use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use wharf_core::platform::{EventKind, Heap, Platform};
use wharf_core::{Callback, Event, Result, Stream};

use super::Gpu;
use crate::os::heap::HeapBlock;
use crate::os::{Backoff, fork};

/// The alignment of a driver's allocations. Wharf's own pageable allocations match it.
const ALIGNMENT: usize = 256;

/// An event that Wharf created, or that the application lent to Wharf.
pub(crate) struct OwnedEvent {
    platform: Arc<dyn Platform>,
    event: Event,
    /// `None` if the event is lent.
    pub(super) kind: Option<EventKind>,
    spin_for: Duration,
}

impl OwnedEvent {
    pub(crate) fn new(gpu: &Gpu, kind: EventKind) -> Result<Self> {
        let event = gpu.platform.create_event(gpu.index, kind)?;
        Ok(Self {
            platform: Arc::clone(&gpu.platform),
            event,
            kind: Some(kind),
            spin_for: gpu.spin_for,
        })
    }

    /// # Safety
    ///
    /// The event belongs to this device, and outlives the returned value.
    pub(crate) unsafe fn lent(gpu: &Gpu, event: Event) -> Self {
        Self { platform: Arc::clone(&gpu.platform), event, kind: None, spin_for: gpu.spin_for }
    }

    pub(crate) const fn event(&self) -> Event {
        self.event
    }

    pub(crate) fn poll(&self) -> Result<bool> {
        // SAFETY: the event lives as long as `self`.
        unsafe { self.platform.poll_event(self.event) }
    }

    /// Spins for a while, then blocks in the driver. A polled event cannot wake the thread, so for
    /// that kind the thread sleeps between polls instead.
    pub(crate) fn wait(&self) -> Result<()> {
        let (wakes, mut backoff) =
            (self.kind != Some(EventKind::Polled), Backoff::new(self.spin_for));
        let polled = loop {
            match self.poll() {
                Ok(true) => return Ok(()),
                Ok(false) if !wakes => backoff.pause(),
                Ok(false) if backoff.spin() => {}
                other => break other,
            }
        };
        // A failed poll does not prove that the work has stopped, but a failed wait does.
        polled.and(self.wait_in_driver())
    }

    pub(crate) fn wait_in_driver(&self) -> Result<()> {
        // SAFETY: the event lives as long as `self`.
        unsafe { self.platform.wait_event(self.event) }
    }

    /// Microseconds from this event to `end`. Both must be timed, recorded and complete.
    pub(crate) fn micros_until(&self, end: &Self) -> Result<f64> {
        // SAFETY: both events live as long as their owners.
        unsafe { self.platform.elapsed_micros(self.event, end.event) }
    }
}

impl Drop for OwnedEvent {
    fn drop(&mut self) {
        if self.kind.is_some() && !fork::is_child() {
            // SAFETY: `new` made the event, and only `self` had it.
            let _ = unsafe { self.platform.destroy_event(self.event) };
        }
    }
}

/// Memory for Wharf's own use. Its owner must wait for all work that uses it before dropping it.
pub(crate) struct Allocation {
    start: NonNull<u8>,
    bytes: usize,
    source: Source,
}

enum Source {
    Driver(Arc<dyn Platform>, u32, Heap),
    Heap(#[expect(dead_code, reason = "it is held for its drop")] HeapBlock),
}

// SAFETY: an allocation owns its memory, and exposes only the address.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// Allocates from a heap. If device memory runs out, trims the device's pool and retries.
    pub(crate) fn new(gpu: &Gpu, heap: Heap, bytes: usize) -> Result<Self> {
        let allocate = || Self::without_trim(gpu, heap, bytes);
        if heap == Heap::Device { gpu.pool.retry_after_trim(allocate) } else { allocate() }
    }

    /// Allocates from `heap`, or allocates pageable memory if `heap` is `None`.
    pub(super) fn of_kind(gpu: &Gpu, heap: Option<Heap>, bytes: usize) -> Result<Self> {
        heap.map_or_else(|| Self::pageable(bytes), |heap| Self::new(gpu, heap, bytes))
    }

    /// Allocates without trimming the pool, since the caller may hold the pool's lock.
    pub(super) fn without_trim(gpu: &Gpu, heap: Heap, bytes: usize) -> Result<Self> {
        let start = gpu.platform.allocate(gpu.index, heap, bytes)?;
        Ok(Self {
            start,
            bytes,
            source: Source::Driver(Arc::clone(&gpu.platform), gpu.index, heap),
        })
    }

    pub(crate) fn pageable(bytes: usize) -> Result<Self> {
        let block = HeapBlock::new(bytes, ALIGNMENT)?;
        Ok(Self { start: block.start(), bytes, source: Source::Heap(block) })
    }

    pub(crate) const fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub(crate) const fn bytes(&self) -> usize {
        self.bytes
    }

    /// The heap that the memory came from, or `None` if the memory is pageable.
    pub(crate) const fn heap(&self) -> Option<Heap> {
        if let Source::Driver(_, _, heap) = self.source { Some(heap) } else { None }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Source::Driver(platform, device, heap) = &self.source
            && !fork::is_child()
        {
            // SAFETY: the memory came from this heap, and its owner has waited for its work.
            let _ = unsafe { platform.free(*device, *heap, self.start) };
        }
    }
}

/// Enqueues `work` as a host callback. Its argument says whether the stream's earlier work
/// succeeded. Neither `work` nor its destructor may call the driver.
///
/// # Safety
///
/// The stream is live.
pub(crate) unsafe fn call_back<F: FnOnce(bool) + Send + 'static>(
    platform: &dyn Platform,
    stream: Stream,
    work: F,
) -> Result<()> {
    unsafe fn run<F: FnOnce(bool)>(data: *const (), succeeded: bool) {
        // SAFETY: `data` is the box created below, and a driver runs a callback once.
        let work = unsafe { Box::from_raw(data.cast::<F>().cast_mut()) };
        // A panic must not unwind into the driver.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| work(succeeded)));
    }
    let data = Box::into_raw(Box::new(work));
    let callback = Callback { run: run::<F>, data: data.cast_const().cast() };
    // SAFETY: the caller vouches for the stream, and `work` is `Send`.
    unsafe { platform.call_back(stream, callback) }.inspect_err(|_| {
        // SAFETY: a failed call has enqueued nothing, so this function still owns the box.
        drop(unsafe { Box::from_raw(data) });
    })
}
