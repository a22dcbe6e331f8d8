//! The drop-in, preloaded in front of stand-ins for the vendors' BLAS libraries, and the library
//! of `wharf run`, in front of the stand-in drivers.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod application;
mod calls;
mod lifetime;
mod loading;
mod run;

use std::path::PathBuf;
use std::process::Command;

use wharf::{Backend, Result};
use wharf_tests::Standin;

use crate::application::Application;

/// A library that the drop-in stands in front of.
#[derive(Clone, Copy)]
struct Blas {
    prefix: &'static str,
    file: &'static str,
    backend: Backend,
    driver: fn() -> Standin,
    /// The calls that the stand-in counts when this library makes a copy.
    copies: &'static str,
}

const CUBLAS: Blas = Blas {
    prefix: "cublas",
    file: "libcublas.so.10",
    backend: Backend::Cuda,
    driver: Standin::cuda,
    copies: "cublas[SG]et[VM]*",
};

#[cfg(feature = "rocm")]
const ROCBLAS: Blas = Blas {
    prefix: "rocblas",
    file: "librocblas.so",
    backend: Backend::Hip,
    driver: || Standin::hip(5),
    copies: "rocblas_*",
};

#[cfg(feature = "rocm")]
const HIPBLAS: Blas =
    Blas { prefix: "hipblas", file: "libhipblas.so.3", driver: || Standin::hip(7), ..ROCBLAS };

const LIBRARIES: &[Blas] = &[
    CUBLAS,
    #[cfg(feature = "rocm")]
    ROCBLAS,
    #[cfg(feature = "rocm")]
    HIPBLAS,
];

impl Blas {
    fn preloaded(&self) -> Standin {
        (self.driver)().env("LD_PRELOAD", &built("libwharf_dropin.so").to_string_lossy())
    }
}

/// Runs `body` as a program of each library, with the drop-in preloaded.
#[track_caller]
fn with_each_library(body: impl Fn(&Application<'_>) -> Result<()>) {
    for blas in LIBRARIES {
        let machine = blas.preloaded().set(wharf_tests::Setting::Devices(2));
        machine.run(|controls| body(&Application::start(*blas, controls)?));
    }
}

fn built(library: &str) -> PathBuf {
    wharf_tests::built_library(env!("CARGO_TARGET_TMPDIR"), library)
}

/// What a command that succeeds prints, on standard output and on standard error.
#[track_caller]
fn run(command: &mut Command) -> [String; 2] {
    let output = command.output().expect("the program starts");
    let printed = [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into());
    assert!(output.status.success(), "{command:?}: {}", printed[1]);
    printed
}
