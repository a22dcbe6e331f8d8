//! Streams whose kernels are confined to some of a device's compute units, by a mask.
//!
//! Such a stream always has normal priority, and synchronises with the null stream.

use std::ptr;

use wharf_core::Result;

use crate::api::{Api, hipStream_t};

/// Creates a stream on at least `units` compute units of the current device.
pub(crate) fn create_stream(api: &Api, units: u32) -> Result<hipStream_t> {
    let (mask, mut stream) = (mask(units), ptr::null_mut());
    // SAFETY: `stream` is writable, and the mask has the number of words that is passed.
    unsafe { api.hipExtStreamCreateWithCUMask(&mut stream, mask.len() as u32, mask.as_ptr()) }
        .check()?;
    Ok(stream)
}

/// A mask of the lowest bits, rounded up to whole pairs because RDNA's compute units work in pairs.
/// HIP ignores bits beyond the device's units.
fn mask(units: u32) -> Vec<u32> {
    let bits = units.saturating_add(units % 2);
    let word = |first: u32| u32::MAX >> u32::BITS.saturating_sub(bits - first);
    (0..bits).step_by(u32::BITS as usize).map(word).collect()
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn a_mask_has_a_bit_for_each_unit_in_whole_pairs() {
        assert_eq!(mask(1), [0b11]);
        assert_eq!(mask(32), [u32::MAX]);
        assert_eq!(mask(67), [u32::MAX, u32::MAX, 0b1111]);
    }
}
