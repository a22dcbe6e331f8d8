//! Block-cyclic distributions: their indices, and each device's share as strided transfers.

use core::ops::Range;

use super::Stored;
use crate::layout::Side;
use crate::validate::{NEGATIVE, TOO_LARGE, at_least, check_element, check_leading};
use crate::{Request, Result, ensure};

/// Distributes the indices of one dimension in blocks, round-robin over the devices from device 0.
///
/// ```
/// let columns = wharf_core::matrix::Cyclic::new(10, 3)?;
/// assert_eq!((columns.owner(47), columns.local(47)), (1, 17));
/// assert_eq!(columns.global(1, 17), Some(47));
/// assert_eq!([0, 1, 2].map(|device| columns.count(device, 75)), [30, 25, 20]);
/// # Ok::<(), wharf_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cyclic {
    block: usize,
    devices: usize,
}

impl Cyclic {
    /// A dimension that is not divided.
    pub const WHOLE: Self = Self { block: usize::MAX, devices: 1 };

    /// Blocks of `block` indices over this many devices. Both must be above 0.
    pub fn new(block: usize, devices: usize) -> Result<Self> {
        ensure!(block > 0 && devices > 0, else InvalidSize,
            "the block is {block}, on {devices} devices"; "both must be above 0");
        Ok(Self { block, devices })
    }

    /// The device that holds a global index.
    pub const fn owner(self, global: usize) -> usize {
        global / self.block % self.devices
    }

    /// The local index of a global index, on the device that holds it.
    pub const fn local(self, global: usize) -> usize {
        self.count(self.owner(global), global)
    }

    /// The global index of a device's local index, or `None` for an unknown device or an overflow.
    pub fn global(self, device: usize, local: usize) -> Option<usize> {
        let block = (local / self.block).checked_mul(self.devices)?.checked_add(device)?;
        block
            .checked_mul(self.block)?
            .checked_add(local % self.block)
            .filter(|_| device < self.devices)
    }

    /// How many of the first `n` global indices a device holds.
    pub const fn count(self, device: usize, n: usize) -> usize {
        if device >= self.devices {
            return 0;
        }
        let (blocks, last) = (n / self.block, self.owner(n));
        let whole = blocks / self.devices + (device < last) as usize;
        whole * self.block + if device == last { n % self.block } else { 0 }
    }

    /// A device's local indices for its part of a range of global ones.
    pub const fn local_range(self, device: usize, global: Range<usize>) -> Range<usize> {
        self.count(device, global.start)..self.count(device, global.end)
    }

    /// A device's part of `n` indices: its whole blocks, and then any partial block.
    fn runs(self, device: usize, n: usize) -> impl Iterator<Item = Run> + Clone {
        let count = self.count(device, n);
        let (blocks, rest) = (count / self.block, count % self.block);
        let runs = [(0, self.block, blocks), (count - rest, rest, 1)].into_iter();
        runs.filter(|&(_, block, blocks)| block > 0 && blocks > 0).filter_map(
            move |(local, block, blocks)| {
                let starts = [self.global(device, local)?, local].map(|index| index as i64);
                // The period is within `n` if there is a second block, and else is not used.
                let period = block.wrapping_mul(self.devices) as i64;
                Some(Run { starts, block: block as i64, blocks: blocks as i64, period })
            },
        )
    }
}

/// A series of equal blocks, with its global and local start, and the global distance between blocks.
#[derive(Clone, Copy)]
struct Run {
    starts: [i64; 2],
    block: i64,
    blocks: i64,
    period: i64,
}

/// One device's share. It is empty by default.
#[derive(Clone, Debug, Default)]
pub struct Share {
    /// The transfers that move it: its whole blocks, and the partial blocks at two edges.
    pub parts: heapless::Vec<Request, 4>,
    /// An upload of the whole local matrix, which is checked against its allocation but never run.
    /// Checking only the parts would miss one that lies wholly in the next allocation.
    pub extent: Option<Request>,
}

/// How a matrix is distributed over a grid of devices. Each holds its share as one matrix.
///
/// The device in row `p` and column `q` of a grid with `P` rows has the number `p + q P`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Distribution {
    /// How the matrix's rows are distributed over the grid's rows.
    pub rows: Cyclic,
    /// How its columns are distributed over the grid's columns.
    pub cols: Cyclic,
}

impl Distribution {
    /// Whole columns, in blocks of this width.
    pub fn by_columns(block: usize, devices: usize) -> Result<Self> {
        Ok(Self { rows: Cyclic::WHOLE, cols: Cyclic::new(block, devices)? })
    }

    /// Whole rows, in blocks of this height.
    pub fn by_rows(block: usize, devices: usize) -> Result<Self> {
        Ok(Self { rows: Cyclic::new(block, devices)?, cols: Cyclic::WHOLE })
    }

    /// The number of devices in the grid.
    pub const fn devices(self) -> usize {
        self.rows.devices.saturating_mul(self.cols.devices)
    }

    /// The device that holds element (`row`, `col`).
    pub const fn owner(self, row: usize, col: usize) -> usize {
        self.cols.owner(col).saturating_mul(self.rows.devices).saturating_add(self.rows.owner(row))
    }

    /// The rows and columns of a device's share of a matrix of this size.
    pub const fn local_shape(self, device: usize, rows: usize, cols: usize) -> [usize; 2] {
        let (p, q) = self.place(device);
        [self.rows.count(p, rows), self.cols.count(q, cols)]
    }

    const fn place(self, device: usize) -> (usize, usize) {
        (device % self.rows.devices, device / self.rows.devices)
    }

    /// Checks the arguments for one device's share, and returns the transfers that move it. The
    /// whole matrix is on the side `whole_side`. An empty share needs no valid arrays.
    #[doc(hidden)]
    pub fn share(
        self,
        device: usize,
        (rows, cols): (i64, i64),
        elem_bytes: i64,
        whole_side: Side,
        sides @ [whole, local]: [Stored; 2],
    ) -> Result<Share> {
        let mut share = Share::default();
        at_least("rows", rows, 0, NEGATIVE)?;
        at_least("cols", cols, 0, NEGATIVE)?;
        check_element(elem_bytes)?;
        ensure!(rows.min(cols) == 0 || isize::try_from(rows.max(cols)).is_ok(), else InvalidSize,
            "the matrix is {rows} x {cols}"; TOO_LARGE);
        let shape = self.local_shape(device, rows as usize, cols as usize).map(|n| n as i64);
        if shape.contains(&0) {
            return Ok(share);
        }
        check_leading(whole.names[1], whole.ld, rows)?;
        check_leading(local.names[1], local.ld, shape[0])?;
        // Once both matrices are valid as wholes, no offset within them overflows.
        for (side, [rows, cols]) in [(whole, [rows, cols]), (local, shape)] {
            let axes = [(rows, [1; 2]), (cols, [side.ld; 2])];
            Request::in_elements(elem_bytes, &axes, [(side.names[0], side.start); 2])?;
        }

        let axes = [(shape[0], [0, 1]), (shape[1], [0, local.ld])];
        let operands = sides.map(|side| (side.names[0], side.start));
        share.extent = Some(Request::in_elements(elem_bytes, &axes, operands)?);

        let order = if whole_side == Side::Src { [0, 1] } else { [1, 0] };
        let (p, q) = self.place(device);
        for across in self.cols.runs(q, cols as usize) {
            for down in self.rows.runs(p, rows as usize) {
                let periods = [across.period, across.block];
                let axes = [
                    (down.block, [1, 1]),
                    (down.blocks, [down.period, down.block]),
                    (across.block, [whole.ld, local.ld]),
                    (across.blocks, [0, 1].map(|side| periods[side].wrapping_mul(sides[side].ld))),
                ];
                let operands = order.map(|side| {
                    let Stored { names: [name, _], start, ld } = sides[side];
                    let offset = (down.starts[side] + across.starts[side] * ld) * elem_bytes;
                    (name, start.wrapping_add(offset as usize))
                });
                let axes = axes.map(|(extent, strides)| (extent, order.map(|side| strides[side])));
                // Each dimension has two runs at most.
                let _ = share.parts.push(Request::in_elements(elem_bytes, &axes, operands)?);
            }
        }
        Ok(share)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_helpers_agree_with_dealing_the_indices_out() -> Result<()> {
        for (block, devices) in [(1, 1), (1, 4), (3, 2), (7, 3), (usize::MAX, 2)] {
            let (cyclic, mut held) = (Cyclic::new(block, devices)?, vec![0; devices]);
            let owners =
                (0..devices).cycle().flat_map(|device| core::iter::repeat_n(device, block));
            for (global, owner) in owners.take(100).enumerate() {
                assert!((0..devices).all(|device| cyclic.count(device, global) == held[device]));
                assert_eq!((cyclic.owner(global), cyclic.local(global)), (owner, held[owner]));
                assert_eq!(cyclic.global(owner, held[owner]), Some(global));
                held[owner] += 1;
            }
            assert_eq!((cyclic.count(devices, 100), cyclic.global(devices, 0)), (0, None));
        }
        Ok(())
    }
}
