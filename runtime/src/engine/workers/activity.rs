//! Tracks whether spinning, and waking workers, are currently worthwhile. The values are hints, and
//! impose no memory ordering.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::os::cpus::Cpus;
use crate::os::scheduler;

/// How often a worker asks the system whether the cores are contended.
const LOAD_INTERVAL: Duration = Duration::from_millis(10);
/// How long the cores count as contended once workers lose their cores again and again. Finding out
/// anew may stall a transfer for a scheduler's tick, so this is many ticks long.
const PREEMPTION_MEMORY: Duration = Duration::from_millis(100);

/// The times are nanoseconds since `origin`.
pub(super) struct Activity {
    origin: Instant,
    /// A call before this time counts as part of the same burst as the previous call.
    burst_until: AtomicU64,
    contended_until: AtomicU64,
    next_load_check: AtomicU64,
    /// The processor of the thread that last woke a worker for its transfer.
    caller_cpu: AtomicUsize,
}

impl Activity {
    pub(super) fn new() -> Self {
        let [burst_until, contended_until, next_load_check] = [0; 3].map(AtomicU64::new);
        Self {
            origin: Instant::now(),
            burst_until,
            contended_until,
            next_load_check,
            caller_cpu: usize::MAX.into(),
        }
    }

    fn time_in(&self, duration: Duration) -> u64 {
        (self.origin.elapsed() + duration).as_nanos() as u64
    }

    fn is_before(&self, time: &AtomicU64) -> bool {
        self.time_in(Duration::ZERO) < time.load(Relaxed)
    }

    /// Records a call that found the workers asleep. Returns whether they would stay awake
    /// afterwards: true if the call came within `gap` of the last one and the cores are not
    /// contended.
    pub(super) fn note_call(&self, gap: Duration) -> bool {
        let now = self.time_in(Duration::ZERO);
        let follows = now < self.burst_until.load(Relaxed);
        self.burst_until.store(now + gap.as_nanos() as u64, Relaxed);
        follows && now >= self.contended_until.load(Relaxed)
    }

    /// Records the processor of the calling thread, which is about to wake a worker.
    pub(super) fn note_caller(&self) {
        self.caller_cpu.store(scheduler::current_cpu().unwrap_or(usize::MAX), Relaxed);
    }

    /// If this worker woke on its caller's processor, migrates it. Returns false if it cannot move.
    ///
    /// When no core is idle, Linux wakes a thread on the core where it last ran. On the caller's
    /// core, the worker would preempt the caller and then spin waiting for it, in every transfer.
    pub(super) fn avoid_caller(&self) -> bool {
        let shared = scheduler::current_cpu().filter(|&cpu| cpu == self.caller_cpu.load(Relaxed));
        shared.is_none_or(Cpus::migrate_from)
    }

    /// Whether other threads want the workers' cores.
    pub(super) fn is_contended(&self) -> bool {
        self.is_before(&self.contended_until)
    }

    /// Notes that a spinning worker lost its core for a time slice. That happens now and then on an
    /// idle machine too, so it counts for long only if the cores were contended just before.
    pub(super) fn note_preemption(&self) {
        let since = self.time_in(Duration::ZERO).checked_sub(self.contended_until.load(Relaxed));
        let recurs = since.is_some_and(|since| Duration::from_nanos(since) < LOAD_INTERVAL);
        let memory = if recurs { PREEMPTION_MEMORY } else { LOAD_INTERVAL };
        self.contended_until.fetch_max(self.time_in(memory), Relaxed);
    }

    /// Reads the system load, unless it was read recently. A read takes a few microseconds.
    pub(super) fn check_load(&self) {
        if !self.is_before(&self.next_load_check) {
            self.next_load_check.store(self.time_in(LOAD_INTERVAL), Relaxed);
            if scheduler::is_oversubscribed() {
                self.contended_until.fetch_max(self.time_in(2 * LOAD_INTERVAL), Relaxed);
            }
        }
    }
}
