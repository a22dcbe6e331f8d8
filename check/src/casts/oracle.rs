//! The rules of casts, one number at a time. Every number is decoded exactly, and rounded in integer
//! arithmetic, so this shares neither code nor method with Wharf's conversions.

use wharf::ElementType::{self, *};
use wharf::{ByteOrder, Format};

/// How the bits of a real number, or of one part of a complex number, are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Bool,
    Integer { bits: u32, signed: bool },
    Float { exponent_bits: u32, fraction_bits: u32 },
}

const DOUBLE: Encoding = Encoding::Float { exponent_bits: 11, fraction_bits: 52 };

/// The magnitude of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Magnitude {
    /// An integer times a power of two.
    Finite(u64, i32),
    Infinite,
    NaN,
}

#[derive(Clone, Copy, Debug)]
struct Value {
    negative: bool,
    magnitude: Magnitude,
}

pub(super) const fn is_complex(element: ElementType) -> bool {
    matches!(element, ComplexF32 | ComplexF64)
}

/// The size of a real type, or of one part of a complex type.
pub(super) const fn part_bytes(element: ElementType) -> usize {
    if is_complex(element) { element.bytes() / 2 } else { element.bytes() }
}

impl Encoding {
    pub(super) fn of(element: ElementType) -> Self {
        let bits = 8 * element.bytes() as u32;
        match element {
            Bool => Self::Bool,
            I8 | I16 | I32 | I64 => Self::Integer { bits, signed: true },
            U8 | U16 | U32 | U64 => Self::Integer { bits, signed: false },
            F16 => Self::Float { exponent_bits: 5, fraction_bits: 10 },
            Bf16 => Self::Float { exponent_bits: 8, fraction_bits: 7 },
            F32 | ComplexF32 => Self::Float { exponent_bits: 8, fraction_bits: 23 },
            F64 | ComplexF64 => DOUBLE,
            _ => panic!("the oracle does not know {element}"),
        }
    }

    fn decode(self, raw: u64) -> Value {
        let whole = |n: i128| Value {
            negative: n < 0,
            magnitude: Magnitude::Finite(n.unsigned_abs() as u64, 0),
        };
        match self {
            Self::Bool => whole((raw != 0).into()),
            Self::Integer { bits, signed: true } if raw >> (bits - 1) == 1 => {
                whole(i128::from(raw) - (1 << bits))
            }
            Self::Integer { .. } => whole(raw.into()),
            Self::Float { exponent_bits, fraction_bits } => {
                let (one, top) = (1 << fraction_bits, (1 << exponent_bits) - 1);
                let least = least_exponent(exponent_bits, fraction_bits);
                let magnitude = match (raw >> fraction_bits & top, raw % one) {
                    (0, fraction) => Magnitude::Finite(fraction, least),
                    (exponent, 0) if exponent == top => Magnitude::Infinite,
                    (exponent, _) if exponent == top => Magnitude::NaN,
                    (exponent, fraction) => {
                        Magnitude::Finite(one + fraction, least + exponent as i32 - 1)
                    }
                };
                Value { negative: raw >> (exponent_bits + fraction_bits) == 1, magnitude }
            }
        }
    }

    /// The bits of a value, and whether it is out of range. An integer that is out of range
    /// saturates, unless it `wraps`.
    fn encode(self, Value { negative, magnitude }: Value, wraps: bool) -> (u64, bool) {
        match self {
            Self::Bool => ((!matches!(magnitude, Magnitude::Finite(0, _))).into(), false),
            Self::Integer { bits, signed } => {
                let truncated = match magnitude {
                    Magnitude::NaN => 0,
                    Magnitude::Finite(n, power @ 0..) => i128::from(n) << power.min(62),
                    Magnitude::Finite(n, power) => i128::from(n) >> (-power).min(64),
                    Magnitude::Infinite => i128::MAX,
                };
                let exact = if negative { -truncated } else { truncated };
                let least = if signed { -1 << (bits - 1) } else { 0 };
                let clamped = exact.clamp(least, least + (1 << bits) - 1);
                (
                    (if wraps { exact } else { clamped }).rem_euclid(1 << bits) as u64,
                    clamped != exact,
                )
            }
            Self::Float { exponent_bits, fraction_bits } => {
                let infinity = ((1 << exponent_bits) - 1) << fraction_bits;
                let unsigned = match magnitude {
                    Magnitude::NaN => infinity + 1,
                    Magnitude::Infinite => infinity,
                    Magnitude::Finite(0, _) => 0,
                    Magnitude::Finite(n, power) => {
                        let least = least_exponent(exponent_bits, fraction_bits);
                        let last_place = least.max(power + n.ilog2() as i32 - fraction_bits as i32);
                        // A carry out of the fraction raises the exponent, as it should.
                        let exponent = ((last_place - least) as u128) << fraction_bits;
                        infinity.min(exponent + to_nearest_even(n, power - last_place))
                    }
                };
                let sign = u64::from(negative) << (exponent_bits + fraction_bits);
                (sign | unsigned as u64, unsigned == infinity)
            }
        }
    }

    pub(super) fn is_nan(self, raw: u64) -> bool {
        self.decode(raw).magnitude == Magnitude::NaN
    }

    /// The nearest double.
    pub(super) fn to_f64(self, raw: u64) -> f64 {
        f64::from_bits(DOUBLE.encode(self.decode(raw), false).0)
    }

    /// The bits that a double converts to.
    pub(super) fn bits_of(self, x: f64) -> u64 {
        DOUBLE.convert(x.to_bits(), self, None).0
    }

    /// Converts one number, with any scale and offset, and says whether it overflowed.
    pub(super) fn convert(self, raw: u64, to: Self, pair: Option<[f64; 2]>) -> (u64, bool) {
        let original = self.decode(raw);
        let value = pair.map_or(original, |[scale, offset]| {
            DOUBLE.decode((self.to_f64(raw) * scale + offset).to_bits())
        });
        let wraps = pair.is_none() && !matches!(self, Self::Float { .. });
        let (bits, out_of_range) = to.encode(value, wraps);
        (bits, out_of_range && matches!(original.magnitude, Magnitude::Finite(..)))
    }
}

/// The power of two of the least subnormal number.
const fn least_exponent(exponent_bits: u32, fraction_bits: u32) -> i32 {
    2 - (1 << (exponent_bits - 1)) - fraction_bits as i32
}

/// Rounds `n` times a power of two to an integer.
fn to_nearest_even(n: u64, power: i32) -> u128 {
    if power >= 0 {
        return u128::from(n) << power;
    }
    let (n, shift) = (u128::from(n), (-power).min(66));
    let (whole, rest, half) = (n >> shift, n % (1 << shift), 1 << (shift - 1));
    whole + u128::from(rest > half || (rest == half && whole % 2 == 1))
}

/// The number that these bytes hold.
pub(super) fn read(bytes: &[u8], order: ByteOrder) -> u64 {
    let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
    match order {
        ByteOrder::Big => bytes.iter().fold(0, append),
        ByteOrder::Little => bytes.iter().rfold(0, append),
    }
}

pub(super) fn write(number: u64, bytes: &mut [u8], order: ByteOrder) {
    bytes.copy_from_slice(&number.to_le_bytes()[..bytes.len()]);
    if order == ByteOrder::Big {
        bytes.reverse();
    }
}

/// Converts the element at the start of `src` to the start of `dst`, and says whether it overflowed.
pub(super) fn convert(
    (from, src): (Format, &[u8]),
    (to, dst): (Format, &mut [u8]),
    pair: Option<[f64; 2]>,
) -> bool {
    let (src, dst) = (&src[..from.element().bytes()], &mut dst[..to.element().bytes()]);
    dst.fill(0);
    let parts =
        src.chunks(part_bytes(from.element())).zip(dst.chunks_mut(part_bytes(to.element())));
    let mut overflowed = false;
    // An imaginary part has no offset, and adding -0 changes nothing.
    for ((src, dst), pair) in parts.zip([pair, pair.map(|[scale, _]| [scale, -0.0])]) {
        let (raw, target) = (read(src, from.order()), Encoding::of(to.element()));
        let (bits, out_of_range) = Encoding::of(from.element()).convert(raw, target, pair);
        write(bits, dst, to.order());
        overflowed |= out_of_range;
    }
    overflowed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::casts::values;
    use crate::kit::Rng;

    fn convert(raw: u64, from: ElementType, to: ElementType) -> (u64, bool) {
        Encoding::of(from).convert(raw, Encoding::of(to), None)
    }

    #[test]
    fn the_oracle_agrees_with_rusts_own_casts() {
        let mut rng = Rng::with_seed(1);
        for raw in values::telling(F64, &mut rng) {
            let x = f64::from_bits(raw);
            assert!(x.is_nan() || convert(raw, F64, F32).0 == (x as f32).to_bits().into(), "{x:e}");
            assert_eq!(convert(raw, F64, I64).0, x as i64 as u64, "{x:e}");
            assert_eq!(convert(raw, F64, U8).0, (x as u8).into(), "{x:e}");
        }
        for raw in values::telling(I64, &mut rng) {
            assert_eq!(convert(raw, I64, F32).0, (raw as i64 as f32).to_bits().into(), "{raw}");
            assert_eq!(convert(raw, U64, F64).0, (raw as f64).to_bits(), "{raw}");
            assert_eq!(convert(raw, I64, I16), ((raw as u16).into(), raw as i16 as u64 != raw));
        }
    }

    #[test]
    fn the_oracle_rounds_halves_once_and_to_even() {
        let to = |x: f64, half| convert(x.to_bits(), F64, half);
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!([to(tie, F16).0, to(tie.next_up(), F16).0], [0x3c00, 0x3c01]);
        assert_eq!([to(65519.9, F16), to(65520.0, F16)], [(0x7bff, false), (0x7c00, true)]);
        assert_eq!([to(-2f64.powi(-25), F16).0, to(3.0 * 2f64.powi(-25), F16).0], [0x8000, 2]);
        assert_eq!([to(257.0, Bf16).0, to(259.0, Bf16).0], [0x4380, 0x4382]);
    }
}
