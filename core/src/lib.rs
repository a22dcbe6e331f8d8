//! Every decision of Wharf, without an operating system.
//!
//! This crate validates a transfer, plans it, packs its bytes and enqueues its steps. It has no
//! threads, no I/O and no heap: whoever uses it brings a [`Driver`] and some storage. Most programs
//! want the `wharf` crate, which brings them for CUDA and for the host.
//!
//! A program on bare metal needs a [`Request`] and a [`Stager`]:
//!
//! ```
//! use wharf_core::{Abilities, BoxCopy, Driver, Request, Result, Stager, Stream};
//!
//! /// Stands for a DMA engine that copies one contiguous run at a time.
//! struct Dma;
//!
//! // SAFETY: a copy is done by the time the call returns.
//! unsafe impl Driver for Dma {
//!     unsafe fn copy(&self, _: Stream, copy: &BoxCopy) -> Result<()> {
//!         // SAFETY: the caller vouches for both rows, and minimal abilities mean one row.
//!         unsafe { copy.src.start.copy_to_nonoverlapping(copy.dst.start, copy.width) };
//!         Ok(())
//!     }
//!
//!     unsafe fn wait_stream(&self, _: Stream) -> Result<()> {
//!         Ok(())
//!     }
//! }
//!
//! let (host, mut device, mut staging) = ([1u8, 0, 2, 0, 3], [0u8; 3], [0; 2]);
//! // SAFETY: the engine reaches all memory.
//! let mut stager = unsafe { Stager::new(&Dma, Stream::null(0), Abilities::MINIMAL, &mut staging) }?;
//! if let Some(request) = Request::vector(3, 1, host.as_ptr(), 2, device.as_mut_ptr(), 1)? {
//!     // SAFETY: both arrays hold the request's elements.
//!     unsafe { stager.set(&request) }?;
//! }
//! assert_eq!(device, [1, 2, 3]);
//! # Ok::<(), wharf_core::Error>(())
//! ```
#![cfg_attr(not(any(test, feature = "std")), no_std)]

mod driver;
mod error;
pub mod matrix;
#[cfg(all(test, loom))]
mod models;
mod overlap;
mod request;
mod size;
mod standalone;
mod status;
mod sync;
mod validate;

pub use driver::{Abilities, BoxCopy, Driver, Handle, Pitched, Stream};
pub use error::{Error, Result};
pub use request::Request;
pub use standalone::Stager;
pub use status::Status;

// What follows is shared with Wharf's other crates, and may change in any release.
#[doc(hidden)]
pub mod batch;
#[doc(hidden)]
pub mod dlpack;
#[doc(hidden)]
pub mod execute;
#[doc(hidden)]
pub mod init;
#[doc(hidden)]
pub mod kernel;
#[doc(hidden)]
pub mod launch;
#[doc(hidden)]
pub mod layout;
#[doc(hidden)]
pub mod pack;
#[doc(hidden)]
pub mod pitch;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod platform;
#[doc(hidden)]
pub mod pool;
#[doc(hidden)]
pub mod queue;
#[doc(hidden)]
pub mod sides;
#[doc(hidden)]
pub mod transfer;

#[doc(hidden)]
pub use driver::{Callback, Event, Function, Launch};
#[doc(hidden)]
pub use overlap::check_nested;
#[doc(hidden)]
pub use transfer::Overlap;

/// The most dimensions that a strided array may have.
pub const MAX_RANK: usize = 8;
