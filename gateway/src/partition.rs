//! Puts a product together from *shares*: consecutive ranges of the mask's entries, each of which a
//! thread or a device has worked through.

use std::ops::Range;

use wharf::Result;

use crate::array::AlignedBytes;
use crate::job::Dot;
use crate::types::{Index, with_index};
use crate::untyped::{Header, Matrix, Storage};

/// Part `k` of `0..len`, cut into `count` whose lengths differ by one at most.
pub(crate) fn part(len: usize, k: usize, count: usize) -> Range<usize> {
    let start = |k: usize| k * (len / count) + k.min(len % count);
    start(k)..start(k + 1)
}

/// The parts of C's arrays that one share fills.
pub(crate) struct Target<'a> {
    /// The entries that C has before this share's.
    pub(crate) base: usize,
    /// The offsets that are this share's to write: those at which the mask's own fall within it.
    pub(crate) columns: Range<usize>,
    pub(crate) offsets: &'a mut [u8],
    pub(crate) indices: &'a mut [u8],
    pub(crate) values: &'a mut [u8],
}

/// Makes C from each share's range of the mask and the number of entries that it found. `fill`
/// writes their targets. With no shares, C is empty.
pub(crate) fn assemble(
    job: &Dot<'_>,
    shares: &[(Range<usize>, usize)],
    fill: impl FnOnce(Vec<Target<'_>>) -> Result<()>,
) -> Result<Matrix<'static>> {
    let header = Header { value_type: job.value_type(), storage: Storage::Each, ..job.mask.header };
    let (index_bytes, value_bytes) = (header.index_bytes, header.value_type.bytes());
    let len = shares.iter().map(|(_, found)| found).sum();
    let mut offsets = AlignedBytes::new(header.shape.1 + 1, index_bytes)?;
    let (mut indices, mut values) =
        (AlignedBytes::new(len, index_bytes)?, AlignedBytes::new(len, value_bytes)?);

    let mut rest = [&mut *offsets, &mut *indices, &mut *values];
    let mut take = |array: usize, bytes| {
        rest[array].split_off_mut(..bytes).expect("the shares add up to the whole")
    };
    let mut base = 0;
    let targets = shares.iter().map(|(entries, found)| {
        let columns = with_index!(index_bytes, I => columns::<I>(&job.mask, entries));
        let target = Target {
            base,
            offsets: take(0, columns.len() * index_bytes),
            indices: take(1, found * index_bytes),
            values: take(2, found * value_bytes),
            columns,
        };
        base += found;
        target
    });
    fill(targets.collect())?;
    Ok(Matrix { header, offsets: offsets.into(), indices: indices.into(), values: values.into() })
}

/// The columns of the mask that start at one of these entries, and for the last share, the rest.
pub(crate) fn columns<I: Index>(mask: &Matrix<'_>, entries: &Range<usize>) -> Range<usize> {
    let offsets = mask.structure::<I>().offsets;
    let from = |entry| offsets.partition_point(|offset| offset.at() < entry);
    from(entries.start)..if entries.end == mask.len() { offsets.len() } else { from(entries.end) }
}
