//! What the runtime's status codes mean.

use std::ffi::CStr;

use wharf_core::{Result, Status};
use wharf_shim::{Codes, DriverCodes, Reply};

use crate::api::{self, Api};

impl DriverCodes for Api {
    type Code = u32;
    const INVALID_VALUE: u32 = api::hipErrorInvalidValue;
    const NOT_READY: u32 = api::hipErrorNotReady;
    const SHUT_DOWN: u32 = api::hipErrorDeinitialized;
    const CAPTURING: [u32; 3] = [
        api::hipErrorStreamCaptureUnsupported,
        api::hipErrorStreamCaptureInvalidated,
        api::hipErrorStreamCaptureImplicit,
    ];

    fn number(code: u32) -> u32 {
        code
    }
}

impl Codes for Api {
    const STATUSES: &[(u32, Status)] = &[
        (api::hipErrorOutOfMemory, Status::MemoryError),
        (api::hipErrorNotSupported, Status::NotSupported),
    ];

    fn name(&self, code: u32) -> Option<&str> {
        // SAFETY: the runtime takes any number.
        let name = unsafe { (self.hipGetErrorName)(code) };
        // SAFETY: a name is a constant C string of the runtime, which is never unloaded.
        (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?.to_str().ok()
    }

    /// HIP keeps an error for the thread's next `hipGetLastError`, where the application would take
    /// it for its own. HIP does not keep `hipErrorNotReady`, so that code needs no clearing.
    fn clear_last_error(&self, code: u32) {
        if code != Self::NOT_READY {
            // SAFETY: the call has no preconditions.
            unsafe { (self.hipGetLastError)() };
        }
    }
}

/// Checks the reply of a start-up call, which fails on a machine without a usable GPU. ROCm 5 then
/// reports an invalid device, and later versions report no device.
pub(crate) fn check_init(reply: Reply<'_, Api>) -> Result<()> {
    let absent = [api::hipErrorNoDevice, api::hipErrorInvalidDevice];
    let mismatch = "libamdhip64 does not match the kernel's driver";
    reply
        .meaning(&absent, Status::NoDevice, NO_DEVICE)?
        .meaning(&[api::hipErrorInsufficientDriver], Status::NoDevice, mismatch)?
        .check()
}

/// The error text for a working runtime that has no device.
pub(crate) const NO_DEVICE: &str =
    "there is no AMD GPU, /dev/kfd cannot be opened, or HIP_VISIBLE_DEVICES hides them all";
