//! Sparse matrices, and the types of their values.

use std::ptr;

use cty::c_void;
use wharf::Result;
use wharf::raw::lock;
use wharf_core::{ensure, error};
use wharf_gateway::raw::{self, Matrix, Values};
use wharf_gateway::{Format, Index, Type};

use super::constant::constant;
use super::state::{State, wharf_sparse_t};
use crate::arguments::{checked_slice, non_negative};
use crate::session::{query, with_session};
use crate::status::wharf_status;

/// A type of values: `bool`, whose byte is 0 or 1.
pub const WHARF_TYPE_BOOL: i32 = 0;
/// `int8_t`.
pub const WHARF_TYPE_INT8: i32 = 1;
/// `int16_t`.
pub const WHARF_TYPE_INT16: i32 = 2;
/// `int32_t`.
pub const WHARF_TYPE_INT32: i32 = 3;
/// `int64_t`.
pub const WHARF_TYPE_INT64: i32 = 4;
/// `uint8_t`.
pub const WHARF_TYPE_UINT8: i32 = 5;
/// `uint16_t`.
pub const WHARF_TYPE_UINT16: i32 = 6;
/// `uint32_t`.
pub const WHARF_TYPE_UINT32: i32 = 7;
/// `uint64_t`.
pub const WHARF_TYPE_UINT64: i32 = 8;
/// `float`.
pub const WHARF_TYPE_FLOAT: i32 = 9;
/// `double`.
pub const WHARF_TYPE_DOUBLE: i32 = 10;
/// Any other type that needs at most 16 bytes of alignment. It takes the caller's operators.
pub const WHARF_TYPE_USER: i32 = 11;

/// A format, CSC: there is an offset for each column, and the indices are of rows.
pub const WHARF_BY_COLUMN: i32 = 0;
/// A format, CSR: there is an offset for each row, and the indices are of columns.
pub const WHARF_BY_ROW: i32 = 1;

/// There is a value for each entry.
pub const WHARF_VALUES_EACH: i32 = 0;
/// There is one value for all entries.
pub const WHARF_VALUES_SHARED: i32 = 1;
/// There are no values. With a built-in type, each entry reads as 1.
pub const WHARF_VALUES_NONE: i32 = 2;

/// The description of a sparse matrix. Its arrays are aligned, and in host memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct wharf_sparse_parts {
    /// `WHARF_BY_COLUMN` or `WHARF_BY_ROW`.
    pub format: i32,
    /// The size of an offset or an index: 4 or 8.
    pub index_bytes: i32,
    /// One of `WHARF_TYPE_*`.
    pub value_type: i32,
    /// One of `WHARF_VALUES_*`.
    pub storage: i32,
    /// The size of a value, which is read only for `WHARF_TYPE_USER`.
    pub elem_bytes: i64,
    /// The number of rows.
    pub rows: i64,
    /// The number of columns.
    pub cols: i64,
    /// The number of entries.
    pub entries: i64,
    /// The start of each column (or row), followed by `entries`. They start at 0 and never
    /// decrease.
    pub offsets: *const c_void,
    /// Each entry's row (or column), from 0. They strictly increase within a column (or row).
    pub indices: *const c_void,
    /// As many values as `storage` says. An empty array may be null.
    pub values: *const c_void,
}

/// The types in the order of their constants.
const fn types(user_bytes: usize) -> [Type; 12] {
    use Type::*;
    [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, User(user_bytes)]
}

fn type_of(value_type: i32, user_bytes: usize) -> Result<Type> {
    constant("value_type", value_type, &types(user_bytes), "it must be one of WHARF_TYPE_*")
}

/// # Safety
///
/// As for `wharf_sparse_create`.
unsafe fn borrow<I: Index>(state: &State, parts: &wharf_sparse_parts) -> Result<Matrix<'static>> {
    let formats = [Format::ByColumn, Format::ByRow];
    let format =
        constant("format", parts.format, &formats, "it must be WHARF_BY_COLUMN or WHARF_BY_ROW")?;
    let is_user = parts.value_type == WHARF_TYPE_USER;
    let value_type = type_of(
        parts.value_type,
        if is_user { non_negative("elem_bytes", parts.elem_bytes)? } else { 0 },
    )?;
    let (shape, len) = (
        (non_negative("rows", parts.rows)?, non_negative("cols", parts.cols)?),
        non_negative("entries", parts.entries)?,
    );
    let lines = if format == Format::ByColumn { shape.1 } else { shape.0 };
    let array = |name, start: *const c_void, count| {
        ensure!(start.cast::<I>().is_aligned(), else InvalidPointer,
            "{name} is {start:p}"; "it must be aligned for its type");
        // SAFETY: the array is aligned, and the caller vouches for its length and its life.
        unsafe { checked_slice(name, start.cast::<I>(), count) }
    };
    let (offsets, indices) = (
        array("offsets", parts.offsets, lines.saturating_add(1))?,
        array("indices", parts.indices, len)?,
    );
    // SAFETY: the caller vouches for the values that `storage` asks for.
    let bytes = |count: usize| unsafe {
        checked_slice("values", parts.values.cast(), count.saturating_mul(value_type.bytes()))
    };
    let values = match parts.storage {
        WHARF_VALUES_EACH => Values::Each(bytes(len)?),
        WHARF_VALUES_SHARED => Values::Shared(bytes(1)?),
        WHARF_VALUES_NONE => Values::None,
        other => {
            return Err(
                error!(InvalidValue, "storage is {other}"; "it must be one of WHARF_VALUES_*"),
            );
        }
    };
    state.run(|_| Matrix::new(format, shape, offsets, indices, value_type, values))
}

/// Makes a matrix that borrows the caller's arrays. Unsorted, repeated or out-of-range indices, and
/// decreasing offsets, give `WHARF_INVALID_VALUE` with the first bad position.
///
/// # Safety
///
/// The arrays have the lengths that `parts` implies, and stay valid and unchanged until the release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_sparse_create(
    parts: Option<&wharf_sparse_parts>,
    matrix: Option<&mut wharf_sparse_t>,
) -> wharf_status {
    query("wharf_sparse_create", ("matrix", matrix), |session| {
        let (state, parts) =
            (&session.gateway, parts.ok_or_else(|| error!(InvalidPointer, "parts is null"))?);
        let borrow = match parts.index_bytes {
            4 => borrow::<u32>,
            8 => borrow::<u64>,
            other => {
                return Err(error!(InvalidSize, "index_bytes is {other}"; "it must be 4 or 8"));
            }
        };
        // SAFETY: the caller's contract is the same.
        state.insert(unsafe { borrow(state, parts) }?)
    })
}

/// Describes a matrix. The arrays of a product belong to Wharf, and last until its release.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_sparse_get_parts(
    matrix: wharf_sparse_t,
    parts: Option<&mut wharf_sparse_parts>,
) -> wharf_status {
    query("wharf_sparse_get_parts", ("parts", parts), |session| {
        let matrix = session.gateway.matrix(matrix)?;
        let (value_type, (rows, cols)) = (matrix.value_type(), matrix.shape());
        let number = types(0).iter().position(|&known| known == value_type);
        let (storage, values) = match matrix.values() {
            Values::Each(bytes) => (WHARF_VALUES_EACH, bytes.as_ptr()),
            Values::Shared(bytes) => (WHARF_VALUES_SHARED, bytes.as_ptr()),
            Values::None => (WHARF_VALUES_NONE, ptr::null()),
        };
        Ok(wharf_sparse_parts {
            format: matrix.format() as i32,
            index_bytes: matrix.index_bytes() as i32,
            value_type: number.map_or(WHARF_TYPE_USER, |number| number as i32),
            storage,
            elem_bytes: value_type.bytes() as i64,
            rows: rows as i64,
            cols: cols as i64,
            entries: matrix.len() as i64,
            offsets: matrix.offsets().as_ptr().cast(),
            indices: matrix.indices().as_ptr().cast(),
            values: values.cast(),
        })
    })
}

/// Copies a matrix to each device that the policy allows, where it stays between calls. Its host
/// arrays are still needed. If a device is out of memory, nothing changes.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_sparse_keep(matrix: wharf_sparse_t) -> wharf_status {
    with_session("wharf_sparse_keep", |session| {
        let state = &session.gateway;
        raw::keep(&state.gateway, &mut lock(&*state.matrices.get(matrix)?))
    })
}

/// Frees a matrix's copies on the devices.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_sparse_evict(matrix: wharf_sparse_t) -> wharf_status {
    with_session("wharf_sparse_evict", |session| {
        lock(&*session.gateway.matrices.get(matrix)?).evict();
        Ok(())
    })
}

/// Releases a matrix, and what Wharf has allocated for it.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_sparse_release(matrix: wharf_sparse_t) -> wharf_status {
    with_session("wharf_sparse_release", |session| {
        session.gateway.matrices.release(matrix).map(drop)
    })
}

/// Whether any job on values of one of `WHARF_TYPE_*` could go to a GPU: 1 or 0.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_gateway_takes_type(
    value_type: i32,
    takes: Option<&mut i32>,
) -> wharf_status {
    query("wharf_gateway_takes_type", ("takes", takes), |session| {
        Ok(session.gateway.gateway.takes_type(type_of(value_type, 1)?).into())
    })
}
