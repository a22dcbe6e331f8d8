//! Memory of any kind, which a case reads and writes without Wharf's transfers.
//!
//! An arena calls the back end directly, so the spy neither records nor fails its calls. It copies
//! on its own non-blocking stream, so it can be read while a queue is blocked.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::{fmt, ptr};

use wharf::{Status, Wharf, raw};
use wharf_core::platform::{Heap, Platform, StreamOptions};
use wharf_core::{BoxCopy, Stream};

use super::mapping::{Mapping, page_bytes};
use super::{Fixture, Rng, Stop, Verdict, pinning, same_bytes};

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Pageable host memory that starts on a page boundary.
    Pageable,
    /// Pinned host memory that the driver allocated.
    Pinned,
    /// Ordinary host memory of at least three pages, whose first and last thirds are pinned.
    PartlyPinned,
    /// Managed memory, which migrates between the host and the devices.
    Managed,
    /// The memory of the device with this number.
    Device(u32),
}

impl Kind {
    /// The memory of the first device.
    pub const DEVICE: Self = Self::Device(0);
    /// Every kind that one device has.
    pub const ALL: [Self; 5] =
        [Self::Pageable, Self::Pinned, Self::PartlyPinned, Self::Managed, Self::DEVICE];

    const fn heap(self) -> Option<Heap> {
        match self {
            Self::Pageable | Self::PartlyPinned => None,
            Self::Pinned => Some(Heap::Pinned),
            Self::Managed => Some(Heap::Managed),
            Self::Device(_) => Some(Heap::Device),
        }
    }

    const fn device(self) -> u32 {
        if let Self::Device(device) = self { device } else { 0 }
    }
}

/// An allocation. Dropping it waits for the runtime's transfers.
pub struct Arena {
    kind: Kind,
    start: NonNull<u8>,
    bytes: usize,
    mapping: Option<Mapping>,
    pins: Vec<NonNull<u8>>,
    /// The stream for reading and writing the arena, or `None` if the host accesses it directly.
    stream: Option<Stream>,
    platform: Arc<dyn Platform>,
    wharf: Wharf,
}

// SAFETY: an arena owns its allocation and its stream, and the platform takes calls from any
// thread.
unsafe impl Send for Arena {}

impl Fixture {
    /// Allocates an arena without writing to it. Skips the case if the machine has no such memory.
    pub fn arena(&self, kind: Kind, bytes: usize) -> Verdict<Arena> {
        Arena::on(&self.wharf, self.spy.behind(), kind, bytes)
    }

    /// Calls `visit` with a source and a destination of each pair of these kinds.
    pub(crate) fn each_arena_pair(
        &self,
        kinds: &[Kind],
        bytes: usize,
        mut visit: impl FnMut(&Arena, &Arena) -> Verdict,
    ) -> Verdict {
        let arenas =
            || kinds.iter().map(|&kind| self.arena(kind, bytes)).collect::<Verdict<Vec<_>>>();
        let (sources, destinations) = (arenas()?, arenas()?);
        sources.iter().try_for_each(|src| destinations.iter().try_for_each(|dst| visit(src, dst)))
    }

    /// Fills an arena with random bytes, and returns them.
    pub fn scramble(&self, arena: &Arena) -> Verdict<Vec<u8>> {
        arena.scramble(&mut self.rng())
    }
}

impl Arena {
    /// As [`Fixture::arena`], for a runtime that has no fixture. Any wrapper around the runtime's
    /// back end sees the arena's calls.
    pub fn new(wharf: &Wharf, kind: Kind, bytes: usize) -> Verdict<Self> {
        Self::on(wharf, raw::platform(wharf)?, kind, bytes)
    }

    fn on(wharf: &Wharf, platform: &Arc<dyn Platform>, kind: Kind, bytes: usize) -> Verdict<Self> {
        let (platform, device) = (Arc::clone(platform), kind.device());
        if kind == Kind::Managed && !platform.properties(device)?.managed_memory {
            return Err(Stop::Skip("needs managed memory".into()));
        }
        let page = page_bytes();
        let bytes = match kind {
            Kind::PartlyPinned => bytes.next_multiple_of(page).max(3 * page),
            _ => bytes,
        };
        let (start, mapping) = match kind.heap().map(|heap| platform.allocate(device, heap, bytes))
        {
            Some(Err(error)) if error.status() == Status::MemoryError => {
                return Err(Stop::Skip(format!("needs {bytes} bytes of memory: {error}")));
            }
            Some(start) => (start?, None),
            None => {
                let mapping = Mapping::new(bytes)?;
                (NonNull::new(mapping.start).expect("no mapping is at null"), Some(mapping))
            }
        };
        let (wharf, pins) = (wharf.clone(), Vec::new());
        let mut arena = Self { kind, start, bytes, mapping, pins, stream: None, platform, wharf };
        match kind {
            Kind::Pageable | Kind::Pinned => {}
            Kind::PartlyPinned => {
                let third = bytes / page / 3 * page;
                match arena.pin(0..third).and_then(|()| arena.pin(bytes - third..bytes)) {
                    // The arena stays pageable, so that the case still tests its other kinds.
                    Err(Stop::Skip(_)) => {}
                    pinned => pinned?,
                }
            }
            Kind::Managed | Kind::Device(_) => {
                let options = StreamOptions { non_blocking: true, ..StreamOptions::default() };
                arena.stream = Some(arena.platform.create_stream(device, &options)?);
            }
        }
        Ok(arena)
    }

    /// Fills the arena with random bytes, and returns them.
    pub fn scramble(&self, rng: &mut Rng) -> Verdict<Vec<u8>> {
        let mut noise = vec![0; self.bytes];
        rng.fill(&mut noise);
        self.write(0, &noise).map(|()| noise)
    }

    /// The kind of memory.
    pub const fn kind(&self) -> Kind {
        self.kind
    }

    /// The size in bytes.
    pub const fn bytes(&self) -> usize {
        self.bytes
    }

    /// The address of a byte.
    pub const fn at(&self, offset: usize) -> *mut u8 {
        self.start.as_ptr().wrapping_add(offset)
    }

    /// Pins pages of a pageable arena, as another library would, until the arena is dropped.
    pub fn pin(&mut self, pages: Range<usize>) -> Verdict {
        assert!(self.mapping.is_some() && pages.start < pages.end && pages.end <= self.bytes);
        // SAFETY: the range is in the mapping, which is unpinned before it is unmapped.
        unsafe {
            let start = self.start.add(pages.start);
            pinning(self.platform.pin(0, start, pages.len()))?;
            self.pins.push(start);
        }
        Ok(())
    }

    /// Makes any access to these pages of a pageable arena fault.
    pub fn forbid(&self, pages: Range<usize>) -> Verdict {
        self.mapping().protect(pages, libc::PROT_NONE)
    }

    /// Makes any write to a pageable arena fault.
    pub fn make_read_only(&self) -> Verdict {
        self.mapping().protect(0..self.bytes, libc::PROT_READ)
    }

    const fn mapping(&self) -> &Mapping {
        self.mapping.as_ref().expect("only an ordinary arena has pages")
    }

    /// Writes bytes that no transfer is using.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Verdict {
        assert!(offset + bytes.len() <= self.bytes);
        // SAFETY: the range is in the arena, and no slice points into an arena.
        unsafe { self.copy(bytes.as_ptr(), self.at(offset), bytes.len()) }
    }

    /// Reads bytes that no transfer is writing.
    pub fn read(&self, range: Range<usize>) -> Verdict<Vec<u8>> {
        assert!(range.end <= self.bytes);
        let mut bytes = vec![0; range.len()];
        // SAFETY: the range is in the arena, and the vector is as long.
        unsafe { self.copy(self.at(range.start), bytes.as_mut_ptr(), bytes.len()) }.map(|()| bytes)
    }

    /// Compares the whole arena with `expected`. A failure names `what` and the first wrong byte.
    pub fn holds(&self, what: &str, expected: &[u8]) -> Verdict {
        same_bytes(what, &self.read(0..self.bytes)?, expected)
    }

    /// # Safety
    ///
    /// One side is in the arena and the other in host memory outside it, each with `bytes`.
    unsafe fn copy(&self, src: *const u8, dst: *mut u8, bytes: usize) -> Verdict {
        // SAFETY: the caller vouches for both sides. The stream is the arena's, and is waited for.
        unsafe {
            match self.stream.filter(|_| bytes > 0) {
                Some(stream) => {
                    self.platform.copy(stream, &BoxCopy::row(src, dst, bytes))?;
                    self.platform.wait_stream(stream)?;
                }
                None => ptr::copy_nonoverlapping(src, dst, bytes),
            }
        }
        Ok(())
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // The case already has its verdict, so errors are ignored.
        let _ = raw::drain(&self.wharf);
        // SAFETY: the arena made each of these, and the transfers that used them are over.
        unsafe {
            for &start in &self.pins {
                let _ = self.platform.unpin(0, start);
            }
            if let Some(stream) = self.stream {
                let _ = self.platform.destroy_stream(stream);
            }
            if let Some(heap) = self.kind.heap() {
                let _ = self.platform.free(self.kind.device(), heap, self.start);
            }
        }
    }
}

impl fmt::Debug for Arena {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {} bytes", self.kind, self.bytes)
    }
}
