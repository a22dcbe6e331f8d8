//! Memory that a stream's transfers use one after the other: for a batch's table, or a temporary.

use wharf_core::Result;
use wharf_core::platform::Heap;

use super::{Allocation, Gpu};

/// Freeing waits for the whole device, so an allocation that is outgrown is kept. Each is half as
/// large again as the last, which bounds their sum.
#[derive(Default)]
pub(super) struct Scratch(Vec<Allocation>);

impl Scratch {
    /// At least `bytes` from a heap, or of pageable memory if there is none.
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
