//! Seeded random layouts, biased towards the cases that Wharf treats specially.

use super::{Axis, Layout, Rng, Side};

/// A valid layout of any rank, each of whose sides spans at most `room` bytes.
pub fn layout(rng: &mut Rng, room: usize) -> Layout {
    loop {
        let elem_bytes = match rng.u8(..10) {
            0..6 => 1 << rng.u8(..5),
            6..9 => rng.usize(1..=48),
            _ => magnitude(rng, room / 4),
        };
        if let Some(axes) = axes(rng, [elem_bytes; 2], room) {
            return Layout { elem_bytes, axes };
        }
    }
}

/// Valid axes for a source and a destination with elements of these sizes, or `None` if a side would
/// span more than `room` bytes.
pub fn axes(rng: &mut Rng, [src_bytes, dst_bytes]: [usize; 2], room: usize) -> Option<Vec<Axis>> {
    let rank = if rng.bool() { rng.usize(1..=3) } else { rng.usize(0..=wharf_core::MAX_RANK) };
    // Take the larger of two random sizes, since most bugs need more than a few elements.
    let most = room / src_bytes.max(dst_bytes);
    let count = magnitude(rng, most).max(magnitude(rng, most));
    let extents = extents(rng, rank, count);

    let mut order: Vec<_> = (0..rank).collect();
    rng.shuffle(&mut order);
    let dst = strides(rng, dst_bytes, &extents, &order);
    if rng.u8(..3) == 0 {
        rng.shuffle(&mut order);
    }
    let mut src = strides(rng, src_bytes, &extents, &order);
    // Only a source may have repeated or overlapping elements.
    if rank > 0 && rng.u8(..6) == 0 {
        src[rng.usize(..rank)] = if rng.bool() { 0 } else { rng.isize(-9..=9) };
    }
    let axes =
        Vec::from_iter((0..rank).map(|i| Axis { extent: extents[i], src: src[i], dst: dst[i] }));
    let span = |side, elem_bytes| Layout { elem_bytes, axes: axes.clone() }.span(side);
    (span(Side::Src, src_bytes).max(span(Side::Dst, dst_bytes)) <= room).then_some(axes)
}

/// A random offset for a span in `room` bytes: at either end, or anywhere at a random alignment.
pub fn place(rng: &mut Rng, span: usize, room: usize) -> usize {
    match rng.u8(..8) {
        0 => 0,
        1 => room - span,
        2..5 => rng.usize(..=room - span) & !255,
        _ => rng.usize(..=room - span) & (usize::MAX << rng.u8(..5)),
    }
}

/// A random number from 1 to `most`, with every bit length equally likely.
pub fn magnitude(rng: &mut Rng, most: usize) -> usize {
    let most = most.max(1);
    let least = 1 << rng.u32(..=most.ilog2());
    rng.usize(least..=most.min(2 * least - 1))
}

/// Extents whose product is at most `count`.
fn extents(rng: &mut Rng, rank: usize, mut count: usize) -> Vec<usize> {
    let extent = |after: usize| {
        // Leave room for two elements on each later axis, or high ranks would be mostly ones.
        let most = (count >> after).max(count.min(2));
        let extent = match rng.u8(..12) {
            0 => 1,
            _ if after == 0 => most,
            1..4 => 1 << magnitude(rng, most).ilog2(),
            _ => magnitude(rng, most).max(most.min(2)),
        };
        count /= extent;
        extent
    };
    (0..rank).rev().map(extent).collect()
}

/// Strides that do not overlap, and grow along the axes in `order`.
fn strides(rng: &mut Rng, elem_bytes: usize, extents: &[usize], order: &[usize]) -> Vec<isize> {
    let (dense, forwards) = (rng.u8(..4) == 0, rng.u8(..3) > 0);
    let (mut strides, mut covered, mut whole) = (vec![0; extents.len()], elem_bytes, elem_bytes);
    for &axis in order {
        let distance = match rng.u8(..10) {
            _ if dense => whole,
            0..3 => whole,
            3 => covered,
            4 => whole * rng.usize(2..=3),
            5 => covered + rng.usize(1..=17),
            6 => (whole + 1).next_multiple_of(16),
            _ => whole + elem_bytes * rng.usize(1..=4),
        };
        covered += distance * (extents[axis] - 1);
        whole = distance * extents[axis];
        strides[axis] =
            if forwards || rng.bool() { distance as isize } else { -(distance as isize) };
    }
    strides
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_hundred_layouts_have_every_rank_and_every_kind_of_stride() {
        let mut rng = Rng::with_seed(1);
        let layouts: Vec<_> = (0..400).map(|_| layout(&mut rng, 1 << 16)).collect();
        let long = |layout: &Layout| layout.axes.iter().filter(|axis| axis.extent > 1).count();
        for rank in 0..=wharf_core::MAX_RANK {
            assert!(layouts.iter().any(|layout| long(layout) == rank), "rank {rank}");
        }
        for signs in [(1, 1), (1, -1), (-1, 1), (-1, -1), (0, 1), (0, -1)] {
            let mut axes = layouts.iter().flat_map(|layout| &layout.axes);
            assert!(axes.any(|axis| (axis.src.signum(), axis.dst.signum()) == signs), "{signs:?}");
        }
    }
}
