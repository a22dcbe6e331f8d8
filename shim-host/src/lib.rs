//! The host back end: a driver whose devices are this processor.
//!
//! Device memory is tracked heap, and each stream runs its work later, on a thread of its own, so a
//! missing wait gives wrong bytes here as it would on a GPU. Work that would fault on a GPU is a
//! `DriverError` at the call, and enqueues nothing. Work that has been enqueued cannot fail.
//!
//! It runs Wharf's copy kernels and no others, has no vendor libraries, and captures no graphs.

mod devices;
mod driver;
mod events;
mod grid;
mod kernel;
mod libraries;
mod memory;
mod modules;
mod streams;
mod tabled;
#[cfg(test)]
mod tests;
mod timeline;

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use wharf_core::{Handle, Result, error};

/// A back end that needs no GPU.
///
/// Dropping it finishes the work of its streams and joins their threads.
#[doc(hidden)]
#[derive(Debug)]
pub struct Host {
    device_count: u32,
    // None is held during a wait. Only `record` holds two: `events`, and then `streams`.
    devices: Mutex<devices::Choices>,
    memory: Mutex<memory::Ledger>,
    streams: Mutex<streams::StreamTable>,
    events: Mutex<events::EventTable>,
    modules: Mutex<modules::ModuleTable>,
}

impl Host {
    /// Presents this many devices, of which 0 and 1 are peers, as are 2 and 3, and so on. It starts
    /// no thread.
    pub fn new(devices: u32) -> Self {
        Self {
            device_count: devices,
            devices: Mutex::default(),
            memory: Mutex::default(),
            streams: Mutex::default(),
            events: Mutex::default(),
            modules: Mutex::default(),
        }
    }

    fn check_device(&self, device: u32) -> Result<()> {
        if device >= self.device_count {
            return Err(error!(
                InvalidDevice, "device is {device} of {}", self.device_count; "devices count from 0"
            ));
        }
        Ok(())
    }
}

/// A handle that no `Host` has given before, so that a stale one is always recognised.
fn new_handle() -> Handle {
    // The vendors give the smallest numbers to their default streams.
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    Handle(ptr::without_provenance_mut(NEXT.fetch_add(1, Ordering::Relaxed)))
}
