//! Turns a hang into a failure that says what each thread was doing.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::{Stop, Verdict, catching, lock, no_thread};

/// The heartbeat of watched work: the number of steps so far, and each thread's latest step.
#[derive(Debug, Default)]
pub struct Heartbeat(Mutex<(u64, BTreeMap<usize, String>)>);

impl Heartbeat {
    /// Says what the thread with this number is about to do.
    pub fn beat(&self, thread: usize, doing: String) {
        let (beats, latest) = &mut *lock(&self.0);
        *beats += 1;
        latest.insert(thread, doing);
    }
}

/// Runs `work` on another thread. Fails if `work` panics, or reports no beat for the whole of
/// `patience`. A hung thread is left running.
pub fn watch<T: Send + 'static>(
    patience: Duration,
    work: impl FnOnce(&Heartbeat) -> Verdict<T> + Send + 'static,
) -> Verdict<T> {
    let (heartbeat, (running, ended)) = (Arc::new(Heartbeat::default()), mpsc::channel::<()>());
    let watched = Arc::clone(&heartbeat);
    let thread = thread::Builder::new().spawn(move || {
        let _running = running;
        catching(|| work(&watched))
    });
    let (thread, mut seen) = (thread.map_err(no_thread)?, 0);
    while ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
        let (beats, latest) = &*lock(&heartbeat.0);
        if *beats == seen {
            let threads =
                latest.iter().map(|(thread, doing)| format!("\n  thread {thread}: {doing}"));
            return Err(Stop::Fail(format!("hung for {patience:?}{}", String::from_iter(threads))));
        }
        seen = *beats;
    }
    thread.join().expect("its panics are caught")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_stands_still_is_a_failure() {
        let (_hold, held) = mpsc::channel::<()>();
        let verdict = watch(Duration::from_millis(1), move |_| Ok(held.recv()));
        assert_eq!(verdict, Err(Stop::Fail("hung for 1ms".into())));
    }

    #[test]
    fn work_that_ends_gives_its_own_verdict() {
        assert_eq!(watch(Duration::MAX, |_| Ok(7)), Ok(7));
        let panicked = watch::<()>(Duration::MAX, |_| panic!("on purpose"));
        assert_eq!(panicked, Err(Stop::Fail("panicked: on purpose".into())));
    }
}
