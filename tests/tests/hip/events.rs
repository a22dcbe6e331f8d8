//! Events whose stream has been destroyed, or has begun a capture, since their latest record.

use std::ffi::c_void;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, ptr, thread};

use wharf::{Lent, Queue, QueueFlags, QueueOptions, Result, Wharf, raw};
use wharf_core::platform::StreamOptions;
use wharf_core::{Callback, Event, Handle, Stream};
use wharf_tests::{Fault, Standin};

use crate::{config, on_each, stream_of, with};

const NON_BLOCKING: StreamOptions =
    StreamOptions { priority: wharf::Priority::Normal, non_blocking: true, compute_units: None };

/// A stream of the application's, which the caller destroys, and a queue on it.
fn lent(wharf: &Wharf) -> Result<(Stream, Queue)> {
    let stream = raw::platform(wharf)?.create_stream(0, &NON_BLOCKING)?;
    // SAFETY: each test destroys the stream only once its work is done.
    Ok((stream, unsafe { wharf.device(0)?.queue_from_raw(Lent::stream(stream.handle.0)) }?))
}

fn apart(queue: &Queue) -> Result<Queue> {
    queue.device().queue_with(&QueueOptions::default().with_flags(QueueFlags::NON_BLOCKING))
}

/// Holds a queue's stream until the result is dropped.
fn hold(wharf: &Wharf, queue: &Queue) -> Result<mpsc::Sender<()>> {
    unsafe fn run(data: *const (), _: bool) {
        // SAFETY: the data is the box from below, and the stream calls this once.
        _ = unsafe { Box::from_raw(data.cast::<Receiver<()>>().cast_mut()) }.recv();
    }
    let (gate, opened) = mpsc::channel();
    let callback = Callback { run, data: Box::into_raw(Box::new(opened)).cast_const().cast() };
    // SAFETY: the stream is live, and the callback may run on any thread.
    unsafe { raw::platform(wharf)?.call_back(stream_of(queue)?, callback) }.map(|()| gate)
}

#[test]
fn a_lent_stream_may_go_before_its_queue_its_events_and_its_memory() {
    on_each(|wharf, other, _| {
        let (platform, (stream, queue)) = (raw::platform(wharf)?, lent(wharf)?);
        let (host, mut device) = (other.pinned_zeros::<u8>(800)?, other.zeros(800)?);
        let (start, end) = (other.device().timed_event()?, other.device().timed_event()?);
        let plain = other.device().event()?;
        queue.record(&start)?;
        drop(queue.pooled_zeros::<u8>(100)?);
        // SAFETY: both sides outlive the wait, after which the stream has no work.
        unsafe {
            queue.copy_async(&host, &mut device)?;
            [&end, &plain].into_iter().try_for_each(|event| queue.record(event))?;
            platform.wait_stream(stream)?;
            platform.destroy_stream(stream)?;
        }
        assert!(plain.poll()?);
        plain.wait()?;
        end.elapsed_since(&start)?;
        other.wait_for(&plain)?;
        drop(device);
        other.device().trim_pool(0)?;
        assert_eq!(other.device().pool()?.reserved_bytes, 0);
        queue.close()
    });
}

#[test]
fn an_event_outlives_the_queue_that_recorded_it() {
    on_each(|_, queue, _| {
        let event = queue.device().event()?;
        queue.device().queue()?.record(&event)?;
        assert!(event.poll()?);
        event.wait()
    });
}

#[test]
fn a_capture_survives_every_use_of_its_streams_earlier_events() {
    on_each(|_, queue, controls| {
        let (captured, other) = (apart(queue)?, apart(queue)?);
        let (host, mut device) = (other.pinned_zeros::<u8>(800)?, other.zeros(800)?);
        let (spare, event) = (other.zeros::<u8>(64)?, queue.device().event()?);
        // SAFETY: both sides outlive the wait.
        unsafe { captured.copy_async(&host, &mut device) }?;
        captured.record(&event)?;
        captured.wait()?;

        controls.begin_capture(stream_of(&captured)?);
        // SAFETY: the graph never runs.
        unsafe { captured.copy_async(&host, &mut device) }?;
        drop(spare);
        assert!(event.poll()?);
        event.wait()?;
        other.wait_for(&event)?;
        assert_eq!(controls.end_capture(stream_of(&captured)?), Some(1));
        Ok(())
    });
}

#[test]
fn a_queue_follows_an_unfinished_record_whose_stream_has_begun_a_capture() {
    with(Standin::hip(7), config(), |wharf, queue, controls| {
        let (captured, other, event) = (apart(queue)?, apart(queue)?, queue.device().event()?);
        let gate = hold(wharf, &captured)?;
        captured.record(&event)?;
        controls.begin_capture(stream_of(&captured)?);
        thread::scope(|scope| {
            let follower = scope.spawn(|| {
                other.wait_for(&event).and_then(|()| other.wait()).and_then(|()| event.poll())
            });
            thread::sleep(Duration::from_millis(50));
            drop(gate);
            assert_eq!(follower.join().unwrap(), Ok(true));
        });
        assert_eq!(controls.end_capture(stream_of(&captured)?), Some(0));
        Ok(())
    });
}

#[test]
fn a_record_that_the_application_makes_itself_is_the_latest() {
    on_each(|wharf, queue, _| {
        let library = env::var("STANDIN_DRIVER").expect("the stand-in names its library");
        let (mut untimed, own) = (ptr::null_mut(), queue.device().event()?);
        // SAFETY: the functions are as HIP declares them, in a library that stays loaded. The event
        // outlives its loan.
        unsafe {
            let hip = libloading::Library::new(library).expect("the library is there");
            let create =
                hip.get::<extern "C" fn(&mut *mut c_void, u32) -> u32>("hipEventCreateWithFlags");
            let record =
                hip.get::<extern "C" fn(*mut c_void, *mut c_void) -> u32>("hipEventRecord");
            let (create, record) = (create.expect("it is there"), record.expect("it is there"));
            assert_eq!(create(&mut untimed, 0x8000_0003), 0);
            for event in [own, queue.device().event_from_raw(untimed)?] {
                assert!(event.poll()?);
                queue.record(&event).and_then(|()| event.wait())?;
                let gate = hold(wharf, queue)?;
                assert_eq!(record(event.raw(), queue.raw_stream()?), 0);
                assert!(!event.poll()?);
                drop(gate);
                event.wait()?;
                assert!(event.poll()?);
            }
            raw::platform(wharf)?.destroy_event(Event { device: 0, handle: Handle(untimed) })
        }
    });
}

#[test]
fn a_wait_ends_although_its_event_is_recorded_again_and_again() {
    with(Standin::hip(7), config(), |wharf, queue, controls| {
        let (platform, event) = (raw::platform(wharf)?, queue.device().event()?);
        let raw = Event { device: 0, handle: Handle(event.raw()) };
        let first = hold(wharf, queue)?;
        queue.record(&event)?;
        thread::scope(|scope| {
            let calls = controls.calls("hipEvent*");
            // SAFETY: the event outlives the scope.
            let waiter = scope.spawn(move || unsafe { platform.wait_event(raw) });
            while controls.calls("hipEvent*") == calls {
                thread::sleep(Duration::from_millis(1));
            }
            queue.record(&event)?;
            let _second = hold(wharf, queue)?;
            queue.record(&event)?;
            drop(first);
            waiter.join().unwrap()
        })
    });
}

#[test]
fn a_wait_whose_query_fails_has_still_waited() {
    with(Standin::hip(7), config(), |wharf, queue, controls| {
        let (platform, event) = (raw::platform(wharf)?, queue.device().event()?);
        let raw = Event { device: 0, handle: Handle(event.raw()) };
        let gate = hold(wharf, queue)?;
        queue.record(&event)?;
        controls.fail(Fault::once("hipEventElapsedTime", 999));
        thread::scope(|scope| {
            // SAFETY: the event outlives the wait.
            let waiter = scope.spawn(move || (unsafe { platform.wait_event(raw) }, event.poll()));
            thread::sleep(Duration::from_millis(50));
            drop(gate);
            let (waited, done) = waiter.join().unwrap();
            assert!(waited.is_err() && done == Ok(true), "{waited:?}, {done:?}");
        });
        Ok(())
    });
}
