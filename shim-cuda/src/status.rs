//! What the driver's status codes mean.

use std::ffi::CStr;
use std::ptr;

use wharf_core::{Result, Status};
use wharf_shim::{Codes, DriverCodes, Reply};

use crate::api::Api;
use crate::sys::CUresult::{self, *};

impl DriverCodes for Api {
    type Code = CUresult;
    const INVALID_VALUE: CUresult = CUDA_ERROR_INVALID_VALUE;
    const NOT_READY: CUresult = CUDA_ERROR_NOT_READY;
    const SHUT_DOWN: CUresult = CUDA_ERROR_DEINITIALIZED;
    const CAPTURING: [CUresult; 3] = [
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
        CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
        CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
    ];

    fn number(code: CUresult) -> u32 {
        code as u32
    }
}

impl Codes for Api {
    const STATUSES: &[(u32, Status)] = &[
        (CUDA_ERROR_OUT_OF_MEMORY as u32, Status::MemoryError),
        (CUDA_ERROR_NOT_SUPPORTED as u32, Status::NotSupported),
    ];

    fn name(&self, code: u32) -> Option<&str> {
        let mut name = ptr::null();
        // SAFETY: `name` is writable, and the driver takes any number.
        let known = unsafe { self.cuGetErrorName(code, &mut name) }.succeeded();
        // SAFETY: a name is a constant C string of the driver, which is never unloaded.
        (known && !name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?.to_str().ok()
    }
}

/// Checks the reply of `cuInit`, which is the call that fails on a machine without a usable GPU.
pub(crate) fn check_init(reply: Reply<'_, Api>) -> Result<()> {
    let mismatch = [CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE];
    reply
        .meaning(
            &[CUDA_ERROR_STUB_LIBRARY],
            Status::NoDevice,
            "the libcuda.so.1 that was found is the toolkit's stub, not a driver",
        )?
        .meaning(&[CUDA_ERROR_NO_DEVICE, CUDA_ERROR_INVALID_DEVICE], Status::NoDevice, NO_DEVICE)?
        .meaning(&mismatch, Status::NoDevice, "libcuda.so.1 does not match the kernel's driver")?
        .check()
}

/// The error text for a working driver that has no device.
pub(crate) const NO_DEVICE: &str = "there is no NVIDIA GPU, or CUDA_VISIBLE_DEVICES hides them all";
