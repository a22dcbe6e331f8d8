/* A program with more thread-local storage than a thread's usual stack, which glibc takes out of that stack.
 * It measures what is left for each thread that starts, and prints how many did and the least that one had. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "gateway.h"

enum { COUNT = 1 << 19 };

static _Thread_local double values[COUNT];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t threads, least_bytes = SIZE_MAX;

struct start {
    void *(*run)(void *), *argument;
};

static void *measure_and_run(void *boxed) {
    const struct start start = *(struct start *)boxed;
    free(boxed);
    pthread_attr_t attributes;
    void *lowest;
    size_t bytes;
    OK(pthread_getattr_np(pthread_self(), &attributes) || pthread_attr_getstack(&attributes, &lowest, &bytes));
    pthread_attr_destroy(&attributes);
    const size_t usable = (uintptr_t)&attributes - (uintptr_t)lowest;
    pthread_mutex_lock(&lock);
    threads++;
    if (usable < least_bytes) least_bytes = usable;
    pthread_mutex_unlock(&lock);
    return start.run(start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    struct start *start = malloc(sizeof *start);
    *start = (struct start){run, argument};
    return create(thread, attributes, measure_and_run, start);
}

int main(void) {
    static double back[COUNT];
    static uint32_t indices[COUNT];
    for (int i = 0; i < COUNT; i++) values[i] = indices[i] = i;

    void *on_device;
    OK(wharf_init() || wharf_malloc(&on_device, sizeof back));
    OK(wharf_set_vector_async(COUNT, sizeof(double), values, 1, on_device, 1, NULL));
    OK(wharf_get_vector(COUNT, sizeof(double), on_device, 1, back, 1, NULL));
    REQUIRE(memcmp(values, back, sizeof back) == 0);

    const uint32_t offsets[] = {0, COUNT};
    const struct wharf_sparse_parts parts = {
        WHARF_BY_COLUMN, 4, WHARF_TYPE_DOUBLE, WHARF_VALUES_EACH, 0, COUNT, 1, COUNT, offsets, indices, values};
    wharf_sparse_t column;
    double sum;
    int32_t devices;
    OK(wharf_sparse_create(&parts, &column) || wharf_gateway_reduce(column, WHARF_MONOID_PLUS, &sum, &devices));
    REQUIRE(sum == (COUNT - 1.0) * COUNT / 2);

    OK(wharf_free(on_device) || wharf_finalize());
    printf("%zu %zu\n", threads, least_bytes);
}
