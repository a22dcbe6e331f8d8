//! Finds ROCm's libraries, and creates hipBLAS and hipSPARSE handles. Each of those libraries is
//! loaded by the first call that needs it.

use std::path::Path;
use std::sync::OnceLock;
use std::{env, ptr};

use wharf_core::platform::{Libraries, Library, PointerMode};
use wharf_core::{Handle, Result, Status, Stream, error};
use wharf_shim::{Codes, SharedLibrary};

use crate::Hip;
use crate::api::{self, Blas, Sparse, rocm5, rocm6};

/// The libraries of one major version of ROCm. Another version's would load a second runtime.
#[derive(Debug)]
pub(crate) struct Rocm {
    pub(crate) runtime: &'static str,
    blas: &'static [&'static str],
    sparse: &'static [&'static str],
    /// This version's value of `hipMemoryTypeHost`.
    pub(crate) host_memory_type: u32,
}

/// Newest first.
static VERSIONS: [Rocm; 3] = [
    Rocm {
        runtime: "libamdhip64.so.7",
        blas: &["libhipblas.so.3"],
        sparse: &["libhipsparse.so.4"],
        host_memory_type: rocm6::hipMemoryTypeHost,
    },
    Rocm {
        runtime: "libamdhip64.so.6",
        blas: &["libhipblas.so.2"],
        sparse: &["libhipsparse.so.1"],
        host_memory_type: rocm6::hipMemoryTypeHost,
    },
    Rocm {
        runtime: "libamdhip64.so.5",
        blas: &["libhipblas.so.1", "libhipblas.so.0"],
        sparse: &["libhipsparse.so.0"],
        host_memory_type: rocm5::hipMemoryTypeHost,
    },
];

impl Rocm {
    pub(crate) fn is_5(&self) -> bool {
        self.runtime.ends_with(".5")
    }

    /// Loads a runtime.
    pub(crate) fn find() -> Result<(&'static Self, SharedLibrary)> {
        let found = load(&VERSIONS, |rocm| rocm.runtime);
        found.map_err(|reason| error!(NoDevice, "{reason}"; "no HIP runtime could be loaded; ROCM_PATH can name its place"))
    }
}

/// Loads the library of one of `choices`. A library that the application has loaded comes first,
/// because streams and handles work only with the copy that created them. The search then tries
/// `ROCM_PATH`, the system's search path and, if `ROCM_PATH` is unset, `/opt/rocm`.
fn load<T>(
    choices: &[T],
    name: impl Fn(&T) -> &'static str,
) -> Result<(&T, SharedLibrary), String> {
    if let Some(found) = choices.iter().find_map(|c| Some((c, SharedLibrary::if_loaded(name(c))?)))
    {
        return Ok(found);
    }
    let folders = match env::var_os("ROCM_PATH").filter(|root| !root.is_empty()) {
        Some(root) => [Path::new(&root).join("lib"), "".into()],
        None => ["".into(), "/opt/rocm/lib".into()],
    };
    let mut errors = Vec::new();
    for (folder, choice) in folders.iter().flat_map(|f| choices.iter().map(move |c| (f, c))) {
        match SharedLibrary::open(folder.join(name(choice))) {
            Ok(library) => return Ok((choice, library)),
            Err(reason) => errors.push((LoadError::of(&reason, name(choice)), reason)),
        }
    }
    match errors.into_iter().min_by_key(|&(kind, _)| kind) {
        Some((LoadError::Dependency | LoadError::Broken, reason)) => Err(reason),
        _ => Err(format!(
            "found no usable {}",
            Vec::from_iter(choices.iter().map(name)).join(" or ")
        )),
    }
}

/// Why a library did not load, with the most informative reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LoadError {
    Dependency,
    Broken,
    /// There is no such file, or only an empty one.
    Absent,
}

impl LoadError {
    /// Classifies the loader's message. It names the file at fault, which may be a dependency.
    fn of(reason: &str, name: &str) -> Self {
        let is_absent = |cause: &str| cause.contains("No such file") || cause == "file too short";
        match reason.split_once(": ") {
            Some((file, cause)) if file.ends_with(name) && is_absent(cause) => Self::Absent,
            Some((file, _)) if file.ends_with(name) => Self::Broken,
            _ => Self::Dependency,
        }
    }
}

/// The table of the first library with one of these names.
fn load_table<T>(
    names: &[&'static str],
    resolve: fn(&SharedLibrary) -> Result<T, &'static str>,
) -> Result<T> {
    let (name, library) = load(names, |name| name)
        .map_err(|reason| error!(NotSupported, "{reason}"; "install it, or set ROCM_PATH"))?;
    resolve(&library).map_err(|missing| error!(NotSupported, "{name} has no {missing}"))
}

impl Codes for Blas {
    const STATUSES: &[(u32, Status)] = &[
        (api::HIPBLAS_STATUS_ALLOC_FAILED, Status::MemoryError),
        (api::HIPBLAS_STATUS_NOT_SUPPORTED, Status::NotSupported),
    ];
}

impl Codes for Sparse {
    const STATUSES: &[(u32, Status)] = &[
        (api::HIPSPARSE_STATUS_ALLOC_FAILED, Status::MemoryError),
        (api::HIPSPARSE_STATUS_NOT_SUPPORTED, Status::NotSupported),
    ];
}

/// Each library that has been used, or the error from loading it.
#[derive(Debug, Default)]
pub(crate) struct LoadedLibraries {
    blas: OnceLock<Result<Blas>>,
    sparse: OnceLock<Result<Sparse>>,
    /// The atomics mode of a new BLAS handle, which differs between versions.
    atomics: OnceLock<u32>,
}

impl Hip {
    fn blas(&self) -> Result<&Blas> {
        let blas = self.libraries.blas.get_or_init(|| load_table(self.rocm.blas, Blas::resolve));
        blas.as_ref().map_err(Clone::clone)
    }

    fn sparse(&self) -> Result<&Sparse> {
        let load = || load_table(self.rocm.sparse, Sparse::resolve);
        self.libraries.sparse.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    fn create_blas(&self) -> Result<Handle> {
        let (blas, mut handle, mut atomics) = (self.blas()?, ptr::null_mut(), 0);
        // SAFETY: both places are writable, and nothing else knows of the handle yet.
        unsafe {
            blas.hipblasCreate(&mut handle).check()?;
            (blas.hipblasGetAtomicsMode(handle, &mut atomics).check())
                .inspect_err(|_| drop(blas.hipblasDestroy(handle)))?;
        }
        self.libraries.atomics.get_or_init(|| atomics);
        Ok(Handle(handle))
    }

    /// # Safety
    ///
    /// The handle is a live BLAS handle.
    unsafe fn reset_blas(&self, handle: Handle) -> Result<()> {
        const DEFAULT_MATH: u32 = 0;
        let (blas, atomics) = (self.blas()?, self.libraries.atomics.get());
        // SAFETY: the caller vouches for the handle. A null workspace restores the default one.
        unsafe {
            self.set_pointer_mode(handle, PointerMode::Host)?;
            atomics.map_or(Ok(()), |&mode| blas.hipblasSetAtomicsMode(handle.0, mode).check())?;
            blas.hipblasSetMathMode(handle.0, DEFAULT_MATH).check_if_present()?;
            blas.hipblasSetWorkspace(handle.0, ptr::null_mut(), 0).check_if_present()
        }
    }
}

impl Libraries for Hip {
    fn create_handle(&self, library: Library, device: u32) -> Result<Handle> {
        self.relaxed(device, |_| match library {
            Library::Blas => self.create_blas(),
            Library::Sparse => {
                let mut handle = Handle::NULL;
                // SAFETY: `handle` is writable.
                unsafe { self.sparse()?.hipsparseCreate(&mut handle.0) }.check().map(|()| handle)
            }
        })
    }

    unsafe fn destroy_handle(&self, library: Library, device: u32, handle: Handle) -> Result<()> {
        // SAFETY: the caller vouches that the handle is of this library, and is not used again.
        self.destroying(device, |_| unsafe {
            match library {
                Library::Blas => self.blas()?.hipblasDestroy(handle.0).check(),
                Library::Sparse => self.sparse()?.hipsparseDestroy(handle.0).check(),
            }
        })
    }

    unsafe fn bind_handle(&self, library: Library, handle: Handle, stream: Stream) -> Result<()> {
        let (handle, to) = (handle.0, stream.handle.0);
        // SAFETY: the caller vouches for the handle and the stream.
        self.relaxed(stream.device, |_| unsafe {
            match library {
                Library::Blas => self.blas()?.hipblasSetStream(handle, to).check(),
                Library::Sparse => self.sparse()?.hipsparseSetStream(handle, to).check(),
            }
        })
    }

    unsafe fn reset_handle(&self, library: Library, device: u32, handle: Handle) -> Result<()> {
        let on_host = api::HIPSPARSE_POINTER_MODE_HOST;
        // SAFETY: the caller vouches for the handle, and the null stream is always live.
        self.relaxed(device, |_| unsafe {
            self.bind_handle(library, handle, Stream::null(device))?;
            match library {
                Library::Blas => self.reset_blas(handle),
                Library::Sparse => {
                    self.sparse()?.hipsparseSetPointerMode(handle.0, on_host).check()
                }
            }
        })
    }

    unsafe fn pointer_mode(&self, blas: Handle) -> Result<PointerMode> {
        let mut mode = 0;
        // SAFETY: the caller vouches for the handle, and `mode` is writable.
        unsafe { self.blas()?.hipblasGetPointerMode(blas.0, &mut mode) }.check()?;
        Ok(if mode == PointerMode::Host as u32 { PointerMode::Host } else { PointerMode::Device })
    }

    unsafe fn set_pointer_mode(&self, blas: Handle, mode: PointerMode) -> Result<()> {
        // SAFETY: the caller vouches for the handle. hipBLAS numbers the modes as Wharf does.
        unsafe { self.blas()?.hipblasSetPointerMode(blas.0, mode as u32) }.check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_no_library_is_reported_ahead_of_one_that_is_absent() {
        let names = ["libwharf-absent.so", concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")];
        let reason = |names| load(names, |name: &&'static str| name).err().unwrap();
        assert_eq!(reason(&names[..1]), "found no usable libwharf-absent.so");
        assert!(reason(&names).ends_with("Cargo.toml: invalid ELF header"), "{}", reason(&names));
    }
}
