//! Casts of vectors, matrices, strided arrays and DLPack tensors.

use cty::c_void;
use wharf::Result;
use wharf_core::cast::{ByteOrder, CastRequest, ElementType, Format, MAX_SCALES, Rule, Scale};
use wharf_core::dlpack::Layout;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;
use wharf_core::{ensure, error};

use crate::dlpack::layout;
use crate::handles::wharf_queue_t;
use crate::session::Session;
use crate::status::{guard, wharf_status};

/// One byte. Any value but 0 is read as true, and true is written as 1.
pub const WHARF_DTYPE_BOOL: i32 = 1;
/// `int8_t`.
pub const WHARF_DTYPE_I8: i32 = 2;
/// `int16_t`.
pub const WHARF_DTYPE_I16: i32 = 3;
/// `int32_t`.
pub const WHARF_DTYPE_I32: i32 = 4;
/// `int64_t`.
pub const WHARF_DTYPE_I64: i32 = 5;
/// `uint8_t`.
pub const WHARF_DTYPE_U8: i32 = 6;
/// `uint16_t`.
pub const WHARF_DTYPE_U16: i32 = 7;
/// `uint32_t`.
pub const WHARF_DTYPE_U32: i32 = 8;
/// `uint64_t`.
pub const WHARF_DTYPE_U64: i32 = 9;
/// IEEE 754 half precision.
pub const WHARF_DTYPE_F16: i32 = 10;
/// bfloat16: the upper half of a `float`.
pub const WHARF_DTYPE_BF16: i32 = 11;
/// `float`.
pub const WHARF_DTYPE_F32: i32 = 12;
/// `double`.
pub const WHARF_DTYPE_F64: i32 = 13;
/// Two `float`: the real part, then the imaginary part.
pub const WHARF_DTYPE_COMPLEX_F32: i32 = 14;
/// Two `double`: the real part, then the imaginary part.
pub const WHARF_DTYPE_COMPLEX_F64: i32 = 15;

/// Added to a type whose least significant byte comes first. A type alone has the native order.
pub const WHARF_LITTLE_ENDIAN: i32 = 256;
/// Added to a type whose most significant byte comes first.
pub const WHARF_BIG_ENDIAN: i32 = 512;

/// Makes a cast write `x * scale + offset` for each element `x`. The product and then the sum are
/// each rounded to `double`. The imaginary part of a complex source is only multiplied.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct wharf_scale {
    /// 1 if all elements have the first scale and offset. Otherwise the extent of `axis`, up to 16.
    pub count: i32,
    /// The axis whose index chooses the scale and the offset, counted from 0. Unused if `count` is 1.
    pub axis: i32,
    /// The first `count` must be finite.
    pub scale: [f64; 16],
    /// The first `count` must be finite.
    pub offset: [f64; 16],
}

impl wharf_scale {
    fn checked(&self) -> Result<Scale> {
        let Self { count, axis, ref scale, ref offset } = *self;
        ensure!((1..=MAX_SCALES as i32).contains(&count), else InvalidSize,
            "the scale's count is {count}"; "it must be from 1 to 16");
        if count == 1 {
            return Scale::new(scale[0], offset[0]);
        }
        ensure!(axis >= 0, else InvalidValue, "the scale's axis is {axis}"; "axes count from 0");
        Scale::along(axis as usize, &scale[..count as usize], &offset[..count as usize])
    }
}

fn format(name: &str, value: i32) -> Result<Format> {
    let (order, number) = match value {
        WHARF_BIG_ENDIAN.. => (ByteOrder::Big, value - WHARF_BIG_ENDIAN),
        WHARF_LITTLE_ENDIAN.. => (ByteOrder::Little, value - WHARF_LITTLE_ENDIAN),
        _ => (ByteOrder::NATIVE, value),
    };
    let found = (WHARF_DTYPE_BOOL..).zip(ElementType::ALL).find(|&(known, _)| known == number);
    found.map(|(_, element)| Format::new(element, order)).ok_or_else(|| {
        error!(InvalidValue, "{name} is {value}";
            "it must be one of WHARF_DTYPE_*, plus at most one byte order")
    })
}

fn rule(src_type: i32, dst_type: i32, scale: Option<&wharf_scale>) -> Result<Rule> {
    let (src, dst) = (format("src_type", src_type)?, format("dst_type", dst_type)?);
    Rule::new(src, dst, scale.map(wharf_scale::checked).transpose()?)
}

/// Submits a cast whose arguments have passed their checks, and any tensors that it was made from.
///
/// # Safety
///
/// As for `wharf_copy_vector`, of the cast's elements. Only a blocking cast has `overflowed`.
unsafe fn submit(
    (request, tensors): (Option<CastRequest>, Option<[Layout; 2]>),
    mode: Mode,
    overflowed: Option<&mut i32>,
    queue: wharf_queue_t,
) -> Result<()> {
    let mut found = false;
    if let Some(request) = request {
        let session = Session::get()?;
        let queue = session.queue(queue)?;
        let vendor = queue.device().backend().vendor();
        tensors.iter().flatten().try_for_each(|tensor| tensor.check_driver(vendor))?;
        let direction = if mode == Mode::Buffered { Direction::Set } else { Direction::Copy };
        // SAFETY: the caller's contract is the same.
        unsafe {
            match overflowed {
                Some(_) => found = queue.transfer_overflowing(request)?,
                None => queue.transfer(direction, &request, mode)?,
            }
        }
    }
    if let Some(overflowed) = overflowed {
        *overflowed = found.into();
    }
    Ok(())
}

/// Defines the blocking, async and buffered entry points of a cast. Its parameters are followed by the
/// scale, the blocking call's report and the queue. The body gives the first argument of `submit`.
macro_rules! casts {
    (
        $doc:literal, safety: $safety:literal, $parameters:tt => |$scale:ident| $body:expr;
        $blocking:ident, $async:ident, $buffered:ident
    ) => {
        casts!(@ $blocking, Blocking, $doc, $safety, $parameters, $scale, $body, overflowed,
            " The arrays may be in any memory, and `scale` may be null. The call returns when the
 destination holds the data. Unless `overflowed` is null, it is set to 1 if any finite value became
 infinite, or saturated or wrapped as an integer, and otherwise to 0.");
        casts!(@ $async, Async, $doc, $safety, $parameters, $scale, $body,,
            " The arrays may be in any memory, and `scale` may be null. The call only enqueues the cast.");
        casts!(@ $buffered, Buffered, $doc, $safety, $parameters, $scale, $body,,
            " It is a buffered upload, as `wharf_set_vector_buffered` is, so the source is needed only
 during the call. `scale` may be null.");
    };
    (
        @ $name:ident, $mode:ident, $doc:literal, $safety:literal, ($($parameters:tt)*),
        $scale:ident, $body:expr, $($overflowed:ident)?, $timing:literal
    ) => {
        #[doc = $doc]
        ///
        #[doc = $timing]
        ///
        /// # Safety
        ///
        #[doc = $safety]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            $($parameters)*,
            $scale: Option<&wharf_scale>,
            $($overflowed: Option<&mut i32>,)?
            queue: wharf_queue_t,
        ) -> wharf_status {
            // SAFETY: the body does only what the function's own safety rule allows.
            guard(stringify!($name), || unsafe {
                submit($body, Mode::$mode, None$(.or($overflowed))?, queue)
            })
        }
    };
}

casts! {
    " Converts `n` elements from `x` to `y`. Each type is one of `WHARF_DTYPE_*`, and each increment
 counts elements of its own side.

 To a float, a value is rounded once, to nearest even. To an integer, floats truncate and saturate,
 NaN gives 0, and integers wrap. To bool, it is whether the value is not zero. A complex source needs
 a complex destination.",
    safety: " As for `wharf_copy_vector`.",
    (n: i64, src_type: i32, x: *const c_void, incx: i64, dst_type: i32, y: *mut c_void, incy: i64)
        => |scale| {
        let rule = rule(src_type, dst_type, scale)?;
        (CastRequest::vector(&rule, n, (x.cast(), incx), (y.cast(), incy))?, None)
    };
    wharf_cast_vector, wharf_cast_vector_async, wharf_cast_vector_buffered
}

casts! {
    " Converts a column-major matrix from `a` to `b`, by the rules of `wharf_cast_vector`. Each leading
 dimension counts elements of its own side. The index of a row is axis 0.",
    safety: " As for `wharf_copy_vector`.",
    (rows: i64, cols: i64, src_type: i32, a: *const c_void, lda: i64, dst_type: i32, b: *mut c_void,
     ldb: i64)
        => |scale| {
        let rule = rule(src_type, dst_type, scale)?;
        (CastRequest::matrix(&rule, (rows, cols), (a.cast(), lda), (b.cast(), ldb))?, None)
    };
    wharf_cast_matrix, wharf_cast_matrix_async, wharf_cast_matrix_buffered
}

casts! {
    " Converts an array of rank 0 to 8 from `src` to `dst`, by the rules of `wharf_cast_vector`. Each
 points to its element (0, ..., 0). The strides are signed, and count bytes.",
    safety: " As for `wharf_copy_strided`.",
    (rank: i32, shape: *const i64, src_type: i32, src: *const c_void, src_strides: *const i64,
     dst_type: i32, dst: *mut c_void, dst_strides: *const i64)
        => |scale| {
        let (rule, strides) = (rule(src_type, dst_type, scale)?, [src_strides, dst_strides]);
        (CastRequest::strided_raw(&rule, rank, shape, src.cast(), dst.cast(), strides)?, None)
    };
    wharf_cast_strided, wharf_cast_strided_async, wharf_cast_strided_buffered
}

casts! {
    " Converts one DLPack tensor to another of the same shape, by the rules of `wharf_cast_vector`. The
 tensors are as for `wharf_copy_dlpack`, and each has one lane of a type among `WHARF_DTYPE_*`.",
    safety: " As for `wharf_copy_dlpack`.",
    (src: *const c_void, src_kind: i32, dst: *const c_void, dst_kind: i32)
        => |scale| {
        let (src, dst) = (layout("src", (src, src_kind))?, layout("dst", (dst, dst_kind))?.writable()?);
        (src.cast_request(&dst, scale.map(wharf_scale::checked).transpose()?)?, Some([src, dst]))
    };
    wharf_cast_dlpack, wharf_cast_dlpack_async, wharf_cast_dlpack_buffered
}
