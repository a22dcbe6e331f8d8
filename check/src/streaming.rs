//! The streaming route, and the ways in which it gives up.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use wharf::Lent;
use wharf_core::plan::{StreamingTuning, Tuning};

use crate::Case;
use crate::kit::{
    Context, DriverObject, Effect, Fixture, KIB, Kind, Layout, Mode, Op, Setup, Side, Stop, Trial,
    Verdict, ensure, ensure_eq,
};
use crate::order::gate;

/// Limits that no machine reaches, so that a launch is never stopped.
const PATIENT: StreamingTuning = StreamingTuning {
    start_timeout: Duration::from_secs(60),
    least_polls: 50_000_000,
    ..Setup::tiny_tuning().streaming
};

pub(crate) fn cases() -> Vec<Case> {
    vec![
        Case::large("one_launch_moves_words_of_any_size", one_launch_moves_words_of_any_size),
        Case::small("a_stalled_host_stops_the_kernel", a_stalled_host_stops_the_kernel),
        Case::large("a_late_kernel_is_left_behind", a_late_kernel_is_left_behind).alone(),
    ]
}

/// A warm runtime with a ring of 4 KiB, if its device can stream. `observer` sees its driver calls
/// from the warm-up on.
fn fixture(
    context: &Context,
    streaming: StreamingTuning,
    observer: impl Fn(Effect) + Send + Sync + 'static,
) -> Verdict<Fixture> {
    let tuning = Tuning { streaming, ..Setup::tiny_tuning() };
    let fixture = context.fixture_with(|config| {
        (Setup::TINY.change)(config).with_wait(wharf::Wait::Spin).tuning(tuning)
    })?;
    if !fixture.spy.behind().abilities(0)?.streaming {
        return Err(Stop::Skip("needs a discrete CUDA device".into()));
    }
    fixture.spy.observe(move |effect, _| observer(effect));
    fixture.queue.device().warm_up()?;
    Ok(fixture)
}

/// The first word of each route.
fn names(routes: &[String]) -> Vec<&str> {
    routes.iter().filter_map(|route| route.split([' ', ',']).next()).collect()
}

/// An upload and the download that reverses it.
fn both_ways(layout: &Layout) -> [(Trial, Kind, Kind); 2] {
    [
        (Trial::new(Op::Set, Mode::Blocking, layout.clone()), Kind::Pageable, Kind::DEVICE),
        (Trial::new(Op::Get, Mode::Blocking, layout.reversed()), Kind::DEVICE, Kind::Pageable),
    ]
}

fn one_launch_moves_words_of_any_size(context: &Context) -> Verdict {
    gate::needs_async_launches()?;
    let fixture = fixture(context, PATIENT, drop)?;
    let shapes: [&[_]; 4] = [
        &[(9001, 2, 1)],
        &[(301, 1, 41), (37, 310, 1)],
        &[(3, 2, -1), (1999, 7, 4)],
        &[(5, 1, 2000), (30, 5, -2), (31, 160, 64)],
    ];
    for (width, axes) in [1, 2, 4, 8, 16].into_iter().flat_map(|n| shapes.map(|axes| (n, axes))) {
        for (trial, src, dst) in both_ways(&Layout::new(width, axes)) {
            let routes = fixture.verify_between(&trial, src, dst)?;
            let launches = fixture.spy.count("launch");
            ensure!(
                names(&routes) == ["streaming"] && launches == 1,
                "{trial} took {launches} launches by {routes:?}"
            );
        }
    }
    Ok(())
}

/// The caller sleeps after its launch, as a stopped process would.
fn a_stalled_host_stops_the_kernel(context: &Context) -> Verdict {
    let impatient = StreamingTuning { least_polls: 1, poll_bytes: usize::MAX, ..PATIENT };
    for (trial, src, dst) in both_ways(&Layout::new(4, &[(64 * KIB, 1, 2)])) {
        let stalled = AtomicBool::new(false);
        let fixture = fixture(context, impatient, move |effect| {
            if matches!(effect, Effect::Enqueued(_)) && !stalled.swap(true, Relaxed) {
                thread::sleep(Duration::from_millis(50));
            }
        })?;
        let src = fixture.arena(src, trial.room(Side::Src))?;
        let (dst, began) = (fixture.arena(dst, trial.room(Side::Dst))?, Instant::now());
        ensure_eq!(names(&fixture.verify(&trial, &src, &dst)?), ["streaming", "staged"]);
        // The route now rests for 5 s or more.
        let routes = fixture.verify(&trial, &src, &dst)?;
        ensure!(
            names(&routes) == ["staged"] || began.elapsed().as_secs() >= 5,
            "then took {routes:?}"
        );
    }
    Ok(())
}

/// A gate on the streaming kernel's own stream stands for a device with no free multiprocessor.
fn a_late_kernel_is_left_behind(context: &Context) -> Verdict {
    gate::needs_async_launches().and_then(|()| gate::needs_overtaking())?;
    // The device's side is dense, so that the staged route needs no kernel.
    let hasty = StreamingTuning { start_timeout: Duration::from_micros(100), ..PATIENT };
    for (trial, src, dst) in both_ways(&Layout::new(8, &[(4 * KIB, 2, 1)])) {
        let (created, streams) = mpsc::channel();
        let fixture = fixture(context, hasty, move |effect| {
            if let Effect::Created(DriverObject("stream", handle)) = effect {
                let _ = created.send(handle);
            }
        })?;
        let handle = streams.try_recv().expect("a warm-up creates the streaming kernel's stream");
        let lent = Lent::stream(ptr::with_exposed_provenance_mut(handle));
        // SAFETY: the runtime keeps that stream until it ends, and the queue keeps the runtime.
        let own = unsafe { fixture.queue.device().queue_from_raw(lent) }?;
        let src = fixture.arena(src, trial.room(Side::Src))?;
        let dst = fixture.arena(dst, trial.room(Side::Dst))?;

        let noise = gate::hold(&fixture, &own, || {
            ensure_eq!(names(&fixture.verify(&trial, &src, &dst)?), ["streaming", "staged"]);
            // The route's rest is soon over, but its kernel has still not run.
            thread::sleep(Duration::from_millis(200));
            ensure_eq!(names(&fixture.verify(&trial, &src, &dst)?), ["staged"]);
            fixture.scramble(&dst)
        })?;
        own.wait()?;
        dst.holds("the destination, after the late kernel,", &noise)?;
    }
    Ok(())
}
