//! One device: its properties, its memory pool and its waits.

use std::ffi::c_void;
use std::fmt;
use std::time::{Duration, Instant};

use wharf_core::Result;
use wharf_core::platform::{MemoryUsage, Properties, StreamOptions};
use wharf_core::pool::{PoolOptions, PoolStatus};

use crate::api::timer;
use crate::engine::{Gpu, StreamState};
use crate::{Backend, Wharf};

/// A GPU, or one of the host back end's stand-ins for one. It is opened on first use.
#[derive(Clone)]
pub struct Device {
    pub(crate) wharf: Wharf,
    pub(super) index: u32,
}

impl Device {
    pub(crate) fn gpu(&self) -> Result<&Gpu> {
        self.wharf.runtime().gpu(self.index)
    }

    /// The device's number.
    pub const fn index(&self) -> u32 {
        self.index
    }

    /// The back end that it belongs to.
    pub fn backend(&self) -> Backend {
        self.wharf.backend()
    }

    /// The device's name, architecture and limits.
    pub fn properties(&self) -> &Properties {
        &self.wharf.runtime().gpus()[self.index as usize].properties
    }

    /// How much of its memory is free now.
    pub fn memory_usage(&self) -> Result<MemoryUsage> {
        self.gpu()?.platform.memory_usage(self.index)
    }

    /// Its memory pool's options and statistics. This does not open the device.
    pub fn pool(&self) -> Result<PoolStatus> {
        Ok(self.gpu()?.pool.lock().status())
    }

    /// Sets the pool's options, reserves the initial size, and trims the pool to the maximum size.
    /// That may wait for the device. Live allocations stay valid, and still count towards the
    /// maximum. If this fails, the options stay as they were.
    pub fn set_pool(&self, options: &PoolOptions) -> Result<()> {
        let (runtime, gpu) = (self.wharf.runtime(), self.gpu()?);
        runtime.log.trace(format_args!("set_pool of device {} to {options:?}", self.index));
        let non_blocking = StreamOptions { non_blocking: true, ..StreamOptions::default() };
        let stream = StreamState::create(runtime, self.index, &non_blocking)?;
        gpu.pool.lock().configure(&stream, *options)
    }

    /// Waits for pending frees, and returns idle memory to the device until the pool holds about
    /// `keep_bytes` or has no idle memory left.
    pub fn trim_pool(&self, keep_bytes: usize) -> Result<()> {
        let (runtime, gpu) = (self.wharf.runtime(), self.gpu()?);
        runtime.log.trace(format_args!("trim_pool of device {} to {keep_bytes} bytes", self.index));
        gpu.pool.lock().trim(keep_bytes)
    }

    /// Makes this the calling thread's device, for the vendor's runtime too. No other Wharf call
    /// changes the current device.
    pub fn make_current(&self) -> Result<()> {
        self.wharf.runtime().log.trace(format_args!("set_device {}", self.index));
        self.gpu()?.platform.set_current_device(self.index)
    }

    /// Its primary context (a `CUcontext`), or null where the back end has none.
    pub fn raw_context(&self) -> Result<*mut c_void> {
        Ok(self.gpu()?.platform.context(self.index)?.0)
    }

    /// Does the set-up that the first transfers would otherwise wait for: it opens the device,
    /// loads the kernels, pins a ring and starts the workers. Returns the time that this took.
    pub fn warm_up(&self) -> Result<Duration> {
        let (start, runtime, gpu) = (Instant::now(), self.wharf.runtime(), self.gpu()?);
        runtime.warm_up(gpu)?;
        runtime.log.trace(format_args!(
            "warm_up of device {} in {:?}",
            self.index,
            start.elapsed()
        ));
        Ok(start.elapsed())
    }

    /// Waits for all work on the device, Wharf's or not.
    pub fn wait(&self) -> Result<()> {
        let (runtime, gpu) = (self.wharf.runtime(), self.gpu()?);
        runtime.log.trace(format_args!("wait for device {}", self.index));
        let waited = gpu.platform.wait_device(self.index);
        let released = runtime.each_stream(|stream| match stream.stream().device == self.index {
            true => stream.check_peer_streams().and_then(|()| stream.release_finished()),
            false => Ok(()),
        });
        runtime.retire_on_error(waited.and(released))
    }

    /// Waits for the device, and then reads [`micros`](crate::micros).
    pub fn micros(&self) -> Result<f64> {
        self.wait().map(|()| timer::micros())
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        (self.wharf.runtime().id, self.index) == (other.wharf.runtime().id, other.index)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.index).field(&self.properties().name()).finish()
    }
}
