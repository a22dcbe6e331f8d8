//! Many members in one call: batches of matrices, index lists, and lists of unrelated transfers.

use std::sync::Arc;

use cty::c_void;
use wharf::raw::{Members, RawBatch};
use wharf::{Error, Indices, MAX_RANK, Result};
use wharf_core::batch::IndexedAxis;
use wharf_core::{Request, ensure, error};

use crate::arguments::{checked_slice, non_negative};
use crate::entry::entry_points;
use crate::handles::{wharf_list_t, wharf_queue_t};
use crate::session::{Session, query, with_session};
use crate::status::wharf_status;

/// The indices of one side of an indexed transfer. They are in host memory, and count from 0.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct wharf_indices {
    /// As many signed integers as the shape has along the indexed axis.
    pub entries: *const c_void,
    /// The size of each: 4 or 8.
    pub entry_bytes: i64,
    /// The side's own extent along that axis. Every index must be less than this.
    pub extent: i64,
}

/// One member of a list: the arguments of `wharf_copy_strided`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct wharf_transfer {
    /// How many entries of the three arrays are used, from 0 to 8.
    pub rank: i32,
    /// The extents.
    pub shape: [i64; 8],
    /// The size of an element.
    pub elem_bytes: i64,
    /// The source's element (0, ..., 0).
    pub src: *const c_void,
    /// Its strides, in bytes.
    pub src_strides: [i64; 8],
    /// The destination's element (0, ..., 0).
    pub dst: *mut c_void,
    /// Its strides, in bytes.
    pub dst_strides: [i64; 8],
}

/// # Safety
///
/// Each array is null, or has `count` entries.
unsafe fn pointer_batch(
    (rows, cols, count): (i64, i64, i64),
    elem_bytes: i64,
    (a, lda): (*const *const c_void, i64),
    (b, ldb): (*const *mut c_void, i64),
) -> Result<Option<RawBatch>> {
    let member = |a, b| Request::matrix((rows, cols), elem_bytes, a, lda, b, ldb);
    // The contract checks sizes before pointers, so this checks a member with dummy pointers.
    let anywhere = std::ptr::dangling_mut();
    let Some(layout) = (count != 0).then(|| member(anywhere, anywhere)).transpose()?.flatten()
    else {
        return Ok(None);
    };
    let count = non_negative("count", count)?;
    // SAFETY: the caller vouches for both arrays.
    let (a, b) = unsafe { (checked_slice("a", a, count)?, checked_slice("b", b, count)?) };
    let (sources, destinations) =
        (a.iter().map(|a| a.expose_provenance()), b.iter().map(|b| b.expose_provenance()));
    RawBatch::pointers(&layout, sources, destinations).map(Some)
}

impl wharf_indices {
    /// # Safety
    ///
    /// The entries are null, or as the struct describes them, and `count` in number.
    unsafe fn read<'a>(&self, name: &str, count: usize) -> Result<Indices<'a>> {
        non_negative("the indices' extent", self.extent)?;
        // SAFETY: the caller's contract is the same.
        unsafe {
            match self.entry_bytes {
                4 => checked_slice(name, self.entries.cast::<i32>(), count).map(Indices::from),
                8 => checked_slice(name, self.entries.cast::<i64>(), count).map(Indices::from),
                other => Err(
                    error!(InvalidSize, "{name} has entries of {other} bytes"; "an index has 4 or 8"),
                ),
            }
        }
    }
}

/// # Safety
///
/// As for [`Request::strided_raw`], and as [`wharf_indices`] says.
unsafe fn indexed_batch(
    (rank, shape, axis): (i32, *const i64, i32),
    elem_bytes: i64,
    (src, dst): (*const u8, *mut u8),
    strides: [*const i64; 2],
    indices: [Option<&wharf_indices>; 2],
) -> Result<Option<RawBatch>> {
    let ranks = 1..=MAX_RANK as i32;
    ensure!(ranks.contains(&rank), else InvalidSize,
        "rank is {rank}"; "an indexed transfer has a rank from 1 to 8");
    let mut one = [0; MAX_RANK];
    // SAFETY: the caller vouches for the shape.
    one[..rank as usize].copy_from_slice(unsafe { checked_slice("shape", shape, rank as usize) }?);
    let Some(axis) = usize::try_from(axis).ok().filter(|&axis| axis < rank as usize) else {
        return Err(error!(InvalidValue, "axis is {axis} and rank is {rank}"; "axes count from 0"));
    };
    let count = one[axis];
    one[axis] = count.min(1);
    // SAFETY: the shape is a copy of the caller's, who vouches for the strides.
    let member =
        unsafe { Request::strided_raw(rank, one.as_ptr(), elem_bytes, src, dst, strides) }?;
    let Some(member) = member else { return Ok(None) };

    let count = non_negative("the indexed extent", count)?;
    // SAFETY: the strides are not null, or the member would have been refused. The caller vouches
    // for them and for the indices.
    let (along, lists) = unsafe {
        let along = |side: usize| IndexedAxis {
            stride: *strides[side].add(axis),
            picked_from: indices[side].map(|list| list.extent),
        };
        let list = |side: usize, name| indices[side].map(|list| list.read(name, count)).transpose();
        ([along(0), along(1)], [list(0, "src_indices")?, list(1, "dst_indices")?])
    };
    RawBatch::indexed(member, count, along, lists).map(Some)
}

/// # Safety
///
/// The array is null, or has `count` entries.
unsafe fn members(count: i64, transfers: *const wharf_transfer) -> Result<Members> {
    let mut members = Members::default();
    // SAFETY: the caller's contract is the same.
    let transfers =
        unsafe { checked_slice("transfers", transfers, non_negative("count", count)?) }?;
    for (index, t) in transfers.iter().enumerate() {
        let strides = [t.src_strides.as_ptr(), t.dst_strides.as_ptr()];
        let (shape, src, dst) = (t.shape.as_ptr(), t.src.cast(), t.dst.cast());
        // SAFETY: the three arrays are long enough for any rank.
        let request =
            unsafe { Request::strided_raw(t.rank, shape, t.elem_bytes, src, dst, strides) };
        let named = |error: Error| error.within(format_args!("transfers[{index}]"));
        request.map_err(named)?.map_or(Ok(()), |request| members.push(request))?;
    }
    Ok(members)
}

entry_points! {
    " Copies `count` column-major matrices from `a[i]` to `b[i]`, in any order. Both arrays of
 pointers are in host memory, and are read during the call.",
    safety: " Each matrix is as for `wharf_copy_matrix`. No `b[i]` overlaps another member.",
    (rows: i64, cols: i64, elem_bytes: i64, a: *const *const c_void, lda: i64,
     b: *const *mut c_void, ldb: i64, count: i64, queue: wharf_queue_t)
        => |call| {
        let batch = pointer_batch((rows, cols, count), elem_bytes, (a, lda), (b, ldb))?;
        call.submit((&batch).into(), queue)
    };
    Set: wharf_set_matrix_batched, wharf_set_matrix_batched_async;
    Get: wharf_get_matrix_batched, wharf_get_matrix_batched_async;
    Copy: wharf_copy_matrix_batched, wharf_copy_matrix_batched_async;
}

entry_points! {
    " Copies `count` column-major matrices from `a` to `b`, each a signed stride after the one before.
 The strides count elements. That of `a` may be 0, or smaller than a matrix.",
    safety: " As for `wharf_copy_matrix`.",
    (rows: i64, cols: i64, elem_bytes: i64, a: *const c_void, lda: i64, stride_a: i64,
     b: *mut c_void, ldb: i64, stride_b: i64, count: i64, queue: wharf_queue_t)
        => |call| {
        let (size, from, to) = ((rows, cols, count), (lda, stride_a), (ldb, stride_b));
        let request = Request::matrices(size, elem_bytes, a.cast(), from, b.cast(), to)?;
        call.submit((&request).into(), queue)
    };
    Set: wharf_set_matrix_strided_batched, wharf_set_matrix_strided_batched_async;
    Get: wharf_get_matrix_strided_batched, wharf_get_matrix_strided_batched_async;
    Copy: wharf_copy_matrix_strided_batched, wharf_copy_matrix_strided_batched_async;
}

entry_points! {
    " As `wharf_copy_strided`, but along `axis` a side takes the positions that its indices give,
 or those from 0 on if they are null. They are checked and copied during the call. One that
 is out of range, or repeated in `dst_indices`, gives `WHARF_INVALID_VALUE`.",
    safety: " As for `wharf_copy_strided`, of the positions that are taken.",
    (rank: i32, shape: *const i64, elem_bytes: i64, axis: i32, src: *const c_void,
     src_strides: *const i64, src_indices: Option<&wharf_indices>, dst: *mut c_void,
     dst_strides: *const i64, dst_indices: Option<&wharf_indices>, queue: wharf_queue_t)
        => |call| {
        let (starts, strides) = ((src.cast(), dst.cast()), [src_strides, dst_strides]);
        let indices = [src_indices, dst_indices];
        let batch = indexed_batch((rank, shape, axis), elem_bytes, starts, strides, indices)?;
        call.submit((&batch).into(), queue)
    };
    Set: wharf_set_indexed, wharf_set_indexed_async;
    Get: wharf_get_indexed, wharf_get_indexed_async;
    Copy: wharf_copy_indexed, wharf_copy_indexed_async;
}

entry_points! {
    " Runs `count` unrelated transfers as one, in any order. The array is read during the call.",
    safety: " Each is as for `wharf_copy_strided`. No destination overlaps another member.",
    (count: i64, transfers: *const wharf_transfer, queue: wharf_queue_t)
        => |call| call.submit((&members(count, transfers)?.batch()?).into(), queue);
    Set: wharf_set_list, wharf_set_list_async;
    Get: wharf_get_list, wharf_get_list_async;
    Copy: wharf_copy_list, wharf_copy_list_async;
}

/// Prepares a list for the device of `queue`, to be run many times. A copy within that device then
/// takes one launch. A destination that overlaps another member gives `WHARF_INVALID_VALUE`.
///
/// # Safety
///
/// The array has `count` entries during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_list_create(
    count: i64,
    transfers: *const wharf_transfer,
    queue: wharf_queue_t,
    list: Option<&mut wharf_list_t>,
) -> wharf_status {
    query("wharf_list_create", ("list", list), |session| {
        // SAFETY: the caller vouches for the array.
        let (mut batch, queue) =
            (unsafe { members(count, transfers) }?.batch()?, session.queue(queue)?);
        // Check the memory first: only its allocation limits a member's size, and so the time that
        // the overlap check takes.
        batch.check_memory(&queue)?;
        batch.check_disjoint()?;
        batch.prepare(&queue)?;
        session.lists.insert(&Arc::new(batch))
    })
}

entry_points! {
    " Copies a prepared list's members, on any queue of its device.",
    safety: " Each member is as for `wharf_copy_strided`, and in the same memory as when it was prepared.",
    (list: wharf_list_t, queue: wharf_queue_t)
        => |call| {
        let session = Session::get()?;
        let (list, queue) = (session.lists.get(list)?, session.queue(queue)?);
        queue.transfer(call.direction, &*list, call.mode)
    };
    Copy: wharf_list_run, wharf_list_run_async;
}

/// Releases a prepared list. Like freeing memory, it waits for Wharf's transfers in flight.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_list_release(list: wharf_list_t) -> wharf_status {
    with_session("wharf_list_release", |session| session.lists.release(list).map(drop))
}
