//! Finds the vendor's function that an export intercepts.
//!
//! `RTLD_NEXT` does not see a library that came with `dlopen` and `RTLD_LOCAL`, as those of Python's
//! extensions do. So this asks each object that was loaded after this one, in the same order.

use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use cty::{c_int, c_void};

use crate::reentry;

/// The next definition of a name. It has no lock of its own, which a forked child might find held.
#[derive(Debug)]
pub struct NextSymbol {
    name: &'static CStr,
    found: AtomicPtr<c_void>,
}

impl NextSymbol {
    /// `name` ends with a NUL.
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!("no C string") };
        Self { name, found: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// The function's name.
    pub const fn name(&self) -> &'static CStr {
        self.name
    }

    /// The function's address, or `None` if no loaded library has it yet. Its library then stays
    /// loaded.
    #[inline]
    pub fn address(&self) -> Option<NonNull<c_void>> {
        NonNull::new(self.found.load(Acquire)).or_else(|| self.find())
    }

    #[cold]
    fn find(&self) -> Option<NonNull<c_void>> {
        let own = file_at((&raw const *self).cast())?;
        let mut later = loaded_files().into_iter().skip_while(|file| *file != own).skip(1);
        let found = reentry::looking_up(|| later.find_map(|file| defined_in(&file, self.name)));
        // SAFETY: the call has no preconditions. It clears the errors of our failed lookups, so
        // that the program's `dlerror` does not see them.
        unsafe { libc::dlerror() };
        found.inspect(|address| self.found.store(address.as_ptr(), Release))
    }
}

/// The default version of a name, if this object defines it itself. The object then stays open.
fn defined_in(file: &CStr, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: both names are C strings, nothing new is loaded, and the handle is closed only once.
    unsafe {
        let object =
            NonNull::new(libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
        let found = NonNull::new(libc::dlsym(object.as_ptr(), name.as_ptr()))
            .filter(|address| file_at(address.as_ptr()).as_deref() == Some(file));
        if found.is_none() {
            libc::dlclose(object.as_ptr());
        }
        found
    }
}

/// The name of the object that holds an address.
fn file_at(address: *const c_void) -> Option<CString> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: the address is only a key. On success `info` is filled, and its name is a C string.
    unsafe {
        (libc::dladdr(address, info.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(info.assume_init().dli_fname).into())
    }
}

/// The names of the process's objects, in the order of their loading.
fn loaded_files() -> Vec<CString> {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, list: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object, and `list` is the vector below.
        unsafe { (*list.cast::<Vec<CString>>()).push(CStr::from_ptr((*info).dlpi_name).into()) };
        0
    }
    let mut files = Vec::<CString>::new();
    // SAFETY: `note` takes such a vector, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut files).cast()) };
    files
}
