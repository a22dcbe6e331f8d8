//! Each large allocation of a call is refused in turn. The call must return a memory error, and
//! lose nothing.

use std::ptr::null_mut;

use wharf::matrix::Printer;
use wharf::{Batch, Result, Status, View};
use wharf_capi::*;
use wharf_tests::assert_fails;

use crate::allocator::allowing;
use crate::{in_c, in_rust, list};

const COUNT: usize = 3000;

/// Repeats `call`, with one more large allocation allowed each time, until it has all that it needs.
#[track_caller]
fn sweep<T>(mut call: impl FnMut() -> T, is_memory_error: impl Fn(&T) -> bool) -> T {
    let mut allowed = 0;
    loop {
        match allowing(allowed, &mut call) {
            (result, true) => assert!(is_memory_error(&result), "with {allowed} allowed"),
            (result, false) => {
                assert!(allowed > 0, "the call made no large allocation");
                return result;
            }
        }
        allowed += 1;
    }
}

#[track_caller]
fn sweep_rust<T>(call: impl FnMut() -> Result<T>) -> Result<T> {
    sweep(call, |result| result.as_ref().is_err_and(|error| error.status() == Status::MemoryError))
}

#[track_caller]
fn sweep_c(call: impl FnMut() -> wharf_status) {
    assert_eq!(sweep(call, |&status| status == WHARF_MEMORY_ERROR), WHARF_SUCCESS);
}

#[test]
fn a_list_in_c_reports_the_lack_of_memory() {
    // SAFETY: the members are within the device's memory, and do not overlap.
    in_c(|device| unsafe {
        let (members, count) = (list(device, COUNT, 8), COUNT as i64);
        sweep_c(|| wharf_copy_list(count, members.as_ptr(), null_mut()));
        sweep_c(|| wharf_list_create(count, members.as_ptr(), null_mut(), Some(&mut null_mut())));
    });
}

#[test]
fn a_batch_keeps_its_members_when_memory_runs_out() {
    in_rust(|queue, _| {
        let (src, mut dst) = (Vec::from_iter(1..=4 * COUNT as u32), vec![0; 4 * COUNT]);
        let (mut batch, mut expected, mut refusals) = (Batch::new(), dst.clone(), 0);
        let start = dst.as_mut_ptr();
        // The members have one layout at first, then two, and at last one with more axes.
        for index in 0..COUNT {
            let (len, step) = [(1, 1), (1 + index % 2, 1), (2, 2)][3 * index / COUNT];
            let from = View::vector(&src[4 * index..], len, step)?;
            let mut push = || {
                // SAFETY: the elements are in `dst`, and no other member has them.
                let to =
                    unsafe { wharf::ViewMut::from_raw_parts(start.add(4 * index), &[len], &[4]) }?;
                batch.push(from, to)
            };
            let mut allowed = 0;
            while let (pushed, true) = allowing(allowed, &mut push) {
                assert_fails(pushed, Status::MemoryError, "host");
                (allowed, refusals) = (allowed + 1, refusals + 1);
            }
            (0..len).for_each(|i| expected[4 * index + i] = src[4 * index + step * i]);
            if index % (COUNT / 2) == COUNT / 2 - 1 {
                sweep_rust(|| batch.prepare(queue))?;
            }
        }
        queue.copy_batch(&mut batch)?;
        assert!(refusals > 0 && dst == expected);
        Ok(())
    });
}

#[test]
fn checking_indices_reports_the_lack_of_memory() {
    // Repeats are found with a bitmap if the indices are dense, and otherwise by sorting them.
    for step in [100, 1000] {
        let (src, mut dst) = (vec![1u8; COUNT], vec![0; COUNT * step]);
        let indices = Vec::from_iter((0..COUNT).rev().map(|index| index * step));
        assert_eq!(sweep_rust(|| Batch::scatter(&src, 0, &indices, &mut dst).map(drop)), Ok(()));
    }
}

#[test]
fn a_print_reports_the_lack_of_memory() -> Result<()> {
    let (numbers, printer) = (Vec::from_iter(0..2200u64), Printer::new().limit(usize::MAX));
    for (rows, cols) in [(1, numbers.len()), (numbers.len(), 1)] {
        let a = View::matrix(&numbers, rows, cols, rows)?;
        let prints: [&dyn Fn() -> Result<String>; 3] =
            [&|| printer.matrix(a), &|| printer.batch(&[a, a]), &|| printer.side_by_side(a, a)];
        for print in prints {
            assert!(sweep_rust(print)? == print()?);
        }
    }
    Ok(())
}

#[test]
fn a_print_in_c_reports_the_lack_of_memory() {
    // SAFETY: each matrix is one element of the device's memory, and no text is written.
    in_c(|device| unsafe {
        let (matrices, queue, text) = ([device.cast_const(); 1000], null_mut(), null_mut());
        let a = matrices.as_ptr();
        sweep_c(|| wharf_print_batched(b'S' as _, 1, 1, a, 1, 1000, 1000, queue, 0, text, None));
    });
}

#[test]
fn loading_a_module_reports_the_lack_of_memory() {
    in_rust(|queue, _| {
        let padding = " ".repeat(1 << 16);
        let image = include_str!("../../../check/src/order/launches.ptx").to_owned() + &padding;
        // SAFETY: the image is text.
        let module = sweep_rust(|| Ok(unsafe { queue.device().load(image.as_bytes()) }?))?;
        assert_fails(sweep_rust(|| module.kernel(&padding)), Status::InvalidValue, "kernel");
        Ok(())
    });
}

#[test]
fn a_pool_that_cannot_record_an_allocation_is_unchanged() {
    in_rust(|queue, _| {
        let mut buffers = Vec::with_capacity(COUNT);
        // SAFETY: no buffer is read.
        let mut one = |_| unsafe { queue.pooled_async::<u8>(1) }.map(|buffer| buffers.push(buffer));
        let allocate = || (0..COUNT).try_for_each(&mut one);
        assert_fails(allowing(0, allocate).0, Status::MemoryError, "host");
        assert_eq!(queue.device().pool()?.used_bytes, buffers.len());
        drop(buffers);
        queue.device().trim_pool(0)?;
        assert_eq!(queue.device().pool()?.reserved_bytes, 0);
        Ok(())
    });
}

#[test]
fn a_fill_of_a_large_element_reports_the_lack_of_memory() {
    let element = vec![1u8; 8 * COUNT];
    // SAFETY: the element and the device's memory both have that many bytes.
    in_c(|device| unsafe {
        let (bytes, element) = (element.len() as i64, element.as_ptr().cast());
        sweep_c(|| wharf_fill_vector(1, bytes, element, device.cast(), 1, null_mut()));
    });
}
