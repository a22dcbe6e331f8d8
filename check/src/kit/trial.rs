//! Runs one transfer, and checks every byte of both arenas against the oracle.

use std::{fmt, ptr};

use wharf::Queue;
use wharf_core::sides::Direction;
use wharf_core::{Request, Result};

use super::{Arena, Axis, Fixture, Kind, Layout, Mode, Side, Stop, Verdict};

/// The modes that every operation supports. `Mode::Buffered` is only for uploads.
pub const MODES: [Mode; 2] = [Mode::Blocking, Mode::Async];

/// The padding on either side of a span in an arena that is sized for it. It preserves alignment.
const MARGIN: usize = 256;

/// The API operation that performs a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// From the host to the device.
    Set,
    /// From the device to the host.
    Get,
    /// From anywhere to anywhere.
    Copy,
    /// The source's element (0, …, 0), from the host, to every element of the destination.
    Fill,
}

impl Op {
    /// Whether the contract allows this operation between these kinds of memory, on a queue of
    /// device 0.
    pub const fn suits(self, src: Kind, dst: Kind) -> bool {
        match self {
            Self::Set => {
                Self::Fill.suits(src, dst)
                    && matches!(dst, Kind::Pinned | Kind::Managed | Kind::DEVICE)
            }
            Self::Get => Self::Set.suits(dst, src),
            Self::Copy => true,
            Self::Fill => !matches!(src, Kind::Device(_)),
        }
    }

    /// Makes the call, and does not wait for an async one.
    ///
    /// # Safety
    ///
    /// As for `Queue::transfer`.
    pub unsafe fn call(self, queue: &Queue, request: &Request, mode: Mode) -> Result<()> {
        // SAFETY: the caller's contract is the same.
        unsafe {
            match self {
                Self::Set => queue.transfer(Direction::Set, request, mode),
                Self::Get => queue.transfer(Direction::Get, request, mode),
                Self::Copy => queue.transfer(Direction::Copy, request, mode),
                Self::Fill => {
                    queue.transfer(Direction::Copy, wharf::raw::Operation::Fill(request), mode)
                }
            }
        }
    }
}

/// A transfer between two arenas, or within one.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The operation to call.
    pub op: Op,
    /// The mode of the call.
    pub mode: Mode,
    /// The layout of the elements.
    pub layout: Layout,
    /// The offset of the source's lowest byte in its arena.
    pub src_at: usize,
    /// The offset of the destination's lowest byte in its arena.
    pub dst_at: usize,
}

impl Trial {
    /// A trial whose sides have a margin before them.
    pub const fn new(op: Op, mode: Mode, layout: Layout) -> Self {
        Self { op, mode, layout, src_at: MARGIN, dst_at: MARGIN }
    }

    /// The size of an arena that holds one side, with a margin after it.
    pub fn room(&self, side: Side) -> usize {
        let at = if side == Side::Src { self.src_at } else { self.dst_at };
        at + self.layout.span(side) + MARGIN
    }

    /// Builds the trial's request, between arenas that hold both sides.
    pub fn request(&self, src: &Arena, dst: &Arena) -> Result<Request> {
        assert!(self.src_at + self.layout.span(Side::Src) <= src.bytes());
        assert!(self.dst_at + self.layout.span(Side::Dst) <= dst.bytes());
        self.layout.request(src.at(self.src_at), dst.at(self.dst_at))
    }

    /// The oracle: applies the transfer to `dst`. Each slice is a whole arena.
    pub fn apply(&self, src: &[u8], dst: &mut [u8]) {
        let (src, dst) = (&src[self.src_at..], &mut dst[self.dst_at..]);
        if self.op == Op::Fill {
            let value = &src[self.layout.origin(Side::Src)..];
            self.layout.with_axes(|axis| Axis { src: 0, ..axis }).apply(value, dst);
        } else {
            self.layout.apply(src, dst);
        }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { op, mode, layout, src_at, dst_at } = self;
        write!(f, "{mode:?} {op:?} of {layout}, from byte {src_at} to byte {dst_at}")
    }
}

impl Fixture {
    /// Runs a transfer to completion on the fixture's queue.
    ///
    /// # Safety
    ///
    /// The request's elements are valid, and nothing else uses them during the call.
    pub unsafe fn complete(&self, op: Op, request: &Request, mode: Mode) -> Result<()> {
        // SAFETY: the caller vouches for the elements until the wait has returned.
        unsafe { op.call(&self.queue, request, mode) }?;
        // Do not wait after a blocking call, since that would hide a call that returned too early.
        if mode == Mode::Blocking { Ok(()) } else { self.queue.wait() }
    }

    /// Runs a trial between arenas of random bytes, which may be the same arena, and checks every
    /// byte of both against the oracle. Returns the routes that the transfer took.
    pub fn verify(&self, trial: &Trial, src: &Arena, dst: &Arena) -> Verdict<Vec<String>> {
        self.verify_request(trial, &trial.request(src, dst)?, src, dst)
    }

    /// As [`verify`](Self::verify), through a request that should mean the same as the trial.
    pub(crate) fn verify_request(
        &self,
        trial: &Trial,
        request: &Request,
        src: &Arena,
        dst: &Arena,
    ) -> Verdict<Vec<String>> {
        let oracle = |src: &[u8], dst: &mut [u8]| trial.apply(src, dst);
        // SAFETY: the arenas hold the request's elements, and are borrowed.
        self.compare(trial, [src, dst], oracle, || unsafe {
            self.complete(trial.op, request, trial.mode)
        })
    }

    /// Fills both arenas with random bytes, calls `run`, and checks every byte of both against the
    /// `oracle`. Returns the routes that were taken. A failure names `what` was run.
    pub(crate) fn compare(
        &self,
        what: impl fmt::Display,
        [src, dst]: [&Arena; 2],
        oracle: impl FnOnce(&[u8], &mut [u8]),
        run: impl FnOnce() -> Result<()>,
    ) -> Verdict<Vec<String>> {
        let (source, apart) = (self.scramble(src)?, !ptr::eq(src, dst));
        let mut expected = if apart { self.scramble(dst)? } else { source.clone() };
        oracle(&source, &mut expected);

        self.take_log();
        self.spy.take();
        let (done, routes) = (run(), self.take_routes());
        done.map_err(Stop::from)
            .and_then(|()| dst.holds("the destination", &expected))
            .and_then(|()| if apart { src.holds("the source", &source) } else { Ok(()) })
            .map_err(|stop| stop.during(format_args!("{what}, {src:?} to {dst:?}, {routes:?}")))?;
        Ok(routes)
    }

    /// As [`verify`](Self::verify), between new arenas of these kinds.
    pub fn verify_between(&self, trial: &Trial, src: Kind, dst: Kind) -> Verdict<Vec<String>> {
        let src = self.arena(src, trial.room(Side::Src))?;
        self.verify(trial, &src, &self.arena(dst, trial.room(Side::Dst))?)
    }
}
