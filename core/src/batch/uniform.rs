//! Batches whose members have one layout, at positions that pointers or indices give.

use core::fmt;
use core::ops::Range;

use super::disjoint::Footprint;
use crate::layout::{IndexedGrid, Side};
use crate::overlap::check_nested;
use crate::request::{Axis, Request};
use crate::transfer::{Operand, Overlap, Transfer};
use crate::validate::TOO_LARGE;
use crate::{MAX_RANK, Result, ensure, error};

/// How one side of an indexed transfer runs along the indexed axis.
#[derive(Clone, Copy, Debug)]
pub struct IndexedAxis {
    /// Bytes for each step.
    pub stride: i64,
    /// The side's extent, if it has indices. Otherwise its members are taken in order.
    pub picked_from: Option<i64>,
}

/// The layout that all members share, and the strides that turn a table's entries into their positions.
#[derive(Clone, Debug)]
pub struct Uniform {
    /// The member at position 0 of both sides. With indices, its spans are the whole sides'.
    member: Request,
    /// The axis along which the members lie.
    axis: Axis,
    /// Whether the table has entries for the source, and after them for the destination.
    has_entries: [bool; 2],
    /// Whether pointers give the members, so that each may be in an allocation of its own.
    by_pointers: bool,
    pub(super) overlap: Overlap,
}

impl Uniform {
    /// Whether a layout has few enough axes to leave one for the batch.
    pub fn suits(member: &Request) -> bool {
        member.axes.len() < MAX_RANK
    }

    /// Members with this layout, which [`suits`](Self::suits), at the addresses in `table`. That
    /// has the sources and then the destinations, and the addresses are converted to entries in place.
    pub fn pointers(layout: &Request, table: &mut [i64]) -> Result<Self> {
        let count = table.len() / 2;
        check_payload(layout, count)?;
        let member = layout.at(table[0] as usize, table[count] as usize);
        let (sources, destinations) = table.split_at_mut(count);
        let (src, src_span) = to_steps(&member.src, sources)?;
        let (dst, dst_span) = to_steps(&member.dst, destinations)?;
        let axis = Axis { extent: count, src, dst };
        let mut this = Self {
            member,
            axis,
            has_entries: [true; 2],
            by_pointers: true,
            overlap: Overlap::None,
        };

        let apart = src_span.end <= dst_span.start || dst_span.end <= src_span.start;
        let overlaps = |(src, dst): (Operand, Operand)| {
            !src.is_apart_from(&dst)
                && Request { src, dst, ..this.member.clone() }.overlap() != Overlap::None
        };
        let sides =
            |index| (this.operand(table, index, Side::Src), this.operand(table, index, Side::Dst));
        if !apart && (0..count).map(sides).any(overlaps) {
            this.overlap = Overlap::Possible;
        }
        Ok(this)
    }

    /// `count` members like `member`, which suits and is at index 0 of both sides. The table has
    /// the indices of each side that is picked from, the source's first. The caller checks for repeats.
    pub fn indexed(
        mut member: Request,
        count: usize,
        along: [IndexedAxis; 2],
        table: &[i64],
    ) -> Result<Self> {
        check_payload(&member, count)?;
        let extents = along.map(|side| side.picked_from.unwrap_or(count as i64));
        let mut lists = table.chunks(count);
        for (side, operand) in [&mut member.src, &mut member.dst].into_iter().enumerate() {
            if let Some(indices) = along[side].picked_from.and_then(|_| lists.next()) {
                check_range(operand.name, indices, extents[side])?;
            }
            widen(operand, extents[side], along[side].stride)?;
        }
        // The stride of an axis of one step is never used, and may be anything.
        let [src, dst] =
            [0, 1].map(|side| if extents[side] > 1 { along[side].stride as isize } else { 0 });
        let (mut whole, extent) = (member.clone(), extents[1].try_into().unwrap_or(usize::MAX));
        // The member suits, so there is room.
        let _ = whole.axes.push(Axis { extent, src, dst });
        // The whole destination must be nested, whichever members are picked.
        let axes = whole.axes.iter().map(|axis| (axis.extent, axis.dst));
        check_nested("dst_strides", whole.elem_bytes, axes)?;
        let apart = member.src.is_apart_from(&member.dst)
            || (extents[0] == extents[1] && whole.overlap() == Overlap::None);
        Ok(Self {
            member,
            axis: Axis { extent: count, src, dst },
            has_entries: along.map(|side| side.picked_from.is_some()),
            by_pointers: false,
            overlap: if apart { Overlap::None } else { Overlap::Possible },
        })
    }

    pub(super) const fn payload_bytes(&self) -> usize {
        self.member.payload_bytes * self.axis.extent
    }

    /// Where a side's entries are in the table. The range is empty if it has none.
    pub(super) fn entries(&self, side: Side) -> Range<usize> {
        let [src, dst] =
            self.has_entries.map(|has_entries| if has_entries { self.axis.extent } else { 0 });
        if side == Side::Src { 0..src } else { src..src + dst }
    }

    /// The number of separate ranges that make up a side.
    pub(super) const fn operands(&self) -> usize {
        if self.by_pointers { self.axis.extent } else { 1 }
    }

    #[inline]
    pub(super) fn operand(&self, table: &[i64], index: usize, side: Side) -> Operand {
        let first = if side == Side::Src { &self.member.src } else { &self.member.dst };
        let entry = if self.by_pointers { table[self.entries(side).start + index] } else { 0 };
        first.moved((entry as isize).wrapping_mul(self.axis.stride(side)))
    }

    /// The bytes that one side of a member of a batch by pointers touches.
    pub(super) fn footprint(&self, table: &[i64], index: usize, side: Side) -> Footprint {
        let axes = self.member.axes.iter().map(|axis| (axis.extent, axis.stride(side)));
        let origin = self.operand(table, index, side).start.addr();
        Footprint::new(origin, axes.chain([(self.member.elem_bytes, 1)]))
    }

    pub(super) fn grid(&self, lead: Side) -> IndexedGrid {
        IndexedGrid::new(&self.member, self.axis, self.by_pointers, lead)
    }
}

impl fmt::Display for Uniform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = if self.by_pointers { "pointers" } else { "indices" };
        write!(f, "{} x{} by {by}", self.member, self.axis.extent)
    }
}

fn check_payload(member: &Request, count: usize) -> Result<()> {
    match member.payload_bytes.checked_mul(count).map(isize::try_from) {
        Some(Ok(_)) => Ok(()),
        _ => Err(
            error!(InvalidSize, "the payload is {count} x {} bytes", member.payload_bytes; TOO_LARGE),
        ),
    }
}

/// Converts addresses to numbers of steps from `first`. Returns the step and the range that holds
/// all the members. The step is as large as their alignment allows, since it limits a kernel's word size.
fn to_steps(first: &Operand, addresses: &mut [i64]) -> Result<(isize, Range<usize>)> {
    let (name, origin) = (first.name, first.start.addr());
    let (before, after) =
        (origin.wrapping_sub(first.span.start), first.span.end.wrapping_sub(origin));
    let (mut bits, mut least, mut most) = (crate::kernel::CHUNK_BYTES, origin, origin);
    for (index, address) in addresses.iter().map(|&address| address as usize).enumerate() {
        ensure!(address != 0, else InvalidPointer,
            "{name}[{index}] is null"; "every member needs an address");
        ensure!(address >= before && address.checked_add(after).is_some(), else InvalidPointer,
            "{name}[{index}] is {address:#x}"; "an array cannot wrap around the address space");
        (bits, least, most) =
            (bits | address.wrapping_sub(origin), least.min(address), most.max(address));
    }
    let shift = bits.trailing_zeros();
    for address in addresses {
        *address = ((*address as usize).wrapping_sub(origin) as isize >> shift) as i64;
    }
    Ok((1 << shift, least - before..most + after))
}

fn check_range(name: &str, indices: &[i64], extent: i64) -> Result<()> {
    // Any index out of range sets the sign bit, so the loop needs no branch.
    let last = extent.max(0) - 1;
    if indices.iter().fold(0, |bits, &index| bits | index | last.wrapping_sub(index)) >= 0 {
        return Ok(());
    }
    let place = indices.iter().take_while(|index| (0..extent).contains(index)).count();
    Err(
        error!(InvalidValue, "{name}_indices[{place}] is {} for an extent of {extent}", indices[place];
        "an index counts from 0, and is below its side's extent"),
    )
}

/// Extends the span of the member at index 0 to the whole side.
fn widen(operand: &mut Operand, extent: i64, stride: i64) -> Result<()> {
    let Operand { name, start, span } = operand;
    let reach = stride.checked_mul(extent - 1).and_then(|reach| isize::try_from(reach).ok());
    let fits = |reach: &isize| isize::try_from(reach.unsigned_abs() + span.len()).is_ok();
    let Some(reach) = reach.filter(fits) else {
        return Err(
            error!(InvalidSize, "{name} has {extent} members at a stride of {stride}"; TOO_LARGE),
        );
    };
    let bound = if reach < 0 { &mut span.start } else { &mut span.end };
    *bound = bound.checked_add_signed(reach).ok_or_else(|| {
        error!(InvalidPointer, "{name} is {:p} and reaches {reach} bytes", *start;
            "an array cannot wrap around the address space")
    })?;
    Ok(())
}
