//! Typed sparse matrices, which wrap the untyped ones of `raw`.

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
    /// A value for each entry. A slice or a `Vec` converts to this.
    Each(Cow<'a, [T]>),
    /// One value that all entries share.
    Shared(T),
    /// No values: the matrix is a pattern. With a built-in type, each entry reads as 1.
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

/// A sparse matrix, compressed by row or by column, whose structure has been validated.
///
/// It borrows or owns arrays on the host, and never changes them.
/// [`Gateway::keep`](crate::Gateway::keep) gives it copies on the devices. Clones share the arrays
/// and the copies.
#[derive(Clone)]
pub struct Matrix<'a, T, I = u32> {
    /// The indices are `I`s, and the values are valid `T`s. A value for each entry is also aligned.
    pub(crate) raw: raw::Matrix<'a>,
    types: PhantomData<(T, I)>,
}

impl<'a, T: Element, I: Index> Matrix<'a, T, I> {
    /// A matrix of `shape` (rows, columns), from arrays that are borrowed or owned.
    ///
    /// Column k (or row k, with [`Format::ByRow`]) has the entries from `offsets[k]` up to
    /// `offsets[k + 1]`. The offsets must start at 0, never decrease, and end at the number of
    /// indices. A column's indices must be strictly increasing and in range. Breaking these rules
    /// gives `InvalidValue` with the first bad position, and an array of the wrong length gives
    /// `InvalidSize`.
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
    /// The matrix meets the invariant of the field `raw`.
    pub(crate) const unsafe fn from_raw(raw: raw::Matrix<'a>) -> Self {
        Self { raw, types: PhantomData }
    }

    /// Which way it is compressed.
    pub const fn format(&self) -> Format {
        self.raw.format()
    }

    /// Its numbers of rows and columns.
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

    /// The transpose, which reads the same arrays in the other format. Nothing is copied.
    #[must_use]
    pub fn transpose(self) -> Self {
        Self { raw: self.raw.transpose(), ..self }
    }

    /// The same matrix in this format. A change of format allocates new arrays on the host.
    pub fn to_format(&self, format: Format) -> Result<Self> {
        Ok(Self { raw: self.raw.to_format(format)?, types: PhantomData })
    }

    /// Releases its copies on the devices.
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
    // SAFETY: the slice is long enough, and the caller guarantees that it holds a valid `T`.
    unsafe { bytes[..size_of::<T>()].as_ptr().cast::<T>().read_unaligned() }
}

/// The operands of a masked dot product, C⟨M⟩ = Aᵀ·B.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Product<'m, T, I = u32> {
    /// A and B come from a `Matrix<T, I>`.
    pub(crate) raw: raw::Product<'m>,
    types: PhantomData<(T, I)>,
}

impl<'m, T: Element, I: Index> Product<'m, T, I> {
    /// A product with a structural mask: each mask entry allows an entry of C, whatever its value.
    ///
    /// A is k × m, B is k × n, and the mask is m × n. The dot products are between columns, so
    /// every call converts an A or B that is compressed by row. Use [`Matrix::to_format`] to
    /// convert it only once.
    pub fn new<M: Element>(
        mask: &'m Matrix<'m, M, I>,
        a: &'m Matrix<'m, T, I>,
        b: &'m Matrix<'m, T, I>,
    ) -> Self {
        let raw = raw::Product::new(&mask.raw, &a.raw, &b.raw);
        Self { raw, types: PhantomData }
    }

    /// Makes the mask valued: only its nonzero entries allow an entry of C. Its type must be built
    /// in.
    pub const fn valued(mut self) -> Self {
        self.raw.valued = true;
        self
    }

    /// Flips the multiply's operands, so that it takes B's value first.
    pub const fn flipped(mut self) -> Self {
        self.raw.flipped = true;
        self
    }
}
