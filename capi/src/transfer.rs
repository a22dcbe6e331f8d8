//! Transfers and fills: three layouts, each blocking and async.

use std::ffi::c_void;

use wharf::{MAX_RANK, Queue, Result};
use wharf_core::Request;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;

use crate::handles::wharf_queue_t;
use crate::session::Session;
use crate::status::{guard, wharf_status};

/// The contract's order of checks: the arguments, then the init count, then the queue.
#[inline]
pub(crate) fn submit<R>(
    call: &str,
    validate: impl FnOnce() -> Result<Option<R>>,
    queue: wharf_queue_t,
    run: impl Fn(&Queue, &R) -> Result<()>,
) -> wharf_status {
    guard(call, || {
        let Some(request) = validate()? else { return Ok(()) };
        on_queue(queue, &|queue| run(queue, &request))
    })
}

/// Holds the session and the queue while `run` runs. All transfers share the one copy of this.
#[inline(never)]
fn on_queue(queue: wharf_queue_t, run: &dyn Fn(&Queue) -> Result<()>) -> Result<()> {
    let session = Session::get()?;
    let queue = session.queue(queue)?;
    run(&queue)
}

/// Defines the vector, matrix and strided forms of a transfer.
macro_rules! transfers {
    ($direction:ident, $mode:ident, $vector:ident, $matrix:ident, $strided:ident, $doc:literal) => {
        #[doc = $doc]
        ///
        /// `n` elements go from `x` to `y`. The increments count elements, and are above 0.
        ///
        /// # Safety
        ///
        /// Both arrays stay valid, and nothing else disturbs them, until the transfer is done.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $vector(
            n: i64,
            elem_bytes: i64,
            x: *const c_void,
            incx: i64,
            y: *mut c_void,
            incy: i64,
            queue: wharf_queue_t,
        ) -> wharf_status {
            let validate = || Request::vector(n, elem_bytes, x.cast(), incx, y.cast(), incy);
            // SAFETY: the caller vouches for both arrays.
            submit(stringify!($vector), validate, queue, |queue, request| unsafe {
                queue.transfer(Direction::$direction, request, Mode::$mode)
            })
        }

        #[doc = $doc]
        ///
        /// A column-major matrix goes from `a` to `b`. The leading dimensions count elements.
        ///
        /// # Safety
        ///
        /// As for the vector form.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $matrix(
            rows: i64,
            cols: i64,
            elem_bytes: i64,
            a: *const c_void,
            lda: i64,
            b: *mut c_void,
            ldb: i64,
            queue: wharf_queue_t,
        ) -> wharf_status {
            let validate =
                || Request::matrix((rows, cols), elem_bytes, a.cast(), lda, b.cast(), ldb);
            // SAFETY: the caller vouches for both arrays.
            submit(stringify!($matrix), validate, queue, |queue, request| unsafe {
                queue.transfer(Direction::$direction, request, Mode::$mode)
            })
        }

        #[doc = $doc]
        ///
        /// An array of rank 0 to 8 goes from `src` to `dst`, each of which points to its element
        /// (0, ..., 0). The strides are signed, and count bytes.
        ///
        /// # Safety
        ///
        /// As for the vector form. The shape and the strides have `rank` entries during the call.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $strided(
            rank: i32,
            shape: *const i64,
            elem_bytes: i64,
            src: *const c_void,
            src_strides: *const i64,
            dst: *mut c_void,
            dst_strides: *const i64,
            queue: wharf_queue_t,
        ) -> wharf_status {
            let strides = [src_strides, dst_strides];
            // SAFETY: the caller vouches for the shape and the strides.
            let validate = || unsafe {
                Request::strided_raw(rank, shape, elem_bytes, src.cast(), dst.cast(), strides)
            };
            // SAFETY: the caller vouches for both arrays.
            submit(stringify!($strided), validate, queue, |queue, request| unsafe {
                queue.transfer(Direction::$direction, request, Mode::$mode)
            })
        }
    };
}

transfers! {
    Set, Blocking, wharf_set_vector, wharf_set_matrix, wharf_set_strided,
    " Copies from the host to the device, and returns when the device holds the data."
}
transfers! {
    Get, Blocking, wharf_get_vector, wharf_get_matrix, wharf_get_strided,
    " Copies from the device to the host, and returns when the host holds the data."
}
transfers! {
    Copy, Blocking, wharf_copy_vector, wharf_copy_matrix, wharf_copy_strided,
    " Copies from any memory to any other, and returns when that holds the data."
}
transfers! {
    Set, Async, wharf_set_vector_async, wharf_set_matrix_async, wharf_set_strided_async,
    " Enqueues a copy from the host to the device. It does not wait, even for pageable memory."
}
transfers! {
    Get, Async, wharf_get_vector_async, wharf_get_matrix_async, wharf_get_strided_async,
    " Enqueues a copy from the device to the host. It does not wait, even for pageable memory."
}
transfers! {
    Copy, Async, wharf_copy_vector_async, wharf_copy_matrix_async, wharf_copy_strided_async,
    " Enqueues a copy from any memory to any other. It does not wait, even for pageable memory."
}

/// Defines the vector, matrix and strided forms of a fill. Each is validated as a transfer whose
/// source has a layout that breaks no rule of its own.
macro_rules! fills {
    ($mode:ident, $vector:ident, $matrix:ident, $strided:ident, $doc:literal) => {
        #[doc = $doc]
        ///
        /// The one element at `x`, in host memory, is read during the call and goes to all of `y`.
        ///
        /// # Safety
        ///
        /// The destination is as for `wharf_copy_vector`.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $vector(
            n: i64,
            elem_bytes: i64,
            x: *const c_void,
            y: *mut c_void,
            incy: i64,
            queue: wharf_queue_t,
        ) -> wharf_status {
            let validate = || Request::vector(n, elem_bytes, x.cast(), 1, y.cast(), incy);
            // SAFETY: the caller vouches for the element and the destination.
            submit(stringify!($vector), validate, queue, |queue, request| unsafe {
                queue.fill_from(request, Mode::$mode)
            })
        }

        #[doc = $doc]
        ///
        /// The one element at `a`, in host memory, is read during the call and goes to all of `b`.
        ///
        /// # Safety
        ///
        /// The destination is as for `wharf_copy_matrix`.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $matrix(
            rows: i64,
            cols: i64,
            elem_bytes: i64,
            a: *const c_void,
            b: *mut c_void,
            ldb: i64,
            queue: wharf_queue_t,
        ) -> wharf_status {
            let validate =
                || Request::matrix((rows, cols), elem_bytes, a.cast(), rows, b.cast(), ldb);
            // SAFETY: the caller vouches for the element and the destination.
            submit(stringify!($matrix), validate, queue, |queue, request| unsafe {
                queue.fill_from(request, Mode::$mode)
            })
        }

        #[doc = $doc]
        ///
        /// The one element at `src`, in host memory, is read during the call and goes to all of
        /// `dst`.
        ///
        /// # Safety
        ///
        /// The shape and the destination are as for `wharf_copy_strided`.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $strided(
            rank: i32,
            shape: *const i64,
            elem_bytes: i64,
            src: *const c_void,
            dst: *mut c_void,
            dst_strides: *const i64,
            queue: wharf_queue_t,
        ) -> wharf_status {
            let repeat = [0; MAX_RANK];
            let strides = [repeat.as_ptr(), dst_strides];
            // SAFETY: the caller vouches for the shape and its strides, and ours suit any rank.
            let validate = || unsafe {
                Request::strided_raw(rank, shape, elem_bytes, src.cast(), dst.cast(), strides)
            };
            // SAFETY: the caller vouches for the element and the destination.
            submit(stringify!($strided), validate, queue, |queue, request| unsafe {
                queue.fill_from(request, Mode::$mode)
            })
        }
    };
}

fills! {
    Blocking, wharf_fill_vector, wharf_fill_matrix, wharf_fill_strided,
    " Fills an array in any memory, and returns when it is filled."
}
fills! {
    Async, wharf_fill_vector_async, wharf_fill_matrix_async, wharf_fill_strided_async,
    " Enqueues a fill of an array in any memory."
}
