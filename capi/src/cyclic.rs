//! Block-cyclic transfers, and their index helpers.

use cty::c_void;
use wharf::matrix::{Cyclic, DeviceGrid, Distribution};
use wharf::{Result, raw};
use wharf_core::layout::Side;
use wharf_core::matrix::Stored;
use wharf_core::sides::Direction;
use wharf_core::{ensure, error};

use crate::arguments::{checked_slice, non_negative, required};
use crate::conversion::stored;
use crate::entry::{Call, entry_points};
use crate::handles::wharf_queue_t;
use crate::session::Session;
use crate::status::{guard, wharf_status};

fn cyclic_of(block: i64, devices: i32) -> Result<Cyclic> {
    Cyclic::new(
        non_negative("a block", block)?,
        non_negative("a count of devices", devices.into())?,
    )
}

/// # Safety
///
/// As for `wharf_set_cyclic`.
unsafe fn transfer(
    Call { direction, mode }: Call,
    size @ (rows, cols): (i64, i64),
    elem_bytes: i64,
    (blocks, grid): ([i64; 2], [i32; 2]),
    whole: Stored,
    (locals, ldl): (*const *const u8, *const i64),
    queues: *const wharf_queue_t,
) -> Result<()> {
    if rows == 0 || cols == 0 {
        return Ok(());
    }
    let [rows, cols] = [0, 1].map(|axis| cyclic_of(blocks[axis], grid[axis]));
    let distribution = Distribution { rows: rows?, cols: cols? };
    let count = distribution.devices();
    // SAFETY: the caller vouches for an entry for each device, in each array.
    let (locals, ldl, queues) = unsafe {
        (
            checked_slice("local", locals, count)?,
            checked_slice("ldl", ldl, count)?,
            checked_slice("queues", queues, count)?,
        )
    };
    let side = if direction == Direction::Set { Side::Src } else { Side::Dst };
    let shares = locals.iter().zip(ldl).enumerate().map(|(device, (&start, &ld))| {
        let local = Stored { names: ["an entry of local", "an entry of ldl"], start, ld };
        distribution.share(device, size, elem_bytes, side, [whole, local])
    });
    let shares = raw::try_collect(shares)?;

    let session = Session::get()?;
    let queues = queues.iter().map(|&queue| session.queue(queue));
    let grid = DeviceGrid::new(distribution, &raw::try_collect(queues)?)?;
    // SAFETY: the caller vouches for the matrices.
    unsafe { grid.transfer(direction, &shares, mode) }
}

entry_points! {
    " Distributes the matrix `a` in blocks over a grid of devices, which work at the same time.
 Device `p + q * grid_rows` has the queue, the local matrix and the leading dimension at that
 index. A grid of one row distributes whole columns, and one of one column whole rows.",
    safety: " The three arrays have an entry for each device during the call. The matrices are as
 for `wharf_set_vector`, but the local one of a device that gets nothing may be null.",
    (rows: i64, cols: i64, elem_bytes: i64, block_rows: i64, block_cols: i64, grid_rows: i32,
     grid_cols: i32, a: *const c_void, lda: i64, local: *const *mut c_void, ldl: *const i64,
     queues: *const wharf_queue_t)
        => |call| {
        let layout = ([block_rows, block_cols], [grid_rows, grid_cols]);
        transfer(call, (rows, cols), elem_bytes, layout, stored!(a, lda), (local.cast(), ldl), queues)
    };
    Set: wharf_set_cyclic, wharf_set_cyclic_async;
}

entry_points! {
    " Collects the matrix `a` from the local matrices of `wharf_set_cyclic`.",
    safety: " As for `wharf_set_cyclic`.",
    (rows: i64, cols: i64, elem_bytes: i64, block_rows: i64, block_cols: i64, grid_rows: i32,
     grid_cols: i32, local: *const *const c_void, ldl: *const i64, a: *mut c_void, lda: i64,
     queues: *const wharf_queue_t)
        => |call| {
        let layout = ([block_rows, block_cols], [grid_rows, grid_cols]);
        transfer(call, (rows, cols), elem_bytes, layout, stored!(a, lda), (local.cast(), ldl), queues)
    };
    Get: wharf_get_cyclic, wharf_get_cyclic_async;
}

/// Checks that `device` is one of a dimension's devices.
fn checked_device(block: i64, devices: i32, device: i32) -> Result<(Cyclic, usize)> {
    let cyclic = cyclic_of(block, devices)?;
    ensure!((0..devices).contains(&device), else InvalidValue,
        "device is {device}, of {devices}"; "they count from 0");
    Ok((cyclic, device as usize))
}

/// Gives the device that holds a global row or column, and its local index there, when blocks are
/// distributed over `devices` in turn. Like the other index helpers, it counts from 0 and needs no
/// `wharf_init`.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_cyclic_local(
    block: i64,
    devices: i32,
    global: i64,
    device: Option<&mut i32>,
    local: Option<&mut i64>,
) -> wharf_status {
    guard("wharf_cyclic_local", || {
        let (cyclic, global) = (cyclic_of(block, devices)?, non_negative("global", global)?);
        let (device, local) = (required("device", device)?, required("local", local)?);
        (*device, *local) = (cyclic.owner(global) as i32, cyclic.local(global) as i64);
        Ok(())
    })
}

/// The global index of one of a device's rows or columns.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_cyclic_global(
    block: i64,
    devices: i32,
    device: i32,
    local: i64,
    global: Option<&mut i64>,
) -> wharf_status {
    guard("wharf_cyclic_global", || {
        let (cyclic, device) = checked_device(block, devices, device)?;
        let index =
            cyclic.global(device, non_negative("local", local)?).and_then(|i| i.try_into().ok());
        let index = index
            .ok_or_else(|| error!(InvalidSize, "local is {local}"; "its global index overflows"))?;
        required("global", global).map(|global| *global = index)
    })
}

/// How many of the first `n` rows or columns a device holds. Its part of the global range from `i`
/// to `j` runs from the count for `i` to the count for `j`.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_cyclic_count(
    block: i64,
    devices: i32,
    device: i32,
    n: i64,
    count: Option<&mut i64>,
) -> wharf_status {
    guard("wharf_cyclic_count", || {
        let ((cyclic, device), n) =
            (checked_device(block, devices, device)?, non_negative("n", n)?);
        required("count", count).map(|count| *count = cyclic.count(device, n) as i64)
    })
}
