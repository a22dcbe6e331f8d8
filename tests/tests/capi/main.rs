//! The C entry points, on the host back end and on the stand-in driver. The init count belongs to
//! the process, so each run has a process of its own.

mod arguments;
mod batches;
mod casts;
mod devices;
mod events;
mod heap;
mod kernels;
mod lifetime;
mod matrices;
mod memory;
mod parts;
mod pools;
mod program;
mod queues;
mod transfers;

use std::ffi::{CStr, c_char, c_void};
use std::mem;
use std::ptr::null_mut;
use std::sync::LazyLock;

use wharf_capi::*;
use wharf_tests::{Controls, Setting, Standin};

const NULL_QUEUE: wharf_queue_t = null_mut();

/// Three devices of the host back end, on a machine with no driver.
fn host() -> Standin {
    Standin::no_driver().env("WHARF_BACKEND", "host").env("WHARF_HOST_DEVICES", "3")
}

/// Three devices of the stand-in driver.
fn cuda() -> Standin {
    Standin::cuda().set(Setting::Devices(3))
}

/// Runs `body` on both back ends, before any init.
#[track_caller]
fn uninitialised(body: impl Fn()) {
    for machine in [host(), cuda()] {
        machine.run(|_| {
            body();
            Ok(())
        });
    }
}

/// Runs `body` on both back ends, between an init and a finalize.
#[track_caller]
fn everywhere(body: impl Fn()) {
    uninitialised(|| initialised(&body));
}

/// Runs `body` on the stand-in driver in the same way, and checks that it is left with nothing.
#[track_caller]
fn on_the_driver(body: impl FnOnce(&Controls)) {
    cuda().run(|controls| {
        initialised(|| body(controls));
        assert_eq!(controls.leaks(), []);
        Ok(())
    });
}

fn initialised(body: impl FnOnce()) {
    ok(wharf_init());
    body();
    ok(wharf_finalize());
}

fn text(string: *const c_char) -> String {
    assert!(!string.is_null());
    // SAFETY: the tests pass strings that Wharf has just given, and that end in NUL.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}

#[track_caller]
fn ok(status: wharf_status) {
    assert_eq!(status, WHARF_SUCCESS, "{}", text(wharf_last_error()));
}

#[track_caller]
fn fails(status: wharf_status, expected: wharf_status, words: &str) {
    let message = text(wharf_last_error());
    assert_eq!(status, expected, "{message}");
    assert!(message.contains(words), "{message}");
}

/// The one result of a call, which is a number or a pointer.
#[track_caller]
fn out<T: Copy>(call: impl FnOnce(Option<&mut T>) -> wharf_status) -> T {
    // SAFETY: the result is a number or a pointer, for which zeros are valid.
    let mut result = unsafe { mem::zeroed() };
    ok(call(Some(&mut result)));
    result
}

fn create_queue(
    device: i32,
    properties: &[i64],
    queue: Option<&mut wharf_queue_t>,
) -> wharf_status {
    // SAFETY: the list ends in 0, and lives until the call returns.
    unsafe { wharf_queue_create(device, [properties, &[0]].concat().as_ptr(), queue) }
}

#[track_caller]
fn queue_with(device: i32, flags: u64) -> wharf_queue_t {
    out(|queue| create_queue(device, &[WHARF_QUEUE_FLAGS, flags as i64], queue))
}

#[track_caller]
fn stream_of(queue: wharf_queue_t) -> *mut c_void {
    out(|stream| wharf_queue_get_stream(queue, stream))
}

/// A source of up to 16 MiB that outlives any transfer, and is no leak.
fn sevens(bytes: usize) -> &'static [u8] {
    static SEVENS: LazyLock<Vec<u8>> = LazyLock::new(|| vec![7; 1 << 24]);
    &SEVENS[..bytes]
}

/// Bytes on the current device.
struct OnDevice {
    start: *mut c_void,
    len: i64,
}

impl OnDevice {
    #[track_caller]
    fn new(bytes: &[u8]) -> Self {
        let (start, len) = (out(|ptr| wharf_malloc(ptr, bytes.len())), bytes.len() as i64);
        // SAFETY: both sides have `len` bytes, and the call blocks.
        ok(unsafe { wharf_set_vector(len, 1, bytes.as_ptr().cast(), 1, start, 1, NULL_QUEUE) });
        Self { start, len }
    }

    #[track_caller]
    fn read(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len as usize];
        let host = bytes.as_mut_ptr().cast();
        // SAFETY: both sides have `len` bytes, and the call blocks.
        ok(unsafe { wharf_get_vector(self.len, 1, self.start, 1, host, 1, NULL_QUEUE) });
        bytes
    }

    /// Enqueues an upload of as many bytes as it has.
    #[track_caller]
    fn write_async(&self, bytes: &'static [u8], queue: wharf_queue_t) {
        assert_eq!(bytes.len() as i64, self.len);
        let host = bytes.as_ptr().cast();
        // SAFETY: both sides have `len` bytes. The source lives for ever, and a free waits.
        ok(unsafe { wharf_set_vector_async(self.len, 1, host, 1, self.start, 1, queue) });
    }
}

impl Drop for OnDevice {
    fn drop(&mut self) {
        // SAFETY: the memory is this value's, and a free waits for its transfers.
        ok(unsafe { wharf_free(self.start) });
    }
}
