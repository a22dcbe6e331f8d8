//! Creates and queries streams and events.

use std::ptr;

use wharf_core::platform::{EventKind, StreamOptions, Streams};
use wharf_core::{Event, Handle, Result, Stream};

use crate::api::{self, Api, hipStream_t};
use crate::{Hip, partitions};

// SAFETY: waits and polls report the runtime's own answers, in relaxed capture mode so that a
// capture cannot fail them. Events release to the whole system.
unsafe impl Streams for Hip {
    fn create_stream(&self, device: u32, options: &StreamOptions) -> Result<Stream> {
        let handle = self.relaxed(device, |api| match options.compute_units {
            Some(units) => partitions::create_stream(api, units),
            None => create_with_priority(api, options),
        })?;
        Ok(Stream { device, handle: Handle(handle) })
    }

    unsafe fn destroy_stream(&self, Stream { device, handle }: Stream) -> Result<()> {
        // SAFETY: the caller vouches that the stream is ours and is not used again.
        self.destroying(device, |api| unsafe { api.hipStreamDestroy(handle.0) }.check_destroyed())
    }

    fn is_per_thread(&self, handle: Handle) -> bool {
        handle.0.addr() == api::hipStreamPerThread
    }

    unsafe fn shared_device(&self, stream: Handle) -> Result<Option<u32>> {
        let current = self.current()?;
        let shared = match stream.0.addr() {
            0 => true,
            // The runtime would dereference these handles of built-in streams.
            1..=api::hipStreamPerThread => false,
            // SAFETY: the caller vouches for the stream.
            _ => current == unsafe { (self.api.hipGetStreamDeviceId)(stream.0) },
        };
        Ok(shared.then_some(current.cast_unsigned()))
    }

    unsafe fn poll_stream(&self, Stream { device, handle }: Stream) -> Result<bool> {
        // SAFETY: the caller vouches for the stream.
        self.relaxed(device, |api| unsafe { api.hipStreamQuery(handle.0) }.done())
    }

    unsafe fn is_capturing(&self, Stream { device, handle }: Stream) -> Result<bool> {
        self.within(device, |api| {
            let mut status = api::hipStreamCaptureStatusNone;
            // SAFETY: the caller vouches for the stream, and `status` is writable.
            let reply = unsafe { api.hipStreamIsCapturing(handle.0, &mut status) };
            // The null stream gets this reply while a blocking stream is capturing.
            Ok(reply.is(&[api::hipErrorStreamCaptureImplicit])
                || reply.check().map(|()| status != api::hipStreamCaptureStatusNone)?)
        })
    }

    fn create_event(&self, device: u32, kind: EventKind) -> Result<Event> {
        // The application's pinned memory need not be coherent. The host then sees a device's
        // writes to it only after a release to the system.
        let mut flags = api::hipEventReleaseToSystem;
        // Every kind is timed, as `events` needs. HIP takes the time of every record anyway.
        if kind != EventKind::Polled {
            flags |= api::hipEventBlockingSync;
        }
        let mut handle = Handle::NULL;
        // SAFETY: `handle` is writable.
        self.relaxed(device, |api| unsafe {
            api.hipEventCreateWithFlags(&mut handle.0, flags).check()
        })?;
        Ok(Event { device, handle })
    }

    unsafe fn destroy_event(&self, Event { device, handle }: Event) -> Result<()> {
        // SAFETY: the caller vouches that the event is ours and is not used again.
        self.destroying(device, |api| unsafe { api.hipEventDestroy(handle.0) }.check_destroyed())
    }

    unsafe fn wait_event(&self, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for the event.
        unsafe { self.synchronize(event) }
    }

    unsafe fn elapsed_micros(&self, start: Event, end: Event) -> Result<f64> {
        self.relaxed(start.device, |api| {
            let mut millis = 0.0;
            // SAFETY: the caller vouches for both events, and `millis` is writable.
            unsafe { api.hipEventElapsedTime(&mut millis, start.handle.0, end.handle.0) }
                .check()?;
            Ok(f64::from(millis) * 1000.0)
        })
    }
}

fn create_with_priority(api: &Api, options: &StreamOptions) -> Result<hipStream_t> {
    let flags =
        if options.non_blocking { api::hipStreamNonBlocking } else { api::hipStreamDefault };
    let (mut stream, mut lowest, mut highest) = (ptr::null_mut(), 0, 0);
    // SAFETY: every result has a writable place.
    unsafe {
        api.hipDeviceGetStreamPriorityRange(&mut lowest, &mut highest).check()?;
        api.hipStreamCreateWithPriority(&mut stream, flags, options.priority.number(highest))
            .check()?;
    }
    Ok(stream)
}
