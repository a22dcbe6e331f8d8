//! The layouts that the conditions move.

use serde::{Deserialize, Serialize};

use crate::cases::Case;
use crate::layout::Layout;

/// A matrix of bytes. A contiguous run has one column.
#[derive(Clone, Copy, Debug)]
pub(super) struct Columns {
    pub(super) name: &'static str,
    pub(super) sizes: Sizes,
}

/// The number of columns, and the bytes in each and between their starts.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(super) struct Sizes {
    count: i64,
    width: i64,
    host_pitch: i64,
    device_pitch: i64,
}

pub(super) const B8: Columns = contiguous("8B", 8);
pub(super) const K4: Columns = contiguous("4K", 4 << 10);
pub(super) const K32: Columns = contiguous("32K", 32 << 10);
pub(super) const K256: Columns = contiguous("256K", 256 << 10);
pub(super) const M1: Columns = contiguous("1M", 1 << 20);
pub(super) const M4: Columns = contiguous("4M", 4 << 20);
pub(super) const M16: Columns = contiguous("16M", 16 << 20);
pub(super) const M128: Columns = contiguous("128M", 128 << 20);
/// A part of a larger host matrix, which is dense on the device.
pub(super) const PANEL: Columns = pitched("panel_2M", 256, 8192, [32800, 8192]);
/// A matrix that is padded on both sides.
pub(super) const MATRIX: Columns = pitched("matrix_32M", 2048, 16384, [20000, 16640]);
/// Every other double on the device, which the copy engines move slowly.
pub(super) const SPACED: Columns = pitched("device_inc2_8M", 1 << 20, 8, [8, 16]);

const fn contiguous(name: &'static str, bytes: i64) -> Columns {
    pitched(name, 1, bytes, [bytes; 2])
}

const fn pitched(name: &'static str, count: i64, width: i64, pitches: [i64; 2]) -> Columns {
    let [host_pitch, device_pitch] = pitches;
    Columns { name, sizes: Sizes { count, width, host_pitch, device_pitch } }
}

impl Sizes {
    /// The layout, as a vector in which each element is a column.
    pub(super) fn case(self) -> Case {
        let Self { count, width, host_pitch, device_pitch } = self;
        let layout = Layout::new(width, &[count], Some(&[host_pitch]), Some(&[device_pitch]));
        Case::unnamed(layout.expect("no pitch is less than its width"))
    }
}
