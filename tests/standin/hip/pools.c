/* Pools. There is no default pool, since Wharf must leave that alone. */
#include "front.h"

static struct pool *live(hipMemPool_t pool) { return engine_use(pool, POOL); }

hipError_t hipMemPoolCreate(hipMemPool_t *pool, const hipMemPoolProps *given) {
    ENTER(NO_CAPTURE);
    REQUIRE(given->allocType == hipMemAllocationTypePinned && given->handleTypes == hipMemHandleTypeNone);
    REQUIRE(given->location.type == hipMemLocationTypeDevice && given->location.id == front_device());
    *pool = engine_create(POOL, front_device(), sizeof(struct pool));
    return hipSuccess;
}

hipError_t hipMemPoolDestroy(hipMemPool_t pool) {
    ENTER(NO_CAPTURE);
    engine_destroy(pool, POOL);
    return hipSuccess;
}

hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value) {
    ENTER(NO_CAPTURE);
    REQUIRE(attribute == hipMemPoolAttrReservedMemCurrent);
    *(uint64_t *)value = live(pool)->reserved;
    return hipSuccess;
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void *value) {
    ENTER(NO_CAPTURE);
    REQUIRE(attribute == hipMemPoolAttrReleaseThreshold);
    live(pool)->threshold = *(uint64_t *)value;
    return hipSuccess;
}

hipError_t hipMemPoolSetAccess(hipMemPool_t pool, const hipMemAccessDesc *access, size_t count) {
    ENTER(NO_CAPTURE);
    REQUIRE(count == 1 && access->location.type == hipMemLocationTypeDevice);
    REQUIRE(access->flags == hipMemAccessFlagsProtReadWrite && engine_settings.peers);
    live(pool)->access[access->location.id] = access->flags;
    return hipSuccess;
}

hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t keep) {
    ENTER(NO_CAPTURE);
    /* HIP finds out for itself which frees are over, so it needs no earlier wait. */
    live(pool)->unseen = 0;
    engine_trim(live(pool), keep);
    return hipSuccess;
}

hipError_t hipMallocFromPoolAsync(void **start, size_t bytes, hipMemPool_t pool, hipStream_t handle) {
    ENTER_STREAM(NO_CAPTURE, handle);
    return front_code(engine_allocate_on(stream, live(pool), bytes, (uintptr_t *)start));
}

hipError_t hipFreeAsync(void *start, hipStream_t handle) {
    ENTER_STREAM(NO_CAPTURE, handle);
    return front_code(engine_free_on(stream, (uintptr_t)start));
}
