//! What init does and does not do, and whose contexts are whose.

use std::{fs, thread};

use wharf::{Backend, Config, Memory, Result, Status, View, Wait, Wharf, raw};
use wharf_core::platform::{Heap, Memories};
use wharf_cuda::Cuda;
use wharf_tests::{Fault, Setting, Standin};

use crate::{STAGED, UNKNOWN_ERROR, assert_fails, config, linger, on, until, words};

fn worker_statuses() -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").expect("Linux lists a process's threads");
    let statuses =
        tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
    statuses.filter(|status| status.starts_with("Name:\twharf-")).collect()
}

/// For each worker, whether it is asleep and how often it has gone to sleep.
fn workers() -> Vec<(bool, u64)> {
    let workers = worker_statuses().into_iter().map(|status| {
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name));
        let asleep = field("State:").map(|state| state.contains("sleeping"));
        let sleeps = field("voluntary_ctxt_switches:").and_then(|count| count.trim().parse().ok());
        asleep.zip(sleeps).expect("a status has both")
    });
    workers.collect()
}

#[test]
fn init_opens_no_device_starts_no_thread_and_pins_nothing() {
    Standin::cuda().set(Setting::Devices(2)).run(|controls| {
        let threads = || fs::read_dir("/proc/self/task").map(Iterator::count).ok();
        let before = threads();
        let wharf = Wharf::with_config(&config())?;
        assert_eq!(
            wharf.devices().map(|device| device.properties().multiprocessors).sum::<u32>(),
            24
        );
        assert_eq!(wharf.report().devices.len(), 2);
        assert_eq!((threads(), controls.leaks()), (before, vec![]));
        assert_eq!(controls.calls("cuDevicePrimaryCtxRetain"), 0);
        Ok(())
    });
}

#[test]
fn after_a_warm_up_a_transfer_neither_pins_nor_loads() {
    on(Standin::cuda(), |_, queue, controls| {
        queue.device().warm_up()?;
        let slow_calls = || controls.calls("cuMemHostAlloc") + controls.calls("cuModule*");
        let (before, host) = (slow_calls(), words(2 * STAGED));
        let device = queue.upload(View::vector(&host, STAGED, 2)?)?;
        queue.copy_owned(device, vec![0; STAGED]).wait()?;
        assert_eq!(slow_calls(), before);
        Ok(())
    });
}

#[test]
fn workers_sleep_while_idle_or_behind_other_work_and_are_joined_at_the_end() {
    let assert_parked = |first: usize| {
        // Workers that spun or polled would never stay asleep from one look to the next.
        until(|| {
            let before = workers();
            linger();
            before.len() == 2
                && before[first..].iter().all(|&(asleep, _)| asleep)
                && before[first..] == workers()[first..]
        });
    };
    Standin::cuda().run(|controls| {
        let queue = Wharf::with_config(&config())?.device(0)?.queue()?;
        let (device, event) = (queue.upload(&words(STAGED))?, queue.device().event()?);
        assert_parked(0);
        let pending = controls.holding(|| {
            queue.record(&event)?;
            let pending = queue.copy_owned(device, vec![0; STAGED]);
            // Worker 0 polls for the stream's arrival, and sleeps between its polls.
            assert_parked(1);
            let sleeps = workers()[0].1;
            until(|| workers()[0].1 > sleeps + 10);
            Result::<_>::Ok(pending)
        })?;
        assert!(pending.wait()?.1 == words(STAGED));
        assert_parked(0);
        drop((queue, event));
        until(|| workers().is_empty());
        Ok(())
    });
}

#[test]
fn without_a_usable_driver_there_are_no_devices_and_the_error_says_why() {
    for (standin, cause) in [
        (Standin::no_driver(), "libcuda.so.1"),
        (Standin::cuda_stub(), "stub"),
        (Standin::cuda().env("CUDA_VISIBLE_DEVICES", ""), "CUDA_VISIBLE_DEVICES"),
    ] {
        standin.run(|_| {
            assert_fails(Wharf::with_config(&config()), Status::NoDevice, cause);
            let wharf = Wharf::with_config(&Config::new().with_backend(Backend::Auto))?;
            assert_eq!(wharf.device_count(), 0);
            assert_fails(wharf.device(0), Status::NoDevice, cause);
            assert_eq!(wharf.memory_at(&0u8)?, Memory::Pageable);
            assert!(wharf.report().to_string().contains(cause));
            Ok(())
        });
    }
}

#[test]
fn only_the_first_32_devices_count_and_an_old_one_is_warned_of() {
    on(
        Standin::cuda().set(Setting::Devices(40)).set(Setting::Capability(30)),
        |wharf, queue, _| {
            assert_eq!(wharf.device_count(), 32);
            assert_fails(wharf.device(32), Status::InvalidDevice, "32");
            assert_eq!(queue.device().properties().capability_number(), 300);
            assert!(wharf.report().to_string().contains("Warning: device 0 (sm_30)"));
            Ok(())
        },
    );
}

#[test]
fn a_queue_leaves_the_context_of_the_thread_that_uses_and_drops_it_as_it_was() {
    Standin::cuda().set(Setting::Devices(2)).run(|controls| {
        let wharf = &Wharf::with_config(&config())?;
        for current in [None, Some(0)] {
            let queue = wharf.device(1)?.queue()?;
            let elsewhere = move || {
                current.map(|index| wharf.device(index)?.make_current()).transpose()?;
                let (_, device) = queue.copy_owned(words(STAGED), queue.zeros(STAGED)?).wait()?;
                assert_eq!(wharf.memory_at(device.as_ptr())?, Memory::Device(1));
                assert!(queue.download(&device)? == words(STAGED));
                queue.raw_blas_handle()?;
                drop((device, queue));
                assert_eq!(controls.current_device(), current);
                Result::<_>::Ok(())
            };
            thread::scope(|threads| threads.spawn(elsewhere).join().expect("it does not panic"))?;
        }
        Ok(())
    });
}

#[test]
fn the_applications_memory_outlives_a_runtime_that_shared_its_context() {
    Standin::cuda().run(|_| {
        let application = Cuda::open()?;
        let start = application.allocate(0, Heap::Device, 12)?.as_ptr().cast::<u32>();
        let queue = || Wharf::with_config(&config())?.device(0)?.queue();
        // SAFETY: the allocation holds three words, and is never freed.
        let mut view = unsafe { wharf::ViewMut::from_raw_parts(start, &[3], &[4]) }?;
        queue()?.copy(&words(3), view.reborrow())?;
        assert_eq!(queue()?.download(view.as_view())?, words(3));
        Ok(())
    });
}

#[test]
fn the_trace_and_the_leak_report_reach_standard_error_in_whole_lines() {
    let ended = Standin::cuda().env("WHARF_LOG", "trace").output(|_| {
        let queue = Wharf::with_config(&config())?.device(0)?.queue()?;
        let buffer = queue.upload(&words(3))?;
        wharf::raw::allocate(queue.device(), Heap::Device, 100)?;
        let work = || (0..100).for_each(|_| assert_eq!(queue.get(&buffer, &mut [0; 3]), Ok(())));
        thread::scope(|threads| (0..4).for_each(|_| drop(threads.spawn(work))));
        Ok(())
    });
    let Some(ended) = ended else { return };
    let log = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.success(), "{log}");
    assert!(log.lines().all(|line| line.rfind("wharf ") == Some(0)), "{log}");
    let is_get = |line: &&str| line.starts_with("wharf trace: get ") && line.contains(": route ");
    assert_eq!(log.lines().filter(is_get).count(), 400);
    assert!(log.contains("wharf warn: leaked 1 device allocation, of 100 bytes\n"), "{log}");
}

#[test]
fn a_caller_that_is_bound_to_one_core_does_not_bind_the_workers() {
    let mask = |status: &str| {
        status.lines().find(|line| line.starts_with("Cpus_allowed:")).map(String::from)
    };
    on(Standin::cuda(), |_, queue, _| {
        let whole = mask(&fs::read_to_string("/proc/thread-self/status").unwrap());
        // SAFETY: all zeros is an empty set, and the call is given its size.
        let status = unsafe {
            let mut one: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
            libc::sched_setaffinity(0, size_of_val(&one), &one)
        };
        assert_eq!(status, 0);
        let sent = words(STAGED);
        assert!(queue.download(&queue.upload(&sent)?)? == sent);
        // A worker moves when it first takes a task.
        until(|| worker_statuses().iter().any(|status| mask(status) == whole));
        Ok(())
    });
}

#[test]
fn gpu_or_host_takes_a_gpu_if_there_is_one_and_waits_as_that_back_end_does() {
    let cases = [
        (Standin::cuda(), Backend::Cuda, Wait::Spin),
        (Standin::no_driver(), Backend::Host, Wait::Sleep),
    ];
    for (standin, backend, wait) in cases {
        standin.env("WHARF_BACKEND", "gpu-or-host").run(|_| {
            let wharf = Wharf::new()?;
            assert_eq!((wharf.backend(), raw::settings(&wharf).wait), (backend, wait));
            let queue = wharf.device(0)?.queue()?;
            assert_eq!(queue.download(&queue.upload(&[7u8])?)?, [7]);
            Ok(())
        });
    }
}

#[test]
fn gpu_or_host_does_not_hide_a_driver_that_fails() {
    Standin::cuda().fail(Fault::once("cuInit", UNKNOWN_ERROR)).run(|_| {
        let config = Config::new().with_backend(Backend::GpuOrHost);
        assert_fails(Wharf::private(&config), Status::DriverError, "cuInit");
        Ok(())
    });
}

#[test]
fn auto_never_falls_back_but_says_how_to() {
    Standin::no_driver().run(|_| {
        assert_fails(Wharf::new()?.device(0), Status::NoDevice, "WHARF_BACKEND=gpu-or-host");
        Ok(())
    });
}
