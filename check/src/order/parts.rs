//! What a queue offers the application: library handles, a workspace and pointer arrays.

use std::ptr;

use wharf::{Lent, Memory, PointerMode, Status};
use wharf_core::Handle;

use super::{device_memory, on_fixtures};
use crate::Case;
use crate::kit::{Fixture, KIB, Kind, Stop, Verdict, ensure, ensure_eq, refused};

pub(super) fn cases() -> Vec<Case> {
    let libraries =
        on_fixtures![large: handles_are_made_once_follow_the_pointer_mode_and_serve_later_queues];
    let rest = on_fixtures![
        small: the_pointer_mode_needs_no_library,
        a_workspace_grows_or_is_lent,
        pointer_arrays_are_three_and_apart,
    ];
    libraries.into_iter().chain(rest).collect()
}

fn handles_are_made_once_follow_the_pointer_mode_and_serve_later_queues(
    fixture: &Fixture,
) -> Verdict {
    let first = fixture.queue.device().queue()?;
    first.set_pointer_mode(PointerMode::Device)?;
    ensure_eq!(fixture.spy.count("create_handle"), 0);
    let handles = match first
        .raw_blas_handle()
        .and_then(|blas| Ok((blas, first.raw_sparse_handle()?)))
    {
        Err(no) if no.status() == Status::NotSupported => return Err(Stop::Skip(no.to_string())),
        handles => handles?,
    };
    // SAFETY: the runtime keeps the handle until its end.
    let mode = || unsafe { fixture.spy.behind().pointer_mode(Handle(handles.0)) };
    ensure_eq!(mode()?, PointerMode::Device);

    let lent = Lent::stream(first.raw_stream()?).with_blas(handles.0).with_sparse(handles.1);
    // SAFETY: the first queue, whose stream and handles these are, outlives the borrower.
    let borrower = unsafe { first.device().queue_from_raw(lent) }?;
    ensure_eq!((borrower.raw_blas_handle()?, borrower.raw_sparse_handle()?), handles);
    drop(borrower);
    ensure_eq!(mode()?, PointerMode::Device);

    drop(first);
    ensure_eq!((fixture.queue.raw_blas_handle()?, fixture.queue.raw_sparse_handle()?), handles);
    ensure_eq!((mode()?, fixture.spy.count("create_handle")), (PointerMode::Host, 2));
    Ok(())
}

fn the_pointer_mode_needs_no_library(fixture: &Fixture) -> Verdict {
    ensure_eq!(fixture.queue.pointer_mode()?, PointerMode::Host);
    fixture.queue.set_pointer_mode(PointerMode::Device)?;
    ensure_eq!(fixture.queue.pointer_mode()?, PointerMode::Device);
    ensure_eq!(fixture.queue.device().queue()?.pointer_mode()?, PointerMode::Host);
    Ok(())
}

fn a_workspace_grows_or_is_lent(fixture: &Fixture) -> Verdict {
    let queue = &fixture.queue;
    ensure_eq!(queue.workspace(0)?.len(), 0);
    let small = queue.workspace(KIB)?;
    ensure_eq!((queue.workspace(1)?, small.len()), (small, KIB));
    let large = queue.workspace(64 * KIB)?;
    let memory = fixture.wharf.memory_at(large.cast::<u8>())?;
    ensure_eq!((memory, large.len()), (Memory::Device(queue.device().index()), 64 * KIB));

    let (own, host) =
        (fixture.arena(device_memory(fixture), KIB)?, fixture.arena(Kind::Pageable, KIB)?);
    let lend = |start, bytes| queue.lend_workspace(ptr::slice_from_raw_parts_mut(start, bytes));
    refused(lend(host.at(0), KIB), Status::InvalidPointer, "device memory")?;
    refused(lend(own.at(0), 1 << 30), Status::InvalidSize, "allocation")?;
    lend(own.at(0), KIB)?;
    ensure_eq!(queue.workspace(KIB)?.cast(), own.at(0));
    refused(queue.workspace(KIB + 1), Status::MemoryError, "lent workspace")?;
    lend(ptr::null_mut(), 0)?;
    ensure_eq!(queue.workspace(KIB + 1)?.len(), KIB + 1);
    Ok(())
}

fn pointer_arrays_are_three_and_apart(fixture: &Fixture) -> Verdict {
    for (asked, entries) in [(0, 65_534), (65_534, 65_534), (70_000, 70_000), (1, 70_000)] {
        let arrays = fixture.queue.pointer_arrays(asked)?;
        ensure_eq!(arrays.map(|array| array.len()), [entries; 3]);
        let starts = arrays.map(|array| array.cast::<usize>());
        ensure!(starts.is_sorted_by(|a, b| a.wrapping_add(entries) <= *b), "{arrays:?} overlap");
        let memory = fixture.wharf.memory_at(starts[2].wrapping_add(entries - 1))?;
        ensure_eq!(memory, Memory::Device(fixture.queue.device().index()));
    }
    refused(fixture.queue.pointer_arrays(usize::MAX), Status::MemoryError, "entries")
}
