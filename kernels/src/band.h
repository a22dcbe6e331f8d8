/* The parameter of the kernels that walk columns, and its arithmetic. core/src/kernel/columns.rs
 * has the same for the processor, and documents it. */
#ifndef WHARF_BAND_H
#define WHARF_BAND_H

#include "device.h"

struct placement {
    uint64_t origin, step, bend, dense;
};

struct columns {
    int64_t rows, cols, kl, ku;
    uint64_t elem_bytes;
    struct placement src, dst;
};

struct column_arguments {
    struct columns columns;
    uint64_t first, count;
};

INLINE uint64_t triangular(int64_t n) { return n > 0 ? (uint64_t)n / 2 * ((uint64_t)(n - 1) | 1) : 0; }

INLINE uint64_t bytes_before(const struct columns *c, int64_t column) {
    const uint64_t below = triangular(c->rows - c->kl) - triangular(c->rows - c->kl - column);
    return ((uint64_t)c->rows * column - triangular(column - c->ku) - below) * c->elem_bytes;
}

/* The column of a byte of the payload, which is known to be at least `low`. */
INLINE int64_t column_of(const struct columns *c, int64_t low, uint64_t offset) {
    for (int64_t high = c->cols; high - low > 1;) {
        const int64_t middle = low + (high - low) / 2;
        if (bytes_before(c, middle) <= offset) low = middle;
        else high = middle;
    }
    return low;
}

/* What to add to the payload's offset of a byte of this column, to get its address on one side. */
INLINE uint64_t column_shift(const struct columns *c, const struct placement *side, int64_t column) {
    if (side->dense) return side->origin;
    const uint64_t top = column > c->ku ? (column - c->ku) * c->elem_bytes : 0;
    return side->origin + side->step * column + side->bend * triangular(column) + top - bytes_before(c, column);
}

#endif
