//! Views of `ndarray`'s arrays, with the same indices.
//!
//! Only the pointer, the shape and the strides are taken. No slice is formed, so the gaps may be
//! another view's, even on another thread.

use std::sync::Arc;

use bytemuck::Pod;
use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Data, DataMut, Dim, Dimension, Ix};
use wharf_core::{MAX_RANK, Result, error};

use super::{Origin, RawView, View, ViewMut};

/// `ndarray` has checked that the span fits `isize`. A broadcast's payload need not, and a transfer
/// then refuses it.
fn raw_view<T>(start: *const T, axes: impl Iterator<Item = (usize, isize)>) -> RawView {
    // A stride that saturates is never used.
    let axes =
        axes.map(|(extent, stride)| (extent, stride.saturating_mul(size_of::<T>() as isize)));
    RawView::dense(start.cast_mut(), 0, Origin::Host).with_axes(axes)
}

fn axes<T, D: Dimension>(array: &ArrayRef<T, D>) -> impl Iterator<Item = (usize, isize)> + Clone {
    array.shape().iter().copied().zip(array.strides().iter().copied())
}

/// As [`raw_view`], but if the array has too many axes, those of one element are dropped.
fn raw_view_of_any<T, D: Dimension>(start: *const T, array: &ArrayRef<T, D>) -> Result<RawView> {
    let kept = axes(array).filter(|&(extent, _)| extent != 1 || array.ndim() <= MAX_RANK);
    match kept.clone().count() {
        ..=MAX_RANK => Ok(raw_view(start, kept)),
        rank => Err(
            error!(InvalidSize, "{rank} extents of the array are not 1"; "a view has at most 8 axes"),
        ),
    }
}

impl<'a, T: Pod> View<'a, T> {
    /// A view of an array of any dimension type. Arrays of a fixed rank also convert with `into`.
    /// If the array has more than eight axes, those of one element are dropped. If more than eight
    /// remain, the error is an `InvalidSize`.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// use ndarray::{array, s};
    ///
    /// let a = array![[1, 2, 3], [4, 5, 6]];
    /// // A flat buffer has axis 0 running fastest. `upload_array` would keep the shape.
    /// assert_eq!(queue.download(&queue.upload(a.slice(s![.., ..;-2]))?)?, [3, 6, 1, 4]);
    /// assert_eq!(queue.download(&queue.upload(a.t())?)?, [1, 2, 3, 4, 5, 6]);
    /// assert_eq!(wharf::View::from_ndarray(a.view().into_dyn())?.shape(), [2, 3]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn from_ndarray<D: Dimension>(array: ArrayView<'a, T, D>) -> Result<Self> {
        raw_view_of_any(array.as_ptr(), &array).map(Self::wrap)
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// As [`View::from_ndarray`], to write to.
    pub fn from_ndarray<D: Dimension>(mut array: ArrayViewMut<'a, T, D>) -> Result<Self> {
        Self::checked(raw_view_of_any(array.as_mut_ptr(), &array)?)
    }
}

impl<'a, T: Pod, const N: usize> From<ArrayView<'a, T, Dim<[Ix; N]>>> for View<'a, T>
where
    Dim<[Ix; N]>: Dimension,
{
    fn from(array: ArrayView<'a, T, Dim<[Ix; N]>>) -> Self {
        const { assert!(N <= MAX_RANK) };
        Self::wrap(raw_view(array.as_ptr(), axes(&array)))
    }
}

impl<'a, T: Pod, const N: usize> From<ArrayViewMut<'a, T, Dim<[Ix; N]>>> for ViewMut<'a, T>
where
    Dim<[Ix; N]>: Dimension,
{
    /// `ndarray` lets no two elements of a mutable view overlap.
    fn from(mut array: ArrayViewMut<'a, T, Dim<[Ix; N]>>) -> Self {
        const { assert!(N <= MAX_RANK) };
        Self::wrap(raw_view(array.as_mut_ptr(), axes(&array)))
    }
}

/// Conversions that go by way of one of the two above.
macro_rules! conversions {
    ($($view:ident: [$($storage:ident: $bound:ident)?] $array:ty => |$name:ident| $convert:expr;)*) => {$(
        impl<'a, T: Pod, $($storage: $bound<Elem = T>,)? const N: usize> From<$array> for $view<'a, T>
        where
            Dim<[Ix; N]>: Dimension,
        {
            fn from($name: $array) -> Self {
                $convert.into()
            }
        }
    )*};
}

conversions! {
    View: [] ArrayViewMut<'a, T, Dim<[Ix; N]>> => |array| ViewMut::from(array);
    View: [] &'a ArrayRef<T, Dim<[Ix; N]>> => |array| array.view();
    View: [S: Data] &'a ArrayBase<S, Dim<[Ix; N]>, T> => |array| array.view();
    View: [S: Data] &'a mut ArrayBase<S, Dim<[Ix; N]>, T> => |array| (*array).view();
    View: [S: Data] &'a Arc<ArrayBase<S, Dim<[Ix; N]>, T>> => |array| array.view();
    ViewMut: [] &'a mut ArrayRef<T, Dim<[Ix; N]>> => |array| array.view_mut();
    ViewMut: [S: DataMut] &'a mut ArrayBase<S, Dim<[Ix; N]>, T> => |array| array.view_mut();
}
