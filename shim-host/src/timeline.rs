//! One stream's work, and the thread that runs it in order.
//!
//! The thread starts with the first work and sleeps while there is none. Only a sleeping thread is
//! signalled, so enqueuing on a busy stream makes no system call. `streams` decides which streams
//! wait for which.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use wharf_core::cast::CastArguments;
use wharf_core::kernel::Columns;
use wharf_core::layout::{Layout, Leg};
use wharf_core::pack::Stores;
use wharf_core::{Callback, Result, error};
use wharf_shim::{lock, thread_builder, with_signals_blocked};

use crate::batch::BatchLaunch;
use crate::strided::StridedCopy;

/// One command of a stream. Its creator keeps its pointers valid until it has run.
#[derive(Debug)]
pub(crate) enum Command {
    /// Copies blocks. The buffer is empty, or a snapshot of the source that the copies point into.
    Copy(Vec<StridedCopy>, Vec<u8>),
    /// Copies the words that a batch's table addresses.
    Batch(BatchLaunch),
    /// Exchanges the blocks of a square matrix with those of its transpose.
    Swap(Vec<StridedCopy>),
    /// Copies a range of a triangle or a band.
    Columns(Columns, Range<usize>),
    /// Converts a range of a cast's elements.
    Cast(Box<CastArguments>),
    Wait(SyncPoint),
    Timestamp(Arc<OnceLock<Instant>>),
    WriteValue(*const AtomicU32, u32),
    WaitValue(*const AtomicU32, u32),
    Callback(Callback),
}

// SAFETY: the callers of `Driver` lend these pointers to the device, which here is another thread.
unsafe impl Send for Command {}

impl Command {
    fn run(self) {
        match self {
            Self::Copy(copies, _snapshot) => {
                // SAFETY: the caller of `copy` or `launch` keeps both sides valid and apart until
                // now, and the snapshot lives to the end of this arm.
                copies.iter().for_each(|strided| unsafe { strided.run() });
            }
            // SAFETY: the caller of `launch` has had the tables filled, and vouches for their words.
            Self::Batch(batch) => unsafe { batch.run() },
            // SAFETY: the caller of `launch` keeps the matrix valid until now.
            Self::Swap(copies) => copies.iter().for_each(|strided| unsafe { strided.swap() }),
            // SAFETY: as for a copy.
            Self::Columns(columns, range) => unsafe {
                columns.move_on_host(Leg::Direct, range, Stores::Cached);
            },
            // SAFETY: as for a copy.
            Self::Cast(cast) => unsafe { cast.emulate() },
            Self::Wait(point) => point.wait(),
            Self::Timestamp(time) => _ = time.get_or_init(Instant::now),
            // SAFETY: the caller of `stream_write_value` keeps the flag until the store has run.
            Self::WriteValue(flag, value) => unsafe { &*flag }.store(value, Ordering::Release),
            Self::WaitValue(flag, value) => poll_until(|| {
                // SAFETY: the caller of `stream_wait_value` keeps the flag until the wait has ended.
                unsafe { &*flag }.load(Ordering::Acquire).wrapping_sub(value).cast_signed() >= 0
            }),
            // SAFETY: the caller of `call_back` lets it run once, on any thread, as it does here.
            Self::Callback(callback) => unsafe { (callback.run)(callback.data, true) },
        }
    }
}

/// Polls a condition that nothing signals. Each sleep is a fraction of the wait so far, so a short
/// wait ends promptly and a long one uses almost no processor time.
fn poll_until(ready: impl Fn() -> bool) {
    const SHORTEST_SLEEP: Duration = Duration::from_micros(1);
    const LONGEST_SLEEP: Duration = Duration::from_millis(5);
    let start = Instant::now();
    while !ready() {
        thread::sleep((start.elapsed() / 8).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
    }
}

/// What a stream's thread shares with the threads that enqueue its work or wait for it.
#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    /// The number of commands that have run. It changes only under the lock.
    done: AtomicU64,
    /// Signals new work, or that the timeline is closed.
    work_ready: Condvar,
    /// Signals that `done` has reached `State::awaited`.
    progress: Condvar,
}

#[derive(Debug, Default)]
struct State {
    queue: VecDeque<Command>,
    /// The lowest value of `done` that a sleeping thread waits for.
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
                    self.progress.notify_all();
                }
            } else if state.closed {
                return;
            } else {
                state.idle = true;
                state = self.work_ready.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }
}

/// A place in a timeline, which is reached when all the work before it has run. It stays valid
/// after the timeline is dropped.
#[derive(Clone, Debug)]
pub(crate) struct SyncPoint {
    shared: Arc<Shared>,
    count: u64,
}

impl SyncPoint {
    pub(crate) fn is_reached(&self) -> bool {
        self.shared.done.load(Ordering::Acquire) >= self.count
    }

    pub(crate) fn wait(&self) {
        let mut state = lock(&self.shared.state);
        while !self.is_reached() {
            state.awaited = Some(state.awaited.map_or(self.count, |other| other.min(self.count)));
            state = self.shared.progress.wait(state).unwrap_or_else(PoisonError::into_inner);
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
    pub(crate) fn push(&mut self, work: impl Iterator<Item = Command>) -> Result<()> {
        let mut work = work.peekable();
        if work.peek().is_none() {
            return Ok(());
        }
        if self.thread.is_none() {
            let shared = Arc::clone(&self.shared);
            let builder = thread_builder("wharf-stream");
            let thread = with_signals_blocked(|| builder.spawn(move || shared.serve()));
            let failed = |cause| error!(MemoryError, "a stream's thread cannot start: {cause}");
            self.thread = Some(thread.map_err(failed)?);
        }
        let mut state = lock(&self.shared.state);
        state.queue.extend(work.inspect(|_| self.enqueued += 1));
        if std::mem::take(&mut state.idle) {
            drop(state);
            self.shared.work_ready.notify_one();
        }
        Ok(())
    }

    /// The sync point after the work so far.
    pub(crate) fn end(&self) -> SyncPoint {
        SyncPoint { shared: Arc::clone(&self.shared), count: self.enqueued }
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        if let Some(thread) = self.thread.take() {
            lock(&self.shared.state).closed = true;
            self.shared.work_ready.notify_one();
            // Work does not unwind, and a panic would have been printed already.
            _ = thread.join();
        }
    }
}
