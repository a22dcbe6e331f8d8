//! The lanes of a streaming transfer, and the cancellation of its launch.

use core::sync::atomic::Ordering::SeqCst;

use loom::cell::Cell;
use loom::thread;

use super::{check_up_to, together};
use crate::execute::lanes::Lanes;
use crate::execute::{Board, Helpers};
use crate::sync::fence;

struct Yielding;

impl Helpers for Yielding {
    fn pause(&self, idle_rounds: u32) -> u32 {
        thread::yield_now();
        idle_rounds
    }
}

/// Two lanes, and how often each piece was done.
struct Pieces(Lanes, [Cell<u8>; 3]);

impl Pieces {
    fn new() -> Self {
        Self(Lanes::new(3, 2), [0; 3].map(Cell::new))
    }

    fn drain(&self, thread: usize) {
        let count = |piece: usize| self.1[piece].set(self.1[piece].get() + 1);
        while self.0.work(thread, |_| true, count) {}
    }

    /// Writes the pieces, as their next owner would, and gives their counts.
    fn reuse(&self) -> [u8; 3] {
        self.1.each_ref().map(|cell| cell.replace(0))
    }
}

#[test]
fn each_piece_is_done_once_and_the_caller_sees_them_all() {
    let caller = |pieces: &Pieces| {
        while !pieces.0.is_finished() {
            pieces.drain(0);
            thread::yield_now();
        }
        assert_eq!(pieces.reuse(), [1; 3]);
    };
    check_up_to(3, move || drop(together(Pieces::new(), &[caller, |pieces| pieces.drain(1)])));
}

#[test]
fn no_worker_touches_a_piece_once_the_lanes_are_closed() {
    let caller = |pieces: &Pieces| {
        pieces.0.close(&Yielding);
        pieces.reuse();
    };
    check_up_to(3, move || {
        assert_eq!(together(Pieces::new(), &[caller, |pieces| pieces.drain(1)]).reuse(), [0; 3]);
    });
}

#[test]
fn a_kernel_that_is_left_behind_touches_nothing() {
    let host = |(board, memory): &(Board, Cell<u8>)| {
        if board.cancel(1) {
            memory.set(1);
        }
    };
    // This is `report_in` of the kernel.
    let device = |(board, memory): &(Board, Cell<u8>)| {
        board.started.set(1);
        fence(SeqCst);
        if !board.cancelled.is(1) {
            memory.set(2);
        }
    };
    check_up_to(3, move || drop(together((Board::default(), Cell::new(0)), &[host, device])));
}
