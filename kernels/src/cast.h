/* The parameter of the cast kernel. core/src/cast/kernel.rs builds it, and documents the fields. */
#ifndef WHARF_CAST_H
#define WHARF_CAST_H

#include "copy.h"

enum { MAX_SCALES = 16 };

/* The real types, in the order of `ElementType` in core/src/cast/format.rs. */
enum part { BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64 };

struct numbers {
    uint32_t part, bytes, parts, swapped, aligned;
};

struct limits {
    double below, above;
    int64_t least, most;
};

struct cast_arguments {
    struct arguments grid;
    struct numbers src, dst;
    uint32_t scales, scaled_axis;
    uint64_t overflowed;
    struct limits limits;
    struct {
        double scale, offset;
    } pairs[MAX_SCALES];
};

#endif
