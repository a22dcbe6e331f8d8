//! A job of the core, with what it takes to share it among threads.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wharf_core::execute::{Flags, Helpers, Job, Ticket};
use wharf_core::layout::Layout;

use super::staging::Ring;
use super::workers::{Mailboxes, Work};
use crate::os::{Backoff, lock};

/// The owner of something that must outlive a transfer.
pub(crate) type KeepAlive = Arc<dyn Send + Sync>;

/// The workers of one transfer: the first `size` of a pool.
#[derive(Clone)]
pub(crate) struct Team {
    pub(super) mailboxes: Arc<Mailboxes<Task>>,
    pub(crate) size: usize,
    pub(super) spin_for: Duration,
}

/// What a task keeps from being reused or freed until it is retired.
pub(crate) struct Holdings {
    pub(crate) ring: Option<Arc<Ring>>,
    pub(crate) _source: Option<KeepAlive>,
}

pub(crate) struct Task<L: ?Sized = dyn Layout + Send + Sync> {
    team: Team,
    flags: Option<(NonNull<Flags>, Ticket)>,
    holdings: Mutex<Option<Holdings>>,
    pub(crate) job: Job<L>,
}

// SAFETY: the one field that is not `Send` and `Sync` points to flags, which are atomics.
unsafe impl<L: Send + ?Sized> Send for Task<L> {}
// SAFETY: as for `Send`.
unsafe impl<L: Sync + ?Sized> Sync for Task<L> {}

impl Task {
    /// # Safety
    ///
    /// If there is a ticket, it is from the flags of the held ring, and the job will run by them.
    pub(crate) unsafe fn new(
        job: Job<impl Layout + Send + Sync + 'static>,
        team: Team,
        ticket: Option<Ticket>,
        holdings: Holdings,
    ) -> Arc<Self> {
        let flags = holdings.ring.as_deref().and_then(Ring::flags).map(NonNull::from).zip(ticket);
        Arc::new(Task { team, flags, holdings: Mutex::new(Some(holdings)), job })
    }

    /// Hands the task to its workers, which keep it for as long as it has unclaimed pieces.
    pub(crate) fn post(self: &Arc<Self>) {
        self.team.mailboxes.post(self);
    }

    /// Tells the workers that there is more to do.
    pub(crate) fn wake(&self) {
        self.team.mailboxes.wake(self.team.size);
    }

    /// Works along with the team until the first `needed` pieces are finished.
    pub(crate) fn work_until(&self, needed: usize) {
        self.job.work_until(needed, &Waiting::new(self.team.spin_for));
    }

    /// Ends the task, finished or not. The stream has passed it, or will never go on. On return no
    /// thread touches its memory any more.
    pub(crate) fn retire(&self) {
        self.release(&mut lock(&self.holdings));
    }

    fn release(&self, holdings: &mut Option<Holdings>) {
        let Some(_held) = holdings.take() else { return };
        self.job.close(&Waiting::new(self.team.spin_for));
        if let Some((flags, ticket)) = self.flags() {
            flags.settle(ticket);
        }
    }

    fn flags(&self) -> Option<(&Flags, Ticket)> {
        // SAFETY: a ring's flags outlive the workers, and every stream.
        self.flags.map(|(flags, ticket)| (unsafe { flags.as_ref() }, ticket))
    }
}

impl Work for Task {
    fn team_size(&self) -> usize {
        self.team.size
    }

    fn work(&self) -> bool {
        match self.flags() {
            // SAFETY: `new` was promised that the job runs by these flags and this ticket.
            Some((flags, ticket)) => unsafe { flags.work(ticket, &self.job) },
            None => self.job.work(),
        }
    }

    fn has_work(&self) -> bool {
        self.job.has_work()
    }

    fn polled_sequence(&self) -> Option<usize> {
        self.flags.map(|(flags, _)| flags.addr().get())
    }

    fn has_started(&self) -> bool {
        self.flags().is_none_or(|(flags, ticket)| flags.has_started(ticket))
    }

    /// A task with flags ends this way and not by a callback, which would hold its stream up for
    /// as long as the driver's thread takes to wake.
    fn is_over(&self) -> bool {
        let mut holdings = lock(&self.holdings);
        if self.flags().is_some_and(|(flags, ticket)| flags.is_done(ticket, &self.job)) {
            self.release(&mut holdings);
        }
        holdings.is_none()
    }
}

/// How a thread waits within a job, for the device or for the pieces of other threads.
pub(crate) struct Waiting(Cell<Backoff>);

impl Waiting {
    pub(crate) const fn new(spin_for: Duration) -> Self {
        Self(Cell::new(Backoff::new(spin_for)))
    }
}

impl Helpers for Waiting {
    fn pause(&self, idle_rounds: u32) -> u32 {
        let mut backoff = self.0.get();
        if idle_rounds == 0 {
            backoff.reset();
        }
        backoff.pause();
        self.0.set(backoff);
        idle_rounds.saturating_add(1)
    }
}
