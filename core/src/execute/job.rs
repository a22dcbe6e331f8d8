//! The processor's part of a transfer, which any number of threads can share.

use super::Helpers;
use crate::execute::progress::Progress;
use crate::layout::{Layout, Leg};
use crate::plan::{Flow, Plan, Staging};

/// A transfer that passes through the processor. It owns its whole description.
///
/// Threads call [`work`](Self::work), and touch memory only. They start once they are told, by
/// [`device_reached`](Self::device_reached), that the stream has got to the transfer.
#[derive(Debug)]
pub struct Job<S: ?Sized> {
    pub(super) plan: Plan,
    pub(super) staging: Staging,
    progress: Progress,
    pub(super) layout: S,
}

// SAFETY: `Job::new` lends the job the memory behind its pointer, and the ring gives each piece of
// that to one thread at a time.
unsafe impl<S: Send + ?Sized> Send for Job<S> {}
// SAFETY: as for `Send`.
unsafe impl<S: Sync + ?Sized> Sync for Job<S> {}

impl<S> Job<S> {
    /// A job that nobody can work on yet.
    ///
    /// # Safety
    ///
    /// The plan was made for this layout. From the first `device_reached` until the job is finished
    /// or [`close`](Self::close) returns, the layout's memory and the schedule's bytes at `staging`
    /// are valid and the job's alone.
    pub unsafe fn new(layout: S, plan: Plan, staging: Staging) -> Self {
        Self { plan, staging, progress: Progress::new(), layout }
    }
}

impl<S: Layout + ?Sized> Job<S> {
    /// The job's plan.
    pub const fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The pieces that the processor may work on once the device has moved the first `moved`.
    pub(super) fn permitted_after(&self, moved: usize) -> usize {
        let schedule = &self.plan.schedule;
        match self.plan.flow {
            Flow::Upload => schedule.pieces().min(moved + schedule.window()),
            Flow::Download => moved,
            Flow::HostOnly | Flow::DeviceOnly => schedule.pieces(),
        }
    }

    /// The pieces that the processor must have finished before the device moves those up to `end`.
    pub(super) fn needed_before(&self, end: usize) -> usize {
        match self.plan.flow {
            Flow::Upload => end,
            _ => end.saturating_sub(self.plan.schedule.window()),
        }
    }

    /// Tells the job that the stream has reached it, and has moved its first `moved` pieces.
    ///
    /// # Safety
    ///
    /// That is so, and this thread can see what the device wrote.
    pub unsafe fn device_reached(&self, moved: usize) {
        self.progress.permit(self.permitted_after(moved));
    }

    /// Packs or unpacks one piece, if any is ready, and says whether it did.
    pub fn work(&self) -> bool {
        let Some(piece) = self.progress.claim() else { return false };
        // SAFETY: the piece is permitted, so the stream has reached the job and the device is done
        // with its place in the ring. It is claimed, so no other thread has it.
        unsafe { self.move_piece(piece) };
        self.progress.finish(piece);
        true
    }

    /// Packs or unpacks a piece.
    ///
    /// # Safety
    ///
    /// The job may start, and the piece and its place in the ring are this thread's alone.
    pub(super) unsafe fn move_piece(&self, piece: usize) {
        let schedule = &self.plan.schedule;
        let place = self.staging.ring.wrapping_add(schedule.ring_offset(piece));
        let leg = match self.plan.flow {
            Flow::Upload => Leg::Pack(place),
            Flow::Download => Leg::Unpack(place),
            Flow::HostOnly | Flow::DeviceOnly => Leg::Direct,
        };
        // SAFETY: the caller vouches for the piece, and `new` for the memory.
        unsafe { self.layout.move_on_host(leg, schedule.bytes(piece..piece + 1), self.plan.stores) }
    }

    /// How many pieces from the first on are finished.
    pub fn finished(&self) -> usize {
        self.progress.finished()
    }

    /// Whether any piece is still unclaimed, be it ready or not.
    pub fn has_work(&self) -> bool {
        self.progress.has_unclaimed(self.plan.schedule.pieces())
    }

    /// Works along with the helpers until the first `needed` pieces, which are permitted, are
    /// finished, or the job is closed.
    pub fn work_until(&self, needed: usize, helpers: &dyn Helpers) {
        let mut idle_rounds = 0;
        while self.finished() < needed {
            if self.work() {
                idle_rounds = 0;
            } else if self.has_work() {
                idle_rounds = helpers.pause(idle_rounds);
            } else {
                return self.close(helpers);
            }
        }
    }

    /// Ends the job where it stands. On return, no thread touches its memory any more.
    pub fn close(&self, helpers: &dyn Helpers) {
        let (claimed, mut idle_rounds) = (self.progress.close(), 0);
        while self.finished() < claimed {
            idle_rounds = helpers.pause(idle_rounds);
        }
    }
}
