//! Rings of pinned memory, which transfers borrow.
//!
//! Pinning is slow and unpinning waits for the device, so a ring is kept until finalize. A transfer
//! never waits for a ring: if none is free, another is pinned.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once};

use wharf_core::execute::{Flags, MAX_EVENTS};
use wharf_core::plan::{Flow, Plan};
use wharf_core::platform::{EventKind, Heap};
use wharf_core::{Event, Result};

use super::{Allocation, Gpu, OwnedEvent, Runtime};
use crate::os::lock;

/// The ring of a transfer that needs no more, which spares small programs a large pinning.
const SMALL_RING_BYTES: usize = 64 << 10;
/// When pinning fails, rings are halved down to this size.
const LEAST_RING_BYTES: usize = 64 << 10;
/// A ring that is not pinned. The vendor's copies stage it again, so a larger one gains nothing.
const PAGEABLE_RING_BYTES: usize = 4 << 20;
const PAGE_BYTES: usize = 4096;

struct Ring {
    /// The slots, and then the flags if the block is pinned.
    block: Allocation,
    bytes: usize,
    /// The size that was wanted, which is more than `bytes` if pinning was refused.
    wanted_bytes: usize,
    markers: Vec<OwnedEvent>,
    /// Where the last download's part of the ring ended.
    rover: AtomicUsize,
}

/// The rings of one device that are not in use.
pub(super) struct Rings {
    free: Arc<Mutex<Vec<Ring>>>,
    refused: Once,
}

impl Default for Rings {
    fn default() -> Self {
        Self { free: Arc::default(), refused: Once::new() }
    }
}

impl Drop for Rings {
    fn drop(&mut self) {
        lock(&self.free).clear();
    }
}

/// A borrowed ring. Dropping it calls no driver, so a callback may do that.
pub(crate) struct Lease {
    ring: ManuallyDrop<Ring>,
    home: Arc<Mutex<Vec<Ring>>>,
}

impl Ring {
    fn serves(&self, needed_bytes: usize, full_bytes: usize) -> bool {
        self.wanted_bytes == full_bytes || (needed_bytes <= SMALL_RING_BYTES.min(self.bytes))
    }

    fn pinned(gpu: &Gpu, bytes: usize, wanted_bytes: usize) -> Result<Self> {
        let flags_offset = bytes.next_multiple_of(align_of::<Flags>());
        let block = Allocation::new(gpu, Heap::Pinned, flags_offset + size_of::<Flags>())?;
        // SAFETY: the block is aligned for flags, and has room for them at that offset.
        unsafe { block.start().add(flags_offset).cast::<Flags>().write(Flags::default()) };
        Ok(Self { block, bytes, wanted_bytes, markers: Vec::new(), rover: AtomicUsize::new(0) })
    }
}

impl Lease {
    /// A ring for a transfer that could use `needed_bytes`, on a queue whose rings have
    /// `full_bytes`. If pinning fails it is smaller than that, and at worst not pinned.
    pub(crate) fn take(
        runtime: &Runtime,
        gpu: &Gpu,
        needed_bytes: usize,
        full_bytes: usize,
    ) -> Result<Self> {
        let mut free = lock(&gpu.rings.free);
        let fitting =
            free.iter().enumerate().filter(|(_, ring)| ring.serves(needed_bytes, full_bytes));
        let spare = fitting.min_by_key(|(_, ring)| ring.bytes).map(|(place, _)| place);
        let spare = spare.map(|place| free.swap_remove(place));
        drop(free);

        let wanted_bytes = if needed_bytes <= SMALL_RING_BYTES {
            full_bytes.min(SMALL_RING_BYTES)
        } else {
            full_bytes
        };
        let ring = match (spare, gpu.cpus(runtime.settings.threads)) {
            (Some(ring), _) => ring,
            (None, Some(cpus)) => cpus.visit(|| Self::make(runtime, gpu, wanted_bytes))?,
            (None, None) => Self::make(runtime, gpu, wanted_bytes)?,
        };
        Ok(Self { ring: ManuallyDrop::new(ring), home: Arc::clone(&gpu.rings.free) })
    }

    fn make(runtime: &Runtime, gpu: &Gpu, wanted_bytes: usize) -> Result<Ring> {
        let mut bytes = wanted_bytes;
        while bytes >= LEAST_RING_BYTES.min(wanted_bytes) {
            match Ring::pinned(gpu, bytes, wanted_bytes) {
                Ok(ring) => return Ok(ring),
                Err(cause) => gpu.rings.refused.call_once_force(|_| {
                    runtime.log.warn(format_args!(
                        "cannot pin {bytes} bytes of staging, so transfers are slower: {cause}"
                    ));
                }),
            }
            bytes /= 2;
        }
        let bytes = wanted_bytes.min(PAGEABLE_RING_BYTES);
        Ok(Ring {
            block: Allocation::pageable(bytes)?,
            bytes,
            wanted_bytes,
            markers: Vec::new(),
            rover: AtomicUsize::new(0),
        })
    }

    /// Whether this ring would be handed out for such a transfer.
    pub(crate) fn serves(&self, needed_bytes: usize, full_bytes: usize) -> bool {
        self.ring.serves(needed_bytes, full_bytes)
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.ring.block.start()
    }

    /// The part of the ring for the stream's next transfer, whose plan fits it.
    ///
    /// A download goes on from where the last one ended. The lines of that one are still in the
    /// workers' caches, and a copy engine that has to take them back runs at half speed.
    pub(crate) fn place(&self, plan: &Plan) -> *mut u8 {
        if plan.flow != Flow::Download || plan.workers == 0 {
            return self.start();
        }
        let (next, bytes) = (self.ring.rover.load(Relaxed), plan.schedule.ring_bytes());
        let offset = if next + bytes <= self.bytes() { next } else { 0 };
        self.ring.rover.store((offset + bytes).next_multiple_of(PAGE_BYTES), Relaxed);
        self.start().wrapping_add(offset)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.ring.bytes
    }

    pub(crate) fn is_pinned(&self) -> bool {
        !self.ring.block.is_pageable()
    }

    /// The ring's flags, if it is pinned. They stay where they are until the runtime has joined
    /// its workers, however the lease ends.
    pub(crate) fn flags(&self) -> Option<&Flags> {
        let offset = self.bytes().next_multiple_of(align_of::<Flags>());
        // SAFETY: `Ring::pinned` wrote flags there, and only atomic operations touch them.
        self.is_pinned().then(|| unsafe { &*self.start().add(offset).cast::<Flags>() })
    }

    /// Events for a blocking transfer to watch the slots with. They live as long as the lease.
    pub(crate) fn events(&mut self, gpu: &Gpu) -> Result<heapless::Vec<Event, MAX_EVENTS>> {
        while self.ring.markers.len() < MAX_EVENTS {
            self.ring.markers.push(OwnedEvent::new(gpu, EventKind::Polled)?);
        }
        Ok(self.ring.markers.iter().map(OwnedEvent::event).collect())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let ring = unsafe { ManuallyDrop::take(&mut self.ring) };
        // Only a blocking call has a pageable ring. The next one tries pinning again.
        if !ring.block.is_pageable() {
            lock(&self.home).push(ring);
        }
    }
}
