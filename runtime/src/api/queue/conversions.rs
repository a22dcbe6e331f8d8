//! A queue's transfers of triangles, packed and band storage, and transposes.

use bytemuck::Pod;
use wharf_core::Result;
use wharf_core::matrix::Conversion;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;

use super::Queue;
use crate::api::matrix::views::{converted, in_place};
use crate::{View, ViewMut};

/// Transfers that convert. A full matrix is a view with two axes and contiguous columns. Packed
/// storage is a contiguous vector of exactly the triangle's length. Band storage is a matrix with
/// the same columns and at least `kl + ku + 1` rows. A transpose takes any strides.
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
        unsafe { self.transfer(Direction::Copy, &converted, Mode::Blocking) }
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
        unsafe { self.transfer(Direction::Set, &converted, Mode::Blocking) }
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
        unsafe { self.transfer(Direction::Get, &converted, Mode::Blocking) }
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
        unsafe { self.transfer(Direction::Copy, &converted, Mode::Async) }
    }

    /// Transposes a square matrix in place, in any memory. That needs no temporary, unless the
    /// matrix is on a device that cannot run Wharf's kernels.
    pub fn transpose_in_place<'a, T: Pod>(&self, matrix: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let converted = in_place::<T>(self, matrix.into().raw())?;
        // SAFETY: the view is borrowed until the call returns.
        unsafe { self.transfer(Direction::Copy, &converted, Mode::Blocking) }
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
        unsafe { self.transfer(Direction::Copy, &converted, Mode::Async) }
    }
}
