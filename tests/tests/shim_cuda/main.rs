//! The CUDA shim on the stand-in driver, with nothing of Wharf above it.

mod contexts;
mod images;
mod libraries;
mod memory;
mod starting;
mod streams;
mod strictness;
mod transfers;

use std::ptr::NonNull;

use wharf_core::kernel::Kernel;
use wharf_core::platform::{Heap, ImageKind, Memories, Modules, StreamOptions, Streams};
use wharf_core::{BoxCopy, Driver, Function, Result, Stream};
use wharf_cuda::Cuda;
use wharf_tests::{Controls, Standin, assert_fails};

/// Runs `body` with the shim open on a stand-in.
#[track_caller]
fn on(standin: Standin, body: impl FnOnce(&Cuda, &Controls) -> Result<()>) {
    standin.run(|controls| body(&Cuda::open()?, controls));
}

/// A stream that synchronises with the null stream. It lasts as long as the test's process.
fn new_stream(cuda: &Cuda, device: u32) -> Result<Stream> {
    cuda.create_stream(device, &StreamOptions::default())
}

/// One of Wharf's kernels. It stays loaded for as long as the test's process.
fn load_kernel(cuda: &Cuda, device: u32, kernel: Kernel) -> Result<Function> {
    let image = cuda.kernel_image(device, ImageKind::Portable)?.expect("the device runs kernels");
    // SAFETY: the image is the shim's own, and the module has just been loaded.
    unsafe { cuda.function(cuda.load(device, image)?, kernel.name()) }
}

/// An allocation of the driver's, which is freed with it.
struct Block<'a> {
    cuda: &'a Cuda,
    device: u32,
    heap: Heap,
    start: NonNull<u8>,
    len: usize,
}

impl<'a> Block<'a> {
    fn new(cuda: &'a Cuda, device: u32, heap: Heap, bytes: &[u8]) -> Result<Self> {
        let (start, len) = (cuda.allocate(device, heap, bytes.len())?, bytes.len());
        let block = Self { cuda, device, heap, start, len };
        // SAFETY: both have `len` bytes.
        unsafe { block.copy_now(bytes.as_ptr(), block.start()) }?;
        Ok(block)
    }

    fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    fn span(&self) -> std::ops::Range<usize> {
        self.start().addr()..self.start().addr() + self.len
    }

    /// The bytes, after the work of every stream that synchronises with the null stream.
    fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.len];
        // SAFETY: both have `len` bytes.
        unsafe { self.copy_now(self.start(), bytes.as_mut_ptr()) }?;
        Ok(bytes)
    }

    /// A copy of this whole block to the start of another.
    fn onto(&self, other: &Self) -> BoxCopy {
        assert!(self.len <= other.len);
        BoxCopy::row(self.start(), other.start(), self.len)
    }

    unsafe fn copy_now(&self, src: *const u8, dst: *mut u8) -> Result<()> {
        let stream = Stream::null(self.device);
        // SAFETY: the caller vouches for both sides, and the copy ends before this returns.
        unsafe {
            self.cuda.copy(stream, &BoxCopy::row(src, dst, self.len))?;
            self.cuda.wait_stream(stream)
        }
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and the stand-in aborts if a stream still needs it.
        unsafe { self.cuda.free(self.device, self.heap, self.start) }.expect("the block is freed");
    }
}
