/* The parameters of the copy kernels. core/src/kernel.rs builds them, and documents the fields. */
#ifndef WHARF_COPY_H
#define WHARF_COPY_H

#include <stdint.h>

enum { MAX_AXES = 9, CHUNK_BYTES = 16, CARRIED_BYTES = 512, MAX_SLOTS = 512 };

struct axis {
    uint64_t extent, multiplier, shift;
    int64_t src_stride, dst_stride;
};

struct arguments {
    uint64_t src, dst, first, count, rank;
    struct axis axes[MAX_AXES];
};

struct carried {
    struct arguments arguments;
    _Alignas(CHUNK_BYTES) uint8_t bytes[CARRIED_BYTES];
};

struct streaming {
    struct arguments arguments;
    uint64_t board;
    uint32_t number, pieces, piece_bytes, slots, most_polls, uploads;
};

/* core/src/execute/streaming.rs documents these two. */
struct board_flag {
    _Alignas(128) uint32_t value;
};

struct board {
    struct board_flag started, cancelled, ended, slots[MAX_SLOTS];
};

struct picking {
    struct arguments arguments;
    uint64_t axis, src_table, dst_table;
};

struct listing {
    uint64_t src, dst, first, count, records, record_bytes, directory, shift;
};

struct record {
    uint64_t first, src, dst, rank;
    struct axis axes[];
};

#endif
