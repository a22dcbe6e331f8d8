//! Loading kernels. One image stands for the copy kernels of `kernel`, and one for the cast kernel.

use std::collections::HashMap;
use std::ffi::CStr;

use cty::c_void;
use wharf_core::cast;
use wharf_core::kernel::Kernel;
use wharf_core::launch::Grid;
use wharf_core::platform::{ImageKind, Module, Modules};
use wharf_core::{Error, Function, Handle, Result, Stream, error};

use wharf_shim::lock;

use crate::{Host, new_handle};

const COPY_IMAGE: &[u8] = b"Wharf's copy kernels for the host";
const CAST_IMAGE: &[u8] = b"Wharf's cast kernel for the host";

/// A kernel of either image.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Entry {
    Copy(Kernel),
    Cast,
}

impl Entry {
    const fn name(self) -> &'static CStr {
        match self {
            Self::Copy(kernel) => kernel.name(),
            Self::Cast => cast::KERNEL_NAME,
        }
    }
}

/// The loaded modules, by device and handle, each with its functions.
#[derive(Debug, Default)]
pub(crate) struct ModuleTable(HashMap<(u32, Handle), Vec<(Function, Entry)>>);

impl ModuleTable {
    /// The kernel that `function` names on `device`.
    pub(crate) fn kernel(&self, device: u32, function: Function) -> Result<Entry> {
        let modules = self.0.iter().filter(|((owner, _), _)| *owner == device);
        let mut loaded = modules.flat_map(|(_, functions)| functions);
        loaded.find_map(|&(known, entry)| (known == function).then_some(entry)).ok_or_else(|| {
            error!(DriverError, "kernel {:p} is not loaded on device {device}", function.0.0)
        })
    }
}

fn not_loaded(Module { device, handle }: Module) -> Error {
    error!(DriverError, "module {:p} is not loaded on device {device}", handle.0)
}

fn only_copies() -> Error {
    error!(NotSupported, "the host back end runs only Wharf's copy kernels")
}

impl Modules for Host {
    fn kernel_image(&self, _device: u32, kind: ImageKind) -> Result<Option<&[u8]>> {
        Ok((kind == ImageKind::Machine).then_some(COPY_IMAGE))
    }

    fn cast_image(&self, _device: u32, kind: ImageKind) -> Result<Option<&[u8]>> {
        Ok((kind == ImageKind::Machine).then_some(CAST_IMAGE))
    }

    unsafe fn load(&self, device: u32, image: &[u8]) -> Result<Module> {
        self.check_device(device)?;
        let (handle, function) = (new_handle(), |entry| (Function(new_handle()), entry));
        let functions = match image {
            COPY_IMAGE => Kernel::all().map(Entry::Copy).map(function).collect(),
            CAST_IMAGE => vec![function(Entry::Cast)],
            _ => return Err(only_copies()),
        };
        lock(&self.modules).0.insert((device, handle), functions);
        Ok(Module { device, handle })
    }

    unsafe fn function(&self, module: Module, name: &CStr) -> Result<Function> {
        let table = lock(&self.modules);
        let functions =
            table.0.get(&(module.device, module.handle)).ok_or_else(|| not_loaded(module))?;
        let found = functions.iter().find(|(_, entry)| entry.name() == name);
        found
            .map(|&(function, _)| function)
            .ok_or_else(|| error!(InvalidValue, "the module has no kernel {name:?}"))
    }

    unsafe fn launch_grid(
        &self,
        _: Stream,
        _: Function,
        _: &Grid,
        _: *const *const c_void,
    ) -> Result<()> {
        Err(only_copies())
    }

    unsafe fn unload(&self, module: Module) -> Result<()> {
        let functions = lock(&self.modules).0.remove(&(module.device, module.handle));
        functions.map(drop).ok_or_else(|| not_loaded(module))
    }
}
