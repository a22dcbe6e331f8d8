//! A job of the core, with what it takes to share it among threads.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use wharf_core::execute::{Flags, Helpers, Job, Ticket};
use wharf_core::layout::Layout;

use super::workers::{Board, Work};
use super::{Gpu, Lease, Runtime};
use crate::os::cpus::Cpus;
use crate::os::{self, lock};

/// The workers of one transfer.
#[derive(Clone)]
pub(crate) struct Team {
    board: Arc<Board<Task>>,
    size: usize,
    cpus: Option<Arc<Cpus>>,
}

impl Team {
    /// Starts workers until there are `wanted`, or no more can be had.
    pub(crate) fn hire(runtime: &Runtime, gpu: &Gpu, wanted: usize) -> Self {
        let (board, size) = runtime.workers.hire(wanted, &runtime.log);
        Self { board, size, cpus: gpu.cpus(runtime.settings.threads).cloned() }
    }

    pub(crate) const fn is_empty(&self) -> bool {
        self.size == 0
    }
}

impl Helpers for Team {
    fn wake(&self) {
        self.board.wake(self.size);
    }

    fn pause(&self, idle_rounds: u32) -> u32 {
        os::pause(idle_rounds)
    }
}

/// The owner of a source that is Wharf's own.
pub(crate) type KeepAlive = Arc<dyn Send + Sync>;

/// What a task keeps from being reused or freed until it is retired.
struct Holdings {
    _ring: Option<Arc<Lease>>,
    _source: Option<KeepAlive>,
}

pub(crate) struct Task<S: ?Sized = dyn Layout + Send + Sync> {
    pub(crate) team: Team,
    flags: Option<(NonNull<Flags>, Ticket)>,
    holdings: Mutex<Option<Holdings>>,
    pub(crate) job: Job<S>,
}

// SAFETY: the one field that is not `Send` and `Sync` points to flags, which are atomics.
unsafe impl<S: Send + ?Sized> Send for Task<S> {}
// SAFETY: as for `Send`.
unsafe impl<S: Sync + ?Sized> Sync for Task<S> {}

impl Task {
    /// A task that holds on to a ring and a source, if it has them.
    ///
    /// # Safety
    ///
    /// If there is a ticket, it is from that ring's flags, and the job will run by them.
    pub(crate) unsafe fn new<S: Layout + Send + Sync + 'static>(
        job: Job<S>,
        team: Team,
        ticket: Option<Ticket>,
        ring: Option<Arc<Lease>>,
        source: Option<KeepAlive>,
    ) -> Arc<Self> {
        let flags = ring.as_ref().and_then(|ring| ring.flags()).map(NonNull::from).zip(ticket);
        let holdings = Holdings { _ring: ring, _source: source };
        Arc::new(Task { team, flags, holdings: Mutex::new(Some(holdings)), job })
    }

    /// Hands the task to its workers, which keep it for as long as it has pieces to take up.
    pub(crate) fn post(self: &Arc<Self>) {
        self.team.board.post(self);
    }

    /// Ends the task, finished or not. The stream has passed it, or never will go on. On return no
    /// thread touches its memory any more.
    pub(crate) fn retire(&self) {
        self.let_go(&mut lock(&self.holdings));
    }

    fn let_go(&self, holdings: &mut Option<Holdings>) {
        let Some(_held) = holdings.take() else { return };
        self.job.close(&self.team);
        if let Some((flags, ticket)) = self.flags {
            // SAFETY: the flags are those of the ring that is still held.
            unsafe { flags.as_ref() }.settle(ticket);
        }
    }
}

impl Work for Task {
    fn team_size(&self) -> usize {
        self.team.size
    }

    fn cpus(&self) -> Option<&Arc<Cpus>> {
        self.team.cpus.as_ref()
    }

    fn work(&self) -> bool {
        match self.flags {
            // SAFETY: flags outlive the workers, and `new` was promised the rest.
            Some((flags, ticket)) => unsafe { flags.as_ref().work(ticket, &self.job) },
            None => self.job.work(),
        }
    }

    fn has_work(&self) -> bool {
        self.job.has_work()
    }

    fn needs_polling(&self) -> bool {
        self.flags.is_some()
    }

    /// A task with flags ends this way and not by a callback, which would hold its stream up for
    /// as long as the driver's thread takes to wake.
    fn is_over(&self) -> bool {
        let mut holdings = lock(&self.holdings);
        let done = |(flags, ticket): (NonNull<Flags>, _)| {
            // SAFETY: while there are holdings, the flags are those of the ring among them.
            unsafe { flags.as_ref() }.is_done(ticket, &self.job)
        };
        if holdings.is_some() && self.flags.is_some_and(done) {
            self.let_go(&mut holdings);
        }
        holdings.is_none()
    }
}
