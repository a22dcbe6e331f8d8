//! Handles of the vendor's BLAS and sparse libraries, which are loaded on first use.

use crate::{Handle, Result, Stream};

/// One of the vendor's libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// cuBLAS or hipBLAS.
    Blas,
    /// cuSPARSE or hipSPARSE.
    Sparse,
}

/// Where a BLAS call finds its scalars, such as alpha and beta, and puts its scalar results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PointerMode {
    /// In host memory.
    #[default]
    Host = 0,
    /// In device memory.
    Device = 1,
}

/// A back end's libraries. A library that is not installed gives `NotSupported`.
pub trait Libraries {
    /// Creates a library handle for the device.
    fn create_handle(&self, library: Library, device: u32) -> Result<Handle>;

    /// Destroys a handle.
    ///
    /// # Safety
    ///
    /// `create_handle` returned the handle for this library and device, and it is not used again.
    unsafe fn destroy_handle(&self, library: Library, device: u32, handle: Handle) -> Result<()>;

    /// Makes the library enqueue the handle's work on the stream.
    ///
    /// # Safety
    ///
    /// Both are live and of one device, and the handle is of this library.
    unsafe fn bind_handle(&self, library: Library, handle: Handle, stream: Stream) -> Result<()>;

    /// Restores every setting of the handle to its state after `create_handle`, on the null stream.
    ///
    /// # Safety
    ///
    /// The handle is live, and of this library and device.
    unsafe fn reset_handle(&self, library: Library, device: u32, handle: Handle) -> Result<()>;

    /// The pointer mode of a BLAS handle.
    ///
    /// # Safety
    ///
    /// The handle is a live BLAS handle.
    unsafe fn pointer_mode(&self, blas: Handle) -> Result<PointerMode>;

    /// Sets the pointer mode of a BLAS handle.
    ///
    /// # Safety
    ///
    /// The handle is a live BLAS handle.
    unsafe fn set_pointer_mode(&self, blas: Handle, mode: PointerMode) -> Result<()>;
}
