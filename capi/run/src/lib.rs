//! The library that `wharf run` preloads, in front of the CUDA driver and the HIP runtime.
//!
//! A program gets a copy function in one of three ways, and each gives it a wrapper:
//!
//! - It links to the name, which this library exports.
//! - It asks `dlsym`, which this library also exports.
//! - It asks `cuGetProcAddress`, as every CUDA runtime since 11.3 does, whether linked statically or
//!   not. That function comes in one of the first two ways, and has a wrapper too.
//!
//! A wrapper offers a large copy to Wharf, and otherwise calls the very function that it replaced.
//! The library has no constructor and loads no driver, so a process that copies nothing pays nothing.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod call;
mod cuda;
#[cfg(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod dlsym;
mod function;
mod hip;
mod report;
