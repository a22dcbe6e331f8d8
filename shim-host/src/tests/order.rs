//! The order of streams, events, flags and callbacks.

use wharf_core::platform::EventKind;
use wharf_core::{BoxCopy, Callback};

use super::*;

/// A callback that adds 1 to `count`.
fn counting(count: &AtomicU32) -> Callback {
    unsafe fn run(count: *const (), succeeded: bool) {
        // SAFETY: each test keeps its count until the stream has passed the callback.
        unsafe { &*count.cast::<AtomicU32>() }.fetch_add(succeeded.into(), Ordering::Relaxed);
    }
    Callback { run, data: (&raw const *count).cast() }
}

#[test]
fn the_null_stream_and_blocking_streams_follow_each_other() -> Result<()> {
    for null_first in [true, false] {
        let mut fixture = Fixture::new();
        let blocking = fixture.stream(0, false);
        let (first, second) = if null_first { (NULL, blocking) } else { (blocking, NULL) };
        let [a, b, c] = [7, 0, 0].map(|byte| fixture.block(0, Heap::Device, &[byte]));
        let gate = fixture.hold(first);
        // SAFETY: the streams and the blocks are the fixture's, which waits before it frees.
        unsafe {
            fixture.copy(first, &BoxCopy::row(a, b, 1))?;
            assert!(!fixture.poll_stream(second)?);
            fixture.copy(second, &BoxCopy::row(b, c, 1))?;
            assert_eq!(read(c, 1), [0]);
            gate.open();
            fixture.wait_stream(second)?;
            assert!(fixture.poll_stream(first)?);
        }
        assert_eq!(read(c, 1), [7]);
    }
    Ok(())
}

#[test]
fn other_streams_pass_one_that_waits() -> Result<()> {
    let (count, mut fixture) = (AtomicU32::new(0), Fixture::new());
    let [held, blocking, non_blocking] = [false, false, true].map(|flag| fixture.stream(0, flag));
    // SAFETY: the stream is live, and the wait comes before the count goes.
    let pass = |fixture: &Fixture, stream| unsafe {
        fixture.call_back(stream, counting(&count)).and_then(|()| fixture.wait_stream(stream))
    };
    fixture.hold(non_blocking);
    pass(&fixture, NULL)?;
    fixture.hold(held);
    pass(&fixture, blocking)?;
    fixture.hold(NULL);
    pass(&fixture, fixture.stream(0, true))?;
    pass(&fixture, Stream::null(1))?;
    assert_eq!(count.load(Ordering::Relaxed), 4);
    Ok(())
}

#[test]
fn a_stream_follows_the_record_that_was_latest_at_the_call() -> Result<()> {
    let mut fixture = Fixture::new();
    let (leader, follower, idle) =
        (fixture.stream(0, true), fixture.stream(2, true), fixture.stream(0, true));
    let event = fixture.create_event(0, EventKind::Awaited)?;
    let gate = fixture.hold(leader);
    // SAFETY: the streams and the event are live, and no step touches memory but the gate's.
    unsafe {
        assert!(fixture.poll_event(event)?);
        fixture.record_event(leader, event)?;
        assert!(!fixture.poll_event(event)?);
        fixture.stream_wait_event(follower, event)?;
        fixture.record_event(idle, event)?;
        fixture.wait_event(event)?;
        fixture.destroy_event(event)?;
        assert!(!fixture.poll_stream(follower)?);
        gate.open();
        fixture.wait_stream(follower)?;
        assert!(fixture.poll_stream(leader)?);
    }
    Ok(())
}

#[test]
fn only_timed_events_that_are_done_have_a_time_between_them() -> Result<()> {
    let mut fixture = Fixture::new();
    let [start, end, untimed] = [EventKind::Timed, EventKind::Timed, EventKind::Awaited]
        .map(|kind| fixture.create_event(0, kind).unwrap());
    // SAFETY: the streams and the events are live.
    unsafe {
        fixture.record_event(NULL, untimed)?;
        fixture.record_event(NULL, start)?;
        fixture.wait_event(start)?;
        assert_faults(fixture.elapsed_micros(start, untimed), "no time");
        assert_faults(fixture.elapsed_micros(start, end), "no time");
        let gate = fixture.hold(NULL);
        fixture.record_event(NULL, end)?;
        assert_faults(fixture.elapsed_micros(start, end), "no time");
        gate.open();
        fixture.wait_event(end)?;
        let micros = fixture.elapsed_micros(start, end)?;
        assert!(micros >= 0.0);
        assert_eq!(fixture.elapsed_micros(end, start)?, -micros);
    }
    Ok(())
}

#[test]
fn flags_are_pinned_and_compare_across_the_wrap() -> Result<()> {
    let mut fixture = Fixture::new();
    let (writer, reader) = (fixture.stream(0, true), fixture.stream(0, true));
    let flag = fixture.block(0, Heap::Pinned, &[0xff; 4]).cast::<AtomicU32>();
    // SAFETY: both streams are live, and the one flag that is accepted is in a pinned block.
    unsafe {
        assert_faults(fixture.stream_write_value(writer, &AtomicU32::new(0), 1), "pageable");
        fixture.stream_wait_value(reader, &*flag, u32::MAX - 1)?;
        fixture.wait_stream(reader)?;
        fixture.stream_wait_value(reader, &*flag, 1)?;
        assert!(!fixture.poll_stream(reader)?);
        fixture.stream_write_value(writer, &*flag, 2)?;
        fixture.wait_stream(reader)?;
        assert_eq!((*flag).load(Ordering::Relaxed), 2);
    }
    Ok(())
}

#[test]
fn destroying_and_dropping_finish_the_work_first() -> Result<()> {
    let (count, host) = (AtomicU32::new(0), Host::new(1));
    let stream = host.create_stream(0, &StreamOptions::default())?;
    // SAFETY: both streams are live, and the count outlives the driver.
    let enqueue = |on| (0..500).try_for_each(|_| unsafe { host.call_back(on, counting(&count)) });
    enqueue(stream)?;
    // SAFETY: the stream is not used again.
    unsafe { host.destroy_stream(stream) }?;
    assert_eq!(count.load(Ordering::Relaxed), 500);
    enqueue(NULL)?;
    drop(host);
    assert_eq!(count.into_inner(), 1000);
    Ok(())
}

#[test]
fn many_threads_can_feed_and_wait_for_the_same_streams() {
    let host = Host::new(1);
    let streams = [NULL, host.create_stream(0, &StreamOptions::default()).unwrap()];
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let count = AtomicU32::new(0);
                for (round, &stream) in (1..2000).zip(streams.iter().cycle()) {
                    // SAFETY: the stream is live, and the wait comes before the count goes.
                    unsafe { host.call_back(stream, counting(&count)) }.unwrap();
                    // SAFETY: the stream is live.
                    unsafe { host.wait_stream(stream) }.unwrap();
                    assert_eq!(count.load(Ordering::Relaxed), round);
                }
            });
        }
    });
}

#[test]
fn a_stale_or_misplaced_handle_is_an_error() -> Result<()> {
    let fixture = Fixture::new();
    let (stream, event) = (fixture.stream(0, false), fixture.create_event(0, EventKind::Timed)?);
    // SAFETY: this driver checks its handles.
    unsafe {
        assert_faults(fixture.wait_stream(Stream { device: 1, ..stream }), "not live on device 1");
        assert_faults(fixture.record_event(Stream::null(1), event), "own device");
        assert_faults(fixture.destroy_stream(NULL), "null stream");
        fixture.destroy_stream(stream)?;
        assert_faults(fixture.record_event(stream, event), "stream");
        assert_faults(fixture.destroy_stream(stream), "not live");
        fixture.destroy_event(event)?;
        assert_faults(fixture.stream_wait_event(NULL, event), "not live");
    }
    Ok(())
}
