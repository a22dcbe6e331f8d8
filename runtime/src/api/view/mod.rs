//! Borrowed strided arrays, in host or device memory.
//!
//! `raw` holds the arithmetic, `methods` what the two types share, and `convert` their conversions.
//! This file holds what differs between reading and writing. No slice is ever formed across a gap,
//! and only memory that is known to be host memory is ever dereferenced.

mod convert;
#[cfg(feature = "dlpack")]
mod dlpack;
mod methods;
#[cfg(feature = "ndarray")]
mod ndarray;
mod order;
mod raw;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;
use std::ptr::NonNull;

use bytemuck::Pod;
use wharf_core::{Result, check_nested};

pub use order::StorageOrder;
pub(crate) use raw::{Origin, RawView};

/// A strided array to read: what `&[T]` is to a contiguous one.
///
/// It has up to eight axes, in column-major order: axis 0 runs down the rows. Its elements may be
/// in host or device memory, and the gaps between them are not part of it.
///
/// ```
/// use wharf::View;
///
/// // A 3 × 2 matrix, stored with a leading dimension of 4.
/// let a = [11, 21, 31, 0, 12, 22, 32];
/// let matrix = View::matrix(&a, 3, 2, 4)?;
/// assert_eq!(matrix.pick(1, 1)?.as_slice(), Some(&[12, 22, 32][..]));
///
/// let turned = matrix.range(0, 1..)?.transpose();
/// assert_eq!(turned.shape(), [2, 2]);
/// assert_eq!(turned.byte_strides(), [16, 4]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It cannot outlive its memory:
///
/// ```compile_fail,E0505
/// let a = vec![1.0, 2.0];
/// let view = wharf::View::from(&a).transpose();
/// drop(a);
/// view.len();
/// ```
///
/// Its elements have a size:
///
/// ```compile_fail,E0080
/// wharf::View::from(&[(); 3]).len();
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, T: Pod> {
    raw: RawView,
    borrow: PhantomData<&'a [T]>,
}

/// A strided array to write: what `&mut [T]` is to a contiguous one.
///
/// It is laid out like a [`View`], but each stride must step over an element and all that the
/// smaller strides span, so that no two elements can share a byte. Every slice, step, reversal and
/// permutation of a dense array meets that rule. A view does not borrow its gaps, so two views may
/// interleave.
///
/// ```
/// use wharf::ViewMut;
///
/// let mut a = [0; 6];
/// let (mut top, bottom) = ViewMut::matrix(&mut a, 3, 2, 3)?.split_at(0, 2)?;
/// top.reborrow().pick(1, 0)?.as_mut_slice().unwrap().fill(1);
/// bottom.pick(1, 1)?.as_mut_slice().unwrap().fill(2);
/// top.pick(1, 1)?.as_mut_slice().unwrap().fill(3);
/// assert_eq!(a, [1, 1, 0, 3, 3, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Nothing else may use its memory meanwhile:
///
/// ```compile_fail,E0502
/// let mut a = [1, 2];
/// let writer = wharf::ViewMut::from(&mut a);
/// let reader = wharf::View::from(&a);
/// writer.len();
/// ```
///
/// A view that is derived from it takes its place:
///
/// ```compile_fail,E0382
/// let mut a = [1, 2];
/// let whole = wharf::ViewMut::from(&mut a);
/// let part = whole.range(0, ..1);
/// whole.len();
/// ```
///
/// And it cannot be lent twice at once:
///
/// ```compile_fail,E0499
/// let mut a = [1, 2];
/// let mut whole = wharf::ViewMut::from(&mut a);
/// let (first, second) = (whole.reborrow(), whole.reborrow());
/// first.len();
/// ```
pub struct ViewMut<'a, T: Pod> {
    raw: RawView,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: a `View` grants no more than a `&[T]`, which has the same bound.
unsafe impl<T: Pod + Sync> Send for View<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Pod + Sync> Sync for View<'_, T> {}
// SAFETY: a `ViewMut` grants no more than a `&mut [T]`, which has the same bound.
unsafe impl<T: Pod + Send> Send for ViewMut<'_, T> {}
// SAFETY: a shared `ViewMut` only reads, like a shared `&mut [T]`.
unsafe impl<T: Pod + Sync> Sync for ViewMut<'_, T> {}

impl<'a, T: Pod> View<'a, T> {
    /// A view of memory that Wharf did not allocate, of any kind and alignment.
    ///
    /// `start` points to element (0, …, 0). A layout that does not fit `isize` is an `InvalidSize`,
    /// and a null pointer to a view that has elements is an `InvalidPointer`.
    ///
    /// # Safety
    ///
    /// For `'a`, every element is initialised, stays allocated and is not written. The gaps
    /// need not be valid.
    pub unsafe fn from_raw_parts(
        start: *const T,
        shape: &[usize],
        byte_strides: &[isize],
    ) -> Result<Self> {
        Self::checked(RawView::foreign(start.cast_mut(), shape, byte_strides)?)
    }

    /// Inserts a new axis at `axis`, along which the view repeats `count` times.
    ///
    /// ```
    /// let columns = wharf::View::from(&[1u8, 2, 3]).repeat(1, 100)?;
    /// assert_eq!((columns.shape(), columns.byte_strides()), (&[3, 100][..], &[1, 0][..]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn repeat(self, axis: usize, count: usize) -> Result<Self> {
        self.raw.repeat::<T>(axis, count).map(Self::wrap)
    }

    /// The elements, if they are contiguous and known to be in host memory.
    pub fn as_slice(&self) -> Option<&'a [T]> {
        // SAFETY: `host_slice` gives exactly the view's elements, which came from a host slice or
        // buffer, so are aligned and initialised. The view borrows them, shared, for `'a`.
        self.raw.host_slice().map(|run| unsafe { run.as_ref() })
    }

    /// Any layout may be read.
    fn checked(raw: RawView) -> Result<Self> {
        Ok(Self::wrap(raw))
    }
}

impl<T: Pod> ViewMut<'_, T> {
    /// A view of memory that Wharf did not allocate, of any kind and alignment.
    ///
    /// It refuses what [`View::from_raw_parts`] does, and returns `InvalidValue` for strides that
    /// break [the rule of mutable views](ViewMut).
    ///
    /// # Safety
    ///
    /// For the view's lifetime, every element is initialised, stays allocated, may be written, and
    /// is used through this view alone. The gaps need not be valid.
    pub unsafe fn from_raw_parts(
        start: *mut T,
        shape: &[usize],
        byte_strides: &[isize],
    ) -> Result<Self> {
        Self::checked(RawView::foreign(start, shape, byte_strides)?)
    }

    /// Lends the view to a call that would consume it.
    pub fn reborrow(&mut self) -> ViewMut<'_, T> {
        ViewMut::wrap(self.raw)
    }

    /// Lends the view for reading.
    pub fn as_view(&self) -> View<'_, T> {
        View::wrap(self.raw)
    }

    /// The address of element (0, …, 0), for writing. In device memory it is the device pointer.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.raw.start.cast()
    }

    /// The elements, if they are contiguous and known to be in host memory.
    pub fn as_slice(&self) -> Option<&[T]> {
        self.as_view().as_slice()
    }

    /// The elements, if they are contiguous and known to be in host memory.
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        // SAFETY: `host_slice` gives exactly the view's elements, which came from a host slice or
        // buffer, so are aligned and initialised. Only this view has them, and it is borrowed.
        self.raw.host_slice().map(|mut run: NonNull<[T]>| unsafe { run.as_mut() })
    }

    /// Accepts only strides that rule out overlap.
    fn checked(raw: RawView) -> Result<Self> {
        if raw.len() > 0 {
            check_nested("the mutable view", size_of::<T>(), raw.axes())?;
        }
        Ok(Self::wrap(raw))
    }
}
