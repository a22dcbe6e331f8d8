//! Keeps an exit from destroying a context while another thread is copying through it.
//!
//! The vendor's runtime releases its contexts at exit, which unmaps Wharf's rings under the workers.
//! Wharf's handler is registered later than the runtime's, and so runs first.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use wharf::raw;
use wharf_core::{Result, ensure};

/// The bit of `CALLS` that an exit sets.
const EXITING: usize = 1 << (usize::BITS - 1);
/// A call that takes longer is waiting for earlier work, and has not begun to use its ring.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The number of calls that Wharf is doing.
static CALLS: AtomicUsize = AtomicUsize::new(0);

/// A call that an exit waits for, until this is dropped.
pub(crate) struct InFlight(());

impl InFlight {
    /// Fails once the process has begun to exit.
    pub(crate) fn begin() -> Result<Self> {
        static REGISTERED: Once = Once::new();
        // SAFETY: the handler has the right type, and the C library runs it before this library goes.
        REGISTERED.call_once(|| _ = unsafe { libc::atexit(wait_for_calls) });
        let (before, call) = (CALLS.fetch_add(1, SeqCst), Self(()));
        ensure!(before & EXITING == 0, else NotSupported, "the process is exiting");
        Ok(call)
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, SeqCst);
    }
}

extern "C" fn wait_for_calls() {
    CALLS.fetch_or(EXITING, SeqCst);
    // A forked child has the parent's count, but none of its threads.
    let (is_child, began) = (raw::watch_forks().is_err(), Instant::now());
    while !is_child && CALLS.load(SeqCst) != EXITING && began.elapsed() < LONGEST_WAIT {
        thread::sleep(Duration::from_micros(100));
    }
}
