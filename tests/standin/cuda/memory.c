/* Allocations, pointer attributes and copies. */
#include "front.h"

enum { TYPE_HOST = 1, TYPE_DEVICE = 2, TYPE_UNIFIED = 4 };
enum { PORTABLE_AND_MAPPED = 3, READ_ONLY = 8, ATTACH_GLOBAL = 1 };

CUresult cuMemGetInfo_v2(size_t *free, size_t *total) {
    ENTER(NO_CAPTURE);
    *total = engine_settings.device_bytes;
    *free = engine_available(front_device());
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(uintptr_t *start, size_t bytes) {
    ENTER(NO_CAPTURE);
    return front_code(engine_allocate(DEVICE_MEMORY, front_device(), bytes, start));
}

CUresult cuMemAllocManaged(uintptr_t *start, size_t bytes, unsigned flags) {
    ENTER(NO_CAPTURE);
    REQUIRE(flags == ATTACH_GLOBAL);
    if (!engine_settings.managed) return CUDA_ERROR_NOT_SUPPORTED;
    return front_code(engine_allocate(MANAGED_MEMORY, front_device(), bytes, start));
}

CUresult cuMemFree_v2(uintptr_t start) {
    ENTER(NO_CAPTURE);
    engine_free(engine_is(engine_region(start), MANAGED_MEMORY) ? MANAGED_MEMORY : DEVICE_MEMORY, start);
    return CUDA_SUCCESS;
}

/* The engine's pinned memory is portable, mapped and cached, so it takes only the flags for that. */
CUresult cuMemHostAlloc(uintptr_t *start, size_t bytes, unsigned flags) {
    ENTER(NO_CAPTURE);
    REQUIRE(flags == PORTABLE_AND_MAPPED);
    return front_code(engine_allocate(PINNED_MEMORY, front_device(), bytes, start));
}

CUresult cuMemFreeHost(uintptr_t start) {
    ENTER(NO_CAPTURE);
    engine_free(PINNED_MEMORY, start);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(uintptr_t start, size_t bytes, unsigned flags) {
    ENTER(NO_CAPTURE);
    const bool read_only = flags == (PORTABLE_AND_MAPPED | READ_ONLY) && VERSION >= 11010;
    REQUIRE(read_only || (flags == PORTABLE_AND_MAPPED && !engine_is_protected(start, bytes)));
    if (read_only && engine_settings.integrated) return CUDA_ERROR_NOT_SUPPORTED;
    TRY(front_code(engine_register(front_device(), start, bytes)));
    engine_region(start)->read_only = read_only;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(uintptr_t start) {
    ENTER(NO_CAPTURE);
    const struct region *region = engine_region(start);
    if (!engine_is(region, REGISTERED_MEMORY) || region->start != start) return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    engine_free(REGISTERED_MEMORY, start);
    return CUDA_SUCCESS;
}

struct attributes {
    uint32_t type;
    bool managed;
    int ordinal;
    uintptr_t on_device, start, mapping_start;
    size_t bytes, mapping_bytes;
    uint64_t id;
    uint32_t access;
    const void *context, *pool;
};

static struct attributes attributes_of(uintptr_t address) {
    const struct region *region = engine_region(address);
    if (!region) return (struct attributes){.ordinal = -2};
    const struct piece piece = engine_piece(region, address);
    const size_t reserved = region->piece_bytes ? 3 * region->piece_bytes : region->bytes;
    return (struct attributes){
        .type = engine_is(region, PINNED_MEMORY) || engine_is(region, REGISTERED_MEMORY) ? TYPE_HOST : TYPE_DEVICE,
        .managed = engine_is(region, MANAGED_MEMORY),
        .ordinal = region->object.device,
        .on_device = engine_device_address(region, address),
        /* A split allocation poses as reservations of three mappings each, the last partly unmapped. */
        .start = region->start + (piece.start - region->start) / reserved * reserved,
        .bytes = reserved,
        .mapping_start = piece.start,
        .mapping_bytes = piece.bytes,
        .id = region->object.id,
        .access = engine_access(region, front_device(), address),
        /* Pools and mappings belong to no context. Any other pointer stands for one here. */
        .context = region->pool || region->piece_bytes ? NULL : region,
        .pool = region->pool,
    };
}

CUresult cuPointerGetAttributes(unsigned count, const uint32_t *keys, void **values, uintptr_t address) {
    ENTER(A_CONTEXT);
    const struct attributes found = attributes_of(address);
    for (unsigned i = 0; i < count; i++) {
        switch (keys[i]) {
        case 1: *(const void **)values[i] = found.context; break; /* CONTEXT */
        case 2: *(uint32_t *)values[i] = found.type; break;       /* MEMORY_TYPE */
        case 3: *(uintptr_t *)values[i] = found.on_device; break; /* DEVICE_POINTER */
        case 7: *(uint64_t *)values[i] = found.id; break;         /* BUFFER_ID */
        case 8: *(uint32_t *)values[i] = found.managed; break;    /* IS_MANAGED */
        case 9: *(int *)values[i] = found.ordinal; break;         /* DEVICE_ORDINAL */
        case 11: *(uintptr_t *)values[i] = found.start; break;    /* RANGE_START_ADDR */
        case 12: *(size_t *)values[i] = found.bytes; break;       /* RANGE_SIZE */
#if VERSION >= 11030
        case 16: *(uint32_t *)values[i] = found.access; break;  /* ACCESS_FLAGS */
        case 17: *(const void **)values[i] = found.pool; break; /* MEMPOOL_HANDLE */
#endif
#if VERSION >= 12000
        case 18: *(size_t *)values[i] = found.mapping_bytes; break;    /* MAPPING_SIZE */
        case 19: *(uintptr_t *)values[i] = found.mapping_start; break; /* MAPPING_BASE_ADDR */
#endif
        default: return CUDA_ERROR_INVALID_VALUE;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *access, const struct location *from, uintptr_t address) {
    ENTER(NO_CAPTURE);
    const struct region *region = engine_region(address);
    REQUIRE(region && region->piece_bytes && from->type == ON_DEVICE);
    *access = engine_access(region, from->id, address);
    return CUDA_SUCCESS;
}

#if VERSION >= 11000

CUresult cuMemRetainAllocationHandle(void **handle, uintptr_t address) {
    ENTER(INITIALISED);
    const struct region *region = engine_region(address);
    REQUIRE(region && region->piece_bytes);
    *handle = engine_create(MAPPING_HANDLE, region->object.device, sizeof(struct object));
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(void *handle) {
    ENTER(INITIALISED);
    engine_destroy(handle, MAPPING_HANDLE);
    return CUDA_SUCCESS;
}

#endif

const bool front_reads_pinned_eagerly = true;

CUresult cuMemcpyAsync(uintptr_t dst, uintptr_t src, size_t bytes, void *handle) {
    ENTER_STREAM(A_CONTEXT, handle);
    return front_code(engine_copy(stream, (struct box){{src, bytes, 1}, {dst, bytes, 1}, bytes, 1, 1}));
}

/* CUDA_MEMCPY2D and CUDA_MEMCPY3D. A side that is said to be on a device must be known to the driver. */
struct plane {
    struct plane_side {
        size_t x, y;
        uint32_t type;
        uintptr_t host, device, array;
        size_t pitch;
    } src, dst;
    size_t width, height;
};

struct volume {
    struct volume_side {
        size_t x, y, z, level;
        uint32_t type;
        uintptr_t host, device, array, reserved;
        size_t pitch, rows;
    } src, dst;
    size_t width, height, depth;
};

static CUresult read_plane_side(struct plane_side given, size_t width, size_t rows, struct side *side) {
    REQUIRE(given.type == TYPE_HOST || given.type == TYPE_UNIFIED || (given.type == TYPE_DEVICE && engine_region(given.device)));
    REQUIRE(given.pitch <= engine_settings.max_pitch && (given.x == 0 || given.x + width <= given.pitch));
    const uintptr_t start = given.type == TYPE_HOST ? given.host : given.device;
    *side = (struct side){start ? start + given.y * given.pitch + given.x : 0, given.pitch, rows};
    return CUDA_SUCCESS;
}

static CUresult read_volume_side(struct volume_side given, struct box box, struct side *side) {
    REQUIRE((given.level | given.reserved) == 0 && given.y + box.height <= given.rows);
    const size_t y = given.z * given.rows + given.y;
    const struct plane_side plane = {given.x, y, given.type, given.host, given.device, .pitch = given.pitch};
    return read_plane_side(plane, box.width, given.rows, side);
}

CUresult cuMemcpy2DAsync_v2(const struct plane *copy, void *handle) {
    ENTER_STREAM(A_CONTEXT, handle);
    struct box box = {.width = copy->width, .height = copy->height, .depth = 1};
    TRY(read_plane_side(copy->src, copy->width, copy->height, &box.src));
    TRY(read_plane_side(copy->dst, copy->width, copy->height, &box.dst));
    return front_code(engine_copy(stream, box));
}

CUresult cuMemcpy3DAsync_v2(const struct volume *copy, void *handle) {
    ENTER_STREAM(A_CONTEXT, handle);
    struct box box = {.width = copy->width, .height = copy->height, .depth = copy->depth};
    TRY(read_volume_side(copy->src, box, &box.src));
    TRY(read_volume_side(copy->dst, box, &box.dst));
    return front_code(engine_copy(stream, box));
}
