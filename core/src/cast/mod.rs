//! Casts: transfers that change the type of their elements. `docs/casts.md` has the rules.
//!
//! A cast goes through the same pipeline as a copy. Its payload is its elements in the type of one
//! side, so one leg is a plain copy and the other converts. [`Processor::choose`] says which, and
//! whether the host or the device does that.

mod convert;
mod environment;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod f16c;
mod format;
mod kernel;
mod layout;
mod processor;
mod request;
mod rounding;
mod rule;
mod strands;
#[cfg(test)]
mod tests;

pub use format::{ByteOrder, ElementType, Format};
pub use kernel::{CastArguments, KERNEL_NAME};
pub use layout::CastLayout;
pub use processor::Processor;
pub use request::CastRequest;
pub use rule::{MAX_SCALES, Rule, Scale};
