//! DLPack's tensors. `c/dlpack.c` has the same from C, with the real header.

use std::ptr::null_mut;

use wharf::dlpack::{
    DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor,
    Tensor,
};
use wharf::{ElementType, Result, Scale, Status, StorageOrder, View, ViewMut, Wharf};
use wharf_tests::{Object, Setting, Standin, assert_fails};

use crate::host_queue;

const CUDA: DLDevice = DLDevice { device_type: 2, device_id: 0 };

/// A dense tensor of `u16` on the host.
fn tensor(data: *mut u16, shape: &'static [i64]) -> DLTensor {
    DLTensor {
        data: data.cast(),
        device: DLDevice { device_type: 1, device_id: 0 },
        ndim: shape.len() as i32,
        dtype: DLDataType { code: 1, bits: 16, lanes: 1 },
        shape: shape.as_ptr().cast_mut(),
        strides: null_mut(),
        byte_offset: 0,
    }
}

fn versioned(dl_tensor: DLTensor, major: u32, flags: u64) -> DLManagedTensorVersioned {
    let version = DLPackVersion { major, minor: 99 };
    DLManagedTensorVersioned { version, manager_ctx: null_mut(), deleter: None, flags, dl_tensor }
}

/// The tensor's elements, with its last axis running fastest.
fn read<T: wharf::Pod>(tensor: impl Into<Tensor>) -> Result<Vec<T>> {
    let queue = host_queue()?;
    // SAFETY: each test's tensor is refused, or lies within its array.
    queue.download(unsafe { View::from_dlpack(queue.device(), tensor) }?.transpose())
}

#[test]
fn offsets_strides_and_lanes_are_honoured_in_every_struct() -> Result<()> {
    let mut data = [0, 1, 2, 3, 4, 5, 6, 7];
    let dense = DLTensor { byte_offset: 2, ..tensor(data.as_mut_ptr(), &[2, 3]) };
    assert_eq!(read::<u16>(&dense)?, [1, 2, 3, 4, 5, 6]);

    let backwards = DLTensor { strides: [-1i64, 2].as_ptr().cast_mut(), ..dense };
    let legacy = DLManagedTensor { dl_tensor: backwards, manager_ctx: null_mut(), deleter: None };
    assert_eq!(read::<u16>(&legacy)?, [1, 3, 5, 0, 2, 4]);

    let pairs = DLTensor { dtype: DLDataType { lanes: 2, ..dense.dtype }, ndim: 1, ..dense };
    assert_eq!(read::<[u16; 2]>(&versioned(pairs, 1, 0))?, [[1, 2], [3, 4]]);
    assert_fails(read::<u16>(&pairs), Status::InvalidSize, "4 bytes");

    assert_eq!(read::<u16>(&DLTensor { ndim: 0, shape: null_mut(), ..dense })?, [1]);
    assert_eq!(read::<u16>(&tensor(null_mut(), &[0, 5]))?, []);
    Ok(())
}

#[test]
fn elements_of_under_a_byte_are_taken_only_if_they_are_padded() -> Result<()> {
    let mut data = [0x0707];
    let nibbles = DLTensor {
        dtype: DLDataType { code: 1, bits: 4, lanes: 1 },
        ..tensor(data.as_mut_ptr(), &[2])
    };
    assert_eq!(read::<u8>(&versioned(nibbles, 1, 4))?, [7, 7]);
    assert_fails(read::<u8>(&nibbles), Status::NotSupported, "4 bits");
    Ok(())
}

#[test]
fn a_read_only_or_overlapping_tensor_is_no_destination() -> Result<()> {
    let (queue, mut data) = (host_queue()?, [1, 2]);
    let plain = tensor(data.as_mut_ptr(), &[2]);
    // SAFETY: the tensor lies within the array.
    let fill = |tensor| queue.fill(unsafe { ViewMut::from_dlpack(queue.device(), &tensor) }?, 9u16);
    assert_fails(fill(versioned(plain, 1, 1)), Status::InvalidValue, "read-only");
    let repeated = DLTensor { strides: [0i64].as_ptr().cast_mut(), ..plain };
    assert_fails(fill(versioned(repeated, 1, 0)), Status::InvalidValue, "overlap");
    assert_eq!(read::<u16>(&versioned(plain, 1, 1))?, [1, 2]);
    fill(versioned(plain, 1, 2))?;
    assert_eq!(data, [9, 9]);
    Ok(())
}

#[test]
fn a_broken_tensor_is_refused_with_its_field() {
    let mut data = [0; 2];
    let good = tensor(data.as_mut_ptr(), &[2]);
    let vulkan = DLDevice { device_type: 7, ..CUDA };
    for (broken, status, words) in [
        (DLTensor { ndim: 65, ..good }, Status::InvalidSize, "ndim is 65"),
        (DLTensor { ndim: -1, ..good }, Status::InvalidSize, "ndim is -1"),
        (DLTensor { shape: null_mut(), ..good }, Status::InvalidPointer, "shape is null"),
        (tensor(good.data.cast(), &[-1]), Status::InvalidSize, "negative"),
        (tensor(good.data.cast(), &[i64::MAX, i64::MAX]), Status::InvalidSize, "fit isize"),
        (DLTensor { data: null_mut(), byte_offset: 8, ..good }, Status::InvalidPointer, "null"),
        (DLTensor { byte_offset: u64::MAX, ..good }, Status::InvalidPointer, "byte_offset"),
        (
            DLTensor { dtype: DLDataType { lanes: 0, ..good.dtype }, ..good },
            Status::InvalidSize,
            "0 lanes",
        ),
        (DLTensor { device: vulkan, ..good }, Status::NotSupported, "device_type is 7"),
        (DLTensor { device: CUDA, ..good }, Status::InvalidPointer, "that vendor's back end"),
    ] {
        assert_fails(read::<u16>(&broken), status, words);
    }
    assert_fails(read::<u16>(&versioned(good, 2, 0)), Status::NotSupported, "version is 2");
    assert_fails(read::<u16>(Tensor::Versioned(null_mut())), Status::InvalidPointer, "null");
}

#[test]
fn a_device_tensor_is_moved_by_its_vendors_back_end_alone() {
    Standin::cuda().run(|_| {
        let queue = Wharf::new()?.device(0)?.queue()?;
        let mut buffer = queue.upload(&[1, 2, 3, 4])?;
        let on_device = DLTensor { device: CUDA, ..tensor(buffer.as_mut_ptr(), &[2, 2]) };
        // SAFETY: the tensor is the buffer.
        let view = unsafe { View::<u16>::from_dlpack(queue.device(), &on_device) }?;
        assert_eq!(queue.download(view)?, [1, 3, 2, 4]);
        assert_fails(host_queue()?.download(view), Status::InvalidPointer, "another runtime");
        Ok(())
    });
}

/// Strides for ten axes of 2, in which axis `i` has the place `places[i]` in memory.
fn strides(places: [u32; 10]) -> [i64; 10] {
    places.map(|place| 1 << place)
}

#[test]
fn a_view_of_more_than_eight_axes_is_a_row_major_reshape() -> Result<()> {
    let mut data: Vec<u16> = (0..1024).collect();
    let dense = tensor(data.as_mut_ptr(), &[2; 10]);
    assert_eq!(read::<u16>(&dense)?, data);
    assert_eq!(
        read::<u16>(&tensor(data.as_mut_ptr(), &[1, 3, 1, 1, 1, 1, 1, 1, 2, 1]))?,
        data[..6]
    );
    assert_eq!(read::<u16>(&tensor(null_mut(), &[2, 2, 2, 2, 0, 2, 2, 2, 2, 2]))?, []);

    // Only the last three axes merge.
    let places = [3, 4, 5, 6, 7, 8, 9, 2, 1, 0];
    let mut mixed = strides(places);
    let at = |index: u16| (0..10).map(|axis| (index >> (9 - axis) & 1) << places[axis]).sum();
    let found = read::<u16>(&DLTensor { strides: mixed.as_mut_ptr(), ..dense })?;
    assert_eq!(found, (0..1024).map(at).collect::<Vec<u16>>());

    let mut by_columns = strides([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    let by_columns = DLTensor { strides: by_columns.as_mut_ptr(), ..dense };
    assert_fails(read::<u16>(&by_columns), Status::InvalidSize, "only to 10 axes");
    Ok(())
}

#[test]
fn a_copy_in_c_merges_whichever_axes_both_tensors_allow() {
    use wharf_capi::*;
    Standin::cuda().run(|_| {
        let (mut data, mut back): (Vec<u16>, _) = ((0..1024).collect(), vec![0; 1024]);
        let mut copy = |to: [u32; 10]| {
            let (mut from, mut to) = (strides([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]), strides(to));
            let src =
                DLTensor { strides: from.as_mut_ptr(), ..tensor(data.as_mut_ptr(), &[2; 10]) };
            let dst = DLTensor { strides: to.as_mut_ptr(), data: back.as_mut_ptr().cast(), ..src };
            let (src, dst, kind) =
                ((&raw const src).cast(), (&raw const dst).cast(), WHARF_DLPACK_TENSOR);
            // SAFETY: each tensor is its array.
            unsafe { wharf_copy_dlpack(src, kind, dst, kind, null_mut()) }
        };
        assert_eq!(wharf_init(), WHARF_SUCCESS);
        assert_eq!(copy([9, 8, 7, 6, 5, 4, 3, 2, 1, 0]), WHARF_INVALID_SIZE);
        assert_eq!(copy([5, 6, 7, 8, 9, 0, 1, 2, 3, 4]), WHARF_SUCCESS);
        assert_eq!(wharf_finalize(), WHARF_SUCCESS);
        assert!((0..1024).all(|i: u16| back[usize::from(i % 32 * 32 + i / 32)] == i));
        Ok(())
    });
}

#[test]
fn an_exported_array_is_a_tensor_whose_deleter_frees_it() {
    Standin::cuda().set(Setting::Devices(2)).run(|controls| {
        let queue = Wharf::new()?.device(1)?.queue()?;
        let mut array = queue.pitched_zeros::<f32>(&[2, 3], StorageOrder::RowMajor)?;
        queue.copy(View::row_major(&[1., 2., 3., 4., 5., 6.], &[2, 3])?, &mut array)?;
        let (live, exported) = (controls.live(Object::DeviceMemory), array.into_dlpack());
        // SAFETY: the tensor lives until its deleter is called, which is done once and last.
        unsafe {
            let DLManagedTensorVersioned { version, flags, deleter, dl_tensor, .. } =
                *exported.as_ptr();
            assert_eq!(
                (version.major, flags, dl_tensor.device),
                (1, 0, DLDevice { device_id: 1, ..CUDA })
            );
            assert_eq!(dl_tensor.dtype, DLDataType { code: 2, bits: 32, lanes: 1 });
            let view = View::<f32>::from_dlpack(queue.device(), exported.as_ref())?;
            assert_eq!((view.shape(), view.byte_strides()), (&[2, 3][..], &[256, 4][..]));
            assert_eq!(queue.download(view.transpose())?, [1., 2., 3., 4., 5., 6.]);
            deleter.unwrap()(exported.as_ptr());
        }
        assert_eq!(controls.live(Object::DeviceMemory), live - 1);
        Ok(())
    });
}

#[test]
fn a_cast_merges_the_axes_of_tensors_around_that_of_its_scale() -> Result<()> {
    const SHAPE: &[i64] = &[2, 1, 2, 2, 3, 2, 2, 2, 2, 2, 2];
    let (mut src, mut dst) = (Vec::from_iter(0..1536), vec![0f32; 1536]);
    let from = tensor(src.as_mut_ptr(), SHAPE);
    let to = DLTensor { data: dst.as_mut_ptr().cast(), dtype: ElementType::F32.into(), ..from };
    let (queue, scales) = (host_queue()?, [1.0, -1.0, 0.5]);
    // SAFETY: each tensor is refused, or lies within its array.
    let cast = |to: DLTensor, axis| unsafe {
        queue.cast_dlpack(&from, &to, Some(Scale::along(axis, &scales, &[0.0; 3])?))
    };
    assert_fails(cast(to, 10), Status::InvalidSize, "axis 10 has 2 elements");
    for dtype in [DLDataType { lanes: 2, ..to.dtype }, DLDataType { code: 3, ..to.dtype }] {
        assert_fails(cast(DLTensor { dtype, ..to }, 4), Status::NotSupported, "in dst, the dtype");
    }
    cast(to, 4)?;
    assert!(dst.into_iter().eq((0..1536).map(|i| i as f32 * scales[i / 64 % 3] as f32)));
    Ok(())
}
