//! What an allocation from Wharf's own pool costs when the pool has many holes.

use wharf::{DeviceBuffer, Queue, QueueFlags, QueueOptions, Result};

use crate::in_rust;

const HOLES: usize = 500;

fn allocate(queue: &Queue, count: usize) -> Result<Vec<DeviceBuffer<u8>>> {
    // SAFETY: no buffer is read.
    (0..count).map(|_| unsafe { queue.pooled_async(256) }).collect()
}

#[test]
fn an_allocation_polls_one_event_however_many_holes_another_queue_has_yet_to_free() {
    in_rust(|queue, controls| {
        let options = QueueOptions::default().with_flags(QueueFlags::NON_BLOCKING);
        let other = queue.device().queue_with(&options)?;
        let (mut holes, mut kept) = (allocate(&other, 2 * HOLES)?, Vec::new());
        let mut freed = Vec::new();
        let (polls, _beyond) = controls.holding(|| -> Result<_> {
            while let Some((hole, neighbour)) = holes.pop().zip(holes.pop()) {
                freed.push(hole.as_ptr());
                kept.push(neighbour);
                // SAFETY: no work uses the buffer.
                unsafe { hole.free_in_order() };
            }
            let before = controls.calls("cuEventQuery");
            let beyond = allocate(queue, 10)?;
            assert!(beyond.iter().all(|buffer| !freed.contains(&buffer.as_ptr())));
            Ok((controls.calls("cuEventQuery") - before, beyond))
        })?;
        assert!(polls <= 10, "{polls} polls");

        // Once the other queue has reached the frees, the holes are filled from the lowest up. The
        // highest is left out, since it has merged with the rest of its chunk.
        other.wait()?;
        let refilled = allocate(queue, HOLES - 1)?;
        assert!(refilled.iter().map(DeviceBuffer::as_ptr).eq(freed[1..].iter().rev().copied()));
        Ok(())
    });
}
