/* What orders a stream with other streams and with the host: events, flags and callbacks. */
#include <time.h>

#include "engine.h"

enum { FIRST_PAUSE_NANOS = 10 * 1000, LONGEST_PAUSE_NANOS = 1000 * 1000 };

_Thread_local bool engine_in_callback;

struct stamp {
    struct work work;
    struct event *event;
};

static void run_stamp(struct work *work, struct stream *stream) {
    struct event *event = ((struct stamp *)work)->event;
    const bool latest = event->mark.stream == stream && event->mark.count == stream->finished + 1;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (latest) event->millis = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

enum outcome engine_record(struct event *event, struct stream *stream) {
    if (event->object.device != stream->object.device) return BAD_HANDLE;
    struct stamp *stamp = engine_zeroed(sizeof *stamp);
    *stamp = (struct stamp){{.run = run_stamp}, event};
    const bool hollow = !event->sleeps && engine_seems_idle(stream);
    TRY(engine_enqueue(stream, &stamp->work));
    if (hollow) stream->hollow = stream->enqueued;
    event->mark = (struct mark){stream, stream->enqueued};
    event->captured = stream->capturing;
    return DONE;
}

enum outcome engine_reach_event(struct event *event, bool wait) {
    if (event->captured) return engine_spoil(event->mark.stream, CAPTURE_FORBIDS);
    return event->mark.stream ? engine_reach_mark(event->mark, wait) : engine_health(event->object.device);
}

enum outcome engine_wait_event(struct event *event) {
    if (!event->sleeps && !engine_has_failed && engine_reach_event(event, false) == NOT_READY)
        engine_die("a wait for an event would spin");
    return engine_reach_event(event, true);
}

enum outcome engine_follow_event(struct stream *stream, struct event *event) {
    if (!event->mark.stream) return engine_health(stream->object.device);
    if (event->captured != stream->capturing) return engine_spoil(stream, CAPTURE_ISOLATED);
    return engine_follow_mark(stream, event->mark);
}

enum outcome engine_elapsed(struct event *start, struct event *end, float *millis) {
    if (!start->timed || !end->timed || !start->mark.stream || !end->mark.stream) return BAD_HANDLE;
    if (start->object.device != end->object.device) return BAD_HANDLE;
    TRY(engine_reach_event(start, false));
    TRY(engine_reach_event(end, false));
    *millis = end->millis - start->millis;
    return DONE;
}

struct flag {
    struct work work;
    uint32_t *word, value;
};

static void run_write(struct work *work, struct stream *stream) {
    const struct flag *flag = (struct flag *)work;
    __atomic_store_n(flag->word, flag->value, __ATOMIC_RELEASE);
}

static void run_wait(struct work *work, struct stream *stream) {
    const struct flag *flag = (struct flag *)work;
    struct timespec pause = {.tv_nsec = FIRST_PAUSE_NANOS};
    while ((int32_t)(__atomic_load_n(flag->word, __ATOMIC_ACQUIRE) - flag->value) < 0 &&
           engine_health(stream->object.device) == DONE) {
        pthread_mutex_unlock(&engine_mutex);
        nanosleep(&pause, NULL);
        if (pause.tv_nsec < LONGEST_PAUSE_NANOS) pause.tv_nsec += pause.tv_nsec / 2;
        pthread_mutex_lock(&engine_mutex);
    }
}

static enum outcome enqueue_flag(struct stream *stream, void (*run)(struct work *, struct stream *),
                                 uintptr_t address, uint32_t value) {
    if (address % sizeof value != 0 || !engine_region(address)) return BAD_VALUE;
    struct region *region = engine_reach(stream->object.device, address, sizeof value, run == run_write);
    struct flag *flag = engine_zeroed(sizeof *flag);
    *flag = (struct flag){{.run = run, .regions = {region}}, (uint32_t *)(address + region->shift), value};
    return engine_enqueue(stream, &flag->work);
}

enum outcome engine_write_flag(struct stream *stream, uintptr_t flag, uint32_t value) {
    return enqueue_flag(stream, run_write, flag, value);
}

enum outcome engine_follow_flag(struct stream *stream, uintptr_t flag, uint32_t value) {
    return enqueue_flag(stream, run_wait, flag, value);
}

struct call {
    struct work work;
    struct callback callback;
};

static void run_call(struct work *work, struct stream *stream) {
    const struct callback *callback = &((struct call *)work)->callback;
    const uint32_t code = engine_health(stream->object.device) == DONE ? 0 : callback->failure;
    pthread_mutex_unlock(&engine_mutex);
    engine_in_callback = true;
    callback->function(callback->handle, code, callback->data);
    engine_in_callback = false;
    pthread_mutex_lock(&engine_mutex);
}

enum outcome engine_call_back(struct stream *stream, struct callback callback) {
    if (stream->capturing) return engine_spoil(stream, CAPTURE_FORBIDS);
    struct call *call = engine_zeroed(sizeof *call);
    *call = (struct call){{.run = run_call, .always = true}, callback};
    return engine_enqueue(stream, &call->work);
}
