//! Runs calls on a device, and restores the calling thread's device afterwards.
//!
//! HIP has no contexts, only a current device for each thread. Nothing here locks or allocates,
//! and a thread that is on the right device pays for one extra call.

use cty::c_int;
use wharf_core::{Result, error};
use wharf_shim::retry_once;

use crate::Hip;
use crate::api::{Api, hipErrorDeinitialized, hipStreamCaptureModeRelaxed};

impl Hip {
    /// The runtime's number for a device.
    #[inline]
    pub(crate) fn device(&self, number: u32) -> Result<c_int> {
        let id = (number < self.device_count).then_some(number.cast_signed());
        id.ok_or_else(|| error!(InvalidDevice, "there is no HIP device {number}"))
    }

    /// The calling thread's device.
    #[inline]
    pub(crate) fn current(&self) -> Result<c_int> {
        let mut id = 0;
        // SAFETY: `id` is writable.
        unsafe { self.api.hipGetDevice(&mut id) }.check().map(|()| id)
    }

    /// Makes the device current on the calling thread for good.
    pub(crate) fn make_current(&self, id: c_int) -> Result<()> {
        // SAFETY: the runtime takes any number.
        unsafe { self.api.hipSetDevice(id) }.check()
    }

    /// Runs `calls` on the device.
    #[inline]
    pub(crate) fn within<T>(
        &self,
        device: u32,
        calls: impl FnOnce(&Api) -> Result<T>,
    ) -> Result<T> {
        let (wanted, before) = (self.device(device)?, retry_once(|| self.current())?);
        if wanted == before {
            return calls(&self.api);
        }
        retry_once(|| self.make_current(wanted))?;
        let result = calls(&self.api);
        // This error is dropped, because the caller must learn whether its own calls took effect.
        let _ = retry_once(|| self.make_current(before));
        result
    }

    /// As [`within`](Self::within), in relaxed capture mode, for calls that a capture on any thread
    /// would otherwise forbid.
    #[inline]
    pub(crate) fn relaxed<T>(
        &self,
        device: u32,
        calls: impl FnOnce(&Api) -> Result<T>,
    ) -> Result<T> {
        let exchange = |mode: &mut u32| {
            // SAFETY: the place is writable, and holds a valid mode.
            unsafe { self.api.hipThreadExchangeStreamCaptureMode(mode) }.succeeded()
        };
        wharf_shim::in_capture_mode(hipStreamCaptureModeRelaxed, exchange, || {
            self.within(device, calls)
        })
    }

    /// As [`relaxed`](Self::relaxed), for calls that destroy something. They count as done if the
    /// runtime has shut down.
    pub(crate) fn destroying(
        &self,
        device: u32,
        calls: impl FnOnce(&Api) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the place is writable.
        let shut_down = || unsafe { self.api.hipGetDevice(&mut 0) }.is(&[hipErrorDeinitialized]);
        self.relaxed(device, calls).or_else(|error| if shut_down() { Ok(()) } else { Err(error) })
    }
}
