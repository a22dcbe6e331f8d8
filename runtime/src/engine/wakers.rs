//! The thread that wakes a runtime's futures. It starts when a future first has to wait.
//!
//! The thread polls the events of the futures' transfers. A stream callback would stall the stream,
//! and could not run a waker, because a waker may call the driver.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::Waker;
use std::thread::JoinHandle;
use std::time::Instant;

use crate::os::backoff::poll_interval;
use crate::os::{ThreadId, lock, thread_builder, with_signals_blocked};

/// A stream's id, and a transfer's sequence number on that stream.
pub(super) type Position = (u64, u64);

/// Says whether a transfer has ended.
pub(super) type Probe = Box<dyn Fn() -> bool + Send>;

#[derive(Default)]
pub(super) struct Wakers(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: BTreeMap<Position, (Probe, Waker)>,
    thread: Option<JoinHandle<()>>,
    thread_id: Option<ThreadId>,
    closing: bool,
}

impl Wakers {
    /// Wakes `waker` once `has_ended` returns true. Replaces any earlier waker for this transfer.
    pub(super) fn register(&self, position: Position, has_ended: Probe, waker: Waker) {
        let mut state = lock(&self.0.state);
        if state.thread.is_none() {
            let (shared, builder) = (Arc::clone(&self.0), thread_builder("wharf-waker"));
            let spawn = || builder.spawn(move || shared.run());
            state.thread = with_signals_blocked(spawn).ok();
        }
        if state.thread.is_none() {
            drop(state);
            // Without the thread, wake at once, so that the executor busy-polls the future.
            return waker.wake();
        }
        let _earlier = state.waiting.insert(position, (has_ended, waker));
        // Dropping a waker runs the application's code, so release the lock first.
        drop(state);
        self.0.changed.notify_one();
    }

    /// Unregisters a transfer. On return, the waker thread holds no reference to the transfer.
    pub(super) fn cancel(&self, position: Position) {
        let _waiting = lock(&self.0.state).waiting.remove(&position);
    }
}

impl Shared {
    fn run(&self) {
        let (mut state, mut since) = (lock(&self.state), Instant::now());
        state.thread_id = Some(ThreadId::current());
        while !state.closing {
            let ready = state.take_ready();
            if !ready.is_empty() {
                drop(state);
                for waker in ready {
                    // One executor's panic must not leave the other futures asleep.
                    let _ = panic::catch_unwind(AssertUnwindSafe(|| waker.wake()));
                }
                (state, since) = (lock(&self.state), Instant::now());
            } else if state.waiting.is_empty() {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                since = Instant::now();
            } else {
                let waited = self.changed.wait_timeout(state, poll_interval(since.elapsed()));
                let (guard, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
                (state, since) = (guard, if timeout.timed_out() { since } else { Instant::now() });
            }
        }
    }
}

impl State {
    /// Takes the wakers of the transfers that have ended. On each stream, polling stops at the
    /// first transfer that is still running.
    fn take_ready(&mut self) -> Vec<Waker> {
        let (mut ready, mut busy_stream) = (Vec::new(), None);
        self.waiting.retain(|&(stream, _), (has_ended, waker)| {
            let ended = busy_stream != Some(stream) && has_ended();
            match ended {
                true => ready.push(std::mem::replace(waker, Waker::noop().clone())),
                false => busy_stream = Some(stream),
            }
            !ended
        });
        ready
    }
}

impl Drop for Wakers {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.closing = true;
        // A waker may drop the last reference to the runtime, and the thread cannot join itself.
        let is_other = state.thread_id != Some(ThreadId::current());
        let thread = state.thread.take().filter(|_| is_other);
        drop(state);
        self.0.changed.notify_one();
        // The thread catches every panic, so it has nothing to report.
        let _ = thread.map(JoinHandle::join);
    }
}
