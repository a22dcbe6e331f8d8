//! Thread utilities for a library that runs inside another program.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Takes a lock, even a poisoned one. Only the application's log sink or observer can panic under
/// one of Wharf's locks, and neither is called while the data is half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Identifies a thread, and is never reused. Unlike [`std::thread::current`], it still works in the
/// destructor of a pthread key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadId(u64);

impl ThreadId {
    /// The calling thread.
    pub fn current() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        thread_local!(static ID: Cell<u64> = const { Cell::new(0) });
        if ID.get() == 0 {
            ID.set(LAST.fetch_add(1, Relaxed) + 1);
        }
        Self(ID.get())
    }
}

/// Runs `spawn` with signals blocked. The threads that it starts inherit the mask, so they never
/// take a signal that is meant for the application.
///
/// Signals that a thread's own instruction raises stay unblocked, because blocking them would kill
/// the process and skip the application's handler. `SIGPROF` stays unblocked for profilers.
pub fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP};

    struct Restore(MaybeUninit<libc::sigset_t>);

    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the set was written below.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, self.0.as_ptr(), ptr::null_mut()) };
        }
    }

    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is writable, and is written before it is read. These calls fail only for an
    // invalid signal or operation.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for signal in [SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP] {
            libc::sigdelset(blocked.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let _restore = Restore(before);
    spawn()
}
