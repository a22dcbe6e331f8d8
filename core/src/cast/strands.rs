//! Shares a launch's elements among the threads of the cast kernel.
//!
//! Finding an element from its number takes a division for each axis, which is more work than
//! converting it. So a thread takes a *strand*: elements that are a fixed number of steps apart
//! along one axis. It finds the first, and reaches the others by adding strides. It must find its
//! place again only where the strand passes the end of that axis.
//!
//! Neighbouring strands start at neighbouring elements, so neighbouring threads access memory
//! together. With a step of 3 and a length of 2, the elements belong to these strands:
//!
//! ```text
//! element  0 1 2 3 4 5 6 7 8 9 10
//! strand   0 1 2 0 1 2 3 4 5 3 4
//! ```

use crate::kernel::{self, THREADS};
use crate::request::Axis;
use crate::size::divisor;

/// The elements that a thread converts at once. It matches `kernels/src/cast.c`.
const BATCH: usize = 8;
/// At this length, finding the first element is a small part of a strand's work.
const LONGEST: usize = 32;
/// The threads that fill a large device. Strands grow beyond one batch only once each has one.
const ENOUGH_THREADS: usize = 1 << 17;

/// The strands of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Strands {
    /// From one element of a strand to the next. Its extent is the difference of their numbers.
    step: kernel::Axis,
    /// The number of strands.
    pub(super) count: u64,
    /// The elements in each strand that the launch's end does not cut short.
    length: u64,
    /// The axis that the strands run along.
    axis: u32,
    /// A step advances that axis's index by 2 to this power.
    index_shift: u32,
}

impl Strands {
    /// The longest strands for this many consecutive elements of a grid. None runs along the scale's
    /// axis, so the scale changes only where a thread must find its place again.
    pub(super) fn new(axes: &[Axis], scaled_axis: Option<usize>, elements: usize) -> Self {
        let wanted = (elements / ENOUGH_THREADS / BATCH * BATCH).clamp(BATCH, LONGEST);
        let (mut length, mut step) = (1, (THREADS as usize, 0, 0));
        let (mut axis, mut index_shift, mut inner_elements) = (0, 0, 1);
        for (number, &Axis { extent, src, dst }) in axes.iter().enumerate() {
            // A step spans a block of threads, or more.
            let indices = (THREADS as usize).div_ceil(divisor(inner_elements)).next_power_of_two();
            let apart = inner_elements * indices;
            let possible = (extent / indices).min(elements / divisor(apart)).min(wanted);
            if possible > length && scaled_axis != Some(number) {
                let [src, dst] = [src, dst].map(|stride| stride.wrapping_mul(indices as isize));
                (length, step) = (possible, (apart, src, dst));
                (axis, index_shift) = (number as u32, indices.ilog2());
            }
            inner_elements *= extent;
        }
        let (apart, src, dst) = step;
        let group = divisor(apart * length);
        Self {
            step: kernel::Axis::new(apart, src, dst),
            count: (elements / group * apart + apart.min(elements % group)) as u64,
            length: length as u64,
            axis,
            index_shift,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The axis, the step and the length of the strands of a whole grid.
    fn strands(extents: &[usize], scaled_axis: Option<usize>) -> (u32, u64, u64) {
        let axes: Vec<_> = extents.iter().map(|&extent| Axis { extent, src: 1, dst: 1 }).collect();
        let strands = Strands::new(&axes, scaled_axis, extents.iter().product());
        (strands.axis, strands.step.extent, strands.length)
    }

    #[test]
    fn strands_run_along_the_first_axis_that_has_room_for_them() {
        assert_eq!(strands(&[1 << 20], None), (0, 256, 8));
        assert_eq!(strands(&[3, 65536, 256], Some(0)), (1, 384, 32));
        assert_eq!(strands(&[300, 300, 300], None), (1, 300, 32));
        assert_eq!(strands(&[300, 16], None), (1, 300, 8));
    }

    #[test]
    fn no_strand_runs_along_the_axis_of_the_scale() {
        assert_eq!(strands(&[300, 16], Some(1)), (0, 256, 1));
    }
}
