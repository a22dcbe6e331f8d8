//! Lists of indices of any width, and the check that no index repeats.

use std::iter;

use wharf_core::{Result, error};

use crate::os::heap;

/// Indices of 32 or 64 bits, signed or not, that count from 0. A slice, an array or a `Vec` of them
/// converts to this.
#[derive(Clone, Copy, Debug)]
pub struct Indices<'a>(Slice<'a>);

macro_rules! indices {
    ($($variant:ident($type:ty)),*) => {
        #[derive(Clone, Copy, Debug)]
        enum Slice<'a> {
            $($variant(&'a [$type]),)*
        }

        impl Indices<'_> {
            pub(super) const fn len(self) -> usize {
                match self.0 {
                    $(Slice::$variant(slice) => slice.len(),)*
                }
            }

            /// An index too large for the table becomes negative, and so is still out of range.
            pub(super) fn append_to(self, table: &mut Vec<i64>) {
                match self.0 {
                    $(Slice::$variant(slice) => table.extend(slice.iter().map(|&index| index as i64)),)*
                }
            }
        }

        $(impl<'a> From<&'a [$type]> for Indices<'a> {
            fn from(slice: &'a [$type]) -> Self {
                Self(Slice::$variant(slice))
            }
        })*
    };
}

indices!(U32(u32), I32(i32), U64(u64), I64(i64), Usize(usize));

impl<'a, I, const N: usize> From<&'a [I; N]> for Indices<'a>
where
    Self: From<&'a [I]>,
{
    fn from(array: &'a [I; N]) -> Self {
        Self::from(&array[..])
    }
}

impl<'a, I> From<&'a Vec<I>> for Indices<'a>
where
    Self: From<&'a [I]>,
{
    fn from(vector: &'a Vec<I>) -> Self {
        Self::from(&vector[..])
    }
}

/// Refuses an index that occurs twice. Every index is below `extent`.
pub(super) fn check_distinct(indices: &[i64], extent: usize) -> Result<()> {
    /// A bitmap is ten times as fast as sorting. This limit keeps its size in proportion to the
    /// number of indices.
    const MAX_BITS_PER_INDEX: usize = 256;
    let repeated = if indices.is_sorted_by(|a, b| a < b) {
        None
    } else if extent / MAX_BITS_PER_INDEX <= indices.len() {
        let mut seen = heap::collect(iter::repeat_n(0u64, extent.div_ceil(64)))?;
        indices.iter().copied().find(|&index| {
            let (word, bit) = (&mut seen[index as usize / 64], 1 << (index as usize % 64));
            std::mem::replace(word, *word | bit) & bit != 0
        })
    } else {
        let mut sorted = heap::collect(indices.iter().copied())?;
        sorted.sort_unstable();
        sorted.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
    };
    let Some(index) = repeated else { return Ok(()) };
    let places: Vec<_> =
        (0..indices.len()).filter(|&place| indices[place] == index).take(2).collect();
    Err(
        error!(InvalidValue, "dst_indices[{}] and dst_indices[{}] are both {index}", places[0], places[1];
        "members are unordered, so a destination's index cannot repeat"),
    )
}
