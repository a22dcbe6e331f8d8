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
    if (magnitude >= F16_BEYOND) return sign | (magnitude > F32_INFINITY ? 0x7e00 : 0x7c00);
    if (magnitude >= F16_LEAST_NORMAL) return sign | shift_to_even(magnitude - REBIAS, 13);
    return sign | (float_bits(float_of(magnitude) + 0.5f) - float_bits(0.5f));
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

/* The bits of one number, extended with zeros. */
INLINE uint64_t load(const struct numbers *side, uint64_t address) {
    if (side->aligned && !side->swapped) {
        if (side->bytes <= 2) return side->bytes == 1 ? AT(uint8_t, address) : AT(uint16_t, address);
        return side->bytes == 4 ? AT(uint32_t, address) : AT(uint64_t, address);
    }
    const uint32_t flip = side->swapped ? side->bytes - 1 : 0;
    uint64_t bits = 0;
#pragma GCC unroll 1
    for (uint32_t i = 0; i < side->bytes; i++) bits |= (uint64_t)AT(uint8_t, address + i) << 8 * (i ^ flip);
    return bits;
}

INLINE void store(const struct numbers *side, uint64_t address, uint64_t bits) {
    if (side->swapped) bits = __builtin_bswap64(bits) >> (64 - 8 * side->bytes);
    if (!side->aligned) {
#pragma GCC unroll 1
        for (uint32_t i = 0; i < side->bytes; i++) AT(uint8_t, address + i) = bits >> 8 * i;
    } else if (side->bytes == 4) AT(uint32_t, address) = bits;
    else if (side->bytes == 2) AT(uint16_t, address) = bits;
    else if (side->bytes == 1) AT(uint8_t, address) = bits;
    else AT(uint64_t, address) = bits;
}

/* The 64 bits of an integer or a bool. */
INLINE uint64_t widen_integer(const struct numbers *src, uint64_t bits) {
    const uint32_t unused = 64 - 8 * src->bytes;
    if (src->part == BOOL) return bits != 0;
    return is_signed(src->part) ? (uint64_t)((int64_t)(bits << unused) >> unused) : bits;
}

INLINE double widen(const struct cast_arguments *a, uint64_t bits) {
    const uint32_t part = a->src.part;
    if (part == F64) return REINTERPRET(uint64_t, double, bits);
    if (part == F32) return float_of(bits);
    if (part == BF16) return float_of(bits << 16);
    if (part == F16) return f16_to_f32(bits);
    bits = widen_integer(&a->src, bits);
    if (a->src.bytes < 8) return (int64_t)bits;
    if (a->dst.part != F64 && !a->scales) bits = to_odd_integer(bits, part == I64);
    return part == I64 ? (double)(int64_t)bits : (double)bits;
}

INLINE uint64_t narrow(const struct cast_arguments *a, double x) {
    const uint32_t part = a->dst.part;
    if (part == F32) return float_bits((float)x);
    if (part == F64) return REINTERPRET(double, uint64_t, x);
    if (part == BF16) return f32_to_bf16(to_odd_float(x));
    if (part == F16) return f32_to_f16(to_odd_float(x));
    if (part == BOOL) return x != 0;
    const uint64_t all = UINT64_MAX >> (64 - 8 * a->dst.bytes), most = all >> is_signed(part);
    if (x >= a->limits.above) return most;
    if (x <= a->limits.below) return ~most;
    if (x != x) return 0;
    return part == U64 ? (uint64_t)x : (uint64_t)(int64_t)x;
}

/* Converts one real number, or one part of a complex number, and notes whether it overflows. */
INLINE uint64_t convert(const struct cast_arguments *a, uint64_t bits, uint32_t pair, bool is_imaginary,
                        bool *overflowed) {
    if (is_integer(a->src.part) && is_integer(a->dst.part) && !a->scales) {
        const int64_t value = widen_integer(&a->src, bits);
        *overflowed |= value < a->limits.least || value > a->limits.most;
        return a->dst.part == BOOL ? value != 0 : value;
    }
    const double original = widen(a, bits);
    double x = original;
    if (a->scales) {
        x *= a->pairs[pair].scale;
        if (!is_imaginary) x += a->pairs[pair].offset;
    }
    if (a->overflowed) *overflowed |= __builtin_isfinite(original) && (x <= a->limits.below || x >= a->limits.above);
    return narrow(a, x);
}

/* Where an element is on both sides, and which scale it has. */
struct element {
    uint64_t src, dst;
    uint32_t pair;
};

INLINE struct element find(const struct cast_arguments *a, uint64_t number) {
    struct element at = {a->grid.src, a->grid.dst, 0};
    const uint32_t last = (uint32_t)a->grid.rank - 1;
#pragma GCC unroll 1
    for (uint32_t d = 0; d < last; d++) {
        const struct axis *axis = &a->grid.axes[d];
        const uint64_t outer = (uint64_t)((unsigned __int128)number * axis->multiplier >> 64) >> axis->shift;
        const uint64_t index = number - outer * axis->extent;
        if (d == a->scaled_axis) at.pair = index;
        at.src += index * axis->src_stride;
        at.dst += index * axis->dst_stride;
        number = outer;
    }
    if (last == a->scaled_axis) at.pair = number;
    at.src += number * a->grid.axes[last].src_stride;
    at.dst += number * a->grid.axes[last].dst_stride;
    return at;
}

KERNEL wharf_cast(const struct cast_arguments arguments) {
    const struct cast_arguments *a = &arguments;
    bool overflowed = false;
    for (uint64_t i = thread_index(); i < a->grid.count; i += thread_count()) {
        const struct element at = find(a, a->grid.first + i);
#pragma GCC unroll 1
        for (uint32_t part = 0; part < a->dst.parts; part++) {
            uint64_t bits = 0;
            if (part < a->src.parts) {
                bits = convert(a, load(&a->src, at.src + part * a->src.bytes), at.pair, part, &overflowed);
            }
            store(&a->dst, at.dst + part * a->dst.bytes, bits);
        }
    }
    if (overflowed && a->overflowed && a->dst.part != BOOL) AT(uint32_t, a->overflowed) = 1;
}
