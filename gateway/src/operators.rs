//! The operators, and the primitive operations that implement the built-in ones on the CPU and GPU.

use std::fmt;

use crate::types::Type;

/// How a reduction or a dot product combines its terms. Integers wrap.
///
/// On `bool`, `Plus` and `Max` mean `Or`, and `Times` and `Min` mean `And`. On numbers, `And`, `Or`
/// and `Xor` are logical: they take any nonzero value as true, and give 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Monoid {
    /// The sum, whose identity is 0.
    Plus,
    /// The product, whose identity is 1.
    Times,
    /// The minimum, which is NaN only if all values are. The identity is the type's greatest value,
    /// or infinity.
    Min,
    /// The maximum, which is NaN only if all values are. The identity is the type's least value.
    Max,
    /// Any one of the values, which here is always the first. The identity is 0.
    Any,
    /// Whether all are true.
    And,
    /// Whether any is true.
    Or,
    /// Whether an odd number are true.
    Xor,
}

impl Monoid {
    /// Every monoid.
    pub const ALL: &[Self] =
        &[Self::Plus, Self::Times, Self::Min, Self::Max, Self::Any, Self::And, Self::Or, Self::Xor];

    pub(crate) fn operation(self, on: Type) -> Operation {
        match self {
            Self::Plus => Operation::Plus,
            Self::Times => Operation::Times,
            Self::Min => Operation::Min,
            Self::Max => Operation::Max,
            Self::Any => Operation::First,
            Self::And => Operation::And,
            Self::Or => Operation::Or,
            Self::Xor => Operation::Xor,
        }
        .on(on)
    }
}

/// How a value x of A and a value y of B give a term of a dot product.
///
/// An operator with the name of a [`Monoid`] behaves like that monoid. On `bool`, `Minus` is xor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Multiply {
    /// x × y.
    Times,
    /// x + y.
    Plus,
    /// x − y.
    Minus,
    /// The lesser.
    Min,
    /// The greater.
    Max,
    /// x.
    First,
    /// y.
    Second,
    /// 1.
    Pair,
    /// Whether both are true.
    And,
    /// Whether either is true.
    Or,
}

impl Multiply {
    /// Every multiply.
    pub const ALL: &[Self] = &[
        Self::Times,
        Self::Plus,
        Self::Minus,
        Self::Min,
        Self::Max,
        Self::First,
        Self::Second,
        Self::Pair,
        Self::And,
        Self::Or,
    ];

    pub(crate) fn operation(self, on: Type) -> Operation {
        match self {
            Self::Times => Operation::Times,
            Self::Plus => Operation::Plus,
            Self::Minus => Operation::Minus,
            Self::Min => Operation::Min,
            Self::Max => Operation::Max,
            Self::First => Operation::First,
            Self::Second => Operation::Second,
            Self::Pair => Operation::Pair,
            Self::And => Operation::And,
            Self::Or => Operation::Or,
        }
        .on(on)
    }
}

/// Writes z = f(x, y), given `(z, x, y)`. Several threads call it at once. Each slice holds one
/// value, and is aligned if the matrices' values are. z does not overlap x or y.
pub type Function<'f> = &'f (dyn Fn(&mut [u8], &[u8], &[u8]) + Sync);

/// A [`Monoid`] or a [`Multiply`], or the caller's function in its place.
#[derive(Clone, Copy)]
pub enum Operator<'f, B> {
    /// A built-in operator, which needs a built-in type.
    BuiltIn(B),
    /// A function that runs on the CPU. As a monoid, it must be associative and commutative.
    User(Function<'f>),
}

impl<B: fmt::Debug> fmt::Debug for Operator<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(operator) => operator.fmt(f),
            Self::User(_) => f.write_str("User"),
        }
    }
}

/// A function of two numbers, numbered as in `kernels/parameters.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Plus,
    Times,
    Min,
    Max,
    First,
    And,
    Or,
    Xor,
    Minus,
    Second,
    Pair,
}

impl Operation {
    /// A `bool` is computed as a byte, so it gets operations that keep the byte at 0 or 1.
    fn on(self, values: Type) -> Self {
        match self {
            Self::Plus | Self::Max if values == Type::Bool => Self::Or,
            Self::Times | Self::Min if values == Type::Bool => Self::And,
            Self::Minus if values == Type::Bool => Self::Xor,
            _ => self,
        }
    }

    /// Whether the result depends on x, and on y.
    pub(crate) fn reads(self) -> [bool; 2] {
        [!matches!(self, Self::Second | Self::Pair), !matches!(self, Self::First | Self::Pair)]
    }
}
