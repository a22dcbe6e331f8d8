//! The types that a cast converts between, and their byte orders.

use core::fmt;

/// The type of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ElementType {
    /// One byte. Any value but 0 is read as true, and true is written as 1.
    Bool,
    /// A signed integer of 8 bits.
    I8,
    /// A signed integer of 16 bits.
    I16,
    /// A signed integer of 32 bits.
    I32,
    /// A signed integer of 64 bits.
    I64,
    /// An unsigned integer of 8 bits.
    U8,
    /// An unsigned integer of 16 bits.
    U16,
    /// An unsigned integer of 32 bits.
    U32,
    /// An unsigned integer of 64 bits.
    U64,
    /// IEEE 754 half precision.
    F16,
    /// bfloat16: the upper half of an `f32`.
    Bf16,
    /// IEEE 754 single precision.
    F32,
    /// IEEE 754 double precision.
    F64,
    /// Two `f32`: the real part, then the imaginary part.
    ComplexF32,
    /// Two `f64`: the real part, then the imaginary part.
    ComplexF64,
}

use ElementType::*;

impl ElementType {
    /// Every type, in the order of the discriminants, which `kernels/src/cast.h` repeats.
    #[doc(hidden)]
    pub const ALL: [Self; 15] =
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64, ComplexF32, ComplexF64];

    /// The size of an element.
    pub const fn bytes(self) -> usize {
        match self {
            Bool | I8 | U8 => 1,
            I16 | U16 | F16 | Bf16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 | ComplexF32 => 8,
            ComplexF64 => 16,
        }
    }

    /// The type of each part of a complex number. A real type is its own part.
    pub(super) const fn part(self) -> Self {
        match self {
            ComplexF32 => F32,
            ComplexF64 => F64,
            real => real,
        }
    }

    /// The number of parts: 2 for a complex type, and otherwise 1.
    pub(super) const fn parts(self) -> usize {
        self.bytes() / self.part().bytes()
    }

    /// The least and the greatest value of an integer type, or of `Bool`.
    pub(super) const fn integer_range(self) -> Option<(i128, i128)> {
        let bits = 8 * self.part().bytes();
        match self {
            Bool => Some((0, 1)),
            I8 | I16 | I32 | I64 => Some((-1 << (bits - 1), (1 << (bits - 1)) - 1)),
            U8 | U16 | U32 | U64 => Some((0, (1 << bits) - 1)),
            _ => None,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Bool => "bool",
            I8 => "i8",
            I16 => "i16",
            I32 => "i32",
            I64 => "i64",
            U8 => "u8",
            U16 => "u16",
            U32 => "u32",
            U64 => "u64",
            F16 => "f16",
            Bf16 => "bf16",
            F32 => "f32",
            F64 => "f64",
            ComplexF32 => "complex f32",
            ComplexF64 => "complex f64",
        })
    }
}

/// The order of a number's bytes in memory. Each part of a complex number is ordered by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ByteOrder {
    /// The least significant byte comes first.
    Little,
    /// The most significant byte comes first.
    Big,
}

impl ByteOrder {
    /// This processor's order.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };
}

/// How the elements of one side of a cast are stored. An [`ElementType`] converts to this, with
/// the native byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    element: ElementType,
    order: ByteOrder,
}

impl Format {
    /// Elements of this type, in this byte order. A type of one byte always has the native order.
    pub const fn new(element: ElementType, order: ByteOrder) -> Self {
        Self { element, order: if element.bytes() == 1 { ByteOrder::NATIVE } else { order } }
    }

    /// The type of an element.
    pub const fn element(self) -> ElementType {
        self.element
    }

    /// The byte order.
    pub const fn order(self) -> ByteOrder {
        self.order
    }

    pub(super) fn is_swapped(self) -> bool {
        self.order != ByteOrder::NATIVE
    }
}

impl From<ElementType> for Format {
    fn from(element: ElementType) -> Self {
        Self::new(element, ByteOrder::NATIVE)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = match self.order {
            _ if !self.is_swapped() => "",
            ByteOrder::Little => "little-endian ",
            ByteOrder::Big => "big-endian ",
        };
        write!(f, "{order}{}", self.element)
    }
}
