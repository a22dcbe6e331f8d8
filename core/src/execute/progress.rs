//! Hands the pieces of a transfer out to threads, and tells how far they have got.
//!
//! Three counts chase each other: `finished <= claimed <= permitted`. The device's progress raises
//! `permitted`, any thread may claim the next piece, and `finished` is the length of the unbroken
//! run of finished pieces, which is what the device's next step waits for. Nothing here blocks.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::sync::{AtomicUsize, zeros};

/// Piece `p` can be claimed only once piece `p - MARKS` is finished, since they share a mark. Under
/// loom there are only two marks, so that a model with few pieces still reuses one.
pub(crate) const MARKS: usize = if cfg!(all(test, loom)) { 2 } else { 128 };

/// The bit of `claimed` that ends all claiming. No payload has that many pieces.
const CLOSED: usize = 1 << (usize::BITS - 1);

/// Keeps a count that many threads write off its neighbours' cache line.
#[derive(Debug, Default)]
#[repr(align(64))]
struct Line(AtomicUsize);

impl Line {
    /// Raises the count, and releases this thread's writes if that changes it. ThreadSanitizer is
    /// blind to `fetch_max`, and would report every piece as a race, in an application's tests too.
    fn raise(&self, count: usize) {
        // An error means that it is that high already.
        let _ = self.0.fetch_update(Release, Relaxed, |old| (old < count).then_some(count));
    }
}

/// The progress of one transfer's pieces.
#[derive(Debug)]
pub(crate) struct Progress {
    permitted: Line,
    claimed: Line,
    finished: Line,
    /// When piece `p` is finished, mark `p % MARKS` becomes `p + 1`. That is all that finishing
    /// costs: `finished` is worked out from the marks by whoever asks for it.
    marks: [AtomicUsize; MARKS],
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self {
            permitted: Line::default(),
            claimed: Line::default(),
            finished: Line::default(),
            marks: zeros(),
        }
    }

    /// Lets the first `pieces` be claimed, and passes what this thread has seen on to their claimers.
    pub(crate) fn permit(&self, pieces: usize) {
        self.permitted.raise(pieces);
    }

    /// Takes the next piece, if it is permitted. The claimer must finish it.
    pub(crate) fn claim(&self) -> Option<usize> {
        let next = |piece: usize| {
            let free = piece < self.permitted.0.load(Acquire)
                && piece.checked_sub(MARKS).is_none_or(|earlier| self.is_finished(earlier));
            free.then_some(piece + 1)
        };
        self.claimed.0.fetch_update(Relaxed, Relaxed, next).ok()
    }

    /// Reports a claimed piece done.
    pub(crate) fn finish(&self, piece: usize) {
        self.marks[piece % MARKS].store(piece + 1, Release);
    }

    fn is_finished(&self, piece: usize) -> bool {
        self.marks[piece % MARKS].load(Acquire) > piece
    }

    /// How many pieces from the first on are finished. Their writes are visible to the caller.
    pub(crate) fn finished(&self) -> usize {
        let known = self.finished.0.load(Acquire);
        let mut run = known;
        while self.is_finished(run) {
            run += 1;
        }
        if run > known {
            self.finished.raise(run);
        }
        run
    }

    /// Ends all claiming, and gives the number of pieces that were claimed.
    pub(crate) fn close(&self) -> usize {
        self.claimed.0.fetch_or(CLOSED, AcqRel) & !CLOSED
    }

    /// Whether any of the first `pieces` is yet to be claimed.
    pub(crate) fn has_unclaimed(&self, pieces: usize) -> bool {
        self.claimed.0.load(Relaxed) < pieces
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn only_permitted_pieces_are_claimed_and_only_an_unbroken_run_is_finished() {
        let progress = Progress::new();
        assert_eq!(progress.claim(), None);
        progress.permit(2);
        progress.permit(1);
        assert_eq!(
            [progress.claim(), progress.claim(), progress.claim()],
            [Some(0), Some(1), None]
        );
        progress.finish(1);
        assert_eq!(progress.finished(), 0);
        progress.finish(0);
        assert_eq!(progress.finished(), 2);
    }

    #[test]
    fn a_straggler_holds_the_others_back_before_its_mark_is_reused() {
        let progress = Progress::new();
        progress.permit(1000);
        assert_eq!(progress.claim(), Some(0));
        while let Some(piece) = progress.claim() {
            progress.finish(piece);
        }
        progress.finish(0);
        assert_eq!((progress.finished(), progress.claim()), (MARKS, Some(MARKS)));
    }

    #[test]
    fn nothing_is_claimed_after_closing() {
        let progress = Progress::new();
        progress.permit(5);
        progress.claim();
        assert_eq!((progress.close(), progress.claim(), progress.close()), (1, None, 1));
        assert!(!progress.has_unclaimed(5));
    }

    #[test]
    fn threads_finish_every_piece_exactly_once() {
        const PIECES: usize = 50_000;
        let (progress, sum) = (Progress::new(), AtomicUsize::new(0));
        progress.permit(PIECES);
        let work = || {
            while progress.has_unclaimed(PIECES) {
                let Some(piece) = progress.claim() else {
                    thread::yield_now();
                    continue;
                };
                sum.fetch_add(piece, Relaxed);
                progress.finish(piece);
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
        assert_eq!((progress.finished(), sum.into_inner()), (PIECES, PIECES * (PIECES - 1) / 2));
    }
}
