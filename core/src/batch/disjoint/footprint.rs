//! The set of bytes that one side of a member touches, and exact arithmetic on such sets.

use core::ops::Range;

use crate::MAX_RANK;
use crate::overlap::short_stride;

/// An axis as `(extent, stride in bytes)`, with a stride above 0.
type Axis = (usize, usize);

/// Room for the axes of two sides, and for the bytes of their elements.
type Axes = heapless::Vec<Axis, { 2 * (MAX_RANK + 1) }>;

/// The addresses `start + Σ index × stride`.
#[derive(Clone, Debug)]
pub(in crate::batch) struct Footprint {
    start: usize,
    /// Sorted by stride. The first has a stride of 1, and counts the bytes of a contiguous run.
    axes: Axes,
}

impl Footprint {
    /// The bytes that these `(extent, stride)` axes reach from `origin`, in a valid transfer.
    pub(in crate::batch) fn new(origin: usize, axes: impl Iterator<Item = (usize, isize)>) -> Self {
        let mut start = origin;
        let axes = merge(axes.map(|(extent, stride)| {
            start = start.wrapping_add_signed(stride.min(0) * (extent as isize - 1));
            (extent, stride.unsigned_abs())
        }));
        Self { start, axes }
    }

    /// The number of contiguous runs, which may overlap unless the footprint [is
    /// nested](Self::is_nested).
    pub(super) fn runs(&self) -> usize {
        self.axes[1..].iter().fold(1, |runs, &(extent, _)| runs.saturating_mul(extent))
    }

    /// The strides between runs, smallest first.
    pub(super) fn strides(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.axes[1..].iter().map(|&(_, stride)| stride)
    }

    /// Whether each stride steps over all that the smaller ones span, as in every destination.
    pub(super) fn is_nested(&self) -> bool {
        let axes = self.axes.iter().map(|&(extent, stride)| (extent, stride as isize));
        short_stride(1, axes).is_none()
    }

    /// A range that holds every address, or with a modulus every remainder. The range of remainders
    /// wraps around if it ends above the modulus.
    pub(super) fn bounds(&self, modulus: Option<usize>) -> Range<usize> {
        let Some(modulus) = modulus else { return self.start..self.start + reach(&self.axes) + 1 };
        let moving = self.axes.iter().filter(|&&(_, stride)| stride % modulus != 0);
        self.start % modulus..self.start % modulus + reach(moving) + 1
    }

    /// The end of the run that starts at `start`, and the start of the next, in a nested footprint.
    pub(super) fn after(&self, start: usize) -> (usize, Option<usize>) {
        let (mut at, mut next) = (self.start, None);
        for &(extent, stride) in self.axes[1..].iter().rev() {
            let index = (start - at) / stride;
            at += index * stride;
            next = if index + 1 < extent { Some(at + stride) } else { next };
        }
        (start + self.axes[0].0, next)
    }

    /// An address that is in both footprints, if there is one.
    pub(super) fn shared_byte(&self, other: &Self) -> Option<usize> {
        let mut part = self.intersects(other).then(|| self.clone())?;
        // Bisects each axis, and keeps a half that still intersects the other footprint.
        for axis in (0..part.axes.len()).rev() {
            while let (extent @ 2.., stride) = part.axes[axis] {
                part.axes[axis].0 = extent / 2;
                if !part.intersects(other) {
                    part.start += extent / 2 * stride;
                    part.axes[axis].0 = extent - extent / 2;
                }
            }
        }
        Some(part.start)
    }

    /// The two share a byte if steps up from the first byte of one and down from the last byte of
    /// the other can meet, that is, if steps along the axes of both add up to that distance.
    fn intersects(&self, other: &Self) -> bool {
        let (own, other_bounds) = (self.bounds(None), other.bounds(None));
        let axes = self.axes.iter().chain(&other.axes).copied();
        own.start < other_bounds.end
            && other_bounds.start < own.end
            && has_offset(&merge(axes), other_bounds.end - 1 - own.start)
    }
}

/// Sorts axes by stride, and folds each into a smaller one if together they reach every multiple of
/// the smaller stride. That turns a sliding window, or two axes with one stride, into a single axis.
fn merge(axes: impl Iterator<Item = Axis>) -> Axes {
    let mut sorted: Axes = axes.filter(|&(extent, stride)| extent > 1 && stride > 0).collect();
    sorted.sort_unstable_by_key(|&(_, stride)| stride);
    let mut merged = Axes::from_iter([(1, 1)]);
    for &(extent, stride) in &sorted {
        match merged.iter_mut().find(|inner| stride % inner.1 == 0 && stride / inner.1 <= inner.0) {
            Some(inner) => inner.0 += (extent - 1) * (stride / inner.1),
            None => merged.extend([(extent, stride)]),
        }
    }
    merged
}

/// The largest offset that these axes reach.
fn reach<'a>(axes: impl IntoIterator<Item = &'a Axis>) -> usize {
    axes.into_iter().map(|&(extent, stride)| (extent - 1) * stride).sum()
}

/// Whether some index on each of these sorted axes gives exactly this offset.
fn has_offset(axes: &[Axis], offset: usize) -> bool {
    let Some((&(extent, stride), inner)) = axes.split_last() else { return offset == 0 };
    let first = offset.saturating_sub(reach(inner)).div_ceil(stride);
    let mut last = (offset / stride).min(extent - 1);
    // `period` steps on this axis equal a whole number of steps on an inner axis. A solution can
    // trade the former for the latter until that axis runs out, so one period of indices is enough.
    for axis in inner {
        let period = axis.1 / gcd(axis.1, stride);
        last = last.min(offset.saturating_sub(reach([axis])) / stride + period);
    }
    (first..=last).any(|index| has_offset(inner, offset - index * stride))
}

pub(super) const fn gcd(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
