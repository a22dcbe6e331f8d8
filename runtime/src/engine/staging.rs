//! Staging ring buffers in pinned memory, which transfers borrow.
//!
//! Pinning is slow and unpinning waits for the device, so a ring is kept until finalize. A transfer
//! never waits for a ring: if none is free, another is pinned. A device's first rings are small.
//! Larger ones are pinned once enough bytes have been transferred to amortise the cost.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, OnceLock};

use wharf_core::execute::{Flags, MAX_EVENTS};
use wharf_core::plan::{Flow, Mode, Plan};
use wharf_core::platform::{EventKind, Heap};
use wharf_core::{Error, Event, Result, Status};

use super::log::Log;
use super::{Allocation, Gpu, OwnedEvent};
use crate::os::lock;

/// The ring size for payloads up to this size, so that small programs pin little memory.
const SMALL_RING_BYTES: usize = 64 << 10;
/// The first ring size for larger payloads. The ring and its flags fill the 2 MiB that a driver
/// pins anyway.
const FIRST_RING_BYTES: usize = (2 << 20) - PAGE_BYTES;
/// The factor between successive ring sizes. At 4, the outgrown rings add a third at most.
const GROWTH: usize = 4;
/// A ring size is worth pinning once this multiple of it has been transferred. Pinning one byte
/// takes about as long as transferring 20.
const MOVED_PER_PINNED: usize = 8;
/// When pinning fails, rings are halved down to this size.
const LEAST_RING_BYTES: usize = 64 << 10;
/// The largest pageable ring. The vendor's copies stage it again, so a larger one gains nothing.
const PAGEABLE_RING_BYTES: usize = 4 << 20;
const PAGE_BYTES: usize = 4096;

/// A stream's id and a mode. Transfers with the same id and mode run one after the other, so they
/// can share a ring.
pub(crate) type Borrower = (u64, Mode);

/// A staging ring, which is borrowed for as long as a clone of its `Arc` lives. Dropping a clone of
/// a pinned ring never calls the driver, so a worker or a callback may drop one.
pub(crate) struct Ring {
    /// The slots, followed by the flags if the ring is pinned.
    memory: Allocation,
    bytes: usize,
    /// The requested size, which exceeds `bytes` if pinning that much failed.
    wanted_bytes: usize,
    events: OnceLock<Vec<OwnedEvent>>,
    /// A device buffer of the same size, which the ring's transfers also use in stream order.
    bounce: OnceLock<Allocation>,
    /// The offset at which the last download's part of the ring ended.
    cursor: AtomicUsize,
}

/// One device's pinned rings, each with its latest borrower.
pub(crate) struct Rings {
    all: Mutex<Vec<(Borrower, Arc<Ring>)>>,
    /// The total payload of all transfers so far that were too large for a small ring.
    moved_bytes: AtomicUsize,
    warning: Once,
}

impl Rings {
    pub(super) const fn new() -> Self {
        Self { all: Mutex::new(Vec::new()), moved_bytes: AtomicUsize::new(0), warning: Once::new() }
    }

    /// The ring size for a transfer, on a queue whose largest ring size is `full_bytes`.
    pub(crate) fn size_for(&self, payload_bytes: usize, full_bytes: usize) -> usize {
        if payload_bytes <= SMALL_RING_BYTES {
            return full_bytes.min(SMALL_RING_BYTES);
        }
        // A race may lose a transfer's count, which only delays the growth.
        let moved = self.moved_bytes.load(Relaxed).saturating_add(payload_bytes);
        self.moved_bytes.store(moved, Relaxed);
        let earned = sizes(full_bytes).take_while(|&size| size <= moved / MOVED_PER_PINNED).last();
        earned.unwrap_or(full_bytes.min(FIRST_RING_BYTES))
    }

    /// Gives every later transfer a ring of the full size.
    pub(super) fn stop_growing(&self) {
        self.moved_bytes.store(usize::MAX, Relaxed);
    }

    /// Borrows a ring with a size in `sizes`: the one that `borrower` is already using, or else the
    /// smallest free one.
    pub(super) fn borrow(
        &self,
        borrower: Borrower,
        sizes: &RangeInclusive<usize>,
    ) -> Option<Arc<Ring>> {
        let mut all = lock(&self.all);
        let usable = all.iter_mut().filter_map(|entry| {
            let free = Arc::get_mut(&mut entry.1).is_some();
            let serves = sizes.contains(&entry.1.wanted_bytes);
            (serves && (free || entry.0 == borrower)).then_some((free, entry))
        });
        let (_, entry) = usable.min_by_key(|(free, entry)| (*free, entry.1.bytes))?;
        entry.0 = borrower;
        Some(Arc::clone(&entry.1))
    }

    /// Warns that pinning failed, but only the first time.
    pub(super) fn warn_of_pinning(&self, log: &Log, bytes: usize, cause: &Error) {
        self.warning.call_once_force(|_| {
            log.warn(format_args!(
                "cannot pin {bytes} bytes of staging, so transfers are slower: {cause}"
            ));
        });
    }

    /// Allocates a ring. If pinning fails, it is smaller than requested, and at worst pageable.
    pub(super) fn add(
        &self,
        gpu: &Gpu,
        log: &Log,
        borrower: Borrower,
        wanted_bytes: usize,
    ) -> Result<Arc<Ring>> {
        let mut bytes = wanted_bytes;
        while bytes >= LEAST_RING_BYTES.min(wanted_bytes) {
            match Ring::pinned(gpu, bytes, wanted_bytes) {
                Ok(ring) => {
                    lock(&self.all).push((borrower, Arc::clone(&ring)));
                    return Ok(ring);
                }
                Err(cause) => self.warn_of_pinning(log, bytes, &cause),
            }
            bytes = bytes.next_power_of_two() / 2;
        }
        // A pageable ring is not cached, so the next transfer tries pinning again.
        let bytes = wanted_bytes.min(PAGEABLE_RING_BYTES);
        Ok(Ring::new(Allocation::pageable(bytes)?, bytes, wanted_bytes))
    }
}

/// The sizes through which a queue's rings grow, up to its `full_bytes`.
pub(super) fn sizes(full_bytes: usize) -> impl Iterator<Item = usize> {
    let next = move |&size: &usize| {
        (size < full_bytes).then(|| size.next_power_of_two().saturating_mul(GROWTH).min(full_bytes))
    };
    std::iter::successors(Some(full_bytes.min(FIRST_RING_BYTES)), next)
}

impl Ring {
    fn new(memory: Allocation, bytes: usize, wanted_bytes: usize) -> Arc<Self> {
        let (events, bounce) = (OnceLock::new(), OnceLock::new());
        Arc::new(Self { memory, bytes, wanted_bytes, events, bounce, cursor: 0.into() })
    }

    fn pinned(gpu: &Gpu, bytes: usize, wanted_bytes: usize) -> Result<Arc<Self>> {
        let flags_offset = bytes.next_multiple_of(align_of::<Flags>());
        let memory = Allocation::new(gpu, Heap::Pinned, flags_offset + size_of::<Flags>())?;
        // SAFETY: the allocation is aligned for flags, and has room for them at that offset.
        unsafe { memory.start().add(flags_offset).cast::<Flags>().write(Flags::default()) };
        Ok(Self::new(memory, bytes, wanted_bytes))
    }

    /// Returns where in the ring the stream's next transfer starts. The plan must fit the ring.
    ///
    /// A download that uses workers starts where the last one ended. The last download's cache
    /// lines are still in the workers' caches, and a copy engine that must invalidate them runs at
    /// half speed.
    pub(crate) fn place(&self, plan: &Plan) -> *mut u8 {
        if plan.flow != Flow::Download || plan.workers == 0 {
            return self.memory.start();
        }
        let (next, bytes) = (self.cursor.load(Relaxed), plan.ring_bytes().unwrap_or(0));
        let offset = if next + bytes <= self.bytes { next } else { 0 };
        self.cursor.store((offset + bytes).next_multiple_of(PAGE_BYTES), Relaxed);
        self.memory.start().wrapping_add(offset)
    }

    pub(crate) const fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) const fn is_pinned(&self) -> bool {
        self.memory.heap().is_some()
    }

    /// The ring's flags, if the ring is pinned. The flags stay valid until the runtime has joined
    /// its workers.
    pub(crate) fn flags(&self) -> Option<&Flags> {
        let offset = self.bytes.next_multiple_of(align_of::<Flags>());
        // SAFETY: `Ring::pinned` wrote flags there, and only atomic operations touch them.
        self.is_pinned().then(|| unsafe { &*self.memory.start().add(offset).cast::<Flags>() })
    }

    /// The start of the ring.
    pub(super) const fn start(&self) -> *mut u8 {
        self.memory.start()
    }

    /// The requested size, which is also the actual size unless pinning failed.
    pub(super) const fn wanted_bytes(&self) -> usize {
        self.wanted_bytes
    }

    /// The ring's bounce buffer, unless the device has no room for one.
    pub(crate) fn bounce_buffer(&self, gpu: &Gpu) -> Result<Option<*mut u8>> {
        if self.bounce.get().is_none() {
            match Allocation::without_trim(gpu, Heap::Device, self.bytes) {
                Err(error) if error.status() == Status::MemoryError => return Ok(None),
                new => _ = self.bounce.set(new?),
            }
        }
        Ok(self.bounce.get().map(Allocation::start))
    }

    /// The events that the calling thread polls to track the slots. They live as long as the ring.
    pub(crate) fn events(&self, gpu: &Gpu) -> Result<heapless::Vec<Event, MAX_EVENTS>> {
        if self.events.get().is_none() {
            let new = (0..MAX_EVENTS).map(|_| OwnedEvent::new(gpu, EventKind::Polled));
            let new = new.collect::<Result<_>>()?;
            self.events.get_or_init(|| new);
        }
        Ok(self.events.get().into_iter().flatten().map(OwnedEvent::event).collect())
    }
}
