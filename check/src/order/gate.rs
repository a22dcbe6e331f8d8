//! Blocks a queue, as a slow application kernel would.
//!
//! A gate is a stream wait on a flag if the device supports that, since a blocking callback may
//! stall every other callback of its context. A watchdog opens the gate if the case does not.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, ptr, thread};

use wharf::{Queue, Status};
use wharf_core::platform::{EventKind, Heap};
use wharf_core::{Callback, Handle, Stream};

use crate::kit::{self, Fixture, Stop, Verdict, ensure};

/// Runs `body` while the queue's stream is blocked, and fails if `body` waits for that stream.
///
/// On a GPU, freeing, pinning and loading may wait for the whole device, so `body` does none of
/// them.
pub(crate) fn hold<T>(
    fixture: &Fixture,
    queue: &Queue,
    body: impl FnOnce() -> Verdict<T>,
) -> Verdict<T> {
    hold_by(Gate::Flag, fixture, queue, body)
}

/// The mechanism that blocks a queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gate {
    /// A stream wait on a flag, or a host function if the device has no flags.
    Flag,
    /// A host function.
    Callback,
}

/// As [`hold`], with this kind of gate.
pub(super) fn hold_by<T>(
    gate: Gate,
    fixture: &Fixture,
    queue: &Queue,
    body: impl FnOnce() -> Verdict<T>,
) -> Verdict<T> {
    needs_async_launches()?;
    let (result, forced) = behind_gate(gate, fixture, queue, Duration::from_secs(20), body)?;
    ensure!(!forced, "a call waited for a queue that was held");
    result
}

/// As [`hold`], for a `body` that may have to pin a ring. If `body` waits for the stream, the gate
/// opens after a timeout and the case does not fail.
pub(super) fn delay<T>(
    fixture: &Fixture,
    queue: &Queue,
    body: impl FnOnce() -> Verdict<T>,
) -> Verdict<T> {
    behind_gate(Gate::Flag, fixture, queue, Duration::from_millis(500), || {
        body().inspect(|_| linger())
    })?
    .0
}

/// Runs `work` on another thread, and fails if `work` finishes while the fixture's queue is
/// blocked.
pub(super) fn waits_for_queue(
    fixture: &Fixture,
    what: &str,
    work: impl FnOnce() -> Verdict + Send,
) -> Verdict {
    thread::scope(|threads| {
        let thread = hold(fixture, &fixture.queue, || {
            let thread = kit::spawn(threads, work)?;
            linger();
            ensure!(!thread.is_finished(), "{what} ended while its queue was held");
            Ok(thread)
        })?;
        thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

/// Sleeps, so that work that should be blocked has time to run by mistake. A slow machine can hide
/// a bug, but cannot cause a false failure.
pub(super) fn linger() {
    thread::sleep(Duration::from_millis(10));
}

/// Skips the case if the GPU cannot run one stream while another is blocked.
pub(crate) fn needs_overtaking() -> Verdict {
    match env::var("CUDA_DEVICE_MAX_CONNECTIONS").map(|count| count.parse()) {
        Ok(Ok(..8u32)) => Err(Stop::Skip("needs a hardware channel for each stream".into())),
        _ => Ok(()),
    }
}

/// Skips the case if the driver has been told to wait for each kernel during its launch.
pub(crate) fn needs_async_launches() -> Verdict {
    match env::var("CUDA_LAUNCH_BLOCKING").as_deref() {
        Ok("1") => Err(Stop::Skip("needs launches that do not wait for their kernel".into())),
        _ => Ok(()),
    }
}

/// Returns the result of `body`, and whether the watchdog had to open the gate.
fn behind_gate<T>(
    gate: Gate,
    fixture: &Fixture,
    queue: &Queue,
    patience: Duration,
    body: impl FnOnce() -> T,
) -> Verdict<(T, bool)> {
    let mut result = None;
    let forced = run_gated(gate, fixture, queue, patience, Box::new(|| result = Some(body())))?;
    Ok((result.expect("the body has run"), forced))
}

/// The part of [`behind_gate`] that is not generic, and so is compiled once for all the cases.
fn run_gated(
    gate: Gate,
    fixture: &Fixture,
    queue: &Queue,
    patience: Duration,
    body: Box<dyn FnOnce() + '_>,
) -> Verdict<bool> {
    let (platform, device) = (fixture.spy.behind(), queue.device().index());
    let stream = Stream { device, handle: Handle(queue.raw_stream()?) };
    // Not an arena: its drop would wait for every transfer, and hide a wait that Wharf omitted.
    let word = platform.allocate(device, Heap::Pinned, size_of::<AtomicU32>())?;
    // SAFETY: the allocation is aligned host memory, and is freed only after the flag's last use.
    let flag = unsafe {
        word.cast().write(AtomicU32::new(0));
        word.cast::<AtomicU32>().as_ref()
    };
    let passed = platform.create_event(device, EventKind::Awaited)?;

    let (open, opened) = mpsc::channel::<()>();
    thread::scope(|threads| {
        let watchdog = kit::spawn(threads, move || {
            let forced = opened.recv_timeout(patience) == Err(RecvTimeoutError::Timeout);
            flag.store(1, Ordering::Release);
            forced
        })?;
        // SAFETY: the queue keeps its stream live. The flag stays until the stream has passed the
        // event, which is waited for even if `body` panics.
        unsafe {
            let offered = gate == Gate::Flag && platform.abilities(device)?.flags;
            let callback = Callback { run: block, data: ptr::from_ref(flag).cast() };
            match offered.then(|| platform.stream_wait_value(stream, flag, 1)) {
                Some(Ok(())) => {}
                Some(Err(error)) if error.status() != Status::NotSupported => Err(error)?,
                _ => platform.call_back(stream, callback)?,
            }
            platform.record_event(stream, passed)?;
        }
        let result = panic::catch_unwind(AssertUnwindSafe(body));
        drop(open);
        let forced = watchdog.join().expect("the watchdog does not panic");
        // SAFETY: this function owns the event and the flag, and the stream and the watchdog have
        // finished with the flag before it is freed.
        unsafe {
            platform.wait_event(passed)?;
            platform.destroy_event(passed)?;
            platform.free(device, Heap::Pinned, word)?;
        }
        result.unwrap_or_else(|payload| panic::resume_unwind(payload));
        Ok(forced)
    })
}

/// # Safety
///
/// `flag` is an `AtomicU32` that outlives the call.
unsafe fn block(flag: *const (), _succeeded: bool) {
    // SAFETY: the caller's contract is the same.
    while unsafe { &*flag.cast::<AtomicU32>() }.load(Ordering::Acquire) == 0 {
        thread::sleep(Duration::from_micros(200));
    }
}
