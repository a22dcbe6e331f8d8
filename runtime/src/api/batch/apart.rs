//! Whether any destination of a batch overlaps another member.
//!
//! The faces of a grid interleave, so their spans say nothing. One sweep visits the contiguous runs
//! of all the sides by address, and costs about what moving them would.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use wharf_core::layout::Side;
use wharf_core::{Request, Result, error};

/// How far the runs so far reach: the farthest, and the farthest of any other member.
#[derive(Default)]
struct Reach([(usize, usize); 2]);

impl Reach {
    fn extend(&mut self, end: usize, member: usize) {
        let [first, second] = &mut self.0;
        if first.1 == member {
            first.0 = first.0.max(end);
        } else if end > first.0 {
            *second = std::mem::replace(first, (end, member));
        } else {
            *second = (*second).max((end, member));
        }
    }

    /// Another member that reaches past `start`.
    fn other_past(&self, start: usize, member: usize) -> Option<usize> {
        self.0.iter().find(|&&(end, other)| other != member && end > start).map(|found| found.1)
    }
}

pub(super) fn check(members: impl Iterator<Item = Request>) -> Result<()> {
    // Side `2 * m` is the source of member `m`, and the next one is its destination.
    let mut sides: Vec<_> = members.flat_map(|m| [m.runs(Side::Src), m.runs(Side::Dst)]).collect();
    let count = sides.len();
    let mut next = |side: usize| sides[side].next().map(|run| Reverse((run.start, run.end, side)));
    let mut heap: BinaryHeap<_> = (0..count).filter_map(&mut next).collect();
    let (mut read, mut written) = (Reach::default(), Reach::default());
    while let Some(Reverse((start, end, side))) = heap.pop() {
        let (member, writes) = (side / 2, side % 2 == 1);
        let clash = written.other_past(start, member).map(|writer| (writer, member));
        let reader = || read.other_past(start, member).filter(|_| writes);
        if let Some((writer, other)) = clash.or_else(|| Some((member, reader()?))) {
            return Err(
                error!(InvalidValue, "member {writer} writes {start:#x}, which member {other} uses";
                "members are unordered, so no destination may overlap another member"),
            );
        }
        if writes { &mut written } else { &mut read }.extend(end, member);
        heap.extend(next(side));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;

    #[test]
    fn the_sweep_agrees_with_comparing_every_byte() {
        // Vectors of two elements of two bytes, as `(start, increment)`, in every place.
        let vectors = || (1..9).flat_map(|start| (1..4).map(move |step| (start, step)));
        let bytes = |(start, step): (usize, usize)| (3u32 << start) | (3 << (start + 2 * step));
        let request = |src: (usize, usize), dst: (usize, usize)| {
            let [from, to] = [src.0, dst.0].map(ptr::without_provenance_mut);
            Request::vector(2, 2, from, src.1 as i64, to, dst.1 as i64).unwrap().unwrap()
        };
        let members = || vectors().flat_map(|src| vectors().map(move |dst| (src, dst)));
        for (a, b) in members().step_by(5).flat_map(|a| members().map(move |b| (a, b))) {
            let clash = (bytes(a.1) & (bytes(b.0) | bytes(b.1))) | (bytes(b.1) & bytes(a.0)) != 0;
            let checked = check([request(a.0, a.1), request(b.0, b.1)].into_iter());
            assert_eq!(checked.is_err(), clash, "{a:?} and {b:?}");
        }
    }
}
