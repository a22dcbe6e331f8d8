//! Code that the back ends share, and that the core cannot hold because it needs an operating
//! system: tables of a vendor's functions, their return codes, some calling conventions, and thread
//! utilities.
//!
//! Each vendor's names and numbers stay in that vendor's shim. This crate is a part of Wharf, with
//! no interface of its own.

mod calls;
mod loader;
mod memory;
mod reply;
#[doc(hidden)]
pub mod rules;
mod threads;

#[doc(hidden)]
pub use calls::{
    LaunchKeys, StreamCallback, in_capture_mode, retry_once, with_callback, with_launch_extra,
};
#[doc(hidden)]
pub use loader::SharedLibrary;
#[doc(hidden)]
pub use memory::{allocated, is_read_only};
#[doc(hidden)]
pub use reply::{Codes, DriverCodes, Reply};
#[doc(hidden)]
pub use threads::{
    ThreadId, default_stack_size, lock, stack_size, thread_builder, with_signals_blocked,
};
