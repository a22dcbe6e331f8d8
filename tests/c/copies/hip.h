/* The scenarios' calls, on HIP, with AMD's own declarations. */
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#include "copy.h"

#define COPY(name) (copy.form & PER_THREAD ? FUNCTION(name##_spt) : FUNCTION(name))
#define EITHER(name, ...) (copy.form & ASYNC ? COPY(name##Async)(__VA_ARGS__, copy.stream) : COPY(name)(__VA_ARGS__))
#define EITHER_STATED(name) \
    (copy.form & ASYNC ? FUNCTION(name##Async)(dst.start, src.start, copy.width, copy.stream) \
                       : FUNCTION(name)(dst.start, src.start, copy.width))

static void use_device(void) { OK(FUNCTION(hipSetDevice)(0)); }

static char *allocate_on_device(size_t bytes) {
    void *start;
    OK(FUNCTION(hipMalloc)(&start, bytes));
    return start;
}

static char *allocate_pinned(size_t bytes) {
    void *start;
    OK(FUNCTION(hipHostMalloc)(&start, bytes, hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent));
    return start;
}

static void *new_stream(void) {
    hipStream_t stream;
    OK(FUNCTION(hipStreamCreateWithPriority)(&stream, 0, 0));
    return stream;
}

static void wait_for_device(void) { OK(FUNCTION(hipDeviceSynchronize)()); }

static int last_error(void) { return FUNCTION(hipGetLastError)(); }

static int issue(struct copy copy, struct array src, struct array dst) {
    const bool get = copy.form & GET;
    const hipMemcpyKind kind = copy.form & UNSTATED ? hipMemcpyDefault : get ? hipMemcpyDeviceToHost : hipMemcpyHostToDevice;
    const hipMemcpy3DParms volume = {
        .srcPos = {src.x, src.y, src.z}, .srcPtr = {src.start, src.pitch, src.pitch, src.rows},
        .dstPos = {dst.x, dst.y, dst.z}, .dstPtr = {dst.start, dst.pitch, dst.pitch, dst.rows},
        .extent = {copy.width, copy.height, copy.depth}, .kind = kind,
    };
    if (copy.rank == 3) return EITHER(hipMemcpy3D, &volume);
    if (copy.rank == 2) return EITHER(hipMemcpy2D, dst.start, dst.pitch, src.start, src.pitch, copy.width, copy.height, kind);
    if ((copy.form & (OTHER | UNSTATED | PER_THREAD)) == OTHER)
        return get ? EITHER_STATED(hipMemcpyDtoH) : EITHER_STATED(hipMemcpyHtoD);
    if ((copy.form & ~GET) == (OTHER | UNSTATED))
        return FUNCTION(hipMemcpyWithStream)(dst.start, src.start, copy.width, kind, copy.stream);
    return EITHER(hipMemcpy, dst.start, src.start, copy.width, kind);
}
