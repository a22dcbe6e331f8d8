//! A queue's casts: transfers that change the type of their elements.

use std::sync::atomic::AtomicU32;

use bytemuck::Pod;
use wharf_core::Result;
use wharf_core::cast::CastRequest;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;

use super::Queue;
use crate::{Cast, View, ViewMut};

/// Transfers that convert each element by the rules of [`Cast`]. The shapes are as for
/// [`copy`](Self::copy).
impl Queue {
    /// As [`copy`](Self::copy), between views of different types.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// let mut floats = queue.zeros::<f32>(2)?;
    /// queue.cast(wharf::Cast::new(), &[0.1f64, 2.0], &mut floats)?;
    /// assert_eq!(queue.download(&floats)?, [0.1, 2.0]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn cast<'a, 'b, S: Pod, D: Pod>(
        &self,
        cast: Cast<S, D>,
        src: impl Into<View<'a, S>>,
        dst: impl Into<ViewMut<'b, D>>,
    ) -> Result<()> {
        let request = cast.request(self, src.into().raw(), dst.into().raw())?;
        // SAFETY: both views are borrowed until the call returns.
        unsafe { self.transfer(Direction::Copy, &request, Mode::Blocking) }
    }

    /// As [`cast`](Self::cast), and returns whether any finite value overflowed: whether it became
    /// infinite, or saturated or wrapped as an integer. Every element is written either way.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// let mut floats = queue.zeros::<f32>(2)?;
    /// assert!(queue.overflowing_cast(wharf::Cast::new(), &[1.0f64, 1e39], &mut floats)?);
    /// assert!(!queue.overflowing_cast(wharf::Cast::new(), &[1.0, f64::INFINITY], &mut floats)?);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn overflowing_cast<'a, 'b, S: Pod, D: Pod>(
        &self,
        cast: Cast<S, D>,
        src: impl Into<View<'a, S>>,
        dst: impl Into<ViewMut<'b, D>>,
    ) -> Result<bool> {
        let request = cast.request(self, src.into().raw(), dst.into().raw())?;
        // SAFETY: as for `cast`.
        request.map_or(Ok(false), |request| unsafe { self.transfer_overflowing(request) })
    }

    /// Enqueues a cast and returns without waiting for it. [`Scope::cast`](crate::Scope::cast) and
    /// [`cast_owned`](Self::cast_owned) do that safely.
    ///
    /// # Safety
    ///
    /// As for [`copy_async`](Self::copy_async).
    pub unsafe fn cast_async<'a, 'b, S: Pod, D: Pod>(
        &self,
        cast: Cast<S, D>,
        src: impl Into<View<'a, S>>,
        dst: impl Into<ViewMut<'b, D>>,
    ) -> Result<()> {
        let request = cast.request(self, src.into().raw(), dst.into().raw())?;
        // SAFETY: the caller's contract is the same.
        unsafe { self.transfer(Direction::Copy, &request, Mode::Async) }
    }

    /// As [`set_buffered`](Self::set_buffered), for a cast from the host to the device.
    /// [`Scope::cast_buffered`](crate::Scope::cast_buffered) is the safe form.
    ///
    /// # Safety
    ///
    /// As for the destination of [`copy_async`](Self::copy_async).
    pub unsafe fn cast_buffered<'a, 'b, S: Pod, D: Pod>(
        &self,
        cast: Cast<S, D>,
        src: impl Into<View<'a, S>>,
        dst: impl Into<ViewMut<'b, D>>,
    ) -> Result<()> {
        let request = cast.request(self, src.into().raw(), dst.into().raw())?;
        // SAFETY: the source is borrowed for the call, and the caller vouches for the destination.
        unsafe { self.transfer(Direction::Set, &request, Mode::Buffered) }
    }

    /// Does a blocking cast, and returns whether any finite value overflowed.
    ///
    /// # Safety
    ///
    /// As for [`transfer`](Self::transfer).
    #[doc(hidden)]
    pub unsafe fn transfer_overflowing(&self, mut request: CastRequest) -> Result<bool> {
        let overflowed = AtomicU32::new(0);
        request.report_to(&overflowed);
        // SAFETY: the caller vouches for the elements, and the flag outlives the blocking call.
        unsafe { self.transfer(Direction::Copy, &request, Mode::Blocking) }?;
        Ok(overflowed.into_inner() != 0)
    }
}

#[cfg(feature = "dlpack")]
mod dlpack {
    use wharf_core::cast::Scale;
    use wharf_core::dlpack::{Layout, Tensor};

    use super::*;

    /// Casts between DLPack tensors, whose types are known only at run time.
    impl Queue {
        /// As [`cast`](Self::cast), between two tensors of one shape. They may have up to 64 axes, if
        /// those merge to 8. A type that is not an [`ElementType`](crate::ElementType) is
        /// `NotSupported`.
        ///
        /// # Safety
        ///
        /// Both structs are valid during the call. So are their elements, and nothing else accesses
        /// the destination's or writes the source's. The queue must follow their producers' work.
        pub unsafe fn cast_dlpack(
            &self,
            src: impl Into<Tensor>,
            dst: impl Into<Tensor>,
            scale: Option<Scale>,
        ) -> Result<()> {
            // SAFETY: the caller's contract is the same.
            unsafe { self.cast_tensors([src.into(), dst.into()], scale, Mode::Blocking) }
        }

        /// Enqueues [`cast_dlpack`](Self::cast_dlpack), and returns without waiting for it.
        ///
        /// # Safety
        ///
        /// Both structs are valid during the call, and their elements are as for
        /// [`copy_async`](Self::copy_async).
        pub unsafe fn cast_dlpack_async(
            &self,
            src: impl Into<Tensor>,
            dst: impl Into<Tensor>,
            scale: Option<Scale>,
        ) -> Result<()> {
            // SAFETY: the caller's contract is the same.
            unsafe { self.cast_tensors([src.into(), dst.into()], scale, Mode::Async) }
        }

        /// # Safety
        ///
        /// Both structs are valid, and their elements are as for [`transfer`](Self::transfer).
        unsafe fn cast_tensors(
            &self,
            [src, dst]: [Tensor; 2],
            scale: Option<Scale>,
            mode: Mode,
        ) -> Result<()> {
            // SAFETY: the caller vouches for the structs.
            let (src, dst) =
                unsafe { (Layout::of("src", src)?, Layout::of("dst", dst)?.writable()?) };
            let (request, vendor) =
                (src.cast_request(&dst, scale)?, self.device.backend().vendor());
            [src, dst].iter().try_for_each(|side| side.check_driver(vendor))?;
            // SAFETY: the caller vouches for the elements.
            unsafe { self.transfer(Direction::Copy, &request, mode) }
        }
    }
}
