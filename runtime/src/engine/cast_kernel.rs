//! Loads the cast kernel on one device, at the first cast that needs it.
//!
//! If no machine code matches the device, the driver compiles the PTX during that cast. It is one
//! small kernel, so that needs no background thread.

use std::sync::Mutex;

use wharf_core::cast::KERNEL_NAME;
use wharf_core::platform::{ImageKind, Module};
use wharf_core::{Function, Result, Status, error};

use super::log::Log;
use super::{Availability, Gpu};
use crate::os::lock;

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Untried,
    Refused,
    Loaded(Module, Function),
}

#[derive(Default)]
pub(super) struct CastKernel(Mutex<State>);

impl CastKernel {
    pub(super) fn module(&self) -> Option<Module> {
        if let State::Loaded(module, _) = *lock(&self.0) { Some(module) } else { None }
    }
}

impl Gpu {
    /// The cast kernel, or `None` if it does not run on this device. The planner takes kernels to be
    /// available all together, so this first waits for the copy kernels.
    pub(crate) fn cast_kernel(&self, log: &Log) -> Result<Option<Function>> {
        if self.load_kernels(log)? != Availability::Loaded {
            return Ok(None);
        }
        let mut state = lock(&self.cast_kernel.0);
        if let State::Untried = *state {
            let is_refusal = |status| matches!(status, Status::InvalidValue | Status::NotSupported);
            let loaded = self.load_cast_image(ImageKind::Machine).or_else(|error| {
                if is_refusal(error.status()) {
                    self.load_cast_image(ImageKind::Portable)
                } else {
                    Err(error)
                }
            });
            *state = match loaded {
                Ok((module, function)) => State::Loaded(module, function),
                // Running out of memory may be transient, so the next cast tries again.
                Err(error) if error.status() == Status::MemoryError => return Err(error),
                Err(cause) => {
                    let index = self.index;
                    log.warn(format_args!(
                        "device {index} leaves casts to the host, with slower copies: {cause}"
                    ));
                    State::Refused
                }
            };
        }
        Ok(if let State::Loaded(_, function) = *state { Some(function) } else { None })
    }

    fn load_cast_image(&self, kind: ImageKind) -> Result<(Module, Function)> {
        let image = self.platform.cast_image(self.index, kind)?.ok_or_else(|| {
            error!(
                NotSupported,
                "no image of the cast kernel loads on {}",
                self.properties.architecture()
            )
        })?;
        // SAFETY: the image is the platform's own, and nothing has been launched from the module.
        unsafe {
            let module = self.platform.load(self.index, image)?;
            let function = self.platform.function(module, KERNEL_NAME);
            Ok((module, function.inspect_err(|_| drop(self.platform.unload(module)))?))
        }
    }
}
