//! Checks the shapes of views, and converts the views to the arguments that the core validates.

use bytemuck::Pod;
use wharf_core::matrix::{Conversion, Converted, Stored};
use wharf_core::{Result, ensure, error};

use crate::Queue;
use crate::api::queue::request;
use crate::api::view::RawView;

/// The rows and columns of a view of rank 2.
pub(super) fn extents(name: &str, view: &RawView) -> Result<[usize; 2]> {
    let shape = view.shape();
    shape
        .try_into()
        .map_err(|_| error!(InvalidSize, "{name} has shape {shape:?}"; "a matrix has two axes"))
}

/// A column-major matrix or a contiguous vector, of this shape, as BLAS would be given it.
pub(super) fn stored<T: Pod>(
    queue: &Queue,
    name: &'static str,
    view: &RawView,
    shape: &[usize],
) -> Result<Stored> {
    queue.check_origin(name, view)?;
    ensure!(view.shape() == shape, else InvalidSize,
        "{name} has shape {:?}, and needs {shape:?}", view.shape());
    // The stride of an axis with one element is never used, so it may be anything.
    let (elem, taken) = (size_of::<T>() as isize, |axis| view.axes().nth(axis).filter(|a| a.0 > 1));
    let ld = match (taken(0), taken(1)) {
        _ if view.len() == 0 => Some(shape[0] as isize),
        (Some((_, down)), _) if down != elem => None,
        (_, Some((_, across))) => (across % elem == 0).then_some(across / elem),
        (_, None) => Some(shape[0] as isize),
    };
    let ld = ld.ok_or_else(|| {
        error!(InvalidValue, "{name} has byte strides {:?}", view.strides();
            "its columns must be contiguous, and whole elements apart")
    })?;
    Ok(Stored { names: [name, "the leading dimension"], start: view.start, ld: ld as i64 })
}

/// The conversion between two views, for a queue of this runtime.
pub(crate) fn converted<T: Pod>(
    queue: &Queue,
    conversion: Conversion,
    src: &RawView,
    dst: &RawView,
) -> Result<Option<Converted>> {
    use Conversion::{FromBanded, FromPacked, ToBanded, ToPacked, Transpose};
    let mut sides = [("src", src), ("dst", dst)];
    let full_is_dst = matches!(conversion, FromPacked(_) | FromBanded(_));
    sides.rotate_left(full_is_dst.into());
    let [(full_name, full), (name, other)] = sides;
    let shape @ [rows, cols] = extents(full_name, full)?;
    let other = match conversion {
        Transpose => return Ok(request::<T>(queue, &src.transpose(), dst)?.map(Converted::Whole)),
        ToPacked(_) | FromPacked(_) => {
            let n = rows.min(cols);
            stored::<T>(queue, name, other, &[n * (n + 1) / 2])
        }
        // A view does not borrow its gaps, so it must include all the rows of the band storage.
        ToBanded(band) | FromBanded(band) => {
            stored::<T>(queue, name, other, &[extents(name, other)?[0].max(band.height()), cols])
        }
        _ => stored::<T>(queue, name, other, &shape),
    };
    let mut sides = [stored::<T>(queue, full_name, full, &shape)?, other?];
    sides.rotate_left(full_is_dst.into());
    conversion.check((rows as i64, cols as i64), size_of::<T>() as i64, sides)
}

/// The transpose of a square view onto itself.
pub(crate) fn in_place<T: Pod>(queue: &Queue, matrix: &RawView) -> Result<Option<Converted>> {
    match extents("matrix", matrix)? {
        [rows, cols] if rows == cols => {
            converted::<T>(queue, Conversion::Transpose, matrix, matrix)
        }
        [rows, cols] => Err(error!(InvalidSize, "matrix is {rows} x {cols}";
            "only a square one can be transposed in place")),
    }
}
