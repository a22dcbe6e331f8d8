//! What calls cost in heap memory and in the driver's objects, and what they do when the heap is full.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use wharf_capi::*;

use crate::kernels::{PTX, load};
use crate::{NULL_QUEUE, OnDevice, fails, ok, on_the_driver, out, queue_with, sevens};

/// A size that only the caller's input can give an allocation.
const LARGE_BYTES: usize = 1 << 20;

// Each thread counts for itself, since the test harness allocates on its own thread meanwhile.
thread_local! {
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    static REFUSES_LARGE: Cell<bool> = const { Cell::new(false) };
}

struct Counting;

#[global_allocator]
static HEAP: Counting = Counting;

// SAFETY: every call either fails or goes on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if REFUSES_LARGE.get() && layout.size() >= LARGE_BYTES {
            return null_mut();
        }
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(start, layout) }
    }
}

#[test]
fn a_warm_small_transfer_allocates_nothing() {
    on_the_driver(|_| {
        let (mut host, device) = ([0u64; 64], OnDevice::new(&[0; 512]));
        let host = host.as_mut_ptr().cast();
        for (queue, inc) in [(NULL_QUEUE, 1), (NULL_QUEUE, 2), (queue_with(0, 0), 2)] {
            let allocations = || {
                let before = ALLOCATIONS.get();
                // SAFETY: both sides have 64 words, and the call blocks.
                ok(unsafe { wharf_set_vector(32, 8, host, inc, device.start, inc, queue) });
                // SAFETY: as above.
                ok(unsafe { wharf_get_vector(32, 8, device.start, inc, host, inc, queue) });
                ALLOCATIONS.get() - before
            };
            allocations();
            assert_eq!(allocations(), 0, "at an increment of {inc}");
        }
    });
}

#[test]
fn a_thousand_queues_leave_as_much_as_one() {
    on_the_driver(|controls| {
        let (host, device) = ([7u8; 64], OnDevice::new(&[0; 32]));
        let round = || {
            let queue = queue_with(0, 0);
            ok(wharf_queue_retain(queue));
            // SAFETY: the host side has 64 bytes and the device's 32, and the call blocks.
            ok(unsafe { wharf_set_vector(32, 1, host.as_ptr().cast(), 2, device.start, 1, queue) });
            ok(wharf_queue_release(queue));
            ok(wharf_queue_release(queue));
        };
        round();
        let (objects, bytes) = (controls.leaks(), LIVE_BYTES.get());
        (1..1000).for_each(|_| round());
        assert_eq!(LIVE_BYTES.get(), bytes);
        assert_eq!(controls.leaks(), objects);
    });
}

/// Runs `call` while the heap refuses this thread's large allocations.
fn with_a_full_heap(call: impl FnOnce() -> wharf_status) -> wharf_status {
    REFUSES_LARGE.set(true);
    let status = call();
    REFUSES_LARGE.set(false);
    status
}

fn long_string(byte: u8) -> CString {
    CString::new(vec![byte; LARGE_BYTES]).unwrap()
}

#[test]
fn a_long_kernel_name_is_an_error_when_the_heap_is_full() {
    on_the_driver(|_| {
        let module = out(|module| load(PTX, &mut [], module));
        for (name, status, words) in [
            (long_string(b'k'), WHARF_MEMORY_ERROR, "bytes to spare"),
            (long_string(0xff), WHARF_INVALID_VALUE, "it must be UTF-8"),
        ] {
            // SAFETY: the name is a C string.
            let get =
                || unsafe { wharf_module_get_kernel(module, name.as_ptr(), Some(&mut null_mut())) };
            fails(with_a_full_heap(get), status, words);
        }
    });
}

#[test]
fn a_long_message_is_cut_when_the_heap_is_full() {
    let message = long_string(0xff);
    // SAFETY: the message is a C string.
    let set = || unsafe { wharf_set_last_error(WHARF_INVALID_SIZE, message.as_ptr()) };
    fails(with_a_full_heap(set), WHARF_INVALID_SIZE, "\u{fffd}");
}

#[test]
fn reducing_a_large_type_is_a_memory_error_when_the_heap_is_full() {
    unsafe extern "C" fn first(z: *mut c_void, x: *const c_void, _: *const c_void, _: *mut c_void) {
        // SAFETY: both are values of the matrix's type.
        unsafe { z.cast::<u8>().copy_from_nonoverlapping(x.cast(), LARGE_BYTES) }
    }
    on_the_driver(|_| {
        let offsets = [0u32];
        let parts = wharf_sparse_parts {
            format: WHARF_BY_COLUMN,
            index_bytes: 4,
            value_type: WHARF_TYPE_USER,
            storage: WHARF_VALUES_EACH,
            elem_bytes: LARGE_BYTES as i64,
            rows: 0,
            cols: 0,
            entries: 0,
            offsets: offsets.as_ptr().cast(),
            indices: null(),
            values: null(),
        };
        // SAFETY: the matrix has one offset and no entries, and is released below.
        let matrix = out(|matrix| unsafe { wharf_sparse_create(Some(&parts), matrix) });
        let mut value = vec![0u8; LARGE_BYTES];
        let (identity, result) = (sevens(LARGE_BYTES).as_ptr().cast(), value.as_mut_ptr().cast());
        // SAFETY: the identity and the result are each one value.
        let with_operator = || unsafe {
            wharf_gateway_reduce_with(matrix, identity, Some(first), null_mut(), result)
        };
        // SAFETY: as above.
        let built_in = || unsafe { wharf_gateway_reduce(matrix, WHARF_MONOID_PLUS, result, None) };
        fails(with_a_full_heap(with_operator), WHARF_MEMORY_ERROR, "bytes to spare");
        fails(with_a_full_heap(built_in), WHARF_MEMORY_ERROR, "bytes to spare");
        ok(with_operator());
        assert!(value == sevens(LARGE_BYTES));
        ok(wharf_sparse_release(matrix));
    });
}
