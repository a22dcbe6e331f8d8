//! Chooses the route of a transfer. `staged` sizes the host's part of it, and every threshold is in [`Tuning`].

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
    pub(super) fn vendor(&self) -> Engine {
        use Memory::{Device, Managed};
        let blocks = self.abilities.managed_copies_block
            && matches!(self.mode, Mode::Async | Mode::Buffered);
        if blocks && self.can_launch() {
            match (self.sides.src, self.sides.dst) {
                (Device(_), _) | (_, Device(_)) => {}
                (Managed, dst) => return self.kernel(dst.is_host().then_some(Side::Dst)),
                (_, Managed) => return self.kernel(Some(Side::Src)),
                _ => {}
            }
        }
        Engine::Copy { max_pitch: self.abilities.max_pitch }
    }

    pub(super) fn kernel(&self, remote: Option<Side>) -> Engine {
        let on_device =
            self.abilities.multiprocessors.saturating_mul(self.tuning.blocks_per_multiprocessor);
        let max_blocks = if remote.is_some() { self.tuning.link_blocks } else { on_device };
        if self.can_launch() { Engine::Kernel { max_blocks, remote } } else { self.vendor() }
    }
}

pub(super) struct Planner<'a> {
    pub(super) summary: &'a LayoutSummary,
    pub(super) situation: &'a Situation<'a>,
    pub(super) tuning: &'a Tuning,
}

impl Planner<'_> {
    pub(super) fn device_only(&self, engine: Engine) -> Plan {
        Plan {
            route: if let Engine::Kernel { .. } = engine { Route::Kernel } else { Route::Vendor },
            flow: Flow::DeviceOnly,
            start: Start::AtOnce,
            sync: SyncMethod::None,
            engine,
            bounces: false,
            waits_at_end: false,
            prefetch_bytes: 0,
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
            // A buffered upload reads its source ahead of the stream on purpose.
            _ if mode == Mode::Buffered => false,
            _ if self.situation.stream_is_idle => false,
            // The kernel goes on a stream of its own, where it can be left behind.
            (SyncMethod::Board { .. }, _) => true,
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

    pub(super) fn is_contiguous(&self) -> bool {
        let LayoutSummary { payload_bytes, block_bytes, src, dst, .. } = self.summary;
        block_bytes == payload_bytes && src.blocks == dst.blocks
    }

    /// Whether one of the vendor's copies, of `blocks` rows this wide, is the quickest way across
    /// the link.
    pub(super) fn suits_vendor(&self, blocks: usize, block_bytes: usize) -> bool {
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
        match (mode, sides.src, sides.dst) {
            (Mode::DeviceOnly, Memory::Pinned, Memory::Pinned) => {
                self.device_only(self.situation.kernel(Some(Side::Dst)))
            }
            // The source is read now and the destination written later, which takes a staged copy.
            (Mode::Buffered, ..) => self.staged(Side::Src),
            _ => self.on_host(),
        }
    }

    /// A transfer between the device and `memory`, which is on the `host` side.
    fn across_link(&self, host: Side, memory: Memory) -> Plan {
        let Self { summary, situation, .. } = *self;
        let (mode, blocks) = (situation.mode, summary.payload_bytes / divisor(summary.block_bytes));
        if memory == Memory::Pinned && mode != Mode::Buffered {
            // Without kernels, staging helps only if it leaves the copy engines fewer rows.
            let device = if host == Side::Src { summary.dst } else { summary.src };
            let no_better_way = !situation.can_launch() && device.blocks == blocks;
            if summary.one_copy && (no_better_way || self.suits_vendor(blocks, summary.block_bytes))
            {
                return self.device_only(situation.vendor());
            }
            if mode == Mode::DeviceOnly
                || (situation.can_launch() && self.suits_kernel_in_place(host))
            {
                return self.device_only(situation.kernel(Some(host)));
            }
        }
        let for_vendor = situation.abilities.copies_pageable && !situation.owned_source;
        if memory == Memory::Pageable && for_vendor && self.suits_vendors_staging(host) {
            return self.device_only(situation.vendor());
        }
        let staged = self.staged(host);
        // A fill sends its element once. Anything else is carried only if it needs a kernel anyway.
        let carried = situation.owned_source
            || (mode.caller_packs()
                && (staged.uses_kernels() || summary.distinct_bytes < summary.payload_bytes));
        if host == Side::Src
            && carried
            && situation.can_launch()
            && summary.distinct_bytes <= CARRIED_BYTES
        {
            return Plan { route: Route::Carried, ..self.device_only(situation.kernel(None)) };
        }
        self.streaming(host, &staged).unwrap_or(staged)
    }

    /// Whether the vendor's own handling of pageable memory keeps the mode's promise, and is as quick
    /// as a ring. Even the vendor's async call blocks, unless it can read the whole source at once.
    fn suits_vendors_staging(&self, host: Side) -> bool {
        let Self { summary, situation, tuning } = *self;
        let payload = summary.payload_bytes;
        if situation.mode != Mode::Blocking {
            return situation.mode == Mode::Buffered
                && self.is_contiguous()
                && payload <= situation.abilities.eager_upload_bytes
                && matches!(situation.sides.dst, Memory::Device(_));
        }
        let wide = summary.one_copy && summary.block_bytes >= tuning.vendor_block_bytes;
        let asleep = situation.workers_asleep;
        let short_bytes =
            if asleep { tuning.vendor_cold_upload_bytes } else { tuning.vendor_upload_bytes };
        let short_upload = host == Side::Src && payload <= short_bytes;
        let alone = match situation.workers {
            0 => payload >= tuning.vendor_alone_bytes,
            _ => asleep && (tuning.small_bytes..=tuning.vendor_cold_bytes).contains(&payload),
        };
        let aligned = summary.word_bytes >= tuning.device_word_bytes;
        // Such a device copies straight from the caller's pages, with no staging at all.
        let in_place = situation.abilities.host_page_tables;
        ((wide || self.is_contiguous()) && (short_upload || in_place)) || (wide && aligned && alone)
    }

    /// Whether a kernel should use pinned memory where it is, rather than wait for the host.
    fn suits_kernel_in_place(&self, host: Side) -> bool {
        let Self { summary, situation, tuning } = *self;
        let AccessPattern { blocks, block_bytes, footprint_bytes, .. } = summary.pattern(host);
        let threads = situation.workers + usize::from(situation.mode == Mode::Blocking);
        // A kernel that reads in place pulls the whole footprint across the link. Enough cores pack
        // it sooner than that, unless each block is a cache miss of its own.
        let far_apart = footprint_bytes / divisor(blocks) >= block_bytes + CACHE_LINE_BYTES;
        let whole_lines = host == Side::Src
            && summary.word_bytes >= tuning.in_place_word_bytes
            && (threads <= tuning.link_threads || far_apart);
        let few_cores =
            footprint_bytes / threads.max(1) >= blocks.saturating_mul(tuning.packet_bytes);
        // In place, each block takes a packet. In a large transfer, many cores pack narrow blocks faster
        // than the link carries those, unless the blocks are read and each is a cache miss of its own.
        // Writing such blocks in place about ties if they are whole lines, and takes up to 3 times as long
        // if they are not.
        let streams = threads > tuning.link_threads
            && summary.payload_bytes >= tuning.streaming.least_pinned_bytes
            && self.suits_streaming(host);
        if streams {
            let are_misses =
                block_bytes <= CACHE_LINE_BYTES && footprint_bytes > tuning.streaming.cached_bytes;
            return (host == Side::Src && are_misses && (whole_lines || few_cores))
                || block_bytes >= tuning.vendor_block_bytes;
        }
        whole_lines
            || block_bytes >= tuning.in_place_block_bytes
            || blocks <= tuning.in_place_blocks
            || few_cores
    }
}
