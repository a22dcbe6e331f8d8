//! The vendors' entry points, which are all that the library exports.

use std::mem;
use std::ptr::NonNull;

use cty::{c_int, c_void};
use wharf_core::Handle;
use wharf_core::sides::Direction;
use wharf_interpose::{Arguments, Array, Backend, Extent, NextSymbol, Policy, Vendor};

static NVIDIA: Vendor = Vendor::new(Backend::Cuda, Policy::Blas);
static AMD: Vendor = Vendor::new(Backend::Hip, Policy::Blas);

/// A BLAS library whose calls the drop-in intercepts.
struct Blas {
    vendor: &'static Vendor,
    /// The status to return if a call cannot be forwarded, because the library is not loaded.
    not_loaded: u32,
}

/// `CUBLAS_STATUS_NOT_INITIALIZED`.
static CUBLAS: Blas = Blas { vendor: &NVIDIA, not_loaded: 1 };
/// `rocblas_status_internal_error`.
static ROCBLAS: Blas = Blas { vendor: &AMD, not_loaded: 6 };
/// `HIPBLAS_STATUS_NOT_INITIALIZED`. Its build for NVIDIA's GPUs passes each call on to cuBLAS.
static HIPBLAS: Blas = Blas { vendor: &AMD, not_loaded: 1 };

/// A call as a 2-D copy, unless a number is negative or too large. Each side is a start and a leading
/// dimension. A vector is a matrix of one row, whose increment is its leading dimension.
#[inline]
fn in_bytes(
    direction: Direction,
    [rows, cols, elem_bytes]: [i64; 3],
    src: (*const c_void, i64),
    dst: (*const c_void, i64),
    stream: Option<Handle>,
) -> Option<Arguments> {
    let count = |number| usize::try_from(number).ok();
    let bytes = |elements| count(elements)?.checked_mul(count(elem_bytes)?);
    Some(Arguments {
        direction,
        extent: Extent::Rows(bytes(rows)?, count(cols)?),
        src: Array::pitched(src.0, bytes(src.1)?),
        dst: Array::pitched(dst.0, bytes(dst.1)?),
        stream: stream.unwrap_or(Handle::NULL),
        is_async: stream.is_some(),
    })
}

/// Defines an entry point. A vector's has no `rows`, and a blocking one no `stream`.
macro_rules! export {
    ($blas:ident $direction:ident $int:ty, $name:ident($($rows:ident)?; $($stream:ident)?)) => {
        /// # Safety
        ///
        /// As for the vendor's function of this name.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            $($rows: $int,)?
            cols: $int,
            elem_bytes: $int,
            src: *const c_void,
            src_leading: $int,
            dst: *mut c_void,
            dst_leading: $int,
            $($stream: *mut c_void,)?
        ) -> u32 {
            type Function = unsafe extern "C" fn(
                $($rows: $int,)? $int, $int, *const c_void, $int, *mut c_void, $int,
                $($stream: *mut c_void)?
            ) -> u32;
            static NEXT: NextSymbol = NextSymbol::new(concat!(stringify!($name), "\0"));

            let arguments = in_bytes(
                Direction::$direction,
                [1 $(* i64::from($rows))?, cols.into(), elem_bytes.into()],
                (src, src_leading.into()),
                (dst, dst_leading.into()),
                None $(.or(Some(Handle($stream))))?,
            );
            // SAFETY: the real function has this one's type, and gets the caller's arguments.
            let forward = || NEXT.address().map_or($blas.not_loaded, |real| unsafe {
                mem::transmute::<NonNull<c_void>, Function>(real)(
                    $($rows,)? cols, elem_bytes, src, src_leading, dst, dst_leading, $($stream)?
                )
            });
            let Some(arguments) = arguments.filter(|arguments| !arguments.is_small()) else {
                return forward();
            };
            // SAFETY: the caller's contract is the same.
            let offer = || unsafe { $blas.vendor.offer(stringify!($name), &arguments) }.is_ok();
            $blas.vendor.dispatch(offer, forward)
        }
    };
}

/// Defines the four forms of each direction, for one library and one type of integer.
macro_rules! exports {
    ($blas:ident, $int:ty; $(
        $direction:ident: $vector:ident, $matrix:ident, $vector_async:ident, $matrix_async:ident;
    )*) => {$(
        export!($blas $direction $int, $vector(;));
        export!($blas $direction $int, $matrix(rows;));
        export!($blas $direction $int, $vector_async(; stream));
        export!($blas $direction $int, $matrix_async(rows; stream));
    )*};
}

exports! {
    CUBLAS, c_int;
    Set: cublasSetVector, cublasSetMatrix, cublasSetVectorAsync, cublasSetMatrixAsync;
    Get: cublasGetVector, cublasGetMatrix, cublasGetVectorAsync, cublasGetMatrixAsync;
}

exports! {
    CUBLAS, i64;
    Set: cublasSetVector_64, cublasSetMatrix_64, cublasSetVectorAsync_64, cublasSetMatrixAsync_64;
    Get: cublasGetVector_64, cublasGetMatrix_64, cublasGetVectorAsync_64, cublasGetMatrixAsync_64;
}

exports! {
    ROCBLAS, i32;
    Set: rocblas_set_vector, rocblas_set_matrix, rocblas_set_vector_async, rocblas_set_matrix_async;
    Get: rocblas_get_vector, rocblas_get_matrix, rocblas_get_vector_async, rocblas_get_matrix_async;
}

exports! {
    ROCBLAS, i64;
    Set: rocblas_set_vector_64, rocblas_set_matrix_64,
        rocblas_set_vector_async_64, rocblas_set_matrix_async_64;
    Get: rocblas_get_vector_64, rocblas_get_matrix_64,
        rocblas_get_vector_async_64, rocblas_get_matrix_async_64;
}

exports! {
    HIPBLAS, c_int;
    Set: hipblasSetVector, hipblasSetMatrix, hipblasSetVectorAsync, hipblasSetMatrixAsync;
    Get: hipblasGetVector, hipblasGetMatrix, hipblasGetVectorAsync, hipblasGetMatrixAsync;
}
