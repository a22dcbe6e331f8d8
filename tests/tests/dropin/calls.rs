//! Which calls Wharf does, and that nobody could tell.

use std::ptr;

use wharf_core::platform::Heap;
use wharf_core::{Handle, Stream};
use wharf_tests::{Fault, Object, Setting};

use crate::application::{Application, Copying, Form, GET, N, SET, WORDS};
use crate::{LIBRARIES, with_each_library};

#[test]
fn every_entry_point_goes_through_wharf_with_the_vendors_result() {
    with_each_library(|app| {
        let stream = app.stream()?.handle;
        for (heap, host_ld) in [(None, 4), (Some(Heap::Pinned), 3)] {
            let Copying { host: (host, _), device: (device, _), .. } = app.vector(heap)?;
            for form in Form::all(app.blas.prefix, stream) {
                let (rows, host_ld) = if form.vector { (1, host_ld - 2) } else { (3, host_ld) };
                app.compare(
                    form,
                    Copying { rows, cols: N, host: (host, host_ld), device: (device, 5) },
                    0,
                );
            }
        }
        Ok(())
    });
}

#[test]
fn bad_and_empty_calls_reach_the_vendor_once_and_have_its_status() {
    with_each_library(|app| {
        let good = app.vector(None)?;
        let (host, device) = (good.host.0, good.device.0);
        for form in Form::all(app.blas.prefix, Handle::NULL) {
            for bad in [
                Copying { cols: 0, ..good },
                Copying { cols: -N, ..good },
                Copying { host: (host, 0), ..good },
                Copying { device: (device, -1), ..good },
                Copying { host: (ptr::null_mut(), 1), ..good },
                Copying { device: (ptr::null_mut(), 2), ..good },
                Copying { device: (device, 6), ..good },
            ] {
                app.compare(form, bad, 1);
            }
        }
        app.compare(Form { vector: false, ..SET }, Copying { rows: 2, ..good }, 1);
        Ok(())
    });
}

#[test]
fn memory_of_an_unusual_kind_is_left_to_the_vendor() {
    with_each_library(|app| {
        let good = app.vector(None)?;
        let mut odd = Vec::new();
        for heap in [Heap::Managed, Heap::Device] {
            odd.push(Copying { host: (app.array(Some(heap))?, 1), ..good });
        }
        for heap in [Some(Heap::Managed), Some(Heap::Pinned), None] {
            odd.push(Copying { device: (app.array(heap)?, 2), ..good });
        }
        app.platform.set_current_device(1)?;
        odd.push(app.vector(None)?);
        app.platform.set_current_device(0)?;
        for copying in odd {
            [SET, GET].into_iter().for_each(|form| app.compare(form, copying, 1));
        }
        assert_eq!(app.controls.calls("*EnablePeerAccess"), 0);

        for pinned in [0, N as usize - 1] {
            let copying = app.vector(None)?;
            let word =
                ptr::NonNull::new(copying.host.0.wrapping_add(pinned)).expect("it is not null");
            // SAFETY: the word is in an array that is never freed.
            unsafe { app.platform.pin(0, word.cast(), 4) }?;
            assert_eq!(app.call(SET, copying).1, 1);
        }
        Ok(())
    });
}

#[test]
fn a_download_into_memory_that_is_pinned_for_reading_is_left_to_the_vendor() {
    // Here rocBLAS is on ROCm 5, where Wharf pins no read-only memory.
    for blas in LIBRARIES.iter().filter(|blas| blas.prefix != "rocblas") {
        blas.preloaded().run(|controls| {
            let (app, bytes) = (Application::start(*blas, controls)?, 4 * WORDS);
            // SAFETY: the mapping is new, and is never unmapped.
            let start = unsafe {
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
                let start = libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ, flags, -1, 0);
                app.platform.pin(
                    0,
                    ptr::NonNull::new(start.cast()).expect("it is not null"),
                    bytes,
                )?;
                start.cast()
            };
            let copying = Copying { host: (start, 1), ..app.vector(None)? };
            assert_eq!(app.call(SET, copying), (0, 0));
            let (status, copies) = app.call(GET, copying);
            assert!(status != 0 && copies == 1);
            Ok(())
        });
    }
}

#[test]
fn a_pitch_that_the_vendor_refuses_is_refused() {
    // Here rocBLAS is on ROCm 5, which reports no largest pitch.
    for blas in LIBRARIES.iter().filter(|blas| blas.prefix != "rocblas") {
        blas.preloaded().set(Setting::MaxPitch(16)).run(|controls| {
            let app = Application::start(*blas, controls)?;
            let vector = app.vector(None)?;
            let (status, copies) =
                app.call(SET, Copying { device: (vector.device.0, 5), ..vector });
            assert!(status != 0 && copies == 1);
            Ok(())
        });
    }
}

#[test]
fn calls_that_cannot_gain_make_wharf_set_nothing_up() {
    with_each_library(|app| {
        let (pageable, pinned) = (app.vector(None)?, app.vector(Some(Heap::Pinned))?);
        let before = (app.controls.calls("*"), app.controls.leaks());
        assert_eq!(app.call(SET, Copying { cols: 100, ..pageable }), (0, 1));
        assert_eq!(app.controls.calls("*"), before.0 + 1);

        assert_eq!(app.call(GET, Copying { device: (pinned.device.0, 1), ..pinned }), (0, 1));
        let made = app.controls.leaks().into_iter().filter(|kind| !before.1.contains(kind));
        assert_eq!(made.filter(|&(kind, _)| kind != Object::Context).count(), 0);
        Ok(())
    });
}

#[test]
fn capturing_and_per_thread_streams_are_left_to_the_vendor() {
    with_each_library(|app| {
        let (pinned, stream) = (app.vector(Some(Heap::Pinned))?, app.stream()?);
        let per_thread = Stream { device: 0, handle: Handle(ptr::without_provenance_mut(2)) };
        app.compare(SET.on(per_thread), pinned, 1);
        app.compare(SET.on(stream), pinned, 0);

        app.controls.begin_capture(stream);
        assert_eq!(app.call(SET.on(stream), pinned), (0, 1));
        assert_eq!(app.controls.end_capture(stream), Some(1));

        // The null stream would have to wait for the captured one.
        app.controls.begin_capture(stream);
        assert_ne!(app.call(SET, pinned).0, 0);
        assert_eq!(app.controls.end_capture(stream), None);
        Ok(())
    });
}

#[test]
fn a_stream_of_another_device_is_left_to_the_vendor() {
    with_each_library(|app| {
        app.platform.set_current_device(1)?;
        let stream = app.stream()?;
        app.compare(SET.on(stream), app.vector(None)?, 0);
        app.platform.set_current_device(0)?;
        app.compare(SET.on(stream), app.vector(None)?, 1);
        Ok(())
    });
}

#[test]
fn an_async_call_has_finished_with_pageable_memory_when_it_returns() {
    with_each_library(|app| {
        let (vector, stream) = (app.vector(None)?, app.stream()?);
        app.write(vector.host.0, 100);
        assert_eq!(app.call(SET.on(stream), vector), (0, 0));
        // SAFETY: the array has these words, and the call has returned.
        let host = || unsafe { std::slice::from_raw_parts_mut(vector.host.0, WORDS) };
        host().fill(0);
        assert_eq!(app.call(GET.on(stream), vector), (0, 0));
        assert!(host()[..N as usize].iter().copied().eq(100..100 + N as u32));
        Ok(())
    });
}

#[test]
fn no_call_waits_for_earlier_work_that_the_vendors_would_not_wait_for() {
    with_each_library(|app| {
        let (pinned, stream) = (app.vector(Some(Heap::Pinned))?, app.stream()?);
        let short = Copying { cols: 2000, ..app.vector(None)? };
        let give_work = |stream| app.call(GET.on(stream), Copying { cols: 1, ..pinned });
        for busy in [stream, Stream::null(0)] {
            app.controls.holding(|| {
                give_work(busy);
                assert_eq!(app.call(SET.on(stream), short), (0, 1));
            });
            app.platform.wait_device(0)?;
        }
        // Wharf loads its kernels only while there is no such work.
        for copies in [1, 0] {
            app.controls.holding(|| {
                give_work(stream);
                assert_eq!(app.call(SET.on(stream), pinned), (0, copies));
            });
            app.compare(SET.on(stream), pinned, 0);
        }
        Ok(())
    });
}

#[test]
fn an_async_download_does_not_load_the_kernels_while_the_null_stream_has_work() {
    with_each_library(|app| {
        let (pinned, pageable) = (app.vector(Some(Heap::Pinned))?, app.vector(None)?);
        let (form, count) = (GET.on(app.stream()?), |calls| app.controls.calls(calls));
        std::thread::scope(|threads| {
            app.controls.holding(|| {
                app.call(GET.on(Stream::null(0)), Copying { cols: 1, ..pinned });
                let copies = count(app.blas.copies);
                threads.spawn(|| {
                    app.platform.set_current_device(0).expect("there is a device");
                    app.call_uncounted(form, pageable)
                });
                while count(app.blas.copies) == copies {
                    assert_eq!(count("*ModuleLoadData"), 0);
                    std::thread::yield_now();
                }
            })
        });
        app.platform.wait_device(0).map(|()| app.compare(form, pageable, 0))
    });
}

#[test]
fn a_call_that_wharf_fails_at_is_made_again_by_the_vendor() {
    with_each_library(|app| {
        const UNKNOWN: u32 = 999;
        let vector = app.vector(None)?;
        for calls in ["*M*lloc*", "*LaunchKernel", "*StreamQuery"] {
            app.controls.fail(Fault::always(calls, UNKNOWN));
            [SET, GET].into_iter().for_each(|form| app.compare(form, vector, 1));
            app.controls.heal();
        }
        app.compare(GET, vector, 0);

        app.controls.fail_device(0);
        let (status, copies) = app.call(GET, vector);
        assert!(status != 0 && copies == 1);
        Ok(())
    });
}
