//! Every threshold of the planner, with its reason. `docs/performance.md` has the measurements.

use core::time::Duration;

use crate::Abilities;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The planner's thresholds for one kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    /// From this width on, the vendor's pitched copy keeps up with the link. It pays about 1.5 ns
    /// for each row.
    pub vendor_block_bytes: usize,
    /// Up to this many narrower rows, that costs less than the 3 µs more that a kernel takes to start.
    pub vendor_rows: usize,
    /// Within a device, a kernel with words this wide is faster than the vendor's pitched copy.
    pub device_word_bytes: usize,
    /// A kernel reads pinned memory in place if its words are this wide, however narrow the blocks:
    /// a warp then fetches whole cache lines, as the processor would have to.
    pub in_place_word_bytes: usize,
    /// The threads that read main memory about as fast as the link does.
    pub link_threads: usize,
    /// A kernel writes in place if the blocks are this wide. Each block is a packet of its own.
    pub in_place_block_bytes: usize,
    /// Up to this many blocks, even short packets cost less than packing first.
    pub in_place_blocks: usize,
    /// The bytes of cache lines that one core packs while the link carries one short packet. With
    /// few cores, a kernel that sends short packets is faster than packing.
    pub packet_bytes: usize,
    /// Up to this size the vendor's own staging of a wide pageable upload is quicker than a ring.
    pub vendor_upload_bytes: usize,
    /// The same for a call that follows no other closely, whose source is probably not in the cache.
    pub vendor_cold_upload_bytes: usize,
    /// From this size on, the vendor's staging of wide, aligned blocks is as quick as a ring without
    /// workers, in both directions.
    pub vendor_alone_bytes: usize,
    /// From `small_bytes` up to this size, the vendor's staging of wide blocks is as quick as a ring
    /// whose workers are asleep.
    pub vendor_cold_bytes: usize,
    /// Below this much work, in bytes of cache lines, the caller is done before sleeping workers
    /// could help.
    pub wake_bytes: usize,
    /// Below this much work, in bytes of cache lines, the caller is done before others could start.
    pub small_bytes: usize,
    /// The work that pays for one more thread.
    pub thread_bytes: usize,
    /// The same for a thread that must be woken, which also costs its waker a system call.
    pub woken_thread_bytes: usize,
    /// The most work in a piece. A slot waits for its slowest piece, but each claim is contended.
    pub max_piece_bytes: usize,
    /// A piece is a multiple of this, so that it is worth its claim however sparse the blocks are.
    pub piece_grain_bytes: usize,
    /// What the link would have carried in the gap between two slots. More slots add gaps, and
    /// larger ones lengthen filling and draining; the sum is least at the geometric mean of this
    /// and the payload.
    pub slot_gap_bytes: usize,
    /// The same where a stream waits on a flag, and the caller has three calls to make for a slot.
    pub flag_gap_bytes: usize,
    /// The same where the stream stops for a callback.
    pub callback_gap_bytes: usize,
    /// The first and the last slot are this many halvings smaller, since nothing overlaps them, but
    /// no smaller than a gap.
    pub ramp: u32,
    /// From these sizes on, the kernel of an upload and of a download works on a bounce buffer, which
    /// the copy engines fill or empty slot by slot. Below them, one launch across the link is as quick.
    pub bounce_bytes: [usize; 2],
    /// While the kernels compile, a transfer waits for them if the vendor's copies would take more
    /// calls than this. Each takes about 3 µs.
    pub compile_wait_steps: usize,
    /// From this size on, an upload writes its slots around the cache. The device has read those
    /// lines, so an ordinary store would first have to fetch them back.
    pub uncached_upload_bytes: usize,
    /// Slots that a kernel empties go through the cache while they take up no more than this. See
    /// [`with_cache`](Self::with_cache).
    pub cached_ring_bytes: usize,
    /// Slots also go through the cache if the source has this many bytes of cache lines for each byte
    /// of the payload. Reading is then nearly all the work, and streaming stores would compete with
    /// it for the core's few line buffers.
    pub cached_sparseness: usize,
    /// From this size on, a destination is written around the cache, even if it would fit. Ordinary
    /// stores would gain a tenth if it were cached already, but lose a third if it were not.
    pub uncached_download_bytes: usize,
    /// From this size on, a destination that was never touched is populated ahead of its unpacking.
    /// A smaller one has too few page tables for the threads to fill side by side.
    pub populate_bytes: usize,
    /// The most of a download's destination that a lone caller prefetches while the device copies.
    pub prefetch_bytes: usize,
    /// Blocks that keep the link full. More would only take the device from the application.
    pub link_blocks: u32,
    /// Blocks for each multiprocessor that keep the device's own memory busy.
    pub blocks_per_multiprocessor: u32,
    /// The thresholds of the streaming route.
    pub streaming: StreamingTuning,
}

/// When a transfer is streamed, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamingTuning {
    /// From this size on, a transfer gains more by overlapping its packing than it loses by the
    /// kernel's start.
    pub least_bytes: usize,
    /// The least work, in bytes of cache lines, for a download, which has nothing to do during that start.
    pub least_download_bytes: usize,
    /// Below this size, a kernel that suits pinned memory in place is quicker than streaming.
    pub least_pinned_bytes: usize,
    /// The least work, in bytes of cache lines, for an upload that needs no kernel otherwise. A copy
    /// starts 4 µs sooner than the kernel, and less work than this is packed within that time.
    pub least_copied_bytes: usize,
    /// The least size if the workers are asleep. Waking them takes longer than the route would save.
    pub least_cold_bytes: usize,
    /// A pinned source that takes up no more cache than this is probably there, and quick to pack.
    pub cached_bytes: usize,
    /// The most work, in bytes of cache lines. It keeps the kernel well within a display's watchdog.
    pub most_footprint_bytes: usize,
    /// The part of the ring that an upload and a download use. An upload's stays in the cores' own
    /// caches, and a download's kernel needs room to run ahead.
    pub ring_bytes: [usize; 2],
    /// The pieces that each thread should get, so that the device can start on the first.
    pub pieces_per_thread: usize,
    /// The pieces that each block of a download should get. The blocks finish their last pieces
    /// together, and nothing overlaps the unpacking of those.
    pub pieces_per_block: usize,
    /// From these sizes on, a piece of an upload is worth its flag, and one of a download its fence.
    pub least_piece_bytes: [usize; 2],
    /// The blocks that keep the link full: with wide words, and with narrow ones.
    pub blocks: [u32; 2],
    /// Words are narrow below this size.
    pub narrow_word_bytes: usize,
    /// A kernel that has not started this long after its launch is waiting for a busy device.
    pub start_timeout: Duration,
    /// The polls, of about 1 µs each, that outlast a few time slices of a thread that lost its core.
    pub least_polls: u32,
    /// A block gets one more poll for this much work. A slower host is better served by copies.
    pub poll_bytes: usize,
}

impl Tuning {
    /// A device with memory of its own, across PCI Express.
    pub const DISCRETE: Self = Self {
        vendor_block_bytes: 256,
        vendor_rows: 1536,
        device_word_bytes: 8,
        in_place_word_bytes: 4,
        link_threads: 6,
        in_place_block_bytes: 32,
        in_place_blocks: 2048,
        packet_bytes: 12,
        vendor_upload_bytes: 64 * KIB,
        vendor_cold_upload_bytes: 16 * KIB,
        vendor_alone_bytes: 4 * MIB,
        vendor_cold_bytes: 512 * KIB,
        wake_bytes: 512 * KIB,
        small_bytes: 64 * KIB,
        thread_bytes: 16 * KIB,
        woken_thread_bytes: 128 * KIB,
        max_piece_bytes: 256 * KIB,
        piece_grain_bytes: KIB,
        slot_gap_bytes: 352 * KIB,
        flag_gap_bytes: 768 * KIB,
        callback_gap_bytes: 4 * MIB,
        ramp: 2,
        bounce_bytes: [3 * MIB, MIB],
        compile_wait_steps: 50_000,
        uncached_upload_bytes: 16 * KIB,
        cached_ring_bytes: 0,
        cached_sparseness: 8,
        uncached_download_bytes: 4 * MIB,
        populate_bytes: 12 * MIB,
        prefetch_bytes: 128 * KIB,
        link_blocks: 256,
        blocks_per_multiprocessor: 32,
        streaming: StreamingTuning {
            least_bytes: 64 * KIB,
            least_download_bytes: 512 * KIB,
            least_pinned_bytes: MIB,
            least_copied_bytes: 512 * KIB,
            least_cold_bytes: 8 * MIB,
            cached_bytes: 8 * MIB,
            most_footprint_bytes: 1024 * MIB,
            ring_bytes: [4 * MIB, 16 * MIB],
            pieces_per_thread: 8,
            pieces_per_block: 4,
            least_piece_bytes: [4 * KIB, 8 * KIB],
            blocks: [64, 128],
            narrow_word_bytes: 4,
            start_timeout: Duration::from_micros(30),
            least_polls: 16_000,
            poll_bytes: 2 * KIB,
        },
    };

    /// A device that shares the host's memory. These are reasoned, and were not measured on one.
    pub const INTEGRATED: Self = Self {
        // There are no packets for packing to save. A slot would only carry each byte through the
        // same memory twice, and older boards do not let the processor cache pinned memory.
        in_place_word_bytes: 1,
        in_place_block_bytes: 1,
        in_place_blocks: usize::MAX,
        bounce_bytes: [usize::MAX; 2],
        // Pageable memory is still packed by the processor, at costs that the link has little part in.
        ..Self::DISCRETE
    };

    /// These thresholds, for a host whose last cache has `cache_bytes`.
    ///
    /// Streaming stores slow the device's reads of main memory by a quarter. Ordinary stores are
    /// worse still if the ring falls out of the cache in each lap, which a cache of many rings rules
    /// out. They never suit the copy engine, which is slow on lines in a core's own cache.
    #[must_use]
    pub const fn with_cache(mut self, cache_bytes: usize) -> Self {
        self.cached_ring_bytes = cache_bytes / 8;
        self
    }

    /// The thresholds for a device.
    pub const fn of(abilities: &Abilities) -> &'static Self {
        if abilities.integrated { &Self::INTEGRATED } else { &Self::DISCRETE }
    }
}
