/* What a test asks for: settings, counts of calls, and calls that fail. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"

struct settings engine_settings = {
    .devices = 1,
    .device_bytes = UINT64_C(4) << 30,
    .pinned_bytes = UINT64_C(4) << 30,
    .max_pitch = INT32_MAX,
    .capability = 90,
    .peers = true,
    .managed = true,
};

static const struct {
    const char *variable;
    uint64_t *value;
} SETTINGS[] = {
    {"STANDIN_DEVICES", &engine_settings.devices},
    {"STANDIN_DEVICE_BYTES", &engine_settings.device_bytes},
    {"STANDIN_PINNED_BYTES", &engine_settings.pinned_bytes},
    {"STANDIN_MAX_PITCH", &engine_settings.max_pitch},
    {"STANDIN_CAPABILITY", &engine_settings.capability},
    {"STANDIN_PEERS", &engine_settings.peers},
    {"STANDIN_MANAGED", &engine_settings.managed},
    {"STANDIN_INTEGRATED", &engine_settings.integrated},
    {"STANDIN_ALIASED", &engine_settings.aliased},
    {"STANDIN_XNACK", &engine_settings.xnack},
    {"STANDIN_HOST_PAGE_TABLES", &engine_settings.host_page_tables},
};
enum { SETTING_COUNT = sizeof SETTINGS / sizeof *SETTINGS };

static struct tally {
    const char *name;
    uint64_t calls;
    struct tally *next;
} *tallies;

/* Of the calls that match `pattern`, `skip` succeed and then `times` fail. */
static struct fault {
    char pattern[64];
    uint32_t code;
    uint64_t skip, times;
    struct fault *next;
} *faults;

bool engine_has_failed;

/* Is asked about every call before the faults are. */
static uint32_t (*interceptor)(const char *name);

static bool matches(const char *pattern, const char *name) { return fnmatch(pattern, name, 0) == 0; }

uint32_t engine_call(const char *name) {
    if (engine_in_callback) engine_die("%s was called from a callback", name);
    struct tally **tally = &tallies;
    while (*tally && (*tally)->name != name) tally = &(*tally)->next;
    if (!*tally) *tally = engine_zeroed(sizeof **tally);
    (*tally)->name = name;
    (*tally)->calls++;

    const uint32_t code = interceptor ? interceptor(name) : 0;
    if (code != 0) {
        /* A wait fails only once the work has stopped. */
        if (matches("*Synchronize", name)) engine_drain_all();
        return code;
    }
    for (struct fault *fault = faults; fault; fault = fault->next) {
        if (fault->times == 0 || !matches(fault->pattern, name)) continue;
        if (fault->skip == 0) {
            fault->times--;
            engine_has_failed = true;
            return fault->code;
        }
        fault->skip--;
    }
    return 0;
}

uint64_t standin_calls(const char *pattern) {
    LOCKED;
    uint64_t calls = 0;
    for (const struct tally *tally = tallies; tally; tally = tally->next) {
        if (matches(pattern, tally->name)) calls += tally->calls;
    }
    return calls;
}

void standin_fail(const char *pattern, uint32_t code, uint64_t skip, uint64_t times) {
    LOCKED;
    struct fault *fault = engine_zeroed(sizeof *fault);
    *fault = (struct fault){.code = code, .skip = skip, .times = times, .next = faults};
    snprintf(fault->pattern, sizeof fault->pattern, "%s", pattern);
    faults = fault;
}

void standin_intercept(uint32_t (*function)(const char *name)) {
    LOCKED;
    interceptor = function;
}

void standin_heal(void) {
    LOCKED;
    while (faults) {
        struct fault *fault = faults;
        faults = fault->next;
        free(fault);
    }
}

void standin_set(const char *variable, uint64_t value) {
    LOCKED;
    size_t i = 0;
    while (i < SETTING_COUNT && strcmp(SETTINGS[i].variable, variable) != 0) i++;
    if (i == SETTING_COUNT) engine_die("there is no setting %s", variable);
    *SETTINGS[i].value = value;
    if (engine_settings.devices > MAX_DEVICES) engine_die("there can be only %d devices", MAX_DEVICES);
}

/* STANDIN_FAIL holds any number of `pattern code skip times`, with spaces between all of them. */
__attribute__((constructor)) static void read_environment(void) {
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const char *value = getenv(SETTINGS[i].variable);
        if (value) standin_set(SETTINGS[i].variable, strtoull(value, NULL, 10));
    }
    struct fault f;
    int used;
    for (const char *rest = getenv("STANDIN_FAIL"); rest && *rest; rest += used) {
        const int fields = sscanf(rest, "%63s %" SCNu32 " %" SCNu64 " %" SCNu64 " %n", f.pattern, &f.code,
                                  &f.skip, &f.times, &used);
        if (fields != 4) engine_die("STANDIN_FAIL cannot be read from \"%s\" on", rest);
        standin_fail(f.pattern, f.code, f.skip, f.times);
    }
}
