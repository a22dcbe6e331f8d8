//! Which processors Wharf's threads may use, and which of those are near a device.

use std::num::NonZero;
use std::{fs, mem, thread};

use super::launcher;

/// The number of cores available to this process, at least 1. It is limited by the affinity mask,
/// the cgroup quota, and an equal share of the cores if there are several `ranks` on the node.
pub(crate) fn own_cores(ranks: u32) -> usize {
    let allowed = thread::available_parallelism().map_or(1, NonZero::get);
    let Some(mask) = Cpus::allowed().filter(|_| ranks > 1) else {
        return share(allowed, allowed, ranks);
    };
    // A job may have only a part of the node. The launcher's affinity mask shows which part, unless
    // the launcher is itself bound to other cores.
    let job = launcher::process().and_then(Cpus::of).filter(|job| job.covers(&mask));
    let job = job.or_else(Cpus::online);
    // A cgroup quota applies to a whole container, which holds the other ranks too.
    let has_quota = allowed < mask.count();
    share(allowed, job.filter(|_| !has_quota).map_or(allowed, |cpus| cpus.count()), ranks)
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

/// A set of processors that a thread can be confined to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cpus(Vec<usize>);

impl Cpus {
    /// The calling thread's affinity mask, if Linux gives it.
    pub(crate) fn allowed() -> Option<Self> {
        Self::of(0)
    }

    /// The affinity mask of a process, or of the calling thread for 0.
    fn of(process: i32) -> Option<Self> {
        // SAFETY: all zeros is an empty set, the call is given that set's size, and every index is
        // below the number of its bits.
        unsafe {
            let mut set: libc::cpu_set_t = mem::zeroed();
            let known = libc::sched_getaffinity(process, size_of_val(&set), &raw mut set) == 0;
            let cpus = (0..8 * size_of_val(&set)).filter(|&cpu| libc::CPU_ISSET(cpu, &set));
            known.then(|| Self(cpus.collect()))
        }
    }

    /// The machine's processors, if Linux lists them.
    pub(super) fn online() -> Option<Self> {
        Self::read("/sys/devices/system/cpu/online")
    }

    /// The processors on the NUMA node of the device at this PCI address, if Linux knows them.
    pub(crate) fn local_to(pci_address: &str) -> Option<Self> {
        Self::read(&format!("/sys/bus/pci/devices/{pci_address}/local_cpulist"))
    }

    fn read(path: &str) -> Option<Self> {
        Self::parse(&fs::read_to_string(path).ok()?)
    }

    /// Parses a processor list in Linux's format, such as `0-3,8`.
    pub(crate) fn parse(list: &str) -> Option<Self> {
        let mut cpus = Vec::new();
        for run in list.trim().split(',') {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            cpus.extend(first.parse::<u16>().ok()?.into()..=usize::from(last.parse::<u16>().ok()?));
        }
        Some(Self(cpus))
    }

    pub(super) const fn count(&self) -> usize {
        self.0.len()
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
        // SAFETY: as in `of`, which produced every index that a thread is bound to.
        unsafe {
            let mut set: libc::cpu_set_t = mem::zeroed();
            self.0.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
            libc::sched_setaffinity(0, size_of_val(&set), &raw const set);
        }
    }

    /// Migrates the calling thread off `cpu`, and restores its affinity mask. Returns false if the
    /// mask has no other processor.
    pub(crate) fn migrate_from(cpu: usize) -> bool {
        let Some(mut others) = Self::allowed() else { return false };
        others.0.retain(|&it| it != cpu);
        others.count() > 0 && others.with_affinity(|| true)
    }

    /// Runs `work` on these processors, so that first-touch allocation places its memory near them.
    pub(crate) fn with_affinity<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(home) = Self::allowed() else { return work() };
        if home == *self || !home.covers(self) {
            return work();
        }
        self.bind_thread();
        let result = work();
        home.bind_thread();
        result
    }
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
        let (mask, local) = (Cpus((2..10).collect()), Cpus::parse("0-3,8\n"));
        assert_eq!(mask.clone().prefer_node(local.as_ref(), 3), Cpus(vec![2, 3, 8]));
        assert_eq!(mask.clone().prefer_node(local.as_ref(), 4), mask);
        assert_eq!(Cpus::parse(""), None);
    }

    #[test]
    fn with_affinity_confines_the_thread_and_then_restores_its_mask() {
        let home = Cpus::allowed().unwrap();
        let one = Cpus(vec![home.0[0]]);
        assert_eq!(one.with_affinity(Cpus::allowed), Some(one));
        assert_eq!(Cpus::allowed(), Some(home));
    }

    #[test]
    fn a_thread_can_leave_a_processor_unless_it_has_no_other() {
        let home = Cpus::allowed().unwrap();
        assert_eq!(Cpus::migrate_from(home.0[0]), home.0.len() > 1);
        assert_eq!(Cpus::allowed().as_ref(), Some(&home));
        assert!(!Cpus(vec![home.0[0]]).with_affinity(|| Cpus::migrate_from(home.0[0])));
    }
}
