//! The board's side of the program, and its only `unsafe` code: a [`Driver`] for a 2-D DMA engine
//! with one channel.
//!
//! The emulated board has no such engine, so the processor plays it. As with a real one, `copy` only
//! starts a copy, and a copy that does not fit the engine's registers is an error.

use core::cell::Cell;
use core::hint::black_box;
use core::ops::Range;
use core::ptr;

use wharf_core::{
    Abilities, BoxCopy, Driver, Error, Pitched, Request, Result, Stager, Status, Stream,
};

/// The engine's bus reaches the static variables, but not the stack. That is so on the many boards
/// that keep the stack in tightly coupled memory. `memory.x` has both regions.
const REACHED: Range<usize> = 0x2000_0000..0x2001_0000;

/// The display's memory, which only the engine accesses.
const DISPLAY: Range<usize> = 0x2002_0000..0x2002_4000;

/// Its registers for the pitches, the width and the height have 12 bits.
const MAX_SIZE: usize = 4095;

/// It moves whole words.
const WORD_BYTES: usize = 4;

/// An engine that copies rows at a pitch.
pub struct Dma {
    /// What is left of the running copy.
    running: Cell<Option<BoxCopy>>,
    copies: Cell<usize>,
}

impl Dma {
    /// An idle engine.
    pub const fn new() -> Self {
        Self { running: Cell::new(None), copies: Cell::new(0) }
    }

    /// The number of copies since this was last called.
    pub fn take_count(&self) -> usize {
        self.copies.take()
    }

    /// Writes bytes to the display's memory, and reads them back in their place. No slice can cover
    /// that memory, so this takes a [`Stager`].
    pub fn echo(&self, bytes: &mut [u8], staging: &mut [u8]) -> Result<()> {
        if bytes.len() > DISPLAY.len() || !self.reaches(addresses(staging)) {
            return Err(Error::new(
                Status::InvalidValue,
                format_args!("a buffer does not fit"),
                "",
            ));
        }
        let (driver, abilities) = black_box((self as &dyn Driver, self.engine_abilities()));
        // SAFETY: the stream is always live, and the engine has these abilities and reaches the buffer.
        let mut stager = unsafe { Stager::new(driver, Stream::null(0), abilities, staging) }?;
        let (n, display) = (bytes.len() as i64, ptr::with_exposed_provenance_mut(DISPLAY.start));
        if let Some(up) = black_box(Request::vector(n, 1, bytes.as_ptr(), 1, display, 1))? {
            // SAFETY: the slice is borrowed here, and fits the display's memory.
            unsafe { stager.set(&up) }?;
        }
        bytes.fill(0);
        if let Some(down) = black_box(Request::vector(n, 1, display, 1, bytes.as_mut_ptr(), 1))? {
            // SAFETY: as above.
            unsafe { stager.get(&down) }?;
        }
        Ok(())
    }

    /// Plays the engine for the time of one row, and says whether it was idle.
    fn tick(&self) -> bool {
        let Some(mut copy) = self.running.take() else { return true };
        // SAFETY: whoever started the copy keeps its rows valid until it ends, and they are apart.
        unsafe { copy.src.start.copy_to_nonoverlapping(copy.dst.start, copy.width) };
        for side in [&mut copy.src, &mut copy.dst] {
            side.start = side.start.wrapping_add(side.pitch);
        }
        copy.height -= 1;
        self.running.set(Some(copy).filter(|rest| rest.height > 0));
        false
    }

    fn accepts(&self, copy: &BoxCopy) -> bool {
        let takes = |Pitched { start, pitch, .. }| {
            let last_row = start.addr() + (copy.height - 1) * pitch;
            let span = start.addr()..last_row + copy.width;
            (holds(&REACHED, &span) || holds(&DISPLAY, &span))
                && (start.addr() | pitch | copy.width).is_multiple_of(WORD_BYTES)
                && pitch.max(copy.height) <= MAX_SIZE
        };
        copy.depth == 1 && takes(copy.src) && takes(copy.dst)
    }
}

// SAFETY: a copy starts only once the one before it has ended, and touches only its rows. A copy that
// is refused does not start. The engine takes any copy within these limits, and there is no cache.
unsafe impl Driver for Dma {
    unsafe fn copy(&self, _: Stream, copy: &BoxCopy) -> Result<()> {
        if !self.accepts(copy) {
            return Err(Error::new(Status::DriverError, format_args!("a copy is not valid"), ""));
        }
        while !self.tick() {}
        self.running.set(Some(*copy));
        self.copies.set(self.copies.get() + 1);
        Ok(())
    }

    unsafe fn wait_stream(&self, _: Stream) -> Result<()> {
        while !self.tick() {}
        Ok(())
    }

    unsafe fn is_stream_idle(&self, _: Stream) -> Result<bool> {
        Ok(self.tick())
    }

    fn engine_abilities(&self) -> Abilities {
        let mut abilities = Abilities::MINIMAL;
        abilities.max_pitch = MAX_SIZE;
        abilities.max_width = MAX_SIZE;
        abilities.max_height = MAX_SIZE;
        abilities.max_depth = 1;
        abilities.alignment_bytes = WORD_BYTES;
        abilities
    }

    fn reaches(&self, addresses: Range<usize>) -> bool {
        holds(&REACHED, &addresses)
    }
}

const fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn addresses(bytes: &[u8]) -> Range<usize> {
    bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len()
}
