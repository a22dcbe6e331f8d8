//! All that Wharf takes from AMD's headers, under the headers' own names.
//!
//! The tests translate this file to C and compile it against the headers of ROCm 5 and ROCm 7.
//! Enums are integers here, because a newer runtime can return values that an enum lacks. Handles
//! are untyped. A field whose name starts with `_` stands for several that Wharf does not read.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

use cty::{c_char, c_int, c_uint, c_ulonglong, c_void};
use wharf_core::{Result, error};
use wharf_shim::{SharedLibrary, StreamCallback, functions};

use crate::hsa::Allocator;
use crate::status;

pub(crate) type hipArray_t = *mut c_void;
pub(crate) type hipEvent_t = *mut c_void;
pub(crate) type hipFunction_t = *mut c_void;
pub(crate) type hipMemPool_t = *mut c_void;
pub(crate) type hipModule_t = *mut c_void;
pub(crate) type hipStream_t = *mut c_void;
pub(crate) type hipblasHandle_t = *mut c_void;
pub(crate) type hipsparseHandle_t = *mut c_void;

pub(crate) const hipErrorInvalidValue: u32 = 1;
pub(crate) const hipErrorOutOfMemory: u32 = 2;
pub(crate) const hipErrorDeinitialized: u32 = 4;
pub(crate) const hipErrorInvalidConfiguration: u32 = 9;
pub(crate) const hipErrorInsufficientDriver: u32 = 35;
pub(crate) const hipErrorNoDevice: u32 = 100;
pub(crate) const hipErrorInvalidDevice: u32 = 101;
pub(crate) const hipErrorInvalidImage: u32 = 200;
pub(crate) const hipErrorNoBinaryForGpu: u32 = 209;
pub(crate) const hipErrorInvalidKernelFile: u32 = 218;
pub(crate) const hipErrorInvalidHandle: u32 = 400;
pub(crate) const hipErrorNotFound: u32 = 500;
pub(crate) const hipErrorNotReady: u32 = 600;
pub(crate) const hipErrorLaunchOutOfResources: u32 = 701;
pub(crate) const hipErrorPeerAccessAlreadyEnabled: u32 = 704;
pub(crate) const hipErrorHostMemoryAlreadyRegistered: u32 = 712;
pub(crate) const hipErrorNotSupported: u32 = 801;
pub(crate) const hipErrorStreamCaptureUnsupported: u32 = 900;
pub(crate) const hipErrorStreamCaptureInvalidated: u32 = 901;
pub(crate) const hipErrorStreamCaptureIsolation: u32 = 905;
pub(crate) const hipErrorStreamCaptureImplicit: u32 = 906;

pub(crate) const hipHostMallocPortable: u32 = 1;
pub(crate) const hipHostMallocMapped: u32 = 2;
pub(crate) const hipHostMallocCoherent: u32 = 0x4000_0000;
pub(crate) const hipHostRegisterPortable: u32 = 1;
pub(crate) const hipHostRegisterMapped: u32 = 2;
pub(crate) const hipMemAttachGlobal: u32 = 1;
pub(crate) const hipMemLocationTypeDevice: u32 = 1;
pub(crate) const hipMemAllocationTypePinned: u32 = 1;
pub(crate) const hipMemAccessFlagsProtReadWrite: u32 = 3;
pub(crate) const hipMemPoolAttrReleaseThreshold: u32 = 4;
pub(crate) const hipMemPoolAttrReservedMemCurrent: u32 = 5;
pub(crate) const hipMemcpyDefault: u32 = 4;
pub(crate) const HIP_POINTER_ATTRIBUTE_BUFFER_ID: u32 = 7;
pub(crate) const HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR: u32 = 11;

pub(crate) const hipStreamDefault: u32 = 0;
pub(crate) const hipStreamNonBlocking: u32 = 1;
pub(crate) const hipStreamPerThread: usize = 2;
pub(crate) const hipStreamCaptureModeRelaxed: u32 = 2;
pub(crate) const hipStreamCaptureStatusNone: u32 = 0;
pub(crate) const hipEventBlockingSync: u32 = 1;
pub(crate) const hipEventReleaseToSystem: u32 = 0x8000_0000;

pub(crate) const HIP_LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
pub(crate) const HIP_LAUNCH_PARAM_BUFFER_SIZE: usize = 2;
pub(crate) const HIP_LAUNCH_PARAM_END: usize = 3;

pub(crate) const HIPBLAS_STATUS_ALLOC_FAILED: u32 = 2;
pub(crate) const HIPBLAS_STATUS_NOT_SUPPORTED: u32 = 7;
pub(crate) const HIPSPARSE_STATUS_ALLOC_FAILED: u32 = 2;
pub(crate) const HIPSPARSE_STATUS_NOT_SUPPORTED: u32 = 10;
pub(crate) const HIPSPARSE_POINTER_MODE_HOST: u32 = 0;

pub(crate) const HSA_EXT_POINTER_TYPE_UNKNOWN: u32 = 0;
pub(crate) const HSA_EXT_POINTER_TYPE_LOCKED: u32 = 2;
pub(crate) const HSA_DEVICE_TYPE_CPU: u32 = 0;
pub(crate) const HSA_AGENT_INFO_DEVICE: u32 = 17;
pub(crate) const HSA_AMD_AGENT_INFO_BDFID: u32 = 0xA006;
pub(crate) const HSA_AMD_AGENT_INFO_DOMAIN: u32 = 0xA00F;

pub(crate) mod rocm5 {
    pub(crate) const hipMemoryTypeHost: u32 = 0;
}

/// ROCm 6 renumbered the types of memory, and ROCm 7 kept them.
pub(crate) mod rocm6 {
    pub(crate) const hipMemoryTypeHost: u32 = 1;
    pub(crate) const hipHostRegisterReadOnly: u32 = 8;
}

/// The layout of ROCm 5, which later versions keep as `hipDeviceProp_tR0000`.
#[repr(C)]
pub(crate) struct hipDeviceProp_t {
    pub(crate) name: [c_char; 256],
    pub(crate) totalGlobalMem: usize,
    pub(crate) sharedMemPerBlock: usize,
    _registers: [c_int; 2],
    pub(crate) maxThreadsPerBlock: c_int,
    _grids: [c_int; 6],
    pub(crate) clockRate: c_int,
    _memory: [c_int; 4],
    pub(crate) major: c_int,
    pub(crate) minor: c_int,
    pub(crate) multiProcessorCount: c_int,
    _cache: c_int,
    pub(crate) maxThreadsPerMultiProcessor: c_int,
    _features: [c_int; 4],
    pub(crate) pciDomainID: c_int,
    pub(crate) pciBusID: c_int,
    pub(crate) pciDeviceID: c_int,
    pub(crate) maxSharedMemoryPerMultiProcessor: usize,
    _board: [c_int; 3],
    pub(crate) gcnArchName: [c_char; 256],
    pub(crate) integrated: c_int,
    _textures: [c_int; 13],
    pub(crate) memPitch: usize,
    _launches: [c_int; 13],
    pub(crate) managedMemory: c_int,
    _migration: [c_int; 4],
}

#[repr(C)]
pub(crate) struct hipPointerAttribute_t {
    pub(crate) memoryType: u32,
    pub(crate) device: c_int,
    pub(crate) devicePointer: *mut c_void,
    pub(crate) hostPointer: *mut c_void,
    pub(crate) isManaged: c_int,
    pub(crate) allocationFlags: c_uint,
}

#[repr(C)]
pub(crate) struct hipMemLocation {
    pub(crate) r#type: u32,
    pub(crate) id: c_int,
}

#[repr(C)]
pub(crate) struct hipMemAccessDesc {
    pub(crate) location: hipMemLocation,
    pub(crate) flags: u32,
}

#[repr(C)]
pub(crate) struct hipMemPoolProps {
    pub(crate) allocType: u32,
    pub(crate) handleTypes: u32,
    pub(crate) location: hipMemLocation,
    pub(crate) _defaults: [usize; 9],
}

#[repr(C)]
pub(crate) struct hipPos {
    pub(crate) x: usize,
    pub(crate) y: usize,
    pub(crate) z: usize,
}

#[repr(C)]
pub(crate) struct hipExtent {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) depth: usize,
}

#[repr(C)]
pub(crate) struct hipPitchedPtr {
    pub(crate) ptr: *mut c_void,
    pub(crate) pitch: usize,
    pub(crate) xsize: usize,
    pub(crate) ysize: usize,
}

#[repr(C)]
pub(crate) struct hipMemcpy3DParms {
    pub(crate) srcArray: hipArray_t,
    pub(crate) srcPos: hipPos,
    pub(crate) srcPtr: hipPitchedPtr,
    pub(crate) dstArray: hipArray_t,
    pub(crate) dstPos: hipPos,
    pub(crate) dstPtr: hipPitchedPtr,
    pub(crate) extent: hipExtent,
    pub(crate) kind: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct hsa_agent_t {
    pub(crate) handle: u64,
}

#[repr(C)]
pub(crate) struct hsa_amd_pointer_info_t {
    pub(crate) size: u32,
    pub(crate) r#type: u32,
    pub(crate) agentBaseAddress: *mut c_void,
    pub(crate) hostBaseAddress: *mut c_void,
    pub(crate) sizeInBytes: usize,
    pub(crate) userData: *mut c_void,
    pub(crate) agentOwner: hsa_agent_t,
    _flags: [u32; 2],
}

functions! {
    /// The HIP runtime.
    struct Api;
    required {
        hipInit(flags: c_uint);
        hipDriverGetVersion(version: *mut c_int);

        hipGetDeviceCount(count: *mut c_int);
        hipGetDevice(device: *mut c_int);
        hipSetDevice(device: c_int);
        hipDeviceGetByPCIBusId(device: *mut c_int, pci_address: *const c_char);
        hipDeviceSynchronize();
        hipDeviceCanAccessPeer(can: *mut c_int, device: c_int, peer: c_int);
        hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint);
        hipDeviceGetStreamPriorityRange(lowest: *mut c_int, highest: *mut c_int);

        hipMemGetInfo(free: *mut usize, total: *mut usize);
        hipMalloc(start: *mut *mut c_void, bytes: usize);
        hipMallocManaged(start: *mut *mut c_void, bytes: usize, flags: c_uint);
        hipFree(start: *mut c_void);
        hipHostMalloc(start: *mut *mut c_void, bytes: usize, flags: c_uint);
        hipHostFree(start: *mut c_void);
        hipHostRegister(start: *mut c_void, bytes: usize, flags: c_uint);
        hipHostUnregister(start: *mut c_void);
        hipPointerGetAttributes(found: *mut hipPointerAttribute_t, address: *const c_void);
        hipPointerGetAttribute(value: *mut c_void, attribute: u32, address: *mut c_void);
        hipMemGetAddressRange(start: *mut *mut c_void, bytes: *mut usize, address: *mut c_void);

        hipMemcpyAsync(
            dst: *mut c_void, src: *const c_void, bytes: usize, kind: u32, stream: hipStream_t,
        );
        hipMemcpy2DAsync(
            dst: *mut c_void, dst_pitch: usize, src: *const c_void, src_pitch: usize,
            width: usize, height: usize, kind: u32, stream: hipStream_t,
        );
        hipMemcpy3DAsync(copy: *const hipMemcpy3DParms, stream: hipStream_t);

        hipStreamCreateWithPriority(stream: *mut hipStream_t, flags: c_uint, priority: c_int);
        hipExtStreamCreateWithCUMask(stream: *mut hipStream_t, words: u32, mask: *const u32);
        hipStreamDestroy(stream: hipStream_t);
        hipStreamQuery(stream: hipStream_t);
        hipStreamSynchronize(stream: hipStream_t);
        hipStreamIsCapturing(stream: hipStream_t, status: *mut u32);
        hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: c_uint);
        hipStreamAddCallback(
            stream: hipStream_t, run: StreamCallback, data: *mut c_void, flags: c_uint,
        );

        hipEventCreateWithFlags(event: *mut hipEvent_t, flags: c_uint);
        hipEventDestroy(event: hipEvent_t);
        hipEventRecord(event: hipEvent_t, stream: hipStream_t);
        hipEventQuery(event: hipEvent_t);
        hipEventElapsedTime(millis: *mut f32, start: hipEvent_t, end: hipEvent_t);

        hipModuleLoadData(module: *mut hipModule_t, image: *const c_void);
        hipModuleUnload(module: hipModule_t);
        hipModuleGetFunction(function: *mut hipFunction_t, module: hipModule_t, name: *const c_char);
        hipModuleLaunchKernel(
            function: hipFunction_t, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
            stream: hipStream_t, parameters: *mut *mut c_void, extra: *mut *mut c_void,
        );
    }
    optional {
        // ROCm 6 renamed the first of these to the second.
        hipGetDeviceProperties(found: *mut hipDeviceProp_t, device: c_int);
        hipGetDevicePropertiesR0000(found: *mut hipDeviceProp_t, device: c_int);

        // The first releases of ROCm 5 lack these.
        hipThreadExchangeStreamCaptureMode(mode: *mut u32);
        hipMemGetAccess(access: *mut c_ulonglong, from: *const hipMemLocation, address: *mut c_void);
        hipMemPoolCreate(pool: *mut hipMemPool_t, properties: *const hipMemPoolProps);
        hipMemPoolDestroy(pool: hipMemPool_t);
        hipMemPoolGetAttribute(pool: hipMemPool_t, attribute: u32, value: *mut c_void);
        hipMemPoolSetAttribute(pool: hipMemPool_t, attribute: u32, value: *mut c_void);
        hipMemPoolSetAccess(pool: hipMemPool_t, access: *const hipMemAccessDesc, count: usize);
        hipMemPoolTrimTo(pool: hipMemPool_t, keep: usize);
        hipMallocFromPoolAsync(
            start: *mut *mut c_void, bytes: usize, pool: hipMemPool_t, stream: hipStream_t,
        );
        hipFreeAsync(start: *mut c_void, stream: hipStream_t);
    }
    bare {
        hipGetLastError() -> u32;
        hipGetStreamDeviceId(stream: hipStream_t) -> c_int;
        hipGetErrorName(code: u32) -> *const c_char;
    }
}

functions! {
    /// HSA, whose library the HIP runtime links.
    struct Hsa;
    required {
        hsa_agent_get_info(agent: hsa_agent_t, attribute: u32, value: *mut c_void);
        hsa_amd_pointer_info(
            address: *const c_void, info: *mut hsa_amd_pointer_info_t, allocate: Allocator,
            count: *mut u32, agents: *mut *mut hsa_agent_t,
        );
    }
    optional {}
}

functions! {
    /// hipBLAS.
    struct Blas;
    required {
        hipblasCreate(handle: *mut hipblasHandle_t);
        hipblasDestroy(handle: hipblasHandle_t);
        hipblasSetStream(handle: hipblasHandle_t, stream: hipStream_t);
        hipblasGetPointerMode(handle: hipblasHandle_t, mode: *mut u32);
        hipblasSetPointerMode(handle: hipblasHandle_t, mode: u32);
        hipblasGetAtomicsMode(handle: hipblasHandle_t, mode: *mut u32);
        hipblasSetAtomicsMode(handle: hipblasHandle_t, mode: u32);
    }
    optional {
        hipblasSetMathMode(handle: hipblasHandle_t, mode: u32);
        hipblasSetWorkspace(handle: hipblasHandle_t, start: *mut c_void, bytes: usize);
    }
}

functions! {
    /// hipSPARSE.
    struct Sparse;
    required {
        hipsparseCreate(handle: *mut hipsparseHandle_t);
        hipsparseDestroy(handle: hipsparseHandle_t);
        hipsparseSetStream(handle: hipsparseHandle_t, stream: hipStream_t);
        hipsparseSetPointerMode(handle: hipsparseHandle_t, mode: u32);
    }
    optional {}
}

impl Api {
    /// Finds the runtime's functions and initialises it.
    pub(crate) fn init(name: &str, library: &SharedLibrary) -> Result<Self> {
        let api = Self::resolve(library).map_err(
            |missing| error!(NoDevice, "{name} has no {missing}"; "Wharf needs ROCm 5, 6 or 7"),
        )?;
        // SAFETY: the flags are 0, as they must be.
        status::check_init(unsafe { api.hipInit(0) })?;
        Ok(api)
    }
}
