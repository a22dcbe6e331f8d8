//! Chooses who converts, which decides the type that crosses the link.

use super::CastRequest;
use crate::layout::Side;
use crate::plan::{Mode, Situation};
use crate::platform::Memory;
use crate::sides::Sides;

/// Who converts a cast's elements, and on the leg of which side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    /// The host, as it packs the source or unpacks the destination.
    Host(Side),
    /// The cast kernel, on the device that has this side.
    Device(Side),
}

impl Processor {
    /// The best choice if the device can run the cast kernel.
    pub fn choose(cast: &CastRequest, situation: &Situation<'_>) -> Self {
        let Situation { sides, mode, tuning, .. } = *situation;
        let (host, memory) = match (sides.src.is_host(), sides.dst.is_host()) {
            (true, _) => (Side::Src, sides.src),
            (_, true) => (Side::Dst, sides.dst),
            // In a relay the narrower type should pass through the ring, but an overflow flag is
            // on the destination's device.
            _ if cast.bytes(Side::Dst) < cast.bytes(Side::Src) && cast.overflowed.is_null() => {
                return Self::Device(Side::Src);
            }
            _ => return Self::Device(Side::Dst),
        };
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
        if on_device { Self::Device(host.other()) } else { Self::Host(host) }
    }

    /// The side that the host converts where no kernel can, and the sides as the planner must then
    /// see them. It is `None` if the host can touch neither side.
    ///
    /// Pinned memory on that side counts as unknown, so that the device never accesses it in place.
    pub fn on_host(sides: Sides) -> Option<(Side, Sides)> {
        let hidden = |memory| if memory == Memory::Pinned { Memory::Unknown } else { memory };
        match (sides.src.is_host(), sides.dst.is_host()) {
            (true, _) => Some((Side::Src, Sides { src: hidden(sides.src), ..sides })),
            (_, true) => Some((Side::Dst, Sides { dst: hidden(sides.dst), ..sides })),
            _ => None,
        }
    }
}
