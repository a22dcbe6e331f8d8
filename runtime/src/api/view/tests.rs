use std::fmt::Debug;
use std::{array, ptr, thread};

use wharf_core::Status::{self, InvalidPointer, InvalidSize, InvalidValue};

use super::*;

/// The elements in column-major order.
fn elements(view: View<'_, u32>) -> Vec<u32> {
    let Some(&extent) = view.shape().last() else { return view.as_slice().unwrap().to_vec() };
    (0..extent).flat_map(|index| elements(view.pick(view.rank() - 1, index).unwrap())).collect()
}

fn counting() -> [u32; 24] {
    array::from_fn(|index| index as u32)
}

#[track_caller]
fn assert_refused(result: Result<impl Debug>, status: Status, words: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.status(), status, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn constructors_are_column_major_and_skip_the_gaps() -> Result<()> {
    let a = counting();
    assert_eq!(elements(View::vector(&a, 3, 5)?), [0, 5, 10]);
    assert_eq!(elements(View::matrix(&a[..10], 2, 3, 4)?), [0, 1, 4, 5, 8, 9]);
    assert_eq!(elements(View::strided(&a, 3, &[2, 2], &[-3, 10])?), [3, 0, 13, 10]);
    assert_eq!(elements(View::strided(&a, 23, &[], &[])?), [23]);
    Ok(())
}

#[test]
fn short_data_is_told_how_long_it_has_to_be() {
    assert_refused(View::matrix(&[0u32; 8], 2, 4, 4), InvalidSize, "needs 14");
    assert_refused(ViewMut::vector(&mut [0u32; 6], 3, 3), InvalidSize, "needs 7");
    assert_refused(View::strided(&counting(), 24, &[], &[]), InvalidSize, "needs 25");
    assert_refused(View::strided(&counting(), 5, &[4], &[-2]), InvalidSize, "need 6");
}

#[test]
fn a_bad_layout_is_refused_with_its_argument() -> Result<()> {
    let a = counting();
    assert_refused(View::vector(&a, 1, 0), InvalidSize, "inc is 0");
    assert_refused(View::matrix(&a, 3, 1, 2), InvalidSize, "ld is 2");
    assert_refused(View::strided(&a, 0, &[1; 9], &[1; 9]), InvalidSize, "rank is 9");
    assert_refused(View::strided(&a, 0, &[1, 1], &[1]), InvalidSize, "2 extents and 1 stride:");
    assert_refused(View::vector(View::vector(&a, 2, 2)?, 1, 1), InvalidValue, "contiguous");
    Ok(())
}

#[test]
fn sizes_that_overflow_are_refused() {
    let (a, huge) = (counting(), usize::MAX);
    assert_refused(View::vector(&a, 2, huge), InvalidSize, "fit isize");
    assert_refused(View::vector(&[0u8; 2], 2, huge), InvalidSize, "fit isize");
    assert_refused(View::vector(&a, 2, huge / 4 + 2), InvalidSize, "fit isize");
    assert_refused(View::strided(&a, 0, &[2], &[isize::MIN]), InvalidSize, "fit isize");
    assert_refused(View::strided(&a, 0, &[huge, huge], &[0, 0]), InvalidSize, "fit isize");
    assert_refused(View::strided(&a, huge, &[2], &[1]), InvalidSize, "needs");
    assert_refused(View::from(&a).repeat(0, huge / 24), InvalidSize, "fit isize");
}

#[test]
fn a_stride_that_is_never_taken_may_be_anything() -> Result<()> {
    let (a, huge) = (counting(), usize::MAX);
    assert_eq!(elements(View::matrix(&a, 2, 1, huge)?.reverse(1)?.step(0, huge)?), [0]);
    assert!(View::matrix(&a, 5, 0, 0)?.is_empty());
    let empty = ViewMut::<u32>::strided(&mut [], huge, &[huge, huge, 0], &[isize::MIN, 0, 7])?;
    assert_eq!(empty.reverse(0)?.step(0, 3)?.pick(1, 9)?.as_mut_slice(), Some(&mut [][..]));
    Ok(())
}

#[test]
fn only_a_shared_view_may_overlap_itself() -> Result<()> {
    let mut a = counting();
    assert_eq!(elements(View::strided(&a, 0, &[2, 2], &[1, 1])?), [0, 1, 1, 2]);
    assert_eq!(elements(View::from(&a[..2]).repeat(0, 2)?), [0, 0, 1, 1]);
    assert_refused(ViewMut::strided(&mut a, 0, &[2, 2], &[1, 1]), InvalidValue, "overlap");
    assert_refused(ViewMut::strided(&mut a, 0, &[2], &[0]), InvalidValue, "overlap");
    Ok(())
}

#[test]
fn derived_views_hold_the_elements_that_they_name() -> Result<()> {
    let a = counting();
    let matrix = View::matrix(&a, 3, 3, 10)?;
    assert_eq!(elements(matrix.range(1, 1..=1)?), [10, 11, 12]);
    assert_eq!(elements(matrix.block(&[1, 1], &[2, 2])?), [11, 12, 21, 22]);
    assert_eq!(elements(matrix.step(0, 2)?.reverse(1)?), [20, 22, 10, 12, 0, 2]);
    assert_eq!(elements(matrix.transpose().pick(1, 2)?), [2, 12, 22]);
    let cube = View::strided(&a, 0, &[2, 3, 4], &[1, 2, 6])?.permute(&[2, 0, 1])?;
    assert_eq!((cube.shape(), cube.byte_strides()), (&[4, 2, 3][..], &[24, 4, 8][..]));
    Ok(())
}

#[test]
fn a_derived_view_cannot_leave_its_source() -> Result<()> {
    let a = counting();
    let matrix = View::matrix(&a, 3, 2, 10)?;
    assert_refused(matrix.range(0, 1..4), InvalidSize, "1..4 on axis 0, of extent 3");
    assert_refused(matrix.range(0, 4..), InvalidSize, "4..3");
    assert_refused(matrix.range(0, ..=usize::MAX), InvalidSize, "extent 3");
    assert_refused(matrix.block(&[1, usize::MAX], &[1, 2]), InvalidSize, "axis 1");
    assert_refused(matrix.block(&[0], &[1]), InvalidSize, "rank 2");
    assert_refused(matrix.pick(1, 2), InvalidSize, "extent 2");
    assert_refused(matrix.split_at(1, 3), InvalidSize, "extent 2");
    assert_refused(matrix.step(0, 0), InvalidSize, "step is 0");
    assert_refused(matrix.reverse(2), InvalidValue, "axis is 2");
    assert_refused(matrix.repeat(3, 1), InvalidValue, "axis is 3");
    assert_refused(matrix.permute(&[1, 1]), InvalidValue, "[1, 1]");
    assert_refused(View::strided(&a, 0, &[1; 8], &[1; 8])?.repeat(0, 1), InvalidSize, "rank is 9");
    Ok(())
}

#[test]
fn interleaved_halves_can_be_written_on_two_threads() -> Result<()> {
    let mut a = vec![0u32; 6];
    let (top, bottom) = ViewMut::matrix(&mut a, 3, 2, 3)?.split_at(0, 1)?;
    thread::scope(|scope| {
        for (mut half, value) in [(top, 1), (bottom, 2)] {
            scope.spawn(move || {
                for col in 0..2 {
                    half.reborrow().pick(1, col).unwrap().as_mut_slice().unwrap().fill(value);
                }
            });
        }
    });
    assert_eq!(a, [1, 2, 2, 1, 2, 2]);
    Ok(())
}

#[test]
fn only_contiguous_host_memory_becomes_a_slice() -> Result<()> {
    let a = counting();
    let matrix = View::matrix(&a, 2, 3, 2)?;
    assert_eq!(matrix.as_slice(), Some(&a[..6]));
    assert_eq!(matrix.range(0, ..1)?.as_slice(), None);
    assert_eq!(matrix.transpose().as_slice(), None);
    assert_eq!(matrix.reverse(0)?.as_slice(), None);

    // SAFETY: `a` outlives the view, and is not written.
    let device = unsafe { View::dense(a.as_ptr(), a.len(), Origin::Runtime(7)) };
    let column = View::matrix(device, 2, 3, 2)?.pick(1, 1)?;
    assert_eq!((column.raw().origin, column.as_slice()), (Origin::Runtime(7), None));
    assert_eq!(column.as_ptr(), a[2..].as_ptr());
    Ok(())
}

#[test]
fn foreign_memory_may_have_any_pitch_and_alignment() -> Result<()> {
    let mut bytes = [0u8; 32];
    let start = bytes[1..].as_mut_ptr().cast::<u32>();
    // SAFETY: every element is within `bytes`, which one view uses at a time, or there is none.
    unsafe {
        let mut column = ViewMut::from_raw_parts(start, &[2, 3], &[4, 9])?.pick(1, 2)?;
        assert_eq!(column.as_mut_ptr(), start.wrapping_byte_add(18));
        assert_eq!(column.as_mut_slice(), None);
        assert_refused(ViewMut::from_raw_parts(start, &[2], &[3]), InvalidValue, "overlap");
        assert_refused(View::<u32>::from_raw_parts(ptr::null(), &[], &[]), InvalidPointer, "null");
        assert!(View::<u32>::from_raw_parts(ptr::null(), &[0], &[4])?.is_empty());
    }
    Ok(())
}
