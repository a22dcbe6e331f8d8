//! The padding of a pitched allocation.

use crate::validate::{NEGATIVE, at_least, check_element};
use crate::{Result, error};

/// Every allocation starts on a multiple of this, and so then does every row. It is what NVIDIA's and
/// AMD's GPUs need of a row for coalesced accesses and for textures.
const ROW_ALIGNMENT_BYTES: usize = 256;

/// The least number of elements, from `extent` on, that fills a multiple of 256 bytes. A pitch is a
/// whole number of elements, as BLAS and DLPack need. It saturates.
pub fn leading_dimension(extent: usize, elem_bytes: usize) -> usize {
    let multiple = ROW_ALIGNMENT_BYTES.checked_shr(elem_bytes.trailing_zeros()).unwrap_or(0).max(1);
    extent.checked_next_multiple_of(multiple).unwrap_or(usize::MAX)
}

/// The leading dimension of a pitched matrix, which is at least 1 as BLAS demands, and its size in bytes.
pub fn matrix((rows, cols): (i64, i64), elem_bytes: i64) -> Result<(i64, usize)> {
    at_least("rows", rows, 0, NEGATIVE)?;
    at_least("cols", cols, 0, NEGATIVE)?;
    check_element(elem_bytes)?;
    let sizes = || {
        let [rows, cols, elem_bytes] = [rows, cols, elem_bytes].map(|it| usize::try_from(it).ok());
        let ld = leading_dimension(rows?, elem_bytes?);
        Some((i64::try_from(ld.max(1)).ok()?, ld.checked_mul(cols?)?.checked_mul(elem_bytes?)?))
    };
    let if_empty = (rows == 0 || cols == 0).then_some((rows.max(1), 0));
    sizes().or(if_empty).ok_or_else(|| {
        error!(MemoryError, "the matrix is {rows} x {cols}, in elements of {elem_bytes} bytes";
            "no allocation is that large")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pitch_is_the_least_whole_number_of_elements_that_is_aligned() {
        for elem_bytes in 1..=600 {
            for extent in [0, 1, 31, 32, 33, 255, 257, 1000] {
                let least = (extent..).find(|ld| ld * elem_bytes % 256 == 0);
                assert_eq!(Some(leading_dimension(extent, elem_bytes)), least);
            }
        }
        assert_eq!(leading_dimension(usize::MAX - 1, 1), usize::MAX);
    }
}
