/* The calls that cudarc makes in the tests, and Wharf does not. */
#include "front.h"

#if VERSION >= 11030

CUresult cuGetErrorName(CUresult code, const char **name);

CUresult cuGetErrorString(CUresult code, const char **text) { return cuGetErrorName(code, text); }

CUresult cuStreamCreate(struct stream **stream, unsigned flags) {
    ENTER(A_CONTEXT);
    *stream = engine_create_stream(front_device(), flags == STREAM_NON_BLOCKING, 0);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(uintptr_t *start, size_t bytes, void *handle) {
    ENTER_STREAM(NO_CAPTURE, handle);
    static struct pool defaults[MAX_DEVICES];
    defaults[front_device()].object.device = front_device();
    return front_code(engine_allocate_on(stream, &defaults[front_device()], bytes, start));
}

CUresult cuMemcpyAsync(uintptr_t dst, uintptr_t src, size_t bytes, void *handle);

CUresult cuMemcpyDtoDAsync_v2(uintptr_t dst, uintptr_t src, size_t bytes, void *handle) {
    return cuMemcpyAsync(dst, src, bytes, handle);
}

/* A program that links the driver names these too, and no test gets to them. */
CUresult cuCtxDestroy_v2(void *context) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuMemcpyPeerAsync(void) { return CUDA_ERROR_NOT_SUPPORTED; }

#endif
