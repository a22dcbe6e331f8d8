//! Sorts a transfer's few axes with little code. `sort_by_key` and `memmove` would each take a
//! microcontroller more flash than the rest of a layout's normalisation.

use crate::MAX_RANK;

/// Inserts an axis into a list that is sorted by `key`, after any axes with an equal key.
#[inline]
pub(crate) fn insert_sorted<T, K: Ord>(
    sorted: &mut heapless::Vec<T, MAX_RANK>,
    mut axis: T,
    key: impl Fn(&T) -> K,
) {
    let inserted = key(&axis);
    for later in sorted.iter_mut().filter(|other| key(other) > inserted) {
        core::mem::swap(later, &mut axis);
    }
    // No layout has more than `MAX_RANK` axes.
    let _ = sorted.push(axis);
}
