//! Downloads into new arrays of `ndarray`.

use bytemuck::Pod;
use ndarray::{Array, Dimension, ShapeBuilder};
use wharf_core::{Result, error};

use super::flattened;
use crate::{Queue, StorageOrder, View};

impl Queue {
    /// A new array with the shape and the elements of `src`, in the order that
    /// [`upload_array`](Self::upload_array) would choose. If `D` has another rank, the error is an
    /// `InvalidSize`.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// let a = ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let on_device = queue.upload_array(&a)?;
    /// let back: ndarray::Array2<i32> = queue.download_ndarray(&on_device)?;
    /// assert_eq!((&back, back.strides()), (&a, a.strides()));
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn download_ndarray<'a, T: Pod, D: Dimension>(
        &self,
        src: impl Into<View<'a, T>>,
    ) -> Result<Array<T, D>> {
        let src = src.into();
        if let Some(rank) = D::NDIM.filter(|&rank| rank != src.rank()) {
            return Err(
                error!(InvalidSize, "src has shape {:?}, and the array {rank} axes", src.shape();
                "the two must have one rank"),
            );
        }
        let (order, mut shape) = (StorageOrder::of(src.raw()), D::zeros(src.rank()));
        shape.slice_mut().copy_from_slice(src.shape());
        let elements = self.download(flattened(src, order))?;
        Array::from_shape_vec(shape.set_f(order == StorageOrder::ColumnMajor), elements)
            .map_err(|cause| error!(InvalidSize, "src has shape {:?}: {cause}", src.shape()))
    }
}
