//! When a transfer is streamed, and with what sizes.

use wharf_core::layout::{Engine, Layout as _, Side, Strided};
use wharf_core::plan::{Mode, Plan, Route, Situation, Start, SyncMethod};
use wharf_core::platform::Memory::{self, Pageable, Pinned};

use crate::trial::{DEVICE, TUNING, Trial, layout, request};

const LARGE: usize = 1 << 18;

fn streaming(src: Memory, dst: Memory) -> Trial {
    Trial::new(src, dst).with(|it| (it.can_stream, it.abilities.multiprocessors) = (true, 9))
}

fn streams(plan: Plan) -> bool {
    plan.route == Route::Streaming
}

#[test]
fn an_upload_is_streamed_sooner_if_its_workers_are_awake() {
    let (warm, sizes) = (streaming(Pageable, DEVICE), [9999, 10_000, LARGE - 1, LARGE]);
    assert_eq!(sizes.map(|bytes| streams(warm.run(bytes))), [false, true, true, true]);
    let cold = warm.with(|it| it.workers_asleep = true);
    assert_eq!(sizes.map(|bytes| streams(cold.run(bytes))), [false, false, false, true]);
    assert_eq!([0, 1].map(|more| streams(warm.run((1 << 26) + more))), [true, false]);
}

#[test]
fn an_upload_that_needs_no_kernel_is_streamed_only_if_it_takes_long_to_pack() {
    let mut tuning = TUNING;
    tuning.streaming.least_copied_bytes = 40_000;
    let mut up = streaming(Pageable, DEVICE);
    up.0.tuning = Box::leak(Box::new(tuning));
    assert_eq!([39_999, 40_000].map(|bytes| streams(up.run(bytes))), [false, true]);
    let pitches = [[16, 8], [32, 8], [8, 16]];
    assert_eq!(pitches.map(|pitches| streams(up.rows(2000, 8, pitches))), [false, true, true]);
}

#[test]
fn a_download_gives_each_block_several_pieces() {
    let down = streaming(DEVICE, Pageable);
    let piece_bytes = |trial: Trial, width: usize| {
        trial
            .rows(LARGE / width, width, [2 * width as isize, width as isize])
            .schedule
            .piece_bytes()
    };
    assert_eq!(piece_bytes(down, 8), 4096);
    assert_eq!(piece_bytes(down.with(|it| it.abilities.multiprocessors = 4), 8), 8192);
}

#[test]
fn a_large_download_is_streamed_unless_it_is_wide_on_both_sides() {
    let down = streaming(DEVICE, Pageable);
    assert_eq!([0, 1].map(|less| streams(down.rows(LARGE / 8 - less, 8, [16, 8]))), [true, false]);
    let by_host_width =
        [255, 256].map(|width| streams(down.rows(4096, width, [width as isize, 300])));
    assert_eq!(by_host_width, [true, false]);
}

#[test]
fn a_download_with_gaps_is_streamed_by_the_cache_lines_that_it_touches() {
    let down = streaming(DEVICE, Pageable);
    assert_eq!([31, 32].map(|pitch| streams(down.rows(LARGE / 32, 8, [8, pitch]))), [false, true]);
}

#[test]
fn only_a_blocking_call_with_every_resource_is_streamed() {
    let lacks: [fn(&mut Situation<'static>); 8] = [
        |it| it.can_stream = false,
        |it| it.mode = Mode::Async,
        |it| it.mode = Mode::Buffered,
        |it| it.abilities.kernels = false,
        |it| it.ring_is_pinned = false,
        |it| it.ring_bytes = 63,
        |it| it.workers = 0,
        |it| it.dst_is_untouched = true,
    ];
    let up = streaming(Pageable, DEVICE);
    assert_eq!(lacks.map(|lack| streams(up.with(lack).run(LARGE))), [false; 8]);
    assert!(streams(up.ring(64).run(LARGE)));
}

#[test]
fn pieces_slots_blocks_and_polls_follow_the_payload() {
    let sizes = |plan: Plan| {
        let Engine::Kernel { max_blocks, .. } = plan.engine else { panic!("{plan} has no kernel") };
        (plan.schedule.piece_bytes(), plan.schedule.window(), max_blocks)
    };
    let up = streaming(Pageable, DEVICE).workers(2);
    assert_eq!(sizes(up.run(10_000)), (1024, 10, 6));
    assert_eq!(sizes(up.run(LARGE + 1)), (8192, 6, 7));
    assert_eq!(sizes(up.rows(LARGE / 8, 8, [64, 8])), (1024, 63, 6));
    assert_eq!(sizes(streaming(DEVICE, Pageable).rows(1 << 21, 8, [16, 8])), (8192, 512, 6));

    assert_eq!(sizes(up.with(|it| it.abilities.multiprocessors = 5).run(10_000)).2, 5);

    let plan = up.run(100_001);
    assert_eq!((plan.start, plan.sync), (Start::AfterWait, SyncMethod::Board { polls: 200 }));
    assert_eq!(up.run(10_001).ring_bytes(), Some(10_016));
    assert_eq!(up.run(10_000).to_string(), "streaming, 10 pieces of 1 KiB, 2 workers");
}

#[test]
fn many_cores_outrun_the_packets_of_pinned_blocks() {
    let down = streaming(DEVICE, Pinned);
    let route = |trial: Trial, width: usize| trial.rows(LARGE / 4, width, [300, 257]).route;
    assert_eq!([65, 200].map(|width| route(down, width)), [Route::Streaming; 2]);
    assert_eq!(route(down.workers(2), 200), Route::Kernel);
    assert_eq!(down.rows(LARGE, 32, [64, 40]).route, Route::Streaming);
    assert_eq!(down.rows(LARGE / 32 - 1, 32, [64, 40]).route, Route::Kernel);
}

#[test]
fn pinned_blocks_that_each_miss_the_cache_are_read_in_place_but_not_written_there() {
    let (up, down) = (streaming(Pinned, DEVICE), streaming(DEVICE, Pinned));
    let route = |trial: Trial, count, width| trial.rows(count, width, [257, 257]).route;
    assert_eq!([8192, 8193].map(|count| route(up, count, 64)), [Route::Streaming, Route::Kernel]);
    assert_eq!(
        [48, 65].map(|width| route(up, LARGE / 4, width)),
        [Route::Kernel, Route::Streaming]
    );
    assert_eq!([48, 64].map(|width| route(down, LARGE / 4, width)), [Route::Streaming; 2]);
}

#[test]
fn only_a_large_dense_pageable_destination_is_worth_populating() {
    let asks = |trial: Trial, count: usize, pitch: isize| {
        let shape = Strided::new(&request(&layout(8, &[(count, 16, pitch)])), Side::Dst);
        let summary = shape.summary(usize::MAX);
        Plan::new(&summary, &trial.0).unwrap().assumes_touched_pages(&summary, &trial.0)
    };
    let down = Trial::new(DEVICE, Pageable);
    assert_eq!([asks(down, LARGE, 8), asks(down, LARGE - 1, 8)], [true, false]);
    assert!(!asks(down, LARGE, 16) && !asks(down.workers(0), LARGE, 8));
    assert!(!asks(Trial::new(Pageable, Pinned), LARGE, 8));
}
