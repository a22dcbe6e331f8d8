//! Runs Wharf's C kernels on the processor.

use std::ffi::{c_char, c_void};

use wharf_core::cast::CastArguments;
use wharf_core::kernel::{Carried, Kernel};

unsafe extern "C" {
    fn grid_find(name: *const c_char) -> *const c_void;
    fn grid_run(kernel: *const c_void, parameter: *const c_void, threads: u32);
    fn grid_enter(index: u32, count: u32);
    fn wharf_cast(arguments: CastArguments);
}

/// Runs a kernel on a grid of `threads` threads. One that carries nothing gets only the
/// parameter's arguments. A misaligned access ends the process.
///
/// # Safety
///
/// Every word that the arguments name is readable in the source and writable in the destination.
pub unsafe fn run_kernel(kernel: Kernel, parameter: &Carried, threads: u32) {
    // SAFETY: the name is a C string.
    let found = unsafe { grid_find(kernel.name().as_ptr()) };
    assert!(!found.is_null(), "the C source has no {:?}", kernel.name());
    // SAFETY: the kernel exists, and the caller vouches for the memory that it touches.
    unsafe { grid_run(found, std::ptr::from_ref(parameter).cast(), threads) }
}

/// Runs the cast kernel in the same way.
///
/// # Safety
///
/// Every element that the arguments name is readable in the source and writable in the destination.
pub unsafe fn run_cast_kernel(arguments: &CastArguments, threads: u32) {
    for thread in 0..threads {
        // SAFETY: the struct is the kernel's own, and the caller vouches for the memory.
        unsafe {
            grid_enter(thread, threads);
            wharf_cast(*arguments);
        }
    }
}
