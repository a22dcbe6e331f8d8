//! Converts C's arrays, lists, callbacks and output parameters.

use std::alloc::Layout;
use std::{iter, ptr, slice};

use cty::c_void;
use wharf::Result;
use wharf_core::error;
use wharf_core::quantity::Counted;
use wharf_core::queue::wants_answer;

/// Checks that an output parameter is not null.
pub(crate) fn required<'a, T>(name: &str, out: Option<&'a mut T>) -> Result<&'a mut T> {
    out.ok_or_else(|| error!(InvalidPointer, "{name} is null"; "the result needs a place to go"))
}

/// Checks that a size or an index is not negative.
pub(crate) fn non_negative(name: &str, value: i64) -> Result<usize> {
    value.try_into().map_err(|_| error!(InvalidSize, "{name} is {value}"; "it cannot be negative"))
}

/// Makes a slice of a C array, which may be null if `count` is 0.
///
/// # Safety
///
/// The array is null, or has `count` entries for `'a`.
pub(crate) unsafe fn checked_slice<'a, T>(
    name: &str,
    array: *const T,
    count: usize,
) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if Layout::array::<T>(count).is_err() => {
            Err(error!(InvalidSize, "{name} would have {count} entries"; "an array must fit isize"))
        }
        _ if array.is_null() => {
            Err(error!(InvalidPointer, "{name} is null, and needs {}", Counted(count, "entry")))
        }
        // SAFETY: the caller vouches for the entries behind a pointer that is not null.
        _ => Ok(unsafe { slice::from_raw_parts(array, count) }),
    }
}

/// Writes a query's answer as OpenCL does: a null `value` asks only for the size.
///
/// # Safety
///
/// `value` is null, or has room for `size` bytes.
pub(crate) unsafe fn write_sized<T: Copy>(
    answer: &[T],
    size: usize,
    value: *mut c_void,
    size_needed: Option<&mut usize>,
) -> Result<()> {
    let bytes = size_of_val(answer);
    if wants_answer(bytes, (!value.is_null()).then_some(size))? {
        // SAFETY: the caller vouches for `size` bytes, which is enough, and the answer is Wharf's.
        unsafe { ptr::copy_nonoverlapping(answer.as_ptr().cast::<u8>(), value.cast(), bytes) };
    }
    if let Some(size_needed) = size_needed {
        *size_needed = bytes;
    }
    Ok(())
}

/// The `(name, value)` pairs of a list that ends at a name of 0. A null list has none.
///
/// # Safety
///
/// The list is null or ends with a name of 0, and outlives the iterator.
pub(crate) unsafe fn pairs(mut list: *const i64) -> impl Iterator<Item = (i64, i64)> {
    iter::from_fn(move || {
        // SAFETY: the list has not ended before this name.
        let name = *unsafe { list.as_ref() }.filter(|&&name| name != 0)?;
        // SAFETY: a name other than 0 is followed by its value and by another name.
        let (value, rest) = unsafe { (list.add(1).read(), list.add(2)) };
        list = rest;
        Some((name, value))
    })
}

/// The pointer that an application wants its callback to be given.
pub(crate) struct UserData(pub(crate) *mut c_void);

// SAFETY: Wharf only hands the pointer back, to a callback that may be called on any thread.
unsafe impl Send for UserData {}
// SAFETY: as for `Send`.
unsafe impl Sync for UserData {}

impl UserData {
    pub(crate) const fn get(&self) -> *mut c_void {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_that_no_array_can_have_is_an_invalid_size() {
        // SAFETY: the call is refused before it forms a slice.
        let refused = unsafe { checked_slice("a", &0u64, isize::MAX as usize) };
        assert_eq!(refused.unwrap_err().status(), wharf::Status::InvalidSize);
    }
}
