//! Sparse matrices with their types, over those of `raw`.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::{fmt, slice};

use wharf::Result;

use crate::array::Array;
use crate::raw;
use crate::structure::Format;
use crate::types::{Element, Index, Type};
use crate::untyped::{Header, Storage};

/// A matrix's values.
#[derive(Clone, Debug, PartialEq)]
pub enum Values<'a, T: Element> {
    /// One for each entry. A slice or a `Vec` converts to this.
    Each(Cow<'a, [T]>),
    /// One for all entries.
    Shared(T),
    /// None: the matrix is a pattern. With a built-in type, each entry reads as 1.
    None,
}

impl<'a, T: Element> From<&'a [T]> for Values<'a, T> {
    fn from(values: &'a [T]) -> Self {
        Self::Each(values.into())
    }
}

impl<T: Element> From<Vec<T>> for Values<'_, T> {
    fn from(values: Vec<T>) -> Self {
        Self::Each(values.into())
    }
}

/// A sparse matrix, compressed by row or by column, whose structure is sound.
///
/// It borrows or owns arrays on the host, and never changes them.
/// [`Gateway::keep`](crate::Gateway::keep) gives it copies on the devices. Clones share both.
#[derive(Clone)]
pub struct Matrix<'a, T, I = u32> {
    /// Its indices are `I`s. Its values are valid `T`s, and if it has one for each entry, they are
    /// aligned.
    pub(crate) raw: raw::Matrix<'a>,
    types: PhantomData<(T, I)>,
}

impl<'a, T: Element, I: Index> Matrix<'a, T, I> {
    /// A matrix of `shape` (rows, columns), from arrays that are borrowed or owned.
    ///
    /// Column k (or row k, [`Format::ByRow`]) has the entries from `offsets[k]` up to
    /// `offsets[k + 1]`. The offsets start at 0, never go back and end at the number of indices. The
    /// indices of a column rise strictly, and are in range. Anything else is an `InvalidValue` that
    /// gives the first fault's position, and an array of the wrong length is an `InvalidSize`.
    pub fn new(
        format: Format,
        shape: (usize, usize),
        offsets: impl Into<Cow<'a, [I]>>,
        indices: impl Into<Cow<'a, [I]>>,
        values: impl Into<Values<'a, T>>,
    ) -> Result<Self> {
        let value_type = Type::of::<T>();
        let (storage, values) = match values.into() {
            Values::Each(values) => (Storage::Each, Array::new(values)),
            Values::Shared(value) => (Storage::Shared, Array::new(vec![value].into())),
            Values::None => (Storage::None, Array::new(value_type.one().into())),
        };
        let header = Header { format, shape, index_bytes: size_of::<I>(), value_type, storage };
        let (offsets, indices) = (Array::new(offsets.into()), Array::new(indices.into()));
        let raw = raw::Matrix { header, offsets, indices, values }.checked()?;
        Ok(Self { raw, types: PhantomData })
    }

    /// # Safety
    ///
    /// The matrix is as the field `raw` needs.
    pub(crate) const unsafe fn from_raw(raw: raw::Matrix<'a>) -> Self {
        Self { raw, types: PhantomData }
    }

    /// Which way it is compressed.
    pub const fn format(&self) -> Format {
        self.raw.format()
    }

    /// Its rows and columns.
    pub const fn shape(&self) -> (usize, usize) {
        self.raw.shape()
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether it has no entries.
    pub fn is_empty(&self) -> bool {
        self.raw.is_empty()
    }

    /// Where each column or row starts, and where the last ends.
    pub fn offsets(&self) -> &[I] {
        bytemuck::cast_slice(self.raw.offsets())
    }

    /// Each entry's row or column.
    pub fn indices(&self) -> &[I] {
        bytemuck::cast_slice(self.raw.indices())
    }

    /// Its values.
    pub fn values(&self) -> Values<'_, T> {
        match self.raw.values() {
            raw::Values::Each(bytes) => {
                // SAFETY: the bytes are an aligned and valid `T` for each entry, borrowed with `self`.
                unsafe { slice::from_raw_parts(bytes.as_ptr().cast::<T>(), self.len()) }.into()
            }
            // SAFETY: the bytes are a valid `T`.
            raw::Values::Shared(bytes) => Values::Shared(unsafe { read(bytes) }),
            raw::Values::None => Values::None,
        }
    }

    /// Each entry as (row, column, value), in the order of storage. A pattern gives no values.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, Option<T>)> {
        let (structure, values) = (self.raw.structure::<I>(), self.values());
        let all =
            structure.runs(0..self.len()).flat_map(|(line, run)| run.map(move |at| (line, at)));
        all.map(move |(line, at)| {
            let value = match &values {
                Values::Each(values) => Some(values[at]),
                Values::Shared(value) => Some(*value),
                Values::None => None,
            };
            match self.format() {
                Format::ByColumn => (structure.indices[at].at(), line, value),
                Format::ByRow => (line, structure.indices[at].at(), value),
            }
        })
    }

    /// The transpose, which is the same arrays in the other format. Nothing moves.
    #[must_use]
    pub fn transpose(self) -> Self {
        Self { raw: self.raw.transpose(), ..self }
    }

    /// The same matrix in this format. If that is the other one, it has new arrays, on the host.
    pub fn to_format(&self, format: Format) -> Result<Self> {
        Ok(Self { raw: self.raw.to_format(format)?, types: PhantomData })
    }

    /// Lets go of its copies on the devices.
    pub fn evict(&mut self) {
        self.raw.evict();
    }
}

impl<T, I> fmt::Debug for Matrix<'_, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

/// # Safety
///
/// The bytes are those of a valid `T`.
pub(crate) unsafe fn read<T: Element>(bytes: &[u8]) -> T {
    // SAFETY: the slice is long enough, and the caller vouches for what it holds.
    unsafe { bytes[..size_of::<T>()].as_ptr().cast::<T>().read_unaligned() }
}

/// The operands of a masked dot product, C⟨M⟩ = Aᵀ·B.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Product<'m, T, I = u32> {
    /// A and B are those of a `Matrix<T, I>`.
    pub(crate) raw: raw::Product<'m>,
    types: PhantomData<(T, I)>,
}

impl<'m, T: Element, I: Index> Product<'m, T, I> {
    /// With a structural mask: each of its entries allows one in C, whatever its value.
    ///
    /// A is k × m, B is k × n, and the mask m × n. The dot products are of columns, so each call
    /// first converts an A or B that is compressed by row: [`Matrix::to_format`] does that once.
    pub fn new<M: Element>(
        mask: &'m Matrix<'m, M, I>,
        a: &'m Matrix<'m, T, I>,
        b: &'m Matrix<'m, T, I>,
    ) -> Self {
        let raw = raw::Product::new(&mask.raw, &a.raw, &b.raw);
        Self { raw, types: PhantomData }
    }

    /// With a valued mask, of a built-in type: only entries that differ from 0 allow one in C.
    pub const fn valued(mut self) -> Self {
        self.raw.valued = true;
        self
    }

    /// With the multiply's operands flipped, so that it takes B's value first.
    pub const fn flipped(mut self) -> Self {
        self.raw.flipped = true;
        self
    }
}
