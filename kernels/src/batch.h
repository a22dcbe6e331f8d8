/* The kernels of copy.c whose addresses come from a table: batches, index lists and lists.
 *
 * Neighbouring threads take neighbouring words, so they mostly read the same entries. */

#define REACH(type, address) AT(type, reach(address, sizeof(type)))

INLINE struct place pick(const struct picking *p, uint64_t word) {
    const struct arguments *a = &p->arguments;
    struct place at = {a->src, a->dst};
    const uint32_t last = (uint32_t)a->rank - 1;
#pragma GCC unroll 1
    for (uint32_t d = 0; d <= last; d++) {
        const struct axis *axis = &a->axes[d];
        const uint64_t outer = d < last ? beyond(word, axis->multiplier, axis->shift) : 0;
        const uint64_t index = word - outer * axis->extent;
        const uint64_t entry = index * sizeof(uint64_t);
        const _Bool picked = d == (uint32_t)p->axis;
        at.src += (picked && p->src_table ? REACH(uint64_t, p->src_table + entry) : index) * axis->src_stride;
        at.dst += (picked && p->dst_table ? REACH(uint64_t, p->dst_table + entry) : index) * axis->dst_stride;
        word = outer;
    }
    return at;
}

#define PICK(bytes)                                                                                     \
    KERNEL wharf_pick_##bytes(const struct picking p) {                                                 \
        for (uint64_t i = thread_index(); i < p.arguments.count; i += thread_count()) {                 \
            const struct place at = pick(&p, p.arguments.first + i);                                    \
            REACH(word##bytes, at.dst) = REACH(word##bytes, at.src);                                    \
        }                                                                                               \
    }

INLINE const GLOBAL struct record *record(const struct listing *l, uint64_t member) {
    return &AT(const struct record, reach(l->records + member * l->record_bytes, l->record_bytes));
}

/* The words of a list that one thread takes, and how far apart they are. */
enum { LIST_WORDS = 4, LIST_LANES = 32 };

/* The member that holds a byte of a list's payload. The directory usually names it without a search. */
INLINE uint64_t look_up(const struct listing *l, uint64_t byte) {
    const uint64_t entry = l->directory + (byte >> l->shift) * sizeof(uint64_t);
    uint64_t low = REACH(uint64_t, entry), high = REACH(uint64_t, entry + sizeof(uint64_t));
    while (low < high) {
        const uint64_t middle = (low + high + 1) / 2;
        if (record(l, middle)->first <= byte) low = middle;
        else high = middle - 1;
    }
    return low;
}

#define EACH(k, count) UNROLLED for (uint32_t k = 0; k < (count); k++)

/* Moves `count` words of one member, LIST_LANES apart, from word `i` of the launch on. `number`
 * holds the offset of each in the member. */
#define MOVE_OF_MEMBER(bytes, number, count, r, i)                                                      \
    {                                                                                                   \
        const GLOBAL struct axis *axis = r->axes, *last = &r->axes[r->rank - 1];                        \
        number rest[count];                                                                             \
        struct place at[count];                                                                         \
        word##bytes words[count];                                                                       \
        EACH(k, count) {                                                                                \
            rest[k] = (l.first + i + k * LIST_LANES) * bytes - r->first;                                \
            at[k] = (struct place){r->src, r->dst};                                                     \
        }                                                                                               \
        const uint64_t last_src = last->src_stride, last_dst = last->dst_stride;                        \
        _Pragma("GCC unroll 1") for (; axis < last; axis++) EACH(k, count) {                            \
            const number outer = beyond(rest[k], axis->multiplier, axis->shift);                        \
            const number index = rest[k] - outer * (number)axis->extent;                                \
            at[k].src += index * (uint64_t)axis->src_stride;                                            \
            at[k].dst += index * (uint64_t)axis->dst_stride;                                            \
            rest[k] = outer;                                                                            \
        }                                                                                               \
        EACH(k, count) {                                                                                \
            const uint64_t dense = l.src + (i + k * LIST_LANES) * bytes;                                \
            words[k] = REACH(word##bytes, l.src ? dense : at[k].src + rest[k] * last_src);              \
        }                                                                                               \
        EACH(k, count) {                                                                                \
            const uint64_t dense = l.dst + (i + k * LIST_LANES) * bytes;                                \
            REACH(word##bytes, l.dst ? dense : at[k].dst + rest[k] * last_dst) = words[k];              \
        }                                                                                               \
    }

/* A thread takes several words, interleaved with those of its neighbours. Usually they are in one
 * member and within 4 GiB of its start, so they can share its record and use 32-bit arithmetic. */
#define LIST(bytes)                                                                                     \
    KERNEL wharf_list_##bytes(const struct listing l) {                                                 \
        for (uint64_t t = thread_index();; t += thread_count()) {                                       \
            uint64_t i = t / LIST_LANES * (LIST_LANES * LIST_WORDS) + t % LIST_LANES;                   \
            if (i >= l.count) return;                                                                   \
            const uint64_t end = i + (LIST_WORDS - 1) * LIST_LANES, byte = (l.first + end) * bytes;     \
            const uint64_t member = look_up(&l, (l.first + i) * bytes);                                 \
            const GLOBAL struct record *r = record(&l, member);                                         \
            const _Bool final = l.records + (member + 1) * l.record_bytes == l.directory;               \
            const uint64_t next = record(&l, member + !final)->first;                                   \
            if (end < l.count && (final | (byte < next)) & (byte - r->first <= UINT32_MAX)) {           \
                MOVE_OF_MEMBER(bytes, uint32_t, LIST_WORDS, r, i)                                       \
                continue;                                                                               \
            }                                                                                           \
            const uint64_t stop = end < l.count ? end + 1 : l.count;                                    \
            _Pragma("GCC unroll 1") for (; i < stop; i += LIST_LANES) {                                 \
                r = record(&l, look_up(&l, (l.first + i) * bytes));                                     \
                MOVE_OF_MEMBER(bytes, uint64_t, 1, r, i)                                                \
            }                                                                                           \
        }                                                                                               \
    }

PICK(1)
PICK(2)
PICK(4)
PICK(8)
PICK(16)
LIST(1)
LIST(2)
LIST(4)
LIST(8)
LIST(16)
