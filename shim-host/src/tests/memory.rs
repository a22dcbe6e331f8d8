//! Devices and their memory.

use wharf_core::platform::{Libraries, Library, Memory, Modules, Region};

use super::*;

fn region(host: &Host, address: usize) -> Region {
    host.locate(0, address..address + 1).unwrap()
}

#[test]
fn an_allocation_is_aligned_and_known_until_it_is_freed() -> Result<()> {
    let host = Host::new(2);
    let heaps = [Heap::Device, Heap::Pinned, Heap::Managed];
    for (heap, memory) in
        heaps.into_iter().zip([Memory::Device(1), Memory::Pinned, Memory::Managed])
    {
        let start = host.allocate(1, heap, 100)?;
        let address = start.addr().get();
        assert_eq!(address % 256, 0);
        let known = Region::new(memory, Some(address..address + 100));
        assert_eq!([region(&host, address), region(&host, address + 99)], [known.clone(), known]);
        assert_eq!(region(&host, address + 100), Region::PAGEABLE);

        // SAFETY: this driver checks the address.
        assert_faults(unsafe { host.unpin(1, start) }, "no range");
        // SAFETY: it was allocated just so, and nothing uses it.
        unsafe { host.free(1, heap, start) }?;
        assert_eq!(region(&host, address).memory, Memory::Pageable);
        // SAFETY: this driver checks the address.
        assert_faults(unsafe { host.free(1, heap, start) }, "no allocation");
    }
    Ok(())
}

#[test]
fn each_device_counts_its_own_memory_and_can_run_out() -> Result<()> {
    let host = Host::new(2);
    let total = host.memory_usage(0)?.total_bytes;
    let start = host.allocate(0, Heap::Device, 1000)?;
    assert_eq!(host.memory_usage(0)?.free_bytes, total - 1000);
    assert_eq!(host.memory_usage(1)?.free_bytes, total);
    for bytes in [total as usize - 999, usize::MAX] {
        assert_fails(host.allocate(0, Heap::Device, bytes), Status::MemoryError, "no room");
    }
    // SAFETY: this driver checks the device.
    assert_faults(unsafe { host.free(1, Heap::Device, start) }, "no allocation");
    // SAFETY: it was allocated just so, and nothing uses it.
    unsafe { host.free(0, Heap::Device, start) }?;
    assert_eq!(host.memory_usage(0)?.free_bytes, total);
    Ok(())
}

#[test]
fn pinned_ranges_may_adjoin_but_not_overlap() -> Result<()> {
    let (host, mut bytes) = (Host::new(1), [0u8; 30]);
    let start = NonNull::from(&mut bytes).cast::<u8>();
    // SAFETY: every range is within `bytes`, which outlives the pins.
    unsafe {
        host.pin(0, start.add(10), 10)?;
        for (offset, len) in [(0, 11), (19, 5), (12, 2), (0, 30)] {
            assert_fails(
                host.pin(0, start.add(offset), len),
                Status::InvalidPointer,
                "meets pinned",
            );
        }
        assert_eq!(region(&host, start.addr().get()).memory, Memory::Pageable);
        host.pin(0, start, 10)?;
        assert_faults(host.free(0, Heap::Pinned, start), "no allocation");
        host.unpin(0, start.add(10))?;
    }
    let kinds = [9, 10].map(|offset| region(&host, start.addr().get() + offset).memory);
    assert_eq!(kinds, [Memory::Pinned, Memory::Pageable]);
    Ok(())
}

#[test]
fn each_thread_has_its_own_current_device() -> Result<()> {
    let host = Host::new(3);
    host.set_current_device(2)?;
    assert_fails(host.set_current_device(3), Status::InvalidDevice, "3 of 3");
    assert_eq!(std::thread::scope(|s| s.spawn(|| host.current_device()).join()).unwrap()?, 0);
    assert_eq!(host.current_device()?, 2);
    host.set_current_device(0)?;
    assert_eq!(host.current_device()?, 0);
    Ok(())
}

#[test]
fn it_says_that_it_is_the_host_and_what_it_lacks() -> Result<()> {
    let host = Host::new(1);
    assert_eq!(host.properties(0)?.architecture(), "host");
    let confined = StreamOptions { compute_units: Some(8), ..Default::default() };
    assert_fails(host.create_stream(0, &confined), Status::NotSupported, "confine");
    assert_fails(host.create_handle(Library::Blas, 0), Status::NotSupported, "BLAS");
    // SAFETY: this driver runs no image but its own.
    assert_fails(unsafe { host.load(0, b".version 8.0\0") }, Status::NotSupported, "copy kernels");
    Ok(())
}
