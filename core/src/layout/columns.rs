//! The layout of a triangle or a band, in any storage scheme.

use core::ops::Range;
use core::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use super::grid::CACHE_LINE_BYTES;
use super::{AccessPattern, Engine, Layout, LayoutSummary, Leg, Step};
use crate::BoxCopy;
use crate::kernel::{
    CHUNK_BYTES, ColumnArguments, Columns, Kernel, Parameter, Placement, THREADS, Walk,
};
use crate::pack::{self, Packer, Stores};

impl Columns {
    /// The columns of a leg whose dense buffer holds the payload from `offset` on.
    fn on(&self, leg: Leg, offset: usize) -> Self {
        match leg {
            Leg::Direct => *self,
            Leg::Pack(dense) => Self { dst: Placement::dense(dense.wrapping_sub(offset)), ..*self },
            Leg::Unpack(dense) => {
                Self { src: Placement::dense(dense.wrapping_sub(offset)), ..*self }
            }
        }
    }

    /// The widest word that divides every address and length of a range. Strides are whole elements.
    fn word_bytes(&self, range: &Range<usize>) -> usize {
        let fixed = (self.src.origin | self.dst.origin | self.elem_bytes) as usize;
        1 << (fixed | range.start | range.end | CHUNK_BYTES).trailing_zeros()
    }
}

// SAFETY: the runs and the kernel both go down each column in turn, and no storage scheme puts two
// elements in one place.
unsafe impl Layout for Columns {
    fn summary(&self, _: usize) -> LayoutSummary {
        let payload_bytes = self.payload_bytes();
        let blocks = (self.band.cols - self.band.column_of(0)) as usize;
        let ragged = AccessPattern {
            blocks,
            block_bytes: payload_bytes / blocks,
            footprint_bytes: payload_bytes.saturating_add(blocks.saturating_mul(CACHE_LINE_BYTES)),
            one_copy: false,
        };
        let [src, dst] = [self.src, self.dst]
            .map(|side| if side.dense == 0 { ragged } else { AccessPattern::dense(payload_bytes) });
        LayoutSummary {
            payload_bytes,
            src,
            dst,
            block_bytes: src.block_bytes.min(dst.block_bytes),
            word_bytes: self.word_bytes(&(0..payload_bytes)),
            one_copy: src.one_copy && dst.one_copy,
            distinct_bytes: LayoutSummary::UNCARRIED,
        }
    }

    unsafe fn move_on_host(&self, leg: Leg, range: Range<usize>, stores: Stores) {
        let packer = Packer::new(1, 1, 1, stores);
        for ([src, dst], bytes) in self.on(leg, range.start).runs(range) {
            // SAFETY: the caller vouches for the range's bytes on both sides of the leg.
            unsafe {
                packer.copy(with_exposed_provenance(src), with_exposed_provenance_mut(dst), bytes)
            };
        }
        pack::fence(stores);
    }

    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step {
        let columns = self.on(leg, range.start);
        let Engine::Kernel { max_blocks, .. } = engine else {
            let ([src, dst], bytes) = columns.runs(range).next().unwrap_or_default();
            return Step::Copy(BoxCopy::row(
                with_exposed_provenance(src),
                with_exposed_provenance_mut(dst),
                bytes,
            ));
        };
        let word = columns.word_bytes(&range);
        let (first, count) = ((range.start / word) as u64, (range.len() / word) as u64);
        Step::Launch {
            kernel: Kernel::new(Walk::Columns, word),
            blocks: count.div_ceil(THREADS.into()).min(max_blocks.into()) as u32,
            parameter: Parameter::Columns(ColumnArguments { columns, first, count }),
        }
    }
}
