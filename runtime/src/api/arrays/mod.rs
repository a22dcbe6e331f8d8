//! Transfers between arrays as a dynamic language has them: of any rank, with types that are known
//! only at run time, and many at once. They are divided into the requests that the core takes.

mod call;

use std::cmp::Reverse;
use std::ops::Range;

use wharf_core::cast::{CastRequest, Rule};
use wharf_core::layout::Side;
use wharf_core::plan::Mode;
use wharf_core::{MAX_RANK, Request, Result};

use crate::Queue;
use crate::engine::Allocation;
use call::Call;

/// An axis that two arrays share, with the stride of each in bytes.
#[derive(Clone, Copy, Debug)]
pub struct ArrayAxis {
    /// The number of elements.
    pub extent: i64,
    /// The source's stride.
    pub src: i64,
    /// The destination's stride.
    pub dst: i64,
}

/// What happens to each element.
#[derive(Clone, Copy, Debug)]
pub enum Elements<'a> {
    /// These ranges of its bytes are copied. They are in ascending order.
    Copied(&'a [Range<usize>]),
    /// It is converted. If the rule's scale has an axis, that is axis 0.
    Cast(&'a Rule),
}

impl Elements<'_> {
    fn src_bytes(self) -> usize {
        match self {
            Self::Copied(ranges) => ranges.last().map_or(0, |last| last.end),
            Self::Cast(rule) => rule.bytes(Side::Src),
        }
    }

    fn dst_bytes(self) -> usize {
        if let Self::Cast(rule) = self { rule.bytes(Side::Dst) } else { self.src_bytes() }
    }
}

/// A transfer between two arrays of one shape.
#[derive(Clone, Debug)]
pub struct ArrayTransfer<'a> {
    src: *const u8,
    dst: *mut u8,
    /// Each request has the first `MAX_RANK` axes, and there is one for each index of the others.
    axes: Vec<ArrayAxis>,
    elements: Elements<'a>,
}

/// One of the requests that a transfer is divided into.
#[expect(clippy::large_enum_variant, reason = "a piece is used at once, and is never stored")]
enum Piece {
    Copy(Request),
    Cast(CastRequest),
}

impl<'a> ArrayTransfer<'a> {
    /// Each pointer is that of element (0, …, 0). This makes the checks that need no driver.
    pub fn new(
        src: *const u8,
        dst: *mut u8,
        mut axes: Vec<ArrayAxis>,
        elements: Elements<'a>,
    ) -> Result<Self> {
        if axes.len() > MAX_RANK {
            // Axis 0 of a cast stays as it is, since it may be the scale's.
            let kept = usize::from(matches!(elements, Elements::Cast(_)));
            let others = axes.split_off(kept);
            axes.extend(merged(others));
        }
        let transfer = Self { src, dst, axes, elements };
        transfer.pieces().next().transpose()?;
        Ok(transfer)
    }

    fn is_empty(&self) -> bool {
        self.axes.iter().any(|axis| axis.extent == 0)
    }

    /// The number of requests for each element range, and the number of those ranges.
    fn piece_counts(&self) -> (i64, usize) {
        let outer = self.axes.iter().skip(MAX_RANK).map(|axis| axis.extent);
        let ranges = if let Elements::Copied(ranges) = self.elements { ranges.len() } else { 1 };
        (if self.is_empty() { 0 } else { outer.fold(1, i64::saturating_mul) }, ranges)
    }

    fn pieces(&self) -> impl Iterator<Item = Result<Piece>> {
        let (indices, ranges) = self.piece_counts();
        let each = (0..indices).flat_map(move |index| (0..ranges).map(move |range| (index, range)));
        each.filter_map(|(index, range)| self.piece(index, range).transpose())
    }

    fn piece(&self, mut index: i64, range: usize) -> Result<Option<Piece>> {
        let (inner, outer) = self.axes.split_at(self.axes.len().min(MAX_RANK));
        let (mut src, mut dst) = (self.src, self.dst);
        for axis in outer {
            src = src.wrapping_offset((index % axis.extent).wrapping_mul(axis.src) as isize);
            dst = dst.wrapping_offset((index % axis.extent).wrapping_mul(axis.dst) as isize);
            index /= axis.extent;
        }
        let list = |pick: fn(&ArrayAxis) -> i64| -> heapless::Vec<i64, MAX_RANK> {
            inner.iter().map(pick).collect()
        };
        let (shape, from, to) = (list(|it| it.extent), list(|it| it.src), list(|it| it.dst));
        Ok(match self.elements {
            Elements::Copied(ranges) => {
                let (start, bytes) = (ranges[range].start, ranges[range].len() as i64);
                let (src, dst) = (src.wrapping_add(start), dst.wrapping_add(start));
                Request::strided(&shape, bytes, src, &from, dst, &to)?.map(Piece::Copy)
            }
            Elements::Cast(rule) => {
                CastRequest::strided(rule, &shape, src, &from, dst, &to)?.map(Piece::Cast)
            }
        })
    }

    /// Whether one piece may write what another has yet to read.
    fn pieces_may_overlap(&self) -> bool {
        let (indices, ranges) = self.piece_counts();
        if indices.saturating_mul(ranges as i64) <= 1 {
            return false;
        }
        let span = |start: usize, bytes: usize, stride: fn(&ArrayAxis) -> i64| {
            self.axes.iter().fold(start as i128..start as i128 + bytes as i128, |span, axis| {
                let reach = i128::from(axis.extent - 1) * i128::from(stride(axis));
                span.start + reach.min(0)..span.end + reach.max(0)
            })
        };
        let src = span(self.src.addr(), self.elements.src_bytes(), |axis| axis.src);
        let dst = span(self.dst.addr(), self.elements.dst_bytes(), |axis| axis.dst);
        src.start < dst.end && dst.start < src.end
    }
}

/// The fewest axes that visit the same elements, with the longest first.
fn merged(mut axes: Vec<ArrayAxis>) -> Vec<ArrayAxis> {
    axes.retain(|axis| axis.extent != 1);
    axes.sort_by_key(|axis| axis.dst.unsigned_abs());
    axes.dedup_by(|outer, inner| {
        let ends = [inner.src, inner.dst].map(|stride| stride.checked_mul(inner.extent));
        let continues = ends == [Some(outer.src), Some(outer.dst)];
        if continues {
            inner.extent = inner.extent.saturating_mul(outer.extent);
        }
        continues
    });
    axes.sort_by_key(|axis| Reverse(axis.extent));
    axes
}

impl Queue {
    /// Does the transfers in no particular order, or enqueues them. Small ones go in batches. One
    /// that takes several requests and may overlap itself always blocks. An error leaves nothing in
    /// flight.
    ///
    /// # Safety
    ///
    /// As for [`copy_async`](Self::copy_async), of each transfer.
    #[doc(hidden)]
    pub unsafe fn transfer_arrays(&self, transfers: &[ArrayTransfer], mode: Mode) -> Result<()> {
        let mut call = Call::new(self, mode, transfers.len())?;
        // SAFETY: the caller's contract is the same.
        unsafe {
            let add = |transfer: &ArrayTransfer| match transfer.pieces_may_overlap() {
                true => self.transfer_by_temporary(transfer),
                false => transfer.pieces().try_for_each(|piece| match piece? {
                    Piece::Copy(copy) => call.add_copy(copy),
                    Piece::Cast(cast) => call.add_cast(cast),
                }),
            };
            transfers.iter().try_for_each(add).and_then(|()| call.finish())
        }
    }

    /// Reads the whole source into host memory, and then writes the destination from there.
    ///
    /// # Safety
    ///
    /// As for [`transfer_arrays`](Self::transfer_arrays).
    unsafe fn transfer_by_temporary(&self, transfer: &ArrayTransfer) -> Result<()> {
        let whole = 0..transfer.elements.src_bytes();
        let (mut read, mut write, mut bytes) = (transfer.clone(), transfer.clone(), whole.len());
        for (read, write) in read.axes.iter_mut().zip(&mut write.axes) {
            (read.dst, write.src) = (bytes as i64, bytes as i64);
            bytes = bytes.saturating_mul(read.extent as usize);
        }
        let temporary = Allocation::pageable(bytes)?;
        (read.dst, write.src) = (temporary.start(), temporary.start());
        if let Elements::Cast(_) = read.elements {
            read.elements = Elements::Copied(std::slice::from_ref(&whole));
        }
        // SAFETY: the caller vouches for the arrays, and the temporary outlives the blocking calls.
        unsafe {
            self.transfer_arrays(&[read], Mode::Blocking)?;
            self.transfer_arrays(&[write], Mode::Blocking)
        }
    }
}
