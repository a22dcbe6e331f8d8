//! A device that does each step at once, and lets it touch only what the transfer may.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr;

use wharf_core::kernel::{Carried, Kernel, THREADS, Walk};
use wharf_core::plan::Situation;
use wharf_core::platform::Memory;
use wharf_core::{BoxCopy, Driver, Event, Launch, Result, Stream};

use super::moves::Moves;

/// Marks a byte that is none of a side's, or that has been written already.
pub(super) const BARRED: u8 = 0;

pub(super) struct Device<'a> {
    pub(super) situation: Situation<'a>,
    /// All the memory. The other fields count their bytes from here.
    pub(super) base: *mut u8,
    pub(super) readable: &'a [u8],
    pub(super) unwritten: RefCell<Vec<u8>>,
    /// The ring and the bounce buffer.
    pub(super) staging: [Range<usize>; 2],
    pub(super) table: &'a [i64],
    /// The bytes that it has read from the source, and written to the destination.
    pub(super) moved: Cell<[usize; 2]>,
}

impl Device<'_> {
    /// The most blocks that any launch may have.
    pub(super) fn max_blocks(situation: &Situation<'_>) -> u32 {
        let Situation { abilities, tuning, .. } = situation;
        let on_device = abilities.multiprocessors.saturating_mul(tuning.blocks_per_multiprocessor);
        if abilities.kernels { tuning.link_blocks.max(on_device) } else { 0 }
    }

    /// Checks one end of a run, and gives it with whether it is in the staging.
    fn reach(&self, side: usize, address: usize, bytes: usize, kernel: bool) -> (*mut u8, bool) {
        let at = address.wrapping_sub(self.base.addr());
        if let Some(buffer) = self.staging.iter().find(|buffer| buffer.contains(&at)) {
            assert!(at + bytes <= buffer.end, "a step leaves the staging");
            return (self.base.wrapping_add(at), true);
        }
        let Situation { sides, mode, .. } = self.situation;
        match [sides.src, sides.dst][side] {
            Memory::Pageable => assert!(!kernel && mode.caller_packs(), "it is pageable"),
            memory => assert_ne!(memory, Memory::Unknown),
        }
        if side == 0 {
            assert!(!self.readable[at..at + bytes].contains(&BARRED), "a step reads a gap");
        } else {
            let marks = &mut self.unwritten.borrow_mut()[at..at + bytes];
            assert!(!marks.contains(&BARRED), "a step writes a gap, or a byte again");
            marks.fill(BARRED);
        }
        let mut moved = self.moved.get();
        moved[side] += bytes;
        self.moved.set(moved);
        (self.base.wrapping_add(at), false)
    }

    /// Reads all that a step moves, and then writes it, so that a swap needs no way of its own.
    fn run(&self, moves: &Moves<'_>, kernel: bool, cargo: Option<&[u8]>) {
        let (bytes, mut held, mut places) = (moves.bytes, Vec::new(), Vec::new());
        for run in 0..moves.count {
            let [from, to] = moves.at(run);
            let (to, to_ring) = self.reach(1, to, bytes, kernel);
            places.push(to);
            if let Some(cargo) = cargo {
                held.extend_from_slice(&cargo[from..from + bytes]);
                continue;
            }
            let (from, from_ring) = self.reach(0, from, bytes, kernel);
            assert!(self.situation.sides.feeder.is_none() || from_ring || to_ring, "no peer");
            // SAFETY: `reach` found the run in the memory.
            held.extend_from_slice(unsafe { &*ptr::slice_from_raw_parts(from, bytes) });
        }
        for (to, run) in places.into_iter().zip(held.chunks(bytes)) {
            // SAFETY: as above.
            unsafe { to.copy_from_nonoverlapping(run.as_ptr(), bytes) };
        }
    }
}

// SAFETY: all work is done by the time that its call returns.
unsafe impl Driver for Device<'_> {
    unsafe fn copy(&self, _: Stream, copy: &BoxCopy) -> Result<()> {
        self.run(&Moves::of_copy(*copy, self.situation.abilities.max_pitch), false, None);
        Ok(())
    }

    unsafe fn launch(&self, _: Stream, launch: &Launch<'_>) -> Result<()> {
        let Launch { function, blocks, threads, arguments } = *launch;
        assert!((1..=Self::max_blocks(&self.situation)).contains(&blocks) && threads == THREADS);
        let kernel = Kernel::all().nth(function.0.0.addr()).unwrap();
        let cargo = (kernel.walk() == Walk::Carry).then(|| {
            assert!(self.situation.mode.caller_packs() || self.situation.owned_source);
            Carried::from_bytes(arguments).unwrap().bytes
        });
        self.run(
            &Moves::of_launch(kernel, arguments, self.table),
            true,
            cargo.as_ref().map(|c| &c[..]),
        );
        Ok(())
    }

    unsafe fn wait_stream(&self, _: Stream) -> Result<()> {
        Ok(())
    }

    unsafe fn record_event(&self, _: Stream, _: Event) -> Result<()> {
        Ok(())
    }

    unsafe fn poll_event(&self, _: Event) -> Result<bool> {
        Ok(true)
    }

    unsafe fn stream_wait_event(&self, _: Stream, _: Event) -> Result<()> {
        Ok(())
    }
}
