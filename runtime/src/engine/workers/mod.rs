//! The threads that pack and unpack.
//!
//! A worker takes one piece from each posted task in turn, so none stays with a task that cannot
//! go on. With nothing to do it spins briefly, and then parks. It never calls the driver.

#[cfg(all(test, loom))]
mod models;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, Once};
use std::time::Duration;

use crate::engine::log::Log;
use crate::os;
use crate::os::cpus::Cpus;
use crate::os::sync::atomic::{AtomicBool, AtomicUsize, fence};
use crate::os::sync::thread::{self, JoinHandle, Thread};
use crate::os::sync::{Instant, Mutex, OnceLock, lock};

/// How long a worker with no task stays awake: longer than a loop of transfers takes to come round.
/// Waking a parked one takes tens of microseconds.
const ALERT: Duration = Duration::from_micros(200);
/// How long a worker stays awake for a stalled task: longer than a slot takes to cross a slow link.
const PATIENT: Duration = Duration::from_millis(1);
/// The longest that a flag goes unseen when its stream has been stalled for a while.
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// Waking a thread is a system call, so the caller wakes this many, and each of those as many more.
const FAN_OUT: usize = 2;
/// Workers keep no more than a few cursors on their stacks.
const STACK_BYTES: usize = 256 << 10;

/// All that a worker knows of a task.
pub(crate) trait Work: Send + Sync + 'static {
    /// How many workers it is for, from the first on.
    fn team_size(&self) -> usize;

    /// Where they should run.
    fn cpus(&self) -> Option<&Arc<Cpus>>;

    /// Does a piece, if one is ready, and says whether it did. Only a worker calls this.
    fn work(&self) -> bool;

    /// Whether some piece is still to be taken up, now or later.
    fn has_work(&self) -> bool;

    /// Whether it goes by flags, whose news wakes no thread.
    fn needs_polling(&self) -> bool;

    /// Whether it is retired, after retiring it if its flags show that both sides are done.
    fn is_over(&self) -> bool;
}

/// Keeps a value on cache lines of its own. Each line that passes between two cores costs a tenth
/// of a microsecond, and a transfer of 100 KiB has only a few of those to spare.
#[repr(align(128))]
struct Apart<T>(T);

struct Inbox<T: ?Sized> {
    tasks: Vec<Arc<T>>,
    posts: usize,
}

/// How one worker is reached. Each has its own, so that they never contend for a list.
struct Seat<T: ?Sized> {
    inbox: Apart<Mutex<Inbox<T>>>,
    /// A copy of the inbox's count of posts, which the worker watches without the lock.
    posted: Apart<AtomicUsize>,
    parked: AtomicBool,
    thread: OnceLock<Thread>,
}

impl<T: ?Sized> Seat<T> {
    fn new() -> Self {
        Self {
            inbox: Apart(Mutex::new(Inbox { tasks: Vec::new(), posts: 0 })),
            posted: Apart(AtomicUsize::new(0)),
            parked: AtomicBool::new(false),
            thread: OnceLock::new(),
        }
    }
}

/// What the workers share with those who give them work.
pub(super) struct Board<T: ?Sized> {
    closing: AtomicBool,
    seats: Box<[Seat<T>]>,
}

impl<T: Work + ?Sized> Board<T> {
    pub(super) fn post(&self, task: &Arc<T>) {
        for (place, seat) in self.seats.iter().enumerate().take(task.team_size()) {
            let mut inbox = lock(&seat.inbox.0);
            // A worker that nobody had to wake leaves its inbox as it is.
            inbox.tasks.retain(|task| task.has_work() || (place == 0 && task.needs_polling()));
            inbox.tasks.push(Arc::clone(task));
            inbox.posts = inbox.posts.wrapping_add(1);
            seat.posted.0.store(inbox.posts, Release);
        }
    }

    /// Tells the first `team` workers that there is more to do.
    pub(super) fn wake(&self, team: usize) {
        // Pairs with the fence before a worker's last look round: either it sees the new work, or
        // this thread sees that it parks.
        fence(SeqCst);
        self.rouse(0, team, || true);
    }

    /// Has the worker at `seat` pass the news of a task on.
    fn rouse_followers(&self, seat: usize, task: &T) {
        let wanted = || task.has_work();
        self.rouse(FAN_OUT * (seat + 1), task.team_size(), wanted);
        // Only the first worker polls, so its neighbours may have slept through the news.
        if seat == 0 {
            self.rouse(0, task.team_size(), wanted);
        }
    }

    /// Unparks the workers of a team that sit at `first` and next to it, if they are wanted.
    fn rouse(&self, first: usize, team: usize, wanted: impl Fn() -> bool) {
        for seat in self.seats.iter().take(team).skip(first).take(FAN_OUT) {
            if seat.parked.load(Relaxed)
                && wanted()
                && seat.parked.swap(false, Acquire)
                && let Some(thread) = seat.thread.get()
            {
                thread.unpark();
            }
        }
    }
}

/// A runtime's workers, which start when a transfer first has a use for them.
pub(crate) struct Workers<T: ?Sized> {
    board: Arc<Board<T>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    refused: Once,
}

impl<T: Work + ?Sized> Workers<T> {
    pub(super) fn new(most: usize) -> Self {
        let board = Board {
            closing: AtomicBool::new(false),
            seats: (0..most).map(|_| Seat::new()).collect(),
        };
        Self { board: Arc::new(board), threads: Mutex::default(), refused: Once::new() }
    }

    /// The board, and how many of the `wanted` workers are running.
    pub(super) fn hire(&self, wanted: usize, log: &Log) -> (Arc<Board<T>>, usize) {
        let mut threads = lock(&self.threads);
        while threads.len() < wanted.min(self.board.seats.len()) {
            let (board, seat) = (Arc::clone(&self.board), threads.len());
            let builder =
                thread::Builder::new().name(format!("wharf-{seat}")).stack_size(STACK_BYTES);
            match os::with_signals_blocked(|| {
                builder.spawn(move || Worker::new(&board, seat).run())
            }) {
                Ok(thread) => threads.push(thread),
                Err(cause) => {
                    self.refused.call_once_force(|_| {
                        log.warn(format_args!("cannot start worker {seat}: {cause}"))
                    });
                    break;
                }
            }
        }
        (Arc::clone(&self.board), wanted.min(threads.len()))
    }
}

impl<T: ?Sized> Workers<T> {
    /// Ends the workers for good.
    pub(crate) fn dismiss(&self) {
        self.board.closing.store(true, Release);
        let mut threads = lock(&self.threads);
        threads.iter().for_each(|thread| thread.thread().unpark());
        // A worker has no way to panic, and so nothing to report.
        threads.drain(..).for_each(|thread| drop(thread.join()));
        // A task holds the board.
        self.board.seats.iter().for_each(|seat| lock(&seat.inbox.0).tasks.clear());
    }
}

impl<T: ?Sized> Drop for Workers<T> {
    fn drop(&mut self) {
        self.dismiss();
    }
}

struct Worker<'a, T: ?Sized> {
    board: &'a Board<T>,
    seat: usize,
    tasks: Vec<Arc<T>>,
    /// The seat's count of posts when the inbox was last emptied.
    collected: usize,
    cpus: Option<Arc<Cpus>>,
}

impl<'a, T: Work + ?Sized> Worker<'a, T> {
    fn new(board: &'a Board<T>, seat: usize) -> Self {
        board.seats[seat].thread.get_or_init(thread::current);
        Self { board, seat, tasks: Vec::new(), collected: 0, cpus: None }
    }

    fn run(mut self) {
        let (mut idle_since, mut idle_rounds) = (None, 0);
        while !self.board.closing.load(Acquire) {
            if self.round() {
                (idle_since, idle_rounds) = (None, 0);
                continue;
            }
            let idle = idle_since.get_or_insert_with(Instant::now).elapsed();
            if idle < if self.tasks.is_empty() { ALERT } else { PATIENT } {
                idle_rounds = os::pause(idle_rounds);
            } else if self.rest(idle) {
                (idle_since, idle_rounds) = (None, 0);
            }
        }
    }

    /// Does a piece of each task that has one ready, and says whether any had.
    fn round(&mut self) -> bool {
        self.collect();
        let (board, seat, mut worked) = (self.board, self.seat, false);
        self.tasks.retain(|task| {
            if !task.work() {
                // The first worker sees a task with flags out.
                return task.has_work() || (seat == 0 && task.needs_polling() && !task.is_over());
            }
            board.rouse_followers(seat, task);
            worked = true;
            true
        });
        worked
    }

    fn collect(&mut self) {
        let seat = &self.board.seats[self.seat];
        let posted = seat.posted.0.load(Acquire);
        if posted == self.collected {
            return;
        }
        self.collected = posted;
        self.tasks.append(&mut lock(&seat.inbox.0).tasks);
        if let Some(cpus) = self.tasks.first().and_then(|task| task.cpus())
            && self.cpus.as_ref() != Some(cpus)
        {
            cpus.enter();
            self.cpus = Some(Arc::clone(cpus));
        }
    }

    /// Parks, and says whether there has been news since.
    fn rest(&mut self, idle: Duration) -> bool {
        let parked = &self.board.seats[self.seat].parked;
        parked.store(true, Release);
        fence(SeqCst);
        let worked = self.round();
        if worked {
            // There is no need to park after all.
        } else if self.seat == 0 && self.tasks.iter().any(|task| task.needs_polling()) {
            thread::park_timeout((idle / 4).min(LONGEST_NAP));
        } else {
            thread::park();
        }
        let roused = !parked.swap(false, Acquire);
        if roused {
            self.collect();
            self.tasks.iter().for_each(|task| self.board.rouse_followers(self.seat, task));
        }
        worked || roused
    }
}
