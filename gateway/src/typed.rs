//! The gateway's calls for typed matrices. Each one forwards to its counterpart in [`raw`].

use wharf::Result;

use crate::gateway::{Answer, Gateway, Place};
use crate::matrix::{Matrix, Product, read};
use crate::operators::Operator::{self, BuiltIn, User};
use crate::operators::{Monoid, Multiply};
use crate::raw;
use crate::types::{Element, Index};

impl Gateway {
    /// Copies a matrix to each device that the policy allows. The copies last until the matrix is
    /// dropped or [evicted](Matrix::evict). The host arrays remain, for jobs that run on the CPU.
    ///
    /// If a device is out of memory, this returns `MemoryError` and leaves the matrix unchanged.
    pub fn keep<T: Element, I: Index>(&self, matrix: &mut Matrix<'_, T, I>) -> Result<()> {
        raw::keep(self, &mut matrix.raw)
    }

    /// Where [`reduce`](Self::reduce) would run. Its work is the number of values to read.
    pub fn reduce_place<T: Element, I: Index>(
        &self,
        matrix: &Matrix<'_, T, I>,
        monoid: Monoid,
    ) -> Result<Place> {
        raw::reduce_place(self, &matrix.raw, BuiltIn(monoid))
    }

    /// Reduces a matrix of a built-in type. With no entries, the result is the monoid's identity.
    ///
    /// If a device runs out of memory, the CPU takes over.
    pub fn reduce<T: Element, I: Index>(
        &self,
        matrix: &Matrix<'_, T, I>,
        monoid: Monoid,
    ) -> Result<Answer<T>> {
        let mut bytes = vec![0; size_of::<T>()];
        let place = raw::reduce(self, &matrix.raw, BuiltIn(monoid), &mut bytes)?;
        // SAFETY: the type is built in, and its operations give valid values from valid ones.
        Ok(Answer { value: unsafe { read(&bytes) }, place })
    }

    /// Reduces a matrix of any type on the CPU, with an associative and commutative function.
    pub fn reduce_with<T: Element, I: Index>(
        &self,
        matrix: &Matrix<'_, T, I>,
        identity: T,
        add: impl Fn(T, T) -> T + Sync,
    ) -> Result<T> {
        let mut bytes = bytemuck::bytes_of(&identity).to_vec();
        // SAFETY: the function is given the matrix's values, and its own results.
        raw::reduce(self, &matrix.raw, User(&unsafe { on_bytes(add) }), &mut bytes)?;
        // SAFETY: the result is a value of the matrix, a result of `add`, or the identity.
        Ok(unsafe { read(&bytes) })
    }

    /// Where [`masked_dot`](Self::masked_dot) would run. Its work is an estimate of the comparisons
    /// of indices that a GPU would make.
    pub fn masked_dot_place<T: Element, I: Index>(
        &self,
        product: &Product<'_, T, I>,
        monoid: Monoid,
        multiply: Multiply,
    ) -> Result<Place> {
        raw::masked_dot_place(self, &product.raw, BuiltIn(monoid), BuiltIn(multiply))
    }

    /// Computes C⟨M⟩ = Aᵀ·B for a built-in type. C is on the host, in the mask's format.
    ///
    /// C has an entry (i, j) where the mask allows one and column i of A shares an index with
    /// column j of B. Each shared index gives a term, and the monoid combines the terms. A single
    /// term is stored unchanged. If a device runs out of memory, the CPU takes over.
    pub fn masked_dot<T: Element, I: Index>(
        &self,
        product: &Product<'_, T, I>,
        monoid: Monoid,
        multiply: Multiply,
    ) -> Result<Answer<Matrix<'static, T, I>>> {
        self.multiply(product, BuiltIn(monoid), BuiltIn(multiply))
    }

    /// As [`masked_dot`](Self::masked_dot), but for any type and on the CPU. `add` must be
    /// associative and commutative.
    pub fn masked_dot_with<T: Element, I: Index>(
        &self,
        product: &Product<'_, T, I>,
        add: impl Fn(T, T) -> T + Sync,
        multiply: impl Fn(T, T) -> T + Sync,
    ) -> Result<Matrix<'static, T, I>> {
        // SAFETY: the functions are given the values of A and B, and their own results.
        let (add, multiply) = unsafe { (on_bytes(add), on_bytes(multiply)) };
        Ok(self.multiply(product, User(&add), User(&multiply))?.value)
    }

    fn multiply<T: Element, I: Index>(
        &self,
        product: &Product<'_, T, I>,
        monoid: Operator<'_, Monoid>,
        multiply: Operator<'_, Multiply>,
    ) -> Result<Answer<Matrix<'static, T, I>>> {
        let answer = raw::masked_dot(self, &product.raw, monoid, multiply)?;
        // SAFETY: C has the operands' types and aligned arrays, and the operators give valid
        // values.
        Ok(answer.map(|c| unsafe { Matrix::from_raw(c) }))
    }
}

/// # Safety
///
/// The returned closure is called only with the bytes of valid `T`s.
unsafe fn on_bytes<T: Element>(
    function: impl Fn(T, T) -> T + Sync,
) -> impl Fn(&mut [u8], &[u8], &[u8]) + Sync {
    move |z, x, y| {
        // SAFETY: the caller vouches for the operands.
        let (x, y) = unsafe { (read(x), read(y)) };
        z.copy_from_slice(bytemuck::bytes_of(&function(x, y)));
    }
}
