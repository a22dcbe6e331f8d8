//! Back-off for a thread that polls for something that cannot wake it.
//!
//! The thread spins for a while, and then sleeps between polls. It never yields: on a busy core, a
//! yield gives up a whole time slice, which is a hundred times as long as a small transfer.

use std::time::{Duration, Instant};
use std::{hint, thread};

/// The state of one wait.
#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    spin_for: Duration,
    since: Option<Instant>,
}

impl Backoff {
    pub(crate) const fn new(spin_for: Duration) -> Self {
        Self { spin_for, since: None }
    }

    /// Starts the wait again, after some progress.
    pub(crate) const fn reset(&mut self) {
        self.since = None;
    }

    /// Spins once, unless the spin time has run out. Returns whether it spun.
    pub(crate) fn spin(&mut self) -> bool {
        let spins = self.waited() < self.spin_for;
        if spins {
            hint::spin_loop();
        }
        spins
    }

    /// Spins or sleeps until the next poll is due.
    pub(crate) fn pause(&mut self) {
        if !self.spin() {
            thread::sleep(poll_interval(self.waited()));
        }
    }

    fn waited(&mut self) -> Duration {
        self.since.get_or_insert_with(Instant::now).elapsed()
    }
}

/// How long to sleep between polls, given the time already `waited`. The interval lengthens a wait
/// by at most 3%, and a long wait costs under 1% of a core.
pub(crate) fn poll_interval(waited: Duration) -> Duration {
    (waited / 32).clamp(Duration::from_micros(10), Duration::from_millis(1))
}
