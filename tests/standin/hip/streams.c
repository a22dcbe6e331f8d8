/* Streams, and their events and callbacks. There are no stream flags: HIP waits only on its own
 * signal memory, which the engine does not have. */
#include "front.h"

enum { HIGHEST_PRIORITY = -1, LOWEST_PRIORITY = 1 };

hipError_t front_stream(hipStream_t handle, struct stream **stream) {
    if (!handle) *stream = engine_null_stream(front_device());
    else if (handle == hipStreamPerThread) *stream = engine_thread_stream(front_device());
    else *stream = engine_use(handle, STREAM);
    REQUIRE_OR(hipErrorInvalidHandle, (*stream)->object.device == front_device());
    return hipSuccess;
}

hipError_t hipDeviceGetStreamPriorityRange(int *lowest, int *highest) {
    ENTER(NOTHING);
    *lowest = LOWEST_PRIORITY;
    *highest = HIGHEST_PRIORITY;
    return hipSuccess;
}

hipError_t hipStreamCreateWithPriority(hipStream_t *handle, unsigned flags, int priority) {
    ENTER(NOTHING);
    REQUIRE(flags <= hipStreamNonBlocking && priority >= HIGHEST_PRIORITY && priority <= LOWEST_PRIORITY);
    *handle = (hipStream_t)engine_create_stream(front_device(), flags == hipStreamNonBlocking, priority);
    return hipSuccess;
}

/* Such a stream's `partition` is the number of its units. */
hipError_t hipExtStreamCreateWithCUMask(hipStream_t *handle, uint32_t words, const uint32_t *mask) {
    ENTER(NOTHING);
    REQUIRE(words > 0);
    const uintptr_t units = __builtin_popcount(mask[0] & ((1u << COMPUTE_UNITS) - 1));
    REQUIRE(units > 0);
    struct stream *stream = engine_create_stream(front_device(), false, 0);
    stream->partition = (void *)units;
    *handle = (hipStream_t)stream;
    return hipSuccess;
}

unsigned standin_multiprocessors(void *handle) {
    LOCKED;
    const uintptr_t units = (uintptr_t)((struct stream *)engine_use(handle, STREAM))->partition;
    return units ? units : COMPUTE_UNITS;
}

hipError_t hipStreamDestroy(hipStream_t handle) {
    ENTER_STREAM(NOTHING, handle);
    engine_destroy(handle, STREAM);
    return hipSuccess;
}

/* Like AMD's, it takes any handle but null for a pointer. */
int hipGetStreamDeviceId(hipStream_t handle) {
    LOCKED;
    return handle ? ((struct object *)engine_use(handle, STREAM))->device : front_device();
}

hipError_t hipStreamQuery(hipStream_t handle) {
    ENTER_STREAM(NO_CAPTURE, handle);
    return front_code(engine_drain_stream(stream, false));
}

hipError_t hipStreamSynchronize(hipStream_t handle) {
    ENTER_STREAM(NO_CAPTURE, handle);
    return front_code(engine_drain_stream(stream, true));
}

hipError_t hipStreamIsCapturing(hipStream_t handle, hipStreamCaptureStatus *status) {
    ENTER_STREAM(NOTHING, handle);
    REQUIRE_OR(hipErrorStreamCaptureImplicit, !engine_implies_capture(stream));
    *status = stream->capturing ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
    if (stream->spoiled) *status = hipStreamCaptureStatusInvalidated;
    return hipSuccess;
}

/* Whether the event's stream has begun a capture since the latest record. */
static bool precedes_capture(const struct event *event) {
    return event->mark.stream && event->mark.stream->capturing && !event->captured;
}

/* This call checks that the event's stream is live before it looks at it. */
hipError_t hipStreamWaitEvent(hipStream_t handle, hipEvent_t event, unsigned flags) {
    ENTER_STREAM(NOTHING, handle);
    REQUIRE(flags == 0);
    REQUIRE_OR(hipErrorStreamCaptureIsolation, HIP_VERSION_MAJOR == 5 || !precedes_capture(engine_use(event, EVENT)));
    return front_code(engine_follow_event(stream, engine_use(event, EVENT)));
}

/* HIP tells a callback of success, whatever has happened. */
hipError_t hipStreamAddCallback(hipStream_t handle, hipStreamCallback_t run, void *data, unsigned flags) {
    ENTER_STREAM(NOTHING, handle);
    REQUIRE(flags == 0);
    const struct callback callback = {(void (*)(void *, uint32_t, void *))run, handle, data, hipSuccess};
    return front_code(engine_call_back(stream, callback));
}

/* The engine's waits make all writes visible, so it takes only events that ask for that. */
hipError_t hipEventCreateWithFlags(hipEvent_t *handle, unsigned flags) {
    ENTER(NOTHING);
    REQUIRE((flags & ~(hipEventDisableTiming | hipEventBlockingSync)) == hipEventReleaseToSystem);
    struct event *event = engine_create(EVENT, front_device(), sizeof *event);
    event->timed = !(flags & hipEventDisableTiming);
    event->sleeps = flags & hipEventBlockingSync;
    *handle = (hipEvent_t)event;
    return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
    ENTER(NOTHING);
    engine_destroy(event, EVENT);
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t handle) {
    ENTER_STREAM(NOTHING, handle);
    return front_code(engine_record(engine_use(event, EVENT), stream));
}

/* A query and a wait follow a raw pointer to the event's stream. ROCm 6 then spoils any capture of
 * that stream, even one that began after the record. */
static hipError_t look_at_stream(const struct event *event) {
    if (HIP_VERSION_MAJOR > 5 && event->mark.stream) engine_use(event->mark.stream, STREAM);
    if (HIP_VERSION_MAJOR != 6 || !precedes_capture(event)) return hipSuccess;
    engine_spoil(event->mark.stream, CAPTURE_FORBIDS);
    return front_note(hipErrorCapturedEvent);
}

hipError_t hipEventQuery(hipEvent_t event) {
    ENTER(NO_CAPTURE);
    TRY(look_at_stream(engine_use(event, EVENT)));
    return front_code(engine_reach_event(engine_use(event, EVENT), false));
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    ENTER(NO_CAPTURE);
    TRY(look_at_stream(engine_use(event, EVENT)));
    return front_code(engine_wait_event(engine_use(event, EVENT)));
}

/* This call does not look at the events' streams. */
hipError_t hipEventElapsedTime(float *millis, hipEvent_t start, hipEvent_t end) {
    ENTER(NO_CAPTURE);
    return front_code(engine_elapsed(engine_use(start, EVENT), engine_use(end, EVENT), millis));
}
