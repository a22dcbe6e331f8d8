//! Chooses the route of a transfer. Every threshold that it uses is in [`Tuning`].

use super::schedule::Targets;
use super::{Flow, Mode, Plan, Route, Schedule, Situation, Start, SyncMethod, Tuning};
use crate::Overlap;
use crate::execute::Flags;
use crate::kernel::CARRIED_BYTES;
use crate::layout::{AccessPattern, CACHE_LINE_BYTES, Engine, LayoutSummary, Side};
use crate::pack::Stores;
use crate::platform::{Heap, Memory};
use crate::sides::Sides;
use crate::size::divisor;

pub(super) fn choose(summary: &LayoutSummary, situation: &Situation<'_>) -> Plan {
    let planner = Planner { summary, situation, tuning: situation.tuning };
    let Sides { src, dst, feeder, .. } = situation.sides;
    let mut plan = match (situation.overlap, src.is_host(), dst.is_host()) {
        (Overlap::Identical, ..) => return planner.without_steps(Route::Nothing),
        (Overlap::Possible, ..) => return planner.without_steps(Route::Temporary),
        // Without a pinned ring, the vendor's copies between devices are the only way.
        (_, false, false) if feeder.is_some() && situation.ring_is_pinned => planner.relay(),
        (_, false, false) => planner.within_device(),
        (_, true, false) => planner.across_link(Side::Src, src),
        (_, false, true) => planner.across_link(Side::Dst, dst),
        (_, true, true) => planner.within_host(),
    };
    // The vendor's copies cannot exchange elements.
    if situation.overlap == Overlap::Transposed && plan.route == Route::Vendor {
        return planner.without_steps(Route::Temporary);
    }
    if plan.sync == SyncMethod::Flags && plan.schedule.pieces() > Flags::MAX_PIECES {
        plan.sync = SyncMethod::Callbacks;
    }
    plan.start = planner.start(&plan);
    // A relay's two devices both reach pinned memory, and a graph's table is written during the call.
    let in_pinned = plan.route == Route::Relay || situation.mode == Mode::DeviceOnly;
    plan.table = (situation.has_table && plan.uses_kernels()).then_some(if in_pinned {
        Heap::Pinned
    } else {
        Heap::Device
    });
    plan
}

impl Situation<'_> {
    /// The vendor's copies, or a kernel where those would make an async call wait.
    fn vendor(&self) -> Engine {
        use Memory::{Device, Managed};
        let blocks = self.abilities.managed_copies_block && self.mode == Mode::Async;
        if blocks && self.abilities.kernels {
            match (self.sides.src, self.sides.dst) {
                (Device(_), _) | (_, Device(_)) => {}
                (Managed, dst) => return self.kernel(dst.is_host().then_some(Side::Dst)),
                (_, Managed) => return self.kernel(Some(Side::Src)),
                _ => {}
            }
        }
        Engine::Copy { max_pitch: self.abilities.max_pitch }
    }

    fn kernel(&self, remote: Option<Side>) -> Engine {
        let on_device =
            self.abilities.multiprocessors.saturating_mul(self.tuning.blocks_per_multiprocessor);
        let max_blocks = if remote.is_some() { self.tuning.link_blocks } else { on_device };
        if self.can_launch() { Engine::Kernel { max_blocks, remote } } else { self.vendor() }
    }
}

struct Planner<'a> {
    summary: &'a LayoutSummary,
    situation: &'a Situation<'a>,
    tuning: &'a Tuning,
}

impl Planner<'_> {
    fn device_only(&self, engine: Engine) -> Plan {
        Plan {
            route: if let Engine::Kernel { .. } = engine { Route::Kernel } else { Route::Vendor },
            flow: Flow::DeviceOnly,
            start: Start::AtOnce,
            sync: SyncMethod::None,
            engine,
            table: None,
            schedule: Schedule::whole(self.summary.payload_bytes),
            stores: Stores::Cached,
            workers: 0,
        }
    }

    fn without_steps(&self, route: Route) -> Plan {
        let on_host = self.situation.sides.dst.is_host();
        let flow = if on_host { Flow::HostOnly } else { Flow::DeviceOnly };
        Plan { route, flow, ..self.device_only(self.situation.vendor()) }
    }

    fn start(&self, plan: &Plan) -> Start {
        let Situation { sides, owned_source, mode, abilities, .. } = *self.situation;
        let touches_during_call = match (plan.sync, plan.flow) {
            (SyncMethod::Events, Flow::HostOnly) => true,
            (SyncMethod::Events, Flow::Upload) => !owned_source,
            // The vendor's copy of pageable memory would spin for as long as the stream is busy.
            (SyncMethod::None, _) if !owned_source => {
                plan.route == Route::Carried || [sides.src, sides.dst].contains(&Memory::Pageable)
            }
            _ => false,
        };
        let is_read_eagerly = (plan.route, sides.src) == (Route::Vendor, Memory::Pinned)
            && self.summary.block_bytes <= abilities.eager_upload_bytes
            && (self.is_contiguous() || !self.summary.one_copy)
            && mode != Mode::DeviceOnly;
        match (touches_during_call, is_read_eagerly) {
            (true, _) => Start::AfterWait,
            (_, true) => Start::AfterBarrier,
            _ => Start::AtOnce,
        }
    }

    /// How the host's part of a transfer synchronises with the stream, and the workers that share it.
    fn host_work(&self, footprint_bytes: usize, staged: bool) -> (SyncMethod, usize) {
        let Situation { mode, abilities, ring_is_pinned, workers: available, .. } = *self.situation;
        let threads = match footprint_bytes < self.tuning.small_bytes {
            true => 1,
            false => footprint_bytes / divisor(self.tuning.thread_bytes),
        };
        let workers = threads.saturating_sub(1).min(available);
        match mode {
            Mode::Blocking => (SyncMethod::Events, workers),
            // The vendor's copies of a ring that is not pinned block anyway.
            _ if staged && !ring_is_pinned => (SyncMethod::Events, workers),
            _ if abilities.flags && ring_is_pinned && available > 0 => {
                (SyncMethod::Flags, workers.max(1))
            }
            _ => (SyncMethod::Callbacks, workers),
        }
    }

    fn is_contiguous(&self) -> bool {
        self.summary.block_bytes == self.summary.payload_bytes
    }

    /// Whether one of the vendor's copies, of `blocks` rows this wide, is the quickest way across
    /// the link.
    fn suits_vendor(&self, blocks: usize, block_bytes: usize) -> bool {
        block_bytes >= self.tuning.vendor_block_bytes || blocks <= self.tuning.vendor_rows
    }

    fn within_device(&self) -> Plan {
        let LayoutSummary { block_bytes, word_bytes, one_copy, .. } = *self.summary;
        let ragged = block_bytes >= self.tuning.vendor_block_bytes
            && word_bytes < self.tuning.device_word_bytes;
        let vendor = self.is_contiguous() || (one_copy && ragged);
        self.device_only(if vendor { self.situation.vendor() } else { self.situation.kernel(None) })
    }

    fn within_host(&self) -> Plan {
        let Situation { sides, mode, .. } = *self.situation;
        if mode == Mode::DeviceOnly && (sides.src, sides.dst) == (Memory::Pinned, Memory::Pinned) {
            return self.device_only(self.situation.kernel(Some(Side::Dst)));
        }
        let footprint = self.summary.src.footprint_bytes.max(self.summary.dst.footprint_bytes);
        let ((sync, workers), all) = (self.host_work(footprint, false), self.summary.payload_bytes);
        let piece_bytes = self.piece_bytes(footprint, all, workers);
        let targets = Targets { piece_bytes, slot_bytes: all, least_bytes: all };
        Plan {
            route: Route::Host,
            flow: Flow::HostOnly,
            sync,
            schedule: Schedule::new(self.summary.payload_bytes, isize::MAX as usize, targets),
            stores: self.stores(self.tuning.streaming_download_bytes),
            workers,
            ..self.device_only(self.situation.vendor())
        }
    }

    fn relay(&self) -> Plan {
        let (payload, ring) = (self.summary.payload_bytes, self.situation.ring_bytes);
        let slot_bytes = self.slot_bytes(self.tuning.flag_gap_bytes);
        let targets = Targets {
            piece_bytes: self.tuning.max_piece_bytes,
            slot_bytes,
            least_bytes: slot_bytes,
        };
        let engine = if self.is_contiguous() {
            self.situation.vendor()
        } else {
            self.situation.kernel(Some(Side::Src))
        };
        Plan {
            route: Route::Relay,
            schedule: Schedule::new(payload, ring, targets),
            ..self.device_only(engine)
        }
    }

    /// A transfer between the device and `memory`, which is on the `host` side.
    fn across_link(&self, host: Side, memory: Memory) -> Plan {
        let Self { summary, situation, .. } = *self;
        let blocking = situation.mode == Mode::Blocking;
        let device_only = situation.mode == Mode::DeviceOnly;

        if memory == Memory::Pinned {
            let blocks = summary.payload_bytes / divisor(summary.block_bytes);
            if summary.one_copy && self.suits_vendor(blocks, summary.block_bytes) {
                return self.device_only(situation.vendor());
            }
            if device_only || (situation.can_launch() && self.suits_kernel_in_place(host)) {
                return self.device_only(situation.kernel(Some(host)));
            }
        }
        // The vendor's copies of pageable memory block, whatever their names say.
        let for_vendor = blocking && situation.abilities.copies_pageable && !situation.owned_source;
        if memory == Memory::Pageable && for_vendor && self.suits_vendors_staging(host) {
            return self.device_only(situation.vendor());
        }
        let staged = self.staged(host);
        // A fill sends its element once. Anything else is carried only if it needs a kernel anyway.
        let carried = situation.owned_source
            || (blocking
                && (staged.uses_kernels() || summary.distinct_bytes < summary.payload_bytes));
        if host == Side::Src
            && carried
            && situation.can_launch()
            && summary.distinct_bytes <= CARRIED_BYTES
        {
            return Plan { route: Route::Carried, ..self.device_only(situation.kernel(None)) };
        }
        staged
    }

    /// Whether the vendor's own staging of pageable memory, by one thread, is as quick as a ring.
    fn suits_vendors_staging(&self, host: Side) -> bool {
        let Self { summary, situation, tuning } = *self;
        let wide = summary.one_copy && summary.block_bytes >= tuning.vendor_block_bytes;
        let short_upload = host == Side::Src
            && summary.payload_bytes <= tuning.vendor_upload_bytes
            && (wide || self.is_contiguous());
        let long_and_alone = situation.workers == 0
            && summary.payload_bytes >= tuning.vendor_alone_bytes
            && wide
            && summary.word_bytes >= tuning.device_word_bytes;
        short_upload || long_and_alone
    }

    /// Whether a kernel should use pinned memory where it is, rather than wait for the processor.
    fn suits_kernel_in_place(&self, host: Side) -> bool {
        let Self { summary, situation, tuning } = *self;
        let AccessPattern { blocks, block_bytes, footprint_bytes, .. } = summary.pattern(host);
        let threads = situation.workers + usize::from(situation.mode == Mode::Blocking);
        // The link then carries the whole footprint, which enough cores get through sooner, unless
        // each block is a miss of its own.
        let far_apart = footprint_bytes / divisor(blocks) >= block_bytes + CACHE_LINE_BYTES;
        let whole_lines = host == Side::Src
            && summary.word_bytes >= tuning.in_place_word_bytes
            && (threads <= tuning.link_threads || far_apart);
        whole_lines
            || block_bytes >= tuning.in_place_block_bytes
            || blocks <= tuning.in_place_blocks
            || footprint_bytes / threads.max(1) >= blocks.saturating_mul(tuning.packet_bytes)
    }

    fn staged(&self, host: Side) -> Plan {
        let Self { summary, situation, tuning } = *self;
        let payload = summary.payload_bytes;
        let (flow, device) = match host {
            Side::Src => (Flow::Upload, summary.dst),
            Side::Dst => (Flow::Download, summary.src),
        };
        let footprint = summary.pattern(host).footprint_bytes;
        let (sync, workers) = self.host_work(footprint, true);
        let (route, schedule) = if footprint < tuning.small_bytes && payload <= situation.ring_bytes
        {
            (Route::Small, Schedule::whole(payload))
        } else {
            let gap_bytes = match sync {
                SyncMethod::Flags => tuning.flag_gap_bytes,
                SyncMethod::Callbacks => tuning.callback_gap_bytes,
                _ => tuning.slot_gap_bytes,
            };
            // Sparse blocks take longer to pack, which makes a gap cheaper beside a slot.
            let gap_bytes = gap_bytes / self.sparseness(footprint).min(2);
            let slot_bytes = self.slot_bytes(gap_bytes);
            let least_bytes = (slot_bytes >> tuning.ramp).max(gap_bytes).min(payload);
            let piece_bytes = self.piece_bytes(footprint, least_bytes, workers);
            let targets = Targets { piece_bytes, slot_bytes, least_bytes };
            (Route::Staged, Schedule::new(payload, situation.ring_bytes, targets))
        };
        let vendor = device.blocks == 1
            || (device.one_copy
                && schedule.is_one_slot()
                && self.suits_vendor(device.blocks, device.block_bytes));
        let engine = if vendor { situation.vendor() } else { situation.kernel(Some(host)) };
        let cached = self.sparseness(footprint) >= tuning.cached_sparseness
            || (!vendor && schedule.ring_bytes() <= tuning.cached_ring_bytes);
        let stores = match host {
            Side::Src if cached => Stores::Cached,
            Side::Src => self.stores(tuning.streaming_upload_bytes),
            Side::Dst => self.stores(tuning.streaming_download_bytes),
        };
        Plan { route, flow, sync, schedule, stores, workers, ..self.device_only(engine) }
    }

    /// The size of a piece that gives each thread a share of a slot of `slot_bytes`.
    fn piece_bytes(&self, footprint_bytes: usize, slot_bytes: usize, workers: usize) -> usize {
        let threads = (workers + usize::from(self.situation.mode == Mode::Blocking)).max(1);
        let sparseness = self.sparseness(footprint_bytes);
        let share = slot_bytes.div_ceil(threads);
        let pieces_each = share.div_ceil((self.tuning.max_piece_bytes / sparseness).max(1));
        share
            .div_ceil(divisor(pieces_each))
            .next_multiple_of(divisor(self.tuning.piece_grain_bytes))
    }

    /// The bytes of cache that the host touches for each byte of the payload, at least 1.
    fn sparseness(&self, footprint_bytes: usize) -> usize {
        (footprint_bytes / divisor(self.summary.payload_bytes)).max(1)
    }

    fn slot_bytes(&self, gap_bytes: usize) -> usize {
        let best = self.summary.payload_bytes.isqrt().saturating_mul(gap_bytes.isqrt());
        // Four slots let the faster side run ahead, unless that would make their gaps too dear.
        best.min((self.situation.ring_bytes / 4).max(gap_bytes.saturating_mul(4)))
    }

    fn stores(&self, streaming_bytes: usize) -> Stores {
        if self.summary.payload_bytes >= streaming_bytes {
            Stores::Streaming
        } else {
            Stores::Cached
        }
    }
}
