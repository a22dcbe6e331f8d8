//! Owned device arrays that keep their shape.

#[cfg(feature = "dlpack")]
pub(crate) mod dlpack;
#[cfg(feature = "ndarray")]
mod ndarray;

use std::fmt;

use bytemuck::Pod;
use wharf_core::pitch::leading_dimension;
use wharf_core::{MAX_RANK, Result};

use crate::{Device, DeviceBuffer, Queue, StorageOrder, View, ViewMut};

/// An array of up to eight axes in a device's memory, which knows its shape, its strides and its
/// [`StorageOrder`]. A reference to it goes wherever a view does.
///
/// ```
/// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
/// # let queue = wharf.device(0)?.queue()?;
/// use wharf::{StorageOrder, View};
///
/// let rows = [11, 12, 13, 21, 22, 23];
/// let array = queue.upload_array(View::row_major(&rows, &[2, 3])?)?;
/// assert_eq!((array.shape(), array.order()), (&[2, 3][..], StorageOrder::RowMajor));
/// assert_eq!(queue.download_array(&array)?, rows);
/// assert_eq!(queue.download(array.view().pick(1, 2)?)?, [13, 23]);
/// # Ok::<(), wharf::Error>(())
/// ```
///
/// Dropping it waits for Wharf's transfers and launches in flight.
pub struct DeviceArray<T: Pod> {
    buffer: DeviceBuffer<T>,
    shape: heapless::Vec<usize, MAX_RANK>,
    strides: heapless::Vec<isize, MAX_RANK>,
    order: StorageOrder,
}

impl<T: Pod> DeviceArray<T> {
    /// `pitch` is as for [`StorageOrder::strides`]. `allocate` is given the number of elements,
    /// with padding.
    fn new(
        shape: &[usize],
        order: StorageOrder,
        pitch: impl Fn(usize) -> usize,
        allocate: impl FnOnce(usize) -> Result<DeviceBuffer<T>>,
    ) -> Result<Self> {
        let strides = order.strides(shape, pitch)?;
        // The slowest axis spans the most. A length that saturates is more than can be allocated.
        let spans = shape
            .iter()
            .zip(&strides)
            .map(|(&extent, &stride)| extent.saturating_mul(stride as usize));
        let len = if shape.contains(&0) { 0 } else { spans.max().unwrap_or(1) };
        Ok(Self { buffer: allocate(len)?, shape: shape.iter().copied().collect(), strides, order })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements from one index to the next along each axis. For a matrix, the larger of the two is
    /// BLAS's leading dimension.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// Which axis runs fastest.
    pub const fn order(&self) -> StorageOrder {
        self.order
    }

    /// The device that it was allocated on.
    pub const fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// The device pointer to element (0, …, 0).
    pub const fn as_ptr(&self) -> *const T {
        self.buffer.as_ptr()
    }

    /// The same, for writing.
    pub const fn as_mut_ptr(&mut self) -> *mut T {
        self.buffer.as_mut_ptr()
    }

    /// All the elements, without any padding.
    pub fn view(&self) -> View<'_, T> {
        View::strided(&self.buffer, 0, &self.shape, &self.strides).expect(FITS)
    }

    /// The same, for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::strided(&mut self.buffer, 0, &self.shape, &self.strides).expect(FITS)
    }
}

const FITS: &str = "the buffer was allocated for these strides, which are nested";

impl<T: Pod> fmt::Debug for DeviceArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceArray")
            .field("start", &self.as_ptr())
            .field("shape", &self.shape())
            .field("strides", &self.strides())
            .finish()
    }
}

/// Creating arrays. Each call returns when the array holds its elements.
impl Queue {
    /// A dense array of zeros.
    pub fn array_zeros<T: Pod>(
        &self,
        shape: &[usize],
        order: StorageOrder,
    ) -> Result<DeviceArray<T>> {
        DeviceArray::new(shape, order, |extent| extent, |len| self.zeros(len))
    }

    /// An array of zeros whose fastest axis is padded, so that each row (or each column, if it is
    /// column-major) starts on a multiple of 256 bytes.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// let image = queue.pitched_zeros::<f32>(&[1080, 1900], wharf::StorageOrder::RowMajor)?;
    /// assert_eq!(image.strides(), [1920, 1]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn pitched_zeros<T: Pod>(
        &self,
        shape: &[usize],
        order: StorageOrder,
    ) -> Result<DeviceArray<T>> {
        let pitch = |extent| leading_dimension(extent, size_of::<T>());
        DeviceArray::new(shape, order, pitch, |len| self.zeros(len))
    }

    /// A new dense array with the shape and the elements of `src`. It is column-major if the first
    /// axis of `src` has a smaller stride than its last, and otherwise row-major. Axes with one element,
    /// or with a stride of 0, do not count.
    pub fn upload_array<'a, T: Pod>(&self, src: impl Into<View<'a, T>>) -> Result<DeviceArray<T>> {
        let src = src.into();
        let order = StorageOrder::of(src.raw());
        DeviceArray::new(
            src.shape(),
            order,
            |extent| extent,
            |_| self.upload(flattened(src, order)),
        )
    }

    /// A new `Vec` with the array's elements in its own order, without any padding.
    pub fn download_array<T: Pod>(&self, array: &DeviceArray<T>) -> Result<Vec<T>> {
        self.download(flattened(array.view(), array.order))
    }
}

/// The view whose elements pair with those of a flat buffer in this order.
fn flattened<T: Pod>(view: View<'_, T>, order: StorageOrder) -> View<'_, T> {
    if order == StorageOrder::RowMajor { view.transpose() } else { view }
}
