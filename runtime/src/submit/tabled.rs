//! The way of a batch's table to the kernels that read it.
//!
//! It is a transfer like any other, from Wharf's own copy, just ahead of its batch on the same
//! stream. It goes to a room that the lane keeps, so a warm call pins, allocates and frees nothing.

use std::ptr;
use std::sync::Arc;

use wharf_core::batch::Batch;
use wharf_core::plan::Mode;
use wharf_core::platform::{Heap, Memory};
use wharf_core::sides::{Direction, Sides};
use wharf_core::{Request, Result};

use super::Order;
use crate::api::batch::Words;
use crate::engine::{Allocation, Gpu, KeepAlive, StreamState};

/// The words of a batch's table that kernels need, and the memory in which they can read them.
pub(crate) struct Shipment<'a> {
    batch: &'a Batch<Words>,
    first: usize,
    bytes: &'a [u8],
    pub(crate) heap: Heap,
}

impl<'a> Shipment<'a> {
    /// Gives `None` if no kernel can have a use for any.
    pub(crate) fn new(batch: &'a Batch<Words>, sides: &Sides, gpu: &Gpu) -> Option<Self> {
        let (words, alone) = (batch.words_for_device(sides), sides.feeder.is_none());
        let pageable = |memory| matches!(memory, Memory::Pageable | Memory::Unknown);
        let for_processor = (pageable(sides.src) && sides.dst.is_host())
            || (pageable(sides.dst) && sides.src.is_host());
        // Another device may have the kernels that the queue's lacks, and then needs the table.
        let own = alone && sides.device == gpu.index;
        let for_kernels = !for_processor && (!own || gpu.abilities().kernels);
        (!words.is_empty() && for_kernels).then(|| Self {
            batch,
            first: words.start,
            bytes: bytemuck::cast_slice(&batch.table().0[words]),
            // Every device reaches pinned memory.
            heap: if own { Heap::Device } else { Heap::Pinned },
        })
    }

    pub(crate) const fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// The transfer to `room`, and what keeps its source.
    pub(crate) fn to(&self, room: *mut u8) -> Result<(Request, KeepAlive)> {
        let request = Request::vector(self.bytes() as i64, 1, self.bytes.as_ptr(), 1, room, 1)?;
        Ok((
            request.expect("a shipment is not empty"),
            Arc::clone(&self.batch.table().0) as KeepAlive,
        ))
    }

    /// The batch, once that transfer is ahead of it.
    pub(crate) fn arrived(&self, room: *mut u8) -> Batch<Words> {
        self.batch.with_copy(self.first, room)
    }
}

/// Does or enqueues a batch that has not been prepared.
///
/// # Safety
///
/// As for [`super::run`].
pub(crate) unsafe fn run(lane: &StreamState, order: &Order<'_, Batch<Words>>) -> Result<()> {
    let (gpu, &Order { sides, mode, staging_bytes, .. }) = (lane.gpu(), order);
    // SAFETY: the caller's contract is the same, and each use below has seen to the table.
    let run = |request: &Batch<Words>| unsafe { super::run(lane, &Order { request, ..*order }) };
    let staged = [sides.src, sides.dst]
        .iter()
        .any(|side| matches!(side, Memory::Pageable | Memory::Unknown));
    // A capture of pageable memory, or of another device's work, is about to be refused.
    let shipment = Shipment::new(order.request, &sides, gpu)
        .filter(|shipment| mode != Mode::Captured || (!staged && shipment.heap == Heap::Device));
    let Some(shipment) = shipment else { return run(order.request) };

    if mode == Mode::Captured {
        // A graph may run at any time, so its table is its own, and stays until finalize.
        let block = Arc::new(Allocation::new(gpu, Heap::Pinned, shipment.bytes())?);
        gpu.keep_for_graphs(&block);
        // SAFETY: the new block is host memory of that size.
        unsafe {
            ptr::copy_nonoverlapping(shipment.bytes.as_ptr(), block.start(), shipment.bytes())
        };
        return run(&shipment.arrived(block.start()));
    }
    let mut rooms = lane.table_rooms(mode);
    let room = rooms.reserve(gpu, shipment.heap, shipment.bytes())?;
    let (request, source) = shipment.to(room)?;
    let memory =
        if shipment.heap == Heap::Device { Memory::Device(gpu.index) } else { Memory::Pinned };
    let sides = Sides::on(gpu.index, Memory::Unknown, memory);
    let upload = Order {
        direction: Direction::Copy,
        request: &request,
        sides,
        mode,
        staging_bytes,
        source: Some(&source),
    };
    // SAFETY: the transfer keeps its source. The room's last user is over, or ahead on this stream,
    // and the next cannot start before this call has ended.
    unsafe { super::run(lane, &upload) }?;
    run(&shipment.arrived(room)).or_else(|error| lane.halt(error))
}
