/* A program that knows a stand-in driver and not Wharf. `copies NAME` runs a scenario, which prints
 * what it sees. That must be the same under `wharf run` as without. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef HIP
#include "hip.h"
#else
#include "cuda.h"
#endif

#define CONTROL(name) ((__typeof__(&name))find(#name))
#define EACH(type, name, list) for (type const *name = list; name < list + sizeof list / sizeof *list; name++)

void standin_hold(bool hold), standin_reset(int device), standin_fail_device(int device);
void standin_begin_capture(void *stream);
int64_t standin_end_capture(void *stream);
uint64_t standin_calls(const char *pattern);

/* The size of every array, and of a copy that is small enough to stay the vendor's. */
enum { BYTES = 1 << 20, PIECE = 1 << 18 };

static const struct copy CONTIGUOUS = {.rank = 1, .width = 600001, .height = 1, .depth = 1};
static const struct copy PANEL = {2, 1000, 600, 1, {.pitch = 1100, .x = 3, .y = 2}, {.pitch = 1024, .x = 8, .y = 1}, 0, 0};
static const struct copy NARROW = {2, 4, 9000, 1, {.pitch = 12}, {.pitch = 4}, 0, 0};
static const struct copy BOX = {3, 300, 40, 50, {0, 310, 45, 1, 2, 3}, {0, 320, 50, 16, 5, 7}, 0, 0};

static int call(struct copy copy) {
    return copy.form & GET ? issue(copy, copy.device, copy.host) : issue(copy, copy.host, copy.device);
}

/* Moves a whole array in small copies. */
static void move_whole(char *src, char *dst) {
    for (size_t done = 0; done < BYTES; done += PIECE)
        OK(call((struct copy){1, PIECE, 1, 1, {.start = src + done}, {.start = dst + done}, UNSTATED, NULL}));
}

static _Thread_local uint64_t scratch[BYTES / 8];

static void fill(char *array, uint64_t seed) {
    for (size_t i = 0; i < BYTES / 8; i++) scratch[i] = (i + seed) * 0x9E3779B97F4A7C15;
    move_whole((char *)scratch, array);
}

/* Of every byte, gaps included. */
static uint64_t hash(char *array) {
    uint64_t sum = 0;
    move_whole(array, (char *)scratch);
    for (size_t i = 0; i < BYTES / 8; i++) sum = (sum ^ sum >> 29 ^ scratch[i]) * 0x100000001B3;
    return sum;
}

static struct copy between(struct copy copy, char *host, char *device) {
    copy.host.start = host;
    copy.device.start = device;
    return copy;
}

static struct copy with_arrays(struct copy copy) { return between(copy, malloc(BYTES), allocate_on_device(BYTES)); }

static struct copy as(int form, struct copy copy) {
    copy.form = form;
    return copy;
}

/* Makes a call while `arrays` has known contents, and prints all that came of it. */
static void observe_in(struct copy arrays, struct copy copy) {
    fill(arrays.host.start, 1);
    fill(arrays.device.start, 1 << 30);
    const int status = call(copy), error = last_error();
    wait_for_device();
    printf("rank %d, form %d: status %d, last error %d, bytes %lx and %lx\n", copy.rank, copy.form, status, error,
           hash(arrays.host.start), hash(arrays.device.start));
}

static void observe(struct copy copy) { observe_in(copy, copy); }

static void every_function(void) {
    const struct copy layouts[] = {with_arrays(CONTIGUOUS), with_arrays(PANEL), with_arrays(NARROW), with_arrays(BOX)};
    void *stream = new_stream();
    EACH(struct copy, layout, layouts)
        for (int form = 0; form < FORMS; form++) {
            struct copy copy = as(form, *layout);
            copy.stream = form & UNSTATED ? stream : NULL;
            observe(copy);
        }
}

static void bad_arguments(void) {
    const struct copy layouts[] = {with_arrays(CONTIGUOUS), with_arrays(PANEL), with_arrays(BOX)};
    char *pageable = calloc(BYTES, 1);
    EACH(struct copy, good, layouts)
        for (int form = 0; form <= (GET | ASYNC); form++) {
            struct copy copy;
#define WITH(change) copy = as(form, *good), change, observe_in(*good, copy)
            WITH(copy.width = 0);
            WITH(copy.host.start = NULL);
            WITH(copy.device.start = NULL);
            WITH(copy.device.start += BYTES / 2);
            WITH(copy.device.start = pageable);
            WITH((copy.host.start = good->device.start, copy.device.start = good->host.start));
            if (good->rank == 1) continue;
            WITH(copy.host.pitch = copy.width - 1);
            WITH(copy.device.pitch = (size_t)1 << 31);
            WITH(copy.height = (size_t)1 << 40);
            if (good->rank == 2) continue;
            WITH(copy.host.x = copy.host.pitch - copy.width + 1);
            WITH(copy.device.y = copy.device.rows - copy.height + 1);
            WITH(copy.device.z = 20);
        }
}

static void pinned_memory(void) {
    char *host = allocate_pinned(BYTES), *device = allocate_on_device(BYTES);
    for (int form = 0; form <= (GET | ASYNC); form++) {
        observe(as(form, between(PANEL, host, device)));
        observe(as(form, between(NARROW, host, device)));
    }
}

static void captures(void) {
    struct copy copies[] = {with_arrays(NARROW), between(NARROW, allocate_pinned(BYTES), allocate_on_device(BYTES))};
    void *stream = copies[0].stream = copies[1].stream = new_stream();
    EACH(struct copy, copy, copies)
        for (int form = 0; form <= (GET | ASYNC); form++) {
            CONTROL(standin_begin_capture)(stream);
            const int status = call(as(form, *copy)), error = last_error();
            printf("form %d: status %d, last error %d, steps %ld\n", form, status, error, CONTROL(standin_end_capture)(stream));
        }
}

/* Holds the streams until Wharf has had ample time to act on what the program does next. */
static void *release_later(void *unused) {
    usleep(300000);
    CONTROL(standin_hold)(false);
    return unused;
}

static void order_behind_earlier_work(void) {
    struct copy large = with_arrays(CONTIGUOUS);
    char *pinned = allocate_pinned(BYTES);
    fill(pinned, 77);
    large.stream = new_stream();
    for (int form = 0; form <= (GET | ASYNC); form++) {
        pthread_t thread;
        fill(large.host.start, 1);
        fill(large.device.start, 2);
        CONTROL(standin_hold)(true);
        OK(call((struct copy){1, PIECE, 1, 1, {.start = pinned}, large.device, ASYNC, large.stream}));
        OK(pthread_create(&thread, NULL, release_later, NULL));
        OK(call(as(form, large)) || pthread_join(thread, NULL));
        printf("form %d: bytes %lx and %lx\n", form, hash(large.host.start), hash(large.device.start));
    }
}

static void errors_before_a_call(void) {
    const struct copy good = with_arrays(CONTIGUOUS);
    const int refused = call(between(good, NULL, NULL)), status = call(good);
    printf("%d, then %d, last error %d\n", refused, status, last_error());
    observe(good);
    CONTROL(standin_fail_device)(0);
    printf("on a device that has failed: %d\n", call(as(GET, good)));
}

static void resets(void) {
    for (int round = 0; round < 3; round++) {
        const struct copy copy = with_arrays(PANEL);
        observe(copy);
        observe(as(GET, copy));
        CONTROL(standin_reset)(0);
    }
}

static void *copy_both_ways(void *result) {
    use_device();
    struct copy copy = with_arrays(BOX);
    copy.stream = new_stream();
    fill(copy.device.start, 0);
    fill(copy.host.start, *(uint64_t *)result);
    OK(call(as(ASYNC, copy)));
    fill(copy.host.start, 0);
    OK(call(as(GET, copy)));
    *(uint64_t *)result = hash(copy.host.start);
    return NULL;
}

static void threads(void) {
    pthread_t each[4];
    uint64_t results[] = {100, 200, 300, 400};
    for (int i = 0; i < 4; i++) OK(pthread_create(&each[i], NULL, copy_both_ways, &results[i]));
    for (int i = 0; i < 4; i++) OK(pthread_join(each[i], NULL)), printf("%lx\n", results[i]);
}

static void a_fork(void) {
    const struct copy copy = with_arrays(CONTIGUOUS);
    int status;
    observe(copy);
    if (fork() == 0) _exit(call(copy));
    wait(&status);
    printf("the child ended with %#x\n", status);
    observe(copy);
}

static struct copy last_download;

static void *download_and_stay(void *unused) {
    use_device();
    OK(call(last_download));
    for (;;) pause();
    return unused;
}

static void print_last_download(void) {
    size_t arrived = 0;
    for (size_t i = 0; i < last_download.width; i++) arrived += last_download.host.start[i] == 1;
    printf("%zu bytes are missing\n", last_download.width - arrived);
}

/* Only Wharf makes an exit wait, so this alone prints something else without it. */
static void an_exit_during_a_copy(void) {
    pthread_t thread;
    /* This runs after any handler that the first copy registers. */
    OK(atexit(print_last_download));
    last_download = as(GET, with_arrays(CONTIGUOUS));
    memset(last_download.host.start, 1, BYTES);
    OK(call(as(SET, last_download)));
    wait_for_device();
    memset(last_download.host.start, 0, BYTES);

    const uint64_t copies = CONTROL(standin_calls)("*Memcpy*");
    CONTROL(standin_hold)(true);
    OK(pthread_create(&thread, NULL, download_and_stay, NULL));
    while (CONTROL(standin_calls)("*Memcpy*") == copies) usleep(1000);
    OK(pthread_create(&thread, NULL, release_later, NULL));
    exit(42);
}

static void small_copies(void) {
    move_whole(calloc(BYTES, 1), allocate_on_device(BYTES));
    printf("%lu calls\n", CONTROL(standin_calls)("*"));
}

#ifndef HIP
static void the_last_release_of_a_context(void) {
    unsigned flags;
    int active;
    observe(with_arrays(CONTIGUOUS));
    OK(FUNCTION(cuDevicePrimaryCtxRelease_v2)(0) || FUNCTION(cuDevicePrimaryCtxGetState)(0, &flags, &active));
    printf("active: %d\n", active);
}

static void a_copy_before_the_driver_is_initialised(void) {
    printf("%d\n", call(between(CONTIGUOUS, malloc(BYTES), malloc(BYTES))));
}

static void lookups(void) {
    const struct copy copy = with_arrays(CONTIGUOUS);
    const int versions[] = {2000, 12080};
    void *found;
    EACH(int, version, versions) {
        Contiguous *function = proc_address("cuMemcpyHtoD", *version, false);
        printf("version %d: %d\n", *version, function(copy.device.start, copy.host.start, copy.width));
    }
    printf("%d\n", FUNCTION(cuGetProcAddress)("cuNothing", &found, 12000, 0));
    printf("%d\n", FUNCTION(cuGetProcAddress_v2)(NULL, NULL, 12000, 0, NULL));
    found = dlsym(RTLD_DEFAULT, "hipMemcpy");
    printf("%d %d\n", found != NULL, dlerror() != NULL);
    /* A search that started from a preloaded library, and not from here, would skip that library. */
    printf("%d\n", dlsym(RTLD_NEXT, "dlsym") == dlsym(RTLD_DEFAULT, "dlsym"));
}
#endif

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
#define SCENARIO(name) if (strcmp(argv[1], #name) == 0) return name(), 0;
#ifndef HIP
    SCENARIO(a_copy_before_the_driver_is_initialised)
#endif
    use_device();
    SCENARIO(every_function)
    SCENARIO(bad_arguments)
    SCENARIO(pinned_memory)
    SCENARIO(captures)
    SCENARIO(order_behind_earlier_work)
    SCENARIO(errors_before_a_call)
    SCENARIO(resets)
    SCENARIO(threads)
    SCENARIO(a_fork)
    SCENARIO(an_exit_during_a_copy)
    SCENARIO(small_copies)
#ifndef HIP
    SCENARIO(the_last_release_of_a_context)
    SCENARIO(lookups)
#endif
    return 2;
}
