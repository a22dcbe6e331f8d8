//! What the runtime needs of a back end beyond a [`Driver`]: its devices and their objects.
//!
//! Any thread may call any method. No method but `set_current_device` changes the thread's current
//! device, and none invalidates a capture on another stream. Device numbers are below
//! [`Devices::device_count`]. Creating a platform opens no device: the first call that needs a
//! device opens it.

mod devices;
mod libraries;
mod memory;
mod modules;
mod pools;
mod streams;

pub use devices::{Devices, MemoryUsage, Properties};
pub use libraries::{Libraries, Library, PointerMode};
pub use memory::{Access, Heap, Memories, Memory, Region};
pub use modules::{ImageKind, Module, Modules};
pub use pools::{Pool, Pools};
pub use streams::{EventKind, Priority, StreamOptions, Streams};

use crate::Driver;

/// A complete back end.
pub trait Platform:
    Driver + Devices + Memories + Pools + Streams + Modules + Libraries + Send + Sync
{
}

impl<T> Platform for T where
    T: Driver + Devices + Memories + Pools + Streams + Modules + Libraries + Send + Sync
{
}
