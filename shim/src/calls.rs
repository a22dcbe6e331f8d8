//! Conventions that HIP has taken over from CUDA's driver.

use std::ptr;

use cty::c_void;
use wharf_core::{Callback, Result};

/// A stream callback, with the driver's signature.
pub type StreamCallback = unsafe extern "C" fn(stream: *mut c_void, code: u32, data: *mut c_void);

/// Boxes a callback, and passes `enqueue` the C function and data that run it.
///
/// # Safety
///
/// The callback may run once, on any thread. If `enqueue` succeeds the driver calls the function
/// exactly once with that data, and otherwise never.
pub unsafe fn with_callback(
    callback: Callback,
    enqueue: impl FnOnce(StreamCallback, *mut c_void) -> Result<()>,
) -> Result<()> {
    unsafe extern "C" fn run(_stream: *mut c_void, code: u32, boxed: *mut c_void) {
        // SAFETY: the box was made below, and the driver calls this once.
        let callback = *unsafe { Box::from_raw(boxed.cast::<Callback>()) };
        // SAFETY: the caller of `with_callback` vouched that it may run once, on any thread.
        unsafe { (callback.run)(callback.data, code == 0) }
    }
    let boxed = Box::into_raw(Box::new(callback));
    // SAFETY: after a failure nothing was enqueued, so the box is still ours.
    enqueue(run, boxed.cast()).inspect_err(|_| drop(unsafe { Box::from_raw(boxed) }))
}

/// A driver's numbers for the keys of a launch's `extra` list.
#[derive(Clone, Copy, Debug)]
pub struct LaunchKeys {
    /// The key before the address of the arguments.
    pub pointer: usize,
    /// The key before the address of their size.
    pub size: usize,
    /// The key that ends the list.
    pub end: usize,
}

/// Calls `launch` with an `extra` list that passes these arguments, and lasts for that call.
#[inline]
pub fn with_launch_extra<T>(
    keys: LaunchKeys,
    arguments: &[u8],
    launch: impl FnOnce(*mut *mut c_void) -> T,
) -> T {
    let mut bytes = arguments.len();
    let mut extra = [
        ptr::without_provenance_mut(keys.pointer),
        arguments.as_ptr().cast_mut().cast(),
        ptr::without_provenance_mut(keys.size),
        (&raw mut bytes).cast(),
        ptr::without_provenance_mut(keys.end),
    ];
    launch(if arguments.is_empty() { ptr::null_mut() } else { extra.as_mut_ptr() })
}

/// Makes a call that switches the thread's device or context, and retries it once if it fails. A
/// failed switch skips a wait or a free, which the caller then takes for done. That is safe only if
/// the driver has shut down, and such a driver fails the retry too.
#[inline(always)]
pub fn retry_once<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    #[cold]
    fn again<T>(call: &mut dyn FnMut() -> Result<T>) -> Result<T> {
        call()
    }
    call().or_else(|_| again(&mut call))
}

/// Runs `calls` with the thread in a capture mode. `exchange` swaps the thread's mode with its
/// argument, and says whether it succeeded. The calls run either way, because a wait must never be
/// skipped.
#[inline]
pub fn in_capture_mode<T>(
    mut mode: u32,
    exchange: impl Fn(&mut u32) -> bool,
    calls: impl FnOnce() -> T,
) -> T {
    // See `retry_once` for why this tries twice.
    let mut exchange = || exchange(&mut mode) || exchange(&mut mode);
    let changed = exchange();
    let result = calls();
    if changed {
        exchange();
    }
    result
}
