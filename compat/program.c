/* Is built with the release's headers and runs against the current library. It passes each struct. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wharf_gateway.h>

#define EXPECT(condition)                                                                                \
    do {                                                                                                 \
        if (condition) break;                                                                            \
        fprintf(stderr, "%s:%d: %s is false. %s\n", __FILE__, __LINE__, #condition, wharf_last_error()); \
        exit(1);                                                                                         \
    } while (0)
#define SUCCEED(call) EXPECT((call) == WHARF_SUCCESS)

/* The library's struct may be larger than this one, and it must write no more than `size` says. */
static void properties(void) {
    struct {
        struct wharf_device_properties device;
        unsigned char after[256];
    } guarded;
    memset(&guarded, 0xa5, sizeof guarded);
    guarded.device.size = sizeof guarded.device;
    SUCCEED(wharf_device_get_properties(0, &guarded.device));
    EXPECT(strcmp(guarded.device.architecture, "host") == 0);
    EXPECT(guarded.device.pool_max_bytes == SIZE_MAX && guarded.device.pool_allocations == 0);
    for (size_t i = 0; i < sizeof guarded.after; i++) EXPECT(guarded.after[i] == 0xa5);
}

static void transfers(void) {
    const int64_t options[] = {WHARF_QUEUE_FLAGS, WHARF_QUEUE_NON_BLOCKING, 0};
    const int32_t source[] = {10, 11, 12, 13, 14, 15}, positions[] = {3, 0};
    int32_t *device, result[2];
    wharf_queue_t queue;
    SUCCEED(wharf_queue_create(0, options, &queue));
    SUCCEED(wharf_malloc((void **)&device, 4 * sizeof *device));

    /* The device gets 10, 12, 14 and 15. The second member shows the size of the struct. */
    const struct wharf_transfer list[] = {{1, {3}, 4, source, {8}, device, {4}},
                                          {1, {1}, 4, source + 5, {4}, device + 3, {4}}};
    SUCCEED(wharf_set_list(2, list, queue));
    const struct wharf_indices indices = {positions, sizeof *positions, 4};
    const int64_t count = 2, stride = 4;
    SUCCEED(wharf_get_indexed(1, &count, 4, 0, device, &stride, &indices, result, &stride, NULL, queue));
    EXPECT(result[0] == 15 && result[1] == 10);

    EXPECT(wharf_set_matrix(2, 2, 4, source, 1, device, 2, queue) == WHARF_INVALID_SIZE);
    SUCCEED(wharf_free(device));
    SUCCEED(wharf_queue_release(queue));
    EXPECT(wharf_queue_sync(queue) == WHARF_INVALID_HANDLE);
}

static void gateway(void) {
    struct wharf_gateway_policy policy;
    SUCCEED(wharf_gateway_get_policy(&policy));
    EXPECT(policy.mode == WHARF_GATEWAY_MODE_AUTO && policy.cap == INT32_MAX && policy.chunk >= 1);

    const int32_t offsets[] = {0, 2, 3}, indices[] = {0, 2, 1};
    const double values[] = {1, 2, 4};
    const struct wharf_sparse_parts parts = {
        WHARF_BY_COLUMN, 4, WHARF_TYPE_DOUBLE, WHARF_VALUES_EACH, 8, 3, 2, 3, offsets, indices, values};
    wharf_sparse_t matrix;
    double sum;
    int32_t devices;
    SUCCEED(wharf_sparse_create(&parts, &matrix));
    SUCCEED(wharf_gateway_reduce(matrix, WHARF_MONOID_PLUS, &sum, &devices));
    EXPECT(sum == 7);
    SUCCEED(wharf_sparse_release(matrix));
}

int main(void) {
    SUCCEED(wharf_init());
    properties();
    transfers();
    gateway();
    SUCCEED(wharf_finalize());
    return 0;
}
