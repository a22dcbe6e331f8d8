//! Heap allocations that return a memory error where the standard library would abort. Every
//! allocation whose size grows with the caller's input goes through here.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use wharf_core::{Error, Result, error};

/// The error for a failed allocation of at least `count` values of `T`.
pub(crate) fn out_of_memory<T>(count: usize) -> Error {
    error!(MemoryError, "the host has no {} bytes to spare", count.saturating_mul(size_of::<T>()))
}

/// Makes room for `additional` more values. A vector grows by at least a quarter, which keeps
/// pushes cheap and wastes less than doubling.
pub(crate) fn reserve<T>(vector: &mut Vec<T>, additional: usize) -> Result<()> {
    if vector.capacity() - vector.len() >= additional {
        return Ok(());
    }
    let additional = additional.max(vector.len() / 4);
    let reserved = vector.try_reserve_exact(additional);
    reserved.map_err(|_| out_of_memory::<T>(vector.len().saturating_add(additional)))
}

/// As [`Vec::with_capacity`].
pub(crate) fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    reserve(&mut vector, capacity).map(|()| vector)
}

/// As [`Iterator::collect`], for an iterator whose size hint is exact.
pub fn collect<T>(values: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = with_capacity(values.size_hint().0)?;
    vector.extend(values);
    Ok(vector)
}

/// As [`Iterator::collect`], for an iterator of results. Returns the first error.
pub fn try_collect<T>(mut values: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut vector = with_capacity(values.size_hint().0)?;
    values
        .try_for_each(|value| reserve(&mut vector, 1).and(value).map(|value| vector.push(value)))?;
    Ok(vector)
}

/// Aligned host memory.
#[derive(Debug)]
pub struct HeapBlock {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: the block owns its memory, and exposes only its address.
unsafe impl Send for HeapBlock {}
// SAFETY: as for `Send`.
unsafe impl Sync for HeapBlock {}

impl HeapBlock {
    /// A block that is not initialised. `alignment` must be a power of two.
    pub(crate) fn new(bytes: usize, alignment: usize) -> Result<Self> {
        Self::allocate(bytes, alignment, alloc::alloc)
    }

    /// A block of zeros.
    pub fn zeroed(bytes: usize, alignment: usize) -> Result<Self> {
        Self::allocate(bytes, alignment, alloc::alloc_zeroed)
    }

    fn allocate(bytes: usize, alignment: usize, how: unsafe fn(Layout) -> *mut u8) -> Result<Self> {
        let exhausted = || out_of_memory::<u8>(bytes);
        let layout = Layout::from_size_align(bytes.max(1), alignment).map_err(|_| exhausted())?;
        // SAFETY: the layout is never empty.
        Ok(Self { start: NonNull::new(unsafe { how(layout) }).ok_or_else(exhausted)?, layout })
    }

    /// The address of the first byte.
    pub const fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl Drop for HeapBlock {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}
