//! Measures the process's memory and threads between rounds, and detects their growth.

use std::{fs, hint};

use wharf::{Device, Result};

use crate::kit::MIB;

/// The growth that is allowed, because the allocator keeps some freed memory, and a driver
/// sometimes enlarges its own tables.
const SLACK: Footprint =
    Footprint { heap_bytes: 4 * MIB, resident_bytes: 16 * MIB, device_bytes: 16 * MIB, threads: 2 };

/// With fewer rounds than this in each quarter, one round's noise would decide.
const MIN_ROUNDS: usize = 5;

/// Growth at this rate in two successive quarters is a leak, even while it is within the slack. The
/// rate is half of 1 MiB a round, so that a leak of that size shows in the shortest soak although a
/// driver allocates in blocks of 2 MiB.
const LEAK_BYTES_PER_ROUND: usize = MIB / 2;

/// A process's memory and threads. A figure that the system does not report is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// The heap that is allocated and not freed, including a driver's. Unlike resident memory, this
    /// does not grow with fragmentation.
    pub heap_bytes: usize,
    /// The process's resident memory, which includes pinned memory.
    pub resident_bytes: usize,
    /// The device's memory that is in use, by any process.
    pub device_bytes: usize,
    /// The number of threads in the process.
    pub threads: usize,
}

/// Fixes glibc's `mmap` threshold, which would otherwise rise until each malloc arena kept tens of
/// MiB of freed memory. It also limits the arenas to four. A large machine has a hundred by
/// default, and in each of them small, long-lived allocations keep ever more pages resident.
pub(super) fn configure_allocator() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the settings only change where later allocations go.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, MIB as libc::c_int);
        libc::mallopt(libc::M_ARENA_MAX, 4);
    }
}

/// Fills the calling thread's cache of small freed blocks. Glibc counts those blocks as in use, so a
/// cache that filled slowly would look like a leak of up to 240 KiB for each thread.
pub(super) fn fill_allocator_cache() {
    // The cache holds seven blocks of each of these sizes.
    for bytes in (24..=1032).step_by(16) {
        hint::black_box([(); 7].map(|()| Vec::<u8>::with_capacity(bytes)));
    }
}

/// Gives freed memory back to the system, and counts what is still allocated.
#[cfg(target_env = "gnu")]
fn trim_heap() -> usize {
    // SAFETY: neither call changes an allocation. `mallinfo2` would not link on older Jetsons.
    let heap = unsafe {
        libc::malloc_trim(0);
        libc::mallinfo()
    };
    heap.uordblks.wrapping_add(heap.hblkhd).cast_unsigned() as usize
}

#[cfg(not(target_env = "gnu"))]
fn trim_heap() -> usize {
    0
}

impl Footprint {
    pub(super) fn now(device: &Device) -> Result<Self> {
        let heap_bytes = trim_heap();
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let figure = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name))?;
            line.split_whitespace().next()?.parse::<usize>().ok()
        };
        let usage = device.memory_usage()?;
        Ok(Self {
            heap_bytes,
            resident_bytes: figure("VmRSS:").unwrap_or(0) << 10,
            device_bytes: (usage.total_bytes - usage.free_bytes) as usize,
            threads: figure("Threads:").unwrap_or(0),
        })
    }

    /// Subtracts the soak's own list of footprints, which grows with each round.
    pub(super) fn without(mut self, history: &Vec<Self>) -> Self {
        self.heap_bytes = self.heap_bytes.saturating_sub(history.capacity() * size_of::<Self>());
        self.resident_bytes = self.resident_bytes.saturating_sub(size_of_val(&history[..]));
        self
    }
}

/// Names everything that has grown over these rounds by more than noise can explain.
pub(super) fn growth(footprints: &[Footprint]) -> Option<String> {
    let figures = |it: Footprint| [it.heap_bytes, it.resident_bytes, it.device_bytes, it.threads];
    let names = ["bytes of heap", "bytes of resident memory", "bytes of device memory", "threads"];
    let ([early, middle, late], slack) = (quarters(footprints)?.map(figures), figures(SLACK));
    let step = footprints.len() / 4 * LEAK_BYTES_PER_ROUND;
    let grown = (0..names.len()).filter(|&i| {
        late[i] > early[i] + slack[i] || (middle[i] > early[i] + step && late[i] > middle[i] + step)
    });
    let grown =
        Vec::from_iter(grown.map(|i| format!("from {} to {} {}", early[i], late[i], names[i])));
    (!grown.is_empty()).then(|| format!("the process grew {}", grown.join(", and ")))
}

/// The typical footprint of each quarter of the rounds, except the first, which is the warm-up.
/// Each figure is the median, except device memory: other processes disturb its minimum least.
pub(super) fn quarters(footprints: &[Footprint]) -> Option<[Footprint; 3]> {
    let quarter = footprints.len() / 4;
    let typical = |start: usize| {
        let ranked = |rank: usize, figure: fn(&Footprint) -> usize| {
            let mut figures = Vec::from_iter(footprints[start..][..quarter].iter().map(figure));
            *figures.select_nth_unstable(rank).1
        };
        Footprint {
            heap_bytes: ranked(quarter / 2, |it| it.heap_bytes),
            resident_bytes: ranked(quarter / 2, |it| it.resident_bytes),
            device_bytes: ranked(0, |it| it.device_bytes),
            threads: ranked(quarter / 2, |it| it.threads),
        }
    };
    (quarter >= MIN_ROUNDS).then(|| [3, 2, 1].map(|k| typical(footprints.len() - k * quarter)))
}

#[cfg(test)]
mod tests {
    use std::array;

    use super::*;

    /// The verdict on these rounds. `figures` gives a round's MiB of each memory, and its threads.
    fn growth_over(rounds: usize, figures: impl Fn(usize) -> [usize; 4]) -> Option<String> {
        let footprint = |[heap, resident, device, threads]: [usize; 4]| Footprint {
            heap_bytes: heap * MIB,
            resident_bytes: resident * MIB,
            device_bytes: device * MIB,
            threads,
        };
        super::growth(&Vec::from_iter((0..rounds).map(figures).map(footprint)))
    }

    fn growth(figures: impl Fn(usize) -> [usize; 4]) -> Option<String> {
        growth_over(100, figures)
    }

    #[test]
    fn warming_up_and_spikes_are_no_growth() {
        assert_eq!(growth(|round| [round.min(25), 10 * round.min(25), 500, 3]), None);
        assert_eq!(growth(|round| [5, if round > 95 { 900 } else { 50 }, 500, 3]), None);
        assert_eq!(quarters(&[SLACK; 4 * MIN_ROUNDS - 1]), None);
    }

    #[test]
    fn a_steady_leak_of_anything_is_named() {
        assert!(growth(|round| [round, round, 0, 1]).unwrap().contains("heap, and from"));
        assert!(growth(|round| [0, round, 0, 1]).unwrap().ends_with("resident memory"));
        assert!(growth(|round| [0, 0, round, 1]).unwrap().ends_with("device memory"));
        assert_eq!(
            growth(|round| [0, 0, 0, round]).unwrap(),
            "the process grew from 37 to 87 threads"
        );
    }

    #[test]
    fn a_mebibyte_a_round_is_named_in_a_soak_of_any_length() {
        for rounds in 4 * MIN_ROUNDS..200 {
            for (figure, name) in ["heap", "resident memory", "device memory"].iter().enumerate() {
                // A driver's figures rise in steps of 2 MiB.
                let leak = |round| array::from_fn(|i| if i == figure { round / 2 * 2 } else { 1 });
                let verdict = growth_over(rounds, leak);
                assert!(verdict.is_some_and(|it| it.ends_with(name)), "{name} in {rounds} rounds");
            }
        }
    }

    #[test]
    fn a_single_step_is_growth_only_beyond_the_slack() {
        let step = |at, mib| growth_over(20, |round| [0, 0, if round < at { 0 } else { mib }, 1]);
        assert!((0..20).all(|at| step(at, 16).is_none()));
        assert!(step(12, 18).is_some());
    }

    #[test]
    #[cfg(target_env = "gnu")]
    fn the_heap_counts_what_is_allocated() {
        let _held = hint::black_box(Vec::<u8>::with_capacity(256 * MIB));
        assert!(trim_heap() >= 256 * MIB);
    }
}
