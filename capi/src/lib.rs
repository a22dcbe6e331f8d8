//! Wharf's C interface, from which `include/wharf.h` is generated.
//!
//! Each entry point converts its arguments, calls the `wharf` crate, and turns the result into a
//! status. This crate adds the state that only C needs: the init count, checked handles, and each
//! thread's last error. The comments on the entry points are written for C callers.
#![doc(hidden)]
#![expect(non_camel_case_types, reason = "the types have the names that C sees")]

mod arguments;
mod session;

// The header declares things in the order of these modules, and the blank lines stop rustfmt from
// sorting them.
mod status;

mod handles;
mod init;

mod device;
mod memory;
mod transfer;

mod batch;
mod complex;
mod conversion;
mod cyclic;
mod matrix;
mod print;

mod queue;

mod resources;

mod entry;
mod event;
mod timer;

mod dlpack;
mod kernel;
mod pool;

mod cast;

#[cfg(feature = "gateway")]
mod gateway;

pub use batch::*;
pub use cast::*;
pub use conversion::*;
pub use cyclic::*;
pub use device::*;
pub use dlpack::*;
pub use event::*;
#[cfg(feature = "gateway")]
pub use gateway::*;
pub use handles::{
    wharf_event, wharf_event_t, wharf_kernel, wharf_kernel_t, wharf_list, wharf_list_t,
    wharf_module, wharf_module_t, wharf_queue, wharf_queue_t,
};
pub use init::*;
pub use kernel::*;
pub use matrix::*;
pub use memory::*;
pub use pool::*;
pub use print::*;
pub use queue::*;
pub use resources::*;
pub use status::*;
pub use timer::*;
pub use transfer::*;
