//! Emulates the kernels of `kernels/src/batch.h`, one member at a time.
//!
//! Their tables are filled in stream order, so a launch can check only a table's address.

use std::ops::Range;
use std::ptr;

use wharf_core::kernel::{Arguments, Axis, Kernel, Listing, Picking, Walk};
use wharf_core::{Result, ensure};

use crate::kernel::{check, copies, wrong_size};

const WORD_BYTES: u64 = size_of::<i64>() as u64;

/// A launch of a kernel that reads a table.
#[derive(Debug)]
pub(crate) enum BatchLaunch {
    Pick(Kernel, Box<Picking>),
    List(Kernel, Listing),
}

/// # Safety
///
/// The table has this word.
unsafe fn word(table: u64, index: u64) -> u64 {
    let address = table.wrapping_add(index * WORD_BYTES) as usize;
    // SAFETY: the caller's contract is the same.
    unsafe { ptr::with_exposed_provenance::<u64>(address).read() }
}

impl BatchLaunch {
    /// Returns `None` for a kernel that reads no table.
    pub(crate) fn decode(kernel: Kernel, parameter: &[u8]) -> Result<Option<Self>> {
        let decoded = match kernel.walk() {
            Walk::Pick => Picking::from_bytes(parameter).map(|p| Self::Pick(kernel, Box::new(p))),
            Walk::List => Listing::from_bytes(parameter).map(|listing| Self::List(kernel, listing)),
            _ => return Ok(None),
        };
        if let Some(Self::Pick(_, picking)) = &decoded {
            check(kernel, &picking.arguments)?;
            ensure!(picking.axis < picking.arguments.rank, else DriverError,
                "the kernel has no axis {} to pick on", picking.axis);
        }
        decoded.map(Some).ok_or_else(|| wrong_size(kernel, parameter))
    }

    /// The addresses that the kernel will touch whatever its tables say.
    pub(crate) fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        let spans = match self {
            Self::Pick(_, picking) => {
                let bytes = picking.arguments.axes[picking.axis as usize].extent * WORD_BYTES;
                [(picking.src_table, bytes), (picking.dst_table, bytes), (0, 0)]
            }
            Self::List(
                kernel,
                Listing { src, dst, first, count, records, directory, shift, .. },
            ) => {
                let word = kernel.word_bytes() as u64;
                let posts = (((first + count) * word).saturating_sub(1) >> shift) + 2;
                [
                    (*src, count * word),
                    (*dst, count * word),
                    (*records, directory - records + posts * WORD_BYTES),
                ]
            }
        };
        let used = spans.into_iter().filter(|&(start, _)| start != 0);
        used.map(|(start, bytes)| start as usize..(start + bytes) as usize)
    }

    /// # Safety
    ///
    /// The tables are filled, and the words that they address are valid and do not overlap.
    pub(crate) unsafe fn run(&self) {
        // SAFETY: the caller's contract is the same.
        unsafe {
            match self {
                Self::Pick(kernel, picking) => pick(*kernel, picking),
                Self::List(kernel, listing) => list(kernel.word_bytes() as u64, listing),
            }
        }
    }
}

/// # Safety
///
/// As for [`BatchLaunch::run`].
unsafe fn pick(kernel: Kernel, picking: &Picking) {
    let (all, axis) = (&picking.arguments, picking.axis as usize);
    let member_words: u64 = all.axes[..axis].iter().map(|axis| axis.extent).product();
    let Axis { extent, src_stride, dst_stride, .. } = all.axes[axis];
    let (mut part, end) = (*all, all.first + all.count);
    while part.first < end {
        let index = part.first / member_words % extent;
        let moved = |start: u64, table: u64, stride: i64| {
            // SAFETY: a table has an entry for each step of the axis.
            let picked = if table == 0 { index } else { unsafe { word(table, index) } };
            start.wrapping_add(picked.wrapping_sub(index).wrapping_mul(stride as u64))
        };
        part.src = moved(all.src, picking.src_table, src_stride);
        part.dst = moved(all.dst, picking.dst_table, dst_stride);
        part.count = (member_words - part.first % member_words).min(end - part.first);
        // SAFETY: the caller vouches for these words.
        copies(kernel, &part).for_each(|strided| unsafe { strided.run() });
        part.first += part.count;
    }
}

/// # Safety
///
/// As for [`BatchLaunch::run`].
unsafe fn list(word_bytes: u64, listing: &Listing) {
    let (start, end) = (listing.first * word_bytes, (listing.first + listing.count) * word_bytes);
    // SAFETY: the directory has an entry for each byte of the payload.
    let mut member = unsafe { word(listing.directory, start >> listing.shift) };
    let mut byte = start;
    while byte < end {
        let record = listing.records + member * listing.record_bytes;
        // SAFETY: the table has a record for every member of the payload.
        let read = |index: usize| unsafe { word(record, index as u64) };
        let mut part =
            Arguments { src: read(1), dst: read(2), rank: read(3), ..Arguments::default() };
        let mut bytes = 1;
        for (d, axis) in part.axes.iter_mut().take(part.rank as usize).enumerate() {
            let place = Listing::HEAD_WORDS + d * Listing::AXIS_WORDS;
            *axis = Axis::from_words(std::array::from_fn(|field| read(place + field) as i64));
            axis.src_stride = if listing.src == 0 { axis.src_stride } else { bytes as i64 };
            axis.dst_stride = if listing.dst == 0 { axis.dst_stride } else { bytes as i64 };
            bytes *= axis.extent;
        }
        for (side, dense) in [(&mut part.src, listing.src), (&mut part.dst, listing.dst)] {
            *side =
                if dense == 0 { *side } else { dense.wrapping_add(read(0)).wrapping_sub(start) };
        }
        (part.first, part.count) = (byte - read(0), end.min(read(0) + bytes).saturating_sub(byte));
        // SAFETY: the caller vouches for these bytes.
        copies(Kernel::new(Walk::Copy, 1), &part).for_each(|strided| unsafe { strided.run() });
        (byte, member) = (byte + part.count, member + 1);
    }
}
