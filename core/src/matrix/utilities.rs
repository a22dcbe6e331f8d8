//! Operations on matrices in slices, which run on the calling thread.

use core::ops::{Div, Range};

use super::{Band, Conversion, Converted, Stored, Uplo};
use crate::layout::{Layout, Leg, Side};
use crate::pack::Stores;
use crate::quantity::Counted;
use crate::transfer::{Overlap, Transfer};
use crate::validate::{TOO_LARGE, check_leading};
use crate::{Result, ensure, error};

/// The elements to allocate for `count` matrices of `cols` columns, each `stride` after the last.
/// The stride may be 0, or smaller than a matrix. The last matrix gets all of its `ld × cols`.
///
/// ```
/// use wharf_core::matrix::strided_batch_len;
///
/// assert_eq!([0, 5, 20].map(|stride| strided_batch_len(3, 4, stride, 3)), [Ok(12), Ok(22), Ok(52)]);
/// ```
pub fn strided_batch_len(cols: usize, ld: usize, stride: usize, count: usize) -> Result<usize> {
    if [cols, ld, count].contains(&0) {
        return Ok(0);
    }
    let len = || stride.checked_mul(count - 1)?.checked_add(ld.checked_mul(cols)?);
    len().filter(|&len| isize::try_from(len).is_ok()).ok_or_else(|| {
        error!(InvalidSize, "there are {count} matrices of {ld} x {cols}, {stride} apart"; TOO_LARGE)
    })
}

/// Converts a `rows` × `cols` matrix. Each side is a slice and its leading dimension, which packed
/// storage ignores.
///
/// ```
/// use wharf_core::matrix::{Band, Conversion, Uplo, convert};
///
/// let (a, mut packed, mut band) = ([1, 4, 7, 2, 5, 8, 3, 6, 9], [0; 6], [0; 6]);
/// convert(Conversion::ToPacked(Uplo::Upper), (3, 3), (&a, 3), (&mut packed, 0))?;
/// convert(Conversion::ToBanded(Band::half(Uplo::Lower, 1)), (3, 3), (&a, 3), (&mut band, 2))?;
/// assert_eq!((packed, band), ([1, 2, 5, 3, 6, 9], [1, 4, 5, 8, 9, 0]));
/// # Ok::<(), wharf_core::Error>(())
/// ```
pub fn convert<T: bytemuck::Pod>(
    conversion: Conversion,
    (rows, cols): (usize, usize),
    (src, src_ld): (&[T], usize),
    (dst, dst_ld): (&mut [T], usize),
) -> Result<()> {
    let lens = [size_of_val(src), size_of_val(dst)];
    let sides = [
        Stored { names: ["src", "src_ld"], start: src.as_ptr().cast(), ld: to_i64(src_ld) },
        Stored { names: ["dst", "dst_ld"], start: dst.as_mut_ptr().cast(), ld: to_i64(dst_ld) },
    ];
    let Some(converted) =
        conversion.check((to_i64(rows), to_i64(cols)), to_i64(size_of::<T>()), sides)?
    else {
        return Ok(());
    };
    for ((side, stored), len) in [Side::Src, Side::Dst].into_iter().zip(sides).zip(lens) {
        let needed = converted.end(side) - stored.start.addr();
        check_len(stored.names[0], len / size_of::<T>(), needed / size_of::<T>())?;
    }
    // SAFETY: each side is within its slice. Both are borrowed, and the destination exclusively.
    unsafe { converted.run_on_host() };
    Ok(())
}

impl Converted {
    /// The address just past the last element of one side.
    fn end(&self, side: Side) -> usize {
        let operand = match self {
            Self::Part(part) => part.operands(side).last(),
            Self::Whole(request) => request.operands(side).last(),
        };
        operand.map_or(0, |operand| operand.span.end)
    }

    /// What the two sides have in common.
    pub fn overlap(&self) -> Overlap {
        match self {
            Self::Part(part) => part.overlap(),
            Self::Whole(request) => request.overlap(),
        }
    }

    /// Does the conversion on the calling thread.
    ///
    /// # Safety
    ///
    /// The processor may read the source and write the destination, and they share no byte.
    pub unsafe fn run_on_host(&self) {
        let (layout, bytes): (&dyn Layout, _) = match self {
            Self::Part(part) => (&part.layout(Side::Dst), part.payload_bytes()),
            Self::Whole(request) => (&request.layout(Side::Dst), request.payload_bytes()),
        };
        // SAFETY: that is the whole payload, for whose memory the caller vouches.
        unsafe { layout.move_on_host(Leg::Direct, 0..bytes, Stores::Cached) }
    }
}

/// Sets every element of a `rows` × `cols` matrix that is outside a band to `T::default()`.
pub fn zero_outside_band<T: Copy + Default>(
    band: Band,
    (rows, cols): (usize, usize),
    (a, lda): (&mut [T], usize),
) -> Result<()> {
    check_matrix((rows, cols), a.len(), lda)?;
    band.outside((rows, cols), lda).for_each(|run| a[run].fill(T::default()));
    Ok(())
}

/// Scales a triangle of an `n` × `n` matrix so that its diagonal is all ones: each column of an
/// upper one is divided by its element on the diagonal, and each row of a lower one. The rest is
/// untouched. A pivot that equals `T::default()` is an `InvalidValue`.
///
/// ```
/// use wharf_core::matrix::{Uplo, make_unit_diagonal};
///
/// let mut a = [2.0, 6.0, 9.0, 4.0];
/// make_unit_diagonal(Uplo::Lower, 2, (&mut a, 2))?;
/// assert_eq!(a, [1.0, 1.5, 9.0, 1.0]);
/// # Ok::<(), wharf_core::Error>(())
/// ```
pub fn make_unit_diagonal<T>(uplo: Uplo, n: usize, (a, lda): (&mut [T], usize)) -> Result<()>
where
    T: Copy + Default + PartialEq + Div<Output = T>,
{
    check_matrix((n, n), a.len(), lda)?;
    // SAFETY: the matrix is within the slice, which is borrowed exclusively.
    unsafe { make_unit_diagonal_at(uplo, n, a.as_mut_ptr(), lda) }
}

/// [`make_unit_diagonal`] for a matrix whose gaps the caller may not borrow.
///
/// # Safety
///
/// The triangle's elements can be read and written.
pub unsafe fn make_unit_diagonal_at<T>(uplo: Uplo, n: usize, a: *mut T, lda: usize) -> Result<()>
where
    T: Copy + Default + PartialEq + Div<Output = T>,
{
    let at = |i: usize, j: usize| a.wrapping_add(i + j * lda);
    // SAFETY: the diagonal is in the triangle.
    if let Some(j) = (0..n).find(|&j| unsafe { *at(j, j) } == T::default()) {
        return Err(error!(InvalidValue, "element ({j}, {j}) is zero"; "a pivot cannot be"));
    }
    // In this order, a pivot is divided by itself only after all other elements that need it.
    for j in 0..n {
        for i in Band::half(uplo, n).rows(j, n) {
            // SAFETY: both elements are in the triangle.
            unsafe { *at(i, j) = *at(i, j) / *at(i.max(j), i.max(j)) };
        }
    }
    Ok(())
}

impl Band {
    /// The band's rows in column `j`, in a matrix with this many rows.
    fn rows(self, j: usize, rows: usize) -> Range<usize> {
        j.saturating_sub(self.ku).min(rows)..(j + 1).saturating_add(self.kl).min(rows)
    }

    /// The runs of a valid matrix's elements that are outside the band, as offsets.
    #[doc(hidden)]
    pub fn outside(
        self,
        (rows, cols): (usize, usize),
        lda: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        (0..if rows == 0 { 0 } else { cols }).flat_map(move |j| {
            let (Range { start, end }, column) = (self.rows(j, rows), j * lda);
            [column..column + start, column + end..column + rows]
        })
    }
}

fn check_matrix((rows, cols): (usize, usize), len: usize, lda: usize) -> Result<()> {
    if rows == 0 || cols == 0 {
        return Ok(());
    }
    check_leading("lda", to_i64(lda), to_i64(rows))?;
    check_len("a", len, lda.saturating_mul(cols - 1).saturating_add(rows))
}

fn check_len(name: &str, len: usize, needed: usize) -> Result<()> {
    ensure!(len >= needed, else InvalidSize,
        "{name} has {}, and the matrix needs {needed}", Counted(len, "element");
        "a matrix stays within its slice");
    Ok(())
}

/// Saturates a size to `i64`. A size that large is either never used or refused.
fn to_i64(size: usize) -> i64 {
    size.try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Status;

    /// Rows [1 2 3], [4 5 6] and [7 8 9], with a gap of -1 behind each column but the last.
    const A: [f64; 11] = [1., 4., 7., -1., 2., 5., 8., -1., 3., 6., 9.];

    #[test]
    fn a_small_matrix_is_stored_as_lapack_says_and_comes_back() -> Result<()> {
        use Conversion::{FromBanded, FromPacked, ToBanded, ToPacked};
        let [upper, lower] = [Uplo::Upper, Uplo::Lower].map(|uplo| Band::half(uplo, 1));
        for (there, back, band, expected) in [
            (ToBanded(upper), FromBanded(upper), upper, [0., 1., 2., 5., 6., 9.]),
            (ToBanded(lower), FromBanded(lower), lower, [1., 4., 5., 8., 9., 0.]),
            (
                ToPacked(Uplo::Upper),
                FromPacked(Uplo::Upper),
                Band { kl: 0, ku: 2 },
                [1., 2., 5., 3., 6., 9.],
            ),
            (
                ToPacked(Uplo::Lower),
                FromPacked(Uplo::Lower),
                Band { kl: usize::MAX, ku: 0 },
                [1., 4., 7., 5., 8., 9.],
            ),
        ] {
            let (mut stored, mut full, mut zeroed) = ([0.; 6], A.map(|x| x.min(0.)), A);
            convert(there, (3, 3), (&A, 4), (&mut stored, 2))?;
            assert_eq!(stored, expected);
            convert(back, (3, 3), (&stored, 2), (&mut full, 4))?;
            zero_outside_band(band, (3, 3), (&mut zeroed, 4))?;
            assert_eq!(full, zeroed);
        }
        Ok(())
    }

    #[test]
    fn a_slice_that_is_too_short_is_refused() {
        let packing = Conversion::ToPacked(Uplo::Upper);
        for (result, words) in [
            (convert(packing, (3, 3), (&A, 4), (&mut [0.; 5], 0)), "dst has 5 elements"),
            (convert(packing, (3, 3), (&A, 5), (&mut [0.; 6], 0)), "needs 13"),
            (convert(Conversion::Transpose, (3, 2), (&A, 4), (&mut [0.; 5], 2)), "needs 6"),
            (zero_outside_band(Band { kl: 0, ku: 0 }, (3, 4), (&mut { A }, 4)), "needs 15"),
            (make_unit_diagonal(Uplo::Upper, 3, (&mut { A }, 2)), "lda is 2"),
        ] {
            let error = result.unwrap_err();
            assert!(error.status() == Status::InvalidSize && error.to_string().contains(words));
        }
    }

    #[test]
    fn a_triangle_is_scaled_by_its_pivots_unless_one_is_zero() -> Result<()> {
        let (mut upper, mut lower, mut singular) = (A, A, A);
        make_unit_diagonal(Uplo::Upper, 3, (&mut upper, 4))?;
        assert_eq!(upper, [1., 4., 7., -1., 2. / 5., 1., 8., -1., 3. / 9., 6. / 9., 1.]);
        make_unit_diagonal(Uplo::Lower, 3, (&mut lower, 4))?;
        assert_eq!(lower, [1., 4. / 5., 7. / 9., -1., 2., 1., 8. / 9., -1., 3., 6., 1.]);

        singular[10] = -0.;
        let error = make_unit_diagonal(Uplo::Upper, 3, (&mut singular, 4)).unwrap_err();
        assert_eq!((error.status(), &singular[..10]), (Status::InvalidValue, &A[..10]));
        Ok(())
    }

    #[test]
    fn an_empty_batch_has_no_elements_and_a_huge_one_is_refused() {
        assert_eq!(strided_batch_len(3, 4, 12, 0), Ok(0));
        assert_eq!(strided_batch_len(0, 4, 12, 5), Ok(0));
        assert!(strided_batch_len(3, 4, usize::MAX / 2, 2).is_err());
    }
}
