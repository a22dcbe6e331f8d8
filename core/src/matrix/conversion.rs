//! The conversions that a transfer can apply to a matrix, and the checks of their arguments.

use super::part::{Part, Scheme};
use crate::kernel::BandExtent;
use crate::validate::{NEGATIVE, at_least, check_element, check_leading};
use crate::{Request, Result, error};

/// One of a matrix's two triangles. In a matrix that is not square, it may be a trapezoid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Uplo {
    /// The elements (i, j) with i ≤ j.
    Upper,
    /// The elements (i, j) with i ≥ j.
    Lower,
}

/// The main diagonal of a matrix and the diagonals next to it. It may be wider than the matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Band {
    /// The diagonals below the main one.
    pub kl: usize,
    /// The diagonals above it.
    pub ku: usize,
}

impl Band {
    /// The stored half of a symmetric or triangular band, with `k` diagonals besides the main one.
    pub const fn half(uplo: Uplo, k: usize) -> Self {
        match uplo {
            Uplo::Upper => Self { kl: 0, ku: k },
            Uplo::Lower => Self { kl: k, ku: 0 },
        }
    }

    /// The rows that its storage needs: `kl + ku + 1`.
    pub const fn height(self) -> usize {
        self.kl.saturating_add(self.ku).saturating_add(1)
    }

    pub(super) fn widths(self) -> [i64; 2] {
        [self.kl, self.ku].map(|k| k.try_into().unwrap_or(i64::MAX))
    }
}

/// Which elements of a matrix move, and how each side stores them. Packed and band storage are
/// LAPACK's. Nothing else is written, not even the unused corners of band storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Conversion {
    /// A triangle with its diagonal, between two full matrices.
    Triangle(Uplo),
    /// A triangle without its diagonal, between two full matrices.
    StrictTriangle(Uplo),
    /// A square matrix's triangle, into a vector of n (n + 1) / 2 elements, column after column.
    ToPacked(Uplo),
    /// The reverse of [`ToPacked`](Self::ToPacked).
    FromPacked(Uplo),
    /// A band, with element (i, j) going to row `ku + i - j` of column `j`.
    ToBanded(Band),
    /// The reverse of [`ToBanded`](Self::ToBanded).
    FromBanded(Band),
    /// Every element (i, j), to (j, i).
    Transpose,
}

/// One side of a conversion, as the caller gave it.
#[derive(Clone, Copy, Debug)]
pub struct Stored {
    /// What the caller's interface calls the array, and its leading dimension.
    pub names: [&'static str; 2],
    /// The array.
    pub start: *const u8,
    /// Its leading dimension, in elements. Packed storage ignores it.
    pub ld: i64,
}

/// A conversion whose arguments are valid, and that moves something.
#[derive(Clone, Debug)]
pub enum Converted {
    /// A triangle or a band.
    Part(Part),
    /// A transpose.
    Whole(Request),
}

impl Conversion {
    /// Checks the arguments for a full matrix of this size, which for a transpose is the source.
    /// Returns `None` if there is nothing to move.
    #[doc(hidden)]
    pub fn check(
        self,
        (rows, cols): (i64, i64),
        elem_bytes: i64,
        sides @ [src, dst]: [Stored; 2],
    ) -> Result<Option<Converted>> {
        use Scheme::{Banded, Full, Packed};
        if rows == 0 || cols == 0 {
            return Ok(None);
        }
        at_least("rows", rows, 0, NEGATIVE)?;
        at_least("cols", cols, 0, NEGATIVE)?;
        check_element(elem_bytes)?;
        let triangle = |uplo, near| match uplo {
            Uplo::Upper => [near, i64::MAX],
            Uplo::Lower => [i64::MAX, near],
        };
        let ([kl, ku], schemes) = match self {
            Self::Triangle(uplo) => (triangle(uplo, 0), [Full, Full]),
            Self::StrictTriangle(uplo) => (triangle(uplo, -1), [Full, Full]),
            Self::ToPacked(uplo) => (triangle(uplo, 0), [Full, Packed(uplo)]),
            Self::FromPacked(uplo) => (triangle(uplo, 0), [Packed(uplo), Full]),
            Self::ToBanded(band) => (band.widths(), [Full, Banded(band)]),
            Self::FromBanded(band) => (band.widths(), [Banded(band), Full]),
            Self::Transpose => {
                check_leading(src.names[1], src.ld, rows)?;
                check_leading(dst.names[1], dst.ld, cols)?;
                let axes = [(rows, [1, dst.ld]), (cols, [src.ld, 1])];
                let operands = sides.map(|side| (side.names[0], side.start));
                return Request::in_elements(elem_bytes, &axes, operands)
                    .map(|request| Some(Converted::Whole(request)));
            }
        };
        for (scheme, Stored { names: [_, name], ld, .. }) in schemes.into_iter().zip(sides) {
            match scheme {
                Full => check_leading(name, ld, rows)?,
                Packed(_) if rows != cols => {
                    return Err(error!(InvalidSize, "the matrix is {rows} x {cols}";
                        "only a square matrix can be packed"));
                }
                Banded(_) if i128::from(ld) <= i128::from(kl) + i128::from(ku) => {
                    return Err(error!(InvalidSize, "{name} is {ld}, kl is {kl} and ku is {ku}";
                        "band storage needs a leading dimension of at least kl + ku + 1"));
                }
                Packed(_) | Banded(_) => {}
            }
        }
        let part = |band| Part::new(self, band, elem_bytes, schemes, sides).map(Converted::Part);
        BandExtent::new((rows, cols), kl, ku).map(part).transpose()
    }
}
