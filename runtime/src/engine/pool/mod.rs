//! A device's memory pool: the driver's pool if there is one, and otherwise Wharf's own `chunks`.
//!
//! `wharf_core::pool` makes the decisions. An allocation or a free here is ordered on one stream,
//! and the queue makes that stream wait for any others. Workers and callbacks never take the pool's
//! lock, so a thread may wait for the device while holding it. The lock order is a stream's enqueue
//! lock first, then the pool's lock, because a transfer may take both.

mod chunks;
mod free_event;

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};

use wharf_core::platform::{self, Heap, Platform};
use wharf_core::pool::{self, PoolOptions, PoolStatus, Source};
use wharf_core::{Result, Status, error};

use super::{Runtime, StreamState, visit_all};
use crate::os::{fork, heap, lock};
use chunks::Chunks;
use free_event::{FreeEvent, stream_id};

pub(crate) struct Pool(Mutex<PoolState>);

/// The state that a pool's lock protects.
pub(crate) struct PoolState {
    status: PoolStatus,
    /// The live allocations, by address.
    live: HashMap<usize, LiveAllocation>,
    /// The driver's pool, which is created on first use.
    native: Option<platform::Pool>,
    /// The latest free to the driver's pool on each stream, until it has been waited for.
    frees: Vec<FreeEvent>,
    /// Wharf's own pool. A disabled pool allocates from here too, and trims at every free.
    chunks: Chunks,
    device: u32,
    platform: Arc<dyn Platform>,
}

#[derive(Clone, Copy)]
struct LiveAllocation {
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
        Ok(Self(Mutex::new(PoolState {
            status,
            live,
            native: None,
            frees: Vec::new(),
            chunks,
            device,
            platform,
        })))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, PoolState> {
        lock(&self.0)
    }

    /// Runs `allocate`. If it runs out of memory, trims the pool and retries once. Trimming waits
    /// for the device, and takes the pool's lock.
    pub(super) fn retry_after_trim<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        match allocate() {
            Err(error) if error.status() == Status::MemoryError => {
                // The retry is needed even if nothing is idle, since another thread may just have
                // trimmed.
                self.lock().trim(0)?;
                allocate()
            }
            other => other,
        }
    }
}

impl PoolState {
    /// Returns the status. If the driver cannot report the reserved bytes, the last value is kept.
    pub(crate) fn status(&mut self) -> PoolStatus {
        // SAFETY: the pool lives as long as `self`.
        let native =
            self.native.map_or(Ok(0), |pool| unsafe { self.platform.reserved_bytes(pool) });
        if let Ok(bytes) = native {
            self.status.reserved_bytes = bytes + self.chunks.reserved_bytes;
        }
        self.status
    }

    /// The number of live allocations, and their bytes.
    pub(super) fn leaks(&self) -> (usize, usize) {
        (self.live.len(), self.status.used_bytes)
    }

    /// Sets new options, or keeps the old ones if the reservation fails. The stream must be idle,
    /// and used only by this call.
    pub(crate) fn configure(&mut self, stream: &StreamState, options: PoolOptions) -> Result<()> {
        let wanted = options.reservation()?;
        if let missing @ 1.. = wanted.saturating_sub(self.status().reserved_bytes) {
            match self.native_pool(&stream.runtime) {
                // SAFETY: the pool and the stream are live, and nothing uses the allocation. Its
                // size must exceed the pool's idle memory, or the driver would not grow the pool.
                Some(pool) => unsafe {
                    let bytes = missing.max(wanted.saturating_sub(self.status.used_bytes));
                    let start = self.platform.allocate_on(stream.stream(), pool, bytes)?;
                    let (freed, waited) =
                        (self.platform.free_on(stream.stream(), start), stream.wait());
                    if freed.is_err() {
                        // The first error is the one to report.
                        let _ = self.platform.free(self.device, Heap::Device, start);
                    }
                    freed.and(waited)?;
                },
                None => _ = self.chunks.grow(stream.gpu(), pool::block_bytes(missing)?)?,
            }
        } else if self.status.reserved_bytes > options.ceiling() {
            self.trim(options.ceiling())?;
        }
        self.status.options = options;
        Ok(())
    }

    /// Allocates `bytes`, which is above 0, for the stream's later work.
    pub(crate) fn allocate(&mut self, stream: &StreamState, bytes: usize) -> Result<NonNull<u8>> {
        let block_bytes = self.status.check_allocation(bytes)?;
        // The table grows first, so that a failure leaves nothing to undo.
        let reserved = self.live.try_reserve(1);
        reserved
            .map_err(|_| heap::out_of_memory::<(usize, LiveAllocation)>(self.live.len() + 1))?;
        let native =
            self.status.options.enabled.then(|| self.native_pool(&stream.runtime)).flatten();
        let attempt = |state: &mut Self, exhausted| match native {
            // SAFETY: the pool lives as long as `self`, and the stream is live while it is borrowed.
            Some(pool) => unsafe { state.platform.allocate_on(stream.stream(), pool, bytes) },
            None => state.take_block(stream, block_bytes, exhausted),
        };
        let start = match attempt(self, false) {
            Err(error) if error.status() == Status::MemoryError => {
                self.trim(0)?;
                attempt(self, true)
            }
            other => other,
        }?;
        self.live.insert(start.addr().get(), LiveAllocation { bytes, native: native.is_some() });
        self.status.note_allocation(bytes);
        if let Some((pool, max)) = native.zip(self.status.options.max_bytes) {
            // SAFETY: the pool is live. If the trim fails, the pool only keeps extra memory.
            let _ = unsafe { self.platform.trim_pool(pool, max) };
        }
        Ok(start)
    }

    fn take_block(
        &mut self,
        stream: &StreamState,
        bytes: usize,
        exhausted: bool,
    ) -> Result<NonNull<u8>> {
        let status = self.status();
        let at = match status.place(bytes, self.chunks.candidates(stream, bytes)?, exhausted) {
            Source::Block(at) => at,
            Source::NewChunk(chunk_bytes) => {
                if let Some(keep_bytes) = status.trim_before(chunk_bytes) {
                    self.chunks.trim(keep_bytes)?;
                }
                self.chunks.grow(stream.gpu(), chunk_bytes)?
            }
        };
        self.chunks.take(stream, at, bytes)
    }

    /// Frees an allocation in stream order. If that fails, the allocation stays live. Without a
    /// stream it is freed immediately, which is a last resort and ignores the driver's errors.
    ///
    /// # Safety
    ///
    /// Only the stream's work so far may still use the allocation.
    pub(crate) unsafe fn free(
        &mut self,
        stream: Option<&StreamState>,
        start: NonNull<u8>,
    ) -> Result<()> {
        let at = start.addr().get();
        let LiveAllocation { bytes, native } = *self.live.get(&at).ok_or_else(|| {
            error!(
                InvalidPointer,
                "{start:p} is not the start of a live allocation from device {}'s pool",
                self.device
            )
        })?;
        match (native, stream) {
            (true, Some(stream)) => {
                // SAFETY: the table says where the memory came from, and the caller is done with it.
                unsafe { self.platform.free_on(stream.stream(), start) }?;
                self.record_free(stream);
            }
            // SAFETY: as above.
            (true, None) => _ = unsafe { self.platform.free(self.device, Heap::Device, start) },
            (false, _) => self.chunks.release(
                at,
                pool::block_bytes(bytes)?,
                stream.map(FreeEvent::record).transpose()?,
            ),
        }
        self.live.remove(&at);
        self.status.note_free(bytes);
        if !self.status.options.enabled {
            // The allocation is already freed. If the trim fails, the pool only keeps extra memory.
            let _ = self.trim(0);
        }
        Ok(())
    }

    /// Records a free to the driver's pool, for a later trim to wait for. The allocation is already
    /// gone, so a failure is only logged.
    fn record_free(&mut self, stream: &StreamState) {
        self.frees.retain(|earlier| earlier.position.0 != stream_id(stream));
        let over = self.frees.extract_if(.., |other| other.event.poll() != Ok(false));
        let settled = visit_all(over, |other| other.wait());
        if let Err(cause) = settled.and(FreeEvent::record(stream).map(|free| self.frees.push(free)))
        {
            let what = "after freeing pooled memory, a trim may give back less";
            stream.runtime.log.warn(format_args!("{what}: {cause}"));
        }
    }

    /// Waits for the frees so far, and gives idle memory back to the device.
    pub(crate) fn trim(&mut self, keep_bytes: usize) -> Result<()> {
        self.chunks.trim(if self.status.native { 0 } else { keep_bytes })?;
        self.frees.drain(..).try_for_each(|free| free.wait())?;
        // SAFETY: the pool lives as long as `self`.
        self.native.map_or(Ok(()), |pool| unsafe { self.platform.trim_pool(pool, keep_bytes) })
    }

    /// Returns the driver's pool. If the driver cannot create one, falls back to Wharf's own pool.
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

impl Drop for PoolState {
    fn drop(&mut self) {
        if let Some(pool) = self.native.filter(|_| !fork::is_child()) {
            // SAFETY: every stream has been dropped. A failure here means that the device has
            // failed, which every wait has already reported.
            let _ = unsafe { self.platform.destroy_pool(pool) };
        }
    }
}
