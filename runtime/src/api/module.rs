//! The application's own device code: loading it, and finding its kernels.
//!
//! Every step that may wait for the device happens here, with no lock held, so a launch never waits.

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::{fmt, io, iter};

use wharf_core::platform::{self, Platform};
use wharf_core::{Error, Function, Result, error};

use crate::Device;
use crate::os::{fork, heap};

/// The capacity of the driver's log. Its first messages are the ones that matter.
const LOG_BYTES: usize = 8 << 10;

/// Loaded code. It holds no reference to the runtime, so the runtime can keep it for graphs. Its
/// last owner waits for its launches before dropping it.
pub(crate) struct Code {
    platform: Arc<dyn Platform>,
    module: platform::Module,
    /// HIP reads the image in place for as long as it is loaded.
    _image: Vec<u64>,
}

impl Drop for Code {
    fn drop(&mut self) {
        if !fork::is_child() {
            // SAFETY: the module is loaded, and no launch is in flight. This fails only if the
            // device has failed.
            let _ = unsafe { self.platform.unload(self.module) };
        }
    }
}

struct Loaded {
    // The code must be dropped before the device, which keeps the runtime alive.
    code: Arc<Code>,
    device: Device,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if !fork::is_child() {
            // The launches have ended even after an error, which the queue's next wait reports.
            let _ = self.device.wharf.runtime().drain();
        }
    }
}

/// Device code that is loaded on one device.
///
/// Clones and [`Kernel`]s share it. Dropping the last of them waits for Wharf's launches and
/// transfers in flight, and unloads it.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

/// A kernel of a [`Module`], ready for [`Queue::launch`](crate::Queue::launch).
#[derive(Clone)]
pub struct Kernel {
    pub(crate) function: Function,
    pub(crate) name: Arc<CString>,
    module: Module,
}

/// Why an image did not load. It prints with the driver's whole log. Converted to an [`Error`], it
/// keeps the log's first line.
#[derive(Clone, PartialEq, Eq)]
pub struct LoadError(Box<(Error, String)>);

impl Device {
    /// Loads device code: PTX, a cubin or a fatbin on CUDA, and a code object or a bundle on HIP.
    /// The image is copied, and needs no final NUL and no alignment. Choose it by
    /// [`backend`](Self::backend) and [`architecture`](crate::Properties::architecture).
    ///
    /// This may wait for all work on the device. The host back end gives `NotSupported`.
    ///
    /// # Safety
    ///
    /// A binary image is complete, since drivers take its size from its headers. PTX may
    /// be any text.
    pub unsafe fn load(&self, image: &[u8]) -> Result<Module, LoadError> {
        let platform = &self.gpu()?.platform;
        if image.is_empty() {
            return Err(error!(InvalidValue, "the image is empty").into());
        }
        let (runtime, index) = (self.wharf.runtime(), self.index());
        runtime.log.trace(format_args!("load {} bytes on device {index}", image.len()));
        // ELF needs its headers aligned, and PTX a NUL at its end.
        let mut words = heap::collect(iter::repeat_n(0u64, image.len() / size_of::<u64>() + 1))?;
        let copy = bytemuck::cast_slice_mut(&mut words);
        copy[..image.len()].copy_from_slice(image);
        // SAFETY: the caller vouches for the image, which now ends with a NUL.
        let module = unsafe { platform.load(index, copy) }.map_err(|error| {
            let mut log = vec![0; LOG_BYTES];
            // SAFETY: as for the load. If this fails too, the load's error is reported without a log.
            let _ = unsafe { platform.explain(index, copy, &mut log[..LOG_BYTES - 1]) };
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            LoadError(Box::new((error, log.trim().to_owned())))
        })?;
        let code = Arc::new(Code { platform: Arc::clone(platform), module, _image: words });
        Ok(Module(Arc::new(Loaded { code, device: self.clone() })))
    }
}

impl Module {
    /// The device that it is loaded on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The kernel with this name, or `InvalidValue`. This finishes loading it, which may wait for
    /// all work on the device, so look a kernel up once and keep it.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let gpu = self.device().gpu()?;
        let symbol = CString::from_vec_with_nul(heap::collect(name.bytes().chain([0]))?)
            .map_err(|_| error!(InvalidValue, "name is {name:?}"; "it cannot hold a NUL"))?;
        // SAFETY: the module is loaded while `self` lives, and the limit is the device's own.
        let function = unsafe {
            let found = gpu.platform.function(self.0.code.module, &symbol);
            let function = found.map_err(|error| error.within(format_args!("kernel {name}")))?;
            gpu.platform.allow_shared(gpu.index, function, gpu.properties.most_shared_bytes())?;
            function
        };
        Ok(Kernel { function, name: Arc::new(symbol), module: self.clone() })
    }
}

impl Kernel {
    /// The module that it belongs to.
    pub const fn module(&self) -> &Module {
        &self.module
    }

    pub(crate) fn code(&self) -> &Arc<Code> {
        &self.module.0.code
    }
}

impl LoadError {
    /// The driver's call and code, with their status.
    pub fn error(&self) -> &Error {
        &self.0.0
    }

    /// The log of the driver's compiler, which may be empty. On HIP it always is.
    pub fn log(&self) -> &str {
        &self.0.1
    }
}

impl From<Error> for LoadError {
    fn from(error: Error) -> Self {
        Self(Box::new((error, String::new())))
    }
}

impl From<LoadError> for Error {
    fn from(failure: LoadError) -> Self {
        let (error, log) = *failure.0;
        match log.lines().next() {
            Some(line) => {
                Self::new(error.status(), format_args!("{line}"), "the image does not load")
            }
            None => error,
        }
    }
}

impl From<LoadError> for io::Error {
    fn from(failure: LoadError) -> Self {
        Error::from(failure).into()
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.error())?;
        self.log().lines().try_for_each(|line| write!(f, "\n{line}"))
    }
}

impl fmt::Debug for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.error().status())
    }
}

impl std::error::Error for LoadError {}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("device", self.device()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name).field("module", &self.module).finish()
    }
}
