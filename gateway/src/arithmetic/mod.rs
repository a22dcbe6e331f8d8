//! Applies a built-in or user-defined operator to values that are given as bytes.
//!
//! Slices of several values must be aligned. `scratch` is an aligned buffer for one value. A user's
//! function needs it, because the function's result must not alias its operands.

mod number;

use wharf::Result;
use wharf::raw::error;

use self::number::Number;
use crate::array::AlignedBytes;
use crate::operators::{Function, Operation, Operator};
use crate::types::{Type, with_number};

/// The loops of one built-in type.
#[derive(Clone, Copy)]
pub(crate) struct Loops {
    zip: fn(Operation, &mut [u8], &[u8]),
    fold: fn(Operation, &[u8], &mut [u8]),
    repeat: fn(Operation, &[u8], usize, &mut [u8]),
    finish: fn(Operation, &[u8], &mut [u8]),
}

impl Loops {
    fn of<N: Number>() -> Self {
        Self {
            zip: number::zip::<N>,
            fold: number::fold::<N>,
            repeat: number::repeat::<N>,
            finish: number::finish::<N>,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Arithmetic<'f> {
    BuiltIn(Operation, Loops),
    User(Function<'f>),
}

impl<'f> Arithmetic<'f> {
    pub(crate) fn new<B>(
        values: Type,
        operator: Operator<'f, B>,
        lower: fn(B, Type) -> Operation,
    ) -> Result<Self> {
        match operator {
            Operator::User(function) => Ok(Self::User(function)),
            Operator::BuiltIn(operator) => with_number!(values,
                N => Ok(Self::BuiltIn(lower(operator, values), Loops::of::<N>())),
                Type::User(_) => Err(error!(InvalidValue, "the values are of a user-defined type";
                    "it needs user-defined operators"))),
        }
    }

    /// The built-in operation, which a GPU can also run. A user's function has none.
    pub(crate) const fn operation(&self) -> Option<Operation> {
        match self {
            Self::BuiltIn(operation, _) => Some(*operation),
            Self::User(_) => None,
        }
    }

    /// Sets each `x[i]` to the operator's result on `x[i]` and `y[i]`.
    pub(crate) fn zip(&self, x: &mut [u8], y: &[u8], scratch: &mut [u8]) {
        match *self {
            Self::BuiltIn(operation, loops) => (loops.zip)(operation, x, y),
            Self::User(function) => {
                for (x, y) in x.chunks_mut(scratch.len()).zip(y.chunks(scratch.len())) {
                    function(scratch, x, y);
                    x.copy_from_slice(scratch);
                }
            }
        }
    }

    /// Reduces one or more values.
    pub(crate) fn fold(&self, values: &[u8], sum: &mut [u8], scratch: &mut [u8]) {
        match *self {
            Self::BuiltIn(monoid, loops) => (loops.fold)(monoid, values, sum),
            Self::User(_) => {
                let (first, rest) = values.split_at(sum.len());
                sum.copy_from_slice(first);
                rest.chunks(first.len()).for_each(|value| self.zip(sum, value, scratch));
            }
        }
    }

    /// Reduces `count` copies of a value. `count` is at least 1.
    pub(crate) fn repeat(&self, value: &[u8], count: usize, sum: &mut [u8], scratch: &mut [u8]) {
        match *self {
            Self::BuiltIn(monoid, loops) => (loops.repeat)(monoid, value, count, sum),
            Self::User(function) => {
                sum.copy_from_slice(value);
                for and_one in number::doublings(count) {
                    function(scratch, sum, sum);
                    if and_one {
                        function(sum, scratch, value)
                    } else {
                        sum.copy_from_slice(scratch)
                    }
                }
            }
        }
    }

    /// Combines partial sums into a reduction's result. `result` need not be aligned.
    pub(crate) fn finish(&self, sums: &[u8], result: &mut [u8]) -> Result<()> {
        match *self {
            Self::BuiltIn(monoid, loops) => (loops.finish)(monoid, sums, result),
            Self::User(_) if sums.is_empty() => {}
            Self::User(_) => {
                let mut sum = AlignedBytes::new(1, result.len())?;
                self.fold(sums, &mut sum, &mut AlignedBytes::new(1, result.len())?);
                result.copy_from_slice(&sum);
            }
        }
        Ok(())
    }
}
