//! Device, pinned and managed memory. All of it is heap memory, and a table records each kind.
//!
//! Allocating touches nothing, so a large allocation costs only the pages that are used.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::NonNull;

use wharf_core::platform::{Heap, Memories, Memory, Region};
use wharf_core::{Result, ensure, error};
use wharf_shim::{is_read_only, lock};

use crate::Host;

/// The memory of each device. Pinned and managed memory share one more budget of this size.
pub(crate) const CAPACITY_BYTES: u64 = 32 << 30;

const ALIGNMENT: usize = 256;

/// A range that is not pageable.
#[derive(Clone, Copy, Debug)]
struct Allocation {
    end: usize,
    memory: Memory,
    /// The allocation's layout, or `None` for a range of the caller's that is only pinned.
    layout: Option<Layout>,
    read_only: bool,
}

/// Every range that is not pageable.
#[derive(Debug, Default)]
pub(crate) struct AllocationTable {
    /// The ranges, keyed by their first address. None overlaps another.
    ranges: BTreeMap<usize, Allocation>,
    /// The bytes allocated on each device. `None` has the pinned and managed bytes.
    used: BTreeMap<Option<u32>, u64>,
}

impl AllocationTable {
    pub(crate) fn free_bytes(&self, device: u32) -> u64 {
        CAPACITY_BYTES - self.used.get(&Some(device)).unwrap_or(&0)
    }

    fn used_mut(&mut self, memory: Memory) -> &mut u64 {
        let owner = if let Memory::Device(device) = memory { Some(device) } else { None };
        self.used.entry(owner).or_default()
    }

    /// The last range that holds any of the addresses `first..=last`.
    fn overlapping(&self, first: usize, last: usize) -> Option<(Range<usize>, Allocation)> {
        let (&start, &entry) = self.ranges.range(..=last).next_back()?;
        (first < entry.end).then_some((start..entry.end, entry))
    }
}

fn kind(device: u32, heap: Heap) -> Memory {
    match heap {
        Heap::Device => Memory::Device(device),
        Heap::Pinned => Memory::Pinned,
        Heap::Managed => Memory::Managed,
    }
}

impl Host {
    /// The kind of memory that `what` starts in. Unless that is pageable, it must end there too.
    pub(crate) fn memory_of(&self, what: &str, span: &Range<usize>) -> Result<Memory> {
        match lock(&self.memory).overlapping(span.start, span.start) {
            None => Ok(Memory::Pageable),
            Some((bounds, Allocation { memory, .. })) if span.end <= bounds.end => Ok(memory),
            Some((bounds, Allocation { memory, .. })) => Err(error!(
                DriverError, "{what} ends {} bytes past its range of {memory}",
                span.end - bounds.end;
                "device work stays within one allocation or pinned range"
            )),
        }
    }
}

// SAFETY: the global allocator provides each allocation, aligned to `ALIGNMENT`, and only `free`
// returns it. The processor can touch every kind of memory here.
unsafe impl Memories for Host {
    fn allocate(&self, device: u32, heap: Heap, bytes: usize) -> Result<NonNull<u8>> {
        self.check_device(device)?;
        ensure!(bytes > 0, else DriverError, "bytes is 0"; "an allocation is not empty");
        let memory = kind(device, heap);
        let exhausted = || error!(MemoryError, "the host back end has no room for {bytes} bytes");
        let layout = Layout::from_size_align(bytes, ALIGNMENT).map_err(|_| exhausted())?;
        let mut table = lock(&self.memory);
        let used = table.used_mut(memory);
        if bytes as u64 > CAPACITY_BYTES - *used {
            return Err(exhausted());
        }
        // SAFETY: the layout's size is not 0.
        let start = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(exhausted)?;
        *used += bytes as u64;
        let address = start.as_ptr().expose_provenance();
        let entry =
            Allocation { end: address + bytes, memory, layout: Some(layout), read_only: false };
        table.ranges.insert(address, entry);
        Ok(start)
    }

    unsafe fn free(&self, device: u32, heap: Heap, start: NonNull<u8>) -> Result<()> {
        let (memory, address) = (kind(device, heap), start.addr().get());
        let mut table = lock(&self.memory);
        let entry = table.ranges.get(&address).filter(|entry| entry.memory == memory);
        let Some(layout) = entry.and_then(|entry| entry.layout) else {
            return Err(error!(DriverError, "{start:p} starts no allocation of {memory}"));
        };
        table.ranges.remove(&address);
        *table.used_mut(memory) -= layout.size() as u64;
        // SAFETY: the table had this layout for the allocation, and the caller is done with it.
        unsafe { alloc::dealloc(start.as_ptr(), layout) };
        Ok(())
    }

    unsafe fn pin(&self, device: u32, start: NonNull<u8>, bytes: usize) -> Result<()> {
        self.check_device(device)?;
        let address = start.as_ptr().expose_provenance();
        let Some(end) = address.checked_add(bytes).filter(|_| bytes > 0) else {
            return Err(error!(DriverError, "{bytes} bytes at {start:p} are no range to pin"));
        };
        let (read_only, mut table) = (is_read_only(start, bytes), lock(&self.memory));
        if let Some((bounds, Allocation { memory, .. })) = table.overlapping(address, end - 1) {
            return Err(error!(
                InvalidPointer, "the range at {start:p} meets {memory} at {:#x}", bounds.start;
                "only pageable memory can be pinned"
            ));
        }
        let entry = Allocation { end, memory: Memory::Pinned, layout: None, read_only };
        table.ranges.insert(address, entry);
        Ok(())
    }

    unsafe fn unpin(&self, _device: u32, start: NonNull<u8>) -> Result<()> {
        let (ranges, address) = (&mut lock(&self.memory).ranges, start.addr().get());
        ensure!(ranges.get(&address).is_some_and(|entry| entry.layout.is_none()), else DriverError,
            "{start:p} starts no range that the caller pinned");
        ranges.remove(&address);
        Ok(())
    }

    fn locate(&self, device: u32, span: Range<usize>) -> Result<Region> {
        self.check_device(device)?;
        Ok(match lock(&self.memory).overlapping(span.start, span.start) {
            Some((bounds, Allocation { memory, read_only, .. })) => {
                Region { memory, bounds: Some(bounds), read_only }
            }
            None => Region::PAGEABLE,
        })
    }
}
