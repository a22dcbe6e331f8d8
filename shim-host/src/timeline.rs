//! One stream's work, and the thread that runs it in order.
//!
//! The thread starts with the first work and sleeps while there is none. Nobody is woken who is not
//! asleep, so a busy stream takes work without a system call. Which streams wait for which is
//! decided in `streams`.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use wharf_core::kernel::Columns;
use wharf_core::layout::{Layout, Leg};
use wharf_core::pack::Stores;
use wharf_core::{Callback, Result, error};

use crate::grid::Grid;
use crate::tabled::Tabled;
use wharf_shim::{lock, with_signals_blocked};

/// One thing for a stream to do. Whoever makes one vouches for its pointers until it has run.
#[derive(Debug)]
pub(crate) enum Work {
    /// Copies blocks. The buffer is empty, or a snapshot of the source that they point into.
    Move(Vec<Grid>, Vec<u8>),
    /// Copies the words that a table leads to.
    Look(Tabled),
    /// Exchanges the blocks of a square matrix with those of its transpose.
    Swap(Vec<Grid>),
    /// Copies a range of a triangle or a band.
    Columns(Columns, Range<usize>),
    Follow(Point),
    Stamp(Arc<OnceLock<Instant>>),
    WriteFlag(*const AtomicU32, u32),
    FollowFlag(*const AtomicU32, u32),
    Call(Callback),
}

// SAFETY: the callers of `Driver`, whose pointers these are, lend them to the device, which here is
// another thread.
unsafe impl Send for Work {}

impl Work {
    fn run(self) {
        match self {
            Self::Move(grids, _snapshot) => {
                // SAFETY: the caller of `copy` or `launch` keeps both sides valid and apart until
                // now, and the snapshot lives to the end of this arm.
                grids.iter().for_each(|grid| unsafe { grid.run() });
            }
            // SAFETY: the caller of `launch` has had the tables filled, and vouches for their words.
            Self::Look(tabled) => unsafe { tabled.run() },
            // SAFETY: the caller of `launch` keeps the matrix valid until now.
            Self::Swap(grids) => grids.iter().for_each(|grid| unsafe { grid.swap() }),
            // SAFETY: as for a move.
            Self::Columns(columns, range) => unsafe {
                columns.move_on_host(Leg::Direct, range, Stores::Cached);
            },
            Self::Follow(point) => point.wait(),
            Self::Stamp(time) => _ = time.get_or_init(Instant::now),
            // SAFETY: the caller of `stream_write_value` keeps the flag until the store has run.
            Self::WriteFlag(flag, value) => unsafe { &*flag }.store(value, Ordering::Release),
            Self::FollowFlag(flag, value) => poll_until(|| {
                // SAFETY: the caller of `stream_wait_value` keeps the flag until the wait has ended.
                unsafe { &*flag }.load(Ordering::Acquire).wrapping_sub(value).cast_signed() >= 0
            }),
            // SAFETY: the caller of `call_back` lets it run once, on any thread, as it does here.
            Self::Call(callback) => unsafe { (callback.run)(callback.data, true) },
        }
    }
}

/// Waits for something that wakes nobody. Each sleep is a fraction of the wait so far, so a short
/// wait ends promptly and a long one costs next to nothing.
fn poll_until(ready: impl Fn() -> bool) {
    const YIELD_FOR: Duration = Duration::from_micros(100);
    const LONGEST_SLEEP: Duration = Duration::from_millis(5);
    let start = Instant::now();
    while !ready() {
        match start.elapsed() {
            waited if waited < YIELD_FOR => thread::yield_now(),
            waited => thread::sleep(LONGEST_SLEEP.min(waited / 8)),
        }
    }
}

/// What a stream's thread shares with those who feed it and wait for it.
#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    /// How much work has run. It changes only under the lock.
    done: AtomicU64,
    /// Signals new work, or the end.
    fed: Condvar,
    /// Signals that `done` has reached `State::awaited`.
    advanced: Condvar,
}

#[derive(Debug, Default)]
struct State {
    queue: VecDeque<Work>,
    /// The earliest count that a sleeper waits for.
    awaited: Option<u64>,
    /// Whether the thread sleeps, and has not been signalled.
    idle: bool,
    closed: bool,
}

impl Shared {
    /// Runs work until the timeline is closed and there is none left.
    fn serve(&self) {
        let mut state = lock(&self.state);
        loop {
            if let Some(work) = state.queue.pop_front() {
                drop(state);
                work.run();
                state = lock(&self.state);
                let done = self.done.fetch_add(1, Ordering::Release) + 1;
                if state.awaited.take_if(|count| *count <= done).is_some() {
                    self.advanced.notify_all();
                }
            } else if state.closed {
                return;
            } else {
                state.idle = true;
                state = self.fed.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }
}

/// A place in a timeline, which is reached when all the work before it has run. It stays good after
/// the timeline is dropped.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    shared: Arc<Shared>,
    count: u64,
}

impl Point {
    pub(crate) fn is_reached(&self) -> bool {
        self.shared.done.load(Ordering::Acquire) >= self.count
    }

    pub(crate) fn wait(&self) {
        let mut state = lock(&self.shared.state);
        while !self.is_reached() {
            state.awaited = Some(state.awaited.map_or(self.count, |other| other.min(self.count)));
            state = self.shared.advanced.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

/// A sequence of work. Dropping it runs what is left, and joins its thread.
#[derive(Debug, Default)]
pub(crate) struct Timeline {
    shared: Arc<Shared>,
    enqueued: u64,
    thread: Option<JoinHandle<()>>,
}

impl Timeline {
    /// Enqueues all of `work`, or none of it if the thread cannot start.
    pub(crate) fn push(&mut self, work: impl Iterator<Item = Work>) -> Result<()> {
        let mut work = work.peekable();
        if work.peek().is_none() {
            return Ok(());
        }
        if self.thread.is_none() {
            let shared = Arc::clone(&self.shared);
            let builder = thread::Builder::new().name("wharf-stream".into());
            let thread = with_signals_blocked(|| builder.spawn(move || shared.serve()));
            let failed = |cause| error!(DriverError, "a stream's thread cannot start: {cause}");
            self.thread = Some(thread.map_err(failed)?);
        }
        let mut state = lock(&self.shared.state);
        state.queue.extend(work.inspect(|_| self.enqueued += 1));
        if std::mem::take(&mut state.idle) {
            drop(state);
            self.shared.fed.notify_one();
        }
        Ok(())
    }

    /// The point after the work so far.
    pub(crate) fn end(&self) -> Point {
        Point { shared: Arc::clone(&self.shared), count: self.enqueued }
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        if let Some(thread) = self.thread.take() {
            lock(&self.shared.state).closed = true;
            self.shared.fed.notify_one();
            // Work does not unwind, and a panic would have been printed already.
            _ = thread.join();
        }
    }
}
