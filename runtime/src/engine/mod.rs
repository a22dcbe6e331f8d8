//! The threads and storage that the core's executor runs on.
//!
//! A [`Runtime`] has a [`Gpu`] for each device, one pool of workers, and a [`StreamState`] for each stream
//! in use. Workers and callbacks touch memory only, and hold nothing whose drop calls the driver.

mod allocations;
pub(crate) mod backend;
pub(crate) mod config;
mod gpu;
pub(crate) mod log;
mod objects;
mod pool;
mod rooms;
mod staging;
mod stream;
mod task;
mod workers;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use wharf_core::platform::Platform;
use wharf_core::{Result, Status, error};

pub use allocations::AllocationKind;
use allocations::Allocations;
pub(crate) use gpu::Gpu;
use objects::call_back;
pub(crate) use objects::{Allocation, OwnedEvent};
pub(crate) use staging::Lease;
use stream::StreamKey;
pub(crate) use stream::{Enqueuing, StreamState};
pub(crate) use task::{KeepAlive, Task, Team};
use workers::{Work, Workers};

use crate::engine::backend::Backend;
use crate::engine::config::{Config, MAX_DEVICES, Settings};
use crate::engine::log::Log;
use crate::os::{fork, lock};

/// A number that nothing else in this process has had, and that is not 0.
pub(crate) fn unique_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

pub(crate) struct Runtime {
    pub(crate) id: u64,
    pub(crate) settings: Settings,
    /// The back end in use: `Auto` if none was found.
    pub(crate) backend: Backend,
    pub(crate) log: Log,
    // The workers are joined before the devices' rings are freed.
    pub(crate) workers: Workers<Task>,
    allocations: Allocations,
    lanes: Mutex<HashMap<StreamKey, Weak<StreamState>>>,
    gpus: Box<[Gpu]>,
    /// The back end, or why there is none.
    platform: Result<Arc<dyn Platform>>,
}

impl Runtime {
    /// Opens no device, starts no thread and pins nothing.
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let settings = config.settings()?;
        let (backend, platform) = match Backend::open(&settings) {
            Ok((backend, platform)) => match &config.overrides.wrap {
                Some(wrap) => (backend, Ok(wrap(platform))),
                None => (backend, Ok(platform)),
            },
            Err(none) if settings.backend == Backend::Auto && none.status() == Status::NoDevice => {
                (Backend::Auto, Err(none))
            }
            Err(error) => return Err(error),
        };
        let gpus = platform.iter().flat_map(|platform| {
            let count = platform.device_count().min(MAX_DEVICES);
            (0..count).map(|index| Gpu::new(platform, index, &config.overrides))
        });
        let runtime = Self {
            id: unique_id(),
            settings,
            backend,
            log: Log::new(settings.log, config.sink()),
            workers: Workers::new(settings.threads),
            allocations: Allocations::default(),
            lanes: Mutex::default(),
            gpus: gpus.collect::<Result<_>>()?,
            platform,
        };
        runtime.log.trace(format_args!("init: {backend}, devices {}", runtime.gpus.len()));
        Ok(runtime)
    }

    pub(crate) fn device_count(&self) -> u32 {
        self.gpus.len() as u32
    }

    pub(crate) fn gpus(&self) -> &[Gpu] {
        &self.gpus
    }

    pub(crate) fn platform(&self) -> Result<&Arc<dyn Platform>> {
        fork::check()?;
        self.platform.as_ref().map_err(Clone::clone)
    }

    pub(crate) fn gpu(&self, index: u32) -> Result<&Gpu> {
        self.platform()?;
        self.gpus.get(index as usize).ok_or_else(|| {
            error!(InvalidDevice, "device is {index} and the count is {}", self.gpus.len();
                "devices are numbered from 0")
        })
    }

    /// The calling thread's device.
    pub(crate) fn current_gpu(&self) -> Result<&Gpu> {
        self.gpu(self.platform()?.current_device()?)
    }

    fn live_lanes(&self) -> Vec<Arc<StreamState>> {
        lock(&self.lanes).values().filter_map(Weak::upgrade).collect()
    }

    /// Waits for every async transfer that has been enqueued, and gives the first error.
    pub(crate) fn drain(&self) -> Result<()> {
        self.live_lanes().iter().map(|lane| lane.drain()).fold(Ok(()), Result::and)
    }

    /// Holds the lane's later work until every async transfer that has been enqueued is done.
    pub(crate) fn hold_behind_all(&self, lane: &Arc<StreamState>) -> Result<()> {
        let lanes = self.live_lanes();
        let mut others = lanes.iter().filter(|other| !Arc::ptr_eq(other, lane));
        others.try_for_each(|other| lane.follow_transfers(other))
    }

    /// Fails if another device has, under a transfer that it did for a queue of this one.
    pub(crate) fn check_companions_of(&self, device: u32) -> Result<()> {
        let lanes = self.live_lanes();
        let own = lanes.iter().filter(|lane| lane.stream().device == device);
        own.map(|lane| lane.check_companions()).fold(Ok(()), Result::and)
    }

    /// Passes the result of a wait on. If it is an error, the caller may take its transfers for
    /// over, so the workers first let go of those whose device has stopped.
    pub(crate) fn waited<T>(&self, result: Result<T>) -> Result<T> {
        if result.is_err() {
            self.live_lanes().iter().for_each(|lane| lane.abandon_if_stopped());
        }
        result
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.report_leaks();
        self.log.trace(format_args!("finalize"));
    }
}
