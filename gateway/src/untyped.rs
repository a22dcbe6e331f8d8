//! A compressed sparse matrix whose types are known at run time.

use std::borrow::Cow;
use std::fmt;

use wharf::Result;
use wharf::raw::ensure;

use crate::array::{AlignedBytes, Array};
use crate::structure::{Format, Structure};
use crate::types::{Index, Type, with_index};

/// The bytes of a matrix's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values<'a> {
    /// A value for each entry.
    Each(&'a [u8]),
    /// One value that all entries share.
    Shared(&'a [u8]),
    /// No values. With a built-in type, each entry reads as 1.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Each,
    Shared,
    None,
}

/// A matrix's description, without its arrays.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub(crate) format: Format,
    pub(crate) shape: (usize, usize),
    pub(crate) index_bytes: usize,
    pub(crate) value_type: Type,
    pub(crate) storage: Storage,
}

/// A [`Matrix`](crate::Matrix) without its type parameters.
///
/// The kernels rely on its structure being valid, so this crate either validated it or built it.
#[derive(Clone)]
pub struct Matrix<'a> {
    pub(crate) header: Header,
    pub(crate) offsets: Array<'a>,
    pub(crate) indices: Array<'a>,
    /// For a pattern of a built-in type, this holds the number 1.
    pub(crate) values: Array<'a>,
}

impl<'a> Matrix<'a> {
    /// As [`Matrix::new`](crate::Matrix::new). The values of a built-in type must be aligned.
    pub fn new<I: Index>(
        format: Format,
        shape: (usize, usize),
        offsets: &'a [I],
        indices: &'a [I],
        value_type: Type,
        values: Values<'a>,
    ) -> Result<Self> {
        let (storage, values) = match values {
            Values::Each(bytes) => (Storage::Each, bytes),
            Values::Shared(bytes) => (Storage::Shared, bytes),
            Values::None => (Storage::None, value_type.one()),
        };
        let header = Header { format, shape, index_bytes: size_of::<I>(), value_type, storage };
        let [offsets, indices] = [offsets, indices].map(|array| Array::new(Cow::Borrowed(array)));
        Self { header, offsets, indices, values: Array::new(values.into()) }.checked()
    }

    pub(crate) fn checked(self) -> Result<Self> {
        let Header { value_type, storage, index_bytes, .. } = self.header;
        let (size, bytes) = (value_type.bytes(), self.values.len());
        ensure!(size > 0, else InvalidSize, "the type has 0 bytes"; "a value needs a size");
        with_index!(index_bytes, I => self.structure::<I>().check(self.format()))?;
        let wanted = if storage == Storage::Each { self.len() } else { 1 };
        ensure!(storage == Storage::None || wanted.checked_mul(size) == Some(bytes),
            else InvalidSize,
            "the values have {bytes} bytes, for {wanted} of {size} each";
            "there is a value for each index, or one that they share");
        let address = self.values.as_ptr();
        ensure!(storage != Storage::Each || bytes == 0
            || address.addr().is_multiple_of(value_type.alignment()), else InvalidPointer,
            "the values are at {address:p}"; "they must be aligned for their type");
        Ok(self)
    }

    /// Which way it is compressed.
    pub const fn format(&self) -> Format {
        self.header.format
    }

    /// Its numbers of rows and columns.
    pub const fn shape(&self) -> (usize, usize) {
        self.header.shape
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.indices.len() / self.index_bytes()
    }

    /// Whether it has no entries.
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// The size of an offset or an index: 4 or 8.
    pub const fn index_bytes(&self) -> usize {
        self.header.index_bytes
    }

    /// The type of its values.
    pub const fn value_type(&self) -> Type {
        self.header.value_type
    }

    /// The bytes of its offsets.
    pub fn offsets(&self) -> &[u8] {
        &self.offsets
    }

    /// The bytes of its indices.
    pub fn indices(&self) -> &[u8] {
        &self.indices
    }

    /// The bytes of its values.
    pub fn values(&self) -> Values<'_> {
        match self.header.storage {
            Storage::Each => Values::Each(&self.values),
            Storage::Shared => Values::Shared(&self.values),
            Storage::None => Values::None,
        }
    }

    /// As [`Matrix::transpose`](crate::Matrix::transpose).
    #[must_use]
    pub fn transpose(mut self) -> Self {
        let Header { format, shape: (rows, cols), .. } = self.header;
        (self.header.format, self.header.shape) = (format.other(), (cols, rows));
        self
    }

    /// As [`Matrix::to_format`](crate::Matrix::to_format).
    pub fn to_format(&self, format: Format) -> Result<Self> {
        if format == self.format() {
            return Ok(self.clone());
        }
        let size = if self.has_own_values() { self.value_type().bytes() } else { 0 };
        let mut values = AlignedBytes::new(self.len(), size)?;
        let [offsets, indices] = with_index!(self.index_bytes(), I => {
            self.structure::<I>().recompress(|from, to| {
                values[to * size..][..size].copy_from_slice(&self.values[from * size..][..size]);
            })
        })?;
        Ok(Self {
            header: Header { format, ..self.header },
            offsets: offsets.into(),
            indices: indices.into(),
            values: if self.has_own_values() { values.into() } else { self.values.clone() },
        })
    }

    /// As [`Matrix::evict`](crate::Matrix::evict).
    pub fn evict(&mut self) {
        self.arrays_mut().into_iter().for_each(Array::evict);
    }

    pub(crate) fn has_own_values(&self) -> bool {
        self.header.storage == Storage::Each
    }

    /// The bytes of an entry's value.
    pub(crate) fn value(&self, entry: usize) -> &[u8] {
        let size = self.value_type().bytes();
        &self.values[if self.has_own_values() { entry * size } else { 0 }..][..size]
    }

    pub(crate) fn structure<I: Index>(&self) -> Structure<'_, I> {
        let (rows, cols) = self.shape();
        let (lines, extent) =
            if self.format() == Format::ByColumn { (cols, rows) } else { (rows, cols) };
        let [offsets, indices] = [&self.offsets, &self.indices].map(|it| bytemuck::cast_slice(it));
        Structure { lines, extent, offsets, indices }
    }

    pub(crate) fn arrays_mut(&mut self) -> [&mut Array<'a>; 3] {
        [&mut self.offsets, &mut self.indices, &mut self.values]
    }
}

impl fmt::Debug for Matrix<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matrix")
            .field("format", &self.format())
            .field("shape", &self.shape())
            .field("len", &self.len())
            .field("value_type", &self.value_type())
            .finish_non_exhaustive()
    }
}

/// The operands of C⟨M⟩ = Aᵀ·B. All three have the same index width, and A and B have the same
/// type.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Product<'m> {
    /// M.
    pub mask: &'m Matrix<'m>,
    /// A.
    pub a: &'m Matrix<'m>,
    /// B.
    pub b: &'m Matrix<'m>,
    /// Whether only the mask's nonzero entries allow an entry of C.
    pub valued: bool,
    /// Whether the multiply takes B's value first.
    pub flipped: bool,
}

impl<'m> Product<'m> {
    /// The product with a structural mask, and operands that are not flipped.
    pub const fn new(mask: &'m Matrix<'m>, a: &'m Matrix<'m>, b: &'m Matrix<'m>) -> Self {
        Self { mask, a, b, valued: false, flipped: false }
    }
}
