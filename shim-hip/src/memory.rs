//! Allocates and pins memory. `pointers` answers the queries about an address.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use wharf_core::platform::{Access, Heap, Memories, Memory, Region};
use wharf_core::{Result, Status, ensure, error};
use wharf_shim::rules::{NO_READ_ONLY_PINS, NOT_PINNABLE};
use wharf_shim::{allocated, is_read_only, lock};

use crate::Hip;
use crate::api::{self, hipErrorInvalidValue};
use crate::pointers::address;

/// The ranges that Wharf has pinned in this process. HIP would pin one twice, and lose track of it.
static PINNED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

// SAFETY: HIP aligns every allocation to at least 256 bytes. `region` calls memory pageable only if
// the runtime does not know it, and pinned or unknown only if the runtime calls it host memory.
unsafe impl Memories for Hip {
    fn allocate(&self, device: u32, heap: Heap, bytes: usize) -> Result<NonNull<u8>> {
        // The host and the device take turns on staging memory while a stream runs, so that memory
        // must be coherent whatever `HIP_HOST_COHERENT` says.
        let pinned =
            api::hipHostMallocPortable | api::hipHostMallocMapped | api::hipHostMallocCoherent;
        let mut start = ptr::null_mut();
        // SAFETY: `start` is writable.
        self.relaxed(device, |api| unsafe {
            match heap {
                Heap::Device => api.hipMalloc(&mut start, bytes),
                Heap::Managed => api.hipMallocManaged(&mut start, bytes, api::hipMemAttachGlobal),
                Heap::Pinned => api.hipHostMalloc(&mut start, bytes, pinned),
            }
            .check_allocated()
        })?;
        allocated(start.cast(), bytes)
    }

    unsafe fn free(&self, device: u32, heap: Heap, start: NonNull<u8>) -> Result<()> {
        let start = start.as_ptr().cast();
        // SAFETY: the caller vouches that the allocation is of this heap, and is no longer used.
        self.destroying(device, |api| unsafe {
            if heap == Heap::Pinned { api.hipHostFree(start) } else { api.hipFree(start) }
                .check_destroyed()
        })
    }

    unsafe fn pin(&self, device: u32, start: NonNull<u8>, bytes: usize) -> Result<()> {
        let range = start.addr().get()..start.addr().get() + bytes;
        let mut flags = api::hipHostRegisterPortable | api::hipHostRegisterMapped;
        let mut invalid = (Status::InvalidPointer, NOT_PINNABLE);
        if is_read_only(start, bytes) {
            ensure!(!self.rocm.is_5(), else NotSupported,
                "the runtime is ROCm 5"; NO_READ_ONLY_PINS);
            // HIP does not act on this flag, but reports it with the pointer's attributes.
            flags |= api::rocm6::hipHostRegisterReadOnly;
            invalid = (Status::NotSupported, NO_READ_ONLY_PINS);
        }
        self.relaxed(device, |api| {
            let mut ours = lock(&PINNED);
            // HIP can be asked only about single addresses, so memory that others have pinned or
            // allocated is found only at the range's two ends.
            let known = |at| self.region(at).map(|region| region.memory != Memory::Pageable);
            if ours.iter().any(|other| other.start < range.end && range.start < other.end)
                || known(range.start)?
                || known(range.end - 1)?
            {
                return Err(error!(InvalidPointer, "HIP knows some of {start:p} to {:#x}", range.end; NOT_PINNABLE));
            }
            // SAFETY: the caller keeps the range allocated until it is unpinned.
            unsafe { api.hipHostRegister(start.as_ptr().cast(), bytes, flags) }
                .meaning(&[api::hipErrorHostMemoryAlreadyRegistered], Status::InvalidPointer, NOT_PINNABLE)?
                .meaning(&[hipErrorInvalidValue], invalid.0, invalid.1)?
                .check()?;
            ours.push(range);
            Ok(())
        })
    }

    unsafe fn unpin(&self, device: u32, start: NonNull<u8>) -> Result<()> {
        // The lock is released before HIP waits for the device. Until the range is unregistered,
        // `pin` still finds it by querying HIP.
        lock(&PINNED).retain(|range| range.start != start.addr().get());
        // SAFETY: the caller vouches that the range is pinned, and is no longer used.
        self.destroying(device, |api| unsafe {
            api.hipHostUnregister(start.as_ptr().cast()).check_destroyed()
        })
    }

    fn locate(&self, device: u32, span: Range<usize>) -> Result<Region> {
        self.within(device, |_| Region::across(span, |at| self.region(at), |at| self.is_mapped(at)))
    }

    fn peer_access(&self, device: u32, owner: u32, at: usize) -> Result<(Access, Range<usize>)> {
        self.within(device, |_| self.access(self.device(device)?, self.device(owner)?, at))
    }

    fn allocation_id(&self, device: u32, at: usize) -> Result<Option<u64>> {
        // The runtime writes only the lower half.
        let (mut id, attribute) = (0u64, api::HIP_POINTER_ATTRIBUTE_BUFFER_ID);
        self.within(device, |api| {
            // SAFETY: `id` is writable, and the runtime does not dereference the address.
            let reply =
                unsafe { api.hipPointerGetAttribute((&raw mut id).cast(), attribute, address(at)) };
            Ok(reply.succeeded_unless(&[hipErrorInvalidValue])?.then_some(id))
        })
    }

    fn host_grain_bytes(&self, _device: u32) -> Result<usize> {
        // The runtime reserves a device's addresses in whole host pages.
        Ok(4 << 10)
    }
}
