//! Creates memory pools, and allocates from them in stream order.

use std::ptr::{self, NonNull};

use wharf_core::platform::{Pool, Pools};
use wharf_core::{Handle, Result, Stream};
use wharf_shim::allocated;

use crate::Cuda;
use crate::api::{Api, Raw, address};
use crate::sys::CUdevice;
use crate::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
use crate::sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
use crate::sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
use crate::sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
use crate::sys::CUmemPool_attribute::{
    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
};

/// The first driver that reports how much memory a pool holds.
const MIN_VERSION: (u32, u32) = (11, 3);

/// `CUmemLocation`.
#[repr(C)]
pub(crate) struct Location(u32, CUdevice);

impl Location {
    pub(crate) const fn device(id: CUdevice) -> Self {
        Self(CU_MEM_LOCATION_TYPE_DEVICE as u32, id)
    }
}

/// `CUmemPoolProps`.
#[repr(C)]
pub(crate) struct PoolProperties {
    kind: u32,
    handle_kinds: u32,
    location: Location,
    defaults: [u64; 9],
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub(crate) struct AccessDesc(Location, u32);

impl Cuda {
    /// Makes a pool keep its idle memory, and opens it to the device's peers.
    ///
    /// # Safety
    ///
    /// The pool is live, and of the device `owner`.
    unsafe fn configure_pool(&self, api: &Api, pool: Raw, owner: CUdevice) -> Result<()> {
        let (threshold, mut keep) = (CU_MEMPOOL_ATTR_RELEASE_THRESHOLD as u32, u64::MAX);
        // SAFETY: the caller vouches for the pool, and each place has its call's type.
        unsafe {
            api.cuMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast()).check()?;
            // Enabling peer access does not cover a pool's memory, so each peer needs a grant.
            for peer in self.devices.iter().filter(|peer| peer.id != owner) {
                let mut can = 0;
                api.cuDeviceCanAccessPeer(&mut can, peer.id, owner).check()?;
                if can != 0 {
                    let access = AccessDesc(
                        Location::device(peer.id),
                        CU_MEM_ACCESS_FLAGS_PROT_READWRITE as u32,
                    );
                    api.cuMemPoolSetAccess(pool, &access, 1).check()?;
                }
            }
        }
        Ok(())
    }
}

// SAFETY: CUDA aligns a pool's allocations as it does the others, and `cuMemFree` takes both.
unsafe impl Pools for Cuda {
    fn has_pools(&self, device: u32) -> Result<bool> {
        let present = self.version >= MIN_VERSION && self.api.cuMemPoolCreate.is_some();
        Ok(present && self.attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0)
    }

    fn create_pool(&self, device: u32) -> Result<Pool> {
        let (id, kind) = (self.device(device)?.id, CU_MEM_ALLOCATION_TYPE_PINNED as u32);
        let properties = PoolProperties {
            kind,
            handle_kinds: 0,
            location: Location::device(id),
            defaults: [0; 9],
        };
        let mut pool = ptr::null_mut();
        // SAFETY: `pool` is writable, and nothing else has the new pool.
        self.relaxed(device, |api| unsafe {
            api.cuMemPoolCreate(&mut pool, &properties).check()?;
            self.configure_pool(api, pool, id).inspect_err(|_| drop(api.cuMemPoolDestroy(pool)))
        })?;
        Ok(Pool { device, handle: Handle(pool) })
    }

    unsafe fn destroy_pool(&self, pool: Pool) -> Result<()> {
        // SAFETY: the caller vouches for the pool.
        self.destroying(pool.device, |api| unsafe {
            api.cuMemPoolDestroy(pool.handle.0).check_destroyed()
        })
    }

    unsafe fn allocate_on(&self, stream: Stream, pool: Pool, bytes: usize) -> Result<NonNull<u8>> {
        let mut start = 0;
        // SAFETY: the caller vouches for the pool and the stream, and `start` is writable.
        self.relaxed(pool.device, |api| unsafe {
            api.cuMemAllocFromPoolAsync(&mut start, bytes, pool.handle.0, stream.handle.0)
                .check_allocated()
        })?;
        allocated(ptr::with_exposed_provenance_mut(start as usize), bytes)
    }

    unsafe fn free_on(&self, stream: Stream, start: NonNull<u8>) -> Result<()> {
        // SAFETY: the caller vouches for the stream and the allocation.
        self.destroying(stream.device, |api| unsafe {
            api.cuMemFreeAsync(address(start.as_ptr()), stream.handle.0).check_destroyed()
        })
    }

    unsafe fn trim_pool(&self, pool: Pool, keep_bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the pool.
        self.relaxed(pool.device, |api| unsafe {
            api.cuMemPoolTrimTo(pool.handle.0, keep_bytes).check()
        })
    }

    unsafe fn reserved_bytes(&self, pool: Pool) -> Result<usize> {
        let (reserved, mut bytes) = (CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT as u32, 0u64);
        // SAFETY: the caller vouches for the pool, and the attribute has 64 bits.
        self.relaxed(pool.device, |api| unsafe {
            api.cuMemPoolGetAttribute(pool.handle.0, reserved, (&raw mut bytes).cast()).check()
        })?;
        Ok(bytes as usize)
    }
}
