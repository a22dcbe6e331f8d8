/* Strided copies, in words of 1, 2, 4, 8 and 16 bytes.
 *
 * Every kernel has a grid-stride loop, so any grid is right for any size. Offsets have 64 bits and
 * wrap, which is how negative strides work. In the kernels of this file itself nothing divides, and
 * no thread depends on another. The headers that it includes have the rest. */
#include <stddef.h>

#include "copy.h"
#include "device.h"
#include "band.h"

typedef uint8_t word1;
typedef uint16_t word2;
typedef uint32_t word4;
typedef uint64_t word8;
typedef uint64_t word16 __attribute__((vector_size(16)));

#define AT(type, address) (*(GLOBAL type *)(uintptr_t)(address))

/* Where a word is on both sides. */
struct place {
    uint64_t src, dst;
};

/* Divides a word's number by an axis's extent, using the extent's reciprocal. */
INLINE uint64_t beyond(uint64_t word, uint64_t multiplier, uint64_t shift) {
    return (uint64_t)((unsigned __int128)word * multiplier >> 64) >> shift;
}

INLINE struct place locate(const struct arguments *a, uint64_t word) {
    struct place at = {a->src, a->dst};
    const uint32_t last = (uint32_t)a->rank - 1;
#pragma GCC unroll 1
    for (uint32_t d = 0; d < last; d++) {
        const struct axis *axis = &a->axes[d];
        const uint64_t outer = beyond(word, axis->multiplier, axis->shift);
        const uint64_t index = word - outer * axis->extent;
        at.src += index * axis->src_stride;
        at.dst += index * axis->dst_stride;
        word = outer;
    }
    at.src += word * a->axes[last].src_stride;
    at.dst += word * a->axes[last].dst_stride;
    return at;
}

/* Neighbouring threads take neighbouring words. Each loads two before it stores either, since one
 * load for each thread is too few to keep the device's memory busy. */
#define COPY(bytes)                                                                     \
    KERNEL wharf_copy_##bytes(const struct arguments a) {                               \
        const uint64_t threads = thread_count(), end = a.first + a.count;               \
        uint64_t i = a.first + thread_index();                                          \
        for (; i + threads < end; i += 2 * threads) {                                   \
            const struct place p = locate(&a, i), q = locate(&a, i + threads);          \
            const word##bytes x = AT(word##bytes, p.src), y = AT(word##bytes, q.src);   \
            AT(word##bytes, p.dst) = x;                                                 \
            AT(word##bytes, q.dst) = y;                                                 \
        }                                                                               \
        if (i < end) {                                                                  \
            const struct place p = locate(&a, i);                                       \
            AT(word##bytes, p.dst) = AT(word##bytes, p.src);                            \
        }                                                                               \
    }

/* The source's bytes are in the kernel's parameter. */
#define CARRY(size)                                                                   \
    KERNEL wharf_carry_##size(const struct carried c) {                               \
        const struct arguments *a = &c.arguments;                                       \
        for (uint64_t i = thread_index(); i < a->count; i += thread_count()) {          \
            const struct place at = locate(a, a->first + i);                            \
            AT(word##size, at.dst) = *(const word##size *)&c.bytes[at.src];         \
        }                                                                               \
    }

#include "columns.h"
#include "tiles.h"
#include "link.h"
#include "stream.h"

COPY(1)
COPY(2)
COPY(4)
COPY(8)
COPY(16)
CARRY(1)
CARRY(2)
CARRY(4)
CARRY(8)
CARRY(16)

#include "batch.h"
