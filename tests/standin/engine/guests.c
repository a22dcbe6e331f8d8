/* What the stand-ins run in the place of kernels that tests load as an application would, and the cast
 * kernel, which checks each address as it runs.
 *
 * A module has a guest if its text holds the name. To add one, give it a row in the table. */
#include "../gateway/guests.h"
#include "cast.h"
#include "device.h"
#include "engine.h"

/* As in check/src/order/launches.ptx. */
static void check_grid(void *const *arguments, const struct geometry *geometry) {
    const uint8_t add = *(uint8_t *)arguments[0];
    const uint64_t words = *(uint64_t *)arguments[1];
    const uint32_t times = *(uint32_t *)arguments[2];
    uint32_t *word = (uint32_t *)reach(words + sizeof *word * thread_index(), sizeof *word);
    *word = *word * times + add + thread_index() + geometry->shared_bytes;
}

/* As in runtime/examples/stream_file.ptx. */
static void scramble_bytes(void *const *arguments, const struct geometry *geometry) {
    (void)geometry;
    if (thread_index() >= *(uint32_t *)arguments[1]) return;
    uint8_t *byte = (uint8_t *)reach(*(uint64_t *)arguments[0] + thread_index(), 1);
    for (uint32_t left = *(uint32_t *)arguments[2]; left > 0; left--) *byte = (uint8_t)(5 * *byte + 1);
}

void wharf_cast(struct cast_arguments arguments);

static void cast(void *const *arguments, const struct geometry *geometry) {
    (void)geometry;
    wharf_cast(*(struct cast_arguments *)arguments[0]);
}

const struct guest engine_guests[] = {
    {"wharf_cast", cast, {sizeof(struct cast_arguments)}},
    {"scramble_bytes", scramble_bytes, {8, 4, 4}},
    {"check_grid", check_grid, {1, 8, 4}},
    GATEWAY_KERNELS(GATEWAY_ROW)
    {NULL},
};
