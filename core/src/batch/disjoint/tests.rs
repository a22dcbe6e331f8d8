//! The check against a comparison of every byte, and the number of its steps on large members.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::*;

/// An origin, and axes as `(extent, stride)`. The first axis is usually the bytes of an element.
type Side = (usize, Vec<(usize, isize)>);

/// The result for members given as `[src, dst]`, and how many footprints the check looked at.
fn check(members: &[[Side; 2]]) -> (Result<()>, usize) {
    let steps = Cell::new(0);
    let footprint = |side: SideEntry| {
        steps.set(steps.get() + 1);
        let (origin, axes) = &members.as_flattened()[side.id];
        Footprint::new(*origin, axes.iter().copied())
    };
    (Check(&footprint).group(&mut Vec::from_iter(SideEntry::all(members.len())), 0), steps.get())
}

fn bytes((origin, axes): &Side) -> BTreeSet<usize> {
    axes.iter().fold([*origin].into(), |inner, &(extent, stride)| {
        let steps =
            |at: usize| (0..extent as isize).map(move |i| at.wrapping_add_signed(i * stride));
        inner.into_iter().flat_map(steps).collect()
    })
}

/// A side of up to three axes, whose strides are often multiples of `unit`.
fn random_side(rng: &mut fastrand::Rng, unit: isize, nested: bool) -> Side {
    loop {
        let mut axes = vec![(rng.usize(1..4), 1)];
        for _ in 0..rng.usize(..4) {
            let stride = match rng.u8(..8) {
                0 => rng.isize(-60..60),
                1..4 => unit * rng.isize(-3..4),
                _ => unit * [1, 8, -8, 64][rng.usize(..4)],
            };
            axes.push((rng.usize(1..8), stride));
        }
        if !nested || crate::overlap::short_stride(1, axes.iter().copied()).is_none() {
            return (rng.usize(100_000..100_000 + 20 * unit as usize), axes);
        }
    }
}

#[test]
fn two_footprints_share_a_byte_exactly_if_their_sets_do() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let unit = rng.isize(1..12);
        let sides = [(); 2].map(|()| random_side(&mut rng, unit, false));
        let [a, b] = sides.each_ref().map(|side| Footprint::new(side.0, side.1.iter().copied()));
        let shared = &bytes(&sides[0]) & &bytes(&sides[1]);
        let found = a.shared_byte(&b);
        assert!(found.map_or(shared.is_empty(), |byte| shared.contains(&byte)), "{sides:?}");
    }
}

#[test]
fn a_list_is_refused_exactly_if_a_destination_shares_a_byte_with_another_member() {
    let (mut rng, mut longest) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..200 {
        // A valid list grows by each new member that keeps it valid.
        let (unit, mut members, mut sets) = (rng.isize(4..60), Vec::new(), Vec::new());
        for _ in 0..40 {
            members.push([false, true].map(|nested| random_side(&mut rng, unit, nested)));
            sets.push(members[sets.len()].each_ref().map(bytes));
            let new = sets.len() - 1;
            let used = |m: usize, at: &usize| sets[m].iter().any(|set| set.contains(at));
            let mut conflicts =
                (0..new).flat_map(|old| [(old, new), (new, old)]).flat_map(|(w, m)| {
                    let shared = sets[w][1].iter().filter(move |at| used(m, at));
                    shared
                        .map(move |at| format!("member {w} writes {at:#x}, which member {m} uses"))
                });
            let Err(error) = check(&members).0 else {
                assert_eq!(conflicts.next(), None, "{members:?}");
                continue;
            };
            assert!(conflicts.any(|text| error.to_string().starts_with(&text)), "{members:?}");
            (_, _) = (members.pop(), sets.pop());
        }
        longest = longest.max(members.len());
    }
    assert!(longest > 10);
}

#[test]
fn the_sweep_agrees_with_comparing_every_byte() {
    // Vectors of two elements of two bytes, in every place.
    let vectors =
        || (1..9).flat_map(|at| (1..4).map(move |step| (at, vec![(2, 1), (2, 2 * step)])));
    let members =
        Vec::from_iter(vectors().flat_map(|src| vectors().map(move |to| [src.clone(), to])));
    let masks = Vec::from_iter(members.iter().map(|member| {
        member.each_ref().map(bytes).map(|set| set.iter().map(|at| 1 << at).sum::<u32>())
    }));
    for a in (0..members.len()).step_by(5) {
        for b in 0..members.len() {
            let ([a_src, a_dst], [b_src, b_dst]) = (masks[a], masks[b]);
            let pair = [members[a].clone(), members[b].clone()];
            let conflict = (a_dst & (b_src | b_dst)) | (b_dst & a_src) != 0;
            assert_eq!(check(&pair).0.is_err(), conflict, "{pair:?}");
        }
    }
}

/// Members that write these sides, and all read one byte elsewhere.
fn writing(sides: impl IntoIterator<Item = Side>) -> Vec<[Side; 2]> {
    sides.into_iter().map(|dst| [(1, Vec::new()), dst]).collect()
}

#[test]
fn interleaved_members_take_a_few_steps_each_however_many_runs_they_have() {
    const N: usize = 500;
    let (long, row, plane) = (1 << 24, 8 * N as isize, 8 * (N * N) as isize);
    let at = |x: usize, y: usize, z: usize| 8 * (1 + x + N * (y + N * z));
    let piece = |piece: usize| {
        let ways = [piece % 3, piece / 3 % 3, piece / 9];
        let ([x, y, z], extents) = (ways.map(|w| [0, 1, N - 1][w]), ways.map(|w| [1, N - 2, 1][w]));
        (at(x, y, z), vec![(8 * extents[0], 1), (extents[1], row), (extents[2], plane)])
    };
    let brick = |b: usize| {
        (at(b % 10 * 50, b / 10 % 10 * 50, b / 100 * 50), vec![(400, 1), (50, row), (50, plane)])
    };
    let lists = [
        // Two vectors with one stride, and two with different strides.
        writing([8, 12].map(|start| (start, vec![(4, 1), (long, 8)]))),
        writing([(8, 16), (12, 24)].map(|(start, stride)| (start, vec![(4, 1), (long, stride)]))),
        // The rows of a matrix, the halo and the interior of a grid, and the bricks of a grid.
        writing((0..N).map(|x| (at(x, 0, 0), vec![(8, 1), (N, row)]))),
        writing((0..27).map(piece)),
        writing((0..1000).map(brick)),
    ];
    for (index, mut members) in lists.into_iter().enumerate() {
        let (result, steps) = check(&members);
        assert!(result.is_ok() && steps <= 30 * members.len(), "list {index} took {steps} steps");
        let last = members[members.len() - 1][1].clone();
        let end = Footprint::new(last.0, last.1.into_iter()).bounds(None).end;
        members.push([(end - 1, Vec::new()), (2, Vec::new())]);
        let error = check(&members).0.unwrap_err().to_string();
        assert!(error.contains(&format!("writes {:#x}", end - 1)), "list {index}: {error}");
    }
}

#[test]
fn a_long_sliding_window_leaves_exactly_its_gaps_free() {
    // Strides of 16 and 24 reach every multiple of 8 but the second and the last but one.
    let (n, origin) = (1 << 20, 1000);
    let last = origin + (n - 1) * (16 + 24);
    let windows = [(origin, vec![(4, 1), (n, 16), (n, 24)]), (1, Vec::new())];
    let is_free = |dst: Side| check(&[windows.clone(), [(2, Vec::new()), dst]]).0.is_ok();
    let words = [origin, origin + 8, origin + 16, last / 16 * 8, last - 16, last - 8, last];
    let free = words.map(|start| is_free((start, vec![(4, 1)])));
    assert_eq!(free, [false, true, false, false, false, true, false]);
    assert!(is_free((origin + 4, vec![(4, 1), (5 * n, 8)])));
    assert!(!is_free((origin + 4, vec![(5, 1), (5 * n, 8)])));
}
