//! The one interface between a valid transfer of any kind and the way to its [`Layout`].
//!
//! A transfer says where its sides are and what they share. Its layout, which is made once the
//! memory of both sides is known, moves the bytes.

use core::fmt;
use core::ops::Range;

use crate::layout::{Half, Layout, Side};

/// One side of a transfer, or one of the separate ranges that make up a side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand {
    /// What the caller's interface calls it, for messages.
    pub name: &'static str,
    /// The address that decides what memory it is, such as that of element (0, …, 0).
    pub start: *mut u8,
    /// From its lowest byte to just past its highest. `start` is among them.
    pub span: Range<usize>,
}

impl Operand {
    /// The `bytes` from `start` on.
    pub fn new(name: &'static str, start: *mut u8, bytes: usize) -> Self {
        Self { name, start, span: start.addr()..start.addr().wrapping_add(bytes) }
    }

    /// The same layout, this many bytes away.
    #[inline]
    #[must_use]
    pub fn moved(&self, bytes: isize) -> Self {
        let [start, end] = [self.span.start, self.span.end].map(|at| at.wrapping_add_signed(bytes));
        Self { name: self.name, start: self.start.wrapping_offset(bytes), span: start..end }
    }

    /// Whether the two spans share no byte.
    pub const fn is_apart_from(&self, other: &Self) -> bool {
        self.span.end <= other.span.start || other.span.end <= self.span.start
    }
}

/// What the two sides of a transfer have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// No byte that a step writes and another reads.
    None,
    /// Each element is its own destination, so there is nothing to do.
    Identical,
    /// Perhaps some bytes, so the source must be read whole before anything is written.
    Possible,
}

/// A transfer whose arguments are valid, and that is not empty. It displays as a line of the trace.
///
/// # Safety
///
/// Its layouts have its payload's length, and touch only bytes within its operands. They can run
/// in any order of their ranges if the overlap is [`Overlap::None`].
pub unsafe trait Transfer: fmt::Display {
    /// What moves its bytes. A job owns it, and may outlive the call.
    type Layout: Layout + Send + Sync + 'static;

    /// The bytes of all the elements.
    fn payload_bytes(&self) -> usize;

    /// The ranges of one side: at least one, and each within one allocation if it is the device's.
    fn operands(&self, side: Side) -> impl Iterator<Item = Operand>;

    /// What the two sides have in common.
    fn overlap(&self) -> Overlap;

    /// Its layout. The payload should run forwards through the memory of the `lead` side, and has
    /// the same order whenever that is the same.
    fn layout(&self, lead: Side) -> Self::Layout;

    /// The same transfer as two, into and out of a dense temporary of the payload's size, which is
    /// aligned for any word.
    fn through(&self, temporary: *mut u8) -> [Through<'_, Self>; 2] {
        [Side::Src, Side::Dst].map(|kept| Through { whole: self, kept, temporary })
    }
}

/// A transfer with a temporary in place of one side.
#[derive(Debug)]
pub struct Through<'a, T: ?Sized> {
    whole: &'a T,
    kept: Side,
    temporary: *mut u8,
}

// SAFETY: a half touches the kept side's bytes and the temporary's, which share none.
unsafe impl<T: Transfer + ?Sized> Transfer for Through<'_, T> {
    type Layout = Half<T::Layout>;

    fn payload_bytes(&self) -> usize {
        self.whole.payload_bytes()
    }

    fn operands(&self, side: Side) -> impl Iterator<Item = Operand> {
        let kept = (side == self.kept).then(|| self.whole.operands(side));
        let temporary = Operand::new("a temporary", self.temporary, self.payload_bytes());
        kept.into_iter().flatten().chain((side != self.kept).then_some(temporary))
    }

    fn overlap(&self) -> Overlap {
        Overlap::None
    }

    fn layout(&self, _: Side) -> Self::Layout {
        // Both halves must agree on the temporary's order, whatever their own memory would prefer.
        Half::new(self.whole.layout(Side::Dst), self.kept, self.temporary)
    }
}

impl<T: fmt::Display + ?Sized> fmt::Display for Through<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let way = if self.kept == Side::Src { "into" } else { "out of" };
        write!(f, "{} {way} temporary={:p}", self.whole, self.temporary)
    }
}
