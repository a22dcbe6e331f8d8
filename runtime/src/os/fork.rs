//! Stops a forked child from using the Wharf state that it inherited.
//!
//! The child has none of the parent's threads, no GPU context, and locks that may be held for ever.
//! So each call checks for a fork before it takes a lock, and in a child each destructor leaks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wharf_core::{Result, ensure, error};

static FORKED: AtomicBool = AtomicBool::new(false);

/// Registers the fork handler, then calls [`check`].
pub fn watch() -> Result<()> {
    // A child could inherit a half-run `Once`. It is harmless if two threads both register.
    static WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        FORKED.store(true, Relaxed);
    }
    if !WATCHING.load(Relaxed) {
        // SAFETY: the handler only stores to an atomic, which is safe right after a fork.
        if unsafe { libc::pthread_atfork(None, None, Some(in_child)) } != 0 {
            return Err(error!(MemoryError, "pthread_atfork found no room for a handler"));
        }
        WATCHING.store(true, Relaxed);
    }
    check()
}

/// Whether this process was forked from one that had used Wharf.
pub(crate) fn is_child() -> bool {
    FORKED.load(Relaxed)
}

/// Fails in a process that was forked from one that had used Wharf.
#[inline]
pub fn check() -> Result<()> {
    ensure!(!is_child(), else NotSupported,
        "this process was forked after Wharf was first initialised"; "fork before that, or exec");
    Ok(())
}
