//! Allocates and pins memory, and asks what a pointer is.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{self, NonNull};

use wharf_core::platform::{Heap, Memories, Memory, Region};
use wharf_core::{Result, Status, error};
use wharf_shim::Reply;

use crate::Cuda;
use crate::api::{Api, address};
use crate::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED;
use crate::sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL;
use crate::sys::CUmemorytype::CU_MEMORYTYPE_HOST;
use crate::sys::CUpointer_attribute::*;
use crate::sys::CUresult::*;
use crate::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CU_MEMHOSTREGISTER_DEVICEMAP,
    CU_MEMHOSTREGISTER_PORTABLE, CUdeviceptr,
};

/// Checks the reply to an allocation, whose size is the only argument that can be at fault.
pub(crate) fn check_size(reply: Reply<'_, Api>) -> Result<()> {
    reply
        .meaning(&[CUDA_ERROR_INVALID_VALUE], Status::MemoryError, "the size is too large")?
        .check()
}

pub(crate) fn allocated(start: *mut u8, bytes: usize) -> Result<NonNull<u8>> {
    NonNull::new(start).ok_or_else(|| error!(MemoryError, "CUDA gave null for {bytes} bytes"))
}

// SAFETY: CUDA aligns every allocation to at least 256 bytes. `describe` calls memory pageable only
// if the driver does not know it, and pinned or unknown only if the driver calls it host memory.
unsafe impl Memories for Cuda {
    fn allocate(&self, device: u32, heap: Heap, bytes: usize) -> Result<NonNull<u8>> {
        let (mut on_device, mut on_host) = (0, ptr::null_mut());
        let pinned = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        let managed = CU_MEM_ATTACH_GLOBAL as u32;
        // SAFETY: both places are writable.
        self.relaxed(device, |api| unsafe {
            check_size(match heap {
                Heap::Device => api.cuMemAlloc_v2(&mut on_device, bytes),
                Heap::Managed => api.cuMemAllocManaged(&mut on_device, bytes, managed),
                Heap::Pinned => api.cuMemHostAlloc(&mut on_host, bytes, pinned),
            })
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
        let flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        self.relaxed(device, |api| {
            // SAFETY: the caller keeps the range allocated until it is unpinned.
            unsafe { api.cuMemHostRegister_v2(start.as_ptr().cast(), bytes, flags) }
                .meaning(
                    // The second is the answer for memory that the driver itself allocated.
                    &[CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, CUDA_ERROR_INVALID_VALUE],
                    Status::InvalidPointer,
                    "the range must be writable host memory, with none of it pinned already",
                )?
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
        self.within(device, |api| {
            let (end, mappings) = (span.end, self.version >= TELLS_MAPPINGS);
            Region::across(span, |at| allocation(api, at..end, mappings), |at| is_mapped(api, at))
        })
    }

    fn allocation_id(&self, device: u32, at: usize) -> Result<Option<u64>> {
        let mut id = 0u64;
        let (mut key, mut value) = (CU_POINTER_ATTRIBUTE_BUFFER_ID as u32, (&raw mut id).cast());
        // SAFETY: the value is a writable place of the attribute's size. The address is only a key.
        self.within(device, |api| unsafe {
            api.cuPointerGetAttributes(1, &mut key, &mut value, at as _).check()
        })?;
        Ok((id != 0).then_some(id))
    }

    fn host_grain_bytes(&self, device: u32) -> Result<usize> {
        // A discrete GPU's addresses are reserved in whole pages of its own. An integrated one may
        // use the processor's.
        let integrated = self.attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        Ok(if integrated { 4 << 10 } else { 2 << 20 })
    }
}

/// The first driver that is known to have the next two attributes.
const TELLS_MAPPINGS: (u32, u32) = (12, 0);
const MAPPING_SIZE: u32 = 18;
const MAPPING_BASE_ADDR: u32 = 19;

/// The allocation at the start of a span. Of memory from `cuMemMap`, the driver gives the bounds of
/// the whole reservation, so they are cut where the mappings in the span give out.
fn allocation(api: &Api, span: Range<usize>, mappings: bool) -> Result<Region> {
    let (mut region, mut mapped_end) = describe(api, span.start, mappings)?;
    if let (Memory::Device(_), Some(bounds)) = (region.memory, &mut region.bounds) {
        while let Some(end) = mapped_end.filter(|&end| end < bounds.end.min(span.end)) {
            mapped_end = describe(api, end, mappings)?.1;
            if mapped_end.is_none() {
                bounds.end = end;
            }
        }
    }
    Ok(region)
}

/// What the driver knows of an address, in one call, and where the mapping that holds it ends.
fn describe(api: &Api, at: usize, mappings: bool) -> Result<(Region, Option<usize>)> {
    let (mut kind, mut managed, mut ordinal, mut bytes) = (0u32, 0u32, 0u32, 0usize);
    let (mut on_device, mut start): (CUdeviceptr, CUdeviceptr) = (0, 0);
    let (mut mapping_start, mut mapping_bytes): (CUdeviceptr, usize) = (0, 0);
    let query: [(u32, *mut c_void); 8] = [
        (CU_POINTER_ATTRIBUTE_MEMORY_TYPE as u32, (&raw mut kind).cast()),
        (CU_POINTER_ATTRIBUTE_IS_MANAGED as u32, (&raw mut managed).cast()),
        (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL as u32, (&raw mut ordinal).cast()),
        (CU_POINTER_ATTRIBUTE_DEVICE_POINTER as u32, (&raw mut on_device).cast()),
        (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR as u32, (&raw mut start).cast()),
        (CU_POINTER_ATTRIBUTE_RANGE_SIZE as u32, (&raw mut bytes).cast()),
        (MAPPING_BASE_ADDR, (&raw mut mapping_start).cast()),
        (MAPPING_SIZE, (&raw mut mapping_bytes).cast()),
    ];
    let (mut keys, mut values) = (query.map(|pair| pair.0), query.map(|pair| pair.1));
    let count = query.len() as u32 - if mappings { 0 } else { 2 };
    // SAFETY: each value is a writable place of its attribute's size. The address is only a key.
    unsafe { api.cuPointerGetAttributes(count, keys.as_mut_ptr(), values.as_mut_ptr(), at as _) }
        .check()?;

    const HOST: u32 = CU_MEMORYTYPE_HOST as u32;
    let memory = match kind {
        _ if managed != 0 => Memory::Managed,
        0 => return Ok((Region { memory: Memory::Pageable, bounds: None }, None)),
        HOST if on_device as usize == at => Memory::Pinned,
        HOST => Memory::Unknown,
        _ => Memory::Device(ordinal),
    };
    let around = |start: CUdeviceptr, bytes| {
        Some(start as usize..(start as usize).saturating_add(bytes)).filter(|all| all.contains(&at))
    };
    let mapped_end = around(mapping_start, mapping_bytes).map(|mapping| mapping.end);
    Ok((Region { memory, bounds: around(start, bytes) }, mapped_end))
}

/// Whether the address is in memory from `cuMemMap`.
#[cold]
fn is_mapped(api: &Api, at: usize) -> Result<bool> {
    let mut handle = 0;
    // SAFETY: `handle` is writable, and the address is only a key.
    let reply =
        unsafe { api.cuMemRetainAllocationHandle(&mut handle, ptr::without_provenance_mut(at)) };
    if !reply.succeeded() {
        return Ok(false);
    }
    // SAFETY: this gives up the hold that was just taken.
    unsafe { api.cuMemRelease(handle) }.check().map(|()| true)
}
