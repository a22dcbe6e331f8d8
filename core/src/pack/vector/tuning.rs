//! The packers' thresholds, each with its reason. `cargo bench -p wharf-core` shows their effect.

/// The cache line of every x86-64 and most AArch64 cores. A longer one only makes some hints redundant.
pub(super) const LINE_BYTES: usize = 64;

/// How far prefetching runs ahead of the copy, in bytes of the cache lines touched. It must exceed
/// memory's latency times one core's bandwidth (about 120 ns at 15 GB/s), and reach into the next
/// page, where the hardware's prefetcher does not go.
pub(super) const AHEAD_BYTES: usize = 4096;

/// The cache lines that are prefetched in one burst, in bytes. A core tracks 12 to 16 misses, so a
/// longer burst stalls it, while a shorter one is dominated by the calls between bursts.
pub(super) const BATCH_BYTES: usize = 1024;

/// A row that spans no more than this is not prefetched: within a page, the hardware does that.
pub(super) const SHORT_ROW_BYTES: usize = 4096;

/// A row of up to this many blocks is not prefetched either: the core has all their misses in flight.
pub(super) const SHORT_ROW_BLOCKS: usize = 8;

/// From this width a block is copied line by line. Below it, the partial lines at its ends cost
/// more than aligning the rest saves, and streaming would leave most lines to the cache anyway.
pub(super) const WIDE_BYTES: usize = 256;

/// The lines of a wide block that are loaded before any of them is stored. This avoids 4K aliasing,
/// in which a load waits for an earlier store to the same offset in any page. That happens after
/// every store if the destination is a few bytes further into its page than the source, as between
/// `malloc`'s memory and a staging slot.
#[cfg(target_arch = "x86_64")]
pub(super) const LINES_PER_STEP: usize = 4;

/// The scalar moves that a gathering shuffle must replace for each vector that it loads. A vector
/// costs a load, a shuffle and a merge, where a move costs about one cycle.
pub(super) const MIN_MOVES_PER_LOAD: usize = 3;

/// The scalar moves that a masked shuffle must replace. In the cache it only ties with four, but in
/// main memory fewer loads and stores let the core keep more lines in flight, which gains a third.
#[cfg(target_arch = "x86_64")]
pub(super) const MIN_MOVES_PER_PERMUTE: usize = 2;
