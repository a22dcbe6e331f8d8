//! Computes a transfer's expected destination, one element at a time.
//!
//! It shares no code with Wharf or with the baselines, and neither merges nor sorts axes.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use crate::layout::{Direction, Layout};

/// The bytes that one task fills or compares.
pub(super) const CHUNK_BYTES: usize = 1 << 20;

/// The byte that fills a destination before a transfer, and that its gaps must still hold
/// afterwards.
pub(super) const BLANK: u8 = 0x5a;

/// Fills `bytes` with pseudo-random data, so that a misplaced element is detected.
pub(super) fn fill_random(bytes: &mut [u8]) {
    bytes.par_chunks_mut(8).with_min_len(CHUNK_BYTES / 8).enumerate().for_each(|(index, word)| {
        // The mixing of SplitMix64.
        let z = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        word.copy_from_slice(&(z ^ z >> 27).to_le_bytes()[..word.len()]);
    });
}

/// Writes to `expected` what the destination's span should hold after a transfer from `source`.
pub(super) fn predict(layout: &Layout, direction: Direction, source: &[u8], expected: &mut [u8]) {
    let ([src, dst], elem_bytes) = (layout.sides(direction), layout.elem_bytes);
    assert!(layout.refusal(direction).is_none() && expected.len() == dst.span_bytes);
    expected.par_chunks_mut(CHUNK_BYTES).for_each(|chunk| chunk.fill(BLANK));
    let expected = AtomicPtr::new(expected.as_mut_ptr());
    (0..layout.payload_bytes / elem_bytes).into_par_iter().for_each(|element| {
        let (mut rest, mut from, mut to) = (element as i64, src.origin as i64, dst.origin as i64);
        for (axis, extent) in layout.shape.iter().enumerate() {
            from += rest % extent * src.strides[axis];
            to += rest % extent * dst.strides[axis];
            rest /= extent;
        }
        let bytes = &source[from as usize..][..elem_bytes];
        // SAFETY: the element is within the borrowed span. The assertion above showed that the
        // destination does not overlap itself, so no other element shares a byte with this one.
        unsafe { expected.load(Relaxed).add(to as usize).copy_from(bytes.as_ptr(), elem_bytes) };
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_are_reversed_and_repeated_and_gaps_stay_blank() {
        let layout = Layout::new(1, &[2, 2], Some(&[-2, 0]), Some(&[1, 3])).unwrap();
        let mut expected = [0; 5];
        predict(&layout, Direction::Up, &[1, 2, 3], &mut expected);
        assert_eq!(expected, [3, 1, BLANK, 3, 1]);
    }
}
