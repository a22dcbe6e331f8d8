//! Scoped casts.

use bytemuck::Pod;
use wharf_core::Result;
use wharf_core::plan::Mode;

use super::{InFlight, Operand, Scope};
use crate::{Cast, Queue, View, ViewMut};

impl<'env> Scope<'env> {
    /// As [`copy`](Self::copy), between views of different types.
    #[expect(clippy::type_complexity, reason = "an alias would hide the two tokens from the docs")]
    pub fn cast<T, U, S, D>(
        &self,
        queue: &Queue,
        cast: Cast<T, U>,
        src: S,
        dst: D,
    ) -> Result<(InFlight<S::View>, InFlight<D::View>)>
    where
        T: Pod,
        U: Pod,
        S: Operand<'env, T>,
        D: Operand<'env, U, View = ViewMut<'env, U>>,
    {
        let (mut src, mut dst) = (src.into_token(), dst.into_token());
        let request = cast.request(queue, S::borrow(&src.view).raw(), dst.view.raw())?;
        let tokens = [&mut src.completions, &mut dst.completions];
        // SAFETY: these are the tokens of both its views.
        unsafe { self.submit(queue, &request, Mode::Async, tokens) }?;
        Ok((src, dst))
    }

    /// As [`set_buffered`](Self::set_buffered), between views of different types.
    pub fn cast_buffered<'a, T: Pod, U: Pod>(
        &self,
        queue: &Queue,
        cast: Cast<T, U>,
        src: impl Into<View<'a, T>>,
        dst: impl Operand<'env, U, View = ViewMut<'env, U>>,
    ) -> Result<InFlight<ViewMut<'env, U>>> {
        let (src, mut dst) = (src.into(), dst.into_token());
        let request = cast.request(queue, src.raw(), dst.view.raw())?;
        // SAFETY: this is the destination's token, and the source is read only during the call.
        unsafe { self.submit(queue, &request, Mode::Buffered, [&mut dst.completions]) }?;
        Ok(dst)
    }
}
