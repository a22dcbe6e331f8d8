//! The threads, storage and driver objects that transfers run on.
//!
//! A [`Runtime`] has a [`Gpu`] for each device, a pool of workers for each NUMA node with a device,
//! and a [`StreamState`] for each stream in use. Workers and callbacks touch memory only, and hold
//! nothing whose drop calls the driver.

mod allocations;
pub(crate) mod backend;
mod cast_kernel;
pub(crate) mod config;
mod gpu;
mod kernels;
pub(crate) mod log;
mod objects;
mod pool;
mod scratch;
mod staging;
mod stream;
mod streamer;
mod task;
mod wakers;
mod workers;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use wharf_core::plan::Mode;
use wharf_core::platform::Platform;
use wharf_core::{Error, Result, Status, error};

pub use allocations::AllocationKind;
use allocations::Allocations;
use backend::Backend;
use config::{Config, MAX_DEVICES, Settings, Wait};
pub(crate) use gpu::Gpu;
pub(crate) use kernels::Availability;
use log::Log;
pub(crate) use objects::{Allocation, OwnedEvent};
use staging::Borrower;
pub(crate) use staging::Ring;
use stream::StreamKey;
pub(crate) use stream::{Completion, StreamGuard, StreamState};
pub(crate) use streamer::StreamerGuard;
pub(crate) use task::{JobBackoff, KeepAlive, Task, TaskResources, WorkerGroup};
use wakers::Wakers;
use workers::WorkerPool;

use crate::os::cpus::Cpus;
use crate::os::{background, fork, lock};

/// How long a wait spins. Beyond this, a thread's wake-up latency is negligible.
const SPIN_FOR: Duration = Duration::from_millis(4);

/// Returns a nonzero number that is unique within this process.
pub(crate) fn unique_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

/// Calls `visit` on every item, even after an error, and returns the first error. Waits need this,
/// because a caller takes its memory back whatever they return.
pub(crate) fn visit_all<T>(
    items: impl IntoIterator<Item = T>,
    visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    items.into_iter().map(visit).fold(Ok(()), Result::and)
}

type NodePool = (Option<Cpus>, Arc<WorkerPool<Task>>);

pub(crate) struct Runtime {
    pub(crate) id: u64,
    pub(crate) settings: Settings,
    /// The back end in use: `Auto` if none was found.
    pub(crate) backend: Backend,
    pub(crate) log: Log,
    /// The affinity mask of the thread that created the runtime. The default worker count comes
    /// from the same mask.
    allowed: Option<Cpus>,
    /// The worker pools created so far, each with the processors of its NUMA node.
    worker_pools: Mutex<Vec<NodePool>>,
    wakers: Wakers,
    allocations: Allocations,
    streams: Mutex<HashMap<StreamKey, Weak<StreamState>>>,
    gpus: Box<[Gpu]>,
    /// The back end, or why there is none.
    platform: Result<Arc<dyn Platform>>,
}

impl Runtime {
    /// Opens no device, starts no thread and pins nothing.
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let mut settings = config.settings()?;
        let log = Log::new(settings.log, config.sink.clone());
        let (backend, platform) = match Backend::open(&settings, &log) {
            Ok((backend, platform)) => match &config.overrides.wrap {
                Some(wrap) => (backend, Ok(wrap(platform))),
                None => (backend, Ok(platform)),
            },
            Err(none) if settings.backend == Backend::Auto && none.status() == Status::NoDevice => {
                (Backend::Auto, Err(none))
            }
            Err(error) => return Err(error),
        };
        if settings.backend == Backend::GpuOrHost {
            // The default way to wait depends on which back end was found.
            settings.wait = config.clone().with_backend(backend).settings()?.wait;
        }
        // The process may exit while the kernels are still compiling.
        background::wait_at_exit_if_main();
        let spin_for = if settings.wait == Wait::Spin { SPIN_FOR } else { Duration::ZERO };
        let gpus = platform.iter().flat_map(|platform| {
            let count = platform.device_count().min(MAX_DEVICES);
            (0..count).map(|index| Gpu::new(platform, index, &config.overrides, spin_for))
        });
        let runtime = Self {
            id: unique_id(),
            settings,
            backend,
            log,
            allowed: Cpus::allowed(),
            worker_pools: Mutex::default(),
            wakers: Wakers::default(),
            allocations: Allocations::default(),
            streams: Mutex::default(),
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

    #[inline]
    pub(crate) fn gpu(&self, index: u32) -> Result<&Gpu> {
        match self.gpus.get(index as usize) {
            Some(gpu) if !fork::is_child() => Ok(gpu),
            _ => Err(self.no_gpu(index)),
        }
    }

    #[cold]
    fn no_gpu(&self, index: u32) -> Error {
        self.platform().err().unwrap_or_else(|| {
            error!(InvalidDevice, "device is {index} and the count is {}", self.gpus.len();
                "devices are numbered from 0")
        })
    }

    /// The calling thread's device.
    pub(crate) fn current_gpu(&self) -> Result<&Gpu> {
        self.gpu(self.platform()?.current_device()?)
    }

    /// The workers of a device's NUMA node.
    fn workers<'a>(&self, gpu: &'a Gpu) -> &'a WorkerPool<Task> {
        let node = || Cpus::local_to(&gpu.properties.pci_address);
        gpu.workers.get_or_init(|| self.workers_on(node(), gpu.spin_for))
    }

    /// Returns the worker pool of the NUMA node with these processors, creating it on first use.
    fn workers_on(&self, node: Option<Cpus>, spin_for: Duration) -> Arc<WorkerPool<Task>> {
        let (mut pools, threads) = (lock(&self.worker_pools), self.settings.threads);
        if let Some((_, pool)) = pools.iter().find(|(other, _)| *other == node) {
            return Arc::clone(pool);
        }
        let cpus = self.allowed.clone().map(|allowed| allowed.prefer_node(node.as_ref(), threads));
        let pool = Arc::new(WorkerPool::new(threads, cpus, spin_for));
        pools.push((node, Arc::clone(&pool)));
        pool
    }

    /// Whether a device's workers are asleep and would be woken for just one transfer.
    pub(crate) fn workers_are_asleep(&self, gpu: &Gpu) -> bool {
        self.workers(gpu).is_asleep()
    }

    /// Returns up to `wanted` of a device's workers, and spawns any that are not running yet.
    pub(crate) fn worker_group(&self, gpu: &Gpu, wanted: usize) -> WorkerGroup {
        let (mailboxes, size) = self.workers(gpu).spawn(wanted, &self.log);
        WorkerGroup { mailboxes, size, spin_for: gpu.spin_for }
    }

    /// Stops and joins the workers permanently.
    pub(crate) fn join_workers(&self) {
        lock(&self.worker_pools).iter().for_each(|(_, pool)| pool.join());
    }

    /// Borrows or allocates a ring with a size in `sizes`, or a smaller one if pinning fails.
    fn ring(
        &self,
        gpu: &Gpu,
        borrower: Borrower,
        sizes: RangeInclusive<usize>,
    ) -> Result<Arc<Ring>> {
        if let Some(ring) = gpu.rings.borrow(borrower, &sizes) {
            return Ok(ring);
        }
        // Another stream may still hold a ring for a transfer that has completed.
        let is_near = |stream: &StreamState| stream.stream().device == gpu.index;
        self.each_stream(|stream| if is_near(stream) { stream.release_rings() } else { Ok(()) })?;
        let add = || gpu.rings.add(gpu, &self.log, borrower, *sizes.start());
        match (gpu.rings.borrow(borrower, &sizes), &self.workers(gpu).cpus) {
            (Some(ring), _) => Ok(ring),
            (None, Some(cpus)) => cpus.with_affinity(add),
            (None, None) => add(),
        }
    }

    /// Does the set-up that would otherwise delay a device's first transfers.
    pub(crate) fn warm_up(&self, gpu: &Gpu) -> Result<()> {
        gpu.platform.context(gpu.index)?;
        let kernels = gpu.load_kernels(&self.log)?;
        let bytes = self.settings.staging_bytes;
        let ring = self.ring(gpu, (unique_id(), Mode::Blocking), bytes..=bytes)?;
        ring.events(gpu)?;
        if kernels == Availability::Loaded && ring.is_pinned() && !gpu.abilities().integrated {
            ring.bounce_buffer(gpu)?;
        }
        if gpu.can_stream() {
            gpu.streamer(&self.log)?;
        }
        gpu.rings.stop_growing();
        self.worker_group(gpu, self.settings.threads);
        Ok(())
    }

    /// Calls `visit` on each stream in use, even after an error, and returns the first error.
    pub(crate) fn each_stream(&self, visit: impl Fn(&StreamState) -> Result<()>) -> Result<()> {
        let streams = Vec::from_iter(lock(&self.streams).values().filter_map(Weak::upgrade));
        visit_all(&streams, |stream| visit(stream))
    }

    /// Waits for every async transfer that has been enqueued, and returns the first error.
    pub(crate) fn drain(&self) -> Result<()> {
        fork::check().and_then(|()| self.each_stream(StreamState::wait_for_transfers))
    }

    /// Returns a wait's result unchanged. After an error the caller may reclaim its memory, so this
    /// first stops the workers from running transfers whose device has failed.
    pub(crate) fn retire_on_error<T>(&self, result: Result<T>) -> Result<T> {
        if result.is_err() {
            // The first error is the one to report.
            let _ = self.each_stream(StreamState::check);
        }
        result
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // The workers read the rings' flags, so they are joined before the rings are freed.
        self.join_workers();
        self.report_leaks();
        self.log.trace(format_args!("finalize"));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn devices_share_workers_only_within_a_node() {
        let config = Config::new().with_backend(Backend::Host).with_threads(1);
        let runtime = Runtime::new(&config).unwrap();
        let [first, again, other] =
            ["0", "0", "1-3"].map(|node| runtime.workers_on(Cpus::parse(node), Duration::ZERO));
        assert!(Arc::ptr_eq(&first, &again) && !Arc::ptr_eq(&first, &other));
    }
}
