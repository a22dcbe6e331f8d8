//! Random layouts: on each side a slice of a dense array, whose axes may be stepped, reversed and
//! permuted.
//!
//! A seed must give the same layouts on every machine. So this uses no floating point, and draws
//! no `usize`, for which the generator's output depends on the word size.

use std::iter;
use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::cases::Case;
use crate::layout::Layout;

/// The most layouts of one run, which takes about a second for each.
pub(super) const MAX_COUNT: i64 = 9999;

/// The powers of two that bound the payloads of each group, in bytes.
const MEDIUM: RangeInclusive<u32> = 17..=22;
const LARGE: RangeInclusive<u32> = 23..=26;

/// No side spans more than this, so that any seed fits on a small GPU.
const MAX_SPAN_BYTES: usize = 256 << 20;

/// The layouts of a seed, without end. A shorter run of them is the start of a longer one.
pub(super) fn cases(seed: u64) -> impl Iterator<Item = Case> {
    let mut rng = Rng::with_seed(seed);
    (1..).map(move |number| {
        let (group, powers) = if number % 4 == 0 { ("medium", MEDIUM) } else { ("large", LARGE) };
        let layout = iter::repeat_with(|| layout(&mut rng, &powers)).flatten().next();
        // With equal lengths, no name contains another, so a filter can choose one layout.
        Case::new(group, format!("random_{number:04}"), layout.expect("there is no last attempt"))
    })
}

/// One attempt at a layout, which fails if it comes out too large.
fn layout(rng: &mut Rng, powers: &RangeInclusive<u32>) -> Option<Layout> {
    let (elem_bytes, rank) = (1 << rng.u32(0..=4), rng.u32(2..=4));
    let elements = between_powers(rng, powers) / elem_bytes;
    let mut shape: Vec<_> = (1..rank).map(|_| extent(rng)).collect();
    // The remaining extent makes up the payload.
    let others: i64 = shape.iter().product();
    shape.push((others < elements).then(|| (elements + others - 1) / others)?);
    shuffle(rng, &mut shape);

    let [host, device] = [(); 2].map(|()| strides(rng, elem_bytes, &shape));
    let layout = Layout::new(elem_bytes, &shape, Some(&host), Some(&device)).ok()?;
    let span_bytes = layout.host.span_bytes.max(layout.device.span_bytes);
    (layout.payload_bytes <= 1 << powers.end() && span_bytes <= MAX_SPAN_BYTES).then_some(layout)
}

/// A number of channels or components, a power of two, or any size.
fn extent(rng: &mut Rng) -> i64 {
    match rng.u32(..3) {
        0 => rng.i64(2..=8),
        1 => 1 << rng.u32(4..=12),
        _ => between_powers(rng, &(3..=16)),
    }
}

/// A number between two powers of two, with the same chance for each doubling.
fn between_powers(rng: &mut Rng, powers: &RangeInclusive<u32>) -> i64 {
    let least = 1 << rng.u32(*powers.start()..*powers.end());
    rng.i64(least..2 * least)
}

/// The byte strides of a view with this shape, into a dense array that may be larger on any axis.
fn strides(rng: &mut Rng, elem_bytes: i64, shape: &[i64]) -> Vec<i64> {
    let mut fastest_first: Vec<_> = (0..shape.len()).collect();
    if rng.bool() {
        shuffle(rng, &mut fastest_first);
    }
    let (mut strides, mut pitch) = (vec![0; shape.len()], elem_bytes);
    for axis in fastest_first {
        let step = if one_in(rng, 4) { rng.i64(2..=3) } else { 1 };
        let margin = if one_in(rng, 2) { between_powers(rng, &(0..=6)) } else { 0 };
        strides[axis] = pitch * if one_in(rng, 8) { -step } else { step };
        pitch *= shape[axis] * step + margin;
    }
    strides
}

fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

/// [`Rng::shuffle`] would draw `usize`s.
fn shuffle<T>(rng: &mut Rng, items: &mut [T]) {
    items.sort_by_cached_key(|_| rng.u64(..));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::{Direction, Side};

    /// Users quote seeds in reports, so neither this file nor a new `fastrand` may change these.
    #[test]
    fn a_seed_always_gives_the_same_layouts() {
        let rows: Vec<_> = cases(1).map(|case| case.cells().join(" ")).take(4).collect();
        let expected = [
            "large random_0001 8 205,82,7,64 656,8,134480,941360 8,1640,-423120,3102880",
            "large random_0002 4 1068136,2 4,4272544 8,4",
            "large random_0003 2 8,572215,3 2,144,-16 6866580,-6,2",
            "medium random_0004 8 807,3,32 -256,-206592,8 64,8,-52064",
        ];
        assert_eq!(rows, expected);
        assert_ne!(cases(2).next(), cases(1).next());
    }

    #[test]
    fn every_layout_goes_both_ways_and_has_the_size_of_its_group() {
        for Case { group, layout, .. } in (0..20).flat_map(|seed| cases(seed).take(100)) {
            let sizes = if group == "large" { 8 << 20..=64 << 20 } else { 128 << 10..=4 << 20 };
            assert!(sizes.contains(&layout.payload_bytes), "{layout}");
            assert!(layout.host.span_bytes.max(layout.device.span_bytes) <= 256 << 20, "{layout}");
            assert_eq!(
                [Direction::Up, Direction::Down].map(|way| layout.refusal(way)),
                [None, None]
            );
        }
    }

    #[test]
    fn a_short_run_has_every_kind_of_layout_on_each_side() {
        type Kind = fn(&Layout, &Side) -> bool;
        let kinds: [(&str, Kind); 5] = [
            ("sliced", |all, side| {
                side.strides[0] == all.elem_bytes as i64 && side.span_bytes > all.payload_bytes
            }),
            ("stepped", |all, side| {
                side.strides.iter().all(|stride| stride.abs() > all.elem_bytes as i64)
            }),
            ("reversed", |_, side| side.strides.iter().any(|&stride| stride < 0)),
            ("permuted", |_, side| !side.strides.is_sorted_by_key(|stride| stride.abs())),
            ("tiny first axis", |all, side| {
                all.shape[0] <= 4 && side.strides[0] == all.elem_bytes as i64
            }),
        ];
        let layouts: Vec<_> = cases(1).take(40).map(|case| case.layout).collect();
        for (name, is) in kinds {
            assert!(layouts.iter().any(|layout| is(layout, &layout.host)), "{name}");
            assert!(layouts.iter().any(|layout| is(layout, &layout.device)), "{name}");
        }
    }
}
