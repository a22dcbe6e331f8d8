//! Matrices as text, from any memory.

use cty::{c_char, c_void};
use wharf::matrix::Printer;
use wharf::{Pod, Result, View};
use wharf_core::error;

use crate::arguments::{checked_slice, non_negative, write_sized};
use crate::handles::wharf_queue_t;
use crate::matrix::{check_matrix, with_type};
use crate::session::with_session;
use crate::status::wharf_status;

/// A complex number prints as its two parts.
type Pair<T> = [T; 2];

/// # Safety
///
/// The matrix can be read for `'a`.
unsafe fn view<'a, T: Pod>(
    size @ (rows, cols): (i64, i64),
    a: *const c_void,
    lda: i64,
) -> Result<View<'a, T>> {
    let elem = size_of::<T>() as isize;
    check_matrix(size, elem as i64, a, lda)?;
    let shape = [non_negative("rows", rows)?, non_negative("cols", cols)?];
    // SAFETY: the caller's contract is the same.
    unsafe { View::from_raw_parts(a.cast(), &shape, &[elem, (lda as isize).saturating_mul(elem)]) }
}

/// Defines entry points from the parameters that describe their matrices, and the code that prints those.
macro_rules! prints {
    ($($(#[$doc:meta])* $name:ident($($parameters:tt)*) => |$printer:ident, $T:ident| $text:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        ///
        /// The matrices can be read, and `text` is null or has room for `size` bytes.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            precision: c_char,
            $($parameters)*,
            limit: i64,
            queue: wharf_queue_t,
            size: usize,
            text: *mut c_char,
            size_needed: Option<&mut usize>,
        ) -> wharf_status {
            with_session(stringify!($name), |session| {
                let queue = session.queue(queue)?;
                let $printer = match non_negative("limit", limit)? {
                    0 => Printer::new().on(&queue),
                    limit => Printer::new().on(&queue).limit(limit),
                };
                // SAFETY: the caller vouches for the matrices, and for the room at `text`.
                unsafe {
                    let mut lines = with_type!(precision, Pair, |$T| $text)?;
                    let reserved = lines.try_reserve_exact(1);
                    reserved.map_err(|_| error!(MemoryError, "the host has no room for the text"))?;
                    lines.push('\0');
                    write_sized(lines.as_bytes(), size, text.cast(), size_needed)
                }
            })
        }
    )*};
}

prints! {
    /// Prints a matrix in any memory into lines of `text`, after the queue's earlier work.
    /// `precision` is BLAS's 'S', 'D', 'C' or 'Z'. Each dimension is cut to `limit`, or to 8 if that
    /// is 0. The sizes are as for `wharf_get_report`.
    wharf_print_matrix(rows: i64, cols: i64, a: *const c_void, lda: i64)
        => |printer, T| printer.matrix(view::<T>((rows, cols), a, lda)?);

    /// As `wharf_print_matrix`, for `count` matrices that are `stride` elements apart.
    wharf_print_strided_batched(rows: i64, cols: i64, a: *const c_void, lda: i64, stride: i64, count: i64)
        => |printer, T| {
            let first = view::<T>((rows, cols), if count == 0 { std::ptr::dangling() } else { a }, lda)?;
            let shape = [first.shape(), &[non_negative("count", count)?]].concat();
            let apart = (stride as isize).saturating_mul(size_of::<T>() as isize);
            printer.matrix(View::from_raw_parts(first.as_ptr(), &shape, &[first.byte_strides(), &[apart]].concat())?)
        };

    /// As `wharf_print_matrix`, for the `count` matrices of an array of pointers in host memory.
    wharf_print_batched(rows: i64, cols: i64, a: *const *const c_void, lda: i64, count: i64)
        => |printer, T| {
            let matrices = checked_slice("a", a, non_negative("count", count)?)?.iter();
            let views = matrices.map(|&matrix| view::<T>((rows, cols), matrix, lda));
            // Every matrix is checked, whether or not it is shown.
            views.clone().try_for_each(|view| view.map(drop))?;
            printer.members(views.len(), views)
        };

    /// As `wharf_print_matrix`, for two matrices beside each other. The last line has the first
    /// element, column by column, whose bits differ, whether or not it is shown.
    wharf_print_side_by_side(rows: i64, cols: i64, a: *const c_void, lda: i64, b: *const c_void, ldb: i64)
        => |printer, T| printer.side_by_side(view::<T>((rows, cols), a, lda)?, view((rows, cols), b, ldb)?);
}
