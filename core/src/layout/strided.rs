//! The layout of a strided transfer, which serves vectors, matrices and boxes alike.

use core::ops::Range;
use core::ptr;

use super::grid::{Grid, Pointers};
use super::tiles::Tiles;
use super::{Engine, Layout, LayoutSummary, Leg, Side, Step};
use crate::kernel::{Carried, Walk};
use crate::pack::Stores;
use crate::request::{Axis, Request};
use crate::sort::insert_sorted;
use crate::{BoxCopy, MAX_RANK};

/// A strided transfer in normal form.
#[derive(Clone, Debug)]
pub struct Strided {
    pointers: Pointers,
    direct: Grid,
}

// SAFETY: a layout only describes memory, and every access to that memory is an unsafe call.
unsafe impl Send for Strided {}
// SAFETY: as for `Send`.
unsafe impl Sync for Strided {}

impl Strided {
    /// Orders the payload so that it runs forwards through the memory of the `lead` side.
    #[inline]
    pub fn new(request: &Request, lead: Side) -> Self {
        let mut pointers = Pointers { src: request.src.start, dst: request.dst.start };
        // Only a source can have a stride of 0. Such an axis is ordered by the destination's.
        let stride =
            |axis: &Axis| if axis.stride(lead) == 0 { axis.dst } else { axis.stride(lead) };

        let mut sorted = heapless::Vec::<Axis, MAX_RANK>::new();
        for &(mut axis) in &request.axes {
            if stride(&axis) < 0 {
                let last = axis.extent as isize - 1;
                pointers.src = pointers.src.wrapping_offset(axis.src * last);
                pointers.dst = pointers.dst.wrapping_offset(axis.dst * last);
                (axis.src, axis.dst) = (-axis.src, -axis.dst);
            }
            insert_sorted(&mut sorted, axis, stride);
        }

        Self { pointers, direct: Grid::merged(request.elem_bytes, sorted.iter().copied()) }
    }

    /// The addresses of the payload's first byte, and the grid from the source to the destination.
    pub(super) fn into_grid(self) -> (Pointers, Grid) {
        (self.pointers, self.direct)
    }

    /// The largest copy that moves the start of a range.
    pub(crate) fn copy_step(&self, leg: Leg, range: Range<usize>, max_pitch: usize) -> BoxCopy {
        let room = &mut None;
        let (grid, pointers) = self.grid(leg, range.start, room);
        grid.copy_step(pointers, range, max_pitch)
    }

    /// Whether a power of two divides every address, stride and width of a leg.
    pub(crate) fn is_aligned(&self, leg: Leg, alignment_bytes: usize) -> bool {
        let room = &mut None;
        let (grid, pointers) = self.grid(leg, 0, room);
        grid.address_bits(pointers, &(0..0)) & (alignment_bytes - 1) == 0
    }

    /// The grid of a leg, and its pointers when the dense buffer holds the payload from `offset`
    /// on. One side may merge further with a dense buffer than it does with the other. Such a grid is
    /// made in `room`.
    #[inline(always)]
    fn grid<'a>(
        &'a self,
        leg: Leg,
        offset: usize,
        room: &'a mut Option<Grid>,
    ) -> (&'a Grid, Pointers) {
        let Self { pointers, direct } = self;
        match leg {
            Leg::Direct => (direct, *pointers),
            Leg::Pack(dense) => (
                room.insert(direct.with_dense(Side::Dst)),
                Pointers { dst: dense.wrapping_sub(offset), ..*pointers },
            ),
            Leg::Unpack(dense) => (
                room.insert(direct.with_dense(Side::Src)),
                Pointers { src: dense.wrapping_sub(offset), ..*pointers },
            ),
        }
    }
}

// SAFETY: the three grids keep the order of the sorted axes, a grid touches exactly the range that
// it is given, and a request's destination is nested.
unsafe impl Layout for Strided {
    fn summary(&self, max_pitch: usize) -> LayoutSummary {
        let all = 0..self.direct.payload_bytes();
        LayoutSummary {
            payload_bytes: all.end,
            src: self.direct.pattern(Side::Src, max_pitch),
            dst: self.direct.pattern(Side::Dst, max_pitch),
            block_bytes: self.direct.width,
            word_bytes: self.direct.word_bytes(self.pointers, &all),
            one_copy: self.direct.is_one_copy(max_pitch),
            distinct_bytes: self.direct.distinct_bytes(),
        }
    }

    unsafe fn move_on_host(&self, leg: Leg, range: Range<usize>, stores: Stores) {
        let room = &mut None;
        let (grid, pointers) = self.grid(leg, range.start, room);
        if leg == Leg::Direct
            && let Some(tiles) = Tiles::find(grid)
        {
            // SAFETY: the caller vouches for both sides.
            return unsafe { tiles.copy(pointers, range) };
        }
        // SAFETY: the caller vouches for the range's bytes on both sides of the leg.
        unsafe { grid.move_on_host(pointers, range, stores) }
    }

    fn prefetch_dst(&self, range: Range<usize>) {
        self.direct.prefetch_dst(self.pointers, range);
    }

    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step {
        let room = &mut None;
        let (grid, pointers) = self.grid(leg, range.start, room);
        if let Engine::Kernel { max_blocks, remote: None } = engine
            && let Some(tiles) = Tiles::find(grid)
            && range.len() == grid.payload_bytes()
            && grid.word_bytes(pointers, &range) == grid.width
        {
            return tiles.kernel_step(pointers, Walk::Transpose, max_blocks);
        }
        grid.device_step(pointers, range, engine)
    }

    unsafe fn carried_step(&self, max_blocks: u32, parameter: &mut Carried) -> Option<Step> {
        let [inward, outward] = self.direct.split_at_distinct();
        let into_parameter = Pointers { dst: parameter.bytes.as_mut_ptr(), ..self.pointers };
        // SAFETY: the caller vouches for the source, and that its distinct bytes fit the parameter.
        unsafe { inward.move_on_host(into_parameter, 0..inward.payload_bytes(), Stores::Cached) };
        let pointers = Pointers { src: ptr::null(), ..self.pointers };
        Some(outward.kernel_step(pointers, 0..outward.payload_bytes(), Walk::Carry, max_blocks))
    }
}
