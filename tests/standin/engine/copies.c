/* Copies of one, two and three dimensions.
 *
 * Pageable memory is treated as the vendors treat it. A small upload reads its source during the
 * call, ahead of the stream. Any other copy that involves it blocks until it is done. */
#include <string.h>

#include "engine.h"

enum { EAGER_BYTES = 64 * 1024 };

struct transfer {
    struct work work;
    struct box box;
    char staged[];
};

static char *row(struct side side, size_t y, size_t z) {
    return (char *)(side.start + (z * side.rows + y) * side.pitch);
}

static void move(const struct box *box) {
    for (size_t z = 0; z < box->depth; z++) {
        for (size_t y = 0; y < box->height; y++) {
            const char *src = row(box->src, y, z);
            char *dst = row(box->dst, y, z);
            if (src < dst + box->width && dst < src + box->width) engine_die("the sides of a copy overlap");
            memcpy(dst, src, box->width);
        }
    }
}

static void run_transfer(struct work *work, struct stream *stream) {
    pthread_mutex_unlock(&engine_mutex);
    move(&((struct transfer *)work)->box);
    pthread_mutex_lock(&engine_mutex);
}

/* Checks a side, finds its region if it has one, and points it at where its bytes really are. */
static enum outcome resolve(const struct box *box, struct side *side, struct region **region) {
    const bool one_row = box->height == 1 && box->depth == 1;
    if (side->start == 0 || side->rows < box->height) return BAD_VALUE;
    if (!one_row && (side->pitch < box->width || side->pitch > engine_settings.max_pitch)) return BAD_VALUE;
    *region = engine_region(side->start);
    if (!*region) return DONE;
    const size_t span = (uintptr_t)row(*side, box->height - 1, box->depth - 1) - side->start + box->width;
    if (!engine_holds(*region, side->start, span)) return BAD_VALUE;
    side->start += (*region)->shift;
    return DONE;
}

static bool is_on_device(const struct region *region) {
    return region && (region->object.kind == DEVICE_MEMORY || region->object.kind == MANAGED_MEMORY);
}

enum outcome engine_copy(struct stream *stream, struct box box) {
    const size_t bytes = box.width * box.height * box.depth;
    if (bytes == 0) return DONE;
    struct region *src, *dst;
    TRY(resolve(&box, &box.src, &src));
    TRY(resolve(&box, &box.dst, &dst));
    if (dst && dst->read_only) return BAD_VALUE;
    const bool pageable = !src || !dst;
    if (pageable && stream->capturing) return engine_spoil(stream, CAPTURE_FORBIDS);
    const bool pinned_run = !is_on_device(src) && bytes == box.width && !stream->capturing;
    const bool eager_pinned = front_reads_pinned_eagerly && pinned_run && engine_seems_idle(stream);
    const bool eager = (!src || eager_pinned) && is_on_device(dst) && bytes <= EAGER_BYTES;

    struct transfer *transfer = engine_zeroed(sizeof *transfer + (eager ? bytes : 0));
    transfer->work = (struct work){.run = run_transfer, .regions = {src, dst}};
    transfer->box = box;
    if (eager) {
        box.dst = transfer->box.src = (struct side){(uintptr_t)transfer->staged, box.width, box.height};
        move(&box);
    }
    TRY(engine_enqueue(stream, &transfer->work));
    const bool host_only = !is_on_device(src) && !is_on_device(dst);
    const bool blocks = (pageable || host_only) && !eager && !stream->capturing;
    return blocks ? engine_reach_mark((struct mark){stream, stream->enqueued}, true) : DONE;
}
