//! Which of Wharf's images the shim offers for each device, and which the stand-in accepts.

use wharf_core::Status;
use wharf_core::kernel::Kernel;
use wharf_core::platform::{ImageKind, Modules};
use wharf_kernels::CUDA;
use wharf_tests::{Setting, Standin};

use crate::{assert_fails, on};

#[test]
fn each_current_gpu_gets_a_cubin_with_every_kernel() {
    on(Standin::cuda().env("CUDA_DISABLE_PTX_JIT", "1"), |cuda, controls| {
        for capability in [70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121] {
            controls.set(Setting::Capability(capability));
            let image = cuda.kernel_image(0, ImageKind::Machine)?.expect("there is a cubin");
            // SAFETY: the image is the shim's own, and the module stays loaded.
            unsafe {
                let module = cuda.load(0, image)?;
                Kernel::all()
                    .try_for_each(|kernel| cuda.function(module, kernel.name()).map(drop))?;
            }
        }
        Ok(())
    });
}

#[test]
fn a_gpu_without_a_cubin_gets_only_the_ptx() {
    on(Standin::cuda(), |cuda, controls| {
        for capability in [53, 61, 62, 101, 130] {
            controls.set(Setting::Capability(capability));
            assert!(cuda.kernel_image(0, ImageKind::Machine)?.is_none());
            assert!(
                cuda.kernel_image(0, ImageKind::Portable)? == Some(wharf_kernels::PTX.as_bytes())
            );
        }
        Ok(())
    });
}

#[test]
fn a_cubin_for_another_device_or_a_later_driver_is_refused() {
    on(Standin::cuda(), |cuda, controls| {
        for (name, capability, status, code) in [
            ("sm_80", 90, Status::NotSupported, "NO_BINARY_FOR_GPU"),
            ("sm_80", 87, Status::NotSupported, "NO_BINARY_FOR_GPU"),
            ("sm_87", 89, Status::NotSupported, "NO_BINARY_FOR_GPU"),
            ("sm_110", 110, Status::InvalidValue, "INVALID_IMAGE"),
        ] {
            controls.set(Setting::Capability(capability));
            let image = CUDA.named(name).expect(name).unpack()?;
            // SAFETY: the image is whole.
            assert_fails(unsafe { cuda.load(0, image.as_bytes()) }, status, code);
        }
        Ok(())
    });
}
