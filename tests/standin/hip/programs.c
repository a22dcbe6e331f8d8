/* The copies that programs make and Wharf does not. */
#include "front.h"

static hipError_t finish(hipStream_t handle) {
    ENTER_STREAM(NOTHING, handle);
    return front_code(engine_drain_stream(stream, true));
}

#define LIST(...) __VA_ARGS__
#define FORMS(name, parameters, arguments)                                                   \
    hipError_t name parameters { return name##Async(LIST arguments, NULL) ?: finish(NULL); } \
    hipError_t name##_spt parameters {                                                       \
        return name##Async(LIST arguments, hipStreamPerThread) ?: finish(hipStreamPerThread); \
    }                                                                                        \
    hipError_t name##Async_spt(LIST parameters, hipStream_t handle) {                        \
        return name##Async(LIST arguments, handle ?: hipStreamPerThread);                    \
    }

FORMS(hipMemcpy, (void *dst, const void *src, size_t bytes, hipMemcpyKind kind), (dst, src, bytes, kind))
FORMS(hipMemcpy2D,
      (void *dst, size_t dst_pitch, const void *src, size_t src_pitch, size_t width, size_t height, hipMemcpyKind kind),
      (dst, dst_pitch, src, src_pitch, width, height, kind))
FORMS(hipMemcpy3D, (const hipMemcpy3DParms *copy), (copy))

hipError_t hipMemcpyWithStream(void *dst, const void *src, size_t bytes, hipMemcpyKind kind, hipStream_t handle) {
    return hipMemcpyAsync(dst, src, bytes, kind, handle) ?: finish(handle);
}

/* The headers of ROCm 5 have no `const` here. */
#if HIP_VERSION_MAJOR == 5
typedef void *Source;
#else
typedef const void *Source;
#endif

hipError_t hipMemcpyHtoD(hipDeviceptr_t dst, Source src, size_t bytes) {
    return hipMemcpy(dst, src, bytes, hipMemcpyHostToDevice);
}

hipError_t hipMemcpyDtoH(void *dst, hipDeviceptr_t src, size_t bytes) {
    return hipMemcpy(dst, src, bytes, hipMemcpyDeviceToHost);
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t dst, Source src, size_t bytes, hipStream_t handle) {
    return hipMemcpyAsync(dst, src, bytes, hipMemcpyHostToDevice, handle);
}

hipError_t hipMemcpyDtoHAsync(void *dst, hipDeviceptr_t src, size_t bytes, hipStream_t handle) {
    return hipMemcpyAsync(dst, src, bytes, hipMemcpyDeviceToHost, handle);
}
