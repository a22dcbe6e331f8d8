//! Loading kernels, and launching the application's.

use core::ffi::CStr;

use crate::launch::Grid;
use crate::{Function, Handle, Result, Stream};

/// Loaded device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Module {
    /// The device that it is loaded on.
    pub device: u32,
    /// The driver's handle.
    pub handle: Handle,
}

/// A form in which Wharf embeds its kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    /// A cubin or an AMD code object. It loads in about a millisecond, but an old driver may refuse it.
    Machine,
    /// PTX. The driver compiles it, which takes a second or more unless the driver's cache has it.
    Portable,
}

/// A back end's device code. Any of these calls but the launch may wait for the device.
pub trait Modules {
    /// Wharf's own kernels as `load` takes them, or `None` if no image of this kind fits the device.
    /// The first call for an image unpacks it, and the platform keeps it from then on.
    fn kernel_image(&self, device: u32, kind: ImageKind) -> Result<Option<&[u8]>>;

    /// As `kernel_image`, for the cast kernel.
    fn cast_image(&self, device: u32, kind: ImageKind) -> Result<Option<&[u8]>>;

    /// Compiles PTX for the device, and lends the machine code to `keep`. Unlike `load`, this holds
    /// up no other thread's calls. A back end without a compiler does nothing.
    ///
    /// # Safety
    ///
    /// The image is PTX, and ends with a NUL.
    unsafe fn compile(
        &self,
        _device: u32,
        _image: &[u8],
        _keep: &mut dyn FnMut(&[u8]),
    ) -> Result<()> {
        Ok(())
    }

    /// Loads device code. A broken image is an `InvalidValue`, and one that the driver can tell
    /// is for other devices or a newer driver is `NotSupported`.
    ///
    /// # Safety
    ///
    /// The image is whole and of the back end's format. PTX ends with a NUL.
    unsafe fn load(&self, device: u32, image: &[u8]) -> Result<Module>;

    /// Writes what the driver has to say of an image that `load` refused, if anything, as a C
    /// string. `log` is all zeros before the call.
    ///
    /// # Safety
    ///
    /// As for `load`.
    unsafe fn explain(&self, _device: u32, _image: &[u8], _log: &mut [u8]) -> Result<()> {
        Ok(())
    }

    /// Looks a kernel up, and finishes loading it, so that no launch has to. A name that the module
    /// lacks is an `InvalidValue`.
    ///
    /// # Safety
    ///
    /// The module is loaded.
    unsafe fn function(&self, module: Module, name: &CStr) -> Result<Function>;

    /// Lets a kernel's blocks have `bytes` of shared memory in all, where a driver must be asked.
    ///
    /// # Safety
    ///
    /// The kernel is loaded on the device, whose blocks can have that much.
    unsafe fn allow_shared(&self, _device: u32, _function: Function, _bytes: u32) -> Result<()> {
        Ok(())
    }

    /// Enqueues a kernel whose parameters only the driver knows, as [`Driver::launch`] does Wharf's.
    /// A grid that is too much for this kernel is an `InvalidSize`.
    ///
    /// # Safety
    ///
    /// As for [`Driver::launch`]. `arguments` lists the address of each parameter's value.
    ///
    /// [`Driver::launch`]: crate::Driver::launch
    unsafe fn launch_grid(
        &self,
        stream: Stream,
        function: Function,
        grid: &Grid,
        arguments: *const *const cty::c_void,
    ) -> Result<()>;

    /// Undoes `load`.
    ///
    /// # Safety
    ///
    /// The module is loaded, and its kernels neither run nor will be launched again.
    unsafe fn unload(&self, module: Module) -> Result<()>;
}
