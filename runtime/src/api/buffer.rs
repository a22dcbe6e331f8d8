//! Owned device and pinned memory.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::{fmt, slice};

use bytemuck::Pod;
use wharf_core::platform::Heap;
use wharf_core::{Result, error};

use crate::api::queue::UsedBy;
use crate::api::view::Origin;
use crate::engine::AllocationKind;
use crate::os::heap;
use crate::{Device, Queue, View, ViewMut};

/// An allocation from one of a device's heaps or from its pool. Its elements start uninitialised.
struct Elements<T> {
    start: NonNull<T>,
    len: usize,
    owner: Owner,
}

/// Where an allocation is returned when it is dropped.
enum Owner {
    Heap(Device, Heap),
    /// The device's pool. The free is enqueued on this queue, after the work that may use the
    /// memory.
    Pool(Queue, UsedBy),
}

// SAFETY: an allocation owns its elements, as a `Box<[T]>` does.
unsafe impl<T: Send> Send for Elements<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Elements<T> {}

impl<T: Pod> Elements<T> {
    fn new(device: &Device, heap: Heap, len: usize) -> Result<Self> {
        Self::from_owner(Owner::Heap(device.clone(), heap), len)
    }

    fn from_owner(owner: Owner, len: usize) -> Result<Self> {
        const {
            assert!(
                size_of::<T>() > 0 && align_of::<T>() <= 256,
                "elements need a size, and at most 256 bytes of alignment"
            )
        };
        let bytes = len.checked_mul(size_of::<T>()).ok_or_else(|| {
            error!(MemoryError, "len is {len}, in elements of {} bytes", size_of::<T>(); "no allocation is that large")
        })?;
        let start = match &owner {
            Owner::Heap(device, heap) => {
                device.wharf.runtime().allocate(device.index(), *heap, bytes)
            }
            Owner::Pool(queue, _) => queue.allocate_pooled(bytes),
        }?;
        Ok(Self { start: NonNull::new(start.cast()).unwrap_or(NonNull::dangling()), len, owner })
    }
}

impl<T> Drop for Elements<T> {
    fn drop(&mut self) {
        let start = self.start.cast();
        // SAFETY: no view of the elements is left. A free fails only if the device has failed,
        // which the next wait reports.
        unsafe {
            match &self.owner {
                _ if self.len == 0 => {}
                Owner::Heap(device, heap) => {
                    _ = device.wharf.runtime().release(AllocationKind::from(*heap), start.as_ptr())
                }
                Owner::Pool(queue, used_by) => queue.release_pooled(start, *used_by),
            }
        }
    }
}

/// An array in a device's memory, or in managed memory. It is borrowed like a slice, but only
/// transfers and the application's kernels can reach its elements.
///
/// Dropping it waits for Wharf's transfers and launches in flight. For a buffer from the pool, the
/// host does not block: the queue that allocated the buffer waits for that work, and then reuses
/// the memory.
pub struct DeviceBuffer<T: Pod>(Elements<T>);

impl<T: Pod> DeviceBuffer<T> {
    /// The number of elements.
    pub const fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are none.
    pub const fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// The device that it was allocated on.
    pub const fn device(&self) -> &Device {
        match &self.0.owner {
            Owner::Heap(device, _) => device,
            Owner::Pool(queue, _) => queue.device(),
        }
    }

    /// The device pointer.
    pub const fn as_ptr(&self) -> *const T {
        self.0.start.as_ptr()
    }

    /// The device pointer, for writing.
    pub const fn as_mut_ptr(&mut self) -> *mut T {
        self.0.start.as_ptr()
    }

    /// All the elements, as a vector.
    pub fn view(&self) -> View<'_, T> {
        // SAFETY: the elements are this runtime's device memory, and `self` is borrowed.
        unsafe { View::dense(self.as_ptr(), self.len(), self.origin()) }
    }

    /// All the elements, as a vector to write to.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        // SAFETY: as for `view`, and the borrow is exclusive.
        unsafe { ViewMut::dense(self.as_mut_ptr(), self.len(), self.origin()) }
    }

    /// The elements as a column-major matrix with leading dimension `ld`.
    pub fn matrix(&self, rows: usize, cols: usize, ld: usize) -> Result<View<'_, T>> {
        View::matrix(self, rows, cols, ld)
    }

    /// As [`matrix`](Self::matrix), for writing.
    pub fn matrix_mut(&mut self, rows: usize, cols: usize, ld: usize) -> Result<ViewMut<'_, T>> {
        ViewMut::matrix(self, rows, cols, ld)
    }

    /// Drops the buffer. If it is from the pool, the queue that made it does not wait for any other.
    ///
    /// # Safety
    ///
    /// That queue already follows all the work that uses the buffer. If its stream is capturing, all
    /// such work but Wharf's own is over.
    pub unsafe fn free_in_order(mut self) {
        if let Owner::Pool(_, used_by) = &mut self.0.owner {
            *used_by = UsedBy::Queue;
        }
    }

    fn origin(&self) -> Origin {
        Origin::Runtime(self.device().wharf.runtime().id)
    }
}

/// An array in page-locked host memory, which transfers use in place. The host uses it as a slice.
///
/// Dropping it waits for Wharf's transfers in flight.
pub struct PinnedBuffer<T: Pod>(Elements<T>);

impl<T: Pod> Deref for PinnedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are aligned host memory, were zeroed, and are borrowed with `self`.
        unsafe { slice::from_raw_parts(self.0.start.as_ptr(), self.0.len) }
    }
}

impl<T: Pod> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.0.start.as_ptr(), self.0.len) }
    }
}

impl<T: Pod> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Elements { start, len, .. } = &self.0;
        f.debug_struct("DeviceBuffer").field("start", start).field("len", len).finish()
    }
}

impl<T: Pod> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Elements { start, len, .. } = &self.0;
        f.debug_struct("PinnedBuffer").field("start", start).field("len", len).finish()
    }
}

/// Creating buffers. Each call returns when the buffer holds its elements.
impl Queue {
    /// `len` zeros in the device's memory.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        self.zeroed(Heap::Device, len)
    }

    /// `len` zeros in managed memory.
    pub fn managed_zeros<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        self.zeroed(Heap::Managed, len)
    }

    fn zeroed<T: Pod>(&self, heap: Heap, len: usize) -> Result<DeviceBuffer<T>> {
        let mut buffer = DeviceBuffer(Elements::new(self.device(), heap, len)?);
        self.fill(&mut buffer, T::zeroed())?;
        Ok(buffer)
    }

    /// `len` zeros in pinned host memory.
    pub fn pinned_zeros<T: Pod>(&self, len: usize) -> Result<PinnedBuffer<T>> {
        let allocation = Elements::<T>::new(self.device(), Heap::Pinned, len)?;
        // SAFETY: the allocation is host memory for `len` elements, and zeros are a valid `Pod`.
        unsafe { allocation.start.write_bytes(0, len) };
        Ok(PinnedBuffer(allocation))
    }

    /// A new device buffer with the elements of `src`, dense and with axis 0 running fastest.
    pub fn upload<'a, T: Pod>(&self, src: impl Into<View<'a, T>>) -> Result<DeviceBuffer<T>> {
        let src = src.into();
        let mut buffer = DeviceBuffer(Elements::new(self.device(), Heap::Device, src.len())?);
        self.copy(src, &mut buffer)?;
        Ok(buffer)
    }

    /// A new `Vec` with the elements of `src`, with axis 0 running fastest.
    pub fn download<'a, T: Pod>(&self, src: impl Into<View<'a, T>>) -> Result<Vec<T>> {
        let src = src.into();
        let (len, mut elements) = (src.len(), heap::with_capacity::<T>(src.len())?);
        // SAFETY: the capacity is lent to the view, which a transfer only writes.
        self.copy(src, unsafe { ViewMut::dense(elements.as_mut_ptr(), len, Origin::Foreign) })?;
        // SAFETY: the transfer has written every element.
        unsafe { elements.set_len(len) };
        Ok(elements)
    }
}

/// Creating buffers from the device's [pool](Device::set_pool), which makes repeated allocation
/// much cheaper. Such a buffer keeps its queue alive, and may be used on any other queue. Exceeding
/// the pool's maximum size is a `MemoryError` that changes nothing.
impl Queue {
    /// As [`zeros`](Self::zeros), from the pool.
    ///
    /// ```
    /// # let wharf = wharf::Wharf::private(&wharf::Config::new().with_backend(wharf::Backend::Host))?;
    /// let device = wharf.device(0)?;
    /// device.set_pool(&wharf::PoolOptions::default().with_max_bytes(1000))?;
    /// let queue = device.queue()?;
    /// let all = queue.pooled_zeros::<f64>(125)?;
    /// assert!(queue.pooled_zeros::<u8>(1).is_err());
    /// drop(all);
    /// assert_eq!((device.pool()?.used_bytes, device.pool()?.peak_bytes), (0, 1000));
    /// # Ok::<(), wharf::Error>(())
    /// ```
    pub fn pooled_zeros<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        // SAFETY: this queue writes every element, and is waited for.
        let mut buffer = unsafe { self.pooled_async(len) }?;
        self.fill(&mut buffer, T::zeroed()).map(|()| buffer)
    }

    /// As [`upload`](Self::upload), from the pool.
    pub fn pooled_upload<'a, T: Pod>(
        &self,
        src: impl Into<View<'a, T>>,
    ) -> Result<DeviceBuffer<T>> {
        let src = src.into();
        // SAFETY: as for `pooled_zeros`.
        let mut buffer = unsafe { self.pooled_async(src.len()) }?;
        self.copy(src, &mut buffer).map(|()| buffer)
    }

    /// `len` elements from the pool, with no wait for the queue unless the pool has to grow.
    ///
    /// # Safety
    ///
    /// Only work that follows the queue's work so far uses the buffer, and no element is read
    /// before it is written.
    pub unsafe fn pooled_async<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        Elements::from_owner(Owner::Pool(self.clone(), UsedBy::AllQueues), len).map(DeviceBuffer)
    }
}
