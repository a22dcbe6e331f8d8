//! Allocating, pinning and freeing, around transfers.

use std::ptr;
use std::sync::mpsc;

use wharf::raw::{self, AllocationKind};
use wharf::{Backend, LogLevel, Memory, PointerMode, Status, View, ViewMut, Wharf};
use wharf_core::platform::Heap;

use super::gate::{hold, waits_for_queue};
use super::{STAGED, device_memory, enqueue, on_fixtures, random_arena, send};
use crate::Case;
use crate::kit::{
    Context, Fixture, KIB, Kind, MODES, Stop, Verdict, ensure_eq, page_bytes, pinning, refused,
    same_bytes,
};

pub(super) fn cases() -> Vec<Case> {
    let held = on_fixtures![large:
        a_free_waits_for_the_transfers_in_flight,
        a_fill_takes_its_value_at_the_call,
    ];
    let free = on_fixtures![
        small: each_allocation_is_what_it_says_and_is_freed_only_once,
        a_range_is_pinned_until_it_is_unpinned,
        a_read_only_range_is_pinned_as_a_source_only,
        memory_that_another_has_pinned_in_part_is_exact_and_stays_pinned,
        a_matrix_goes_into_the_second_half_of_managed_memory,
    ];
    let leaks = Case::small("the_end_of_a_runtime_reports_its_leaks_and_unpins", leak_report);
    held.into_iter().chain(free).chain([leaks]).collect()
}

fn a_free_waits_for_the_transfers_in_flight(fixture: &Fixture) -> Verdict {
    let (queue, noise) = (&fixture.queue, fixture.noise(STAGED));
    let device = queue.upload(&noise)?;
    waits_for_queue(fixture, "the free", || {
        let mut host = vec![0; STAGED];
        // SAFETY: the drop waits for the transfer, and `host` outlives the drop.
        unsafe { queue.copy_async(&device, &mut host) }?;
        drop(device);
        same_bytes("the download, right after the free", &host, &noise)
    })
}

fn a_fill_takes_its_value_at_the_call(fixture: &Fixture) -> Verdict {
    fn fill<const N: usize>(fixture: &Fixture) -> Verdict
    where
        [u8; N]: wharf::Pod,
    {
        let (queue, mut device) = (&fixture.queue, fixture.queue.zeros::<[u8; N]>(5)?);
        hold(fixture, queue, || {
            // SAFETY: the buffer outlives the download below.
            let fill = |at| unsafe {
                queue.fill_async(device.view_mut().range(0, at..)?.step(0, 3)?, [at as u8 + 1; N])
            };
            Ok((0..2).try_for_each(fill)?)
        })?;
        same_bytes(
            "the fill",
            queue.download(&device)?.as_flattened(),
            [1, 2, 0, 1, 2].map(|byte| [byte; N]).as_flattened(),
        )
    }
    // The second element is too large to pass in a kernel's parameters.
    fill::<3>(fixture).and_then(|()| fill::<4096>(fixture))
}

fn each_allocation_is_what_it_says_and_is_freed_only_once(fixture: &Fixture) -> Verdict {
    let (wharf, device) = (&fixture.wharf, fixture.queue.device());
    let allocate = |heap: Option<Heap>, bytes| match heap {
        Some(heap) => raw::allocate(device, heap, bytes),
        None => raw::allocate_host(wharf, bytes, 4 * KIB),
    };
    for (heap, memory, mode, alignment) in [
        (Some(Heap::Device), Memory::Device(device.index()), PointerMode::Device, 256),
        (Some(Heap::Pinned), Memory::Pinned, PointerMode::Host, 256),
        (Some(Heap::Managed), Memory::Managed, PointerMode::Device, 256),
        (None, Memory::Pageable, PointerMode::Host, 4 * KIB),
    ] {
        if memory == Memory::Managed && !device.properties().managed_memory {
            refused(allocate(heap, 1), Status::NotSupported, "managed")?;
            continue;
        }
        let kind = heap.map_or(AllocationKind::Host, AllocationKind::from);
        // SAFETY: nothing uses the allocation, and any other pointer is refused.
        let free = |start| unsafe { raw::free(wharf, kind, start) };
        ensure_eq!((allocate(heap, 0)?, free(ptr::null_mut())), (ptr::null_mut(), Ok(())));
        refused(allocate(heap, usize::MAX), Status::MemoryError, "")?;
        let start = allocate(heap, 100)?;
        let found = wharf.memory_at(start.wrapping_add(99))?;
        ensure_eq!((found, found.pointer_mode(), start.addr() % alignment), (memory, mode, 0));
        refused(free(start.wrapping_add(1)), Status::InvalidPointer, "not the start")?;
        free(start)?;
        refused(free(start), Status::InvalidPointer, "not the start")?;
    }
    refused(raw::allocate_host(wharf, 1, 3), Status::InvalidValue, "power of two")
}

/// AMD documents that a device may see a registered range at another address than the host does.
fn is_registered(fixture: &Fixture, memory: Memory) -> Verdict {
    if (fixture.wharf.backend(), memory) != (Backend::Hip, Memory::Unknown) {
        ensure_eq!(memory, Memory::Pinned);
    }
    Ok(())
}

fn a_range_is_pinned_until_it_is_unpinned(fixture: &Fixture) -> Verdict {
    let bytes = 16 * page_bytes();
    let (host, noise) = random_arena(fixture, Kind::Pageable, bytes)?;
    let (wharf, device) = (&fixture.wharf, fixture.arena(device_memory(fixture), bytes)?);
    // SAFETY: the range is the arena, and is unpinned before the arena is dropped.
    unsafe {
        refused(wharf.pin(host.at(0), 0), Status::InvalidSize, "bytes is 0")?;
        pinning(wharf.pin(host.at(0), bytes))?;
        let used = (wharf.memory_at(host.at(bytes - 1)), enqueue(&fixture.queue, &host, &device));
        wharf.unpin(host.at(0))?;
        used.1?;
        is_registered(fixture, used.0?)?;
        refused(wharf.unpin(host.at(0)), Status::InvalidPointer, "pinned range")?;
    }
    device.holds("the upload, right after unpinning", &noise)?;
    ensure_eq!(wharf.memory_at(host.at(0))?, Memory::Pageable);
    Ok(())
}

fn a_read_only_range_is_pinned_as_a_source_only(fixture: &Fixture) -> Verdict {
    let bytes = 16 * page_bytes();
    let (mut host, noise) = random_arena(fixture, Kind::Pageable, bytes)?;
    let device = fixture.arena(device_memory(fixture), bytes)?;
    host.make_read_only()?;
    host.pin(0..bytes)?;
    is_registered(fixture, fixture.wharf.memory_at(host.at(bytes - 1))?)?;
    enqueue(&fixture.queue, &host, &device)?;
    fixture.queue.wait()?;
    device.holds("the upload", &noise)?;
    // SAFETY: the view is the arena, and the fill is refused.
    let fill =
        fixture.queue.fill(unsafe { ViewMut::from_raw_parts(host.at(0), &[bytes], &[1]) }?, 0);
    refused(fill, Status::InvalidPointer, "pinned for reading")
}

fn memory_that_another_has_pinned_in_part_is_exact_and_stays_pinned(fixture: &Fixture) -> Verdict {
    let page = page_bytes();
    let (mut host, device) = (
        fixture.arena(Kind::Pageable, 3 * page)?,
        fixture.arena(device_memory(fixture), 3 * page)?,
    );
    for pinned in [0, 2 * page] {
        host.pin(pinned..pinned + page)?;
        refused(
            // SAFETY: the range is in the arena, and is refused.
            unsafe { fixture.wharf.pin(host.at(pinned), page) },
            Status::InvalidPointer,
            "pinned",
        )?;
        is_registered(fixture, fixture.wharf.memory_at(host.at(pinned))?)?;
        for mode in MODES {
            for (src, dst) in [(&host, &device), (&device, &host)] {
                let noise = fixture.scramble(src)?;
                send(&fixture.queue, src, dst, mode)?;
                fixture.queue.wait()?;
                dst.holds("the destination", &noise)?;
            }
        }
    }
    Ok(())
}

fn a_matrix_goes_into_the_second_half_of_managed_memory(fixture: &Fixture) -> Verdict {
    const HALF: usize = 64 * 64;
    if !fixture.queue.device().properties().managed_memory {
        return Err(Stop::Skip("needs managed memory".into()));
    }
    let (noise, mut managed) = (fixture.noise(HALF), fixture.queue.managed_zeros::<u8>(2 * HALF)?);
    let half = ViewMut::matrix(managed.view_mut().range(0, HALF..)?, 64, 64, 64)?;
    fixture.queue.set(View::matrix(&noise, 64, 64, 64)?, half)?;
    same_bytes(
        "the managed buffer",
        &fixture.queue.download(&managed)?,
        &[vec![0; HALF], noise].concat(),
    )
}

fn leak_report(context: &Context) -> Verdict {
    let (fixture, (tell, told)) = (context.fixture()?, mpsc::channel());
    let range = fixture.arena(Kind::Pageable, page_bytes())?;
    let config = context
        .config()
        .with_log(LogLevel::Warn)
        .with_log_sink(move |_, line| _ = tell.send(line.to_owned()));
    let wharf = Wharf::private(&config)?;
    let (platform, device) = (raw::platform(&wharf)?.clone(), wharf.device(0)?);
    // SAFETY: the arena outlives the runtime.
    pinning(unsafe { wharf.pin(range.at(0), range.bytes()) })?;
    let mut leaked = Vec::new();
    for (heap, bytes) in [(Heap::Device, 100), (Heap::Device, 200), (Heap::Pinned, 50)] {
        leaked.extend(
            ptr::NonNull::new(raw::allocate(&device, heap, bytes)?).map(|start| (heap, start)),
        );
    }
    drop(device.queue()?.zeros::<u8>(7)?);
    drop((wharf, device));

    let pinned = platform.locate(0, range.at(0).addr()..range.at(1).addr())?.memory;
    for (heap, start) in leaked {
        // SAFETY: a runtime does not free leaked allocations, so this one is still live.
        unsafe { platform.free(0, heap, start) }?;
    }
    let range_line = format!("leaked 1 pinned range, of {} bytes", range.bytes());
    let lines = [
        "leaked 2 device allocations, of 300 bytes",
        "leaked 1 pinned allocation, of 50 bytes",
        &range_line,
    ];
    ensure_eq!(told.try_iter().collect::<Vec<_>>(), lines);
    ensure_eq!(pinned, Memory::Pageable);
    Ok(())
}
