//! The extension module of the Python package: addresses, streams and lifetimes.
//!
//! NumPy's rules, and the choice of an array's protocol, are in the package's Python code. How bytes
//! move is up to the crate `wharf`. Whatever may wait for a device runs without the GIL.

mod dlpack;
mod error;
mod gpu;
mod memory;
mod operand;
mod pages;
mod pending;
mod transfer;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _wharf {
    #[pymodule_export]
    use crate::dlpack::{from_capsule, from_dlpack, from_exchange_api, to_dlpack};
    #[pymodule_export]
    use crate::gpu::{device_count, dlpack_device};
    #[pymodule_export]
    use crate::memory::{PinnedMemory, allocate, empty_cache, export_address, pool_bytes};
    #[pymodule_export]
    use crate::operand::{Operand, from_cuda_interface, from_ndarray};
    #[pymodule_export]
    use crate::pages::touch_pages;
    #[pymodule_export]
    use crate::pending::{Transfer, wait_for_all};
    #[pymodule_export]
    use crate::transfer::{Conversion, check_layouts, transfer};

    #[pymodule_export]
    const VERSION: &str = wharf::VERSION;
}
