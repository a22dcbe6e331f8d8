//! Chooses who converts, which decides the type that crosses the link.

use super::CastRequest;
use crate::layout::Side;
use crate::plan::{Mode, Situation};
use crate::platform::Memory;
use crate::sides::Sides;

/// Who converts a cast's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    /// The host, on the leg of its [own side](Self::host_side).
    Host,
    /// The cast kernel, on the leg of this side and on the device that has it.
    Device(Side),
}

impl Processor {
    /// The best choice if the device can run the cast kernel.
    pub fn choose(cast: &CastRequest, situation: &Situation<'_>) -> Self {
        let Situation { sides, mode, tuning, .. } = *situation;
        let Some(host) = Self::host_side(&sides) else {
            // In a relay the narrower type should pass through the ring, but an overflow flag is on
            // the destination's device.
            let early = cast.bytes(Side::Dst) < cast.bytes(Side::Src) && cast.overflowed.is_null();
            return Self::Device(if early { Side::Src } else { Side::Dst });
        };
        let memory = if host == Side::Src { sides.src } else { sides.dst };
        let (host_bytes, device_bytes) = (cast.bytes(host), cast.bytes(host.other()));
        let on_device = match mode {
            // The host has no part in a graph.
            Mode::DeviceOnly => true,
            _ if sides.src.is_host() && sides.dst.is_host() => false,
            // The host has converted this much before a kernel could start.
            _ if device_bytes < tuning.small_bytes => false,
            _ if host_bytes < device_bytes => true,
            // A kernel uses pinned memory in place. Enough threads narrow it sooner than that.
            Mode::Blocking | Mode::Async if memory == Memory::Pinned => {
                host_bytes == device_bytes || situation.workers < tuning.link_threads
            }
            _ => false,
        };
        if on_device { Self::Device(host.other()) } else { Self::Host }
    }

    /// The side on whose leg the host would convert, if it can touch either.
    pub const fn host_side(sides: &Sides) -> Option<Side> {
        match (sides.src.is_host(), sides.dst.is_host()) {
            (true, _) => Some(Side::Src),
            (_, true) => Some(Side::Dst),
            _ => None,
        }
    }
}

impl CastRequest {
    /// The sides as the planner must see them. Pinned memory that the device should not access in
    /// place counts as unknown.
    pub fn sides_to_plan(&self, situation: &Situation<'_>) -> Sides {
        let Situation { mut sides, mode, workers, tuning, .. } = *situation;
        let Some(host) = Processor::host_side(&sides) else { return sides };
        // A kernel moves single bytes across the link at under half its speed. With enough threads
        // and a bounce buffer, staging is quicker.
        let has_many_bytes = self.rule.bytes(host) == 1
            && workers >= tuning.link_threads
            && self.bytes(host) >= tuning.bounce_bytes[0];
        // A kernel writes an unaligned number one byte at a time. Across the link that reaches only
        // 1 GB/s, so staging is quicker even with one thread.
        let writes_unaligned = host == Side::Dst && !self.is_aligned(host);
        let outruns_kernel = mode != Mode::DeviceOnly && (has_many_bytes || writes_unaligned);
        let memory = if host == Side::Src { &mut sides.src } else { &mut sides.dst };
        if *memory == Memory::Pinned && (outruns_kernel || !self.is_by_device()) {
            *memory = Memory::Unknown;
        }
        sides
    }
}
