//! Allocating, freeing, pinning, and asking what a pointer is.

use std::ffi::c_void;
use std::ptr::{self, null_mut};

use wharf_capi::*;

use crate::{OnDevice, everywhere, fails, ok, out, queue_with};

type Allocate = extern "C" fn(Option<&mut *mut c_void>, usize) -> wharf_status;
type Free = unsafe extern "C" fn(*mut c_void) -> wharf_status;

extern "C" fn malloc_page(ptr: Option<&mut *mut c_void>, bytes: usize) -> wharf_status {
    wharf_malloc_host(ptr, bytes, 4096)
}

const HEAPS: [(Allocate, Free, i32); 4] = [
    (wharf_malloc, wharf_free, WHARF_MEMORY_DEVICE),
    (wharf_malloc_pinned, wharf_free_pinned, WHARF_MEMORY_PINNED),
    (wharf_malloc_managed, wharf_free_managed, WHARF_MEMORY_MANAGED),
    (malloc_page, wharf_free_host, WHARF_MEMORY_PAGEABLE),
];

fn kind_of(ptr: *mut c_void) -> (i32, i32) {
    let mut device = 99;
    (out(|kind| wharf_pointer_get_kind(ptr, kind, Some(&mut device))), device)
}

#[test]
fn each_allocation_has_its_kind_and_is_freed_once_by_its_own_call() {
    everywhere(|| {
        ok(wharf_set_device(1));
        for (allocate, free, kind) in HEAPS {
            let ptr = out(|ptr| allocate(ptr, 100));
            let device = if kind == WHARF_MEMORY_DEVICE { 1 } else { -1 };
            assert_eq!(kind_of(ptr.wrapping_add(99)), (kind, device));
            for (_, other, _) in HEAPS.into_iter().filter(|heap| heap.2 != kind) {
                // SAFETY: Wharf checks the address, and nothing uses the memory.
                fails(unsafe { other(ptr) }, WHARF_INVALID_POINTER, "not the start of a live");
            }
            // SAFETY: as above.
            fails(unsafe { free(ptr.add(1)) }, WHARF_INVALID_POINTER, "not the start of a live");
            // SAFETY: as above.
            ok(unsafe { free(ptr) });
            // SAFETY: as above.
            fails(unsafe { free(ptr) }, WHARF_INVALID_POINTER, &format!("{ptr:p}"));
        }
    });
}

#[test]
fn no_bytes_are_null_and_too_many_are_out_of_memory() {
    everywhere(|| {
        for (allocate, free, _) in HEAPS {
            let mut ptr = ptr::dangling_mut();
            fails(allocate(Some(&mut ptr), usize::MAX), WHARF_MEMORY_ERROR, "wharf_malloc");
            assert_eq!(ptr, ptr::dangling_mut());
            ok(allocate(Some(&mut ptr), 0));
            assert!(ptr.is_null());
            // SAFETY: freeing null does nothing.
            ok(unsafe { free(ptr) });
        }
    });
}

#[test]
fn a_host_allocation_is_aligned_and_can_be_pinned_and_unpinned() {
    everywhere(|| {
        fails(wharf_malloc_host(Some(&mut null_mut()), 8, 24), WHARF_INVALID_VALUE, "is 24");
        let ptr = out(|ptr| wharf_malloc_host(ptr, 8192, 1 << 16));
        assert_eq!(ptr.addr() % (1 << 16), 0);
        // SAFETY: the range is within the allocation, which is unpinned before it is freed.
        ok(unsafe { wharf_pin(ptr, 8192) });
        assert_eq!(kind_of(ptr), (WHARF_MEMORY_PINNED, -1));
        // SAFETY: as above.
        fails(unsafe { wharf_pin(ptr, 4096) }, WHARF_INVALID_POINTER, "wharf_pin");
        // SAFETY: no transfer uses the range.
        ok(unsafe { wharf_unpin(ptr) });
        assert_eq!(kind_of(ptr), (WHARF_MEMORY_PAGEABLE, -1));
        // SAFETY: as above.
        fails(unsafe { wharf_unpin(ptr) }, WHARF_INVALID_POINTER, "pinned range");
        // SAFETY: nothing uses the memory.
        ok(unsafe { wharf_free_host(ptr) });
    });
}

#[test]
fn a_scalars_pointer_mode_follows_its_memory() {
    everywhere(|| {
        let (host, device) = (1u8, OnDevice::new(&[1]));
        let mode = |ptr| out(|mode| wharf_pointer_get_mode(ptr, mode));
        assert_eq!(mode((&raw const host).cast()), WHARF_POINTER_MODE_HOST);
        assert_eq!(mode(device.start), WHARF_POINTER_MODE_DEVICE);
    });
}

#[test]
fn a_free_waits_for_the_transfers_that_use_the_memory() {
    everywhere(|| {
        let (device, mut host) = (OnDevice::new(&vec![3; 1 << 22]), vec![0u8; 1 << 22]);
        let (dst, queue) = (host.as_mut_ptr().cast(), queue_with(0, 0));
        // SAFETY: both sides have `len` bytes, and the free below waits before `host` is read.
        ok(unsafe { wharf_get_vector_async(device.len, 1, device.start, 1, dst, 1, queue) });
        drop(device);
        assert!(host.iter().all(|&byte| byte == 3));
    });
}

#[test]
fn a_pitched_matrix_has_aligned_columns_and_room_for_all_of_them() {
    everywhere(|| {
        let mut ld = -1;
        let ptr = out(|ptr| wharf_malloc_pitched(ptr, Some(&mut ld), 33, 3, 8));
        assert_eq!((ptr.addr() % 256, ld), (0, 64));
        let value = (&raw const ld).cast();
        // SAFETY: the value is 8 bytes, Wharf checks the matrix's bounds, and nothing else uses it.
        unsafe {
            ok(wharf_fill_matrix(ld, 3, 8, value, ptr, ld, null_mut()));
            fails(wharf_fill_matrix(ld, 4, 8, value, ptr, ld, null_mut()), WHARF_INVALID_SIZE, "");
            ok(wharf_free(ptr));
        }
        assert_eq!(
            (out(|ptr| wharf_malloc_pitched(ptr, Some(&mut ld), 0, 3, 8)), ld),
            (null_mut(), 1)
        );

        assert!(out(|ptr| wharf_malloc_pitched(ptr, Some(&mut 0), i64::MAX, 0, 8)).is_null());

        let mut ptr = ptr::dangling_mut();
        for (rows, cols, elem_bytes, status, words) in [
            (-1, 1, 1, WHARF_INVALID_SIZE, "rows is -1"),
            (1, -1, 1, WHARF_INVALID_SIZE, "cols is -1"),
            (1, 1, 0, WHARF_INVALID_SIZE, "elem_bytes is 0"),
            (i64::MAX, 1, 1, WHARF_MEMORY_ERROR, "that large"),
            (1 << 40, 1 << 40, 1, WHARF_MEMORY_ERROR, "that large"),
        ] {
            fails(
                wharf_malloc_pitched(Some(&mut ptr), Some(&mut ld), rows, cols, elem_bytes),
                status,
                words,
            );
        }
        fails(
            wharf_malloc_pitched(Some(&mut ptr), None, 1, 1, 1),
            WHARF_INVALID_POINTER,
            "ld is null",
        );
        assert_eq!((ptr, ld), (ptr::dangling_mut(), 1));
    });
}
