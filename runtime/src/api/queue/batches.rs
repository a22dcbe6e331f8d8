//! A queue's batches.

use wharf_core::Result;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;

use super::Queue;
use crate::Batch;

/// Batches. Each call works like the one without `_batch`, on a [`Batch`] in place of two views.
impl Queue {
    /// Copies all the members, and returns when their destinations hold the data.
    pub fn copy_batch(&self, batch: &mut Batch<'_>) -> Result<()> {
        // SAFETY: the batch borrows its members, so no two destinations overlap.
        unsafe { self.transfer(Direction::Copy, &*batch.raw(self)?, Mode::Blocking) }
    }

    /// As [`copy_batch`](Self::copy_batch), but refuses unless it goes from the host to the device.
    pub fn set_batch(&self, batch: &mut Batch<'_>) -> Result<()> {
        // SAFETY: as for `copy_batch`.
        unsafe { self.transfer(Direction::Set, &*batch.raw(self)?, Mode::Blocking) }
    }

    /// As [`copy_batch`](Self::copy_batch), but refuses unless it goes from the device to the host.
    pub fn get_batch(&self, batch: &mut Batch<'_>) -> Result<()> {
        // SAFETY: as for `copy_batch`.
        unsafe { self.transfer(Direction::Get, &*batch.raw(self)?, Mode::Blocking) }
    }

    /// Enqueues all the members and returns without waiting for them. The batch itself may be
    /// changed or dropped at once. [`Scope::copy_batch`](crate::Scope::copy_batch) does this safely.
    ///
    /// # Safety
    ///
    /// As for [`copy_async`](Self::copy_async), of each member.
    pub unsafe fn copy_batch_async(&self, batch: &mut Batch<'_>) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.transfer(Direction::Copy, &*batch.raw(self)?, Mode::Async) }
    }
}
