//! One device with the gateway's queue and kernels, which are created on first use.

use std::sync::{Mutex, OnceLock};

use wharf::raw::lock;
use wharf::{
    Argument, Device, DeviceBuffer, Grid, Kernel, Pod, Queue, QueueFlags, QueueOptions, Result,
};

use super::kernels::{self, BLOCK, Kernels};

pub(crate) struct Gpu {
    device: Device,
    open: OnceLock<OpenGpu>,
    /// This is held while the device is opened, so that the kernels are loaded only once.
    opening: Mutex<()>,
}

pub(crate) struct OpenGpu {
    pub(crate) queue: Queue,
    pub(super) kernels: Kernels,
}

impl Gpu {
    /// There is none for a device that cannot run the kernels.
    pub(crate) fn new(device: Device) -> Option<Self> {
        kernels::images(&device).next()?;
        Some(Self { device, open: OnceLock::new(), opening: Mutex::new(()) })
    }

    pub(crate) const fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open.get().is_some()
    }

    /// If this fails, the next call tries again.
    pub(crate) fn open(&self) -> Result<&OpenGpu> {
        let _alone = lock(&self.opening);
        if let Some(open) = self.open.get() {
            return Ok(open);
        }
        let kernels = Kernels::load(&self.device)?;
        let queue = self
            .device
            .queue_with(&QueueOptions::default().with_flags(QueueFlags::NON_BLOCKING))?;
        Ok(self.open.get_or_init(|| OpenGpu { queue, kernels }))
    }
}

impl OpenGpu {
    /// The number of blocks that can be resident on the device at once.
    pub(super) fn resident_blocks(&self) -> usize {
        let device = self.queue.device().properties();
        (device.multiprocessors as usize * device.threads_per_multiprocessor as usize / BLOCK)
            .max(1)
    }

    /// Enough blocks for one thread for each of `count` items, but no more than can be resident.
    pub(super) fn blocks_for(&self, count: usize) -> usize {
        count.div_ceil(BLOCK).min(self.resident_blocks())
    }

    /// Allocates uninitialised memory from the device's pool.
    ///
    /// # Safety
    ///
    /// Only this queue uses the buffer, and reads no element before it is written.
    pub(super) unsafe fn scratch<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        // SAFETY: the caller's contract is stricter.
        unsafe { self.queue.pooled_async(len) }
    }

    /// # Safety
    ///
    /// The parameter has the type that the kernel takes. Its spans refer to live buffers of this
    /// device, whose contents are as `kernels/parameters.h` describes.
    pub(super) unsafe fn launch(
        &self,
        kernel: &Kernel,
        blocks: usize,
        parameter: impl Argument,
    ) -> Result<()> {
        // The kernels index threads with 32 bits, and cover the rest with grid-stride loops.
        let blocks = blocks.min(u32::MAX as usize / BLOCK) as u32;
        // SAFETY: the caller vouches for the parameter, and dropped buffers outlast the launch.
        unsafe { self.queue.launch(kernel, Grid::linear(blocks, BLOCK as u32), &[&parameter]) }
    }
}
