//! `ndarray`'s views, with its own iterators and assignment as the oracle.

use std::thread;

use fastrand::Rng;
use ndarray::{Array, Array2, ArrayD, ArrayViewMutD, Axis, IxDyn, Slice, arr0, array, s};
use wharf::{Result, Status, View, ViewMut};
use wharf_tests::assert_fails;

use crate::host_queue;

/// A view of this shape, with steps, reversals and an order in memory that the seed decides.
fn scattered<'a>(whole: &'a mut ArrayD<u32>, shape: &[usize], seed: u64) -> ArrayViewMutD<'a, u32> {
    let (mut rng, mut order) = (Rng::with_seed(seed), (0..shape.len()).collect::<Vec<_>>());
    rng.shuffle(&mut order);
    let mut view = whole.view_mut().permuted_axes(order);
    for (axis, &extent) in shape.iter().enumerate() {
        let step = [1, -1, 2, -2][rng.usize(..4)];
        view.slice_axis_inplace(Axis(axis), Slice::new(0, None, step));
        view.slice_axis_inplace(Axis(axis), Slice::from(..extent));
    }
    view
}

#[test]
fn any_view_goes_up_and_comes_back_into_any_other_and_leaves_its_gaps() -> Result<()> {
    let (queue, mut rng) = (host_queue()?, Rng::with_seed(1));
    for rank in (0..=6).cycle().take(100) {
        let shape: Vec<_> = (0..rank).map(|_| rng.usize(..=3).max(rng.usize(..=3))).collect();
        let mut noise = || ArrayD::from_shape_simple_fn(vec![5; rank], || rng.u32(..));
        let (mut from, mut to) = (noise(), noise());
        let (src, seed) = (scattered(&mut from, &shape, rng.u64(..)), rng.u64(..));
        let mut expected = to.clone();
        scattered(&mut expected, &shape, seed).assign(&src);

        let on_device = queue.upload(View::from_ndarray(src.view())?)?;
        assert!(queue.download(&on_device)?.iter().eq(src.t()), "{src:?}");
        queue.copy(&on_device, ViewMut::from_ndarray(scattered(&mut to, &shape, seed))?)?;
        assert_eq!(to, expected);
    }
    Ok(())
}

#[test]
fn arrays_and_views_of_a_fixed_rank_convert_and_keep_their_indices() -> Result<()> {
    let (queue, row) = (host_queue()?, array![1u8, 2, 3]);
    let mut rows = Array2::zeros((2, 3));
    queue.copy(row.broadcast((2, 3)).unwrap(), &mut rows)?;
    queue.copy(&row, rows.slice_mut(s![1, ..;-1]))?;
    assert_eq!(rows, array![[1, 2, 3], [3, 2, 1]]);
    assert_eq!(queue.download(&arr0(7u8))?, [7]);

    let (_, back) = queue.copy_owned(rows.clone(), Array2::zeros((2, 3))).wait()?;
    assert_eq!(back, rows);
    Ok(())
}

#[test]
fn writing_to_a_shared_array_leaves_its_other_owner_alone() -> Result<()> {
    let original = array![1u8, 2].into_shared();
    let mut copy = original.clone();
    host_queue()?.fill(&mut copy, 9)?;
    assert_eq!((original.to_vec(), copy.to_vec()), (vec![1, 2], vec![9, 9]));
    Ok(())
}

#[test]
fn a_view_may_be_moved_while_another_thread_writes_its_gaps() -> Result<()> {
    const LEN: usize = 100_000;
    let (queue, mut both) = (host_queue()?, Array::from_elem(2 * LEN, 1u16));
    let (mut even, mut odd) = both.multi_slice_mut((s![..;2], s![1..;2]));
    assert_eq!(View::from(even.view()).as_slice(), None);
    thread::scope(|threads| {
        threads.spawn(|| (0..50).for_each(|_| odd += 1));
        (0..5).try_for_each(|_| queue.copy(&queue.upload(even.slice(s![..;-1]))?, &mut even))
    })?;
    assert!(both.to_vec() == [1, 51].repeat(LEN));
    Ok(())
}

#[test]
fn more_than_eight_axes_are_taken_if_enough_have_one_element() -> Result<()> {
    let padded = ArrayD::<u8>::zeros(IxDyn(&[1, 2, 1, 1, 1, 1, 1, 3, 1, 1]));
    assert_eq!(View::from_ndarray(padded.view())?.shape(), [2, 3]);
    let deep = ArrayD::<u8>::zeros(IxDyn(&[2; 9]));
    assert_fails(View::from_ndarray(deep.view()), Status::InvalidSize, "9 extents");
    Ok(())
}

#[test]
fn a_broadcast_that_no_memory_could_hold_is_refused() -> Result<()> {
    let (queue, one) = (host_queue()?, array![1u64]);
    let vast = one.broadcast(isize::MAX as usize).unwrap();
    assert_fails(queue.upload(vast), Status::MemoryError, "that large");
    assert_fails(queue.copy(vast, &mut [0]), Status::InvalidSize, "shape");
    Ok(())
}

#[test]
fn any_array_comes_back_from_a_device_array_as_it_went() -> Result<()> {
    let (queue, mut rng) = (host_queue()?, Rng::with_seed(2));
    for rank in (0..=6).cycle().take(100) {
        let shape: Vec<_> = (0..rank).map(|_| rng.usize(..=3).max(rng.usize(..=3))).collect();
        let mut from = ArrayD::from_shape_simple_fn(vec![5; rank], || rng.u32(..));
        let src = scattered(&mut from, &shape, rng.u64(..));
        let on_device = queue.upload_array(View::from_ndarray(src.view())?)?;
        assert_eq!(queue.download_ndarray::<_, IxDyn>(&on_device)?, src);
    }
    let rows = array![[1, 2, 3], [4, 5, 6]];
    for src in [rows.view(), rows.t()] {
        let back: Array2<i32> = queue.download_ndarray(&queue.upload_array(src)?)?;
        assert_eq!((back.view(), back.strides()), (src, src.strides()));
    }
    assert_fails(queue.download_ndarray::<_, ndarray::Ix3>(&rows), Status::InvalidSize, "3 axes");
    Ok(())
}

#[test]
fn arrays_views_and_references_go_into_a_scope() -> Result<()> {
    let (queue, rows) = (host_queue()?, array![[1, 2, 3], [4, 5, 6]]);
    let mut on_device = queue.pitched_zeros(&[2, 3], wharf::StorageOrder::ColumnMajor)?;
    let [mut whole, mut mirrored, mut by_reference] = [(); 3].map(|()| Array2::zeros((2, 3)));
    wharf::scope(|scope| {
        let token = scope.copy(&queue, &rows, &mut on_device)?.1.into_shared();
        scope.copy(&queue, token.clone(), &mut whole)?;
        scope.copy(&queue, token, mirrored.slice_mut(s![.., ..;-1]))?;
        scope.copy(&queue, rows.view(), &mut *by_reference).map(drop)
    })?;
    assert_eq!([whole, by_reference, mirrored], [rows.clone(), rows, array![[3, 2, 1], [6, 5, 4]]]);
    Ok(())
}
