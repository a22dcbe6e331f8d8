//! Scoped transfers of triangles, bands, transposes and block-cyclic matrices.

use std::iter;

use bytemuck::Pod;
use wharf_core::Result;
use wharf_core::matrix::Conversion;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;

use super::{InFlight, Operand, Scope};
use crate::api::matrix::DeviceGrid;
use crate::api::matrix::views::{converted, in_place};
use crate::os::heap;
use crate::{Queue, ViewMut};

#[expect(clippy::type_complexity, reason = "an alias would hide the tokens from the docs")]
impl<'env> Scope<'env> {
    /// As [`copy`](Self::copy), for the elements that a conversion moves. The shapes are as for
    /// [`Queue::copy_as`].
    pub fn copy_as<T, S, D>(
        &self,
        queue: &Queue,
        conversion: Conversion,
        src: S,
        dst: D,
    ) -> Result<(InFlight<S::View>, InFlight<D::View>)>
    where
        T: Pod,
        S: Operand<'env, T>,
        D: Operand<'env, T, View = ViewMut<'env, T>>,
    {
        let (mut src, mut dst) = (src.into_token(), dst.into_token());
        let converted =
            converted::<T>(queue, conversion, S::borrow(&src.view).raw(), dst.view.raw())?;
        let tokens = [&mut src.completions, &mut dst.completions];
        // SAFETY: these are the tokens of both its views.
        unsafe { self.submit(queue, &converted, Mode::Async, tokens) }?;
        Ok((src, dst))
    }

    /// Enqueues [`Queue::transpose_in_place`], and gives a token for the matrix.
    pub fn transpose_in_place<T: Pod>(
        &self,
        queue: &Queue,
        matrix: impl Operand<'env, T, View = ViewMut<'env, T>>,
    ) -> Result<InFlight<ViewMut<'env, T>>> {
        let mut matrix = matrix.into_token();
        let converted = in_place::<T>(queue, matrix.view.raw())?;
        // SAFETY: this is the token of its one view.
        unsafe { self.submit(queue, &converted, Mode::Async, [&mut matrix.completions]) }?;
        Ok(matrix)
    }

    /// Enqueues [`DeviceGrid::set`], and gives tokens for the whole and for each share. A share's
    /// token waits only for that share's device.
    pub fn set_cyclic<T, W, S>(
        &self,
        grid: &DeviceGrid,
        whole: W,
        shares: impl IntoIterator<Item = S>,
    ) -> Result<(InFlight<W::View>, Vec<InFlight<S::View>>)>
    where
        T: Pod,
        W: Operand<'env, T>,
        S: Operand<'env, T, View = ViewMut<'env, T>>,
    {
        // SAFETY: the shares are the destination, and are borrowed mutably.
        unsafe { self.cyclic(grid, Direction::Set, whole, shares) }
    }

    /// Enqueues [`DeviceGrid::get`], and gives tokens for each share and for the whole.
    pub fn get_cyclic<T, S, W>(
        &self,
        grid: &DeviceGrid,
        shares: impl IntoIterator<Item = S>,
        whole: W,
    ) -> Result<(Vec<InFlight<S::View>>, InFlight<W::View>)>
    where
        T: Pod,
        S: Operand<'env, T>,
        W: Operand<'env, T, View = ViewMut<'env, T>>,
    {
        // SAFETY: the whole is the destination, and is borrowed mutably.
        unsafe { self.cyclic(grid, Direction::Get, whole, shares) }
            .map(|(whole, shares)| (shares, whole))
    }

    /// # Safety
    ///
    /// The call's destination is borrowed mutably.
    unsafe fn cyclic<T: Pod, W: Operand<'env, T>, S: Operand<'env, T>>(
        &self,
        grid: &DeviceGrid,
        direction: Direction,
        whole: W,
        locals: impl IntoIterator<Item = S>,
    ) -> Result<(InFlight<W::View>, Vec<InFlight<S::View>>)> {
        let mut locals = heap::try_collect(locals.into_iter().map(|local| Ok(local.into_token())))?;
        let mut whole = whole.into_token();
        let views = locals.iter().map(|local| S::borrow(&local.view));
        let shares = grid.shares(direction, W::borrow(&whole.view), views)?;
        grid.check(direction, &shares, Mode::Async, true)?;

        let mut completions =
            heap::with_capacity(shares.iter().map(|share| share.parts.len()).sum())?;
        for ((queue, share), local) in iter::zip(grid.queues(), &shares).zip(&mut locals) {
            for part in &share.parts {
                let mut own = heap::collect(whole.completions.iter().cloned())?;
                // SAFETY: these are the tokens of both sides, and no two parts have an element of
                // the whole in common.
                unsafe {
                    self.submit(queue, part, Mode::Async, [&mut own, &mut local.completions])
                }?;
                completions.append(&mut own);
            }
        }
        if !completions.is_empty() {
            whole.completions = completions;
        }
        Ok((whole, locals))
    }
}
