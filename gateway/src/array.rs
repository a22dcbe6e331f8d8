//! The bytes of a matrix's arrays, which are borrowed or owned on the host and may have device
//! copies.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::slice;
use std::sync::Arc;

use wharf::raw::{HeapBlock, error};
use wharf::{Device, DeviceBuffer, Error, Queue, Result};

use crate::types::{Element, MAX_ALIGNMENT};

#[cold]
fn out_of_memory(count: usize, bytes: usize) -> Error {
    error!(MemoryError, "the host has no room for {count} elements of {bytes} bytes")
}

/// Reserves capacity for `len` elements in total. It returns an error where `Vec` would abort.
pub(crate) fn reserve<T>(list: &mut Vec<T>, len: usize) -> Result<()> {
    list.try_reserve(len.saturating_sub(list.len())).map_err(|_| out_of_memory(len, size_of::<T>()))
}

/// Extends a list to at least `len` elements. It returns an error where `Vec` would abort.
#[inline]
pub(crate) fn grow<T: Clone + Default>(list: &mut Vec<T>, len: usize) -> Result<()> {
    if list.len() < len {
        reserve(list, len)?;
        list.resize(len, T::default());
    }
    Ok(())
}

/// Zero-initialised bytes that are aligned for any element.
pub(crate) struct AlignedBytes {
    block: HeapBlock,
    len: usize,
}

impl AlignedBytes {
    /// Allocates `count` elements of `bytes` bytes each.
    pub(crate) fn new(count: usize, bytes: usize) -> Result<Self> {
        let len = count.saturating_mul(bytes);
        let block =
            HeapBlock::zeroed(len, MAX_ALIGNMENT).map_err(|_| out_of_memory(count, bytes))?;
        let buffer = Self { block, len };
        buffer.prefer_huge_pages();
        Ok(buffer)
    }

    /// With small pages, the page faults of a large result take longer than its kernels.
    fn prefer_huge_pages(&self) {
        const HUGE_PAGE: usize = 2 << 20;
        let start = self.block.start();
        let skipped = start.align_offset(HUGE_PAGE);
        let whole = self.len.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if whole > 0 {
            // SAFETY: the range is within the allocation, and the advice does not change its
            // contents. If the kernel refuses the advice, the pages just stay small.
            unsafe {
                libc::madvise(start.add(skipped).as_ptr().cast(), whole, libc::MADV_HUGEPAGE)
            };
        }
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are allocated and initialised, and are borrowed with `self`.
        unsafe { slice::from_raw_parts(self.block.start().as_ptr(), self.len) }
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.block.start().as_ptr(), self.len) }
    }
}

/// A `Vec`, seen as its bytes.
struct Elements<T>(Vec<T>);

impl<T: Element> Deref for Elements<T> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

#[derive(Clone)]
enum Host<'a> {
    Borrowed(&'a [u8]),
    Owned(Arc<dyn Deref<Target = [u8]> + Send + Sync>),
}

/// Immutable bytes, so device copies cannot go stale. Clones share the bytes and the copies.
#[derive(Clone)]
pub(crate) struct Array<'a> {
    host: Host<'a>,
    kept: Vec<Arc<DeviceBuffer<u8>>>,
}

impl<'a> Array<'a> {
    pub(crate) fn new<T: Element>(elements: Cow<'a, [T]>) -> Self {
        let host = match elements {
            Cow::Borrowed(slice) => Host::Borrowed(bytemuck::cast_slice(slice)),
            Cow::Owned(vec) => Host::Owned(Arc::new(Elements(vec))),
        };
        Self { host, kept: Vec::new() }
    }

    /// Whether both arrays are the same range of host memory.
    pub(crate) fn same_memory(&self, other: &Array<'_>) -> bool {
        ptr::eq::<[u8]>(&**self, &**other)
    }

    pub(crate) fn kept_on(&self, device: &Device) -> Option<&Arc<DeviceBuffer<u8>>> {
        self.kept.iter().find(|copy| copy.device() == device)
    }

    pub(crate) fn keep(&mut self, queue: &Queue) -> Result<()> {
        if self.kept_on(queue.device()).is_none() {
            self.kept.push(Arc::new(queue.upload(&**self)?));
        }
        Ok(())
    }

    pub(crate) fn evict(&mut self) {
        self.kept.clear();
    }
}

impl From<AlignedBytes> for Array<'_> {
    fn from(buffer: AlignedBytes) -> Self {
        Self { host: Host::Owned(Arc::new(buffer)), kept: Vec::new() }
    }
}

impl Deref for Array<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.host {
            Host::Borrowed(bytes) => bytes,
            Host::Owned(owner) => owner,
        }
    }
}
