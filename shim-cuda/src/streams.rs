//! Creates and queries streams and events.

use std::ptr;

use wharf_core::platform::{Devices, EventKind, StreamOptions, Streams};
use wharf_core::{Event, Handle, Result, Stream};

use crate::context::Device;
use crate::sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
use crate::sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
use crate::sys::CUstream_flags::{CU_STREAM_DEFAULT, CU_STREAM_NON_BLOCKING};
use crate::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use crate::{Cuda, partitions};

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD: usize = 2;

// SAFETY: waits and polls are the driver's own, in relaxed mode so that no capture fails them.
unsafe impl Streams for Cuda {
    fn create_stream(&self, device: u32, options: &StreamOptions) -> Result<Stream> {
        let id = self.device(device)?.id;
        let handle = self.relaxed(device, |api| {
            let (mut lowest, mut highest) = (0, 0);
            // SAFETY: both places are writable.
            unsafe { api.cuCtxGetStreamPriorityRange(&mut lowest, &mut highest) }.check()?;
            let priority = options.priority.number(highest);
            if let Some(units) = options.compute_units {
                return partitions::create_stream(api, id, units, priority);
            }
            let flags =
                if options.non_blocking { CU_STREAM_NON_BLOCKING } else { CU_STREAM_DEFAULT };
            let mut stream = ptr::null_mut();
            // SAFETY: `stream` is writable.
            unsafe { api.cuStreamCreateWithPriority(&mut stream, flags as u32, priority) }
                .check()?;
            Ok(stream)
        })?;
        Ok(Stream { device, handle: Handle(handle) })
    }

    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches that the stream is ours and is not used again, and no other
        // stream has its green context.
        self.destroying(stream.device, |api| unsafe {
            match partitions::green_context(api, stream.handle.0) {
                Some(green_ctx) => partitions::destroy_stream(api, green_ctx, stream.handle.0),
                None => api.cuStreamDestroy_v2(stream.handle.0).check_destroyed(),
            }
        })
    }

    fn is_per_thread(&self, handle: Handle) -> bool {
        handle.0.addr() == PER_THREAD
    }

    unsafe fn shared_device(&self, stream: Handle) -> Result<Option<u32>> {
        let (current, device) = (self.current_context()?, self.current_device()?);
        if !self.is_open(device)? || current != self.primary_context(device)? {
            return Ok(None);
        }
        let mut owner = current;
        if stream != Handle::NULL {
            // SAFETY: the caller vouches for the stream, and `owner` is writable.
            unsafe { self.api.cuStreamGetCtx(stream.0, &mut owner) }.check()?;
        }
        Ok((owner == current).then_some(device))
    }

    fn borrow_contexts(&self) {
        self.devices.iter().for_each(Device::borrow_context);
    }

    unsafe fn poll_stream(&self, stream: Stream) -> Result<bool> {
        // SAFETY: the caller vouches for the stream.
        self.relaxed(stream.device, |api| unsafe { api.cuStreamQuery(stream.handle.0).done() })
    }

    unsafe fn spin_on_stream(&self, stream: Stream) -> Result<bool> {
        const POLLS: usize = 32;
        self.relaxed(stream.device, |api| {
            // SAFETY: the caller vouches for the stream.
            let mut polls =
                (0..POLLS).map(|_| unsafe { api.cuStreamQuery(stream.handle.0).done() });
            polls.find(|done| !matches!(done, Ok(false))).unwrap_or(Ok(false))
        })
    }

    unsafe fn is_capturing(&self, stream: Stream) -> Result<bool> {
        self.within(stream.device, |api| {
            let mut status = 0;
            // SAFETY: the caller vouches for the stream, and `status` is writable.
            let reply = unsafe { api.cuStreamIsCapturing(stream.handle.0, &mut status) };
            // The null stream gets this reply while a blocking stream is capturing.
            if reply.is(&[CUDA_ERROR_STREAM_CAPTURE_IMPLICIT]) {
                return Ok(true);
            }
            reply.check().map(|()| status != CU_STREAM_CAPTURE_STATUS_NONE as u32)
        })
    }

    fn create_event(&self, device: u32, kind: EventKind) -> Result<Event> {
        let flags = match kind {
            EventKind::Polled => CU_EVENT_DISABLE_TIMING as u32,
            EventKind::Awaited => CU_EVENT_DISABLE_TIMING as u32 | CU_EVENT_BLOCKING_SYNC as u32,
            EventKind::Timed => CU_EVENT_BLOCKING_SYNC as u32,
        };
        let mut event = ptr::null_mut();
        // SAFETY: `event` is writable.
        self.relaxed(device, |api| unsafe { api.cuEventCreate(&mut event, flags).check() })?;
        Ok(Event { device, handle: Handle(event) })
    }

    unsafe fn destroy_event(&self, event: Event) -> Result<()> {
        // SAFETY: the caller vouches that the event is ours and is not used again.
        self.destroying(event.device, |api| unsafe {
            api.cuEventDestroy_v2(event.handle.0).check_destroyed()
        })
    }

    unsafe fn wait_event(&self, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for the event.
        self.relaxed(event.device, |api| unsafe { api.cuEventSynchronize(event.handle.0).check() })
    }

    unsafe fn elapsed_micros(&self, start: Event, end: Event) -> Result<f64> {
        let mut millis = 0.0;
        // SAFETY: the caller vouches for both events, and `millis` is writable.
        self.relaxed(start.device, |api| unsafe {
            api.cuEventElapsedTime(&mut millis, start.handle.0, end.handle.0).check()
        })?;
        Ok(f64::from(millis) * 1000.0)
    }
}
