//! The interface between a transfer's layout and the pipeline.
//!
//! A *layout* puts the bytes of a transfer in one order, its *payload*. It can move any range of
//! that payload, on the processor or on the device, without walking from the start. The planner and
//! the executor know nothing else about a layout.

mod bursts;
mod columns;
mod grid;
mod half;
mod indexed;
mod list;
mod step;
mod strided;
mod swap;
mod tiles;
mod walk;

use core::iter;
use core::ops::Range;

pub(crate) use grid::CACHE_LINE_BYTES;
pub use half::Half;
pub(crate) use indexed::{Indexed, IndexedGrid, Table};
pub use list::List;
pub(crate) use list::ListLayout;
pub use step::Step;
pub use strided::Strided;
pub use swap::Swap;

use crate::kernel::Carried;
use crate::pack::Stores;

/// One side of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Where the bytes come from.
    Src,
    /// Where they go.
    Dst,
}

/// Which stage of a transfer a range of the payload goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leg {
    /// From the source to the destination.
    Direct,
    /// From the source into the dense buffer at this address.
    Pack(*mut u8),
    /// From the dense buffer at this address into the destination.
    Unpack(*mut u8),
}

impl Leg {
    /// The leg for the rest of a range, once this many of its bytes are moved.
    pub(crate) const fn after(self, bytes: usize) -> Self {
        match self {
            Self::Direct => Self::Direct,
            Self::Pack(dense) => Self::Pack(dense.wrapping_add(bytes)),
            Self::Unpack(dense) => Self::Unpack(dense.wrapping_add(bytes)),
        }
    }
}

/// The part of the device that moves the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// The vendor's copies.
    Copy {
        /// The largest pitch that they take.
        max_pitch: usize,
    },
    /// One of Wharf's kernels.
    Kernel {
        /// The most blocks in its grid.
        max_blocks: u32,
        /// The side that the device reaches across the link, if there is one.
        remote: Option<Side>,
    },
}

/// How the bytes of one side are arranged in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessPattern {
    /// The number of its contiguous runs.
    pub blocks: usize,
    /// The length of each run, which is the whole payload if the side is dense.
    pub block_bytes: usize,
    /// Roughly how many bytes of cache lines it touches, which decides the processor's cost.
    pub footprint_bytes: usize,
    /// Whether one of the vendor's copies can move it all to or from a dense buffer.
    pub one_copy: bool,
}

impl AccessPattern {
    /// The pattern of one contiguous run.
    pub const fn dense(bytes: usize) -> Self {
        Self { blocks: 1, block_bytes: bytes, footprint_bytes: bytes, one_copy: true }
    }
}

/// What the planner needs to know of a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LayoutSummary {
    /// The payload's length, above 0.
    pub payload_bytes: usize,
    /// The source.
    pub src: AccessPattern,
    /// The destination.
    pub dst: AccessPattern,
    /// The length of the runs that are contiguous on both sides.
    pub block_bytes: usize,
    /// The widest word that a kernel can use on both sides.
    pub word_bytes: usize,
    /// Whether one of the vendor's copies can do the whole transfer.
    pub one_copy: bool,
    /// The source's bytes, with a repeated element counted once, or [`UNCARRIED`](Self::UNCARRIED).
    pub distinct_bytes: usize,
}

impl LayoutSummary {
    /// The value of `distinct_bytes` for a layout that has no [`Layout::carried_step`].
    pub const UNCARRIED: usize = usize::MAX;

    /// The access pattern of one side.
    pub const fn pattern(&self, side: Side) -> AccessPattern {
        match side {
            Side::Src => self.src,
            Side::Dst => self.dst,
        }
    }
}

/// A transfer, as the pipeline sees it.
///
/// # Safety
///
/// The methods agree on one order of the payload. Moving a range touches exactly that range's
/// bytes, of the source, the destination and the dense buffer as the leg says. Different bytes of
/// the payload have different places in the destination. On the direct leg, which it never shares
/// with the device, the processor may use another order, as long as ranges that cover the payload
/// once still move each byte once.
pub unsafe trait Layout {
    /// The layout's summary, for a device whose copies take pitches up to `max_pitch`.
    fn summary(&self, max_pitch: usize) -> LayoutSummary;

    /// Moves a range of the payload with the processor.
    ///
    /// # Safety
    ///
    /// The range is within the payload. The processor may read the leg's source and write its
    /// destination, and the two share no byte.
    unsafe fn move_on_host(&self, leg: Leg, range: Range<usize>, stores: Stores);

    /// Brings the destination of a range of the payload into the processor's cache. It is a hint.
    fn prefetch_dst(&self, _range: Range<usize>) {}

    /// The device step that moves the start of a range that is not empty. A kernel always takes
    /// all of it; the vendor's copies may take less.
    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step;

    /// A launch that takes the source's bytes in its parameter, if the layout supports that. The
    /// bytes are copied into `parameter`.
    ///
    /// # Safety
    ///
    /// The processor may read the source, and its distinct bytes fit a [`Carried`].
    unsafe fn carried_step(&self, _max_blocks: u32, _parameter: &mut Carried) -> Option<Step> {
        None
    }
}

/// The device steps that move a whole range by one leg.
pub(crate) fn device_steps<S: Layout + ?Sized>(
    layout: &S,
    leg: Leg,
    range: Range<usize>,
    engine: Engine,
) -> impl Iterator<Item = Step> {
    let mut done = 0;
    iter::from_fn(move || {
        (done < range.len()).then(|| {
            let step = layout.device_step(leg.after(done), range.start + done..range.end, engine);
            done += step.bytes();
            step
        })
    })
}
