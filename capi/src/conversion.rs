//! Triangles, packed and band storage, and transposes, each blocking and async.
//!
//! The checks stay out of line, since dozens of entry points share them.

use cty::{c_char, c_void};
use wharf::Result;
use wharf_core::error;
use wharf_core::matrix::{Band, Conversion, Converted, Stored, Uplo};

use crate::entry::{Call, entry_points};
use crate::handles::wharf_queue_t;

/// Converts a BLAS character argument to upper case.
pub(crate) fn letter(c: c_char) -> char {
    char::from(u8::from_ne_bytes(c.to_ne_bytes())).to_ascii_uppercase()
}

#[inline(never)]
pub(crate) fn uplo_of(uplo: c_char) -> Result<Uplo> {
    match letter(uplo) {
        'U' => Ok(Uplo::Upper),
        'L' => Ok(Uplo::Lower),
        other => Err(error!(InvalidValue, "uplo is {other:?}"; "it must be 'U' or 'L'")),
    }
}

#[inline(never)]
fn triangle_of(uplo: c_char, diag: c_char) -> Result<Conversion> {
    match (uplo_of(uplo)?, letter(diag)) {
        (uplo, 'N') => Ok(Conversion::Triangle(uplo)),
        (uplo, 'U') => Ok(Conversion::StrictTriangle(uplo)),
        (_, other) => Err(error!(InvalidValue, "diag is {other:?}"; "it must be 'N' or 'U'")),
    }
}

#[inline(never)]
pub(crate) fn band_of(kl: i64, ku: i64) -> Result<Band> {
    match (kl.try_into(), ku.try_into()) {
        (Ok(kl), Ok(ku)) => Ok(Band { kl, ku }),
        _ => Err(
            error!(InvalidSize, "kl is {kl} and ku is {ku}"; "a band's width cannot be negative"),
        ),
    }
}

/// An array and its leading dimension, under the names that the entry point gives them.
macro_rules! stored {
    ($array:ident $(, $ld:ident)?) => {
        wharf_core::matrix::Stored {
            names: [stringify!($array), stringify!($($ld)?)],
            start: $array.cast::<u8>(),
            ld: 0 $(| $ld)?,
        }
    };
}
pub(crate) use stored;

/// Checks a conversion's arguments. An empty matrix succeeds even if `uplo` or `diag` is invalid.
#[inline(never)]
pub(crate) fn check(
    conversion: Result<Conversion>,
    size @ (rows, cols): (i64, i64),
    elem_bytes: i64,
    sides: [Stored; 2],
) -> Result<Option<Converted>> {
    if rows == 0 || cols == 0 { Ok(None) } else { conversion?.check(size, elem_bytes, sides) }
}

/// # Safety
///
/// As for `wharf_copy_vector`, of the elements that move.
#[inline(never)]
unsafe fn convert(
    call: Call,
    conversion: Result<Conversion>,
    size: (i64, i64),
    elem_bytes: i64,
    sides: [Stored; 2],
    queue: wharf_queue_t,
) -> Result<()> {
    // SAFETY: the caller's contract is the same.
    unsafe { call.submit((&check(conversion, size, elem_bytes, sides)?).into(), queue) }
}

entry_points! {
    " Copies the 'U'pper or 'L'ower trapezoid of `a` to `b`. A `diag` of 'U' leaves the diagonal out,
 and 'N' does not.",
    safety: " As for `wharf_copy_vector`, of the elements that move.",
    (uplo: c_char, diag: c_char, rows: i64, cols: i64, elem_bytes: i64, a: *const c_void,
     lda: i64, b: *mut c_void, ldb: i64, queue: wharf_queue_t)
        => |call| {
        let sides = [stored!(a, lda), stored!(b, ldb)];
        convert(call, triangle_of(uplo, diag), (rows, cols), elem_bytes, sides, queue)
    };
    Set: wharf_set_triangle, wharf_set_triangle_async;
    Get: wharf_get_triangle, wharf_get_triangle_async;
    Copy: wharf_copy_triangle, wharf_copy_triangle_async;
}

entry_points! {
    " Copies the 'U'pper or 'L'ower triangle of the full matrix `a` into LAPACK's packed storage.",
    safety: " As for `wharf_copy_vector`, of the elements that move.",
    (uplo: c_char, n: i64, elem_bytes: i64, a: *const c_void, lda: i64, ap: *mut c_void,
     queue: wharf_queue_t)
        => |call| {
        let sides = [stored!(a, lda), stored!(ap)];
        convert(call, uplo_of(uplo).map(Conversion::ToPacked), (n, n), elem_bytes, sides, queue)
    };
    Set: wharf_set_packed, wharf_set_packed_async;
    Copy: wharf_copy_to_packed, wharf_copy_to_packed_async;
}

entry_points! {
    " Copies LAPACK's packed storage into the 'U'pper or 'L'ower triangle of the full matrix `a`.",
    safety: " As for `wharf_copy_vector`, of the elements that move.",
    (uplo: c_char, n: i64, elem_bytes: i64, ap: *const c_void, a: *mut c_void, lda: i64,
     queue: wharf_queue_t)
        => |call| {
        let sides = [stored!(ap), stored!(a, lda)];
        convert(call, uplo_of(uplo).map(Conversion::FromPacked), (n, n), elem_bytes, sides, queue)
    };
    Get: wharf_get_packed, wharf_get_packed_async;
    Copy: wharf_copy_from_packed, wharf_copy_from_packed_async;
}

entry_points! {
    " Copies a band of the full matrix `a` into LAPACK's band storage. A symmetric or triangular band
 has a `kl` or a `ku` of 0.",
    safety: " As for `wharf_copy_vector`, of the elements that move.",
    (rows: i64, cols: i64, kl: i64, ku: i64, elem_bytes: i64, a: *const c_void, lda: i64,
     ab: *mut c_void, ldab: i64, queue: wharf_queue_t)
        => |call| {
        let sides = [stored!(a, lda), stored!(ab, ldab)];
        convert(call, band_of(kl, ku).map(Conversion::ToBanded), (rows, cols), elem_bytes, sides, queue)
    };
    Set: wharf_set_banded, wharf_set_banded_async;
    Copy: wharf_copy_to_banded, wharf_copy_to_banded_async;
}

entry_points! {
    " Copies LAPACK's band storage into a band of the full matrix `a`.",
    safety: " As for `wharf_copy_vector`, of the elements that move.",
    (rows: i64, cols: i64, kl: i64, ku: i64, elem_bytes: i64, ab: *const c_void, ldab: i64,
     a: *mut c_void, lda: i64, queue: wharf_queue_t)
        => |call| {
        let sides = [stored!(ab, ldab), stored!(a, lda)];
        convert(call, band_of(kl, ku).map(Conversion::FromBanded), (rows, cols), elem_bytes, sides, queue)
    };
    Get: wharf_get_banded, wharf_get_banded_async;
    Copy: wharf_copy_from_banded, wharf_copy_from_banded_async;
}

entry_points! {
    " Copies `a`, which has `rows` and `cols`, into `b` as its transpose.",
    safety: " As for `wharf_copy_vector`, of the elements that move.",
    (rows: i64, cols: i64, elem_bytes: i64, a: *const c_void, lda: i64, b: *mut c_void,
     ldb: i64, queue: wharf_queue_t)
        => |call| {
        let sides = [stored!(a, lda), stored!(b, ldb)];
        convert(call, Ok(Conversion::Transpose), (rows, cols), elem_bytes, sides, queue)
    };
    Set: wharf_set_transposed, wharf_set_transposed_async;
    Get: wharf_get_transposed, wharf_get_transposed_async;
    Copy: wharf_copy_transposed, wharf_copy_transposed_async;
}

entry_points! {
    " Transposes a square matrix in place, with no temporary.",
    safety: " As for `wharf_copy_vector`, of the elements that move.",
    (n: i64, elem_bytes: i64, a: *mut c_void, lda: i64, queue: wharf_queue_t)
        => |call| {
        let sides = [stored!(a, lda); 2];
        convert(call, Ok(Conversion::Transpose), (n, n), elem_bytes, sides, queue)
    };
    Copy: wharf_transpose_in_place, wharf_transpose_in_place_async;
}
