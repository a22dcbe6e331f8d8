//! Allocating and pinning memory, and asking what a pointer is.

use cty::c_void;
use wharf::Memory;
use wharf::raw::{self, AllocationKind};
use wharf_core::pitch;
use wharf_core::platform::Heap;

use crate::arguments::required;
use crate::session::{Session, query, with_session};
use crate::status::{WHARF_SUCCESS, guard, wharf_status};

/// Ordinary host memory, or any other address that the driver does not know.
pub const WHARF_MEMORY_PAGEABLE: i32 = 0;
/// Page-locked host memory.
pub const WHARF_MEMORY_PINNED: i32 = 1;
/// Memory that migrates between the host and the devices.
pub const WHARF_MEMORY_MANAGED: i32 = 2;
/// A device's own memory.
pub const WHARF_MEMORY_DEVICE: i32 = 3;
/// Host memory that the driver knows, but that the device cannot use as it stands.
pub const WHARF_MEMORY_UNKNOWN: i32 = 4;

/// A BLAS call's scalars are in host memory.
pub const WHARF_POINTER_MODE_HOST: i32 = 0;
/// A BLAS call's scalars are in device memory.
pub const WHARF_POINTER_MODE_DEVICE: i32 = 1;

fn allocate(call: &str, heap: Heap, ptr: Option<&mut *mut c_void>, bytes: usize) -> wharf_status {
    query(call, ("ptr", ptr), |session| {
        Ok(raw::allocate(&session.wharf.current_device()?, heap, bytes)?.cast())
    })
}

/// # Safety
///
/// As for [`wharf_free`].
unsafe fn free(call: &str, kind: AllocationKind, ptr: *mut c_void) -> wharf_status {
    if ptr.is_null() {
        return WHARF_SUCCESS;
    }
    // SAFETY: the caller's contract is the same.
    with_session(call, |session| unsafe { raw::free(&session.wharf, kind, ptr.cast()) })
}

/// Allocates memory on the current device. For every allocator, a size of 0 succeeds and gives
/// null.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_malloc(ptr: Option<&mut *mut c_void>, bytes: usize) -> wharf_status {
    allocate("wharf_malloc", Heap::Device, ptr, bytes)
}

/// Allocates a column-major matrix on the current device, with each column starting on a multiple of
/// 256 bytes, and gives its leading dimension in elements. For a row-major image, `rows` is its width.
/// `wharf_free` frees it. If either extent is 0, `ptr` gets null.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_malloc_pitched(
    ptr: Option<&mut *mut c_void>,
    ld: Option<&mut i64>,
    rows: i64,
    cols: i64,
    elem_bytes: i64,
) -> wharf_status {
    guard("wharf_malloc_pitched", || {
        let out = (required("ptr", ptr)?, required("ld", ld)?);
        let (ld, bytes) = pitch::matrix((rows, cols), elem_bytes)?;
        let start = raw::allocate(&Session::get()?.wharf.current_device()?, Heap::Device, bytes)?;
        (*out.0, *out.1) = (start.cast(), ld);
        Ok(())
    })
}

/// Frees memory from `wharf_malloc`, after waiting for Wharf's transfers. Null succeeds, and any
/// other pointer that is not such an allocation gives `WHARF_INVALID_POINTER`.
///
/// # Safety
///
/// Nothing but those transfers still uses the memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_free(ptr: *mut c_void) -> wharf_status {
    // SAFETY: the caller's contract is the same.
    unsafe { free("wharf_free", AllocationKind::Device, ptr) }
}

/// Allocates page-locked host memory, which every device reaches.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_malloc_pinned(ptr: Option<&mut *mut c_void>, bytes: usize) -> wharf_status {
    allocate("wharf_malloc_pinned", Heap::Pinned, ptr, bytes)
}

/// Frees memory from `wharf_malloc_pinned`.
///
/// # Safety
///
/// As for `wharf_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_free_pinned(ptr: *mut c_void) -> wharf_status {
    // SAFETY: the caller's contract is the same.
    unsafe { free("wharf_free_pinned", AllocationKind::Pinned, ptr) }
}

/// Allocates memory that migrates between the host and the devices.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_malloc_managed(
    ptr: Option<&mut *mut c_void>,
    bytes: usize,
) -> wharf_status {
    allocate("wharf_malloc_managed", Heap::Managed, ptr, bytes)
}

/// Frees memory from `wharf_malloc_managed`.
///
/// # Safety
///
/// As for `wharf_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_free_managed(ptr: *mut c_void) -> wharf_status {
    // SAFETY: the caller's contract is the same.
    unsafe { free("wharf_free_managed", AllocationKind::Managed, ptr) }
}

/// Allocates pageable memory, at an alignment that is a power of two. It needs no device.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_malloc_host(
    ptr: Option<&mut *mut c_void>,
    bytes: usize,
    alignment: usize,
) -> wharf_status {
    query("wharf_malloc_host", ("ptr", ptr), |session| {
        Ok(raw::allocate_host(&session.wharf, bytes, alignment)?.cast())
    })
}

/// Frees memory from `wharf_malloc_host`.
///
/// # Safety
///
/// As for `wharf_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_free_host(ptr: *mut c_void) -> wharf_status {
    // SAFETY: the caller's contract is the same.
    unsafe { free("wharf_free_host", AllocationKind::Host, ptr) }
}

/// Pins a range of the caller's memory, so that transfers use it in place. If any of it is pinned
/// already, that gives `WHARF_INVALID_POINTER` and changes nothing.
///
/// A range with read-only pages, such as a mapped file, is pinned for reading and can then be a
/// source only. A driver or device that cannot do that gives `WHARF_NOT_SUPPORTED`.
///
/// # Safety
///
/// The range is host memory, and stays allocated until it is unpinned or the last finalize.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_pin(ptr: *mut c_void, bytes: usize) -> wharf_status {
    // SAFETY: the caller's contract is the same.
    with_session("wharf_pin", |session| unsafe { session.wharf.pin(ptr.cast(), bytes) })
}

/// Undoes `wharf_pin`, after waiting for Wharf's transfers.
///
/// # Safety
///
/// No other device work uses the range, and no other thread starts a transfer of it meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_unpin(ptr: *mut c_void) -> wharf_status {
    // SAFETY: the caller's contract is the same.
    with_session("wharf_unpin", |session| unsafe { session.wharf.unpin(ptr.cast()) })
}

/// Gives the kind of memory that an address is in, as one of `WHARF_MEMORY_*`. `device` gets the
/// device's number for device memory, and otherwise -1.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_pointer_get_kind(
    ptr: *const c_void,
    kind: Option<&mut i32>,
    device: Option<&mut i32>,
) -> wharf_status {
    guard("wharf_pointer_get_kind", || {
        let out = (required("kind", kind)?, required("device", device)?);
        (*out.0, *out.1) = match Session::get()?.wharf.memory_at(ptr)? {
            Memory::Pageable => (WHARF_MEMORY_PAGEABLE, -1),
            Memory::Pinned => (WHARF_MEMORY_PINNED, -1),
            Memory::Managed => (WHARF_MEMORY_MANAGED, -1),
            Memory::Device(index) => (WHARF_MEMORY_DEVICE, index as i32),
            _ => (WHARF_MEMORY_UNKNOWN, -1),
        };
        Ok(())
    })
}

/// The one of `WHARF_POINTER_MODE_*` that suits a BLAS scalar at this address.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_pointer_get_mode(
    ptr: *const c_void,
    mode: Option<&mut i32>,
) -> wharf_status {
    query("wharf_pointer_get_mode", ("mode", mode), |session| {
        Ok(session.wharf.memory_at(ptr)?.pointer_mode() as i32)
    })
}
