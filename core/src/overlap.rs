//! Whether the elements of a layout share bytes with each other, or with another layout's.

use crate::quantity::Counted;
use crate::sort::insert_sorted;
use crate::{MAX_RANK, Result, error};

/// The axes of more than one element, as `(extent, distance in bytes)`, sorted by distance.
fn by_distance(
    axes: impl Iterator<Item = (usize, isize)>,
) -> heapless::Vec<(usize, usize), MAX_RANK> {
    let mut sorted = heapless::Vec::<(usize, usize), MAX_RANK>::new();
    for (extent, stride) in axes.filter(|&(extent, _)| extent > 1) {
        insert_sorted(&mut sorted, (extent, stride.unsigned_abs()), |&(_, distance)| distance);
    }
    sorted
}

/// The smallest stride that does not step over an element and all that the smaller strides span,
/// with the size of that span. Each axis is `(extent, stride in bytes)`.
///
/// A layout without such a stride is *nested*, and its elements cannot overlap. Every slice, step,
/// reversal and permutation of a dense array is nested. Some interleavings that share no byte are not.
pub(crate) fn short_stride(
    elem_bytes: usize,
    axes: impl Iterator<Item = (usize, isize)>,
) -> Option<(usize, usize)> {
    let mut span = elem_bytes;
    by_distance(axes).iter().find_map(|&(extent, distance)| {
        let short = (distance < span).then_some((distance, span));
        span = span.saturating_add(distance.saturating_mul(extent - 1));
        short
    })
}

/// Refuses a destination that is not nested. `name` is the argument that has its strides.
pub fn check_nested(
    name: &str,
    elem_bytes: usize,
    axes: impl Iterator<Item = (usize, isize)>,
) -> Result<()> {
    let Some((stride, span)) = short_stride(elem_bytes, axes) else { return Ok(()) };
    Err(
        error!(InvalidValue, "{name} has a stride of {}, where {span} are needed", Counted(stride, "byte");
        "to rule out overlap, each stride of a destination must step over an element and all that its smaller strides span"),
    )
}

/// Whether a layout shares a byte with a copy of itself `shift` bytes away. The answer is exact for
/// a nested layout whose span fits `isize`.
pub(crate) fn meets_its_shift(
    elem_bytes: usize,
    axes: impl Iterator<Item = (usize, isize)>,
    shift: usize,
) -> bool {
    // The two share a byte if steps along the axes, in either direction, reduce the shift to less
    // than an element. The largest stride steps over all the others, so only its two nearest
    // multiples can.
    fn meets(elem_bytes: usize, axes: &[(usize, usize)], shift: usize) -> bool {
        let Some((&(extent, distance), nearer)) = axes.split_last() else {
            return shift < elem_bytes;
        };
        let Some(below) = shift.checked_div(distance) else { return true };
        let rest = shift - below * distance;
        (below < extent && meets(elem_bytes, nearer, rest))
            || (below < extent - 1 && meets(elem_bytes, nearer, distance - rest))
    }
    meets(elem_bytes, &by_distance(axes), shift)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn bytes(elem_bytes: usize, axes: &[(usize, isize)]) -> Vec<isize> {
        axes.iter().fold((0..elem_bytes as isize).collect(), |inner, &(extent, stride)| {
            (0..extent as isize).flat_map(|i| inner.iter().map(move |b| b + i * stride)).collect()
        })
    }

    fn is_nested(elem_bytes: usize, axes: [(usize, isize); 2]) -> bool {
        short_stride(elem_bytes, axes.into_iter()).is_none()
    }

    fn small_layouts() -> impl Iterator<Item = (usize, [(usize, isize); 2])> {
        let axes = || (1..=3).flat_map(|extent| (-11..=11).map(move |stride| (extent, stride)));
        (1..=3).flat_map(move |e| axes().flat_map(move |a| axes().map(move |b| (e, [a, b]))))
    }

    #[test]
    fn no_layout_that_overlaps_itself_passes() {
        for (elem, axes) in small_layouts() {
            let all = bytes(elem, &axes);
            let repeats = all.iter().collect::<HashSet<_>>().len() < all.len();
            assert!(!repeats || !is_nested(elem, axes), "{elem} {axes:?}");
        }
    }

    #[test]
    fn a_stepped_reversed_and_permuted_dense_array_passes() {
        // Every other row of 5 x 3 doubles, upside down and transposed.
        assert!(is_nested(8, [(3, 40), (3, -16)]));
        assert!(!is_nested(8, [(3, 39), (3, -16)]));
    }

    #[test]
    fn the_shift_test_is_exact() {
        for (elem, axes) in small_layouts().filter(|&(elem, axes)| is_nested(elem, axes)) {
            let own: HashSet<_> = bytes(elem, &axes).into_iter().collect();
            for shift in 0..40 {
                let meets = own.iter().any(|byte| own.contains(&(byte + shift)));
                let answer = meets_its_shift(elem, axes.into_iter(), shift as usize);
                assert_eq!(answer, meets, "{elem} {axes:?} shifted by {shift}");
            }
        }
    }
}
