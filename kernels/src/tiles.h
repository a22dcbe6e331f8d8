/* Transposes through tiles in shared memory. This is a part of copy.c.
 *
 * The arguments are those of a whole plain copy, with the destination contiguous along the first
 * axis and the source along the second. A block reads a tile along the second axis and writes it
 * along the first. Only barriers order its threads, so the size of a wavefront does not matter. */

enum { TILE = 32, EACH = TILE * TILE / BLOCK };

/* Where a tile starts on both sides, and its position and its extent on the first two axes. */
struct tile {
    uint64_t src, dst, x, y;
    uint32_t width, height;
};

INLINE uint64_t tiles_along(const struct axis *axis) { return (axis->extent + TILE - 1) / TILE; }

INLINE uint64_t tile_count(const struct arguments *a) {
    return a->count / (a->axes[0].extent * a->axes[1].extent) * tiles_along(&a->axes[0]) * tiles_along(&a->axes[1]);
}

INLINE struct tile find_tile(const struct arguments *a, uint64_t number) {
    const struct axis *first = &a->axes[0], *second = &a->axes[1];
    const uint64_t row = number / tiles_along(first), plane = row / tiles_along(second);
    const uint64_t x = (number - row * tiles_along(first)) * TILE, y = (row - plane * tiles_along(second)) * TILE;
    const struct place at = locate(a, (plane * second->extent + y) * first->extent + x);
    return (struct tile){at.src, at.dst, x, y, least(first->extent - x, TILE), least(second->extent - y, TILE)};
}

/* The tile across the diagonal of a square matrix whose two sides are each other's transposes. */
INLINE struct tile mirror(struct tile t) { return (struct tile){t.dst, t.src, t.y, t.x, t.height, t.width}; }

/* A thread loads all its words before it uses any. Beyond the array's edge it loads the edge again,
 * which avoids a branch. One word of padding puts a column of the tile in different banks. */
#define TILES(bytes)                                                                                  \
    typedef SHARED word##bytes line##bytes[TILE + 1];                                                 \
                                                                                                      \
    INLINE void load_##bytes(const struct arguments *a, struct tile t, line##bytes *lines) {          \
        word##bytes held[EACH];                                                                       \
        UNROLLED for (uint32_t k = 0; k < EACH; k++) {                                                \
            const uint32_t n = k * BLOCK + local_index();                                             \
            const uint64_t x = least(n / TILE, t.width - 1), y = least(n % TILE, t.height - 1);       \
            held[k] = AT(word##bytes, t.src + x * a->axes[0].src_stride + y * a->axes[1].src_stride); \
        }                                                                                             \
        UNROLLED for (uint32_t k = 0; k < EACH; k++) {                                                \
            const uint32_t n = k * BLOCK + local_index();                                             \
            lines[n / TILE][n % TILE] = held[k];                                                      \
        }                                                                                             \
    }                                                                                                 \
                                                                                                      \
    INLINE void store_##bytes(const struct arguments *a, struct tile t, line##bytes *lines) {         \
        UNROLLED for (uint32_t k = 0; k < EACH; k++) {                                                \
            const uint32_t n = k * BLOCK + local_index(), x = n % TILE, y = n / TILE;                 \
            const uint64_t address = t.dst + x * a->axes[0].dst_stride + y * a->axes[1].dst_stride;   \
            if (x < t.width && y < t.height) AT(word##bytes, address) = lines[x][y];                  \
        }                                                                                             \
    }                                                                                                 \
                                                                                                      \
    KERNEL wharf_transpose_##bytes(const struct arguments a) {                                        \
        FOR_BLOCK line##bytes lines[TILE];                                                            \
        for (uint64_t n = block_index(), count = tile_count(&a); n < count; n += block_count()) {     \
            const struct tile t = find_tile(&a, n);                                                   \
            load_##bytes(&a, t, lines);                                                               \
            BARRIER();                                                                                \
            store_##bytes(&a, t, lines);                                                              \
            BARRIER();                                                                                \
        }                                                                                             \
    }                                                                                                 \
                                                                                                      \
    KERNEL wharf_swap_##bytes(const struct arguments a) {                                             \
        FOR_BLOCK line##bytes here[TILE], there[TILE];                                                \
        for (uint64_t n = block_index(), count = tile_count(&a); n < count; n += block_count()) {     \
            const struct tile t = find_tile(&a, n);                                                   \
            if (t.x > t.y) continue;                                                                  \
            load_##bytes(&a, t, here);                                                                \
            load_##bytes(&a, mirror(t), there);                                                       \
            BARRIER();                                                                                \
            store_##bytes(&a, t, here);                                                               \
            if (t.x < t.y) store_##bytes(&a, mirror(t), there);                                       \
            BARRIER();                                                                                \
        }                                                                                             \
    }

TILES(1)
TILES(2)
TILES(4)
TILES(8)
TILES(16)
