//! The worker threads that pack and unpack.
//!
//! A worker takes one piece from each posted task in turn, so a stalled task never blocks a worker.
//! An idle worker spins briefly, and then parks. Workers never call the driver.
//!
//! A stream's write to a flag wakes no thread, so worker 0 polls each task that uses flags until
//! the task completes, and wakes the other workers when there is work.

mod activity;
#[cfg(all(test, loom))]
mod models;

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, Once};
use std::time::Duration;

use super::log::Log;
use crate::os::backoff::poll_interval;
use crate::os::cpus::Cpus;
use crate::os::sync::atomic::{AtomicBool, AtomicUsize, fence};
use crate::os::sync::thread::{self, JoinHandle, Thread};
use crate::os::sync::{Instant, Mutex, OnceLock, lock};
use crate::os::{scheduler, stack_size, with_signals_blocked};
use activity::Activity;

/// How long a worker spins between tasks: longer than the gap between transfers in a loop. Waking a
/// parked worker takes tens of microseconds.
const SPIN_BETWEEN_TASKS: Duration = Duration::from_micros(200);
/// How long a worker spins within a stalled task: longer than a slot takes to cross a slow link.
const SPIN_WITHIN_TASK: Duration = Duration::from_millis(1);
/// How long a worker spins before it reads the system load, so that it is unlikely to delay a task.
const SPIN_BEFORE_LOAD_CHECK: Duration = Duration::from_micros(20);
/// If an idle pass over the tasks takes this long, the worker was preempted.
const PREEMPTED_ROUND: Duration = Duration::from_millis(1);
/// Waking a thread is a system call, so the caller wakes this many, and each of those as many more.
/// The models have too few threads to reach the second level of a wider tree.
const FAN_OUT: usize = if cfg!(loom) { 2 } else { 8 };
/// Workers keep only a few cursors and buffers on their stacks.
const STACK_BYTES: usize = 256 << 10;

/// The interface through which a worker runs a task.
pub(crate) trait Work: Send + Sync + 'static {
    /// How many workers the task uses, counting from worker 0.
    fn worker_count(&self) -> usize;

    /// Processes one piece on this worker, if one is ready, and returns whether it did.
    fn work(&self, worker: usize) -> bool;

    /// Whether some piece is unclaimed, ready or not.
    fn has_work(&self) -> bool;

    /// For a task that uses flags, the id of its sequence. Tasks with the same id run one after the
    /// other, in the order in which they were posted.
    fn polled_sequence(&self) -> Option<usize>;

    /// Whether the stream has reached the task, so that more pieces will be ready soon.
    fn has_started(&self) -> bool;

    /// Whether the task is retired. First retires it if its flags show host and device are done.
    fn is_over(&self) -> bool;
}

/// Keeps a value on cache lines of its own. Moving a line between two cores costs a tenth of a
/// microsecond, and a transfer of 100 KiB can afford only a few such moves.
#[repr(align(128))]
struct Padded<T>(T);

struct Inbox<T: ?Sized> {
    tasks: Vec<Arc<T>>,
    posts: usize,
}

/// One worker's inbox and wake-up state. Each worker has its own, so workers never share a list.
struct Mailbox<T: ?Sized> {
    inbox: Padded<Mutex<Inbox<T>>>,
    /// A copy of the inbox's count of posts, which the worker watches without the lock.
    posted: Padded<AtomicUsize>,
    parked: AtomicBool,
    thread: OnceLock<Thread>,
}

/// What the workers share with the threads that give them work. The alignment keeps the counts of its
/// `Arc`, which each transfer changes, off the line that spinning workers read.
#[repr(align(128))]
pub(super) struct Mailboxes<T: ?Sized> {
    closing: AtomicBool,
    activity: Activity,
    all: Box<[Mailbox<T>]>,
}

impl<T: Work + ?Sized> Mailboxes<T> {
    pub(super) fn post(&self, task: &Arc<T>) {
        for (index, mailbox) in self.all.iter().enumerate().take(task.worker_count()) {
            let mut inbox = lock(&mailbox.inbox.0);
            // Prune stale tasks, since a worker that was never woken has not emptied its inbox.
            inbox.tasks.retain(|task| task.has_work() || polls(index, &**task));
            inbox.tasks.push(Arc::clone(task));
            inbox.posts = inbox.posts.wrapping_add(1);
            mailbox.posted.0.store(inbox.posts, Release);
        }
    }

    /// Tells the first `count` workers that there is more to do.
    pub(super) fn wake(&self, count: usize) {
        // Pairs with the fence in `Worker::park`: either the worker sees the new work, or this
        // thread sees that the worker is parking.
        fence(SeqCst);
        self.unpark(0, count, || {
            self.activity.note_caller();
            true
        });
    }

    /// Wakes the children of worker `index` in the wake-up tree, if the task has work for them.
    fn unpark_followers(&self, index: usize, task: &T) {
        let wanted = || task.has_work();
        self.unpark(FAN_OUT * (index + 1), task.worker_count(), wanted);
        // Only worker 0 polls, so its siblings may still be parked when new work becomes ready.
        if index == 0 {
            self.unpark(0, task.worker_count(), wanted);
        }
    }

    /// Unparks worker `first` of a group and its siblings, as long as `wanted` returns true.
    fn unpark(&self, first: usize, count: usize, wanted: impl Fn() -> bool) {
        for mailbox in self.all.iter().take(count).skip(first).take(FAN_OUT) {
            if mailbox.parked.load(Relaxed)
                && wanted()
                && mailbox.parked.swap(false, Acquire)
                && let Some(thread) = mailbox.thread.get()
            {
                thread.unpark();
            }
        }
    }
}

/// Whether worker `index` must poll a task until it is over.
fn polls(index: usize, task: &(impl Work + ?Sized)) -> bool {
    index == 0 && task.polled_sequence().is_some()
}

/// The workers of one NUMA node. Each is spawned when a transfer first needs it.
pub(crate) struct WorkerPool<T: ?Sized> {
    mailboxes: Arc<Mailboxes<T>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    /// The processors that the workers run on, if the system reports affinity.
    pub(super) cpus: Option<Cpus>,
    /// The longest that a worker may spin.
    spin_for: Duration,
    warning: Once,
}

impl<T: Work + ?Sized> WorkerPool<T> {
    pub(super) fn new(most: usize, cpus: Option<Cpus>, spin_for: Duration) -> Self {
        let mailbox = |_| Mailbox {
            inbox: Padded(Mutex::new(Inbox { tasks: Vec::new(), posts: 0 })),
            posted: Padded(AtomicUsize::new(0)),
            parked: AtomicBool::new(false),
            thread: OnceLock::new(),
        };
        let (closing, all) = (AtomicBool::new(false), (0..most).map(mailbox).collect());
        let mailboxes = Arc::new(Mailboxes { closing, activity: Activity::new(), all });
        Self { mailboxes, threads: Mutex::default(), cpus, spin_for, warning: Once::new() }
    }

    /// Whether the workers are asleep and would be woken for just one transfer. Returns false
    /// during a burst of calls, since the workers then stay awake and are worth waking.
    pub(super) fn is_asleep(&self) -> bool {
        let Mailboxes { activity, all, .. } = &*self.mailboxes;
        let awake =
            |first: &Mailbox<T>| first.thread.get().is_some() && !first.parked.load(Relaxed);
        !(all.first().is_some_and(awake)
            || (activity.note_call(SPIN_BETWEEN_TASKS) && !self.spin_for.is_zero()))
    }

    /// Spawns workers until there are `wanted`, or no more can start. Returns the mailboxes, and
    /// the number of running workers, up to `wanted`.
    pub(super) fn spawn(&self, wanted: usize, log: &Log) -> (Arc<Mailboxes<T>>, usize) {
        let mut threads = lock(&self.threads);
        while threads.len() < wanted.min(self.mailboxes.all.len()) {
            let (mailboxes, index) = (Arc::clone(&self.mailboxes), threads.len());
            let (cpus, spin_for) = (self.cpus.clone(), self.spin_for);
            let builder = thread::Builder::new()
                .name(format!("wharf-{index}"))
                .stack_size(stack_size(STACK_BYTES));
            let run = move || {
                cpus.inspect(Cpus::bind_thread);
                scheduler::prefer_low_latency();
                Worker::new(&mailboxes, index).run(spin_for);
            };
            match with_signals_blocked(|| builder.spawn(run)) {
                Ok(thread) => threads.push(thread),
                Err(cause) => {
                    let warn =
                        |_: &_| log.warn(format_args!("cannot start worker {index}: {cause}"));
                    self.warning.call_once_force(warn);
                    break;
                }
            }
        }
        (Arc::clone(&self.mailboxes), wanted.min(threads.len()))
    }
}

impl<T: ?Sized> WorkerPool<T> {
    /// Stops and joins the workers permanently.
    pub(super) fn join(&self) {
        self.mailboxes.closing.store(true, Release);
        let mut threads = lock(&self.threads);
        threads.iter().for_each(|thread| thread.thread().unpark());
        // Workers cannot panic, so `join` has no error to report.
        threads.drain(..).for_each(|thread| drop(thread.join()));
        // A task holds an `Arc` of the mailboxes, so clearing the inboxes breaks a reference cycle.
        self.mailboxes.all.iter().for_each(|mailbox| lock(&mailbox.inbox.0).tasks.clear());
    }
}

impl<T: ?Sized> Drop for WorkerPool<T> {
    fn drop(&mut self) {
        self.join();
    }
}

struct Worker<'a, T: ?Sized> {
    mailboxes: &'a Mailboxes<T>,
    index: usize,
    /// The tasks that may have work now. Only the first task of each polled sequence is here.
    current: Vec<Arc<T>>,
    /// The later tasks of each polled sequence. There may be hundreds, so they are not polled yet.
    queued: Vec<(usize, VecDeque<Arc<T>>)>,
    /// The mailbox's count of posts when the inbox was last emptied.
    collected: usize,
    /// Whether the worker may spin, which it must not do on its caller's processor.
    may_spin: bool,
}

impl<'a, T: Work + ?Sized> Worker<'a, T> {
    fn new(mailboxes: &'a Mailboxes<T>, index: usize) -> Self {
        mailboxes.all[index].thread.get_or_init(thread::current);
        Self {
            mailboxes,
            index,
            current: Vec::new(),
            queued: Vec::new(),
            collected: 0,
            may_spin: true,
        }
    }

    fn run(mut self, spin_for: Duration) {
        // When the worker became idle, and how long it had been idle at its last spin.
        let (mut idle_since, mut spun) = (None, Duration::ZERO);
        while !self.mailboxes.closing.load(Acquire) {
            if self.round() {
                idle_since = None;
                continue;
            }
            if idle_since.is_none() {
                spun = Duration::ZERO;
            }
            let idle = idle_since.get_or_insert_with(Instant::now).elapsed();
            if spun < spin_for && idle - spun > PREEMPTED_ROUND {
                self.mailboxes.activity.note_preemption();
            }
            if idle < spin_for.min(self.spin_limit(idle)) {
                spun = idle;
                std::hint::spin_loop();
            } else {
                spun = Duration::MAX;
                idle_since = idle_since.filter(|_| !self.park(idle));
            }
        }
    }

    /// The total time to spin, for a worker that has been idle for `idle`.
    ///
    /// On a contended core, a worker that spins between tasks is soon preempted, and unparking
    /// cannot reschedule it. A worker that was parked runs as soon as it is woken.
    fn spin_limit(&self, idle: Duration) -> Duration {
        let activity = &self.mailboxes.activity;
        if !self.may_spin {
            return Duration::ZERO;
        }
        if self.current.iter().any(|task| task.has_started()) {
            return SPIN_WITHIN_TASK;
        }
        if self.index == 0 && (idle > SPIN_BEFORE_LOAD_CHECK || activity.is_contended()) {
            activity.check_load();
        }
        let rests = self.current.is_empty() && activity.is_contended();
        if rests { Duration::ZERO } else { SPIN_BETWEEN_TASKS }
    }

    /// Processes one piece of each task that has one ready, and drops the finished tasks. Returns
    /// whether it processed a piece or advanced a sequence to its next task.
    fn round(&mut self) -> bool {
        self.collect();
        let (Self { mailboxes, index, current, queued, .. }, mut progressed) = (self, false);
        current.retain_mut(|task| {
            if task.work(*index) {
                mailboxes.unpark_followers(*index, task);
            } else if task.has_work() || (polls(*index, &**task) && !task.is_over()) {
                return true;
            } else {
                let sequence = task.polled_sequence();
                let Some(at) = queued.iter().position(|it| Some(it.0) == sequence) else {
                    return false;
                };
                let Some(next) = queued[at].1.pop_front() else {
                    queued.swap_remove(at);
                    return false;
                };
                *task = next;
            }
            progressed = true;
            true
        });
        progressed
    }

    fn collect(&mut self) {
        let mailbox = &self.mailboxes.all[self.index];
        let posted = mailbox.posted.0.load(Acquire);
        if posted == self.collected {
            return;
        }
        self.collected = posted;
        for task in lock(&mailbox.inbox.0).tasks.drain(..) {
            let sequence = task.polled_sequence();
            match self.queued.iter_mut().find(|it| Some(it.0) == sequence) {
                Some((_, rest)) => rest.push_back(task),
                None => {
                    self.queued.extend(sequence.map(|sequence| (sequence, VecDeque::new())));
                    self.current.push(task);
                }
            }
        }
    }

    /// Parks the worker. Returns whether it found work first, or another thread unparked it.
    fn park(&mut self, idle: Duration) -> bool {
        let parked = &self.mailboxes.all[self.index].parked;
        parked.store(true, Release);
        fence(SeqCst);
        let progressed = self.round();
        if progressed {
            // There is no need to park after all.
        } else if self.current.iter().any(|task| polls(self.index, &**task)) {
            thread::park_timeout(poll_interval(idle));
        } else {
            thread::park();
        }
        let woken = !parked.swap(false, Acquire);
        if woken {
            self.may_spin = self.mailboxes.activity.avoid_caller();
            self.collect();
            let started = self.current.iter().filter(|task| task.has_started());
            started.for_each(|task| self.mailboxes.unpark_followers(self.index, task));
        }
        progressed || woken
    }
}
