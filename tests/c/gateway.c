/* The gateway's C interface, on whichever devices Wharf finds. It prints how many did the work. */
#define _GNU_SOURCE
#include "gateway.h"

#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#define FAILS(call, status, words) REQUIRE((call) == (status) && strstr(wharf_last_error(), words))

/* The lower triangle of the complete graph on four vertices. */
static const uint32_t offsets[] = {0, 3, 5, 6, 6}, indices[] = {1, 2, 3, 2, 3, 3};
static const struct wharf_sparse_parts lower = {
    WHARF_BY_COLUMN, 4, WHARF_TYPE_INT64, WHARF_VALUES_NONE, 0, 4, 4, 6, offsets, indices, NULL};

static _Atomic int threads_refused;

/* Takes the place of the C library's, to fail as that does on a full system. */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    int (*next)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) = dlsym(RTLD_NEXT, "pthread_create");
    return threads_refused ? EAGAIN : next(thread, attributes, start, argument);
}

/* The later tests show that the next call starts them. */
static void threads_that_cannot_start_are_reported(void) {
    threads_refused = 1;
    FAILS(wharf_gateway_warm_up(), WHARF_MEMORY_ERROR, "threads did not start");
    threads_refused = 0;
}

static void the_policy_counts_devices(void) {
    struct wharf_gateway_policy policy;
    int32_t present, count;
    OK(wharf_device_count(&present));
    OK(wharf_gateway_get_policy(&policy));
    REQUIRE(policy.mode == WHARF_GATEWAY_MODE_AUTO && policy.chunk == 2e6 && policy.cap == INT32_MAX);
    const double works[] = {-1, NAN, INFINITY, 1999999, 3999999};
    const int32_t counts[] = {0, 0, present, 0, 1};
    for (int i = 0; i < 5; i++) REQUIRE(wharf_gateway_device_count(works[i], &count) == 0 && count == counts[i]);

    FAILS(wharf_gateway_set_policy(&(struct wharf_gateway_policy){3, 1, 1}), WHARF_INVALID_VALUE, "mode is 3");
    FAILS(wharf_gateway_set_policy(&(struct wharf_gateway_policy){0, -1, 1}), WHARF_INVALID_VALUE, "cap is -1");
    FAILS(wharf_gateway_set_policy(&(struct wharf_gateway_policy){0, 1, NAN}), WHARF_INVALID_VALUE, "chunk is NaN");
    FAILS(wharf_gateway_set_policy(NULL), WHARF_INVALID_POINTER, "policy is null");
    OK(wharf_gateway_set_policy(&(struct wharf_gateway_policy){WHARF_GATEWAY_MODE_ALWAYS, 2, 1}));
    REQUIRE(wharf_gateway_device_count(1, &count) == 0 && count == (present < 2 ? present : 2));
}

static int32_t triangles_are_counted(void) {
    wharf_sparse_t l, c;
    struct wharf_sparse_parts parts;
    int32_t takes, asked, used;
    int64_t triangles;
    OK(wharf_gateway_warm_up());
    OK(wharf_sparse_create(&lower, &l));
    OK(wharf_sparse_keep(l));
    OK(wharf_gateway_masked_dot_place(l, l, l, WHARF_MONOID_PLUS, WHARF_MULTIPLY_PAIR, 0, &asked));
    OK(wharf_gateway_masked_dot(l, l, l, WHARF_MONOID_PLUS, WHARF_MULTIPLY_PAIR, 0, &c, &used));
    REQUIRE(wharf_gateway_takes_type(WHARF_TYPE_INT64, &takes) == 0 && takes == (used > 0) && asked == used);
    REQUIRE(wharf_gateway_takes_type(WHARF_TYPE_USER, &takes) == 0 && !takes);
    OK(wharf_sparse_evict(l));
    OK(wharf_sparse_release(l));

    OK(wharf_sparse_get_parts(c, &parts));
    REQUIRE(parts.entries == 3 && parts.value_type == WHARF_TYPE_INT64 && parts.elem_bytes == 8);
    OK(memcmp(parts.offsets, (uint32_t[]){0, 2, 3, 3, 3}, 5 * 4));
    OK(memcmp(parts.indices, (uint32_t[]){1, 2, 2}, 3 * 4));
    OK(memcmp(parts.values, (int64_t[]){2, 1, 1}, 3 * 8));
    REQUIRE(wharf_gateway_reduce_place(c, WHARF_MONOID_PLUS, &asked) == 0 && asked == used);
    REQUIRE(wharf_gateway_reduce(c, WHARF_MONOID_PLUS, &triangles, NULL) == 0 && triangles == 4);
    /* The finalize releases this one. */
    OK(wharf_sparse_keep(c));
    return used;
}

struct triple {
    int32_t x, y, z;
};

static void add(void *z, const void *x, const void *y, void *user_data) {
    const struct triple *p = x, *q = y;
    REQUIRE(*(int32_t *)user_data == 10);
    /* This runs on one of the gateway's threads, which must not take the program's signals. */
    sigset_t blocked;
    REQUIRE(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && sigismember(&blocked, SIGTERM) == 1);
    *(struct triple *)z = (struct triple){p->x + q->x, p->y + q->y, p->z + q->z};
}

static void multiply(void *z, const void *x, const void *y, void *user_data) {
    const struct triple *p = x, *q = y;
    *(struct triple *)z = (struct triple){p->x, q->x, *(int32_t *)user_data};
}

static void the_callers_types_and_operators_run(void) {
    const struct triple values[] = {{1, 0, 0}, {2, 0, 0}, {3, 0, 0}, {4, 0, 0}, {5, 0, 0}, {6, 0, 0}}, zero = {0, 0, 0};
    struct wharf_sparse_parts parts = lower;
    parts.value_type = WHARF_TYPE_USER, parts.elem_bytes = sizeof zero;
    parts.storage = WHARF_VALUES_EACH, parts.values = values;
    wharf_sparse_t l, c;
    struct triple sum;
    int32_t ten = 10;
    OK(wharf_sparse_create(&parts, &l));
    OK(wharf_gateway_masked_dot_with(l, l, l, add, multiply, &ten, WHARF_DOT_FLIPPED, &c));
    OK(wharf_gateway_reduce_with(c, &zero, add, &ten, &sum));
    REQUIRE(sum.x == 2 + 3 + 3 + 5 && sum.y == 4 + 5 + 6 + 6 && sum.z == 40);
    FAILS(wharf_gateway_reduce(c, WHARF_MONOID_PLUS, &sum, NULL), WHARF_INVALID_VALUE, "user-defined");
    FAILS(wharf_gateway_reduce_with(c, &zero, NULL, NULL, &sum), WHARF_INVALID_POINTER, "add is null");
    FAILS(wharf_gateway_reduce_with(c, NULL, add, &ten, &sum), WHARF_INVALID_POINTER, "identity is null");
    OK(wharf_sparse_release(c));
    OK(wharf_sparse_release(l));
}

#define CREATE_FAILS(field, value, status, words)              \
    do {                                                       \
        struct wharf_sparse_parts parts = lower;               \
        parts.field = value;                                   \
        FAILS(wharf_sparse_create(&parts, &l), status, words); \
    } while (0)

static void bad_arguments_are_refused(void) {
    static const uint32_t unsorted[] = {1, 3, 2, 2, 3, 3};
    wharf_sparse_t l = NULL, other, c;
    CREATE_FAILS(indices, unsorted, WHARF_INVALID_VALUE, "indices[2] is 2 after 3, in column 0");
    CREATE_FAILS(indices, NULL, WHARF_INVALID_POINTER, "indices is null");
    CREATE_FAILS(offsets, (const char *)offsets + 1, WHARF_INVALID_POINTER, "aligned");
    CREATE_FAILS(format, 2, WHARF_INVALID_VALUE, "format is 2");
    CREATE_FAILS(index_bytes, 2, WHARF_INVALID_SIZE, "index_bytes is 2");
    CREATE_FAILS(value_type, -1, WHARF_INVALID_VALUE, "value_type is -1");
    CREATE_FAILS(value_type, WHARF_TYPE_USER, WHARF_INVALID_SIZE, "0 bytes");
    CREATE_FAILS(storage, WHARF_VALUES_SHARED, WHARF_INVALID_POINTER, "values is null");
    CREATE_FAILS(rows, -4, WHARF_INVALID_SIZE, "rows is -4");
    CREATE_FAILS(cols, INT64_MAX, WHARF_INVALID_SIZE, "offsets would have");
    REQUIRE(l == NULL);

    struct wharf_sparse_parts floats = lower;
    floats.value_type = WHARF_TYPE_FLOAT;
    OK(wharf_sparse_create(&lower, &l));
    OK(wharf_sparse_create(&floats, &other));
    FAILS(wharf_gateway_masked_dot(l, l, other, 0, 0, 0, &c, NULL), WHARF_INVALID_VALUE, "one type");
    FAILS(wharf_gateway_masked_dot(l, l, l, 8, 0, 0, &c, NULL), WHARF_INVALID_VALUE, "monoid is 8");
    FAILS(wharf_gateway_masked_dot(l, l, l, 0, 10, 0, &c, NULL), WHARF_INVALID_VALUE, "multiply is 10");
    FAILS(wharf_gateway_masked_dot(l, l, l, 0, 0, 4, &c, NULL), WHARF_INVALID_VALUE, "flags is 0x4");
    FAILS(wharf_gateway_reduce(l, 0, NULL, NULL), WHARF_INVALID_POINTER, "result is null");
    OK(wharf_sparse_release(other));
    FAILS(wharf_gateway_masked_dot(other, l, l, 0, 0, 0, &c, NULL), WHARF_INVALID_HANDLE, "not a live matrix");
    OK(wharf_sparse_release(l));
}

static int32_t devices_at_thread_exit = -1;

static void use_the_gateway(void *unused) {
    (void)unused;
    OK(wharf_init());
    set_mode(WHARF_GATEWAY_MODE_ALWAYS);
    devices_at_thread_exit = triangles_are_counted();
    OK(wharf_finalize());
}

/* The first use creates whatever thread-local state the destructor will find destroyed. */
static void *use_it_now_and_at_exit(void *key) {
    use_the_gateway(NULL);
    devices_at_thread_exit = -1;
    OK(pthread_key_create(key, use_the_gateway));
    OK(pthread_setspecific(*(pthread_key_t *)key, key));
    return NULL;
}

static void calls_work_from_a_keys_destructor(void) {
    pthread_t thread;
    pthread_key_t key;
    OK(pthread_create(&thread, NULL, use_it_now_and_at_exit, &key));
    OK(pthread_join(thread, NULL));
    REQUIRE(devices_at_thread_exit >= 0);
}

int main(void) {
    FAILS(wharf_gateway_warm_up(), WHARF_NOT_INITIALIZED, "wharf_gateway_warm_up");
    /* The second round starts from the default policy again. */
    for (int round = 0; round < 2; round++) {
        OK(wharf_init());
        threads_that_cannot_start_are_reported();
        the_policy_counts_devices();
        printf("%d devices\n", (int)triangles_are_counted());
        the_callers_types_and_operators_run();
        bad_arguments_are_refused();
        OK(wharf_finalize());
    }
    calls_work_from_a_keys_destructor();
    return 0;
}
