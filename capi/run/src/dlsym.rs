//! Exports `dlsym`, so that a program that looks a copy function up gets its wrapper.
//!
//! The real `dlsym` reads its return address to learn whose scope `RTLD_DEFAULT` and `RTLD_NEXT`
//! mean. So the export jumps to it, with the program's own return address, for all other lookups.
//!
//! Allocators and sanitizers call `dlsym` before they are ready. The way to that jump therefore
//! allocates nothing, takes no lock and calls nothing that they replace.

use std::arch::naked_asm;
use std::ffi::CStr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use cty::{c_char, c_void};
use wharf_interpose::reentry;

use crate::function::{Function, LINKED};
use crate::{cuda, hip};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The version of glibc's first `dlsym` on this architecture, which later releases keep.
const VERSION: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };

/// Calls `choose`, restores the arguments, and jumps to the function that it returned.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "push rdi",
        "push rsi",
        "sub rsp, 8",
        "call {choose}",
        "add rsp, 8",
        "pop rsi",
        "pop rdi",
        "jmp rax",
        choose = sym choose,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x0, x1, [sp, #-32]!",
        "str x30, [sp, #16]",
        "bl {choose}",
        "mov x16, x0",
        "ldr x30, [sp, #16]",
        "ldp x0, x1, [sp], #32",
        "br x16",
        choose = sym choose,
    );
}

/// The function that is to answer a lookup. `RTLD_NEXT` is for tools that wrap a function
/// themselves, and those get the next definition as they expect.
///
/// # Safety
///
/// `name` is a C string.
unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char) -> Dlsym {
    // SAFETY: the caller vouches for the name.
    let is_ours = handle != libc::RTLD_NEXT && unsafe { function_named(name) }.is_some();
    if is_ours && !reentry::is_inside() { look_up } else { next_dlsym() }
}

/// `dlsym`, for a name that has wrappers.
unsafe extern "C" fn look_up(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are the program's own, and `RTLD_NEXT` is always a valid handle.
    unsafe {
        let found = next_dlsym()(handle, name);
        let Some(function) = function_named(name) else { return found };
        if function.is_export(found) && function.replaced(LINKED).is_none() {
            // Without this library, the lookup would have failed. This one sets `dlerror`.
            next_dlsym()(libc::RTLD_NEXT, name);
            return ptr::null_mut();
        }
        function.wrap(found)
    }
}

/// # Safety
///
/// `name` is a C string.
unsafe fn function_named(name: *const c_char) -> Option<&'static Function> {
    let starts_with = |prefix: &[u8]| {
        // SAFETY: the comparison ends at the first difference, which is at the name's NUL at the latest.
        (0..).zip(prefix).all(|(index, &byte)| unsafe { *name.cast::<u8>().add(index) } == byte)
    };
    if !(starts_with(b"cuMemcpy") || starts_with(b"cuGetProc") || starts_with(b"hipMemcpy")) {
        return None;
    }
    // SAFETY: the caller vouches for the name.
    let name = unsafe { CStr::from_ptr(name) };
    let copies = cuda::COPIES.iter().chain(hip::COPIES).map(|&(function, _)| function);
    copies
        .chain(cuda::LOOKUPS.map(|(function, _)| function))
        .find(|function| function.name() == name)
}

/// The `dlsym` that the program would have called: glibc's, or that of a tool that is preloaded later.
fn next_dlsym() -> Dlsym {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    let mut next = NEXT.load(Relaxed);
    // SAFETY: the names are C strings, and whatever has this name has this type. Glibc always has it.
    unsafe {
        if next.is_null() {
            let name = c"dlsym".as_ptr();
            let glibc = libc::dlvsym(libc::RTLD_NEXT, name, VERSION.as_ptr());
            next = mem::transmute::<*mut c_void, Dlsym>(glibc)(libc::RTLD_NEXT, name);
            NEXT.store(next, Relaxed);
        }
        mem::transmute::<*mut c_void, Dlsym>(next)
    }
}
