// Errors, threads, contexts, and the ends of each.
#pragma once

#include <sys/wait.h>

#include <filesystem>

#include "arguments.cuh"

static void errors_before_a_call() {
    OnHost pageable = OnHost::pageable(MEGA), pinned = OnHost::pinned(MEGA);
    OnDevice device = OnDevice::allocate(MEGA, 2);
    auto try_calls = [&] {
        for (OnHost host : {pageable, pinned})
            for (int form = 0; form <= (GET | ASYNC); form++) {
                int status = call(form, host, device);
                printf("form %d: status %d, last error %d\n", form, status, cudaPeekAtLastError());
            }
    };
    EXPECT(cudaSetDevice(-1), cudaErrorInvalidDevice);
    try_calls();
    EXPECT(cudaGetLastError(), cudaErrorInvalidDevice);

    // The kernel faults while the first of these calls waits for it, and the error is sticky.
    delay(nullptr, 50);
    OnDevice{nullptr, MEGA, 1}.write(0, nullptr);
    printf("%d\n", call(GET, pageable, device));
    try_calls();
    printf("%d\n", cudaDeviceSynchronize());
}

static void eight_threads_at_once() {
    std::vector<std::thread> threads;
    for (Word t = 0; t < 8; t++) {
        OnHost host = t % 2 ? OnHost::pinned(MEGA) : OnHost::pageable(MEGA);
        OnDevice device = OnDevice::allocate(MEGA, 2);
        threads.emplace_back([=] {
            // The thread has no context yet.
            OK(call(SET, host, device));
            for (Word seed = 100 * t; seed < 100 * t + 10; seed++) {
                // A new stream may get the handle of one that was destroyed with work on it.
                cudaStream_t stream = new_stream(0);
                int form = seed % 2 ? ASYNC : 0;
                host.write(seed);
                OK(call(SET | form, host, device, stream));
                device.add(7, stream);
                OK(call(GET | form, host, device, stream));
                OK(cudaStreamDestroy(stream));
                OK(cudaStreamSynchronize(nullptr));
                REQUIRE(host.holds(seed + 7));
            }
        });
    }
    for (auto &thread : threads) thread.join();
}

static long count_threads() {
    std::filesystem::directory_iterator tasks("/proc/self/task");
    return std::distance(begin(tasks), end(tasks));
}

static void resets_between_calls() {
    long threads = 0;
    for (int round = 0; round < 3; round++) {
        // Other allocations take the addresses of those that the last reset freed.
        std::vector<Array> bystanders = {{DEVICE, 1}, {DEVICE, 1}, {PINNED, 32 * MEGA}};
        for (const Array &array : bystanders) array.fill(round);
        for (Kind host : {PAGEABLE, PINNED}) observe_both_ways(NARROW, host, DEVICE, new_stream(0));
        for (const Array &array : bystanders) printf("%zx\n", array.hash());
        if (round == 1) threads = count_threads();
        if (round == 2) REQUIRE(count_threads() <= threads);

        OnHost host = OnHost::pageable(MEGA);
        OnDevice device = OnDevice::allocate(MEGA, 2);
        OK(call(GET | ASYNC, OnHost::pinned(MEGA), device));
        OK(cudaDeviceReset());
        printf("with freed memory: %d\n", call(SET, host, device));
    }
}

static CUcontext create_own_context() {
    CUcontext own;
#if CUDA_VERSION >= 13000
    OK(cuCtxCreate(&own, nullptr, 0, 0));
#else
    OK(cuCtxCreate(&own, 0, 0));
#endif
    return own;
}

static void a_context_of_the_programs_own() {
    auto report_primary = [] {
        unsigned flags;
        int active;
        OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
        printf("primary context active: %d\n", active);
    };
    OK(cuInit(0));
    CUcontext own = create_own_context(), current;
    cudaStream_t foreign = new_stream(0);
    observe_both_ways(NARROW, PAGEABLE, DEVICE, foreign);
    report_primary();
    Array foreign_memory(DEVICE, NARROW.span(2));
    OK(cuCtxPopCurrent(&current));

    OK(cudaSetDevice(0));
    Array host(PAGEABLE, NARROW.span(1)), device(DEVICE, NARROW.span(2));
    observe(VECTOR | GET, NARROW, host, device);
    observe(VECTOR | GET | ASYNC, NARROW, host, device, foreign);
    observe(VECTOR | GET, NARROW, host, foreign_memory);
    OK(cuCtxPushCurrent(own));
    observe(VECTOR | GET, NARROW, host, device);
    OK(cuCtxGetCurrent(&current));
    REQUIRE(current == own);
}

static void a_fork_and_an_exit_with_no_clean_up() {
    static OnHost host = OnHost::pageable(MEGA);
    static OnDevice device = OnDevice::allocate(MEGA, 2);
    OK(call(SET, host, device));
    fflush(stdout);
    if (fork() == 0) _exit(call(SET, host, device));
    int status;
    wait(&status);
    printf("the child ended with %#x\n", status);

    atexit([] { printf("at exit: %d\n", call(GET, host, device)); });
    OnHost pinned = OnHost::pinned(MEGA);
    delay(nullptr, 50);
    OK(call(GET | ASYNC, pinned, device));
}
