/* The scenarios' calls, on the CUDA driver. With LIKE_THE_RUNTIME, copies come from cuGetProcAddress. */
#include "copy.h"

struct place {
    uint32_t type;
    char *host, *device, *array;
};

struct plane {
    struct plane_side {
        size_t x, y;
        struct place place;
        size_t pitch;
    } src, dst;
    size_t width, height;
};

struct volume {
    struct volume_side {
        size_t x, y, z, level;
        struct place place;
        size_t reserved, pitch, rows;
    } src, dst;
    size_t width, height, depth;
};

typedef int Contiguous(char *, char *, size_t), ContiguousAsync(char *, char *, size_t, void *);
typedef int Described(void *), DescribedAsync(void *, void *);
#define DECLARE(type, base, suffix) \
    type base##suffix, base##suffix##_ptds; \
    type##Async base##Async##suffix, base##Async##suffix##_ptsz;
DECLARE(Contiguous, cuMemcpy, )
DECLARE(Contiguous, cuMemcpyHtoD, _v2)
DECLARE(Contiguous, cuMemcpyDtoH, _v2)
DECLARE(Described, cuMemcpy2D, _v2)
DECLARE(Described, cuMemcpy3D, _v2)
Described cuMemcpy2DUnaligned_v2, cuMemcpy2DUnaligned_v2_ptds;
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *), cuCtxSynchronize(void);
int cuDevicePrimaryCtxRelease_v2(int), cuDevicePrimaryCtxGetState(int, unsigned *, int *);
int cuMemAlloc_v2(char **, size_t), cuMemHostAlloc(char **, size_t, unsigned), cuStreamCreate(void **, unsigned);
int cuGetProcAddress(const char *, void **, int, uint64_t);
int cuGetProcAddress_v2(const char *, void **, int, uint64_t, uint32_t *);

/* Asks as the runtime does, by a function that it has asked for in the same way. */
static void *proc_address(const char *name, int version, bool per_thread) {
    void *ask, *function;
    OK(FUNCTION(cuGetProcAddress)("cuGetProcAddress", &ask, 12000, 0));
    OK(((__typeof__(&cuGetProcAddress_v2))ask)(name, &function, version, per_thread ? 2 : 0, NULL));
    return function;
}

#ifdef LIKE_THE_RUNTIME
#define COPY(base, suffix, per_thread) \
    ((__typeof__(&base##suffix))proc_address(#base, copy.form & PER_THREAD ? 7000 : 4000, copy.form & PER_THREAD))
#else
#define COPY(base, suffix, per_thread) (copy.form & PER_THREAD ? FUNCTION(base##suffix##per_thread) : FUNCTION(base##suffix))
#endif
#define EITHER(base, suffix, ...)                                                     \
    (copy.form & ASYNC ? COPY(base##Async, suffix, _ptsz)(__VA_ARGS__, copy.stream) \
                       : COPY(base, suffix, _ptds)(__VA_ARGS__))

static void use_device(void) {
    void *context;
    OK(FUNCTION(cuInit)(0) || FUNCTION(cuDevicePrimaryCtxRetain)(&context, 0) || FUNCTION(cuCtxSetCurrent)(context));
}

static char *allocate_on_device(size_t bytes) {
    char *start;
    OK(FUNCTION(cuMemAlloc_v2)(&start, bytes));
    return start;
}

static char *allocate_pinned(size_t bytes) {
    char *start;
    OK(FUNCTION(cuMemHostAlloc)(&start, bytes, 3));
    return start;
}

static void *new_stream(void) {
    void *stream;
    OK(FUNCTION(cuStreamCreate)(&stream, 0));
    return stream;
}

static void wait_for_device(void) { OK(FUNCTION(cuCtxSynchronize)()); }

static int last_error(void) { return 0; }

static struct place place(struct copy copy, char *start, bool on_host) {
    if (copy.form & UNSTATED) return (struct place){.type = 4, .device = start};
    return on_host ? (struct place){.type = 1, .host = start} : (struct place){.type = 2, .device = start};
}

static int issue(struct copy copy, struct array src, struct array dst) {
    const bool get = copy.form & GET;
    const struct place from = place(copy, src.start, !get), to = place(copy, dst.start, get);
    struct plane plane = {{src.x, src.y, from, src.pitch}, {dst.x, dst.y, to, dst.pitch}, copy.width, copy.height};
    struct volume volume = {{src.x, src.y, src.z, 0, from, 0, src.pitch, src.rows},
                            {dst.x, dst.y, dst.z, 0, to, 0, dst.pitch, dst.rows}, copy.width, copy.height, copy.depth};
    if (copy.rank == 3) return EITHER(cuMemcpy3D, _v2, &volume);
    if (copy.rank == 2 && (copy.form & (OTHER | ASYNC)) == OTHER) return COPY(cuMemcpy2DUnaligned, _v2, _ptds)(&plane);
    if (copy.rank == 2) return EITHER(cuMemcpy2D, _v2, &plane);
    if (copy.form & UNSTATED) return EITHER(cuMemcpy, , dst.start, src.start, copy.width);
    if (get) return EITHER(cuMemcpyDtoH, _v2, dst.start, src.start, copy.width);
    return EITHER(cuMemcpyHtoD, _v2, dst.start, src.start, copy.width);
}
