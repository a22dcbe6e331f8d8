//! Runs one slow driver call on a background thread.
//!
//! A process may exit without finalize, and the driver's exit handlers must not run during that
//! call. An `atexit` handler would wait too late, since the call registers newer handlers, which
//! run first. But `exit` runs its own thread's thread-local destructors before any handler, so one
//! of those destructors does the wait.

use std::io;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;

use super::{fork, lock, thread_builder, with_signals_blocked};

/// The number of background calls in progress, and a condition variable signalled when one ends.
static RUNNING: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

/// Makes the calling thread wait for all background calls before it exits, if it is the main thread.
///
/// That one exits the process by returning. Another thread may be running the destructors of its
/// pthread keys, and glibc would then leak the record of the new thread-local destructor.
pub(crate) fn wait_at_exit_if_main() {
    // SAFETY: the call has no preconditions.
    if unsafe { libc::syscall(libc::SYS_gettid) } == std::process::id() as libc::c_long {
        wait_at_exit();
    }
}

/// Makes the calling thread wait for all background calls when it ends or exits the process.
fn wait_at_exit() {
    thread_local!(static WAITER: Waiter = const { Waiter });
    // This fails only on a thread that is already exiting.
    let _ = WAITER.try_with(|_| ());
}

struct Waiter;

impl Drop for Waiter {
    fn drop(&mut self) {
        // A forked child inherits none of the background threads.
        if !fork::is_child() {
            let none = RUNNING.1.wait_while(lock(&RUNNING.0), |running| *running > 0);
            drop(none.unwrap_or_else(PoisonError::into_inner));
        }
    }
}

/// A background call and its result. Dropping this value waits for the call.
pub(crate) struct Background<T> {
    result: Arc<OnceLock<T>>,
    thread: Option<JoinHandle<()>>,
}

impl<T: Send + Sync + 'static> Background<T> {
    /// Starts `work`, which must not panic.
    pub(crate) fn start(name: &str, work: impl FnOnce() -> T + Send + 'static) -> io::Result<Self> {
        wait_at_exit();
        let (result, running) = (Arc::new(OnceLock::new()), Running::new());
        let shared = Arc::clone(&result);
        let run = move || {
            let _running = running;
            shared.get_or_init(work);
        };
        let thread = with_signals_blocked(|| thread_builder(name).spawn(run))?;
        Ok(Self { result, thread: Some(thread) })
    }

    /// The result, if the work is done.
    pub(crate) fn result(&self) -> Option<&T> {
        self.result.get()
    }

    pub(crate) fn wait(&self) -> &T {
        self.result.wait()
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        self.thread.take().map(JoinHandle::join);
    }
}

/// A guard that counts as one call in [`RUNNING`] until it is dropped.
struct Running;

impl Running {
    fn new() -> Self {
        *lock(&RUNNING.0) += 1;
        Self
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        *lock(&RUNNING.0) -= 1;
        RUNNING.1.notify_all();
    }
}
