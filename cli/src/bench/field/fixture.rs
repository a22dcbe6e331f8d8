//! The buffers of one layout, and the check of what each route writes to them.

use std::slice;

use wharf_core::plan::Mode;

use super::layouts::Sizes;
use super::transfer::{Route, Stream, Transfer};
use crate::bench::arena::Arena;
use crate::bench::oracle::{self, BLANK};
use crate::failure::Result;
use crate::layout::{Direction, Layout, Memory};

/// The offset of the first wrong byte that a route left in the destination's span.
pub(super) type Mistake = (Route, usize);

/// Makes the calling thread fill and compare every buffer. The pages are then on its NUMA node, as
/// an application's would be, and no other thread of the command's competes for the cores.
pub(super) fn fill_on_this_thread() -> Result<()> {
    Ok(rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?)
}

/// What tells the rows of one condition and layout apart.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub(super) memory: Memory,
    pub(super) direction: Direction,
    pub(super) mode: Mode,
    /// The words for whatever the memory and the direction leave unsaid.
    pub(super) variant: &'static str,
}

impl Call {
    /// A call with this mode, which also names its variant.
    pub(super) const fn new(memory: Memory, direction: Direction, mode: Mode) -> Self {
        let variant = match mode {
            Mode::Blocking => "blocking",
            Mode::Buffered => "buffered",
            Mode::Async | Mode::DeviceOnly => "async",
        };
        Self { memory, direction, mode, variant }
    }

    /// A blocking call on pageable memory.
    pub(super) const fn blocking(direction: Direction) -> Self {
        Self::new(Memory::Pageable, direction, Mode::Blocking)
    }
}

pub(super) struct Fixture {
    pub(super) layout: Layout,
    stream: Stream,
    arena: Arena,
}

impl Fixture {
    pub(super) fn new(stream: &Stream, sizes: Sizes, memories: &[Memory]) -> Result<Self> {
        let (case, device) = (sizes.case(), stream.queue.device());
        let arena = Arena::new(device, &stream.vendor, slice::from_ref(&case), memories)?;
        Ok(Self { layout: case.layout, stream: stream.clone(), arena })
    }

    /// A transfer between the fixture's buffers.
    pub(super) fn transfer(&self, call: Call) -> Result<Transfer<'_>> {
        let Self { layout, stream, arena } = self;
        let host = arena.host_sides[self.index_of(call.memory)].1.start(layout.host.span_bytes);
        let device = arena.device_side.start(layout.device.span_bytes);
        // SAFETY: `start` has checked the spans. The result borrows the fixture, whose other uses
        // of the buffers need it mutably.
        unsafe { Transfer::new(stream, layout, call.direction, call.mode, [host, device]) }
    }

    /// Has `run` move random bytes to a blank destination by each route, and compares the
    /// destination's whole span with the oracle's.
    pub(super) fn check<T>(
        &mut self,
        call: Call,
        mut run: impl FnMut(&Transfer<'_>, Route) -> Result<T>,
    ) -> Result<Vec<Mistake>> {
        let (index, direction) = (self.index_of(call.memory), call.direction);
        let [src_bytes, dst_bytes] = self.layout.sides(direction).map(|side| side.span_bytes);
        let Arena { host_sides, device_side, noise, expected, staging, .. } = &mut self.arena;
        let noise = &*noise.bytes(src_bytes);
        oracle::predict(&self.layout, direction, noise, expected.bytes(dst_bytes));
        let [src, _] = direction.order(&mut host_sides[index].1, device_side);
        src.write(src_bytes, staging, |at, part| part.copy_from_slice(&noise[at..][..part.len()]))?;

        let mut mistakes = Vec::new();
        for route in Route::BOTH {
            let Arena { host_sides, device_side, staging, .. } = &mut self.arena;
            let [_, dst] = direction.order(&mut host_sides[index].1, device_side);
            dst.write(dst_bytes, staging, |_, part| part.fill(BLANK))?;

            run(&self.transfer(call)?, route)?;

            let Arena { host_sides, device_side, expected, staging, .. } = &mut self.arena;
            let [_, dst] = direction.order(&mut host_sides[index].1, device_side);
            let offset = dst.first_difference(expected.bytes(dst_bytes), staging)?;
            mistakes.extend(offset.map(|offset| (route, offset)));
        }
        // Unlike the vendor's wait, this one reports the errors of Wharf's async transfers.
        self.stream.queue.wait()?;
        Ok(mistakes)
    }

    fn index_of(&self, memory: Memory) -> usize {
        let index = self.arena.host_sides.iter().position(|(other, _)| *other == memory);
        index.expect("the fixture was made with each memory that its rows use")
    }
}
