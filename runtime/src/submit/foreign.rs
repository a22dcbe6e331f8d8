//! Orders the application's own work among a queue's transfers, as if it were one of them.

use std::sync::Arc;

use wharf_core::Error;
use wharf_core::plan::Mode;
use wharf_core::platform::EventKind;

use super::{QueueState, QueueStreams};
use crate::engine::{Completion, StreamGuard, StreamState};

/// Calls `work`, which enqueues on the queue, behind the `earlier` transfers. An error or a panic
/// leaves none of it in flight, unless `work` leaves the stream capturing.
pub(crate) fn submit_foreign<E: From<Error>>(
    queue: &QueueState,
    earlier: &[Arc<Completion>],
    work: impl FnOnce() -> Result<(), E>,
) -> Result<Completion, E> {
    const WHAT: &str = "work on borrowed memory";
    let streams = queue.streams()?.clone();
    streams.main.refuse_capture(WHAT)?;
    let stream = streams.join()?;
    earlier.iter().try_for_each(|earlier| earlier.enqueue_wait_on(stream))?;
    streams.fork()?;

    // `work` may call the queue, so no lock is held meanwhile. A blocking guard takes none.
    let mut running = Running { streams: &streams, guard: stream.begin(Mode::Blocking) };
    running.guard.executor();
    work()?;
    stream.refuse_capture(WHAT)?;
    let mut completion = streams.join()?.begin(Mode::Async).complete(EventKind::Awaited)?;
    running.guard.settle();
    earlier.iter().for_each(|earlier| completion.note_follows(earlier));
    Ok(completion)
}

/// Extends a guard on the main stream to the whole queue.
struct Running<'a> {
    streams: &'a QueueStreams,
    guard: StreamGuard<'a>,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if self.guard.is_settled() {
            return;
        }
        if self.streams.main.is_capturing() == Ok(true) {
            // The capture may be this thread's own, whose end the guard would await for ever.
            self.guard.settle();
        } else if self.streams.join().is_err() {
            // The caller has an error of its own to report.
            let _ = self.streams.each(StreamState::wait);
        }
    }
}
