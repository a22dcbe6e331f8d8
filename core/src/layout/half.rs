//! Any layout with a dense temporary in place of one side.

use core::ops::Range;
use core::{fmt, ptr};

use super::{AccessPattern, Engine, Layout, LayoutSummary, Leg, Side, Step};
use crate::BoxCopy;
use crate::pack::Stores;

/// Half of a transfer: from its source into a temporary, or from the temporary to its destination.
#[derive(Clone, Copy)]
pub struct Half<'a> {
    whole: &'a dyn Layout,
    kept: Side,
    temporary: *mut u8,
}

impl fmt::Debug for Half<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Half").field("kept", &self.kept).finish_non_exhaustive()
    }
}

impl<'a> Half<'a> {
    /// The transfer between the `kept` side and a temporary of the payload's size, which is aligned
    /// for any word. Both halves must be made from layouts with the same lead side.
    pub const fn new(whole: &'a dyn Layout, kept: Side, temporary: *mut u8) -> Self {
        Self { whole, kept, temporary }
    }

    /// The equivalent leg of the whole layout, or a plain copy if both sides of this leg are dense.
    fn translate(&self, leg: Leg, range: &Range<usize>) -> Result<Leg, BoxCopy> {
        let place = self.temporary.wrapping_add(range.start);
        match (self.kept, leg) {
            (Side::Src, Leg::Direct) => Ok(Leg::Pack(place)),
            (Side::Dst, Leg::Direct) => Ok(Leg::Unpack(place)),
            (Side::Src, Leg::Pack(_)) | (Side::Dst, Leg::Unpack(_)) => Ok(leg),
            (Side::Src, Leg::Unpack(dense)) => Err(BoxCopy::row(dense, place, range.len())),
            (Side::Dst, Leg::Pack(dense)) => Err(BoxCopy::row(place, dense, range.len())),
        }
    }
}

// SAFETY: the temporary holds the whole layout's payload, in its order.
unsafe impl Layout for Half<'_> {
    fn summary(&self, max_pitch: usize) -> LayoutSummary {
        let whole = self.whole.summary(max_pitch);
        let (kept, dense) = (whole.pattern(self.kept), AccessPattern::dense(whole.payload_bytes));
        let (src, dst) = if self.kept == Side::Src { (kept, dense) } else { (dense, kept) };
        let AccessPattern { block_bytes, one_copy, .. } = kept;
        LayoutSummary {
            src,
            dst,
            block_bytes,
            one_copy,
            distinct_bytes: LayoutSummary::UNCARRIED,
            ..whole
        }
    }

    unsafe fn move_on_host(&self, leg: Leg, range: Range<usize>, stores: Stores) {
        // SAFETY: either way these are the range's bytes at both sides of the caller's leg.
        unsafe {
            match self.translate(leg, &range) {
                Ok(leg) => self.whole.move_on_host(leg, range, stores),
                Err(row) => ptr::copy_nonoverlapping(row.src.start, row.dst.start, row.width),
            }
        }
    }

    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step {
        self.translate(leg, &range)
            .map_or_else(Step::Copy, |leg| self.whole.device_step(leg, range, engine))
    }
}
