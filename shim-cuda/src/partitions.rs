//! Streams whose kernels are confined to some of a device's multiprocessors.
//!
//! Each has a *green context* of its own, which shares memory, modules and events with the primary
//! one. CUDA makes such a stream only as non-blocking: it never synchronises with the null stream.

use std::ffi::c_int;
use std::ptr;

use wharf_core::Result;

use crate::api::{Api, Raw};
use crate::sys::CUdevice;
use crate::sys::CUstream_flags::CU_STREAM_NON_BLOCKING;

// These and `CUdevResource` are from CUDA 12.4.
const RESOURCE_TYPE_SM: u32 = 1;
const GREEN_CTX_DEFAULT_STREAM: u32 = 1;
const ERROR_INVALID_RESOURCE_CONFIGURATION: u32 = 915;

/// Room for a `CUdevResource`, which only the driver reads and writes. It has 144 bytes in CUDA 12.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Resource([u64; 32]);

/// Makes a stream on at least `units` multiprocessors of the device.
pub(crate) fn create_stream(api: &Api, id: CUdevice, units: u32, priority: c_int) -> Result<Raw> {
    let mut resource = take(api, id, units)?;
    let [mut description, mut partition, mut stream] = [ptr::null_mut(); 3];
    // SAFETY: every result has a writable place, and every input is what the call before it made.
    // Nothing else knows of the partition when it is destroyed.
    unsafe {
        api.cuDevResourceGenerateDesc(&mut description, &mut resource, 1).check()?;
        api.cuGreenCtxCreate(&mut partition, description, id, GREEN_CTX_DEFAULT_STREAM).check()?;
        api.cuGreenCtxStreamCreate(&mut stream, partition, CU_STREAM_NON_BLOCKING as u32, priority)
            .check()
            .inspect_err(|_| drop(api.cuGreenCtxDestroy(partition)))?;
    }
    Ok(stream)
}

/// The smallest group of multiprocessors that the device can set apart with at least `units`.
fn take(api: &Api, id: CUdevice, units: u32) -> Result<Resource> {
    let [mut whole, mut group] = [Resource([0; 32]); 2];
    let mut groups = 1;
    // SAFETY: `whole` has room for a resource.
    unsafe { api.cuDeviceGetDevResource(id, &mut whole, RESOURCE_TYPE_SM) }.check()?;
    // SAFETY: `group` has room for the one group that is asked for, and the rest may be null.
    let reply = unsafe {
        api.cuDevSmResourceSplitByCount(&mut group, &mut groups, &whole, ptr::null_mut(), 0, units)
    };
    // Groups come in steps, so a count near the top rounds up to the whole device.
    if reply.code() == Some(ERROR_INVALID_RESOURCE_CONFIGURATION) {
        return Ok(whole);
    }
    reply.check().map(|()| if groups == 0 { whole } else { group })
}

/// The stream's green context. A driver that cannot answer has made none.
///
/// # Safety
///
/// The stream is live.
pub(crate) unsafe fn of_stream(api: &Api, stream: Raw) -> Option<Raw> {
    let mut partition = ptr::null_mut();
    // SAFETY: the caller vouches for the stream, and `partition` is writable.
    let known = unsafe { api.cuStreamGetGreenCtx(stream, &mut partition) }.succeeded();
    (known && !partition.is_null()).then_some(partition)
}

/// Undoes [`create_stream`], after the stream's work, which cannot outlive the partition.
///
/// # Safety
///
/// `create_stream` made both, and neither is used again.
pub(crate) unsafe fn destroy_stream(api: &Api, partition: Raw, stream: Raw) -> Result<()> {
    // SAFETY: the caller gives both up, and the stream goes before its context.
    unsafe {
        let drained = api.cuStreamSynchronize(stream).check_destroyed();
        let destroyed = api.cuStreamDestroy_v2(stream).check_destroyed();
        drained.and(destroyed).and(api.cuGreenCtxDestroy(partition).check_destroyed())
    }
}
