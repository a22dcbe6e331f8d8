//! Checks in the trace that each route is really taken, and that the route gives the right bytes.
//!
//! The layouts are far from every threshold, so that tuning does not change their routes. The
//! streaming route, which depends on timing, has cases of its own.

use wharf::Config;
use wharf_core::platform::Heap;

use crate::Case;
use crate::kit::{
    Context, Detail, KIB, Kind, Layout, MIB, MODES, Mode, Op, Setup, Side, Stop, Trial, Verdict,
    ensure, ensure_eq,
};

/// A layout between two kinds of memory, and the expected prefix of its route in the trace.
struct RouteCase {
    name: &'static str,
    route: &'static str,
    kinds: (Kind, Kind),
    elem_bytes: usize,
    axes: &'static [(usize, isize, isize)],
}

/// Each layout takes the same route in the reverse direction.
const ROUTE_CASES: [RouteCase; 13] = {
    use Kind::{Pageable, Pinned};
    const DEVICE: Kind = Kind::DEVICE;
    const fn case(
        name: &'static str,
        route: &'static str,
        kinds: (Kind, Kind),
        axes: &'static [(usize, isize, isize)],
    ) -> RouteCase {
        RouteCase { name, route, kinds, elem_bytes: 8, axes }
    }
    [
        case("a_pinned_run_goes_to_the_vendor", "vendor", (Pinned, DEVICE), &[(MIB / 2, 1, 1)]),
        case(
            "wide_pinned_rows_go_to_the_vendor",
            "vendor",
            (Pinned, DEVICE),
            &[(4096, 1, 1), (100, 4100, 4200)],
        ),
        case(
            "a_run_in_the_device_goes_to_the_vendor",
            "vendor",
            (DEVICE, DEVICE),
            &[(MIB / 2, 1, 1)],
        ),
        case(
            "narrow_rows_in_the_device_take_a_kernel",
            "kernel",
            (DEVICE, DEVICE),
            &[(9999, 2, 3)],
        ),
        case(
            "a_kernel_uses_dense_pinned_memory_in_place",
            "kernel",
            (Pinned, DEVICE),
            &[(99_999, 1, 3)],
        ),
        case("a_few_kilobytes_take_one_slot", "small", (Pageable, DEVICE), &[(600, 2, 3)]),
        case("a_pageable_run_is_staged", "staged by copy", (Pageable, DEVICE), &[(MIB, 1, 1)]),
        case(
            "a_dense_device_side_is_staged_by_copy",
            "staged by copy",
            (Pageable, DEVICE),
            &[(MIB, 2, 1)],
        ),
        case(
            "a_padded_matrix_is_staged_by_copy",
            "staged by copy",
            (Pageable, DEVICE),
            &[(1000, 1, 1), (500, 1100, 1024)],
        ),
        case(
            "a_padded_box_is_staged_by_copy",
            "staged by copy",
            (Pageable, DEVICE),
            &[(100, 1, 1), (70, 100, 104), (70, 7000, 7488)],
        ),
        case(
            "a_narrow_device_side_is_staged_by_kernel",
            "staged by kernel",
            (Pageable, DEVICE),
            &[(MIB / 2, 2, 3)],
        ),
        RouteCase {
            elem_bytes: 1,
            ..case(
                "narrow_pinned_memory_is_staged_across_a_link",
                "staged",
                (Pinned, DEVICE),
                &[(MIB, 3, 1)],
            )
        },
        case("the_processor_copies_within_the_host", "host", (Pageable, Pinned), &[(99_999, 2, 3)]),
    ]
};

pub(crate) fn cases() -> Vec<Case> {
    let routes = ROUTE_CASES
        .map(|case| Case::small(case.name, move |context| there_and_back(context, &case)));
    let others = [
        Case::small("a_launch_carries_a_few_bytes", a_launch_carries_a_few_bytes),
        Case::large("pinned_runs_cross_the_link_at_any_alignment", pinned_runs_at_any_alignment),
        Case::small("a_shift_takes_a_temporary", a_shift_takes_a_temporary),
        Case::small("a_copy_onto_itself_does_nothing", a_copy_onto_itself_does_nothing),
        Case::small("a_periodic_halo_needs_no_temporary", a_periodic_halo_needs_no_temporary),
        Case::large(
            "a_kernel_is_launched_once_for_each_ring",
            a_kernel_is_launched_once_for_each_ring,
        ),
        Case::large("devices_that_are_not_peers_relay", devices_that_are_not_peers_relay),
        Case::large("each_setup_changes_the_way", each_setup_changes_the_way),
    ];
    routes.into_iter().chain(others).collect()
}

/// Fails unless the name of the first route starts with `route`.
fn took(trial: &Trial, routes: &[String], route: &str) -> Verdict {
    let right = routes.first().is_some_and(|first| first.starts_with(route));
    ensure!(right, "{trial} took {routes:?}, not {route:?}");
    Ok(())
}

fn there_and_back(context: &Context, case: &RouteCase) -> Verdict {
    let (fixture, layout) =
        (context.fixture_with(Config::without_streaming)?, Layout::new(case.elem_bytes, case.axes));
    let in_place = case.kinds.0 == Kind::Pinned && fixture.queue.device().properties().integrated;
    let route = if in_place && case.route == "staged" { "kernel" } else { case.route };
    for mode in MODES {
        let there = Trial::new(Op::Copy, mode, layout.clone());
        took(&there, &fixture.verify_between(&there, case.kinds.0, case.kinds.1)?, route)?;
        let back = Trial::new(Op::Copy, mode, layout.reversed());
        took(&back, &fixture.verify_between(&back, case.kinds.1, case.kinds.0)?, route)?;
    }
    Ok(())
}

fn a_launch_carries_a_few_bytes(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    // The vendor's pitched copy would be quicker, but it cannot go backwards.
    let widths = [1, 2, 4, 8, 16];
    let sets =
        widths.map(|width| Trial::new(Op::Set, Mode::Blocking, Layout::new(width, &[(5, 2, -3)])));
    let fills = MODES.map(|mode| Trial::new(Op::Fill, mode, Layout::new(8, &[(9999, 1, 2)])));
    for trial in sets.iter().chain(&fills) {
        took(trial, &fixture.verify_between(trial, Kind::Pageable, Kind::DEVICE)?, "carried")?;
    }
    Ok(())
}

/// The host's rows start at every distance from a chunk, and are transposed on the device.
fn pinned_runs_at_any_alignment(context: &Context) -> Verdict {
    let fixture = context.fixture_with(Config::without_streaming)?;
    for (width, rows) in [(1, 401), (2, 401), (4, 1801), (8, 1801)] {
        let layout = Layout::new(width, &[(301, 1, rows as isize), (rows, 307, 1)]);
        let up = (layout.clone(), Kind::Pinned, Kind::DEVICE);
        for (layout, src, dst) in [up, (layout.reversed(), Kind::DEVICE, Kind::Pinned)] {
            let trial = Trial::new(Op::Copy, Mode::Blocking, layout);
            took(&trial, &fixture.verify_between(&trial, src, dst)?, "kernel")?;
        }
    }
    Ok(())
}

/// The count matters because each launch may have to wait for a busy device.
fn a_kernel_is_launched_once_for_each_ring(context: &Context) -> Verdict {
    let fixture =
        context.fixture_with(|config| config.with_staging_bytes(4 * MIB).without_streaming())?;
    fixture.queue.device().warm_up()?;
    for (payload, laps) in [(MIB / 2, 1), (4 * MIB, 1), (9 * MIB, 3)] {
        let layout = Layout::new(8, &[(payload / 8, 1, 2)]);
        for mode in MODES {
            let up = (layout.clone(), Kind::Pageable, Kind::DEVICE);
            for (layout, src, dst) in [up, (layout.reversed(), Kind::DEVICE, Kind::Pageable)] {
                let routes =
                    fixture.verify_between(&Trial::new(Op::Copy, mode, layout), src, dst)?;
                let launches = fixture.spy.count("launch");
                ensure!(launches == laps, "{payload} bytes took {launches} launches by {routes:?}");
            }
        }
    }
    Ok(())
}

/// Runs a trial within one arena of each kind, in each mode. `judge` gets the trial's routes, and
/// whether the trial allocated device memory.
fn in_one_array(
    context: &Context,
    layout: &Layout,
    (src_at, dst_at): (usize, usize),
    judge: impl Fn(&Trial, &[String], bool) -> Verdict,
) -> Verdict {
    let fixture = context.fixture()?;
    for kind in [Kind::Pageable, Kind::Pinned, Kind::DEVICE] {
        for mode in MODES {
            let trial = Trial { src_at, dst_at, ..Trial::new(Op::Copy, mode, layout.clone()) };
            let arena = fixture.arena(kind, trial.room(Side::Src).max(trial.room(Side::Dst)))?;
            let routes = fixture.verify(&trial, &arena, &arena)?;
            let mut seen = fixture.spy.take().into_iter();
            let allocated =
                seen.any(|seen| matches!(seen.detail, Detail::Allocation(Heap::Device, _)));
            judge(&trial, &routes, allocated)?;
        }
    }
    Ok(())
}

fn a_shift_takes_a_temporary(context: &Context) -> Verdict {
    let layout = Layout::new(8, &[(9999, 2, 2)]);
    in_one_array(context, &layout, (0, 16), |trial, routes, _| took(trial, routes, "temporary"))
}

fn a_copy_onto_itself_does_nothing(context: &Context) -> Verdict {
    in_one_array(context, &Layout::new(8, &[(9999, 2, 2)]), (8, 8), |_, routes, _| {
        ensure_eq!(routes, ["nothing"]);
        Ok(())
    })
}

/// The last two inner layers of a cube go to its first two ghost layers, along each axis.
fn a_periodic_halo_needs_no_temporary(context: &Context) -> Verdict {
    const SIDE: usize = 20;
    let strides = [1, SIDE, SIDE * SIDE];
    for normal in strides {
        let axis =
            |stride| (if stride == normal { 2 } else { SIDE }, stride as isize, stride as isize);
        let (face, inner) = (Layout::new(8, &strides.map(axis)), 8 * normal * (SIDE - 4));
        in_one_array(context, &face, (inner, 0), |trial, routes, allocated| {
            let direct = routes.len() == 1 && routes[0] != "temporary" && !allocated;
            ensure!(direct, "{trial} took {routes:?}, and allocated: {allocated}");
            Ok(())
        })?;
    }
    Ok(())
}

fn devices_that_are_not_peers_relay(context: &Context) -> Verdict {
    let fixture = context.fixture_of(3)?;
    if fixture.spy.behind().enable_peer_access(0, 2)?
        || fixture.spy.behind().enable_peer_access(2, 0)?
    {
        return Err(Stop::Skip("needs two devices that are not peers".into()));
    }
    for mode in MODES {
        for axes in [(MIB, 1, 1), (99_999, 2, -3)] {
            let trial = Trial::new(Op::Copy, mode, Layout::new(8, &[axes]));
            took(
                &trial,
                &fixture.verify_between(&trial, Kind::Device(0), Kind::Device(2))?,
                "relay",
            )?;
            took(
                &trial,
                &fixture.verify_between(&trial, Kind::Device(2), Kind::Device(0))?,
                "relay",
            )?;
        }
    }
    Ok(())
}

/// If a setup changed nothing, its random cases would only repeat those of the default setup.
fn each_setup_changes_the_way(context: &Context) -> Verdict {
    let layout = Layout::new(8, &[(64 * KIB, 2, 3)]);
    for setup in Setup::ALL {
        let (fixture, trial) =
            (setup.fixture(context)?, Trial::new(Op::Set, Mode::Async, layout.clone()));
        let routes = fixture.verify_between(&trial, Kind::Pageable, Kind::DEVICE)?;
        took(&trial, &routes, "staged")?;
        let has = |part| setup.name.contains(part);
        let (launches, waits) =
            (fixture.spy.count("launch"), fixture.spy.count("stream_wait_value"));
        let pinned = setup.pin_limit > 0;
        let flags = fixture.spy.behind().abilities(0)?.flags
            && wharf::raw::settings(&fixture.wharf).threads > 0;

        let how = format_args!("{}: {routes:?}, {launches} launches, {waits} waits", setup.name);
        ensure!((launches > 0) == (pinned && !has("without_kernels")), "{how}");
        ensure!((waits > 0) == (pinned && flags && !has("without_flags")), "{how}");
        ensure!(!has("tiny_ring") || launches + fixture.spy.count("copy") > 100, "{how}");
    }
    Ok(())
}
