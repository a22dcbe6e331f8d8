//! The driver's functions, as `cuda.h` declares them after its macros have added `_v2`.
//!
//! A newer driver can write values that an enum lacks, so everything that it writes is an integer.
//! Handles are untyped. The required functions are all in CUDA 10.2.

use cty::{c_char, c_int, c_uint, c_void};
use wharf_core::{Result, error};
use wharf_shim::{SharedLibrary, StreamCallback, functions};

use crate::partitions::Resource;
use crate::pools::{AccessDesc, Location, PoolProperties};
use crate::status;
use crate::sys::{CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUdevice, CUdevice_attribute, CUdeviceptr};

/// The name without `.1` is often the toolkit's stub, even beside a working driver.
const LIBRARY: &str = "libcuda.so.1";

/// A context, stream, event or other object of the driver.
pub(crate) type Raw = *mut c_void;

functions! {
    /// The CUDA driver.
    struct Api;
    required {
        cuInit(flags: c_uint);
        cuDriverGetVersion(version: *mut c_int);
        cuGetErrorName(code: u32, name: *mut *const c_char);

        cuDeviceGetCount(count: *mut c_int);
        cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
        cuDeviceGetName(name: *mut c_char, room: c_int, device: CUdevice);
        cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
        cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
        cuDeviceCanAccessPeer(can: *mut c_int, device: CUdevice, peer: CUdevice);

        cuDevicePrimaryCtxRetain(context: *mut Raw, device: CUdevice);
        cuDevicePrimaryCtxGetState(device: CUdevice, flags: *mut c_uint, active: *mut c_int);
        cuCtxGetCurrent(context: *mut Raw);
        cuCtxSetCurrent(context: Raw);
        cuCtxPushCurrent_v2(context: Raw);
        cuCtxPopCurrent_v2(context: *mut Raw);
        cuCtxGetDevice(device: *mut CUdevice);
        cuCtxSynchronize();
        cuCtxEnablePeerAccess(peer: Raw, flags: c_uint);
        cuCtxGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int);
        cuThreadExchangeStreamCaptureMode(mode: *mut u32);

        cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
        cuMemAlloc_v2(start: *mut CUdeviceptr, bytes: usize);
        cuMemAllocManaged(start: *mut CUdeviceptr, bytes: usize, flags: c_uint);
        cuMemFree_v2(start: CUdeviceptr);
        cuMemHostAlloc(start: *mut *mut c_void, bytes: usize, flags: c_uint);
        cuMemFreeHost(start: *mut c_void);
        cuMemHostRegister_v2(start: *mut c_void, bytes: usize, flags: c_uint);
        cuMemHostUnregister(start: *mut c_void);
        cuPointerGetAttributes(
            count: c_uint, attributes: *mut u32, values: *mut *mut c_void,
            address: CUdeviceptr,
        );

        cuMemcpyAsync(dst: CUdeviceptr, src: CUdeviceptr, bytes: usize, stream: Raw);
        cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: Raw);
        cuMemcpy3DAsync_v2(copy: *const CUDA_MEMCPY3D, stream: Raw);

        cuStreamCreateWithPriority(stream: *mut Raw, flags: c_uint, priority: c_int);
        cuStreamDestroy_v2(stream: Raw);
        cuStreamGetCtx(stream: Raw, context: *mut Raw);
        cuStreamQuery(stream: Raw);
        cuStreamSynchronize(stream: Raw);
        cuStreamIsCapturing(stream: Raw, status: *mut u32);
        cuStreamWaitEvent(stream: Raw, event: Raw, flags: c_uint);
        cuStreamAddCallback(stream: Raw, run: StreamCallback, data: *mut c_void, flags: c_uint);

        cuEventCreate(event: *mut Raw, flags: c_uint);
        cuEventDestroy_v2(event: Raw);
        cuEventRecord(event: Raw, stream: Raw);
        cuEventQuery(event: Raw);
        cuEventSynchronize(event: Raw);
        cuEventElapsedTime(millis: *mut f32, start: Raw, end: Raw);

        cuLinkCreate_v2(count: c_uint, options: *mut u32, values: *mut *mut c_void, linker: *mut Raw);
        cuLinkAddData_v2(
            linker: Raw, kind: u32, image: *mut c_void, bytes: usize, name: *const c_char,
            count: c_uint, options: *mut u32, values: *mut *mut c_void,
        );
        cuLinkComplete(linker: Raw, cubin: *mut *mut c_void, bytes: *mut usize);
        cuLinkDestroy(linker: Raw);

        cuModuleLoadData(module: *mut Raw, image: *const c_void);
        cuModuleLoadDataEx(
            module: *mut Raw, image: *const c_void, count: c_uint, options: *mut u32,
            values: *mut *mut c_void,
        );
        cuModuleUnload(module: Raw);
        cuModuleGetFunction(function: *mut Raw, module: Raw, name: *const c_char);
        cuFuncGetAttribute(value: *mut c_int, attribute: u32, function: Raw);
        cuFuncSetAttribute(function: Raw, attribute: u32, value: c_int);
        cuLaunchKernel(
            function: Raw, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
            stream: Raw, parameters: *mut *mut c_void, extra: *mut *mut c_void,
        );
    }
    optional {
        // CUDA 11.0 replaced the first of these with the second.
        cuDevicePrimaryCtxRelease(device: CUdevice);
        cuDevicePrimaryCtxRelease_v2(device: CUdevice);

        // CUDA 10.2, on devices that have virtual memory management.
        cuMemGetAccess(access: *mut u64, from: *const Location, address: CUdeviceptr);

        // CUDA 11.0.
        cuMemRetainAllocationHandle(handle: *mut u64, address: *mut c_void);
        cuMemRelease(handle: u64);

        // CUDA 11.2, though only 11.3 tells what a pool holds.
        cuMemPoolCreate(pool: *mut Raw, properties: *const PoolProperties);
        cuMemPoolDestroy(pool: Raw);
        cuMemPoolGetAttribute(pool: Raw, attribute: u32, value: *mut c_void);
        cuMemPoolSetAttribute(pool: Raw, attribute: u32, value: *mut c_void);
        cuMemPoolGetAccess(access: *mut u32, pool: Raw, from: *const Location);
        cuMemPoolSetAccess(pool: Raw, access: *const AccessDesc, count: usize);
        cuMemPoolTrimTo(pool: Raw, keep: usize);
        cuMemAllocFromPoolAsync(start: *mut CUdeviceptr, bytes: usize, pool: Raw, stream: Raw);
        cuMemFreeAsync(start: CUdeviceptr, stream: Raw);

        // CUDA 11.7. The forms without `_v2` are switched off in the kernel module by default.
        cuStreamWaitValue32_v2(stream: Raw, address: CUdeviceptr, value: u32, flags: c_uint);
        cuStreamWriteValue32_v2(stream: Raw, address: CUdeviceptr, value: u32, flags: c_uint);

        // CUDA 12.4, and 12.5 for the last.
        cuFuncLoad(function: Raw);
        cuDeviceGetDevResource(device: CUdevice, resource: *mut Resource, kind: u32);
        cuDevSmResourceSplitByCount(
            groups: *mut Resource, count: *mut c_uint, whole: *const Resource,
            rest: *mut Resource, flags: c_uint, least: c_uint,
        );
        cuDevResourceGenerateDesc(description: *mut Raw, resources: *mut Resource, count: c_uint);
        cuGreenCtxCreate(context: *mut Raw, description: Raw, device: CUdevice, flags: c_uint);
        cuGreenCtxDestroy(context: Raw);
        cuStreamGetGreenCtx(stream: Raw, context: *mut Raw);
        cuGreenCtxStreamCreate(stream: *mut Raw, context: Raw, flags: c_uint, priority: c_int);
    }
}

impl Api {
    /// Loads the driver and initialises it.
    pub(crate) fn init() -> Result<Self> {
        let library = SharedLibrary::open(LIBRARY)
            .map_err(|reason| error!(NoDevice, "{reason}"; "no CUDA driver could be loaded"))?;
        let api = Self::resolve(&library).map_err(
            |name| error!(NoDevice, "{LIBRARY} has no {name}"; "Wharf needs CUDA 10.2 or later"),
        )?;
        // SAFETY: the flags are 0, as they must be.
        status::check_init(unsafe { api.cuInit(0) })?;
        Ok(api)
    }
}

/// Converts a pointer to a `CUdeviceptr`. The host and the devices share one address space.
pub(crate) fn address<T>(pointer: *const T) -> CUdeviceptr {
    pointer.expose_provenance() as CUdeviceptr
}
