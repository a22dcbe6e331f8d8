//! Populates memory that was never touched, ahead of the threads that are about to write it.
//!
//! Threads that fault on neighbouring pages queue for the lock of their one page table. Here each
//! thread fills a page table of its own, with one system call, which is twice as fast.

use std::ops::Range;

/// The addresses that one page table maps, with pages of 4 KiB.
const REGION_BYTES: usize = 2 << 20;
/// The regions that are populated ahead of the writes: about one for each thread.
const REGIONS_AHEAD: usize = 8;

/// Contiguous memory that threads are about to write, from its start to its end.
#[derive(Clone, Debug)]
pub(crate) struct Untouched(Range<usize>);

impl Untouched {
    /// The memory at these addresses, if its middle page is absent. An allocator writes at the ends.
    pub(crate) fn find(addresses: Range<usize>) -> Option<Self> {
        system::is_absent(addresses.start + addresses.len() / 2).then_some(Self(addresses))
    }

    /// Populates the share of the thread that is about to write the bytes at these offsets.
    pub(crate) fn populate_for(&self, offsets: Range<usize>) {
        let share = self.due_at(offsets.start)..self.due_at(offsets.end);
        if !share.is_empty() {
            system::populate(share);
        }
    }

    /// The end of what should be populated once the writes reach this offset.
    fn due_at(&self, offset: usize) -> usize {
        let at_first = offset.div_ceil(REGION_BYTES / REGIONS_AHEAD);
        let regions = at_first.min(offset / REGION_BYTES + REGIONS_AHEAD);
        let Range { start, end } = self.0;
        (start / REGION_BYTES + regions).saturating_mul(REGION_BYTES).clamp(start, end)
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::ops::Range;
    use std::ptr;

    fn page_of(address: usize) -> *mut libc::c_void {
        // SAFETY: the call only reads a setting.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        ptr::without_provenance_mut(address - address % page_bytes)
    }

    pub(super) fn is_absent(address: usize) -> bool {
        let mut state = 0;
        // SAFETY: the call writes one byte for the one page, and does not access that page.
        unsafe { libc::mincore(page_of(address), 1, &mut state) == 0 && state & 1 == 0 }
    }

    /// Before Linux 5.14 the call fails, and the pages are populated by their faults.
    pub(super) fn populate(addresses: Range<usize>) {
        let page = page_of(addresses.start);
        // SAFETY: populating changes no byte that the program can see.
        unsafe { libc::madvise(page, addresses.end - page.addr(), libc::MADV_POPULATE_WRITE) };
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub(super) const fn is_absent(_: usize) -> bool {
        false
    }

    pub(super) const fn populate(_: std::ops::Range<usize>) {}
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn the_first_pieces_take_a_region_each_and_the_rest_keep_their_lead() {
        let memory = Untouched(5 * MIB..45 * MIB + 1);
        let offsets = [0, MIB / 4, MIB / 2, 2 * MIB, 3 * MIB, 4 * MIB, 40 * MIB];
        let due = [5 * MIB, 6 * MIB, 8 * MIB, 20 * MIB, 22 * MIB, 24 * MIB, 45 * MIB + 1];
        assert_eq!(offsets.map(|offset| memory.due_at(offset)), due);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn memory_is_untouched_until_it_is_written() {
        let mut bytes = vec![0u8; 64 * MIB];
        let addresses = bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len();
        assert!(Untouched::find(addresses.clone()).is_some());
        std::hint::black_box(&mut bytes).fill(1);
        assert!(Untouched::find(addresses).is_none());
    }
}
