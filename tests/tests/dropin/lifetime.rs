//! Resets, contexts, threads and forks under the drop-in.

use std::ffi::c_void;
use std::time::{Duration, Instant};
use std::{fs, ptr, thread};

use libloading::Library;
use wharf::Result;
use wharf_core::platform::Heap;
use wharf_tests::Object;

use crate::application::{Application, Copying, GET, N, SET};
use crate::{CUBLAS, with_each_library};

fn count_workers() -> usize {
    let tasks = fs::read_dir("/proc/self/task").expect("there is a /proc").flatten();
    let names = tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
    names.filter(|name| name.starts_with("wharf-")).count()
}

#[test]
fn a_reset_device_gets_a_new_runtime_and_the_others_keep_theirs() {
    with_each_library(|app| {
        let use_device = |device| -> Result<()> {
            app.platform.set_current_device(device)?;
            let stream = app.stream()?;
            app.compare(SET, app.vector(None)?, 0);
            app.compare(GET.on(stream), app.vector(Some(Heap::Pinned))?, 0);
            Ok(())
        };
        use_device(0).and(use_device(1))?;
        for resets in 1..=3 {
            app.controls.reset(0);
            // One of these is likely to get the address of the drop-in's sentinel.
            for _ in 0..resets * 8 {
                app.platform.allocate(0, Heap::Device, 1)?;
            }
            use_device(0).and(use_device(1))?;
            assert_eq!(app.controls.calls("*ModuleLoadData"), 2 + resets);
        }
        Ok(())
    });
}

#[test]
fn the_workers_of_a_reset_device_end() {
    CUBLAS.preloaded().env("WHARF_THREADS", "2").run(|controls| {
        let app = Application::start(CUBLAS, controls)?;
        for _ in 0..4 {
            // With these gaps, the host side is long enough to start the workers.
            let vector = app.vector(None)?;
            app.compare(SET, Copying { host: (vector.host.0, 5), ..vector }, 0);
            controls.reset(0);
        }
        // A new thread names itself, and a call need not wait for that.
        let start = Instant::now();
        while count_workers() == 0 && start.elapsed() < Duration::from_secs(10) {
            thread::sleep(Duration::from_millis(1));
        }
        assert!((1..=2).contains(&count_workers()), "{} workers", count_workers());
        Ok(())
    });
}

#[test]
fn a_context_of_the_programs_own_is_left_alone_and_gets_no_primary_one_beside_it() {
    CUBLAS.preloaded().set(wharf_tests::Setting::Devices(2)).run(|controls| {
        let app = Application::start(CUBLAS, controls)?;
        let vector = app.vector(None)?;
        for device in [1, 0] {
            let held = controls.live(Object::Context);
            // SAFETY: this is the function's type, and the place is writable.
            let status = unsafe {
                let driver = Library::new("libcuda.so.1").expect("there is a driver");
                type Create = unsafe extern "C" fn(*mut *mut c_void, u32, i32) -> u32;
                driver.get::<Create>("cuCtxCreate_v2").expect("it is there")(
                    &mut ptr::null_mut(),
                    0,
                    device,
                )
            };
            assert_eq!(status, 0);
            app.compare(SET, vector, 1);
            assert!(device == 0 || controls.live(Object::Context) == held);
        }
        Ok(())
    });
}

#[test]
fn threads_make_their_first_calls_at_once() {
    with_each_library(|app| {
        let work = |first: u32| -> Result<()> {
            app.platform.set_current_device(0)?;
            let vector = app.vector(None)?;
            for form in [SET, GET, SET.on(app.stream()?)] {
                app.write(if form.get { vector.device.0 } else { vector.host.0 }, first);
                assert_eq!(app.call_uncounted(form, vector), 0);
                let (host, device) = (app.read(vector.host.0), app.read(vector.device.0));
                assert!(host[..N as usize].iter().eq(device.iter().step_by(2).take(N as usize)));
            }
            Ok(())
        };
        thread::scope(|scope| {
            let threads = [1, 2, 3, 4].map(|number| scope.spawn(move || work(number << 24)));
            threads.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))
        })?;
        assert_eq!(app.controls.calls("*ModuleLoadData"), 1);
        Ok(())
    });
}

#[test]
fn a_forked_child_gets_the_vendors_answer() {
    with_each_library(|app| {
        let vector = app.vector(None)?;
        app.compare(SET, vector, 0);
        let mut ending = 0;
        // SAFETY: the child makes one call and ends, and `ending` is writable.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(app.call_uncounted(SET, vector) as i32),
                child => assert_eq!(libc::waitpid(child, &mut ending, 0), child),
            }
        }
        let failed_copy = if app.blas.prefix == "cublas" { 11 } else { 6 };
        assert!(libc::WIFEXITED(ending) && libc::WEXITSTATUS(ending) == failed_copy, "{ending:#x}");
        app.compare(GET, vector, 0);
        Ok(())
    });
}
