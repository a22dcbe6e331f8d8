// The 1-D, 2-D and 3-D copies of the runtime and of the driver, which `wharf run` reaches.
#pragma once

#include "lifetime.cuh"

struct Side {
    size_t pitch, rows, x, y, z;
    char *start;
};

// A sum of GET, ASYNC and these names a call. With UNSTATED, the driver finds the direction out.
enum { UNSTATED = 4, DRIVER = 8, COPY_FORMS = 16 };

struct Copy {
    int rank;
    size_t width, height, depth;
    Side host, device;

    size_t span(Side side) const {
        return ((side.z + depth - 1) * side.rows + side.y + height - 1) * side.pitch + side.x + width;
    }

    Copy between(void *on_host, void *on_device) const {
        Copy copy = *this;
        copy.host.start = static_cast<char *>(on_host);
        copy.device.start = static_cast<char *>(on_device);
        return copy;
    }

    int operator()(int form, cudaStream_t stream = nullptr) const {
        Side src = form & GET ? device : host, dst = form & GET ? host : device;
        return form & DRIVER ? by_driver(form, src, dst, stream) : by_runtime(form, src, dst, stream);
    }

#define EITHER(name, ...) (form & ASYNC ? name##Async(__VA_ARGS__, stream) : name(__VA_ARGS__))

    int by_runtime(int form, Side src, Side dst, cudaStream_t stream) const {
        auto kind = form & UNSTATED ? cudaMemcpyDefault : form & GET ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice;
        if (rank == 1) return EITHER(cudaMemcpy, dst.start, src.start, width, kind);
        if (rank == 2) return EITHER(cudaMemcpy2D, dst.start, dst.pitch, src.start, src.pitch, width, height, kind);
        cudaMemcpy3DParms volume = {nullptr, {src.x, src.y, src.z}, {src.start, src.pitch, width, src.rows},
                                    nullptr, {dst.x, dst.y, dst.z}, {dst.start, dst.pitch, width, dst.rows},
                                    {width, height, depth}, kind};
        return EITHER(cudaMemcpy3D, &volume);
    }

    int by_driver(int form, Side src, Side dst, cudaStream_t stream) const {
        auto from = CUdeviceptr(src.start), to = CUdeviceptr(dst.start);
        auto described = [&](auto copy) {
            auto type = [&](bool on_host) {
                return form & UNSTATED ? CU_MEMORYTYPE_UNIFIED : on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
            };
            copy.srcMemoryType = type(!(form & GET)), copy.srcHost = src.start, copy.srcDevice = from;
            copy.dstMemoryType = type(form & GET), copy.dstHost = dst.start, copy.dstDevice = to;
            copy.srcXInBytes = src.x, copy.srcY = src.y, copy.srcPitch = src.pitch;
            copy.dstXInBytes = dst.x, copy.dstY = dst.y, copy.dstPitch = dst.pitch;
            copy.WidthInBytes = width, copy.Height = height;
            return copy;
        };
        auto plane = described(CUDA_MEMCPY2D{});
        auto volume = described(CUDA_MEMCPY3D{});
        volume.srcZ = src.z, volume.srcHeight = src.rows, volume.dstZ = dst.z, volume.dstHeight = dst.rows;
        volume.Depth = depth;
        if (rank == 3) return EITHER(cuMemcpy3D, &volume);
        if (rank == 2) return EITHER(cuMemcpy2D, &plane);
        if (form & UNSTATED) return EITHER(cuMemcpy, to, from, width);
        return form & GET ? EITHER(cuMemcpyDtoH, dst.start, from, width) : EITHER(cuMemcpyHtoD, to, src.start, width);
    }

#undef EITHER
};

constexpr Copy contiguous(size_t bytes) { return {1, bytes, 1, 1, {}, {}}; }

constexpr Copy RUN = contiguous(600001), TILE = {2, 1000, 600, 1, {1100, 0, 3, 2}, {1024, 0, 8, 1}},
               COLUMN = {2, 4, 30000, 1, {12}, {4}}, SCATTER = {2, 8, 20000, 1, {8}, {24}},
               BOX = {3, 300, 40, 50, {310, 45, 1, 2, 3}, {320, 50, 16, 5, 7}},
               FACE = {3, 8, 200, 100, {64, 210, 56}, {8, 200}};

// The arrays of a copy, each of just the size that it needs.
struct Arrays {
    Array host, device;
    Copy copy;

    Arrays(Copy shape, Kind host_kind = PAGEABLE, Kind device_kind = DEVICE)
        : host(host_kind, shape.span(shape.host)), device(device_kind, shape.span(shape.device)),
          copy(shape.between(host.start, device.start)) {}

    // Makes one call while the arrays have known contents, and prints all that came of it.
    void observe(int form, Copy call, cudaStream_t stream = nullptr, const char *note = "") const {
        host.fill(0x01010101);
        device.fill(0x80808080);
        int status = call(form, stream), last_error = cudaGetLastError();
        printf("rank %d, width %zu, form %d, %s and %s %s: status %d, last error %d, bytes %zx and %zx\n", call.rank,
               call.width, form, KINDS[host.kind], KINDS[device.kind], note, status, last_error, host.hash(), device.hash());
    }

    void observe_forms(cudaStream_t stream = nullptr, int forms = COPY_FORMS) const {
        for (int form = 0; form < forms; form++) observe(form, copy, stream);
    }
};

static void every_copy_on_every_layout() {
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    for (Copy shape : {RUN, TILE, COLUMN, SCATTER, BOX, FACE})
        for (Kind host : {PAGEABLE, PINNED}) Arrays(shape, host).observe_forms(shape.rank == 2 ? stream : nullptr);
    for (Kind device : {POOLED, MAPPED}) Arrays(contiguous(5 * MEGA), PAGEABLE, device).observe_forms(stream, 4);
}

static void copies_with_bad_arguments() {
    for (Copy shape : {RUN, TILE, BOX}) {
        Arrays arrays(shape);
        for (int form = 0; form < COPY_FORMS; form++) {
            if (form & UNSTATED) continue;
            Copy copy;
#define WITH(change) copy = arrays.copy, change, arrays.observe(form, copy, nullptr, #change)
            WITH(copy.width = 0);
            WITH(copy.host.start = nullptr);
            WITH(copy.device.start = nullptr);
            WITH(copy.device.start += 4096);
            if (shape.rank == 1) continue;
            WITH(copy.host.pitch = copy.width - 1);
            WITH(copy.device.pitch = copy.width - 1);
            WITH(copy.device.pitch = size_t(1) << 31);
            // The runtime's 2-D copies take no origin.
            if (shape.rank == 2 && !(form & DRIVER)) continue;
            WITH(copy.host.x = copy.host.pitch - copy.width + 1);
            WITH(copy.device.y += 50);
            if (shape.rank == 2) continue;
            WITH(copy.host.rows = copy.height - 1);
            WITH(copy.device.rows = 0);
            WITH(copy.device.z++);
#undef WITH
        }
    }
}

static void copies_of_unusual_memory() {
    for (Copy shape : {RUN, COLUMN}) {
        for (Kind host : {MANAGED, DEVICE, HEAD_PINNED, TAIL_PINNED}) Arrays(shape, host).observe_forms(nullptr, DRIVER);
        for (Kind device : {MANAGED, PINNED, PAGEABLE}) Arrays(shape, PAGEABLE, device).observe_forms(nullptr, DRIVER);
        // Swapped sides are unusual only if the call states a direction.
        Arrays(shape, DEVICE, PAGEABLE).observe_forms(nullptr, UNSTATED);
    }
}

static void copies_among_kernels() {
    cudaStream_t blocking = new_stream(0), apart = new_stream(cudaStreamNonBlocking);
    struct { int form; cudaStream_t kernels, copies; } pairs[] = {
        {0, nullptr, nullptr}, {0, cudaStreamLegacy, nullptr}, {0, cudaStreamPerThread, nullptr},
        {ASYNC, nullptr, nullptr}, {ASYNC, cudaStreamLegacy, blocking}, {ASYNC, blocking, cudaStreamLegacy},
        {ASYNC, blocking, blocking}, {ASYNC, apart, apart}, {ASYNC, cudaStreamPerThread, cudaStreamPerThread},
    };
    Word seed = 0;
    for (size_t n : {MEGA / 4, 2 * MEGA}) {
        OnHost host = OnHost::pageable(n, 1);
        OnDevice device = OnDevice::allocate(n);
        Copy copy = contiguous(n * sizeof(Word)).between(host.words, device.words);
        for (auto [form, kernels, copies] : pairs) {
            snprintf(which_case, sizeof which_case, "n %zu, seed %u", n, seed);
            delay(kernels, 5);
            device.write(seed += 10, kernels);
            OK(copy(GET | form, copies));
            REQUIRE(host.holds(seed));

            delay(kernels, 5);
            device.write(0, kernels);
            OK(copy(SET | form, copies));
            host.write(1);
            device.add(1, kernels);
            REQUIRE(device.holds(seed + 1, kernels));
        }
    }
    puts("in order");
}

// Prints whether each call waits for a kernel on its own stream, on the legacy one and on others.
static void report_waits(Copy shape, Kind host = PAGEABLE) {
    static cudaStream_t stream = new_stream(0), apart = new_stream(cudaStreamNonBlocking);
    Arrays arrays(shape, host);
    for (int form = 0; form <= (GET | ASYNC); form++) {
        OK(arrays.copy(form, stream));
        printf("rank %d, %zu bytes, %s, form %d:", shape.rank, shape.width * shape.height * shape.depth, KINDS[host], form);
        for (cudaStream_t held : {stream, cudaStreamLegacy, apart}) {
            OK(cudaDeviceSynchronize());
            Gate gate(held, 150);
            OK(arrays.copy(form, stream));
            printf(*gate.passed ? " waits" : " returns");
            *gate.opened = 1;
        }
        puts("");
    }
}

static void which_contiguous_copies_wait() {
    for (size_t bytes : {RUN.width, 4 * MEGA}) report_waits(contiguous(bytes));
}

static void which_pitched_copies_wait() {
    for (Copy shape : {Copy{2, 4096, 1024, 1, {5000}, {4608}}, Copy{3, 512, 128, 64, {600, 130}, {512, 128}}})
        report_waits(shape);
}

static void which_narrow_copies_wait() {
    for (Kind host : {PAGEABLE, PINNED}) report_waits(COLUMN, host);
}

// Meanwhile Wharf starts its workers, and pins rings of every size.
static void no_copy_waits_for_a_kernel_that_fills_the_device() {
    Arrays large(contiguous(64 * MEGA)), narrow(SCATTER), face(FACE);
    int multiprocessors, threads;
    OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    OK(cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
    volatile int *opened = new_flag(), *passed = new_flag();
    cudaStream_t apart = new_stream(cudaStreamNonBlocking);
    wait_at_gate<<<multiprocessors * (threads / 512), 512, 0, apart>>>(opened, passed, 10000000000);
    for (int form : {SET, GET, SET, GET, SET, GET})
        for (const Arrays &arrays : {large, narrow, face}) OK(arrays.copy(form));
    puts(*passed ? "waits" : "returns");
    *opened = 1;
}

static void copies_during_a_capture() {
    for (const Arrays &arrays : {Arrays(RUN), Arrays(COLUMN, PINNED)})
        for (auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed})
            for (unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking})
                for (int form = 0; form <= (GET | ASYNC); form++)
                    for (bool elsewhere : {false, true}) {
                        cudaStream_t captured = new_stream(flags), other = new_stream(cudaStreamNonBlocking);
                        arrays.host.fill(1);
                        arrays.device.fill(2);
                        OK(cudaStreamBeginCapture(captured, mode));
                        int status = arrays.copy(form, elsewhere ? other : captured);
                        cudaGraph_t graph;
                        int ended = cudaStreamEndCapture(captured, &graph), last_error = cudaGetLastError();
                        size_t nodes = 0;
                        if (ended == 0) OK(cudaGraphGetNodes(graph, nullptr, &nodes));
                        printf("%s, mode %d, flags %u, form %d, elsewhere %d: status %d, end %d, last error %d, nodes %zu, "
                               "bytes %zx and %zx\n", KINDS[arrays.host.kind], mode, flags, form, elsewhere, status, ended,
                               last_error, nodes, arrays.host.hash(), arrays.device.hash());
                    }
}

static void copies_on_eight_threads() {
    std::vector<std::thread> threads;
    for (Word t = 0; t < 8; t++) {
        OnHost host = OnHost::pageable(2 * MEGA, 1);
        OnDevice device = OnDevice::allocate(host.n);
        Copy copy = contiguous(host.n * sizeof(Word)).between(host.words, device.words);
        threads.emplace_back([=] {
            for (Word seed = 100 * t; seed < 100 * t + 9; seed++) {
                cudaStream_t stream = seed % 3 == 0 ? nullptr : seed % 3 == 1 ? cudaStreamPerThread : new_stream(0);
                int form = stream ? ASYNC : 0;
                host.write(seed);
                OK(copy(SET | form, stream));
                device.add(7, stream);
                OK(copy(GET | form, stream));
                REQUIRE(host.holds(seed + 7));
                if (seed % 3 == 2) OK(cudaStreamDestroy(stream));
            }
        });
    }
    for (auto &thread : threads) thread.join();
    puts("right");
}

static void copies_around_resets_forks_and_errors() {
    for (int round = 0; round < 2; round++) {
        Arrays arrays(TILE);
        arrays.observe_forms(new_stream(0), 4);
        OK(cudaDeviceReset());
        printf("with freed memory: %d\n", arrays.copy(SET));
    }
    static Arrays arrays(RUN);
    OK(arrays.copy(SET));
    printf("last error %d\n", cudaGetLastError());
    fflush(stdout);
    if (fork() == 0) _exit(arrays.copy(SET));
    int status;
    wait(&status);
    printf("the child ended with %#x\n", status);

    // The kernel faults, and the error is sticky.
    write_pattern<<<1, 1>>>(nullptr, 1, 1, 0);
    for (int form : {GET, SET}) printf("after a fault: %d\n", arrays.copy(form));
    printf("last error %d\n", cudaGetLastError());
    atexit([] { printf("at exit: %d\n", arrays.copy(GET)); });
}

// This uses no runtime, which would keep the primary context alive.
static void copies_in_each_kind_of_context() {
    std::vector<char> sent(RUN.width, 5), received(RUN.width);
    auto round_trip = [&] {
        CUdeviceptr device;
        OK(cuMemAlloc(&device, sent.size()));
        sent[0]++;
        OK(cuMemcpyHtoD(device, sent.data(), sent.size()));
        OK(cuMemcpyDtoH(received.data(), device, sent.size()));
        REQUIRE(received == sent);
    };
    CUcontext context;
    OK(cuInit(0));
    for (int round = 0; round < 2; round++) {
        unsigned flags;
        int active;
        OK(cuDevicePrimaryCtxRetain(&context, 0));
        OK(cuCtxSetCurrent(context));
        round_trip();
        OK(cuDevicePrimaryCtxRelease(0));
        OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
        printf("primary context active: %d\n", active);
    }
    create_own_context();
    round_trip();
}
