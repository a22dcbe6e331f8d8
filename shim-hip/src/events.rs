//! Records events, and waits for them without touching the stream of their latest record.
//!
//! A HIP event keeps a raw pointer to that stream. `hipEventQuery` and `hipEventSynchronize` follow
//! the pointer even after the stream is destroyed, and ROCm 6 then invalidates any capture that the
//! stream has begun since. `hipEventElapsedTime` also says whether a timed event is done, and does
//! not look at its stream. So every event that Wharf creates is timed, and a wait polls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use wharf_core::platform::{Devices, Streams};
use wharf_core::{Callback, Driver, Event, Result, Stream};
use wharf_shim::lock;

use crate::Hip;

/// A wait sleeps for a sixteenth of its time so far, and for at most this long.
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// The events that threads are waiting for, each with a flag that ends the wait.
#[derive(Debug, Default)]
pub(crate) struct Waiters(Mutex<Vec<(Event, Arc<AtomicBool>)>>);

impl Hip {
    /// Records an event. A poll sees only the latest record, so a wait could go on for as long as
    /// other threads record its event again. A callback behind such a record ends the wait.
    ///
    /// # Safety
    ///
    /// Both are live, and of the same device.
    pub(crate) unsafe fn record(&self, stream: Stream, event: Event) -> Result<()> {
        unsafe fn set_flag(flag: *const (), _succeeded: bool) {
            // SAFETY: the pointer is from `Arc::into_raw` below, and a callback runs once.
            unsafe { Arc::from_raw(flag.cast::<AtomicBool>()) }.store(true, Ordering::Release);
        }
        // SAFETY: the caller vouches for both.
        self.within(stream.device, |api| unsafe {
            api.hipEventRecord(event.handle.0, stream.handle.0).check()
        })?;
        let waiting = |waiter: &&(Event, _)| waiter.0 == event;
        let waiters: Vec<_> = lock(&self.waiters.0).iter().filter(waiting).cloned().collect();
        for (_, flag) in waiters {
            let callback = Callback { run: set_flag, data: Arc::into_raw(flag).cast() };
            // SAFETY: the caller vouches for the stream. An enqueued callback owns the flag.
            // Without the callback, the waiter goes on polling.
            unsafe {
                if self.is_capturing(stream) != Ok(false)
                    || self.call_back(stream, callback).is_err()
                {
                    drop(Arc::from_raw(callback.data.cast::<AtomicBool>()));
                }
            }
        }
        Ok(())
    }

    /// Waits for the event's latest record, or for one that another thread makes meanwhile.
    ///
    /// # Safety
    ///
    /// The event is live.
    pub(crate) unsafe fn synchronize(&self, event: Event) -> Result<()> {
        let (flag, start) = (Arc::new(AtomicBool::new(false)), Instant::now());
        lock(&self.waiters.0).push((event, Arc::clone(&flag)));
        let result = loop {
            let ended = flag.load(Ordering::Acquire);
            // SAFETY: the caller vouches for the event.
            match unsafe { self.poll_event(event) } {
                Ok(false) if !ended => thread::sleep(LONGEST_SLEEP.min(start.elapsed() / 16)),
                result => break result.map(drop),
            }
        };
        lock(&self.waiters.0).retain(|waiter| !Arc::ptr_eq(&waiter.1, &flag));
        // A wait that fails must still have waited.
        result.inspect_err(|_| drop(self.wait_device(event.device)))
    }
}
