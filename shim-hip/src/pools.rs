//! Creates memory pools, and allocates from them in stream order.

use std::ptr::{self, NonNull};

use cty::c_int;
use wharf_core::platform::{Pool, Pools};
use wharf_core::{Handle, Result, Stream};
use wharf_shim::allocated;

use crate::Hip;
use crate::api::{self, Api, hipMemAccessDesc, hipMemLocation, hipMemPool_t, hipMemPoolProps};

/// The first version whose pools Wharf uses. Users report that earlier pools run out of memory
/// where `hipMalloc` does not.
const MIN_VERSION: (u32, u32) = (7, 0);

pub(crate) const fn location(id: c_int) -> hipMemLocation {
    hipMemLocation { r#type: api::hipMemLocationTypeDevice, id }
}

impl Hip {
    /// Makes a pool keep its idle memory, and opens it to the device's peers.
    ///
    /// # Safety
    ///
    /// The pool is live, and of the device `owner`.
    unsafe fn configure_pool(&self, api: &Api, pool: hipMemPool_t, owner: c_int) -> Result<()> {
        let (threshold, mut keep) = (api::hipMemPoolAttrReleaseThreshold, u64::MAX);
        // SAFETY: the caller vouches for the pool, and each place has its call's type.
        unsafe {
            api.hipMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast()).check()?;
            for peer in (0..self.device_count.cast_signed()).filter(|&peer| peer != owner) {
                let (flags, mut can) = (api::hipMemAccessFlagsProtReadWrite, 0);
                api.hipDeviceCanAccessPeer(&mut can, peer, owner).check()?;
                if can != 0 {
                    api.hipMemPoolSetAccess(
                        pool,
                        &hipMemAccessDesc { location: location(peer), flags },
                        1,
                    )
                    .check()?;
                }
            }
        }
        Ok(())
    }
}

// SAFETY: HIP aligns a pool's allocations as it does the others, and `hipFree` takes both.
unsafe impl Pools for Hip {
    fn has_pools(&self, _device: u32) -> Result<bool> {
        Ok(self.version >= MIN_VERSION && self.api.hipMemPoolCreate.is_some())
    }

    fn create_pool(&self, device: u32) -> Result<Pool> {
        let (id, mut handle) = (self.device(device)?, Handle::NULL);
        let properties = hipMemPoolProps {
            allocType: api::hipMemAllocationTypePinned,
            handleTypes: 0,
            location: location(id),
            _defaults: [0; 9],
        };
        // SAFETY: `handle` is writable, and nothing else has the new pool.
        self.relaxed(device, |api| unsafe {
            api.hipMemPoolCreate(&mut handle.0, &properties).check()?;
            self.configure_pool(api, handle.0, id)
                .inspect_err(|_| drop(api.hipMemPoolDestroy(handle.0)))
        })?;
        Ok(Pool { device, handle })
    }

    unsafe fn destroy_pool(&self, Pool { device, handle }: Pool) -> Result<()> {
        // SAFETY: the caller vouches for the pool.
        self.destroying(device, |api| unsafe { api.hipMemPoolDestroy(handle.0) }.check_destroyed())
    }

    unsafe fn allocate_on(
        &self,
        Stream { device, handle }: Stream,
        pool: Pool,
        bytes: usize,
    ) -> Result<NonNull<u8>> {
        let mut start = ptr::null_mut();
        // SAFETY: the caller vouches for the pool and the stream, and `start` is writable.
        self.relaxed(device, |api| unsafe {
            api.hipMallocFromPoolAsync(&mut start, bytes, pool.handle.0, handle.0).check_allocated()
        })?;
        allocated(start.cast(), bytes)
    }

    unsafe fn free_on(&self, Stream { device, handle }: Stream, start: NonNull<u8>) -> Result<()> {
        // SAFETY: the caller vouches for the stream and the allocation.
        self.destroying(device, |api| unsafe {
            api.hipFreeAsync(start.as_ptr().cast(), handle.0).check_destroyed()
        })
    }

    unsafe fn trim_pool(&self, Pool { device, handle }: Pool, keep_bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the pool.
        self.relaxed(device, |api| unsafe { api.hipMemPoolTrimTo(handle.0, keep_bytes) }.check())
    }

    unsafe fn reserved_bytes(&self, Pool { device, handle }: Pool) -> Result<usize> {
        let (reserved, mut bytes) = (api::hipMemPoolAttrReservedMemCurrent, 0u64);
        // SAFETY: the caller vouches for the pool, and the attribute has 64 bits.
        self.relaxed(device, |api| unsafe {
            api.hipMemPoolGetAttribute(handle.0, reserved, (&raw mut bytes).cast()).check()
        })?;
        Ok(bytes as usize)
    }
}
