//! Loom's models of the ring, the flags, the streaming route and the init count. `.ci/races models` runs them.
//!
//! Loom runs each model once for every order of its threads' steps, and for every stale value that
//! the orderings allow a load to see. It fails if two threads touch a `Cell` with no order between
//! them, so cells stand for the memory that a protocol guards.

mod flags;
mod init;
mod progress;
mod streaming;

use std::rc::Rc;
use std::sync::OnceLock;

use loom::sync::{Mutex, MutexGuard};
use loom::thread;

/// Loom's lock, which cannot be made in a `const fn`, and so is made at its first use.
#[derive(Debug)]
pub(crate) struct SpinMutex<T> {
    first_value: std::sync::Mutex<Option<T>>,
    lock: OnceLock<Mutex<T>>,
}

impl<T> SpinMutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self { first_value: std::sync::Mutex::new(Some(value)), lock: OnceLock::new() }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        let make = || Mutex::new(self.first_value.lock().unwrap().take().unwrap());
        self.lock.get_or_init(make).lock().unwrap()
    }
}

/// Checks the orders in which running threads are interrupted at most this often.
fn check_up_to(interruptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(interruptions);
    builder.check(model);
}

/// Runs each part on a thread of its own, and gives what they shared once all have ended.
fn together<T: 'static>(shared: T, parts: &[fn(&T)]) -> Rc<T> {
    let shared = Rc::new(shared);
    let start = |&part: &fn(&T)| {
        let shared = Rc::clone(&shared);
        thread::spawn(move || part(&shared))
    };
    let others: Vec<_> = parts[1..].iter().map(start).collect();
    parts[0](&shared);
    others.into_iter().for_each(|thread| thread.join().unwrap());
    shared
}
