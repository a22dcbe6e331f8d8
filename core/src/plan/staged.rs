//! Plans the transfers that pass through a ring or the host: their threads, pieces and slots.
//!
//! Each launch waits for a free multiprocessor, which on a busy device takes milliseconds. So no
//! plan here launches more than one kernel on a device in each lap of the ring.

use super::planner::Planner;
use super::schedule::Targets;
use super::{Flow, Mode, Plan, Route, Schedule, Situation, SyncMethod, Tuning};
use crate::layout::{AccessPattern, CACHE_LINE_BYTES, Engine, Side};
use crate::pack::Stores;
use crate::size::divisor;

impl Planner<'_> {
    /// A transfer whose `host` side is packed into the ring, or unpacked from it.
    pub(super) fn staged(&self, host: Side) -> Plan {
        let Self { summary, situation, tuning } = *self;
        let (payload, footprint) = (summary.payload_bytes, summary.pattern(host).footprint_bytes);
        let (flow, device) = match host {
            Side::Src => (Flow::Upload, summary.dst),
            Side::Dst => (Flow::Download, summary.src),
        };
        let at_once = (situation.mode, flow) == (Mode::Async, Flow::Upload)
            && situation.stream_is_idle
            && situation.suits_packing_at_once(summary);
        let (sync, workers) =
            if at_once { (SyncMethod::Events, 0) } else { self.host_work(footprint, true) };
        // The vendor's copies within host memory block, which a buffered upload must not.
        let within_host = situation.sides.src.is_host() && situation.sides.dst.is_host();
        let by_copies =
            (self.suits_copy_engines(device) && !within_host) || !situation.can_launch();
        let small =
            footprint < tuning.small_bytes && workers <= 1 && payload <= situation.ring_bytes;
        let bounces = !by_copies
            && !small
            && !within_host
            && situation.has_bounce_buffer
            && payload >= tuning.bounce_bytes[usize::from(flow == Flow::Download)];

        let (route, schedule) = if small {
            (Route::Small, Schedule::whole(payload))
        } else {
            let targets = if by_copies || bounces {
                let row_bytes = if by_copies && device.blocks > 1 { device.block_bytes } else { 0 };
                self.slot_targets(sync, footprint, row_bytes, workers)
            } else {
                let lap_bytes = payload.min(situation.ring_bytes);
                Targets::whole_ring(self.piece_bytes(footprint, lap_bytes, workers))
            };
            (Route::Staged, Schedule::new(payload, situation.ring_bytes, targets))
        };

        let engine = match (by_copies, bounces) {
            (true, _) => situation.vendor(),
            (_, true) => situation.kernel(None),
            _ => situation.kernel(Some(host)),
        };
        let read_by_kernel = !by_copies && !bounces;
        let cached = self.sparseness(footprint) >= tuning.cached_sparseness
            || (read_by_kernel && schedule.ring_bytes() <= tuning.cached_ring_bytes);
        let stores = match host {
            Side::Src if cached => Stores::Cached,
            Side::Src => self.stores(tuning.uncached_upload_bytes),
            Side::Dst => self.stores(tuning.uncached_download_bytes),
        };
        // A ring that is not pinned is freed with the call.
        let left_in_ring =
            (at_once || situation.mode == Mode::Buffered) && situation.ring_is_pinned;
        let waits_at_end = sync == SyncMethod::Events && flow == Flow::Upload && !left_in_ring;
        // Prefetching narrow blocks would take longer than the wait for the device.
        let prefetches = (flow, sync, workers, stores)
            == (Flow::Download, SyncMethod::Events, 0, Stores::Cached)
            && summary.dst.block_bytes >= CACHE_LINE_BYTES;
        let prefetch_bytes = if prefetches { payload.min(tuning.prefetch_bytes) } else { 0 };
        let plan = self.device_only(engine);
        Plan {
            route,
            flow,
            sync,
            bounces,
            waits_at_end,
            prefetch_bytes,
            schedule,
            stores,
            workers,
            ..plan
        }
    }

    /// The sizes for a transfer that the copy engines move slot by slot.
    fn slot_targets(
        &self,
        sync: SyncMethod,
        footprint_bytes: usize,
        row_bytes: usize,
        workers: usize,
    ) -> Targets {
        let tuning = self.tuning;
        let gap_bytes = match sync {
            SyncMethod::Flags => tuning.flag_gap_bytes,
            SyncMethod::Callbacks => tuning.callback_gap_bytes,
            _ => tuning.slot_gap_bytes,
        };
        // Sparse blocks take longer to pack, so the gap between two slots matters less.
        let gap_bytes = gap_bytes / self.sparseness(footprint_bytes).min(2);
        let slot_bytes = self.slot_bytes(gap_bytes);
        let least_bytes =
            (slot_bytes >> tuning.ramp).max(gap_bytes).min(self.summary.payload_bytes);
        let piece_bytes = self.piece_bytes(footprint_bytes, least_bytes, workers);
        let alignment_bytes = self.situation.abilities.alignment_bytes;
        Targets { piece_bytes, row_bytes, alignment_bytes, slot_bytes, least_bytes }
    }

    /// A transfer that the host does alone.
    pub(super) fn on_host(&self) -> Plan {
        let footprint = self.summary.src.footprint_bytes.max(self.summary.dst.footprint_bytes);
        let ((sync, workers), all) = (self.host_work(footprint, false), self.summary.payload_bytes);
        let targets = Targets::whole_ring(self.piece_bytes(footprint, all, workers));
        Plan {
            route: Route::Host,
            flow: Flow::HostOnly,
            sync,
            schedule: Schedule::new(all, isize::MAX as usize, targets),
            stores: self.stores(self.tuning.uncached_download_bytes),
            workers,
            ..self.device_only(self.situation.vendor())
        }
    }

    /// A transfer between two devices, by way of the ring.
    pub(super) fn relay(&self) -> Plan {
        let Self { summary, situation, tuning } = *self;
        let by_copies =
            self.suits_copy_engines(summary.src) && self.suits_copy_engines(summary.dst);
        let engine = if by_copies { situation.vendor() } else { situation.kernel(Some(Side::Src)) };
        let piece_bytes = tuning.max_piece_bytes.max(CACHE_LINE_BYTES);
        let slot_bytes = self.slot_bytes(tuning.flag_gap_bytes);
        let targets = match engine {
            Engine::Kernel { .. } => Targets::whole_ring(piece_bytes),
            Engine::Copy { .. } => {
                let row_bytes = summary.block_bytes;
                Targets {
                    row_bytes,
                    slot_bytes,
                    least_bytes: slot_bytes,
                    ..Targets::whole_ring(piece_bytes)
                }
            }
        };
        let schedule = Schedule::new(summary.payload_bytes, situation.ring_bytes, targets);
        Plan { route: Route::Relay, schedule, ..self.device_only(engine) }
    }

    /// Whether the copy engines move a side to or from a dense buffer about as well as a kernel.
    fn suits_copy_engines(&self, side: AccessPattern) -> bool {
        side.blocks == 1 || (side.one_copy && self.suits_vendor(side.blocks, side.block_bytes))
    }

    /// How the host's part of a transfer synchronises with the stream, and the workers that share it.
    fn host_work(&self, footprint_bytes: usize, staged: bool) -> (SyncMethod, usize) {
        let Situation { mode, abilities, ring_is_pinned, workers: available, .. } = *self.situation;
        let Tuning { wake_bytes, woken_thread_bytes, small_bytes, thread_bytes, .. } = *self.tuning;
        let (least_bytes, thread_bytes) = match self.situation.workers_asleep {
            true => (wake_bytes, woken_thread_bytes),
            false => (small_bytes, thread_bytes),
        };
        let threads = footprint_bytes / divisor(thread_bytes);
        // The thread that would otherwise work alone is the caller, or the driver's for a callback.
        let helpers = if footprint_bytes < least_bytes { 0 } else { threads.saturating_sub(1) };
        let workers = helpers.min(available);
        match mode {
            Mode::Blocking | Mode::Buffered => (SyncMethod::Events, workers),
            // The vendor's copies of a ring that is not pinned block anyway.
            _ if staged && !ring_is_pinned => (SyncMethod::Events, workers),
            _ if abilities.flags && ring_is_pinned && available > 0 => {
                (SyncMethod::Flags, threads.clamp(1, available))
            }
            _ => (SyncMethod::Callbacks, workers),
        }
    }

    /// The size of a piece that gives each thread a share of a slot of `slot_bytes`. It is at least
    /// a cache line, since a smaller piece could cut through an element of a cast.
    fn piece_bytes(&self, footprint_bytes: usize, slot_bytes: usize, workers: usize) -> usize {
        let threads = (workers + usize::from(self.situation.mode.caller_packs())).max(1);
        let sparseness = self.sparseness(footprint_bytes);
        let share = slot_bytes.div_ceil(threads);
        let pieces_each = share.div_ceil((self.tuning.max_piece_bytes / sparseness).max(1));
        share
            .div_ceil(divisor(pieces_each))
            .next_multiple_of(divisor(self.tuning.piece_grain_bytes))
            .max(CACHE_LINE_BYTES)
    }

    /// The bytes of cache that the host touches for each byte of the payload, at least 1.
    pub(super) fn sparseness(&self, footprint_bytes: usize) -> usize {
        (footprint_bytes / divisor(self.summary.payload_bytes)).max(1)
    }

    fn slot_bytes(&self, gap_bytes: usize) -> usize {
        let best = self.summary.payload_bytes.isqrt().saturating_mul(gap_bytes.isqrt());
        // A ring of four slots lets the faster side run ahead. But no slot shrinks for that to
        // where the gaps between slots would dominate.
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
