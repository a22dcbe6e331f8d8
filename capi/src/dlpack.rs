//! Copies between DLPack tensors. They pass as `void *`, because the structs of `dlpack.h` have no
//! tags that `wharf.h` could forward-declare. This way neither header needs the other.

use cty::c_void;
use wharf::Result;
use wharf_core::dlpack::{Layout, Tensor};
use wharf_core::error;

use crate::entry::entry_points;
use crate::handles::wharf_queue_t;
use crate::session::Session;

/// A pointer is to a `DLTensor`, or to a `DLManagedTensor`.
pub const WHARF_DLPACK_TENSOR: i32 = 1;
/// A pointer is to a `DLManagedTensorVersioned`.
pub const WHARF_DLPACK_VERSIONED: i32 = 2;

/// # Safety
///
/// The pointer is null, or to a valid struct of its kind.
pub(crate) unsafe fn layout(name: &str, (tensor, kind): (*const c_void, i32)) -> Result<Layout> {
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

entry_points! {
    " Copies one DLPack tensor to another of the same shape and type. Each kind is one of
 `WHARF_DLPACK_*`. The tensors may have any strides, and be in the memory of the host or of the
 queue's back end. They may have up to 64 axes, if those merge to 8. Wharf calls no deleter.",
    safety: " Each pointer is null, or to a valid struct of its kind during the call. The elements
 are as for `wharf_copy_vector`, so the queue must follow their producer's work.",
    (src: *const c_void, src_kind: i32, dst: *const c_void, dst_kind: i32, queue: wharf_queue_t)
        => |call| {
        let (src, dst) = (layout("src", (src, src_kind))?, layout("dst", (dst, dst_kind))?.writable()?);
        let Some(request) = src.request(&dst)? else { return Ok(()) };
        let session = Session::get()?;
        let queue = session.queue(queue)?;
        [src, dst].iter().try_for_each(|side| side.check_driver(queue.device().backend().vendor()))?;
        queue.transfer(call.direction, &request, call.mode)
    };
    Copy: wharf_copy_dlpack, wharf_copy_dlpack_async;
}
