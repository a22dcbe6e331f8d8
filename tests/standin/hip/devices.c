/* Starting the runtime, its codes, the devices, and each thread's state. */
#include <stdio.h>

#include "front.h"

static _Thread_local int current;
static _Thread_local hipError_t last_error;
static _Thread_local hipStreamCaptureMode capture_mode;

#define EACH_OUTCOME(apply)                                     \
    apply(NOT_READY, hipErrorNotReady)                          \
    apply(BAD_VALUE, hipErrorInvalidValue)                      \
    apply(BAD_HANDLE, hipErrorInvalidHandle)                    \
    apply(BAD_IMAGE, hipErrorNoBinaryForGpu)                    \
    apply(NOT_FOUND, hipErrorNotFound)                          \
    apply(NO_MEMORY, hipErrorOutOfMemory)                       \
    apply(DEVICE_FAILED, hipErrorIllegalAddress)                \
    apply(CAPTURE_FORBIDS, hipErrorStreamCaptureUnsupported)    \
    apply(CAPTURE_SPOILED, hipErrorStreamCaptureInvalidated)    \
    apply(CAPTURE_ISOLATED, hipErrorStreamCaptureIsolation)     \
    apply(CAPTURE_IMPLIED, hipErrorStreamCaptureImplicit)

hipError_t front_note(hipError_t code) {
    if (code != hipSuccess && code != hipErrorNotReady) last_error = code;
    return code;
}

hipError_t front_code(enum outcome outcome) {
#define CODE(known, code) if (outcome == known) return front_note(code);
    EACH_OUTCOME(CODE)
    return outcome == DONE ? hipSuccess : front_note(hipErrorUnknown);
}

const char *hipGetErrorName(hipError_t code) {
#define NAME(outcome, known) if (code == known) return #known;
    EACH_OUTCOME(NAME)
    NAME(, hipErrorNoDevice)
    NAME(, hipErrorInvalidDevice)
    return "hipErrorUnknown";
}

hipError_t hipPeekAtLastError(void) { return last_error; }

hipError_t hipGetLastError(void) {
    const hipError_t code = last_error;
    last_error = hipSuccess;
    return code;
}

hipError_t front_check_thread(enum needs needs) {
    const bool restricted = needs == NO_CAPTURE && capture_mode != hipStreamCaptureModeRelaxed;
    return restricted ? front_code(engine_spoil_all()) : hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    ENTER(NOTHING);
    const hipStreamCaptureMode wanted = *mode;
    REQUIRE(wanted <= hipStreamCaptureModeRelaxed);
    *mode = capture_mode;
    capture_mode = wanted;
    return hipSuccess;
}

hipError_t hipInit(unsigned flags) {
    ENTER(NOTHING);
    REQUIRE(flags == 0);
    REQUIRE_OR(HIP_VERSION_MAJOR == 5 ? hipErrorInvalidDevice : hipErrorNoDevice, engine_settings.devices > 0);
    return hipSuccess;
}

hipError_t hipDriverGetVersion(int *version) {
    ENTER(NOTHING);
    *version = HIP_VERSION;
    return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count) {
    ENTER(NOTHING);
    *count = engine_settings.devices;
    return hipSuccess;
}

#define REQUIRE_DEVICE(device) REQUIRE_OR(hipErrorInvalidDevice, (uint64_t)(device) < engine_settings.devices)

int front_device(void) { return current; }

int standin_current_device(void) { return current; }

hipError_t hipGetDevice(int *device) {
    ENTER(NOTHING);
    *device = current;
    return hipSuccess;
}

hipError_t hipSetDevice(int device) {
    ENTER(NOTHING);
    REQUIRE_DEVICE(device);
    current = device;
    return hipSuccess;
}

void front_architecture(char name[static 16]) {
    const unsigned capability = engine_settings.capability;
    snprintf(name, 16, "gfx%u%c", capability, capability == 90 ? 'a' : capability == 94 ? '2' : '0');
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *found, int device) {
    ENTER(NOTHING);
    REQUIRE_DEVICE(device);
    *found = (hipDeviceProp_t){
        .totalGlobalMem = engine_settings.device_bytes,
        .sharedMemPerBlock = 64 << 10,
        .maxSharedMemoryPerMultiProcessor = 128 << 10,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiProcessor = 2048,
        .clockRate = 1700000,
        .major = engine_settings.capability / 10,
        .minor = engine_settings.capability % 10,
        .multiProcessorCount = COMPUTE_UNITS,
        .pciBusID = FIRST_BUS + device,
        .integrated = engine_settings.integrated,
        .managedMemory = engine_settings.managed,
        .pageableMemoryAccess = engine_settings.xnack,
        .pageableMemoryAccessUsesHostPageTables = engine_settings.host_page_tables,
        /* Early versions give the largest allocation, which is more than a copy takes. */
        .memPitch = HIP_VERSION_MAJOR == 5 ? engine_settings.device_bytes : engine_settings.max_pitch,
    };
    char architecture[16];
    front_architecture(architecture);
    snprintf(found->gcnArchName, sizeof found->gcnArchName, "%s:sramecc+:xnack%c", architecture,
             engine_settings.xnack ? '+' : '-');
    snprintf(found->name, sizeof found->name, "Stand-in GPU %d", device);
    return hipSuccess;
}

hipError_t hipDeviceGetByPCIBusId(int *device, const char *address) {
    ENTER(NOTHING);
    unsigned domain, bus, slot, function;
    REQUIRE(sscanf(address, "%x:%x:%x.%x", &domain, &bus, &slot, &function) == 4);
    REQUIRE((domain | slot | function) == 0 && bus - FIRST_BUS < engine_settings.devices);
    *device = bus - FIRST_BUS;
    return hipSuccess;
}

hipError_t hipDeviceSynchronize(void) {
    ENTER(NO_CAPTURE);
    return front_code(engine_drain_device(current));
}

hipError_t hipDeviceCanAccessPeer(int *can, int device, int peer) {
    ENTER(NOTHING);
    REQUIRE_DEVICE(device);
    REQUIRE_DEVICE(peer);
    *can = engine_settings.peers && device != peer;
    return hipSuccess;
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
    ENTER(NO_CAPTURE);
    REQUIRE(flags == 0);
    REQUIRE_DEVICE(peer);
    REQUIRE_OR(hipErrorInvalidDevice, engine_settings.peers && peer != current);
    REQUIRE_OR(hipErrorPeerAccessAlreadyEnabled, !engine_link(current, peer));
    return hipSuccess;
}
