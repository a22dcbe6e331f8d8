//! Every decision of Wharf, without an operating system.
//!
//! This crate validates a transfer, plans it, packs its bytes and enqueues its steps. It has no
//! threads, no I/O and no heap: whoever uses it brings a [`Driver`] and some storage. Most programs
//! want the `wharf` crate, which brings them for CUDA and for the host.
//!
//! A program on bare metal implements [`Driver`] for its DMA engine. A [`Channel`] then copies any
//! [`Region`] between two slices, with no further `unsafe`:
//!
//! ```
//! use core::ops::Range;
//! use wharf_core::{BoxCopy, Channel, Driver, Region, Result, Stream};
//!
//! /// Stands for a DMA engine that copies one contiguous run at a time.
//! struct Dma;
//!
//! // SAFETY: the engine reaches all memory, and a copy is done by the time the call returns.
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
//!
//!     fn reaches(&self, _: Range<usize>) -> bool {
//!         true
//!     }
//! }
//!
//! // Two rows of 16 samples, from a pitch of 20 to a pitch of 16.
//! let rows = Region::new(&[2, 16], (0, &[20, 1]), (0, &[16, 1]))?;
//! let (frame, mut picture) = ([7u16; 40], [0; 32]);
//! Channel::new(&Dma, &mut [])?.copy(&rows, &frame, &mut picture)?;
//! assert_eq!(picture, [7; 32]);
//! # Ok::<(), wharf_core::Error>(())
//! ```
//!
//! For device memory that the processor cannot address, a [`Stager`] moves a [`Request`] between
//! raw pointers. A [`Plan`] shows the steps that either would take.
//!
//! # Features
//!
//! Both are off by default, and both need the standard library.
//!
//! - `std` converts an [`Error`] to `std::io::Error`.
//! - `arbitrary` implements `arbitrary::Arbitrary` for [`Region`], to fuzz a driver or a wrapper.
#![cfg_attr(not(any(test, feature = "std")), no_std)]

mod driver;
mod error;
pub mod matrix;
#[cfg(all(test, loom))]
mod models;
mod overlap;
mod request;
mod size;
mod sort;
mod standalone;
mod status;
mod sync;
mod validate;

pub use driver::{Abilities, BoxCopy, Driver, Handle, Pitched, Stream};
pub use error::{Error, Result};
#[doc(inline)]
pub use init::InitCount;
#[doc(inline)]
pub use queue::Owned;
pub use request::Request;
pub use standalone::{Channel, Pending, Plan, Region, Source, Stager, Step};
pub use status::Status;

// What follows is shared with Wharf's other crates, and may change in any release.
#[doc(hidden)]
pub mod batch;
#[doc(hidden)]
pub mod cast;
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
pub mod quantity;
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
