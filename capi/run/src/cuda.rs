//! The CUDA driver's copy functions, and `cuGetProcAddress`. The runtime and NVIDIA's libraries make
//! their copies with these, after their own checks, and keep the last error themselves.

use std::ffi::CStr;
use std::{mem, ptr};

use cty::{c_char, c_int, c_void};
use wharf_core::sides::Direction::{self, Get, Set};
use wharf_interpose::{Array, Backend, Extent, NextSymbol, Policy, Vendor, reentry};

use crate::call::Call;
use crate::function::{Function, copies, function};

/// A host pointer or a `CUdeviceptr`, which are passed alike.
type Address = *const c_void;
type Stream = *mut c_void;

// `CUmemorytype`.
const HOST: u32 = 1;
const DEVICE: u32 = 2;
const UNIFIED: u32 = 4;

/// `CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM`.
const PER_THREAD_FLAG: u64 = 2;
/// A version of CUDA in which all the copy functions had the types below.
const COPIES_VERSION: c_int = 7000;

copies! {
    dispatch;
    cuMemcpy | cuMemcpy_ptds: (dst: Address, src: Address, bytes: usize)
        => Some(Call::contiguous(Direction::Copy, dst, src, bytes));
    cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds: (dst: Address, src: Address, bytes: usize)
        => Some(Call::contiguous(Set, dst, src, bytes));
    cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds: (dst: Address, src: Address, bytes: usize)
        => Some(Call::contiguous(Get, dst, src, bytes));
    cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds: (copy: *const Copy2D) => Copy2D::call(copy);
    cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds: (copy: *const Copy2D) => Copy2D::call(copy);
    cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds: (copy: *const Copy3D) => Copy3D::call(copy);

    cuMemcpyAsync | cuMemcpyAsync_ptsz: (dst: Address, src: Address, bytes: usize, stream: Stream)
        => Some(Call::contiguous(Direction::Copy, dst, src, bytes).async_on(stream));
    cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz: (dst: Address, src: Address, bytes: usize, stream: Stream)
        => Some(Call::contiguous(Set, dst, src, bytes).async_on(stream));
    cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz: (dst: Address, src: Address, bytes: usize, stream: Stream)
        => Some(Call::contiguous(Get, dst, src, bytes).async_on(stream));
    cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz: (copy: *const Copy2D, stream: Stream)
        => Copy2D::call(copy).map(|call| call.async_on(stream));
    cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz: (copy: *const Copy3D, stream: Stream)
        => Copy3D::call(copy).map(|call| call.async_on(stream));
}

function!(
    cuGetProcAddress(name: *const c_char, found: *mut *mut c_void, version: c_int, flags: u64),
    |real| {
        let ask = |version, place| real(name, place, version, flags);
        wrap_answer(ask(version, found), name, found, (version, flags), &ask)
    }
);

function!(
    cuGetProcAddress_v2(name: *const c_char, found: *mut *mut c_void, version: c_int, flags: u64, result: *mut u32),
    |real| {
        let ask = |version, place| real(name, place, version, flags, &mut 0);
        wrap_answer(real(name, found, version, flags, result), name, found, (version, flags), &ask)
    }
);

/// The forms of `cuGetProcAddress`, newest first, each with the version of CUDA that introduced it.
pub(crate) static LOOKUPS: [(&Function, c_int); 2] =
    [(&cuGetProcAddress_v2::FUNCTION, 12000), (&cuGetProcAddress::FUNCTION, 11030)];

/// # Safety
///
/// The call's arguments are valid for the vendor's function.
#[inline]
unsafe fn dispatch(name: &str, call: Call, forward: impl FnOnce() -> u32) -> u32 {
    static NVIDIA: Vendor = Vendor::new(Backend::Cuda, Policy::Copies);
    // SAFETY: the caller's contract is the same.
    unsafe { call.dispatch(&NVIDIA, name, missing_context, forward) }
}

/// Starting Wharf initialises the driver, which the program may have yet to do. It has if the thread
/// has a context.
fn missing_context() -> Option<&'static str> {
    type GetCurrent = unsafe extern "C" fn(*mut *mut c_void) -> u32;
    static GET_CURRENT: NextSymbol = NextSymbol::new("cuCtxGetCurrent\0");
    let (get_current, mut context) = (GET_CURRENT.address()?.as_ptr(), ptr::null_mut());
    // SAFETY: this is the function's type, and `context` is writable.
    let status = unsafe { mem::transmute::<*mut c_void, GetCurrent>(get_current)(&mut context) };
    (status != 0 || context.is_null()).then_some("its thread has no context")
}

/// Replaces the address that `cuGetProcAddress` has found with a wrapper, and returns its status.
///
/// The function that a name stands for depends on the version, and a later driver may add one of
/// another type. So this wraps an address only if `ask` gives the same for a version that it knows.
///
/// # Safety
///
/// If the status is success, `name` is a C string and `found` holds an address.
unsafe fn wrap_answer(
    status: u32,
    name: *const c_char,
    found: *mut *mut c_void,
    (version, flags): (c_int, u64),
    ask: &dyn Fn(c_int, *mut *mut c_void) -> u32,
) -> u32 {
    if status != 0 || reentry::is_inside() {
        return status;
    }
    // SAFETY: the caller vouches for both.
    let (name, found) = unsafe { (CStr::from_ptr(name).to_bytes(), &mut *found) };
    let copies = COPIES.iter().filter(|(_, per_thread)| *per_thread == (flags == PER_THREAD_FLAG));
    let lookups = LOOKUPS.into_iter().filter(|&(_, since)| since <= version);
    let mut candidates = copies.map(|&(function, _)| (function, COPIES_VERSION)).chain(lookups);
    let matches = |&(function, known): &(&Function, c_int)| {
        // The exported name adds suffixes such as `_v2` and `_ptds`.
        let base_name = function.name().to_bytes().split(|&byte| byte == b'_').next();
        let mut address = ptr::null_mut();
        base_name == Some(name) && ask(known, &mut address) == 0 && address == *found
    };
    if let Some((function, _)) = candidates.find(matches) {
        *found = function.wrap(*found);
    }
    status
}

/// The fields that say where a side of a 2-D or 3-D copy is.
#[derive(Clone, Copy)]
#[repr(C)]
struct Place {
    memory_type: u32,
    host: Address,
    device: Address,
    array: Address,
}

impl Place {
    const fn start(&self) -> Address {
        if self.memory_type == HOST { self.host } else { self.device }
    }

    /// A copy between two places, unless the program says that it stays on one side of the link.
    fn call([src, dst]: [Self; 2], extent: Extent, [from, to]: [Array; 2]) -> Option<Call> {
        let direction = match (src.memory_type, dst.memory_type) {
            (HOST, HOST) => return None,
            (HOST, _) | (UNIFIED, DEVICE) => Set,
            (_, HOST) | (DEVICE, UNIFIED) => Get,
            (UNIFIED, UNIFIED) => Direction::Copy,
            _ => return None,
        };
        let is_linear = |place: Self| [HOST, DEVICE, UNIFIED].contains(&place.memory_type);
        let call = Call::new(direction, extent, from, to);
        Some(call.passed_on_if(!is_linear(src) || !is_linear(dst), "a side is not linear memory"))
    }
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
struct Copy2D {
    /// The source, and the destination.
    sides: [Side2D; 2],
    width: usize,
    height: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Side2D {
    x: usize,
    y: usize,
    place: Place,
    pitch: usize,
}

impl Copy2D {
    /// # Safety
    ///
    /// The pointer is null, or points to such a struct.
    #[inline]
    unsafe fn call(copy: *const Self) -> Option<Call> {
        // SAFETY: the caller vouches for the struct. The driver asks for no alignment.
        let Self { sides, width, height } =
            unsafe { (!copy.is_null()).then(|| copy.read_unaligned()) }?;
        let array = |Side2D { x, y, place, pitch }| Array {
            start: place.start(),
            origin: [x, y, 0],
            pitch,
            rows: 0,
        };
        Place::call(sides.map(|side| side.place), Extent::Rows(width, height), sides.map(array))
    }
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
struct Copy3D {
    /// The source, and the destination.
    sides: [Side3D; 2],
    size: [usize; 3],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Side3D {
    origin: [usize; 3],
    level_of_detail: usize,
    place: Place,
    reserved: usize,
    pitch: usize,
    rows: usize,
}

impl Copy3D {
    /// # Safety
    ///
    /// The pointer is null, or points to such a struct.
    #[inline]
    unsafe fn call(copy: *const Self) -> Option<Call> {
        // SAFETY: the caller vouches for the struct. The driver asks for no alignment.
        let Self { sides, size: [width, height, depth] } =
            unsafe { (!copy.is_null()).then(|| copy.read_unaligned()) }?;
        let array = |Side3D { origin, place, pitch, rows, .. }| Array {
            start: place.start(),
            origin,
            pitch,
            rows,
        };
        let extent = Extent::Planes(width, height, depth);
        let call = Place::call(sides.map(|side| side.place), extent, sides.map(array))?;
        let sets_reserved =
            sides.iter().any(|side| side.level_of_detail != 0 || side.reserved != 0);
        Some(call.passed_on_if(sets_reserved, "a reserved field is not 0"))
    }
}
