//! Lists the steps of a plan, in the order that keeps the processor and the engine apart.
//!
//! A transfer takes one *round* for each slot, and a last round with an empty slot. A round
//! finishes the previous slot and starts the current one. A transfer that is not staged has one slot.

use core::iter;
use core::ops::Range;

use super::cache::lines_around;
use super::plan::{Plan, addresses};
use crate::BoxCopy;
use crate::plan::Flow;

/// One step of a [`Plan`].
///
/// The *payload* is the bytes of all the elements, in an order that the plan chooses.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// The driver enqueues a copy.
    Copy(BoxCopy),
    /// The transfer waits until the copies so far have ended.
    Wait,
    /// The processor gathers a part of the source into the staging buffer.
    #[non_exhaustive]
    Pack {
        /// The part, as a range of the payload.
        payload: Range<usize>,
        /// Where it starts in the staging buffer.
        slot: *mut u8,
    },
    /// The processor scatters a part of the staging buffer into the destination.
    #[non_exhaustive]
    Unpack {
        /// The part, as a range of the payload.
        payload: Range<usize>,
        /// Where it starts in the staging buffer.
        slot: *mut u8,
    },
    /// The processor copies straight from the source to the destination.
    #[non_exhaustive]
    ProcessorCopy {
        /// The part that it copies, as a range of the payload.
        payload: Range<usize>,
    },
    /// The driver cleans the cache lines at these addresses.
    Clean(Range<usize>),
    /// The driver invalidates the cache lines at these addresses.
    Invalidate(Range<usize>),
}

/// A part of a round. It has no step where it does not apply to the flow or to the round.
#[derive(Clone, Copy)]
enum Stage {
    /// In the first round, cleans the source if the engine reads it.
    CleanSource,
    /// In the first round, cleans what the engine will write. A dirty line could otherwise be
    /// evicted over the engine's bytes.
    CleanWritten,
    Pack,
    CleanPacked,
    WaitForPrevious,
    /// Invalidates what the engine wrote. That follows the wait, since the processor may fetch any
    /// line speculatively while the engine is still writing.
    InvalidateWritten,
    Copy,
    UnpackPrevious,
}

/// A round in which the processor works on one slot while the engine moves the other.
const OVERLAPPED: [Stage; 8] = {
    use Stage::*;
    [
        CleanSource,
        CleanWritten,
        Pack,
        CleanPacked,
        WaitForPrevious,
        InvalidateWritten,
        Copy,
        UnpackPrevious,
    ]
};

/// A round in which the processor waits for the engine before it packs or unpacks.
const IN_TURNS: [Stage; 8] = {
    use Stage::*;
    [
        CleanSource,
        CleanWritten,
        WaitForPrevious,
        InvalidateWritten,
        UnpackPrevious,
        Pack,
        CleanPacked,
        Copy,
    ]
};

/// A position among a plan's steps.
#[derive(Clone)]
pub(super) struct Cursor {
    /// The slots of this round, as runs of pieces.
    previous: Range<usize>,
    current: Range<usize>,
    /// The index of the round's next stage.
    stage: usize,
    /// The bytes of the payload that the copies so far cover.
    copied_bytes: usize,
}

impl Plan {
    /// The steps, in the order in which they are taken.
    pub fn steps(&self) -> impl Iterator<Item = Step> + use<'_> {
        let mut cursor = self.start();
        iter::from_fn(move || self.next_step(&mut cursor))
    }

    pub(super) fn start(&self) -> Cursor {
        Cursor { previous: 0..0, current: self.schedule.slot_at(0), stage: 0, copied_bytes: 0 }
    }

    /// Returns the step at the cursor, and advances the cursor past it.
    pub(super) fn next_step(&self, cursor: &mut Cursor) -> Option<Step> {
        loop {
            let both_fit = cursor.current.end - cursor.previous.start <= self.schedule.window();
            let round =
                if both_fit && self.resources.double_buffers { &OVERLAPPED } else { &IN_TURNS };
            match round.get(cursor.stage).map(|&stage| self.step_of(stage, cursor)) {
                // Only this stage repeats, until its copies cover the slot.
                Some(Some(Step::Copy(copy))) => {
                    cursor.copied_bytes += copy.bytes();
                    return Some(Step::Copy(copy));
                }
                Some(step) => {
                    cursor.stage += 1;
                    if step.is_some() {
                        return step;
                    }
                }
                None if cursor.current.is_empty() => return None,
                None => {
                    cursor.previous = cursor.current.clone();
                    cursor.current = self.schedule.slot_at(cursor.previous.end);
                    cursor.stage = 0;
                }
            }
        }
    }

    fn step_of(&self, stage: Stage, cursor: &Cursor) -> Option<Step> {
        let Cursor { previous, current, copied_bytes, .. } = cursor;
        let (is_first, is_last) = (previous.is_empty(), current.is_empty());
        let rest_fits = self.schedule.pieces() - previous.start <= self.schedule.window();
        let (payload, slot) = self.locate(current);
        let staged = |(payload, slot): (Range<usize>, *mut u8)| {
            self.lines(&(slot.addr()..slot.addr() + payload.len()))
        };
        match (stage, self.flow) {
            (Stage::Copy, Flow::HostOnly) if is_first => Some(Step::ProcessorCopy { payload }),
            (_, Flow::HostOnly) => None,
            (Stage::CleanSource, _) if is_first => self.lines(&self.cached_src).map(Step::Clean),
            (Stage::CleanWritten, _) if is_first => self.written_lines().map(Step::Clean),
            (Stage::Pack, Flow::Upload) if !is_last => Some(Step::Pack { payload, slot }),
            (Stage::CleanPacked, Flow::Upload) if !is_last => {
                staged((payload, slot)).map(Step::Clean)
            }
            // An upload waits for room in the buffer, and has enough once the rest of it fits.
            (Stage::WaitForPrevious, Flow::Upload) if rest_fits && !is_last => None,
            (Stage::WaitForPrevious, _) if !is_first => Some(Step::Wait),
            (Stage::InvalidateWritten, Flow::Download) if !is_first => {
                staged(self.locate(previous)).map(Step::Invalidate)
            }
            (Stage::InvalidateWritten, _) if is_last => self.written_lines().map(Step::Invalidate),
            (Stage::Copy, _) if *copied_bytes < payload.end => {
                let place = slot.wrapping_add(copied_bytes - payload.start);
                Some(Step::Copy(self.next_copy(place, *copied_bytes..payload.end)))
            }
            (Stage::UnpackPrevious, Flow::Download) if !is_first => {
                let (payload, slot) = self.locate(previous);
                Some(Step::Unpack { payload, slot })
            }
            _ => None,
        }
    }

    /// A slot's range of the payload, and its address in the staging buffer.
    fn locate(&self, slot: &Range<usize>) -> (Range<usize>, *mut u8) {
        let staging = self.resources.staging.cast::<u8>();
        (
            self.schedule.bytes(slot.clone()),
            staging.wrapping_add(self.schedule.ring_offset(slot.start)),
        )
    }

    /// The lines of the processor's memory that the engine writes, if there are any.
    pub(super) fn written_lines(&self) -> Option<Range<usize>> {
        if self.flow != Flow::Download {
            return self.lines(&self.cached_dst);
        }
        let start = addresses(self.resources.staging).start;
        self.lines(&(start..start + self.schedule.ring_bytes()))
    }

    /// The lines to maintain for these addresses. There are none if the device is coherent.
    fn lines(&self, addresses: &Range<usize>) -> Option<Range<usize>> {
        let line_bytes = self.resources.abilities.cache_line_bytes;
        (line_bytes > 1 && !addresses.is_empty()).then(|| lines_around(addresses, line_bytes))
    }
}
