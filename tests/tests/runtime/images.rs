//! The order in which a device tries the kernels' machine code and their PTX.

use wharf_tests::{Fault, Object, Setting, Standin};

use crate::{UNKNOWN_ERROR, on, words};

const NO_BINARY_FOR_GPU: u32 = 209;

/// Makes a copy that needs a kernel, and checks the number of loads and whether a kernel made it.
#[track_caller]
fn assert_loads(standin: Standin, loads: u64, has_kernels: bool) {
    on(standin, |_, queue, controls| {
        queue.device().warm_up()?;
        let (src, mut dst) = (queue.upload(&words(3000))?, queue.zeros::<u32>(1000)?);
        queue.copy(src.matrix(1, 1000, 3)?, dst.matrix_mut(1, 1000, 1)?)?;
        assert!(queue.download(&dst)?.into_iter().eq((1..3000).step_by(3)));
        assert_eq!(controls.calls("cuModuleLoad*"), loads);
        assert_eq!(controls.live(Object::Module), u64::from(has_kernels));
        assert_eq!(controls.calls("cuLaunchKernel") > 0, has_kernels);
        Ok(())
    });
}

#[test]
fn a_gpu_with_a_cubin_compiles_nothing() {
    assert_loads(Standin::cuda().env("CUDA_DISABLE_PTX_JIT", "1"), 1, true);
}

#[test]
fn a_gpu_without_a_cubin_compiles_the_ptx() {
    let pascal = Standin::cuda().set(Setting::Capability(61));
    assert_loads(pascal.clone(), 1, true);
    assert_loads(pascal.env("CUDA_DISABLE_PTX_JIT", "1"), 1, false);
}

#[test]
fn a_driver_that_is_too_old_for_the_cubin_compiles_the_ptx() {
    assert_loads(Standin::old_cuda().set(Setting::Capability(72)), 2, true);
}

#[test]
fn a_cubin_that_is_refused_after_its_load_is_unloaded_for_the_ptx() {
    for call in ["cuModuleGetFunction", "cuFuncLoad"] {
        assert_loads(Standin::cuda().fail(Fault::once(call, NO_BINARY_FOR_GPU).after(3)), 2, true);
    }
}

#[test]
fn a_device_uses_the_vendors_copies_if_both_images_are_refused() {
    assert_loads(Standin::cuda().fail(Fault::always("cuModuleLoad*", NO_BINARY_FOR_GPU)), 2, false);
}

#[test]
fn a_failure_of_the_driver_is_no_reason_to_compile() {
    assert_loads(Standin::cuda().fail(Fault::once("cuModuleLoad*", UNKNOWN_ERROR)), 1, false);
}

/// Makes two casts within the device, and checks the number of loads and of modules that stay loaded.
#[track_caller]
fn assert_cast_loads(standin: Standin, loads: u64, modules: u64) {
    on(standin, |_, queue, controls| {
        let (src, mut dst) = (queue.upload(&words(3))?, queue.zeros::<f64>(3)?);
        (0..2).try_for_each(|_| queue.cast(wharf::Cast::new(), &src, &mut dst))?;
        assert_eq!(queue.download(&dst)?, [1.0, 2.0, 3.0]);
        assert_eq!(
            (controls.calls("cuModuleLoad*"), controls.live(Object::Module)),
            (loads, modules)
        );
        Ok(())
    });
}

#[test]
fn the_cast_kernel_is_a_cubin_or_else_ptx() {
    assert_cast_loads(Standin::cuda().env("CUDA_DISABLE_PTX_JIT", "1"), 2, 2);
    assert_cast_loads(Standin::cuda().set(Setting::Capability(61)), 2, 2);
    assert_cast_loads(Standin::old_cuda().set(Setting::Capability(72)), 4, 2);
}

#[test]
fn the_host_converts_if_the_cast_kernel_is_refused() {
    let refusal = Fault::always("cuModuleLoad*", NO_BINARY_FOR_GPU).after(1);
    assert_cast_loads(Standin::cuda().fail(refusal), 3, 1);
}
