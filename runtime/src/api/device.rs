//! One device, and what can be made on it.

use std::ffi::c_void;
use std::fmt;
use std::time::{Duration, Instant};

use wharf_core::platform::{EventKind, MemoryUsage, Properties, StreamOptions};
use wharf_core::pool::{PoolOptions, PoolStatus};
use wharf_core::queue::QueueOptions;
use wharf_core::{Result, error};

use crate::api::queue::Lent;
use crate::api::timer;
use crate::engine::{Gpu, StreamState};
use crate::{Backend, Event, Queue, Wharf};

/// A GPU, or one of the host back end's stand-ins for one. It is opened on first use.
#[derive(Clone)]
pub struct Device {
    pub(crate) wharf: Wharf,
    index: u32,
}

impl Device {
    pub(crate) fn new(wharf: &Wharf, index: u32) -> Result<Self> {
        wharf.runtime().gpu(index)?;
        Ok(Self { wharf: wharf.clone(), index })
    }

    pub(crate) fn gpu(&self) -> Result<&Gpu> {
        self.wharf.runtime().gpu(self.index)
    }

    /// The device's number.
    pub const fn index(&self) -> u32 {
        self.index
    }

    /// The back end that it is of.
    pub fn backend(&self) -> Backend {
        self.wharf.backend()
    }

    /// What the device is.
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

    /// Changes its pool, reserves the initial size, and trims to the largest, for which it may wait
    /// for the device. Live allocations stay valid and go on counting. If this fails, the options
    /// stay as they were.
    pub fn set_pool(&self, options: &PoolOptions) -> Result<()> {
        let (runtime, gpu) = (self.wharf.runtime(), self.gpu()?);
        runtime.log.trace(format_args!("set_pool of device {} to {options:?}", self.index));
        let apart = StreamOptions { non_blocking: true, ..StreamOptions::default() };
        let stream = StreamState::create(runtime, self.index, &apart)?;
        gpu.pool.lock().configure(&stream, *options)
    }

    /// Waits for the frees so far, and gives the pool's idle memory back to the device until it
    /// holds about `keep_bytes`, or has no more to give.
    pub fn trim_pool(&self, keep_bytes: usize) -> Result<()> {
        let (runtime, gpu) = (self.wharf.runtime(), self.gpu()?);
        runtime.log.trace(format_args!("trim_pool of device {} to {keep_bytes} bytes", self.index));
        gpu.pool.lock().trim(keep_bytes)
    }

    /// Makes this the calling thread's device, for the vendor's runtime too. No other call of
    /// Wharf's changes that.
    pub fn make_current(&self) -> Result<()> {
        self.wharf.runtime().log.trace(format_args!("set_device {}", self.index));
        self.gpu()?.platform.set_current_device(self.index)
    }

    /// Its primary context (a `CUcontext`), or null where the back end has none.
    pub fn raw_context(&self) -> Result<*mut c_void> {
        Ok(self.gpu()?.platform.context(self.index)?.0)
    }

    /// Does now what the first transfers would otherwise wait for: opens the device, loads the
    /// kernels, pins a ring and starts the workers. Gives the time that this took.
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
        let tidied = runtime.each_stream(|stream| match stream.stream().device == self.index {
            true => stream.check_companions().and_then(|()| stream.tidy()),
            false => Ok(()),
        });
        runtime.waited(waited.and(tidied))
    }

    /// Waits for the device, and then reads [`micros`](crate::micros).
    pub fn micros(&self) -> Result<f64> {
        self.wait().map(|()| timer::micros())
    }

    /// A new queue, in order and on a stream of its own.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(&QueueOptions::default())
    }

    /// A new queue with these options.
    pub fn queue_with(&self, options: &QueueOptions) -> Result<Queue> {
        Queue::create(self, options)
    }

    /// A queue on the application's stream, with the application's handles if it lends any. Wharf
    /// binds those to the stream, and destroys none of the three.
    ///
    /// # Safety
    ///
    /// The stream and the handles are live and of this device. The handles outlive the queue. The
    /// stream may be destroyed once its work is done and the queue's pooled buffers are gone, after
    /// which the queue is only dropped.
    pub unsafe fn queue_from_raw(&self, lent: Lent) -> Result<Queue> {
        // SAFETY: the caller's contract is the same.
        unsafe { Queue::from_lent(self, lent) }
    }

    /// The queue that a null queue means in C: the one that was last made the default, for as long
    /// as it lives, and otherwise one on the null stream.
    pub fn default_queue(&self) -> Result<Queue> {
        self.wharf.queues().default_queue(self)
    }

    /// Replaces the default queue, or with `None` goes back to the null stream. The device does not
    /// keep the queue alive.
    pub fn set_default_queue(&self, queue: Option<&Queue>) -> Result<()> {
        self.gpu()?;
        if let Some(other) = queue.map(Queue::device).filter(|other| *other != self) {
            return Err(
                error!(InvalidDevice, "the queue is of device {}, not of device {}", other.index, self.index;
                "a default queue must be of its own device and runtime"),
            );
        }
        self.wharf.queues().set_default(self, queue);
        Ok(())
    }

    /// A new event that keeps no time, which is the cheaper kind.
    pub fn event(&self) -> Result<Event> {
        Event::create(self, EventKind::Awaited)
    }

    /// A new event that keeps time.
    pub fn timed_event(&self) -> Result<Event> {
        Event::create(self, EventKind::Timed)
    }

    /// The application's event (a `CUevent`), which Wharf does not destroy.
    ///
    /// # Safety
    ///
    /// The event is of this device, and outlives the result.
    pub unsafe fn event_from_raw(&self, event: *mut c_void) -> Result<Event> {
        // SAFETY: the caller's contract is the same.
        unsafe { Event::from_lent(self, event) }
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
