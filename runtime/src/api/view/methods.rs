//! The constructors, getters and derived views that [`View`] and [`ViewMut`] have in common.
//!
//! Each consumes its source and gives a subset of its elements, none of them twice, so the borrow
//! that covered the source covers the result.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use bytemuck::Pod;
use wharf_core::Result;

use super::{Origin, RawView, View, ViewMut};

macro_rules! methods {
    ($view:ident) => {
        impl<'a, T: Pod> $view<'a, T> {
            /// A vector of `n` elements of `data`, each `inc` after the last.
            ///
            /// `data` is anything contiguous: a slice, an array, a `Vec`, a buffer or a view. If it
            /// is too short, the error is an `InvalidSize` that says how long it has to be.
            pub fn vector(data: impl Into<Self>, n: usize, inc: usize) -> Result<Self> {
                Self::checked(data.into().raw.vector::<T>(n, inc)?)
            }

            /// A column-major matrix in `data`, whose columns start `ld` elements apart.
            ///
            /// `data` is as for [`vector`](Self::vector), and may end with the last column's last
            /// row.
            pub fn matrix(
                data: impl Into<Self>,
                rows: usize,
                cols: usize,
                ld: usize,
            ) -> Result<Self> {
                Self::checked(data.into().raw.matrix::<T>(rows, cols, ld)?)
            }

            /// A dense array in `data` whose last axis runs fastest, as in C and NumPy.
            ///
            /// `data` is as for [`vector`](Self::vector). The indices are the usual ones, so axis 0
            /// of a matrix still counts its rows.
            pub fn row_major(data: impl Into<Self>, extents: &[usize]) -> Result<Self> {
                Self::checked(data.into().raw.row_major::<T>(extents)?)
            }

            /// An array in `data` whose element (0, …, 0) is `data[offset]`, with signed `strides`
            /// in elements.
            ///
            /// `data` is as for [`vector`](Self::vector). An empty `shape` gives one element.
            pub fn strided(
                data: impl Into<Self>,
                offset: usize,
                shape: &[usize],
                strides: &[isize],
            ) -> Result<Self> {
                Self::checked(data.into().raw.strided::<T>(offset, shape, strides)?)
            }

            /// The number of axes.
            pub fn rank(&self) -> usize {
                self.shape().len()
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.raw.len()
            }

            /// Whether some extent is 0.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The extent of each axis.
            pub fn shape(&self) -> &[usize] {
                self.raw().shape()
            }

            /// The bytes from one element to the next along each axis.
            pub fn byte_strides(&self) -> &[isize] {
                self.raw.strides()
            }

            /// The address of element (0, …, 0). In device memory it is the device pointer.
            pub fn as_ptr(&self) -> *const T {
                self.raw.start.cast()
            }

            /// Keeps the indices in `range` along `axis`.
            ///
            /// Here and in the other derived views, an axis that the view lacks is an
            /// `InvalidValue`, and an index beyond an extent is an `InvalidSize`.
            pub fn range(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
                let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
                self.raw.range(axis, bounds).map(Self::wrap)
            }

            /// Keeps the block of this `shape` whose first element has the indices `corner`.
            pub fn block(self, corner: &[usize], shape: &[usize]) -> Result<Self> {
                self.raw.block(corner, shape).map(Self::wrap)
            }

            /// Keeps indices 0, `step`, 2 × `step` and so on along `axis`.
            pub fn step(self, axis: usize, step: usize) -> Result<Self> {
                self.raw.step(axis, step).map(Self::wrap)
            }

            /// Reverses the order of the indices along `axis`.
            pub fn reverse(self, axis: usize) -> Result<Self> {
                self.raw.reverse(axis).map(Self::wrap)
            }

            /// Puts the axes in the opposite order, which swaps a matrix's rows and columns.
            #[must_use]
            pub fn transpose(self) -> Self {
                Self::wrap(self.raw.transpose())
            }

            /// Reorders the axes: the result's axis `i` is this view's axis `order[i]`.
            pub fn permute(self, order: &[usize]) -> Result<Self> {
                self.raw.permute(order).map(Self::wrap)
            }

            /// Keeps one index of `axis`, and drops the axis. Of a matrix, `pick(0, i)` is row `i`
            /// and `pick(1, j)` is column `j`.
            pub fn pick(self, axis: usize, index: usize) -> Result<Self> {
                self.raw.pick(axis, index).map(Self::wrap)
            }

            /// Splits `axis` into the indices below `index` and the rest, which share no element.
            pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
                Ok((Self::wrap(self.raw).range(axis, ..index)?, self.range(axis, index..)?))
            }

            /// A view of `len` contiguous elements.
            ///
            /// # Safety
            ///
            /// The elements are in one allocation, of the kind that `origin` says, and the caller
            /// lends them for `'a`: shared to a `View`, and exclusively to a `ViewMut`. In host
            /// memory they are aligned, and initialised before they are read.
            pub(crate) unsafe fn dense(start: *const T, len: usize, origin: Origin) -> Self {
                Self::wrap(RawView::dense(start.cast_mut(), len, origin))
            }

            /// A second view of the same elements.
            ///
            /// # Safety
            ///
            /// Only one of the two, and what is derived from it, is used at a time.
            pub(crate) unsafe fn alias(&self) -> Self {
                Self::wrap(self.raw)
            }

            /// The layout, without its type or borrow.
            pub(crate) fn raw(&self) -> &RawView {
                &self.raw
            }

            /// Every view is made here. The caller must have the right to lend its elements.
            pub(super) fn wrap(raw: RawView) -> Self {
                const { assert!(size_of::<T>() > 0, "a view's elements cannot be zero-sized") };
                Self { raw, borrow: PhantomData }
            }
        }

        impl<T: Pod> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($view))
                    .field("start", &self.as_ptr())
                    .field("shape", &self.shape())
                    .field("byte_strides", &self.byte_strides())
                    .finish()
            }
        }
    };
}

methods!(View);
methods!(ViewMut);
