//! Which processors Wharf's threads may use, and which of those are near a device.

use std::num::NonZero;
use std::{fs, thread};

use super::launcher;

/// The number of cores available to this process, at least 1. It is limited by the affinity mask,
/// the cgroup quota, and an equal share of the cores if there are several `ranks` on the node.
pub(crate) fn own_cores(ranks: u32) -> usize {
    let allowed = thread::available_parallelism().map_or(1, NonZero::get);
    let Some(mask) = affinity::get().filter(|_| ranks > 1) else {
        return share(allowed, allowed, ranks);
    };
    // A job may have only a part of the node. The launcher's affinity mask shows which part, unless
    // the launcher is itself bound to other cores.
    let job = launcher::process().and_then(affinity::of).filter(|job| job.covers(&mask));
    let job = job.map(|job| job.0).or_else(online);
    // A cgroup quota applies to a whole container, which holds the other ranks too.
    let has_quota = allowed < mask.0.len();
    share(allowed, job.filter(|_| !has_quota).map_or(allowed, |cpus| cpus.len()), ranks)
}

/// A bound rank's mask is already its share. Unbound ranks all see the whole job's cores.
fn share(allowed: usize, of_job: usize, ranks: u32) -> usize {
    allowed.min(of_job / ranks as usize).max(1)
}

/// The size of the processor's third-level cache, or 0 if that is not known.
pub(crate) fn last_cache_bytes() -> usize {
    let size =
        fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").unwrap_or_default();
    size.trim()
        .strip_suffix('K')
        .and_then(|kib| kib.parse::<usize>().ok()?.checked_mul(1024))
        .unwrap_or(0)
}

/// The machine's processors, if Linux lists them.
pub(super) fn online() -> Option<Vec<usize>> {
    read_list("/sys/devices/system/cpu/online")
}

fn read_list(path: &str) -> Option<Vec<usize>> {
    parse_list(&fs::read_to_string(path).ok()?)
}

/// A list of processors as Linux writes it: `0-3,8`.
fn parse_list(text: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for run in text.trim().split(',') {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        cpus.extend(first.parse::<u16>().ok()?.into()..=usize::from(last.parse::<u16>().ok()?));
    }
    Some(cpus)
}

/// A set of processors that a thread can be confined to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cpus(Vec<usize>);

impl Cpus {
    /// The calling thread's affinity mask, if the system supports affinity.
    pub(crate) fn allowed() -> Option<Self> {
        affinity::get()
    }

    /// The processors on the NUMA node of the device at this PCI address, if Linux knows them.
    pub(crate) fn local_to(pci_address: &str) -> Option<Self> {
        Self::parse(
            &fs::read_to_string(format!("/sys/bus/pci/devices/{pci_address}/local_cpulist"))
                .ok()?,
        )
    }

    /// Parses a processor list in Linux's format, such as `0-3,8`.
    pub(crate) fn parse(list: &str) -> Option<Self> {
        parse_list(list).map(Self)
    }

    /// Chooses the processors for `threads` workers that serve a device: those of this set on the
    /// device's NUMA `node` if there are enough, and otherwise the whole set.
    pub(crate) fn prefer_node(self, node: Option<&Self>, threads: usize) -> Self {
        let local = |cpu: &usize| node.is_some_and(|node| node.0.contains(cpu));
        let both: Vec<usize> = self.0.iter().copied().filter(local).collect();
        if both.len() >= threads.max(1) { Self(both) } else { self }
    }

    fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|cpu| self.0.contains(cpu))
    }

    /// Binds the calling thread to these processors. Errors only cost speed, and are ignored.
    pub(crate) fn bind_thread(&self) {
        affinity::set(self);
    }

    /// Migrates the calling thread off `cpu`, and restores its affinity mask. Returns false if the
    /// mask has no other processor.
    pub(crate) fn migrate_from(cpu: usize) -> bool {
        let others =
            affinity::get().map(|mask| mask.0.into_iter().filter(|&it| it != cpu).collect());
        others
            .map(Self)
            .filter(|others| !others.0.is_empty())
            .map(|others| others.with_affinity(|| ()))
            .is_some()
    }

    /// Runs `work` on these processors, so that first-touch allocation places its memory near them.
    pub(crate) fn with_affinity<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(home) = affinity::get() else { return work() };
        if home == *self || !home.covers(self) {
            return work();
        }
        self.bind_thread();
        let result = work();
        home.bind_thread();
        result
    }
}

#[cfg(target_os = "linux")]
mod affinity {
    use std::mem;

    use super::Cpus;

    pub(super) fn get() -> Option<Cpus> {
        of(0)
    }

    pub(super) fn of(process: i32) -> Option<Cpus> {
        // SAFETY: all zeros is an empty set, the call is given that set's size, and every index is
        // below the number of its bits.
        unsafe {
            let mut set: libc::cpu_set_t = mem::zeroed();
            let known = libc::sched_getaffinity(process, size_of_val(&set), &raw mut set) == 0;
            known.then(|| {
                Cpus((0..8 * size_of_val(&set)).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect())
            })
        }
    }

    pub(super) fn set(cpus: &Cpus) {
        // SAFETY: as in `of`, which produced every index in `cpus`.
        unsafe {
            let mut set: libc::cpu_set_t = mem::zeroed();
            cpus.0.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
            libc::sched_setaffinity(0, size_of_val(&set), &raw const set);
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod affinity {
    use super::Cpus;

    pub(super) fn get() -> Option<Cpus> {
        None
    }

    pub(super) fn of(_: i32) -> Option<Cpus> {
        None
    }

    pub(super) fn set(_: &Cpus) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_share_a_node_unless_they_are_bound() {
        assert_eq!([share(64, 64, 4), share(2, 64, 4), share(2, 2, 4)], [16, 2, 1]);
        // Four ranks are bound two to a socket, and then four share a job's 16 cores.
        assert_eq!([share(32, 64, 4), share(16, 16, 4)], [16, 4]);
    }

    #[test]
    fn threads_go_to_the_devices_node_only_if_the_mask_has_room_there() {
        let (mask, local) = (Cpus((2..10).collect()), parse_list("0-3,8\n").map(Cpus));
        assert_eq!(mask.clone().prefer_node(local.as_ref(), 3), Cpus(vec![2, 3, 8]));
        assert_eq!(mask.clone().prefer_node(local.as_ref(), 4), mask);
        assert_eq!(parse_list(""), None);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn with_affinity_confines_the_thread_and_then_restores_its_mask() {
        let home = affinity::get().unwrap();
        let one = Cpus(vec![home.0[0]]);
        assert_eq!(one.with_affinity(affinity::get), Some(one));
        assert_eq!(affinity::get(), Some(home));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_thread_can_leave_a_processor_unless_it_has_no_other() {
        let home = affinity::get().unwrap();
        assert_eq!(Cpus::migrate_from(home.0[0]), home.0.len() > 1);
        assert_eq!(affinity::get().as_ref(), Some(&home));
        assert!(!Cpus(vec![home.0[0]]).with_affinity(|| Cpus::migrate_from(home.0[0])));
    }
}
