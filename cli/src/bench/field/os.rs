//! What the conditions need of the operating system: untouched pages, and a choice of cores.

use std::fs::{self, File};
use std::num::NonZero;
use std::os::fd::AsRawFd;
use std::time::SystemTime;
use std::{env, io, mem, process, ptr, thread};

/// A private mapping, none of whose pages this process has touched yet.
pub(super) struct Mapping {
    pub(super) start: *mut u8,
    len: usize,
}

impl Mapping {
    /// Maps the start of a file for reading, or without a file maps new memory for writing.
    pub(super) fn new(file: Option<&File>, len: usize) -> io::Result<Self> {
        let (access, flags, descriptor) = match file {
            Some(file) => (libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd()),
            None => (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON, -1),
        };
        // SAFETY: the system chooses the address, so the mapping replaces no other.
        match unsafe { libc::mmap(ptr::null_mut(), len, access, flags, descriptor, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start: start.cast(), len }),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this value's own mapping.
        unsafe { libc::munmap(self.start.cast(), self.len) };
    }
}

/// A new file in the folder for temporary files. It has no name, so it goes when it is closed.
pub(super) fn unnamed_file() -> io::Result<File> {
    let nanos = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let path = env::temp_dir().join(format!("wharf-{}-{nanos}", process::id()));
    let file = File::options().read(true).write(true).create_new(true).open(&path)?;
    fs::remove_file(path).map(|()| file)
}

/// The number of cores that this process can keep busy, within its mask and its cgroup's quota.
pub(super) fn core_count() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// That many of the cores in this thread's mask.
pub(super) fn cores() -> io::Result<Vec<usize>> {
    // SAFETY: all zeros is an empty set, the call is given that set's size, and every index is
    // below the number of its bits.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        if libc::sched_getaffinity(0, size_of_val(&set), &raw mut set) != 0 {
            return Err(io::Error::last_os_error());
        }
        let allowed = (0..8 * size_of_val(&set)).filter(|&core| libc::CPU_ISSET(core, &set));
        Ok(allowed.take(core_count()).collect())
    }
}

/// Confines this thread, and the threads that it starts later, to these cores.
pub(super) fn bind_to(cores: &[usize]) -> io::Result<()> {
    // SAFETY: as in `cores`.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        let bits = 8 * size_of_val(&set);
        cores.iter().filter(|&&core| core < bits).for_each(|&core| libc::CPU_SET(core, &mut set));
        match libc::sched_setaffinity(0, size_of_val(&set), &raw const set) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_thread_has_only_its_own_cores() {
        let last = [*cores().unwrap().last().unwrap()];
        let bound = thread::spawn(move || bind_to(&last).and_then(|()| cores()));
        assert_eq!(bound.join().unwrap().unwrap(), last);
    }
}
