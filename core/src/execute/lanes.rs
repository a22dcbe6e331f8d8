//! Hands out short pieces, for which threads would spend too long contending for one counter.
//!
//! Piece `p` is in lane `p % lanes`, and each thread has a lane of its own, so a claim seldom leaves
//! the thread's cache. A thread with nothing ready in its lane takes earlier pieces from the others.
//! So thread 0 can do all the work, and the rest may come late or never.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Helpers;
use crate::size::divisor;
use crate::sync::AtomicUsize;

/// Further threads share lanes.
const MAX_LANES: usize = if cfg!(all(test, loom)) { 2 } else { 12 };

/// The bit of `claimed` that ends all claiming. No payload has that many pieces.
const CLOSED: usize = 1 << (usize::BITS - 1);

/// Counts of one lane's pieces. Some processors fetch cache lines in pairs.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Lane {
    claimed: AtomicUsize,
    finished: AtomicUsize,
}

#[derive(Debug)]
pub(crate) struct Lanes {
    pieces: usize,
    count: usize,
    lanes: [Lane; MAX_LANES],
}

impl Lanes {
    pub(crate) fn new(pieces: usize, threads: usize) -> Self {
        Self { pieces, count: threads.min(pieces).clamp(1, MAX_LANES), lanes: Default::default() }
    }

    /// The piece that follows a lane's first `claimed`. It is beyond the last if the lane is closed.
    fn piece(&self, lane: usize, claimed: usize) -> usize {
        claimed.saturating_mul(self.count).saturating_add(lane)
    }

    fn in_use(&self) -> impl Iterator<Item = (usize, &Lane)> {
        self.lanes.iter().enumerate().take(self.count)
    }

    /// Claims a piece that `is_ready` and calls `work` on it, or returns false. A piece that has
    /// become ready must stay so until it is claimed.
    pub(crate) fn work(
        &self,
        thread: usize,
        is_ready: impl Fn(usize) -> bool,
        work: impl Fn(usize),
    ) -> bool {
        let try_lane = |index: usize, end: usize| {
            let lane = &self.lanes[index];
            let claimed = lane.claimed.load(Relaxed);
            let piece = self.piece(index, claimed);
            let won = piece < end
                && is_ready(piece)
                && lane.claimed.compare_exchange(claimed, claimed + 1, Relaxed, Relaxed).is_ok();
            if won {
                work(piece);
                lane.finished.fetch_add(1, Release);
            }
            won
        };
        let own = thread % divisor(self.count);
        if try_lane(own, self.pieces) {
            return true;
        }
        // While all threads wait for their first piece, none disturbs another's lane.
        let claimed = self.lanes[own].claimed.load(Relaxed);
        let end = self.piece(own, claimed).min(self.pieces);
        claimed > 0 && (own + 1..self.count).chain(0..own).any(|other| try_lane(other, end))
    }

    pub(crate) fn has_unclaimed(&self) -> bool {
        self.in_use()
            .any(|(index, lane)| self.piece(index, lane.claimed.load(Relaxed)) < self.pieces)
    }

    /// Whether every piece is finished. Their writes are then visible to the caller.
    pub(crate) fn is_finished(&self) -> bool {
        self.in_use().map(|(_, lane)| lane.finished.load(Acquire)).sum::<usize>() == self.pieces
    }

    /// Ends all claiming, and waits until the claimed pieces are finished.
    pub(crate) fn close(&self, helpers: &dyn Helpers) {
        for (_, lane) in self.in_use() {
            let (claimed, mut idle_rounds) = (lane.claimed.fetch_or(CLOSED, Relaxed) & !CLOSED, 0);
            while lane.finished.load(Acquire) < claimed {
                idle_rounds = helpers.pause(idle_rounds);
            }
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use core::cell::RefCell;

    use super::*;
    use crate::execute::Alone;

    /// The pieces that a thread does, of those that are ready, until it finds none.
    fn drain(lanes: &Lanes, thread: usize, is_ready: impl Fn(usize) -> bool) -> Vec<usize> {
        let done = RefCell::new(Vec::new());
        while lanes.work(thread, &is_ready, |piece| done.borrow_mut().push(piece)) {}
        done.into_inner()
    }

    #[test]
    fn a_thread_empties_its_own_lane_before_it_helps_with_earlier_pieces() {
        let lanes = Lanes::new(8, 3);
        assert_eq!(drain(&lanes, 1, |piece| piece != 1), []);
        assert_eq!(drain(&lanes, 0, |piece| piece != 6), [0, 3, 1, 4, 2, 5]);
        assert!(lanes.has_unclaimed() && !lanes.is_finished());
        assert_eq!(drain(&lanes, 0, |_| true), [6, 7]);
        assert!(!lanes.has_unclaimed() && lanes.is_finished());
    }

    #[test]
    fn nothing_is_claimed_after_closing() {
        for threads in [1, 2, 50] {
            let lanes = Lanes::new(40, threads);
            assert_eq!(drain(&lanes, 0, |piece| piece == 0), [0]);
            lanes.close(&Alone);
            assert!((0..threads).all(|thread| drain(&lanes, thread, |_| true).is_empty()));
            assert!(!lanes.has_unclaimed() && !lanes.is_finished());
        }
    }
}
