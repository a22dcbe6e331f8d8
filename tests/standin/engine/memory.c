/* The memory that the driver knows.
 *
 * A device allocation is mapped twice as long as it is. Its addresses are the first half, which
 * nothing may touch, and its bytes are in the second. So is managed memory on an integrated device,
 * which reports no concurrent access. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine.h"

/* New memory starts with this many bytes of rubbish, so that nothing can count on zeros. */
enum { RUBBISH = 0xA5, RUBBISH_BYTES = 1 << 20 };

static struct region *regions;
static size_t on_device[MAX_DEVICES], pinned;
static bool linked[MAX_DEVICES][MAX_DEVICES];

static bool is_host(enum kind kind) { return kind == PINNED_MEMORY || kind == REGISTERED_MEMORY; }

static size_t *account(enum kind kind, int device) { return is_host(kind) ? &pinned : &on_device[device]; }

static bool has_room(enum kind kind, int device, size_t bytes) {
    const uint64_t limit = is_host(kind) ? engine_settings.pinned_bytes : engine_settings.device_bytes;
    return bytes <= limit && *account(kind, device) <= limit - bytes;
}

static void add(enum kind kind, int device, uintptr_t start, size_t bytes, uintptr_t shift) {
    struct region *region = engine_create(kind, device, sizeof *region);
    *region = (struct region){region->object, start, bytes, .shift = shift, .next = regions};
    regions = region;
    *account(kind, device) += bytes;
}

/* As on a discrete GPU, nothing else is mapped in the same 2 MiB as the driver's memory. */
enum { GRAIN = 2 << 20 };

static size_t in_grains(size_t bytes) { return (bytes + GRAIN - 1) / GRAIN * GRAIN; }

static char *reserve(size_t bytes) {
    const size_t kept = in_grains(bytes);
    char *wide = mmap(NULL, kept + GRAIN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (wide == MAP_FAILED) return wide;
    const size_t before = -(uintptr_t)wide % GRAIN;
    if (before > 0) munmap(wide, before);
    munmap(wide + before + kept, GRAIN - before);
    return wide + before;
}

enum outcome engine_allocate(enum kind kind, int device, size_t bytes, uintptr_t *start) {
    if (bytes == 0) return BAD_VALUE;
    if (!has_room(kind, device, bytes)) return NO_MEMORY;
    const size_t page = sysconf(_SC_PAGESIZE);
    const bool hidden = kind == DEVICE_MEMORY || (kind == MANAGED_MEMORY && engine_settings.integrated);
    const size_t shift = hidden ? (bytes + page - 1) / page * page : 0;
    char *mapping = reserve(shift + bytes);
    if (mapping == MAP_FAILED) return NO_MEMORY;
    if (mprotect(mapping + shift, bytes, PROT_READ | PROT_WRITE) != 0) {
        munmap(mapping, in_grains(shift + bytes));
        return NO_MEMORY;
    }
    memset(mapping + shift, RUBBISH, bytes < RUBBISH_BYTES ? bytes : RUBBISH_BYTES);
    *start = (uintptr_t)mapping;
    add(kind, device, *start, bytes, shift);
    return DONE;
}

enum outcome engine_register(int device, uintptr_t start, size_t bytes) {
    if (start == 0 || bytes == 0) return BAD_VALUE;
    for (const struct region *region = regions; region; region = region->next) {
        if (start < region->start + region->bytes && region->start < start + bytes) {
            return region->object.kind == REGISTERED_MEMORY ? ALREADY_PINNED : BAD_VALUE;
        }
    }
    if (!has_room(REGISTERED_MEMORY, device, bytes)) return NO_MEMORY;
    add(REGISTERED_MEMORY, device, start, bytes, 0);
    return DONE;
}

bool engine_is_protected(uintptr_t start, size_t bytes) {
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps) engine_die("the process's mappings cannot be read");
    uintptr_t low, high;
    char rights[5];
    bool found = false;
    while (fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %4s%*[^\n]", &low, &high, rights) == 3) {
        found |= low < start + bytes && start < high && rights[1] != 'w';
    }
    fclose(maps);
    return found;
}

void engine_free(enum kind kind, uintptr_t start) {
    struct region **link = &regions;
    while (*link && (*link)->start != start) link = &(*link)->next;
    struct region *region = *link;
    if (!region) engine_die("%p was freed, and is not the start of live memory", (void *)start);
    if (region->uses > 0) engine_die("%p was freed while a stream still needs it", (void *)start);
    engine_destroy(region, kind);
    *link = region->next;
    if (region->pool) {
        region->pool->used -= region->bytes;
        engine_trim(region->pool, region->pool->threshold);
    }
    *account(kind, region->object.device) -= region->bytes;
    if (kind != REGISTERED_MEMORY) munmap((void *)start, in_grains(region->shift + region->bytes));
}

void engine_free_all(int device) {
    for (const struct region *region = regions; region; region = region->next) {
        if (region->object.device == device) engine_free(region->object.kind, region->start);
    }
}

bool engine_holds(const struct region *region, uintptr_t start, size_t bytes) {
    const size_t offset = start - region->start;
    return offset < region->bytes && bytes <= region->bytes - offset;
}

struct region *engine_region(uintptr_t address) {
    struct region *region = regions;
    while (region && !engine_holds(region, address, 1)) region = region->next;
    return region;
}

bool engine_is(const struct region *region, enum kind kind) { return region && region->object.kind == kind; }

uintptr_t engine_device_address(const struct region *region, uintptr_t address) {
    const bool elsewhere = engine_is(region, REGISTERED_MEMORY) && engine_settings.aliased;
    return address + (elsewhere ? UINT64_C(1) << 56 : 0);
}

struct piece engine_piece(const struct region *region, uintptr_t address) {
    const size_t bytes = region->piece_bytes ? region->piece_bytes : region->bytes;
    const size_t offset = (address - region->start) / bytes * bytes, rest = region->bytes - offset;
    return (struct piece){region->start + offset, bytes < rest ? bytes : rest};
}

size_t engine_available(int device) {
    return on_device[device] < engine_settings.device_bytes ? engine_settings.device_bytes - on_device[device] : 0;
}

bool engine_link(int device, int peer) {
    const bool already = linked[device][peer];
    linked[device][peer] = true;
    return already;
}

/* What the other devices may do at an address, if the region is from a pool or is made of mappings. */
static uint8_t *grants(const struct region *region, uintptr_t address) {
    if (region->piece_bytes) return region->access[(address - region->start) / region->piece_bytes];
    return region->pool ? region->pool->access : NULL;
}

unsigned engine_access(const struct region *region, int device, uintptr_t address) {
    const int owner = region->object.device;
    if (region->object.kind != DEVICE_MEMORY || owner == device) return region->read_only ? READ_ACCESS : FULL_ACCESS;
    if (grants(region, address)) return grants(region, address)[device];
    return linked[device][owner] && !region->foreign ? FULL_ACCESS : NO_ACCESS;
}

struct region *engine_reach(int device, uintptr_t start, size_t bytes, bool writes) {
    struct region *region = engine_region(start);
    if (!region || !engine_holds(region, start, bytes)) {
        engine_die("the device cannot reach %zu bytes at %p: they are not in one allocation", bytes, (void *)start);
    }
    for (uintptr_t at = start; at < start + bytes;) {
        const unsigned access = engine_access(region, device, at);
        if (access == NO_ACCESS) {
            engine_die("device %d cannot reach the memory of device %d", device, region->object.device);
        }
        if (writes && access != FULL_ACCESS) engine_die("device %d may only read %p", device, (void *)at);
        const struct piece piece = engine_piece(region, at);
        at = piece.start + piece.bytes;
    }
    if (region->object.kind == REGISTERED_MEMORY && engine_settings.aliased) {
        engine_die("the device cannot reach registered memory at the host's address");
    }
    return region;
}

void standin_split(uintptr_t start, size_t piece_bytes) {
    LOCKED;
    struct region *region = engine_use(engine_region(start), DEVICE_MEMORY);
    region->piece_bytes = piece_bytes;
    region->access = engine_zeroed((region->bytes / piece_bytes + 1) * sizeof *region->access);
}

void standin_set_access(uintptr_t address, int device, unsigned access) {
    LOCKED;
    uint8_t *granted = grants(engine_use(engine_region(address), DEVICE_MEMORY), address);
    if (!granted) engine_die("%p is in neither a pool nor a mapping", (void *)address);
    granted[device] = access;
}

void standin_make_foreign(uintptr_t start) {
    LOCKED;
    engine_region(start)->foreign = true;
}
