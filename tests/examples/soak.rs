//! Shows that the soak finds leaks. It runs 20 rounds on the GPU, or else on the host back end, and
//! after each round it leaks 1 MiB of every kind of memory that is named. It succeeds if the soak
//! reports those leaks, or if none was planted and the soak reports nothing.
//!
//! `cargo run --release -p wharf-tests --example soak [device] [pinned] [heap]`

use std::{env, hint};

use wharf::{Backend, Config, Wharf, raw};
use wharf_check::Options;
use wharf_check::kit::{MIB, Stop, Verdict};
use wharf_check::soak::{Load, Soak};
use wharf_core::platform::Heap;

/// The fewest rounds that the soak judges.
const ROUNDS: usize = 20;

/// Each kind of leak, with the memory that it allocates and the figure in which it must show.
const LEAKS: [(&str, Option<Heap>, &str); 3] = [
    ("device", Some(Heap::Device), "device memory"),
    ("pinned", Some(Heap::Pinned), "resident memory"),
    ("heap", None, "heap"),
];

fn start() -> Verdict<(Wharf, Soak)> {
    let mut wharf = Wharf::private(&Config::new())?;
    if wharf.device_count() == 0 {
        wharf = Wharf::private(&Config::new().with_backend(Backend::Host))?;
    }
    let options = Options { backend: wharf.backend(), ..Options::default() };
    let soak = Soak::new(options, wharf.device(0)?)?;
    Ok((wharf, soak))
}

fn soak_with_leaks(names: &[&str], load: Load) -> Verdict {
    let leaks = Vec::from_iter(LEAKS.into_iter().filter(|leak| names.contains(&leak.0)));
    if leaks.len() != names.len() {
        return Err(Stop::Fail(format!("{names:?} should be among device, pinned and heap")));
    }
    let (wharf, mut soak) = start()?;
    for round in 0..ROUNDS {
        soak.round(load)?;
        println!("{:?}", soak.footprints[round]);
        for &(_, heap, _) in &leaks {
            let start = match heap {
                Some(heap) => raw::allocate(&wharf.device(0)?, heap, MIB)?,
                None => hint::black_box(Vec::<u8>::with_capacity(MIB).leak()).as_mut_ptr(),
            };
            if heap == Some(Heap::Pinned) {
                // A GPU's driver makes pinned pages resident, and the host back end does not.
                // SAFETY: the allocation is host memory of this size, which nothing else uses.
                unsafe { start.write_bytes(1, MIB) };
            }
        }
    }
    let growth = soak.growth().unwrap_or_default();
    println!("On {}, the soak reports {growth:?}", wharf.backend());
    if leaks.is_empty() != growth.is_empty() || leaks.iter().any(|leak| !growth.contains(leak.2)) {
        return Err(Stop::Fail(format!("with leaks of {names:?}, the soak reports {growth:?}")));
    }
    Ok(())
}

fn main() -> Verdict {
    let names = Vec::from_iter(env::args().skip(1));
    soak_with_leaks(&Vec::from_iter(names.iter().map(String::as_str)), Load::FULL)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::ffi::{CStr, c_char};
    use std::sync::Mutex;

    use wharf_tests::Standin;

    use super::*;

    const LIGHT: Load = Load { restarts: 1, operations: 1 };

    /// The figures are the whole process's, so each soak gets a process of its own.
    fn check(leaks: &[&str]) {
        Standin::no_driver().run(|_| {
            assert_eq!(soak_with_leaks(leaks, LIGHT), Ok(()));
            Ok(())
        });
    }

    #[test]
    fn a_soak_without_a_leak_passes() {
        check(&[]);
    }

    #[test]
    fn a_leak_of_device_memory_is_reported() {
        check(&["device"]);
    }

    #[test]
    fn a_leak_of_pinned_memory_is_reported() {
        check(&["pinned"]);
    }

    #[test]
    fn a_leak_of_heap_is_reported() {
        check(&["heap"]);
    }

    #[test]
    fn rounds_allocate_no_managed_memory_and_load_kernels_on_no_new_thread() {
        static LOADERS: Mutex<BTreeSet<libc::pid_t>> = Mutex::new(BTreeSet::new());
        extern "C" fn note_loader(call: *const c_char) -> u32 {
            // SAFETY: the stand-in passes a C string, and `gettid` has no preconditions.
            let (call, thread) = unsafe { (CStr::from_ptr(call), libc::gettid()) };
            if call.to_bytes().starts_with(b"cuModuleLoad") {
                LOADERS.lock().unwrap().insert(thread);
            }
            0
        }
        Standin::cuda().run(|controls| {
            let (_wharf, mut soak) = start().unwrap();
            let managed = controls.calls("cuMemAllocManaged");
            controls.intercept(note_loader);
            (0..8).try_for_each(|_| soak.round(LIGHT)).unwrap();
            assert!(managed > 0 && controls.calls("cuModuleLoad*") > 16);
            assert_eq!(controls.calls("cuMemAllocManaged"), managed);
            assert!(LOADERS.lock().unwrap().len() <= 16);
            Ok(())
        });
    }
}
