//! Allocates and pins memory. `pointers` answers the queries about an address.

use std::ops::Range;
use std::ptr::{self, NonNull};

use wharf_core::platform::{Access, Heap, Memories, Region};
use wharf_core::{Result, Status, ensure};
use wharf_shim::rules::{NO_READ_ONLY_PINS, NOT_PINNABLE};
use wharf_shim::{allocated, is_read_only};

use crate::Cuda;
use crate::api::address;
use crate::pointers::HAS_ACCESS_FLAGS;
use crate::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED;
use crate::sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL;
use crate::sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID;
use crate::sys::CUresult::*;
use crate::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CU_MEMHOSTREGISTER_DEVICEMAP,
    CU_MEMHOSTREGISTER_PORTABLE, CU_MEMHOSTREGISTER_READ_ONLY,
};

// SAFETY: CUDA aligns every allocation to at least 256 bytes. `region` calls memory pageable only
// if the driver does not know it, and pinned or unknown only if the driver calls it host memory.
unsafe impl Memories for Cuda {
    fn allocate(&self, device: u32, heap: Heap, bytes: usize) -> Result<NonNull<u8>> {
        let (mut on_device, mut on_host) = (0, ptr::null_mut());
        let pinned = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        let managed = CU_MEM_ATTACH_GLOBAL as u32;
        // SAFETY: both places are writable.
        self.relaxed(device, |api| unsafe {
            match heap {
                Heap::Device => api.cuMemAlloc_v2(&mut on_device, bytes),
                Heap::Managed => api.cuMemAllocManaged(&mut on_device, bytes, managed),
                Heap::Pinned => api.cuMemHostAlloc(&mut on_host, bytes, pinned),
            }
            .check_allocated()
        })?;
        let start = match heap {
            Heap::Pinned => on_host.cast(),
            Heap::Device | Heap::Managed => ptr::with_exposed_provenance_mut(on_device as usize),
        };
        allocated(start, bytes)
    }

    unsafe fn free(&self, device: u32, heap: Heap, start: NonNull<u8>) -> Result<()> {
        // SAFETY: the caller vouches that the allocation is of this heap, and is no longer used.
        self.destroying(device, |api| unsafe {
            match heap {
                Heap::Pinned => api.cuMemFreeHost(start.as_ptr().cast()),
                Heap::Device | Heap::Managed => api.cuMemFree_v2(address(start.as_ptr())),
            }
            .check_destroyed()
        })
    }

    unsafe fn pin(&self, device: u32, start: NonNull<u8>, bytes: usize) -> Result<()> {
        let mut flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        let mut unsupported = "this device cannot pin the caller's memory";
        if is_read_only(start, bytes) {
            // An older driver could not say later that the range must not be written.
            ensure!(self.version >= HAS_ACCESS_FLAGS, else NotSupported,
                "the driver is older than CUDA 11.3"; NO_READ_ONLY_PINS);
            (flags, unsupported) = (flags | CU_MEMHOSTREGISTER_READ_ONLY, NO_READ_ONLY_PINS);
        }
        // The second code is the reply for memory that the driver itself allocated.
        let refusals = [CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, CUDA_ERROR_INVALID_VALUE];
        self.relaxed(device, |api| {
            // SAFETY: the caller keeps the range allocated until it is unpinned.
            unsafe { api.cuMemHostRegister_v2(start.as_ptr().cast(), bytes, flags) }
                .meaning(&refusals, Status::InvalidPointer, NOT_PINNABLE)?
                .meaning(&[CUDA_ERROR_NOT_SUPPORTED], Status::NotSupported, unsupported)?
                .check()
        })
    }

    unsafe fn unpin(&self, device: u32, start: NonNull<u8>) -> Result<()> {
        // SAFETY: the caller vouches that the range is pinned, and is no longer used.
        self.destroying(device, |api| unsafe {
            api.cuMemHostUnregister(start.as_ptr().cast()).check_destroyed()
        })
    }

    fn locate(&self, device: u32, span: Range<usize>) -> Result<Region> {
        let end = span.end;
        self.within(device, |_| {
            Region::across(
                span,
                #[inline(always)]
                |at| self.region(at..end),
                |at| self.is_mapped(at),
            )
        })
    }

    fn peer_access(&self, device: u32, _owner: u32, at: usize) -> Result<(Access, Range<usize>)> {
        self.relaxed(device, |_| self.access(self.device(device)?.id, at))
    }

    fn allocation_id(&self, device: u32, at: usize) -> Result<Option<u64>> {
        let mut id = 0u64;
        let query = [(CU_POINTER_ATTRIBUTE_BUFFER_ID as u32, (&raw mut id).cast())];
        // SAFETY: the value is a writable place of the attribute's size.
        self.within(device, |_| unsafe { self.get_attributes(at, query) })?;
        Ok((id != 0).then_some(id))
    }

    fn host_grain_bytes(&self, device: u32) -> Result<usize> {
        // A discrete GPU reserves addresses in 2 MiB pages. An integrated one may use host pages.
        let integrated = self.attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        Ok(if integrated { 4 << 10 } else { 2 << 20 })
    }
}
