//! Each device's memory pool. Its options and statistics are among the device's properties.

use cty::c_void;
use wharf::PoolOptions;
use wharf::raw::UsedBy;

use crate::handles::wharf_queue_t;
use crate::session::{query, with_session};
use crate::status::{WHARF_SUCCESS, wharf_status};

/// Turns a device's pool on, or off if `enabled` is 0. A pool that is on reserves `initial_bytes`
/// now, and has at most `max_bytes` in use, where `SIZE_MAX` is no limit. By default the pool is
/// on, reserves nothing and has no limit. This may wait for the device, and changes no option if it
/// fails.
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

/// Waits for pending frees, and returns idle memory to the device until the pool holds about
/// `keep_bytes` or has no idle memory left.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_pool_trim(device: i32, keep_bytes: usize) -> wharf_status {
    with_session("wharf_pool_trim", |session| session.device(device)?.trim_pool(keep_bytes))
}

/// Allocates from the pool of the queue's device, for work that follows the queue's work so far.
/// Exceeding the maximum size gives `WHARF_MEMORY_ERROR` and changes nothing. A size of 0 gives
/// null.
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

/// Frees memory from `wharf_pool_malloc` in stream order, on any queue of the memory's device. The
/// host does not wait, unless the pool is off. Null succeeds, and any other pointer that is not
/// such an allocation gives `WHARF_INVALID_POINTER`.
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
