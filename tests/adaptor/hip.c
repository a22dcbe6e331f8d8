/* A libamdhip64 that passes each call on to the CUDA driver, so that the HIP shim can run on an
 * NVIDIA GPU. It is compiled against AMD's headers, and tests the shim's calls, not AMD's runtime.
 *
 * The device poses as a gfx90a, and any code object is replaced by the PTX of the same kernels, from
 * the file that the macro PTX names. HIP took its error numbers from CUDA, so they pass unchanged. */
#include <cuda.h>
#include <elf.h>
#include <pthread.h>
#include <string.h>

#include "headers.h"

enum { MAX_DEVICES = 64, EAGER_BYTES = 64 * 1024 };

__asm__(".section .rodata\nptx: .incbin \"" PTX "\"\n.byte 0\n.previous");
extern const char ptx[] __attribute__((visibility("hidden")));

static _Thread_local int current;

#define TRY(call)                             \
    do {                                      \
        const CUresult code_ = (call);        \
        if (code_) return (hipError_t)code_;  \
    } while (0)
#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* A device's primary context, which is held for good. */
static CUresult primary(int device, CUcontext *context) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static CUcontext contexts[MAX_DEVICES];
    if (device < 0 || device >= MAX_DEVICES) return CUDA_ERROR_INVALID_DEVICE;
    pthread_mutex_lock(&mutex);
    const CUresult code = contexts[device] ? CUDA_SUCCESS : cuDevicePrimaryCtxRetain(&contexts[device], device);
    *context = contexts[device];
    pthread_mutex_unlock(&mutex);
    return code;
}

static CUresult enter(void) {
    CUcontext context;
    const CUresult code = primary(current, &context);
    return code ? code : cuCtxSetCurrent(context);
}

/* Returns the result of a call in the context of the thread's device. */
#define PASS(call) \
    TRY(enter());  \
    return (hipError_t)(call)

/* ---- Devices ---- */

hipError_t hipInit(unsigned flags) { return (hipError_t)cuInit(flags); }
hipError_t hipGetDeviceCount(int *count) { return (hipError_t)cuDeviceGetCount(count); }
hipError_t hipGetLastError(void) { return hipSuccess; }
hipError_t hipDeviceGetByPCIBusId(int *device, const char *id) { return (hipError_t)cuDeviceGetByPCIBusId(device, id); }
hipError_t hipDeviceSynchronize(void) { PASS(cuCtxSynchronize()); }
hipError_t hipDeviceCanAccessPeer(int *can, int device, int peer) { PASS(cuDeviceCanAccessPeer(can, device, peer)); }

const char *hipGetErrorName(hipError_t code) {
    const char *name;
    return cuGetErrorName((CUresult)code, &name) ? "hipErrorUnknown" : name;
}

hipError_t hipDriverGetVersion(int *version) {
    *version = HIP_VERSION;
    return hipSuccess;
}

hipError_t hipGetDevice(int *device) {
    *device = current;
    return hipSuccess;
}

hipError_t hipSetDevice(int device) {
    TRY(cuDeviceGet(&(CUdevice){0}, device));
    current = device;
    return hipSuccess;
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
    CUcontext context;
    TRY(primary(peer, &context));
    PASS(cuCtxEnablePeerAccess(context, flags));
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    return (hipError_t)cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *found, int device) {
    *found = (hipDeviceProp_t){.gcnArchName = "gfx90a:sramecc+:xnack-", .major = 9};
    int value;
#define COPY(field, attribute)                                                   \
    TRY(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_##attribute, device));  \
    found->field = value
    COPY(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK);
    COPY(maxSharedMemoryPerMultiProcessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    COPY(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
    COPY(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR);
    COPY(multiProcessorCount, MULTIPROCESSOR_COUNT);
    COPY(clockRate, CLOCK_RATE);
    COPY(pciDomainID, PCI_DOMAIN_ID);
    COPY(pciBusID, PCI_BUS_ID);
    COPY(pciDeviceID, PCI_DEVICE_ID);
    COPY(integrated, INTEGRATED);
    COPY(managedMemory, MANAGED_MEMORY);
    COPY(memPitch, MAX_PITCH);
    TRY(cuDeviceTotalMem(&found->totalGlobalMem, device));
    return (hipError_t)cuDeviceGetName(found->name, sizeof found->name, device);
}

/* ---- Memory ---- */

hipError_t hipMemGetInfo(size_t *free, size_t *total) { PASS(cuMemGetInfo(free, total)); }
hipError_t hipMalloc(void **start, size_t bytes) { PASS(cuMemAlloc((CUdeviceptr *)start, bytes)); }
hipError_t hipFree(void *start) { PASS(cuMemFree((CUdeviceptr)start)); }
hipError_t hipHostFree(void *start) { PASS(cuMemFreeHost(start)); }
hipError_t hipHostRegister(void *start, size_t bytes, unsigned flags) { PASS(cuMemHostRegister(start, bytes, flags)); }
hipError_t hipHostUnregister(void *start) { PASS(cuMemHostUnregister(start)); }

hipError_t hipMallocManaged(void **start, size_t bytes, unsigned flags) {
    PASS(cuMemAllocManaged((CUdeviceptr *)start, bytes, flags));
}

/* CUDA's pinned memory is always coherent. */
hipError_t hipHostMalloc(void **start, size_t bytes, unsigned flags) {
    PASS(cuMemHostAlloc(start, bytes, flags & ~hipHostMallocCoherent));
}

/* Unlike the call for one attribute, this leaves a default for memory that CUDA does not know. */
static CUresult ask(CUpointer_attribute attribute, void *value, const void *address) {
    return cuPointerGetAttributes(1, &attribute, &value, (CUdeviceptr)address);
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *found, const void *address) {
    *found = (hipPointerAttribute_t){.type = hipMemoryTypeUnregistered, .device = hipInvalidDeviceId};
    CUmemorytype type = 0;
    TRY(enter());
    TRY(ask(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, &type, address));
    if (type == 0) return hipSuccess;
    TRY(ask(CU_POINTER_ATTRIBUTE_IS_MANAGED, &found->isManaged, address));
    TRY(ask(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, &found->device, address));
    TRY(ask(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, &found->devicePointer, address));
    found->type = type == CU_MEMORYTYPE_HOST ? hipMemoryTypeHost : hipMemoryTypeDevice;
    if (found->isManaged) found->type = hipMemoryTypeManaged;
    if (found->type != hipMemoryTypeDevice) found->hostPointer = (void *)address;
    unsigned access = 0;
    TRY(ask(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, &access, address));
    if (access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ) found->allocationFlags = hipHostRegisterReadOnly;
    return hipSuccess;
}

hipError_t hipPointerGetAttribute(void *value, hipPointer_attribute attribute, hipDeviceptr_t address) {
    if (attribute == HIP_POINTER_ATTRIBUTE_BUFFER_ID) {
        PASS(cuPointerGetAttribute(value, CU_POINTER_ATTRIBUTE_BUFFER_ID, (CUdeviceptr)address));
    }
    REQUIRE(attribute == HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR);
    PASS(ask(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, value, address));
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t *start, size_t *bytes, hipDeviceptr_t address) {
    TRY(enter());
    TRY(ask(CU_POINTER_ATTRIBUTE_RANGE_SIZE, bytes, address));
    return hipPointerGetAttribute(start, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, address);
}

/* If a stream has no work of its own, CUDA reads a short upload of pinned memory during the call,
 * ahead of the null stream's work. HIP does not, so such a stream gets an event to record first.
 * Only an event that can be slept on counts as work. */
static hipError_t prevent_eager_read(const void *src, size_t bytes, CUstream stream) {
    if (bytes > EAGER_BYTES) return hipSuccess;
    CUmemorytype type = 0;
    TRY(enter());
    TRY(ask(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, &type, src));
    if (type != CU_MEMORYTYPE_HOST) return hipSuccess;
    CUevent event;
    TRY(cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
    const CUresult code = cuEventRecord(event, stream);
    cuEventDestroy(event);
    return (hipError_t)code;
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
    REQUIRE(kind == hipMemcpyDefault);
    TRY((CUresult)prevent_eager_read(src, bytes, (CUstream)stream));
    PASS(cuMemcpyAsync((CUdeviceptr)dst, (CUdeviceptr)src, bytes, (CUstream)stream));
}

#define SIDE(side, start, pitch) \
    .side##MemoryType = CU_MEMORYTYPE_UNIFIED, .side##Device = (CUdeviceptr)start, .side##Pitch = pitch

hipError_t hipMemcpy2DAsync(void *dst, size_t dst_pitch, const void *src, size_t src_pitch, size_t width,
                            size_t height, hipMemcpyKind kind, hipStream_t stream) {
    REQUIRE(kind == hipMemcpyDefault);
    const CUDA_MEMCPY2D copy = {SIDE(src, src, src_pitch), SIDE(dst, dst, dst_pitch), .WidthInBytes = width,
                                .Height = height};
    PASS(cuMemcpy2DAsync(&copy, (CUstream)stream));
}

hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms *p, hipStream_t stream) {
    REQUIRE(p->kind == hipMemcpyDefault && !p->srcArray && !p->dstArray);
    const CUDA_MEMCPY3D copy = {
        SIDE(src, p->srcPtr.ptr, p->srcPtr.pitch), .srcHeight = p->srcPtr.ysize,
        SIDE(dst, p->dstPtr.ptr, p->dstPtr.pitch), .dstHeight = p->dstPtr.ysize,
        .srcXInBytes = p->srcPos.x, .srcY = p->srcPos.y, .srcZ = p->srcPos.z,
        .dstXInBytes = p->dstPos.x, .dstY = p->dstPos.y, .dstZ = p->dstPos.z,
        .WidthInBytes = p->extent.width, .Height = p->extent.height, .Depth = p->extent.depth,
    };
    PASS(cuMemcpy3DAsync(&copy, (CUstream)stream));
}

/* ---- Pools, whose structs and numbers are CUDA's ---- */

#define POOL(pool) ((CUmemoryPool)pool)
_Static_assert(sizeof(hipMemPoolProps) == sizeof(CUmemPoolProps) && sizeof(hipMemAccessDesc) == sizeof(CUmemAccessDesc), "");

hipError_t hipMemPoolDestroy(hipMemPool_t pool) { PASS(cuMemPoolDestroy(POOL(pool))); }
hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t keep) { PASS(cuMemPoolTrimTo(POOL(pool), keep)); }
hipError_t hipFreeAsync(void *start, hipStream_t stream) { PASS(cuMemFreeAsync((CUdeviceptr)start, (CUstream)stream)); }

hipError_t hipMemPoolCreate(hipMemPool_t *pool, const hipMemPoolProps *properties) {
    PASS(cuMemPoolCreate((CUmemoryPool *)pool, (const CUmemPoolProps *)properties));
}

hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value) {
    PASS(cuMemPoolGetAttribute(POOL(pool), (CUmemPool_attribute)attribute, value));
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value) {
    PASS(cuMemPoolSetAttribute(POOL(pool), (CUmemPool_attribute)attribute, value));
}

hipError_t hipMemPoolSetAccess(hipMemPool_t pool, const hipMemAccessDesc *access, size_t count) {
    PASS(cuMemPoolSetAccess(POOL(pool), (const CUmemAccessDesc *)access, count));
}

hipError_t hipMallocFromPoolAsync(void **start, size_t bytes, hipMemPool_t pool, hipStream_t stream) {
    PASS(cuMemAllocFromPoolAsync((CUdeviceptr *)start, bytes, POOL(pool), (CUstream)stream));
}

/* ---- Streams and events ---- */

hipError_t hipDeviceGetStreamPriorityRange(int *low, int *high) { PASS(cuCtxGetStreamPriorityRange(low, high)); }
hipError_t hipStreamDestroy(hipStream_t stream) { PASS(cuStreamDestroy((CUstream)stream)); }

int hipGetStreamDeviceId(hipStream_t stream) {
    CUcontext context;
    CUdevice device = -1;
    if (enter() == 0 && cuStreamGetCtx((CUstream)stream, &context) == 0 && cuCtxPushCurrent(context) == 0) {
        cuCtxGetDevice(&device);
        cuCtxPopCurrent(&context);
    }
    return device;
}

hipError_t hipStreamQuery(hipStream_t stream) { PASS(cuStreamQuery((CUstream)stream)); }
hipError_t hipStreamSynchronize(hipStream_t stream) { PASS(cuStreamSynchronize((CUstream)stream)); }
hipError_t hipEventDestroy(hipEvent_t event) { PASS(cuEventDestroy((CUevent)event)); }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t on) { PASS(cuEventRecord((CUevent)event, (CUstream)on)); }
hipError_t hipEventQuery(hipEvent_t event) { PASS(cuEventQuery((CUevent)event)); }

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned flags, int priority) {
    PASS(cuStreamCreateWithPriority((CUstream *)stream, flags, priority));
}

/* CUDA has no masks, so the stream gets the whole device. */
hipError_t hipExtStreamCreateWithCUMask(hipStream_t *stream, uint32_t words, const uint32_t *mask) {
    REQUIRE(words > 0 && mask[0] != 0);
    return hipStreamCreateWithPriority(stream, hipStreamDefault, 0);
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
    PASS(cuStreamIsCapturing((CUstream)stream, (CUstreamCaptureStatus *)status));
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
    PASS(cuStreamWaitEvent((CUstream)stream, (CUevent)event, flags));
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t run, void *data, unsigned flags) {
    PASS(cuStreamAddCallback((CUstream)stream, (CUstreamCallback)run, data, flags));
}

/* CUDA's events always release to the system. */
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    PASS(cuEventCreate((CUevent *)event, flags & ~hipEventReleaseToSystem));
}

hipError_t hipEventElapsedTime(float *millis, hipEvent_t start, hipEvent_t end) {
    PASS(cuEventElapsedTime(millis, (CUevent)start, (CUevent)end));
}

/* ---- Kernels ---- */

hipError_t hipModuleUnload(hipModule_t module) { PASS(cuModuleUnload((CUmodule)module)); }

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    REQUIRE(memcmp(image, ELFMAG, SELFMAG) == 0 && ((const Elf64_Ehdr *)image)->e_machine == EM_AMDGPU);
    PASS(cuModuleLoadData((CUmodule *)module, ptx));
}

/* HIP loads a module whole, where CUDA would leave each kernel to its first launch. */
hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    TRY(enter());
    TRY(cuModuleGetFunction((CUfunction *)function, (CUmodule)module, name));
    return (hipError_t)cuFuncLoad((CUfunction)*function);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void **parameters, void **extra) {
    if (!extra) {
        PASS(cuLaunchKernel((CUfunction)function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                            (CUstream)stream, parameters, NULL));
    }
    REQUIRE(extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE);
    REQUIRE(extra[4] == HIP_LAUNCH_PARAM_END);
    void *list[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, extra[1], CU_LAUNCH_PARAM_BUFFER_SIZE, extra[3],
                    CU_LAUNCH_PARAM_END};
    PASS(cuLaunchKernel((CUfunction)function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                        (CUstream)stream, parameters, list));
}
