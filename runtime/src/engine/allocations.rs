//! Tracks a runtime's allocations: which are live, which may be freed, and which leaked.

use std::collections::HashMap;
use std::fmt;
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use wharf_core::platform::Heap;
use wharf_core::quantity::Counted;
use wharf_core::{Result, ensure, error};

use super::Runtime;
use crate::os::heap::{self, HeapBlock};
use crate::os::{fork, lock};

/// A kind of memory that a runtime hands out, or pins for the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AllocationKind {
    /// A device's own memory.
    Device,
    /// Page-locked host memory.
    Pinned,
    /// Memory that migrates between the host and the devices.
    Managed,
    /// Aligned pageable memory.
    Host,
    /// A range of the caller's memory that Wharf has pinned.
    Range,
}

impl AllocationKind {
    const ALL: [Self; 5] = [Self::Device, Self::Pinned, Self::Managed, Self::Host, Self::Range];
}

impl From<Heap> for AllocationKind {
    fn from(heap: Heap) -> Self {
        match heap {
            Heap::Device => Self::Device,
            Heap::Pinned => Self::Pinned,
            Heap::Managed => Self::Managed,
        }
    }
}

impl fmt::Display for AllocationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Device => "device allocation",
            Self::Pinned => "pinned allocation",
            Self::Managed => "managed allocation",
            Self::Host => "host allocation",
            Self::Range => "pinned range",
        })
    }
}

enum Backing {
    Driver(u32, Heap),
    Host(HeapBlock),
    Range(u32),
}

struct Record {
    bytes: usize,
    backing: Backing,
}

/// The live allocations, by kind and address. A host allocation may be a pinned range as well.
#[derive(Default)]
pub(super) struct Allocations(Mutex<HashMap<(AllocationKind, usize), Record>>);

impl Runtime {
    /// Allocates from one of a device's heaps. Returns null if `bytes` is 0.
    pub(crate) fn allocate(&self, device: u32, heap: Heap, bytes: usize) -> Result<*mut u8> {
        let gpu = self.gpu(device)?;
        ensure!(heap != Heap::Managed || gpu.properties.managed_memory, else NotSupported,
            "device {device} has no managed memory");
        if bytes == 0 {
            return Ok(ptr::null_mut());
        }
        ensure!(isize::try_from(bytes).is_ok(), else MemoryError,
            "bytes is {bytes}"; "no allocation is that large");
        let start = gpu.pool.retry_after_trim(|| gpu.platform.allocate(device, heap, bytes))?;
        self.note(heap.into(), start, bytes, Backing::Driver(device, heap))
    }

    /// Allocates pageable memory, which needs no device. Returns null if `bytes` is 0.
    pub(crate) fn allocate_host(&self, bytes: usize, alignment: usize) -> Result<*mut u8> {
        fork::check()?;
        ensure!(alignment.is_power_of_two(), else InvalidValue,
            "alignment is {alignment}"; "it must be a power of two");
        if bytes == 0 {
            return Ok(ptr::null_mut());
        }
        let block = HeapBlock::new(bytes, alignment)?;
        self.note(AllocationKind::Host, block.start(), bytes, Backing::Host(block))
    }

    /// # Safety
    ///
    /// The range is host memory, and stays allocated until it is released.
    pub(crate) unsafe fn pin(&self, start: *mut u8, bytes: usize) -> Result<()> {
        let gpu = self.current_gpu()?;
        let Some(start) = NonNull::new(start) else {
            return Err(error!(InvalidPointer, "the range to pin starts at null"));
        };
        ensure!(bytes > 0 && isize::try_from(bytes).is_ok()
            && start.addr().checked_add(bytes).is_some(), else InvalidSize,
            "bytes is {bytes}"; "a range to pin must hold something, and fit the address space");
        // SAFETY: the caller vouches for the range, which is not empty.
        unsafe { gpu.platform.pin(gpu.index, start, bytes) }?;
        self.note(AllocationKind::Range, start, bytes, Backing::Range(gpu.index)).map(drop)
    }

    /// Adds an allocation to the table, or releases the allocation if the table cannot grow.
    fn note(
        &self,
        kind: AllocationKind,
        start: NonNull<u8>,
        bytes: usize,
        backing: Backing,
    ) -> Result<*mut u8> {
        let mut table = lock(&self.allocations.0);
        if table.try_reserve(1).is_err() {
            let error = heap::out_of_memory::<Record>(table.len());
            drop(table);
            // SAFETY: nobody has seen the memory yet.
            return unsafe { self.free_registered(start, backing) }.and(Err(error));
        }
        table.insert((kind, start.addr().get()), Record { bytes, backing });
        drop(table);
        self.log.trace(format_args!("new {kind} of {bytes} bytes at {start:p}"));
        Ok(start.as_ptr())
    }

    /// Waits for the transfers enqueued so far, then frees or unpins the memory. Null is a no-op.
    ///
    /// # Safety
    ///
    /// Nothing but those transfers uses the memory any more.
    pub(crate) unsafe fn release(&self, kind: AllocationKind, start: *mut u8) -> Result<()> {
        fork::check()?;
        let Some(start) = NonNull::new(start) else { return Ok(()) };
        let allocation = lock(&self.allocations.0).remove(&(kind, start.addr().get()));
        let Some(allocation) = allocation else {
            return Err(error!(
                InvalidPointer,
                "{start:p} is not the start of a live {kind} of Wharf's"
            ));
        };
        // The transfers have stopped even if `drain` returns an error.
        let drained = self.drain();
        self.log.trace(format_args!("end of the {kind} at {start:p}"));
        // SAFETY: the record says where the memory came from, and it was removed above.
        drained.and(unsafe { self.free_registered(start, allocation.backing) })
    }

    /// # Safety
    ///
    /// The memory came from `backing`, and nothing uses it any more.
    unsafe fn free_registered(&self, start: NonNull<u8>, backing: Backing) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe {
            match backing {
                Backing::Driver(device, heap) => self.platform()?.free(device, heap, start),
                Backing::Range(device) => self.platform()?.unpin(device, start),
                Backing::Host(_) => Ok(()),
            }
        }
    }

    /// Logs the allocations that were never released. They are not freed, since the application may
    /// still be using them, but leaked pinned ranges are unpinned.
    pub(super) fn report_leaks(&self) {
        let mut leaks = lock(&self.allocations.0);
        let warn = |kind: &dyn fmt::Display, count: usize, bytes: usize| {
            let plural = if count == 1 { "" } else { "s" };
            if count > 0 {
                self.log.warn(format_args!(
                    "leaked {count} {kind}{plural}, of {}",
                    Counted(bytes, "byte")
                ));
            }
        };
        for (count, bytes) in self.gpus().iter().map(|gpu| gpu.pool.lock().leaks()) {
            warn(&"pooled allocation", count, bytes);
        }
        for kind in AllocationKind::ALL {
            let sizes =
                || leaks.iter().filter(|(key, _)| key.0 == kind).map(|(_, leak)| leak.bytes);
            warn(&kind, sizes().count(), sizes().sum());
        }
        for ((_, address), leak) in leaks.drain() {
            match (leak.backing, &self.platform, NonNull::new(ptr::without_provenance_mut(address)))
            {
                (Backing::Range(device), Ok(platform), Some(start)) => {
                    // SAFETY: `pin` pinned this range, and every stream has waited for its work.
                    let _ = unsafe { platform.unpin(device, start) };
                }
                (Backing::Host(block), ..) => std::mem::forget(block),
                _ => {}
            }
        }
    }
}
