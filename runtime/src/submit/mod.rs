//! The single path from an API call to the driver, for every operation and mode. See [`submit`].

mod batch;
mod cast;
mod foreign;
mod operation;
mod profile;
mod queue;
mod resources;
mod steps;
mod streaming;

use std::ptr;
use std::sync::Arc;

use wharf_core::execute::Outcome;
use wharf_core::layout::Side;
use wharf_core::plan::{Flow, Mode, Plan, Route};
use wharf_core::platform::{EventKind, Heap, Memory};
use wharf_core::queue::QueueFlags;
use wharf_core::sides::{Direction, Sides};
use wharf_core::{Request, Result};

pub(crate) use batch::Prepared;
pub use batch::RawBatch;
pub(crate) use foreign::submit_foreign;
use operation::Located;
pub use operation::Operation;
pub use profile::Timing;
use profile::TimingEvents;
pub(crate) use queue::{QueueState, QueueStreams};
use resources::Resources;
pub(crate) use resources::situation;

use crate::engine::{Allocation, Completion, KeepAlive, StreamGuard};
use crate::os::lock;

/// One transfer call on a queue.
#[derive(Clone, Copy)]
pub(crate) struct Submission<'a> {
    pub(crate) operation: Operation<'a>,
    pub(crate) direction: Direction,
    pub(crate) mode: Mode,
    /// Set if only Rust borrows keep the memory valid. Lists the transfers that last held them.
    pub(crate) borrowed_from: Option<&'a [Arc<Completion>]>,
}

/// Runs a blocking transfer, or enqueues any other kind. An error leaves nothing in flight.
///
/// An async transfer returns a completion, which waits when it is dropped. The caller must
/// therefore keep the completion or detach it.
///
/// # Safety
///
/// From when the stream reaches the transfer until the transfer completes, the operation's elements
/// are valid, and nothing else accesses the destination or writes the source.
pub(crate) unsafe fn submit(
    queue: &QueueState,
    call: &Submission<'_>,
) -> Result<Option<Completion>> {
    let Submission { operation, direction, borrowed_from, .. } = *call;
    if let Operation::Nothing = operation {
        return Ok(None);
    }

    // Locate: find what memory each side is, and which device does the work.
    let streams = queue.streams()?;
    let sides = operation.sides(&streams.main, direction)?;
    let (mut transfer, element) = (Located::new(&streams, operation, direction, sides), &mut None);
    if let Operation::Fill(request) = operation {
        // SAFETY: the caller vouches for the element, and it is no larger than the destination.
        let (request, owner) =
            element.insert(unsafe { take_element(&streams, request, &transfer) }?);
        transfer = transfer.with_owned_source(request, owner);
    }

    // Choose the stream. A blocking transfer releases the queue's lock here, so that it does not
    // stall calls that only reconfigure the queue.
    let mode = call.mode.between(&transfer.sides, || transfer.overlap());
    let (stream, mode) = streams.choose(&transfer.sides, mode, borrowed_from.is_some())?;
    let profiled = streams.flags.contains(QueueFlags::PROFILING) && mode != Mode::DeviceOnly;
    let _streams = (mode != Mode::Blocking).then_some(streams);
    let earlier = borrowed_from.unwrap_or_default();
    earlier.iter().try_for_each(|earlier| earlier.enqueue_wait_on(&stream))?;

    // From here on, an error or a panic drops the guard, which waits for whatever was enqueued.
    let mut guard = stream.begin(mode);
    let stamps =
        profiled.then(|| TimingEvents::start(&stream, operation.payload_bytes())).transpose()?;
    guard.on_device(transfer.sides.device, |guard| {
        if let Operation::Cast(cast) = operation {
            // SAFETY: the caller vouches for the memory.
            return unsafe { cast::enqueue(guard, &transfer, cast) };
        }
        // Plan, and get the resources that the plan needs.
        let mut resources = Resources::new(guard, &transfer);
        let plan = resources.plan(guard, &transfer)?;
        // Enqueue its steps.
        // SAFETY: the caller vouches for the memory.
        unsafe { enqueue(guard, &transfer, &plan, &mut resources) }
    })?;
    if let Some(stamps) = stamps {
        guard.executor();
        lock(&queue.profile).end(&stream, stamps)?;
    }

    // Wait for a blocking transfer, or record the end of an async one.
    let kind = if borrowed_from.is_some() { EventKind::Awaited } else { EventKind::Polled };
    let mut completion = guard.finish(kind)?;
    if let Some(completion) = &mut completion {
        earlier.iter().for_each(|earlier| completion.note_follows(earlier));
    }
    Ok(completion)
}

/// Enqueues a planned transfer. The two halves of an overlapping transfer, and the upload of a
/// batch's table, are each planned and enqueued as a separate transfer.
///
/// # Safety
///
/// As for [`submit`]. The plan was made for this transfer, on this guard.
unsafe fn enqueue<'a>(
    guard: &mut StreamGuard<'a>,
    transfer: &Located<'_>,
    plan: &Plan,
    resources: &mut Resources<'a>,
) -> Result<()> {
    let gpu = guard.stream.gpu();
    // SAFETY: each part has the caller's sides, or memory that the guard or the task keeps.
    let enqueue_part =
        |guard: &mut StreamGuard<'_>, part: &Located<'_>| unsafe { plan_and_enqueue(guard, part) };
    if let (Some(heap), Some(table)) = (plan.table, transfer.table()) {
        let copy = if guard.mode == Mode::DeviceOnly {
            table.copy_for_graphs(gpu)?
        } else {
            let copy = guard.table(heap, table.bytes())?;
            let (request, owner) = table.upload_to(copy)?;
            let dst = if heap == Heap::Device { Memory::Device(gpu.index) } else { Memory::Pinned };
            let sides = Sides::on(gpu.index, Memory::Pageable, dst);
            let upload = Located { direction: Direction::Copy, sides, half: None, ..*transfer };
            enqueue_part(guard, &upload.with_owned_source(&request, &owner))?;
            copy
        };
        let batch = table.batch_with(copy);
        return enqueue_part(guard, &Located { operation: (&batch).into(), ..*transfer });
    }

    transfer.trace(guard, plan);
    match plan.route {
        Route::Nothing => Ok(()),
        Route::Temporary => {
            let heap = (plan.flow == Flow::DeviceOnly).then_some(Heap::Device);
            let temporary = guard.temporary(heap, transfer.operation.payload_bytes())?;
            let memory = heap.map_or(Memory::Pageable, |_| Memory::Device(gpu.index));
            enqueue_part(guard, &transfer.half(Side::Src, temporary, memory))?;
            enqueue_part(guard, &transfer.half(Side::Dst, temporary, memory))
        }
        // SAFETY: the caller's contract is the same.
        Route::Streaming => match unsafe { streaming::run(guard, plan, resources) }? {
            Outcome::Done => Ok(()),
            Outcome::Stopped => {
                let staged = resources.plan_without_streaming(guard, transfer)?;
                // SAFETY: as above. The sides share no byte, so the source is as it was.
                unsafe { enqueue(guard, transfer, &staged, resources) }
            }
        },
        // SAFETY: the caller's contract is the same.
        _ => unsafe { steps::enqueue(guard, transfer, plan, resources) },
    }
}

/// # Safety
///
/// As for [`submit`].
unsafe fn plan_and_enqueue(guard: &mut StreamGuard<'_>, transfer: &Located<'_>) -> Result<()> {
    let mut resources = Resources::new(guard, transfer);
    let plan = resources.plan(guard, transfer)?;
    // SAFETY: the caller's contract is the same.
    unsafe { enqueue(guard, transfer, &plan, &mut resources) }
}

/// Copies a fill's element, and returns a request that reads from the copy, with the copy's owner.
/// The host must not touch managed memory, so the device fetches an element from there, after the
/// queue's earlier work.
///
/// # Safety
///
/// The request's first source element is valid now, and is in the memory that `fill` located.
unsafe fn take_element(
    streams: &QueueStreams,
    request: &Request,
    fill: &Located<'_>,
) -> Result<(Request, KeepAlive)> {
    let (element, bytes) = request.first_element();
    let copy = Allocation::pageable(bytes)?;
    if fill.sides.src.is_host() {
        // SAFETY: the caller vouches for the element, and the new allocation has room for it.
        unsafe { ptr::copy_nonoverlapping(element, copy.start(), bytes) };
    } else if let Some(fetch) = Request::vector(1, bytes as i64, element, 1, copy.start(), 1)? {
        let sides = Sides::on(streams.main.stream().device, fill.sides.src, Memory::Pageable);
        let fetch =
            Located { operation: (&fetch).into(), direction: Direction::Get, sides, ..*fill };
        let (stream, mode) = streams.choose(&sides, Mode::Blocking, false)?;
        let mut guard = stream.begin(mode);
        // SAFETY: as above, and the guard waits before the copy can be freed.
        unsafe { plan_and_enqueue(&mut guard, &fetch) }.and_then(|()| guard.detach())?;
    }
    Ok((request.clone().with_element(copy.start()), Arc::new(copy)))
}
