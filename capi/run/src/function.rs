//! A vendor's function, and the wrappers that stand in for it.

use std::ffi::CStr;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use cty::c_void;
use wharf_interpose::NextSymbol;

use crate::report;

/// Lookups of one name may find different addresses: the driver's export, the address from its
/// `cuGetProcAddress`, and another tool's wrapper. Each gets a slot, with a wrapper of its own.
const SLOTS: usize = 3;
/// In place of a slot, this stands for the export that linked programs call.
pub(crate) const LINKED: usize = SLOTS;

/// What an export returns if no library has its name: "not initialised", for both vendors.
pub(crate) const NOT_LOADED: u32 = 3;

pub(crate) struct Function {
    next: NextSymbol,
    /// The address that each slot's wrapper calls, or null while the slot is free.
    replaced: [AtomicPtr<c_void>; SLOTS],
    /// The wrapper for each slot, and then the export.
    wrappers: [*mut c_void; SLOTS + 1],
}

// SAFETY: the only raw pointers are the addresses of functions.
unsafe impl Sync for Function {}

impl Function {
    /// `name` ends with a NUL.
    pub(crate) const fn new(name: &'static str, wrappers: [*mut c_void; SLOTS + 1]) -> Self {
        let replaced = [const { AtomicPtr::new(ptr::null_mut()) }; SLOTS];
        Self { next: NextSymbol::new(name), replaced, wrappers }
    }

    /// The name that the vendor exports.
    pub(crate) const fn name(&self) -> &'static CStr {
        self.next.name()
    }

    /// The function that a slot's wrapper stands in for.
    #[inline]
    pub(crate) fn replaced(&self, slot: usize) -> Option<NonNull<c_void>> {
        match slot {
            LINKED => self.next.address(),
            _ => NonNull::new(self.replaced[slot].load(Acquire)),
        }
    }

    /// Whether this is the address of this library's own export.
    pub(crate) fn is_export(&self, address: *mut c_void) -> bool {
        address == self.wrappers[LINKED]
    }

    /// The address to give the program, whose lookup of this function has found `found`. If no slot
    /// is left, the program keeps the vendor's function.
    pub(crate) fn wrap(&self, found: *mut c_void) -> *mut c_void {
        if found.is_null() || self.wrappers.contains(&found) {
            return found;
        }
        report::note_lookup();
        let serves = |slot: &AtomicPtr<_>| {
            let claim = slot.compare_exchange(ptr::null_mut(), found, AcqRel, Acquire);
            claim.is_ok() || claim == Err(found)
        };
        self.replaced.iter().position(serves).map_or(found, |slot| self.wrappers[slot])
    }
}

/// Defines a module with a function's export, its wrappers and its `FUNCTION`. The expression gives
/// the call's status, and may use the replaced function as `$real`.
macro_rules! function {
    ($name:ident($($parameter:ident: $type:ty),*), |$real:ident| $status:expr) => {
        #[allow(non_snake_case, clippy::too_many_arguments)]
        mod $name {
            use super::*;
            use $crate::function::{Function, LINKED, NOT_LOADED};

            type Real = unsafe extern "C" fn($($type),*) -> u32;

            pub(super) static FUNCTION: Function = Function::new(
                concat!(stringify!($name), "\0"),
                [wrapper::<0> as _, wrapper::<1> as _, wrapper::<2> as _, $name as _],
            );

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
                // SAFETY: the caller keeps the vendor's contract for this function.
                unsafe { call(LINKED, $($parameter),*) }
            }

            unsafe extern "C" fn wrapper<const SLOT: usize>($($parameter: $type),*) -> u32 {
                // SAFETY: the caller keeps the vendor's contract for this function.
                unsafe { call(SLOT, $($parameter),*) }
            }

            unsafe fn call(slot: usize, $($parameter: $type),*) -> u32 {
                let Some(replaced) = FUNCTION.replaced(slot) else { return NOT_LOADED };
                // SAFETY: the replaced function has this one's type, and the caller keeps its
                // contract.
                unsafe {
                    let $real = std::mem::transmute::<*mut cty::c_void, Real>(replaced.as_ptr());
                    $status
                }
            }
        }
    };
}

/// Defines copy functions, and lists them in `COPIES`. Each line has a function's name for the legacy
/// default stream, its name for the per-thread one if it has one, and its parameters. The expression
/// after them describes the call as an `Option<Call>`, which `$dispatch` then runs.
macro_rules! copies {
    ($dispatch:ident; $($name:ident $(| $per_thread:ident)?: $parameters:tt => $call:expr;)*) => {
        $(
            $crate::function::copies!(@one $dispatch, $name $parameters, $call, false);
            $crate::function::copies!(@one $dispatch, $($per_thread)? $parameters, $call, true);
        )*

        /// Each function, and whether its default stream is the per-thread one.
        pub(crate) static COPIES: &[(&$crate::function::Function, bool)] =
            &[$((&$name::FUNCTION, false), $((&$per_thread::FUNCTION, true),)?)*];
    };
    (@one $dispatch:ident, $name:ident($($parameter:ident: $type:ty),*), $call:expr, $per_thread:literal) => {
        $crate::function::function!($name($($parameter: $type),*), |real| match $call {
            Some(call) => $dispatch(stringify!($name), call.with_default_stream($per_thread), || real($($parameter),*)),
            None => {
                $crate::report::note_lookup();
                real($($parameter),*)
            }
        });
    };
    (@one $dispatch:ident, $parameters:tt, $call:expr, true) => {};
}

pub(crate) use {copies, function};
