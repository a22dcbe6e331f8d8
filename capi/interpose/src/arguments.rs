//! The arguments that all the vendors' calls have, and the checks that need nothing else.

use std::ops::Range;

use cty::c_void;
use wharf_core::layout::Side;
use wharf_core::plan::Tuning;
use wharf_core::sides::Direction;
use wharf_core::{Handle, Request};

/// The planner's thresholds, for the calls that are passed on before their device is known.
const TUNING: Tuning = Tuning::DISCRETE;

/// The size of a 1-D, 2-D or 3-D copy.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    /// Contiguous bytes.
    Bytes(usize),
    /// A width in bytes, and a height.
    Rows(usize, usize),
    /// A width in bytes, a height and a depth.
    Planes(usize, usize, usize),
}

/// One side of a call.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    /// The address that the program passed.
    pub start: *const c_void,
    /// The byte, row and plane at which the copy begins.
    pub origin: [usize; 3],
    /// The bytes from one row to the next. A 1-D copy ignores it.
    pub pitch: usize,
    /// The rows from one plane to the next. Only a 3-D copy uses it.
    pub rows: usize,
}

impl Array {
    /// A side of a 2-D copy that begins at `start`.
    pub const fn pitched(start: *const c_void, pitch: usize) -> Self {
        Self { start, origin: [0; 3], pitch, rows: 0 }
    }

    /// The bytes from `start` to a row of a plane, both counted from the origin.
    fn offset(&self, row: usize, plane: usize) -> Option<usize> {
        let [x, y, z] = self.origin;
        let rows =
            z.checked_add(plane)?.checked_mul(self.rows)?.checked_add(y.checked_add(row)?)?;
        rows.checked_mul(self.pitch)?.checked_add(x)
    }
}

/// A call, unchecked.
#[derive(Clone, Copy, Debug)]
pub struct Arguments {
    /// The direction that the program stated, or `Copy` if it left that to the driver.
    pub direction: Direction,
    /// How much is copied.
    pub extent: Extent,
    /// The source.
    pub src: Array,
    /// The destination.
    pub dst: Array,
    /// The stream that orders the call.
    pub stream: Handle,
    /// Whether the vendor only enqueues the copy, if the host side is pinned.
    pub is_async: bool,
}

impl Arguments {
    /// The width in bytes, the height and the depth.
    #[inline]
    const fn size(&self) -> [usize; 3] {
        match self.extent {
            Extent::Bytes(width) => [width, 1, 1],
            Extent::Rows(width, height) => [width, height, 1],
            Extent::Planes(width, height, depth) => [width, height, depth],
        }
    }

    /// The rows in all the planes.
    #[inline]
    pub const fn rows(&self) -> usize {
        let [_, height, depth] = self.size();
        height.saturating_mul(depth)
    }

    /// The bytes that are copied.
    #[inline]
    pub const fn payload_bytes(&self) -> usize {
        self.size()[0].saturating_mul(self.rows())
    }

    /// Whether the rows are so long or so few that the vendor's copy loses nothing between them.
    #[inline]
    pub const fn is_wide(&self) -> bool {
        let width = self.size()[0];
        (self.src.pitch == width && self.dst.pitch == width)
            || self.rows() <= TUNING.vendor_rows
            || width >= TUNING.vendor_block_bytes
    }

    /// Whether the vendor's copy is so short that even querying the driver would slow it
    /// measurably.
    #[inline]
    pub const fn is_small(&self) -> bool {
        self.payload_bytes() < TUNING.small_bytes && self.is_wide()
    }

    /// The larger side's pitch, even if a 2-D or 3-D copy has only one row.
    pub(crate) fn pitch(&self) -> usize {
        if let Extent::Bytes(_) = self.extent { 0 } else { self.src.pitch.max(self.dst.pitch) }
    }

    /// The addresses from a side's start to its last byte, or to the end of a 3-D copy's last plane.
    pub(crate) fn span(&self, side: Side, whole_planes: bool) -> Option<Range<usize>> {
        let array = if side == Side::Src { &self.src } else { &self.dst };
        let [width, height, depth] = self.size();
        let bytes = if whole_planes && matches!(self.extent, Extent::Planes(..)) {
            Array { origin: [0, 0, array.origin[2]], ..*array }.offset(0, depth)?
        } else {
            array.offset(height.checked_sub(1)?, depth.checked_sub(1)?)?.checked_add(width)?
        };
        Some(array.start.addr()..array.start.addr().checked_add(bytes)?)
    }

    /// The transfer, if it is not empty, and each side's rows and planes hold their part of it.
    pub(crate) fn request(&self) -> Option<Request> {
        let [width, height, depth] = self.size();
        let signed = |number| i64::try_from(number).ok();
        let first_and_strides = |array: &Array| {
            let [x, y, _] = array.origin;
            let holds_width = x.checked_add(width)? <= array.pitch;
            let holds_height = y.checked_add(height)? <= array.rows;
            let is_valid = match self.extent {
                Extent::Bytes(_) => true,
                Extent::Rows(..) => holds_width,
                Extent::Planes(..) => holds_width && holds_height,
            };
            let first = array.start.cast::<u8>().wrapping_add(array.offset(0, 0)?);
            let strides = [1, signed(array.pitch)?, signed(array.pitch.checked_mul(array.rows)?)?];
            (is_valid && !array.start.is_null()).then_some((first, strides))
        };
        let (src, dst) = (first_and_strides(&self.src)?, first_and_strides(&self.dst)?);
        let shape = [signed(width)?, signed(height)?, signed(depth)?];
        Request::strided(&shape, 1, src.0, &src.1, dst.0.cast_mut(), &dst.1).ok()?
    }
}
