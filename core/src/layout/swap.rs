//! The transpose of a square matrix in place, which exchanges elements and so needs no temporary.

use core::fmt;
use core::ops::Range;

use super::grid::Pointers;
use super::tiles::Tiles;
use super::{AccessPattern, Engine, Layout, LayoutSummary, Leg, Side, Step};
use crate::Request;
use crate::kernel::Walk;
use crate::pack::Stores;
use crate::request::Axis;
use crate::transfer::{Operand, Overlap, Transfer};

/// A square matrix that is to become its own transpose.
#[derive(Clone, Debug)]
pub struct Swap {
    request: Request,
    tiles: Tiles,
}

// SAFETY: a layout only describes memory, and every access to that memory is an unsafe call.
unsafe impl Send for Swap {}
// SAFETY: as for `Send`.
unsafe impl Sync for Swap {}

impl Swap {
    /// The swap that carries out a request, if its sides are one square matrix and its transpose.
    pub fn find(request: &Request) -> Option<Self> {
        let &[a, b] = &request.axes[..] else { return None };
        let mirrored =
            request.src.start == request.dst.start && b == Axis { src: a.dst, dst: a.src, ..a };
        let axes = if a.dst.unsigned_abs() < b.dst.unsigned_abs() { [a, b] } else { [b, a] };
        let tiles = Tiles { width: request.elem_bytes, axes: axes.into_iter().collect() };
        mirrored.then(|| Self { request: request.clone(), tiles })
    }

    const fn pointers(&self) -> Pointers {
        Pointers { src: self.request.src.start, dst: self.request.dst.start }
    }
}

// SAFETY: the layout stays within the request's sides, and no two ranges share a pair of tiles.
unsafe impl Transfer for Swap {
    type Layout = Self;

    fn payload_bytes(&self) -> usize {
        self.request.payload_bytes()
    }

    fn operands(&self, side: Side) -> impl Iterator<Item = Operand> {
        self.request.operands(side)
    }

    fn overlap(&self) -> Overlap {
        Overlap::None
    }

    fn layout(&self, _: Side) -> Self {
        self.clone()
    }
}

// SAFETY: both sides are in one memory and need no temporary, so only the direct leg is used, and
// the device always takes it whole. Each pair of tiles is exchanged by one range, or by one block.
unsafe impl Layout for Swap {
    fn summary(&self, _: usize) -> LayoutSummary {
        let (payload_bytes, block_bytes) = (self.payload_bytes(), self.tiles.width);
        let blocks = payload_bytes / block_bytes;
        let both =
            AccessPattern { blocks, block_bytes, footprint_bytes: payload_bytes, one_copy: false };
        LayoutSummary {
            payload_bytes,
            src: both,
            dst: both,
            block_bytes,
            word_bytes: 1,
            one_copy: false,
            distinct_bytes: LayoutSummary::UNCARRIED,
        }
    }

    unsafe fn move_on_host(&self, _: Leg, range: Range<usize>, _: Stores) {
        // SAFETY: `find` checked the two sides, and the caller vouches for their memory.
        unsafe { self.tiles.swap(self.pointers(), range) }
    }

    /// The vendor's copies cannot swap, so this is always a launch. A device without kernels
    /// refuses it, and the caller must submit the plain request there instead.
    fn device_step(&self, _: Leg, _: Range<usize>, engine: Engine) -> Step {
        let max_blocks =
            if let Engine::Kernel { max_blocks, .. } = engine { max_blocks } else { 1 };
        self.tiles.kernel_step(self.pointers(), Walk::Swap, max_blocks)
    }
}

impl fmt::Display for Swap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in place", self.request)
    }
}
