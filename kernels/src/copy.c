/* Strided copies, in words of 1, 2, 4, 8 and 16 bytes.
 *
 * Every kernel has a grid-stride loop, so any grid is right for any size. Offsets have 64 bits and
 * wrap, which is how negative strides work. In this file nothing divides, and no thread depends
 * on another. */
#include "copy.h"
#include "device.h"
#include "band.h"

typedef uint8_t word1;
typedef uint16_t word2;
typedef uint32_t word4;
typedef uint64_t word8;
typedef uint64_t word16 __attribute__((vector_size(16)));

#define AT(type, address) (*(GLOBAL type *)(uintptr_t)(address))

/* Where a word is on both sides, and how many words are left along the first axis, itself included. */
struct place {
    uint64_t src, dst, left;
};

/* Divides a word's number by an axis's extent, using the extent's reciprocal. */
INLINE uint64_t beyond(uint64_t word, uint64_t multiplier, uint64_t shift) {
    return (uint64_t)((unsigned __int128)word * multiplier >> 64) >> shift;
}

INLINE struct place locate(const struct arguments *a, uint64_t word) {
    struct place at = {a->src, a->dst, a->axes[0].extent - word};
    const uint32_t last = (uint32_t)a->rank - 1;
#pragma GCC unroll 1
    for (uint32_t d = 0; d < last; d++) {
        const struct axis *axis = &a->axes[d];
        const uint64_t outer = beyond(word, axis->multiplier, axis->shift);
        const uint64_t index = word - outer * axis->extent;
        if (d == 0) at.left = axis->extent - index;
        at.src += index * axis->src_stride;
        at.dst += index * axis->dst_stride;
        word = outer;
    }
    at.src += word * a->axes[last].src_stride;
    at.dst += word * a->axes[last].dst_stride;
    return at;
}

/* The place of `word`, given that of the word before it. */
INLINE struct place advance(const struct arguments *a, struct place at, uint64_t word) {
    if (at.left == 1) return locate(a, word);
    return (struct place){at.src + a->axes[0].src_stride, at.dst + a->axes[0].dst_stride, at.left - 1};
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

/* The dense side is across the link, where narrow accesses waste bandwidth. So a thread accesses one
 * aligned chunk of that side, and its words one by one on the other. The words before the first whole
 * chunk and after the last are copied singly. */
#define CHUNKED(name, bytes, dense, load_chunk, move_word, store_chunk)                 \
    KERNEL wharf_##name##_##bytes(const struct arguments a) {                           \
        typedef word##bytes word;                                                       \
        enum { WORDS = CHUNK_BYTES / bytes };                                           \
        const uint64_t threads = thread_count();                                        \
        const uint64_t unaligned = -(a.dense + a.first * bytes) % CHUNK_BYTES / bytes;  \
        const uint64_t head = unaligned < a.count ? unaligned : a.count;                \
        const uint64_t chunks = (a.count - head) / WORDS;                               \
        for (uint64_t c = thread_index(); c < chunks; c += threads) {                   \
            const uint64_t i = a.first + head + c * WORDS, address = a.dense + i * bytes; \
            union {                                                                     \
                word16 whole;                                                           \
                word words[WORDS];                                                      \
            } chunk;                                                                    \
            load_chunk;                                                                 \
            struct place at = locate(&a, i);                                            \
            _Pragma("GCC unroll 16") for (int w = 0; w < WORDS; w++) {                  \
                if (w > 0) at = advance(&a, at, i + w);                                 \
                move_word;                                                              \
            }                                                                           \
            store_chunk;                                                                \
        }                                                                               \
        for (uint64_t r = thread_index(); r < a.count - chunks * WORDS; r += threads) { \
            const struct place at = locate(&a, a.first + (r < head ? r : r + chunks * WORDS)); \
            AT(word, at.dst) = AT(word, at.src);                                        \
        }                                                                               \
    }

#define GATHER(bytes) \
    CHUNKED(gather, bytes, dst, , chunk.words[w] = AT(word, at.src), AT(word16, address) = chunk.whole)
#define SCATTER(bytes) \
    CHUNKED(scatter, bytes, src, chunk.whole = AT(word16, address), AT(word, at.dst) = chunk.words[w], )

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

COPY(1)
COPY(2)
COPY(4)
COPY(8)
COPY(16)
GATHER(1)
GATHER(2)
GATHER(4)
GATHER(8)
SCATTER(1)
SCATTER(2)
SCATTER(4)
SCATTER(8)
CARRY(1)
CARRY(2)
CARRY(4)
CARRY(8)
CARRY(16)

#include "batch.h"
