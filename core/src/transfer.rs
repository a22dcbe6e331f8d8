//! The one interface between a valid transfer of any kind and the way to its [`Layout`].
//!
//! A transfer says where its sides are and what they share. Its layout, which is made once the
//! memory of both sides is known, moves the bytes.

use core::fmt;
use core::ops::Range;

use crate::layout::{Layout, Side};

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
    /// The destination is the source's transpose, so pairs of elements can be exchanged in place.
    Transposed,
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
}
