//! The HIP runtime's copy functions.

use std::mem;

use cty::c_void;
use wharf_core::sides::Direction::{self, Get, Set};
use wharf_interpose::{Array, Backend, Extent, NextSymbol, Policy, Vendor};

use crate::call::Call;
use crate::function::copies;

type Address = *const c_void;
type Stream = *mut c_void;

copies! {
    dispatch;
    hipMemcpy | hipMemcpy_spt: (dst: Address, src: Address, bytes: usize, kind: u32)
        => contiguous(dst, src, bytes, kind);
    hipMemcpyWithStream: (dst: Address, src: Address, bytes: usize, kind: u32, stream: Stream)
        => contiguous(dst, src, bytes, kind).map(|call| call.blocking_on(stream));
    hipMemcpyHtoD: (dst: Address, src: Address, bytes: usize) => Some(Call::contiguous(Set, dst, src, bytes));
    hipMemcpyDtoH: (dst: Address, src: Address, bytes: usize) => Some(Call::contiguous(Get, dst, src, bytes));
    hipMemcpy2D | hipMemcpy2D_spt: (
        dst: Address, dst_pitch: usize, src: Address, src_pitch: usize, width: usize, height: usize, kind: u32
    ) => pitched((dst, dst_pitch), (src, src_pitch), Extent::Rows(width, height), kind);
    hipMemcpy3D | hipMemcpy3D_spt: (copy: *const Copy3D) => Copy3D::call(copy);

    hipMemcpyAsync | hipMemcpyAsync_spt: (dst: Address, src: Address, bytes: usize, kind: u32, stream: Stream)
        => contiguous(dst, src, bytes, kind).map(|call| call.async_on(stream));
    hipMemcpyHtoDAsync: (dst: Address, src: Address, bytes: usize, stream: Stream)
        => Some(Call::contiguous(Set, dst, src, bytes).async_on(stream));
    hipMemcpyDtoHAsync: (dst: Address, src: Address, bytes: usize, stream: Stream)
        => Some(Call::contiguous(Get, dst, src, bytes).async_on(stream));
    hipMemcpy2DAsync | hipMemcpy2DAsync_spt: (
        dst: Address, dst_pitch: usize, src: Address, src_pitch: usize, width: usize, height: usize, kind: u32,
        stream: Stream
    ) => pitched((dst, dst_pitch), (src, src_pitch), Extent::Rows(width, height), kind)
        .map(|call| call.async_on(stream));
    hipMemcpy3DAsync | hipMemcpy3DAsync_spt: (copy: *const Copy3D, stream: Stream)
        => Copy3D::call(copy).map(|call| call.async_on(stream));
}

/// # Safety
///
/// The call's arguments are valid for the vendor's function.
#[inline]
unsafe fn dispatch(name: &str, call: Call, forward: impl FnOnce() -> u32) -> u32 {
    static AMD: Vendor = Vendor::new(Backend::Hip, Policy::Copies);
    // SAFETY: the caller's contract is the same.
    unsafe { call.dispatch(&AMD, name, pending_error, forward) }
}

/// Wharf's own calls to HIP could overwrite or clear the thread's last error.
fn pending_error() -> Option<&'static str> {
    static PEEK: NextSymbol = NextSymbol::new("hipPeekAtLastError\0");
    // SAFETY: this is the function's type, and it has no preconditions.
    let last_error = PEEK.address().map(|peek| unsafe {
        mem::transmute::<*mut c_void, unsafe extern "C" fn() -> u32>(peek.as_ptr())()
    });
    (last_error != Some(0)).then_some("its thread has an error for hipGetLastError")
}

/// The direction of a `hipMemcpyKind` that may cross the link.
#[inline]
const fn direction(kind: u32) -> Option<Direction> {
    match kind {
        1 => Some(Set),
        2 => Some(Get),
        4 => Some(Direction::Copy),
        _ => None,
    }
}

#[inline]
fn contiguous(dst: Address, src: Address, bytes: usize, kind: u32) -> Option<Call> {
    Some(Call::contiguous(direction(kind)?, dst, src, bytes))
}

#[inline]
fn pitched(
    dst: (Address, usize),
    src: (Address, usize),
    extent: Extent,
    kind: u32,
) -> Option<Call> {
    Some(Call::new(
        direction(kind)?,
        extent,
        Array::pitched(src.0, src.1),
        Array::pitched(dst.0, dst.1),
    ))
}

/// `hipMemcpy3DParms`.
#[repr(C)]
struct Copy3D {
    /// The source, and the destination.
    sides: [Side3D; 2],
    size: [usize; 3],
    kind: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Side3D {
    array: Address,
    origin: [usize; 3],
    start: Address,
    pitch: usize,
    xsize: usize,
    rows: usize,
}

impl Copy3D {
    /// # Safety
    ///
    /// The pointer is null, or points to such a struct.
    #[inline]
    unsafe fn call(copy: *const Self) -> Option<Call> {
        // SAFETY: the caller vouches for the struct. The runtime asks for no alignment.
        let Self { sides, size: [width, height, depth], kind } =
            unsafe { (!copy.is_null()).then(|| copy.read_unaligned()) }?;
        let [src, dst] = sides.map(|Side3D { origin, start, pitch, rows, .. }| Array {
            start,
            origin,
            pitch,
            rows,
        });
        // HIP measures an allocation in whole rows of `xsize` bytes, and wants the copy to fit those.
        let may_not_fit =
            |side: &Side3D| side.xsize != 0 && side.pitch - side.pitch % side.xsize < width;
        let call = Call::new(direction(kind)?, Extent::Planes(width, height, depth), src, dst)
            .passed_on_if(
                sides.iter().any(|side| !side.array.is_null()),
                "a side is not linear memory",
            )
            .passed_on_if(sides.iter().any(may_not_fit), "the vendor may refuse its xsize");
        Some(call)
    }
}
