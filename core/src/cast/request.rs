//! A cast whose arguments are known to be valid, and the parts that it can be divided into.

use core::sync::atomic::AtomicU32;
use core::{fmt, iter, ptr, slice};

use super::{CastLayout, Rule};
use crate::layout::Side;
use crate::request::Axis;
use crate::sort::insert_sorted;
use crate::transfer::{Operand, Overlap, Transfer};
use crate::validate::{TOO_LARGE, wraps_around};
use crate::{Function, Handle, MAX_RANK, Request, Result, ensure};

/// A cast whose arguments are valid, as those of a [`Request`] are.
#[derive(Clone, Debug)]
pub struct CastRequest {
    /// Its scale's axis is an index into `axes`.
    pub(super) rule: Rule,
    pub(super) src: Operand,
    pub(super) dst: Operand,
    /// The axes longer than 1.
    pub(super) axes: heapless::Vec<Axis, MAX_RANK>,
    /// The side whose leg converts. The payload has the other side's type.
    pub(super) converts: Side,
    /// The cast kernel, if the device converts.
    pub(super) kernel: Function,
    /// The flag that whoever converts sets to 1 if a value overflows, or null.
    pub(super) overflowed: *const AtomicU32,
}

impl CastRequest {
    /// As [`Request::vector`].
    pub fn vector(
        rule: &Rule,
        n: i64,
        (x, incx): (*const u8, i64),
        (y, incy): (*mut u8, i64),
    ) -> Result<Option<Self>> {
        let checked = Request::vector(n, 1, x, incx, y, incy)?;
        checked.map_or(Ok(None), |_| Self::in_elements(rule, [n], (x, [incx]), (y, [incy])))
    }

    /// As [`Request::matrix`].
    pub fn matrix(
        rule: &Rule,
        (rows, cols): (i64, i64),
        (a, lda): (*const u8, i64),
        (b, ldb): (*mut u8, i64),
    ) -> Result<Option<Self>> {
        let checked = Request::matrix((rows, cols), 1, a, lda, b, ldb)?;
        checked.map_or(Ok(None), |_| {
            Self::in_elements(rule, [rows, cols], (a, [1, lda]), (b, [1, ldb]))
        })
    }

    fn in_elements<const RANK: usize>(
        rule: &Rule,
        shape: [i64; RANK],
        (src, src_strides): (*const u8, [i64; RANK]),
        (dst, dst_strides): (*mut u8, [i64; RANK]),
    ) -> Result<Option<Self>> {
        // A stride that saturates is either never used, or refused as too large.
        let in_bytes = |side| move |stride: i64| stride.saturating_mul(rule.bytes(side) as i64);
        let src_strides = src_strides.map(in_bytes(Side::Src));
        Self::strided(rule, &shape, src, &src_strides, dst, &dst_strides.map(in_bytes(Side::Dst)))
    }

    /// As [`Request::strided`].
    pub fn strided(
        rule: &Rule,
        shape: &[i64],
        src: *const u8,
        src_strides: &[i64],
        dst: *mut u8,
        dst_strides: &[i64],
    ) -> Result<Option<Self>> {
        let elem_bytes = rule.bytes(Side::Dst) as i64;
        let request = Request::strided(shape, elem_bytes, src, src_strides, dst, dst_strides)?;
        request.map(|request| Self::new(rule, shape, request)).transpose()
    }

    /// As [`Request::strided_raw`].
    ///
    /// # Safety
    ///
    /// If the rank is from 1 to 8, each array is null or holds that many entries.
    pub unsafe fn strided_raw(
        rule: &Rule,
        rank: i32,
        shape: *const i64,
        src: *const u8,
        dst: *mut u8,
        strides: [*const i64; 2],
    ) -> Result<Option<Self>> {
        let elem_bytes = rule.bytes(Side::Dst) as i64;
        // SAFETY: the caller's contract is the same.
        let request = unsafe { Request::strided_raw(rank, shape, elem_bytes, src, dst, strides) }?;
        let shape = match rank {
            0 => &[],
            // SAFETY: the request has checked the rank, and that a shape with entries is not null.
            _ => unsafe { slice::from_raw_parts(shape, rank as usize) },
        };
        request.map(|request| Self::new(rule, shape, request)).transpose()
    }

    /// Completes the checks of a request of this shape, whose elements have the destination's size.
    fn new(rule: &Rule, shape: &[i64], request: Request) -> Result<Self> {
        let Request { mut src, dst, elem_bytes, payload_bytes, axes } = request;
        let (count, src_bytes) = (payload_bytes / elem_bytes, rule.bytes(Side::Src));
        let span_bytes = src.span.len() - elem_bytes + src_bytes;
        ensure!(isize::try_from(count.saturating_mul(src_bytes).max(span_bytes)).is_ok(),
            else InvalidSize, "src has {count} elements in {span_bytes} bytes"; TOO_LARGE);
        let end = src.span.start.checked_add(span_bytes);
        src.span.end = end.ok_or_else(|| wraps_around(src.name, src.start, span_bytes))?;

        let mut rule = *rule;
        if let Some(scale) = &mut rule.scale {
            scale.check_fits(shape)?;
            let is_kept = |&axis: &usize| shape[axis] > 1;
            scale.axis = scale.axis.filter(is_kept).map(|axis| (0..axis).filter(is_kept).count());
        }
        let (kernel, overflowed) = (Function(Handle::NULL), ptr::null());
        Ok(Self { rule, src, dst, axes, converts: Side::Src, kernel, overflowed })
    }

    /// Makes the cast set a flag to 1 if a finite value overflows. The flag becomes a part of the
    /// transfer's memory, which whoever converts must be able to reach.
    pub const fn report_to(&mut self, overflowed: *const AtomicU32) {
        self.overflowed = overflowed;
    }

    /// The flag that [`report_to`](Self::report_to) set.
    pub fn overflow_flag(&self) -> Option<*const AtomicU32> {
        (!self.overflowed.is_null()).then_some(self.overflowed)
    }

    /// Makes the leg of this side convert. If that leg is the device's, it launches `kernel`.
    pub fn convert_at(&mut self, side: Side, kernel: Option<Function>) {
        (self.converts, self.kernel) = (side, kernel.unwrap_or(Function(Handle::NULL)));
    }

    /// Whether the device converts. Otherwise the device's leg, if there is one, is a plain copy.
    pub fn is_by_device(&self) -> bool {
        self.kernel.0 != Handle::NULL
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// The bytes of all the elements of one side.
    pub fn bytes(&self, side: Side) -> usize {
        self.count() * self.rule.bytes(side)
    }

    /// Whether every number of one side is at a multiple of its size.
    pub(super) fn is_aligned(&self, side: Side) -> bool {
        let (format, start) = match side {
            Side::Src => (self.rule.src, self.src.start),
            Side::Dst => (self.rule.dst, self.dst.start),
        };
        let bits = self.axes.iter().fold(start.addr(), |bits, it| bits | it.stride(side) as usize);
        bits.is_multiple_of(format.element().part().bytes())
    }

    /// The plain copy that does the same, if every element keeps its bytes.
    pub fn as_copy(&self) -> Option<Request> {
        self.rule.is_identity().then(|| self.bytes_of(Side::Dst))
    }

    /// The same cast with a dense buffer for one side, whose first axis runs fastest.
    #[must_use]
    pub fn with_dense(&self, side: Side, buffer: *mut u8) -> Self {
        self.with_dense_of(side, self.rule.bytes(side), buffer)
    }

    /// The copy between one side and such a buffer, from the source or to the destination.
    pub fn copy_of(&self, side: Side, buffer: *mut u8) -> Request {
        self.with_dense_of(side.other(), self.rule.bytes(side), buffer).bytes_of(side)
    }

    fn with_dense_of(&self, side: Side, mut bytes: usize, buffer: *mut u8) -> Self {
        let mut cast = self.clone();
        for axis in &mut cast.axes {
            *(if side == Side::Src { &mut axis.src } else { &mut axis.dst }) = bytes as isize;
            bytes *= axis.extent;
        }
        let operand = if side == Side::Src { &mut cast.src } else { &mut cast.dst };
        *operand = Operand::new("buffer", buffer, bytes);
        cast
    }

    /// The request with these operands and axes, if both sides have elements of this side's size.
    fn bytes_of(&self, side: Side) -> Request {
        let (src, dst, axes) = (self.src.clone(), self.dst.clone(), self.axes.clone());
        Request {
            src,
            dst,
            elem_bytes: self.rule.bytes(side),
            payload_bytes: self.bytes(side),
            axes,
        }
    }

    /// The same cast, with its axes sorted and turned to run forwards through the `lead` side.
    #[must_use]
    pub fn sorted(&self, lead: Side) -> Self {
        // Only a source can have a stride of 0. Such an axis is ordered by the destination's.
        let stride =
            |axis: &Axis| if axis.stride(lead) == 0 { axis.dst } else { axis.stride(lead) };
        let (mut cast, scaled) = (self.clone(), self.scaled_axis());
        let mut order = heapless::Vec::<(Axis, bool), MAX_RANK>::new();
        for (index, &(mut axis)) in self.axes.iter().enumerate() {
            if stride(&axis) < 0 {
                cast.advance(&axis, axis.extent - 1);
                (axis.src, axis.dst) = (-axis.src, -axis.dst);
                if let Some(scale) = cast.rule.scale.as_mut().filter(|_| scaled == Some(index)) {
                    scale.pairs[..axis.extent].reverse();
                }
            }
            insert_sorted(&mut order, (axis, scaled == Some(index)), |(axis, _)| stride(axis));
        }
        cast.axes = order.iter().map(|&(axis, _)| axis).collect();
        if let Some(scale) = &mut cast.rule.scale {
            scale.axis = order.iter().position(|&(_, is_scaled)| is_scaled);
        }
        cast
    }

    /// Divides the cast into boxes whose sources have at most `bytes`, or else a single element for
    /// each scale. The first box is the largest. Each keeps the spans of the whole.
    pub fn boxes(&self, bytes: usize) -> impl Iterator<Item = Self> {
        let scales = self.rule.scale.map_or(1, |scale| scale.count);
        let mut room = bytes / self.rule.bytes(Side::Src) / scales;
        let edges = self.axes.iter().enumerate().map(|(index, axis)| {
            if self.scaled_axis() == Some(index) {
                return axis.extent;
            }
            let edge = room.clamp(1, axis.extent);
            room /= edge;
            edge
        });
        let edges: heapless::Vec<usize, MAX_RANK> = edges.collect();
        let count = iter::zip(&self.axes, &edges).map(|(axis, &edge)| axis.extent.div_ceil(edge));
        (0..count.product()).map(move |mut number: usize| {
            let mut part = self.clone();
            for (index, (axis, &edge)) in iter::zip(&self.axes, &edges).enumerate() {
                let along = axis.extent.div_ceil(edge);
                let corner = number % along * edge;
                number /= along;
                part.advance(axis, corner);
                part.axes[index].extent = edge.min(axis.extent - corner);
            }
            part.without_short_axes()
        })
    }

    /// Drops the axes of one element. The scale's axis is never among them.
    pub(super) fn without_short_axes(mut self) -> Self {
        if let Some(axis) = self.rule.scale.as_mut().and_then(|scale| scale.axis.as_mut()) {
            *axis = self.axes[..*axis].iter().filter(|axis| axis.extent > 1).count();
        }
        self.axes.retain(|axis| axis.extent > 1);
        self
    }

    pub(super) fn scaled_axis(&self) -> Option<usize> {
        self.rule.scale.as_ref()?.axis
    }

    /// Moves both sides' element (0, …, 0) along an axis.
    fn advance(&mut self, axis: &Axis, steps: usize) {
        self.src.start = self.src.start.wrapping_offset(axis.src * steps as isize);
        self.dst.start = self.dst.start.wrapping_offset(axis.dst * steps as isize);
    }
}

impl Side {
    #[doc(hidden)]
    #[must_use]
    pub const fn other(self) -> Self {
        match self {
            Self::Src => Self::Dst,
            Self::Dst => Self::Src,
        }
    }
}

// SAFETY: the spans were computed from the axes that the layout walks, and from each side's own size.
unsafe impl Transfer for CastRequest {
    type Layout = CastLayout;

    fn payload_bytes(&self) -> usize {
        self.bytes(self.converts.other())
    }

    fn operands(&self, side: Side) -> impl Iterator<Item = Operand> {
        iter::once(if side == Side::Src { &self.src } else { &self.dst }.clone())
    }

    fn overlap(&self) -> Overlap {
        if self.src.is_apart_from(&self.dst) {
            return Overlap::None;
        }
        // Two fields of one array of records may interleave, and share no byte.
        let same_size = self.rule.bytes(Side::Src) == self.rule.bytes(Side::Dst);
        if same_size && self.bytes_of(Side::Dst).overlap() == Overlap::None {
            Overlap::None
        } else {
            Overlap::Possible
        }
    }

    fn layout(&self, lead: Side) -> CastLayout {
        CastLayout(self.sorted(lead))
    }
}

impl fmt::Display for CastRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, src, dst, .. } = self;
        write!(f, "{}={:p} {}={:p}", src.name, src.start, dst.name, dst.start)?;
        write!(f, " cast {} to {}", rule.src, rule.dst)?;
        f.write_str(if rule.scale.is_some() { " with a scale" } else { "" })?;
        f.write_str(if self.is_by_device() { " by the device" } else { "" })?;
        self.axes
            .iter()
            .try_for_each(|Axis { extent, src, dst }| write!(f, " x{extent}({src}->{dst})"))
    }
}
