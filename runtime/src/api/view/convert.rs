//! Conversions into views, so that a call takes slices, arrays, `Vec`s and views alike.

use std::sync::Arc;

use bytemuck::Pod;

use super::{Origin, View, ViewMut};
use crate::{DeviceArray, DeviceBuffer, PinnedBuffer};

macro_rules! from_contiguous {
    ($data:ty $(, const $n:ident)?) => {
        impl<'a, T: Pod $(, const $n: usize)?> From<&'a $data> for View<'a, T> {
            fn from(data: &'a $data) -> Self {
                // SAFETY: the reference lends that many aligned, initialised host elements.
                unsafe { Self::dense(data.as_ptr(), data.len(), Origin::Host) }
            }
        }

        impl<'a, T: Pod $(, const $n: usize)?> From<&'a mut $data> for ViewMut<'a, T> {
            fn from(data: &'a mut $data) -> Self {
                let len = data.len();
                // SAFETY: the reference lends `len` aligned, initialised host elements exclusively.
                unsafe { Self::dense(data.as_mut_ptr(), len, Origin::Host) }
            }
        }

        impl<'a, T: Pod $(, const $n: usize)?> From<&'a mut $data> for View<'a, T> {
            fn from(data: &'a mut $data) -> Self {
                Self::from(&*data)
            }
        }
    };
}

from_contiguous!([T]);
from_contiguous!([T; N], const N);
from_contiguous!(Vec<T>);
from_contiguous!(Box<[T]>);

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

impl<'a, T: Pod> From<&'a ViewMut<'_, T>> for View<'a, T> {
    fn from(view: &'a ViewMut<'_, T>) -> Self {
        view.as_view()
    }
}

impl<'a, T: Pod> From<&'a mut ViewMut<'_, T>> for View<'a, T> {
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        view.as_view()
    }
}

impl<'a, T: Pod> From<&'a mut ViewMut<'_, T>> for ViewMut<'a, T> {
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        view.reborrow()
    }
}
