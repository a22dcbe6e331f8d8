//! The two orders in which an array's elements may follow each other in memory.

use std::mem;

use wharf_core::{MAX_RANK, Result};

use super::RawView;
use super::raw::{check_rank, clamp_stride};

/// Which axis of an array runs fastest in memory. It has no effect on an element's indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StorageOrder {
    /// The last axis, as in C and NumPy.
    RowMajor,
    /// Axis 0, as in Fortran and BLAS.
    ColumnMajor,
}

impl StorageOrder {
    /// The order that a view is nearer to. A view with at most one axis longer than 1 has both, and
    /// counts as row-major.
    pub(crate) fn of(view: &RawView) -> Self {
        let mut strides = view.axes().filter(|&(extent, stride)| extent > 1 && stride != 0);
        match (strides.next(), strides.last()) {
            (Some((_, first)), Some((_, last))) if first.unsigned_abs() < last.unsigned_abs() => {
                Self::ColumnMajor
            }
            _ => Self::RowMajor,
        }
    }

    /// The strides in elements of an array in this order. `pitch` gives the room for the fastest axis,
    /// from its extent. A stride that is too large saturates, and the view then refuses it.
    pub(crate) fn strides(
        self,
        shape: &[usize],
        pitch: impl Fn(usize) -> usize,
    ) -> Result<heapless::Vec<isize, MAX_RANK>> {
        check_rank(shape.len())?;
        let mut strides: heapless::Vec<_, MAX_RANK> = shape.iter().map(|_| 0).collect();
        let mut stride = 1usize;
        for place in 0..shape.len() {
            let axis = if self == Self::RowMajor { shape.len() - 1 - place } else { place };
            let room = if place == 0 { pitch(shape[axis]) } else { shape[axis] };
            let next = stride.saturating_mul(room.max(1));
            strides[axis] = clamp_stride(mem::replace(&mut stride, next));
        }
        Ok(strides)
    }
}
