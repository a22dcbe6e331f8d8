//! Views of DLPack tensors. The core reads the structs.

use bytemuck::Pod;
use wharf_core::dlpack::{Layout, Tensor};
use wharf_core::quantity::Counted;
use wharf_core::{MAX_RANK, Result, ensure};

use super::{Origin, RawView, View, ViewMut};
use crate::Device;

fn raw_view<T>(device: &Device, layout: &Layout) -> Result<RawView> {
    layout.check_driver(device.backend().vendor())?;
    ensure!(layout.elem_bytes == size_of::<T>(), else InvalidSize,
        "the tensor's elements have {}, and the view's {}",
        Counted(layout.elem_bytes, "byte"), size_of::<T>();
        "an element is all its lanes");
    // On 32-bit targets, a value that saturates here is either never used or refused as too large.
    let axes = layout.view_axes()?;
    let extents = axes.iter().map(|&(extent, _)| extent.try_into().unwrap_or(usize::MAX));
    let strides = axes.iter().map(|&(_, stride)| stride.try_into().unwrap_or(isize::MAX));
    let (shape, strides): (heapless::Vec<_, MAX_RANK>, heapless::Vec<_, MAX_RANK>) =
        (extents.collect(), strides.collect());
    let mut view = RawView::foreign(layout.start.cast::<T>(), &shape, &strides)?;
    if layout.vendor.is_some() {
        view.origin = Origin::Runtime(device.wharf.runtime().id);
    }
    Ok(view)
}

impl<T: Pod> View<'_, T> {
    /// A view of a DLPack tensor, with the same indices, for the queues of `device`'s runtime. `T`
    /// has the size of a whole element, such as `[f32; 4]` for four lanes. Device memory of another
    /// vendor than the device's is an `InvalidPointer`.
    ///
    /// A tensor of more than eight axes loses those of one element. If that is not enough, neighbouring
    /// axes are merged as a row-major reshape would merge them, first axes first. If the strides do not
    /// allow that, the error is an `InvalidSize`. Two tensors of one shape may thus give views of two
    /// shapes. Keep such a view's elements in an [array](crate::Queue::upload_array), which notices
    /// that, and not in a flat buffer, which does not.
    ///
    /// # Safety
    ///
    /// The struct is valid during the call. Its elements are as for
    /// [`from_raw_parts`](Self::from_raw_parts), so a queue must follow their producer's work.
    pub unsafe fn from_dlpack(device: &Device, tensor: impl Into<Tensor>) -> Result<Self> {
        // SAFETY: the caller vouches for the struct.
        Self::checked(raw_view::<T>(device, &unsafe { Layout::of("tensor", tensor.into()) }?)?)
    }
}

impl<T: Pod> ViewMut<'_, T> {
    /// As [`View::from_dlpack`]. A tensor that is flagged read-only, or whose strides break
    /// [the rule of mutable views](ViewMut), is an `InvalidValue`.
    ///
    /// # Safety
    ///
    /// The struct is valid during the call. Its elements are as for
    /// [`from_raw_parts`](Self::from_raw_parts).
    pub unsafe fn from_dlpack(device: &Device, tensor: impl Into<Tensor>) -> Result<Self> {
        // SAFETY: the caller vouches for the struct.
        let layout = unsafe { Layout::of("tensor", tensor.into()) }?;
        Self::checked(raw_view::<T>(device, &layout.writable()?)?)
    }
}
