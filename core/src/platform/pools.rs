//! The driver's memory pools, which allocate and free in stream order.

use core::ptr::NonNull;

use crate::{Handle, Result, Stream, error};

/// A pool that a driver created for Wharf. It is never a device's default pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    /// The device that the pool's memory is on.
    pub device: u32,
    /// The driver's handle.
    pub handle: Handle,
}

/// A back end's pools. A back end without pools keeps the default methods.
///
/// # Safety
///
/// An allocation meets the contract of [`Memories`](super::Memories) from when its stream reaches
/// the allocation until a stream reaches the free. `Memories::free` also accepts it, as device
/// memory.
pub unsafe trait Pools {
    /// Whether the device has pools. This does not open the device.
    fn has_pools(&self, _device: u32) -> Result<bool> {
        Ok(false)
    }

    /// Creates a pool that the device's peers can access, and that keeps its memory until trimmed.
    fn create_pool(&self, _device: u32) -> Result<Pool> {
        no_pools()
    }

    /// Destroys a pool. Its live allocations stay valid.
    ///
    /// # Safety
    ///
    /// The pool is live, and is not used again.
    unsafe fn destroy_pool(&self, _pool: Pool) -> Result<()> {
        no_pools()
    }

    /// Enqueues an allocation of `bytes`, which is above 0. Lack of memory is a `MemoryError`.
    ///
    /// # Safety
    ///
    /// The pool and the stream are live, and of one device.
    unsafe fn allocate_on(
        &self,
        _stream: Stream,
        _pool: Pool,
        _bytes: usize,
    ) -> Result<NonNull<u8>> {
        no_pools()
    }

    /// Enqueues a free.
    ///
    /// # Safety
    ///
    /// The stream is live, is on the allocation's device, and follows all work that uses it.
    unsafe fn free_on(&self, _stream: Stream, _start: NonNull<u8>) -> Result<()> {
        no_pools()
    }

    /// Releases idle memory to the device, until the pool holds about `keep_bytes`.
    ///
    /// # Safety
    ///
    /// The pool is live.
    unsafe fn trim_pool(&self, _pool: Pool, _keep_bytes: usize) -> Result<()> {
        no_pools()
    }

    /// The device memory that the pool holds.
    ///
    /// # Safety
    ///
    /// The pool is live.
    unsafe fn reserved_bytes(&self, _pool: Pool) -> Result<usize> {
        no_pools()
    }
}

fn no_pools<T>() -> Result<T> {
    Err(error!(NotSupported, "this driver has no pools"))
}
