//! Hints to Linux's scheduler, and queries of its state. Errors only cost speed, and are ignored.

use std::fs;
use std::sync::LazyLock;

use super::cpus::Cpus;

/// Asks the scheduler to run the calling thread as soon as it wakes, even on a busy core.
///
/// From Linux 6.12 on, a thread with a short time slice preempts one with a longer slice, while its
/// share of the core stays the same. The shortest slice, 100 µs, would let the next tick preempt
/// the thread in the middle of most large transfers. This also removes the 50 µs of timer slack
/// from the thread's timed sleeps.
pub(crate) fn prefer_low_latency() {
    const SLICE_NANOS: u64 = 500_000;
    const SLACK_NANOS: libc::c_ulong = 1000;
    // SAFETY: all zeros is a valid `sched_attr`, and both calls are given its size.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let size = size_of_val(&attributes);
        let known = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0;
        if known && attributes.sched_policy == libc::SCHED_OTHER as u32 {
            attributes.sched_runtime = SLICE_NANOS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
        libc::prctl(libc::PR_SET_TIMERSLACK, SLACK_NANOS);
    }
}

/// The processor that the calling thread is on.
pub(crate) fn current_cpu() -> Option<usize> {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

/// Whether there are currently more runnable threads than the machine has processors.
pub(crate) fn is_oversubscribed() -> bool {
    static PROCESSORS: LazyLock<Option<usize>> =
        LazyLock::new(|| Cpus::online().map(|it| it.count()));
    let runnable = fs::read_to_string("/proc/loadavg").ok().and_then(|text| runnable(&text));
    runnable.zip(*PROCESSORS).is_some_and(|(runnable, processors)| runnable > processors)
}

fn runnable(loadavg: &str) -> Option<usize> {
    loadavg.split(' ').nth(3)?.split_once('/')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_count_of_runnable_threads_follows_the_three_averages() {
        assert_eq!(super::runnable("0.52 0.58 0.59 17/467 12345\n"), Some(17));
    }
}
