//! One slow call into the driver, made on a thread of its own.
//!
//! A process may exit without finalize, and the driver's exit handlers must not run under that call.
//! So an exit waits for it, as a drop does.

use std::io;
use std::sync::{Arc, Condvar, Mutex, Once, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use super::{fork, lock, with_signals_blocked};

/// The number of calls that are under way, and the signal that one has ended.
static RUNNING: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

pub(crate) struct Background<T> {
    result: Arc<OnceLock<T>>,
    thread: Option<JoinHandle<()>>,
}

impl<T: Send + Sync + 'static> Background<T> {
    /// Starts `work`, which must not panic.
    pub(crate) fn start(name: &str, work: impl FnOnce() -> T + Send + 'static) -> io::Result<Self> {
        static AT_EXIT: Once = Once::new();
        // SAFETY: the C library runs the handler before it unloads the code that registered it.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(wait_for_all) });
        let (result, running) = (Arc::new(OnceLock::new()), Running::new());
        let shared = Arc::clone(&result);
        let run = move || {
            let _running = running;
            shared.get_or_init(work);
        };
        let thread = with_signals_blocked(|| thread::Builder::new().name(name.into()).spawn(run))?;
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

/// Counts in [`RUNNING`] for as long as it lives.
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

extern "C" fn wait_for_all() {
    // A forked child has none of the threads.
    if !fork::is_child() {
        let none = RUNNING.1.wait_while(lock(&RUNNING.0), |running| *running > 0);
        drop(none.unwrap_or_else(PoisonError::into_inner));
    }
}
