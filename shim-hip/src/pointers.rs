//! Asks the runtime what memory an address is in, and which devices may access it.
//!
//! The caller has made a device current. No call here dereferences the address.

use std::ops::Range;
use std::{mem, ptr};

use cty::{c_int, c_void};
use wharf_core::Result;
use wharf_core::platform::{Access, Memory, Region};

use crate::Hip;
use crate::api::{self, hipErrorInvalidValue, hipPointerAttribute_t};
use crate::pools::location;

/// The bounds that HIP gives for memory that it did not allocate. See `hsa`.
const BOUNDLESS: Range<usize> = 0..usize::MAX;

/// An address, as the runtime's queries take it.
pub(crate) const fn address(at: usize) -> *mut c_void {
    ptr::without_provenance_mut(at)
}

impl Hip {
    /// The allocation that holds an address.
    pub(crate) fn region(&self, at: usize) -> Result<Region> {
        let Some(found) = self.attributes(at)? else { return Ok(Region::PAGEABLE) };
        let bounds = self.bounds(at)?;
        if bounds == Some(BOUNDLESS) {
            return self.foreign_region(at);
        }
        // ROCm 5 gives managed memory the type of pinned memory.
        let memory = if found.isManaged != 0 {
            Memory::Managed
        } else if found.memoryType != self.rocm.host_memory_type {
            Memory::Device(found.device.cast_unsigned())
        } else if found.devicePointer.addr() == at && bounds.is_some() {
            Memory::Pinned
        } else {
            Memory::Unknown
        };
        let flagged = found.allocationFlags & api::rocm6::hipHostRegisterReadOnly != 0;
        Ok(Region { memory, bounds, read_only: flagged && memory.is_host() && !self.rocm.is_5() })
    }

    /// Whether the address is in a virtual memory mapping, the only memory with access rights.
    /// `hipMemRetainAllocationHandle` would say so too, but some versions crash on other memory.
    #[cold]
    pub(crate) fn is_mapped(&self, at: usize) -> Result<bool> {
        let Some(found) = self.attributes(at)? else { return Ok(false) };
        Ok(self.mapping_access(found.device, at)?.is_some_and(|access| access != Access::None))
    }

    /// A device's access to an address in a peer's memory, and the range with that access.
    pub(crate) fn access(
        &self,
        device: c_int,
        owner: c_int,
        at: usize,
    ) -> Result<(Access, Range<usize>)> {
        // Enabling peer access covers neither foreign memory nor mappings. ROCm 7 can build a pool
        // from mappings. Any other pool allocates as `hipMalloc` does.
        let Some(bounds) = self.bounds(at)?.filter(|bounds| *bounds != BOUNDLESS) else {
            return Ok((Access::None, BOUNDLESS));
        };
        Ok(match self.mapping_access(owner, at)? {
            Some(_) => (self.mapping_access(device, at)?.unwrap_or(Access::None), bounds),
            None => (Access::ReadWrite, bounds),
        })
    }

    /// A device's access to the mapping that holds an address, or `None` if no mapping does.
    fn mapping_access(&self, device: c_int, at: usize) -> Result<Option<Access>> {
        // The first releases of ROCm 5 lack this call, and later ones succeed and write nothing.
        const UNWRITTEN: u64 = u64::MAX;
        let mut flags = UNWRITTEN;
        // SAFETY: `flags` is writable.
        let reply = unsafe { self.api.hipMemGetAccess(&mut flags, &location(device), address(at)) };
        let known = reply.code().is_some() && reply.succeeded_unless(&[hipErrorInvalidValue])?;
        Ok((known && flags != UNWRITTEN).then_some(Access::from_flags(flags)))
    }

    /// The attributes of an address, or `None` if it is in pageable memory.
    fn attributes(&self, at: usize) -> Result<Option<hipPointerAttribute_t>> {
        // SAFETY: the struct is all integers and raw pointers.
        let mut found: hipPointerAttribute_t = unsafe { mem::zeroed() };
        // SAFETY: `found` is writable.
        let reply = unsafe { self.api.hipPointerGetAttributes(&mut found, address(at)) };
        // ROCm 5 refuses an address that it does not know. Later versions give it no pointers.
        let known = reply.succeeded_unless(&[hipErrorInvalidValue])?
            && !(found.devicePointer.is_null() && found.hostPointer.is_null());
        Ok(known.then_some(found))
    }

    /// The bounds of the allocation around a known address. This can take two calls, because the
    /// first gives no start for registered memory, and the attribute for the size has only 32 bits.
    fn bounds(&self, at: usize) -> Result<Option<Range<usize>>> {
        let (mut start, mut bytes) = (ptr::null_mut::<c_void>(), 0);
        // SAFETY: both places are writable.
        unsafe { self.api.hipMemGetAddressRange(&mut start, &mut bytes, address(at)) }.check()?;
        if bytes == BOUNDLESS.end {
            return Ok(Some(BOUNDLESS));
        }
        if start.is_null() {
            let (value, attribute) =
                ((&raw mut start).cast(), api::HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR);
            // SAFETY: `value` is a writable place for a pointer.
            unsafe { self.api.hipPointerGetAttribute(value, attribute, address(at)) }.check()?;
        }
        Ok(Region::bounds_around(at, start.addr(), bytes))
    }
}
