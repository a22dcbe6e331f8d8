//! A product on a host that runs out of memory gives an error, and does not abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use wharf::{Backend, Config, Status, Wharf};
use wharf_gateway::{Format, Gateway, Matrix, Monoid, Multiply, Product, Values};

/// Whatever grows with the matrix is at least this large, and nothing else is.
const LARGE_BYTES: usize = 32 << 10;
const ORDER: u32 = 300_000;

/// The large allocations that succeed before one fails. Below 0, none fails.
static GRANTS: AtomicIsize = AtomicIsize::new(-1);

struct Scarce;

#[global_allocator]
static HEAP: Scarce = Scarce;

// SAFETY: the system's allocator does the work, and any allocation may fail.
unsafe impl GlobalAlloc for Scarce {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= LARGE_BYTES && GRANTS.fetch_sub(1, Relaxed) == 0 {
            return ptr::null_mut();
        }
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}

#[test]
fn each_large_allocation_may_fail() {
    // The lists of tasks grow with the threads, and must stay below the large size.
    rayon::ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
    let gateway =
        Gateway::new(&Wharf::private(&Config::new().with_backend(Backend::Host)).unwrap());
    // The first column is full, and each of the others has its first row.
    let offsets = Vec::from_iter([0].into_iter().chain(ORDER..2 * ORDER));
    let indices = Vec::from_iter((0..ORDER).chain((1..ORDER).map(|_| 0)));
    let (shape, ones) = ((ORDER as usize, ORDER as usize), vec![1u64; indices.len()]);
    let a = Matrix::new(Format::ByColumn, shape, &offsets, &indices, Values::from(ones)).unwrap();
    let multiply = || gateway.masked_dot(&Product::new(&a, &a, &a), Monoid::Plus, Multiply::Times);
    let expected = multiply().unwrap().value;

    let mut errors = 0;
    for grants in 0.. {
        GRANTS.store(grants, Relaxed);
        let result = multiply();
        let refused = GRANTS.swap(-1, Relaxed) < 0;
        match result {
            Ok(c) => assert_eq!(
                (c.value.indices(), c.value.values()),
                (expected.indices(), expected.values())
            ),
            Err(error) => {
                assert_eq!((refused, error.status()), (true, Status::MemoryError));
                errors += 1;
            }
        }
        if !refused {
            break;
        }
    }
    assert!(errors > 0, "no allocation was refused");
}
