//! Copies between two devices that cannot reach each other: one fills the ring, and the other
//! empties it. Events keep them in step, and the processor has no part.

use super::Executor;
use crate::layout::{Engine, Layout, Leg, Side, device_steps};
use crate::plan::{Plan, Staging};
use crate::{Event, Result};

impl Executor<'_> {
    /// Enqueues a relay from the feeder's device to this one. It follows this stream's earlier
    /// work, and this stream's later work follows it, unless there is an error.
    ///
    /// # Safety
    ///
    /// The plan is a relay for this layout, within the abilities of both devices. Both streams and
    /// both events are live, each event being of its own executor's device. The layout's memory and
    /// the schedule's bytes at `ring` stay valid and the relay's alone until both streams have
    /// passed it.
    pub unsafe fn run_relay(
        &self,
        emptied: Event,
        (feeder, filled): (&Executor<'_>, Event),
        layout: &dyn Layout,
        plan: &Plan,
        ring: *mut u8,
    ) -> Result<()> {
        let schedule = &plan.schedule;
        let feeding = match plan.engine {
            Engine::Kernel { max_blocks, .. } => {
                Engine::Kernel { max_blocks, remote: Some(Side::Dst) }
            }
            vendor => vendor,
        };
        for slot in schedule.slots() {
            let offset = schedule.ring_offset(slot.start);
            let place = Leg::Pack(ring.wrapping_add(offset));
            // SAFETY: the caller vouches for the streams, events and memory. The feeder starts each
            // lap of the ring once this stream is done with all before it, and this stream empties
            // a slot once the feeder has filled it.
            unsafe {
                if offset == 0 {
                    self.driver.record_event(self.stream, emptied)?;
                    feeder.driver.stream_wait_event(feeder.stream, emptied)?;
                }
                feeder.submit_all(device_steps(
                    layout,
                    place,
                    schedule.bytes(slot.clone()),
                    feeding,
                ))?;
                feeder.driver.record_event(feeder.stream, filled)?;
                self.driver.stream_wait_event(self.stream, filled)?;
                self.submit_all(plan.steps(layout, Staging::ring(ring), slot))?;
            }
        }
        Ok(())
    }
}
