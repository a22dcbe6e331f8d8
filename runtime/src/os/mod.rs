//! Operating system services that the runtime needs and the standard library lacks.

pub(crate) mod background;
pub(crate) mod backoff;
pub(crate) mod cpus;
pub(crate) mod fork;
pub(crate) mod heap;
pub(crate) mod launcher;
pub(crate) mod scheduler;
pub(crate) mod sync;
pub(crate) mod variables;

pub(crate) use backoff::Backoff;
pub(crate) use wharf_shim::{ThreadId, lock, with_signals_blocked};
