//! Conversions into views, so that a call takes slices, arrays, `Vec`s and views alike.

use std::sync::Arc;

use bytemuck::Pod;

use super::{Origin, View, ViewMut};
use crate::{DeviceArray, DeviceBuffer, PinnedBuffer};

/// Converts references to each type. A line gives the view of `&data`, and then of `&mut data`.
macro_rules! from_references {
    ($([$($generics:tt)*] $owner:ty: |$data:ident| $view:expr, $view_mut:expr;)*) => {$(
        impl<'a, T: Pod, $($generics)*> From<&'a $owner> for View<'a, T> {
            fn from($data: &'a $owner) -> Self {
                $view
            }
        }

        impl<'a, T: Pod, $($generics)*> From<&'a mut $owner> for ViewMut<'a, T> {
            fn from($data: &'a mut $owner) -> Self {
                $view_mut
            }
        }

        impl<'a, T: Pod, $($generics)*> From<&'a mut $owner> for View<'a, T> {
            fn from(data: &'a mut $owner) -> Self {
                Self::from(&*data)
            }
        }
    )*};
}

from_references! {
    [] [T]: |data| slice_view(data), slice_view_mut(data);
    [const N: usize] [T; N]: |data| slice_view(data), slice_view_mut(data);
    [] Vec<T>: |data| slice_view(data), slice_view_mut(data);
    [] Box<[T]>: |data| slice_view(data), slice_view_mut(data);
    [] PinnedBuffer<T>: |data| slice_view(data), slice_view_mut(data);
    [] DeviceBuffer<T>: |data| data.view(), data.view_mut();
    [] DeviceArray<T>: |data| data.view(), data.view_mut();
    [] ViewMut<'_, T>: |data| data.as_view(), data.reborrow();
}

fn slice_view<T: Pod>(data: &[T]) -> View<'_, T> {
    // SAFETY: the reference lends that many aligned, initialised host elements.
    unsafe { View::dense(data.as_ptr(), data.len(), Origin::Host) }
}

fn slice_view_mut<T: Pod>(data: &mut [T]) -> ViewMut<'_, T> {
    let len = data.len();
    // SAFETY: the reference lends `len` aligned, initialised host elements exclusively.
    unsafe { ViewMut::dense(data.as_mut_ptr(), len, Origin::Host) }
}

macro_rules! from_shared {
    ($($data:ty),*) => {$(
        impl<'a, T: Pod> From<&'a Arc<$data>> for View<'a, T> {
            fn from(data: &'a Arc<$data>) -> Self {
                Self::from(&**data)
            }
        }
    )*};
}

from_shared!([T], Vec<T>, PinnedBuffer<T>, DeviceBuffer<T>, DeviceArray<T>);

impl<'a, T: Pod> From<&View<'a, T>> for View<'a, T> {
    fn from(view: &View<'a, T>) -> Self {
        *view
    }
}

impl<'a, T: Pod> From<ViewMut<'a, T>> for View<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        Self::wrap(view.raw)
    }
}
