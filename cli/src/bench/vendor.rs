//! The vendor's own 1-D, 2-D and 3-D copies, called as an application would call them.

use std::sync::Arc;

use wharf::{Queue, Result, raw};
use wharf_core::platform::Platform;
use wharf_core::{BoxCopy, Handle, Pitched, Stream};

use super::grid::{Axis, Grid};

/// At several microseconds each, more calls than this would take seconds for every transfer.
const MAX_CALLS: usize = 1 << 18;

/// The driver's copies, on the stream of a queue.
#[derive(Clone)]
pub(super) struct Vendor {
    platform: Arc<dyn Platform>,
    stream: Stream,
    /// The queue keeps the stream alive.
    _queue: Queue,
}

impl Vendor {
    pub(super) fn new(queue: &Queue) -> Result<Self> {
        let device = queue.device();
        Ok(Self {
            platform: Arc::clone(raw::platform(raw::wharf_of(device))?),
            stream: Stream { device: device.index(), handle: Handle(queue.raw_stream()?) },
            _queue: queue.clone(),
        })
    }

    pub(super) const fn stream(&self) -> Stream {
        self.stream
    }

    /// Enqueues the copies, and does not wait for them unless one fails.
    ///
    /// # Safety
    ///
    /// Their bytes stay valid and undisturbed until the stream has been waited for.
    pub(super) unsafe fn enqueue(&self, copies: &[BoxCopy]) -> Result<()> {
        // SAFETY: the queue keeps the stream alive, and the caller vouches for the bytes.
        let enqueue = |copy| unsafe { self.platform.copy(self.stream, copy) };
        copies.iter().try_for_each(enqueue).inspect_err(|_| drop(self.wait()))
    }

    pub(super) fn wait(&self) -> Result<()> {
        // SAFETY: the queue keeps the stream alive.
        unsafe { self.platform.wait_stream(self.stream) }
    }

    /// Makes the copies, and waits for them.
    ///
    /// # Safety
    ///
    /// Their bytes are valid and undisturbed during the call.
    pub(super) unsafe fn copy(&self, copies: &[BoxCopy]) -> Result<()> {
        // SAFETY: the stream is waited for before the call returns.
        unsafe { self.enqueue(copies) }?;
        self.wait()
    }

    /// Copies contiguous bytes, and waits for them.
    ///
    /// # Safety
    ///
    /// As for [`copy`](Self::copy).
    pub(super) unsafe fn copy_contiguous(
        &self,
        [from, to]: [*mut u8; 2],
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe { self.copy(&[BoxCopy::row(from, to, bytes)]) }
    }
}

/// The vendor's copies that move a grid, or a note that it would take too many.
///
/// A copy's rows run along the first axis whose strides are valid pitches. If only one other axis
/// remains, and it steps by whole rows, the copy is 3-D. Every other axis becomes a loop of calls.
pub(super) fn copies(mut grid: Grid, max_pitch: usize) -> Result<Vec<BoxCopy>, String> {
    let width = grid.width;
    let is_pitch = |stride| usize::try_from(stride).is_ok_and(|s| (width..=max_pitch).contains(&s));
    let rows = match grid.axes.iter().position(|axis| axis.strides.into_iter().all(is_pitch)) {
        Some(index) => grid.take_axis(index),
        None => Axis { extent: 1, strides: [width as isize; 2] },
    };
    let rows_apart = |planes: &Axis, side: usize| {
        let (plane, pitch) = (planes.strides[side], rows.strides[side]);
        (plane % pitch == 0 && plane / pitch >= rows.extent as isize).then_some(plane / pitch)
    };
    let planes = match &grid.axes[..] {
        [planes] if rows.extent > 1 => rows_apart(planes, 0).zip(rows_apart(planes, 1)),
        _ => None,
    };
    let (depth, plane_rows) = match planes {
        Some((src, dst)) => (grid.take_axis(0).extent, [src as usize, dst as usize]),
        None => (1, [rows.extent; 2]),
    };

    let calls = grid.blocks();
    if calls > MAX_CALLS {
        return Err(format!(
            "the vendor's copies would take {calls} calls, since one has at most three axes, with \
             strides from a row's width up to {max_pitch}"
        ));
    }
    let copy = |starts: [*mut u8; 2]| {
        let [src, dst] = [0, 1].map(|side| Pitched {
            start: starts[side],
            pitch: rows.strides[side] as usize,
            rows: plane_rows[side],
        });
        BoxCopy { src, dst, width, height: rows.extent, depth }
    };
    Ok((0..calls).map(|index| copy(grid.block(index))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::{Direction, Layout};

    /// The number of calls, and the width, height and depth of each.
    fn calls(shape: &[i64], host_strides: &[i64]) -> Result<(usize, [usize; 3]), String> {
        let layout = Layout::new(8, shape, Some(host_strides), None)?;
        let copies = copies(Grid::new(&layout, Direction::Up, [std::ptr::null_mut(); 2]), 1000)?;
        Ok((copies.len(), [copies[0].width, copies[0].height, copies[0].depth]))
    }

    #[test]
    fn a_vector_a_matrix_and_a_box_take_one_call() {
        assert_eq!(calls(&[4, 5], &[8, 32]), Ok((1, [160, 1, 1])));
        assert_eq!(calls(&[4, 5], &[8, 40]), Ok((1, [32, 5, 1])));
        assert_eq!(calls(&[4, 5, 6], &[8, 40, 240]), Ok((1, [32, 5, 6])));
    }

    #[test]
    fn what_no_pitch_expresses_takes_more_calls() {
        assert_eq!(calls(&[4, 5, 6], &[8, 40, 244]), Ok((6, [32, 5, 1])));
        assert_eq!(calls(&[4, 5], &[-8, 40]), Ok((4, [8, 5, 1])));
        assert_eq!(calls(&[4], &[0]), Ok((4, [8, 1, 1])));
        assert_eq!(calls(&[4], &[1001]), Ok((4, [8, 1, 1])));
        assert!(calls(&[1 << 20], &[-8]).unwrap_err().contains("1048576 calls"));
    }
}
