//! Allocating, pinning, and telling what a pointer is.

use std::ptr::NonNull;

use wharf_core::Status;
use wharf_core::platform::{Devices, Heap, Memories, Memory, Region};
use wharf_tests::{Object, Setting, Standin};

use crate::{Block, assert_fails, on};

const PAGE: usize = 4096;

#[test]
fn every_heap_is_told_apart_and_has_its_bounds() {
    on(Standin::cuda().set(Setting::Devices(3)), |cuda, controls| {
        for (heap, memory) in [
            (Heap::Device, Memory::Device(2)),
            (Heap::Pinned, Memory::Pinned),
            (Heap::Managed, Memory::Managed),
        ] {
            let block = Block::new(cuda, 2, heap, &[5; 1000])?;
            let span = block.span();
            assert_eq!(span.start % 256, 0);
            let expected = Region::new(memory, Some(span.clone()));
            assert_eq!(cuda.locate(2, span.start + 999..span.end)?, expected);
            assert_eq!(cuda.locate(2, span.start..span.end + PAGE)?, expected);
            drop(block);
            assert_eq!(cuda.locate(2, span)?, Region::PAGEABLE);
        }
        assert_eq!(controls.leaks(), [(Object::Context, 1)]);
        Ok(())
    });
}

#[test]
fn adjoining_mappings_are_one_allocation_as_far_as_they_go() {
    on(Standin::cuda(), |cuda, controls| {
        let block = Block::new(cuda, 0, Heap::Device, &[0; 4 * PAGE])?;
        controls.split(block.start(), PAGE);
        let start = block.span().start;
        for pages in [1, 3, 4] {
            let span = start + 1..start + pages * PAGE;
            let bounds = cuda.locate(0, span.clone())?.bounds.unwrap();
            assert!(bounds.start == start && bounds.end >= span.end, "{pages} pages: {bounds:x?}");
        }
        // The fifth and the sixth page are reserved, but not mapped.
        for pages in [5, 9] {
            let region = cuda.locate(0, start + 1..start + pages * PAGE)?;
            assert_eq!(region.bounds, Some(start..start + 4 * PAGE));
        }
        assert_eq!(controls.live(Object::MappingHandle), 0);
        Ok(())
    });
}

#[test]
fn running_out_is_a_memory_error() {
    let small = Standin::cuda().set(Setting::DeviceBytes(1 << 20)).set(Setting::PinnedBytes(0));
    on(small, |cuda, _| {
        let _held = Block::new(cuda, 0, Heap::Device, &[0; PAGE])?;
        let usage = cuda.memory_usage(0)?;
        assert_eq!((usage.free_bytes, usage.total_bytes), ((1 << 20) - PAGE as u64, 1 << 20));
        for heap in [Heap::Device, Heap::Pinned, Heap::Managed] {
            assert_fails(cuda.allocate(0, heap, 1 << 20), Status::MemoryError, "OUT_OF_MEMORY");
            assert_fails(cuda.allocate(0, heap, usize::MAX), Status::MemoryError, "cuMem");
        }
        Ok(())
    });
}

#[test]
fn a_device_without_managed_memory_does_not_support_it() {
    on(Standin::cuda().set(Setting::Managed(false)), |cuda, _| {
        assert!(!cuda.properties(0)?.managed_memory);
        assert_fails(cuda.allocate(0, Heap::Managed, 1), Status::NotSupported, "cuMemAllocManaged");
        Ok(())
    });
}

#[test]
fn a_range_that_is_pinned_in_part_gives_that_part_and_cannot_be_pinned_again() {
    on(Standin::cuda(), |cuda, _| {
        let mut pages = vec![0u8; 3 * PAGE];
        let start = NonNull::from(&mut pages[..]).cast::<u8>();
        let at = start.addr().get();
        // SAFETY: the pages outlive their pinning, and no stream uses them.
        unsafe {
            cuda.pin(0, start, PAGE)?;
            assert_fails(cuda.pin(0, start, 3 * PAGE), Status::InvalidPointer, "pinned already");
            let pinned = Region::new(Memory::Pinned, Some(at..at + PAGE));
            assert_eq!(cuda.locate(0, at..at + 3 * PAGE)?, pinned);
            cuda.unpin(0, start)?;
        }
        assert_eq!(cuda.locate(0, at..at + PAGE)?.memory, Memory::Pageable);
        Ok(())
    });
}

#[test]
fn memory_that_the_driver_pinned_cannot_be_pinned_again() {
    on(Standin::cuda(), |cuda, _| {
        let block = Block::new(cuda, 0, Heap::Pinned, &[0; PAGE])?;
        // SAFETY: the block is host memory, and outlives the call.
        let again = unsafe { cuda.pin(0, block.start, PAGE) };
        assert_fails(again, Status::InvalidPointer, "pinned already");
        Ok(())
    });
}

#[test]
fn pinned_memory_that_the_device_sees_elsewhere_is_unknown() {
    on(Standin::cuda().set(Setting::Aliased(true)), |cuda, _| {
        let start = NonNull::from(vec![0u8; PAGE].leak()).cast::<u8>();
        // SAFETY: the page is never freed.
        unsafe { cuda.pin(0, start, PAGE) }?;
        let at = start.addr().get();
        assert_eq!(cuda.locate(0, at..at + PAGE)?.memory, Memory::Unknown);
        Ok(())
    });
}
