//! Layouts as the caller thinks of them, and the oracle, which copies one element at a time.

use std::fmt;

use wharf_core::{Request, Result};

use super::Side;

/// One dimension: its extent, which is above 0, and each side's stride in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The number of elements.
    pub extent: usize,
    /// The source's stride.
    pub src: isize,
    /// The destination's stride.
    pub dst: isize,
}

impl Axis {
    /// The stride of one side.
    pub const fn stride(&self, side: Side) -> isize {
        match side {
            Side::Src => self.src,
            Side::Dst => self.dst,
        }
    }
}

/// The shape and strides of both sides of a transfer, without addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The size of an element.
    pub elem_bytes: usize,
    /// The dimensions.
    pub axes: Vec<Axis>,
}

impl Layout {
    /// A layout from `(extent, source's stride, destination's stride)`, with strides in elements.
    pub fn new(elem_bytes: usize, axes: &[(usize, isize, isize)]) -> Self {
        let unit = elem_bytes as isize;
        let axes = axes.iter().map(|&(extent, src, dst)| Axis {
            extent,
            src: unit * src,
            dst: unit * dst,
        });
        Self { elem_bytes, axes: axes.collect() }
    }

    /// The layout with its source and destination swapped.
    #[must_use]
    pub fn reversed(&self) -> Self {
        self.with_axes(|axis| Axis { src: axis.dst, dst: axis.src, ..axis })
    }

    /// The same elements with each axis changed.
    #[must_use]
    pub fn with_axes(&self, change: impl FnMut(Axis) -> Axis) -> Self {
        Self { elem_bytes: self.elem_bytes, axes: self.axes.iter().copied().map(change).collect() }
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// The number of bytes that a side spans, from its lowest byte to its highest.
    pub fn span(&self, side: Side) -> usize {
        let covered = |axis: &Axis| axis.stride(side).unsigned_abs() * (axis.extent - 1);
        self.elem_bytes + self.axes.iter().map(covered).sum::<usize>()
    }

    /// The offset of a side's element (0, …, 0) from the side's lowest byte.
    pub fn origin(&self, side: Side) -> usize {
        let below = |axis: &Axis| axis.stride(side).min(0).unsigned_abs() * (axis.extent - 1);
        self.axes.iter().map(below).sum()
    }

    /// The offset of element `index` from its side's lowest byte. Axis 0 varies fastest.
    pub fn offset(&self, side: Side, mut index: usize) -> usize {
        let mut offset = 0;
        for axis in &self.axes {
            let (position, stride) = (index % axis.extent, axis.stride(side));
            let steps = if stride < 0 { axis.extent - 1 - position } else { position };
            offset += steps * stride.unsigned_abs();
            index /= axis.extent;
        }
        offset
    }

    /// The oracle. Each slice starts at its side's lowest byte.
    pub fn apply(&self, src: &[u8], dst: &mut [u8]) {
        // Finding an offset takes divisions, so that is done once for each run along axis 0.
        let run = self.axes.first().copied().unwrap_or(Axis { extent: 1, src: 0, dst: 0 });
        for first in (0..self.count()).step_by(run.extent.max(1)) {
            let [mut from, mut to] = [Side::Src, Side::Dst].map(|side| self.offset(side, first));
            for _ in 0..run.extent {
                dst[to..to + self.elem_bytes].copy_from_slice(&src[from..from + self.elem_bytes]);
                (from, to) = (from.wrapping_add_signed(run.src), to.wrapping_add_signed(run.dst));
            }
        }
    }

    /// Wharf's request for the layout. Each pointer is its side's lowest byte.
    pub fn request(&self, src: *const u8, dst: *mut u8) -> Result<Request> {
        let each = |field: fn(&Axis) -> i64| self.axes.iter().map(field).collect::<Vec<_>>();
        let request = Request::strided(
            &each(|axis| axis.extent as i64),
            self.elem_bytes as i64,
            src.wrapping_add(self.origin(Side::Src)),
            &each(|axis| axis.src as i64),
            dst.wrapping_add(self.origin(Side::Dst)),
            &each(|axis| axis.dst as i64),
        )?;
        Ok(request.expect("no extent is 0"))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.elem_bytes)?;
        self.axes
            .iter()
            .try_for_each(|Axis { extent, src, dst }| write!(f, " x{extent}({src}->{dst})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oracle_transposes_reverses_repeats_and_skips() {
        let apply = |axes: &[(usize, isize, isize)]| {
            let mut dst = [9; 6];
            Layout::new(1, axes).apply(&[0, 1, 2, 3, 4, 5], &mut dst);
            dst
        };
        assert_eq!(apply(&[(2, 1, 3), (3, 2, 1)]), [0, 2, 4, 1, 3, 5]);
        assert_eq!(apply(&[(3, -2, 1)]), [4, 2, 0, 9, 9, 9]);
        assert_eq!(apply(&[(3, 1, -2)]), [2, 9, 1, 9, 0, 9]);
        assert_eq!(apply(&[(2, 0, 1), (2, 1, 3)]), [0, 0, 9, 1, 1, 9]);
        assert_eq!(apply(&[]), [0, 9, 9, 9, 9, 9]);
    }
}
