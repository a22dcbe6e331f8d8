//! An allocator that measures the calling thread's peak, and refuses large allocations on demand.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

/// Every allocation of this size or more grows with the input.
const LARGE_BYTES: usize = 16 << 10;

thread_local! {
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
    static PEAK_BYTES: Cell<isize> = const { Cell::new(0) };
    /// How many more large allocations succeed. It is negative once one has been refused.
    static ALLOWED: Cell<isize> = const { Cell::new(isize::MAX) };
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// Counts a block's change of size, or returns false to refuse it.
fn resize(old_bytes: usize, new_bytes: usize) -> bool {
    if new_bytes >= LARGE_BYTES && ALLOWED.replace(ALLOWED.get() - 1) <= 0 {
        return false;
    }
    LIVE_BYTES.set(LIVE_BYTES.get() + new_bytes as isize - old_bytes as isize);
    PEAK_BYTES.set(PEAK_BYTES.get().max(LIVE_BYTES.get()));
    true
}

// SAFETY: each call either fails or goes on to the system's allocator.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        if resize(0, layout.size()) { unsafe { System.alloc(layout) } } else { ptr::null_mut() }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        if !resize(layout.size(), bytes) {
            return ptr::null_mut();
        }
        // SAFETY: the caller's contract is the same.
        unsafe { System.realloc(start, layout, bytes) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        resize(layout.size(), 0);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(start, layout) }
    }
}

/// The most bytes that `call` holds at one time.
pub(crate) fn peak_bytes(call: impl FnOnce()) -> usize {
    let before = LIVE_BYTES.get();
    PEAK_BYTES.set(before);
    call();
    (PEAK_BYTES.get() - before) as usize
}

/// Runs `call` with only its first `allowed` large allocations succeeding. Returns its result, and
/// whether an allocation was refused.
pub(crate) fn allowing<T>(allowed: isize, call: impl FnOnce() -> T) -> (T, bool) {
    ALLOWED.set(allowed);
    let result = call();
    (result, ALLOWED.replace(isize::MAX) < 0)
}
