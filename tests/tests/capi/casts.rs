//! The entry points of casts. The conformance suite has their arithmetic and their routes.

use std::ptr::{null, null_mut};

use wharf_capi::*;
use wharf_core::dlpack::{DLDataType, DLDevice, DLTensor};
use wharf_core::plan::Mode::{Async, Blocking, Buffered};

use crate::{NULL_QUEUE, OnDevice, everywhere, fails, ok, on_the_driver, sevens, uninitialised};

const I16: i32 = WHARF_DTYPE_I16;
const F32: i32 = WHARF_DTYPE_F32;
const F64: i32 = WHARF_DTYPE_F64;

fn scale(axis: i32, pairs: &[(f64, f64)]) -> wharf_scale {
    let mut scale =
        wharf_scale { count: pairs.len() as i32, axis, scale: [0.0; 16], offset: [0.0; 16] };
    for (index, &pair) in pairs.iter().enumerate() {
        (scale.scale[index], scale.offset[index]) = pair;
    }
    scale
}

fn floats(device: &OnDevice) -> Vec<f32> {
    device.read().as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect()
}

#[test]
fn each_constant_names_its_type_in_either_byte_order() {
    let minus_two: [(i32, &[u8]); 15] = [
        (WHARF_DTYPE_BOOL, &[1]),
        (WHARF_DTYPE_I8, &(-2i8).to_be_bytes()),
        (WHARF_DTYPE_I16, &(-2i16).to_be_bytes()),
        (WHARF_DTYPE_I32, &(-2i32).to_be_bytes()),
        (WHARF_DTYPE_I64, &(-2i64).to_be_bytes()),
        (WHARF_DTYPE_U8, &[0; 1]),
        (WHARF_DTYPE_U16, &[0; 2]),
        (WHARF_DTYPE_U32, &[0; 4]),
        (WHARF_DTYPE_U64, &[0; 8]),
        (WHARF_DTYPE_F16, &half::f16::from_f32(-2.5).to_be_bytes()),
        (WHARF_DTYPE_BF16, &half::bf16::from_f32(-2.5).to_be_bytes()),
        (F32, &(-2.5f32).to_be_bytes()),
        (F64, &(-2.5f64).to_be_bytes()),
        (WHARF_DTYPE_COMPLEX_F32, &[-2.5, 0f32].map(f32::to_be_bytes).concat()),
        (WHARF_DTYPE_COMPLEX_F64, &[-2.5, 0f64].map(f64::to_be_bytes).concat()),
    ];
    everywhere(|| {
        let (x, from) = ((-2.5f64).to_le_bytes(), F64 + WHARF_LITTLE_ENDIAN);
        for (to, expected) in minus_two {
            let (mut y, to) = ([9u8; 17], to + WHARF_BIG_ENDIAN);
            let (x, into) = (x.as_ptr().cast(), y.as_mut_ptr().cast());
            // SAFETY: each side holds one element.
            ok(unsafe { wharf_cast_vector(1, from, x, 1, to, into, 1, None, None, NULL_QUEUE) });
            assert_eq!(y[..=expected.len()], [expected, &[9]].concat(), "type {to}");
        }
    });
}

#[test]
fn a_matrix_keeps_its_gaps_and_reports_an_overflow_as_dlag2s_does() {
    everywhere(|| {
        let b = OnDevice::new(bytemuck::cast_slice(&[9f32; 6]));
        for (last, narrowed, expected) in [(1e39, f32::INFINITY, 1), (4.0, 4.0, 0)] {
            let (a, mut overflowed) = ([1.0, 2.0, 1e300, 1e300, 3.0, last], -1);
            let (a, report) = (a.as_ptr().cast(), Some(&mut overflowed));
            // SAFETY: both sides hold the matrix.
            ok(unsafe {
                wharf_cast_matrix(2, 2, F64, a, 4, F32, b.start, 3, None, report, NULL_QUEUE)
            });
            assert_eq!(
                (floats(&b), overflowed),
                (vec![1.0, 2.0, 9.0, 3.0, narrowed, 9.0], expected)
            );
        }
    });
}

#[test]
fn a_buffered_cast_has_read_its_source_and_an_async_one_follows_it() {
    everywhere(|| {
        let (planes, mut pixels, mut back) = (OnDevice::new(&[0; 16]), [1u8, 2, 3, 4], [0i16; 2]);
        let (shape, strides) = ([2i64, 2], [[1i64, 2], [8, 4]]);
        let (channels, all) = (scale(0, &[(10.0, 0.5), (100.0, 0.0)]), scale(-1, &[(-2.0, 0.0)]));
        // SAFETY: each side holds its elements until the wait.
        unsafe {
            let (src, [from, to]) =
                (pixels.as_ptr().cast(), strides.each_ref().map(|it| it.as_ptr()));
            ok(wharf_cast_strided_buffered(
                2,
                shape.as_ptr(),
                WHARF_DTYPE_U8,
                src,
                from,
                F32,
                planes.start,
                to,
                Some(&channels),
                NULL_QUEUE,
            ));
            pixels.fill(0);
            let y = back.as_mut_ptr().cast();
            ok(wharf_cast_vector_async(2, F32, planes.start, 2, I16, y, 1, Some(&all), NULL_QUEUE));
        }
        ok(wharf_queue_sync(NULL_QUEUE));
        assert_eq!((floats(&planes), back), (vec![10.5, 30.5, 200.0, 400.0], [-21, -400]));
    });
}

#[test]
fn each_form_of_a_cast_keeps_the_gaps_and_a_buffered_one_has_read_its_source() {
    const SOURCE: [i16; 6] = [1, 2, 3, 4, 5, 6];
    on_the_driver(|controls| {
        // A 2 × 2 matrix has leading dimensions of 4 and 3, and the vector is its first row.
        let (mut source, device, gap) =
            (SOURCE, OnDevice::new(&[0; 24]), f32::from_ne_bytes([7; 4]));
        let (matrix, row) = ([10.5, 20.5, gap, 50.5, 60.5, gap], [10.5, gap, gap, 50.5, gap, gap]);
        let (source, tenfold) = (&raw mut source, scale(0, &[(10.0, 0.5)]));
        let (a, b, scale, queue) = (source.cast(), device.start, Some(&tenfold), NULL_QUEUE);
        let axes = [[2i64, 2], [2, 8], [4, 12], [1, 4], [1, 3]];
        let [shape, from, to, a_elements, b_elements] = axes.each_ref().map(|it| it.as_ptr());
        let tensor = |data, device_type, code, bits, strides: *const i64| DLTensor {
            data,
            device: DLDevice { device_type, device_id: 0 },
            ndim: 2,
            dtype: DLDataType { code, bits, lanes: 1 },
            shape: shape.cast_mut(),
            strides: strides.cast_mut(),
            byte_offset: 0,
        };
        let tensors = [tensor(a, 1, 0, 16, a_elements), tensor(b, 2, 2, 32, b_elements)];
        let [x, y] = tensors.each_ref().map(|it| std::ptr::from_ref(it).cast());
        let kind = WHARF_DLPACK_TENSOR;

        // SAFETY: each side holds its elements until the wait that follows each call.
        let calls: [(_, _, &dyn Fn() -> wharf_status); 8] = unsafe {
            [
                (Blocking, matrix, &|| {
                    wharf_cast_strided(2, shape, I16, a, from, F32, b, to, scale, None, queue)
                }),
                (Async, matrix, &|| {
                    wharf_cast_strided_async(2, shape, I16, a, from, F32, b, to, scale, queue)
                }),
                (Async, matrix, &|| {
                    wharf_cast_matrix_async(2, 2, I16, a, 4, F32, b, 3, scale, queue)
                }),
                (Async, matrix, &|| wharf_cast_dlpack_async(x, kind, y, kind, scale, queue)),
                (Buffered, row, &|| {
                    wharf_cast_vector_buffered(2, I16, a, 4, F32, b, 3, scale, queue)
                }),
                (Buffered, matrix, &|| {
                    wharf_cast_strided_buffered(2, shape, I16, a, from, F32, b, to, scale, queue)
                }),
                (Buffered, matrix, &|| {
                    wharf_cast_matrix_buffered(2, 2, I16, a, 4, F32, b, 3, scale, queue)
                }),
                (Buffered, matrix, &|| wharf_cast_dlpack_buffered(x, kind, y, kind, scale, queue)),
            ]
        };
        for (index, (mode, expected, call)) in calls.into_iter().enumerate() {
            // SAFETY: no cast that may still read the source is in flight when it is written.
            let write_source = |values| unsafe { source.write(values) };
            let enqueue = || {
                write_source(SOURCE);
                device.write_async(sevens(24), queue);
                ok(call());
                if mode != Async {
                    write_source([0; 6]);
                }
            };
            // Behind an upload that is held, a cast that read its source late would read zeros.
            if mode == Blocking {
                enqueue();
            } else {
                controls.holding(enqueue);
            }
            ok(wharf_queue_sync(queue));
            assert_eq!(floats(&device), expected, "call {index}");
        }
    });
}

#[test]
fn tensors_bring_their_own_types() {
    everywhere(|| {
        let (mut src, mut dst, mut shape) = ([-1i8, 100], [0f32; 2], [2i64]);
        let from = DLTensor {
            data: src.as_mut_ptr().cast(),
            device: DLDevice { device_type: 1, device_id: 0 },
            ndim: 1,
            dtype: DLDataType { code: 0, bits: 8, lanes: 1 },
            shape: shape.as_mut_ptr(),
            strides: null_mut(),
            byte_offset: 0,
        };
        let dtype = DLDataType { code: 2, bits: 32, lanes: 1 };
        let to = DLTensor { data: dst.as_mut_ptr().cast(), dtype, ..from };
        let cast = |to: DLTensor| {
            let ([from, to], kind) =
                ([&from, &to].map(|it| std::ptr::from_ref(it).cast()), WHARF_DLPACK_TENSOR);
            // SAFETY: each tensor is refused, or lies within its array.
            unsafe { wharf_cast_dlpack(from, kind, to, kind, None, None, NULL_QUEUE) }
        };
        let device = DLDevice { device_type: 10, device_id: 0 };
        fails(cast(DLTensor { device, ..to }), WHARF_INVALID_POINTER, "that vendor's back end");
        ok(cast(to));
        assert_eq!(dst, [-1.0, 100.0]);
    });
}

#[test]
fn bad_arguments_are_refused_by_name_before_the_init_count_is_looked_at() {
    uninitialised(|| {
        let (x, mut y, mut overflowed) = ([1f64; 4], [7f32; 4], -1);
        let mut cast = |n, from, to, scale: Option<wharf_scale>| {
            let (x, y, report) = (x.as_ptr().cast(), y.as_mut_ptr().cast(), Some(&mut overflowed));
            // SAFETY: no call is accepted.
            unsafe {
                wharf_cast_vector(n, from, x, 1, to, y, 1, scale.as_ref(), report, NULL_QUEUE)
            }
        };
        let both_orders = F32 + WHARF_LITTLE_ENDIAN + WHARF_BIG_ENDIAN;
        for unknown in [0, 16, -1, WHARF_BIG_ENDIAN, both_orders, i32::MAX, i32::MIN] {
            let status = WHARF_INVALID_VALUE;
            fails(cast(2, unknown, F32, None), status, &format!("src_type is {unknown}"));
            fails(cast(0, F64, unknown, None), status, &format!("dst_type is {unknown}"));
        }
        fails(cast(2, WHARF_DTYPE_COMPLEX_F32, F32, None), WHARF_INVALID_VALUE, "complex source");
        fails(cast(-1, F64, F32, None), WHARF_INVALID_SIZE, "n is -1");
        fails(cast(1 << 60, F64, WHARF_DTYPE_U8, None), WHARF_INVALID_SIZE, "must fit isize");
        let pairs = [(1.0, 0.0); 3];
        for (scale, status, words) in [
            (scale(0, &pairs), WHARF_INVALID_SIZE, "3 scales, and axis 0 has 4"),
            (scale(1, &pairs), WHARF_INVALID_VALUE, "axis is 1"),
            (scale(-1, &pairs), WHARF_INVALID_VALUE, "axis is -1"),
            (scale(0, &[]), WHARF_INVALID_SIZE, "count is 0"),
            (wharf_scale { count: 17, ..scale(0, &[]) }, WHARF_INVALID_SIZE, "count is 17"),
        ] {
            fails(cast(4, F64, F32, Some(scale)), status, words);
        }
        fails(cast(4, F64, F32, None), WHARF_NOT_INITIALIZED, "init");
        assert_eq!((y, overflowed), ([7.0; 4], -1));

        let report = Some(&mut overflowed);
        // SAFETY: an empty cast touches nothing.
        ok(unsafe {
            wharf_cast_vector(0, F64, null(), 0, F32, null_mut(), 0, None, report, NULL_QUEUE)
        });
        assert_eq!(overflowed, 0);
    });
}
