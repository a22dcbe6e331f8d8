//! Finding a runtime, choosing it, and what it says of the devices.

use std::sync::{Arc, Mutex};

use wharf::{Backend, Config, LogLevel, Status, View, Wharf};
use wharf_tests::{Fault, Setting, Standin};

use crate::{VERSIONS, assert_fails, config, on_each, rocm, with};

#[test]
fn hip_is_chosen_where_cuda_has_no_device() {
    for version in VERSIONS {
        with(Standin::hip(version), Config::new(), |wharf, queue, _| {
            assert_eq!(wharf.backend(), Backend::Hip);
            assert_eq!(queue.download(&queue.upload(&[1u8, 2, 3])?)?, [1, 2, 3]);
            Ok(())
        });
    }
}

#[test]
fn with_no_device_of_either_kind_the_error_gives_both_causes() {
    for version in VERSIONS {
        Standin::hip(version).set(Setting::Devices(0)).run(|_| {
            assert_fails(Wharf::with_config(&config()), Status::NoDevice, "no AMD GPU");
            let wharf = Wharf::new()?;
            for cause in ["no CUDA driver could be loaded", "HIP_VISIBLE_DEVICES"] {
                assert_fails(wharf.device(0), Status::NoDevice, cause);
            }
            Ok(())
        });
    }
}

#[test]
fn a_missing_runtime_is_no_device_and_says_what_was_looked_for() {
    Standin::no_driver().run(|_| {
        for words in ["libamdhip64.so.7", "libamdhip64.so.5", "ROCM_PATH"] {
            assert_fails(Wharf::with_config(&config()), Status::NoDevice, words);
        }
        Ok(())
    });
}

#[test]
fn a_runtime_that_is_broken_is_not_passed_off_as_no_device() {
    Standin::hip(7).fail(Fault::always("hipInit", 9999)).run(|_| {
        assert_fails(Wharf::with_config(&config()), Status::DriverError, "hipInit gave 9999");
        Ok(())
    });
}

#[test]
fn rocm_path_comes_before_the_search_path_and_after_the_applications_own_runtime() {
    let machine = Standin::hip(7).env("ROCM_PATH", &rocm(5).to_string_lossy());
    let machine = machine.env("ROCR_VISIBLE_DEVICES", "");
    machine.run(|_| {
        assert_fails(Wharf::with_config(&config()), Status::NoDevice, "hipErrorInvalidDevice");
        Ok(())
    });
    machine.run(|loaded_first| {
        assert_eq!(loaded_first.calls("hipInit"), 0);
        assert_eq!(Wharf::with_config(&config())?.device_count(), 1);
        Ok(())
    });
}

#[test]
fn a_device_is_described_alike_by_every_version() {
    on_each(|wharf, _, _| {
        let device = wharf.device(2)?;
        let p = device.properties();
        assert_eq!(
            (p.name(), p.architecture(), &*p.pci_address),
            ("Stand-in GPU 2", "gfx90a", "0000:c3:00.0")
        );
        assert_eq!((p.memory_bytes, p.clock_khz, p.capability), (4 << 30, 1_700_000, (9, 0)));
        assert_eq!(
            (p.multiprocessors, p.threads_per_block, p.threads_per_multiprocessor),
            (12, 1024, 2048)
        );
        assert_eq!(
            (p.shared_bytes_per_block, p.shared_bytes_per_multiprocessor),
            (64 << 10, 128 << 10)
        );
        assert_eq!((p.integrated, p.managed_memory), (false, true));
        Ok(())
    });
}

#[test]
fn the_version_is_that_of_the_headers() {
    for (version, expected) in [(5, (5, 2)), (7, (7, 1))] {
        with(Standin::hip(version), config(), |wharf, _, _| {
            assert_eq!(wharf::raw::platform(wharf)?.driver_version(), expected);
            Ok(())
        });
    }
}

#[test]
fn each_architecture_gets_its_code_object_and_any_other_one_warning() {
    for (capability, has_code) in [
        (90, true),
        (94, true),
        (95, true),
        (103, true),
        (110, true),
        (115, true),
        (120, true),
        (101, false),
    ] {
        let warnings = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&warnings);
        let config = config().with_log(LogLevel::Warn);
        let config =
            config.with_log_sink(move |_, line| sink.lock().unwrap().push(line.to_owned()));
        with(Standin::hip(7).set(Setting::Capability(capability)), config, |_, queue, controls| {
            let words: Vec<u32> = (0..3000).collect();
            let (device, mut dense) = (queue.upload(&words)?, queue.zeros::<u32>(1000)?);
            for _ in 0..2 {
                queue.copy(device.matrix(1, 1000, 3)?, dense.matrix_mut(1, 1000, 1)?)?;
            }
            assert!(queue.download(&dense)? == queue.download(View::vector(&words, 1000, 3)?)?);
            assert_eq!(controls.calls("hipModuleLaunchKernel") > 0, has_code);
            let warnings = warnings.lock().unwrap();
            assert_eq!(warnings.len(), usize::from(!has_code), "{warnings:?}");
            assert!(warnings.iter().all(|line| line.contains("no kernels for gfx1010")));
            Ok(())
        });
    }
}
