//! cudarc's streams as queues, and its slices and views as Wharf's.
//!
//! cudarc orders a slice's uses by events, if it tracks them, and otherwise by the slice's stream.
//! To respect both, Wharf asks for the pointer on the slice's own stream, and then synchronises
//! with that stream.

use std::sync::Arc;
use std::{mem, ptr};

use bytemuck::Pod;
use cudarc::driver::sys::{CUdeviceptr, CUevent_wait_flags};
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DriverError, SyncOnDrop,
    result,
};
use wharf_core::{Error, Result, ensure, error};

use crate::api::view::Origin;
use crate::{Backend, Device, Event, Lent, Queue, View, ViewMut};

/// One of cudarc's own `CudaSlice`, `CudaView` and `CudaViewMut`. Anyone may implement cudarc's
/// traits with no `unsafe`, so they alone do not vouch for an address.
pub trait CudarcSlice: Sealed {}

impl<S: Sealed> CudarcSlice for S {}

mod sealed {
    pub trait Sealed {}
}
use sealed::Sealed;

impl<T> Sealed for CudaSlice<T> {}
impl<T> Sealed for CudaView<'_, T> {}
impl<T> Sealed for CudaViewMut<'_, T> {}

fn driver_error(DriverError(code): DriverError) -> Error {
    error!(DriverError, "cudarc gave {} ({code:?})", code as u32)
}

/// The stream's device, in the runtime that `any_device` belongs to.
fn device_of(any_device: &Device, stream: &CudaStream) -> Result<Device> {
    ensure!(any_device.backend() == Backend::Cuda, else NotSupported,
        "the back end is {}", any_device.backend(); "cudarc's objects need CUDA's");
    let device = any_device.wharf.device(stream.context().ordinal() as u32)?;
    ensure!(device.raw_context()? == stream.context().cu_ctx().cast(), else NotSupported,
        "cudarc's context is not device {}'s primary one", device.index();
        "Wharf works in primary contexts, as `CudaContext::new` gives them");
    Ok(device)
}

/// Calls `order` to synchronise with the slice's stream, and returns the slice's pointer and
/// origin.
fn import<T>(
    any_device: &Device,
    stream: &CudaStream,
    address: CUdeviceptr,
    order: impl FnOnce(&Device) -> Result<()>,
) -> Result<(*const T, Origin)> {
    order(&device_of(any_device, stream)?)?;
    let origin = Origin::Runtime(any_device.wharf.runtime().id);
    Ok((ptr::with_exposed_provenance(address as usize), origin))
}

impl Device {
    /// A queue on cudarc's stream, which it keeps alive. The stream must be of this device's
    /// primary context.
    pub fn queue_from_cudarc(&self, stream: &Arc<CudaStream>) -> Result<Queue> {
        let owner = device_of(self, stream)?;
        ensure!(owner == *self, else InvalidDevice,
            "the stream is of device {}, not of device {}", owner.index(), self.index());
        // SAFETY: the stream is of this device, and outlives the queue, which keeps it.
        let queue = unsafe { self.queue_from_raw(Lent::stream(stream.cu_stream().cast())) }?;
        queue.keep_stream_owner(Arc::clone(stream) as _);
        Ok(queue)
    }
}

impl<'a, T: Pod> View<'a, T> {
    /// A view of a `CudaSlice` or `CudaView`, for any queue of `device`'s runtime. It waits for the
    /// slice's stream and for cudarc's writes to it; [`Queue::reading_cudarc`] does not.
    ///
    /// ```no_run
    /// use wharf::{View, ViewMut, Wharf};
    ///
    /// let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
    /// let device = Wharf::new()?.device(0)?;
    /// let queue = device.queue_from_cudarc(&stream)?;
    /// let mut slice = stream.alloc_zeros::<f32>(3)?;
    /// queue.copy(View::vector(&[1., 0., 2., 0., 3.], 3, 2)?, ViewMut::from_cudarc(&device, &mut slice)?)?;
    /// assert_eq!(queue.download(View::from_cudarc(&device, &slice)?.reverse(0)?)?, [3., 2., 1.]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_cudarc(
        device: &Device,
        slice: &'a (impl DevicePtr<T> + CudarcSlice),
    ) -> Result<Self> {
        let stream = slice.stream();
        let (address, record) = slice.device_ptr(stream);
        // cudarc has one event for all reads, so recording it would lose another stream's.
        mem::forget(record);
        let (start, origin) =
            import(device, stream, address, |_| stream.synchronize().map_err(driver_error))?;
        // SAFETY: the elements are device memory, cudarc's writes are over, and the borrow keeps
        // new ones out. Safe transfers finish before the borrow ends, so they need no event.
        Ok(unsafe { Self::dense(start, slice.len(), origin) })
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// As [`View::from_cudarc`], for writing. It waits for cudarc's reads too.
    pub fn from_cudarc(
        device: &Device,
        slice: &'a mut (impl DevicePtrMut<T> + CudarcSlice),
    ) -> Result<Self> {
        let (stream, len) = (Arc::clone(slice.stream()), slice.len());
        let (address, record) = slice.device_ptr_mut(&stream);
        let (start, origin) =
            import(device, &stream, address, |_| stream.synchronize().map_err(driver_error))?;
        drop(record);
        // SAFETY: as for `View`, and the borrow is exclusive.
        Ok(unsafe { Self::dense(start, len, origin) })
    }
}

/// Using cudarc's slices in stream order, without blocking the host.
impl Queue {
    /// Gives `work` a view of the slice. Whatever `work` enqueues on this queue runs after cudarc's
    /// earlier writes to the slice, and before cudarc's later writes and its free.
    ///
    /// # Safety
    ///
    /// `work` uses the view on this queue alone.
    pub unsafe fn reading_cudarc<T: Pod, R>(
        &self,
        slice: &(impl DevicePtr<T> + CudarcSlice),
        work: impl FnOnce(View<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let (address, record) = slice.device_ptr(slice.stream());
        // cudarc has one event for all reads, whose next record must cover the earlier ones too.
        if let SyncOnDrop::Record(Some((reads, stream))) = record {
            stream.wait(reads).map_err(driver_error)?;
        }
        self.ordered_with(slice.stream(), address, |start, origin| {
            // SAFETY: the elements are device memory, and this queue's work is ordered with
            // cudarc's.
            work(unsafe { View::dense(start, slice.len(), origin) })
        })
    }

    /// As [`reading_cudarc`](Self::reading_cudarc), for writing. The work is ordered with cudarc's
    /// reads too.
    ///
    /// # Safety
    ///
    /// `work` uses the view on this queue alone.
    pub unsafe fn writing_cudarc<T: Pod, R>(
        &self,
        slice: &mut (impl DevicePtrMut<T> + CudarcSlice),
        work: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let (stream, len) = (Arc::clone(slice.stream()), slice.len());
        let (address, _record) = slice.device_ptr_mut(&stream);
        self.ordered_with(&stream, address, |start, origin| {
            // SAFETY: as for `reading_cudarc`, and the borrow is exclusive.
            work(unsafe { ViewMut::dense(start, len, origin) })
        })
    }

    /// Orders whatever `work` enqueues after the stream's earlier work, and before its later work.
    fn ordered_with<T, R>(
        &self,
        stream: &CudaStream,
        address: CUdeviceptr,
        work: impl FnOnce(*const T, Origin) -> Result<R>,
    ) -> Result<R> {
        let (start, origin) = import(self.device(), stream, address, |owner| {
            let before = stream.record_event(None).map_err(driver_error)?;
            // SAFETY: the event is of that device, and outlives this statement.
            self.wait_for(&unsafe { owner.event_from_raw(before.cu_event().cast()) }?)
        })?;
        let _hand_back = HandBack { queue: self, stream, end: self.device().event()? };
        work(start, origin)
    }
}

/// When dropped, makes cudarc's stream wait for the queue, even after an error or a panic.
struct HandBack<'a> {
    queue: &'a Queue,
    stream: &'a CudaStream,
    end: Event,
}

impl Drop for HandBack<'_> {
    fn drop(&mut self) {
        let (on, end) = (self.stream.cu_stream(), self.end.raw().cast());
        let (context, recorded) = (self.stream.context(), self.queue.record(&self.end).is_ok());
        // SAFETY: the stream and the event are live.
        let followed = context.bind_to_thread().and_then(|()| unsafe {
            result::stream::wait_event(on, end, CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT)
        });
        context.record_err(followed);
        if !recorded || followed.is_err() {
            // The work has stopped even if this wait fails, and the queue's next wait reports the
            // error.
            let _ = self.queue.device().wharf.runtime().drain();
        }
    }
}
