//! What the back ends share, and the core cannot hold because it needs an operating system: tables
//! of a vendor's functions, their replies, the conventions of some calls, and help with threads.
//!
//! Names and numbers are each vendor's own, and stay in its binding. This crate is a part of Wharf,
//! with no interface of its own.

mod calls;
mod loader;
mod memory;
mod reply;
#[doc(hidden)]
pub mod rules;
mod threads;

#[doc(hidden)]
pub use calls::{
    LaunchKeys, StreamCallback, in_capture_mode, retry_once, with_callback, with_extra,
};
#[doc(hidden)]
pub use loader::Shared;
#[doc(hidden)]
pub use memory::{allocated, is_read_only};
#[doc(hidden)]
pub use reply::{Codes, DriverCodes, Reply};
#[doc(hidden)]
pub use threads::{ThreadId, lock, with_signals_blocked};
