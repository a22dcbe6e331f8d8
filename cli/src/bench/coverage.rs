//! Finds the distinct cache lines or bytes that one side of a layout touches.
//!
//! The limit charges for each of them once, whatever the signs and the order of the strides, and
//! however often zero or overlapping strides repeat an element.

use std::ptr;

use super::grid::{Axis, Grid};
use crate::layout::{Direction, Layout, Side};

const WORD_BITS: usize = u64::BITS as usize;

/// A bitmap of the side's span, with one bit for each unit of `unit_bytes`. The bit is set if the
/// unit holds part of an element.
pub(super) fn bitmap(layout: &Layout, side: &Side, unit_bytes: usize) -> Vec<u64> {
    // A reversed axis covers the same bytes as a forward one that starts at its other end.
    let axes = layout.shape.iter().zip(&side.strides).filter(|&(&extent, _)| extent > 1);
    let mut axes = Vec::from_iter(axes.map(|(&extent, stride)| Axis {
        extent: extent as usize,
        strides: [stride.abs() as isize, 0],
    }));
    axes.sort_by_key(|axis| axis.strides);
    let mut grid = Grid { starts: [ptr::null_mut(); 2], width: layout.elem_bytes, axes };
    // An axis whose gaps are shorter than a unit skips no unit, so it only widens the block.
    while grid.axes.first().is_some_and(|it| (it.strides[0] as usize) < grid.width + unit_bytes) {
        let Axis { extent, strides: [stride, _] } = grid.take_axis(0);
        grid.width += (extent - 1) * stride as usize;
    }
    let mut words = vec![0; side.span_bytes.div_ceil(unit_bytes * WORD_BITS)];
    for start in (0..grid.blocks()).map(|index| grid.block(index)[0].addr()) {
        for unit in start / unit_bytes..(start + grid.width).div_ceil(unit_bytes) {
            words[unit / WORD_BITS] |= 1 << (unit % WORD_BITS);
        }
    }
    words
}

/// The distinct bytes that a transfer reads. That is the payload, unless the source repeats some.
pub(super) fn source_bytes(layout: &Layout, direction: Direction) -> usize {
    match layout.sides(direction) {
        [source, _] if source.unwritable.is_none() => layout.payload_bytes,
        [source, _] => bitmap(layout, source, 1).iter().map(|it| it.count_ones() as usize).sum(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fastrand::Rng;

    use super::*;

    #[test]
    fn any_strides_cover_the_units_that_their_elements_touch() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..2000 {
            let shape = [(); 3].map(|()| rng.i64(1..5));
            let strides = [(); 3].map(|()| rng.i64(-300..300) / [1, 20, 999][rng.usize(..3)]);
            let layout = Layout::new(rng.i64(1..12), &shape, Some(&strides), None).unwrap();
            let mut bytes =
                Vec::from_iter((0..layout.elem_bytes).map(|at| at + layout.host.origin));
            for (extent, stride) in shape.into_iter().zip(strides) {
                let along =
                    |&at: &usize| (0..extent).map(move |i| (at as i64 + i * stride) as usize);
                bytes = bytes.iter().flat_map(along).collect();
            }
            for unit_bytes in [1, 64] {
                let words = bitmap(&layout, &layout.host, unit_bytes);
                let set =
                    (0..64 * words.len()).filter(|bit| words[bit / 64] >> (bit % 64) & 1 == 1);
                let expected = BTreeSet::from_iter(bytes.iter().map(|at| at / unit_bytes));
                assert_eq!(BTreeSet::from_iter(set), expected, "{layout}");
            }
            let distinct = BTreeSet::from_iter(bytes).len();
            assert_eq!(source_bytes(&layout, Direction::Up), distinct, "{layout}");
        }
    }
}
