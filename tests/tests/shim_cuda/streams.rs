//! Streams, and all that orders them: events, flags, callbacks and captures.

use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use wharf_core::kernel::{Kernel, Walk};
use wharf_core::platform::{
    Devices, EventKind, Heap, Libraries, Library, Memories, Priority, StreamOptions, Streams,
};
use wharf_core::{Callback, Driver, Handle, Result, Status, Stream};
use wharf_cuda::Cuda;
use wharf_tests::{Fault, Object, Setting, Standin};

use crate::{Block, assert_fails, load_kernel, new_stream, on};

const NON_BLOCKING: StreamOptions =
    StreamOptions { priority: Priority::Normal, non_blocking: true, compute_units: None };

/// A flag in pinned memory that is never freed.
fn new_flag(cuda: &Cuda, value: u32) -> Result<&'static AtomicU32> {
    // SAFETY: the allocation is aligned, large enough, and ours for good.
    let flag = unsafe { cuda.allocate(0, Heap::Pinned, 4)?.cast::<AtomicU32>().as_ref() };
    flag.store(value, Ordering::Release);
    Ok(flag)
}

/// What each callback of this process was told.
static TOLD: Mutex<Vec<bool>> = Mutex::new(Vec::new());
const NOTE: Callback = Callback {
    run: |_, succeeded| TOLD.lock().expect("no holder panics").push(succeeded),
    data: ptr::null(),
};

fn told() -> Vec<bool> {
    TOLD.lock().expect("no holder panics").clone()
}

#[test]
fn a_priority_reaches_the_stream() {
    on(Standin::cuda(), |cuda, controls| {
        for (priority, number) in
            [(Priority::Normal, 0), (Priority::Medium, -2), (Priority::High, -5)]
        {
            let stream = cuda.create_stream(0, &StreamOptions { priority, ..NON_BLOCKING })?;
            assert_eq!(controls.priority(stream), number);
        }
        Ok(())
    });
}

#[test]
fn only_a_non_blocking_stream_ignores_the_null_stream() {
    on(Standin::cuda(), |cuda, _| {
        let (gate, done) = (new_flag(cuda, 0)?, new_flag(cuda, 0)?);
        let (tied, free) = (new_stream(cuda, 0)?, cuda.create_stream(0, &NON_BLOCKING)?);
        // SAFETY: the streams and the flags last as long as the process.
        unsafe {
            cuda.stream_wait_value(Stream::null(0), gate, 1)?;
            cuda.stream_write_value(tied, done, 2)?;
            cuda.stream_write_value(free, done, 1)?;
            cuda.wait_stream(free)?;
            assert!(!cuda.poll_stream(tied)?);
            gate.store(1, Ordering::Release);
            cuda.wait_stream(tied)?;
            assert!(cuda.poll_stream(tied)?);
        }
        assert_eq!(done.load(Ordering::Acquire), 2);
        Ok(())
    });
}

#[test]
fn a_wait_for_a_flag_survives_its_wrapping() {
    on(Standin::cuda(), |cuda, _| {
        let (flag, stream) = (new_flag(cuda, u32::MAX)?, new_stream(cuda, 0)?);
        let passed = cuda.create_event(0, EventKind::Awaited)?;
        // SAFETY: the stream, the event and the flag last as long as the process.
        unsafe {
            cuda.stream_wait_value(stream, flag, u32::MAX - 1)?;
            cuda.record_event(stream, passed)?;
            cuda.stream_wait_value(stream, flag, 1)?;
            cuda.wait_event(passed)?;
            assert!(!cuda.poll_stream(stream)?);
            flag.store(2, Ordering::Release);
            cuda.wait_stream(stream)
        }
    });
}

#[test]
fn an_old_driver_supports_neither_flags_nor_compute_units() {
    on(Standin::old_cuda(), |cuda, _| {
        // SAFETY: the flag lasts as long as the process.
        let written = unsafe { cuda.stream_write_value(Stream::null(0), new_flag(cuda, 0)?, 1) };
        assert_fails(written, Status::NotSupported, "cuStreamWriteValue32_v2");
        let confined = StreamOptions { compute_units: Some(1), ..NON_BLOCKING };
        assert_fails(cuda.create_stream(0, &confined), Status::NotSupported, "too old");
        // SAFETY: the stream is new and unused.
        unsafe { cuda.destroy_stream(new_stream(cuda, 0)?) }
    });
}

#[test]
fn an_event_orders_streams_of_two_devices_even_once_destroyed() {
    on(Standin::cuda().set(Setting::Devices(2)), |cuda, _| {
        let sevens = Block::new(cuda, 0, Heap::Pinned, &[7, 7])?;
        let middle = Block::new(cuda, 0, Heap::Device, &[0, 0])?;
        let end = Block::new(cuda, 1, Heap::Device, &[0, 0])?;
        let (first, second) = (new_stream(cuda, 0)?, new_stream(cuda, 1)?);
        let (gate, event) = (new_flag(cuda, 0)?, cuda.create_event(0, EventKind::Awaited)?);
        // SAFETY: the blocks outlive `read`, which waits for both copies, and the rest are live.
        unsafe {
            assert!(cuda.poll_event(event)?);
            cuda.stream_wait_value(first, gate, 1)?;
            cuda.copy(first, &sevens.onto(&middle))?;
            cuda.record_event(first, event)?;
            cuda.stream_wait_event(second, event)?;
            cuda.copy(second, &middle.onto(&end))?;
            assert!(!cuda.poll_event(event)? && !cuda.poll_stream(second)?);
            cuda.destroy_event(event)?;
        }
        gate.store(1, Ordering::Release);
        assert_eq!(end.read()?, [7, 7]);
        Ok(())
    });
}

#[test]
fn only_timed_events_have_time_between_them() {
    on(Standin::cuda(), |cuda, _| {
        let (start, end) =
            (cuda.create_event(0, EventKind::Timed)?, cuda.create_event(0, EventKind::Timed)?);
        let untimed = cuda.create_event(0, EventKind::Awaited)?;
        // SAFETY: the events are live.
        unsafe {
            for event in [start, untimed, end] {
                cuda.record_event(Stream::null(0), event)?;
                cuda.wait_event(event)?;
            }
            assert!(cuda.elapsed_micros(start, end)? >= 0.0);
            assert_fails(
                cuda.elapsed_micros(start, untimed),
                Status::DriverError,
                "INVALID_HANDLE",
            );
        }
        Ok(())
    });
}

#[test]
fn a_callback_runs_once_in_its_turn_unless_it_was_refused() {
    on(Standin::cuda(), |cuda, controls| {
        // SAFETY: the callback may run on any thread.
        let enqueue = || unsafe { cuda.call_back(Stream::null(0), NOTE) };
        controls.fail(Fault::once("cuStreamAddCallback", 2));
        assert_fails(enqueue(), Status::MemoryError, "cuStreamAddCallback");
        assert_eq!(controls.holding(|| enqueue().map(|()| told()))?, []);
        cuda.wait_device(0)?;
        assert_eq!(told(), [true]);
        Ok(())
    });
}

#[test]
fn after_a_fault_callbacks_still_run_and_every_wait_fails() {
    on(Standin::cuda(), |cuda, controls| {
        let (stream, event) = (new_stream(cuda, 0)?, cuda.create_event(0, EventKind::Awaited)?);
        // SAFETY: all of these last as long as the process, and the callback may run anywhere.
        let waits = unsafe {
            cuda.stream_wait_value(stream, new_flag(cuda, 0)?, 1)?;
            cuda.call_back(stream, NOTE)?;
            cuda.record_event(stream, event)?;
            controls.fail_device(0);
            [cuda.wait_stream(stream), cuda.wait_event(event), cuda.poll_event(event).map(drop)]
        };
        for wait in waits.into_iter().chain([cuda.wait_device(0)]) {
            assert_fails(wait, Status::DriverError, "ILLEGAL_ADDRESS");
        }
        assert_eq!(told(), [false]);
        Ok(())
    });
}

#[test]
fn only_the_per_thread_handle_is_per_thread() {
    on(Standin::cuda(), |cuda, _| {
        let special = [0, 1, 2].map(|n| cuda.is_per_thread(Handle(ptr::without_provenance_mut(n))));
        assert_eq!(special, [false, false, true]);
        assert!(!cuda.is_per_thread(new_stream(cuda, 0)?.handle));
        Ok(())
    });
}

#[test]
fn compute_units_round_up_and_their_partition_goes_with_the_stream() {
    on(Standin::cuda(), |cuda, controls| {
        let confined = |units| StreamOptions { compute_units: Some(units), ..NON_BLOCKING };
        for (asked, given) in [(1, 8), (8, 8), (9, 12), (12, 12)] {
            let stream = cuda.create_stream(0, &confined(asked))?;
            assert_eq!(controls.multiprocessors(stream), given);
            // SAFETY: the stream is new and unused.
            unsafe { cuda.destroy_stream(stream) }?;
        }
        controls.fail(Fault::once("cuGreenCtxStreamCreate", 2));
        assert_fails(cuda.create_stream(0, &confined(1)), Status::MemoryError, "cuGreenCtx");
        assert_eq!(controls.leaks(), [(Object::Context, 1)]);
        Ok(())
    });
}

#[test]
fn the_null_stream_counts_as_capturing_beside_a_captured_stream_that_it_waits_for() {
    on(Standin::cuda(), |cuda, controls| {
        let [tied, free, null] =
            [new_stream(cuda, 0)?, cuda.create_stream(0, &NON_BLOCKING)?, Stream::null(0)];
        // SAFETY: the streams are live.
        let capturing = || [tied, free, null].map(|stream| unsafe { cuda.is_capturing(stream) });
        assert_eq!(capturing(), [false; 3].map(Ok));
        for (stream, expected) in [(tied, [true, false, true]), (free, [false, true, false])] {
            controls.begin_capture(stream);
            assert_eq!(capturing(), expected.map(Ok));
            assert_eq!(controls.end_capture(stream), Some(0));
        }
        Ok(())
    });
}

#[test]
fn a_capture_stays_valid_whatever_is_done_on_other_streams() {
    on(Standin::cuda(), |cuda, controls| {
        let src = Block::new(cuda, 0, Heap::Pinned, &[1; 8])?;
        let dst = Block::new(cuda, 0, Heap::Device, &[0; 8])?;
        let captured = cuda.create_stream(0, &NON_BLOCKING)?;
        controls.begin_capture(captured);

        for heap in [Heap::Device, Heap::Pinned, Heap::Managed] {
            assert_eq!(Block::new(cuda, 0, heap, &[3])?.read()?, [3]);
        }
        cuda.memory_usage(0)?;
        load_kernel(cuda, 0, Kernel::new(Walk::Copy, 1))?;
        let (other, event) = (new_stream(cuda, 0)?, cuda.create_event(0, EventKind::Timed)?);
        let page = NonNull::from(vec![0u8; 4096].leak()).cast();
        // SAFETY: all of these are live, and the captured copy never runs.
        unsafe {
            cuda.pin(0, page, 4096)?;
            cuda.unpin(0, page)?;
            cuda.record_event(other, event)?;
            cuda.wait_event(event)?;
            assert!(cuda.poll_event(event)? && cuda.poll_stream(other)?);
            cuda.elapsed_micros(event, event)?;
            cuda.destroy_handle(Library::Blas, 0, cuda.create_handle(Library::Blas, 0)?)?;
            cuda.copy(captured, &src.onto(&dst))?;
        }
        assert_eq!(controls.end_capture(captured), Some(1));
        assert_eq!(controls.calls("cuThreadExchangeStreamCaptureMode") % 2, 0);
        Ok(())
    });
}
