//! Loom models of the workers, from spawn to join. `.ci/races models` runs them.
//!
//! The caller waits for the workers, which never spin. A lost wake-up therefore leaves every thread
//! parked, which loom reports as a deadlock.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use loom::sync::Notify;
use loom::sync::atomic::{AtomicBool, AtomicUsize};
use loom::thread;

use super::{Mailboxes, Work, WorkerPool};
use crate::engine::log::{Log, LogLevel};

/// A mock task with a real task's memory orderings. The core has separate models of the ring.
#[derive(Default)]
struct Pieces {
    count: usize,
    workers: usize,
    by_flags: bool,
    /// The name of the one worker that gets pieces, as if it were always the quickest.
    only: Option<&'static str>,
    permitted: AtomicUsize,
    claimed: AtomicUsize,
    finished: AtomicUsize,
    /// Whether the device has finished its part of the task.
    moved: AtomicBool,
    progress: Notify,
    retired: AtomicBool,
}

impl Pieces {
    fn new(count: usize, workers: usize) -> Self {
        Self { count, workers, ..Self::default() }
    }

    fn until(&self, done: impl Fn(&Self) -> bool) {
        while !done(self) {
            self.progress.wait();
        }
    }

    fn until_finished(&self, pieces: usize) {
        self.until(|task| task.finished.load(Acquire) == pieces);
    }
}

impl Work for Pieces {
    fn worker_count(&self) -> usize {
        self.workers
    }

    fn work(&self, _: usize) -> bool {
        let next = |piece| (piece < self.permitted.load(Acquire)).then_some(piece + 1);
        if self.only.is_some_and(|only| only != thread::current().name().unwrap_or_default())
            || self.claimed.fetch_update(Relaxed, Relaxed, next).is_err()
        {
            return false;
        }
        self.finished.fetch_add(1, Release);
        self.progress.notify();
        true
    }

    fn has_work(&self) -> bool {
        self.claimed.load(Relaxed) < self.count
    }

    fn polled_sequence(&self) -> Option<usize> {
        self.by_flags.then_some(0)
    }

    fn has_started(&self) -> bool {
        !self.by_flags || self.permitted.load(Relaxed) > 0
    }

    fn is_over(&self) -> bool {
        let over = self.moved.load(Acquire) && self.finished.load(Acquire) == self.count;
        if over {
            self.retired.store(true, Release);
            self.progress.notify();
        }
        over
    }
}

/// Checks every interleaving with at most `interruptions` preemptions. Afterwards the workers must
/// exit, and hold no reference to the task.
fn check(workers: usize, interruptions: usize, caller: fn(&Mailboxes<Pieces>) -> Arc<Pieces>) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(interruptions);
    builder.check(move || {
        let pool = WorkerPool::new(workers, None, Duration::ZERO);
        let (mailboxes, running) = pool.spawn(workers, &Log::new(LogLevel::Off, None));
        assert_eq!(running, workers);
        let task = caller(&mailboxes);
        drop(pool);
        assert_eq!(Arc::strong_count(&task), 1, "a task outlived the workers");
    });
}

fn start(mailboxes: &Mailboxes<Pieces>, task: Pieces, permitted: usize) -> Arc<Pieces> {
    let task = Arc::new(task);
    task.permitted.store(permitted, Release);
    mailboxes.post(&task);
    mailboxes.wake(task.workers);
    task
}

#[test]
fn a_worker_that_is_about_to_park_misses_neither_a_task_nor_its_next_piece() {
    check(1, 2, |mailboxes| {
        let task = start(mailboxes, Pieces::new(2, 1), 1);
        task.until_finished(1);
        task.permitted.store(2, Release);
        mailboxes.wake(1);
        task.until_finished(2);
        task
    });
}

#[test]
fn a_stalled_task_does_not_hold_up_the_next() {
    check(1, 3, |mailboxes| {
        let stalled = start(mailboxes, Pieces::new(1, 1), 0);
        start(mailboxes, Pieces::new(1, 1), 1).until_finished(1);
        stalled
    });
}

#[test]
fn a_wake_reaches_the_second_worker_too() {
    check(2, 1, |mailboxes| {
        let task = start(mailboxes, Pieces { only: Some("wharf-1"), ..Pieces::new(1, 2) }, 1);
        task.until_finished(1);
        task
    });
}

#[test]
fn a_task_with_flags_is_finished_and_retired_with_no_further_wake() {
    check(1, 3, |mailboxes| {
        let task = start(mailboxes, Pieces { by_flags: true, ..Pieces::new(1, 1) }, 0);
        task.permitted.store(1, Release);
        task.until_finished(1);
        task.moved.store(true, Release);
        task.until(|task| task.retired.load(Acquire));
        task
    });
}

#[test]
fn a_task_with_flags_is_retired_though_another_thread_did_all_of_it() {
    check(1, 2, |mailboxes| {
        let task = Arc::new(Pieces { by_flags: true, ..Pieces::new(1, 1) });
        task.permitted.store(1, Release);
        task.moved.store(true, Release);
        mailboxes.post(&task);
        task.work(0);
        // Posting a task prunes from each inbox the tasks that its worker no longer needs.
        start(mailboxes, Pieces::new(0, 1), 0);
        task.until(|task| task.retired.load(Acquire));
        task
    });
}

#[test]
fn the_next_task_of_a_sequence_is_polled_once_the_first_is_over() {
    check(1, 2, |mailboxes| {
        let by_flags = || Pieces { by_flags: true, ..Pieces::new(1, 1) };
        let tasks = [start(mailboxes, by_flags(), 0), start(mailboxes, by_flags(), 0)];
        for task in &tasks {
            task.permitted.store(1, Release);
            task.until_finished(1);
            task.moved.store(true, Release);
        }
        let [_, second] = tasks;
        second.until(|task| task.retired.load(Acquire));
        second
    });
}

#[test]
fn workers_end_whatever_they_are_doing() {
    check(3, 1, |mailboxes| start(mailboxes, Pieces::new(2, 3), 1));
}
