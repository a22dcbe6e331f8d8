//! What a cast does to each element: its two formats, its scale, and the values that overflow.

use core::fmt;

use super::{ElementType, Format};
use crate::layout::Side;
use crate::quantity::Counted;
use crate::{Result, ensure};

/// The most indices of an axis that has a scale for each.
pub const MAX_SCALES: usize = 16;

/// Makes a cast write `x * scale + offset` for each element `x`.
///
/// `x` is converted to `f64`. The product and then the sum are each rounded to `f64`, and the sum is
/// converted to the destination's type. The imaginary part of a complex source is only multiplied.
#[derive(Clone, Copy, PartialEq)]
pub struct Scale {
    /// The axis whose index chooses the pair, or `None` if all elements share the first pair.
    pub(super) axis: Option<usize>,
    pub(super) count: usize,
    pub(super) pairs: [[f64; 2]; MAX_SCALES],
}

impl Scale {
    /// One scale and offset for all elements. Both must be finite.
    pub fn new(scale: f64, offset: f64) -> Result<Self> {
        Self::along(0, &[scale], &[offset]).map(|one| Self { axis: None, ..one })
    }

    /// A scale and an offset for each index of an axis, such as the channels of an image. There may
    /// be from 1 to 16 of each, and all must be finite.
    pub fn along(axis: usize, scales: &[f64], offsets: &[f64]) -> Result<Self> {
        let count = scales.len();
        ensure!((1..=MAX_SCALES).contains(&count) && offsets.len() == count, else InvalidSize,
            "the cast has {} and {}", Counted(count, "scale"), Counted(offsets.len(), "offset");
            "a cast takes from 1 to 16 scales, and as many offsets");
        let mut pairs = [[0.0; 2]; MAX_SCALES];
        for (index, (&scale, &offset)) in scales.iter().zip(offsets).enumerate() {
            // The values are not printed, since that would link the formatting of floats.
            ensure!(scale.is_finite() && offset.is_finite(), else InvalidValue,
                "{}[{index}] is infinite or NaN", if scale.is_finite() { "offset" } else { "scale" };
                "a scale and an offset must be finite");
            pairs[index] = [scale, offset];
        }
        Ok(Self { axis: Some(axis), count, pairs })
    }

    /// Refuses a shape that lacks the scale's axis, or has another extent along it.
    pub(crate) fn check_fits(&self, shape: &[i64]) -> Result<()> {
        let (Some(axis), count) = (self.axis, self.count) else { return Ok(()) };
        ensure!(axis < shape.len(), else InvalidValue,
            "the scale's axis is {axis}, and the rank is {}", shape.len(); "axes count from 0");
        ensure!(shape[axis] == count as i64, else InvalidSize,
            "the cast has {}, and axis {axis} has {}",
            Counted(count, "scale"), Counted(shape[axis], "element");
            "each index of the axis needs one scale");
        Ok(())
    }

    /// The axis whose index chooses the pair, if there is one.
    pub(crate) const fn axis(&self) -> Option<usize> {
        self.axis
    }

    /// The same pairs along an axis with another number.
    pub(crate) const fn with_axis(self, axis: Option<usize>) -> Self {
        Self { axis, ..self }
    }
}

impl fmt::Debug for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = &self.pairs[..self.count];
        f.debug_struct("Scale").field("axis", &self.axis).field("pairs", &pairs).finish()
    }
}

/// A conversion that Wharf supports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    pub(super) src: Format,
    pub(super) dst: Format,
    pub(super) scale: Option<Scale>,
}

impl Rule {
    /// Refuses a complex source with a real destination.
    pub fn new(src: Format, dst: Format, scale: Option<Scale>) -> Result<Self> {
        ensure!(src.element().parts() <= dst.element().parts(), else InvalidValue,
            "src is {src} and dst is {dst}"; "a complex source needs a complex destination");
        Ok(Self { src, dst, scale })
    }

    /// The size of an element of one side.
    pub const fn bytes(&self, side: Side) -> usize {
        match side {
            Side::Src => self.src.element().bytes(),
            Side::Dst => self.dst.element().bytes(),
        }
    }

    /// Whether every element keeps its bytes. A bool does not, since true becomes 1.
    pub(super) fn is_identity(&self) -> bool {
        self.src == self.dst && self.scale.is_none() && self.src.element() != ElementType::Bool
    }

    /// The values that fit the destination.
    pub(super) fn limits(&self) -> Limits {
        let (src, dst) = (self.src.element(), self.dst.element().part());
        let Some((least, most)) = dst.integer_range() else {
            // The midpoint between the largest value and the next power of two rounds to infinity.
            let above = match dst {
                ElementType::F16 => 65520.0,
                ElementType::Bf16 => f64::from(f32::from_bits(0x7f7f_8000)),
                ElementType::F32 => f64::from(f32::MAX) + (1u128 << 103) as f64,
                _ => f64::INFINITY,
            };
            return Limits { below: -above, above, least: i64::MIN, most: i64::MAX };
        };
        let least_bits = match (src, dst) {
            (ElementType::U64, ElementType::U64) => i64::MIN,
            // The upper half of a `u64` looks negative.
            (ElementType::U64, _) => 0,
            _ => least as i64,
        };
        Limits {
            // The integer below the least `i64` is not an `f64`.
            below: match dst {
                ElementType::I64 => const { (i64::MIN as f64).next_down() },
                _ => (least - 1) as f64,
            },
            above: (most + 1) as f64,
            least: least_bits,
            most: most.try_into().unwrap_or(i64::MAX),
        }
    }
}

/// The values that do not overflow a destination. They do not apply to `Bool`, which takes any.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub(super) struct Limits {
    /// A float fits if it is strictly between `below` and `above`.
    pub(super) below: f64,
    pub(super) above: f64,
    /// An integer fits if its 64 bits, read as an `i64`, are from `least` to `most`.
    pub(super) least: i64,
    pub(super) most: i64,
}
