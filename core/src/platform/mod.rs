//! What the runtime needs of a back end beyond a [`Driver`]: its devices and their objects.
//!
//! Every method may be called from any thread, leaves that thread's current device as it was
//! (`set_current_device` aside), and leaves a capture that is under way on another stream valid.
//! A device number is below [`Devices::device_count`]. A device is opened by the first call that
//! needs it open; making the platform opens none.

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

/// A whole back end.
pub trait Platform:
    Driver + Devices + Memories + Pools + Streams + Modules + Libraries + Send + Sync
{
}

impl<T> Platform for T where
    T: Driver + Devices + Memories + Pools + Streams + Modules + Libraries + Send + Sync
{
}
