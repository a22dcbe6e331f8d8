//! The gateway's C interface, from which `include/wharf_gateway.h` is generated.

mod constant;
mod state;

// The header declares items in the order of these modules. The blank lines stop rustfmt sorting them.
mod policy;

mod sparse;

mod jobs;

pub use self::jobs::*;
pub use self::policy::*;
pub use self::sparse::*;
pub(crate) use self::state::State;
pub use self::state::{wharf_sparse, wharf_sparse_t};
