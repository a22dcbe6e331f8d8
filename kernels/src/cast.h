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

/* core/src/cast/strands.rs explains these. */
struct strands {
    struct axis step;
    uint64_t count, length;
    uint32_t axis, index_shift;
};

struct scale {
    double factor, offset;
};

struct cast_arguments {
    struct arguments grid;
    struct strands strands;
    struct numbers src, dst;
    uint32_t scales, scaled_axis;
    uint64_t overflowed;
    struct limits limits;
    struct scale pairs[MAX_SCALES];
};

#endif
