//! A queue's batches.

use std::sync::Arc;

use wharf_core::plan::Mode;
use wharf_core::sides::{Direction, Sides};
use wharf_core::{Result, error};

use super::transfers::Extras;
use super::{Completion, Queue};
use crate::Batch;
use crate::api::batch::{Prepared, RawBatch};
use crate::engine::{Allocation, StreamState};
use crate::submit::{self, Shipment};

/// Batches. Each call is to a [`Batch`] what its namesake is to a pair of views.
impl Queue {
    /// Copies all the members, and returns when their destinations hold the data.
    pub fn copy_batch(&self, batch: &mut Batch<'_>) -> Result<()> {
        // SAFETY: the batch borrows its members, whose destinations are therefore apart.
        unsafe { self.transfer_batch(Direction::Copy, batch.raw(self)?, Mode::Blocking) }
    }

    /// As [`copy_batch`](Self::copy_batch), but refuses unless it goes from the host to the device.
    pub fn set_batch(&self, batch: &mut Batch<'_>) -> Result<()> {
        // SAFETY: as for `copy_batch`.
        unsafe { self.transfer_batch(Direction::Set, batch.raw(self)?, Mode::Blocking) }
    }

    /// As [`copy_batch`](Self::copy_batch), but refuses unless it goes from the device to the host.
    pub fn get_batch(&self, batch: &mut Batch<'_>) -> Result<()> {
        // SAFETY: as for `copy_batch`.
        unsafe { self.transfer_batch(Direction::Get, batch.raw(self)?, Mode::Blocking) }
    }

    /// Enqueues all the members and returns without waiting for them. The batch itself may be
    /// changed or dropped at once. [`Scope::copy_batch`](crate::Scope::copy_batch) does this safely.
    ///
    /// # Safety
    ///
    /// As for [`copy_async`](Self::copy_async), of each member.
    pub unsafe fn copy_batch_async(&self, batch: &mut Batch<'_>) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.transfer_batch(Direction::Copy, batch.raw(self)?, Mode::Async) }
    }

    /// Does a batch, or with `Mode::Async` enqueues it.
    ///
    /// # Safety
    ///
    /// As for [`copy_async`](Self::copy_async), of each member. No destination overlaps another member.
    #[doc(hidden)]
    pub unsafe fn transfer_batch(
        &self,
        direction: Direction,
        batch: &RawBatch,
        mode: Mode,
    ) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.submit_batch(direction, batch, mode, &Extras::default()) }.map(drop)
    }

    /// Enqueues a batch behind these others, and gives its end.
    ///
    /// # Safety
    ///
    /// As for [`transfer_batch`](Self::transfer_batch), until the completion has been waited for.
    pub(crate) unsafe fn copy_batch_after(
        &self,
        batch: &RawBatch,
        after: &[Option<Arc<Completion>>],
    ) -> Result<Completion> {
        // SAFETY: the caller's contract is the same.
        self.completing(after, |extras| unsafe {
            self.submit_batch(Direction::Copy, batch, Mode::Async, extras)
        })
    }

    /// # Safety
    ///
    /// As for [`transfer_batch`](Self::transfer_batch).
    unsafe fn submit_batch(
        &self,
        direction: Direction,
        raw: &RawBatch,
        mode: Mode,
        extras: &Extras<'_>,
    ) -> Result<Arc<StreamState>> {
        let Some(batch) = &raw.batch else {
            let main = Arc::clone(&self.lanes()?.main);
            // A scope goes on to record and poll an event, which would spoil a capture.
            if extras.borrowed {
                main.refuse_capture("a borrow")?;
            }
            return Ok(main);
        };
        let Some(Prepared { sides, copy, device }) = &raw.prepared else {
            // SAFETY: the caller's contract is the same.
            return unsafe {
                self.submit_by(direction, batch, mode, extras, |lane, order| {
                    submit::run_tabled(lane, order)
                })
            };
        };
        if (device.wharf.runtime().id, device.index())
            != (self.device.wharf.runtime().id, self.device.index())
        {
            return Err(
                error!(InvalidDevice, "the batch was prepared for device {} of its runtime", device.index();
                "a prepared batch runs on that device's queues only"),
            );
        }
        // A set or a get has checks of its own to make.
        let extras = Extras { sides: (direction == Direction::Copy).then_some(*sides), ..*extras };
        // SAFETY: the caller's contract is the same, and the copy stays until the run has ended.
        unsafe {
            self.submit_by(direction, batch, mode, &extras, |lane, order| {
                if let Some(copy) = copy.as_ref().filter(|_| order.mode == Mode::Captured) {
                    lane.gpu().keep_for_graphs(copy);
                }
                submit::run(lane, order)
            })
        }
    }
}

impl RawBatch {
    /// Finds the batch's memory, and leaves its table where kernels of the queue's device read it.
    pub fn prepare(&mut self, queue: &Queue) -> Result<()> {
        let (Some(batch), gpu) = (&self.batch, queue.device.gpu()?) else { return Ok(()) };
        let sides = Sides::find(&*gpu.platform, gpu.index, Direction::Copy, batch)?;
        let mut copy = None;
        if let Some(shipment) = Shipment::new(batch, &sides, gpu) {
            queue.lanes()?.main.refuse_capture("the preparing of a batch")?;
            gpu.load_kernels(&queue.device.wharf.runtime().log)?;
            let block = Allocation::new(gpu, shipment.heap, shipment.bytes())?;
            // SAFETY: the table is borrowed, and the block is new, for the length of the call.
            unsafe {
                queue.transfer(Direction::Copy, &shipment.to(block.start())?.0, Mode::Blocking)
            }?;
            self.batch = Some(shipment.arrived(block.start()));
            copy = Some(Arc::new(block));
        }
        self.prepared = Some(Prepared { sides, copy, device: queue.device.clone() });
        Ok(())
    }
}
