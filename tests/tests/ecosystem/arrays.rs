//! Device arrays keep their shape, and every holder of elements goes wherever a view does.

use std::io;
use std::sync::Arc;

use wharf::{InFlight, Result, Status, StorageOrder, View, ViewMut};
use wharf_tests::assert_fails;

use crate::host_queue;

#[test]
fn a_row_major_view_has_the_strides_of_c() -> Result<()> {
    let mut data: Vec<u16> = (0..25).collect();
    let view = View::row_major(&data, &[2, 3, 4])?;
    assert_eq!(view.byte_strides(), [24, 8, 2]);
    assert_eq!(view.pick(0, 1)?.pick(0, 2)?.as_slice(), Some(&[20, 21, 22, 23][..]));
    assert_eq!(View::row_major(&data, &[])?.as_slice(), Some(&[0][..]));
    assert!(View::row_major(&data, &[usize::MAX, 0, usize::MAX])?.is_empty());

    assert_fails(ViewMut::row_major(&mut data, &[2, 13]), Status::InvalidSize, "needs 26");
    assert_fails(View::row_major(&data, &[usize::MAX; 3]), Status::InvalidSize, "isize");
    assert_fails(View::row_major(&data, &[1; 9]), Status::InvalidSize, "rank is 9");
    Ok(())
}

#[test]
fn an_array_has_its_orders_strides_and_comes_back_in_that_order() -> Result<()> {
    let (queue, rows) = (host_queue()?, [11u32, 12, 13, 21, 22, 23]);
    let columns = [11, 21, 12, 22, 13, 23];
    for (mut array, strides, flat) in [
        (queue.array_zeros(&[2, 3], StorageOrder::RowMajor)?, [3, 1], rows),
        (queue.array_zeros(&[2, 3], StorageOrder::ColumnMajor)?, [1, 2], columns),
        (queue.pitched_zeros(&[2, 3], StorageOrder::RowMajor)?, [64, 1], rows),
        (queue.pitched_zeros(&[2, 3], StorageOrder::ColumnMajor)?, [1, 64], columns),
    ] {
        assert_eq!((array.strides(), queue.download_array(&array)?), (&strides[..], vec![0; 6]));
        queue.copy(View::row_major(&rows, &[2, 3])?, &mut array)?;
        assert_eq!(queue.download_array(&array)?, flat);
        assert_eq!(queue.upload_array(&array)?.order(), array.order());
    }
    Ok(())
}

#[test]
fn every_row_of_a_pitched_array_is_aligned_whatever_its_elements_are() -> Result<()> {
    let volume = host_queue()?.pitched_zeros::<[u8; 3]>(&[2, 5, 257], StorageOrder::RowMajor)?;
    assert_eq!(volume.view().byte_strides(), [5 * 1536, 1536, 3]);
    assert_eq!(volume.as_ptr().addr() % 256, 0);
    Ok(())
}

#[test]
fn an_array_may_be_empty_or_have_no_axes_but_not_be_too_large() -> Result<()> {
    let queue = host_queue()?;
    for order in [StorageOrder::RowMajor, StorageOrder::ColumnMajor] {
        assert_eq!(queue.download_array(&queue.pitched_zeros::<u8>(&[], order)?)?, [0]);
        let mut empty = queue.pitched_zeros::<u8>(&[usize::MAX, 0, 7], order)?;
        assert!(empty.view_mut().is_empty() && queue.download_array(&empty)?.is_empty());
        for shape in [[usize::MAX, 2], [2, usize::MAX], [usize::MAX - 1, 1]] {
            assert_fails(queue.pitched_zeros::<u16>(&shape, order), Status::MemoryError, "");
        }
        assert_fails(queue.array_zeros::<u8>(&[1; 9], order), Status::InvalidSize, "rank is 9");
    }
    Ok(())
}

#[test]
fn boxes_and_arcs_are_taken_by_owned_transfers_and_by_scopes() -> Result<()> {
    let queue = host_queue()?;
    let (shared, boxed): (Arc<[u8]>, Box<[u8]>) = ([1, 2].into(), [0, 0].into());
    let (_, device) = queue.copy_owned(Arc::clone(&shared), queue.zeros(2)?).wait()?;
    let (device, mut boxed) = queue.copy_owned(Arc::new(device), boxed).wait()?;
    assert_eq!(*boxed, *shared);

    let (other, mut back) = (Arc::new(vec![3, 4]), [0; 2]);
    let mut view = ViewMut::from(&mut back);
    wharf::scope(|scope| {
        scope.copy(&queue, &other, &mut boxed).and(scope.copy(&queue, &device, &mut view)).map(drop)
    })?;
    assert_eq!((&*boxed, back), (&[3, 4][..], [1, 2]));
    Ok(())
}

#[test]
fn a_narrowed_token_grows_back_to_its_whole_but_never_beyond_a_split() -> Result<()> {
    let mut data: Vec<u8> = (0..10).collect();
    let narrowed = InFlight::from(ViewMut::from(&mut data)).range(0, 1..9)?.block(&[1], &[3])?;
    assert_eq!(narrowed.shape(), [3]);
    let (first, second) = narrowed.whole().range(0, 2..8)?.split_at(0, 4)?;
    assert_eq!(first.whole().wait()?.as_slice(), Some(&[2, 3, 4, 5][..]));
    let shared = second.range(0, 1..)?.into_shared();
    assert_eq!(shared.clone().wait()?.as_slice(), Some(&[7][..]));
    assert_eq!(shared.whole().wait()?.as_slice(), Some(&[6, 7][..]));
    Ok(())
}

#[test]
fn errors_pass_through_functions_that_return_io_errors() {
    let refused =
        || -> io::Result<_> { Ok(host_queue()?.copy_owned(vec![1u8], vec![0; 2]).wait()?) };
    let error = refused().unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
    assert_eq!(error.downcast::<wharf::Error>().unwrap().status(), Status::InvalidSize);
}
