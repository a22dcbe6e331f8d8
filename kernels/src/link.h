/* Copies across the link, through a tile in shared memory. This is a part of copy.c.
 *
 * The link carries a packet for each run of bytes that one instruction touches, so narrow or scattered accesses
 * waste it. A block therefore moves a tile, which is a range of the words, in two phases. It accesses the *remote* side
 * in aligned chunks, and the *local* side word by word, in the order that suits that side. */

enum {
    TILE_BYTES = 32 << 10,
    /* The longest packet. A tile's chunks are dealt to the threads so that neighbours fill one. */
    LINE_BYTES = 128,
    /* The words that a thread loads before it stores any, so that their latencies overlap. */
    HELD = 4,
};

/* The compiler splits a plain access to a chunk whose parts are used singly. A volatile one also bypasses the caches. */
#define CHUNK_AT(address) (*(volatile GLOBAL word16 *)(uintptr_t)(address))

INLINE int64_t stride_of(const struct axis *axis, bool in_src) { return in_src ? axis->src_stride : axis->dst_stride; }

/* How many words apart in a tile two words are that are neighbours on one side. */
INLINE uint32_t pitch_of(const struct arguments *a, bool in_src) {
    uint64_t words = 1, pitch = 1, shortest = UINT64_MAX;
#pragma GCC unroll 1
    for (uint32_t d = 0; d < (uint32_t)a->rank; words *= a->axes[d++].extent) {
        const int64_t stride = stride_of(&a->axes[d], in_src);
        const uint64_t length = stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
        if (length != 0 && length < shortest) shortest = length, pitch = words;
    }
    return least(pitch, TILE_BYTES);
}

/* The length, in words, of one side's contiguous runs. */
INLINE uint64_t run_of(const struct arguments *a, bool in_src, uint32_t word_bytes) {
    uint64_t words = 1;
#pragma GCC unroll 1
    for (uint32_t d = 0; d < (uint32_t)a->rank; words *= a->axes[d++].extent) {
        if ((uint64_t)stride_of(&a->axes[d], in_src) != words * word_bytes) break;
    }
    return words;
}

/* A tile as a matrix whose columns run along the local side. The last row may be incomplete. */
struct matrix {
    uint64_t first;
    uint32_t words, pitch, rows, reciprocal;
};

INLINE struct matrix as_matrix(uint64_t first, uint32_t words, uint32_t pitch) {
    const uint32_t rows = (words + pitch - 1) / pitch;
    return (struct matrix){first, words, least(pitch, words), rows, (1u << 31) / rows + 1};
}

/* A thread's next words: their places in the tile, and their addresses on the local side. A place beyond the tile
 * has the address of the tile's last word. */
struct batch {
    uint32_t places[HELD];
    uint64_t addresses[HELD];
};

/* Finds the words from step `step` on, where steps go down the columns. If `is_short`, the whole grid has fewer than
 * 2^31 words, and the arithmetic takes a third of the instructions. */
INLINE struct batch find_batch(const struct arguments *a, bool in_src, bool is_short, struct matrix m, uint32_t step) {
    struct batch batch;
    uint64_t numbers[HELD];
    UNROLLED for (uint32_t k = 0; k < HELD; k++, step += BLOCK) {
        const uint32_t column = (uint64_t)(2 * step) * m.reciprocal >> 32;
        batch.places[k] = step < m.rows * m.pitch ? (step - column * m.rows) * m.pitch + column : m.words;
        batch.addresses[k] = in_src ? a->src : a->dst;
        numbers[k] = m.first + (batch.places[k] < m.words ? batch.places[k] : m.words - 1);
    }
    const uint32_t last = (uint32_t)a->rank - 1;
#pragma GCC unroll 1
    for (uint32_t d = 0; d < last; d++) {
        const struct axis *axis = &a->axes[d];
        const uint32_t short_multiplier = ((axis->multiplier - 1) >> 32) + 1;
        UNROLLED for (uint32_t k = 0; k < HELD; k++) {
            const uint64_t outer = is_short ? (uint32_t)((uint64_t)(uint32_t)numbers[k] * short_multiplier >> 32) >> axis->shift
                                            : beyond(numbers[k], axis->multiplier, axis->shift);
            const uint64_t index = numbers[k] - outer * axis->extent;
            batch.addresses[k] += (is_short ? (uint32_t)index : index) * stride_of(axis, in_src);
            numbers[k] = outer;
        }
    }
    UNROLLED for (uint32_t k = 0; k < HELD; k++) batch.addresses[k] += numbers[k] * stride_of(&a->axes[last], in_src);
    return batch;
}

/* A tile as the remote side's runs cut it. All but the first and the last of these segments have `run` words. */
struct segments {
    uint64_t first;
    uint32_t words, run, leading, count;
};

INLINE struct segments as_segments(uint64_t first, uint32_t words, uint64_t run) {
    const uint32_t leading = least(run - first % run, words), length = least(run, words);
    return (struct segments){first, words, length, leading, 1 + (words - leading + length - 1) / length};
}

/* A segment's remote addresses, the part of those that whole chunks cover, and its first place in the tile. */
struct segment {
    uint64_t start, chunks_start, chunks_end, end;
    uint32_t place;
};

INLINE struct segment find_segment(const struct arguments *a, bool in_src, uint32_t word_bytes, struct segments all,
                                   uint32_t number) {
    const uint32_t next = all.leading + number * all.run, place = number == 0 ? 0 : next - all.run;
    const struct place at = locate(a, all.first + place);
    const uint64_t start = in_src ? at.src : at.dst, end = start + (least(next, all.words) - place) * word_bytes;
    const uint64_t chunks_start = least((start + CHUNK_BYTES - 1) & -(uint64_t)CHUNK_BYTES, end);
    return (struct segment){start, chunks_start, end - (end - chunks_start) % CHUNK_BYTES, end, place};
}

/* The size of the tiles, in words. Small ones put the link to work soonest, and large ones have more rows. */
INLINE uint32_t tile_words(const struct arguments *a, uint32_t word_bytes) {
    enum { LEAST_BYTES = 4 << 10, TILES_PER_BLOCK = 4 };
    uint32_t words = TILE_BYTES / word_bytes;
    while (words > LEAST_BYTES / word_bytes && (uint64_t)words * block_count() * TILES_PER_BLOCK > a->count) words /= 2;
    return words;
}

/* The local phase: `load_local` fills a tile from the source, and `store_local` empties one into the destination. */
#define LOCAL(bytes)                                                                                                \
    INLINE void load_local_##bytes(const struct arguments *a, bool is_short, struct matrix m, SHARED void *tile) {  \
        for (uint32_t step = local_index(); step < m.rows * m.pitch; step += HELD * BLOCK) {                        \
            const struct batch batch = find_batch(a, true, is_short, m, step);                                      \
            word##bytes held[HELD];                                                                                 \
            UNROLLED for (uint32_t k = 0; k < HELD; k++) held[k] = AT(word##bytes, batch.addresses[k]);             \
            UNROLLED for (uint32_t k = 0; k < HELD; k++) {                                                          \
                if (batch.places[k] < m.words) ((SHARED word##bytes *)tile)[batch.places[k]] = held[k];             \
            }                                                                                                       \
        }                                                                                                           \
    }                                                                                                               \
                                                                                                                    \
    INLINE void store_local_##bytes(const struct arguments *a, bool is_short, struct matrix m, SHARED void *tile) { \
        for (uint32_t step = local_index(); step < m.rows * m.pitch; step += HELD * BLOCK) {                        \
            const struct batch batch = find_batch(a, false, is_short, m, step);                                     \
            UNROLLED for (uint32_t k = 0; k < HELD; k++) {                                                          \
                const uint32_t place = batch.places[k];                                                             \
                if (place < m.words) AT(word##bytes, batch.addresses[k]) = ((SHARED word##bytes *)tile)[place];     \
            }                                                                                                       \
        }                                                                                                           \
    }

/* The remote phase, which fills a tile if the source is remote, and empties it otherwise. The words at a segment's
 * ends that fill no chunk get a thread each, so that they too share a packet. A chunk's words in the tile are
 * volatile, since Clang 19 would join 16 single bytes into one load that needs an alignment which they lack. */
#define REMOTE(bytes)                                                                                                  \
    INLINE void move_remote_##bytes(const struct arguments *a, bool in_src, struct segments all,                       \
                                    SHARED word##bytes *tile) {                                                        \
        enum { WORDS = CHUNK_BYTES / bytes, LINE_CHUNKS = LINE_BYTES / CHUNK_BYTES };                                  \
        const uint32_t chunks = ((all.run * bytes + LINE_BYTES - 1) / LINE_BYTES + 1) * LINE_CHUNKS;                   \
        for (uint32_t n = local_index(); n < all.count * chunks; n += BLOCK) {                                         \
            const struct segment s = find_segment(a, in_src, bytes, all, n / chunks);                                  \
            const uint64_t address = (s.start & -(uint64_t)LINE_BYTES) + n % chunks * CHUNK_BYTES;                     \
            if (address < s.chunks_start || address + CHUNK_BYTES > s.chunks_end) continue;                            \
            volatile SHARED word##bytes *words = &tile[s.place + (uint32_t)(address - s.start) / bytes];               \
            union {                                                                                                    \
                word16 whole;                                                                                          \
                word##bytes words[WORDS];                                                                              \
            } chunk;                                                                                                   \
            if (in_src) chunk.whole = CHUNK_AT(address);                                                               \
            _Pragma("GCC unroll 16") for (uint32_t w = 0; w < WORDS; w++) {                                            \
                if (in_src) words[w] = chunk.words[w];                                                                 \
                else chunk.words[w] = words[w];                                                                        \
            }                                                                                                          \
            if (!in_src) CHUNK_AT(address) = chunk.whole;                                                              \
        }                                                                                                              \
        for (uint32_t n = local_index(); n < all.count * 2 * WORDS; n += BLOCK) {                                      \
            const struct segment s = find_segment(a, in_src, bytes, all, n / (2 * WORDS));                             \
            const bool is_tail = n / WORDS % 2;                                                                        \
            const uint64_t address = (is_tail ? s.chunks_end : s.start) + n % WORDS * bytes;                           \
            if (address >= (is_tail ? s.end : s.chunks_start)) continue;                                               \
            SHARED word##bytes *word = &tile[s.place + (uint32_t)(address - s.start) / bytes];                         \
            if (in_src) *word = AT(word##bytes, address);                                                              \
            else AT(word##bytes, address) = *word;                                                                     \
        }                                                                                                              \
    }

/* A gather's destination is remote, and a scatter's source. */
#define ACROSS(name, bytes, src_is_remote)                                                                \
    KERNEL wharf_##name##_##bytes(const struct arguments a) {                                             \
        FOR_BLOCK SHARED word##bytes tile[TILE_BYTES / bytes];                                            \
        const uint64_t run = run_of(&a, src_is_remote, bytes), size = tile_words(&a, bytes);              \
        const uint32_t pitch = pitch_of(&a, !src_is_remote);                                              \
        for (uint64_t done = block_index() * size; done < a.count; done += block_count() * size) {        \
            const uint32_t words = least(a.count - done, size);                                           \
            const struct matrix local = as_matrix(a.first + done, words, pitch);                          \
            const struct segments remote = as_segments(a.first + done, words, run);                       \
            if (src_is_remote) move_remote_##bytes(&a, true, remote, tile);                               \
            else load_local_##bytes(&a, false, local, tile);                                              \
            BARRIER();                                                                                    \
            if (src_is_remote) store_local_##bytes(&a, false, local, tile);                               \
            else move_remote_##bytes(&a, false, remote, tile);                                            \
            BARRIER();                                                                                    \
        }                                                                                                 \
    }

/* A word of 16 bytes is a whole chunk, so a plain copy serves it. */
#define NARROW(bytes) LOCAL(bytes) REMOTE(bytes) ACROSS(gather, bytes, false) ACROSS(scatter, bytes, true)

NARROW(1)
NARROW(2)
NARROW(4)
NARROW(8)
LOCAL(16)
