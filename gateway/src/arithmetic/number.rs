//! The built-in operations on each type of number. `kernels/typed.h` has the same for the GPU.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_read_unaligned};

use crate::operators::Operation;

/// The number of independent accumulators, which the compiler keeps in vector registers.
const LANES: usize = 16;

pub(super) trait Number: Pod + PartialOrd {
    const ZERO: Self;
    const ONE: Self;
    const LEAST: Self;
    const GREATEST: Self;

    /// Converts a count, wrapping it for integers and rounding it for floats.
    fn count(count: usize) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! numbers {
    ($($number:ty),*: $least:ident, $greatest:ident, $plus:ident, $minus:ident, $times:ident) => {$(
        impl Number for $number {
            const ZERO: Self = 0 as Self;
            const ONE: Self = 1 as Self;
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;

            fn count(count: usize) -> Self {
                count as Self
            }

            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            fn minus(self, other: Self) -> Self {
                self.$minus(other)
            }

            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

numbers!(i8, i16, i32, i64, u8, u16, u32, u64: MIN, MAX, wrapping_add, wrapping_sub, wrapping_mul);
numbers!(f32, f64: NEG_INFINITY, INFINITY, add, sub, mul);

#[inline(always)]
fn apply<N: Number>(operation: Operation, x: N, y: N) -> N {
    let truth = |holds| if holds { N::ONE } else { N::ZERO };
    let x_is_nan = x.partial_cmp(&x).is_none();
    match operation {
        Operation::Plus => x.plus(y),
        Operation::Times => x.times(y),
        Operation::Minus => x.minus(y),
        Operation::Min if (y < x) | x_is_nan => y,
        Operation::Max if (y > x) | x_is_nan => y,
        Operation::Min | Operation::Max | Operation::First => x,
        Operation::Second => y,
        Operation::Pair => N::ONE,
        Operation::And => truth((x != N::ZERO) & (y != N::ZERO)),
        Operation::Or => truth((x != N::ZERO) | (y != N::ZERO)),
        Operation::Xor => truth((x != N::ZERO) ^ (y != N::ZERO)),
    }
}

/// If the operation is in the list, evaluates `$body` with it as the constant `$known`, so that
/// loops in the body do not branch on the operation.
macro_rules! specialised {
    ($operation:expr, [$($name:ident),*], $known:ident => $body:expr, _ => $otherwise:expr) => {
        match $operation {
            $(Operation::$name => {
                const $known: Operation = Operation::$name;
                $body
            })*
            _ => $otherwise,
        }
    };
}

/// Sets each `x[i]` to the operation's result on `x[i]` and `y[i]`.
pub(super) fn zip<N: Number>(operation: Operation, x: &mut [u8], y: &[u8]) {
    let pairs = cast_slice_mut::<_, N>(x).iter_mut().zip(cast_slice(y));
    specialised!(operation, [Plus, Times, Minus, Min, Max, Second, Pair, And, Or, Xor],
        KNOWN => pairs.for_each(|(x, &y)| *x = apply(KNOWN, *x, y)),
        _ => {})
}

/// Reduces one or more values.
pub(super) fn fold<N: Number>(monoid: Operation, values: &[u8], sum: &mut [u8]) {
    let values: &[N] = cast_slice(values);
    let total = specialised!(monoid, [Plus, Times, Min, Max, And, Or, Xor],
        KNOWN => fold_in_lanes(values, |x, y| apply(KNOWN, x, y)),
        _ => values[0]);
    sum.copy_from_slice(bytemuck::bytes_of(&total));
}

fn fold_in_lanes<N: Number>(values: &[N], add: impl Fn(N, N) -> N + Copy) -> N {
    let (rows, rest) = values.as_chunks::<LANES>();
    let Some((&(mut lanes), rows)) = rows.split_first() else {
        return rest[1..].iter().copied().fold(rest[0], add);
    };
    for row in rows {
        for (lane, &value) in lanes.iter_mut().zip(row) {
            *lane = add(*lane, value);
        }
    }
    lanes[1..].iter().chain(rest).copied().fold(lanes[0], add)
}

/// Reduces `count` copies of a value. `count` is at least 1.
pub(super) fn repeat<N: Number>(monoid: Operation, value: &[u8], count: usize, sum: &mut [u8]) {
    let value: N = pod_read_unaligned(value);
    let total = match monoid {
        Operation::Plus => value.times(N::count(count)),
        _ => doublings(count).fold(value, |sum, and_one| {
            let doubled = apply(monoid, sum, sum);
            if and_one { apply(monoid, doubled, value) } else { doubled }
        }),
    };
    sum.copy_from_slice(bytemuck::bytes_of(&total));
}

/// The double-and-add steps from 1 to `count`. Each item says whether to add one after doubling.
pub(super) fn doublings(count: usize) -> impl Iterator<Item = bool> {
    (0..count.ilog2()).rev().map(move |bit| count >> bit & 1 == 1)
}

/// Combines partial sums. An empty slice gives the identity, and a logical monoid gives 1 or 0 even
/// for a single value.
pub(super) fn finish<N: Number>(monoid: Operation, sums: &[u8], result: &mut [u8]) {
    let identity = match monoid {
        Operation::Times | Operation::And => N::ONE,
        Operation::Min => N::GREATEST,
        Operation::Max => N::LEAST,
        _ => N::ZERO,
    };
    if sums.is_empty() {
        return result.copy_from_slice(bytemuck::bytes_of(&identity));
    }
    fold::<N>(monoid, sums, result);
    if matches!(monoid, Operation::And | Operation::Or | Operation::Xor) {
        let truth = apply(monoid, identity, pod_read_unaligned(result));
        result.copy_from_slice(bytemuck::bytes_of(&truth));
    }
}
