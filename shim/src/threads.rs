//! Thread utilities for a library that runs inside another program.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, ptr, slice, thread};

use cty::{c_int, c_void};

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

/// The stack size to ask for, so that a new thread can use `bytes` of it.
///
/// Glibc takes the program's thread-local storage out of each thread's stack, and a Fortran program
/// with `threadprivate` arrays can have megabytes of that.
pub fn stack_size(bytes: usize) -> usize {
    unsafe extern "C" fn add(module: *mut libc::dl_phdr_info, _: usize, sum: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded module, and `sum` is the variable below.
        let (headers, sum) = unsafe {
            let libc::dl_phdr_info { dlpi_phdr, dlpi_phnum, .. } = *module;
            (slice::from_raw_parts(dlpi_phdr, dlpi_phnum.into()), &mut *sum.cast::<usize>())
        };
        for storage in headers.iter().filter(|header| header.p_type == libc::PT_TLS) {
            *sum = sum.saturating_add((storage.p_memsz + storage.p_align) as usize);
        }
        0
    }
    let mut sum = bytes;
    // SAFETY: `add` takes its last argument for a `usize`, and does not keep it.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut sum).cast()) };
    sum
}

/// The [`stack_size`] that lets a thread use as much as Rust's threads have by default.
pub fn default_stack_size() -> usize {
    let chosen = env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok());
    stack_size(chosen.unwrap_or(2 << 20))
}

/// A builder of a thread with the [`default_stack_size`].
pub fn thread_builder(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.into()).stack_size(default_stack_size())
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
