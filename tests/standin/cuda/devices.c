/* The devices, and the partitions of their multiprocessors that CUDA calls green contexts. */
#include <stdio.h>

#include "front.h"

enum { MULTIPROCESSORS = 12 };

CUresult cuDeviceGetCount(int *count) {
    ENTER(INITIALISED);
    *count = engine_settings.devices;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(int *device, int ordinal) {
    ENTER(INITIALISED);
    *device = ordinal;
    return front_check_device(ordinal);
}

CUresult cuDeviceGetName(char *name, int room, int device) {
    ENTER(INITIALISED);
    snprintf(name, room, "Stand-in GPU %d", device);
    return front_check_device(device);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, int device) {
    ENTER(INITIALISED);
    *bytes = engine_settings.device_bytes;
    return front_check_device(device);
}

CUresult cuDeviceGetAttribute(int *value, uint32_t attribute, int device) {
    ENTER(INITIALISED);
    switch (attribute) {
    case 1: *value = 1024; break;                             /* MAX_THREADS_PER_BLOCK */
    case 8: *value = 48 << 10; break;                         /* MAX_SHARED_MEMORY_PER_BLOCK */
    case 11: *value = engine_settings.max_pitch; break;       /* MAX_PITCH */
    case 13: *value = 1500000; break;                         /* CLOCK_RATE */
    case 16: *value = MULTIPROCESSORS; break;                 /* MULTIPROCESSOR_COUNT */
    case 18: *value = engine_settings.integrated; break;      /* INTEGRATED */
    case 33: *value = 0x3b + device; break;                   /* PCI_BUS_ID */
    case 34: *value = 0; break;                               /* PCI_DEVICE_ID */
    case 39: *value = 2048; break;                            /* MAX_THREADS_PER_MULTIPROCESSOR */
    case 50: *value = 0; break;                               /* PCI_DOMAIN_ID */
    case 75: *value = engine_settings.capability / 10; break; /* COMPUTE_CAPABILITY_MAJOR */
    case 76: *value = engine_settings.capability % 10; break; /* COMPUTE_CAPABILITY_MINOR */
    case 81: *value = 228 << 10; break;                       /* MAX_SHARED_MEMORY_PER_MULTIPROCESSOR */
    case 83: *value = engine_settings.managed; break;         /* MANAGED_MEMORY */
    case 89: *value = !engine_settings.integrated; break;     /* CONCURRENT_MANAGED_ACCESS */
    case 97: *value = 227 << 10; break;                       /* MAX_SHARED_MEMORY_PER_BLOCK_OPTIN */
    case 100: *value = engine_settings.host_page_tables; break; /* PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES */
#if VERSION >= 11020
    case 115: *value = !engine_settings.integrated; break;    /* MEMORY_POOLS_SUPPORTED */
#endif
    default: return CUDA_ERROR_INVALID_VALUE;
    }
    return front_check_device(device);
}

CUresult cuDeviceCanAccessPeer(int *can, int device, int peer) {
    ENTER(INITIALISED);
    TRY(front_check_device(peer));
    *can = engine_settings.peers && device != peer;
    return front_check_device(device);
}

#if VERSION >= 12050

enum { RESOURCE_TYPE_SM = 1, GREEN_CTX_DEFAULT_STREAM = 1, GROUP_STEP = 8 };

struct resource {
    uint32_t type;
    unsigned char internal[92];
    unsigned multiprocessors;
    unsigned char spare[44];
};

struct partition {
    struct object object;
    unsigned multiprocessors;
};

CUresult cuDeviceGetDevResource(int device, struct resource *resource, uint32_t type) {
    ENTER(INITIALISED);
    REQUIRE(type == RESOURCE_TYPE_SM);
    *resource = (struct resource){type, .multiprocessors = MULTIPROCESSORS};
    return front_check_device(device);
}

CUresult cuDevSmResourceSplitByCount(struct resource *groups, unsigned *count, const struct resource *whole,
                                     struct resource *rest, unsigned flags, unsigned least) {
    ENTER(INITIALISED);
    REQUIRE(whole->type == RESOURCE_TYPE_SM && *count == 1 && !rest && least <= whole->multiprocessors);
    const unsigned size = least == 0 ? GROUP_STEP : (least + GROUP_STEP - 1) / GROUP_STEP * GROUP_STEP;
    if (size > whole->multiprocessors) return CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION;
    *groups = (struct resource){RESOURCE_TYPE_SM, .multiprocessors = size};
    return CUDA_SUCCESS;
}

/* CUDA has no call that frees a description, so here it is the number of multiprocessors itself. */
CUresult cuDevResourceGenerateDesc(uintptr_t *description, const struct resource *resources, unsigned count) {
    ENTER(INITIALISED);
    REQUIRE(count == 1 && resources->type == RESOURCE_TYPE_SM);
    *description = resources->multiprocessors;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(struct partition **partition, uintptr_t description, int device, unsigned flags) {
    ENTER(INITIALISED);
    REQUIRE(flags == GREEN_CTX_DEFAULT_STREAM);
    TRY(front_check_device(device));
    *partition = engine_create(PARTITION, device, sizeof **partition);
    (*partition)->multiprocessors = description;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(void *partition) {
    ENTER(INITIALISED);
    engine_destroy(partition, PARTITION);
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxStreamCreate(struct stream **stream, void *handle, unsigned flags, int priority) {
    ENTER(INITIALISED);
    REQUIRE(flags == STREAM_NON_BLOCKING);
    struct partition *partition = engine_use(handle, PARTITION);
    *stream = engine_create_stream(partition->object.device, true, priority);
    (*stream)->partition = partition;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetGreenCtx(void *handle, void **partition) {
    ENTER_STREAM(A_CONTEXT, handle);
    *partition = stream->partition;
    return CUDA_SUCCESS;
}

#endif

unsigned standin_multiprocessors(void *handle) {
    LOCKED;
#if VERSION >= 12050
    const struct stream *stream = engine_use(handle, STREAM);
    if (stream->partition) return ((struct partition *)stream->partition)->multiprocessors;
#endif
    return MULTIPROCESSORS;
}
