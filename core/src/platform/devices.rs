//! Lists a back end's devices, and describes them.

use crate::{Abilities, Handle, Result};

/// A device's name, size and limits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    #[doc(hidden)]
    pub name: heapless::String<128>,
    #[doc(hidden)]
    pub architecture: heapless::String<32>,
    /// The PCI address as Linux writes it (`0000:3b:00.0`). It is empty if there is none.
    #[doc(hidden)]
    pub pci_address: heapless::String<16>,
    /// Bytes of device memory.
    pub memory_bytes: u64,
    /// The highest clock rate of a multiprocessor, in kHz.
    pub clock_khz: u32,
    /// The compute capability, major and minor.
    pub capability: (u32, u32),
    /// Multiprocessors, which AMD calls compute units.
    pub multiprocessors: u32,
    /// The most threads in a block.
    pub threads_per_block: u32,
    /// The most threads on a multiprocessor at one time.
    pub threads_per_multiprocessor: u32,
    /// Bytes of shared memory that a block may have.
    pub shared_bytes_per_block: u32,
    /// Bytes of shared memory that a block may have if its kernel opts in.
    pub shared_bytes_per_block_opt_in: u32,
    /// Bytes of shared memory on a multiprocessor.
    pub shared_bytes_per_multiprocessor: u32,
    /// Whether the device and the host share their physical memory.
    pub integrated: bool,
    /// Whether the device has managed memory.
    pub managed_memory: bool,
}

impl Properties {
    /// The product's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The instruction set, as compilers name it: `sm_90`, `gfx90a`, or `host`.
    pub fn architecture(&self) -> &str {
        &self.architecture
    }

    /// The compute capability as one number, as MAGMA has it: 860 for 8.6.
    pub const fn capability_number(&self) -> u32 {
        self.capability.0 * 100 + self.capability.1 * 10
    }

    /// The most shared memory that a block can have. Some drivers report no opt-in limit.
    #[doc(hidden)]
    pub fn most_shared_bytes(&self) -> u32 {
        self.shared_bytes_per_block.max(self.shared_bytes_per_block_opt_in)
    }
}

/// How much of a device's memory is free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryUsage {
    /// Bytes that no process has allocated.
    pub free_bytes: u64,
    /// Bytes of memory, free or not.
    pub total_bytes: u64,
}

/// A back end's devices.
pub trait Devices {
    /// The driver's version, major and minor.
    fn driver_version(&self) -> (u32, u32);

    /// The number of devices.
    fn device_count(&self) -> u32;

    /// The device's properties. This does not open the device.
    fn properties(&self, device: u32) -> Result<Properties>;

    /// What the device can do. This does not open the device.
    fn abilities(&self, device: u32) -> Result<Abilities>;

    /// The calling thread's current device in the vendor's runtime, or 0 if it has none.
    fn current_device(&self) -> Result<u32>;

    /// Sets the calling thread's current device, for the vendor's runtime too.
    fn set_current_device(&self, device: u32) -> Result<()>;

    /// Opens the device, and returns its primary context, or null if the back end has no contexts.
    fn context(&self, device: u32) -> Result<Handle>;

    /// How much of the device's memory is free.
    fn memory_usage(&self, device: u32) -> Result<MemoryUsage>;

    /// Waits for all work on the device.
    fn wait_device(&self, device: u32) -> Result<()>;

    /// Enables access from `device` to the memory of `peer`. Returns false if that is not possible.
    fn enable_peer_access(&self, device: u32, peer: u32) -> Result<bool>;
}
