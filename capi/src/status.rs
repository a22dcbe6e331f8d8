//! How a call ends: its status, the thread's last error, and the guard that stops panics.

use std::any::Any;
use std::cell::Cell;
use std::ffi::CStr;
use std::fmt;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};

use cty::c_char;
use wharf::{Error, Result, Status, raw};
use wharf_core::error;

use crate::session::Session;

/// The outcome of a call: `WHARF_SUCCESS`, or one of the failures that follow it. 0 to 11 are
/// rocBLAS's numbers.
pub type wharf_status = i32;

/// The call did what was asked.
pub const WHARF_SUCCESS: wharf_status = 0;
/// A queue or event is released, stale or invented.
pub const WHARF_INVALID_HANDLE: wharf_status = 1;
/// Never returned.
pub const WHARF_NOT_IMPLEMENTED: wharf_status = 2;
/// A pointer is null, or to the wrong kind of memory.
pub const WHARF_INVALID_POINTER: wharf_status = 3;
/// An extent, stride or element size is out of range.
pub const WHARF_INVALID_SIZE: wharf_status = 4;
/// Host, pinned or device memory ran out.
pub const WHARF_MEMORY_ERROR: wharf_status = 5;
/// Wharf itself is at fault.
pub const WHARF_INTERNAL_ERROR: wharf_status = 6;
/// Never returned.
pub const WHARF_PERF_DEGRADED: wharf_status = 7;
/// Never returned.
pub const WHARF_SIZE_QUERY_MISMATCH: wharf_status = 8;
/// Never returned.
pub const WHARF_SIZE_INCREASED: wharf_status = 9;
/// Never returned.
pub const WHARF_SIZE_UNCHANGED: wharf_status = 10;
/// An argument or setting breaks some other rule.
pub const WHARF_INVALID_VALUE: wharf_status = 11;
/// The init count is 0.
pub const WHARF_NOT_INITIALIZED: wharf_status = 100;
/// There is no driver, or it has no device.
pub const WHARF_NO_DEVICE: wharf_status = 101;
/// No device has that number.
pub const WHARF_INVALID_DEVICE: wharf_status = 102;
/// The driver, device or stream cannot do that.
pub const WHARF_NOT_SUPPORTED: wharf_status = 103;
/// The driver reported a failure.
pub const WHARF_DRIVER_ERROR: wharf_status = 104;

const MESSAGE_BYTES: usize = 384;

thread_local! {
    /// It has no destructor, so other destructors can use it while the thread ends.
    static LAST_ERROR: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

/// A short description of a status. It is never null, even for an unknown number.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_status_string(status: wharf_status) -> *const c_char {
    Status::from_code(status).map_or(c"unknown status", Status::c_text).as_ptr()
}

/// The calling thread's latest failure, as a sentence that names the call and the cause. It is
/// empty if there was none, and never null. The thread's next failure overwrites it.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_last_error() -> *const c_char {
    LAST_ERROR.with(|message| message.as_ptr().cast_const().cast())
}

/// Makes `message` the calling thread's last error, and returns `status`. Bindings to other
/// languages report their own refusals with it. Null is taken as empty, and a long text is cut.
///
/// # Safety
///
/// `message` is null, or ends with a NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_set_last_error(
    status: wharf_status,
    message: *const c_char,
) -> wharf_status {
    // SAFETY: the caller vouches for a message that is not null.
    let message = if message.is_null() { c"" } else { unsafe { CStr::from_ptr(message) } };
    // Replacing invalid UTF-8 allocates, so it is done only for the part that can fit.
    let start = &message.to_bytes()[..message.count_bytes().min(MESSAGE_BYTES)];
    LAST_ERROR.set(clipped(format_args!("{}", String::from_utf8_lossy(start))));
    status
}

/// As much of the text as fits ahead of a last NUL.
fn clipped(text: fmt::Arguments<'_>) -> [u8; MESSAGE_BYTES] {
    let mut message = [0; MESSAGE_BYTES];
    let _ = (&mut message[..MESSAGE_BYTES - 1]).write_fmt(text);
    message
}

/// Runs the body of the entry point `call`, and lets no panic out of it.
#[inline]
pub(crate) fn guard(call: &str, body: impl FnOnce() -> Result<()>) -> wharf_status {
    let run = || body().map_or_else(|error| fail(call, &error), |()| WHARF_SUCCESS);
    panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|payload| panicked(call, payload))
}

#[cold]
#[inline(never)]
fn panicked(call: &str, payload: Box<dyn Any + Send>) -> wharf_status {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    fail(call, &error!(InternalError, "{text}"; "this is a bug in Wharf"))
}

#[cold]
#[inline(never)]
fn fail(call: &str, error: &Error) -> wharf_status {
    LAST_ERROR.set(clipped(format_args!("{call}: {error}")));
    if let Ok(session) = Session::get() {
        raw::trace(&session.wharf, format_args!("{call} failed: {error:?}"));
    }
    error.status().code()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_internal_error_with_its_message() {
        assert_eq!(guard("wharf_call", || panic!("the cause")), WHARF_INTERNAL_ERROR);
        // SAFETY: the last error is a C string that lives as long as this thread.
        let message = unsafe { CStr::from_ptr(wharf_last_error()) };
        assert_eq!(message, c"wharf_call: the cause: this is a bug in Wharf");
    }

    #[test]
    fn a_bindings_message_is_kept_whatever_its_length() {
        let long = std::ffi::CString::new([b'x'; 999]).unwrap();
        for (message, kept) in [(long.as_ptr(), MESSAGE_BYTES - 1), (std::ptr::null(), 0)] {
            // SAFETY: the message is null or a C string, and so is the last error.
            unsafe {
                assert_eq!(wharf_set_last_error(WHARF_INVALID_SIZE, message), WHARF_INVALID_SIZE);
                assert_eq!(CStr::from_ptr(wharf_last_error()).count_bytes(), kept);
            }
        }
    }
}
