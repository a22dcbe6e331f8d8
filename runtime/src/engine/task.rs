//! Wraps a `wharf_core` job with the state that threads need to share it.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wharf_core::Result;
use wharf_core::execute::{Executor, Feed, Flags, Helpers, Job, Monitor, Outcome, Ticket};
use wharf_core::layout::Layout;

use super::staging::Ring;
use super::workers::{Mailboxes, Work};
use crate::os::{Backoff, lock};

/// The owner of something that must outlive a transfer.
pub(crate) type KeepAlive = Arc<dyn Send + Sync>;

/// The workers of one transfer: the first `size` of a pool.
#[derive(Clone)]
pub(crate) struct WorkerGroup {
    pub(super) mailboxes: Arc<Mailboxes<Task>>,
    pub(crate) size: usize,
    pub(super) spin_for: Duration,
}

/// The resources that a task keeps from being reused or freed until the task is retired.
pub(crate) struct TaskResources {
    pub(crate) ring: Option<Arc<Ring>>,
    pub(crate) _source: Option<KeepAlive>,
}

pub(crate) struct Task<L: ?Sized = dyn Layout + Send + Sync> {
    group: WorkerGroup,
    flags: Option<(NonNull<Flags>, Ticket)>,
    /// What hands out the pieces of a streaming job.
    feed: Option<Feed>,
    holdings: Mutex<Option<TaskResources>>,
    pub(crate) job: Job<L>,
}

// SAFETY: the one field that is not `Send` and `Sync` points to flags, which are atomics.
unsafe impl<L: Send + ?Sized> Send for Task<L> {}
// SAFETY: as for `Send`.
unsafe impl<L: Sync + ?Sized> Sync for Task<L> {}

impl Task {
    /// # Safety
    ///
    /// Any ticket was issued by the flags of the ring in `holdings`, and the job will synchronise
    /// through those flags.
    pub(crate) unsafe fn new(
        job: Job<impl Layout + Send + Sync + 'static>,
        group: WorkerGroup,
        ticket: Option<Ticket>,
        holdings: TaskResources,
    ) -> Arc<Self> {
        let flags = holdings.ring.as_deref().and_then(Ring::flags).map(NonNull::from).zip(ticket);
        Arc::new(Task { group, flags, feed: None, holdings: Mutex::new(Some(holdings)), job })
    }

    /// A task that is over when [`stream`](Self::stream) returns, and so holds nothing.
    ///
    /// # Safety
    ///
    /// The feed was made for this job, and only its monitor posts the task.
    pub(crate) unsafe fn streaming(
        job: Job<impl Layout + Send + Sync + 'static>,
        feed: Feed,
        group: WorkerGroup,
    ) -> Arc<Self> {
        Arc::new(Task { group, flags: None, feed: Some(feed), holdings: Mutex::default(), job })
    }

    /// # Safety
    ///
    /// As for [`Feed::run`].
    pub(crate) unsafe fn stream(
        &self,
        executor: &Executor<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Outcome> {
        let feed = self.feed.as_ref().expect("only a streaming task is streamed");
        // SAFETY: the caller's contract is the same.
        unsafe { feed.run(executor, &self.job, monitor) }
    }

    /// Hands the task to its workers, which keep it for as long as it has unclaimed pieces.
    pub(crate) fn post(self: &Arc<Self>) {
        self.group.mailboxes.post(self);
    }

    /// Tells the workers that there is more to do.
    pub(crate) fn wake(&self) {
        self.group.mailboxes.wake(self.group.size);
    }

    /// Packs or unpacks alongside the workers until the first `needed` pieces are finished.
    pub(crate) fn work_until(&self, needed: usize) {
        self.job.work_until(needed, &JobBackoff::new(self.group.spin_for));
    }

    /// Ends the task, finished or not, once the stream has completed it or can never continue. On
    /// return, no thread touches the task's memory any more.
    pub(crate) fn retire(&self) {
        self.release(&mut lock(&self.holdings));
    }

    fn release(&self, holdings: &mut Option<TaskResources>) {
        let Some(_held) = holdings.take() else { return };
        self.job.close(&JobBackoff::new(self.group.spin_for));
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
    fn worker_count(&self) -> usize {
        self.group.size
    }

    fn work(&self, worker: usize) -> bool {
        match (self.flags(), &self.feed) {
            // SAFETY: the caller of `new` promised that the job uses these flags and this ticket.
            (Some((flags, ticket)), _) => unsafe { flags.work(ticket, &self.job) },
            // SAFETY: the caller of `streaming` promised that the feed is the job's, and has begun.
            (_, Some(feed)) => unsafe { feed.work(&self.job, worker + 1) },
            _ => self.job.work(),
        }
    }

    fn has_work(&self) -> bool {
        self.feed.as_ref().map_or_else(|| self.job.has_work(), Feed::has_work)
    }

    fn polled_sequence(&self) -> Option<usize> {
        self.flags.map(|(flags, _)| flags.addr().get())
    }

    fn has_started(&self) -> bool {
        self.flags().is_none_or(|(flags, ticket)| flags.has_started(ticket))
    }

    /// A task with flags is retired by this poll rather than by a callback, which would stall the
    /// stream for as long as the driver's thread takes to wake.
    fn is_over(&self) -> bool {
        let mut holdings = lock(&self.holdings);
        if self.flags().is_some_and(|(flags, ticket)| flags.is_done(ticket, &self.job)) {
            self.release(&mut holdings);
        }
        holdings.is_none()
    }
}

/// The back-off of a thread that waits within a job, for the device or for other threads' pieces.
pub(crate) struct JobBackoff(Cell<Backoff>);

impl JobBackoff {
    pub(crate) const fn new(spin_for: Duration) -> Self {
        Self(Cell::new(Backoff::new(spin_for)))
    }
}

impl Helpers for JobBackoff {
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
