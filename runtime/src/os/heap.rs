//! Aligned host memory that is not zeroed, and whose lack is an error.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use wharf_core::{Result, error};

#[derive(Debug)]
pub(crate) struct HeapBlock {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: the block owns its memory, and offers nothing but its address.
unsafe impl Send for HeapBlock {}
// SAFETY: as for `Send`.
unsafe impl Sync for HeapBlock {}

impl HeapBlock {
    /// `alignment` must be a power of two.
    pub(crate) fn new(bytes: usize, alignment: usize) -> Result<Self> {
        let layout = Layout::from_size_align(bytes.max(1), alignment).ok();
        // SAFETY: the layout's size is above 0.
        let block = layout
            .and_then(|layout| Some((NonNull::new(unsafe { alloc::alloc(layout) })?, layout)));
        let (start, layout) =
            block.ok_or_else(|| error!(MemoryError, "the host has no {bytes} bytes to spare"))?;
        Ok(Self { start, layout })
    }

    pub(crate) const fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl Drop for HeapBlock {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}
