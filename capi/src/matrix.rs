//! Utilities for matrices in host memory. They run on the calling thread, and need no `wharf_init`.

use cty::{c_char, c_void};
use wharf::Result;
use wharf_core::matrix::{Conversion, Converted, make_unit_diagonal_at, strided_batch_len};
use wharf_core::{Overlap, Request, error};

use crate::arguments::{non_negative, required};
use crate::complex::Complex;
use crate::conversion::{band_of, check, stored, uplo_of};
use crate::status::{guard, wharf_status};

/// Evaluates `$work` with `$T` as the type that a BLAS precision letter names. `$complex` makes a
/// complex type from a real one.
macro_rules! with_type {
    ($letter:expr, $complex:ident, |$T:ident| $work:expr) => {
        match $crate::conversion::letter($letter) {
            'S' => { type $T = f32; $work }
            'D' => { type $T = f64; $work }
            'C' => { type $T = $complex<f32>; $work }
            'Z' => { type $T = $complex<f64>; $work }
            other => Err(wharf_core::error!(InvalidValue, "precision is {other:?}"; "it must be 'S', 'D', 'C' or 'Z'")),
        }
    };
}
pub(crate) use with_type;

/// Checks one matrix, and says whether it has elements.
pub(crate) fn check_matrix(
    size: (i64, i64),
    elem_bytes: i64,
    a: *const c_void,
    lda: i64,
) -> Result<bool> {
    Ok(Request::matrix(size, elem_bytes, a.cast(), lda, a.cast_mut().cast(), lda)?.is_some())
}

/// The elements to allocate for `count` matrices, each `stride` elements after the last. The stride
/// may be 0, or smaller than a matrix. The last matrix gets all of its `lda * cols`.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_strided_batch_len(
    cols: i64,
    lda: i64,
    stride: i64,
    count: i64,
    elements: Option<&mut i64>,
) -> wharf_status {
    guard("wharf_strided_batch_len", || {
        let (cols, lda) = (non_negative("cols", cols)?, non_negative("lda", lda)?);
        let len = strided_batch_len(
            cols,
            lda,
            non_negative("stride", stride)?,
            non_negative("count", count)?,
        )?;
        required("elements", elements).map(|elements| *elements = len as i64)
    })
}

/// # Safety
///
/// The processor may read the source and write the destination.
unsafe fn on_host(converted: Option<Converted>) -> Result<()> {
    let Some(converted) = converted else { return Ok(()) };
    match converted.overlap() {
        // SAFETY: the caller vouches for both sides, and they share no byte.
        Overlap::None => unsafe { converted.run_on_host() },
        Overlap::Identical => {}
        Overlap::Possible | Overlap::Transposed => {
            return Err(
                error!(InvalidValue, "the two arrays overlap"; "only a queue's copy allows that"),
            );
        }
    }
    Ok(())
}

macro_rules! on_host {
    ($($(#[$doc:meta])* $name:ident $parameters:tt => $check:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        ///
        /// Both arrays are in host memory. Arrays that overlap are refused.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name $parameters -> wharf_status {
            // SAFETY: the caller vouches for both arrays.
            guard(stringify!($name), || unsafe { on_host($check?) })
        }
    )*};
}

on_host! {
    /// As `wharf_copy_to_packed`, on the calling thread and with no need for `wharf_init`.
    wharf_full_to_packed(uplo: c_char, n: i64, elem_bytes: i64, a: *const c_void, lda: i64, ap: *mut c_void)
        => check(uplo_of(uplo).map(Conversion::ToPacked), (n, n), elem_bytes, [stored!(a, lda), stored!(ap)]);

    /// As `wharf_copy_from_packed`, on the calling thread and with no need for `wharf_init`.
    wharf_packed_to_full(uplo: c_char, n: i64, elem_bytes: i64, ap: *const c_void, a: *mut c_void, lda: i64)
        => check(uplo_of(uplo).map(Conversion::FromPacked), (n, n), elem_bytes, [stored!(ap), stored!(a, lda)]);

    /// As `wharf_copy_to_banded`, on the calling thread and with no need for `wharf_init`.
    wharf_full_to_banded(rows: i64, cols: i64, kl: i64, ku: i64, elem_bytes: i64, a: *const c_void, lda: i64, ab: *mut c_void, ldab: i64)
        => check(band_of(kl, ku).map(Conversion::ToBanded), (rows, cols), elem_bytes, [stored!(a, lda), stored!(ab, ldab)]);

    /// As `wharf_copy_from_banded`, on the calling thread and with no need for `wharf_init`.
    wharf_banded_to_full(rows: i64, cols: i64, kl: i64, ku: i64, elem_bytes: i64, ab: *const c_void, ldab: i64, a: *mut c_void, lda: i64)
        => check(band_of(kl, ku).map(Conversion::FromBanded), (rows, cols), elem_bytes, [stored!(ab, ldab), stored!(a, lda)]);
}

/// Sets every byte of the elements outside a band to zero. It needs no `wharf_init`.
///
/// # Safety
///
/// The matrix is in host memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_zero_outside_band(
    rows: i64,
    cols: i64,
    kl: i64,
    ku: i64,
    elem_bytes: i64,
    a: *mut c_void,
    lda: i64,
) -> wharf_status {
    guard("wharf_zero_outside_band", || {
        if !check_matrix((rows, cols), elem_bytes, a, lda)? {
            return Ok(());
        }
        let (band, elem) = (band_of(kl, ku)?, elem_bytes as usize);
        for run in band.outside((rows as usize, cols as usize), lda as usize) {
            // SAFETY: these are elements of the caller's matrix.
            unsafe { a.cast::<u8>().add(run.start * elem).write_bytes(0, run.len() * elem) };
        }
        Ok(())
    })
}

/// Scales a triangle so that its diagonal is all ones: each column of an 'U'pper one is divided by
/// its element on the diagonal, and each row of a 'L'ower one. `precision` is BLAS's 'S', 'D', 'C'
/// or 'Z'. A zero pivot gives `WHARF_INVALID_VALUE`, and changes nothing. It needs no `wharf_init`.
///
/// # Safety
///
/// The matrix is in host memory, and aligned for its type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_make_unit_diagonal(
    precision: c_char,
    uplo: c_char,
    n: i64,
    a: *mut c_void,
    lda: i64,
) -> wharf_status {
    guard("wharf_make_unit_diagonal", || {
        with_type!(precision, Complex, |T| {
            if !check_matrix((n, n), size_of::<T>() as i64, a, lda)? {
                return Ok(());
            }
            // SAFETY: the caller vouches for the matrix.
            unsafe {
                make_unit_diagonal_at(uplo_of(uplo)?, n as usize, a.cast::<T>(), lda as usize)
            }
        })
    })
}
