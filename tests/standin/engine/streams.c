/* Streams: their threads, their order, and their captures.
 *
 * A stream has a thread while it has work, and for a moment after. It keeps the work of its latest
 * capture, which a test may launch once. */
#include <stdlib.h>
#include <time.h>

#include "engine.h"

enum { IDLE_NANOS = 20 * 1000 * 1000, SECOND_NANOS = 1000 * 1000 * 1000 };

/* Every stream that is live or still has work. */
static struct stream *streams;
static struct stream *null_streams[MAX_DEVICES];
static _Thread_local struct stream *thread_streams[MAX_DEVICES];
static bool failed[MAX_DEVICES], held;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

#define EACH_STREAM(each) for (struct stream *each = streams; each; each = each->next)

void engine_wait_while_held(void) {
    while (held) pthread_cond_wait(&progress, &engine_mutex);
}

static bool is_idle(const struct stream *stream) { return stream->finished == stream->enqueued; }

static struct mark end_of(struct stream *stream) { return (struct mark){stream, stream->enqueued}; }

static bool is_null(const struct stream *stream) { return stream == null_streams[stream->object.device]; }

/* Whether each of two streams waits for the other's earlier work. */
static bool synchronise(const struct stream *a, const struct stream *b) {
    return a->object.device == b->object.device && is_null(a) != is_null(b) && !a->non_blocking &&
           !b->non_blocking;
}

bool engine_seems_idle(const struct stream *stream) {
    const struct stream *null = null_streams[stream->object.device];
    return (is_idle(stream) || stream->hollow == stream->enqueued) && null && synchronise(stream, null) &&
           !is_idle(null);
}

struct stream *engine_create_stream(int device, bool non_blocking, int priority) {
    for (struct stream **link = &streams; *link;) {
        if ((*link)->object.destroyed && is_idle(*link)) *link = (*link)->next;
        else link = &(*link)->next;
    }
    struct stream *stream = engine_create(STREAM, device, sizeof *stream);
    stream->non_blocking = non_blocking;
    stream->priority = priority;
    pthread_cond_init(&stream->arrival, NULL);
    stream->next = streams;
    return streams = stream;
}

/* A stream that nobody created, and that therefore does not count. */
static struct stream *built_in(struct stream **place, int device) {
    if (!*place) {
        *place = engine_create_stream(device, false, 0);
        engine_count(STREAM, -1);
    }
    return *place;
}

struct stream *engine_null_stream(int device) { return built_in(&null_streams[device], device); }

struct stream *engine_thread_stream(int device) { return built_in(&thread_streams[device], device); }

enum outcome engine_health(int device) { return failed[device] ? DEVICE_FAILED : DONE; }

static bool await_work(struct stream *stream) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += IDLE_NANOS;
    until.tv_sec += until.tv_nsec / SECOND_NANOS;
    until.tv_nsec %= SECOND_NANOS;
    while (!stream->first && pthread_cond_timedwait(&stream->arrival, &engine_mutex, &until) == 0) {}
    return stream->first;
}

static void count_uses(const struct work *work, int change) {
    for (int i = 0; i < 2; i++) {
        if (work->regions[i]) work->regions[i]->uses += change;
    }
}

static void *run_stream(void *argument) {
    struct stream *stream = argument;
    LOCKED;
    while (await_work(stream)) {
        engine_wait_while_held();
        struct work *work = stream->first;
        if (work->always || !failed[stream->object.device]) work->run(work, stream);
        count_uses(work, -1);
        stream->first = work->next;
        stream->finished++;
        free(work);
        pthread_cond_broadcast(&progress);
    }
    stream->running = false;
    return NULL;
}

static void append(struct stream *stream, struct work *work) {
    count_uses(work, 1);
    if (stream->first) stream->last->next = work;
    else stream->first = work;
    stream->last = work;
    stream->enqueued++;
    pthread_cond_signal(&stream->arrival);
    if (stream->running) return;
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_stream, stream) != 0) engine_die("a stream's thread did not start");
    pthread_detach(thread);
    stream->running = true;
}

uint64_t engine_waits;

enum outcome engine_reach_mark(struct mark mark, bool wait) {
    while (wait && mark.stream->finished < mark.count) pthread_cond_wait(&progress, &engine_mutex);
    engine_waits += wait;
    /* A failure is reported only once the stream has stopped touching memory. */
    return mark.stream->finished < mark.count ? NOT_READY : engine_health(mark.stream->object.device);
}

struct follow {
    struct work work;
    struct mark mark;
};

static void run_follow(struct work *work, struct stream *stream) {
    const struct mark mark = ((struct follow *)work)->mark;
    while (mark.stream->finished < mark.count && !failed[stream->object.device]) {
        pthread_cond_wait(&progress, &engine_mutex);
    }
}

static struct work *follow(struct mark mark) {
    struct follow *step = engine_zeroed(sizeof *step);
    *step = (struct follow){{.run = run_follow}, mark};
    return &step->work;
}

enum outcome engine_follow_mark(struct stream *stream, struct mark mark) {
    return engine_enqueue(stream, follow(mark));
}

enum outcome engine_spoil(struct stream *stream, enum outcome why) {
    stream->spoiled = stream->capturing;
    return why;
}

enum outcome engine_spoil_all(void) {
    enum outcome outcome = DONE;
    EACH_STREAM(stream) {
        if (stream->capturing) outcome = engine_spoil(stream, CAPTURE_FORBIDS);
    }
    return outcome;
}

bool engine_implies_capture(const struct stream *stream) {
    EACH_STREAM(other) {
        if (other->capturing && synchronise(stream, other)) return true;
    }
    return false;
}

static enum outcome check_implied_capture(const struct stream *stream) {
    enum outcome outcome = DONE;
    EACH_STREAM(other) {
        if (other->capturing && synchronise(stream, other)) outcome = engine_spoil(other, CAPTURE_IMPLIED);
    }
    return outcome;
}

static enum outcome admit(struct stream *stream) {
    TRY(engine_health(stream->object.device));
    TRY(check_implied_capture(stream));
    return stream->spoiled ? CAPTURE_SPOILED : DONE;
}

enum outcome engine_enqueue(struct stream *stream, struct work *work) {
    const enum outcome outcome = admit(stream);
    if (outcome != DONE) return free(work), outcome;
    if (stream->capturing) {
        struct work **end = &stream->graph;
        while (*end) end = &(*end)->next;
        *end = work;
        stream->captured++;
        return DONE;
    }
    EACH_STREAM(other) {
        if (synchronise(stream, other) && !is_idle(other)) append(stream, follow(end_of(other)));
    }
    append(stream, work);
    return DONE;
}

enum outcome engine_drain_stream(struct stream *stream, bool wait) {
    if (stream->capturing) return engine_spoil(stream, CAPTURE_FORBIDS);
    TRY(check_implied_capture(stream));
    if (!wait && engine_seems_idle(stream)) return engine_health(stream->object.device);
    if (is_null(stream)) {
        EACH_STREAM(other) {
            if (synchronise(stream, other) && engine_reach_mark(end_of(other), wait) == NOT_READY) return NOT_READY;
        }
    }
    return engine_reach_mark(end_of(stream), wait);
}

enum outcome engine_drain_device(int device) {
    EACH_STREAM(stream) {
        if (stream->object.device != device) continue;
        if (stream->capturing) return engine_spoil(stream, CAPTURE_FORBIDS);
        engine_reach_mark(end_of(stream), true);
    }
    return engine_health(device);
}

void engine_drain_all(void) {
    EACH_STREAM(stream) engine_reach_mark(end_of(stream), true);
}

void standin_hold(bool hold) {
    LOCKED;
    held = hold;
    pthread_cond_broadcast(&progress);
}

void standin_fail_device(int device) {
    LOCKED;
    failed[device] = true;
    pthread_cond_broadcast(&progress);
}

void standin_revive_devices(void) {
    LOCKED;
    engine_drain_all();
    for (int device = 0; device < MAX_DEVICES; device++) failed[device] = false;
}

/* Removes the first step of the stream's graph, which must have one. */
static struct work *take_captured(struct stream *stream) {
    struct work *work = stream->graph;
    stream->graph = work->next;
    work->next = NULL;
    return work;
}

void standin_begin_capture(void *handle) {
    LOCKED;
    struct stream *stream = engine_use(handle, STREAM);
    while (stream->graph) free(take_captured(stream));
    stream->capturing = true;
    stream->captured = 0;
}

/* The number of steps that were captured, or -1 if the capture was spoiled. */
int64_t standin_end_capture(void *handle) {
    LOCKED;
    struct stream *stream = engine_use(handle, STREAM);
    const int64_t steps = stream->spoiled ? -1 : stream->captured;
    stream->capturing = stream->spoiled = false;
    return steps;
}

/* Enqueues the steps of the stream's latest capture, which has ended, and forgets them. */
void standin_launch_graph(void *handle) {
    LOCKED;
    struct stream *stream = engine_use(handle, STREAM);
    if (stream->capturing) engine_die("a graph was launched during its capture");
    while (stream->graph) {
        if (engine_enqueue(stream, take_captured(stream)) != DONE) engine_die("a graph could not be launched");
    }
}

int standin_priority(void *handle) {
    LOCKED;
    const struct stream *stream = engine_use(handle, STREAM);
    return stream->priority;
}
