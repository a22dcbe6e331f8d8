//! The arguments that all the vendors' calls have, and the checks that need nothing else.

use cty::c_void;
use wharf_core::plan::Tuning;
use wharf_core::sides::Direction;
use wharf_core::{Handle, Request, Result};

/// The planner's thresholds, for the calls that are passed on before their device is known.
const TUNING: Tuning = Tuning::DISCRETE;

/// One side of a call.
#[derive(Clone, Copy)]
pub(crate) struct Array {
    pub(crate) start: *const c_void,
    /// The elements from one column to the next.
    pub(crate) leading: i64,
}

/// A call, unchecked. A vector is a matrix of one row, whose increment is its leading dimension.
#[derive(Clone, Copy)]
pub(crate) struct Arguments {
    pub(crate) direction: Direction,
    pub(crate) rows: i64,
    pub(crate) cols: i64,
    pub(crate) elem_bytes: i64,
    pub(crate) src: Array,
    pub(crate) dst: Array,
    /// The stream of an async call. The others are on the null stream.
    pub(crate) stream: Option<Handle>,
}

impl Arguments {
    /// Whether the columns are so long or so few that the vendor's copy loses nothing between them.
    #[inline]
    pub(crate) const fn is_wide(&self) -> bool {
        (self.src.leading == self.rows && self.dst.leading == self.rows)
            || self.cols <= TUNING.vendor_rows as i64
            || self.column_bytes() >= TUNING.vendor_block_bytes as i64
    }

    /// Whether the vendor's copy is so short that even querying the driver would slow it
    /// measurably.
    #[inline]
    pub(crate) const fn is_small(&self) -> bool {
        self.column_bytes().saturating_mul(self.cols) < TUNING.small_bytes as i64 && self.is_wide()
    }

    const fn column_bytes(&self) -> i64 {
        self.rows.saturating_mul(self.elem_bytes)
    }

    /// The larger side's bytes from one column to the next, even if there is only one column.
    pub(crate) fn pitch(&self) -> usize {
        let bytes = self.src.leading.max(self.dst.leading).saturating_mul(self.elem_bytes);
        bytes.try_into().unwrap_or(usize::MAX)
    }

    /// The transfer, if the arguments are valid and it is not empty.
    pub(crate) fn request(&self) -> Result<Option<Request>> {
        let Self { rows, cols, elem_bytes, src, dst, .. } = *self;
        let (a, b) = (src.start.cast(), dst.start.cast_mut().cast());
        Request::matrix((rows, cols), elem_bytes, a, src.leading, b, dst.leading)
    }
}
