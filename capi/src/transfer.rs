//! Copies and fills of vectors, matrices and strided arrays.

use cty::c_void;
use wharf::raw::Operation;
use wharf::{MAX_RANK, Result};
use wharf_core::Request;

use crate::entry::entry_points;
use crate::handles::wharf_queue_t;

/// Borrows a request where it was made. It has 300 bytes, and moving it shows in a small call.
fn copy(checked: &Result<Option<Request>>) -> Result<Operation<'_>> {
    Ok(checked.as_ref().map_err(Clone::clone)?.as_ref().map_or(Operation::Nothing, Operation::Copy))
}

entry_points! {
    " Copies `n` elements from `x` to `y`. The increments count elements, and are above 0.",
    safety: " Both arrays stay valid, and nothing else disturbs them, until the transfer is done.",
    (n: i64, elem_bytes: i64, x: *const c_void, incx: i64, y: *mut c_void, incy: i64,
     queue: wharf_queue_t)
        => |call| call.submit(copy(&Request::vector(n, elem_bytes, x.cast(), incx, y.cast(), incy))?, queue);
    Set: wharf_set_vector, wharf_set_vector_async, wharf_set_vector_buffered;
    Get: wharf_get_vector, wharf_get_vector_async;
    Copy: wharf_copy_vector, wharf_copy_vector_async;
}

entry_points! {
    " Copies a column-major matrix from `a` to `b`. The leading dimensions count elements.",
    safety: " As for `wharf_copy_vector`.",
    (rows: i64, cols: i64, elem_bytes: i64, a: *const c_void, lda: i64, b: *mut c_void,
     ldb: i64, queue: wharf_queue_t)
        => |call| {
        let request = Request::matrix((rows, cols), elem_bytes, a.cast(), lda, b.cast(), ldb);
        call.submit(copy(&request)?, queue)
    };
    Set: wharf_set_matrix, wharf_set_matrix_async, wharf_set_matrix_buffered;
    Get: wharf_get_matrix, wharf_get_matrix_async;
    Copy: wharf_copy_matrix, wharf_copy_matrix_async;
}

entry_points! {
    " Copies an array of rank 0 to 8 from `src` to `dst`, each of which points to its element
 (0, ..., 0). The strides are signed, and count bytes.",
    safety: " As for `wharf_copy_vector`. The shape and the strides have `rank` entries during the call.",
    (rank: i32, shape: *const i64, elem_bytes: i64, src: *const c_void, src_strides: *const i64,
     dst: *mut c_void, dst_strides: *const i64, queue: wharf_queue_t)
        => |call| {
        let strides = [src_strides, dst_strides];
        let request = Request::strided_raw(rank, shape, elem_bytes, src.cast(), dst.cast(), strides);
        call.submit(copy(&request)?, queue)
    };
    Set: wharf_set_strided, wharf_set_strided_async, wharf_set_strided_buffered;
    Get: wharf_get_strided, wharf_get_strided_async;
    Copy: wharf_copy_strided, wharf_copy_strided_async;
}

/// A fill is checked as a copy whose source has a layout that breaks no rule of its own.
fn fill(request: &Option<Request>) -> Operation<'_> {
    request.as_ref().map_or(Operation::Nothing, Operation::Fill)
}

entry_points! {
    " Fills `y` with the one element at `x`, which is in host memory and is read during the call.",
    safety: " The destination is as for `wharf_copy_vector`.",
    (n: i64, elem_bytes: i64, x: *const c_void, y: *mut c_void, incy: i64, queue: wharf_queue_t)
        => |call| call.submit(fill(&Request::vector(n, elem_bytes, x.cast(), 1, y.cast(), incy)?), queue);
    Copy: wharf_fill_vector, wharf_fill_vector_async;
}

entry_points! {
    " Fills `b` with the one element at `a`, which is in host memory and is read during the call.",
    safety: " The destination is as for `wharf_copy_matrix`.",
    (rows: i64, cols: i64, elem_bytes: i64, a: *const c_void, b: *mut c_void, ldb: i64,
     queue: wharf_queue_t)
        => |call| {
        let request = Request::matrix((rows, cols), elem_bytes, a.cast(), rows, b.cast(), ldb)?;
        call.submit(fill(&request), queue)
    };
    Copy: wharf_fill_matrix, wharf_fill_matrix_async;
}

entry_points! {
    " Fills `dst` with the one element at `src`, which is in host memory and is read during the call.",
    safety: " The shape and the destination are as for `wharf_copy_strided`.",
    (rank: i32, shape: *const i64, elem_bytes: i64, src: *const c_void, dst: *mut c_void,
     dst_strides: *const i64, queue: wharf_queue_t)
        => |call| {
        let strides = [const { &[0; MAX_RANK] }.as_ptr(), dst_strides];
        let request = Request::strided_raw(rank, shape, elem_bytes, src.cast(), dst.cast(), strides)?;
        call.submit(fill(&request), queue)
    };
    Copy: wharf_fill_strided, wharf_fill_strided_async;
}
