/* Allocations, pointer queries and copies. */
#include "front.h"

const bool front_reads_pinned_eagerly = false;

hipError_t hipMemGetInfo(size_t *free, size_t *total) {
    ENTER(NO_CAPTURE);
    *total = engine_settings.device_bytes;
    *free = engine_available(front_device());
    return hipSuccess;
}

static hipError_t allocate(enum kind kind, void **start, size_t bytes) {
    return front_code(engine_allocate(kind, front_device(), bytes, (uintptr_t *)start));
}

hipError_t hipMalloc(void **start, size_t bytes) {
    ENTER(NO_CAPTURE);
    return allocate(DEVICE_MEMORY, start, bytes);
}

hipError_t hipMallocManaged(void **start, size_t bytes, unsigned flags) {
    ENTER(NO_CAPTURE);
    REQUIRE(flags == hipMemAttachGlobal);
    REQUIRE_OR(hipErrorNotSupported, engine_settings.managed);
    return allocate(MANAGED_MEMORY, start, bytes);
}

/* The engine's pinned memory is coherent, which HIP promises only to those who ask. */
hipError_t hipHostMalloc(void **start, size_t bytes, unsigned flags) {
    ENTER(NO_CAPTURE);
    REQUIRE(flags == (hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent));
    return allocate(PINNED_MEMORY, start, bytes);
}

hipError_t hipFree(void *start) {
    ENTER(NO_CAPTURE);
    const bool managed = engine_is(engine_region((uintptr_t)start), MANAGED_MEMORY);
    engine_free(managed ? MANAGED_MEMORY : DEVICE_MEMORY, (uintptr_t)start);
    return hipSuccess;
}

hipError_t hipHostFree(void *start) {
    ENTER(NO_CAPTURE);
    engine_free(PINNED_MEMORY, (uintptr_t)start);
    return hipSuccess;
}

/* HIP only keeps the flag for read-only memory, which ROCm 5 lacks. It registers such memory with or
 * without the flag, and a device then faults on writing it. */
hipError_t hipHostRegister(void *start, size_t bytes, unsigned flags) {
    ENTER(NO_CAPTURE);
    const unsigned ignored = HIP_VERSION_MAJOR > 5 ? 8 : 0;
    REQUIRE(start && bytes > 0 && (flags & ~ignored) == (hipHostRegisterPortable | hipHostRegisterMapped));
    const enum outcome outcome = engine_register(front_device(), (uintptr_t)start, bytes);
    if (outcome != DONE && outcome != NO_MEMORY) engine_die("%p was registered over known memory, unchecked", start);
    TRY(front_code(outcome));
    struct region *region = engine_region((uintptr_t)start);
    region->flags = flags;
    region->read_only = engine_is_protected((uintptr_t)start, bytes);
    return hipSuccess;
}

hipError_t hipHostUnregister(void *start) {
    ENTER(NO_CAPTURE);
    engine_free(REGISTERED_MEMORY, (uintptr_t)start);
    return hipSuccess;
}

/* HIP has one allocation without bounds, on device 0, for all that others have allocated through HSA.
 * With XNACK, ROCm 5 puts pageable memory in it too. */
static bool is_in_arena(const struct region *region) {
    return region ? region->foreign : HIP_VERSION_MAJOR == 5 && engine_settings.xnack;
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *found, const void *address) {
    ENTER(NOTHING);
    const struct region *region = engine_region((uintptr_t)address);
    if (is_in_arena(region)) {
        *found = (hipPointerAttribute_t){.memoryType = hipMemoryTypeDevice, .devicePointer = (void *)address};
        return hipSuccess;
    }
#if HIP_VERSION_MAJOR == 5
    const hipMemoryType managed = hipMemoryTypeHost;
    REQUIRE(region);
#else
    const hipMemoryType managed = hipMemoryTypeManaged;
    *found = (hipPointerAttribute_t){.type = hipMemoryTypeUnregistered, .device = hipInvalidDeviceId};
    if (!region) return hipSuccess;
#endif
    const bool on_device = engine_is(region, DEVICE_MEMORY), is_managed = engine_is(region, MANAGED_MEMORY);
    *found = (hipPointerAttribute_t){
        .memoryType = on_device ? hipMemoryTypeDevice : is_managed ? managed : hipMemoryTypeHost,
        .device = region->object.device,
        .devicePointer = (void *)engine_device_address(region, (uintptr_t)address),
        .hostPointer = on_device ? NULL : (void *)address,
        .isManaged = is_managed,
        .allocationFlags = region->flags,
    };
    return hipSuccess;
}

hipError_t hipPointerGetAttribute(void *value, hipPointer_attribute attribute, hipDeviceptr_t address) {
    ENTER(NOTHING);
    const struct region *region = engine_region((uintptr_t)address);
    REQUIRE(region);
    if (attribute == HIP_POINTER_ATTRIBUTE_BUFFER_ID) {
        *(uint32_t *)value = region->object.id;
        return hipSuccess;
    }
    REQUIRE(attribute == HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR);
    *(uintptr_t *)value = engine_piece(region, (uintptr_t)address).start;
    return hipSuccess;
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t *start, size_t *bytes, hipDeviceptr_t address) {
    ENTER(NOTHING);
    const struct region *region = engine_region((uintptr_t)address);
    if (is_in_arena(region)) {
        *start = NULL, *bytes = SIZE_MAX;
        return hipSuccess;
    }
    REQUIRE_OR(hipErrorNotFound, region);
    const struct piece piece = engine_piece(region, (uintptr_t)address);
    /* HIP has a start only for what it allocated itself. */
    *start = engine_is(region, REGISTERED_MEMORY) ? NULL : (void *)piece.start;
    *bytes = piece.bytes;
    return hipSuccess;
}

hipError_t hipMemGetAccess(unsigned long long *access, const hipMemLocation *from, void *address) {
    ENTER(NOTHING);
    REQUIRE(from->type == hipMemLocationTypeDevice);
    /* Early versions succeed for any address, and write nothing. */
    if (HIP_VERSION_MAJOR == 5) return hipSuccess;
    const struct region *region = engine_region((uintptr_t)address);
    /* ROCm 7 makes its pools of mappings. */
    REQUIRE(region && (region->piece_bytes || (region->pool && HIP_VERSION_MAJOR >= 7)));
    *access = engine_access(region, from->id, (uintptr_t)address);
    return hipSuccess;
}

static bool counts_as_host(const void *address) { return !engine_is(engine_region((uintptr_t)address), DEVICE_MEMORY); }

static hipError_t copy(struct stream *stream, hipMemcpyKind kind, hipPitchedPtr src, hipPitchedPtr dst, hipExtent size) {
    const bool up = kind == hipMemcpyHostToDevice && !counts_as_host(dst.ptr);
    const bool down = kind == hipMemcpyDeviceToHost && !counts_as_host(src.ptr);
    REQUIRE_OR(hipErrorInvalidMemcpyDirection, kind == hipMemcpyDefault || up || down);
    REQUIRE_OR(hipErrorInvalidPitchValue, size.width <= src.pitch && src.xsize <= src.pitch);
    REQUIRE_OR(hipErrorInvalidPitchValue, size.width <= dst.pitch && dst.xsize <= dst.pitch);
    const struct side from = {(uintptr_t)src.ptr, src.pitch, src.ysize}, to = {(uintptr_t)dst.ptr, dst.pitch, dst.ysize};
    TRY(front_code(engine_copy(stream, (struct box){from, to, size.width, size.height, size.depth})));
    /* HIP waits for a copy from the host to the host, and counts managed memory as the host's. */
    const bool waits = counts_as_host(src.ptr) && counts_as_host(dst.ptr) && !stream->capturing;
    return waits ? front_code(engine_reach_mark((struct mark){stream, stream->enqueued}, true)) : hipSuccess;
}

static hipPitchedPtr rows(const void *start, size_t pitch, size_t count) {
    return (hipPitchedPtr){(void *)start, pitch, pitch, count};
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t bytes, hipMemcpyKind kind, hipStream_t handle) {
    ENTER_STREAM(NOTHING, handle);
    return copy(stream, kind, rows(src, bytes, 1), rows(dst, bytes, 1), (hipExtent){bytes, 1, 1});
}

hipError_t hipMemcpy2DAsync(void *dst, size_t dst_pitch, const void *src, size_t src_pitch, size_t width,
                            size_t height, hipMemcpyKind kind, hipStream_t handle) {
    ENTER_STREAM(NOTHING, handle);
    return copy(stream, kind, rows(src, src_pitch, height), rows(dst, dst_pitch, height), (hipExtent){width, height, 1});
}

/* If a side has an `xsize`, HIP wants room for the payload in whole planes of its allocation. */
static bool has_whole_planes(hipPitchedPtr side, hipExtent size) {
    const struct region *region = engine_region((uintptr_t)side.ptr);
    const size_t plane = side.xsize * side.ysize;
    return !region || plane == 0 || region->bytes / plane * plane >= size.width * size.height * size.depth;
}

static bool holds(hipPitchedPtr side, hipPos at, hipExtent size) {
    return side.ptr && at.x + size.width <= side.pitch && at.y + size.height <= side.ysize;
}

static hipPitchedPtr moved(hipPitchedPtr side, hipPos by) {
    side.ptr = (char *)side.ptr + (by.z * side.ysize + by.y) * side.pitch + by.x;
    return side;
}

hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms *p, hipStream_t handle) {
    ENTER_STREAM(NOTHING, handle);
    REQUIRE(!p->srcArray && holds(p->srcPtr, p->srcPos, p->extent));
    REQUIRE(!p->dstArray && holds(p->dstPtr, p->dstPos, p->extent));
    /* The largest pitch itself is too large. */
    REQUIRE(p->srcPtr.pitch < engine_settings.max_pitch && p->dstPtr.pitch < engine_settings.max_pitch);
    REQUIRE(has_whole_planes(p->srcPtr, p->extent) && has_whole_planes(p->dstPtr, p->extent));
    return copy(stream, p->kind, moved(p->srcPtr, p->srcPos), moved(p->dstPtr, p->dstPos), p->extent);
}
