/* Runs the kernels of kernels/src/copy.c on the calling thread. */
#include "grid.h"

#include <sched.h>
#include <string.h>

#include "device.h"

#define NARROW(apply, walk, kind) \
    apply(walk, 1, kind) apply(walk, 2, kind) apply(walk, 4, kind) apply(walk, 8, kind)
#define ANY_WIDTH(apply, walk, kind) NARROW(apply, walk, kind) apply(walk, 16, kind)
#define EACH_KERNEL(apply)             \
    ANY_WIDTH(apply, copy, plain)      \
    ANY_WIDTH(apply, transpose, plain) \
    ANY_WIDTH(apply, swap, plain)      \
    ANY_WIDTH(apply, columns, columns) \
    NARROW(apply, gather, plain)       \
    NARROW(apply, scatter, plain)      \
    ANY_WIDTH(apply, pick, picking)    \
    ANY_WIDTH(apply, list, listing)    \
    ANY_WIDTH(apply, stream, streaming) \
    ANY_WIDTH(apply, carry, carrying)

#define DECLARE(walk, bytes, kind) __typeof__(*grid_kernels->kind) wharf_##walk##_##bytes;
#define DESCRIBE(walk, bytes, kind) \
    {"wharf_" #walk "_" #bytes, bytes, sizeof((union parameter *)0)->kind, .kind = wharf_##walk##_##bytes},

EACH_KERNEL(DECLARE)
const struct kernel grid_kernels[KERNEL_COUNT] = {EACH_KERNEL(DESCRIBE)};

static _Thread_local uint32_t current, total;

void grid_enter(uint32_t index, uint32_t count) { current = index, total = count; }

uint32_t thread_index(void) { return current; }

uint32_t thread_count(void) { return total; }

_Thread_local uint64_t (*grid_reach)(uint64_t address, uint64_t bytes);

uint64_t reach(uint64_t address, uint64_t bytes) { return grid_reach ? grid_reach(address, bytes) : address; }

void relax(void) { sched_yield(); }

const struct kernel *grid_find(const char *name) {
    for (int i = 0; i < KERNEL_COUNT; i++) {
        if (strcmp(grid_kernels[i].name, name) == 0) return &grid_kernels[i];
    }
    return NULL;
}

/* The last thread goes first, since a GPU promises no order. */
void grid_run(const struct kernel *kernel, const void *parameter, uint32_t threads) {
    union parameter p;
    memcpy(&p, parameter, kernel->parameter_bytes);
    total = threads;
    for (current = threads; current-- > 0;) {
        if (kernel->plain) kernel->plain(p.plain);
        else if (kernel->columns) kernel->columns(p.columns);
        else if (kernel->picking) kernel->picking(p.picking);
        else if (kernel->listing) kernel->listing(p.listing);
        else if (kernel->streaming) kernel->streaming(p.streaming);
        else kernel->carrying(p.carrying);
    }
}
