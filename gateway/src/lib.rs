//! A sparse library's gateway to the GPU. It decides whether a job should run on the CPU or on
//! GPUs, and then reduces or multiplies sparse matrices there.
//!
//! ```
//! use wharf_gateway::{Format, Gateway, Matrix, Monoid, Multiply, Product, Values};
//!
//! let gateway = Gateway::new(&wharf::Wharf::new()?);
//!
//! // The lower triangle of the complete graph on four vertices.
//! let (offsets, indices) = ([0u32, 3, 5, 6, 6], [1, 2, 3, 2, 3, 3]);
//! let l = Matrix::<u64, _>::new(Format::ByColumn, (4, 4), &offsets, &indices, Values::None)?;
//!
//! // Each edge gets the number of triangles that it closes.
//! let closed = gateway.masked_dot(&Product::new(&l, &l, &l), Monoid::Plus, Multiply::Pair)?;
//! assert_eq!(gateway.reduce(&closed.value, Monoid::Plus)?.value, 4);
//! # Ok::<(), wharf::Error>(())
//! ```
//!
//! - A [`Policy`] says how many devices an amount of work may use.
//! - A [`Matrix`] borrows or owns its arrays, and has a validated structure.
//! - A [`Gateway`] says where a job would run, and runs it there.
//! - [`raw`] has the same calls for types that are known only at run time.
//! - [`market`] reads Matrix Market files.
//!
//! Work on the CPU runs in rayon's current pool, or on the calling thread if that pool cannot
//! start. In a child that was forked after Wharf's first init, jobs give `NotSupported`.
//!
//! The crate reaches a device only through the public API of [`wharf`].

// Each group imports only from the groups above it, and from itself without cycles.
mod arithmetic;
mod array;
mod operators;
mod policy;
mod threads;
mod types;

mod job;
mod partition;
mod structure;
mod untyped;

mod cost;
mod cpu;
mod gpu;
mod work;

mod gateway;
pub mod market;
mod matrix;
pub mod raw;
#[cfg(feature = "sprs")]
mod sprs;
mod typed;

pub use crate::gateway::{Answer, Gateway, Place};
pub use crate::matrix::{Matrix, Product, Values};
pub use crate::operators::{Monoid, Multiply};
pub use crate::policy::{Mode, Policy};
pub use crate::structure::Format;
pub use crate::types::{Element, Index, Type};
