//! A strict DMA engine, behind a cache that is not coherent with it.
//!
//! The arena is what the processor sees, as if every line were cached. The engine sees `ram`. Only
//! cleaning and invalidating carry bytes between the two, so a missing call gives wrong bytes. The
//! engine panics at any copy that breaks its limits, and at any call that would lose a write.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr;

use wharf_core::{Abilities, BoxCopy, Driver, Pitched, Result, Stream, error};

/// How a call of the driver goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It returns an error.
    Error,
    /// It unwinds.
    Panic,
}

/// The engine. Its ranges are addresses in one arena.
#[derive(Debug)]
pub struct Dma {
    /// Its limits.
    pub abilities: Abilities,
    /// The memory that it says it reaches.
    pub reach: Vec<Range<usize>>,
    /// Memory that it reaches without saying so, and that the processor does not cache.
    pub device: Range<usize>,
    /// The memory whose lines may be invalidated.
    pub lent: Vec<Range<usize>>,
    /// Whether a copy runs as soon as it is enqueued, rather than as late as possible.
    pub is_eager: bool,
    /// The number of copies, waits and polls that succeed before one goes wrong, and how it does.
    pub fault: Cell<Option<(usize, Fault)>>,
    /// Every copy that it has accepted.
    pub copies: RefCell<Vec<BoxCopy>>,
    /// How many of those have not been seen to end.
    pub running: Cell<usize>,
    /// The number of its blocking waits.
    pub waits: Cell<usize>,
    was_polled: Cell<bool>,
    arena: Range<usize>,
    ram: RefCell<Vec<u8>>,
    /// Each byte of the arena when its line was last clean.
    clean: RefCell<Vec<u8>>,
}

impl Dma {
    /// An engine that reaches nothing yet. Every line of the arena starts dirty.
    ///
    /// # Safety
    ///
    /// The arena is initialised, and outlives every use of the engine.
    pub unsafe fn new(abilities: Abilities, arena: *mut [u8]) -> Self {
        // SAFETY: the caller vouches for the arena.
        let stale: Vec<u8> = unsafe { &*arena }.iter().map(|byte| !byte).collect();
        let start = arena.expose_provenance();
        Self {
            abilities,
            reach: Vec::new(),
            device: 0..0,
            lent: Vec::new(),
            is_eager: false,
            fault: Cell::new(None),
            copies: RefCell::default(),
            running: Cell::new(0),
            waits: Cell::new(0),
            was_polled: Cell::new(false),
            arena: start..start + arena.len(),
            ram: RefCell::new(stale.clone()),
            clean: RefCell::new(stale),
        }
    }

    /// Whether the processor would still see the same bytes if all its clean lines were evicted.
    pub fn cache_agrees_with_ram(&self) -> bool {
        self.ram == self.clean
    }

    fn is_cached(&self, row: &Range<usize>) -> bool {
        self.abilities.cache_line_bytes > 1 && !holds(&self.device, row)
    }

    fn indices(&self, addresses: &Range<usize>) -> Range<usize> {
        assert!(holds(&self.arena, addresses), "{addresses:x?} is outside the arena");
        addresses.start - self.arena.start..addresses.end - self.arena.start
    }

    fn read(&self, addresses: &Range<usize>) -> Vec<u8> {
        let (start, bytes) = (addresses.start, self.indices(addresses).len());
        // SAFETY: the range is within the arena.
        unsafe { &*ptr::slice_from_raw_parts(ptr::with_exposed_provenance(start), bytes) }.to_vec()
    }

    fn write(&self, addresses: &Range<usize>, bytes: &[u8]) {
        assert_eq!(self.indices(addresses).len(), bytes.len());
        let start = ptr::with_exposed_provenance_mut(addresses.start);
        // SAFETY: the range is within the arena.
        unsafe { bytes.as_ptr().copy_to_nonoverlapping(start, bytes.len()) }
    }

    fn is_dirty(&self, addresses: &Range<usize>) -> bool {
        self.read(addresses) != self.clean.borrow()[self.indices(addresses)]
    }

    fn lines(&self, addresses: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let line = self.abilities.cache_line_bytes;
        assert_eq!((addresses.start % line, addresses.end % line), (0, 0), "a line is cut");
        addresses.step_by(line).map(move |start| start..start + line)
    }

    fn check_limits(&self, copy: &BoxCopy) {
        let Abilities { max_pitch, max_width, max_height, max_depth, alignment_bytes, .. } =
            self.abilities;
        let sizes = [(copy.width, max_width), (copy.height, max_height), (copy.depth, max_depth)];
        assert!(
            sizes.iter().all(|&(size, most)| (1..=most).contains(&size)),
            "{copy:?} {:?}",
            self.abilities
        );
        for Pitched { start, pitch, rows } in [copy.src, copy.dst] {
            assert_eq!((start.addr() | pitch | copy.width) % alignment_bytes, 0, "{copy:?}");
            assert!(pitch >= copy.width && rows >= copy.height, "{copy:?}");
            assert!(pitch <= max_pitch || copy.height * copy.depth == 1, "{copy:?}");
        }
        for row in rows(copy).flatten() {
            assert!(holds(&self.device, &row) || self.reaches(row), "{copy:?} is out of reach");
        }
    }

    fn execute(&self, copy: &BoxCopy) {
        for [src, dst] in rows(copy) {
            let bytes = match self.is_cached(&src) {
                true => self.ram.borrow()[self.indices(&src)].to_vec(),
                false => self.read(&src),
            };
            if self.is_cached(&dst) {
                let line = self.abilities.cache_line_bytes;
                let lines = dst.start / line * line..dst.end.next_multiple_of(line);
                assert!(!self.is_dirty(&lines), "a dirty line could be evicted over {copy:?}");
                self.ram.borrow_mut()[self.indices(&dst)].copy_from_slice(&bytes);
            } else {
                self.write(&dst, &bytes);
            }
        }
    }

    fn drain(&self) {
        let (copies, running) = (self.copies.borrow(), self.running.take());
        if !self.is_eager {
            copies[copies.len() - running..].iter().for_each(|copy| self.execute(copy));
        }
    }

    /// Counts a call, and makes it go wrong if it is due. An error in a wait stops the engine.
    fn inject(&self, stops: bool) -> Result<()> {
        match self.fault.take() {
            None => {}
            // This kind of panic prints nothing, and does not end a fuzzer's process.
            Some((0, Fault::Panic)) => std::panic::resume_unwind(Box::new(Fault::Panic)),
            Some((0, Fault::Error)) => {
                self.running.set(if stops { 0 } else { self.running.get() });
                return Err(error!(DriverError, "the engine has stalled"));
            }
            Some((calls, fault)) => self.fault.set(Some((calls - 1, fault))),
        }
        Ok(())
    }
}

// SAFETY: copies run in order, by the end of the next wait, and only within the arena. A call that
// fails enqueues nothing, and a wait that fails drops the copies that have not run.
unsafe impl Driver for Dma {
    unsafe fn copy(&self, _: Stream, copy: &BoxCopy) -> Result<()> {
        self.inject(false)?;
        self.check_limits(copy);
        self.copies.borrow_mut().push(*copy);
        self.running.set(self.running.get() + 1);
        if self.is_eager {
            self.execute(copy);
        }
        Ok(())
    }

    unsafe fn wait_stream(&self, _: Stream) -> Result<()> {
        self.waits.set(self.waits.get() + 1);
        self.inject(true).map(|()| self.drain())
    }

    /// A copy ends at the second poll.
    unsafe fn is_stream_idle(&self, _: Stream) -> Result<bool> {
        self.inject(true)?;
        if self.running.get() > 0 && self.was_polled.replace(!self.was_polled.get()) {
            self.drain();
        }
        Ok(self.running.get() == 0)
    }

    fn engine_abilities(&self) -> Abilities {
        self.abilities
    }

    fn reaches(&self, addresses: Range<usize>) -> bool {
        self.reach.iter().any(|reach| holds(reach, &addresses))
    }

    fn clean_for_engine(&self, addresses: Range<usize>) {
        for line in self.lines(addresses).filter(|line| self.is_dirty(line)) {
            for copy in [&self.ram, &self.clean] {
                copy.borrow_mut()[self.indices(&line)].copy_from_slice(&self.read(&line));
            }
        }
    }

    unsafe fn invalidate_after_engine(&self, addresses: Range<usize>) {
        assert!(
            self.lent.iter().any(|lent| holds(lent, &addresses)),
            "a line is not the transfer's"
        );
        for line in self.lines(addresses) {
            assert!(!self.is_dirty(&line), "a write to {line:x?} is lost");
            let bytes = &self.ram.borrow()[self.indices(&line)];
            self.clean.borrow_mut()[self.indices(&line)].copy_from_slice(bytes);
            self.write(&line, bytes);
        }
    }
}

const fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// The addresses of each row, in the source and in the destination.
fn rows(copy: &BoxCopy) -> impl Iterator<Item = [Range<usize>; 2]> {
    (0..copy.depth).flat_map(|z| (0..copy.height).map(move |y| (z, y))).map(|(z, y)| {
        [copy.src, copy.dst].map(|side| {
            let start = side.start.addr() + (z * side.rows + y) * side.pitch;
            start..start + copy.width
        })
    })
}
