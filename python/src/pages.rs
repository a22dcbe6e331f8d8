//! Maps the pages of a new NumPy array on several threads, ahead of the transfer that fills it.
//!
//! A transfer's workers advance through a destination together, so they would all wait for the
//! system to clear the same huge page.

use std::num::NonZero;
use std::{ptr, thread};

use pyo3::prelude::*;
use wharf::raw::thread_builder;

use crate::operand::Operand;

/// glibc recycles blocks below this size, so their pages are usually mapped already.
const FRESH_BYTES: usize = 32 << 20;
const BYTES_PER_THREAD: usize = 4 << 20;
const MAX_THREADS: usize = 16;
const PAGE_BYTES: usize = 4096;

/// Overwrites one byte in each page of a dense array, if it is large enough for that to pay.
#[pyfunction]
pub fn touch_pages(py: Python<'_>, array: &Operand) {
    let bytes = array.shape.iter().product::<i64>() as usize * array.itemsize;
    if bytes < FRESH_BYTES {
        return;
    }
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let share = bytes.div_ceil(cores.min(MAX_THREADS).min(bytes / BYTES_PER_THREAD));
    let touch = |first: usize| {
        for offset in (first..bytes.min(first + share)).step_by(PAGE_BYTES) {
            // SAFETY: the byte is one of the array's, which nothing else has seen yet.
            unsafe {
                ptr::with_exposed_provenance_mut::<u8>(array.start + offset).write_volatile(0)
            };
        }
    };
    py.detach(|| {
        thread::scope(|scope| {
            for first in (share..bytes).step_by(share) {
                // If a thread cannot start, the transfer maps its pages.
                let _ = thread_builder("wharf-pages").spawn_scoped(scope, move || touch(first));
            }
            touch(0);
        });
    });
}
