//! Checks, exactly, that no destination of a batch shares a byte with another member.
//!
//! The sides are sorted into groups whose address ranges overlap. Interleaved sides, such as the
//! rows of a matrix or the faces of a grid, are then told apart by their addresses modulo a common
//! stride. Only the groups that remain are compared pair by pair or run by run. The caller's array
//! of sides is all the memory that this needs.

mod footprint;
#[cfg(test)]
mod tests;

use core::cmp::Reverse;

pub(super) use footprint::Footprint;
use footprint::gcd;

use crate::{Error, Result, error};

/// How often a group may be split again. Each axis of a grid needs one split.
const MAX_DEPTH: usize = 16;
/// Each further split needs this many more runs for each side, or sweeping them is cheaper.
const RUNS_PER_SPLIT: usize = 2;

/// One side of a member, in the array that the check sorts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SideEntry {
    /// What the current step sorts by: an address, a remainder, or the number of a group.
    key: usize,
    /// Twice the member's index, plus 1 for its destination.
    id: usize,
}

impl SideEntry {
    /// Both sides of each of `count` members.
    pub(super) fn all(count: usize) -> impl ExactSizeIterator<Item = Self> {
        (0..2 * count).map(|id| Self { key: 0, id })
    }

    pub(super) const fn member(self) -> usize {
        self.id / 2
    }

    pub(super) const fn is_dst(self) -> bool {
        self.id % 2 == 1
    }

    /// Whether it is an error for the two to share a byte.
    const fn excludes(self, other: Self) -> bool {
        self.member() != other.member() && (self.is_dst() || other.is_dst())
    }

    fn conflict(self, other: Self, address: usize) -> Error {
        let mut pair = [self, other];
        pair.sort_unstable_by_key(|side| (!side.is_dst(), side.id));
        let [writer, other] = pair.map(Self::member);
        error!(InvalidValue, "member {writer} writes {address:#x}, which member {other} uses";
            "members are unordered, so no destination may overlap another member")
    }
}

/// The check, with the function that gives each side's footprint.
pub(super) struct Check<'a>(pub(super) &'a dyn Fn(SideEntry) -> Footprint);

impl Check<'_> {
    /// Checks a group of sides that `depth` splits have led to.
    pub(super) fn group(&self, sides: &mut [SideEntry], depth: usize) -> Result<()> {
        if sides.len() < 2 || !sides.iter().any(|side| side.is_dst()) {
            return Ok(());
        }
        if !self.split(sides, depth) {
            return self.compare(sides);
        }
        sides.chunk_by_mut(|a, b| a.key == b.key).try_for_each(|group| self.group(group, depth + 1))
    }

    /// Tries to split a group by address, and then modulo each stride of the side with most runs.
    #[inline(never)]
    fn split(&self, sides: &mut [SideEntry], depth: usize) -> bool {
        if depth <= MAX_DEPTH && self.split_by(sides, None) {
            return true;
        }
        let (mut finest, mut runs) = (self.0(sides[0]), 0usize);
        for footprint in sides.iter().map(|&side| self.0(side)) {
            runs = runs.saturating_add(footprint.runs());
            finest = if footprint.runs() > finest.runs() { footprint } else { finest };
        }
        depth < MAX_DEPTH.min(runs / sides.len() / RUNS_PER_SPLIT)
            && finest.strides().rev().any(|least| {
                let larger = |modulus, side: &SideEntry| {
                    self.0(*side).strides().filter(|&stride| stride >= least).fold(modulus, gcd)
                };
                self.split_by(sides, Some(sides.iter().fold(least, larger)))
            })
    }

    /// Sorts the sides into groups whose [bounds](Footprint::bounds) overlap, and gives each side
    /// the number of its group as its key. Returns whether there are several groups.
    fn split_by(&self, sides: &mut [SideEntry], modulus: Option<usize>) -> bool {
        // `end` starts as far as any range of remainders wraps around.
        let (mut end, mut groups) = (0, 0);
        for side in sides.iter_mut() {
            let bounds = self.0(*side).bounds(modulus);
            end = end.max(bounds.end.saturating_sub(modulus.unwrap_or(usize::MAX)));
            side.key = bounds.start;
        }
        sides.sort_unstable();
        for side in sides.iter_mut() {
            groups += usize::from(side.key >= end);
            end = end.max(self.0(*side).bounds(modulus).end);
            side.key = groups;
        }
        // The sides before the first gap belong to the last group, which wraps around to them.
        let wrapped = sides.partition_point(|side| side.key == 0);
        sides[..wrapped].iter_mut().for_each(|side| side.key = groups);
        sides.rotate_left(wrapped);
        groups > 1
    }

    /// Checks a group that does not split. A side is compared with every other if that takes fewer
    /// steps than it has runs, or if its runs have no order. The other sides are swept.
    #[inline(never)]
    fn compare(&self, sides: &mut [SideEntry]) -> Result<()> {
        let mut compared = 0;
        for index in 0..sides.len() {
            let (side, footprint) = (sides[index], self.0(sides[index]));
            sides[index].key = footprint.bounds(None).start;
            if footprint.runs() > sides.len() || !footprint.is_nested() {
                for &other in sides[compared..].iter().filter(|other| other.excludes(side)) {
                    if let Some(address) = footprint.shared_byte(&self.0(other)) {
                        return Err(side.conflict(other, address));
                    }
                }
                sides.swap(compared, index);
                compared += 1;
            }
        }
        self.sweep(&mut sides[compared..])
    }

    /// Visits the runs of nested sides in the order of their addresses. Each side's key is the
    /// start of its next run, and the array is a binary min-heap, as any sorted array is.
    fn sweep(&self, mut heap: &mut [SideEntry]) -> Result<()> {
        heap.sort_unstable();
        // For sources and for destinations, the two sides whose runs so far end highest, each with
        // that end as its key. At most one of the two is of the same member as any other side.
        let mut highest = [[SideEntry { key: 0, id: usize::MAX }; 2]; 2];
        while let Some(&side) = heap.first() {
            let overlaps = |other: &&SideEntry| other.key > side.key && other.excludes(side);
            if let Some(&other) = highest.as_flattened().iter().find(overlaps) {
                return Err(side.conflict(other, side.key));
            }
            let ((end, next), pair) = (self.0(side).after(side.key), &mut highest[side.id % 2]);
            let replaced = usize::from(pair[0].id != side.id);
            pair[replaced] = pair[replaced].max(SideEntry { key: end, ..side });
            pair.sort_unstable_by_key(|&side| Reverse(side));
            match next {
                Some(start) => heap[0].key = start,
                None => {
                    heap.swap(0, heap.len() - 1);
                    heap.split_off_last_mut();
                }
            }
            sift_down(heap);
        }
        Ok(())
    }
}

/// Moves the root of a binary min-heap down to its place.
fn sift_down(heap: &mut [SideEntry]) {
    let mut parent = 0;
    while let Some(child) = (2 * parent + 1..heap.len()).take(2).min_by_key(|&child| heap[child])
        && heap[child] < heap[parent]
    {
        heap.swap(parent, child);
        parent = child;
    }
}
