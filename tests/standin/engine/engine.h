/* A GPU made of threads and heap, on which a stand-in for any vendor's driver is built.
 *
 * A *front* gives the engine a vendor's names, numbers and context rules. The engine is stricter
 * than a real GPU, so that a mistake shows at once: the processor cannot touch device memory, and
 * what would be undefined on a GPU aborts the process with a message.
 *
 * One lock guards everything. The `engine_` functions need it held, and let go of it only to wait.
 * The `standin_` functions are the controls of the tests, and take it themselves. */
#ifndef STANDIN_ENGINE_H
#define STANDIN_ENGINE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "copy.h"

enum { MAX_DEVICES = 64 };

/* How a request ended. A front turns this into its vendor's number. */
enum outcome {
    DONE,
    NOT_READY,
    BAD_VALUE,
    BAD_HANDLE,
    BAD_IMAGE,
    NOT_FOUND,
    NO_MEMORY,
    ALREADY_PINNED,
    DEVICE_FAILED,
    CAPTURE_FORBIDS,  /* The request is not allowed during a capture. */
    CAPTURE_SPOILED,  /* An earlier request was not. */
    CAPTURE_ISOLATED, /* It would tie a capture to work outside it. */
    CAPTURE_IMPLIED,  /* It is on the null stream, which would wait for a captured one. */
};

/* Returns the status of `request` from the enclosing function, unless that is 0. */
#define TRY(request)                            \
    do {                                        \
        const __auto_type status_ = (request);  \
        if (status_ != 0) return status_;       \
    } while (0)

/* ---- objects.c: the lock, and the life of every object ---- */

extern pthread_mutex_t engine_mutex;

bool engine_lock(void);
void engine_unlock(const bool *unused);

/* Holds the lock until the end of the block. */
#define LOCKED const bool locked_ __attribute__((cleanup(engine_unlock))) = engine_lock()

/* Whether this is a forked child, where no stream runs and the lock may never be free. */
bool engine_forked(void);

_Noreturn void engine_die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *engine_zeroed(size_t bytes);

/* In the order of `Object` in src/controls.rs. */
enum kind {
    CONTEXT,
    DEVICE_MEMORY,
    PINNED_MEMORY,
    MANAGED_MEMORY,
    REGISTERED_MEMORY,
    STREAM,
    EVENT,
    MODULE,
    PARTITION,
    MAPPING_HANDLE,
    BLAS_HANDLE,
    SPARSE_HANDLE,
    POOL,
    KINDS,
};

/* The head of every object. Its storage is never reused, so a stale handle is always caught. */
struct object {
    enum kind kind;
    int device;
    bool destroyed;
    uint64_t id; /* No other object has had it, and later ones have higher ones. */
    struct object *earlier;
};

void *engine_create(enum kind kind, int device, size_t bytes);
/* Gives `handle` back if it is a live object of this kind, and aborts if not. */
void *engine_use(void *handle, enum kind kind);
void engine_destroy(void *handle, enum kind kind);
/* Counts something that has no object of its own. */
void engine_count(enum kind kind, int change);

/* A handle of a vendor's BLAS or sparse library. */
struct handle {
    struct object object;
    void *stream;
    uint32_t pointer_mode, atomics_mode, math_mode;
    int multiprocessors;
};

/* ---- faults.c: what a test asks for ---- */

/* Each starts as the variable STANDIN_<NAME>, if that is set. src/standin.rs documents them. */
struct settings {
    uint64_t devices, device_bytes, pinned_bytes, max_pitch, capability, peers, managed, integrated,
        aliased, xnack, host_page_tables;
};
extern struct settings engine_settings;

/* Counts a call, and gives the code that a test wants it to fail with, or 0. */
uint32_t engine_call(const char *name);
/* Whether any call has been made to fail. */
extern bool engine_has_failed;

/* ---- memory.c ---- */

/* What a device may do with memory. Both vendors have these numbers. */
enum { NO_ACCESS = 0, READ_ACCESS = 1, FULL_ACCESS = 3 };

struct region {
    struct object object;
    uintptr_t start;
    size_t bytes;
    size_t piece_bytes; /* If not 0, it poses as adjoining mappings of this size. */
    uintptr_t shift;    /* From an address in the region to where its byte really is. */
    unsigned uses;      /* By work that has yet to run. */
    struct region *next;
    struct pool *pool;  /* The one that it is from, if any. */
    uint8_t (*access)[MAX_DEVICES]; /* For each mapping, what each of the other devices may do. */
    bool read_only;     /* Whether devices fault on writing it. */
    bool foreign;       /* Whether a runtime other than the front's allocated it. */
    unsigned flags;     /* Those that it was registered with. */
};

enum outcome engine_allocate(enum kind kind, int device, size_t bytes, uintptr_t *start);
enum outcome engine_register(int device, uintptr_t start, size_t bytes);
/* Whether the processor may not write some of these bytes. */
bool engine_is_protected(uintptr_t start, size_t bytes);
/* Frees or unregisters at once. It aborts if enqueued work still needs the memory. */
void engine_free(enum kind kind, uintptr_t start);
/* Frees all that was allocated or registered through a device. */
void engine_free_all(int device);
/* The region that holds the address, or null for pageable memory. */
struct region *engine_region(uintptr_t address);
bool engine_holds(const struct region *region, uintptr_t start, size_t bytes);
/* Whether there is a region, and of this kind. */
bool engine_is(const struct region *region, enum kind kind);
/* Where a device sees an address of the region. */
uintptr_t engine_device_address(const struct region *region, uintptr_t address);

struct piece {
    uintptr_t start;
    size_t bytes;
};

/* The mapping that holds an address of the region, which is all of it unless it has been split. */
struct piece engine_piece(const struct region *region, uintptr_t address);
size_t engine_available(int device);
/* Lets the kernels of `device` reach the memory of `peer`, and says whether they already did. */
bool engine_link(int device, int peer);
/* What a device may do at an address of the region. Pools and mappings ignore `engine_link`. */
unsigned engine_access(const struct region *region, int device, uintptr_t address);
/* The region through which a device reads, or writes, these bytes. It aborts if there is none. */
struct region *engine_reach(int device, uintptr_t start, size_t bytes, bool writes);

/* ---- streams.c ---- */

struct stream;

/* One step of a stream. A larger struct may start with it, and is freed once it has run. */
struct work {
    /* Called with the lock held. On a device that has failed, only `always` work is. */
    void (*run)(struct work *work, struct stream *stream);
    bool always;
    struct region *regions[2];
    struct work *next;
};

struct stream {
    struct object object;
    bool non_blocking;
    int priority;
    void *partition;
    uint64_t enqueued, finished;
    /* The steps up to this one are over, or only record events that do not sleep. CUDA puts no work
     * on a stream for those, though the events do follow the null stream's. */
    uint64_t hollow;
    struct work *first, *last;
    bool running, capturing, spoiled;
    /* The number of steps in the latest capture, and those of them that have not been launched. */
    int64_t captured;
    struct work *graph;
    pthread_cond_t arrival;
    struct stream *next;
};

/* The point in a stream after its first `count` steps. */
struct mark {
    struct stream *stream;
    uint64_t count;
};

struct stream *engine_create_stream(int device, bool non_blocking, int priority);
struct stream *engine_null_stream(int device);
struct stream *engine_thread_stream(int device);
/* Returns once `standin_hold` does not hold the streams. */
void engine_wait_while_held(void);
/* Whether a stream has no work of its own, while the null stream has some that it would follow. */
bool engine_seems_idle(const struct stream *stream);
/* Takes the work, whatever the outcome. */
enum outcome engine_enqueue(struct stream *stream, struct work *work);
/* The waits that have ended, which polls are not. */
extern uint64_t engine_waits;
enum outcome engine_reach_mark(struct mark mark, bool wait);
enum outcome engine_follow_mark(struct stream *stream, struct mark mark);
enum outcome engine_drain_stream(struct stream *stream, bool wait);
enum outcome engine_drain_device(int device);
void engine_drain_all(void);
enum outcome engine_health(int device);

/* Whether the stream is a null stream that synchronises with one that is being captured. */
bool engine_implies_capture(const struct stream *stream);
enum outcome engine_spoil(struct stream *stream, enum outcome why);
/* Spoils every capture that is under way, as a call that is unsafe during one does. */
enum outcome engine_spoil_all(void);

/* ---- signals.c: events, flags and callbacks ---- */

struct event {
    struct object object;
    bool timed, sleeps, captured;
    struct mark mark;
    double millis;
};

enum outcome engine_record(struct event *event, struct stream *stream);
/* The host's wait. A driver spins for an event that was not made to sleep, which only a caller
 * whose poll has failed has a reason to put up with. */
enum outcome engine_wait_event(struct event *event);
enum outcome engine_reach_event(struct event *event, bool wait);
enum outcome engine_follow_event(struct stream *stream, struct event *event);
enum outcome engine_elapsed(struct event *start, struct event *end, float *millis);
enum outcome engine_write_flag(struct stream *stream, uintptr_t flag, uint32_t value);
enum outcome engine_follow_flag(struct stream *stream, uintptr_t flag, uint32_t value);

struct callback {
    void (*function)(void *handle, uint32_t code, void *data);
    void *handle, *data;
    uint32_t failure; /* The code that it gets if the device has failed. */
};

enum outcome engine_call_back(struct stream *stream, struct callback callback);
extern _Thread_local bool engine_in_callback;

/* ---- copies.c ---- */

struct side {
    uintptr_t start;
    size_t pitch, rows;
};

struct box {
    struct side src, dst;
    size_t width, height, depth;
};

/* The front defines this. CUDA's driver reads a short upload of pinned memory during the call if
 * the stream seems idle, and HIP's does not. */
extern const bool front_reads_pinned_eagerly;

enum outcome engine_copy(struct stream *stream, struct box box);

/* ---- pools.c ---- */

/* It reuses no address, so that any use after a free is caught, and only counts what it would keep. */
struct pool {
    struct object object;
    uint64_t used, reserved, threshold;
    uint64_t unseen, unseen_at; /* Freed since `engine_waits` was this. Like CUDA, it does not trim that. */
    uint8_t access[MAX_DEVICES]; /* What each of the other devices may do with its memory. */
};

enum outcome engine_allocate_on(struct stream *stream, struct pool *pool, size_t bytes, uintptr_t *start);
/* It aborts if other work still needs the memory when the stream gets there. */
enum outcome engine_free_on(struct stream *stream, uintptr_t start);
void engine_trim(struct pool *pool, uint64_t keep);

/* ---- launches.c ---- */

struct module;
struct function;

enum outcome engine_load(int device, const char *text, struct module **module);
enum outcome engine_function(struct module *module, const char *name, struct function **function);
enum outcome engine_launch(struct stream *stream, struct function *function, uint32_t threads,
                           const void *arguments, size_t bytes);

struct geometry {
    uint32_t blocks[3], threads[3], shared_bytes;
};

/* A launch with the address of each argument, of one of Wharf's kernels or of a guest. */
enum outcome engine_launch_list(struct stream *stream, struct function *function, struct geometry geometry,
                                void **arguments);
/* The most dynamic shared memory that a launch of the function may ask for. */
uint32_t *engine_shared_limit(struct function *function);

/* ---- guests.c: kernels that are not Wharf's own ---- */

enum { MAX_PARAMETERS = 8 };

struct guest {
    const char *name;
    /* Called for one thread after another, with the address of each argument. `thread_index` counts
     * through the whole grid, x first, and every device address must go through `reach`. */
    void (*run)(void *const *arguments, const struct geometry *geometry);
    size_t parameter_bytes[MAX_PARAMETERS];
};

/* It ends with a null name. */
extern const struct guest engine_guests[];

#endif
