//! Whether spinning and waking pay at the moment. These are hints, and order no memory.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::os::scheduler;

/// How often a worker asks the system whether the cores are contended.
const LOAD_INTERVAL: Duration = Duration::from_millis(10);
/// How long the cores count as contended after a worker was taken off its own.
const PREEMPTION_MEMORY: Duration = Duration::from_millis(100);

/// The times are nanoseconds since `origin`.
pub(super) struct Activity {
    origin: Instant,
    /// Until when a call counts as following the last one closely.
    burst_until: AtomicU64,
    contended_until: AtomicU64,
    next_load_check: AtomicU64,
}

impl Activity {
    pub(super) fn new() -> Self {
        let [burst_until, contended_until, next_load_check] = [0; 3].map(AtomicU64::new);
        Self { origin: Instant::now(), burst_until, contended_until, next_load_check }
    }

    fn time_in(&self, duration: Duration) -> u64 {
        (self.origin.elapsed() + duration).as_nanos() as u64
    }

    fn is_before(&self, time: &AtomicU64) -> bool {
        self.time_in(Duration::ZERO) < time.load(Relaxed)
    }

    /// Notes a call that found the workers asleep. Returns whether it came within `gap` of the last.
    pub(super) fn note_call(&self, gap: Duration) -> bool {
        let follows = self.is_before(&self.burst_until);
        self.burst_until.store(self.time_in(gap), Relaxed);
        follows
    }

    /// Whether other threads want the workers' cores.
    pub(super) fn is_contended(&self) -> bool {
        self.is_before(&self.contended_until)
    }

    /// Notes that a spinning worker lost its core for a time slice.
    pub(super) fn note_preemption(&self) {
        self.contended_until.fetch_max(self.time_in(PREEMPTION_MEMORY), Relaxed);
    }

    /// Asks the system about its load, unless that was done lately. It takes some microseconds.
    pub(super) fn check_load(&self) {
        if !self.is_before(&self.next_load_check) {
            self.next_load_check.store(self.time_in(LOAD_INTERVAL), Relaxed);
            if scheduler::is_oversubscribed() {
                self.contended_until.fetch_max(self.time_in(2 * LOAD_INTERVAL), Relaxed);
            }
        }
    }
}
