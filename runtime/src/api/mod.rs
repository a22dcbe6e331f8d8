//! The public types. They check their arguments, and hand transfers to `submit`.

pub(crate) mod array;
pub(crate) mod arrays;
pub(crate) mod batch;
pub(crate) mod buffer;
pub(crate) mod cast;
#[cfg(feature = "cudarc")]
pub(crate) mod cudarc;
pub(crate) mod device;
pub(crate) mod event;
pub mod matrix;
pub(crate) mod module;
pub(crate) mod pending;
pub(crate) mod queue;
pub(crate) mod report;
pub(crate) mod scope;
pub(crate) mod timer;
pub(crate) mod view;
pub(crate) mod wharf;
