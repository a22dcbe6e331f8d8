//! Copies between DLPack tensors. They pass as `void *`, because the structs of `dlpack.h` have no
//! tags that `wharf.h` could declare ahead, and so neither header needs the other.

use std::ffi::c_void;

use wharf::Result;
use wharf_core::dlpack::{Layout, Tensor};
use wharf_core::error;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;

use crate::handles::wharf_queue_t;
use crate::status::wharf_status;
use crate::transfer::submit;

/// A pointer is to a `DLTensor`, or to a `DLManagedTensor`.
pub const WHARF_DLPACK_TENSOR: i32 = 1;
/// A pointer is to a `DLManagedTensorVersioned`.
pub const WHARF_DLPACK_VERSIONED: i32 = 2;

/// # Safety
///
/// The pointer is null, or to a valid struct of its kind.
unsafe fn layout(name: &str, (tensor, kind): (*const c_void, i32)) -> Result<Layout> {
    let tensor = match kind {
        WHARF_DLPACK_TENSOR => Tensor::Plain(tensor.cast()),
        WHARF_DLPACK_VERSIONED => Tensor::Versioned(tensor.cast()),
        _ => {
            return Err(
                error!(InvalidValue, "{name}_kind is {kind}"; "it must be one of WHARF_DLPACK_*"),
            );
        }
    };
    // SAFETY: the caller's contract is the same.
    unsafe { Layout::of(name, tensor) }
}

/// # Safety
///
/// As for [`wharf_copy_dlpack`].
unsafe fn copy(
    call: &str,
    [src, dst]: [(*const c_void, i32); 2],
    queue: wharf_queue_t,
    mode: Mode,
) -> wharf_status {
    let validate = || {
        // SAFETY: the caller vouches for both structs.
        let (src, dst) = unsafe { (layout("src", src)?, layout("dst", dst)?.writable()?) };
        Ok(src.request(&dst)?.map(|request| (request, [src, dst])))
    };
    submit(call, validate, queue, |queue, (request, sides)| {
        sides.iter().try_for_each(|side| side.check_driver(queue.device().backend().vendor()))?;
        // SAFETY: the caller vouches for both arrays.
        unsafe { queue.transfer(Direction::Copy, request, mode) }
    })
}

/// Copies one DLPack tensor to another of the same shape and type, and returns when that holds the
/// data. Each kind is one of `WHARF_DLPACK_*`. The tensors may have any strides and up to 8 axes,
/// and be in the memory of the host or of the queue's back end. Wharf calls no deleter.
///
/// # Safety
///
/// Each pointer is null, or to a valid struct of its kind during the call. The elements are as for
/// `wharf_copy_vector`, so the queue must follow their producer's work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_copy_dlpack(
    src: *const c_void,
    src_kind: i32,
    dst: *const c_void,
    dst_kind: i32,
    queue: wharf_queue_t,
) -> wharf_status {
    // SAFETY: the caller's contract is the same.
    unsafe { copy("wharf_copy_dlpack", [(src, src_kind), (dst, dst_kind)], queue, Mode::Blocking) }
}

/// Enqueues that copy. It does not wait, even for pageable memory.
///
/// # Safety
///
/// As for `wharf_copy_dlpack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_copy_dlpack_async(
    src: *const c_void,
    src_kind: i32,
    dst: *const c_void,
    dst_kind: i32,
    queue: wharf_queue_t,
) -> wharf_status {
    // SAFETY: the caller's contract is the same.
    unsafe {
        copy("wharf_copy_dlpack_async", [(src, src_kind), (dst, dst_kind)], queue, Mode::Async)
    }
}
