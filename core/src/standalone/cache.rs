//! Rounds ranges of addresses to cache lines. Every `line_bytes` here is a power of two.
//!
//! A device that is not coherent may write only lines that the transfer owns whole. If other code
//! wrote to such a line meanwhile, either its write or the device's would be lost.

use core::ops::Range;

/// The lines that hold any of these addresses.
pub(super) fn lines_around(addresses: &Range<usize>, line_bytes: usize) -> Range<usize> {
    addresses.start & !(line_bytes - 1)..round_up(addresses.end, line_bytes)
}

/// The lines that hold only these addresses. There may be none.
pub(super) fn lines_within(addresses: &Range<usize>, line_bytes: usize) -> Range<usize> {
    round_up(addresses.start, line_bytes)..addresses.end & !(line_bytes - 1)
}

/// Whether every line that holds a part of `span` lies within `owned`.
pub(super) fn owns_lines(owned: &Range<usize>, span: &Range<usize>, line_bytes: usize) -> bool {
    let lines = lines_within(owned, line_bytes);
    lines.start <= span.start && span.end <= lines.end
}

/// Saturates in the last line of the address space.
fn round_up(address: usize, line_bytes: usize) -> usize {
    address.checked_add(line_bytes - 1).map_or(usize::MAX, |above| above & !(line_bytes - 1))
}
