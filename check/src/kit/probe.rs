//! Checks a transfer between arenas too large to fill, by sampling elements and the nearby bytes.

use std::collections::BTreeSet;
use std::ops::Range;

use wharf_core::Request;

use super::{Arena, Fixture, Layout, Rng, Side, Stop, Trial, Verdict, same_bytes};

/// The most gap bytes that are checked on each side of an element.
const AROUND: usize = 64;
const RANDOM_PROBES: usize = 100;

/// One sampled element: its source bytes, and the bytes expected around its destination.
struct Probe {
    index: usize,
    source: Vec<u8>,
    window: Range<usize>,
    expected: Vec<u8>,
}

impl Fixture {
    /// As [`verify_request`](Self::verify_request), but touches only the pages of a sample of the
    /// elements. The trial has margins, and its elements run forwards on both sides.
    pub(crate) fn probe(
        &self,
        trial: &Trial,
        request: &Request,
        src: &Arena,
        dst: &Arena,
    ) -> Verdict {
        let (layout, elem_bytes) = (&trial.layout, trial.layout.elem_bytes);
        let from = |index| trial.src_at + layout.offset(Side::Src, index);
        let to = |index| trial.dst_at + layout.offset(Side::Dst, index);
        let window = |index: usize| {
            let after_previous = index.checked_sub(1).map_or(0, |before| to(before) + elem_bytes);
            let next = if index + 1 < layout.count() { to(index + 1) } else { dst.bytes() };
            after_previous.max(to(index) - AROUND)..next.min(to(index) + elem_bytes + AROUND)
        };

        // Neighbouring elements share a gap, so write all the random bytes before reading any.
        let indices = sample(&mut self.rng(), layout);
        for &index in &indices {
            dst.write(window(index).start, &self.noise(window(index).len()))?;
        }
        let mut probes = Vec::new();
        for index in indices {
            let (source, window) = (self.noise(elem_bytes), window(index));
            src.write(from(index), &source)?;
            let mut expected = dst.read(window.clone())?;
            expected[to(index) - window.start..][..elem_bytes].copy_from_slice(&source);
            probes.push(Probe { index, source, window, expected });
        }

        let judge = |Probe { index, source, window, expected }: &Probe| {
            let what =
                format_args!("the destination from {}, around element {index},", window.start);
            same_bytes(what, &dst.read(window.clone())?, expected)?;
            let kept = src.read(from(*index)..from(*index) + elem_bytes)?;
            same_bytes(format_args!("the source's element {index}"), &kept, source)
        };
        // SAFETY: the arenas hold the request's elements, and are borrowed.
        let done = unsafe { self.complete(trial.op, request, trial.mode) };
        done.map_err(Stop::from)
            .and_then(|()| probes.iter().try_for_each(judge))
            .map_err(|stop| stop.during(format_args!("{trial}, {src:?} to {dst:?}")))
    }
}

/// The indices to sample: both ends, each power of two and the index before it (where a narrow
/// counter would wrap), and some random ones.
fn sample(rng: &mut Rng, layout: &Layout) -> BTreeSet<usize> {
    let count = layout.count();
    let powers = (0..=count.ilog2()).flat_map(|bit| [(1 << bit) - 1, 1 << bit]);
    let random = (0..RANDOM_PROBES).map(|_| rng.usize(..count));
    powers.chain([count - 1]).chain(random).filter(|&index| index < count).collect()
}
