/* HIP's names, numbers and rules over the engine, compiled against AMD's own headers.
 *
 * It has the quirks of AMD's source, which are noted where they occur, and refuses whatever AMD's
 * documentation leaves open. So a stream works only while its own device is current, and the
 * thread's last error stays until it is taken, as from ROCm 7 on. */
#ifndef STANDIN_FRONT_H
#define STANDIN_FRONT_H

#include "engine.h"
#include "headers.h"

/* ROCm 6 is built from the headers of ROCm 7. */
#ifdef POSING_AS
#undef HIP_VERSION_MAJOR
#define HIP_VERSION_MAJOR POSING_AS
#endif

enum { COMPUTE_UNITS = 12, FIRST_BUS = 0xc1 };

/* What a call needs of the calling thread. */
enum needs {
    NOTHING,
    NO_CAPTURE, /* Unless the thread's capture mode is relaxed. */
};

hipError_t front_check_thread(enum needs needs);
/* Makes a failure the thread's last error, and gives the code back. */
hipError_t front_note(hipError_t code);
/* The same for an outcome of the engine. */
hipError_t front_code(enum outcome outcome);
/* The calling thread's device. */
int front_device(void);
/* What compilers call the devices' architecture, which follows from their capability. */
void front_architecture(char name[static 16]);
hipError_t front_stream(hipStream_t handle, struct stream **stream);

/* Starts every function: takes the lock, counts the call, and fails it if it is to fail. */
#define ENTER(needs)                                     \
    if (engine_forked()) return hipErrorNotInitialized;  \
    LOCKED;                                              \
    TRY(front_note(engine_call(__func__)));              \
    TRY(front_check_thread(needs))

/* The same for a call on a stream, which it declares as `stream`. */
#define ENTER_STREAM(needs, handle) \
    ENTER(needs);                   \
    struct stream *stream;          \
    TRY(front_stream(handle, &stream))

#define REQUIRE_OR(code, condition) TRY(front_note((condition) ? hipSuccess : (code)))
#define REQUIRE(condition) REQUIRE_OR(hipErrorInvalidValue, condition)

#endif
