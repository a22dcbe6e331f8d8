//! A queue's transfers of triangles, packed and band storage, and transposes.

use std::sync::Arc;

use bytemuck::Pod;
use wharf_core::layout::Swap;
use wharf_core::matrix::{Conversion, Converted};
use wharf_core::plan::Mode;
use wharf_core::platform::Memory;
use wharf_core::sides::{Direction, Sides};
use wharf_core::{Request, Result};

use super::{Completion, Queue};
use crate::api::matrix::views::{converted, in_place};
use crate::{View, ViewMut};

/// Evaluates `$work` for the transfer that does a conversion, whose type varies.
macro_rules! with_transfer {
    ($queue:expr, $converted:expr, |$transfer:ident| $work:expr) => {
        match $converted {
            Converted::Part($transfer) => $work,
            Converted::Whole(request) => match (&$queue.swap_for(request)?, request) {
                (Some($transfer), _) => $work,
                (None, $transfer) => $work,
            },
        }
    };
}

/// Transfers that convert. A full matrix is a view with two axes and contiguous columns, packed
/// storage a contiguous vector of just its length, and band storage a matrix with the same columns
/// and at least `kl + ku + 1` rows. A transpose takes any strides.
impl Queue {
    /// As [`copy`](Self::copy), for the elements that a conversion moves.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// use wharf::ViewMut;
    /// use wharf::matrix::{Band, Conversion};
    ///
    /// let (a, mut band) = (queue.upload(&[1, 4, 7, 2, 5, 8, 3, 6, 9])?, [0; 6]);
    /// let conversion = Conversion::ToBanded(Band { kl: 0, ku: 1 });
    /// queue.copy_as(conversion, a.matrix(3, 3, 3)?, ViewMut::matrix(&mut band, 2, 3, 2)?)?;
    /// assert_eq!(band, [0, 1, 2, 5, 6, 9]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn copy_as<'a, 'b, T: Pod>(
        &self,
        conversion: Conversion,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        let converted = converted::<T>(self, conversion, src.into().raw(), dst.into().raw())?;
        // SAFETY: both views are borrowed until the call returns.
        unsafe { self.convert(Direction::Copy, converted.as_ref(), Mode::Blocking) }
    }

    /// As [`copy_as`](Self::copy_as), but refuses unless it goes from the host to the device.
    pub fn set_as<'a, 'b, T: Pod>(
        &self,
        conversion: Conversion,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        let converted = converted::<T>(self, conversion, src.into().raw(), dst.into().raw())?;
        // SAFETY: as for `copy_as`.
        unsafe { self.convert(Direction::Set, converted.as_ref(), Mode::Blocking) }
    }

    /// As [`copy_as`](Self::copy_as), but refuses unless it goes from the device to the host.
    pub fn get_as<'a, 'b, T: Pod>(
        &self,
        conversion: Conversion,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        let converted = converted::<T>(self, conversion, src.into().raw(), dst.into().raw())?;
        // SAFETY: as for `copy_as`.
        unsafe { self.convert(Direction::Get, converted.as_ref(), Mode::Blocking) }
    }

    /// Enqueues a conversion and returns without waiting for it.
    /// [`Scope::copy_as`](crate::Scope::copy_as) does that safely.
    ///
    /// # Safety
    ///
    /// As for [`copy_async`](Self::copy_async).
    pub unsafe fn copy_as_async<'a, 'b, T: Pod>(
        &self,
        conversion: Conversion,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        let converted = converted::<T>(self, conversion, src.into().raw(), dst.into().raw())?;
        // SAFETY: the caller's contract is the same.
        unsafe { self.convert(Direction::Copy, converted.as_ref(), Mode::Async) }
    }

    /// Transposes a square matrix where it is, in any memory. That takes no temporary, unless it is
    /// on a device that cannot run Wharf's kernels.
    pub fn transpose_in_place<'a, T: Pod>(&self, matrix: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let converted = in_place::<T>(self, matrix.into().raw())?;
        // SAFETY: the view is borrowed until the call returns.
        unsafe { self.convert(Direction::Copy, converted.as_ref(), Mode::Blocking) }
    }

    /// Enqueues a transpose in place and returns without waiting for it.
    ///
    /// # Safety
    ///
    /// As for the destination of [`copy_async`](Self::copy_async).
    pub unsafe fn transpose_in_place_async<'a, T: Pod>(
        &self,
        matrix: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        let converted = in_place::<T>(self, matrix.into().raw())?;
        // SAFETY: the caller's contract is the same.
        unsafe { self.convert(Direction::Copy, converted.as_ref(), Mode::Async) }
    }

    /// Does a conversion, if there is one, or with `Mode::Async` enqueues it.
    ///
    /// # Safety
    ///
    /// As for [`transfer`](Self::transfer).
    #[doc(hidden)]
    pub unsafe fn convert(
        &self,
        direction: Direction,
        converted: Option<&Converted>,
        mode: Mode,
    ) -> Result<()> {
        let Some(converted) = converted else { return Ok(()) };
        // SAFETY: the caller's contract is the same.
        unsafe {
            with_transfer!(self, converted, |transfer| self.transfer(direction, transfer, mode))
        }
    }

    /// # Safety
    ///
    /// As for [`copy_after`](Self::copy_after).
    pub(crate) unsafe fn convert_after(
        &self,
        converted: &Converted,
        after: &[Option<Arc<Completion>>],
    ) -> Result<Completion> {
        // SAFETY: the caller's contract is the same.
        unsafe { with_transfer!(self, converted, |transfer| self.copy_after(transfer, after)) }
    }

    /// Refuses what a transfer would for its sides or its mode, and moves nothing.
    pub(crate) fn check(
        &self,
        direction: Direction,
        request: &Request,
        mode: Mode,
    ) -> Result<Sides> {
        let lanes = self.lanes()?;
        let sides = Sides::find(lanes.main.platform(), self.device.index(), direction, request)?;
        if mode == Mode::Blocking {
            lanes.main.refuse_capture("a blocking transfer")?;
        }
        Ok(sides)
    }

    /// Refuses `what` if the queue's stream is capturing.
    pub(crate) fn refuse_capture(&self, what: &str) -> Result<()> {
        self.lanes()?.main.refuse_capture(what)
    }

    /// The swap that does a request, if there is one and whoever would do it can.
    fn swap_for(&self, request: &Request) -> Result<Option<Swap>> {
        let Some(swap) = Swap::find(request) else { return Ok(None) };
        let Sides { dst, device, .. } = self.check(Direction::Copy, request, Mode::Async)?;
        let by_device =
            !dst.is_host() || (dst == Memory::Pinned && self.lanes()?.main.is_capturing()?);
        let runtime = self.device.wharf.runtime();
        let gpu = runtime.gpu(device)?;
        let able = !by_device || (gpu.abilities().kernels && gpu.load_kernels(&runtime.log)?);
        Ok(able.then_some(swap))
    }
}
