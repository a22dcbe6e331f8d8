/* CUDA's names, numbers and context rules, over the engine.
 *
 * VERSION is the driver's, and decides which functions there are. With STUB, this is the toolkit's
 * stub: every function is there, and none works.
 *
 * It is stricter than CUDA in one way: a stream works only in its own device's context. */
#ifndef STANDIN_FRONT_H
#define STANDIN_FRONT_H

#include "engine.h"

typedef uint32_t CUresult;

#define EACH_ERROR(apply)                        \
    apply(INVALID_VALUE, 1)                      \
    apply(OUT_OF_MEMORY, 2)                      \
    apply(NOT_INITIALIZED, 3)                    \
    apply(DEINITIALIZED, 4)                      \
    apply(STUB_LIBRARY, 34)                      \
    apply(NO_DEVICE, 100)                        \
    apply(INVALID_DEVICE, 101)                   \
    apply(INVALID_IMAGE, 200)                    \
    apply(INVALID_CONTEXT, 201)                  \
    apply(NO_BINARY_FOR_GPU, 209)                \
    apply(PEER_ACCESS_UNSUPPORTED, 217)          \
    apply(INVALID_PTX, 218)                      \
    apply(JIT_COMPILATION_DISABLED, 223)         \
    apply(INVALID_HANDLE, 400)                   \
    apply(NOT_FOUND, 500)                        \
    apply(NOT_READY, 600)                        \
    apply(ILLEGAL_ADDRESS, 700)                  \
    apply(PEER_ACCESS_ALREADY_ENABLED, 704)      \
    apply(CONTEXT_IS_DESTROYED, 709)             \
    apply(HOST_MEMORY_ALREADY_REGISTERED, 712)   \
    apply(HOST_MEMORY_NOT_REGISTERED, 713)       \
    apply(NOT_SUPPORTED, 801)                    \
    apply(STREAM_CAPTURE_UNSUPPORTED, 900)       \
    apply(STREAM_CAPTURE_INVALIDATED, 901)       \
    apply(STREAM_CAPTURE_ISOLATION, 905)         \
    apply(STREAM_CAPTURE_IMPLICIT, 906)          \
    apply(INVALID_RESOURCE_CONFIGURATION, 915)

#define NUMBER(name, code) CUDA_ERROR_##name = code,
enum { CUDA_SUCCESS, EACH_ERROR(NUMBER) };
#undef NUMBER

/* CUmemLocation. */
struct location {
    uint32_t type;
    int id;
};

enum { ON_DEVICE = 1 };
enum { STREAM_NON_BLOCKING = 1 };
enum { STREAM_LEGACY = 1, STREAM_PER_THREAD = 2 };

/* What a call needs of the driver and the calling thread. Each includes those before it. */
enum needs {
    NOTHING,
    INITIALISED,
    A_CONTEXT,
    NO_CAPTURE, /* Unless the thread's capture mode is relaxed. */
};

CUresult front_check_thread(enum needs needs);
CUresult front_code(enum outcome outcome);
/* The device of the calling thread's context, which it is known to have. */
int front_device(void);
CUresult front_check_device(int device);
/* The stream that a handle names in the calling thread's context. */
CUresult front_stream(void *handle, struct stream **stream);

/* Starts every function: takes the lock, counts the call, and fails it if it is to fail. */
#define ENTER(needs)                                          \
    if (engine_forked()) return CUDA_ERROR_NOT_INITIALIZED;   \
    LOCKED;                                                   \
    TRY(engine_call(__func__));                               \
    TRY(front_check_thread(needs))

/* The same for a call on a stream, which it declares as `stream`. */
#define ENTER_STREAM(needs, handle) \
    ENTER(needs);                   \
    struct stream *stream;          \
    TRY(front_stream(handle, &stream))

#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

#endif
