//! Init and finalize, settings, the log, the last error, and the ends of threads and processes.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::ptr::{self, null_mut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread;

use wharf_capi::*;
use wharf_tests::{Fault, Standin};

use crate::*;

#[test]
fn init_and_finalize_are_counted_on_any_thread() {
    uninitialised(|| {
        for _ in 0..2 {
            fails(wharf_finalize(), WHARF_NOT_INITIALIZED, "the init count is 0");
            ok(wharf_init());
            thread::spawn(|| ok(wharf_init())).join().unwrap();
            ok(wharf_finalize());
            assert_eq!(OnDevice::new(&[1, 2]).read(), [1, 2]);
            thread::spawn(|| ok(wharf_finalize())).join().unwrap();
            fails(wharf_device_count(Some(&mut 0)), WHARF_NOT_INITIALIZED, "not initialised");
        }
    });
}

#[test]
fn init_opens_no_device() {
    on_the_driver(|controls| assert_eq!(controls.calls("cuDevicePrimaryCtxRetain"), 0));
}

#[test]
fn the_last_finalize_finishes_the_work_and_ends_every_handle() {
    uninitialised(|| {
        let (source, mut copy) = (vec![7u8; 1 << 22], vec![0u8; 1 << 21]);
        let (src, dst) = (source.as_ptr().cast(), copy.as_mut_ptr().cast());
        ok(wharf_init());
        let (queue, event) = (queue_with(0, 0), out(|event| wharf_event_create(0, 0, event)));
        ok(wharf_queue_retain(queue));
        // SAFETY: both vectors hold their elements, and outlive the finalize that waits.
        ok(unsafe { wharf_copy_vector_async(1 << 21, 1, src, 2, dst, 1, queue) });
        ok(wharf_finalize());
        assert!(copy.iter().all(|&byte| byte == 7));
        initialised(|| {
            assert_ne!(queue_with(0, 0), queue);
            assert_ne!(out(|event| wharf_event_create(0, 0, event)), event);
            fails(wharf_queue_sync(queue), WHARF_INVALID_HANDLE, "not a live queue");
            fails(wharf_event_sync(event), WHARF_INVALID_HANDLE, "not a live event");
        });
    });
}

#[test]
fn a_call_that_races_with_finalize_works_or_says_that_it_is_too_late() {
    uninitialised(|| {
        let (stop, successes) = (AtomicBool::new(false), AtomicU32::new(0));
        let race = || {
            while !stop.load(SeqCst) {
                let (mut queue, mut copy) = (NULL_QUEUE, 0u8);
                let (src, dst) = (ptr::from_ref(&5u8).cast(), (&raw mut copy).cast());
                let created = create_queue(0, &[], Some(&mut queue));
                assert!([WHARF_SUCCESS, WHARF_NOT_INITIALIZED].contains(&created));
                // SAFETY: each side is one byte, and the call blocks.
                let copied = unsafe { wharf_copy_vector(1, 1, src, 1, dst, 1, queue) };
                let late = [WHARF_NOT_INITIALIZED, WHARF_INVALID_HANDLE].contains(&copied);
                assert_eq!((copied == WHARF_SUCCESS, copy), (!late, if late { 0 } else { 5 }));
                successes.fetch_add(copy.into(), SeqCst);
                wharf_queue_release(queue);
                thread::yield_now();
            }
        };
        thread::scope(|scope| {
            let racers = [scope.spawn(race), scope.spawn(race)];
            for _ in 0..50 {
                let before = successes.load(SeqCst);
                initialised(|| {
                    while successes.load(SeqCst) == before && !racers[0].is_finished() {
                        thread::yield_now();
                    }
                });
            }
            stop.store(true, SeqCst);
        });
    });
}

/// Leaks as an application might, but where a leak checker can tell that from a leak of Wharf's.
fn never_free(memory: *mut c_void) {
    static KEPT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    KEPT.lock().unwrap().push(memory.addr());
}

#[test]
fn the_last_finalize_reports_leaks_on_standard_error() {
    for machine in [host(), cuda()] {
        let output = machine.output(|_| {
            initialised(|| {
                never_free(out(|ptr| wharf_malloc(ptr, 100)));
                never_free(out(|ptr| wharf_malloc(ptr, 20)));
                never_free(out(|ptr| wharf_malloc_pinned(ptr, 30)));
                never_free(out(|ptr| wharf_malloc_host(ptr, 40, 8)));
                initialised(|| ());
                eprintln!("not yet");
            });
            Ok(())
        });
        let Some(output) = output else { continue };
        let expected = "not yet\n\
            wharf warn: leaked 2 device allocations, of 120 bytes\n\
            wharf warn: leaked 1 pinned allocation, of 30 bytes\n\
            wharf warn: leaked 1 host allocation, of 40 bytes\n";
        assert_eq!(String::from_utf8_lossy(&output.stderr), expected);
    }
}

#[test]
fn exiting_with_work_in_flight_and_no_finalize_is_quiet() {
    for machine in [host(), cuda()] {
        let output = machine.output(|_| {
            ok(wharf_init());
            let device = OnDevice::new(&vec![0; 1 << 24]);
            device.write_async(sevens(1 << 24), queue_with(0, 0));
            std::process::exit(0)
        });
        assert!(
            output.as_ref().is_none_or(|it| it.status.success() && it.stderr.is_empty()),
            "{output:?}"
        );
    }
}

#[test]
fn a_threads_destructors_can_call_and_fail_after_the_driver_has_gone() {
    struct Owner(Cell<wharf_queue_t>);
    static RAN: AtomicBool = AtomicBool::new(false);
    impl Drop for Owner {
        fn drop(&mut self) {
            ok(wharf_queue_release(self.0.get()));
            fails(wharf_queue_release(self.0.get()), WHARF_INVALID_HANDLE, "not a live queue");
            RAN.store(true, SeqCst);
        }
    }
    thread_local!(static OWNER: Owner = const { Owner(Cell::new(NULL_QUEUE)) });
    const DEINITIALISED: u32 = 4;
    let output = cuda().fail(Fault::always("cu*Destroy*", DEINITIALISED)).output(|_| {
        ok(wharf_init());
        thread::spawn(|| OWNER.with(|owner| owner.0.set(queue_with(0, 0)))).join().unwrap();
        assert!(RAN.load(SeqCst));
        Ok(())
    });
    assert!(
        output.as_ref().is_none_or(|it| it.status.success() && it.stderr.is_empty()),
        "{output:?}"
    );
}

#[test]
fn a_forked_child_gets_errors_and_its_parent_goes_on() {
    everywhere(|| {
        let (queue, device) = (queue_with(0, 0), OnDevice::new(&[0; 2]));
        device.write_async(&[1, 2], queue);
        // SAFETY: the child only makes calls that refuse before they take a lock.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let statuses = [
                wharf_queue_sync(queue),
                // SAFETY: the call is refused in a child.
                unsafe { wharf_copy_vector(1, 1, device.start, 1, device.start, 1, queue) },
                // SAFETY: as above.
                unsafe { wharf_free(device.start) },
                wharf_queue_release(queue),
                wharf_init(),
                wharf_finalize(),
            ];
            // SAFETY: the child ends without running what it inherited.
            unsafe { libc::_exit((statuses != [WHARF_NOT_SUPPORTED; 6]).into()) };
        }
        let mut ending = -1;
        // SAFETY: `ending` is writable.
        assert_eq!((unsafe { libc::waitpid(child, &mut ending, 0) }, ending), (child, 0));
        assert_eq!(device.read(), [1, 2]);
    });
}

#[test]
fn an_init_that_fails_says_why_and_does_not_count() {
    for (name, value, status, words) in [
        ("WHARF_BACKEND", "opencl", WHARF_INVALID_VALUE, "WHARF_BACKEND is \"opencl\""),
        ("WHARF_THREADS", "-1", WHARF_INVALID_VALUE, "WHARF_THREADS"),
        ("WHARF_STAGING_MB", "0", WHARF_INVALID_VALUE, "WHARF_STAGING_MB"),
        ("WHARF_HOST_DEVICES", "two", WHARF_INVALID_VALUE, "WHARF_HOST_DEVICES"),
        ("WHARF_LOG", "loud", WHARF_INVALID_VALUE, "WHARF_LOG"),
        ("WHARF_BACKEND", "cuda", WHARF_NO_DEVICE, "no CUDA driver"),
    ] {
        host().env(name, value).run(|_| {
            fails(wharf_init(), status, words);
            fails(wharf_finalize(), WHARF_NOT_INITIALIZED, "the init count is 0");
            // The next init reads the environment again.
            // SAFETY: the process runs this test alone, and Wharf has no thread yet.
            unsafe { std::env::remove_var(name) };
            initialised(|| ());
            Ok(())
        });
    }
}

#[test]
fn with_no_driver_there_are_no_devices_and_the_reason_is_given() {
    Standin::no_driver().run(|_| {
        initialised(|| {
            assert_eq!(out(|count| wharf_device_count(count)), 0);
            assert_eq!(out(|backend| wharf_get_backend(backend)), WHARF_BACKEND_AUTO);
            let calls: [fn() -> wharf_status; 6] = [
                || wharf_get_device(Some(&mut 0)),
                || wharf_set_device(0),
                || wharf_set_device(-1),
                || wharf_malloc(Some(&mut null_mut()), 8),
                || create_queue(0, &[], Some(&mut null_mut())),
                || wharf_queue_sync(NULL_QUEUE),
            ];
            for call in calls {
                fails(call(), WHARF_NO_DEVICE, "no CUDA driver");
            }
            // SAFETY: the memory is new, and nothing uses it.
            ok(unsafe { wharf_free_host(out(|ptr| wharf_malloc_host(ptr, 8, 8))) });
        });
        Ok(())
    });
}

type Lines = Mutex<Vec<(i32, String)>>;

unsafe extern "C" fn keep_line(level: i32, line: *const c_char, lines: *mut c_void) {
    // SAFETY: the test passes its `Lines`, which outlive the runtime.
    unsafe { &*lines.cast::<Lines>() }.lock().unwrap().push((level, text(line)));
}

#[test]
fn settings_from_code_win_and_the_callback_hears_of_failed_calls() {
    cuda().env("WHARF_BACKEND", "junk").run(|_| {
        let settings = [
            [WHARF_SETTING_BACKEND, WHARF_BACKEND_HOST.into()],
            [WHARF_SETTING_THREADS, 5],
            [WHARF_SETTING_STAGING_BYTES, 64 << 10],
            [WHARF_SETTING_HOST_DEVICES, 2],
            [WHARF_SETTING_LOG, WHARF_LOG_TRACE.into()],
            [0, 0],
        ];
        let lines = Lines::default();
        let user_data = (&raw const lines).cast_mut().cast();
        // SAFETY: the list ends in 0, and `keep_line` gets the lines that it expects.
        ok(unsafe { wharf_init_with(settings.as_ptr().cast(), Some(keep_line), user_data) });
        assert_eq!(out(|backend| wharf_get_backend(backend)), WHARF_BACKEND_HOST);
        assert!(devices::report().contains("Workers: 5, with staging rings of 64 KiB"));
        fails(wharf_set_device(2), WHARF_INVALID_DEVICE, "the count is 2");
        never_free(out(|ptr| wharf_malloc(ptr, 8)));
        ok(wharf_finalize());

        let lines = lines.into_inner().unwrap();
        let has = |level, words| lines.iter().any(|line| line.0 == level && line.1.contains(words));
        assert!(has(WHARF_LOG_TRACE, "wharf_set_device failed: device is 2"), "{lines:?}");
        assert!(has(WHARF_LOG_WARN, "leaked 1 device allocation"), "{lines:?}");
        Ok(())
    });
}

#[test]
fn the_wait_setting_means_what_its_variable_does() {
    let (spin, sleep) = (WHARF_WAIT_SPIN, WHARF_WAIT_SLEEP);
    for (variable, same, other) in [("spin", spin, sleep), ("sleep", sleep, spin)] {
        cuda().env("WHARF_WAIT", variable).run(|_| {
            let lines = Lines::default();
            let user_data = (&raw const lines).cast_mut().cast();
            // SAFETY: a null list is an empty one, and `keep_line` gets the lines that it expects.
            ok(unsafe { wharf_init_with(ptr::null(), Some(keep_line), user_data) });
            // A later init warns of each setting that differs from the running one.
            for (wait, warnings) in [(same, 0), (other, 1)] {
                let settings = [WHARF_SETTING_WAIT, wait.into(), 0];
                // SAFETY: the list ends in 0.
                ok(unsafe { wharf_init_with(settings.as_ptr(), None, null_mut()) });
                ok(wharf_finalize());
                let lines = lines.lock().unwrap();
                let found = lines.iter().filter(|line| line.1.ends_with("ignored: wait"));
                assert_eq!(found.count(), warnings, "{lines:?}");
            }
            ok(wharf_finalize());
            Ok(())
        });
    }
}

#[test]
fn a_bad_setting_from_code_is_refused_by_name() {
    host().run(|_| {
        for (settings, words) in [
            ([7, 0, 0, 0, 0], "name is 7"),
            ([-1, 0, 0, 0, 0], "name is -1"),
            ([WHARF_SETTING_BACKEND, 5, 0, 0, 0], "WHARF_SETTING_BACKEND is 5"),
            ([WHARF_SETTING_THREADS, -1, 0, 0, 0], "WHARF_SETTING_THREADS is -1"),
            ([WHARF_SETTING_STAGING_BYTES, 1, 0, 0, 0], "staging size is 1"),
            ([WHARF_SETTING_HOST_DEVICES, (1 << 32) + 1, 0, 0, 0], "is 4294967297"),
            ([WHARF_SETTING_WAIT, 2, 0, 0, 0], "WHARF_SETTING_WAIT is 2"),
            ([WHARF_SETTING_LOG, 0, WHARF_SETTING_LOG, 0, 0], "WHARF_SETTING_LOG is given twice"),
        ] {
            // SAFETY: each list ends in 0.
            let status = unsafe { wharf_init_with(settings.as_ptr(), None, null_mut()) };
            fails(status, WHARF_INVALID_VALUE, words);
        }
        // SAFETY: a null list is an empty one.
        ok(unsafe { wharf_init_with(ptr::null(), None, null_mut()) });
        ok(wharf_finalize());
        Ok(())
    });
}

#[test]
fn each_thread_has_its_own_last_error_which_a_success_leaves_alone() {
    everywhere(|| {
        fails(wharf_set_device(-7), WHARF_INVALID_DEVICE, "wharf_set_device: device is -7");
        let other = thread::spawn(|| {
            assert_eq!(text(wharf_last_error()), "");
            fails(wharf_set_device(8), WHARF_INVALID_DEVICE, "device is 8");
        });
        other.join().unwrap();
        ok(wharf_set_device(0));
        assert!(text(wharf_last_error()).contains("device is -7"));
    });
}

#[test]
fn the_version_and_the_status_strings_need_no_init() {
    assert_eq!(text(wharf_version()), wharf::VERSION);
    for (status, words) in [
        (WHARF_SUCCESS, "success"),
        (WHARF_INVALID_HANDLE, "invalid handle"),
        (WHARF_NOT_IMPLEMENTED, "not implemented"),
        (WHARF_PERF_DEGRADED, "performance degraded"),
        (WHARF_SIZE_QUERY_MISMATCH, "size query mismatch"),
        (WHARF_SIZE_INCREASED, "size increased"),
        (WHARF_SIZE_UNCHANGED, "size unchanged"),
        (12, "unknown status"),
        (i32::MIN, "unknown status"),
    ] {
        assert_eq!(text(wharf_status_string(status)), words);
    }
}

#[test]
fn with_no_gpu_the_setting_that_allows_the_host_back_end_gets_it() {
    Standin::no_driver().run(|_| {
        let settings = [WHARF_SETTING_BACKEND, WHARF_BACKEND_GPU_OR_HOST.into(), 0];
        // SAFETY: the list ends with 0.
        ok(unsafe { wharf_init_with(settings.as_ptr(), None, std::ptr::null_mut()) });
        assert_eq!(out(|backend| wharf_get_backend(backend)), WHARF_BACKEND_HOST);
        ok(wharf_finalize());
        Ok(())
    });
}
