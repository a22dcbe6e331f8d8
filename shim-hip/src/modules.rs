//! Loads device code, and launches the application's. HIP keeps no log of a load.

use std::ffi::CStr;
use std::ptr;

use cty::c_void;
use wharf_core::launch::Grid;
use wharf_core::platform::{Devices, ImageKind, Module, Modules};
use wharf_core::{Function, Handle, Result, Status, Stream};
use wharf_kernels::{HIP, HIP_CAST, Image, Images};
use wharf_shim::rules::{FOREIGN_IMAGE, NO_KERNEL, TOO_MUCH};

use crate::{Hip, api};

impl Hip {
    fn choose(&self, images: Images, device: u32, kind: ImageKind) -> Result<Option<Image>> {
        Ok(match kind {
            ImageKind::Machine => images.named(self.properties(device)?.architecture()),
            ImageKind::Portable => None,
        })
    }
}

impl Modules for Hip {
    fn kernel_image(&self, device: u32, kind: ImageKind) -> Result<Option<&[u8]>> {
        self.choose(HIP, device, kind)?.map(|image| self.images.get(image)).transpose()
    }

    fn cast_image(&self, device: u32, kind: ImageKind) -> Result<Option<&[u8]>> {
        self.choose(HIP_CAST, device, kind)?.map(|image| self.cast_images.get(image)).transpose()
    }

    unsafe fn load(&self, device: u32, image: &[u8]) -> Result<Module> {
        let (image, mut handle) = (image.as_ptr().cast(), Handle::NULL);
        let broken =
            [api::hipErrorInvalidValue, api::hipErrorInvalidImage, api::hipErrorInvalidKernelFile];
        // SAFETY: the caller vouches that the image is whole, and `handle` is writable.
        self.relaxed(device, |api| unsafe {
            api.hipModuleLoadData(&mut handle.0, image)
                .meaning(
                    &broken,
                    Status::InvalidValue,
                    "the image must be a code object or a bundle for the device",
                )?
                .meaning(&[api::hipErrorNoBinaryForGpu], Status::NotSupported, FOREIGN_IMAGE)?
                .check()
        })?;
        Ok(Module { device, handle })
    }

    unsafe fn function(&self, Module { device, handle }: Module, name: &CStr) -> Result<Function> {
        let mut function = Handle::NULL;
        // SAFETY: the caller vouches for the module, and `function` is writable.
        self.relaxed(device, |api| unsafe {
            api.hipModuleGetFunction(&mut function.0, handle.0, name.as_ptr())
                .meaning(&[api::hipErrorNotFound], Status::InvalidValue, NO_KERNEL)?
                .check()
        })?;
        Ok(Function(function))
    }

    unsafe fn launch_grid(
        &self,
        Stream { device, handle }: Stream,
        Function(kernel): Function,
        grid: &Grid,
        arguments: *const *const c_void,
    ) -> Result<()> {
        let ([bx, by, bz], [tx, ty, tz], shared) = (grid.blocks, grid.threads, grid.shared_bytes);
        let (list, none) = (arguments.cast_mut().cast(), ptr::null_mut());
        let refusals = [
            api::hipErrorInvalidValue,
            api::hipErrorInvalidConfiguration,
            api::hipErrorLaunchOutOfResources,
        ];
        // SAFETY: the caller vouches for the stream, the kernel and its arguments, which the
        // runtime copies during the call.
        self.within(device, |api| unsafe {
            api.hipModuleLaunchKernel(
                kernel.0, bx, by, bz, tx, ty, tz, shared, handle.0, list, none,
            )
            .meaning(&refusals, Status::InvalidSize, TOO_MUCH)?
            .check()
        })
    }

    unsafe fn unload(&self, Module { device, handle }: Module) -> Result<()> {
        // SAFETY: the caller vouches that the module is loaded, and is no longer used.
        self.destroying(device, |api| unsafe { api.hipModuleUnload(handle.0) }.check_destroyed())
    }
}
