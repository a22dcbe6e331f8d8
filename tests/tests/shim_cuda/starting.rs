//! Opening the shim on every kind of machine, and what it says of the devices.

use wharf_core::Status;
use wharf_core::platform::{Devices, Heap, ImageKind, Memories, Modules};
use wharf_cuda::Cuda;
use wharf_tests::{Fault, Setting, Standin};

use crate::{assert_fails, on};

#[track_caller]
fn assert_refused(standin: Standin, status: Status, words: &str) {
    standin.run(|_| {
        assert_fails(Cuda::open(), status, words);
        Ok(())
    });
}

#[test]
fn a_missing_driver_is_no_device_and_says_what_was_looked_for() {
    assert_refused(Standin::no_driver(), Status::NoDevice, "no CUDA driver could be loaded");
}

#[test]
fn the_stub_alone_is_no_device_and_is_called_a_stub() {
    assert_refused(Standin::cuda_stub(), Status::NoDevice, "the toolkit's stub");
}

#[test]
fn the_working_driver_is_chosen_over_the_stub_beside_it() {
    on(Standin::cuda(), |cuda, _| {
        // SAFETY: this is `cuInit` as cuda.h declares it, in a stand-in that is never unloaded.
        let code = unsafe {
            let stub = libloading::Library::new("libcuda.so").expect("the stub is there");
            stub.get::<extern "C" fn(u32) -> u32>("cuInit").expect("it has cuInit")(0)
        };
        assert_eq!((code, cuda.device_count()), (34, 1));
        Ok(())
    });
}

#[test]
fn hidden_or_absent_devices_are_no_device() {
    let hidden = Standin::cuda().env("CUDA_VISIBLE_DEVICES", "");
    assert_refused(hidden, Status::NoDevice, "CUDA_VISIBLE_DEVICES");
    assert_refused(Standin::cuda().set(Setting::Devices(0)), Status::NoDevice, "no NVIDIA GPU");
}

#[test]
fn a_driver_that_does_not_match_its_kernel_module_is_no_device() {
    let standin = Standin::cuda().fail(Fault::always("cuInit", 803));
    assert_refused(standin, Status::NoDevice, "does not match");
}

#[test]
fn a_code_newer_than_the_bindings_is_a_driver_error_with_its_call_and_number() {
    let standin = Standin::cuda().fail(Fault::always("cuInit", 9999));
    assert_refused(standin, Status::DriverError, "cuInit gave error 9999");
    on(Standin::cuda(), |cuda, controls| {
        controls.fail(Fault::once("cuCtxSynchronize", 9999).after(1));
        cuda.wait_device(0)?;
        assert_fails(cuda.wait_device(0), Status::DriverError, "cuCtxSynchronize gave error 9999");
        cuda.wait_device(0)
    });
}

#[test]
fn a_known_code_has_its_status_and_its_name() {
    on(Standin::cuda(), |cuda, controls| {
        for (code, status, words) in [
            (2, Status::MemoryError, "cuMemAlloc_v2 gave 2 (CUDA_ERROR_OUT_OF_MEMORY)"),
            (801, Status::NotSupported, "CUDA_ERROR_NOT_SUPPORTED"),
            (700, Status::DriverError, "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ] {
            controls.fail(Fault::once("cuMemAlloc_v2", code));
            assert_fails(cuda.allocate(0, Heap::Device, 1), status, words);
        }
        Ok(())
    });
}

#[test]
fn describing_a_device_does_not_open_it() {
    on(Standin::cuda().set(Setting::Devices(2)), |cuda, controls| {
        assert_eq!((cuda.driver_version(), cuda.device_count()), ((12, 8), 2));
        let p = cuda.properties(1)?;
        assert_eq!((p.name(), p.architecture()), ("Stand-in GPU 1", "sm_90"));
        assert_eq!(p.pci_address, "0000:3c:00.0");
        assert_eq!((p.memory_bytes, p.clock_khz, p.capability), (4 << 30, 1_500_000, (9, 0)));
        assert_eq!((p.threads_per_block, p.threads_per_multiprocessor), (1024, 2048));
        assert_eq!(
            (p.shared_bytes_per_block, p.shared_bytes_per_block_opt_in),
            (48 << 10, 227 << 10)
        );
        assert_eq!((p.multiprocessors, p.shared_bytes_per_multiprocessor), (12, 228 << 10));
        assert!(p.managed_memory && !p.integrated);

        let a = cuda.abilities(1)?;
        assert_eq!((a.max_pitch, a.multiprocessors), (i32::MAX as usize, 12));
        assert!(a.kernels && a.flags && !a.integrated);
        assert_eq!(cuda.current_device()?, 0);
        assert_eq!(controls.calls("cuDevicePrimaryCtxRetain"), 0);
        Ok(())
    });
}

#[test]
fn the_oldest_jetson_has_kernels_and_no_flags() {
    let jetson = Standin::old_cuda().set(Setting::Capability(53)).set(Setting::Integrated(true));
    on(jetson, |cuda, _| {
        let abilities = cuda.abilities(0)?;
        assert_eq!(cuda.driver_version(), (10, 2));
        assert!(abilities.kernels && abilities.integrated && !abilities.flags);
        Ok(())
    });
}

#[test]
fn a_device_older_than_the_kernels_has_none() {
    on(Standin::cuda().set(Setting::Capability(52)), |cuda, _| {
        assert!(!cuda.abilities(0)?.kernels);
        for kind in [ImageKind::Machine, ImageKind::Portable] {
            assert!(cuda.kernel_image(0, kind)?.is_none());
        }
        Ok(())
    });
}

#[test]
fn a_device_that_uses_the_hosts_page_tables_says_so() {
    on(Standin::cuda(), |cuda, controls| {
        assert!(!cuda.abilities(0)?.host_page_tables);
        controls.set(Setting::HostPageTables(true));
        assert!(cuda.abilities(0)?.host_page_tables);
        Ok(())
    });
}
