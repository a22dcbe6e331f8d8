//! Enqueues work on streams.
//!
//! A callback is boxed on its way through the driver. Nothing else here allocates or locks.

use std::ptr;
use std::sync::atomic::AtomicU32;

use wharf_core::{BoxCopy, Callback, Driver, Event, Launch, Result, Stream};
use wharf_shim::{LaunchKeys, with_callback, with_launch_extra};

use crate::Cuda;
use crate::api::address;
use crate::sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED;
use crate::sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ;
use crate::sys::CUstreamWriteValue_flags::CU_STREAM_WRITE_VALUE_DEFAULT;
use crate::sys::{CUDA_MEMCPY2D, CUDA_MEMCPY3D};

/// `CU_LAUNCH_PARAM_*`.
const LAUNCH_KEYS: LaunchKeys = LaunchKeys { pointer: 1, size: 2, end: 0 };

// SAFETY: each method makes one call that enqueues or waits, and CUDA's streams run in order. Waits
// run in relaxed capture mode, so a wait fails only if the context has died.
unsafe impl Driver for Cuda {
    unsafe fn copy(&self, stream: Stream, copy: &BoxCopy) -> Result<()> {
        let (src, dst, on) = (address(copy.src.start), address(copy.dst.start), stream.handle.0);
        // SAFETY: the caller vouches for the stream and the rows, and the driver has read the
        // description by the time that it returns.
        self.within(stream.device, |api| unsafe {
            match (copy.height, copy.depth) {
                (1, 1) => api.cuMemcpyAsync(dst, src, copy.width, on),
                (_, 1) => api.cuMemcpy2DAsync_v2(&memcpy_2d(copy), on),
                _ => api.cuMemcpy3DAsync_v2(&memcpy_3d(copy), on),
            }
            .check()
        })
    }

    unsafe fn wait_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        self.relaxed(stream.device, |api| unsafe {
            api.cuStreamSynchronize(stream.handle.0).check_waited()
        })
    }

    unsafe fn launch(&self, stream: Stream, launch: &Launch<'_>) -> Result<()> {
        let Launch { function, blocks, threads, arguments } = *launch;
        let (kernel, on, none) = (function.0.0, stream.handle.0, ptr::null_mut());
        // SAFETY: the caller vouches for the stream, the kernel and its arguments. The driver only
        // reads `extra` and what it points to, and only during the call.
        self.within(stream.device, |api| unsafe {
            with_launch_extra(LAUNCH_KEYS, arguments, |extra| {
                api.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, on, none, extra).check()
            })
        })
    }

    unsafe fn record_event(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.within(stream.device, |api| unsafe {
            api.cuEventRecord(event.handle.0, stream.handle.0).check()
        })
    }

    unsafe fn poll_event(&self, event: Event) -> Result<bool> {
        // SAFETY: the caller vouches for the event.
        self.relaxed(event.device, |api| unsafe { api.cuEventQuery(event.handle.0).done() })
    }

    unsafe fn stream_wait_event(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.within(stream.device, |api| unsafe {
            api.cuStreamWaitEvent(stream.handle.0, event.handle.0, 0).check()
        })
    }

    unsafe fn stream_write_value(
        &self,
        stream: Stream,
        flag: &AtomicU32,
        value: u32,
    ) -> Result<()> {
        // The default flags put a system-wide fence before the write.
        let how = CU_STREAM_WRITE_VALUE_DEFAULT as u32;
        // SAFETY: the caller vouches for the stream, and keeps the flag pinned.
        self.within(stream.device, |api| unsafe {
            api.cuStreamWriteValue32_v2(stream.handle.0, address(flag), value, how).check()
        })
    }

    unsafe fn stream_wait_value(&self, stream: Stream, flag: &AtomicU32, value: u32) -> Result<()> {
        let how = CU_STREAM_WAIT_VALUE_GEQ as u32;
        // SAFETY: the caller vouches for the stream, and keeps the flag pinned.
        self.within(stream.device, |api| unsafe {
            api.cuStreamWaitValue32_v2(stream.handle.0, address(flag), value, how).check()
        })
    }

    unsafe fn call_back(&self, stream: Stream, callback: Callback) -> Result<()> {
        // Unlike `cuLaunchHostFunc`, this call runs its function even after the device has failed.
        // SAFETY: the caller vouches for the stream and the callback, which the driver runs once.
        self.within(stream.device, |api| unsafe {
            with_callback(callback, |run, data| {
                api.cuStreamAddCallback(stream.handle.0, run, data, 0).check()
            })
        })
    }
}

fn memcpy_2d(copy: &BoxCopy) -> CUDA_MEMCPY2D {
    CUDA_MEMCPY2D {
        srcMemoryType: CU_MEMORYTYPE_UNIFIED as u32,
        srcDevice: address(copy.src.start),
        srcPitch: copy.src.pitch,
        dstMemoryType: CU_MEMORYTYPE_UNIFIED as u32,
        dstDevice: address(copy.dst.start),
        dstPitch: copy.dst.pitch,
        WidthInBytes: copy.width,
        Height: copy.height,
        ..Default::default()
    }
}

fn memcpy_3d(copy: &BoxCopy) -> CUDA_MEMCPY3D {
    CUDA_MEMCPY3D {
        srcMemoryType: CU_MEMORYTYPE_UNIFIED as u32,
        srcDevice: address(copy.src.start),
        srcPitch: copy.src.pitch,
        srcHeight: copy.src.rows,
        dstMemoryType: CU_MEMORYTYPE_UNIFIED as u32,
        dstDevice: address(copy.dst.start),
        dstPitch: copy.dst.pitch,
        dstHeight: copy.dst.rows,
        WidthInBytes: copy.width,
        Height: copy.height,
        Depth: copy.depth,
        ..Default::default()
    }
}
