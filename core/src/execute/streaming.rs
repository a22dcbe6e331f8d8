//! The streaming route: one kernel moves the whole payload while threads pack or unpack it.
//!
//! The two sides hand each other the ring's slots, of one piece each, through flags on a [`Board`]
//! in pinned memory. `kernels/src/stream.h` is the device's side. Neither side can hang the other:
//!
//! - A thread claims a piece only when the piece is ready, and so never waits while it holds one.
//! - The kernel polls a bounded number of times, and then *stops* the launch.
//! - The host cancels a launch whose kernel is late. The kernel writes `started` and then reads
//!   `cancelled`, and the host does the reverse, with a fence between. So either the host sees that
//!   it must stay until the kernel ends, or the kernel sees that it must not touch the caller's memory.
//!
//! After a stop or a cancellation, the caller does the whole transfer again by another route.

use core::mem::ManuallyDrop;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::flags::device_fence;
use super::lanes::Lanes;
use super::{Executor, Helpers, Job};
use crate::layout::Layout;
use crate::plan::Flow;
use crate::sync::{AtomicU32, fence};
use crate::{Result, error};

/// The idle rounds between two checks that the device still runs. Each check is a driver call.
const ROUNDS_PER_CHECK: u32 = 256;

/// A flag on a cache line of its own.
#[derive(Debug, Default)]
#[repr(C, align(128))]
pub(crate) struct Flag(AtomicU32);

impl Flag {
    pub(crate) fn is(&self, value: u32) -> bool {
        self.get() == value
    }

    fn get(&self) -> u32 {
        let value = self.0.load(Acquire);
        device_fence();
        value
    }

    pub(crate) fn set(&self, value: u32) {
        device_fence();
        self.0.store(value, Release);
    }
}

/// The flags of one device's streaming launches, which come one at a time. All zeros is their
/// state before the first.
///
/// Each launch takes the next range of numbers. Its first number names the launch, and each piece
/// has one number for when its slot is filled and one for when it is emptied.
#[derive(Debug)]
#[repr(C)]
pub struct Board {
    /// The latest launch whose blocks have all started.
    pub(crate) started: Flag,
    /// The latest launch that the host has cancelled.
    pub(crate) cancelled: Flag,
    /// The latest launch whose blocks have all finished, plus 1 if it was stopped.
    ended: Flag,
    slots: [Flag; Self::MAX_SLOTS],
    /// The latest launch, and the last number that was taken. Only the host uses these.
    launched: AtomicU32,
    taken: AtomicU32,
}

impl Default for Board {
    fn default() -> Self {
        let [started, cancelled, ended] = Default::default();
        let (slots, [launched, taken]) =
            (core::array::from_fn(|_| Flag::default()), Default::default());
        Self { started, cancelled, ended, slots, launched, taken }
    }
}

impl Board {
    /// The most slots in a ring that is streamed. It must match `kernels/src/copy.h`.
    pub const MAX_SLOTS: usize = if cfg!(all(test, loom)) { 2 } else { 512 };

    /// Whether the last launch has ended. A cancelled kernel may wait long for a multiprocessor.
    pub fn is_free(&self) -> bool {
        self.outcome(self.launched.load(Relaxed)).is_some()
    }

    /// How the kernel of the latest launch ended, if it has.
    fn outcome(&self, number: u32) -> Option<Outcome> {
        match self.ended.get().wrapping_sub(number) {
            0 => Some(Outcome::Done),
            1 => Some(Outcome::Stopped),
            _ => None,
        }
    }

    /// Tries to cancel a launch, and returns whether its kernel is sure to see that.
    pub(crate) fn cancel(&self, number: u32) -> bool {
        self.cancelled.set(number);
        fence(SeqCst);
        device_fence();
        !self.started.is(number)
    }

    /// Takes the numbers for a launch. Before they wrap, the flags are cleared, since an old value
    /// could otherwise be taken for a new one.
    fn take_numbers(&self, pieces: usize) -> u32 {
        let count = 2 * pieces as u32;
        if self.taken.load(Relaxed).checked_add(count).is_none() {
            let flags =
                [&self.started, &self.cancelled, &self.ended].into_iter().chain(&self.slots);
            let counts = flags.map(|flag| &flag.0).chain([&self.launched, &self.taken]);
            counts.for_each(|count| count.store(0, Relaxed));
        }
        let taken = self.taken.load(Relaxed);
        self.taken.store(taken + count, Relaxed);
        taken + 1
    }
}

/// What the caller of a streaming transfer knows and the core does not.
pub trait Monitor: Helpers {
    /// Starts the clock and gives the job to the helpers, once the kernel is launched.
    fn note_launch(&self);

    /// Whether the kernel has had the time to start that the plan allows.
    fn is_late(&self) -> bool;

    /// Returns an error if the device has failed. It never waits.
    fn check_device(&self) -> Result<()>;
}

/// How a streaming launch ended. Either way, nothing touches the caller's memory any more, though a
/// cancelled kernel may yet read the ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// The destination holds the payload.
    Done,
    /// The launch was stopped or cancelled, and may have written any part of the destination.
    Stopped,
}

/// The host's side of one launch, which any number of threads can share.
#[derive(Debug)]
pub struct Feed {
    board: *const Board,
    number: u32,
    lanes: Lanes,
}

// SAFETY: the pointer is to atomics, which `new` was promised outlive the feed.
unsafe impl Send for Feed {}
// SAFETY: as for `Send`.
unsafe impl Sync for Feed {}

impl Feed {
    /// Prepares the launch of a job whose route is streaming.
    ///
    /// # Safety
    ///
    /// The board is in pinned memory, and stays there until the feed's last use and until the kernel
    /// has ended. It is free, and no other feed is made from it until this one has run.
    pub unsafe fn new<S: ?Sized>(board: &Board, job: &Job<S>) -> Self {
        let pieces = job.plan.schedule.pieces();
        let lanes = Lanes::new(pieces, job.plan.workers + 1);
        Self { board, number: board.take_numbers(pieces), lanes }
    }

    fn board(&self) -> &Board {
        // SAFETY: `new` was promised that the board outlives the feed's uses.
        unsafe { &*self.board }
    }

    /// Packs or unpacks one piece, if any is ready, and says whether it did. The caller of
    /// [`run`](Self::run) is thread 0, and the workers follow.
    ///
    /// # Safety
    ///
    /// The feed was made for this job, and `run` has woken its helpers.
    pub unsafe fn work<S: Layout + ?Sized>(&self, job: &Job<S>, thread: usize) -> bool {
        let (slots, uploads) = (job.plan.schedule.window(), job.plan.flow == Flow::Upload);
        let flag = |piece: usize| &self.board().slots[piece % slots];
        let filled = |piece: usize| self.number + 2 * piece as u32;
        let is_ready = |piece: usize| match (uploads, piece.checked_sub(slots)) {
            (true, earlier) => earlier.is_none_or(|earlier| flag(piece).is(filled(earlier) + 1)),
            (false, _) => flag(piece).is(filled(piece)),
        };
        self.lanes.work(thread, is_ready, |piece| {
            // SAFETY: the piece is claimed, and its slot's flag says that the device is done with it.
            unsafe { job.move_piece(piece) };
            // A slot that is not needed again gets no mark. The kernel would not wait for one, so it
            // could arrive during the next launch.
            if uploads || piece + slots < job.plan.schedule.pieces() {
                flag(piece).set(filled(piece) + u32::from(!uploads));
            }
        })
    }

    /// Whether any piece is still unclaimed, be it ready or not.
    pub fn has_work(&self) -> bool {
        self.lanes.has_unclaimed()
    }

    /// Launches the kernel. It takes some microseconds to start, in which the caller can move the feed
    /// and the job to where the helpers reach them. An error leaves nothing in flight.
    ///
    /// # Safety
    ///
    /// The feed was made for this job, and has not been launched. If this call succeeds,
    /// [`run`](Self::run) follows. The job was planned for the executor's device, and its memory is
    /// valid and the job's alone until `run` returns. The executor's stream is live and
    /// has no other work, and all work that the transfer follows is done.
    pub unsafe fn launch<S: Layout + ?Sized>(
        &self,
        executor: &Executor<'_>,
        job: &Job<S>,
    ) -> Result<()> {
        let board = ptr::from_ref(self.board()).expose_provenance();
        let step = job.plan.streaming_step(&job.layout, job.staging.ring, board, self.number);
        let step = step.ok_or_else(|| error!(InternalError, "the layout cannot be streamed"))?;
        // SAFETY: the caller vouches for the stream and the memory, and `new` for the board.
        unsafe { executor.submit(&step, None) }?;
        self.board().launched.store(self.number, Relaxed);
        Ok(())
    }

    /// Works along with the helpers until the transfer ends or is stopped. An error leaves nothing in
    /// flight either.
    ///
    /// # Safety
    ///
    /// [`launch`](Self::launch) has succeeded with this executor and this job, which may have moved
    /// since. This is the one call that follows it.
    pub unsafe fn run<S: Layout + ?Sized>(
        &self,
        executor: &Executor<'_>,
        job: &Job<S>,
        monitor: &dyn Monitor,
    ) -> Result<Outcome> {
        let launch = Launched { feed: self, executor, monitor };
        monitor.note_launch();
        monitor.wake();
        // SAFETY: the caller's contract is the same.
        let outcome = unsafe { self.work_to_the_end(job, monitor) };

        let launch = ManuallyDrop::new(launch);
        match outcome {
            Ok(Outcome::Done) => outcome,
            // The kernel is cancelled, and may wait long for a multiprocessor.
            Ok(Outcome::Stopped) if !self.board().is_free() => {
                self.lanes.close(monitor);
                outcome
            }
            _ => {
                let ended = launch.end();
                outcome.and_then(|outcome| ended.map(|()| outcome))
            }
        }
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run), which has woken the helpers.
    unsafe fn work_to_the_end<S: Layout + ?Sized>(
        &self,
        job: &Job<S>,
        monitor: &dyn Monitor,
    ) -> Result<Outcome> {
        let (board, number) = (self.board(), self.number);
        let (mut awaits_start, mut idle_rounds) = (true, 0);
        loop {
            if awaits_start && monitor.is_late() {
                if !board.started.is(number) && board.cancel(number) {
                    return Ok(Outcome::Stopped);
                }
                awaits_start = false;
            }
            // SAFETY: the feed is this job's, and the helpers are woken.
            if unsafe { self.work(job, 0) } {
                if idle_rounds > ROUNDS_PER_CHECK {
                    monitor.wake();
                }
                idle_rounds = 0;
                continue;
            }
            if idle_rounds % ROUNDS_PER_CHECK == ROUNDS_PER_CHECK - 1 {
                monitor.check_device()?;
            }
            match board.outcome(number) {
                Some(Outcome::Done) if !self.lanes.is_finished() => {}
                Some(outcome) => return Ok(outcome),
                None => {}
            }
            idle_rounds = monitor.pause(idle_rounds);
        }
    }
}

/// A launch on a live stream. If a panic drops it, it ends the launch.
struct Launched<'a> {
    feed: &'a Feed,
    executor: &'a Executor<'a>,
    monitor: &'a dyn Monitor,
}

impl Launched<'_> {
    /// Stops the threads, and waits for the kernel. One that has started ends when its polls run out.
    fn end(&self) -> Result<()> {
        self.feed.lanes.close(self.monitor);
        self.feed.board().cancel(self.feed.number);
        // SAFETY: `Feed::launch` was promised that the stream is live.
        unsafe { self.executor.driver.wait_stream(self.executor.stream) }
    }
}

impl Drop for Launched<'_> {
    fn drop(&mut self) {
        // A wait that fails means that the device has stopped.
        let _ = self.end();
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn no_flag_keeps_a_value_from_before_the_numbers_wrap() {
        let board = Board::default();
        assert_eq!([board.take_numbers(3), board.take_numbers(1)], [1, 7]);
        board.taken.store(u32::MAX - 4, Relaxed);
        board.slots[9].set(1);
        board.cancelled.set(1);
        assert_eq!(board.take_numbers(2), u32::MAX - 3);
        assert!(board.slots[9].is(1));
        assert_eq!(board.take_numbers(1), 1);
        assert!(board.slots[9].is(0) && board.cancelled.is(0) && board.is_free());
    }
}
