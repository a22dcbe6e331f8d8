//! Takes the steps of a plan, by waiting or by polling. Nothing here decides what they are.

use core::cell::Cell;
use core::mem;
use core::task::Poll;

use super::plan::Plan;
use super::steps::{Cursor, Step};
use crate::layout::{Layout, Leg};
use crate::{Driver, Result, Stream};

/// A transfer in progress.
///
/// Its cursor passes a step only once that step has succeeded. So a transfer that is resumed after
/// a panic in the driver repeats the step, and skips no wait.
pub(super) struct Run<'a, D: ?Sized> {
    driver: &'a D,
    stream: Stream,
    plan: Plan,
    cursor: Cursor,
    /// Whether the driver has been given a copy. The lines that the engine writes are then clean.
    has_copied: Cell<bool>,
}

impl<'a, D: Driver + ?Sized> Run<'a, D> {
    /// A transfer that has taken no step yet.
    ///
    /// # Safety
    ///
    /// The stream is live, and its device has the plan's abilities. The sides share no byte, and can
    /// be accessed as the plan was told. They, the staging buffer and the lines that the plan
    /// invalidates stay valid and the transfer's alone until it ends. It ends when `finish` returns
    /// or unwinds, or `poll` returns `Ready`, and is not used after that.
    pub(super) unsafe fn new(driver: &'a D, stream: Stream, plan: Plan) -> Self {
        Self { driver, stream, cursor: plan.start(), plan, has_copied: Cell::new(false) }
    }

    /// Takes all the remaining steps.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.advance(true).map(drop)
    }

    /// Takes steps until one would have to wait. A copy is then running, and no other is enqueued.
    pub(super) fn poll(&mut self) -> Poll<Result<()>> {
        match self.advance(false) {
            Ok(progress) => progress.map(Ok),
            Err(error) => Poll::Ready(Err(error)),
        }
    }

    fn advance(&mut self, blocks: bool) -> Result<Poll<()>> {
        let Self { driver, stream, ref plan, ref mut cursor, ref has_copied } = *self;
        let guard = StopOnDrop { driver, stream, plan, has_copied };
        let progress = loop {
            let mut next = cursor.clone();
            let Some(step) = plan.next_step(&mut next) else { break Poll::Ready(()) };
            // An engine with one channel would block in `copy` if it were still busy.
            let polls = !blocks && matches!(step, Step::Wait | Step::Copy(_));
            // SAFETY: `new` was promised the stream and the memory. The plan's steps stay within
            // that memory, and their waits keep the processor and the engine off each other's bytes.
            unsafe {
                if polls && !driver.is_stream_idle(stream)? {
                    break Poll::Pending;
                }
                let on_host = |leg, payload| plan.layout.move_on_host(leg, payload, plan.stores);
                match step {
                    Step::Copy(copy) => {
                        has_copied.set(true);
                        driver.copy(stream, &copy)?;
                    }
                    Step::Wait if polls => {}
                    Step::Wait => driver.wait_stream(stream)?,
                    Step::Pack { payload, slot } => on_host(Leg::Pack(slot), payload),
                    Step::Unpack { payload, slot } => on_host(Leg::Unpack(slot), payload),
                    Step::ProcessorCopy { payload } => on_host(Leg::Direct, payload),
                    Step::Clean(lines) => driver.clean_for_engine(lines),
                    Step::Invalidate(lines) => driver.invalidate_after_engine(lines),
                }
            }
            *cursor = next;
        };
        mem::forget(guard);
        Ok(progress)
    }
}

/// Takes the transfer's memory back from the engine after an error or a panic in the driver.
struct StopOnDrop<'a, D: Driver + ?Sized> {
    driver: &'a D,
    stream: Stream,
    plan: &'a Plan,
    has_copied: &'a Cell<bool>,
}

impl<D: Driver + ?Sized> Drop for StopOnDrop<'_, D> {
    fn drop(&mut self) {
        if !self.has_copied.get() {
            return;
        }
        // A wait that fails means that the device has stopped, and the first error is the one to
        // report. The cache must then agree with memory, or bytes would change as lines are evicted.
        // SAFETY: `Run::new` was promised the stream and these lines. They were cleaned before the
        // first copy, and no step writes them with the processor.
        unsafe {
            let again = WaitOnDrop(self.driver, self.stream);
            let _ = self.driver.wait_stream(self.stream);
            mem::forget(again);
            if let Some(lines) = self.plan.written_lines() {
                self.driver.invalidate_after_engine(lines);
            }
        }
    }
}

/// Repeats a wait that has panicked, since the engine may still be running. A second panic aborts.
struct WaitOnDrop<'a, D: Driver + ?Sized>(&'a D, Stream);

impl<D: Driver + ?Sized> Drop for WaitOnDrop<'_, D> {
    fn drop(&mut self) {
        // SAFETY: `Run::new` was promised the stream.
        let _ = unsafe { self.0.wait_stream(self.1) };
    }
}
