//! Validates a call's arguments, and normalises them to the form that the CPU and GPU code both
//! take.

use wharf::Result;
use wharf::raw::{Counted, ensure, error};

use crate::arithmetic::Arithmetic;
use crate::array::Array;
use crate::operators::{Monoid, Multiply, Operation, Operator};
use crate::structure::Format;
use crate::types::Type;
use crate::untyped::{Matrix, Product};

pub(crate) struct Reduction<'a> {
    pub(crate) matrix: &'a Matrix<'a>,
    pub(crate) monoid: Arithmetic<'a>,
}

impl<'a> Reduction<'a> {
    pub(crate) fn new(matrix: &'a Matrix<'a>, monoid: Operator<'a, Monoid>) -> Result<Self> {
        check_values("the matrix", matrix)?;
        Ok(Self {
            matrix,
            monoid: Arithmetic::new(matrix.value_type(), monoid, Monoid::operation)?,
        })
    }

    /// The number of values that must be read. It is 0 if one value decides the result, which is so
    /// for a shared value and for [`Monoid::Any`].
    pub(crate) fn len(&self) -> usize {
        let reads_all =
            self.matrix.has_own_values() && self.monoid.operation() != Some(Operation::First);
        if reads_all { self.matrix.len() } else { 0 }
    }
}

/// A masked dot product whose three matrices are all compressed by column.
pub(crate) struct MaskedDot<'a> {
    pub(crate) mask: Matrix<'a>,
    /// A and B.
    pub(crate) operands: [Matrix<'a>; 2],
    /// For A and for B, whether the multiply needs values that are stored for each entry.
    pub(crate) reads: [bool; 2],
    /// Whether each mask entry's own value must be tested.
    pub(crate) valued: bool,
    pub(crate) flipped: bool,
    pub(crate) monoid: Arithmetic<'a>,
    pub(crate) multiply: Arithmetic<'a>,
    /// Whether C is known to be empty without intersecting any columns.
    pub(crate) is_empty: bool,
}

impl<'a> MaskedDot<'a> {
    /// If the mask is compressed by row, the job computes the transpose, Cᵀ⟨Mᵀ⟩ = Bᵀ·A.
    pub(crate) fn new(
        product: &Product<'a>,
        monoid: Operator<'a, Monoid>,
        multiply: Operator<'a, Multiply>,
    ) -> Result<Self> {
        check(product)?;
        let Product { mask, a, b, valued, flipped } = *product;
        let monoid = Arithmetic::new(a.value_type(), monoid, Monoid::operation)?;
        let multiply = Arithmetic::new(a.value_type(), multiply, Multiply::operation)?;
        let (mask, a, b, flipped) = match mask.format() {
            Format::ByColumn => (mask.clone(), a, b, flipped),
            Format::ByRow => (mask.clone().transpose(), b, a, !flipped),
        };
        let operands = [a.to_format(Format::ByColumn)?, b.to_format(Format::ByColumn)?];
        let used = multiply.operation().map_or([true; 2], Operation::reads);
        let reads = [0, 1].map(|k| operands[k].has_own_values() && used[k ^ usize::from(flipped)]);
        let is_empty = [&mask, a, b].iter().any(|matrix| matrix.is_empty());
        let mut job = Self { mask, operands, reads, valued, flipped, monoid, multiply, is_empty };
        // If the mask's entries share a value, that value allows all of them or none.
        if valued && !job.mask.has_own_values() {
            job.valued = false;
            job.is_empty |= !job.mask.value_type().is_true(job.mask.value(0));
        }
        Ok(job)
    }

    pub(crate) const fn value_type(&self) -> Type {
        self.operands[0].value_type()
    }

    /// Whether this entry of the mask allows an entry of C.
    #[inline]
    pub(crate) fn allows(&self, entry: usize) -> bool {
        !self.valued || self.mask.value_type().is_true(self.mask.value(entry))
    }

    /// The distinct arrays that the product reads. In a triangle count, all three matrices share
    /// theirs.
    pub(crate) fn arrays(&self) -> Vec<&Array<'a>> {
        let [a, b] = &self.operands;
        let mut arrays = Vec::<&Array<'_>>::new();
        for (matrix, read) in [(&self.mask, self.valued), (a, self.reads[0]), (b, self.reads[1])] {
            for array in
                [&matrix.offsets, &matrix.indices].into_iter().chain(read.then_some(&matrix.values))
            {
                if !arrays.iter().any(|known| known.same_memory(array)) {
                    arrays.push(array);
                }
            }
        }
        arrays
    }
}

fn check(&Product { mask, a, b, valued, .. }: &Product<'_>) -> Result<()> {
    let ((a_rows, m), (b_rows, n), (rows, cols)) = (a.shape(), b.shape(), mask.shape());
    ensure!(a_rows == b_rows, else InvalidSize,
        "A has {} and B has {b_rows}", Counted(a_rows, "row");
        "their columns must be of one length");
    ensure!((rows, cols) == (m, n), else InvalidSize,
        "the mask is {rows} x {cols}, and the product {m} x {n}";
        "the mask has a row for each column of A, and a column for each of B");
    ensure!(a.value_type() == b.value_type(), else InvalidValue,
        "A is of {:?} and B of {:?}", a.value_type(), b.value_type(); "they must have one type");
    let widths = [mask, a, b].map(|matrix| matrix.index_bytes() * 8);
    if widths != [widths[0]; 3] {
        return Err(
            error!(InvalidValue, "the indices of the mask, A and B have {widths:?} bits"; "they must have one width"),
        );
    }
    ensure!(!valued || mask.value_type().is_built_in(), else InvalidValue,
        "the mask is of a user-defined type"; "only a structural mask can be");
    check_values("A", a).and(check_values("B", b))
}

fn check_values(name: &str, matrix: &Matrix<'_>) -> Result<()> {
    ensure!(!matrix.values.is_empty() || matrix.has_own_values(), else InvalidValue,
        "{name} has no values"; "only with a built-in type does a pattern read as 1");
    Ok(())
}
