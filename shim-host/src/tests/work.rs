//! Copies and kernels: what they move, and what they refuse.

use wharf_core::kernel::{Arguments, Axis, CARRIED_BYTES, Carried, Kernel, THREADS, Walk};
use wharf_core::platform::{ImageKind, Modules};
use wharf_core::{BoxCopy, Launch, Pitched};

use super::*;

/// An extent, and the strides of the source and the destination.
type Steps = (usize, isize, isize);

/// Arguments that move every word.
fn arguments(src: *const u8, dst: *mut u8, axes: &[Steps]) -> Arguments {
    let (src, dst) = (src.addr() as u64, dst.addr() as u64);
    let mut all = Arguments { src, dst, count: 1, rank: axes.len() as u64, ..Default::default() };
    for (axis, &(extent, src_stride, dst_stride)) in all.axes.iter_mut().zip(axes) {
        *axis = Axis::new(extent, src_stride, dst_stride);
        all.count *= extent as u64;
    }
    all
}

/// Runs a kernel on device 0 to its end. If it carries its source, that is 0, 1, 2 and so on.
fn run(host: &Host, kernel: Kernel, arguments: Arguments) -> Result<()> {
    let carried = Carried { arguments, bytes: std::array::from_fn(|index| index as u8) };
    let arguments =
        if kernel.walk() == Walk::Carry { carried.as_bytes() } else { arguments.as_bytes() };
    // SAFETY: the image is the driver's own, and the caller's arguments describe its blocks.
    unsafe {
        let module = host.load(0, host.kernel_image(0, ImageKind::Machine)?.unwrap())?;
        let function = host.function(module, kernel.name())?;
        let launch = Launch { function, blocks: 1, threads: THREADS, arguments };
        host.launch(NULL, &launch)?;
        host.wait_stream(NULL)?;
        host.unload(module)?;
        assert_faults(host.launch(NULL, &launch), "not loaded");
    }
    Ok(())
}

#[test]
fn a_box_copy_moves_its_rows_between_any_memories_and_leaves_the_gaps() -> Result<()> {
    let mut fixture = Fixture::new();
    let (mut src, mut dst): (Vec<u8>, _) = ((0..14).collect(), [99; 11]);
    let [near, far] = [0, 2].map(|device| fixture.block(device, Heap::Device, &[0; 8]));
    let sides = [(src.as_mut_ptr(), 3, 3), (near, 2, 2), (far, 2, 2), (dst.as_mut_ptr(), 3, 2)];
    for pair in sides.map(|(start, pitch, rows)| Pitched { start, pitch, rows }).windows(2) {
        let copy = BoxCopy { src: pair[0], dst: pair[1], width: 2, height: 2, depth: 2 };
        // SAFETY: each side holds its box, and a copy to pageable memory is over when it returns.
        unsafe { fixture.copy(NULL, &copy) }?;
    }
    assert_eq!(dst, [0, 1, 99, 3, 4, 99, 9, 10, 99, 12, 13]);
    Ok(())
}

#[test]
fn a_pageable_source_is_read_during_the_call_and_a_pinned_one_later() -> Result<()> {
    let mut fixture = Fixture::new();
    let (mut small, mut large) = (vec![1], vec![1; 1 << 20]);
    let (pinned, device) =
        (fixture.block(0, Heap::Pinned, &[1]), fixture.block(0, Heap::Device, &[0; 1 << 20]));
    // SAFETY: each buffer holds its row, and changes only when the driver is done with it.
    unsafe {
        fixture.copy(NULL, &BoxCopy::row(large.as_ptr(), device, large.len()))?;
        large.fill(2);
        let gate = fixture.hold(NULL);
        fixture.copy(NULL, &BoxCopy::row(small.as_ptr(), device, 1))?;
        fixture.copy(NULL, &BoxCopy::row(pinned, device.add(1), 1))?;
        (small[0], *pinned) = (2, 2);
        gate.open();
        fixture.wait_stream(NULL)?;
    }
    let result = read(device, large.len());
    assert_eq!(result[..2], [1, 2]);
    assert!(result[2..].iter().all(|&byte| byte == 1));
    Ok(())
}

#[test]
fn a_copy_that_a_gpu_would_refuse_moves_nothing() -> Result<()> {
    let mut fixture = Fixture::new();
    let (src, dst) =
        (fixture.block(0, Heap::Pinned, &[1; 16]), fixture.block(0, Heap::Device, &[0; 32]));
    let two_rows = |pitch, rows| {
        let row = BoxCopy::row(src, dst, 4);
        let (src, dst) = (Pitched { rows: 2, ..row.src }, Pitched { pitch, rows, ..row.dst });
        BoxCopy { src, dst, height: 2, ..row }
    };
    for (copy, words) in [
        (BoxCopy::row(src, dst, 17), "source ends 1 bytes past its range of pinned"),
        (BoxCopy::row(src, dst, 0), "not empty"),
        (BoxCopy::row(std::ptr::null(), dst, 1), "address space"),
        (BoxCopy::row(dst.wrapping_add(3), dst, 4), "share no byte"),
        (two_rows(29, 2), "destination ends 1 bytes past"),
        (two_rows(1 << 31, 2), "pitch of 2147483648"),
        (two_rows(3, 2), "pitch of 3"),
        (two_rows(4, 1), "planes of 1 rows"),
    ] {
        // SAFETY: this driver checks each of these faults before it touches memory.
        assert_faults(unsafe { fixture.copy(NULL, &copy) }, words);
    }
    fixture.wait_device(0)?;
    assert_eq!(read(dst, 32), [0; 32]);
    Ok(())
}

#[test]
fn a_kernel_moves_exactly_its_words_for_every_range() -> Result<()> {
    let mut fixture = Fixture::new();
    let bytes: Vec<u8> = (1..=120).collect();
    let (src, dst) =
        (fixture.block(0, Heap::Pinned, &bytes), fixture.block(0, Heap::Device, &[0; 120]));
    for (walk, axes) in [
        (Walk::Copy, [(2, 2, 2), (3, -6, 40), (3, 20, 6)]),
        (Walk::Gather, [(3, -4, 2), (2, 0, 6), (3, 30, 12)]),
        (Walk::Scatter, [(3, 2, 4), (3, 6, 20), (2, 18, -12)]),
    ] {
        for (first, end) in (0..=18).flat_map(|end| (0..=end).map(move |first| (first, end))) {
            let mut expected = [0; 120];
            for mut word in first..end {
                let (mut from, mut to) = (12, 12);
                for (extent, src_stride, dst_stride) in axes {
                    from += (word % extent) as isize * src_stride;
                    to += (word % extent) as isize * dst_stride;
                    word /= extent;
                }
                expected[to as usize..][..2].copy_from_slice(&bytes[from as usize..][..2]);
            }
            // SAFETY: the block has that many bytes, and no launch is under way.
            unsafe { dst.write_bytes(0, 120) };
            let all = arguments(src.wrapping_add(12), dst.wrapping_add(12), &axes);
            let part = Arguments { first: first as u64, count: (end - first) as u64, ..all };
            run(&fixture, Kernel::new(walk, 2), part)?;
            assert_eq!(read(dst, 120), expected, "{walk:?} of {first}..{end}");
        }
    }
    Ok(())
}

#[test]
fn only_the_words_that_move_have_to_be_in_an_allocation() -> Result<()> {
    let mut fixture = Fixture::new();
    let (src, slot) = (
        fixture.block(0, Heap::Device, &[1, 2, 3, 4, 5, 6]),
        fixture.block(0, Heap::Pinned, &[0; 2]),
    );
    let all = arguments(src, slot.wrapping_sub(2), &[(3, 2, 1), (2, 1, 3)]);
    let gather = Kernel::new(Walk::Gather, 1);
    assert_faults(run(&fixture, gather, Arguments { first: 1, count: 3, ..all }), "destination");
    assert_faults(run(&fixture, gather, Arguments { first: 2, count: 3, ..all }), "1 bytes past");
    run(&fixture, gather, Arguments { first: 2, count: 2, ..all })?;
    assert_eq!(read(slot, 2), [5, 2]);
    Ok(())
}

#[test]
fn a_carrying_kernel_reads_its_parameter_and_nothing_beyond() -> Result<()> {
    let mut fixture = Fixture::new();
    let (dst, carry) = (fixture.block(0, Heap::Device, &[9; 6]), Kernel::new(Walk::Carry, 2));
    let from =
        |offset, stride| arguments(std::ptr::without_provenance(offset), dst, &[(2, stride, 4)]);
    assert_faults(run(&fixture, carry, from(CARRIED_BYTES - 2, 2)), "outside");
    assert_faults(run(&fixture, carry, from(0, -2)), "outside");
    run(&fixture, carry, from(CARRIED_BYTES - 4, 2))?;
    assert_eq!(read(dst, 6), [252, 253, 9, 9, 254, 255]);
    Ok(())
}

#[test]
fn a_kernel_that_would_fault_moves_nothing() {
    let mut fixture = Fixture::new();
    let (src, dst) =
        (fixture.block(0, Heap::Managed, &[1; 32]), fixture.block(0, Heap::Device, &[0; 32]));
    let (pageable, dense) = ([0u32; 2], [(2, 4, 4)]);
    for (walk, arguments, words) in [
        (Walk::Copy, arguments(pageable.as_ptr().cast(), dst, &dense), "pageable"),
        (Walk::Copy, arguments(src.wrapping_add(2), dst, &dense), "aligned"),
        (Walk::Copy, arguments(src, dst, &[(2, 4, 6)]), "aligned"),
        (Walk::Copy, arguments(src, dst, &[(2, 4, 32)]), "4 bytes past"),
        (Walk::Copy, arguments(src, dst, &[(3, 4, isize::MIN)]), "address space"),
        (Walk::Copy, arguments(src, dst, &[(1, 4, 4), (2, 4, 4)]), "divide"),
        (Walk::Copy, arguments(src, dst, &[]), "rank is 0"),
        (Walk::Copy, Arguments { first: 1, ..arguments(src, dst, &dense) }, "within its axes"),
    ] {
        assert_faults(run(&fixture, Kernel::new(walk, 4), arguments), words);
    }
    fixture.wait_device(0).unwrap();
    assert_eq!(read(dst, 32), [0; 32]);
}

#[test]
fn a_kernel_reaches_another_device_only_as_an_enabled_peer() -> Result<()> {
    let mut fixture = Fixture::new();
    let [own, peer, stranger] = [0, 1, 2].map(|n| fixture.block(n.into(), Heap::Device, &[n]));
    let fetch = |src| run(&fixture, Kernel::new(Walk::Copy, 1), arguments(src, own, &[(1, 0, 0)]));
    assert!(fixture.enable_peer_access(1, 0)?);
    assert_faults(fetch(peer), "memory of device 1");
    assert_eq!(
        (fixture.enable_peer_access(0, 1)?, fixture.enable_peer_access(0, 2)?),
        (true, false)
    );
    assert_faults(fetch(stranger), "memory of device 2");
    fetch(peer)?;
    assert_eq!(read(own, 1), [1]);
    Ok(())
}
