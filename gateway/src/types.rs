//! The types of values and of indices.
//!
//! Below the typed API, a value is its bytes and a [`Type`]. The algorithms are therefore compiled
//! in this crate, once for each index width, whatever types an application uses.

use std::any::TypeId;
use std::fmt::Debug;

use bytemuck::{NoUninit, Pod};

/// The most alignment that an element may need.
pub(crate) const MAX_ALIGNMENT: usize = 16;

/// What a matrix can hold: any plain type without padding, aligned to at most 16 bytes.
pub trait Element: NoUninit + Send + Sync {}

impl<T: NoUninit + Send + Sync> Element for T {}

/// The type of a matrix's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are Rust's own types")]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    /// Any other type, of this many bytes. It needs user-defined operators, and so the CPU.
    User(usize),
}

/// Evaluates `$body` with `$number` as the Rust type in which a built-in [`Type`] is computed. For
/// a user-defined type, it evaluates `$otherwise`.
macro_rules! with_number {
    ($type:expr, $number:ident => $body:expr, $user:pat => $otherwise:expr) => {
        with_number!(@ $type, $number, $body, $user, $otherwise;
            Bool u8, I8 i8, I16 i16, I32 i32, I64 i64,
            U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64)
    };
    (@ $type:expr, $number:ident, $body:expr, $user:pat, $otherwise:expr;
        $($variant:ident $rust:ty),*) => {
        match $type {
            $($crate::Type::$variant => {
                type $number = $rust;
                $body
            })*
            $user => $otherwise,
        }
    };
}
pub(crate) use with_number;

impl Type {
    /// The [`Type`] that describes `T`.
    pub fn of<T: Element>() -> Self {
        const {
            assert!(
                size_of::<T>() > 0 && align_of::<T>() <= MAX_ALIGNMENT,
                "elements need a size, and at most 16 bytes of alignment"
            )
        };
        let built_in = [
            (TypeId::of::<bool>(), Self::Bool),
            (TypeId::of::<i8>(), Self::I8),
            (TypeId::of::<i16>(), Self::I16),
            (TypeId::of::<i32>(), Self::I32),
            (TypeId::of::<i64>(), Self::I64),
            (TypeId::of::<u8>(), Self::U8),
            (TypeId::of::<u16>(), Self::U16),
            (TypeId::of::<u32>(), Self::U32),
            (TypeId::of::<u64>(), Self::U64),
            (TypeId::of::<f32>(), Self::F32),
            (TypeId::of::<f64>(), Self::F64),
        ];
        let found = built_in.into_iter().find(|&(id, _)| id == TypeId::of::<T>());
        found.map_or(Self::User(size_of::<T>()), |(_, it)| it)
    }

    /// The size of a value.
    pub const fn bytes(self) -> usize {
        with_number!(self, N => size_of::<N>(), Self::User(bytes) => bytes)
    }

    /// The alignment that this crate needs of the values.
    pub(crate) const fn alignment(self) -> usize {
        with_number!(self, N => align_of::<N>(), Self::User(_) => 1)
    }

    pub(crate) const fn is_built_in(self) -> bool {
        !matches!(self, Self::User(_))
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The bytes of the number 1, or none for a user's type.
    pub(crate) const fn one(self) -> &'static [u8] {
        with_number!(self, N => const { &(1 as N).to_ne_bytes() }, Self::User(_) => &[])
    }

    /// Whether a value of a built-in type differs from 0.
    pub(crate) fn is_true(self, value: &[u8]) -> bool {
        with_number!(self, N => bytemuck::pod_read_unaligned::<N>(value) != 0 as N, Self::User(_) => true)
    }
}

/// The type of a matrix's offsets and indices: `u32`, `u64` or `usize`.
pub trait Index: Pod + Ord + Debug + Send + Sync + sealed::Position {}

pub(crate) mod sealed {
    /// Conversions between indices and `usize`. They are lossless for a validated structure.
    pub trait Position {
        const MOST: u64;
        fn wide(self) -> u64;
        fn at(self) -> usize;
        fn of(position: usize) -> Self;
    }
}

macro_rules! indices {
    ($($index:ty),*) => {$(
        impl Index for $index {}

        impl sealed::Position for $index {
            const MOST: u64 = Self::MAX as u64;

            #[inline]
            fn wide(self) -> u64 {
                self as u64
            }

            #[inline]
            fn at(self) -> usize {
                self as usize
            }

            #[inline]
            fn of(position: usize) -> Self {
                position as Self
            }
        }
    )*};
}

indices!(u32, u64, usize);

/// Evaluates `$body` with `$index` standing for the index type of this many bytes.
macro_rules! with_index {
    ($bytes:expr, $index:ident => $body:expr) => {
        if $bytes == size_of::<u32>() {
            type $index = u32;
            $body
        } else {
            type $index = u64;
            $body
        }
    };
}
pub(crate) use with_index;
