//! Plans the transfers in which one kernel moves the whole payload while the threads pack or unpack it.

use super::planner::Planner;
use super::schedule::Targets;
use super::{Flow, Mode, Plan, Route, Schedule, SyncMethod};
use crate::execute::Board;
use crate::kernel::{Kernel, PIECE_BYTES, Parameter, Streaming, Walk};
use crate::layout::{CACHE_LINE_BYTES, Engine, Layout, Leg, Side, Step};
use crate::pack::Stores;

/// The kernel numbers its words in 31 bits.
const MAX_BYTES: usize = i32::MAX as usize;

impl Planner<'_> {
    /// Whether the transfer may be streamed, and is large enough for that to pay.
    pub(super) fn suits_streaming(&self, host: Side) -> bool {
        let Self { summary, situation, .. } = *self;
        let tuning = &self.tuning.streaming;
        let least_bytes =
            if situation.workers_asleep { tuning.least_cold_bytes } else { tuning.least_bytes };
        let least_work = if host == Side::Dst { tuning.least_download_bytes } else { 0 };
        let most_work = tuning.most_footprint_bytes.min(MAX_BYTES);
        // Only a caller that stays can cancel a launch, and threads that take page faults would
        // hold up the short ring.
        (situation.can_stream && situation.can_launch() && situation.mode == Mode::Blocking)
            && summary.payload_bytes >= least_bytes
            && (least_work..=most_work).contains(&summary.pattern(host).footprint_bytes)
            && situation.ring_bytes >= CACHE_LINE_BYTES
            && !situation.dst_is_untouched
    }

    /// The streaming plan that beats a `staged` one, if there is any.
    pub(super) fn streaming(&self, host: Side, staged: &Plan) -> Option<Plan> {
        let Self { summary, situation, .. } = *self;
        let (tuning, uploads) = (&self.tuning.streaming, host == Side::Src);
        let (payload, on_host) = (summary.payload_bytes, summary.pattern(host));
        // A copy starts sooner than a kernel, so it is quicker for an upload that takes little packing.
        // The copy engines also keep the link full in a download that is wide on both sides.
        let copies_suffice = !staged.uses_kernels()
            && match uploads {
                true => on_host.footprint_bytes < tuning.least_copied_bytes,
                false => on_host.block_bytes >= self.tuning.vendor_block_bytes,
            };
        // A lone thread is slower than the link, and the kernel would only wait for it.
        if staged.workers == 0 || copies_suffice || !self.suits_streaming(host) {
            return None;
        }

        let (threads, way) = (staged.workers + 1, usize::from(!uploads));
        let blocks = tuning.blocks[usize::from(summary.word_bytes < tuning.narrow_word_bytes)];
        // All blocks must run at once.
        let blocks = blocks.min(situation.abilities.multiprocessors);
        let for_blocks = if uploads { 0 } else { blocks as usize * tuning.pieces_per_block };
        let pieces = for_blocks.max(threads * tuning.pieces_per_thread);
        let ring_bytes = situation.ring_bytes.min(tuning.ring_bytes[way]);
        let work_bytes = self.tuning.max_piece_bytes / self.sparseness(on_host.footprint_bytes);
        let share = (payload / pieces).max(tuning.least_piece_bytes[way]);
        let piece_bytes =
            share.min(work_bytes).min(ring_bytes).clamp(CACHE_LINE_BYTES, PIECE_BYTES);
        let piece_bytes = 1 << piece_bytes.ilog2();
        // With a multiple of the threads, each slot stays in one core's cache.
        let slots = (ring_bytes / piece_bytes).min(Board::MAX_SLOTS);
        let slots = if slots > threads { slots - slots % threads } else { slots };
        let schedule =
            Schedule::new(payload, slots * piece_bytes, Targets::whole_ring(piece_bytes));

        // One block reports in while the others take the first pieces.
        let max_blocks = blocks.min(schedule.pieces() as u32 + 1);
        let polls = (on_host.footprint_bytes / tuning.poll_bytes) as u32;
        Some(Plan {
            route: Route::Streaming,
            sync: SyncMethod::Board { polls: polls.saturating_add(tuning.least_polls) },
            engine: Engine::Kernel { max_blocks, remote: Some(host) },
            bounces: false,
            schedule,
            stores: if uploads { Stores::Cached } else { staged.stores },
            ..*staged
        })
    }
}

impl Plan {
    /// The launch of a streaming plan, with the address of its board and its number there. It is
    /// `None` for any other plan, and for a layout that is not a plain grid.
    pub fn streaming_step<L: Layout + ?Sized>(
        &self,
        layout: &L,
        ring: *mut u8,
        board: usize,
        number: u32,
    ) -> Option<Step> {
        let (schedule, uploads) = (&self.schedule, self.flow == Flow::Upload);
        let (SyncMethod::Board { polls }, Engine::Kernel { max_blocks, .. }) =
            (self.sync, self.engine)
        else {
            return None;
        };
        let leg = if uploads { Leg::Unpack(ring) } else { Leg::Pack(ring) };
        let Step::Launch { kernel, parameter: Parameter::Grid(arguments), .. } =
            layout.device_step(leg, 0..schedule.payload_bytes(), self.engine)
        else {
            return None;
        };
        let streaming = Streaming {
            arguments,
            board: board as u64,
            number,
            pieces: schedule.pieces() as u32,
            piece_bytes: schedule.piece_bytes() as u32,
            slots: schedule.window() as u32,
            most_polls: polls,
            uploads: uploads.into(),
        };
        Some(Step::Launch {
            kernel: Kernel::new(Walk::Stream, kernel.word_bytes()),
            blocks: max_blocks,
            parameter: Parameter::Streaming(streaming),
        })
    }
}
