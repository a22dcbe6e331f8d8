//! One device as the gateway uses it: a queue and the kernels, made on first use.

use std::sync::{Mutex, OnceLock, PoisonError};

use wharf::{
    Argument, Device, DeviceBuffer, Grid, Kernel, Pod, Queue, QueueFlags, QueueOptions, Result,
};

use super::kernels::{self, BLOCK, Kernels};

pub(crate) struct Gpu {
    device: Device,
    open: OnceLock<OpenGpu>,
    /// Held while it is opened, so that the kernels are loaded once.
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
        let _alone = self.opening.lock().unwrap_or_else(PoisonError::into_inner);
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
    /// The blocks that the device runs at one time.
    pub(super) fn resident_blocks(&self) -> usize {
        let device = self.queue.device().properties();
        (device.multiprocessors as usize * device.threads_per_multiprocessor as usize / BLOCK)
            .max(1)
    }

    /// Enough blocks for `count` items at one for each thread, but no more than run at one time.
    pub(super) fn blocks_for(&self, count: usize) -> usize {
        count.div_ceil(BLOCK).min(self.resident_blocks())
    }

    /// Memory from the device's pool.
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
    /// The parameter is the kernel's. Its spans are of live buffers of this device, which hold what
    /// `kernels/parameters.h` says.
    pub(super) unsafe fn launch(
        &self,
        kernel: &Kernel,
        blocks: usize,
        parameter: impl Argument,
    ) -> Result<()> {
        // The kernels count their threads in 32 bits, and stride over what is left.
        let blocks = blocks.min(u32::MAX as usize / BLOCK) as u32;
        // SAFETY: the caller vouches for the parameter, and dropped buffers outlast the launch.
        unsafe { self.queue.launch(kernel, Grid::linear(blocks, BLOCK as u32), &[&parameter]) }
    }
}
