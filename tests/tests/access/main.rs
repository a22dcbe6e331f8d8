//! Memory that a device may not read or write: the pools and mappings of its peers, and host memory
//! that is pinned for reading. The stand-ins abort if a kernel oversteps its access.

mod peers;
mod read_only;

use wharf::{Backend, Config, Result, Wharf};
use wharf_tests::{Controls, Setting, Standin};

/// Runs `body` on two devices that are peers, and checks that Wharf leaves nothing behind.
#[track_caller]
fn on(standin: Standin, backend: Backend, body: impl FnOnce(&Wharf, &Controls) -> Result<()>) {
    standin.set(Setting::Devices(2)).run(|controls| {
        body(&Wharf::with_config(&Config::new().with_backend(backend).with_threads(2))?, controls)?;
        assert_eq!(controls.leaks(), []);
        Ok(())
    });
}

/// As [`on`], with the newest driver of each vendor.
#[track_caller]
fn on_each(body: impl Fn(&Wharf, &Controls) -> Result<()>) {
    on(Standin::cuda(), Backend::Cuda, &body);
    #[cfg(feature = "rocm")]
    on(Standin::hip(7), Backend::Hip, &body);
}

/// Words that differ from each other, and from 0.
fn words(len: usize) -> Vec<u32> {
    (1..=len as u32).collect()
}
