//! The operation that a call requests, as one type that every form of call shares.

use std::fmt;
use std::ops::Range;

use wharf_core::batch::BatchLayout;
use wharf_core::cast::{CastLayout, CastRequest};
use wharf_core::kernel::{Carried, Columns};
use wharf_core::layout::{Engine, Half, Layout, LayoutSummary, Leg, Side, Step, Strided, Swap};
use wharf_core::matrix::{Converted, Part};
use wharf_core::pack::Stores;
use wharf_core::plan::{Mode, Plan};
use wharf_core::platform::Memory;
use wharf_core::queue::QueueFlags;
use wharf_core::sides::{Direction, Sides};
use wharf_core::transfer::Transfer;
use wharf_core::{Overlap, Request, Result, error};

use super::batch::{RawBatch, Table, TableUpload};
use super::queue::QueueStreams;
use crate::engine::{KeepAlive, StreamGuard, StreamState};
use crate::os::pages::Untouched;

/// A transfer whose arguments are valid.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// A transfer that moves no bytes, and succeeds on any queue.
    Nothing,
    /// A strided copy.
    Copy(&'a Request),
    /// Copies the request's first source element to every element of the destination. The element
    /// is read during the call.
    Fill(&'a Request),
    /// A triangle or a band of a matrix.
    Part(&'a Part),
    /// A batch of transfers.
    Batch(&'a RawBatch),
    /// A strided transfer that converts its elements.
    Cast(&'a CastRequest),
}

impl<'a> From<&'a CastRequest> for Operation<'a> {
    fn from(cast: &'a CastRequest) -> Self {
        Self::Cast(cast)
    }
}

impl<'a> From<&'a Request> for Operation<'a> {
    fn from(request: &'a Request) -> Self {
        Self::Copy(request)
    }
}

impl<'a> From<&'a Converted> for Operation<'a> {
    fn from(converted: &'a Converted) -> Self {
        match converted {
            Converted::Part(part) => Self::Part(part),
            Converted::Whole(request) => Self::Copy(request),
        }
    }
}

impl<'a> From<&'a RawBatch> for Operation<'a> {
    fn from(batch: &'a RawBatch) -> Self {
        if batch.is_empty() { Self::Nothing } else { Self::Batch(batch) }
    }
}

impl<'a, T> From<&'a Option<T>> for Operation<'a>
where
    &'a T: Into<Self>,
{
    fn from(transfer: &'a Option<T>) -> Self {
        transfer.as_ref().map_or(Self::Nothing, Into::into)
    }
}

/// Evaluates `$work` on an operation's underlying [`Transfer`], whose type depends on the variant.
macro_rules! with_transfer {
    ($operation:expr, |$transfer:ident| $work:expr) => {
        match $operation {
            Operation::Copy($transfer) | Operation::Fill($transfer) => $work,
            Operation::Part($transfer) => $work,
            Operation::Cast($transfer) => $work,
            Operation::Batch(RawBatch { batch: Some($transfer), .. }) => $work,
            Operation::Nothing | Operation::Batch(_) => unreachable!("nothing is submitted for it"),
        }
    };
}

impl Operation<'_> {
    pub(super) fn payload_bytes(self) -> usize {
        with_transfer!(self, |transfer| transfer.payload_bytes())
    }

    /// Queries the driver for the kind of memory on each side.
    #[inline(always)]
    pub(super) fn sides(self, stream: &StreamState, direction: Direction) -> Result<Sides> {
        let (platform, device) = (stream.platform(), stream.stream().device);
        match self {
            Operation::Fill(request) => {
                let element = request.first_element().0;
                let fill = request.clone().with_element(element);
                let sides = Sides::find(platform, device, direction, &fill)?;
                if let memory @ Memory::Device(_) = sides.src {
                    return Err(error!(InvalidPointer, "the value is {element:p}, in {memory}";
                        "a fill takes it from the host"));
                }
                Ok(sides)
            }
            // Only a plain copy reuses the prepared sides. A set or a get needs further checks.
            Operation::Batch(RawBatch { prepared: Some(prepared), .. })
                if prepared.check_device(stream).map(|()| direction == Direction::Copy)? =>
            {
                Ok(prepared.sides)
            }
            _ => with_transfer!(self, |it| Sides::find(platform, device, direction, it)),
        }
    }
}

/// An operation, or a part of one, for which the kind of memory on each side is known.
#[derive(Clone, Copy)]
pub(super) struct Located<'a> {
    pub(super) operation: Operation<'a>,
    pub(super) direction: Direction,
    pub(super) sides: Sides,
    /// The queue's staging ring size.
    pub(super) staging_bytes: usize,
    /// Whether the queue forbids kernels.
    pub(super) copy_engines_only: bool,
    /// Whether the queue keeps its kernels to some multiprocessors, which no other stream would.
    pub(super) is_partitioned: bool,
    /// The owner of the source, if the source is Wharf's own copy.
    pub(super) source: Option<&'a KeepAlive>,
    /// For one half of a copy through a temporary: the side that it keeps, and the temporary.
    pub(super) half: Option<(Side, *mut u8)>,
}

impl<'a> Located<'a> {
    /// It cannot fail, since copying this struct out of a `Result` would be a tenth of a small call.
    #[inline(always)]
    pub(super) fn new(
        queue: &QueueStreams,
        operation: Operation<'a>,
        direction: Direction,
        sides: Sides,
    ) -> Self {
        Self {
            operation,
            direction,
            sides,
            staging_bytes: queue.staging_bytes,
            copy_engines_only: queue.flags.contains(QueueFlags::COPY_ENGINES_ONLY),
            is_partitioned: queue.options.compute_units.is_some(),
            source: None,
            half: None,
        }
    }

    /// Returns a copy to the same destination, from a pageable source that Wharf owns.
    pub(super) fn with_owned_source(self, request: &'a Request, owner: &'a KeepAlive) -> Self {
        let sides = Sides { src: Memory::Pageable, ..self.sides };
        Self { operation: Operation::Copy(request), sides, source: Some(owner), ..self }
    }

    /// Returns the half of the transfer between the `kept` side and a temporary in `memory`.
    pub(super) fn half(&self, kept: Side, temporary: *mut u8, memory: Memory) -> Self {
        let sides = match kept {
            Side::Src => Sides { dst: memory, ..self.sides },
            Side::Dst => Sides { src: memory, ..self.sides },
        };
        Self { sides, half: Some((kept, temporary)), ..*self }
    }

    pub(super) fn overlap(&self) -> Overlap {
        match self.operation {
            _ if self.half.is_some() => Overlap::None,
            Operation::Copy(request) if Swap::find(request).is_some() => Overlap::Transposed,
            operation => with_transfer!(operation, |transfer| transfer.overlap()),
        }
    }

    /// Whether the device's part is a plain copy, which the streaming kernel could do in its own memory.
    pub(super) fn is_streamable(&self) -> bool {
        let Sides { device, src, dst, .. } = self.sides;
        let is_plain = match self.operation {
            Operation::Copy(_) => self.half.is_none() && self.source.is_none(),
            Operation::Cast(cast) => !cast.is_by_device(),
            _ => false,
        };
        is_plain && [src, dst].contains(&Memory::Device(device)) && !self.is_partitioned
    }

    /// The destination of a plain copy, if it was never touched. It must have no gaps.
    pub(super) fn untouched_dst(&self) -> Option<Untouched> {
        let (Operation::Copy(request), None) = (self.operation, self.half) else { return None };
        Untouched::find(request.dst_span())
    }

    /// The table that a kernel would need, if it is not on the device yet.
    pub(super) fn table(&self) -> Option<TableUpload<'a>> {
        if let Operation::Batch(batch) = self.operation { batch.table(&self.sides) } else { None }
    }

    /// Returns the layout, whose payload should run forwards through the `lead` side's memory.
    #[inline(always)]
    pub(super) fn layout(&self, overlap: Overlap, lead: Side) -> AnyLayout {
        // Both halves must use one element order for the temporary, even if each prefers another.
        let lead = if self.half.is_some() { Side::Dst } else { lead };
        let whole = match self.operation {
            Operation::Copy(request) if overlap == Overlap::Transposed => {
                Whole::Swap(Swap::find(request).expect("the overlap says that there is one"))
            }
            operation => with_transfer!(operation, |transfer| transfer.layout(lead).into()),
        };
        AnyLayout { whole, half: self.half, untouched: None }
    }

    pub(super) fn trace(&self, guard: &StreamGuard<'_>, plan: &Plan) {
        let Self { direction, sides: Sides { src, dst, .. }, .. } = self;
        let stream = guard.stream.stream();
        let suffix = match guard.mode {
            Mode::Blocking => "",
            Mode::Buffered => "_buffered",
            Mode::Async | Mode::DeviceOnly => "_async",
        };
        guard.stream.runtime.log.trace(format_args!(
            "{direction}{suffix} {self}, from {src} to {dst}, on device {} stream {:p}: route {plan}",
            stream.device, stream.handle.0,
        ));
    }
}

impl fmt::Display for Located<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_transfer!(self.operation, |transfer| transfer.fmt(f))?;
        match self.half {
            Some((Side::Src, temporary)) => write!(f, " into temporary={temporary:p}"),
            Some((Side::Dst, temporary)) => write!(f, " out of temporary={temporary:p}"),
            None => Ok(()),
        }
    }
}

/// The layout of any operation, or of one of its halves. A job owns it, and may outlive the call.
#[derive(Clone)]
pub(super) struct AnyLayout {
    whole: Whole,
    half: Option<(Side, *mut u8)>,
    /// The destination, if it is to be populated.
    pub(super) untouched: Option<Untouched>,
}

/// Defines the enum of whole layouts, which is stored inline so that a small call allocates nothing.
macro_rules! layouts {
    ($($name:ident($layout:ty)),*) => {
        #[derive(Clone)]
        enum Whole {
            $($name($layout),)*
        }

        $(impl From<$layout> for Whole {
            fn from(layout: $layout) -> Self {
                Self::$name(layout)
            }
        })*

        impl AnyLayout {
            fn with<R>(&self, call: impl FnOnce(&dyn Layout) -> R) -> R {
                let whole: &dyn Layout = match &self.whole {
                    $(Whole::$name(layout) => layout,)*
                };
                let half = self.half.map(|(kept, temporary)| Half::new(whole, kept, temporary));
                call(half.as_ref().map_or(whole, |half| half))
            }
        }
    };
}

layouts!(
    Strided(Strided),
    Swap(Swap),
    Columns(Columns),
    Batch(BatchLayout<Table>),
    Cast(CastLayout)
);

// SAFETY: a layout only describes memory. Accessing that memory takes an unsafe call.
unsafe impl Send for AnyLayout {}
// SAFETY: as for `Send`.
unsafe impl Sync for AnyLayout {}

// SAFETY: every call goes to the same layout.
unsafe impl Layout for AnyLayout {
    fn summary(&self, max_pitch: usize) -> LayoutSummary {
        self.with(|layout| layout.summary(max_pitch))
    }

    unsafe fn move_on_host(&self, leg: Leg, range: Range<usize>, stores: Stores) {
        self.untouched.as_ref().inspect(|dst| dst.populate_for(range.clone()));
        // SAFETY: the caller's contract is the same.
        self.with(|layout| unsafe { layout.move_on_host(leg, range, stores) });
    }

    fn prefetch_dst(&self, range: Range<usize>) {
        self.with(|layout| layout.prefetch_dst(range));
    }

    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step {
        self.with(|layout| layout.device_step(leg, range, engine))
    }

    unsafe fn carried_step(&self, max_blocks: u32, carried: &mut Carried) -> Option<Step> {
        // SAFETY: the caller's contract is the same.
        self.with(|layout| unsafe { layout.carried_step(max_blocks, carried) })
    }
}
