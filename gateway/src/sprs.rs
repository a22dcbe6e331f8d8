//! Conversions from and to the matrices of the `sprs` crate.

use sprs::{CsMatI, CsMatViewI, SpIndex};
use wharf::raw::error;
use wharf::{Error, Result};

use crate::matrix::{Matrix, Values};
use crate::structure::Format;
use crate::types::{Element, Index};

/// Borrows a view's arrays. The offsets are copied only for a slice, where they do not start at 0.
impl<'a, T: Element, I: Index + SpIndex> TryFrom<CsMatViewI<'a, T, I>> for Matrix<'a, T, I> {
    type Error = Error;

    fn try_from(view: CsMatViewI<'a, T, I>) -> Result<Self> {
        let (format, shape) =
            (if view.is_csc() { Format::ByColumn } else { Format::ByRow }, view.shape());
        let (offsets, indices, values) = view.into_raw_storage();
        match offsets.first().map_or(0, |first| first.at()) {
            0 => Self::new(format, shape, offsets, indices, values),
            first => {
                let offsets: Vec<_> =
                    offsets.iter().map(|offset| I::of(offset.at().wrapping_sub(first))).collect();
                Self::new(format, shape, offsets, indices, values)
            }
        }
    }
}

/// Borrows a matrix's arrays.
impl<'a, T: Element, I: Index + SpIndex> TryFrom<&'a CsMatI<T, I>> for Matrix<'a, T, I> {
    type Error = Error;

    fn try_from(matrix: &'a CsMatI<T, I>) -> Result<Self> {
        matrix.view().try_into()
    }
}

/// Copies a matrix, with a value for each entry. A pattern is refused, because it has no values.
impl<T: Element, I: Index + SpIndex> TryFrom<&Matrix<'_, T, I>> for CsMatI<T, I> {
    type Error = Error;

    fn try_from(matrix: &Matrix<'_, T, I>) -> Result<Self> {
        let values = match matrix.values() {
            Values::Each(values) => values.into_owned(),
            Values::Shared(value) => vec![value; matrix.len()],
            Values::None => {
                return Err(
                    error!(InvalidValue, "the matrix has no values"; "one of sprs needs them"),
                );
            }
        };
        let new =
            if matrix.format() == Format::ByColumn { Self::try_new_csc } else { Self::try_new };
        new(matrix.shape(), matrix.offsets().to_vec(), matrix.indices().to_vec(), values)
            .map_err(|(.., cause)| error!(InvalidValue, "{cause}"; "sprs refuses the matrix"))
    }
}

#[cfg(test)]
mod tests {
    use sprs::CsMat;

    use super::*;

    fn sample() -> CsMat<f64> {
        CsMat::new((3, 4), vec![0, 2, 2, 3], vec![0, 3, 1], vec![1.0, 2.0, 3.0])
    }

    #[test]
    fn a_matrix_is_borrowed_and_comes_back_the_same() -> Result<()> {
        for theirs in [sample(), sample().to_csc()] {
            let ours = Matrix::try_from(&theirs)?;
            assert_eq!(ours.indices().as_ptr(), theirs.indices().as_ptr());
            assert_eq!(CsMat::try_from(&ours)?, theirs);
        }
        Ok(())
    }

    #[test]
    fn a_slice_of_rows_converts() -> Result<()> {
        let whole = sample();
        let ours = Matrix::try_from(whole.slice_outer(1..3))?;
        assert_eq!(ours.entries().collect::<Vec<_>>(), [(1, 1, Some(3.0))]);
        Ok(())
    }
}
