//! What a wait covers, and what it frees.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use wharf::matrix::{DeviceGrid, Distribution};
use wharf::{LogLevel, Queue, Result, View, ViewMut, raw};
use wharf_check::kit::Spy;
use wharf_tests::{Controls, Object, Standin};

use crate::{Gate, STAGED, config, linger, on, stream_of, until, words};

#[test]
fn a_wait_on_a_shared_queue_does_not_cover_work_that_comes_much_later() {
    let calls: [fn(&Queue) -> Result<()>; 2] = [Queue::wait, |queue| queue.copy(&[1], &mut [0])];
    let spy = Arc::new(Spy::default());
    // Each poll takes a while, as it does on a loaded machine.
    spy.rule(|seen| {
        thread::sleep(Duration::from_millis(seen.call.starts_with("poll_").into()));
        Ok(())
    });
    let watcher = Arc::clone(&spy);
    let config = config().wrap_platform(move |platform| watcher.watch(platform));
    // The spy keeps the back end, so this test cannot look for leaks.
    Standin::cuda().run(|_| {
        let wharf = wharf::Wharf::private(&config)?;
        let queue = wharf.device(0)?.queue()?;
        for call in calls {
            let first = Gate::close(&wharf, &queue)?;
            spy.take();
            let (second, ended) = thread::scope(|threads| {
                let waiter = threads.spawn(|| call(&queue));
                until(|| {
                    spy.count("poll_stream") + spy.count("poll_event") + spy.count("wait_event") > 1
                });
                linger();
                let second = Gate::close(&wharf, &queue)?;
                first.open();
                let ended = (0..100).any(|_| {
                    linger();
                    waiter.is_finished()
                });
                second.open();
                waiter.join().expect("the call does not panic").map(|()| (second, ended))
            })?;
            queue.wait()?;
            drop(second);
            assert!(ended, "the call waited for the second gate");
        }
        Ok(())
    });
}

#[test]
fn every_wait_that_covers_an_overlapping_copy_frees_its_temporary() {
    let waits: [fn(&Queue) -> Result<()>; 4] = [
        Queue::wait,
        |queue| queue.device().wait(),
        |queue| queue.device().event().and_then(|end| queue.record(&end).and_then(|()| end.wait())),
        |queue| raw::drain(raw::wharf_of(queue.device())),
    ];
    on(Standin::cuda(), |_, queue, controls| {
        let mut buffer = queue.upload(&words(100))?;
        let (start, allocations) = (buffer.as_mut_ptr(), controls.live(Object::DeviceMemory));
        for (index, wait) in waits.into_iter().enumerate() {
            // SAFETY: both views are within the buffer, which outlives the wait.
            unsafe {
                let dst = ViewMut::from_raw_parts(start.add(1), &[99], &[4])?;
                queue.copy_async(View::from_raw_parts(start, &[99], &[4])?, dst)?;
            }
            assert_eq!(controls.live(Object::DeviceMemory), allocations + 1);
            wait(queue)?;
            assert_eq!(controls.live(Object::DeviceMemory), allocations, "wait {index}");
        }
        Ok(())
    });
}

/// The calls that ask whether a stream can be waited for, or is done.
const QUERIES: &[&str] = &["is_capturing", "poll_stream", "poll_event"];

/// Runs a download on a stream that stands still. Once the copy is enqueued, a capture begins at one
/// of `calls`, as another thread's could. A brief one ends as soon as it has refused the call's
/// second and last wait. The download must not return before the copy has run.
fn a_capture_begins_during(
    (calls, brief): (&'static [&str], bool),
    download: fn(&Queue, View<'_, u32>, ViewMut<'_, u32>) -> Result<()>,
) {
    static TARGET: OnceLock<(&Controls, wharf_core::Stream)> = OnceLock::new();
    static BEGUN: AtomicBool = AtomicBool::new(false);
    static ENDED: AtomicBool = AtomicBool::new(false);
    let spy = Arc::new(Spy::default());
    spy.rule(move |seen| {
        let Some(&(controls, stream)) = TARGET.get() else { return Ok(()) };
        if calls.contains(&seen.call)
            && controls.calls("cuMemcpy*") > 0
            && !BEGUN.swap(true, SeqCst)
        {
            controls.begin_capture(stream);
        }
        if brief && controls.calls("cuStreamSynchronize") > 1 && !ENDED.swap(true, SeqCst) {
            controls.end_capture(stream);
        }
        Ok(())
    });
    let config = config().with_log(LogLevel::Off).wrap_platform(move |real| spy.watch(real));
    Standin::cuda().run(|controls| {
        let queue = wharf::Wharf::private(&config)?.device(0)?.queue()?;
        let (source, mut host) = (queue.zeros::<u32>(STAGED)?, queue.pinned_zeros(STAGED)?);
        let stream = stream_of(&queue)?;
        host.fill(1);
        TARGET.get_or_init(|| (controls, stream));
        let (src, dst) =
            (source.matrix(STAGED, 1, STAGED)?, ViewMut::matrix(&mut host, STAGED, 1, STAGED)?);
        let early = thread::scope(|threads| {
            controls.holding(|| {
                let call = threads.spawn(|| download(&queue, src, dst));
                until(|| BEGUN.load(SeqCst));
                linger();
                let early = call.is_finished();
                if !ENDED.swap(true, SeqCst) {
                    controls.end_capture(stream);
                }
                early
            })
        });
        assert!(!early, "the call returned while its download was in flight");
        assert!(host.iter().all(|&word| word == 0));
        Ok(())
    });
}

#[test]
fn a_blocking_grid_call_waits_though_a_capture_begins_behind_it() {
    a_capture_begins_during((QUERIES, false), |queue, src, dst| {
        let queues = std::slice::from_ref(queue);
        DeviceGrid::new(Distribution::by_columns(1, 1)?, queues)?.get([src], dst)
    });
}

#[test]
fn a_blocking_copy_waits_though_a_capture_begins_behind_it() {
    a_capture_begins_during((QUERIES, false), |queue, src, dst| queue.copy(src, dst));
}

#[test]
fn a_capture_that_has_just_ended_is_not_taken_for_a_stopped_device() {
    a_capture_begins_during((QUERIES, true), |queue, src, dst| queue.copy(src, dst));
}

#[test]
fn a_wait_covers_the_transfers_though_a_capture_begins_during_it() {
    a_capture_begins_during((&["poll_stream"], false), |queue, src, dst| {
        // SAFETY: the wait ends the transfer, even if it fails.
        unsafe { queue.copy_async(src, dst) }.and_then(|()| queue.wait())
    });
}

#[test]
fn a_scope_waits_though_a_capture_takes_the_event_behind_its_transfer() {
    a_capture_begins_during((&["record_event"], false), |queue, src, dst| {
        wharf::scope(|scope| scope.copy(queue, src, dst).map(drop))
    });
}
