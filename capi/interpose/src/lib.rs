//! What `libwharf_dropin.so` and `libwharf_run.so` share: the decision to do a vendor's call through
//! Wharf, and the runtimes that do it. It is a part of Wharf, with no interface of its own.
//!
//! Wharf does a call only if it is valid, ordinary and long enough to gain. Every other call, and
//! any that Wharf then fails at, goes to the vendor's own function. So every error status comes
//! from the vendor. Nothing runs before the first call.
#![cfg(target_os = "linux")]
#![doc(hidden)]

mod arguments;
mod decision;
mod exit;
mod next_symbol;
pub mod reentry;
mod session;
pub mod tally;
mod vendor;

pub use arguments::{Arguments, Array, Extent};
pub use next_symbol::NextSymbol;
pub use vendor::{Policy, Vendor};
pub use wharf::Backend;
