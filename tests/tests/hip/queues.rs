//! Streams, the thread's device, captures, failures and library handles.

use std::ffi::c_void;

use wharf::{PointerMode, Priority, QueueOptions, Status, View, raw};
use wharf_core::platform::{Library, StreamOptions};
use wharf_core::{Handle, Stream};
use wharf_tests::{Fault, Standin};

use crate::{assert_fails, config, on_each, stream_of, with};

#[test]
fn a_queue_has_its_priority_and_its_compute_units() {
    on_each(|_, queue, controls| {
        let made = |options: QueueOptions| {
            let queue = queue.device().queue_with(&options)?;
            stream_of(&queue).map(|s| (controls.priority(s), controls.multiprocessors(s)))
        };
        let plain = QueueOptions::default();
        assert_eq!(made(plain)?, (0, 12));
        assert_eq!(made(plain.with_priority(Priority::Medium))?, (0, 12));
        assert_eq!(made(plain.with_priority(Priority::High))?, (-1, 12));
        assert_eq!(made(plain.with_compute_units(3))?, (0, 4));
        assert_eq!(made(plain.with_compute_units(12))?, (0, 12));
        Ok(())
    });
}

#[test]
fn work_on_another_device_leaves_the_threads_own_as_it_was_even_if_it_fails() {
    on_each(|wharf, _, controls| {
        wharf.device(2)?.make_current()?;
        let queue = wharf.device(1)?.queue()?;
        assert_eq!(queue.download(&queue.upload(&[7u8; 10])?)?, [7; 10]);
        controls.fail(Fault::always("hipMalloc", 2));
        assert_fails(
            queue.zeros::<u8>(10),
            Status::MemoryError,
            "hipMalloc gave 2 (hipErrorOutOfMemory)",
        );
        assert_eq!((controls.current_device(), wharf.current_device()?.index()), (Some(2), 2));
        Ok(())
    });
}

#[test]
fn staged_async_transfers_hand_over_by_callbacks() {
    on_each(|_, queue, controls| {
        let host: Vec<u32> = (0..1 << 20).collect();
        let (mut device, mut back) = (queue.zeros::<u32>(1 << 19)?, vec![0; 1 << 19]);
        controls.holding(|| {
            // SAFETY: all three outlive the wait below, and nothing else touches them.
            unsafe {
                queue.copy_async(View::vector(&host, 1 << 19, 2)?, &mut device)?;
                queue.copy_async(&device, &mut back)
            }
        })?;
        queue.wait()?;
        assert!(back.iter().eq(host.iter().step_by(2)));
        assert!(controls.calls("hipStreamAddCallback") > 0);
        Ok(())
    });
}

#[test]
fn a_failed_device_is_reported_although_hip_tells_callbacks_of_success() {
    with(Standin::hip(7), config(), |_, queue, controls| {
        let (device, mut host) = (queue.zeros::<u32>(1 << 20)?, vec![0; 1 << 20]);
        controls.holding(|| {
            // SAFETY: both outlive the wait below, and nothing else touches them.
            unsafe { queue.copy_async(&device, &mut host) }.map(|()| controls.fail_device(0))
        })?;
        assert_fails(queue.wait(), Status::DriverError, "hipErrorIllegalAddress");
        Ok(())
    });
}

#[test]
fn a_capture_is_seen_and_survives_work_elsewhere() {
    on_each(|wharf, queue, controls| {
        let (platform, captured) = (raw::platform(wharf)?, stream_of(queue)?);
        controls.begin_capture(captured);
        let elsewhere = wharf.device(1)?.queue()?;
        assert_eq!(elsewhere.download(&elsewhere.upload(&[7u8; 10])?)?, [7; 10]);
        for (stream, expected) in
            [(captured, true), (Stream::null(0), true), (Stream::null(1), false)]
        {
            // SAFETY: the stream is live.
            assert_eq!(unsafe { platform.is_capturing(stream) }?, expected);
        }
        assert_eq!(controls.end_capture(captured), Some(0));
        Ok(())
    });
}

#[test]
fn a_handle_is_bound_to_a_stream_and_reset_to_what_its_version_made() {
    for (version, name, atomics) in
        [(5, "libhipblas.so.0", 1), (6, "libhipblas.so.2", 1), (7, "libhipblas.so.3", 0)]
    {
        with(Standin::hip(version), config(), |wharf, _, controls| {
            let platform = raw::platform(wharf)?;
            let stream = platform.create_stream(0, &StreamOptions::default())?;
            // SAFETY: the handles and the stream are live until they are destroyed, and the two
            // functions are as hipblas.h declares them, in a library that the shim keeps loaded.
            unsafe {
                let blas = platform.create_handle(Library::Blas, 0)?;
                let sparse = platform.create_handle(Library::Sparse, 0)?;
                let library = libloading::Library::new(name).expect("the library is there");
                let set =
                    library.get::<extern "C" fn(*mut c_void, u32) -> u32>("hipblasSetAtomicsMode");
                let get = library
                    .get::<extern "C" fn(*mut c_void, &mut u32) -> u32>("hipblasGetAtomicsMode");
                assert_eq!(set.expect("it is there")(blas.0, 1 - atomics), 0);
                platform.set_pointer_mode(blas, PointerMode::Device)?;
                assert_eq!(platform.pointer_mode(blas)?, PointerMode::Device);

                for (library, handle) in [(Library::Blas, blas), (Library::Sparse, sparse)] {
                    platform.bind_handle(library, handle, stream)?;
                    assert_eq!(controls.bound_stream(handle), stream.handle);
                    platform.reset_handle(library, 0, handle)?;
                    assert_eq!(controls.bound_stream(handle), Handle::NULL);
                }
                let mut mode = 9;
                assert_eq!(get.expect("it is there")(blas.0, &mut mode), 0);
                assert_eq!((mode, platform.pointer_mode(blas)?), (atomics, PointerMode::Host));
                platform.destroy_handle(Library::Blas, 0, blas)?;
                platform.destroy_handle(Library::Sparse, 0, sparse)?;
                platform.destroy_stream(stream)
            }
        });
    }
}

#[test]
fn without_the_libraries_only_their_handles_are_missing() {
    with(Standin::hip(7).without_libraries(), config(), |wharf, queue, _| {
        for (library, name) in
            [(Library::Blas, "libhipblas.so.3"), (Library::Sparse, "libhipsparse.so.4")]
        {
            assert_fails(
                raw::platform(wharf)?.create_handle(library, 0),
                Status::NotSupported,
                name,
            );
        }
        assert_eq!(queue.download(&queue.upload(&[7u8; 10])?)?, [7; 10]);
        Ok(())
    });
}
