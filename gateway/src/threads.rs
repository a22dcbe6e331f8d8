//! The gateway's threads: rayon's current pool for the CPU's tasks, and a thread for each device.
//!
//! Threads that the gateway starts have signals blocked. Work whose thread is not available runs on
//! the calling thread.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::thread::{self, ScopedJoinHandle};
use std::{panic, process};

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use wharf::Result;
use wharf::raw::{check_fork, default_stack_size, lock, thread_builder, with_signals_blocked};

/// Whether rayon's current pool has threads. Rayon itself panics if its global pool cannot start,
/// and in a forked child it waits for ever for the parent's threads.
fn has_pool() -> bool {
    /// The process that first asked for the global pool.
    static OWNER: AtomicU32 = AtomicU32::new(0);
    // An error without a source means that the application has already started the pool.
    static STARTED: LazyLock<bool> = LazyLock::new(|| {
        let builder = ThreadPoolBuilder::new().stack_size(default_stack_size());
        let built = with_signals_blocked(|| builder.build_global());
        !built.is_err_and(|error| std::error::Error::source(&error).is_some())
    });
    rayon::current_thread_index().is_some() || {
        let this = process::id();
        let owner = OWNER.compare_exchange(0, this, Relaxed, Relaxed).err().unwrap_or(this);
        owner == this && check_fork().is_ok() && *STARTED
    }
}

/// The number of threads that [`map`] uses.
pub(crate) fn count() -> usize {
    if has_pool() { rayon::current_num_threads() } else { 1 }
}

/// Runs `task` on each item in rayon's current pool, and collects the results in order.
pub(crate) fn map<T: Send, R: Send, C: FromIterator<R> + FromParallelIterator<R>>(
    items: impl ExactSizeIterator<Item = T>,
    task: impl Fn(T) -> R + Send + Sync,
) -> C {
    if items.len() > 1 && has_pool() {
        Vec::from_iter(items).into_par_iter().with_max_len(1).map(task).collect()
    } else {
        items.map(task).collect()
    }
}

/// Runs `body` on all items at once, and returns the results in order. The calling thread runs the
/// first item, and every item whose own thread cannot start.
pub(crate) fn per_device<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    body: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    // A failed spawn drops its closure, so the items stay here until a running thread takes them.
    let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    let run = |k: usize| {
        let item = lock(&items[k]).take();
        body(item.expect("one thread takes each item"))
    };
    thread::scope(|scope| {
        let spawn = |k| {
            let builder = thread_builder("wharf-device");
            with_signals_blocked(|| builder.spawn_scoped(scope, move || run(k))).ok()
        };
        let threads: Vec<_> = (0..items.len()).map(|k| (k > 0).then(|| spawn(k))?).collect();
        let finish = |(k, thread): (_, Option<ScopedJoinHandle<'_, _>>)| match thread {
            Some(thread) => thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic)),
            None => run(k),
        };
        threads.into_iter().enumerate().map(finish).collect()
    })
}

#[cfg(test)]
mod tests {
    use std::{mem, ptr};

    use super::*;

    #[test]
    fn the_threads_of_further_devices_take_no_signal() {
        // SAFETY: the calls only read the thread's mask into a local set.
        let blocked = per_device(0..3, |_| unsafe {
            let mut mask = mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
            Ok(libc::sigismember(&mask, libc::SIGTERM))
        });
        assert_eq!(blocked.unwrap(), [0, 1, 1]);
    }
}
