//! Scratch memory that a stream's successive transfers reuse, for batch tables and temporaries.

use wharf_core::Result;
use wharf_core::platform::Heap;

use super::{Allocation, Gpu};

/// Freeing waits for the whole device, so outgrown allocations are kept. Each allocation is at
/// least 1.5 times the size of the previous one from its heap, which bounds their total size.
#[derive(Default)]
pub(super) struct Scratch(Vec<Allocation>);

impl Scratch {
    /// Returns at least `bytes` from `heap`, or of pageable memory if `heap` is `None`.
    pub(super) fn reserve(
        &mut self,
        gpu: &Gpu,
        heap: Option<Heap>,
        bytes: usize,
    ) -> Result<*mut u8> {
        let bytes = match self.0.iter().rfind(|largest| largest.heap() == heap) {
            Some(largest) if largest.bytes() >= bytes => return Ok(largest.start()),
            Some(largest) => bytes.max(largest.bytes() + largest.bytes() / 2),
            None => bytes,
        };
        let allocation = Allocation::of_kind(gpu, heap, bytes)?;
        let start = allocation.start();
        self.0.push(allocation);
        Ok(start)
    }
}
