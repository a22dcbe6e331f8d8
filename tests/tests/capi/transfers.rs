//! Every transfer and fill moves the right bytes, and no others.

use std::ffi::c_void;
use std::ptr::null;

use wharf_capi::*;

use crate::{
    NULL_QUEUE, OnDevice, create_queue, everywhere, fails, ok, on_the_driver, out, queue_with,
};

type Src = *const c_void;
type Dst = *mut c_void;
type Array = *const i64;
type Queue = wharf_queue_t;

/// The three forms of one transfer.
pub(crate) struct Forms {
    pub(crate) vector: unsafe extern "C" fn(i64, i64, Src, i64, Dst, i64, Queue) -> i32,
    pub(crate) matrix: unsafe extern "C" fn(i64, i64, i64, Src, i64, Dst, i64, Queue) -> i32,
    pub(crate) strided: unsafe extern "C" fn(i32, Array, i64, Src, Array, Dst, Array, Queue) -> i32,
}

macro_rules! forms {
    ($($vector:ident $matrix:ident $strided:ident;)*) => {
        [$(Forms { vector: $vector, matrix: $matrix, strided: $strided }),*]
    };
}

// Each has the blocking forms, then the async ones, then any buffered ones.
pub(crate) const SET: [Forms; 3] = forms! {
    wharf_set_vector wharf_set_matrix wharf_set_strided;
    wharf_set_vector_async wharf_set_matrix_async wharf_set_strided_async;
    wharf_set_vector_buffered wharf_set_matrix_buffered wharf_set_strided_buffered;
};
pub(crate) const GET: [Forms; 2] = forms! {
    wharf_get_vector wharf_get_matrix wharf_get_strided;
    wharf_get_vector_async wharf_get_matrix_async wharf_get_strided_async;
};
pub(crate) const COPY: [Forms; 2] = forms! {
    wharf_copy_vector wharf_copy_matrix wharf_copy_strided;
    wharf_copy_vector_async wharf_copy_matrix_async wharf_copy_strided_async;
};

const SOURCE: [u8; 12] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];

impl Forms {
    /// Calls one of the forms on `SOURCE`, and gives what it makes of a destination of zeros.
    fn call(&self, form: usize, src: Src, dst: Dst, queue: Queue) -> [u8; 12] {
        let (shape, from, to) = ([2, 3], [3, 1], [-1, 4]);
        // SAFETY: each form stays within 12 bytes, which the caller keeps until it has waited.
        let (status, expected) = unsafe {
            match form {
                0 => (
                    (self.vector)(2, 2, src, 3, dst, 2, queue),
                    [1, 2, 0, 0, 7, 8, 0, 0, 0, 0, 0, 0],
                ),
                1 => (
                    (self.matrix)(2, 3, 1, src, 3, dst, 4, queue),
                    [1, 2, 0, 0, 4, 5, 0, 0, 7, 8, 0, 0],
                ),
                _ => (
                    (self.strided)(2, &shape[0], 1, src, &from[0], dst.add(1), &to[0], queue),
                    [4, 1, 0, 0, 5, 2, 0, 0, 6, 3, 0, 0],
                ),
            }
        };
        ok(status);
        expected
    }
}

#[test]
fn every_form_of_every_transfer_writes_exactly_its_elements() {
    everywhere(|| {
        for (queue, timing, form) in [NULL_QUEUE, queue_with(0, 0)]
            .into_iter()
            .flat_map(|queue| (0..6).map(move |case| (queue, case / 3, case % 3)))
        {
            let source = OnDevice::new(&SOURCE);
            let on_host = SOURCE.as_ptr().cast();
            for (forms, src) in
                [(&SET[..], on_host), (&COPY, on_host), (&COPY, source.start as Src)]
            {
                let device = OnDevice::new(&[0; 12]);
                let expected = forms[timing].call(form, src, device.start, queue);
                assert_eq!(device.read(), expected);
            }
            for (forms, src) in
                [(&GET, source.start as Src), (&COPY, source.start), (&COPY, on_host)]
            {
                let mut host = [0u8; 12];
                let expected = forms[timing].call(form, src, host.as_mut_ptr().cast(), queue);
                if timing == 1 {
                    ok(wharf_queue_sync(queue));
                }
                assert_eq!(host, expected);
            }
        }
    });
}

#[test]
fn every_async_form_returns_while_its_queue_is_held() {
    on_the_driver(|controls| {
        out(|micros| wharf_device_warm_up(0, micros));
        let (queue, device) = (queue_with(0, 0), OnDevice::new(&SOURCE));
        let scratch = OnDevice::new(&[0; 12]);
        for (forms, form) in [&GET[1], &COPY[1]].into_iter().flat_map(|f| [(f, 0), (f, 1), (f, 2)])
        {
            let mut host = [0u8; 12];
            let expected = controls.holding(|| {
                SET[1].call(form, SOURCE.as_ptr().cast(), scratch.start, queue);
                let expected = forms.call(form, device.start, host.as_mut_ptr().cast(), queue);
                assert_eq!(out(|done| wharf_queue_poll(queue, done)), 0);
                expected
            });
            ok(wharf_queue_sync(queue));
            assert_eq!((host, out(|done| wharf_queue_poll(queue, done))), (expected, 1));
        }
    });
}

#[test]
fn a_buffered_upload_reads_its_source_at_once_and_writes_in_the_queues_order() {
    on_the_driver(|controls| {
        out(|micros| wharf_device_warm_up(0, micros));
        let (queue, mut pageable) = (queue_with(0, 0), [0u8; 12]);
        let pinned = out(|ptr| wharf_malloc_pinned(ptr, 12));
        for source in [&raw mut pageable, pinned.cast()] {
            for form in 0..3 {
                let device = OnDevice::new(&[9; 12]);
                // SAFETY: the source has 12 bytes, which no transfer reads after its call.
                let write_source = |bytes| unsafe { source.write_volatile(bytes) };
                write_source(SOURCE);
                let expected = controls.holding(|| {
                    device.write_async(&[0; 12], queue);
                    let expected = SET[2].call(form, source.cast(), device.start, queue);
                    write_source([99; 12]);
                    assert_eq!(out(|done| wharf_queue_poll(queue, done)), 0);
                    expected
                });
                ok(wharf_queue_sync(queue));
                assert_eq!(device.read(), expected);
            }
        }
        // SAFETY: nothing uses the memory any more.
        ok(unsafe { wharf_free_pinned(pinned) });
    });
}

#[test]
fn buffered_uploads_may_add_up_to_more_than_the_queues_staging() {
    everywhere(|| {
        let queue = out(|queue| create_queue(0, &[WHARF_QUEUE_SIZE, 4096], queue));
        for bytes in [1500, 10_000] {
            let (mut host, device) = (vec![0u8; 2 * bytes], OnDevice::new(&vec![0; 8 * bytes]));
            for round in 0..8 {
                host.fill(round);
                let dst = device.start.wrapping_add(usize::from(round) * bytes);
                let src = host.as_ptr().cast();
                // SAFETY: both sides hold the elements, and the destination's free waits.
                ok(unsafe { wharf_set_vector_buffered(bytes as i64, 1, src, 2, dst, 1, queue) });
            }
            drop(host);
            ok(wharf_queue_sync(queue));
            assert_eq!(device.read(), Vec::from_iter((0..8 * bytes).map(|at| (at / bytes) as u8)));
        }
    });
}

#[test]
fn rank_zero_is_one_element_and_needs_no_arrays() {
    everywhere(|| {
        let (src, device) = (SOURCE.as_ptr().cast(), OnDevice::new(&[0; 4]));
        // SAFETY: both sides hold the element, and rank 0 has no arrays.
        ok(unsafe {
            wharf_set_strided(0, null(), 3, src, null(), device.start, null(), NULL_QUEUE)
        });
        assert_eq!(device.read(), [1, 2, 3, 0]);
    });
}

#[test]
fn a_fill_checks_its_destination_before_it_reads_its_element() {
    everywhere(|| {
        let (element, device) = ([0u8; 16], OnDevice::new(&[0; 16]));
        for elem_bytes in [1 << 24, 1 << 30] {
            // SAFETY: the call is refused, since the destination leaves its allocation.
            let status = unsafe {
                wharf_fill_vector(
                    1,
                    elem_bytes,
                    element.as_ptr().cast(),
                    device.start,
                    1,
                    NULL_QUEUE,
                )
            };
            fails(status, WHARF_INVALID_SIZE, "allocation");
        }
    });
}

#[test]
fn every_fill_writes_the_element_as_it_was_at_the_call() {
    type Fill = fn(Src, Dst) -> wharf_status;
    let (vector, matrix) = ([5, 6, 0, 0, 5, 6, 0, 0], [5, 5, 5, 0, 5, 5, 5, 0]);
    let strided = [5, 0, 0, 5, 0, 0, 5, 0];
    // SAFETY: each is called with an element of 2 bytes and a destination of 8, and waited for.
    let fills: [(Fill, _); 6] = unsafe {
        [
            (|x, y| wharf_fill_vector(2, 2, x, y, 2, NULL_QUEUE), vector),
            (|x, y| wharf_fill_vector_async(2, 2, x, y, 2, NULL_QUEUE), vector),
            (|a, b| wharf_fill_matrix(3, 2, 1, a, b, 4, NULL_QUEUE), matrix),
            (|a, b| wharf_fill_matrix_async(3, 2, 1, a, b, 4, NULL_QUEUE), matrix),
            (|src, dst| wharf_fill_strided(1, &3, 1, src, dst, &3, NULL_QUEUE), strided),
            (|src, dst| wharf_fill_strided_async(1, &3, 1, src, dst, &3, NULL_QUEUE), strided),
        ]
    };
    everywhere(|| {
        for (fill, expected) in fills {
            let (mut element, mut host, device) = ([5u8, 6], [0u8; 8], OnDevice::new(&[0; 8]));
            ok(fill(element.as_ptr().cast(), host.as_mut_ptr().cast()));
            ok(fill(element.as_ptr().cast(), device.start));
            // SAFETY: the element is a local, and the write is volatile only so that it is kept.
            unsafe { (&raw mut element).write_volatile([9, 9]) };
            assert_eq!(device.read(), expected);
            assert_eq!(host, expected);
            fails(fill(null(), device.start), WHARF_INVALID_POINTER, "is null");
            fails(fill(device.start, device.start), WHARF_INVALID_POINTER, "from the host");
        }
    });
}
