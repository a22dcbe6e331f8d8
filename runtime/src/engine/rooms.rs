//! The memory in which a lane's batches leave their tables for kernels, one after the other.

use wharf_core::Result;
use wharf_core::platform::Heap;

use super::{Allocation, Gpu};

/// Room for the tables of several thousand members, so that most programs allocate once.
const LEAST_BYTES: usize = 256 << 10;

/// Freeing waits for the whole device, so rooms that are outgrown stay until their lane goes. They
/// at least double, and so add up to less than the last.
#[derive(Default)]
pub(crate) struct Rooms(Vec<(Heap, Allocation)>);

impl Rooms {
    pub(crate) fn reserve(&mut self, gpu: &Gpu, heap: Heap, bytes: usize) -> Result<*mut u8> {
        let fitting = self.0.iter().rfind(|(kind, block)| *kind == heap && block.bytes() >= bytes);
        if let Some((_, block)) = fitting {
            return Ok(block.start());
        }
        let block = Allocation::new(gpu, heap, bytes.next_power_of_two().max(LEAST_BYTES))?;
        let start = block.start();
        self.0.push((heap, block));
        Ok(start)
    }
}
