//! A strided transfer whose arguments are known to be valid.

use core::ops::Range;
use core::{fmt, iter};

use crate::MAX_RANK;
use crate::layout::{Side, Strided};
use crate::overlap::meets_its_shift;
use crate::transfer::{Operand, Overlap, Transfer};

/// One dimension of a transfer: its extent, and the stride of each side in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub(crate) extent: usize,
    pub(crate) src: isize,
    pub(crate) dst: isize,
}

/// A strided transfer whose arguments are valid: it is not empty, its sizes fit `isize`, and its
/// destination's strides rule out overlap. Nothing is known of the memory behind its pointers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub(crate) src: Operand,
    pub(crate) dst: Operand,
    pub(crate) elem_bytes: usize,
    pub(crate) payload_bytes: usize,
    /// The axes longer than 1, in the caller's order.
    pub(crate) axes: heapless::Vec<Axis, MAX_RANK>,
}

impl Request {
    /// The bytes of all the elements.
    pub const fn payload_bytes(&self) -> usize {
        self.payload_bytes
    }

    /// The addresses from the source's lowest byte to just past its highest, gaps included.
    pub const fn src_span(&self) -> Range<usize> {
        self.src.span.start..self.src.span.end
    }

    /// The addresses from the destination's lowest byte to just past its highest, gaps included.
    pub const fn dst_span(&self) -> Range<usize> {
        self.dst.span.start..self.dst.span.end
    }

    /// The addresses of its elements (0, …, 0).
    #[doc(hidden)]
    pub fn addresses(&self) -> [usize; 2] {
        [self.src.start.expose_provenance(), self.dst.start.expose_provenance()]
    }

    /// The same layout with its elements (0, …, 0) at these addresses. Neither side may then wrap
    /// around the address space.
    #[doc(hidden)]
    #[must_use]
    pub fn at(&self, src: usize, dst: usize) -> Self {
        let at = |side: &Operand, address: usize| Operand {
            start: core::ptr::with_exposed_provenance_mut(address),
            ..side.moved(address.wrapping_sub(side.start.addr()) as isize)
        };
        Self { src: at(&self.src, src), dst: at(&self.dst, dst), ..self.clone() }
    }

    /// The same destination, filled from the one element at this address.
    #[doc(hidden)]
    #[must_use]
    pub fn with_element(mut self, element: *const u8) -> Self {
        self.axes.iter_mut().for_each(|axis| axis.src = 0);
        self.src.start = element.cast_mut();
        self.src.span = element.addr()..element.addr().wrapping_add(self.elem_bytes);
        self
    }

    /// The source's element (0, …, 0), and its size.
    #[doc(hidden)]
    pub const fn first_element(&self) -> (*const u8, usize) {
        (self.src.start, self.elem_bytes)
    }
}

// SAFETY: the spans were computed from the axes that the layout walks.
unsafe impl Transfer for Request {
    type Layout = Strided;

    fn payload_bytes(&self) -> usize {
        self.payload_bytes
    }

    fn operands(&self, side: Side) -> impl Iterator<Item = Operand> {
        iter::once(if side == Side::Src { &self.src } else { &self.dst }.clone())
    }

    fn overlap(&self) -> Overlap {
        let (src, dst) = (&self.src.span, &self.dst.span);
        if self.src.is_apart_from(&self.dst) {
            return Overlap::None;
        }
        if self.axes.iter().any(|axis| axis.src != axis.dst) {
            return Overlap::Possible;
        }
        let axes = self.axes.iter().map(|axis| (axis.extent, axis.dst));
        match src.start.abs_diff(dst.start) {
            0 => Overlap::Identical,
            shift if meets_its_shift(self.elem_bytes, axes, shift) => Overlap::Possible,
            _ => Overlap::None,
        }
    }

    fn layout(&self, lead: Side) -> Strided {
        Strided::new(self, lead)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { src, dst, elem_bytes, .. } = self;
        write!(
            f,
            "{}={:p} {}={:p} elem_bytes={elem_bytes}",
            src.name, src.start, dst.name, dst.start
        )?;
        self.axes
            .iter()
            .try_for_each(|Axis { extent, src, dst }| write!(f, " x{extent}({src}->{dst})"))
    }
}
