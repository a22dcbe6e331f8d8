//! Converts between `f32` and `f16` with x86's F16C instructions, which the compiler never chooses
//! for the arithmetic in `rounding`. Both give the same bits.

use core::arch::x86_64::{
    _MM_FROUND_TO_NEAREST_INT, _mm_loadu_si128, _mm_storeu_si128, _mm256_cvtph_ps, _mm256_cvtps_ph,
    _mm256_loadu_ps, _mm256_storeu_ps,
};

use super::ElementType::{self, F16, F32};

/// The numbers in one vector.
const LANES: usize = 8;

/// Converts the whole vectors among `count` numbers, if there is an instruction for these types.
/// Returns how many numbers that was.
///
/// # Safety
///
/// The processor has F16C. That many numbers are readable at `src` as `from`, and writable at `dst`
/// as `to`, at any alignment.
#[inline]
#[target_feature(enable = "f16c")]
pub(super) unsafe fn convert(
    (from, src): (ElementType, *const u8),
    (to, dst): (ElementType, *mut u8),
    count: usize,
) -> usize {
    let starts = (0..count / LANES).map(|vector| vector * LANES);
    // SAFETY: each vector lies within the caller's numbers, on both sides.
    unsafe {
        match (from, to) {
            (F32, F16) => starts.for_each(|at| {
                let floats = _mm256_loadu_ps(src.cast::<f32>().add(at));
                let halves = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(floats);
                _mm_storeu_si128(dst.cast::<u16>().add(at).cast(), halves);
            }),
            (F16, F32) => starts.for_each(|at| {
                let halves = _mm_loadu_si128(src.cast::<u16>().add(at).cast());
                _mm256_storeu_ps(dst.cast::<f32>().add(at), _mm256_cvtph_ps(halves));
            }),
            _ => return 0,
        }
    }
    count - count % LANES
}
