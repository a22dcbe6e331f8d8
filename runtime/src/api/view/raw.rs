//! The arithmetic of views: a pointer, extents and strides, with no type and no borrow.
//!
//! Nothing here touches memory. In a view that has elements, the payload and the span fit `isize`.
//! A stride that is never used (the view is empty, or the extent is 1) may be anything.

use std::ops::Bound;
use std::ptr::NonNull;

use wharf_core::quantity::Counted;
use wharf_core::{MAX_RANK, Result, ensure, error};

use super::StorageOrder;

/// What is known of a view's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Aligned memory that the processor may touch.
    Host,
    /// Device memory of the runtime that has this id.
    Runtime(u64),
    /// Anything: only the driver can tell.
    Foreign,
}

/// Where a view's elements are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawView {
    /// The address of element (0, …, 0).
    pub(crate) start: *mut u8,
    pub(crate) origin: Origin,
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

/// Getters.
impl RawView {
    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    /// The strides in bytes.
    pub(crate) fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// The shape, as a [`Request`](wharf_core::Request) takes it.
    pub(crate) fn shape_i64(&self) -> heapless::Vec<i64, MAX_RANK> {
        self.shape().iter().map(|&extent| extent as i64).collect()
    }

    /// The strides, as a request takes them.
    pub(crate) fn strides_i64(&self) -> heapless::Vec<i64, MAX_RANK> {
        self.strides().iter().map(|&stride| stride as i64).collect()
    }

    /// Each axis's extent and stride in bytes.
    pub(crate) fn axes(&self) -> impl Iterator<Item = (usize, isize)> + Clone {
        self.shape().iter().copied().zip(self.strides().iter().copied())
    }

    /// The number of elements.
    pub(crate) fn len(&self) -> usize {
        self.shape().iter().fold(1, |len, &extent| len.saturating_mul(extent))
    }

    /// The elements as a slice, if they are contiguous and in host memory.
    pub(super) fn host_slice<T>(&self) -> Option<NonNull<[T]>> {
        let start = NonNull::new(self.start.cast())?;
        (self.origin == Origin::Host && self.is_contiguous::<T>())
            .then(|| NonNull::slice_from_raw_parts(start, self.len()))
    }

    /// Whether the elements follow each other without gaps, in column-major order.
    fn is_contiguous<T>(&self) -> bool {
        let follow = |bytes: usize, (extent, stride): (usize, isize)| {
            (extent == 1 || stride == bytes as isize).then(|| bytes * extent)
        };
        self.len() == 0 || self.axes().try_fold(size_of::<T>(), follow).is_some()
    }

    pub(crate) fn axis(&self, axis: usize) -> Result<(usize, isize)> {
        self.axes().nth(axis).ok_or_else(|| self.no_axis(axis))
    }

    fn no_axis(&self, axis: usize) -> wharf_core::Error {
        error!(InvalidValue, "axis is {axis} in a view of rank {}", self.rank; "axes count from 0")
    }
}

/// Constructors.
impl RawView {
    pub(super) fn dense<T>(start: *mut T, len: usize, origin: Origin) -> Self {
        let (shape, strides) = ([len; MAX_RANK], [size_of::<T>() as isize; MAX_RANK]);
        Self { start: start.cast(), origin, rank: 1, shape, strides }
    }

    pub(super) fn foreign<T>(start: *mut T, shape: &[usize], strides: &[isize]) -> Result<Self> {
        check_ranks(shape, strides)?;
        let axes = shape.iter().copied().zip(strides.iter().copied());
        let view = Self::dense(start, 0, Origin::Foreign).with_axes(axes).check_size::<T>()?;
        ensure!(view.len() == 0 || !start.is_null(), else InvalidPointer,
            "start is null"; "only an empty view may be null");
        Ok(view)
    }

    pub(super) fn vector<T>(self, n: usize, inc: usize) -> Result<Self> {
        ensure!(inc > 0 || n == 0, else InvalidSize, "inc is 0"; "an increment is at least 1");
        self.strided::<T>(0, &[n], &[clamp_stride(inc)])
    }

    pub(super) fn matrix<T>(self, rows: usize, cols: usize, ld: usize) -> Result<Self> {
        ensure!(ld >= rows || cols == 0, else InvalidSize,
            "ld is {ld} for {}", Counted(rows, "row");
            "a leading dimension is at least the number of rows");
        self.strided::<T>(0, &[rows, cols], &[1, clamp_stride(ld)])
    }

    pub(super) fn row_major<T>(self, shape: &[usize]) -> Result<Self> {
        self.strided::<T>(0, shape, &StorageOrder::RowMajor.strides(shape, |row| row)?)
    }

    /// Lays an array over this contiguous view. `offset` and `strides` count elements.
    pub(super) fn strided<T>(
        self,
        offset: usize,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        check_ranks(shape, strides)?;
        ensure!(self.is_contiguous::<T>(), else InvalidValue,
            "data has shape {:?} and byte strides {:?}", self.shape(), self.strides();
            "a new layout needs contiguous data");
        // A stride that saturates is either never used or refused by `check_size`.
        let byte_strides = strides.iter().map(|s| s.saturating_mul(size_of::<T>() as isize));
        let view = self.with_axes(shape.iter().copied().zip(byte_strides)).check_size::<T>()?;
        if view.len() == 0 {
            return Ok(view);
        }
        let reaches = shape.iter().zip(strides).map(|(&n, &stride)| (n - 1) as isize * stride);
        let below = reaches.clone().map(|reach| reach.min(0).unsigned_abs()).sum::<usize>();
        ensure!(offset >= below, else InvalidSize,
            "offset is {offset}, and the negative strides need {below}";
            "a view stays within its data");
        let needed = offset as u128 + reaches.map(|reach| reach.max(0) as u128).sum::<u128>() + 1;
        ensure!(needed <= self.len() as u128, else InvalidSize,
            "data has {}, and the layout needs {needed}", Counted(self.len(), "element");
            "a view stays within its data");
        Ok(Self { start: self.start.wrapping_add(offset * size_of::<T>()), ..view })
    }

    /// The same start with other axes, of which there are at most `MAX_RANK`.
    pub(crate) fn with_axes(mut self, axes: impl Iterator<Item = (usize, isize)>) -> Self {
        self.rank = 0;
        for axis in axes {
            (self.shape[self.rank], self.strides[self.rank]) = axis;
            self.rank += 1;
        }
        self
    }

    /// Refuses a payload or span that does not fit `isize`.
    fn check_size<T>(self) -> Result<Self> {
        let payload = self.len().saturating_mul(size_of::<T>());
        let span = self.axes().fold(size_of::<T>(), |span, (extent, stride)| {
            span.saturating_add(extent.saturating_sub(1).saturating_mul(stride.unsigned_abs()))
        });
        ensure!(payload == 0 || isize::try_from(payload.max(span)).is_ok(), else InvalidSize,
            "the shape is {:?} with byte strides {:?}", self.shape(), self.strides();
            "a view's size and span in bytes must fit isize");
        Ok(self)
    }
}

/// Derived views.
impl RawView {
    pub(super) fn range(self, axis: usize, range: (Bound<usize>, Bound<usize>)) -> Result<Self> {
        let first = match range.0 {
            Bound::Included(index) => index as u128,
            Bound::Excluded(index) => index as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.1 {
            Bound::Included(index) => index as u128 + 1,
            Bound::Excluded(index) => index as u128,
            Bound::Unbounded => self.axis(axis)?.0 as u128,
        };
        self.narrow(axis, first, end)
    }

    pub(super) fn block(self, corner: &[usize], shape: &[usize]) -> Result<Self> {
        ensure!(corner.len() == self.rank && shape.len() == self.rank, else InvalidSize,
            "corner is {corner:?} and shape is {shape:?} for rank {}", self.rank;
            "each has one entry for every axis");
        corner.iter().zip(shape).enumerate().try_fold(self, |view, (axis, (&first, &extent))| {
            view.narrow(axis, first as u128, first as u128 + extent as u128)
        })
    }

    pub(super) fn step(mut self, axis: usize, step: usize) -> Result<Self> {
        let (extent, stride) = self.axis(axis)?;
        ensure!(step > 0, else InvalidSize, "step is 0"; "a step is at least 1");
        self.shape[axis] = extent.div_ceil(step);
        if step < extent {
            self.strides[axis] = stride.saturating_mul(clamp_stride(step));
        }
        Ok(self)
    }

    pub(super) fn reverse(mut self, axis: usize) -> Result<Self> {
        let (extent, stride) = self.axis(axis)?;
        self.advance(extent.saturating_sub(1), stride);
        self.strides[axis] = stride.saturating_neg();
        Ok(self)
    }

    pub(crate) fn transpose(mut self) -> Self {
        self.shape[..self.rank].reverse();
        self.strides[..self.rank].reverse();
        self
    }

    pub(super) fn permute(self, order: &[usize]) -> Result<Self> {
        ensure!(order.len() == self.rank && (0..self.rank).all(|axis| order.contains(&axis)),
            else InvalidValue,
            "order is {order:?} for rank {}", self.rank; "a permutation names every axis once");
        Ok(self.with_axes(order.iter().map(|&axis| (self.shape[axis], self.strides[axis]))))
    }

    pub(super) fn pick(self, axis: usize, index: usize) -> Result<Self> {
        let view = self.narrow(axis, index as u128, index as u128 + 1)?;
        Ok(view.with_axes(view.axes().take(axis).chain(view.axes().skip(axis + 1))))
    }

    pub(super) fn repeat<T>(self, axis: usize, count: usize) -> Result<Self> {
        if axis > self.rank {
            return Err(self.no_axis(axis));
        }
        check_rank(self.rank + 1)?;
        let axes = self.axes().take(axis).chain([(count, 0)]).chain(self.axes().skip(axis));
        self.with_axes(axes).check_size::<T>()
    }

    /// Keeps indices `first..end` of an axis. The bounds have 128 bits so that no sum overflows.
    fn narrow(mut self, axis: usize, first: u128, end: u128) -> Result<Self> {
        let (extent, stride) = self.axis(axis)?;
        ensure!(first <= end && end <= extent as u128, else InvalidSize,
            "the range is {first}..{end} on axis {axis}, of extent {extent}";
            "a range runs forwards and stays within its axis");
        self.shape[axis] = (end - first) as usize;
        self.advance(first as usize, stride);
        Ok(self)
    }

    /// Moves the start to another element. An empty view has no elements, and keeps its address.
    fn advance(&mut self, steps: usize, stride: isize) {
        if self.len() > 0 {
            self.start = self.start.wrapping_offset(steps as isize * stride);
        }
    }
}

/// Saturates a stride to `isize`. A stride that large is either never used or refused.
pub(super) fn clamp_stride(stride: usize) -> isize {
    stride.try_into().unwrap_or(isize::MAX)
}

fn check_ranks(shape: &[usize], strides: &[isize]) -> Result<()> {
    ensure!(shape.len() == strides.len(), else InvalidSize,
        "the view has {} and {}", Counted(shape.len(), "extent"), Counted(strides.len(), "stride");
        "every axis has one of each");
    check_rank(shape.len())
}

pub(super) fn check_rank(rank: usize) -> Result<()> {
    ensure!(rank <= MAX_RANK, else InvalidSize, "the rank is {rank}"; "a view has at most 8 axes");
    Ok(())
}
