/* Wharf's own kernels, compiled for the processor. */
#ifndef STANDIN_GRID_H
#define STANDIN_GRID_H

#include <stddef.h>

#include "copy.h"
#include "band.h"

enum { KERNEL_COUNT = 48 };

struct kernel {
    const char *name;
    uint64_t word_bytes;
    size_t parameter_bytes;
    /* All but one of these are null. */
    void (*plain)(struct arguments parameter);
    void (*columns)(struct column_arguments parameter);
    void (*carrying)(struct carried parameter);
    void (*picking)(struct picking parameter);
    void (*listing)(struct listing parameter);
    void (*streaming)(struct streaming parameter);
};

/* Every kernel's parameter. */
union parameter {
    struct arguments plain;
    struct column_arguments columns;
    struct carried carrying;
    struct picking picking;
    struct listing listing;
    struct streaming streaming;
};

/* If it is set, it checks and translates the addresses that this thread's kernels get from tables. */
extern _Thread_local uint64_t (*grid_reach)(uint64_t address, uint64_t bytes);

extern const struct kernel grid_kernels[KERNEL_COUNT];

/* Sets what `thread_index` and `thread_count` give on the calling thread. */
void grid_enter(uint32_t index, uint32_t count);

/* The kernel of this name, or null. */
const struct kernel *grid_find(const char *name);
/* Runs every thread of a grid, one after the other. The parameter is of the kernel's kind. */
void grid_run(const struct kernel *kernel, const void *parameter, uint32_t threads);

#endif
