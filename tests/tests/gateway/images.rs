//! The order in which the gateway tries its machine code and its PTX.

use wharf::{Result, Status};
use wharf_gateway::{Format, Matrix, Mode, Monoid, Place};
use wharf_tests::{Fault, Object, Setting, Standin, assert_fails};

use crate::open;

fn reduce_on_a_gpu() -> Result<()> {
    let (_, gateway) = open(Mode::Always)?;
    let a = Matrix::<f64>::new(Format::ByColumn, (2, 1), &[0, 2], &[0, 1], vec![1.0, 2.0])?;
    let sum = gateway.reduce(&a, Monoid::Plus)?;
    assert_eq!((sum.value, sum.place), (3.0, Place::Gpus(1)));
    Ok(())
}

#[test]
fn each_current_gpu_runs_the_gateway_with_no_compilation() {
    Standin::cuda().env("CUDA_DISABLE_PTX_JIT", "1").run(|controls| {
        for capability in [70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121] {
            controls.set(Setting::Capability(capability));
            reduce_on_a_gpu()?;
        }
        Ok(())
    });
}

#[test]
fn the_gateway_compiles_its_ptx_if_it_has_no_cubin_or_the_driver_refuses_it() {
    // The second has a cubin from CUDA 13, and the driver is CUDA 12's.
    for capability in [61, 110] {
        let standin = Standin::cuda().set(Setting::Capability(capability));
        standin.run(|controls| {
            reduce_on_a_gpu()?;
            assert_eq!(controls.live(Object::Module), 0);
            Ok(())
        });
        standin.env("CUDA_DISABLE_PTX_JIT", "1").run(|_| {
            assert_fails(reduce_on_a_gpu(), Status::DriverError, "JIT_COMPILATION_DISABLED");
            Ok(())
        });
    }
}

#[test]
fn the_gateway_reports_a_refusal_of_both_images() {
    const NO_BINARY_FOR_GPU: u32 = 209;
    Standin::cuda().fail(Fault::always("cuModuleLoad*", NO_BINARY_FOR_GPU)).run(|_| {
        assert_fails(reduce_on_a_gpu(), Status::NotSupported, "NO_BINARY_FOR_GPU");
        Ok(())
    });
}
