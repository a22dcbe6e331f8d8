// A program that knows CUDA and cuBLAS, and not Wharf. Each scenario prints what it sees, which must
// be the same with Wharf as without. `compare NAME` runs one. `compare list` lists them, each with
// whether Wharf is to do any of its calls, and whether by the drop-in or by `wharf run`.
// `compare times_dropin` and `compare times_run` print microseconds for some calls.

#include <chrono>

#include "copies.cuh"
#include "order.cuh"

struct Scenario {
    const char *name, *by, *way;
    void (*run)();
};

#define SCENARIO(by, name) {#name, #by, "dropin", name}
#define COPIES(by, name) {#name, #by, "run", name}

static const Scenario SCENARIOS[] = {
    SCENARIO(wharf, sizes_past_32_bits),
    SCENARIO(wharf, every_combination_of_bad_arguments),
    SCENARIO(wharf, every_call_on_every_layout),
    SCENARIO(wharf, each_allocator_gives_a_device_side),
    SCENARIO(vendor, memory_that_is_pinned_in_part),
    SCENARIO(vendor, memory_of_the_wrong_kind),
    SCENARIO(wharf, order_among_kernels_on_each_stream),
    SCENARIO(wharf, which_blocking_uploads_wait),
    SCENARIO(wharf, which_async_uploads_wait),
    SCENARIO(wharf, which_other_calls_wait),
    SCENARIO(wharf, which_first_calls_wait),
    SCENARIO(wharf, calls_during_a_capture),
    SCENARIO(wharf, errors_before_a_call),
    SCENARIO(wharf, eight_threads_at_once),
    SCENARIO(wharf, resets_between_calls),
    SCENARIO(wharf, a_context_of_the_programs_own),
    SCENARIO(wharf, a_fork_and_an_exit_with_no_clean_up),
    COPIES(wharf, every_copy_on_every_layout),
    COPIES(vendor, copies_with_bad_arguments),
    COPIES(vendor, copies_of_unusual_memory),
    COPIES(wharf, copies_among_kernels),
    COPIES(wharf, which_contiguous_copies_wait),
    COPIES(wharf, which_pitched_copies_wait),
    COPIES(wharf, which_narrow_copies_wait),
    COPIES(wharf, no_copy_waits_for_a_kernel_that_fills_the_device),
    COPIES(wharf, copies_during_a_capture),
    COPIES(wharf, copies_on_eight_threads),
    COPIES(wharf, copies_around_resets_forks_and_errors),
    COPIES(wharf, copies_in_each_kind_of_context),
};

// Prints the median time of a call and a wait for the device, and the least speed-up that will do.
template <class Call> static void time_calls(const char *name, int repeats, double target, Call call) {
    for (int direction : {SET, GET}) {
        std::vector<double> micros;
        for (int i = 0; i <= repeats; i++) {
            auto start = std::chrono::steady_clock::now();
            OK(call(direction));
            OK(cudaStreamSynchronize(nullptr));
            micros.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
        }
        double first = micros[0];
        std::sort(micros.begin() + 1, micros.end());
        printf("%s_%s %g %.2f %.0f\n", direction == GET ? "get" : "set", name, target, micros[1 + repeats / 2], first);
    }
}

static void time_both_ways(const char *name, int form, Layout layout, Kind kind, int repeats, double target) {
    Array host(kind, layout.span(layout.host_ld)), device(DEVICE, layout.span(layout.device_ld));
    memset(host.start, 1, host.bytes);
    time_calls(name, repeats, target, [&](int direction) { return call(form | direction, layout, host.start, device.start); });
}

static void time_copies(const char *name, Copy shape, Kind kind, int repeats) {
    Arrays arrays(shape, kind);
    memset(arrays.host.start, 1, arrays.host.bytes);
    time_calls(name, repeats, 0, arrays.copy);
}

static void times_run() {
    time_copies("copy_64_MiB", contiguous(64 * MEGA), PAGEABLE, 15);
    time_copies("copy_1_MiB", contiguous(MEGA), PAGEABLE, 201);
    time_copies("copy_2d_submatrix", {2, 32768, 4096, 1, {40000}, {32768}}, PAGEABLE, 9);
    time_copies("copy_2d_host_inc_2", {2, 8, MEGA, 1, {16}, {8}}, PAGEABLE, 9);
    time_copies("copy_2d_device_inc_2", {2, 8, MEGA, 1, {8}, {16}}, PAGEABLE, 9);
    time_copies("copy_3d_box", {3, 2048, 256, 128, {2080, 260}, {2048, 256}}, PAGEABLE, 9);
    time_copies("copy_pinned_1_MiB", contiguous(MEGA), PINNED, 2001);
    time_copies("copy_800_bytes", contiguous(800), PAGEABLE, 5001);
}

static void times_dropin() {
    constexpr int64_t N = 8 * MEGA;
    time_both_ways("submatrix", 0, {4096, 4096, 8, 5000, 4096}, PAGEABLE, 9, 2.5);
    time_both_ways("vector_host_inc_2", VECTOR, {1, N, 8, 2, 1}, PAGEABLE, 5, 8);
    time_both_ways("vector_device_inc_2", VECTOR, {1, N, 8, 1, 2}, PAGEABLE, 5, 8);
    time_both_ways("async_submatrix", ASYNC, {4096, 4096, 8, 5000, 4096}, PAGEABLE, 5, 0);
    time_both_ways("async_pinned_device_inc_2", VECTOR | ASYNC, {1, N, 8, 1, 2}, PINNED, 5, 0);
    time_both_ways("dense_256_KiB", VECTOR, {1, 32768, 8, 1, 1}, PAGEABLE, 501, 0);
    time_both_ways("pinned_dense_256_KiB", VECTOR, {1, 32768, 8, 1, 1}, PINNED, 2001, 0);
    time_both_ways("dense_800_bytes", VECTOR, {1, 100, 8, 1, 1}, PAGEABLE, 2001, 0);
}

static void run(const Scenario &scenario) {
    if (scenario.run != a_context_of_the_programs_own && scenario.run != copies_in_each_kind_of_context) {
        load(write_pattern);
        load(add_to_each);
        load(find_mismatch);
        load(wait_at_gate);
        new_flag();
    }
    scenario.run();
}

int main(int argc, char **argv) {
    std::string wanted = argc == 2 ? argv[1] : "";
    bool known = wanted == "list" || wanted == "times_dropin" || wanted == "times_run";
    if (wanted == "times_dropin") times_dropin();
    if (wanted == "times_run") times_run();
    for (const Scenario &scenario : SCENARIOS) {
        if (wanted == "list") printf("%s %s %s\n", scenario.name, scenario.by, scenario.way);
        if (wanted == scenario.name) run(scenario), known = true;
    }
    if (!known) fputs("usage: compare list | times_dropin | times_run | NAME\n", stderr);
    return known ? 0 : 2;
}
