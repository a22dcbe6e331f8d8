//! Anonymous mappings of pageable memory, whose pages cost nothing until they are touched.

use std::ops::Range;
use std::{io, ptr};

use super::{Stop, Verdict, ensure};

/// The size of a page.
pub fn page_bytes() -> usize {
    // SAFETY: the call only reads a constant of the system.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

#[derive(Debug)]
pub(super) struct Mapping {
    pub(super) start: *mut u8,
    bytes: usize,
}

impl Mapping {
    pub(super) fn new(bytes: usize) -> Verdict<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the system's choice disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            let cause = io::Error::last_os_error();
            return Err(Stop::Skip(format!("needs {bytes} bytes of address space: {cause}")));
        }
        Ok(Self { start: start.cast(), bytes })
    }

    /// Sets the protection of these pages, so that anything but `access` faults.
    pub(super) fn protect(&self, pages: Range<usize>, access: libc::c_int) -> Verdict {
        assert!(pages.end <= self.bytes);
        // SAFETY: the pages are this mapping's, and no reference to them exists.
        let code =
            unsafe { libc::mprotect(self.start.add(pages.start).cast(), pages.len(), access) };
        ensure!(code == 0, "cannot protect a page: {}", io::Error::last_os_error());
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `new` mapped this range, and its arena has waited for whatever used it.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}
