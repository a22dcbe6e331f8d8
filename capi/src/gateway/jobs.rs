//! Runs reductions and masked dot products, and says where they would run.

use std::{iter, ptr};

use cty::c_void;
use wharf::Result;
use wharf::raw::collect;
use wharf_core::{ensure, error};
use wharf_gateway::raw::Operator::{self, BuiltIn, User};
use wharf_gateway::raw::{self, Product};
use wharf_gateway::{Gateway, Monoid, Multiply, Place};

use super::constant::constant;
use super::state::{State, wharf_sparse_t};
use crate::arguments::{UserData, checked_slice};
use crate::session::{query, with_session};
use crate::status::wharf_status;

/// A monoid: the sum. Integers wrap. On `bool`, plus and max are or, and times and min are and.
pub const WHARF_MONOID_PLUS: i32 = 0;
/// The product.
pub const WHARF_MONOID_TIMES: i32 = 1;
/// The minimum, which is NaN only if all values are.
pub const WHARF_MONOID_MIN: i32 = 2;
/// The maximum, which is NaN only if all values are.
pub const WHARF_MONOID_MAX: i32 = 3;
/// Any one of the values, which here is always the first.
pub const WHARF_MONOID_ANY: i32 = 4;
/// 1 if all values are nonzero, and otherwise 0.
pub const WHARF_MONOID_AND: i32 = 5;
/// 1 if any value is nonzero, and otherwise 0.
pub const WHARF_MONOID_OR: i32 = 6;
/// 1 if an odd number of values are nonzero, and otherwise 0.
pub const WHARF_MONOID_XOR: i32 = 7;

/// A multiply, of x from A and y from B: x * y.
pub const WHARF_MULTIPLY_TIMES: i32 = 0;
/// x + y.
pub const WHARF_MULTIPLY_PLUS: i32 = 1;
/// x - y, which on `bool` is xor.
pub const WHARF_MULTIPLY_MINUS: i32 = 2;
/// The lesser.
pub const WHARF_MULTIPLY_MIN: i32 = 3;
/// The greater.
pub const WHARF_MULTIPLY_MAX: i32 = 4;
/// x.
pub const WHARF_MULTIPLY_FIRST: i32 = 5;
/// y.
pub const WHARF_MULTIPLY_SECOND: i32 = 6;
/// 1.
pub const WHARF_MULTIPLY_PAIR: i32 = 7;
/// x && y.
pub const WHARF_MULTIPLY_AND: i32 = 8;
/// x || y.
pub const WHARF_MULTIPLY_OR: i32 = 9;

/// A flag for a product: only the mask's nonzero entries allow an entry of C. Without it, all do.
pub const WHARF_DOT_VALUED: u32 = 1;
/// A flag for a product: the multiply takes B's value first.
pub const WHARF_DOT_FLIPPED: u32 = 2;

/// The caller's operator, which writes `*z = f(*x, *y)`. It is called from several of Wharf's
/// threads at once, and must not call Wharf. `z` is neither `x` nor `y`.
pub type wharf_operator = Option<
    unsafe extern "C" fn(
        z: *mut c_void,
        x: *const c_void,
        y: *const c_void,
        user_data: *mut c_void,
    ),
>;

fn monoid_of(number: i32) -> Result<Operator<'static, Monoid>> {
    constant("monoid", number, Monoid::ALL, "it must be one of WHARF_MONOID_*").map(BuiltIn)
}

fn multiply_of(number: i32) -> Result<Operator<'static, Multiply>> {
    constant("multiply", number, Multiply::ALL, "it must be one of WHARF_MULTIPLY_*").map(BuiltIn)
}

type Function = Box<dyn Fn(&mut [u8], &[u8], &[u8]) + Sync>;

/// # Safety
///
/// The returned closure is called only with values that `operator` accepts along with `user_data`.
unsafe fn function(
    name: &str,
    operator: wharf_operator,
    user_data: *mut c_void,
) -> Result<Function> {
    let operator = operator.ok_or_else(|| error!(InvalidPointer, "{name} is null"))?;
    let user_data = UserData(user_data);
    // SAFETY: each slice is one value, and the caller vouches for the rest.
    Ok(Box::new(move |z, x, y| unsafe {
        operator(z.as_mut_ptr().cast(), x.as_ptr().cast(), y.as_ptr().cast(), user_data.get());
    }))
}

const fn devices_of(place: Place) -> i32 {
    match place {
        Place::Cpu => 0,
        Place::Gpus(count) => count as i32,
    }
}

fn report(place: Place, devices: Option<&mut i32>) {
    if let Some(devices) = devices {
        *devices = devices_of(place);
    }
}

impl State {
    /// # Safety
    ///
    /// `result` is null or has room for a value, and `identity` is `None`, null or a value.
    unsafe fn reduce(
        &self,
        matrix: wharf_sparse_t,
        monoid: Operator<'_, Monoid>,
        identity: Option<*const c_void>,
        result: *mut c_void,
    ) -> Result<Place> {
        let matrix = self.matrix(matrix)?;
        let size = matrix.value_type().bytes();
        ensure!(!result.is_null(), else InvalidPointer,
            "result is null"; "the result needs a place to go");
        let mut value = match identity {
            Some(identity) => {
                // SAFETY: the caller vouches for the value.
                collect(
                    unsafe { checked_slice("identity", identity.cast(), size) }?.iter().copied(),
                )
            }
            None => collect(iter::repeat_n(0, size)),
        }?;
        let place = self.run(|gateway| raw::reduce(gateway, &matrix, monoid, &mut value))?;
        // SAFETY: the caller vouches for the room, and the value is Wharf's.
        unsafe { ptr::copy_nonoverlapping(value.as_ptr(), result.cast(), size) };
        Ok(place)
    }

    fn with_product<T: Send>(
        &self,
        [mask, a, b]: [wharf_sparse_t; 3],
        flags: u32,
        body: impl FnOnce(&Gateway, &Product<'_>) -> Result<T> + Send,
    ) -> Result<T> {
        ensure!(flags & !(WHARF_DOT_VALUED | WHARF_DOT_FLIPPED) == 0, else InvalidValue,
            "flags is {flags:#x}"; "the flags are WHARF_DOT_*");
        let (mask, a, b) = (&self.matrix(mask)?, &self.matrix(a)?, &self.matrix(b)?);
        let mut product = Product::new(mask, a, b);
        product.valued = flags & WHARF_DOT_VALUED != 0;
        product.flipped = flags & WHARF_DOT_FLIPPED != 0;
        self.run(|gateway| body(gateway, &product))
    }
}

/// The number of devices that `wharf_gateway_reduce` would use, where 0 is the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_gateway_reduce_place(
    matrix: wharf_sparse_t,
    monoid: i32,
    devices: Option<&mut i32>,
) -> wharf_status {
    query("wharf_gateway_reduce_place", ("devices", devices), |session| {
        let (matrix, monoid) = (session.gateway.matrix(matrix)?, monoid_of(monoid)?);
        session.gateway.run(|gateway| raw::reduce_place(gateway, &matrix, monoid)).map(devices_of)
    })
}

/// Reduces a matrix of a built-in type with one of `WHARF_MONOID_*`. An empty matrix gives the
/// identity. Unless it is null, `devices` gets the number of devices that did the work, where 0
/// means the CPU. The CPU takes over if a device runs out of memory.
///
/// # Safety
///
/// `result` has room for one value, in host memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_gateway_reduce(
    matrix: wharf_sparse_t,
    monoid: i32,
    result: *mut c_void,
    devices: Option<&mut i32>,
) -> wharf_status {
    with_session("wharf_gateway_reduce", |session| {
        // SAFETY: the caller's contract is the same.
        unsafe { session.gateway.reduce(matrix, monoid_of(monoid)?, None, result) }
            .map(|place| report(place, devices))
    })
}

/// Reduces a matrix of any type on the CPU. `add` must be associative and commutative.
///
/// # Safety
///
/// `add` takes values of the matrix's type, `identity` is such a value, and `result` has room for
/// one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_gateway_reduce_with(
    matrix: wharf_sparse_t,
    identity: *const c_void,
    add: wharf_operator,
    user_data: *mut c_void,
    result: *mut c_void,
) -> wharf_status {
    // SAFETY: the caller's contract is the same.
    with_session("wharf_gateway_reduce_with", |session| unsafe {
        session
            .gateway
            .reduce(matrix, User(&function("add", add, user_data)?), Some(identity), result)
            .map(drop)
    })
}

/// The number of devices that `wharf_gateway_masked_dot` would use, where 0 is the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_gateway_masked_dot_place(
    mask: wharf_sparse_t,
    a: wharf_sparse_t,
    b: wharf_sparse_t,
    monoid: i32,
    multiply: i32,
    flags: u32,
    devices: Option<&mut i32>,
) -> wharf_status {
    query("wharf_gateway_masked_dot_place", ("devices", devices), |session| {
        let (monoid, multiply) = (monoid_of(monoid)?, multiply_of(multiply)?);
        session.gateway.with_product([mask, a, b], flags, |gateway, product| {
            raw::masked_dot_place(gateway, product, monoid, multiply).map(devices_of)
        })
    })
}

/// Makes the new matrix C = A' * B, in the mask's format, with an entry (i, j) only where the mask
/// allows one and column i of A shares an index with column j of B.
///
/// All three matrices have the same index size, and A and B have the same built-in type. An A or B
/// that is compressed by row is converted first. `flags` combines `WHARF_DOT_*`, and `devices` is
/// as for `wharf_gateway_reduce`.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_gateway_masked_dot(
    mask: wharf_sparse_t,
    a: wharf_sparse_t,
    b: wharf_sparse_t,
    monoid: i32,
    multiply: i32,
    flags: u32,
    c: Option<&mut wharf_sparse_t>,
    devices: Option<&mut i32>,
) -> wharf_status {
    query("wharf_gateway_masked_dot", ("c", c), |session| {
        let (state, monoid, multiply) =
            (&session.gateway, monoid_of(monoid)?, multiply_of(multiply)?);
        let answer = state.with_product([mask, a, b], flags, |gateway, product| {
            raw::masked_dot(gateway, product, monoid, multiply)
        })?;
        state.insert(answer.value).inspect(|_| report(answer.place, devices))
    })
}

/// As `wharf_gateway_masked_dot`, but for any type and on the CPU. `add` must be associative and
/// commutative.
///
/// # Safety
///
/// Both operators take the values of A and B.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_gateway_masked_dot_with(
    mask: wharf_sparse_t,
    a: wharf_sparse_t,
    b: wharf_sparse_t,
    add: wharf_operator,
    multiply: wharf_operator,
    user_data: *mut c_void,
    flags: u32,
    c: Option<&mut wharf_sparse_t>,
) -> wharf_status {
    query("wharf_gateway_masked_dot_with", ("c", c), |session| {
        // SAFETY: the caller's contract is the same.
        let (add, multiply) = unsafe {
            (function("add", add, user_data)?, function("multiply", multiply, user_data)?)
        };
        let answer = session.gateway.with_product([mask, a, b], flags, |gateway, product| {
            raw::masked_dot(gateway, product, User(&add), User(&multiply))
        })?;
        session.gateway.insert(answer.value)
    })
}
