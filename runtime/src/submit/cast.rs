//! Enqueues a cast. The core chooses who converts, and this finds what that needs, or falls back.

use wharf_core::cast::{CastRequest, Processor};
use wharf_core::layout::Side;
use wharf_core::plan::{Mode, Route};
use wharf_core::platform::{Heap, Memory};
use wharf_core::sides::Sides;
use wharf_core::{Overlap, Request, Result, ensure};

use super::operation::Located;
use super::resources::Resources;
use super::{plan_and_enqueue, situation};
use crate::engine::StreamGuard;

/// Enqueues `cast`, between the memories that `transfer` has located.
///
/// # Safety
///
/// As for [`super::submit`]. A cast with an overflow flag is blocking, and the flag is the host's.
pub(super) unsafe fn enqueue(
    guard: &mut StreamGuard<'_>,
    transfer: &Located<'_>,
    cast: &CastRequest,
) -> Result<()> {
    let transfer = &Located { operation: cast.into(), ..*transfer };
    // SAFETY: each way of doing the cast has the caller's contract.
    unsafe {
        if let Some(copy) = cast.as_copy() {
            return plan_and_enqueue(guard, &Located { operation: (&copy).into(), ..*transfer });
        }
        if transfer.overlap() != Overlap::None {
            return through_temporary(guard, transfer, cast);
        }
        let situation =
            situation(&guard.stream.runtime, guard.stream.gpu(), transfer.sides, guard.mode);
        if let Processor::Device(side) = Processor::choose(cast, &situation)
            && try_on_device(guard, transfer, cast, side)?
        {
            return Ok(());
        }
        ensure!(guard.mode != Mode::DeviceOnly, else NotSupported, "the stream is capturing";
            "a graph can hold a cast only if the queue can launch Wharf's kernels");
        let Some(side) = Processor::host_side(&transfer.sides) else {
            return by_way_of_host(guard, transfer, cast);
        };
        let mut cast = cast.clone();
        cast.convert_at(side, None);
        plan_and_enqueue(guard, &Located { operation: (&cast).into(), ..*transfer })
    }
}

/// Has the device convert on the leg of `side`. Returns false, with nothing written, if no kernel can.
///
/// # Safety
///
/// As for [`enqueue`]. The sides do not overlap.
unsafe fn try_on_device(
    guard: &mut StreamGuard<'_>,
    transfer: &Located<'_>,
    cast: &CastRequest,
    side: Side,
) -> Result<bool> {
    if transfer.copy_engines_only {
        return Ok(false);
    }
    let (runtime, Sides { device, feeder, .. }) = (&guard.stream.runtime, transfer.sides);
    let gpu = runtime.gpu(feeder.filter(|_| side == Side::Src).unwrap_or(device))?;
    let Some(kernel) = gpu.cast_kernel(&runtime.log)? else { return Ok(false) };
    let mut cast = cast.clone();
    cast.convert_at(side, Some(kernel));

    // The kernel sets a copy of the overflow flag in device memory.
    let mut flags = None;
    if let Some(flag) = cast.overflow_flag() {
        let copy = guard.table(Heap::Device, size_of::<u32>())?;
        cast.report_to(copy.cast());
        let on_host = (flag.cast_mut().cast(), Memory::Unknown);
        let on_device = (copy, Memory::Device(device));
        // SAFETY: the caller vouches for its flag, and the guard keeps the copy.
        unsafe { copy_flag(guard, transfer, on_host, on_device) }?;
        flags = Some((on_host, on_device));
    }

    let transfer = &Located { operation: (&cast).into(), ..*transfer };
    let mut resources = Resources::new(guard, transfer);
    let plan = resources.plan(guard, transfer)?;
    // A kernel cannot reach a ring that could not be pinned.
    if !plan.uses_kernels() {
        return Ok(false);
    }
    // SAFETY: the caller's contract is the same, and the flags are as above.
    unsafe {
        super::enqueue(guard, transfer, &plan, &mut resources)?;
        if let Some((on_host, on_device)) = flags {
            copy_flag(guard, transfer, on_device, on_host)?;
        }
    }
    Ok(true)
}

/// # Safety
///
/// Each side is a `u32` in that memory, which stays valid until the guard has finished.
unsafe fn copy_flag(
    guard: &mut StreamGuard<'_>,
    transfer: &Located<'_>,
    (src, from): (*mut u8, Memory),
    (dst, to): (*mut u8, Memory),
) -> Result<()> {
    let request = Request::vector(1, size_of::<u32>() as i64, src, 1, dst, 1)?;
    let sides = Sides::on(transfer.sides.device, from, to);
    // SAFETY: the caller's contract is the same.
    unsafe {
        plan_and_enqueue(guard, &Located { operation: (&request).into(), sides, ..*transfer })
    }
}

/// Reads the whole source before anything is written, since the sides may overlap.
///
/// # Safety
///
/// As for [`enqueue`].
unsafe fn through_temporary(
    guard: &mut StreamGuard<'_>,
    transfer: &Located<'_>,
    cast: &CastRequest,
) -> Result<()> {
    // The planner refuses a temporary in a graph.
    let plan = Resources::new(guard, transfer).plan(guard, transfer)?;
    debug_assert_eq!(plan.route, Route::Temporary);
    transfer.trace(guard, &plan);
    let heap = (!transfer.sides.dst.is_host()).then_some(Heap::Device);
    let memory = heap.map_or(Memory::Pageable, |_| Memory::Device(transfer.sides.device));
    let temporary = guard.temporary(heap, cast.bytes(Side::Src))?;
    // SAFETY: the caller's contract is the same, and the guard keeps the temporary.
    unsafe { through(guard, transfer, &cast.sorted(Side::Dst), (temporary, memory)) }
}

/// Casts between devices' memories without a kernel. The host converts a ring's worth at a time.
///
/// # Safety
///
/// As for [`enqueue`]. The sides do not overlap.
unsafe fn by_way_of_host(
    guard: &mut StreamGuard<'_>,
    transfer: &Located<'_>,
    cast: &CastRequest,
) -> Result<()> {
    let sides = Sides { feeder: None, ..transfer.sides };
    let transfer = &Located { sides, copy_engines_only: true, ..*transfer };
    let buffer = guard.temporary(None, transfer.staging_bytes.min(cast.bytes(Side::Src)))?;
    cast.sorted(Side::Dst).boxes(transfer.staging_bytes).try_for_each(|part| {
        // SAFETY: the part is of the caller's cast. It fits the buffer, since a ring holds an element
        // for each scale, and the stream's order gives it the buffer after the part before it.
        unsafe { through(guard, transfer, &part, (buffer, Memory::Unknown)) }
    })
}

/// Copies the source into a dense buffer, and casts it from there.
///
/// # Safety
///
/// As for [`enqueue`]. The buffer is in that memory, holds the source, and is kept by the guard.
unsafe fn through(
    guard: &mut StreamGuard<'_>,
    transfer: &Located<'_>,
    cast: &CastRequest,
    (buffer, memory): (*mut u8, Memory),
) -> Result<()> {
    let (copy, sides) = (cast.copy_of(Side::Src, buffer), transfer.sides);
    let inward =
        Located { operation: (&copy).into(), sides: Sides { dst: memory, ..sides }, ..*transfer };
    let outward = Located { sides: Sides { src: memory, ..sides }, ..*transfer };
    // SAFETY: the caller's contract is the same.
    unsafe {
        plan_and_enqueue(guard, &inward)?;
        enqueue(guard, &outward, &cast.with_dense(Side::Src, buffer))
    }
}
