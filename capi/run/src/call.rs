//! One call of a copy function, from its arguments to its status.

use std::ptr;
use std::time::Instant;

use cty::c_void;
use wharf_core::plan::Tuning;
use wharf_core::sides::Direction;
use wharf_core::{Handle, error};
use wharf_interpose::{Arguments, Array, Extent, Vendor};

use crate::report;

/// Up to this size, the vendor's copy is as quick as Wharf's is after a pause.
const SMALL_BYTES: usize = Tuning::DISCRETE.vendor_cold_bytes;
/// The vendor takes about as long for this many narrow rows.
const SMALL_ROWS: usize = 8192;

/// Both vendors' handle for the per-thread stream.
const PER_THREAD: Handle = Handle(ptr::without_provenance_mut(2));

/// A copy that may cross the link between host and device.
pub(crate) struct Call {
    arguments: Arguments,
    /// Why the vendor must do it, if that is known without asking the driver.
    objection: Option<&'static str>,
}

impl Call {
    /// A blocking copy on the default stream.
    #[inline]
    pub(crate) const fn new(direction: Direction, extent: Extent, src: Array, dst: Array) -> Self {
        let arguments =
            Arguments { direction, extent, src, dst, stream: Handle::NULL, is_async: false };
        Self { arguments, objection: None }
    }

    /// The same, of contiguous bytes.
    #[inline]
    pub(crate) const fn contiguous(
        direction: Direction,
        dst: *const c_void,
        src: *const c_void,
        bytes: usize,
    ) -> Self {
        Self::new(direction, Extent::Bytes(bytes), Array::pitched(src, 0), Array::pitched(dst, 0))
    }

    /// The same call, ordered by another stream.
    #[inline]
    pub(crate) const fn blocking_on(mut self, stream: *mut c_void) -> Self {
        self.arguments.stream = Handle(stream);
        self
    }

    /// The async form of the call.
    #[inline]
    pub(crate) const fn async_on(mut self, stream: *mut c_void) -> Self {
        self.arguments.is_async = true;
        self.blocking_on(stream)
    }

    /// Says what the null handle means to the function that was called.
    #[inline]
    pub(crate) fn with_default_stream(mut self, per_thread: bool) -> Self {
        if per_thread && self.arguments.stream == Handle::NULL {
            self.arguments.stream = PER_THREAD;
        }
        self
    }

    /// Leaves the call to the vendor if the condition holds.
    #[inline]
    pub(crate) fn passed_on_if(mut self, condition: bool, reason: &'static str) -> Self {
        self.objection = self.objection.or(condition.then_some(reason));
        self
    }

    /// Runs the call through Wharf, or else through `forward`, and returns its status. `objection`
    /// gives a last reason to leave a large copy to the vendor.
    ///
    /// # Safety
    ///
    /// The arguments are valid for the vendor's function.
    #[inline]
    pub(crate) unsafe fn dispatch(
        &self,
        vendor: &Vendor,
        name: &str,
        objection: fn() -> Option<&'static str>,
        forward: impl FnOnce() -> u32,
    ) -> u32 {
        let arguments = &self.arguments;
        if arguments.payload_bytes() <= SMALL_BYTES
            && (arguments.rows() <= SMALL_ROWS || arguments.is_wide())
        {
            report::add_small();
            return forward();
        }
        // SAFETY: the caller's contract is the same.
        vendor.dispatch(|| unsafe { self.offer(vendor, name, objection) }, forward)
    }

    /// Whether Wharf has done the call.
    ///
    /// # Safety
    ///
    /// As for [`dispatch`](Self::dispatch).
    unsafe fn offer(
        &self,
        vendor: &Vendor,
        name: &str,
        objection: fn() -> Option<&'static str>,
    ) -> bool {
        let start = Instant::now();
        let outcome = match self.objection.or_else(objection) {
            Some(reason) => Err(error!(NotSupported, "{reason}")),
            // SAFETY: the caller's contract is the same.
            None => unsafe { vendor.offer(name, &self.arguments) },
        };
        report::add(name, &outcome, self.arguments.payload_bytes(), start);
        outcome.is_ok()
    }
}
