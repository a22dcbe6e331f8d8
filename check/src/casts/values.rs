//! The source values that tell a right conversion from a wrong one, as the bits of each number.

use wharf::ElementType;

use super::oracle::{Encoding, part_bytes};
use crate::kit::Rng;

const RANDOM_VALUES: usize = 4096;

/// Every value of a type of up to 16 bits. For a wider type: the extremes, a tie and its neighbours
/// for every place at which any type rounds, and random bits.
pub(super) fn telling(element: ElementType, rng: &mut Rng) -> Vec<u64> {
    let bits = 8 * part_bytes(element) as u32;
    let all = u64::MAX >> (64 - bits);
    if bits <= 16 {
        return (0..=all).collect();
    }
    let mut values = Vec::from_iter((0..RANDOM_VALUES).map(|_| rng.u64(..=all)));
    if let Encoding::Float { exponent_bits, fraction_bits } = Encoding::of(element) {
        let (bias, top) = ((1 << (exponent_bits - 1)) - 1, (1i64 << exponent_bits) - 1);
        // These have the subnormals and the largest values of every float, and the range of integers.
        let powers = [-151..=-125, -26..=65, 127..=128].into_iter().flatten();
        let exponents = powers.map(|power| power + bias).chain([0, 1, top - 1, top]);
        for exponent in exponents.filter(|exponent| (0..=top).contains(exponent)) {
            let magnitudes = ties(fraction_bits).map(|it| (exponent as u64) << fraction_bits | it);
            values.extend(magnitudes.flat_map(|it| [it, it | 1 << (bits - 1)]));
        }
    } else {
        let magnitudes = (0..bits).flat_map(|top| ties(top).map(move |it| 1 << top | it));
        values.extend(magnitudes.chain([0]).flat_map(|it| [it, it.wrapping_neg() & all]));
    }
    values.sort_unstable();
    values.dedup();
    values
}

/// Fractions of this many bits that end at each place, after a 0, a 1 or only ones, and their
/// neighbours.
fn ties(bits: u32) -> impl Iterator<Item = u64> {
    let ties = (0..=bits).flat_map(|place| [1, 3, u64::MAX].map(|high| high << place));
    ties.flat_map(|tie| [tie.wrapping_sub(1), tie, tie.wrapping_add(1)])
        .map(move |fraction| fraction % (1 << bits))
}

/// A random number that every type can tell from its neighbours, or now and then any bits.
pub(super) fn ordinary(element: ElementType, wild: bool, rng: &mut Rng) -> u64 {
    if wild && rng.u8(..16) == 0 {
        return rng.u64(..) >> (64 - 8 * part_bytes(element));
    }
    let least = if wild { -100.0 } else { 0.0 };
    Encoding::of(element).bits_of(least + (100.0 - least) * rng.f64())
}
