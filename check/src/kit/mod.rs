//! The building blocks of cases. Wharf's other tests share them. Any release may change them.
//!
//! A case gets a [`Context`], which starts [`Fixture`]s: private runtimes with a trace and a
//! [`Spy`]. A fixture allocates [`Arena`]s, and verifies a [`Trial`] between two of them against
//! the oracle,
//! [`Layout::apply`]. The checks share no code with the transfers that they check.

mod arena;
mod context;
pub mod generate;
mod layout;
mod mapping;
mod probe;
mod setup;
mod spy;
mod trial;
mod verdict;
mod watchdog;

pub use arena::{Arena, Kind};
pub use context::{Context, Fixture};
pub use fastrand::Rng;
pub use layout::{Axis, Layout};
pub use mapping::page_bytes;
pub use setup::Setup;
pub use spy::{Detail, DriverCall, DriverObject, Effect, Spy};
pub use trial::{MODES, Op, Trial};
pub use verdict::{Stop, Verdict, refused, same_bytes};
pub(crate) use verdict::{catching, ensure, ensure_eq, no_thread, pinning, spawn};
pub use watchdog::{Heartbeat, watch};
pub(crate) use wharf::raw::lock;
pub use wharf_core::layout::Side;
pub use wharf_core::plan::Mode;

/// Bytes in a kibibyte.
pub const KIB: usize = 1 << 10;
/// Bytes in a mebibyte.
pub const MIB: usize = 1 << 20;
