//! A queue's copies and fills, and the two calls by which any operation is submitted.

use std::sync::Arc;
use std::{mem, ptr};

use bytemuck::Pod;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;
use wharf_core::{MAX_RANK, Request, Result, ensure, error};

use super::Queue;
use crate::api::view::{Origin, RawView};
use crate::engine::Completion;
use crate::submit::{Operation, Submission, submit};
use crate::{View, ViewMut};

/// The request between two views, for a queue of this runtime. They must have one shape, or else
/// one is a vector, whose elements are paired with the other side's in column-major order.
pub(crate) fn request<T: Pod>(
    queue: &Queue,
    src: &RawView,
    dst: &RawView,
) -> Result<Option<Request>> {
    queue.check_origin("src", src)?;
    queue.check_origin("dst", dst)?;
    request_between::<T>(src, dst)
}

/// The request that fills a view with the element at `value`.
pub(crate) fn fill_request<T: Pod>(
    queue: &Queue,
    dst: &RawView,
    value: &T,
) -> Result<Option<Request>> {
    Ok(request::<T>(queue, dst, dst)?.map(|it| it.with_element(ptr::from_ref(value).cast())))
}

/// As [`request`], without checking which runtime the views belong to.
#[inline]
pub(crate) fn request_between<T: Pod>(src: &RawView, dst: &RawView) -> Result<Option<Request>> {
    let [shape, src_strides, dst_strides] = paired(src, dst)?;
    let elem_bytes = size_of::<T>() as i64;
    Request::strided(&shape, elem_bytes, src.start, &src_strides, dst.start, &dst_strides)
}

/// The shape that two views have in common, and the strides of each in that shape.
#[inline]
pub(crate) fn paired(src: &RawView, dst: &RawView) -> Result<[heapless::Vec<i64, MAX_RANK>; 3]> {
    let shaped = if src.shape().len() == 1 { dst } else { src };
    let strides = |view: &RawView| match *view.strides() {
        _ if view.shape() == shaped.shape() => Some(view.strides_i64()),
        [stride] if src.len() == dst.len() => {
            let step = |stride: &mut isize, &extent: &usize| {
                Some(mem::replace(stride, stride.wrapping_mul(extent as isize)) as i64)
            };
            Some(shaped.shape().iter().scan(stride, step).collect())
        }
        _ => None,
    };
    let (Some(src_strides), Some(dst_strides)) = (strides(src), strides(dst)) else {
        return Err(
            error!(InvalidSize, "src has shape {:?} and dst {:?}", src.shape(), dst.shape();
            "the two must have one shape, or one must be a vector with as many elements as the other"),
        );
    };
    Ok([shaped.shape_i64(), src_strides, dst_strides])
}

/// Transfers. The two sides must have one shape, or else one is a vector, whose elements are paired
/// with the other side's in column-major order.
impl Queue {
    /// Copies from any memory to any other, after the queue's earlier work, and returns when the
    /// destination holds the data. Only the destination's elements are written, never its gaps.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// # let queue = wharf.device(0)?.queue()?;
    /// use wharf::ViewMut;
    ///
    /// let on_device = queue.upload(&[1u32, 2, 3])?;
    /// let mut host = [9u32; 5];
    /// queue.copy(&on_device, ViewMut::vector(&mut host, 3, 2)?)?;
    /// assert_eq!(host, [1, 9, 2, 9, 3]);
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn copy<'a, 'b, T: Pod>(
        &self,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        let request = request::<T>(self, src.into().raw(), dst.into().raw())?;
        // SAFETY: both views are borrowed until the call returns.
        unsafe { self.transfer(Direction::Copy, &request, Mode::Blocking) }
    }

    /// As [`copy`](Self::copy), but refuses unless it goes from the host to the device.
    pub fn set<'a, 'b, T: Pod>(
        &self,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        let request = request::<T>(self, src.into().raw(), dst.into().raw())?;
        // SAFETY: as for `copy`.
        unsafe { self.transfer(Direction::Set, &request, Mode::Blocking) }
    }

    /// As [`copy`](Self::copy), but refuses unless it goes from the device to the host.
    pub fn get<'a, 'b, T: Pod>(
        &self,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        let request = request::<T>(self, src.into().raw(), dst.into().raw())?;
        // SAFETY: as for `copy`.
        unsafe { self.transfer(Direction::Get, &request, Mode::Blocking) }
    }

    /// Enqueues a copy and returns without waiting for it, whatever the memory. [`scope`](crate::scope)
    /// and [`copy_owned`](Self::copy_owned) do that safely. If this fails, none of it is in flight.
    ///
    /// # Safety
    ///
    /// The elements of both views stay valid until the queue has passed the transfer, however long
    /// the views were borrowed for. From when the queue reaches it, nothing else touches the
    /// destination's elements or writes the source's. In a graph, that holds for each run.
    pub unsafe fn copy_async<'a, 'b, T: Pod>(
        &self,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        let request = request::<T>(self, src.into().raw(), dst.into().raw())?;
        // SAFETY: the caller's contract is the same.
        unsafe { self.transfer(Direction::Copy, &request, Mode::Async) }
    }

    /// Enqueues an upload, and reads its source before it returns, as MPI's buffered send does. So
    /// `src` can be changed or dropped at once. [`Scope::set_buffered`](crate::Scope::set_buffered)
    /// is the safe form.
    ///
    /// The source is read during the call, even if earlier work on the queue has yet to write it.
    /// The call waits for the device only if the queue's staging is full of earlier uploads. If the
    /// source is managed memory, or overlaps the destination, it blocks as [`set`](Self::set) does.
    ///
    /// # Safety
    ///
    /// As for the destination of [`copy_async`](Self::copy_async).
    pub unsafe fn set_buffered<'a, 'b, T: Pod>(
        &self,
        src: impl Into<View<'a, T>>,
        dst: impl Into<ViewMut<'b, T>>,
    ) -> Result<()> {
        let request = request::<T>(self, src.into().raw(), dst.into().raw())?;
        // SAFETY: the source is borrowed for the call, and the caller vouches for the destination.
        unsafe { self.transfer(Direction::Set, &request, Mode::Buffered) }
    }

    /// Writes `value` to every element of `dst`, in any memory.
    pub fn fill<'a, T: Pod>(&self, dst: impl Into<ViewMut<'a, T>>, value: T) -> Result<()> {
        // SAFETY: the view is borrowed until the call returns.
        unsafe { self.fill_view(dst.into(), value, Mode::Blocking) }
    }

    /// Enqueues a fill and returns without waiting for it.
    ///
    /// # Safety
    ///
    /// As for the destination of [`copy_async`](Self::copy_async).
    pub unsafe fn fill_async<'a, T: Pod>(
        &self,
        dst: impl Into<ViewMut<'a, T>>,
        value: T,
    ) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.fill_view(dst.into(), value, Mode::Async) }
    }

    /// # Safety
    ///
    /// As for the destination of [`transfer`](Self::transfer).
    unsafe fn fill_view<T: Pod>(&self, dst: ViewMut<'_, T>, value: T, mode: Mode) -> Result<()> {
        let Some(request) = fill_request(self, dst.raw(), &value)? else { return Ok(()) };
        // SAFETY: the value can be read now, and the caller vouches for the destination.
        unsafe { self.transfer(Direction::Copy, Operation::Fill(&request), mode) }
    }

    /// Refuses another runtime's device memory, which this back end would mistake for host memory.
    #[inline]
    pub(crate) fn check_origin(&self, name: &str, view: &RawView) -> Result<()> {
        ensure!(!matches!(view.origin, Origin::Runtime(id) if id != self.device.wharf.runtime().id),
            else InvalidPointer,
            "{name} is device memory of another runtime than the queue's");
        Ok(())
    }

    /// Does any operation, or enqueues it.
    ///
    /// # Safety
    ///
    /// As for [`copy_async`](Self::copy_async), of the operation's elements. In a batch, no
    /// destination overlaps another member.
    #[doc(hidden)]
    pub unsafe fn transfer<'a>(
        &self,
        direction: Direction,
        operation: impl Into<Operation<'a>>,
        mode: Mode,
    ) -> Result<()> {
        let call = Submission { operation: operation.into(), direction, mode, borrowed_from: None };
        // SAFETY: the caller's contract is the same, and lasts until the transfer ends.
        unsafe { submit(self.state(), &call) }
            .map(|completion| completion.map_or((), Completion::detach))
    }

    /// Enqueues an operation on borrowed memory, behind the transfers that borrowed it last.
    ///
    /// # Safety
    ///
    /// As for [`transfer`](Self::transfer), until the completion is dropped or has been waited for.
    pub(crate) unsafe fn transfer_borrowed(
        &self,
        operation: Operation<'_>,
        mode: Mode,
        earlier: &[Arc<Completion>],
    ) -> Result<Option<Arc<Completion>>> {
        let direction = if mode == Mode::Buffered { Direction::Set } else { Direction::Copy };
        let call = Submission { operation, direction, mode, borrowed_from: Some(earlier) };
        // SAFETY: the caller's contract is the same.
        Ok(unsafe { submit(self.state(), &call) }?.map(Arc::new))
    }
}
