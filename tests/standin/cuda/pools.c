/* Pools. No call gives the default pool, since Wharf must leave that alone. */
#include <string.h>

#include "front.h"

#if VERSION >= 11030

enum { TYPE_PINNED = 1, RELEASE_THRESHOLD = 4, RESERVED_MEM_CURRENT = 5 };

struct properties {
    uint32_t type, handle_types;
    struct location location;
    unsigned char rest[72];
};

struct access {
    struct location location;
    uint32_t flags;
};

CUresult cuMemPoolCreate(struct pool **pool, const struct properties *given) {
    ENTER(NO_CAPTURE);
    const struct properties plain = {.type = TYPE_PINNED, .location = {ON_DEVICE, given->location.id}};
    REQUIRE(memcmp(given, &plain, sizeof plain) == 0);
    TRY(front_check_device(plain.location.id));
    *pool = engine_create(POOL, plain.location.id, sizeof **pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(void *pool) {
    ENTER(NO_CAPTURE);
    engine_destroy(pool, POOL);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(struct pool *pool, uint32_t attribute, uint64_t *value) {
    ENTER(NO_CAPTURE);
    REQUIRE(engine_use(pool, POOL) && attribute == RESERVED_MEM_CURRENT);
    *value = pool->reserved;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(struct pool *pool, uint32_t attribute, const uint64_t *value) {
    ENTER(NO_CAPTURE);
    REQUIRE(engine_use(pool, POOL) && attribute == RELEASE_THRESHOLD);
    pool->threshold = *value;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(struct pool *pool, const struct access *access, size_t count) {
    ENTER(NO_CAPTURE);
    REQUIRE(engine_use(pool, POOL) && count == 1 && access->location.type == ON_DEVICE);
    REQUIRE(access->flags == FULL_ACCESS && engine_settings.peers);
    pool->access[access->location.id] = access->flags;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAccess(uint32_t *access, const struct pool *pool, const struct location *from) {
    ENTER(NO_CAPTURE);
    REQUIRE(!pool->object.destroyed && from->type == ON_DEVICE);
    *access = from->id == pool->object.device ? FULL_ACCESS : pool->access[from->id];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(void *pool, size_t keep) {
    ENTER(NO_CAPTURE);
    engine_trim(engine_use(pool, POOL), keep);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(uintptr_t *start, size_t bytes, void *pool, void *handle) {
    ENTER_STREAM(NO_CAPTURE, handle);
    return front_code(engine_allocate_on(stream, engine_use(pool, POOL), bytes, start));
}

CUresult cuMemFreeAsync(uintptr_t start, void *handle) {
    ENTER_STREAM(NO_CAPTURE, handle);
    return front_code(engine_free_on(stream, start));
}

#endif
