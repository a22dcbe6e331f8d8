//! Allocates and pins memory, and says what memory an address is in.

use core::fmt;
use core::ops::Range;
use core::ptr::NonNull;

use super::PointerMode;
use crate::Result;

/// A kind of memory that a driver allocates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {
    /// The device's own memory.
    Device,
    /// Cached, page-locked host memory that every device accesses at the same address.
    Pinned,
    /// Memory that migrates between the host and the devices.
    Managed,
}

/// What kind of memory an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// Ordinary host memory, or any other memory that the driver does not know.
    Pageable,
    /// Page-locked host memory that the device accesses at the same address.
    Pinned,
    /// Memory that migrates between the host and the devices.
    Managed,
    /// The memory of the device with this number.
    Device(u32),
    /// Host memory that the driver knows but the device cannot use in place, such as memory that is
    /// partly pinned or mapped at another address. Only the processor touches it.
    Unknown,
}

/// What a device may do with some memory. The numbers are those of both vendors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Any access faults.
    None = 0,
    /// A write faults.
    Read = 1,
    /// The device may read and write.
    ReadWrite = 3,
}

impl Access {
    /// The access that a driver's flags stand for.
    pub const fn from_flags(flags: u64) -> Self {
        match flags {
            1 => Self::Read,
            3 => Self::ReadWrite,
            _ => Self::None,
        }
    }
}

/// An allocation, as the driver sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// The kind of memory.
    pub memory: Memory,
    /// The allocation's addresses, if the driver reports them.
    pub bounds: Option<Range<usize>>,
    /// Whether it is host memory that is pinned for reading only.
    pub read_only: bool,
}

/// A back end's memory.
///
/// # Safety
///
/// An allocation is aligned to 256 bytes, and is valid and exclusively the caller's until it is
/// freed. If the driver allocated memory that the processor cannot touch, `locate` never reports it
/// as pageable, pinned or unknown.
pub unsafe trait Memories {
    /// Allocates `bytes`, which is above 0. Running out of memory is a `MemoryError`.
    fn allocate(&self, device: u32, heap: Heap, bytes: usize) -> Result<NonNull<u8>>;

    /// Frees an allocation. The driver need not wait for work that uses it.
    ///
    /// # Safety
    ///
    /// `allocate` returned the pointer for this device and heap, and nothing uses it any more.
    unsafe fn free(&self, device: u32, heap: Heap, start: NonNull<u8>) -> Result<()>;

    /// Pins the caller's range for every device. If any of it is pinned already, that is an
    /// `InvalidPointer` and changes nothing. A range with read-only pages is pinned for reading,
    /// or gives `NotSupported` if the driver cannot do that.
    ///
    /// # Safety
    ///
    /// The range is host memory, not empty, and stays allocated until it is unpinned.
    unsafe fn pin(&self, device: u32, start: NonNull<u8>, bytes: usize) -> Result<()>;

    /// Undoes `pin`.
    ///
    /// # Safety
    ///
    /// `pin` pinned a range with this start, and no device work uses it any more.
    unsafe fn unpin(&self, device: u32, start: NonNull<u8>) -> Result<()>;

    /// The allocation that holds `span.start`, as `device` sees it. Adjoining mappings count as one
    /// allocation, whose bounds may stop at any mapping's end from `span.end` on.
    fn locate(&self, device: u32, span: Range<usize>) -> Result<Region>;

    /// The access that `device` has to an address in the memory of `owner`, once peer access is
    /// enabled, and a range around the address with the same access. Enabling peer access does
    /// nothing for a pool or a virtual memory mapping, which has access rights of its own.
    fn peer_access(&self, _device: u32, _owner: u32, _at: usize) -> Result<(Access, Range<usize>)> {
        Ok((Access::ReadWrite, 0..usize::MAX))
    }

    /// An ID for the allocation that holds an address, which the process never reuses. Pageable
    /// memory has none, and some drivers keep none.
    fn allocation_id(&self, _device: u32, _at: usize) -> Result<Option<u64>> {
        Ok(None)
    }

    /// A block size, which is a power of two. If an aligned block holds any pageable memory, the
    /// processor can touch all the memory in that block, so one query covers the block.
    fn host_grain_bytes(&self, _device: u32) -> Result<usize> {
        Ok(1)
    }
}

impl Region {
    /// Memory that the driver does not know.
    pub const PAGEABLE: Self = Self::new(Memory::Pageable, None);

    /// A writable allocation.
    pub const fn new(memory: Memory, bounds: Option<Range<usize>>) -> Self {
        Self { memory, bounds, read_only: false }
    }

    /// The bounds that a driver gave for an address, unless they do not hold that address.
    #[inline]
    pub fn bounds_around(at: usize, start: usize, bytes: usize) -> Option<Range<usize>> {
        Some(start..start.saturating_add(bytes)).filter(|bounds| bounds.contains(&at))
    }

    /// Joins adjoining mappings into one allocation from `span.start` on, for a driver that
    /// describes each mapping alone. An array that has grown in place lies in several. `is_mapped`
    /// tells mappings from ordinary allocations, which may adjoin by chance.
    #[inline(always)]
    pub fn across(
        span: Range<usize>,
        describe: impl Fn(usize) -> Result<Self>,
        is_mapped: impl Fn(usize) -> Result<bool>,
    ) -> Result<Self> {
        let Self { memory, bounds, read_only } = describe(span.start)?;
        match (memory, bounds) {
            (Memory::Device(_), Some(bounds)) if bounds.end < span.end => {
                Self { memory, bounds: Some(bounds), read_only }
                    .extended(span, &describe, &is_mapped)
            }
            (_, bounds) => Ok(Self { memory, bounds, read_only }),
        }
    }

    #[cold]
    fn extended(
        mut self,
        span: Range<usize>,
        describe: &dyn Fn(usize) -> Result<Self>,
        is_mapped: &dyn Fn(usize) -> Result<bool>,
    ) -> Result<Self> {
        if let Some(bounds) = &mut self.bounds
            && is_mapped(span.start)?
        {
            while bounds.end < span.end && is_mapped(bounds.end)? {
                match describe(bounds.end)? {
                    Self { memory, bounds: Some(next), .. } if memory == self.memory => {
                        bounds.end = next.end;
                    }
                    _ => break,
                }
            }
        }
        Ok(self)
    }
}

impl Memory {
    /// The pointer mode that a BLAS handle needs for a scalar in this kind of memory.
    pub const fn pointer_mode(self) -> PointerMode {
        if self.is_host() { PointerMode::Host } else { PointerMode::Device }
    }

    /// Whether Wharf touches this kind of memory with the processor. Managed memory is left to the
    /// device, because on some boards the processor may not touch it while any kernel runs.
    #[doc(hidden)]
    pub const fn is_host(self) -> bool {
        matches!(self, Self::Pageable | Self::Pinned | Self::Unknown)
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pageable => f.write_str("pageable memory"),
            Self::Pinned => f.write_str("pinned memory"),
            Self::Managed => f.write_str("managed memory"),
            Self::Device(device) => write!(f, "memory of device {device}"),
            Self::Unknown => f.write_str("unmapped host memory"),
        }
    }
}
