//! The host back end has no memory pools, so the runtime uses its own pool here.

use wharf_core::platform::Pools;

use crate::Host;

// SAFETY: the default methods allocate nothing.
unsafe impl Pools for Host {}
