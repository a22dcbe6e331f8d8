//! Loads Wharf's kernels on one device.
//!
//! Machine code loads in a millisecond. If none matches the device, compiling the PTX takes over a
//! second. A background thread compiles it, and transfers use the copy engines in the meantime.

use std::sync::{Arc, Mutex, OnceLock};

use wharf_core::execute::Functions;
use wharf_core::kernel::Kernel;
use wharf_core::platform::{ImageKind, Module, Platform};
use wharf_core::{Function, Handle, Result, Status, error};

use super::Gpu;
use super::log::Log;
use crate::os::background::Background;
use crate::os::{heap, lock};

/// Whether a device has the kernels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Availability {
    Never,
    Compiling,
    Loaded,
}

/// The machine code that the driver compiled from the PTX, or `None` if compilation failed.
type Compilation = Background<Option<Vec<u8>>>;

#[derive(Default)]
pub(super) struct Kernels {
    /// Unset until the kernels are first needed, and `None` if they do not run on this device.
    loaded: OnceLock<Option<(Module, Functions)>>,
    /// The background compilation, if one has started. The lock is held while an image loads.
    compilation: Mutex<Option<Arc<Compilation>>>,
}

impl Kernels {
    /// Kernels that are never loaded.
    pub(super) fn none() -> Self {
        Self { loaded: OnceLock::from(None), compilation: Mutex::default() }
    }

    pub(super) fn are_refused(&self) -> bool {
        matches!(self.loaded.get(), Some(None))
    }

    pub(super) fn loaded(&self) -> Option<&(Module, Functions)> {
        self.loaded.get()?.as_ref()
    }
}

impl Gpu {
    /// The kernels, if they have been loaded.
    pub(crate) fn functions(&self) -> Option<&Functions> {
        self.kernels.loaded().map(|(_, functions)| functions)
    }

    /// Loads the kernels, unless they are still compiling, already loaded or known not to load.
    pub(crate) fn try_load_kernels(&self, log: &Log) -> Result<Availability> {
        if self.kernels.loaded.get().is_none() {
            let mut compilation = lock(&self.kernels.compilation);
            if self.kernels.loaded.get().is_none() {
                let loaded = match self.load(&mut compilation).transpose() {
                    None => return Ok(Availability::Compiling),
                    // Running out of memory may be transient, so the next transfer tries again.
                    Some(Err(error)) if error.status() == Status::MemoryError => return Err(error),
                    Some(loaded) => loaded,
                };
                let warn = |cause: &_| {
                    let index = self.index;
                    log.warn(format_args!(
                        "device {index} uses the vendor's slower copies: {cause}"
                    ));
                };
                self.kernels.loaded.get_or_init(|| loaded.inspect_err(warn).ok());
                *compilation = None;
            }
        }
        Ok(if self.functions().is_some() { Availability::Loaded } else { Availability::Never })
    }

    /// Loads the kernels if that has not been tried, and waits for any compilation.
    pub(crate) fn load_kernels(&self, log: &Log) -> Result<Availability> {
        if self.try_load_kernels(log)? == Availability::Compiling {
            let compilation = lock(&self.kernels.compilation).clone();
            compilation.inspect(|compilation| _ = compilation.wait());
        }
        self.try_load_kernels(log)
    }

    /// Loads the machine code, or else the compiled PTX. Returns `None` while the PTX compiles.
    fn load(
        &self,
        compilation: &mut Option<Arc<Compilation>>,
    ) -> Result<Option<(Module, Functions)>> {
        let image = |kind| self.platform.kernel_image(self.index, kind);
        let mut refusal =
            error!(NotSupported, "Wharf has no kernels for {}", self.properties.architecture());
        if compilation.is_none()
            && let Some(machine) = image(ImageKind::Machine)?
        {
            // SAFETY: the image is the platform's own.
            match unsafe { self.load_image(machine) } {
                Err(error)
                    if matches!(error.status(), Status::InvalidValue | Status::NotSupported) =>
                {
                    refusal = error;
                }
                outcome => return outcome.map(Some),
            }
        }

        let portable = image(ImageKind::Portable)?.ok_or(refusal)?;
        if compilation.is_none() {
            let (platform, device) = (Arc::clone(&self.platform), self.index);
            let started = Background::start("wharf-compile", move || compile(&*platform, device));
            *compilation = started.ok().map(Arc::new);
        }
        // If the thread did not start or compilation failed, load the PTX itself. The driver then
        // compiles it during the load, or reports why it cannot.
        let image = match compilation.as_deref().map(Background::result) {
            Some(None) => return Ok(None),
            Some(Some(Some(compiled))) => compiled,
            _ => portable,
        };
        // SAFETY: the image is the platform's own, or the platform compiled it from that image.
        unsafe { self.load_image(image) }.map(Some)
    }

    /// # Safety
    ///
    /// The image is complete, and in the back end's format.
    unsafe fn load_image(&self, image: &[u8]) -> Result<(Module, Functions)> {
        // SAFETY: the caller's contract is the same.
        let module = unsafe { self.platform.load(self.index, image) }?;
        let mut functions = [Function(Handle::NULL); Kernel::COUNT];
        for kernel in Kernel::all() {
            // SAFETY: the module is loaded, and nothing has been launched from it.
            functions[kernel.index()] = unsafe {
                self.platform
                    .function(module, kernel.name())
                    .inspect_err(|_| drop(self.platform.unload(module)))
            }?;
        }
        Ok((module, functions))
    }
}

fn compile(platform: &dyn Platform, device: u32) -> Option<Vec<u8>> {
    let (portable, mut compiled) =
        (platform.kernel_image(device, ImageKind::Portable).ok()??, None);
    let mut keep = |image: &[u8]| compiled = heap::collect(image.iter().copied()).ok();
    // SAFETY: the image is the platform's own.
    unsafe { platform.compile(device, portable, &mut keep) }.ok().and(compiled)
}
