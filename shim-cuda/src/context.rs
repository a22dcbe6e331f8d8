//! Runs calls in a device's primary context, and restores the calling thread's context afterwards.
//!
//! Nothing here locks or allocates. A thread that is in the right context pays for one extra call.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use wharf_core::{Result, error};
use wharf_shim::retry_once;

use crate::Cuda;
use crate::api::{Api, Raw};
use crate::sys::CUresult::CUDA_ERROR_DEINITIALIZED;
use crate::sys::{CUdevice, CUstreamCaptureMode};

/// A device, and Wharf's reference to its primary context.
#[derive(Debug)]
pub(crate) struct Device {
    pub(crate) id: CUdevice,
    /// Null until the device is opened.
    context: AtomicPtr<cty::c_void>,
    /// Whether Wharf has made the context current on some thread for good.
    pub(crate) made_current: AtomicBool,
    /// Whether only the application keeps the context alive.
    borrowed: AtomicBool,
}

impl Device {
    pub(crate) fn new(id: CUdevice) -> Self {
        Self {
            id,
            context: AtomicPtr::default(),
            made_current: false.into(),
            borrowed: false.into(),
        }
    }

    /// Makes Wharf give its reference back as soon as it has learnt the context's handle.
    pub(crate) fn borrow_context(&self) {
        self.borrowed.store(true, Ordering::Relaxed);
    }

    /// Whether this is the primary context that Wharf has retained or borrowed for the device.
    pub(crate) fn has_context(&self, context: Raw) -> bool {
        self.context.load(Ordering::Relaxed) == context
    }
}

/// A context that was pushed on the calling thread. Dropping this pops it.
struct Pushed<'a>(&'a Api);

impl Drop for Pushed<'_> {
    /// Only a driver that has shut down refuses the pop. That error is dropped, because the caller
    /// must learn whether its own calls took effect.
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: this pops what was pushed, into a writable place.
        let _ = retry_once(|| unsafe { self.0.cuCtxPopCurrent_v2(&mut ptr::null_mut()) }.check());
    }
}

impl Cuda {
    #[inline]
    pub(crate) fn device(&self, number: u32) -> Result<&Device> {
        let device = self.devices.get(number as usize);
        device.ok_or_else(|| error!(InvalidDevice, "there is no CUDA device {number}"))
    }

    /// The device's primary context, which the first call retains or borrows.
    #[inline]
    pub(crate) fn primary_context(&self, number: u32) -> Result<Raw> {
        let device = self.device(number)?;
        let context = device.context.load(Ordering::Acquire);
        if context.is_null() { self.retain(device) } else { Ok(context) }
    }

    /// Whether Wharf or anyone else has created the device's primary context. This creates none.
    pub(crate) fn is_open(&self, number: u32) -> Result<bool> {
        let (device, mut active) = (self.device(number)?, 0);
        if !device.context.load(Ordering::Relaxed).is_null() {
            return Ok(true);
        }
        // SAFETY: both places are writable.
        unsafe { self.api.cuDevicePrimaryCtxGetState(device.id, &mut 0, &mut active) }.check()?;
        Ok(active != 0)
    }

    /// The calling thread's context, or null.
    #[inline]
    pub(crate) fn current_context(&self) -> Result<Raw> {
        let mut context = ptr::null_mut();
        // SAFETY: `context` is writable.
        unsafe { self.api.cuCtxGetCurrent(&mut context) }.check()?;
        Ok(context)
    }

    /// Runs `calls` in the device's context.
    #[inline(always)]
    pub(crate) fn within<T>(
        &self,
        device: u32,
        calls: impl FnOnce(&Api) -> Result<T>,
    ) -> Result<T> {
        let _entered = self.enter(device)?;
        calls(&self.api)
    }

    /// Makes the device's context current until the result is dropped.
    #[inline(always)]
    fn enter(&self, device: u32) -> Result<Option<Pushed<'_>>> {
        let context = self.primary_context(device)?;
        if retry_once(|| self.current_context())? == context {
            return Ok(None);
        }
        self.push(context).map(Some)
    }

    #[inline(never)]
    fn push(&self, context: Raw) -> Result<Pushed<'_>> {
        // SAFETY: the context is retained for as long as `self` lives. If it is borrowed, the
        // application keeps it alive during each call.
        retry_once(|| unsafe { self.api.cuCtxPushCurrent_v2(context) }.check())?;
        Ok(Pushed(&self.api))
    }

    /// As [`within`](Self::within), in relaxed capture mode, for calls that would otherwise
    /// invalidate a capture on any thread.
    #[inline]
    pub(crate) fn relaxed<T>(
        &self,
        device: u32,
        calls: impl FnOnce(&Api) -> Result<T>,
    ) -> Result<T> {
        self.within(device, |api| in_relaxed_mode(api, || calls(api)))
    }

    /// As [`relaxed`](Self::relaxed), for calls that destroy something. They count as done if the
    /// driver has shut down.
    pub(crate) fn destroying(
        &self,
        device: u32,
        calls: impl FnOnce(&Api) -> Result<()>,
    ) -> Result<()> {
        self.relaxed(device, calls).or_else(|error| {
            // SAFETY: the place is writable.
            let probe = unsafe { self.api.cuCtxGetCurrent(&mut ptr::null_mut()) };
            if probe.is(&[CUDA_ERROR_DEINITIALIZED]) { Ok(()) } else { Err(error) }
        })
    }

    #[cold]
    fn retain(&self, device: &Device) -> Result<Raw> {
        let mut context = ptr::null_mut();
        in_relaxed_mode(&self.api, || {
            // SAFETY: `context` is writable.
            unsafe { self.api.cuDevicePrimaryCtxRetain(&mut context, device.id) }.check()
        })?;
        // If another thread retained the same context first, its reference is enough.
        let is_known = !device.context.swap(context, Ordering::AcqRel).is_null();
        if is_known || device.borrowed.load(Ordering::Relaxed) {
            self.release(device);
        }
        Ok(context)
    }

    /// Releases one reference. Nobody could act on a failure, which is usual at exit.
    fn release(&self, device: &Device) {
        // SAFETY: each caller has a reference that it does not use again.
        in_relaxed_mode(&self.api, || unsafe {
            if self.api.cuDevicePrimaryCtxRelease_v2(device.id).code().is_none() {
                let _ = self.api.cuDevicePrimaryCtxRelease(device.id);
            }
        });
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        for device in &self.devices {
            // As after `cudaSetDevice`, a thread's current context outlives Wharf.
            let made_current = device.made_current.load(Ordering::Relaxed);
            let borrowed = device.borrowed.load(Ordering::Relaxed);
            if !made_current && !borrowed && !device.context.load(Ordering::Relaxed).is_null() {
                self.release(device);
            }
        }
    }
}

#[inline]
fn in_relaxed_mode<T>(api: &Api, calls: impl FnOnce() -> T) -> T {
    let relaxed = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;
    // SAFETY: the place is writable, and holds a valid mode.
    let exchange =
        |mode: &mut u32| unsafe { api.cuThreadExchangeStreamCaptureMode(mode) }.succeeded();
    wharf_shim::in_capture_mode(relaxed, exchange, calls)
}
