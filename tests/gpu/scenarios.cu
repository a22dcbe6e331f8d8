// What only a real GPU can show of Wharf, as an application that also uses CUDA itself sees it.
// `scenarios NAME` runs one scenario, and `scenarios GROUP` lists those of a group.

#include <cstring>

#include "costs.cuh"
#include "memory.cuh"
#include "order.cuh"
#include "queues.cuh"

struct Scenario {
    const char *group, *name;
    void (*run)();
};

#define SCENARIO(group, name) {#group, #name, name}

static const Scenario SCENARIOS[] = {
    SCENARIO(checks, eight_gib_arrive),
    SCENARIO(checks, one_buffer_goes_down_and_up_behind_a_kernel),
    SCENARIO(checks, sixteen_queues_are_chained_by_events),
    SCENARIO(checks, the_vendors_waits_complete_a_staged_download),
    SCENARIO(checks, frees_and_device_waits_during_a_transfer_end),
    SCENARIO(checks, a_queue_keeps_order_with_the_null_stream),
    SCENARIO(checks, the_null_queue_keeps_order_with_a_blocking_stream),
    SCENARIO(checks, a_graph_replays_what_it_may_hold_and_survives_what_it_may_not),
    SCENARIO(checks, a_lent_stream_may_go_before_its_queue),
    SCENARIO(checks, a_per_thread_stream_works_on_its_own_thread_only),
    SCENARIO(checks, the_blas_handle_follows_its_queue_and_is_reset_for_the_next),
    SCENARIO(checks, priority_reaches_the_stream),
    SCENARIO(checks, compute_units_confine_the_queues_kernels),
    SCENARIO(checks, the_callers_context_is_left_alone),
    SCENARIO(checks, stream_ordered_memory_is_a_device_side),
    SCENARIO(checks, adjoining_mappings_are_one_allocation),
    SCENARIO(checks, memory_that_the_application_pinned_wholly_or_in_part_is_exact),
    SCENARIO(checks, a_read_only_file_is_pinned_as_a_source_only),
    SCENARIO(checks, only_ordinary_allocations_belong_to_a_context),
    SCENARIO(faults, every_wait_fails_after_a_kernel_faults),
    SCENARIO(costs, time_to_create_a_queue),
    SCENARIO(costs, processor_time_of_waiting_two_seconds),
    SCENARIO(costs, time_of_an_upload_with_a_download),
    SCENARIO(costs, memory_added_by_a_strided_gib),
};

static void run(const Scenario &scenario) {
    OK(cudaSetDevice(0));
    load(write_pattern);
    load(add_to_each);
    load(find_mismatch);
    load(wait_at_gate);
    new_flag();
    int64_t settings[] = {WHARF_SETTING_BACKEND, WHARF_BACKEND_CUDA, 0};
    OK(wharf_init_with(settings, nullptr, nullptr));
    scenario.run();
    // Some scenarios have finalized already.
    int32_t count;
    if (wharf_device_count(&count) != WHARF_NOT_INITIALIZED) OK(wharf_finalize());
}

int main(int argc, char **argv) {
    bool known = false;
    for (const Scenario &scenario : SCENARIOS) {
        bool listed = argc == 2 && !strcmp(argv[1], scenario.group);
        bool named = argc == 2 && !strcmp(argv[1], scenario.name);
        if (listed) puts(scenario.name);
        if (named) run(scenario);
        known |= listed || named;
    }
    if (!known) fputs("usage: scenarios checks | faults | costs | NAME\n", stderr);
    return known ? 0 : 2;
}
