/* Triangles and bands: a range of rows in each column. This is a part of copy.c. */

/* The column that a thread is in. */
struct cursor {
    int64_t column;
    /* The payload's offset of the next column, and what to add to an offset to get each address. */
    uint64_t end, src, dst;
};

INLINE struct cursor find_column(const struct columns *c, int64_t low, uint64_t offset) {
    low = column_of(c, low, offset);
    return (struct cursor){low, bytes_before(c, low + 1), column_shift(c, &c->src, low), column_shift(c, &c->dst, low)};
}

/* Each block takes one contiguous range of the words, so a thread searches for its column only when it
 * leaves the previous one. It loads several words before it stores any, to hide the latency. */
#define COLUMNS(bytes)                                                                             \
    KERNEL wharf_columns_##bytes(const struct column_arguments a) {                                \
        enum { HELD = 4, APART = BLOCK * bytes };                                                  \
        const uint64_t rounds = (a.count + BLOCK - 1) / BLOCK;                                     \
        const uint64_t stretch = (rounds + block_count() - 1) / block_count() * BLOCK;             \
        const uint64_t start = block_index() * stretch;                                            \
        const uint64_t end = (a.first + least(start + stretch, a.count)) * bytes;                  \
        struct cursor at = {0};                                                                    \
        for (uint64_t offset = (a.first + start + local_index()) * bytes; offset < end;) {         \
            if (offset >= at.end) at = find_column(&a.columns, at.column, offset);                 \
            const uint32_t words = least((least(at.end, end) - offset + APART - 1) / APART, HELD); \
            word##bytes held[HELD] = {0};                                                          \
            UNROLLED for (uint32_t k = 0; k < HELD; k++) {                                         \
                if (k < words) held[k] = AT(word##bytes, at.src + offset + k * APART);             \
            }                                                                                      \
            UNROLLED for (uint32_t k = 0; k < HELD; k++) {                                         \
                if (k < words) AT(word##bytes, at.dst + offset + k * APART) = held[k];             \
            }                                                                                      \
            offset += words * APART;                                                               \
        }                                                                                          \
    }

COLUMNS(1)
COLUMNS(2)
COLUMNS(4)
COLUMNS(8)
COLUMNS(16)
