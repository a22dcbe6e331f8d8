//! Handles of cuBLAS and cuSPARSE. Each library is loaded by the first call that needs it.

use std::ptr;
use std::sync::OnceLock;

use cty::c_int;
use wharf_core::platform::{Libraries, Library, PointerMode};
use wharf_core::{Handle, Result, Status, Stream, error};
use wharf_shim::{Codes, SharedLibrary, functions};

use crate::Cuda;
use crate::api::Raw;

/// A library's names, newest first, each with the first major version of CUDA that has it.
type Names = [(u32, &'static str)];

const BLAS: &Names = &[
    (13, "libcublas.so.13"),
    (12, "libcublas.so.12"),
    (11, "libcublas.so.11"),
    (10, "libcublas.so.10"),
];
const SPARSE: &Names =
    &[(12, "libcusparse.so.12"), (11, "libcusparse.so.11"), (10, "libcusparse.so.10")];

/// The value of every mode of a new handle.
const DEFAULT: u32 = 0;

functions! {
    /// cuBLAS.
    struct Blas;
    required {
        cublasCreate_v2(handle: *mut Raw);
        cublasDestroy_v2(handle: Raw);
        cublasSetStream_v2(handle: Raw, stream: Raw);
        cublasGetPointerMode_v2(handle: Raw, mode: *mut u32);
        cublasSetPointerMode_v2(handle: Raw, mode: u32);
        cublasSetAtomicsMode(handle: Raw, mode: u32);
        cublasSetMathMode(handle: Raw, mode: u32);
    }
    optional {
        cublasSetSmCountTarget(handle: Raw, count: c_int);
    }
}

functions! {
    /// cuSPARSE.
    struct Sparse;
    required {
        cusparseCreate(handle: *mut Raw);
        cusparseDestroy(handle: Raw);
        cusparseSetStream(handle: Raw, stream: Raw);
        cusparseSetPointerMode(handle: Raw, mode: u32);
    }
    optional {}
}

impl Codes for Blas {
    /// `CUBLAS_STATUS_ALLOC_FAILED` and `CUBLAS_STATUS_NOT_SUPPORTED`.
    const STATUSES: &[(u32, Status)] = &[(3, Status::MemoryError), (15, Status::NotSupported)];
}

impl Codes for Sparse {
    /// `CUSPARSE_STATUS_ALLOC_FAILED` and `CUSPARSE_STATUS_NOT_SUPPORTED`.
    const STATUSES: &[(u32, Status)] = &[(2, Status::MemoryError), (10, Status::NotSupported)];
}

/// Each library that has been used, or the error from loading it.
#[derive(Debug, Default)]
pub(crate) struct LoadedLibraries {
    blas: OnceLock<Result<Blas>>,
    sparse: OnceLock<Result<Sparse>>,
}

impl Cuda {
    fn blas(&self) -> Result<&Blas> {
        let load = || self.load_library("cuBLAS", BLAS, Blas::resolve);
        self.libraries.blas.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    fn sparse(&self) -> Result<&Sparse> {
        let load = || self.load_library("cuSPARSE", SPARSE, Sparse::resolve);
        self.libraries.sparse.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    /// Prefers the version that the application has loaded, because a handle works only with the
    /// version that created it. Otherwise loads the newest version that the driver can run.
    fn load_library<T>(
        &self,
        title: &str,
        names: &Names,
        resolve: fn(&SharedLibrary) -> Result<T, &'static str>,
    ) -> Result<T> {
        let mut runnable = names.iter().filter(|(major, _)| *major <= self.version.0);
        let library = (names.iter().find_map(|(_, name)| SharedLibrary::if_loaded(name)))
            .or_else(|| runnable.find_map(|(_, name)| SharedLibrary::open(name).ok()))
            .ok_or_else(|| {
                error!(NotSupported, "no {title} for CUDA {} or older could be loaded", self.version.0;
                    "install it, or add its folder to LD_LIBRARY_PATH")
            })?;
        resolve(&library).map_err(|name| error!(NotSupported, "this {title} has no {name}"))
    }
}

impl Libraries for Cuda {
    fn create_handle(&self, library: Library, device: u32) -> Result<Handle> {
        let mut handle = ptr::null_mut();
        // SAFETY: `handle` is writable.
        self.relaxed(device, |_| unsafe {
            match library {
                Library::Blas => self.blas()?.cublasCreate_v2(&mut handle).check(),
                Library::Sparse => self.sparse()?.cusparseCreate(&mut handle).check(),
            }
        })?;
        Ok(Handle(handle))
    }

    unsafe fn destroy_handle(&self, library: Library, device: u32, handle: Handle) -> Result<()> {
        // SAFETY: the caller vouches that the handle is of this library, and is not used again.
        self.destroying(device, |_| unsafe {
            match library {
                Library::Blas => self.blas()?.cublasDestroy_v2(handle.0).check(),
                Library::Sparse => self.sparse()?.cusparseDestroy(handle.0).check(),
            }
        })
    }

    unsafe fn bind_handle(&self, library: Library, handle: Handle, stream: Stream) -> Result<()> {
        let (handle, to) = (handle.0, stream.handle.0);
        // SAFETY: the caller vouches for the handle and the stream.
        self.relaxed(stream.device, |_| unsafe {
            match library {
                Library::Blas => self.blas()?.cublasSetStream_v2(handle, to).check(),
                Library::Sparse => self.sparse()?.cusparseSetStream(handle, to).check(),
            }
        })
    }

    unsafe fn reset_handle(&self, library: Library, device: u32, handle: Handle) -> Result<()> {
        // Setting a BLAS handle's stream also removes any workspace that the user gave it.
        // SAFETY: the caller vouches for the handle, and the null stream is always live.
        unsafe { self.bind_handle(library, handle, Stream::null(device)) }?;
        // SAFETY: the caller vouches for the handle.
        self.relaxed(device, |_| unsafe {
            match library {
                Library::Blas => {
                    let blas = self.blas()?;
                    blas.cublasSetPointerMode_v2(handle.0, DEFAULT).check()?;
                    blas.cublasSetAtomicsMode(handle.0, DEFAULT).check()?;
                    blas.cublasSetMathMode(handle.0, DEFAULT).check()?;
                    blas.cublasSetSmCountTarget(handle.0, 0).check_if_present()
                }
                Library::Sparse => self.sparse()?.cusparseSetPointerMode(handle.0, DEFAULT).check(),
            }
        })
    }

    unsafe fn pointer_mode(&self, blas: Handle) -> Result<PointerMode> {
        let mut mode = DEFAULT;
        // SAFETY: the caller vouches for the handle, and `mode` is writable.
        unsafe { self.blas()?.cublasGetPointerMode_v2(blas.0, &mut mode) }.check()?;
        Ok(if mode == PointerMode::Host as u32 { PointerMode::Host } else { PointerMode::Device })
    }

    unsafe fn set_pointer_mode(&self, blas: Handle, mode: PointerMode) -> Result<()> {
        // SAFETY: the caller vouches for the handle. cuBLAS numbers the modes as Wharf does.
        unsafe { self.blas()?.cublasSetPointerMode_v2(blas.0, mode as u32) }.check()
    }
}
