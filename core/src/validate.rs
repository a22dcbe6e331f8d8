//! Turns a caller's raw arguments into a [`Request`], or says what is wrong with them.
//!
//! These are the checks that need no driver, in the order of the table in `docs/contract.md`. Each
//! constructor returns `None` for an empty transfer, which succeeds whatever else was passed.

use core::ops::Range;
use core::slice;

use crate::overlap::check_nested;
use crate::quantity::Counted;
use crate::request::{Axis, Request};
use crate::transfer::Operand;
use crate::{Error, MAX_RANK, Result, ensure, error};

pub(crate) const NEGATIVE: &str = "an extent cannot be negative";
pub(crate) const TOO_LARGE: &str = "a transfer's payload and spans must fit isize";

/// An axis as the caller gave it, with its strides in units of `unit` bytes.
#[derive(Clone, Copy)]
struct RawAxis {
    extent: i64,
    strides: [i64; 2],
    unit: i64,
}

impl Request {
    /// `n` elements from `x` to `y`, at increments counted in elements, as in BLAS.
    pub fn vector(
        n: i64,
        elem_bytes: i64,
        x: *const u8,
        incx: i64,
        y: *mut u8,
        incy: i64,
    ) -> Result<Option<Self>> {
        if n == 0 {
            return Ok(None);
        }
        at_least("n", n, 0, NEGATIVE)?;
        check_element(elem_bytes)?;
        for (name, increment) in [("incx", incx), ("incy", incy)] {
            at_least(name, increment, 1, "an increment must be above 0")?;
        }
        let axis = RawAxis { extent: n, strides: [incx, incy], unit: elem_bytes };
        assemble(elem_bytes, &mut [axis].into_iter(), &[("x", x), ("y", y)])
    }

    /// A column-major matrix from `a` to `b`, with leading dimensions counted in elements.
    pub fn matrix(
        (rows, cols): (i64, i64),
        elem_bytes: i64,
        a: *const u8,
        lda: i64,
        b: *mut u8,
        ldb: i64,
    ) -> Result<Option<Self>> {
        Self::matrices((rows, cols, 1), elem_bytes, a, (lda, 0), b, (ldb, 0))
    }

    /// `count` such matrices. Each side has a leading dimension, and a signed stride from one matrix
    /// to the next, both counted in elements.
    #[doc(hidden)]
    #[inline]
    pub fn matrices(
        (rows, cols, count): (i64, i64, i64),
        elem_bytes: i64,
        a: *const u8,
        (lda, stride_a): (i64, i64),
        b: *mut u8,
        (ldb, stride_b): (i64, i64),
    ) -> Result<Option<Self>> {
        if rows == 0 || cols == 0 || count == 0 {
            return Ok(None);
        }
        at_least("count", count, 0, NEGATIVE)?;
        at_least("rows", rows, 0, NEGATIVE)?;
        at_least("cols", cols, 0, NEGATIVE)?;
        check_element(elem_bytes)?;
        check_leading("lda", lda, rows)?;
        check_leading("ldb", ldb, rows)?;
        let axes = [
            RawAxis { extent: rows, strides: [1, 1], unit: elem_bytes },
            RawAxis { extent: cols, strides: [lda, ldb], unit: elem_bytes },
            RawAxis { extent: count, strides: [stride_a, stride_b], unit: elem_bytes },
        ];
        assemble(elem_bytes, &mut axes.into_iter(), &[("a", a), ("b", b)])
    }

    /// A request of these axes, each an extent above 0 with its strides in elements.
    pub(crate) fn in_elements(
        elem_bytes: i64,
        axes: &[(i64, [i64; 2])],
        operands: [(&'static str, *const u8); 2],
    ) -> Result<Self> {
        let raw = |&(extent, strides): &_| RawAxis { extent, strides, unit: elem_bytes };
        let request = assemble(elem_bytes, &mut axes.iter().map(raw), &operands)?;
        request.ok_or_else(|| error!(InternalError, "a request with elements is empty"))
    }

    /// An array of this shape from `src` to `dst`. Each pointer is that of element (0, …, 0), and
    /// each side has one signed stride, in bytes, for each extent.
    #[expect(clippy::not_unsafe_ptr_arg_deref, reason = "`src` and `dst` are only stored")]
    pub fn strided(
        shape: &[i64],
        elem_bytes: i64,
        src: *const u8,
        src_strides: &[i64],
        dst: *mut u8,
        dst_strides: &[i64],
    ) -> Result<Option<Self>> {
        let rank = check_rank(shape.len() as i64)?;
        check_strides(rank, [src_strides.len(), dst_strides.len()])?;
        let strides = [src_strides.as_ptr(), dst_strides.as_ptr()];
        // SAFETY: all three slices hold `rank` entries.
        unsafe { Self::strided_raw(rank as i32, shape.as_ptr(), elem_bytes, src, dst, strides) }
    }

    /// [`strided`](Self::strided) for arrays that come from C: the source's strides, then the
    /// destination's.
    ///
    /// # Safety
    ///
    /// If the rank is from 1 to 8, each array is null or holds that many entries.
    #[doc(hidden)]
    pub unsafe fn strided_raw(
        rank: cty::int32_t,
        shape: *const cty::int64_t,
        elem_bytes: cty::int64_t,
        src: *const u8,
        dst: *mut u8,
        strides: [*const cty::int64_t; 2],
    ) -> Result<Option<Self>> {
        let rank = check_rank(rank.into())?;
        let read = |name: &str, array: *const i64| match (rank, array.is_null()) {
            (0, _) => Ok(&[][..]),
            (_, true) => Err(error!(InvalidPointer, "{name} is null and rank is {rank}";
                "only a transfer of rank 0 can do without it")),
            // SAFETY: the caller vouches for `rank` entries behind a pointer that is not null.
            (_, false) => Ok(unsafe { slice::from_raw_parts(array, rank) }),
        };
        let shape = read("shape", shape)?;
        if shape.contains(&0) {
            return Ok(None);
        }
        if let Some((axis, extent)) = shape.iter().enumerate().find(|&(_, &extent)| extent < 0) {
            return Err(error!(InvalidSize, "shape[{axis}] is {extent}"; NEGATIVE));
        }
        check_element(elem_bytes)?;
        let strides = read("src_strides", strides[0])?.iter().zip(read("dst_strides", strides[1])?);
        let mut axes = shape.iter().zip(strides).map(|(&extent, (&src, &dst))| RawAxis {
            extent,
            strides: [src, dst],
            unit: 1,
        });
        assemble(elem_bytes, &mut axes, &[("src", src), ("dst", dst)])
    }
}

pub(crate) fn at_least(name: &str, value: i64, least: i64, rule: &'static str) -> Result<()> {
    if value < least { Err(error!(InvalidSize, "{name} is {value}"; rule)) } else { Ok(()) }
}

pub(crate) fn check_element(elem_bytes: i64) -> Result<()> {
    at_least("elem_bytes", elem_bytes, 1, "an element's size must be above 0")
}

pub(crate) fn check_leading(name: &str, leading: i64, rows: i64) -> Result<()> {
    ensure!(leading >= rows, else InvalidSize,
        "{name} is {leading} and rows is {rows}";
        "a leading dimension must be at least the number of rows");
    Ok(())
}

pub(crate) fn check_pointers(operands: &[(&str, *const u8); 2]) -> Result<()> {
    match operands.iter().find(|(_, start)| start.is_null()) {
        Some((name, _)) => Err(
            error!(InvalidPointer, "{name} is null"; "only an empty transfer can do without it"),
        ),
        None => Ok(()),
    }
}

pub(crate) fn wraps_around(name: &str, start: *const u8, span_bytes: usize) -> Error {
    error!(InvalidPointer, "{name} is {start:p} and spans {span_bytes} bytes";
        "an array cannot wrap around the address space")
}

/// Checks the number of the source's strides and of the destination's.
pub(crate) fn check_strides(rank: usize, [src, dst]: [usize; 2]) -> Result<()> {
    for (name, count) in [("src_strides", src), ("dst_strides", dst)] {
        ensure!(count == rank, else InvalidSize,
            "{name} has {} and shape has {rank}", Counted(count, "entry");
            "each extent needs one stride");
    }
    Ok(())
}

pub(crate) fn check_rank(rank: i64) -> Result<usize> {
    usize::try_from(rank)
        .ok()
        .filter(|&rank| rank <= MAX_RANK)
        .ok_or_else(|| error!(InvalidSize, "rank is {rank}"; "a rank must be from 0 to 8"))
}

/// The size of one side's address range, and how much of it lies before element (0, …, 0).
#[derive(Clone, Copy)]
struct Span {
    before: isize,
    bytes: isize,
}

impl Span {
    /// Extends the span by an axis, and returns that axis's stride in bytes.
    fn add(&mut self, extent: isize, stride: i64, unit: i64) -> Option<isize> {
        let stride = isize::try_from(stride.checked_mul(unit)?).ok()?;
        let covered = stride.checked_abs()?.checked_mul(extent - 1)?;
        self.bytes = self.bytes.checked_add(covered)?;
        self.before += if stride < 0 { covered } else { 0 };
        Some(stride)
    }

    fn around(self, address: usize) -> Option<Range<usize>> {
        let start = address.checked_sub(self.before as usize)?;
        Some(start..start.checked_add(self.bytes as usize)?)
    }
}

/// The checks that all three forms share, given extents and an element size above 0. It never gives
/// `None`, but has the constructors' result type so that they need not copy the request.
fn assemble(
    elem_bytes: i64,
    raw_axes: &mut dyn Iterator<Item = RawAxis>,
    operands: &[(&'static str, *const u8); 2],
) -> Result<Option<Request>> {
    let elem = isize::try_from(elem_bytes)
        .map_err(|_| error!(InvalidSize, "elem_bytes is {elem_bytes}"; TOO_LARGE))?;
    let mut payload = elem;
    let mut spans = [Span { before: 0, bytes: elem }; 2];
    let mut axes = heapless::Vec::<Axis, MAX_RANK>::new();
    // The strides of an axis of one element are never used, and may be anything.
    for raw in raw_axes.filter(|raw| raw.extent > 1) {
        let grown =
            isize::try_from(raw.extent).ok().and_then(|n| Some((n, payload.checked_mul(n)?)));
        let Some((extent, grown)) = grown else {
            return Err(
                error!(InvalidSize, "the payload is at least {} x {payload} bytes", raw.extent;
                TOO_LARGE),
            );
        };
        payload = grown;
        let mut stride = |side: usize| {
            let (name, stride) = (operands[side].0, raw.strides[side]);
            spans[side].add(extent, stride, raw.unit).ok_or_else(
                || error!(InvalidSize, "{name} has {extent} elements at a stride of {stride}"; TOO_LARGE),
            )
        };
        // The rank has been checked, so there is room.
        let _ = axes.push(Axis { extent: extent as usize, src: stride(0)?, dst: stride(1)? });
    }

    check_pointers(operands)?;
    check_nested("dst_strides", elem as usize, axes.iter().map(|axis| (axis.extent, axis.dst)))?;
    let span = |side: usize| {
        let ((name, start), span) = (operands[side], spans[side]);
        span.around(start.addr()).ok_or_else(|| wraps_around(name, start, span.bytes as usize))
    };
    let operand = |side: usize, span| {
        let (name, start) = operands[side];
        Operand { name, start: start.cast_mut(), span }
    };
    let (src, dst) = (operand(0, span(0)?), operand(1, span(1)?));
    let (elem_bytes, payload_bytes) = (elem as usize, payload as usize);
    Ok(Some(Request { src, dst, elem_bytes, payload_bytes, axes }))
}
