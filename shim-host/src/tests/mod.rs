//! The host back end, driven as the runtime drives it.

mod memory;
mod order;
mod work;

use std::fmt::Debug;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

use wharf_core::platform::{Devices, Heap, Memories, StreamOptions, Streams};
use wharf_core::{Driver, Result, Status, Stream};

use super::Host;

const NULL: Stream = Stream::null(0);

/// Three devices, with what a test allocates on them.
struct Fixture {
    host: Host,
    blocks: Vec<(u32, Heap, NonNull<u8>)>,
    gates: Vec<Gate>,
}

/// Holds a stream until it is opened.
#[derive(Clone, Copy)]
struct Gate(*const AtomicU32);

impl Gate {
    fn open(self) {
        // SAFETY: the flag is in a block, which the fixture keeps until it has opened every gate.
        unsafe { &*self.0 }.store(1, Ordering::Release);
    }
}

impl Fixture {
    fn new() -> Self {
        Self { host: Host::new(3), blocks: Vec::new(), gates: Vec::new() }
    }

    /// An allocation that holds `bytes`.
    fn block(&mut self, device: u32, heap: Heap, bytes: &[u8]) -> *mut u8 {
        let start = self.allocate(device, heap, bytes.len()).unwrap();
        // SAFETY: the new allocation has that many bytes.
        unsafe { start.as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
        self.blocks.push((device, heap, start));
        start.as_ptr()
    }

    fn stream(&self, device: u32, non_blocking: bool) -> Stream {
        self.create_stream(device, &StreamOptions { non_blocking, ..Default::default() }).unwrap()
    }

    fn hold(&mut self, stream: Stream) -> Gate {
        let gate = Gate(self.block(0, Heap::Pinned, &[0; 4]).cast());
        // SAFETY: the stream is the test's, and the flag is in a pinned block of the fixture.
        unsafe { self.stream_wait_value(stream, &*gate.0, 1) }.unwrap();
        self.gates.push(gate);
        gate
    }
}

impl Deref for Fixture {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.gates.iter().for_each(|gate| gate.open());
        (0..self.device_count()).for_each(|device| self.wait_device(device).unwrap());
        for &(device, heap, start) in &self.blocks {
            // SAFETY: `block` allocated it just so, and every device is idle.
            unsafe { self.free(device, heap, start) }.unwrap();
        }
    }
}

fn read(start: *const u8, bytes: usize) -> Vec<u8> {
    // SAFETY: each test passes a block of its own that no stream is writing.
    unsafe { std::slice::from_raw_parts(start, bytes) }.to_vec()
}

#[track_caller]
fn assert_fails(result: Result<impl Debug>, status: Status, words: &str) {
    let error = result.unwrap_err();
    assert!(error.status() == status && error.to_string().contains(words), "{error:?}");
}

#[track_caller]
fn assert_faults(result: Result<impl Debug>, words: &str) {
    assert_fails(result, Status::DriverError, words);
}
