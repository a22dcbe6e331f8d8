//! A queue's resources for the application's own kernels and library calls.

use std::ptr;

use cty::c_void;
use wharf::PointerMode;
use wharf_core::error;

use crate::arguments::required;
use crate::handles::wharf_queue_t;
use crate::memory::{WHARF_POINTER_MODE_DEVICE, WHARF_POINTER_MODE_HOST};
use crate::session::{Session, query, with_session};
use crate::status::{guard, wharf_status};

/// The queue's stream, a `cudaStream_t`. On an out-of-order queue, work on it is ordered with the
/// transfers only by a barrier.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_get_stream(
    queue: wharf_queue_t,
    stream: Option<&mut *mut c_void>,
) -> wharf_status {
    query("wharf_queue_get_stream", ("stream", stream), |session| {
        session.queue(queue)?.raw_stream()
    })
}

/// Waits for the queue's transfers, and moves it and its handles to the application's stream.
///
/// # Safety
///
/// The stream is as for `wharf_queue_create_from`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_queue_set_stream(
    queue: wharf_queue_t,
    stream: *mut c_void,
) -> wharf_status {
    with_session("wharf_queue_set_stream", |session| {
        // SAFETY: the caller's contract is the same.
        unsafe { session.queue(queue)?.set_raw_stream(stream) }
    })
}

/// The primary context of the queue's device, a `CUcontext`. The host back end gives null.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_get_context(
    queue: wharf_queue_t,
    context: Option<&mut *mut c_void>,
) -> wharf_status {
    query("wharf_queue_get_context", ("context", context), |session| {
        session.queue(queue)?.device().raw_context()
    })
}

/// The queue's `cublasHandle_t`, on its stream. Unless it was lent, it is made on first use and
/// stays Wharf's. Without the vendor's library this gives `WHARF_NOT_SUPPORTED`.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_get_blas_handle(
    queue: wharf_queue_t,
    handle: Option<&mut *mut c_void>,
) -> wharf_status {
    query("wharf_queue_get_blas_handle", ("handle", handle), |session| {
        session.queue(queue)?.raw_blas_handle()
    })
}

/// The queue's `cusparseHandle_t`, in the same way.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_get_sparse_handle(
    queue: wharf_queue_t,
    handle: Option<&mut *mut c_void>,
) -> wharf_status {
    query("wharf_queue_get_sparse_handle", ("handle", handle), |session| {
        session.queue(queue)?.raw_sparse_handle()
    })
}

/// Where the queue's BLAS handle takes its scalars from: one of `WHARF_POINTER_MODE_*`.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_get_pointer_mode(
    queue: wharf_queue_t,
    mode: Option<&mut i32>,
) -> wharf_status {
    query("wharf_queue_get_pointer_mode", ("mode", mode), |session| {
        Ok(session.queue(queue)?.pointer_mode()? as i32)
    })
}

/// Sets the pointer mode of the queue's BLAS handle, even if that has yet to be created.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_set_pointer_mode(queue: wharf_queue_t, mode: i32) -> wharf_status {
    with_session("wharf_queue_set_pointer_mode", |session| {
        session.queue(queue)?.set_pointer_mode(match mode {
            WHARF_POINTER_MODE_HOST => PointerMode::Host,
            WHARF_POINTER_MODE_DEVICE => PointerMode::Device,
            _ => return Err(error!(InvalidValue, "mode is {mode}"; "a pointer mode is 0 or 1")),
        })
    })
}

/// Device memory of at least `bytes` for work on the queue's stream, and its whole size.
///
/// The queue's own workspace grows when it must, after a wait for the stream, and then has a new
/// address and none of its old contents. A lent one that is too small gives `WHARF_MEMORY_ERROR`.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_get_workspace(
    queue: wharf_queue_t,
    bytes: usize,
    workspace: Option<&mut *mut c_void>,
    size: Option<&mut usize>,
) -> wharf_status {
    guard("wharf_queue_get_workspace", || {
        let out = (required("workspace", workspace)?, required("size", size)?);
        let memory = Session::get()?.queue(queue)?.workspace(bytes)?;
        (*out.0, *out.1) = (memory.cast(), memory.len());
        Ok(())
    })
}

/// Lends the application's device memory as the workspace, which frees the queue's own after a wait
/// for the stream. A null pointer ends the loan. Wharf itself never touches a workspace.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_set_workspace(
    queue: wharf_queue_t,
    workspace: *mut c_void,
    bytes: usize,
) -> wharf_status {
    with_session("wharf_queue_set_workspace", |session| {
        session.queue(queue)?.lend_workspace(ptr::slice_from_raw_parts_mut(workspace.cast(), bytes))
    })
}

/// Three arrays of pointers in device memory, for batched library calls. Each has 65,534 entries,
/// or `entries` if that is more; they grow as the workspace does.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_get_pointer_arrays(
    queue: wharf_queue_t,
    entries: usize,
    a: Option<&mut *mut *mut c_void>,
    b: Option<&mut *mut *mut c_void>,
    c: Option<&mut *mut *mut c_void>,
) -> wharf_status {
    guard("wharf_queue_get_pointer_arrays", || {
        let (a, b, c) = (required("a", a)?, required("b", b)?, required("c", c)?);
        [*a, *b, *c] = Session::get()?.queue(queue)?.pointer_arrays(entries)?.map(<*mut _>::cast);
        Ok(())
    })
}
