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
enum { BATCH = 8 };
#define EACH _Pragma("GCC unroll 8") for (int k = 0; k < BATCH; k++)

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

INLINE uint64_t divide(uint64_t number, const struct axis *by) {
    return (uint64_t)((unsigned __int128)number * by->multiplier >> 64) >> by->shift;
}

/* Elements of a strand that lie within one pass along its axis. They are equally spaced, and have one scale. */
struct run {
    uint64_t src, dst;
    uint32_t count, pair;
};

/* Finds the run that starts at the element with this number, and has at most `most` elements. */
INLINE struct run find_run(const struct cast_arguments *a, uint64_t number, uint32_t most) {
    struct run run = {a->grid.src, a->grid.dst, most, 0};
#pragma GCC unroll 1
    for (uint32_t d = 0; d < (uint32_t)a->grid.rank; d++) {
        const struct axis *axis = &a->grid.axes[d];
        const uint64_t outer = divide(number, axis), index = number - outer * axis->extent;
        if (d == a->scaled_axis) run.pair = index;
        if (d == a->strands.axis) run.count = least(most, ((axis->extent - 1 - index) >> a->strands.index_shift) + 1);
        run.src += index * axis->src_stride;
        run.dst += index * axis->dst_stride;
        number = outer;
    }
    return run;
}

/* Lists the addresses of the next batch on one side, of which `left` belong to the run. A batch that would pass the run's
 * end repeats its last element. Returns the address after a full batch. */
INLINE uint64_t find_batch(uint64_t address, int64_t stride, int32_t left, uint64_t *addresses) {
    EACH {
        addresses[k] = address;
        if (k + 1 < left) address += stride;
    }
    return address;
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
        double fitting[BATCH];
        EACH fitting[k] = x[k] > below && x[k] < above ? x[k] : 0;
        if (part == U64) EACH bits[k] = (uint64_t)fitting[k];
        else EACH bits[k] = (int64_t)fitting[k];
        EACH bits[k] = x[k] >= above ? most : x[k] <= below ? ~most : bits[k];
    } else {
        EACH bits[k] = float_bits(to_odd_float(x[k]));
        if (part == BF16) EACH bits[k] = f32_to_bf16(float_of(bits[k]));
        else EACH bits[k] = f32_to_f16(float_of(bits[k]));
    }
}

/* Converts real numbers, or one part of complex numbers, in place. Returns whether any overflowed, if
 * the launch has a flag for that. */
INLINE bool convert(const struct cast_arguments *a, struct scale scale, bool is_imaginary, uint64_t *bits) {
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
        EACH x[k] *= scale.factor;
        if (!is_imaginary) EACH x[k] += scale.offset;
    }
    if (a->overflowed) {
        EACH overflowed |= __builtin_isfinite(original[k]) & ((x[k] <= limits->below) | (x[k] >= limits->above));
    }
    narrow(a, x, bits);
    return overflowed;
}

/* Converts one part of a run's elements, a batch at a time. Returns whether any overflowed, as `convert` does. */
INLINE bool convert_run(const struct cast_arguments *a, struct run run, uint32_t part) {
    const struct scale scale = a->pairs[run.pair];
    uint64_t src = run.src + part * a->src.bytes, dst = run.dst + part * a->dst.bytes;
    bool overflowed = false;
#pragma GCC unroll 1
    for (int32_t left = run.count; left > 0; left -= BATCH) {
        uint64_t addresses[BATCH], bits[BATCH] = {0};
        if (part < a->src.parts) {
            src = find_batch(src, a->strands.step.src_stride, left, addresses);
            load(&a->src, addresses, bits);
            overflowed |= convert(a, scale, part, bits);
        }
        dst = find_batch(dst, a->strands.step.dst_stride, left, addresses);
        store(&a->dst, addresses, bits);
    }
    return overflowed;
}

KERNEL wharf_cast(const struct cast_arguments arguments) {
    const struct cast_arguments *a = &arguments;
    const struct axis *step = &a->strands.step;
    bool overflowed = false;
    /* Neighbouring threads take the two parts of a complex destination, so that they too access memory together. */
    const uint32_t part_shift = a->dst.parts - 1;
    for (uint64_t i = thread_index(); i < a->strands.count << part_shift; i += thread_count()) {
        const uint64_t strand = i >> part_shift;
        /* The strands come in groups, each of which covers `length` steps and has a strand for each element of a step. */
        uint64_t position = strand + divide(strand, step) * step->extent * (a->strands.length - 1);
        uint32_t left = least(a->strands.length, divide(a->grid.count - 1 - position, step) + 1);
        while (left > 0) {
            const struct run run = find_run(a, a->grid.first + position, left);
            overflowed |= convert_run(a, run, i & part_shift);
            position += run.count * step->extent;
            left -= run.count;
        }
    }
    if (overflowed && a->dst.part != BOOL) AT(uint32_t, a->overflowed) = 1;
}
