//! Moves strided vectors, matrices and boxes between host and GPU at the speed of the link, from
//! any memory, and manages the devices, queues and events around that.
//!
//! ```
//! use wharf::{Backend, Config, View, Wharf};
//!
//! // Uses a GPU if there is one, and otherwise imitates one in host memory.
//! let wharf = Wharf::with_config(&Config::new().with_backend(Backend::GpuOrHost))?;
//! let queue = wharf.device(0)?.queue()?;
//!
//! // The top 2 x 3 of a column-major matrix with 4 rows goes into a matrix with 3 rows.
//! let a: Vec<f64> = (0..12).map(f64::from).collect();
//! let mut panel = queue.zeros::<f64>(3 * 3)?;
//! queue.copy(View::matrix(&a, 2, 3, 4)?, panel.matrix_mut(2, 3, 3)?)?;
//!
//! assert_eq!(queue.download(&panel)?, [0., 1., 0., 4., 5., 0., 8., 9., 0.]);
//! # Ok::<(), wharf::Error>(())
//! ```
//!
//! If you are new to Wharf, start with `docs/guide.md` in its repository. These are the main items:
//!
//! - A [`Wharf`] is a handle to the runtime, and lists its [`Device`]s. A device makes [`Queue`]s,
//!   which are streams, and [`Event`]s.
//! - A [`View`] or [`ViewMut`] describes a strided array in a slice, a [`DeviceBuffer`], a
//!   [`PinnedBuffer`] or foreign memory. A [`DeviceArray`] owns its memory and keeps its shape.
//! - [`Queue::copy`] waits for its transfer. The three async forms do not, even from pageable
//!   memory: [`scope`] is for borrowed data, [`Queue::copy_owned`] returns a future, and the unsafe
//!   [`Queue::copy_async`] leaves the lifetimes to the caller.
//! - [`Scope::set_buffered`] is an async upload that reads its source before it returns.
//! - [`Queue::cast`] converts the type of the elements during the transfer, by the rules of
//!   [`Cast`]. The feature `half` adds the `f16` and `bf16` of that crate.
//! - A [`Batch`] moves many small arrays, or rows that are picked by index, as one transfer.
//! - [`matrix`] has triangles, packed and band storage, transposes and block-cyclic matrices.
//! - [`Queue::pooled_zeros`] and [`Queue::pooled_upload`] allocate from the device's
//!   [pool](Device::set_pool).
//! - [`Device::load`] and [`Queue::launch`] run the application's own kernels, and
//!   [`Scope::enqueue`] orders them among the transfers.
//! - The features `ndarray`, `cudarc` and `dlpack` make views of those libraries' arrays.
//! - Every failure is an [`Error`] with a [`Status`] and a sentence that names its cause. It
//!   converts to an `io::Error`.

mod api;
mod engine;
mod os;
#[doc(hidden)]
pub mod raw;
mod submit;

pub use bytemuck::{Pod, Zeroable};
#[doc(inline)]
pub use wharf_core::cast::{ByteOrder, ElementType, Format, Scale};
#[doc(inline)]
pub use wharf_core::launch::Grid;
#[doc(inline)]
pub use wharf_core::platform::{Memory, MemoryUsage, PointerMode, Priority, Properties};
#[doc(inline)]
pub use wharf_core::pool::{PoolOptions, PoolStatus};
#[doc(inline)]
pub use wharf_core::queue::{QueueFlags, QueueOptions};
pub use wharf_core::{Error, MAX_RANK, Result, Status};

pub use crate::api::array::DeviceArray;
pub use crate::api::batch::{Batch, Indices};
pub use crate::api::buffer::{DeviceBuffer, PinnedBuffer};
pub use crate::api::cast::{Cast, Number};
#[cfg(feature = "cudarc")]
pub use crate::api::cudarc::CudarcSlice;
pub use crate::api::device::Device;
pub use crate::api::event::Event;
#[doc(inline)]
pub use crate::api::matrix;
pub use crate::api::module::{Kernel, LoadError, Module};
pub use crate::api::pending::{Failed, Pending};
pub use crate::api::queue::{Argument, Lent, Queue, QueueChange};
pub use crate::api::report::Report;
pub use crate::api::scope::{InFlight, Operand, Scope, Tokens, scope};
pub use crate::api::timer::micros;
pub use crate::api::view::{StorageOrder, View, ViewMut};
pub use crate::api::wharf::Wharf;
pub use crate::engine::backend::Backend;
pub use crate::engine::config::{Config, Wait};
pub use crate::engine::log::LogLevel;
pub use crate::submit::Timing;

/// DLPack's structs, for [`View::from_dlpack`] and [`DeviceArray::into_dlpack`]. A pointer to any other
/// binding's can be cast to them.
#[cfg(feature = "dlpack")]
pub mod dlpack {
    pub use crate::api::array::dlpack::Element;
    #[doc(inline)]
    pub use wharf_core::dlpack::{
        DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor,
        Tensor,
    };
}

/// Wharf's version, as `major.minor.patch`.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
