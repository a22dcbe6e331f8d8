//! Whole transfers for a program with no operating system: its own driver, a buffer, one thread.
//!
//! [`Channel`] and [`Stager`] say who can access each side. `plan` chooses the route, `steps` lists
//! what that route takes, and `run` hands the steps to the driver. `limits` and `cache` hold the
//! arithmetic of an engine's limits and of cache lines.

#[cfg(feature = "arbitrary")]
mod arbitrary;
mod cache;
mod channel;
mod limits;
mod pending;
mod plan;
mod region;
mod run;
mod stager;
mod steps;

pub use channel::Channel;
pub use pending::{Pending, Source};
pub use plan::Plan;
pub use region::Region;
pub use stager::Stager;
pub use steps::Step;
