//! The ring gives each piece to one thread at a time, and passes its writes on with it.

use loom::cell::Cell;
use loom::thread;

use super::{check_up_to, together};
use crate::execute::progress::{MARKS, Progress};

/// One more than there are marks, so that a mark is used again.
const PIECES: usize = MARKS + 1;

struct Pieces {
    progress: Progress,
    /// How often each has been done.
    done: [Cell<u32>; PIECES],
}

impl Pieces {
    fn permitted(pieces: usize) -> Self {
        let progress = Progress::new();
        progress.permit(pieces);
        Self { progress, done: std::array::from_fn(|_| Cell::new(0)) }
    }

    fn work(&self) {
        while let Some(piece) = self.progress.claim() {
            self.done[piece].set(self.done[piece].get() + 1);
            self.progress.finish(piece);
        }
    }

    fn read_finished(&self) {
        assert!(self.done[..self.progress.finished()].iter().all(|done| done.get() == 1));
    }
}

#[test]
fn every_piece_is_done_once_and_finished_only_after_those_before_it() {
    check_up_to(3, || {
        let worker = |pieces: &Pieces| {
            pieces.work();
            pieces.read_finished();
        };
        let pieces = together(Pieces::permitted(PIECES), &[worker, worker]);
        pieces.work();
        assert_eq!(pieces.progress.finished(), PIECES);
        pieces.read_finished();
    });
}

#[test]
fn a_claimer_sees_what_came_before_its_permit() {
    check_up_to(3, || {
        let device = |pieces: &Pieces| {
            for (piece, done) in pieces.done.iter().enumerate().take(2) {
                done.set(0);
                pieces.progress.permit(piece + 1);
            }
        };
        together(Pieces::permitted(0), &[device, Pieces::work, Pieces::work]);
    });
}

#[test]
fn a_count_that_another_thread_worked_out_brings_its_pieces_writes() {
    check_up_to(3, || {
        let parts = [Pieces::work, Pieces::read_finished, Pieces::read_finished];
        together(Pieces::permitted(2), &parts);
    });
}

#[test]
fn closing_counts_every_piece_that_will_ever_be_touched() {
    check_up_to(3, || {
        let closer = |pieces: &Pieces| {
            let claimed = pieces.progress.close();
            while pieces.progress.finished() < claimed {
                thread::yield_now();
            }
            for (piece, done) in pieces.done.iter().enumerate() {
                assert_eq!(done.replace(0), u32::from(piece < claimed));
            }
        };
        together(Pieces::permitted(PIECES), &[closer, Pieces::work, Pieces::work]);
    });
}
