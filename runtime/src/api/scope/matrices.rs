//! Scoped transfers of triangles, bands, transposes and block-cyclic matrices.

use std::iter;
use std::sync::Arc;

use bytemuck::Pod;
use wharf_core::Result;
use wharf_core::matrix::{Conversion, Converted};
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;

use super::{InFlight, Operand, Scope};
use crate::api::matrix::DeviceGrid;
use crate::api::matrix::views::{converted, in_place};
use crate::api::queue::Completion;
use crate::api::view::RawView;
use crate::{Queue, ViewMut};

/// What a token waits for.
type End = Option<Arc<Completion>>;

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
        // SAFETY: these are the tokens of both its views.
        unsafe { self.convert(queue, converted, [&mut src.end, &mut dst.end]) }?;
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
        unsafe { self.convert(queue, converted, [&mut matrix.end]) }?;
        Ok(matrix)
    }

    /// Enqueues [`DeviceGrid::set`], and gives tokens for the whole and for each share. That of a
    /// share waits for its own device alone.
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
    /// The ends are those of this scope's tokens for all that the conversion touches.
    unsafe fn convert<const N: usize>(
        &self,
        queue: &Queue,
        converted: Option<Converted>,
        mut ends: [&mut End; N],
    ) -> Result<()> {
        let Some(converted) = converted else { return Ok(()) };
        let after = ends.each_mut().map(|end| end.take());
        // SAFETY: the views are borrowed until the scope has waited, and only their tokens can
        // reach them meanwhile. The transfers that held those tokens come first.
        let end = Arc::new(unsafe { queue.convert_after(&converted, &after) }?);
        ends.into_iter().for_each(|place| *place = Some(Arc::clone(&end)));
        self.track(end);
        Ok(())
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
        let (mut whole, mut locals) =
            (whole.into_token(), Vec::from_iter(locals.into_iter().map(S::into_token)));
        let views = locals.iter().map(|local| -> RawView { *S::borrow(&local.view).raw() });
        let shares = grid.shares::<T>(direction, W::borrow(&whole.view).raw(), views)?;
        grid.check(direction, &shares, Mode::Async, true)?;

        let mut ends = Vec::new();
        for ((queue, share), local) in iter::zip(grid.queues(), &shares).zip(&mut locals) {
            for part in &share.parts {
                let after = [whole.end.clone(), local.end.take()];
                // SAFETY: as in `convert`. No two shares have an element of the whole in common.
                let end = Arc::new(unsafe { queue.copy_after(part, &after) }?);
                self.track(Arc::clone(&end));
                local.end = Some(Arc::clone(&end));
                ends.push(end);
            }
        }
        whole.end = Completion::of_all(ends)?.map(Arc::new).or(whole.end);
        Ok((whole, locals))
    }
}
