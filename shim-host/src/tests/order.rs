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
        let mut rig = Rig::new();
        let blocking = rig.stream(0, false);
        let (first, second) = if null_first { (NULL, blocking) } else { (blocking, NULL) };
        let [a, b, c] = [7, 0, 0].map(|byte| rig.block(0, Heap::Device, &[byte]));
        let gate = rig.hold(first);
        // SAFETY: the streams and the blocks are the rig's, which waits before it frees.
        unsafe {
            rig.copy(first, &BoxCopy::row(a, b, 1))?;
            assert!(!rig.poll_stream(second)?);
            rig.copy(second, &BoxCopy::row(b, c, 1))?;
            assert_eq!(read(c, 1), [0]);
            gate.open();
            rig.wait_stream(second)?;
            assert!(rig.poll_stream(first)?);
        }
        assert_eq!(read(c, 1), [7]);
    }
    Ok(())
}

#[test]
fn other_streams_pass_one_that_waits() -> Result<()> {
    let (count, mut rig) = (AtomicU32::new(0), Rig::new());
    let [held, blocking, non_blocking] = [false, false, true].map(|flag| rig.stream(0, flag));
    // SAFETY: the stream is live, and the wait comes before the count goes.
    let pass = |rig: &Rig, stream| unsafe {
        rig.call_back(stream, counting(&count)).and_then(|()| rig.wait_stream(stream))
    };
    rig.hold(non_blocking);
    pass(&rig, NULL)?;
    rig.hold(held);
    pass(&rig, blocking)?;
    rig.hold(NULL);
    pass(&rig, rig.stream(0, true))?;
    pass(&rig, Stream::null(1))?;
    assert_eq!(count.load(Ordering::Relaxed), 4);
    Ok(())
}

#[test]
fn a_stream_follows_the_record_that_was_latest_at_the_call() -> Result<()> {
    let mut rig = Rig::new();
    let (leader, follower, idle) = (rig.stream(0, true), rig.stream(2, true), rig.stream(0, true));
    let event = rig.create_event(0, EventKind::Awaited)?;
    let gate = rig.hold(leader);
    // SAFETY: the streams and the event are live, and no step touches memory but the gate's.
    unsafe {
        assert!(rig.poll_event(event)?);
        rig.record_event(leader, event)?;
        assert!(!rig.poll_event(event)?);
        rig.stream_wait_event(follower, event)?;
        rig.record_event(idle, event)?;
        rig.wait_event(event)?;
        rig.destroy_event(event)?;
        assert!(!rig.poll_stream(follower)?);
        gate.open();
        rig.wait_stream(follower)?;
        assert!(rig.poll_stream(leader)?);
    }
    Ok(())
}

#[test]
fn only_timed_events_that_are_done_have_a_time_between_them() -> Result<()> {
    let mut rig = Rig::new();
    let [start, end, untimed] = [EventKind::Timed, EventKind::Timed, EventKind::Awaited]
        .map(|kind| rig.create_event(0, kind).unwrap());
    // SAFETY: the streams and the events are live.
    unsafe {
        rig.record_event(NULL, untimed)?;
        rig.record_event(NULL, start)?;
        rig.wait_event(start)?;
        assert_faults(rig.elapsed_micros(start, untimed), "no time");
        assert_faults(rig.elapsed_micros(start, end), "no time");
        let gate = rig.hold(NULL);
        rig.record_event(NULL, end)?;
        assert_faults(rig.elapsed_micros(start, end), "no time");
        gate.open();
        rig.wait_event(end)?;
        let micros = rig.elapsed_micros(start, end)?;
        assert!(micros >= 0.0);
        assert_eq!(rig.elapsed_micros(end, start)?, -micros);
    }
    Ok(())
}

#[test]
fn flags_are_pinned_and_compare_across_the_wrap() -> Result<()> {
    let mut rig = Rig::new();
    let (writer, reader) = (rig.stream(0, true), rig.stream(0, true));
    let flag = rig.block(0, Heap::Pinned, &[0xff; 4]).cast::<AtomicU32>();
    // SAFETY: both streams are live, and the one flag that is accepted is in a pinned block.
    unsafe {
        assert_faults(rig.stream_write_value(writer, &AtomicU32::new(0), 1), "pageable");
        rig.stream_wait_value(reader, &*flag, u32::MAX - 1)?;
        rig.wait_stream(reader)?;
        rig.stream_wait_value(reader, &*flag, 1)?;
        assert!(!rig.poll_stream(reader)?);
        rig.stream_write_value(writer, &*flag, 2)?;
        rig.wait_stream(reader)?;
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
    let rig = Rig::new();
    let (stream, event) = (rig.stream(0, false), rig.create_event(0, EventKind::Timed)?);
    // SAFETY: this driver checks its handles.
    unsafe {
        assert_faults(rig.wait_stream(Stream { device: 1, ..stream }), "not live on device 1");
        assert_faults(rig.record_event(Stream::null(1), event), "own device");
        assert_faults(rig.destroy_stream(NULL), "null stream");
        rig.destroy_stream(stream)?;
        assert_faults(rig.record_event(stream, event), "stream");
        assert_faults(rig.destroy_stream(stream), "not live");
        rig.destroy_event(event)?;
        assert_faults(rig.stream_wait_event(NULL, event), "not live");
    }
    Ok(())
}
