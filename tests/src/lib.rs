//! Runs tests on stand-in drivers, which need no GPU.
//!
//! A stand-in is a real shared library under the vendor's name, so Wharf reaches it through the
//! same shim as it does a GPU. `standin/engine/engine.h` says how it behaves. A process can load
//! only one driver, so [`Standin::run`] gives each test a process of its own:
//!
//! ```no_run
//! use wharf_tests::{Fault, Setting, Standin};
//!
//! Standin::cuda().set(Setting::Devices(3)).run(|controls| {
//!     controls.fail(Fault::once("cuMemAlloc_v2", 2));
//!     // Use Wharf here.
//!     assert_eq!(controls.leaks(), []);
//!     Ok(())
//! });
//! ```
//!
//! The stand-ins for HIP are compiled against AMD's headers, so they and their tests are behind the
//! feature `rocm`, which `.ci/hip` turns on.

mod controls;
mod grid;
mod libraries;
mod pages;
mod standin;

use std::fmt::Debug;

use wharf_core::{Result, Status};

pub use controls::{Controls, Object};
pub use grid::{run_cast_kernel, run_kernel};
pub use libraries::built_library;
pub use standin::{Fault, Setting, Standin};

/// Checks that a call failed with this status, and that its message has these words.
#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, status: Status, words: &str) {
    let error = result.expect_err("the call should fail");
    assert_eq!(error.status(), status, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

/// The README's example compiles.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
