//! The host back end: a driver whose devices are this processor.
//!
//! Device memory is ordinary heap memory that a table keeps track of. Each stream runs its work
//! later, on its own thread, so a missing wait gives wrong bytes here as it would on a GPU. Work
//! that would fault on a GPU is a `DriverError` at the call, and enqueues nothing. Work that has
//! been enqueued cannot fail.
//!
//! It runs Wharf's copy kernels and no others, has no vendor libraries, and captures no graphs.

mod batch;
mod devices;
mod driver;
mod events;
mod kernel;
mod libraries;
mod memory;
mod modules;
mod pools;
mod streams;
mod strided;
#[cfg(test)]
mod tests;
mod timeline;

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use wharf_core::Handle;

/// A back end that needs no GPU.
///
/// Dropping it finishes the work of its streams and joins their threads.
#[doc(hidden)]
#[derive(Debug)]
pub struct Host {
    device_count: u32,
    // No lock is held during a wait. Only `record` holds two locks: `events`, and then `streams`.
    devices: Mutex<devices::DeviceState>,
    memory: Mutex<memory::AllocationTable>,
    streams: Mutex<streams::StreamTable>,
    events: Mutex<events::EventTable>,
    modules: Mutex<modules::ModuleTable>,
}

impl Host {
    /// Creates a back end with this many devices. Devices 0 and 1 are peers, as are 2 and 3, and so
    /// on. This starts no thread.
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
}

/// A handle that no `Host` has returned before, so that a stale handle is always recognised.
fn new_handle() -> Handle {
    // The vendors give the smallest numbers to their default streams.
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    Handle(ptr::without_provenance_mut(NEXT.fetch_add(1, Ordering::Relaxed)))
}
