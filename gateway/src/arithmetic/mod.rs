//! An operator on a type, built in or the user's, applied to the bytes of values.
//!
//! Slices of several values must be aligned. `spare` is aligned room for one value, which a user's
//! function needs since its result may not be one of its operands.

mod number;

use wharf::Result;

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

    /// What a GPU would do in its place, if one can.
    pub(crate) const fn operation(&self) -> Option<Operation> {
        match self {
            Self::BuiltIn(operation, _) => Some(*operation),
            Self::User(_) => None,
        }
    }

    /// Replaces each of `x` by the result on it and the same one of `y`.
    pub(crate) fn zip(&self, x: &mut [u8], y: &[u8], spare: &mut [u8]) {
        match *self {
            Self::BuiltIn(operation, loops) => (loops.zip)(operation, x, y),
            Self::User(function) => {
                for (x, y) in x.chunks_mut(spare.len()).zip(y.chunks(spare.len())) {
                    function(spare, x, y);
                    x.copy_from_slice(spare);
                }
            }
        }
    }

    /// Adds up one or more values.
    pub(crate) fn fold(&self, values: &[u8], sum: &mut [u8], spare: &mut [u8]) {
        match *self {
            Self::BuiltIn(monoid, loops) => (loops.fold)(monoid, values, sum),
            Self::User(_) => {
                let (first, rest) = values.split_at(sum.len());
                sum.copy_from_slice(first);
                rest.chunks(first.len()).for_each(|value| self.zip(sum, value, spare));
            }
        }
    }

    /// Adds up `count` copies of a value, at least one.
    pub(crate) fn repeat(&self, value: &[u8], count: usize, sum: &mut [u8], spare: &mut [u8]) {
        match *self {
            Self::BuiltIn(monoid, loops) => (loops.repeat)(monoid, value, count, sum),
            Self::User(function) => {
                sum.copy_from_slice(value);
                for and_one in number::doublings(count) {
                    function(spare, sum, sum);
                    if and_one { function(sum, spare, value) } else { sum.copy_from_slice(spare) }
                }
            }
        }
    }

    /// Gives a reduction's result from the sums of its parts. `result` need not be aligned.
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
