//! The host back end has no BLAS or sparse library, so it has no handles of theirs.

use wharf_core::platform::{Libraries, Library, PointerMode};
use wharf_core::{Handle, Result, Stream, error};

use crate::Host;

fn missing<T>(library: Library) -> Result<T> {
    let name = match library {
        Library::Blas => "BLAS",
        Library::Sparse => "sparse",
    };
    Err(error!(NotSupported, "the host back end has no {name} library"))
}

impl Libraries for Host {
    fn create_handle(&self, library: Library, _device: u32) -> Result<Handle> {
        missing(library)
    }

    unsafe fn destroy_handle(&self, library: Library, _device: u32, _handle: Handle) -> Result<()> {
        missing(library)
    }

    unsafe fn bind_handle(&self, library: Library, _handle: Handle, _stream: Stream) -> Result<()> {
        missing(library)
    }

    unsafe fn reset_handle(&self, library: Library, _device: u32, _handle: Handle) -> Result<()> {
        missing(library)
    }

    unsafe fn pointer_mode(&self, _blas: Handle) -> Result<PointerMode> {
        missing(Library::Blas)
    }

    unsafe fn set_pointer_mode(&self, _blas: Handle, _mode: PointerMode) -> Result<()> {
        missing(Library::Blas)
    }
}
