// Memory that the application got in its own ways.
#pragma once

#include <sys/mman.h>

#include "support.cuh"

static void eight_gib_arrive() {
    OnHost host = OnHost::pageable(2048 * MEGA + 1, 1);
    OnDevice device = OnDevice::allocate(host.n);
    device.write(3, nullptr);
    OK(download(device, host, nullptr, BLOCKING));
    REQUIRE(host.holds(3));
    device.write(0, nullptr);
    OK(upload(host, device, nullptr, ASYNC));
    REQUIRE(device.holds(3, nullptr));
    // A narrow layout whose offsets pass 2^33.
    size_t n = 64 * MEGA + 1;
    round_trip({host.words, n, 1}, {device.words, n, 32}, nullptr);
}

static void stream_ordered_memory_is_a_device_side() {
    wharf_queue_t queue = new_queue();
    for (size_t n : {size_t(100), 4 * MEGA})
        for (size_t inc : {1, 3}) {
            snprintf(which_case, sizeof which_case, "n %zu, inc %zu", n, inc);
            void *memory;
            OK(cudaMallocAsync(&memory, n * inc * sizeof(Word), stream_of(queue)));
            round_trip(OnHost::pageable(n), {static_cast<Word *>(memory), n, inc}, queue);
            OK(cudaFreeAsync(memory, stream_of(queue)));
        }
}

static void adjoining_mappings_are_one_allocation() {
    auto [start, piece] = map_pieces(2);
    Word *words = reinterpret_cast<Word *>(start);
    size_t all = 2 * piece / sizeof(Word);
    for (size_t inc : {1, 2}) {
        snprintf(which_case, sizeof which_case, "inc %zu", inc);
        round_trip(OnHost::pageable(all / inc), {words, all / inc, inc}, nullptr);
        round_trip(OnHost::pinned(all / inc), {words, all / inc, inc}, nullptr);
    }
    EXPECT(upload(OnHost::pageable(all + 1), {words, all + 1, 1}, nullptr, BLOCKING), WHARF_INVALID_SIZE);
}

static void memory_that_the_application_pinned_wholly_or_in_part_is_exact() {
    wharf_queue_t queue = new_queue();
    size_t page = sysconf(_SC_PAGESIZE);
    for (size_t third : {page, 4 * MEGA}) {
        char *memory = static_cast<char *>(aligned_alloc(page, 3 * third));
        auto try_layouts = [&](int thirds) {
            for (size_t inc : {1, 2}) {
                snprintf(which_case, sizeof which_case, "thirds %#x of %zu bytes, inc %zu", thirds, third, inc);
                size_t n = 3 * third / sizeof(Word) / inc;
                round_trip(OnHost::over(memory, n, inc), OnDevice::allocate(n), queue);
            }
        };
        // Each bit stands for a third that is pinned on its own.
        for (int thirds = 1; thirds < 8; thirds++) {
            for (int i = 0; i < 3; i++)
                if (thirds >> i & 1) OK(cudaHostRegister(memory + i * third, third, cudaHostRegisterDefault));
            try_layouts(thirds);
            EXPECT(wharf_pin(memory, 3 * third), WHARF_INVALID_POINTER);
            for (int i = 0; i < 3; i++)
                if (thirds >> i & 1) OK(cudaHostUnregister(memory + i * third));
        }
        OK(cudaHostRegister(memory, 3 * third, cudaHostRegisterDefault));
        try_layouts(0);
        OK(cudaHostUnregister(memory));
    }
}

static void a_read_only_file_is_pinned_as_a_source_only() {
    size_t n = MEGA, bytes = 2 * n * sizeof(Word);
    OnHost weights = OnHost::pageable(n);
    weights.write(7);
    FILE *file = tmpfile();
    REQUIRE(file && fwrite(weights.words, 1, bytes, file) == bytes && fflush(file) == 0);
    weights.words = static_cast<Word *>(mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fileno(file), 0));
    REQUIRE(weights.words != MAP_FAILED);
    OK(wharf_pin(weights.words, bytes));
    OnDevice device = OnDevice::allocate(n);
    for (Timing timing : {BLOCKING, ASYNC}) {
        device.write(0, nullptr);
        OK(upload(weights, device, nullptr, timing));
        REQUIRE(device.holds(7, nullptr));
        EXPECT(download(device, weights, nullptr, timing), WHARF_INVALID_POINTER);
    }
    OK(wharf_unpin(weights.words));
}

// A peer's access takes two GPUs to test. One shows the answers that Wharf decides that access by.
static void only_ordinary_allocations_belong_to_a_context() {
    auto attribute = [](CUpointer_attribute key, const void *address) {
        void *value = nullptr, *place = &value;
        OK(cuPointerGetAttributes(1, &key, &place, CUdeviceptr(address)));
        return value;
    };
    void *pooled, *ordinary = OnDevice::allocate(1).words, *mapped = reinterpret_cast<void *>(map_pieces(1).start);
    OK(cudaMallocAsync(&pooled, 1, nullptr));
    for (void *address : {ordinary, pooled, mapped}) {
        EXPECT(attribute(CU_POINTER_ATTRIBUTE_CONTEXT, address) != nullptr, address == ordinary);
        EXPECT(attribute(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address) != nullptr, address == pooled);
    }
    CUmemLocation here = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAccess_flags of_pool;
    unsigned long long of_mapping;
    OK(cuMemPoolGetAccess(&of_pool, CUmemoryPool(attribute(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, pooled)), &here));
    OK(cuMemGetAccess(&of_mapping, &here, CUdeviceptr(mapped) + 100));
    REQUIRE(of_pool == CU_MEM_ACCESS_FLAGS_PROT_READWRITE && of_mapping == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}
