//! Pointer queries, pinning and the limits of copies, where HIP differs from CUDA and from itself.

use std::ptr::NonNull;

use wharf::{Memory, Status, View, ViewMut, raw};
use wharf_core::platform::{Heap, Region};
use wharf_core::{BoxCopy, Pitched, Stream};
use wharf_tests::{Setting, Standin};

use crate::{VERSIONS, assert_fails, config, on_each, with};

#[test]
fn one_binary_tells_the_four_kinds_of_memory_apart_on_every_version() {
    on_each(|wharf, _, _| {
        let platform = raw::platform(wharf)?;
        assert_eq!(wharf.memory_at(&0u8)?, Memory::Pageable);
        for (heap, memory) in [
            (Heap::Device, Memory::Device(1)),
            (Heap::Pinned, Memory::Pinned),
            (Heap::Managed, Memory::Managed),
        ] {
            let start = platform.allocate(1, heap, 1000)?;
            let at = start.addr().get();
            assert_eq!(
                platform.locate(0, at + 10..at + 20)?,
                Region::new(memory, Some(at..at + 1000))
            );
            // SAFETY: the allocation is ours, and unused.
            unsafe { platform.free(1, heap, start) }?;
        }
        Ok(())
    });
}

#[test]
fn a_pinned_range_has_its_bounds_and_is_left_to_the_processor_if_it_is_mapped_elsewhere() {
    on_each(|wharf, _, controls| {
        let (platform, mut host) = (raw::platform(wharf)?, [0u8; 300]);
        let (start, at) = (host[100..].as_mut_ptr(), host.as_ptr().addr() + 100);
        // SAFETY: the range outlives its pin.
        unsafe { wharf.pin(start, 100) }?;
        for (aliased, memory) in [(false, Memory::Pinned), (true, Memory::Unknown)] {
            controls.set(Setting::Aliased(aliased));
            assert_eq!(
                platform.locate(0, at + 1..at + 200)?,
                Region::new(memory, Some(at..at + 100))
            );
        }
        // SAFETY: nothing uses the range.
        unsafe { wharf.unpin(start) }
    });
}

#[test]
fn pinning_what_is_pinned_is_refused_although_hip_would_do_it() {
    on_each(|wharf, queue, _| {
        let (mut host, mut allocated) = (vec![0u8; 300], queue.pinned_zeros::<u8>(100)?);
        let start = host.as_mut_ptr();
        // SAFETY: every range is within an allocation that outlives its pin.
        unsafe {
            wharf.pin(start.add(100), 100)?;
            for (offset, bytes) in [(100, 100), (0, 101), (199, 2), (150, 1), (0, 300)] {
                assert_fails(
                    wharf.pin(start.add(offset), bytes),
                    Status::InvalidPointer,
                    "pinned already",
                );
            }
            assert_fails(
                wharf.pin(allocated.as_mut_ptr(), 100),
                Status::InvalidPointer,
                "pinned already",
            );
            wharf.unpin(start.add(100))?;
            wharf.pin(start, 300)?;
            wharf.unpin(start)
        }
    });
}

#[test]
fn adjoining_mappings_are_one_allocation_and_others_end_where_they_end() {
    for version in VERSIONS {
        with(Standin::hip(version), config(), |wharf, _, controls| {
            let platform = raw::platform(wharf)?;
            let start = platform.allocate(0, Heap::Device, 3 << 12)?;
            let at = start.addr().get();
            assert_eq!(platform.locate(0, at..at + (1 << 20))?.bounds, Some(at..at + (3 << 12)));
            controls.split(start.as_ptr(), 1 << 12);
            // ROCm 5.2 cannot say what is mapped.
            let end = at + if version == 5 { 1 << 12 } else { 3 << 12 };
            assert_eq!(platform.locate(0, at..at + (1 << 20))?.bounds, Some(at..end));
            // SAFETY: the allocation is ours, and unused.
            unsafe { platform.free(0, Heap::Device, start) }
        });
    }
}

#[test]
fn a_box_with_the_largest_pitch_that_the_shim_admits_is_copied() {
    for version in VERSIONS {
        with(Standin::hip(version).set(Setting::DeviceBytes(16 << 30)), config(), |wharf, _, _| {
            let (platform, stream) = (raw::platform(wharf)?, Stream::null(0));
            let (pitch, mut there, mut back) =
                (platform.abilities(0)?.max_pitch, [1u8, 2], [0u8; 2]);
            let start: NonNull<u8> = platform.allocate(0, Heap::Device, pitch + 1)?;
            let far = Pitched { start: start.as_ptr(), pitch, rows: 1 };
            let near = |host: &mut [u8; 2]| Pitched { start: host.as_mut_ptr(), pitch: 1, rows: 1 };
            let planes = |src, dst| BoxCopy { src, dst, width: 1, height: 1, depth: 2 };
            // SAFETY: each side holds both planes, and outlives the wait.
            unsafe {
                platform.copy(stream, &planes(near(&mut there), far))?;
                platform.copy(stream, &planes(far, near(&mut back)))?;
                platform.wait_stream(stream)?;
                platform.free(0, Heap::Device, start)?;
            }
            assert_eq!(back, there);
            Ok(())
        });
    }
}

/// ROCm makes a DMA of each row of such a 2-D copy.
#[test]
fn many_tiny_rows_take_a_handful_of_calls_and_no_tall_copy() {
    const ROWS: usize = 4096;
    on_each(|_, queue, controls| {
        let bytes: Vec<u8> = (0..3 * ROWS).map(|i| (i % 251) as u8).collect();
        let mut pinned = queue.pinned_zeros::<u8>(3 * ROWS)?;
        pinned.copy_from_slice(&bytes);
        let mut device = queue.zeros::<u8>(3 * ROWS)?;
        let enqueued = || controls.calls("hipMemcpy*") + controls.calls("hipModuleLaunchKernel");
        for (host, device_pitch) in [(&bytes[..], 1), (&bytes, 3), (&pinned, 1), (&pinned, 3)] {
            let (before, mut back) = (enqueued(), vec![0; 3 * ROWS]);
            queue
                .copy(View::matrix(host, 1, ROWS, 3)?, device.matrix_mut(1, ROWS, device_pitch)?)?;
            queue.copy(
                device.matrix(1, ROWS, device_pitch)?,
                ViewMut::matrix(&mut back, 1, ROWS, 3)?,
            )?;
            assert!(back.iter().step_by(3).eq(bytes.iter().step_by(3)));
            assert!(enqueued() - before <= 4);
        }
        assert_eq!(controls.calls("hipMemcpy[23]D*"), 0);
        Ok(())
    });
}

#[test]
fn pageable_memory_is_not_taken_for_the_devices_under_xnack() {
    for version in VERSIONS {
        with(Standin::hip(version).set(Setting::Xnack(true)), config(), |wharf, queue, _| {
            let (host, mut device) = ([1u8, 2, 3], queue.zeros(3)?);
            assert_eq!(wharf.memory_at(host.as_ptr())?, Memory::Pageable);
            assert_eq!(wharf.memory_at(device.as_ptr())?, Memory::Device(0));
            queue.set(&host, &mut device)?;
            assert_eq!(queue.download(&device)?, host);
            Ok(())
        });
    }
}

#[test]
fn a_box_whose_last_plane_is_not_whole_in_its_allocation_is_copied() {
    const SHAPE: [usize; 3] = [100, 10, 4];
    const STRIDES: [isize; 3] = [1, 101, 1111];
    on_each(|_, queue, controls| {
        let mut host = queue.pinned_zeros::<u64>(3 * 1111 + 9 * 101 + 100)?;
        let (mut device, mut back) = (queue.zeros(4000)?, queue.pinned_zeros(host.len())?);
        host.iter_mut().zip(1..).for_each(|(element, i)| *element = i);
        let dense = [1, 100, 1000];
        queue.set(
            View::strided(&host, 0, &SHAPE, &STRIDES)?,
            ViewMut::strided(&mut device, 0, &SHAPE, &dense)?,
        )?;
        queue.get(
            View::strided(&device, 0, &SHAPE, &dense)?,
            ViewMut::strided(&mut back, 0, &SHAPE, &STRIDES)?,
        )?;
        assert_eq!(controls.calls("hipMemcpy3DAsync"), 2);
        let is_element = |i: usize| i % 1111 < 1010 && i % 101 < 100;
        assert!((0..host.len()).all(|i| back[i] == if is_element(i) { host[i] } else { 0 }));
        Ok(())
    });
}

#[test]
fn memory_from_openmp_offload_has_its_own_device_and_bounds() {
    for (version, xnack) in [(5, true), (6, false), (7, false)] {
        let standin = Standin::hip(version).set(Setting::Devices(3)).set(Setting::Xnack(xnack));
        with(standin, config(), |wharf, queue, controls| {
            let owner = wharf.device(2)?.queue()?;
            let (far, mut near) = (owner.upload(&[1u8, 2, 3])?, queue.zeros(3)?);
            let host = queue.pinned_zeros::<u8>(3)?;
            controls.make_foreign(far.as_ptr());
            controls.make_foreign(host.as_ptr());
            assert_eq!(wharf.memory_at(far.as_ptr())?, Memory::Device(2));
            assert_eq!(wharf.memory_at(host.as_ptr())?, Memory::Unknown);

            queue.copy(far.view().reverse(0)?, &mut near)?;
            assert_eq!(queue.download(&near)?, [3, 2, 1]);
            // SAFETY: the view is refused, so its last element is never read.
            let too_long = unsafe { View::from_raw_parts(far.as_ptr(), &[4], &[1]) }?;
            assert_fails(owner.get(too_long, &mut [0; 4]), Status::InvalidSize, "its allocation");

            controls.set(Setting::Devices(2));
            let hidden = wharf.memory_at(far.as_ptr());
            controls.set(Setting::Devices(3));
            assert_fails(hidden, Status::InvalidPointer, "HIP does not list");
            Ok(())
        });
    }
}

#[test]
fn async_transfers_of_managed_memory_do_not_wait_for_their_stream() {
    const N: usize = 1 << 16;
    on_each(|_, queue, controls| {
        let (pageable, mut back): (Vec<u32>, _) = ((0..N as u32).collect(), vec![0; N]);
        let (mut first, mut second) = (queue.managed_zeros(N)?, queue.managed_zeros(N)?);
        let mut pinned = queue.pinned_zeros::<u32>(N)?;
        // SAFETY: every side outlives the wait that follows, and nothing else touches them.
        let mut enqueue = || unsafe {
            queue.copy_async(&pageable, &mut first)?;
            queue.copy_async(&first, &mut pinned)?;
            queue.copy_async(&pinned, &mut second)?;
            queue.copy_async(&second, &mut first)?;
            queue.copy_async(&first, &mut back)
        };
        // One of HIP's copies would hang the second round.
        let copies = controls.calls("hipMemcpy*");
        enqueue().and_then(|()| queue.wait())?;
        assert_eq!(controls.calls("hipMemcpy*"), copies);
        controls.holding(enqueue).and_then(|()| queue.wait())?;
        assert_eq!(back, pageable);
        Ok(())
    });
}

#[test]
fn pageable_memory_is_not_left_to_hip_on_a_device_that_uses_the_hosts_page_tables() {
    let standin = Standin::hip(7).set(Setting::Xnack(true)).set(Setting::HostPageTables(true));
    with(standin, config(), |_, queue, _| {
        assert!(!raw::abilities(queue.device())?.host_page_tables);
        Ok(())
    });
}
