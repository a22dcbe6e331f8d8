/* Strided casts between any two types, by the rules in docs/casts.md.
 *
 * There is one kernel, which branches on the two types, so its size does not grow with the number of
 * pairs. All threads of a launch take the same branches. Each number is widened to a 64-bit integer or
 * a double, and narrowed from there. core/src/cast/rounding.rs explains the rounding.
 *
 * A product and a sum must each be rounded, so this file is compiled with -ffp-contract=off. */
#include "cast.h"

#include <stdbool.h>

#include "device.h"

#define AT(type, address) (*(GLOBAL type *)(uintptr_t)reach(address, sizeof(type)))

/* A thread takes its elements in batches, which share the cost of the branches. `EACH` repeats a statement
 * for each element `k` of a batch. */
enum { BATCH = 4 };
#define EACH UNROLLED for (int k = 0; k < BATCH; k++)

#define REINTERPRET(from, to, value) ((union { from in; to out; }){.in = (value)}.out)

INLINE uint32_t float_bits(float x) { return REINTERPRET(float, uint32_t, x); }
INLINE float float_of(uint32_t bits) { return REINTERPRET(uint32_t, float, bits); }

enum {
    F32_INFINITY = 0x7f800000,
    /* The difference between the exponent biases of a float and a half. */
    REBIAS = (127 - 15) << 23,
    /* 2^-14 and 2^16, as the bits of floats. */
    F16_LEAST_NORMAL = REBIAS + (1 << 23),
    F16_BEYOND = REBIAS + (31 << 23),
};

INLINE float f16_to_f32(uint32_t half) {
    const uint32_t sign = (half & 0x8000) << 16, magnitude = (half & 0x7fff) << 13;
    const float subnormal = float_of(magnitude + F16_LEAST_NORMAL) - float_of(F16_LEAST_NORMAL);
    const uint32_t finite = magnitude < 1 << 23 ? float_bits(subnormal) : magnitude + REBIAS;
    return float_of(sign | (magnitude >= 31 << 23 ? magnitude | F32_INFINITY : finite));
}

/* Divides by a power of two, and rounds to nearest even. */
INLINE uint32_t shift_to_even(uint32_t bits, int shift) {
    return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

INLINE uint32_t f32_to_f16(float x) {
    const uint32_t sign = float_bits(x) >> 16 & 0x8000, magnitude = float_bits(x) & 0x7fffffff;
    const uint32_t subnormal = float_bits(float_of(magnitude) + 0.5f) - float_bits(0.5f);
    const uint32_t finite = magnitude < F16_LEAST_NORMAL ? subnormal : shift_to_even(magnitude - REBIAS, 13);
    return sign | (magnitude < F16_BEYOND ? finite : magnitude > F32_INFINITY ? 0x7e00 : 0x7c00);
}

INLINE uint32_t f32_to_bf16(float x) { return x != x ? 0x7fc0 : shift_to_even(float_bits(x), 16); }

INLINE float to_odd_float(double x) {
    const float nearest = (float)x;
    const double rounded = __builtin_fabs(nearest), exact = __builtin_fabs(x);
    const uint32_t grew = rounded > exact, shrank = rounded < exact;
    return float_of((float_bits(nearest) - grew) | grew | shrank);
}

/* Rounds a 64-bit integer to odd if a double cannot hold it. */
INLINE uint64_t to_odd_integer(uint64_t bits, bool is_signed) {
    const uint64_t magnitude = is_signed && (int64_t)bits < 0 ? -bits : bits;
    return magnitude >> 53 == 0 ? bits : (bits | ((bits & 0x7ff) + 0x7ff)) & ~(uint64_t)0x7ff;
}

INLINE bool is_integer(uint32_t part) { return part <= U64; }
INLINE bool is_signed(uint32_t part) { return part >= I8 && part <= I64; }

/* Where each element of a batch is on both sides, and which scale it has. */
struct places {
    uint64_t src[BATCH], dst[BATCH];
    uint32_t pair[BATCH];
};

/* Finds the elements with these numbers. */
INLINE void find(const struct cast_arguments *a, uint64_t *numbers, struct places *at) {
    EACH at->src[k] = a->grid.src, at->dst[k] = a->grid.dst, at->pair[k] = 0;
#pragma GCC unroll 1
    for (uint32_t d = 0; d < (uint32_t)a->grid.rank; d++) {
        const struct axis axis = a->grid.axes[d];
        /* The last axis takes all that is left of a number. */
        const uint64_t extent = d + 1 < (uint32_t)a->grid.rank ? axis.extent : 0;
        EACH {
            const uint64_t outer = (uint64_t)((unsigned __int128)numbers[k] * axis.multiplier >> 64) >> axis.shift;
            const uint64_t index = numbers[k] - outer * extent;
            if (d == a->scaled_axis) at->pair[k] = index;
            at->src[k] += index * axis.src_stride;
            at->dst[k] += index * axis.dst_stride;
            numbers[k] = outer;
        }
    }
}

/* Whether every element's number, and its distance from the first element on each side, is below 2^31. */
INLINE bool is_short(const struct arguments *grid) {
    uint64_t src_span = 0, dst_span = 0;
#pragma GCC unroll 1
    for (uint32_t d = 0; d < (uint32_t)grid->rank; d++) {
        const struct axis *axis = &grid->axes[d];
        src_span += (axis->extent - 1) * __builtin_llabs(axis->src_stride);
        dst_span += (axis->extent - 1) * __builtin_llabs(axis->dst_stride);
    }
    return (src_span | dst_span | (grid->first + grid->count)) <= INT32_MAX;
}

/* As `find`, for a grid that `is_short`. Finding is most of the kernel's work, and with 32 bits it takes under
 * half the instructions. The upper half of each reciprocal is exact enough for such numbers. */
INLINE void find_short(const struct cast_arguments *a, const uint64_t *numbers, struct places *at) {
    uint32_t rest[BATCH], src[BATCH], dst[BATCH];
    EACH rest[k] = numbers[k], src[k] = dst[k] = at->pair[k] = 0;
    const uint32_t last = (uint32_t)a->grid.rank - 1;
#pragma GCC unroll 1
    for (uint32_t d = 0; d < last; d++) {
        const struct axis axis = a->grid.axes[d];
        const uint32_t upper = (axis.multiplier + UINT32_MAX) >> 32, shift = least(axis.shift, 31);
        EACH {
            const uint32_t outer = (uint32_t)((uint64_t)rest[k] * upper >> 32) >> shift;
            const uint32_t index = rest[k] - outer * (uint32_t)axis.extent;
            if (d == a->scaled_axis) at->pair[k] = index;
            src[k] += index * (uint32_t)axis.src_stride;
            dst[k] += index * (uint32_t)axis.dst_stride;
            rest[k] = outer;
        }
    }
    EACH {
        if (last == a->scaled_axis) at->pair[k] = rest[k];
        at->src[k] = a->grid.src + (int32_t)(src[k] + rest[k] * (uint32_t)a->grid.axes[last].src_stride);
        at->dst[k] = a->grid.dst + (int32_t)(dst[k] + rest[k] * (uint32_t)a->grid.axes[last].dst_stride);
    }
}

INLINE void swap_bytes(const struct numbers *side, uint64_t *bits) {
    if (side->swapped) EACH bits[k] = __builtin_bswap64(bits[k]) >> (64 - 8 * side->bytes);
}

/* Loads the bits of a batch of numbers, extended with zeros. */
INLINE void load(const struct numbers *side, const uint64_t *addresses, uint64_t *bits) {
    if (!side->aligned) {
        EACH bits[k] = 0;
#pragma GCC unroll 1
        for (uint32_t i = 0; i < side->bytes; i++) EACH bits[k] |= (uint64_t)AT(uint8_t, addresses[k] + i) << 8 * i;
    } else if (side->bytes == 1) EACH bits[k] = AT(uint8_t, addresses[k]);
    else if (side->bytes == 2) EACH bits[k] = AT(uint16_t, addresses[k]);
    else if (side->bytes == 4) EACH bits[k] = AT(uint32_t, addresses[k]);
    else EACH bits[k] = AT(uint64_t, addresses[k]);
    swap_bytes(side, bits);
}

INLINE void store(const struct numbers *side, const uint64_t *addresses, uint64_t *bits) {
    swap_bytes(side, bits);
    if (!side->aligned) {
#pragma GCC unroll 1
        for (uint32_t i = 0; i < side->bytes; i++) EACH AT(uint8_t, addresses[k] + i) = bits[k] >> 8 * i;
    } else if (side->bytes == 1) EACH AT(uint8_t, addresses[k]) = bits[k];
    else if (side->bytes == 2) EACH AT(uint16_t, addresses[k]) = bits[k];
    else if (side->bytes == 4) EACH AT(uint32_t, addresses[k]) = bits[k];
    else EACH AT(uint64_t, addresses[k]) = bits[k];
}

/* Gives integers or bools all their 64 bits. */
INLINE void extend(const struct numbers *src, uint64_t *bits) {
    const uint32_t unused = 64 - 8 * src->bytes;
    if (src->part == BOOL) EACH bits[k] = bits[k] != 0;
    if (is_signed(src->part)) EACH bits[k] = (int64_t)(bits[k] << unused) >> unused;
}

INLINE void widen(const struct cast_arguments *a, uint64_t *bits, double *x) {
    const uint32_t part = a->src.part;
    if (part == F64) EACH x[k] = REINTERPRET(uint64_t, double, bits[k]);
    else if (!is_integer(part)) {
        if (part == BF16) EACH bits[k] <<= 16;
        if (part == F16) EACH bits[k] = float_bits(f16_to_f32(bits[k]));
        EACH x[k] = float_of(bits[k]);
    } else {
        if (a->src.bytes == 8 && a->dst.part != F64 && !a->scales) EACH bits[k] = to_odd_integer(bits[k], part == I64);
        if (part == U64) EACH x[k] = bits[k];
        else EACH x[k] = (int64_t)bits[k];
    }
}

INLINE void narrow(const struct cast_arguments *a, const double *x, uint64_t *bits) {
    const uint32_t part = a->dst.part;
    if (part == F32) EACH bits[k] = float_bits((float)x[k]);
    else if (part == F64) EACH bits[k] = REINTERPRET(double, uint64_t, x[k]);
    else if (part == BOOL) EACH bits[k] = x[k] != 0;
    else if (is_integer(part)) {
        const uint64_t most = UINT64_MAX >> (64 - 8 * a->dst.bytes) >> is_signed(part);
        const double below = a->limits.below, above = a->limits.above;
        EACH {
            const double fitting = x[k] > below && x[k] < above ? x[k] : 0;
            const uint64_t magnitude = (uint64_t)__builtin_fabs(fitting);
            bits[k] = x[k] >= above ? most : x[k] <= below ? ~most : fitting < 0 ? -magnitude : magnitude;
        }
    } else {
        EACH bits[k] = float_bits(to_odd_float(x[k]));
        if (part == BF16) EACH bits[k] = f32_to_bf16(float_of(bits[k]));
        else EACH bits[k] = f32_to_f16(float_of(bits[k]));
    }
}

/* Converts real numbers, or one part of complex numbers, in place. Returns whether any overflowed, if
 * the launch has a flag for that. */
INLINE bool convert(const struct cast_arguments *a, const uint32_t *pair, bool is_imaginary, uint64_t *bits) {
    const struct limits *limits = &a->limits;
    bool overflowed = false;
    extend(&a->src, bits);
    if (is_integer(a->src.part) && is_integer(a->dst.part) && !a->scales) {
        if (a->overflowed) EACH overflowed |= ((int64_t)bits[k] < limits->least) | ((int64_t)bits[k] > limits->most);
        if (a->dst.part == BOOL) EACH bits[k] = bits[k] != 0;
        return overflowed;
    }
    double original[BATCH], x[BATCH];
    widen(a, bits, original);
    EACH x[k] = original[k];
    if (a->scales) {
        EACH x[k] *= a->pairs[pair[k]].scale;
        if (!is_imaginary) EACH x[k] += a->pairs[pair[k]].offset;
    }
    if (a->overflowed) {
        EACH overflowed |= __builtin_isfinite(original[k]) & ((x[k] <= limits->below) | (x[k] >= limits->above));
    }
    narrow(a, x, bits);
    return overflowed;
}

KERNEL wharf_cast(const struct cast_arguments arguments) {
    const struct cast_arguments *a = &arguments;
    const uint64_t threads = thread_count(), end = a->grid.first + a->grid.count;
    const bool fits_32_bits = is_short(&a->grid);
    bool overflowed = false;
    for (uint64_t i = a->grid.first + thread_index(); i < end; i += BATCH * threads) {
        /* A batch that would pass the end repeats its first element. */
        uint64_t numbers[BATCH];
        EACH numbers[k] = i + k * threads < end ? i + k * threads : i;
        struct places at;
        if (fits_32_bits) find_short(a, numbers, &at);
        else find(a, numbers, &at);

#pragma GCC unroll 1
        for (uint32_t part = 0; part < a->dst.parts; part++) {
            uint64_t bits[BATCH] = {0};
            if (part < a->src.parts) {
                load(&a->src, at.src, bits);
                overflowed |= convert(a, at.pair, part, bits);
            }
            store(&a->dst, at.dst, bits);
            EACH at.src[k] += a->src.bytes, at.dst[k] += a->dst.bytes;
        }
    }
    if (overflowed && a->dst.part != BOOL) AT(uint32_t, a->overflowed) = 1;
}
