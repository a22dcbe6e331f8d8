//! Runs a plan whose route is streaming. It all happens during the call.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use wharf_core::execute::{Executor, Feed, Helpers, Job, Monitor, Outcome};
use wharf_core::plan::{Plan, Staging};
use wharf_core::{Result, Stream};

use super::resources::Resources;
use crate::engine::{Gpu, JobBackoff, StreamGuard, Task};

/// # Safety
///
/// As for [`super::submit`]. The plan was made on this guard, with these resources.
pub(super) unsafe fn run(
    guard: &mut StreamGuard<'_>,
    plan: &Plan,
    resources: &mut Resources<'_>,
) -> Result<Outcome> {
    let Resources { layout, ring, worker_group, streamer, .. } = resources;
    let mut reserved = streamer.take();
    let (Some(Some(streamer)), Some(ring), Some(group)) =
        (reserved.as_deref_mut(), ring, worker_group.take())
    else {
        unreachable!("a streaming plan comes with its streamer, its ring and its workers");
    };
    guard.wait_for_earlier_work()?;
    let (gpu, stream) = (guard.stream.gpu(), streamer.stream);
    let executor = Executor { stream, ..guard.executor() };
    // Nothing goes on the guard's stream, and the feed leaves nothing in flight.
    guard.settle();

    // SAFETY: the caller vouches for both sides, and a blocking transfer has its ring to itself. The
    // board is reserved until the feed has run, and outlives the workers and the kernel.
    let (feed, job) = unsafe {
        let job = Job::new(layout.clone(), *plan, Staging::ring(ring.place(plan)));
        (Feed::new(streamer.board(), &job), job)
    };
    // The launch itself may block, if the driver has been told to wait for each kernel.
    let began = Instant::now();
    // SAFETY: the earlier work is done, and the streamer's stream is reserved along with its board.
    // Nothing can return or unwind before the feed is run.
    unsafe { feed.launch(&executor, &job) }?;

    // Building the task takes a microsecond, since the workers still cache the memory that it reuses.
    // That time overlaps the kernel's start.
    // SAFETY: the feed is this job's, and only the caller below posts the task.
    let task = unsafe { Task::streaming(job, feed, group) };
    let (launched, waiting) = (Cell::new(None), JobBackoff::new(gpu.spin_for));
    let caller = Caller { gpu, stream, task: &task, launched, waiting };
    // SAFETY: the launch has succeeded.
    let outcome = unsafe { task.stream(&executor, &caller) }?;
    if outcome == Outcome::Stopped {
        streamer.rest(began.elapsed());
    }
    Ok(outcome)
}

/// The calling thread, and the workers that help it.
struct Caller<'a> {
    gpu: &'a Gpu,
    stream: Stream,
    task: &'a Arc<Task>,
    launched: Cell<Option<Instant>>,
    waiting: JobBackoff,
}

impl Helpers for Caller<'_> {
    fn wake(&self) {
        self.task.wake();
    }

    fn pause(&self, idle_rounds: u32) -> u32 {
        self.waiting.pause(idle_rounds)
    }
}

impl Monitor for Caller<'_> {
    fn note_launch(&self) {
        self.launched.set(Some(Instant::now()));
        self.task.post();
    }

    fn is_late(&self) -> bool {
        let timeout = self.gpu.tuning.streaming.start_timeout;
        self.launched.get().is_some_and(|launched| launched.elapsed() > timeout)
    }

    fn check_device(&self) -> Result<()> {
        // SAFETY: the stream lives as long as the `Gpu`.
        unsafe { self.gpu.platform.poll_stream(self.stream) }.map(drop)
    }
}
