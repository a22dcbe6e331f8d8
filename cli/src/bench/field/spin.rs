//! The kernel that takes the place of an application's own, and spins for a given time.
//!
//! It is launched by the driver's bare call, as an application's kernels are. `Queue::launch`
//! would add Wharf's tracking to the vendor's side of a row.

use std::sync::Arc;
use std::time::Duration;

use wharf::{Backend, Device, Grid, Properties, raw};
use wharf_core::Function;
use wharf_core::platform::{Module, Platform};

use crate::bench::vendor::Vendor;

const PTX: &str = concat!(include_str!("spin.ptx"), "\0");

/// Something that occupies the device.
pub(super) trait Spin {
    /// Enqueues a grid on the vendor's stream, in which each thread spins for about this long.
    fn launch(&self, on: &Vendor, grid: Grid, time: Duration) -> wharf::Result<()>;
}

pub(super) struct SpinKernel {
    platform: Arc<dyn Platform>,
    module: Module,
    function: Function,
    clock_khz: u32,
}

impl SpinKernel {
    /// Loads the kernel, or says why the device cannot run it.
    pub(super) fn load(device: &Device) -> Result<Self, String> {
        let backend = device.backend();
        if backend != Backend::Cuda {
            return Err(format!("its kernel is PTX, which the {backend} back end cannot run"));
        }
        Self::load_ptx(device).map_err(|error| format!("its kernel does not load: {error}"))
    }

    fn load_ptx(device: &Device) -> wharf::Result<Self> {
        let platform = Arc::clone(raw::platform(raw::wharf_of(device))?);
        // SAFETY: the image is PTX that ends with a NUL.
        let module = unsafe { platform.load(device.index(), PTX.as_bytes()) }?;
        // SAFETY: the module is loaded, and nothing has been launched from it.
        let function = unsafe {
            platform.function(module, c"spin_cycles").inspect_err(|_| drop(platform.unload(module)))
        }?;
        Ok(Self { platform, module, function, clock_khz: device.properties().clock_khz })
    }
}

impl Spin for SpinKernel {
    fn launch(&self, on: &Vendor, grid: Grid, time: Duration) -> wharf::Result<()> {
        let cycles: u64 = time.as_micros() as u64 * u64::from(self.clock_khz) / 1000;
        let arguments = [(&raw const cycles).cast()];
        // SAFETY: `on` keeps its stream alive, and the module stays loaded until the device is idle.
        // The kernel's one parameter has 64 bits, and the driver reads it during the call.
        unsafe { self.platform.launch_grid(on.stream(), self.function, &grid, arguments.as_ptr()) }
    }
}

impl Drop for SpinKernel {
    fn drop(&mut self) {
        // These calls fail only if the device has, and an earlier call has reported that.
        let _ = self.platform.wait_device(self.module.device);
        // SAFETY: the module is loaded, and its launches have ended.
        let _ = unsafe { self.platform.unload(self.module) };
    }
}

/// A grid whose threads all run at once, and leave no multiprocessor room for another block.
pub(super) fn filling_grid(device: &Properties) -> Grid {
    // Where a multiprocessor holds 1536 threads, a block of 1024 would leave a third of it free.
    let room = device.threads_per_multiprocessor;
    let threads = (1 << room.trailing_zeros().min(10)).min(device.threads_per_block);
    Grid::linear(device.multiprocessors * (room / threads), threads)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grid_fills_each_multiprocessor_exactly() {
        for (room, blocks, threads) in [(2048, 20, 1024), (1536, 30, 512), (1024, 10, 1024)] {
            let mut device = Properties::default();
            (device.multiprocessors, device.threads_per_block) = (10, 1024);
            device.threads_per_multiprocessor = room;
            assert_eq!(filling_grid(&device), Grid::linear(blocks, threads));
        }
    }
}
