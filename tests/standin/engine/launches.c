/* Modules, and launches of Wharf's kernels and of guests.
 *
 * A module is any text that names some of those kernels. Before a launch is enqueued, every word
 * that it will touch must be aligned, and within one allocation that the device can reach. A kernel
 * that reads its addresses from a table is checked as it runs. */
#include <string.h>

#include "device.h"
#include "engine.h"
#include "grid.h"

struct function {
    struct module *module;
    /* One of these is null. */
    const struct kernel *kernel;
    const struct guest *guest;
    uint32_t shared_limit;
};

struct module {
    struct object object;
    size_t count;
    struct function functions[];
};

enum { DEFAULT_SHARED_BYTES = 48 << 10 };

enum outcome engine_load(int device, const char *text, struct module **loaded) {
    size_t most = KERNEL_COUNT;
    for (const struct guest *guest = engine_guests; guest->name; guest++) most++;
    struct module *module = engine_create(MODULE, device, sizeof *module + most * sizeof(struct function));
    for (size_t i = 0; i < most; i++) {
        const struct kernel *kernel = i < KERNEL_COUNT ? &grid_kernels[i] : NULL;
        const struct guest *guest = kernel ? NULL : &engine_guests[i - KERNEL_COUNT];
        if (!strstr(text, kernel ? kernel->name : guest->name)) continue;
        module->functions[module->count++] = (struct function){module, kernel, guest, DEFAULT_SHARED_BYTES};
    }
    if (module->count == 0) return engine_destroy(module, MODULE), BAD_IMAGE;
    *loaded = module;
    return DONE;
}

enum outcome engine_function(struct module *module, const char *name, struct function **function) {
    for (struct function *each = module->functions; each < module->functions + module->count; each++) {
        if (strcmp(name, each->kernel ? each->kernel->name : each->guest->name) == 0) return *function = each, DONE;
    }
    return NOT_FOUND;
}

uint32_t *engine_shared_limit(struct function *function) {
    engine_use(function->module, MODULE);
    return &function->shared_limit;
}

/* The least and greatest offset of some words. */
struct span {
    int64_t low, high;
};

static const struct span NO_WORDS = {INT64_MAX, INT64_MIN};

static int64_t stride(const struct axis *axis, bool source) { return source ? axis->src_stride : axis->dst_stride; }

/* Widens `span` to take in `part`, moved by `offset`. */
static void include(struct span *span, struct span part, uint64_t offset) {
    const int64_t low = part.low + offset, high = part.high + offset;
    if (low < span->low) span->low = low;
    if (high > span->high) span->high = high;
}

/* The span of words `first` to `last` of the first `rank` axes, without visiting them. */
static struct span span_of(const struct arguments *a, bool source, uint64_t rank, uint64_t first, uint64_t last) {
    if (rank == 0) return (struct span){0, 0};
    uint64_t words = 1; /* In one step of the slowest axis. */
    for (uint64_t d = 0; d < rank - 1; d++) words *= a->axes[d].extent;
    const uint64_t step = stride(&a->axes[rank - 1], source);
    uint64_t from = first / words, to = last / words + 1;

    struct span span = NO_WORDS;
    if (first % words != 0) {
        const uint64_t end = from + 1 == to ? last % words : words - 1;
        include(&span, span_of(a, source, rank - 1, first % words, end), from++ * step);
    }
    if (from < to && last % words != words - 1) {
        include(&span, span_of(a, source, rank - 1, 0, last % words), --to * step);
    }
    if (from < to) {
        const struct span whole = span_of(a, source, rank - 1, 0, words - 1);
        include(&span, whole, from * step);
        include(&span, whole, (to - 1) * step);
    }
    return span;
}

/* Checks one side of a launch, and points it at where its bytes really are. A source that
 * is carried has no region. */
static struct region *resolve(int device, const struct kernel *kernel, struct arguments *a, bool source) {
    uint64_t *base = source ? &a->src : &a->dst;
    uint64_t bits = *base;
    for (uint64_t d = 0; d < a->rank; d++) {
        if (a->axes[d].extent > 1) bits |= stride(&a->axes[d], source);
    }
    if (bits % kernel->word_bytes != 0) engine_die("%s was given a misaligned address or stride", kernel->name);
    const struct span span = span_of(a, source, a->rank, a->first, a->first + a->count - 1);
    const uint64_t start = *base + span.low, bytes = span.high - span.low + kernel->word_bytes;
    if (source && kernel->carrying) {
        if (start > CARRIED_BYTES || bytes > CARRIED_BYTES - start) {
            engine_die("%s reads past its parameter", kernel->name);
        }
        return NULL;
    }
    struct region *region = engine_reach(device, start, bytes, !source);
    *base += region->shift;
    return region;
}

/* The same for a kernel that walks columns, whose addresses rise with the payload. */
static struct region *resolve_columns(int device, const struct kernel *kernel, struct column_arguments *a,
                                      struct placement *side) {
    const struct columns *c = &a->columns;
    const uint64_t word = kernel->word_bytes, first = a->first * word, last = (a->first + a->count) * word - 1;
    if ((side->origin | side->step | side->bend | c->elem_bytes) % word != 0) {
        engine_die("%s was given a misaligned address or stride", kernel->name);
    }
    if (last >= bytes_before(c, c->cols)) engine_die("%s runs past its last column", kernel->name);
    const uint64_t low = column_shift(c, side, column_of(c, 0, first)) + first;
    const uint64_t high = column_shift(c, side, column_of(c, 0, last)) + last;
    struct region *region = engine_reach(device, low, high - low + 1, side == &a->columns.dst);
    side->origin += region->shift;
    return region;
}

/* Checks a streaming launch: its side on the device, its ring and its board. Once it is cancelled it may outlive the
 * caller's memory, so it holds only the other two. */
static void resolve_streaming(int device, const struct kernel *kernel, struct streaming *s, struct region *held[2]) {
    struct arguments *a = &s->arguments;
    const uint64_t bytes = a->count * kernel->word_bytes, whole_chunks = (bytes + CHUNK_BYTES - 1) & -CHUNK_BYTES;
    uint64_t *ring = s->uploads ? &a->src : &a->dst;
    if (a->first != 0 || a->count >> 31 || (*ring | s->piece_bytes) % CHUNK_BYTES != 0 || s->piece_bytes > 32 << 10 ||
        s->pieces != (bytes + s->piece_bytes - 1) / s->piece_bytes || s->slots < 1 || s->slots > MAX_SLOTS) {
        engine_die("%s was given pieces that it cannot move", kernel->name);
    }
    resolve(device, kernel, a, !s->uploads);
    held[0] = engine_reach(device, *ring, least(whole_chunks, (uint64_t)s->slots * s->piece_bytes), !s->uploads);
    held[1] = engine_reach(device, s->board, sizeof(struct board), true);
    *ring += held[0]->shift;
    s->board += held[1]->shift;
}

struct launch {
    struct work work;
    struct function *function;
    union parameter parameter;
    uint32_t threads;
};

static void run_launch(struct work *work, struct stream *stream) {
    const struct launch *launch = (struct launch *)work;
    engine_use(launch->function->module, MODULE);
    pthread_mutex_unlock(&engine_mutex);
    grid_run(launch->function->kernel, &launch->parameter, launch->threads);
    pthread_mutex_lock(&engine_mutex);
}

static _Thread_local int running_device;

static uint64_t reach_from_table(uint64_t address, uint64_t bytes) {
    return address + engine_reach(running_device, address, bytes, false)->shift;
}

/* It keeps the lock, so that no region goes away under it. */
static void run_tabled(struct work *work, struct stream *stream) {
    const struct launch *launch = (struct launch *)work;
    engine_use(launch->function->module, MODULE);
    running_device = stream->object.device;
    grid_reach = reach_from_table;
    grid_run(launch->function->kernel, &launch->parameter, launch->threads);
}

enum outcome engine_launch(struct stream *stream, struct function *function, uint32_t threads,
                           const void *arguments, size_t bytes) {
    const struct module *module = engine_use(function->module, MODULE);
    const int device = stream->object.device;
    if (module->object.device != device) return BAD_HANDLE;
    if (function->guest && bytes == function->guest->parameter_bytes[0]) {
        const struct geometry geometry = {{threads, 1, 1}, {1, 1, 1}, 0};
        return engine_launch_list(stream, function, geometry, (void *[]){(void *)arguments});
    }
    struct launch checked = {{.run = run_launch}, function, .threads = threads};
    struct arguments *a = &checked.parameter.plain;
    if (threads == 0 || !function->kernel || bytes != function->kernel->parameter_bytes) return BAD_VALUE;
    memcpy(&checked.parameter, arguments, bytes);
    if (function->kernel->picking || function->kernel->listing) checked.work.run = run_tabled;
    else if (function->kernel->columns) {
        struct column_arguments *c = &checked.parameter.columns;
        checked.work.regions[0] = resolve_columns(device, function->kernel, c, &c->columns.src);
        checked.work.regions[1] = resolve_columns(device, function->kernel, c, &c->columns.dst);
    } else if (a->rank < 1 || a->rank > MAX_AXES) engine_die("a kernel was given %d axes", (int)a->rank);
    else if (function->kernel->streaming) {
        resolve_streaming(device, function->kernel, &checked.parameter.streaming, checked.work.regions);
    } else if (a->count > 0) {
        checked.work.regions[0] = resolve(device, function->kernel, a, true);
        checked.work.regions[1] = resolve(device, function->kernel, a, false);
    }
    return engine_enqueue(stream, memcpy(engine_zeroed(sizeof checked), &checked, sizeof checked));
}

enum { MAX_PARAMETER_BYTES = 4096, PARAMETER_ALIGNMENT = 16 };

struct visit {
    struct work work;
    struct function *function;
    struct geometry geometry;
    uint32_t threads;
    void *arguments[MAX_PARAMETERS];
    _Alignas(PARAMETER_ALIGNMENT) char values[MAX_PARAMETER_BYTES + MAX_PARAMETERS * PARAMETER_ALIGNMENT];
};

/* It keeps the lock, as `run_tabled` does. */
static void run_guest(struct work *work, struct stream *stream) {
    const struct visit *visit = (struct visit *)work;
    engine_use(visit->function->module, MODULE);
    running_device = stream->object.device;
    grid_reach = reach_from_table;
    for (uint32_t thread = visit->threads; thread-- > 0;) {
        grid_enter(thread, visit->threads);
        visit->function->guest->run(visit->arguments, &visit->geometry);
    }
}

enum outcome engine_launch_list(struct stream *stream, struct function *function, struct geometry geometry,
                                void **arguments) {
    if (geometry.shared_bytes > *engine_shared_limit(function)) return BAD_VALUE;
    uint32_t threads = 1;
    for (int d = 0; d < 3; d++) {
        if (__builtin_mul_overflow(threads, (uint64_t)geometry.blocks[d] * geometry.threads[d], &threads)) return BAD_VALUE;
    }
    if (threads == 0 || !arguments) return BAD_VALUE;
    if (function->kernel) return engine_launch(stream, function, threads, *arguments, function->kernel->parameter_bytes);
    if (function->module->object.device != stream->object.device) return BAD_HANDLE;

    struct visit *visit = engine_zeroed(sizeof *visit);
    *visit = (struct visit){{.run = run_guest}, function, geometry, .threads = threads};
    const size_t *bytes = function->guest->parameter_bytes;
    for (size_t i = 0, at = 0; i < MAX_PARAMETERS && bytes[i]; i++) {
        visit->arguments[i] = memcpy(visit->values + at, arguments[i], bytes[i]);
        at += (bytes[i] + PARAMETER_ALIGNMENT - 1) & -PARAMETER_ALIGNMENT;
    }
    return engine_enqueue(stream, &visit->work);
}
