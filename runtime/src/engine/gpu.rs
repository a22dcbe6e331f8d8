//! A runtime's state for one device. Expensive resources are created on first use.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use wharf_core::plan::Tuning;
use wharf_core::platform::{Library, Platform, Properties};
use wharf_core::{Abilities, Handle, Result};

use super::cast_kernel::CastKernel;
use super::kernels::Kernels;
use super::pool::Pool;
use super::staging::Rings;
use super::streamer::Streamer;
use super::workers::WorkerPool;
use super::{KeepAlive, Task};
use crate::engine::config::Overrides;
use crate::os::{cpus, lock};

pub(crate) struct Gpu {
    pub(crate) index: u32,
    pub(crate) properties: Properties,
    pub(crate) tuning: Tuning,
    abilities: Abilities,
    pub(super) kernels: Kernels,
    pub(super) cast_kernel: CastKernel,
    /// Whether the driver really accepts the flag operations that it advertises (stream waits and
    /// writes on pinned memory). Unset until flags are first needed.
    supports_flags: OnceLock<bool>,
    /// How long a wait for the device spins before it sleeps.
    pub(crate) spin_for: Duration,
    /// The worker pool of the device's NUMA node. Unset until workers are first needed.
    pub(super) workers: OnceLock<Arc<WorkerPool<Task>>>,
    pub(super) rings: Rings,
    pub(super) streamer: Mutex<Option<Streamer>>,
    pub(crate) pool: Pool,
    /// Library handles that earlier queues have finished with.
    spare_handles: Mutex<Vec<(Library, Handle)>>,
    /// The batch tables and modules that captured graphs use.
    graph_parts: Mutex<Vec<KeepAlive>>,
    pub(crate) platform: Arc<dyn Platform>,
}

impl Gpu {
    pub(super) fn new(
        platform: &Arc<dyn Platform>,
        index: u32,
        overrides: &Overrides,
        spin_for: Duration,
    ) -> Result<Self> {
        let mut abilities = platform.abilities(index)?;
        abilities.flags &= !overrides.without_flags;
        // The kernel holds its multiprocessors while it waits, which a host that sleeps at once would prolong.
        abilities.streaming &= !overrides.without_streaming && !spin_for.is_zero();
        let tuning = Tuning::of(&abilities).with_cache(cpus::last_cache_bytes());
        let mut tuning = overrides.tuning.unwrap_or(tuning);
        if overrides.waits_for_kernels {
            tuning.compile_wait_steps = 0;
        }
        Ok(Self {
            index,
            properties: platform.properties(index)?,
            tuning,
            abilities,
            kernels: if overrides.without_kernels { Kernels::none() } else { Kernels::default() },
            cast_kernel: CastKernel::default(),
            supports_flags: OnceLock::new(),
            spin_for,
            workers: OnceLock::new(),
            rings: Rings::new(),
            streamer: Mutex::default(),
            pool: Pool::new(platform, index, !overrides.without_pools)?,
            spare_handles: Mutex::default(),
            graph_parts: Mutex::default(),
            platform: Arc::clone(platform),
        })
    }

    /// The device's capabilities. Kernels, and the flags that the driver advertises, are assumed to
    /// work until an attempt to use them fails.
    pub(crate) fn abilities(&self) -> Abilities {
        let mut abilities = self.abilities;
        abilities.kernels = !self.kernels.are_refused();
        abilities.flags &= self.supports_flags.get() != Some(&false);
        abilities
    }

    /// Whether transfers can be streamed now. No transfer loads the kernels just for that, since
    /// loading waits for the kernels of every stream, and the copy engines do not.
    pub(crate) fn can_stream(&self) -> bool {
        self.abilities.streaming && self.functions().is_some()
    }

    /// Whether the driver accepts flag operations. Runs `trial` unless an answer is already cached.
    pub(crate) fn supports_flags(&self, trial: impl FnOnce() -> Result<bool>) -> Result<bool> {
        match self.supports_flags.get() {
            Some(&known) => Ok(known),
            None => trial().map(|taken| *self.supports_flags.get_or_init(|| taken)),
        }
    }

    /// Whether the kernels were built for a device like this one.
    pub(crate) const fn fits_kernels(&self) -> bool {
        self.abilities.kernels
    }

    /// Keeps `part` alive until finalize, since a graph that uses it may be launched until then.
    pub(crate) fn keep_for_graphs(&self, part: &Arc<impl Send + Sync + 'static>) {
        let (mut parts, part) = (lock(&self.graph_parts), Arc::clone(part) as KeepAlive);
        if !parts.iter().any(|kept| Arc::ptr_eq(kept, &part)) {
            parts.push(part);
        }
    }

    /// Returns a library handle with default settings, reusing a spare if there is one. Creating a
    /// handle takes tens of milliseconds.
    pub(crate) fn take_handle(&self, library: Library) -> Result<Handle> {
        let mut spares = lock(&self.spare_handles);
        if let Some(place) = spares.iter().position(|&(kind, _)| kind == library) {
            return Ok(spares.swap_remove(place).1);
        }
        drop(spares);
        self.platform.create_handle(library, self.index)
    }

    /// Keeps a handle for a later queue.
    ///
    /// # Safety
    ///
    /// The handle came from `take_handle`, for this library, and is not used again.
    pub(crate) unsafe fn return_handle(&self, library: Library, handle: Handle) {
        // SAFETY: the caller vouches for the handle.
        unsafe {
            match self.platform.reset_handle(library, self.index, handle) {
                Ok(()) => lock(&self.spare_handles).push((library, handle)),
                Err(_) => drop(self.platform.destroy_handle(library, self.index, handle)),
            }
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // This waits for a cancelled kernel, which must end before its module goes.
        *lock(&self.streamer) = None;
        // SAFETY: every queue and stream has been dropped, and has waited for its work. As with the
        // driver's other objects, a failure here carries no new information.
        unsafe {
            for (library, handle) in lock(&self.spare_handles).drain(..) {
                let _ = self.platform.destroy_handle(library, self.index, handle);
            }
            let copies = self.kernels.loaded().map(|&(module, _)| module);
            for module in copies.into_iter().chain(self.cast_kernel.module()) {
                let _ = self.platform.unload(module);
            }
        }
    }
}
