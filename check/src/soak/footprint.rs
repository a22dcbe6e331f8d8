//! What the process holds while Wharf holds nothing, and whether that grows.

use std::fs;

use wharf::{Device, Result};

use crate::kit::MIB;

/// The allocator keeps some freed memory, and a driver grows its own tables now and then.
const SLACK: Footprint =
    Footprint { heap_bytes: 4 * MIB, resident_bytes: 16 * MIB, device_bytes: 16 * MIB, threads: 2 };

/// With fewer rounds than this in each quarter, one round's noise would decide.
const LEAST_ROUNDS: usize = 5;

/// NVIDIA's driver sets this much of the device aside for managed memory, gives it back as it is used
/// and freed, and then takes as much again. So the device's figure is a sawtooth, whose floor counts.
const RESERVE_BYTES: usize = 128 * MIB;
/// The reserve lasts about 20 rounds. A quarter with fewer than this may miss the floor.
const FLOOR_ROUNDS: usize = 40;

/// What a process holds. A figure that the system does not give is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// What it has allocated and not freed, a driver's share included. This tells a leak from a heap
    /// that has only spread over more pages.
    pub heap_bytes: usize,
    /// Its resident memory.
    pub resident_bytes: usize,
    /// The device's memory that is in use, by any process.
    pub device_bytes: usize,
    /// Its threads.
    pub threads: usize,
}

/// Keeps glibc from raising its thresholds, after which each thread's arena would hold on to tens of
/// MiB that have been freed. It also gets few arenas: by default a large machine has a hundred, and
/// each goes on gathering pages that one small, lasting allocation keeps resident.
pub(super) fn steady_allocator() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the settings only change where later allocations go.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, MIB as libc::c_int);
        libc::mallopt(libc::M_ARENA_MAX, 4);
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
}

/// Says what has grown over these rounds by more than noise can explain.
pub(super) fn growth(footprints: &[Footprint]) -> Option<String> {
    let [early, late] = trend(footprints)?;
    let saws = !footprints.is_sorted_by_key(|it| it.device_bytes);
    let reserve = if saws && footprints.len() / 4 < FLOOR_ROUNDS { RESERVE_BYTES } else { 0 };
    let slack = Footprint { device_bytes: SLACK.device_bytes + reserve, ..SLACK };
    let figures = |it: Footprint| [it.heap_bytes, it.resident_bytes, it.device_bytes, it.threads];
    let names = ["bytes of heap", "bytes of resident memory", "bytes of device memory", "threads"];
    let [early, late, slack] = [early, late, slack].map(figures);
    let grown = (0..names.len()).find(|&i| late[i] > early[i] + slack[i])?;
    Some(format!("the process grew from {} to {} {}", early[grown], late[grown], names[grown]))
}

/// The medians of the second quarter and of the last, and for the device their floors. The first
/// quarter warms up.
pub(super) fn trend(footprints: &[Footprint]) -> Option<[Footprint; 2]> {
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
    (quarter >= LEAST_ROUNDS).then(|| [quarter, footprints.len() - quarter].map(typical))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on these rounds, each with this many MiB of each memory and this many threads.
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

    /// The device's MiB as an H200 gives them.
    fn sawtooth(round: usize) -> usize {
        704 - 6 * round % 128
    }

    #[test]
    fn warming_up_and_spikes_are_no_growth() {
        assert_eq!(growth(|round| [round.min(25), 10 * round.min(25), 500, 3]), None);
        assert_eq!(growth(|round| [5, if round > 95 { 900 } else { 50 }, 500, 3]), None);
        assert_eq!(trend(&[SLACK; 4 * LEAST_ROUNDS - 1]), None);
    }

    #[test]
    fn a_steady_leak_of_anything_is_named() {
        assert!(growth(|round| [round, round, 0, 1]).unwrap().ends_with("heap"));
        assert!(growth(|round| [0, round, 0, 1]).unwrap().ends_with("resident memory"));
        assert!(growth(|round| [0, 0, round, 1]).unwrap().ends_with("device memory"));
        assert_eq!(
            growth(|round| [0, 0, 0, round]).unwrap(),
            "the process grew from 37 to 87 threads"
        );
    }

    #[test]
    fn the_drivers_reserve_is_no_growth_wherever_the_soak_ends() {
        for rounds in 1..400 {
            assert_eq!(growth_over(rounds, |round| [0, 0, sawtooth(round), 1]), None, "{rounds}");
        }
    }

    #[test]
    fn the_drivers_reserve_hides_no_leak_from_a_long_soak() {
        for rounds in 4 * FLOOR_ROUNDS..400 {
            let verdict = growth_over(rounds, |round| [0, 0, sawtooth(round) + round / 2, 1]);
            assert!(verdict.unwrap().ends_with("device memory"));
        }
    }

    #[test]
    #[cfg(target_env = "gnu")]
    fn the_heap_counts_what_is_allocated() {
        let _held = std::hint::black_box(Vec::<u8>::with_capacity(256 * MIB));
        assert!(trim_heap() >= 256 * MIB);
    }
}
