/* The copies that programs make and Wharf does not, and the lookup by which CUDA's runtime finds them. */
#include <string.h>

#include "front.h"

#if VERSION >= 11030

enum { PER_THREAD_FLAG = 2 };
#define PER_THREAD ((void *)STREAM_PER_THREAD)

CUresult cuMemcpyAsync(uintptr_t dst, uintptr_t src, size_t bytes, void *handle);
CUresult cuMemcpy2DAsync_v2(const void *copy, void *handle);
CUresult cuMemcpy3DAsync_v2(const void *copy, void *handle);

static CUresult check_on_device(uintptr_t address) {
    ENTER(A_CONTEXT);
    REQUIRE(engine_region(address));
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync_v2(uintptr_t dst, uintptr_t src, size_t bytes, void *handle) {
    return check_on_device(dst) ?: cuMemcpyAsync(dst, src, bytes, handle);
}

CUresult cuMemcpyDtoHAsync_v2(uintptr_t dst, uintptr_t src, size_t bytes, void *handle) {
    return check_on_device(src) ?: cuMemcpyAsync(dst, src, bytes, handle);
}

static CUresult finish(void *handle) {
    ENTER_STREAM(A_CONTEXT, handle);
    return front_code(engine_drain_stream(stream, true));
}

#define LIST(...) __VA_ARGS__
#define CONTIGUOUS (uintptr_t dst, uintptr_t src, size_t bytes), (dst, src, bytes)
#define DESCRIBED (const void *copy), (copy)

#define DEFINE_BLOCKING(name, async, parameters, arguments)                                      \
    CUresult name parameters { return async(LIST arguments, NULL) ?: finish(NULL); }             \
    CUresult name##_ptds parameters { return async(LIST arguments, PER_THREAD) ?: finish(PER_THREAD); }
#define DEFINE_PER_THREAD(async, parameters, arguments) \
    CUresult async##_ptsz(LIST parameters, void *handle) { return async(LIST arguments, handle ?: PER_THREAD); }
#define BLOCKING(...) DEFINE_BLOCKING(__VA_ARGS__)
#define FORMS(name, async, ...) DEFINE_BLOCKING(name, async, __VA_ARGS__) DEFINE_PER_THREAD(async, __VA_ARGS__)

FORMS(cuMemcpy, cuMemcpyAsync, CONTIGUOUS)
FORMS(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CONTIGUOUS)
FORMS(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, CONTIGUOUS)
FORMS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, DESCRIBED)
FORMS(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, DESCRIBED)
BLOCKING(cuMemcpy2DUnaligned_v2, cuMemcpy2DAsync_v2, DESCRIBED)

/* What the names stand for before CUDA 3.2, and in a version to come: functions of other types. */
static CUresult of_another_version(void) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuGetProcAddress_v2(const char *name, void **found, int version, uint64_t flags, uint32_t *result);

CUresult cuGetProcAddress(const char *name, void **found, int version, uint64_t flags) {
    return cuGetProcAddress_v2(name, found, version, flags, NULL) ?: *found ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetProcAddress_v2(const char *name, void **found, int version, uint64_t flags, uint32_t *result) {
    REQUIRE(name && found && version <= VERSION && flags <= PER_THREAD_FLAG);
    *found = NULL;
    if (strcmp(name, "cuGetProcAddress") == 0) *found = version < 12000 ? (void *)cuGetProcAddress : cuGetProcAddress_v2;
#define FIND(base, suffix, per_thread)                                  \
    if (strcmp(name, #base) == 0)                                       \
        *found = version < 3020 || version > 12070 ? of_another_version \
                 : flags == PER_THREAD_FLAG ? (void *)base##suffix##per_thread : base##suffix;
#define FIND_BOTH(base, suffix) FIND(base, suffix, _ptds) FIND(base##Async, suffix, _ptsz)
    FIND_BOTH(cuMemcpy, )
    FIND_BOTH(cuMemcpyHtoD, _v2)
    FIND_BOTH(cuMemcpyDtoH, _v2)
    FIND_BOTH(cuMemcpy2D, _v2)
    FIND_BOTH(cuMemcpy3D, _v2)
    FIND(cuMemcpy2DUnaligned, _v2, _ptds)
    if (result) *result = *found == NULL;
    return CUDA_SUCCESS;
}

#endif
