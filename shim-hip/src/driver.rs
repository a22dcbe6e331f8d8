//! Enqueues work on streams.
//!
//! A callback is boxed on its way through the runtime. A copy or launch takes no heap and no lock.

use std::ptr;

use wharf_core::{BoxCopy, Callback, Driver, Event, Launch, Pitched, Result, Stream};
use wharf_shim::{LaunchKeys, with_callback, with_launch_extra};

use crate::Hip;
use crate::api::{self, hipExtent, hipMemcpy3DParms, hipMemcpyDefault, hipPitchedPtr, hipPos};

const LAUNCH_KEYS: LaunchKeys = LaunchKeys {
    pointer: api::HIP_LAUNCH_PARAM_BUFFER_POINTER,
    size: api::HIP_LAUNCH_PARAM_BUFFER_SIZE,
    end: api::HIP_LAUNCH_PARAM_END,
};

// SAFETY: each method enqueues its work with one call, and HIP's streams run in order. Waits run in
// relaxed capture mode, so a wait fails only if the device has died.
unsafe impl Driver for Hip {
    unsafe fn copy(&self, stream: Stream, copy: &BoxCopy) -> Result<()> {
        let BoxCopy { src, dst, width, height, depth } = *copy;
        let (from, to, on) = (src.start.cast(), dst.start.cast(), stream.handle.0);
        let kind = hipMemcpyDefault;
        // SAFETY: the caller vouches for the stream and the rows, and the runtime has read the
        // description by the time that it returns.
        self.within(stream.device, |api| unsafe {
            match (height, depth) {
                (1, 1) => api.hipMemcpyAsync(to, from, width, kind, on),
                (_, 1) => {
                    api.hipMemcpy2DAsync(to, dst.pitch, from, src.pitch, width, height, kind, on)
                }
                _ => api.hipMemcpy3DAsync(&memcpy_3d(copy), on),
            }
            .check()
        })
    }

    unsafe fn wait_stream(&self, Stream { device, handle }: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        self.relaxed(device, |api| unsafe { api.hipStreamSynchronize(handle.0) }.check_waited())
    }

    unsafe fn launch(&self, stream: Stream, launch: &Launch<'_>) -> Result<()> {
        let (kernel, blocks, threads) = (launch.function.0.0, launch.blocks, launch.threads);
        let (on, none) = (stream.handle.0, ptr::null_mut());
        with_launch_extra(LAUNCH_KEYS, launch.arguments, |extra| {
            // SAFETY: the caller vouches for the stream, the kernel and its arguments, which the
            // runtime copies during the call.
            self.within(stream.device, |api| unsafe {
                api.hipModuleLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, on, none, extra)
                    .check()
            })
        })
    }

    unsafe fn record_event(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for both.
        unsafe { self.record(stream, event) }
    }

    unsafe fn poll_event(&self, Event { device, handle }: Event) -> Result<bool> {
        // `events` says why this asks for a time.
        // SAFETY: the caller vouches for the event, and the time has a writable place.
        self.relaxed(device, |api| unsafe {
            let reply = api.hipEventElapsedTime(&mut 0.0, handle.0, handle.0);
            // An event that was never recorded has no stream to follow. An untimed event of the
            // application's gets the same reply, and HIP has no other way to query one.
            match reply.is(&[api::hipErrorInvalidHandle]) {
                true => api.hipEventQuery(handle.0).done(),
                false => reply.done(),
            }
        })
    }

    unsafe fn stream_wait_event(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for both. This call checks that the event's stream is live.
        self.within(stream.device, |api| unsafe {
            let reply = api.hipStreamWaitEvent(stream.handle.0, event.handle.0, 0);
            // HIP refuses if the event's stream has begun a capture since, so the host waits.
            if reply.is(&[api::hipErrorStreamCaptureIsolation]) {
                self.synchronize(event)
            } else {
                reply.check()
            }
        })
    }

    unsafe fn call_back(
        &self,
        Stream { device, handle }: Stream,
        callback: Callback,
    ) -> Result<()> {
        // ROCm 5.2 declares `hipLaunchHostFunc`, and does not export it.
        // SAFETY: the caller vouches for the stream and the callback, which the runtime runs once.
        self.within(device, |api| unsafe {
            with_callback(callback, |run, data| {
                api.hipStreamAddCallback(handle.0, run, data, 0).check()
            })
        })
    }
}

fn memcpy_3d(copy: &BoxCopy) -> hipMemcpy3DParms {
    const ORIGIN: hipPos = hipPos { x: 0, y: 0, z: 0 };
    // With any other `xsize`, HIP counts only whole planes of the allocation, and so refuses a box
    // whose allocation ends with its last row.
    let side = |Pitched { start, pitch, rows }| hipPitchedPtr {
        ptr: start.cast(),
        pitch,
        xsize: 0,
        ysize: rows,
    };
    hipMemcpy3DParms {
        srcArray: ptr::null_mut(),
        srcPos: ORIGIN,
        srcPtr: side(copy.src),
        dstArray: ptr::null_mut(),
        dstPos: ORIGIN,
        dstPtr: side(copy.dst),
        extent: hipExtent { width: copy.width, height: copy.height, depth: copy.depth },
        kind: hipMemcpyDefault,
    }
}
