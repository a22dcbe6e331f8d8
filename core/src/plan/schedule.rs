//! Cuts a payload into the pieces that threads pack and the slots that the device moves.
//!
//! Arithmetic only. A slot is a run of pieces, and both are byte ranges of the payload, so they may
//! cut through an element. Piece `p` lives in the ring at place `p % window`, and no slot wraps.

use core::iter;
use core::ops::Range;

use crate::layout::CACHE_LINE_BYTES;
use crate::size::divisor;

/// How a payload passes through a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    payload_bytes: usize,
    piece_bytes: usize,
    /// Pieces in the payload, in the ring, in a full slot, and in the first and the last slot.
    pieces: usize,
    window: usize,
    slot: usize,
    least: usize,
}

/// The sizes that a schedule aims for. It rounds them, and shrinks them to fit the ring.
#[derive(Clone, Copy, Debug)]
pub(super) struct Targets {
    pub(super) piece_bytes: usize,
    /// The width of a pitched copy's rows, or 0. A slot that cuts through a row takes two more copies.
    pub(super) row_bytes: usize,
    /// A power of two that divides the payload, the ring and a row, and must divide each piece.
    pub(super) alignment_bytes: usize,
    pub(super) slot_bytes: usize,
    /// The size of the first and the last slot.
    pub(super) least_bytes: usize,
}

impl Targets {
    const WHOLE_RING: usize = usize::MAX;

    /// Slots that each fill the whole ring.
    pub(super) const fn whole_ring(piece_bytes: usize) -> Self {
        let slot_bytes = Self::WHOLE_RING;
        Self { piece_bytes, row_bytes: 0, alignment_bytes: 1, slot_bytes, least_bytes: slot_bytes }
    }
}

impl Schedule {
    /// The whole payload as one piece.
    pub(crate) const fn whole(payload_bytes: usize) -> Self {
        Self { payload_bytes, piece_bytes: payload_bytes, pieces: 1, window: 1, slot: 1, least: 1 }
    }

    pub(super) fn new(payload_bytes: usize, ring_bytes: usize, targets: Targets) -> Self {
        // With fewer than two slots in the ring, packing and moving could not overlap.
        let halved = payload_bytes > ring_bytes && targets.least_bytes != Targets::WHOLE_RING;
        let room = if halved { ring_bytes / 2 } else { ring_bytes };
        let piece_bytes = divisor(targets.piece_bytes.min(room).max(targets.alignment_bytes));
        // Pieces of whole cache lines prevent false sharing, and align every slot for any word.
        let grain = match targets.row_bytes {
            row @ 1.. if row <= piece_bytes => row,
            _ => targets.alignment_bytes.max(1 << piece_bytes.min(CACHE_LINE_BYTES).ilog2()),
        };
        let piece_bytes = divisor(piece_bytes - piece_bytes % divisor(grain));
        let pieces = payload_bytes.div_ceil(piece_bytes);
        let slot =
            targets.slot_bytes.min(room).div_ceil(piece_bytes).min(room / piece_bytes).max(1);
        let (slot, window) = if payload_bytes <= ring_bytes {
            (slot, pieces)
        } else {
            // The slots shrink to fill the ring evenly, since each lap may cost a launch.
            let in_ring = ring_bytes / piece_bytes;
            let slots = divisor(in_ring.div_ceil(divisor(slot)));
            (in_ring / slots, in_ring - in_ring % slots)
        };
        Self {
            payload_bytes,
            piece_bytes,
            pieces,
            window,
            slot,
            least: targets.least_bytes.div_ceil(piece_bytes).min(slot).max(1),
        }
    }

    /// The length of the payload.
    pub const fn payload_bytes(&self) -> usize {
        self.payload_bytes
    }

    /// The number of pieces.
    pub const fn pieces(&self) -> usize {
        self.pieces
    }

    /// The size of every piece but the last.
    pub const fn piece_bytes(&self) -> usize {
        self.piece_bytes
    }

    /// The number of pieces that the ring holds at once.
    pub const fn window(&self) -> usize {
        self.window
    }

    /// Whether the device moves it all at once.
    pub fn is_one_slot(&self) -> bool {
        self.slots().next() == Some(0..self.pieces)
    }

    /// How much of a ring the schedule uses.
    pub fn ring_bytes(&self) -> usize {
        self.payload_bytes.min(self.window.saturating_mul(self.piece_bytes))
    }

    /// The part of the payload that a run of pieces holds.
    pub fn bytes(&self, pieces: Range<usize>) -> Range<usize> {
        pieces.start * self.piece_bytes..self.payload_bytes.min(pieces.end * self.piece_bytes)
    }

    /// Where a piece starts in the ring.
    pub const fn ring_offset(&self, piece: usize) -> usize {
        piece % divisor(self.window) * self.piece_bytes
    }

    /// The pieces that are in the ring on the same lap as this one.
    pub fn lap(&self, piece: usize) -> Range<usize> {
        let start = piece - piece % divisor(self.window);
        start..self.pieces.min(start.saturating_add(self.window))
    }

    /// The slots, as runs of pieces. They double up to their full size, and halve towards the end.
    pub fn slots(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (schedule, mut start) = (*self, 0);
        iter::from_fn(move || {
            let run = schedule.slot_at(start);
            start = run.end;
            (!run.is_empty()).then_some(run)
        })
    }

    /// The slot that starts at this piece. It is empty at the end of the payload.
    #[inline]
    pub(crate) fn slot_at(&self, start: usize) -> Range<usize> {
        let Self { pieces, window, slot, least, .. } = *self;
        let left = pieces - start;
        let size = start.min(left.div_ceil(2)).max(least).min(slot);
        // A short remainder joins the slot before it, which saves the gap between two slots.
        let size = if left <= size.saturating_add(least / 2) { left } else { size };
        start..start + size.min(window - start % divisor(window))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_cover_the_payload_once_and_stay_in_the_ring() {
        let sizes = [1, 2, 3, 7, 16, 100, 257, 1000, 4096, 10_000];
        let each = || sizes.into_iter();
        for (payload, ring) in each().flat_map(|payload| each().map(move |ring| (payload, ring))) {
            for (piece_bytes, slot_bytes) in each().flat_map(|a| each().map(move |b| (a, b))) {
                let targets = Targets {
                    piece_bytes,
                    row_bytes: ring % 5,
                    alignment_bytes: 1,
                    slot_bytes,
                    least_bytes: slot_bytes / 4,
                };
                let schedule = Schedule::new(payload, ring, targets);
                assert!(schedule.ring_bytes() <= ring, "{schedule:?}");
                let mut covered = 0;
                for slot in schedule.slots() {
                    let bytes = schedule.bytes(slot.clone());
                    assert_eq!(bytes.start, covered, "{schedule:?}");
                    assert!(
                        schedule.ring_offset(slot.start) + bytes.len() <= schedule.ring_bytes()
                    );
                    covered = bytes.end;
                }
                assert_eq!(covered, payload, "{schedule:?}");
            }
        }
    }

    #[test]
    fn slots_grow_at_the_start_and_shrink_at_the_end() {
        let schedule = Schedule::new(
            40,
            100,
            Targets {
                piece_bytes: 1,
                row_bytes: 0,
                alignment_bytes: 1,
                slot_bytes: 8,
                least_bytes: 2,
            },
        );
        let sizes: Vec<_> = schedule.slots().map(|slot| slot.len()).collect();
        assert_eq!(sizes, [2, 2, 4, 8, 8, 8, 4, 2, 2]);
    }
}
