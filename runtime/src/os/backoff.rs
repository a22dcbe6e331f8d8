//! How a thread waits for something that cannot wake it.
//!
//! It spins for a while, and then sleeps between polls. It never yields: on a busy core that gives
//! away a whole time slice, which is a hundred times as long as a small transfer.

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

    /// Spins until the next poll, unless the time for spinning is over. Returns whether it did.
    pub(crate) fn spin(&mut self) -> bool {
        let spins = self.waited() < self.spin_for;
        if spins {
            hint::spin_loop();
        }
        spins
    }

    /// Passes the time until the next poll.
    pub(crate) fn pause(&mut self) {
        if !self.spin() {
            thread::sleep(poll_interval(self.waited()));
        }
    }

    fn waited(&mut self) -> Duration {
        self.since.get_or_insert_with(Instant::now).elapsed()
    }
}

/// How long to sleep between polls, after waiting this long. That makes a wait at most 3% longer,
/// and a long one costs under 1% of a core.
pub(crate) fn poll_interval(waited: Duration) -> Duration {
    (waited / 32).clamp(Duration::from_micros(10), Duration::from_millis(1))
}
