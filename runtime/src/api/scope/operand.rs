//! What a scope takes as one side of a transfer.

use std::sync::Arc;

use bytemuck::Pod;

use super::InFlight;
use crate::{DeviceArray, DeviceBuffer, PinnedBuffer, View, ViewMut};

/// One side of a scoped transfer: a view, a reference that converts to one, or a token.
///
/// A mutable borrow comes back as a [`ViewMut`], even if it was the transfer's source.
pub trait Operand<'env, T: Pod>: sealed::Sealed {
    /// The view in its token.
    type View;

    #[doc(hidden)]
    fn into_token(self) -> InFlight<Self::View>;

    #[doc(hidden)]
    fn borrow(view: &Self::View) -> View<'_, T>;
}

mod sealed {
    #[allow(unreachable_pub, reason = "a public trait names it, and nobody else may")]
    pub trait Sealed {}
}

/// Each line is a token's view, and the types that convert to that view, with their extra generics.
macro_rules! operands {
    ($($view:ident: $([$($generics:tt)*] $operand:ty $(where $dim:ty)?),+;)*) => {$($(
        impl<'env, T: Pod, $($generics)*> sealed::Sealed for $operand {}

        impl<'env, T: Pod, $($generics)*> Operand<'env, T> for $operand
        $(where $dim: ndarray::Dimension)?
        {
            type View = $view<'env, T>;

            fn into_token(self) -> InFlight<Self::View> {
                $view::from(self).into()
            }

            fn borrow(view: &Self::View) -> View<'_, T> {
                view.into()
            }
        }
    )+)*};
}

operands! {
    View: [] View<'env, T>, [] &View<'env, T>, [] &'env ViewMut<'_, T>;
    View: [] &'env [T], [const N: usize] &'env [T; N], [] &'env Vec<T>, [] &'env Box<[T]>;
    View: [] &'env DeviceBuffer<T>, [] &'env PinnedBuffer<T>, [] &'env DeviceArray<T>;
    View: [] &'env Arc<[T]>, [] &'env Arc<Vec<T>>;
    View: [] &'env Arc<DeviceBuffer<T>>, [] &'env Arc<PinnedBuffer<T>>, [] &'env Arc<DeviceArray<T>>;
    ViewMut: [] ViewMut<'env, T>, [] &'env mut ViewMut<'_, T>;
    ViewMut: [] &'env mut [T], [const N: usize] &'env mut [T; N], [] &'env mut Vec<T>, [] &'env mut Box<[T]>;
    ViewMut: [] &'env mut DeviceBuffer<T>, [] &'env mut PinnedBuffer<T>, [] &'env mut DeviceArray<T>;
}

#[cfg(feature = "ndarray")]
type Rank<const N: usize> = ndarray::Dim<[usize; N]>;

#[cfg(feature = "ndarray")]
operands! {
    View: [const N: usize] ndarray::ArrayView<'env, T, Rank<N>> where Rank<N>,
        [const N: usize] &'env ndarray::ArrayRef<T, Rank<N>> where Rank<N>,
        [S: ndarray::Data<Elem = T>, const N: usize] &'env ndarray::ArrayBase<S, Rank<N>, T> where Rank<N>,
        [S: ndarray::Data<Elem = T>, const N: usize] &'env Arc<ndarray::ArrayBase<S, Rank<N>, T>> where Rank<N>;
    ViewMut: [const N: usize] ndarray::ArrayViewMut<'env, T, Rank<N>> where Rank<N>,
        [const N: usize] &'env mut ndarray::ArrayRef<T, Rank<N>> where Rank<N>,
        [S: ndarray::DataMut<Elem = T>, const N: usize] &'env mut ndarray::ArrayBase<S, Rank<N>, T> where Rank<N>;
}

macro_rules! tokens {
    ($($view:ident),*) => {$(
        impl<T: Pod> sealed::Sealed for InFlight<$view<'_, T>> {}

        impl<'env, T: Pod> Operand<'env, T> for InFlight<$view<'env, T>> {
            type View = $view<'env, T>;

            fn into_token(self) -> Self {
                self
            }

            fn borrow(view: &Self::View) -> View<'_, T> {
                view.into()
            }
        }
    )*};
}

tokens!(View, ViewMut);
