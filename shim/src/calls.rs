//! Conventions that HIP has taken over from CUDA's driver.

use std::ffi::c_void;
use std::ptr;

use wharf_core::{Callback, Result};

/// A callback as a driver takes it.
pub type StreamCallback = unsafe extern "C" fn(stream: *mut c_void, code: u32, data: *mut c_void);

/// Boxes a callback, and gives `enqueue` the function and data that run it.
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
        // SAFETY: whoever enqueued the callback vouched that it may run once, on any thread.
        unsafe { (callback.run)(callback.data, code == 0) }
    }
    let boxed = Box::into_raw(Box::new(callback));
    // SAFETY: after a failure nothing was enqueued, so the box is still ours.
    enqueue(run, boxed.cast()).inspect_err(|_| drop(unsafe { Box::from_raw(boxed) }))
}

/// A driver's numbers for the keys of a launch's `extra` list.
#[derive(Clone, Copy, Debug)]
pub struct LaunchKeys {
    /// Before the address of the arguments.
    pub pointer: usize,
    /// Before the address of their size.
    pub size: usize,
    /// At the end of the list.
    pub end: usize,
}

/// Gives `launch` the `extra` list that passes these arguments. It lasts for that call.
#[inline]
pub fn with_extra<T>(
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

/// Makes a call that moves the thread to a device or back, and once more if it fails. A wait or a
/// release that is skipped for that looks done to its caller, which is true only of a driver that
/// has shut down. That one fails again.
#[inline]
pub fn retry_once<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    call().or_else(|_| call())
}

/// Runs `calls` with the thread in a capture mode. `exchange` swaps the thread's mode with its
/// argument, and says whether it could. The calls run either way, since no wait may be skipped.
#[inline]
pub fn in_capture_mode<T>(
    mut mode: u32,
    exchange: impl Fn(&mut u32) -> bool,
    calls: impl FnOnce() -> T,
) -> T {
    // The second try is for the reason that `retry_once` gives.
    let mut exchange = || exchange(&mut mode) || exchange(&mut mode);
    let changed = exchange();
    let result = calls();
    if changed {
        exchange();
    }
    result
}
