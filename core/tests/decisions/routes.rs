//! The planner's choices, on both sides of each threshold.

use wharf_core::layout::{Engine, Layout as _, Side, Step, Strided};
use wharf_core::pack::Stores::{Cached, Streaming};
use wharf_core::plan::Mode::{Async, Blocking, Buffered, DeviceOnly};
use wharf_core::plan::Route::{Carried, Host, Kernel, Relay, Small, Staged, Vendor};
use wharf_core::plan::{Plan, Staging, Start, SyncMethod, Tuning};
use wharf_core::platform::Memory::{Managed, Pageable, Pinned, Unknown};
use wharf_core::{Abilities, Overlap};

use crate::trial::{DEVICE, Trial, layout, request};

#[test]
fn within_a_device_the_vendor_takes_one_run_and_wide_ragged_rows() {
    let trial = Trial::new(DEVICE, DEVICE);
    assert_eq!(trial.run(64).route, Vendor);
    assert_eq!(trial.rows(4, 256, [260, 260]).route, Vendor);
    assert_eq!(trial.rows(4, 252, [260, 260]).route, Kernel);
    assert_eq!(trial.rows(4, 256, [264, 264]).route, Kernel);
    assert_eq!(trial.rows(4, 256, [272, 272]).route, Kernel);
    assert_eq!(trial.rows(4, 256, [-260, 260]).route, Kernel);
    assert_eq!(trial.without_kernels().rows(4, 8, [16, 16]).route, Vendor);
}

#[test]
fn an_async_copy_of_managed_memory_takes_a_kernel_where_the_vendors_would_block() {
    let trial = |src, dst| Trial::new(src, dst).with(|it| it.abilities.managed_copies_block = true);
    for other in [Managed, Pinned, Pageable] {
        for (src, dst) in [(Managed, other), (other, Managed)] {
            assert!(trial(src, dst).mode(Async).run(1 << 20).uses_kernels());
            assert!(!trial(src, dst).mode(Async).without_kernels().run(1 << 20).uses_kernels());
            let unpinned = trial(src, dst).with(|it| it.ring_is_pinned = false);
            assert!(!unpinned.mode(Async).run(1 << 20).uses_kernels());
            assert!(!trial(src, dst).run(1 << 20).uses_kernels());
            assert!(!Trial::new(src, dst).mode(Async).run(1 << 20).uses_kernels());
        }
    }
    for (src, dst) in [(Managed, DEVICE), (DEVICE, Managed), (Pinned, DEVICE)] {
        assert_eq!(trial(src, dst).mode(Async).run(1 << 20).route, Vendor);
    }
}

#[test]
fn a_buffered_upload_into_pinned_memory_avoids_the_vendors_blocking_copy() {
    let trial = Trial::new(Pageable, Pinned).mode(Buffered).with(|it| it.has_bounce_buffer = true);
    for plan in [8, 1 << 20].map(|bytes| trial.run(bytes)) {
        assert!(plan.uses_kernels() && !plan.bounces, "{plan:?}");
    }
}

#[test]
fn a_grid_is_sized_for_the_device_or_for_the_link() {
    let engine = |trial: Trial| trial.rows(20, 8, [16, 16]).engine;
    let across = |side| Engine::Kernel { max_blocks: 5, remote: Some(side) };
    assert_eq!(engine(Trial::new(DEVICE, DEVICE)), Engine::Kernel { max_blocks: 12, remote: None });
    assert_eq!(engine(Trial::new(Pinned, DEVICE)), across(Side::Src));
    assert_eq!(engine(Trial::new(DEVICE, Pinned)), across(Side::Dst));
    assert_eq!(engine(Trial::relay()), across(Side::Src));
}

#[test]
fn the_host_leads_unless_the_device_has_no_kernels() {
    let leads = |trial: Trial| [trial.0.lead(), trial.without_kernels().0.lead()];
    assert_eq!(leads(Trial::new(Pageable, DEVICE)), [Side::Src, Side::Dst]);
    assert_eq!(leads(Trial::new(DEVICE, Pageable)), [Side::Dst, Side::Src]);
    assert_eq!(leads(Trial::new(Pageable, Pinned)), [Side::Dst; 2]);
}

#[test]
fn pinned_rows_that_are_wide_or_few_go_to_the_vendor() {
    let trial = Trial::new(Pinned, DEVICE);
    assert_eq!(trial.rows(10, 8, [16, 16]).route, Vendor);
    assert_eq!(trial.rows(11, 8, [16, 16]).route, Kernel);
    assert_eq!(trial.rows(100, 256, [512, 512]).route, Vendor);
    assert_eq!(trial.rows(100, 255, [512, 512]).route, Kernel);
    assert_eq!(trial.rows(10, 256, [512, -512]).route, Kernel);
    // Without kernels, staging is worth it only where it leaves the copy engines fewer rows.
    assert_eq!(trial.without_kernels().rows(11, 8, [16, 16]).route, Vendor);
    assert_eq!(trial.without_kernels().rows(11, 8, [16, 8]).route, Small);
}

#[test]
fn a_kernel_reads_pinned_words_in_place_unless_many_threads_would_be_quicker() {
    let trial = Trial::new(Pinned, DEVICE);
    assert_eq!(trial.workers(2).rows(1000, 4, [8, 4]).route, Kernel);
    assert_eq!(trial.workers(3).rows(1000, 4, [8, 4]).route, Staged);
    assert_eq!(trial.workers(3).mode(Async).rows(1000, 4, [8, 4]).route, Kernel);
    assert_eq!(trial.workers(2).rows(1000, 2, [6, 2]).route, Staged);
    // Each block is then a miss of its own.
    assert_eq!(trial.workers(8).rows(1000, 4, [68, 4]).route, Kernel);
    assert_eq!(trial.workers(8).rows(1000, 4, [64, 4]).route, Staged);
}

#[test]
fn a_kernel_writes_pinned_blocks_in_place_if_they_are_wide_or_few_or_cores_are_scarce() {
    let trial = Trial::new(DEVICE, Pinned);
    assert_eq!(trial.workers(2).rows(1000, 4, [4, 8]).route, Staged);
    assert_eq!(trial.workers(8).rows(1000, 32, [32, 64]).route, Kernel);
    assert_eq!(trial.workers(8).rows(1000, 31, [31, 64]).route, Staged);
    assert_eq!(trial.rows(20, 2, [2, 4]).route, Kernel);
    assert_eq!(trial.rows(21, 2, [2, 4]).route, Small);
    assert_eq!(trial.workers(1).rows(1000, 2, [2, 24]).route, Kernel);
    assert_eq!(trial.workers(1).rows(1000, 2, [2, 22]).route, Staged);
}

#[test]
fn a_capture_keeps_the_processor_out_of_pinned_memory() {
    for trial in [Trial::new(DEVICE, Pinned), Trial::new(Pinned, Pinned)] {
        assert_eq!(trial.mode(DeviceOnly).rows(1000, 2, [4, 4]).route, Kernel);
    }
    assert_eq!(Trial::new(Pinned, Pinned).rows(1000, 2, [4, 4]).route, Host);
}

#[test]
fn the_vendor_stages_a_small_wide_upload_that_blocks() {
    let trial = Trial::new(Pageable, DEVICE);
    assert_eq!([100, 5000, 5001].map(|bytes| trial.run(bytes).route), [Vendor, Vendor, Staged]);
    assert_eq!(trial.rows(4, 256, [512, 256]).route, Vendor);
    assert_eq!(trial.rows(4, 255, [512, 256]).route, Small);
    assert_eq!(trial.rows(4, 256, [512, -256]).route, Small);
    assert_eq!(trial.mode(Async).run(100).route, Small);
    assert_eq!(Trial::new(Unknown, DEVICE).run(100).route, Small);
}

#[test]
fn the_vendor_stages_a_large_wide_aligned_transfer_without_workers() {
    for trial in [Trial::new(DEVICE, Pageable), Trial::new(Pageable, DEVICE)] {
        let trial = trial.workers(0);
        assert_eq!(trial.rows(4096, 256, [256, 264]).route, Vendor);
        assert_eq!(trial.rows(4095, 256, [256, 264]).route, Staged);
        assert_eq!(trial.rows(4096, 256, [256, 260]).route, Staged);
        assert_eq!(trial.rows(8192, 128, [128, 264]).route, Staged);
        assert_eq!(trial.workers(1).rows(4096, 256, [256, 264]).route, Staged);
    }
}

#[test]
fn a_short_source_is_carried_if_it_repeats_or_needs_a_kernel_anyway() {
    let trial = Trial::new(Pageable, DEVICE);
    assert_eq!(trial.rows(64, 8, [8, 16]).route, Carried);
    assert_eq!(trial.rows(65, 8, [8, 16]).route, Small);
    assert_eq!(trial.rows(64, 8, [16, 8]).route, Small);
    assert_eq!(trial.rows(100, 8, [0, 8]).route, Carried);
    assert_eq!(trial.without_kernels().rows(100, 8, [0, 8]).route, Small);
    assert_eq!(trial.mode(Async).rows(64, 8, [8, 16]).route, Small);
    let settled = trial.mode(Async).with(|it| it.owned_source = true);
    assert_eq!(settled.rows(64, 8, [16, 8]).route, Carried);
    assert_eq!(Trial::new(DEVICE, Pageable).rows(64, 8, [16, 8]).route, Small);
}

#[test]
fn a_transfer_is_small_if_it_touches_few_lines_and_fits_the_ring() {
    let trial = Trial::new(DEVICE, Pageable);
    assert_eq!([4095, 4096].map(|bytes| trial.run(bytes).route), [Small, Staged]);
    assert_eq!(trial.rows(64, 1, [1, 64]).route, Staged);
    assert_eq!([100, 99].map(|ring| trial.ring(ring).run(100).route), [Small, Staged]);
}

#[test]
fn the_vendor_moves_a_slot_if_one_of_its_copies_can() {
    let by_kernel = |count, width, pitch| {
        Trial::new(Unknown, DEVICE).mode(Async).rows(count, width, [1024, pitch]).uses_kernels()
    };
    assert!(!by_kernel(1 << 16, 8, 8));
    assert!(!by_kernel(10, 8, 16) && by_kernel(11, 8, 16) && by_kernel(10, 8, -16));
    assert!(!by_kernel(32, 256, 512) && !by_kernel(4096, 256, 512) && by_kernel(4096, 255, 512));
    let relayed = Trial::relay().run(64);
    assert_eq!((relayed.route, relayed.uses_kernels()), (Relay, false));
}

/// The numbers of copies and of launches that move `count` rows of `width` bytes.
fn calls(trial: Trial, count: usize, width: usize, [src, dst]: [isize; 2]) -> (Plan, [usize; 2]) {
    let layout = Strided::new(&request(&layout(width, &[(count, src, dst)])), trial.0.lead());
    let plan = Plan::new(&layout.summary(usize::MAX), &trial.0).unwrap();
    let steps =
        plan.schedule.slots().flat_map(|slot| plan.steps(&layout, Staging::default(), slot));
    let launches: Vec<_> = steps.map(|step| matches!(step, Step::Launch { .. })).collect();
    (plan, [false, true].map(|kind| launches.iter().filter(|&&launch| launch == kind).count()))
}

#[test]
fn slots_for_the_copy_engines_hold_whole_rows() {
    for (trial, pitches) in
        [(Trial::new(Unknown, DEVICE), [1000, 1024]), (Trial::new(DEVICE, Unknown), [1024, 1000])]
    {
        let (plan, calls) = calls(trial, 4000, 1000, pitches);
        assert!(plan.schedule.slots().count() > 4);
        assert_eq!(calls, [plan.schedule.slots().count(), 0]);
    }
}

#[test]
fn a_staged_transfer_launches_once_for_each_lap_of_the_ring() {
    for (trial, pitches) in
        [(Trial::new(Unknown, DEVICE), [8, 16]), (Trial::new(DEVICE, Unknown), [16, 8])]
    {
        for (bounces, mode) in [(false, Blocking), (false, Async), (true, Blocking), (true, Async)]
        {
            let trial = trial.mode(mode).with(|it| it.has_bounce_buffer = bounces);
            for (ring, laps) in [(1 << 20, 1), (300_000, 4)] {
                let (plan, calls) = calls(trial.ring(ring), 1 << 17, 8, pitches);
                let copies = if bounces { plan.schedule.slots().count() } else { 0 };
                assert_eq!((plan.bounces, calls), (bounces, [copies, laps]), "{plan:?}");
                assert!(!bounces || copies > laps, "packing overlaps no copy in {plan:?}");
            }
        }
    }
    let trial = Trial::new(Unknown, DEVICE).with(|it| it.has_bounce_buffer = true);
    assert_eq!([8191, 8192].map(|count| trial.rows(count, 8, [8, 16]).bounces), [false, true]);
    let trial = Trial::new(DEVICE, Unknown).with(|it| it.has_bounce_buffer = true);
    assert_eq!([4095, 4096].map(|count| trial.rows(count, 8, [16, 8]).bounces), [false, true]);
}

#[test]
fn sleeping_workers_are_woken_only_for_a_transfer_that_pays_for_it() {
    for trial in [Trial::new(Pageable, DEVICE), Trial::new(DEVICE, Pageable)] {
        let asleep = trial.with(|it| it.workers_asleep = true);
        assert_eq!([1 << 15, (1 << 15) + 8].map(|bytes| asleep.run(bytes).route), [Vendor, Staged]);
        assert_eq!([(1 << 16) - 8, 1 << 16].map(|bytes| asleep.run(bytes).workers), [0, 3]);
        assert_eq!((trial.run(1 << 15).route, trial.run(1 << 15).workers), (Staged, 3));
        // No caller helps with an async transfer.
        assert_eq!([100, 1 << 15].map(|bytes| asleep.mode(Async).run(bytes).workers), [1, 2]);
        assert_eq!([100, 2048].map(|bytes| trial.mode(Async).run(bytes).workers), [1, 2]);
    }
}

#[test]
fn a_short_async_upload_is_packed_at_once_if_the_stream_is_idle_and_the_workers_are_asleep() {
    let awake = Trial::new(Pageable, DEVICE).mode(Async).with(|it| it.stream_is_idle = true);
    let asleep = awake.with(|it| it.workers_asleep = true);
    for trial in [asleep, asleep.workers(0), asleep.ring(65535)] {
        let Plan { sync, start, waits_at_end, workers, .. } = trial.run(65535);
        assert_eq!(
            (sync, start, waits_at_end, workers),
            (SyncMethod::Events, Start::AtOnce, false, 0)
        );
    }
    assert_eq!(asleep.run(65536).sync, SyncMethod::Flags);
    let download = asleep.with(|it| (it.sides.src, it.sides.dst) = (DEVICE, Pageable));
    for other in [awake, download, asleep.ring(65534), asleep.with(|it| it.stream_is_idle = false)]
    {
        assert_eq!(other.run(65535).sync, SyncMethod::Flags);
    }
}

#[test]
fn a_cold_upload_goes_to_the_vendor_only_if_it_is_very_short_or_would_have_had_workers() {
    let warm = Trial::new(Pageable, DEVICE);
    let cold = warm.with(|it| it.workers_asleep = true);
    let sizes = [1000, 1001, 4095, 4096];
    assert_eq!(sizes.map(|bytes| cold.run(bytes).route), [Vendor, Small, Small, Vendor]);
    assert_eq!(
        sizes.map(|bytes| warm.run(bytes).assumes_warmth(&warm.0)),
        [false, true, true, true]
    );
}

#[test]
fn a_lone_caller_prefetches_the_start_of_a_wide_destination() {
    let trial = Trial::new(DEVICE, Pageable);
    assert_eq!([2000, 4000].map(|bytes| trial.run(bytes).prefetch_bytes), [2000, 3000]);
    assert_eq!([64, 63].map(|width| trial.rows(8, width, [128; 2]).prefetch_bytes), [512, 0]);
    for other in
        [trial.run(5000), trial.mode(Async).run(2000), Trial::new(Unknown, DEVICE).run(2000)]
    {
        assert_eq!(other.prefetch_bytes, 0);
    }
}

#[test]
fn a_device_that_reads_the_hosts_page_tables_gets_the_wide_layouts_of_blocking_calls() {
    for trial in [Trial::new(Pageable, DEVICE), Trial::new(DEVICE, Pageable)] {
        let coherent = trial.with(|it| it.abilities.host_page_tables = true);
        assert_eq!([trial, coherent].map(|it| it.run(1 << 24).route), [Staged, Vendor]);
        assert_eq!(
            [256, 255].map(|width| coherent.rows(999, width, [512; 2]).route),
            [Vendor, Staged]
        );
        assert_eq!(coherent.mode(Async).run(1 << 24).route, Staged);
    }
}

#[test]
fn a_buffered_upload_is_packed_by_its_caller_who_waits_for_nothing() {
    for host in [Pageable, Pinned, Unknown] {
        let plan = Trial::new(host, DEVICE).mode(Buffered).run(5001);
        assert_eq!(
            (plan.route, plan.sync, plan.start),
            (Staged, SyncMethod::Events, Start::AtOnce)
        );
        assert!(!plan.waits_at_end && Trial::new(Unknown, DEVICE).run(5001).waits_at_end);
    }
    // The driver takes a short pageable source at once, and a pinned one only if the stream is idle.
    let short = |host| Trial::new(host, DEVICE).mode(Buffered).run(4000);
    assert_eq!([Pageable, Pinned].map(|host| short(host).route), [Vendor, Small]);
    assert_eq!(short(Pageable).start, Start::AtOnce);
    let pageable_ring =
        Trial::new(Unknown, DEVICE).mode(Buffered).with(|it| it.ring_is_pinned = false);
    assert!(pageable_ring.run(5001).waits_at_end);
}

#[test]
fn a_buffered_upload_blocks_if_the_host_cannot_take_its_source() {
    let mode = |src, overlap| Buffered.between(&Trial::new(src, Pinned).0.sides, || overlap);
    assert_eq!(mode(Pinned, Overlap::None), Buffered);
    assert_eq!([mode(Managed, Overlap::None), mode(Pinned, Overlap::Possible)], [Blocking; 2]);
}

#[test]
fn large_payloads_are_written_around_the_cache() {
    let stores = |src, dst, sizes: [usize; 2]| sizes.map(|n| Trial::new(src, dst).run(n).stores);
    assert_eq!(stores(Unknown, DEVICE, [5999, 6000]), [Cached, Streaming]);
    assert_eq!(stores(DEVICE, Unknown, [7999, 8000]), [Cached, Streaming]);
    assert_eq!(stores(Unknown, Unknown, [7999, 8000]), [Cached, Streaming]);
}

#[test]
fn an_upload_stays_in_the_cache_if_a_kernel_reads_a_small_ring_or_its_source_is_sparse() {
    let stores = |count, pitches| Trial::new(Unknown, DEVICE).rows(count, 8, pitches).stores;
    assert_eq!([2000, 2001].map(|count| stores(count, [8, 16])), [Cached, Streaming]);
    assert_eq!([64, 56].map(|pitch| stores(2000, [pitch, 8])), [Cached, Streaming]);
}

#[test]
fn a_cached_ring_may_have_an_eighth_of_the_cache() {
    assert_eq!(Tuning::DISCRETE.with_cache(800).cached_ring_bytes, 100);
}

#[test]
fn no_threshold_of_a_real_device_is_zero() {
    // A cached ring has no room until the size of the cache is known.
    let thresholds = format!("{:?}", Tuning::DISCRETE.with_cache(1 << 20));
    assert!(!thresholds.contains(": 0"), "{thresholds}");
}

#[test]
fn an_integrated_device_uses_any_pinned_layout_in_place() {
    let mut abilities = Abilities::MINIMAL;
    assert_eq!(Tuning::of(&abilities), &Tuning::DISCRETE);
    abilities.integrated = true;
    let trial = Trial::new(DEVICE, Pinned).with(|it| it.tuning = Tuning::of(&abilities));
    assert_eq!(trial.rows(1 << 20, 1, [1, 2]).route, Kernel);
    // None of the three thresholds holds any layout back.
    let Tuning { in_place_word_bytes, in_place_block_bytes, in_place_blocks, .. } = *trial.0.tuning;
    assert_eq!([in_place_word_bytes, in_place_block_bytes, in_place_blocks], [1, 1, usize::MAX]);
}

#[test]
fn a_plan_prints_its_route_and_its_sizes() {
    assert_eq!(Trial::new(DEVICE, DEVICE).run(8).to_string(), "vendor");
    assert_eq!(Trial::new(DEVICE, Pageable).run(8).to_string(), "small by copy, 1 slot");
    assert_eq!(
        Trial::new(DEVICE, Pageable).rows(512, 8, [16, 8]).to_string(),
        "staged by kernel, 1 slot, 4 pieces of 1 KiB, 3 workers"
    );
}
