//! Streams whose kernels are confined to some of a device's multiprocessors.
//!
//! Each stream has a *green context* of its own, which shares memory, modules and events with the
//! primary context. CUDA creates such streams only as non-blocking, so they never synchronise with
//! the null stream.

use std::ptr;

use cty::c_int;
use wharf_core::Result;

use crate::api::{Api, Raw};
use crate::sys::CUdevice;
use crate::sys::CUstream_flags::CU_STREAM_NON_BLOCKING;

// These and `CUdevResource` are from CUDA 12.4.
const RESOURCE_TYPE_SM: u32 = 1;
const GREEN_CTX_DEFAULT_STREAM: u32 = 1;
const ERROR_INVALID_RESOURCE_CONFIGURATION: u32 = 915;

/// Storage for a `CUdevResource`, which is opaque here. It has 144 bytes in CUDA 12.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Resource([u64; 32]);

/// Creates a stream on at least `units` multiprocessors of the device.
pub(crate) fn create_stream(api: &Api, id: CUdevice, units: u32, priority: c_int) -> Result<Raw> {
    let mut resource = split_resource(api, id, units)?;
    let [mut description, mut green_ctx, mut stream] = [ptr::null_mut(); 3];
    // SAFETY: every result has a writable place, and every input is the result of the call before
    // it. Nothing else has the green context when it is destroyed.
    unsafe {
        api.cuDevResourceGenerateDesc(&mut description, &mut resource, 1).check()?;
        api.cuGreenCtxCreate(&mut green_ctx, description, id, GREEN_CTX_DEFAULT_STREAM).check()?;
        api.cuGreenCtxStreamCreate(&mut stream, green_ctx, CU_STREAM_NON_BLOCKING as u32, priority)
            .check()
            .inspect_err(|_| drop(api.cuGreenCtxDestroy(green_ctx)))?;
    }
    Ok(stream)
}

/// The smallest group of at least `units` multiprocessors that the device can split off.
fn split_resource(api: &Api, id: CUdevice, units: u32) -> Result<Resource> {
    let [mut whole, mut group] = [Resource([0; 32]); 2];
    let mut groups = 1;
    // SAFETY: `whole` has room for a resource.
    unsafe { api.cuDeviceGetDevResource(id, &mut whole, RESOURCE_TYPE_SM) }.check()?;
    // SAFETY: `group` has room for the one group that is asked for, and the rest may be null.
    let reply = unsafe {
        api.cuDevSmResourceSplitByCount(&mut group, &mut groups, &whole, ptr::null_mut(), 0, units)
    };
    // Group sizes come in steps, so a count near the device's total rounds up to the whole device.
    if reply.code() == Some(ERROR_INVALID_RESOURCE_CONFIGURATION) {
        return Ok(whole);
    }
    reply.check().map(|()| if groups == 0 { whole } else { group })
}

/// The stream's green context. A driver that lacks the query has no green contexts.
///
/// # Safety
///
/// The stream is live.
pub(crate) unsafe fn green_context(api: &Api, stream: Raw) -> Option<Raw> {
    let mut green_ctx = ptr::null_mut();
    // SAFETY: the caller vouches for the stream, and `green_ctx` is writable.
    let known = unsafe { api.cuStreamGetGreenCtx(stream, &mut green_ctx) }.succeeded();
    (known && !green_ctx.is_null()).then_some(green_ctx)
}

/// Waits for the stream, whose work must not outlive its green context, and destroys both.
///
/// # Safety
///
/// `create_stream` created both, and neither is used again.
pub(crate) unsafe fn destroy_stream(api: &Api, green_ctx: Raw, stream: Raw) -> Result<()> {
    // SAFETY: the caller does not use either again, and the stream is destroyed before its context.
    unsafe {
        let drained = api.cuStreamSynchronize(stream).check_destroyed();
        let destroyed = api.cuStreamDestroy_v2(stream).check_destroyed();
        drained.and(destroyed).and(api.cuGreenCtxDestroy(green_ctx).check_destroyed())
    }
}
