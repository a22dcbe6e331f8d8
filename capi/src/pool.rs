//! Each device's memory pool. Its options and statistics are among the device's properties.

use cty::c_void;
use wharf::PoolOptions;
use wharf::raw::UsedBy;

use crate::handles::wharf_queue_t;
use crate::session::{query, with_session};
use crate::status::{WHARF_SUCCESS, wharf_status};

/// Turns a device's pool on, or with an `enabled` of 0 off. A pool that is on reserves
/// `initial_bytes` now, and has at most `max_bytes` in use, where `SIZE_MAX` is no limit. It starts
/// as on, with 0 and no limit. This may wait for the device, and changes no option if it fails.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_pool_configure(
    device: i32,
    enabled: i32,
    initial_bytes: usize,
    max_bytes: usize,
) -> wharf_status {
    let mut options =
        PoolOptions::default().with_enabled(enabled != 0).with_initial_bytes(initial_bytes);
    options.max_bytes = Some(max_bytes).filter(|&bytes| bytes != usize::MAX);
    with_session("wharf_pool_configure", |session| session.device(device)?.set_pool(&options))
}

/// Waits for the frees so far, and gives the pool's idle memory back to the device until it holds
/// about `keep_bytes`, or has no more to give.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_pool_trim(device: i32, keep_bytes: usize) -> wharf_status {
    with_session("wharf_pool_trim", |session| session.device(device)?.trim_pool(keep_bytes))
}

/// Allocates from the pool of the queue's device, for work that follows the queue's work so far.
/// Going past the largest size gives `WHARF_MEMORY_ERROR` and changes nothing. 0 bytes give null.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_pool_malloc(
    ptr: Option<&mut *mut c_void>,
    bytes: usize,
    queue: wharf_queue_t,
) -> wharf_status {
    query("wharf_pool_malloc", ("ptr", ptr), |session| {
        Ok(session.queue(queue)?.allocate_pooled(bytes)?.cast())
    })
}

/// Frees what `wharf_pool_malloc` gave, behind the work so far on this queue, which may be any of its device. The host
/// does not wait, unless the pool is off. Null succeeds, and any other pointer that is not such an
/// allocation gives `WHARF_INVALID_POINTER`.
///
/// # Safety
///
/// The queue already follows all the work that uses the memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_pool_free(ptr: *mut c_void, queue: wharf_queue_t) -> wharf_status {
    if ptr.is_null() {
        return WHARF_SUCCESS;
    }
    // SAFETY: the caller's contract is the same.
    with_session("wharf_pool_free", |session| unsafe {
        session.queue(queue)?.free_pooled(ptr.cast(), UsedBy::Queue)
    })
}
