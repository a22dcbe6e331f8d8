//! Assembles a product from partitions. A partition is a range of consecutive mask entries, which
//! one CPU task or one device has processed.

use std::ops::Range;

use wharf::Result;

use crate::array::AlignedBytes;
use crate::job::MaskedDot;
use crate::types::{Index, with_index};
use crate::untyped::{Header, Matrix, Storage};

/// Part `k` of `0..len`, split into `count` parts whose lengths differ by at most one.
pub(crate) fn part(len: usize, k: usize, count: usize) -> Range<usize> {
    let start = |k: usize| k * (len / count) + k.min(len % count);
    start(k)..start(k + 1)
}

/// The slices of C's arrays that one partition fills.
pub(crate) struct OutputSlices<'a> {
    /// The number of C's entries in earlier partitions.
    pub(crate) base: usize,
    /// The columns whose offsets this partition writes, which are those that start within it.
    pub(crate) columns: Range<usize>,
    pub(crate) offsets: &'a mut [u8],
    pub(crate) indices: &'a mut [u8],
    pub(crate) values: &'a mut [u8],
}

/// Allocates C, given each partition's range of the mask and its number of result entries. `fill`
/// writes the slices. With no partitions, C is empty.
pub(crate) fn assemble(
    job: &MaskedDot<'_>,
    partitions: &[(Range<usize>, usize)],
    fill: impl FnOnce(Vec<OutputSlices<'_>>) -> Result<()>,
) -> Result<Matrix<'static>> {
    let header = Header { value_type: job.value_type(), storage: Storage::Each, ..job.mask.header };
    let (index_bytes, value_bytes) = (header.index_bytes, header.value_type.bytes());
    let len = partitions.iter().map(|(_, found)| found).sum();
    let mut offsets = AlignedBytes::new(header.shape.1 + 1, index_bytes)?;
    let (mut indices, mut values) =
        (AlignedBytes::new(len, index_bytes)?, AlignedBytes::new(len, value_bytes)?);

    let mut rest = [&mut *offsets, &mut *indices, &mut *values];
    let mut take = |array: usize, bytes| {
        rest[array].split_off_mut(..bytes).expect("the partitions add up to the whole")
    };
    let mut base = 0;
    let targets = partitions.iter().map(|(entries, found)| {
        let columns = with_index!(index_bytes, I => columns::<I>(&job.mask, entries));
        let target = OutputSlices {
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

/// The mask's columns that start at one of these entries. The last partition also gets the trailing
/// empty columns and the final offset.
pub(crate) fn columns<I: Index>(mask: &Matrix<'_>, entries: &Range<usize>) -> Range<usize> {
    let offsets = mask.structure::<I>().offsets;
    let from = |entry| offsets.partition_point(|offset| offset.at() < entry);
    from(entries.start)..if entries.end == mask.len() { offsets.len() } else { from(entries.end) }
}
