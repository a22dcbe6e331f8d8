/* One launch for a whole staged transfer. This is a part of copy.c, and the device's side of the protocol that
 * core/src/execute/streaming.rs describes.
 *
 * The launch goes ahead only if all its blocks are running, since a few of them on a busy device would be far slower
 * than the copy engines. They then claim pieces in order. Every wait is bounded by a count of polls.
 *
 * Reads of one address in host memory take turns, at over a microsecond each. So no two blocks read the same flag, and
 * what they all must know is in device memory. */

enum verdict { UNDECIDED, ADMITTED, CANCELLED };

/* All are 0 between launches. The host starts no launch until it has seen the `ended` flag of the last. */
FOR_GRID uint32_t tickets, verdict, is_stopped, ended_blocks;

#define FLAG_AT(address) ((GLOBAL uint32_t *)(uintptr_t)(address))
#define FLAG(s, name) FLAG_AT((s)->board + offsetof(struct board, name))

INLINE GLOBAL uint32_t *slot_flag(const struct streaming *s, uint32_t piece) {
    return FLAG_AT(s->board + offsetof(struct board, slots) + piece % s->slots * sizeof(struct board_flag));
}

INLINE uint32_t filled(const struct streaming *s, uint32_t piece) { return s->number + 2 * piece; }
INLINE uint32_t emptied(const struct streaming *s, uint32_t piece) { return filled(s, piece) + 1; }

/* The first verdict stands. */
INLINE void decide(enum verdict decision) {
    if (replace(&verdict, UNDECIDED, decision) && decision == CANCELLED) store_flag(&is_stopped, true);
}

/* Tells the host that all blocks have started, and finds out whether that was too late. */
INLINE void report_in(const struct streaming *s) {
    store_flag(FLAG(s, started), s->number);
    fence_system();
    decide(load_flag(FLAG(s, cancelled)) == s->number ? CANCELLED : ADMITTED);
}

/* Whether the launch may touch the caller's memory. All threads get the same answer. */
INLINE bool is_admitted(void) {
    /* That is about 0.3 ms, and a hundred times as long as reporting in takes. */
    enum { MOST_POLLS = 1000 };
    uint32_t found;
    for (uint32_t polls = 0; (found = load_flag(&verdict)) == UNDECIDED; polls++) {
        if (polls == MOST_POLLS) decide(CANCELLED);
    }
    return found == ADMITTED;
}

/* Waits until a flag has a value. It fails if the launch is stopped, and stops the launch if the polls run out. */
INLINE bool wait_for(const struct streaming *s, GLOBAL uint32_t *flag, uint32_t value, uint32_t *polls) {
    while (load_flag(flag) != value) {
        if (++*polls > s->most_polls) store_flag(&is_stopped, true);
        if (load_flag(&is_stopped)) return false;
        relax();
    }
    return true;
}

/* Claims the block's next piece, and waits until the host has filled or emptied its slot. Returns the number of
 * pieces if there is none to move. No block takes a second ticket before the verdict, so a block can tell by its
 * ticket that it is the last to arrive. That ticket is the duty to report in. */
INLINE uint32_t next_piece(const struct streaming *s, uint32_t *polls) {
    const uint32_t last_arrival = concurrent_blocks() - 1;
    uint32_t ticket = count_up(&tickets);
    if (ticket == last_arrival) report_in(s), ticket = count_up(&tickets);
    const uint32_t piece = ticket - (ticket > last_arrival);
    if (piece >= s->pieces) return s->pieces;
    if (!s->uploads && piece < s->slots) return piece;
    const uint32_t value = s->uploads ? filled(s, piece) : emptied(s, piece - s->slots);
    return wait_for(s, slot_flag(s, piece), value, polls) ? piece : s->pieces;
}

/* Counts a block that has finished. The last one tells the host how the launch ended, after the writes of all.
 * Those are to this device's memory, and a device-wide fence takes them to where peers and copy engines read too. */
INLINE void end_block(const struct streaming *s) {
    fence_device();
    if (count_up(&ended_blocks) != block_count() - 1) return;
    fence_device();
    const uint32_t outcome = s->number + load_flag(&is_stopped);
    tickets = verdict = is_stopped = ended_blocks = 0;
    fence_device();
    store_flag(FLAG(s, ended), outcome);
}

/* The remote phase. A slot is aligned, and has room for the whole of its last chunk. */
INLINE void move_slot(uint64_t slot, uint32_t bytes, bool uploads, SHARED word16 *tile) {
    const uint32_t chunks = (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
    for (uint32_t n = local_index(); n < chunks; n += HELD * BLOCK) {
        word16 held[HELD] = {0};
        UNROLLED for (uint32_t k = 0, c = n; k < HELD; k++, c += BLOCK) {
            if (c < chunks) held[k] = uploads ? CHUNK_AT(slot + c * CHUNK_BYTES) : tile[c];
        }
        UNROLLED for (uint32_t k = 0, c = n; k < HELD; k++, c += BLOCK) {
            if (c < chunks && uploads) tile[c] = held[k];
            else if (c < chunks) CHUNK_AT(slot + c * CHUNK_BYTES) = held[k];
        }
    }
}

/* An upload reads its first slot while the verdict is still on its way. The ring is not the caller's memory.
 * It marks a slot as emptied only if the host will fill it again, since the mark could otherwise arrive during the next
 * launch. */
#define STREAM(bytes)                                                                                           \
    KERNEL wharf_stream_##bytes(const struct streaming s) {                                                     \
        FOR_BLOCK SHARED word16 tile[TILE_BYTES / CHUNK_BYTES];                                                 \
        FOR_BLOCK SHARED uint32_t next;                                                                         \
        const struct arguments *a = &s.arguments;                                                               \
        const uint32_t pitch = pitch_of(a, !s.uploads), size = s.piece_bytes / bytes;                           \
        const bool leads = local_index() == 0;                                                                  \
        for (uint32_t polls = 0;;) {                                                                            \
            if (leads) next = next_piece(&s, &polls);                                                           \
            BARRIER();                                                                                          \
            const uint32_t piece = next;                                                                        \
            if (piece == s.pieces) break;                                                                       \
            const struct matrix m = as_matrix(piece * size, least(a->count - piece * size, size), pitch);       \
            const uint64_t slot = (s.uploads ? a->src : a->dst) + piece % s.slots * s.piece_bytes;              \
            if (s.uploads) {                                                                                    \
                move_slot(slot, m.words * bytes, true, tile);                                                   \
                BARRIER();                                                                                      \
                if (!is_admitted()) break;                                                                      \
                if (leads && piece + s.slots < s.pieces) store_flag(slot_flag(&s, piece), emptied(&s, piece));  \
                store_local_##bytes(a, true, m, tile);                                                          \
            } else {                                                                                            \
                if (!is_admitted()) break;                                                                      \
                load_local_##bytes(a, true, m, tile);                                                           \
                BARRIER();                                                                                      \
                move_slot(slot, m.words * bytes, false, tile);                                                  \
                BARRIER();                                                                                      \
                if (leads) fence_system(), store_flag(slot_flag(&s, piece), filled(&s, piece));                 \
            }                                                                                                   \
        }                                                                                                       \
        BARRIER();                                                                                              \
        if (leads) end_block(&s);                                                                               \
    }

STREAM(1)
STREAM(2)
STREAM(4)
STREAM(8)
STREAM(16)
