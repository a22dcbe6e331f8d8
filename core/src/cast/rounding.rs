//! The conversions of one number that Rust's `as` lacks, or that the compiler does not vectorise.
//!
//! Each is arithmetic and selection only, so that a loop over it is vectorised for any instruction
//! set. `kernels/src/cast.c` has the same functions for the device, apart from a NaN's bits.
//!
//! A conversion that goes by way of another type still rounds only once, because the first step
//! *rounds to odd*: it truncates, and sets the last bit if that lost anything. The result is never a
//! tie for a narrower type unless the original was one.

const F32_SIGN: u32 = 1 << 31;
const F32_INFINITY: u32 = 0x7f80_0000;
/// The bit that makes a NaN quiet. A converted NaN gets it and keeps its leading bits, as in hardware.
const F32_QUIET: u32 = 1 << 22;
/// The difference between the exponent biases of `f32` and `f16`, in the place of an `f32`'s exponent.
const REBIAS: u32 = (127 - 15) << 23;
/// The least normal `f16`, 2^-14, as the bits of an `f32`.
const F16_LEAST_NORMAL: u32 = REBIAS + (1 << 23);
/// The first power of two that no `f16` holds, 2^16, as the bits of an `f32`.
const F16_BEYOND: u32 = REBIAS + (31 << 23);

#[inline(always)]
pub(super) fn f16_to_f32(half: u16) -> f32 {
    let (sign, magnitude) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff) << 13);
    let subnormal = f32::from_bits(magnitude + F16_LEAST_NORMAL) - f32::from_bits(F16_LEAST_NORMAL);
    let finite = if magnitude < 1 << 23 { subnormal.to_bits() } else { magnitude + REBIAS };
    let beyond = magnitude | F32_INFINITY | if magnitude > 31 << 23 { F32_QUIET } else { 0 };
    f32::from_bits(sign | if magnitude >= 31 << 23 { beyond } else { finite })
}

#[inline(always)]
pub(super) fn f32_to_f16(x: f32) -> u16 {
    let (sign, magnitude) = (x.to_bits() & F32_SIGN, x.to_bits() & !F32_SIGN);
    // The last place of 0.5 is that of a subnormal `f16`, so the addition does the rounding.
    let subnormal = (f32::from_bits(magnitude) + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = shift_to_even(magnitude.wrapping_sub(REBIAS), 13);
    let finite = if magnitude < F16_LEAST_NORMAL { subnormal } else { normal };
    let beyond = if magnitude > F32_INFINITY { 0x7e00 | magnitude >> 13 & 0x3ff } else { 0x7c00 };
    (sign >> 16 | if magnitude < F16_BEYOND { finite } else { beyond }) as u16
}

#[inline(always)]
pub(super) fn bf16_to_f32(half: u16) -> f32 {
    f32::from_bits(u32::from(half) << 16)
}

#[inline(always)]
pub(super) fn f32_to_bf16(x: f32) -> u16 {
    (if x.is_nan() { (x.to_bits() | F32_QUIET) >> 16 } else { shift_to_even(x.to_bits(), 16) })
        as u16
}

/// Divides by a power of two, and rounds to nearest even.
#[inline(always)]
fn shift_to_even(bits: u32, shift: u32) -> u32 {
    bits.wrapping_add((1 << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift
}

#[inline(always)]
pub(super) fn f64_to_odd_f32(x: f64) -> f32 {
    let nearest = x as f32;
    let (rounded, exact) = (f64::from(nearest).abs(), x.abs());
    let (grew, shrank) = (u32::from(rounded > exact), u32::from(rounded < exact));
    f32::from_bits((nearest.to_bits() - grew) | grew | shrank)
}

/// Rounds to an odd multiple of 2^11 unless it is a multiple already. An `f64` then holds it.
#[inline(always)]
fn to_odd_2048(bits: u64) -> u64 {
    (bits | ((bits & 0x7ff) + 0x7ff)) & !0x7ff
}

#[inline(always)]
pub(super) fn u64_to_odd_f64(x: u64) -> f64 {
    (if x >> f64::MANTISSA_DIGITS == 0 { x } else { to_odd_2048(x) }) as f64
}

#[inline(always)]
pub(super) fn i64_to_odd_f64(x: i64) -> f64 {
    let is_exact = x.unsigned_abs() >> f64::MANTISSA_DIGITS == 0;
    (if is_exact { x } else { to_odd_2048(x as u64) as i64 }) as f64
}

/// As `x as i32`, clamped to a range. On x86 the compiler does not vectorise `as` itself.
#[inline(always)]
pub(super) fn saturate(x: f64, least: i32, most: i32) -> i32 {
    // SAFETY: the value is not NaN, and is between two `i32`.
    unsafe { clamp(x, least.into(), most.into()).to_int_unchecked() }
}

/// As `x as u32`.
#[inline(always)]
pub(super) fn saturate_to_u32(x: f64) -> u32 {
    // SAFETY: the value is not NaN, and is in the range of `u32`.
    unsafe { clamp(x, 0.0, u32::MAX.into()).to_int_unchecked() }
}

/// Clamps to a range that includes 0, which is the result for NaN.
#[inline(always)]
fn clamp(x: f64, least: f64, most: f64) -> f64 {
    let x = if x.is_nan() { 0.0 } else { x };
    let x = if x > least { x } else { least };
    if x < most { x } else { most }
}
