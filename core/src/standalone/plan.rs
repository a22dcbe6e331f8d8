//! Chooses who moves the bytes of a transfer: the engine, the processor, or both by way of staging.

use core::ops::Range;
use core::{fmt, ptr};

use super::cache::lines_within;
use crate::layout::{Layout, Leg, Side, Strided};
use crate::pack::Stores;
use crate::plan::{self, Flow, Mode, Schedule, Situation};
use crate::platform::Memory;
use crate::sides::Sides;
use crate::{Abilities, BoxCopy, Request, Result, ensure, error};

/// The processor moves fewer bytes than this sooner than it could program the engine to. The figure
/// is reasoned, and was not measured.
const MIN_COPY_BYTES: usize = 32;

/// Who may access one side of a transfer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Processor,
    Engine,
    /// Such a side needs cache maintenance when the engine uses it.
    Both,
}

impl Access {
    /// The access to memory of the processor's.
    pub(super) const fn of_host(engine_may_use: bool) -> Self {
        if engine_may_use { Self::Both } else { Self::Processor }
    }
}

/// What a plan may use: an engine with valid limits, and the staging buffer.
#[derive(Clone, Copy)]
pub(super) struct Resources {
    pub(super) abilities: Abilities,
    /// The part of the buffer that is aligned for the engine and consists of whole cache lines.
    pub(super) staging: *mut [u8],
    /// Whether the processor works on one slot of the buffer before it waits for the other.
    pub(super) double_buffers: bool,
}

impl Resources {
    /// Checks the limits, and trims the buffer. Only an empty buffer may be left empty.
    pub(super) fn new(
        abilities: Abilities,
        buffer: &mut [u8],
        double_buffers: bool,
    ) -> Result<Self> {
        abilities.check()?;
        let (start, bytes) = (buffer.as_mut_ptr(), buffer.len());
        let unit = abilities.alignment_bytes.max(abilities.cache_line_bytes);
        let usable = lines_within(&addresses(buffer), unit);
        ensure!(bytes == 0 || !usable.is_empty(), else InvalidSize,
            "staging has {bytes} bytes, and no aligned block of {unit}";
            "it must hold a cache line, and a word of the engine's alignment");
        let staging = ptr::slice_from_raw_parts_mut(start.with_addr(usable.start), usable.len());
        Ok(Self { abilities, staging, double_buffers })
    }
}

/// The addresses of a slice's bytes.
pub(super) fn addresses<T>(slice: *const [T]) -> Range<usize> {
    slice.addr()..slice.addr() + slice.len() * size_of::<T>()
}

/// How a [`Channel`](crate::Channel) or a [`Stager`](crate::Stager) would do one transfer.
///
/// Making a plan, or listing its [`steps`](Self::steps), touches no memory and enqueues nothing.
///
/// **The route chosen is no promise.** Any release may take other steps for the same transfer. What
/// holds is that they write each byte of the destination once, and keep the driver's limits.
#[derive(Clone)]
pub struct Plan {
    pub(super) layout: Strided,
    pub(super) flow: Flow,
    pub(super) schedule: Schedule,
    pub(super) stores: Stores,
    pub(super) resources: Resources,
    /// The rows into which a run is folded if it is too wide for one, or 0.
    row_bytes: usize,
    /// The spans of the sides that the engine uses and the processor may cache. Others are empty.
    pub(super) cached_src: Range<usize>,
    pub(super) cached_dst: Range<usize>,
}

impl Plan {
    /// Gives the engine every side that it may access, if it can move the layout well. Otherwise
    /// the processor takes every side that it may access.
    pub(super) fn new(
        request: &Request,
        access: [Access; 2],
        resources: &Resources,
    ) -> Result<Self> {
        let engine_first = flow(access.map(|side| side != Access::Processor));
        let processor_first = flow(access.map(|side| side == Access::Engine));
        match Self::with_flow(request, engine_first, access, resources) {
            Ok(plan) if plan.has_long_copies() => Ok(plan),
            _ => Self::with_flow(request, processor_first, access, resources),
        }
    }

    /// Fails if the engine cannot do its part of this flow.
    fn with_flow(
        request: &Request,
        flow: Flow,
        [src, dst]: [Access; 2],
        resources: &Resources,
    ) -> Result<Self> {
        let Resources { abilities, staging, .. } = *resources;
        let Abilities { max_pitch, alignment_bytes, .. } = abilities;
        // The payload follows the engine's side, so that its copies are as long as they can be.
        let layout =
            Strided::new(request, if flow == Flow::Download { Side::Src } else { Side::Dst });
        let is_aligned = || layout.is_aligned(engine_leg(flow, staging.cast()), alignment_bytes);
        ensure!(flow == Flow::HostOnly || is_aligned(), else NotSupported,
            "the engine needs an alignment of {alignment_bytes} bytes";
            "it must divide the address, the strides and the contiguous runs of the device's side");
        let (schedule, stores) = match flow {
            Flow::DeviceOnly | Flow::HostOnly => {
                (Schedule::whole(request.payload_bytes), Stores::Cached)
            }
            _ if staging.is_empty() => return Err(error!(InvalidSize, "staging is empty")),
            // Slots are sized as for any device that has only copy engines.
            _ => {
                let (host, sides) = match flow {
                    Flow::Upload => (Side::Src, Sides::on(0, Memory::Pageable, Memory::Device(0))),
                    _ => (Side::Dst, Sides::on(0, Memory::Device(0), Memory::Pageable)),
                };
                let abilities = Abilities { max_pitch, alignment_bytes, ..Abilities::MINIMAL };
                let situation = Situation::new(sides, Mode::Blocking, abilities, staging.len());
                let staged = plan::Plan::staged(&layout.summary(max_pitch), &situation, host);
                (staged.schedule, staged.stores)
            }
        };
        let cached = |side, staged: Flow, span| {
            if side == Access::Both && (flow == staged || flow == Flow::DeviceOnly) {
                span
            } else {
                0..0
            }
        };
        let cached_src = cached(src, Flow::Download, request.src_span());
        let cached_dst = cached(dst, Flow::Upload, request.dst_span());
        let (resources, row_bytes) = (*resources, abilities.frame_row_bytes(request));
        Ok(Self { layout, flow, schedule, stores, resources, row_bytes, cached_src, cached_dst })
    }

    /// Whether the engine's copies are worth their setting up. A single copy always is.
    fn has_long_copies(&self) -> bool {
        let first_slot = self.schedule.bytes(self.schedule.slot_at(0));
        let first_copy = self.next_copy(self.resources.staging.cast(), first_slot);
        first_copy.bytes() >= MIN_COPY_BYTES.min(self.schedule.payload_bytes())
    }

    /// The copy that moves the start of a range of the payload, which is staged at `place`.
    pub(super) fn next_copy(&self, place: *mut u8, range: Range<usize>) -> BoxCopy {
        let abilities = &self.resources.abilities;
        let leg = engine_leg(self.flow, place);
        abilities.clip(self.layout.copy_step(leg, range, abilities.max_pitch), self.row_bytes)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.steps()).finish()
    }
}

/// The flow in which the engine accesses these sides, and the processor the others.
const fn flow(by_engine: [bool; 2]) -> Flow {
    match by_engine {
        [true, true] => Flow::DeviceOnly,
        [false, true] => Flow::Upload,
        [true, false] => Flow::Download,
        [false, false] => Flow::HostOnly,
    }
}

/// The engine's part of a flow, for a range of the payload that is staged at `place`.
const fn engine_leg(flow: Flow, place: *mut u8) -> Leg {
    match flow {
        Flow::Upload => Leg::Unpack(place),
        Flow::Download => Leg::Pack(place),
        Flow::DeviceOnly | Flow::HostOnly => Leg::Direct,
    }
}
