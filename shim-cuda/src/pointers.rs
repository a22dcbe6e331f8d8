//! Asks the driver what memory an address is in, and which devices may access it.
//!
//! The caller has made a context current.

use std::ops::Range;
use std::ptr;

use cty::c_void;
use wharf_core::Result;
use wharf_core::platform::{Access, Memory, Region};

use crate::Cuda;
use crate::pools::Location;
use crate::sys::CUmemorytype::CU_MEMORYTYPE_HOST;
use crate::sys::CUpointer_attribute::*;
use crate::sys::CUresult::CUDA_ERROR_INVALID_VALUE;
use crate::sys::{CUdevice, CUdeviceptr};

// The pointer attributes that older drivers lack.
const ACCESS_FLAGS: u32 = 16;
const MEMPOOL_HANDLE: u32 = 17;
const MAPPING_SIZE: u32 = 18;
const MAPPING_BASE_ADDR: u32 = 19;

/// The first driver that has the first two of those attributes.
pub(crate) const HAS_ACCESS_FLAGS: (u32, u32) = (11, 3);
/// The first driver that is known to have all four.
const HAS_MAPPINGS: (u32, u32) = (12, 0);

/// The granularity of `cuMemMap` on a discrete GPU.
const GRANULE_BYTES: usize = 2 << 20;

impl Cuda {
    /// The allocation at the start of a span. For `cuMemMap` memory the driver gives the bounds of
    /// the whole reserved range, so this cuts them at the span's first unmapped address.
    #[inline(always)]
    pub(crate) fn region(&self, span: Range<usize>) -> Result<Region> {
        let (mut region, mapping) = self.describe(span.start)?;
        if let (Memory::Device(_), Some(bounds), Some(mapping)) =
            (region.memory, &mut region.bounds, mapping)
            && mapping.end < bounds.end.min(span.end)
        {
            bounds.end =
                self.first_unmapped(mapping.end..bounds.end.min(span.end))?.unwrap_or(bounds.end);
        }
        Ok(region)
    }

    /// The first unmapped address of a range that starts at the end of a mapping.
    #[cold]
    fn first_unmapped(&self, mut range: Range<usize>) -> Result<Option<usize>> {
        while !range.is_empty() {
            let Some(mapping) = self.describe(range.start)?.1 else { return Ok(Some(range.start)) };
            range.start = mapping.end;
        }
        Ok(None)
    }

    /// Whether the address is in memory from `cuMemMap`.
    #[cold]
    pub(crate) fn is_mapped(&self, at: usize) -> Result<bool> {
        let (api, mut handle) = (&self.api, 0);
        // SAFETY: `handle` is writable, and is released only if it was retained. The driver does
        // not dereference the address.
        unsafe {
            if !api
                .cuMemRetainAllocationHandle(&mut handle, ptr::without_provenance_mut(at))
                .succeeded()
            {
                return Ok(false);
            }
            api.cuMemRelease(handle).check().map(|()| true)
        }
    }

    /// A device's access to an address in a peer's memory, and the range with that access.
    pub(crate) fn access(&self, device: CUdevice, at: usize) -> Result<(Access, Range<usize>)> {
        let [mut context, mut pool] = [ptr::null_mut::<c_void>(); 2];
        let query = [
            (CU_POINTER_ATTRIBUTE_CONTEXT as u32, (&raw mut context).cast()),
            (MEMPOOL_HANDLE, (&raw mut pool).cast()),
        ];
        // SAFETY: each value is a writable place of its attribute's size.
        unsafe { self.get_attributes(at, query) }?;
        let (Region { bounds, .. }, mapping) = self.describe(at)?;

        // The driver refuses the queries below for a pool that was destroyed, or a graph's memory.
        let (from, refusal) = (Location::device(device), [CUDA_ERROR_INVALID_VALUE]);
        let (flags, range) = if !context.is_null() {
            // Peer access is enabled between contexts. Pools and mappings belong to no context.
            (Access::ReadWrite as u64, bounds)
        } else if !pool.is_null() {
            let mut flags = 0;
            // SAFETY: `flags` is writable, and the pool has a live allocation.
            unsafe { self.api.cuMemPoolGetAccess(&mut flags, pool, &from) }
                .succeeded_unless(&refusal)?;
            (flags.into(), bounds)
        } else {
            let mut flags = 0;
            // SAFETY: `flags` is writable, and the driver does not dereference the address.
            unsafe { self.api.cuMemGetAccess(&mut flags, &from, at as _) }
                .succeeded_unless(&refusal)?;
            (flags, mapping)
        };
        let granule = at & !(GRANULE_BYTES - 1);
        Ok((Access::from_flags(flags), range.unwrap_or(granule..granule + GRANULE_BYTES)))
    }

    /// The allocation and the mapping that hold an address, from one call to the driver.
    #[inline(always)]
    fn describe(&self, at: usize) -> Result<(Region, Option<Range<usize>>)> {
        let [mut kind, mut managed, mut ordinal, mut access] = [0u32; 4];
        let [mut on_device, mut start, mut mapping_start]: [CUdeviceptr; 3] = [0; 3];
        let [mut bytes, mut mapping_bytes] = [0usize; 2];
        let query = [
            (CU_POINTER_ATTRIBUTE_MEMORY_TYPE as u32, (&raw mut kind).cast()),
            (CU_POINTER_ATTRIBUTE_IS_MANAGED as u32, (&raw mut managed).cast()),
            (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL as u32, (&raw mut ordinal).cast()),
            (CU_POINTER_ATTRIBUTE_DEVICE_POINTER as u32, (&raw mut on_device).cast()),
            (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR as u32, (&raw mut start).cast()),
            (CU_POINTER_ATTRIBUTE_RANGE_SIZE as u32, (&raw mut bytes).cast()),
            (ACCESS_FLAGS, (&raw mut access).cast()),
            (MAPPING_SIZE, (&raw mut mapping_bytes).cast()),
            (MAPPING_BASE_ADDR, (&raw mut mapping_start).cast()),
        ];
        // SAFETY: each value is a writable place of its attribute's size.
        unsafe { self.get_attributes(at, query) }?;

        const HOST: u32 = CU_MEMORYTYPE_HOST as u32;
        let memory = match kind {
            _ if managed != 0 => Memory::Managed,
            0 => return Ok((Region::PAGEABLE, None)),
            HOST if on_device as usize == at => Memory::Pinned,
            HOST => Memory::Unknown,
            _ => Memory::Device(ordinal),
        };
        let bounds = Region::bounds_around(at, start as usize, bytes);
        let read_only = memory.is_host() && access == Access::Read as u32;
        let mapping = Region::bounds_around(at, mapping_start as usize, mapping_bytes);
        Ok((Region { memory, bounds, read_only }, mapping))
    }

    /// Reads attributes of an address. Those that the driver is too old for must come last, and
    /// their places are left as they are.
    ///
    /// # Safety
    ///
    /// Each value is a writable place of its attribute's size.
    #[inline(always)]
    pub(crate) unsafe fn get_attributes<const N: usize>(
        &self,
        at: usize,
        query: [(u32, *mut c_void); N],
    ) -> Result<()> {
        let (mut keys, mut values) = (query.map(|pair| pair.0), query.map(|pair| pair.1));
        let below = |first_missing| keys.iter().filter(|&&key| key < first_missing).count();
        let count = match self.version {
            version if version >= HAS_MAPPINGS => N,
            version if version >= HAS_ACCESS_FLAGS => below(MAPPING_SIZE),
            _ => below(ACCESS_FLAGS),
        } as u32;
        // SAFETY: the caller vouches for the values. The driver does not dereference the address.
        unsafe {
            self.api.cuPointerGetAttributes(count, keys.as_mut_ptr(), values.as_mut_ptr(), at as _)
        }
        .check()
    }
}
