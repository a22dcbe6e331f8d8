//! A device's memory pool: the driver's where it has one, and otherwise Wharf's own `chunks`.
//!
//! `wharf_core::pool` decides. Here an allocation or a free takes its turn on one lane; which other
//! lanes that must follow is the queue's business. Workers and callbacks never take the pool's lock,
//! so it may be held while the device is waited for. A transfer may ask for it with its lane's right
//! to enqueue, so nothing takes that right under it.

mod chunks;
mod release;

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};

use wharf_core::platform::{self, Heap, Platform};
use wharf_core::pool::{self, PoolOptions, PoolStatus, Source};
use wharf_core::{Result, Status, error};

use super::{Runtime, StreamState};
use crate::os::{fork, lock};
use chunks::Chunks;
use release::Release;

pub(crate) struct Pool(Mutex<Store>);

/// A pool, under its lock.
pub(crate) struct Store {
    status: PoolStatus,
    /// The live allocations, by address.
    live: HashMap<usize, Live>,
    /// Made on first use.
    native: Option<platform::Pool>,
    /// The latest free to the driver's pool on each lane, until it has been waited for.
    frees: Vec<Release>,
    /// These serve a pool that is off too, which trims them at every free.
    chunks: Chunks,
    device: u32,
    platform: Arc<dyn Platform>,
}

#[derive(Clone, Copy)]
struct Live {
    bytes: usize,
    native: bool,
}

impl Pool {
    pub(super) fn new(
        platform: &Arc<dyn Platform>,
        device: u32,
        allow_native: bool,
    ) -> Result<Self> {
        let mut status = PoolStatus::default();
        status.native = allow_native && platform.has_pools(device)?;
        let (live, chunks, platform) = (HashMap::new(), Chunks::default(), Arc::clone(platform));
        Ok(Self(Mutex::new(Store {
            status,
            live,
            native: None,
            frees: Vec::new(),
            chunks,
            device,
            platform,
        })))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Store> {
        lock(&self.0)
    }

    /// Runs `allocate`, and if that finds no room, once more after giving up the pool's idle memory.
    /// That waits for the device, and takes the pool's lock.
    pub(super) fn make_way_for<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        match allocate() {
            Err(error) if error.status() == Status::MemoryError => {
                // Even if nothing is idle now, another thread may just have given it up.
                self.lock().trim(0)?;
                allocate()
            }
            other => other,
        }
    }
}

impl Store {
    /// The status, with the reserved bytes as they last were if the driver cannot tell any more.
    pub(crate) fn status(&mut self) -> PoolStatus {
        // SAFETY: the pool lives as long as the store.
        let native =
            self.native.map_or(Ok(0), |pool| unsafe { self.platform.reserved_bytes(pool) });
        if let Ok(bytes) = native {
            self.status.reserved_bytes = bytes + self.chunks.reserved_bytes();
        }
        self.status
    }

    /// The number of live allocations, and their bytes.
    pub(super) fn leaks(&self) -> (usize, usize) {
        (self.live.len(), self.status.used_bytes)
    }

    /// Takes new options, or if their reservation fails keeps the old ones. The lane is idle and
    /// of this call alone.
    pub(crate) fn configure(&mut self, lane: &StreamState, options: PoolOptions) -> Result<()> {
        let wanted = options.reservation()?;
        if let missing @ 1.. = wanted.saturating_sub(self.status().reserved_bytes) {
            match self.native_pool(&lane.runtime) {
                // SAFETY: the pool and the stream are live, and nothing uses the allocation. A
                // driver would serve less than all that is idle from what it has already.
                Some(pool) => unsafe {
                    let bytes = missing.max(wanted.saturating_sub(self.status.used_bytes));
                    let start = self.platform.allocate_on(lane.stream(), pool, bytes)?;
                    let (freed, waited) =
                        (self.platform.free_on(lane.stream(), start), lane.wait());
                    if freed.is_err() {
                        // That error is the one to report.
                        let _ = self.platform.free(self.device, Heap::Device, start);
                    }
                    freed.and(waited)?;
                },
                None => _ = self.chunks.grow(lane.gpu(), pool::cut(missing)?)?,
            }
        } else if self.status.reserved_bytes > options.ceiling() {
            self.trim(options.ceiling())?;
        }
        self.status.options = options;
        Ok(())
    }

    /// Allocates `bytes`, which is above 0, for the lane's later work.
    pub(crate) fn allocate(&mut self, lane: &StreamState, bytes: usize) -> Result<NonNull<u8>> {
        let cut = self.status.admit(bytes)?;
        let native = self.status.options.enabled.then(|| self.native_pool(&lane.runtime)).flatten();
        let attempt = |store: &mut Self, exhausted| match native {
            // SAFETY: the pool lives as long as the store, and the stream while the lane is in use.
            Some(pool) => unsafe { store.platform.allocate_on(lane.stream(), pool, bytes) },
            None => store.cut(lane, cut, exhausted),
        };
        let start = match attempt(self, false) {
            Err(error) if error.status() == Status::MemoryError => {
                self.trim(0)?;
                attempt(self, true)
            }
            other => other,
        }?;
        self.live.insert(start.addr().get(), Live { bytes, native: native.is_some() });
        self.status.note_allocation(bytes);
        if let Some((pool, max)) = native.zip(self.status.options.max_bytes) {
            // SAFETY: the pool is live. If this fails, it only keeps more than it should.
            let _ = unsafe { self.platform.trim_pool(pool, max) };
        }
        Ok(start)
    }

    fn cut(&mut self, lane: &StreamState, bytes: usize, exhausted: bool) -> Result<NonNull<u8>> {
        let status = self.status();
        let source = status.place(bytes, self.chunks.offers(lane)?, exhausted);
        let at = match source {
            Source::Piece(at) => at,
            Source::Chunk(chunk_bytes) => {
                if let Some(keep_bytes) = status.trim_before(chunk_bytes) {
                    self.chunks.trim(keep_bytes)?;
                }
                self.chunks.grow(lane.gpu(), chunk_bytes)?
            }
        };
        self.chunks.take(lane, at, bytes)
    }

    /// Frees an allocation behind the lane's work so far. If that fails, it is still live. With no
    /// lane it is freed at once, as a last resort that reports no failure of the driver's.
    ///
    /// # Safety
    ///
    /// Nothing but that work uses the allocation any more.
    pub(crate) unsafe fn free(
        &mut self,
        lane: Option<&StreamState>,
        start: NonNull<u8>,
    ) -> Result<()> {
        let at = start.addr().get();
        let Live { bytes, native } = *self.live.get(&at).ok_or_else(|| {
            error!(
                InvalidPointer,
                "{start:p} is not the start of a live allocation from device {}'s pool",
                self.device
            )
        })?;
        match (native, lane) {
            (true, Some(lane)) => {
                // SAFETY: the table says where the memory came from, and the caller is done with it.
                unsafe { self.platform.free_on(lane.stream(), start) }?;
                self.note_free(lane);
            }
            // SAFETY: as above.
            (true, None) => _ = unsafe { self.platform.free(self.device, Heap::Device, start) },
            (false, _) => {
                self.chunks.give_back(at, pool::cut(bytes)?, lane.map(Release::now).transpose()?)
            }
        }
        self.live.remove(&at);
        self.status.note_free(bytes);
        if !self.status.options.enabled {
            // The allocation is gone, and if this fails the pool only keeps more than it should.
            let _ = self.trim(0);
        }
        Ok(())
    }

    /// The allocation has gone, so a failure here is only logged.
    fn note_free(&mut self, lane: &StreamState) {
        self.frees.retain(|earlier| !earlier.is_on(lane));
        let over = self.frees.extract_if(.., |other| other.poll() != Ok(false));
        let settled = over.map(|other| other.wait()).fold(Ok(()), Result::and);
        if let Err(cause) = settled.and(Release::now(lane).map(|free| self.frees.push(free))) {
            let what = "after freeing pooled memory, a trim may give back less";
            lane.runtime.log.warn(format_args!("{what}: {cause}"));
        }
    }

    /// Waits for the frees so far, and gives idle memory back to the device.
    pub(crate) fn trim(&mut self, keep_bytes: usize) -> Result<()> {
        self.chunks.trim(if self.status.native { 0 } else { keep_bytes })?;
        self.frees.drain(..).try_for_each(|free| free.wait())?;
        // SAFETY: the pool lives as long as the store.
        self.native.map_or(Ok(()), |pool| unsafe { self.platform.trim_pool(pool, keep_bytes) })
    }

    /// The driver's pool. If the driver will not make one, Wharf's own takes over.
    fn native_pool(&mut self, runtime: &Runtime) -> Option<platform::Pool> {
        if self.status.native && self.native.is_none() {
            let warn = |cause: &_| {
                runtime
                    .log
                    .warn(format_args!("device {} uses Wharf's own pool: {cause}", self.device));
            };
            self.native = self.platform.create_pool(self.device).inspect_err(warn).ok();
            self.status.native = self.native.is_some();
        }
        self.native
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some(pool) = self.native.filter(|_| !fork::is_child()) {
            // SAFETY: every lane has gone. As with the driver's other objects, a failure here has
            // nothing new to tell.
            let _ = unsafe { self.platform.destroy_pool(pool) };
        }
    }
}
