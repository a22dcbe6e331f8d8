//! Loads device code, and launches the application's.

use std::ffi::CStr;
use std::{ptr, slice};

use cty::c_void;
use wharf_core::launch::Grid;
use wharf_core::platform::{ImageKind, Module, Modules};
use wharf_core::{Function, Handle, Result, Status, Stream};
use wharf_kernels::{CUDA, CUDA_CAST, Image, Images};
use wharf_shim::Reply;
use wharf_shim::rules::{FOREIGN_IMAGE, NO_KERNEL, TOO_MUCH};

use crate::Cuda;
use crate::api::Api;
use crate::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
};
use crate::sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
use crate::sys::CUjitInputType::CU_JIT_INPUT_PTX;
use crate::sys::CUresult::{self, *};

/// The driver's answers to an image that it cannot read. An old driver gives them for a new cubin.
const BROKEN: [CUresult; 3] =
    [CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_INVALID_PTX, CUDA_ERROR_INVALID_SOURCE];
/// Its answers to an image that it can tell is for other devices or a newer driver.
const FOREIGN: [CUresult; 2] = [CUDA_ERROR_NO_BINARY_FOR_GPU, CUDA_ERROR_UNSUPPORTED_PTX_VERSION];

/// Tells a refusal of the image from a failure of the driver.
fn check_image(reply: Reply<'_, Api>) -> Result<Reply<'_, Api>> {
    reply
        .meaning(
            &BROKEN,
            Status::InvalidValue,
            "the image must be PTX, a cubin or a fatbin for the device",
        )?
        .meaning(&FOREIGN, Status::NotSupported, FOREIGN_IMAGE)
}

impl Cuda {
    fn choose(&self, images: Images, device: u32, kind: ImageKind) -> Result<Option<Image>> {
        let capability = self.capability(device)?;
        Ok(match kind {
            ImageKind::Machine => images.cubin(capability),
            ImageKind::Portable => images.ptx(capability),
        })
    }
}

impl Modules for Cuda {
    fn kernel_image(&self, device: u32, kind: ImageKind) -> Result<Option<&[u8]>> {
        self.choose(CUDA, device, kind)?.map(|image| self.images.get(image)).transpose()
    }

    fn cast_image(&self, device: u32, kind: ImageKind) -> Result<Option<&[u8]>> {
        self.choose(CUDA_CAST, device, kind)?.map(|image| self.cast_images.get(image)).transpose()
    }

    unsafe fn compile(&self, device: u32, image: &[u8], keep: &mut dyn FnMut(&[u8])) -> Result<()> {
        let (ptx, kind) = (image.as_ptr().cast_mut().cast(), CU_JIT_INPUT_PTX as u32);
        let (mut linker, mut cubin, mut bytes) = (ptr::null_mut(), ptr::null_mut(), 0);
        let (options, values) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the driver only reads the image, and the three places are writable. The cubin is
        // the linker's, and is valid until that is destroyed.
        self.relaxed(device, |api| unsafe {
            api.cuLinkCreate_v2(0, options, values, &mut linker).check()?;
            let name = c"wharf".as_ptr();
            let linked = api
                .cuLinkAddData_v2(linker, kind, ptx, image.len(), name, 0, options, values)
                .check()
                .and_then(|()| api.cuLinkComplete(linker, &mut cubin, &mut bytes).check())
                .map(|()| keep(slice::from_raw_parts(cubin.cast(), bytes)));
            linked.and(api.cuLinkDestroy(linker).check())
        })
    }

    unsafe fn load(&self, device: u32, image: &[u8]) -> Result<Module> {
        let mut module = ptr::null_mut();
        // SAFETY: the caller vouches that the image is whole, and `module` is writable.
        self.relaxed(device, |api| unsafe {
            check_image(api.cuModuleLoadData(&mut module, image.as_ptr().cast()))?.check()
        })?;
        Ok(Module { device, handle: Handle(module) })
    }

    unsafe fn explain(&self, device: u32, image: &[u8], log: &mut [u8]) -> Result<()> {
        let mut options =
            [CU_JIT_ERROR_LOG_BUFFER as u32, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES as u32];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
        let (image, mut module) = (image.as_ptr().cast(), ptr::null_mut());
        // SAFETY: as for `load`, and the log has the size that the options give. If the image
        // loads this time, nothing has used it.
        self.relaxed(device, |api| unsafe {
            let reply = api.cuModuleLoadDataEx(
                &mut module,
                image,
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            );
            if reply.succeeded() { api.cuModuleUnload(module).check() } else { Ok(()) }
        })
    }

    unsafe fn function(&self, module: Module, name: &CStr) -> Result<Function> {
        let mut function = ptr::null_mut();
        // SAFETY: the caller vouches for the module, and `function` is writable.
        self.relaxed(module.device, |api| unsafe {
            // With lazy loading, these two calls may be the first to read the kernel's code.
            check_image(api.cuModuleGetFunction(&mut function, module.handle.0, name.as_ptr()))?
                .meaning(&[CUDA_ERROR_NOT_FOUND], Status::InvalidValue, NO_KERNEL)?
                .check()?;
            // In a driver without this call, looking a kernel up loads all of it.
            check_image(api.cuFuncLoad(function))?.check_if_present()
        })?;
        Ok(Function(Handle(function)))
    }

    unsafe fn allow_shared(&self, device: u32, function: Function, bytes: u32) -> Result<()> {
        let (kernel, mut declared) = (function.0.0, 0);
        // SAFETY: the caller vouches for the kernel, and `declared` is writable.
        self.relaxed(device, |api| unsafe {
            api.cuFuncGetAttribute(
                &mut declared,
                CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES as u32,
                kernel,
            )
            .check()?;
            let dynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as u32;
            api.cuFuncSetAttribute(kernel, dynamic, bytes.cast_signed() - declared).check()
        })
    }

    unsafe fn launch_grid(
        &self,
        stream: Stream,
        function: Function,
        grid: &Grid,
        arguments: *const *const c_void,
    ) -> Result<()> {
        let Grid { blocks: [bx, by, bz], threads: [tx, ty, tz], shared_bytes: shared, .. } = *grid;
        let (kernel, on, list) = (function.0.0, stream.handle.0, arguments.cast_mut().cast());
        let refusals = [CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES];
        // SAFETY: the caller vouches for the stream, the kernel and its arguments. The driver only
        // reads those, and only during the call.
        self.within(stream.device, |api| unsafe {
            api.cuLaunchKernel(kernel, bx, by, bz, tx, ty, tz, shared, on, list, ptr::null_mut())
                .meaning(&refusals, Status::InvalidSize, TOO_MUCH)?
                .check()
        })
    }

    unsafe fn unload(&self, module: Module) -> Result<()> {
        // SAFETY: the caller vouches that the module is loaded, and is no longer used.
        self.destroying(module.device, |api| unsafe {
            api.cuModuleUnload(module.handle.0).check_destroyed()
        })
    }
}
