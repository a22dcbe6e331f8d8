//! How Wharf's use of the heap and of the driver grows with its input, and what it does when the
//! heap runs out. The stand-in driver is C, so the allocator here sees only Wharf's own allocations.

mod allocator;
mod exhaustion;
mod lists;
mod pools;

use std::ffi::c_void;

use wharf::{Backend, Config, Queue, Result, Wharf};
use wharf_capi::*;
use wharf_tests::{Controls, Standin};

/// Runs `body` with a queue whose device uses Wharf's own pool.
#[track_caller]
fn in_rust(body: impl FnOnce(&Queue, &Controls) -> Result<()>) {
    Standin::cuda().run(|controls| {
        let wharf = Wharf::private(&Config::new().with_backend(Backend::Cuda).without_pools())?;
        body(&wharf.device(0)?.queue()?, controls)
    });
}

/// Runs `body` with the C interface initialised, and with 16 MiB of device memory.
#[track_caller]
fn in_c(body: impl FnOnce(*mut c_void)) {
    Standin::cuda().run(|_| {
        let mut device = std::ptr::null_mut();
        assert_eq!([wharf_init(), wharf_malloc(Some(&mut device), 16 << 20)], [WHARF_SUCCESS; 2]);
        body(device);
        Ok(())
    });
}

/// A list of vectors of one to three words, each in 64 bytes of its own on both sides. Its sources
/// are in the first half of `device`, and its destinations in the second.
fn list(device: *mut c_void, count: usize, stride: i64) -> Vec<wharf_transfer> {
    let member = |index: usize| wharf_transfer {
        rank: 1,
        shape: [1 + index as i64 % 3; 8],
        elem_bytes: 4,
        src: device.wrapping_byte_add(64 * index),
        src_strides: [stride; 8],
        dst: device.wrapping_byte_add((16 << 20) - 64 * (index + 1)),
        dst_strides: [stride; 8],
    };
    (0..count).map(member).collect()
}
