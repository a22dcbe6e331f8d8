//! The contract's table of checks, and the bad arguments of rocBLAS's suite.

use std::ffi::c_void;
use std::ptr::{self, null, null_mut};

use wharf_capi::*;

use crate::transfers::{COPY, Forms, GET, SET};
use crate::{NULL_QUEUE, OnDevice, everywhere, fails, initialised, ok, uninitialised};

const INVENTED: wharf_queue_t = ptr::without_provenance_mut(0x1230);

#[derive(Clone, Copy)]
struct Arguments {
    rank: i32,
    shape: *const i64,
    elem_bytes: i64,
    src: *const c_void,
    src_strides: *const i64,
    dst: *mut c_void,
    dst_strides: *const i64,
    queue: wharf_queue_t,
}

impl Arguments {
    fn pass_to(self, forms: &Forms) -> wharf_status {
        let Self { rank, shape, elem_bytes, src, src_strides, dst, dst_strides, queue } = self;
        // SAFETY: each test passes either a valid transfer, or one that is refused unread.
        unsafe {
            (forms.strided)(rank, shape, elem_bytes, src, src_strides, dst, dst_strides, queue)
        }
    }
}

fn all_transfers() -> impl Iterator<Item = &'static Forms> {
    SET.iter().chain(&GET).chain(&COPY)
}

/// Everything is wrong at first, and each step mends only what the last check found.
#[test]
fn the_checks_that_need_no_driver_run_in_the_contracts_order() {
    uninitialised(|| {
        for forms in all_transfers() {
            let (src, mut dst) = ([1u8; 16], [9u8; 16]);
            let mut a = Arguments {
                rank: 9,
                shape: null(),
                elem_bytes: 0,
                src: null(),
                src_strides: null(),
                dst: null_mut(),
                dst_strides: null(),
                queue: INVENTED,
            };
            fails(a.pass_to(forms), WHARF_INVALID_SIZE, "rank is 9");
            a.rank = -1;
            fails(a.pass_to(forms), WHARF_INVALID_SIZE, "rank is -1");
            a.rank = 2;
            fails(a.pass_to(forms), WHARF_INVALID_POINTER, "shape is null");
            a.shape = const { &[-1, 0] }.as_ptr();
            ok(a.pass_to(forms));
            a.shape = const { &[2, -3] }.as_ptr();
            fails(a.pass_to(forms), WHARF_INVALID_SIZE, "shape[1] is -3");
            a.shape = const { &[2, 3] }.as_ptr();
            fails(a.pass_to(forms), WHARF_INVALID_SIZE, "elem_bytes is 0");
            a.elem_bytes = 2;
            fails(a.pass_to(forms), WHARF_INVALID_POINTER, "src_strides is null");
            a.src_strides = const { &[2, 1 << 62] }.as_ptr();
            fails(a.pass_to(forms), WHARF_INVALID_POINTER, "dst_strides is null");
            a.dst_strides = const { &[2, 3] }.as_ptr();
            fails(a.pass_to(forms), WHARF_INVALID_SIZE, "stride of 4611686018427387904");
            a.src_strides = const { &[2, 4] }.as_ptr();
            fails(a.pass_to(forms), WHARF_INVALID_POINTER, "src is null");
            a.src = src.as_ptr().cast();
            fails(a.pass_to(forms), WHARF_INVALID_POINTER, "dst is null");
            a.dst = dst.as_mut_ptr().cast();
            fails(a.pass_to(forms), WHARF_INVALID_VALUE, "dst_strides has a stride of");
            a.dst_strides = a.src_strides;
            fails(a.pass_to(forms), WHARF_NOT_INITIALIZED, "call wharf_init first");
            initialised(|| fails(a.pass_to(forms), WHARF_INVALID_HANDLE, "queue is 0x1230"));
            assert_eq!(dst, [9; 16]);
        }
    });
}

#[test]
fn the_kind_of_memory_is_checked_after_the_queue_and_before_the_bounds() {
    everywhere(|| {
        let mut bytes = [9u8; 64];
        let (small, large) = (OnDevice::new(&[1; 8]), OnDevice::new(&[2; 64]));
        let host = bytes.as_mut_ptr().cast();
        for (set, get) in SET.iter().zip(GET.iter().cycle()) {
            // SAFETY: the host side has 64 bytes, and a device side is measured before it is used.
            let up =
                |host, device, queue| unsafe { (set.vector)(64, 1, host, 1, device, 1, queue) };
            // SAFETY: as for `up`.
            let down =
                |host, device, queue| unsafe { (get.vector)(64, 1, device, 1, host, 1, queue) };
            let calls: [&dyn Fn(*mut c_void, *mut c_void, _) -> _; 2] =
                [&|a, b, queue| up(a, b, queue), &|a, b, queue| down(a, b, queue)];
            for call in calls {
                fails(call(large.start, small.start, INVENTED), WHARF_INVALID_HANDLE, "queue is");
                fails(
                    call(large.start, small.start, NULL_QUEUE),
                    WHARF_INVALID_POINTER,
                    "host side",
                );
                fails(call(host, host, NULL_QUEUE), WHARF_INVALID_POINTER, "device side");
                fails(call(host, small.start, NULL_QUEUE), WHARF_INVALID_SIZE, "spans 64 bytes");
            }
        }
        assert_eq!((small.read(), large.read(), bytes), (vec![1; 8], vec![2; 64], [9; 64]));
    });
}

#[test]
fn bad_vectors_and_matrices_get_the_statuses_of_rocblas() {
    everywhere(|| {
        for forms in all_transfers() {
            // SAFETY: with no arrays, the call is empty or refused.
            let vector = |n, size, incx, incy| unsafe {
                (forms.vector)(n, size, null(), incx, null_mut(), incy, NULL_QUEUE)
            };
            ok(vector(0, 4, 0, 0));
            fails(vector(-1, 4, 1, 1), WHARF_INVALID_SIZE, "n is -1");
            fails(vector(1, 4, 0, 1), WHARF_INVALID_SIZE, "incx is 0");
            fails(vector(1, 4, 1, 0), WHARF_INVALID_SIZE, "incy is 0");
            fails(vector(1, -4, 1, 1), WHARF_INVALID_SIZE, "elem_bytes is -4");
            fails(vector(3, 8, 1 << 62, 1), WHARF_INVALID_SIZE, "must fit isize");
            fails(vector(1, 4, 1, 1), WHARF_INVALID_POINTER, "x is null");

            // SAFETY: as for `vector`.
            let matrix = |rows, cols, lda, ldb| unsafe {
                (forms.matrix)(rows, cols, 4, null(), lda, null_mut(), ldb, NULL_QUEUE)
            };
            for (rows, cols) in [(0, 0), (0, 1), (1, 0), (-1, 0), (0, -1)] {
                ok(matrix(rows, cols, 1, 1));
            }
            fails(matrix(-1, 1, 1, 1), WHARF_INVALID_SIZE, "rows is -1");
            fails(matrix(1, -1, 1, 1), WHARF_INVALID_SIZE, "cols is -1");
            fails(matrix(1, 1, 0, 1), WHARF_INVALID_SIZE, "lda is 0");
            fails(matrix(1, 1, 1, 0), WHARF_INVALID_SIZE, "ldb is 0");
            fails(matrix(30, 5, 3, 3), WHARF_INVALID_SIZE, "lda is 3 and rows is 30");
            fails(matrix(1, 1, 1, 1), WHARF_INVALID_POINTER, "a is null");
        }
    });
}

#[test]
fn a_result_needs_a_place_to_go() {
    everywhere(|| {
        let (queue, event, none) = (NULL_QUEUE, null_mut(), null_mut());
        let calls: [(&str, &dyn Fn() -> wharf_status); 19] = [
            ("count", &|| wharf_device_count(None)),
            ("device", &|| wharf_get_device(None)),
            // SAFETY: a null result is refused.
            ("properties", &|| unsafe { wharf_device_get_properties(0, null_mut()) }),
            ("total_bytes", &|| wharf_device_get_memory(0, Some(&mut 0), None)),
            ("ptr", &|| wharf_malloc(None, 8)),
            ("ptr", &|| wharf_malloc_pinned(None, 0)),
            ("ptr", &|| wharf_malloc_host(None, 8, 8)),
            ("kind", &|| wharf_pointer_get_kind(none, None, Some(&mut 0))),
            // SAFETY: a null list is an empty one.
            ("queue", &|| unsafe { wharf_queue_create(0, null(), None) }),
            // SAFETY: null parts are for Wharf to make.
            ("queue", &|| unsafe { wharf_queue_create_from(0, none, none, none, None) }),
            ("queue", &|| wharf_get_default_queue(0, None)),
            ("done", &|| wharf_queue_poll(queue, None)),
            ("old_flags", &|| wharf_queue_switch_flags(queue, WHARF_QUEUE_PROFILING, 1, None)),
            ("start_micros", &|| wharf_queue_next_timing(queue, None, None, None)),
            ("workspace", &|| wharf_queue_get_workspace(queue, 8, None, Some(&mut 0))),
            ("a", &|| wharf_queue_get_pointer_arrays(queue, 0, None, None, None)),
            ("event", &|| wharf_event_create(0, 0, None)),
            ("micros", &|| wharf_event_elapsed(event, event, None)),
            ("micros", &|| wharf_queue_micros(queue, None)),
        ];
        for (name, call) in calls {
            fails(call(), WHARF_INVALID_POINTER, &format!(": {name} is null"));
        }
    });
}
