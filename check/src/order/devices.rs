//! Device properties, the current device, copies between devices, and the runtime's report and log.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;

use wharf::{Device, LogLevel, Status, Wharf};

use super::gate::{delay, waits_for_queue};
use super::{RING, STAGED, device_memory, enqueue, on_fixtures, random_arena};
use crate::Case;
use crate::kit::{
    self, Context, Fixture, KIB, Kind, Layout, MODES, Mode, Op, Stop, Trial, Verdict, ensure,
    ensure_eq, refused,
};

pub(super) fn cases() -> Vec<Case> {
    let held = on_fixtures![large: timers_wait_for_what_they_name];
    let free = on_fixtures![
        small: devices_describe_themselves_and_are_in_the_report,
        only_make_current_changes_a_threads_device,
        after_a_warm_up_nothing_is_pinned_or_loaded,
    ];
    let own = [
        Case::large(
            "copies_between_devices_keep_their_order_on_any_devices_queue",
            between_devices,
        ),
        Case::small("the_log_gets_whole_lines_one_at_a_time_from_many_threads", whole_lines),
    ];
    held.into_iter().chain(free).chain(own).collect()
}

fn timers_wait_for_what_they_name(fixture: &Fixture) -> Verdict {
    let queue = &fixture.queue;
    for whole_device in [false, true] {
        waits_for_queue(fixture, "the timer", || {
            let before = wharf::micros();
            let read = if whole_device { queue.device().micros() } else { queue.micros() }?;
            ensure!((before..=wharf::micros()).contains(&read), "the timers have different clocks");
            Ok(())
        })?;
    }
    Ok(())
}

fn devices_describe_themselves_and_are_in_the_report(fixture: &Fixture) -> Verdict {
    let (count, report) = (fixture.wharf.device_count(), fixture.wharf.report());
    ensure_eq!(
        fixture.wharf.devices().map(|device| device.index()).collect::<Vec<_>>(),
        Vec::from_iter(0..count)
    );
    ensure_eq!(
        (report.backend, report.threads, report.staging_bytes),
        (fixture.wharf.backend(), 2, RING)
    );
    let text = report.to_string();
    for part in [wharf::VERSION, "Back end: ", "Workers: 2", "Date: 2"] {
        ensure!(text.contains(part), "the report lacks {part:?}: {text}");
    }
    for device in fixture.wharf.devices() {
        let (it, index) = (device.properties(), device.index());
        let plausible = !it.name().is_empty()
            && !it.architecture().is_empty()
            && it.capability_number() == it.capability.0 * 100 + it.capability.1 * 10
            && [it.clock_khz, it.multiprocessors, it.threads_per_block, it.shared_bytes_per_block]
                .iter()
                .all(|&figure| figure > 0)
            && it.threads_per_block <= it.threads_per_multiprocessor
            && [
                it.shared_bytes_per_block,
                it.shared_bytes_per_block_opt_in,
                it.shared_bytes_per_multiprocessor,
            ]
            .is_sorted();
        ensure!(plausible, "device {index} is {it:?}");
        ensure!(
            text.contains(&format!("Device {index}: {}", it.name())),
            "device {index} is not in {text}"
        );
    }
    let (device, _used) = (fixture.queue.device(), fixture.queue.zeros::<u8>(KIB)?);
    let usage = device.memory_usage()?;
    ensure!(usage.free_bytes < usage.total_bytes, "with a buffer in use, memory is {usage:?}");
    ensure!(usage.free_bytes < device.properties().memory_bytes, "more is free than there is");
    refused(fixture.wharf.device(count), Status::InvalidDevice, "numbered from 0")
}

fn only_make_current_changes_a_threads_device(fixture: &Fixture) -> Verdict {
    let (wharf, last) = (&fixture.wharf, fixture.queue.device());
    let use_every_device = |chosen: Option<&Device>| {
        chosen.map(Device::make_current).transpose()?;
        for device in wharf.devices() {
            device.queue()?.upload(&[1u8])?;
        }
        refused(wharf.device(99), Status::InvalidDevice, "99")?;
        ensure_eq!(wharf.current_device()?.index(), chosen.map_or(0, Device::index));
        Ok(())
    };
    [Some(last), None].into_iter().try_for_each(|chosen| {
        thread::scope(|threads| {
            kit::spawn(threads, || use_every_device(chosen))?.join().expect("it does not panic")
        })
    })
}

fn after_a_warm_up_nothing_is_pinned_or_loaded(fixture: &Fixture) -> Verdict {
    let trial = Trial::new(Op::Set, Mode::Async, Layout::new(8, &[(STAGED / 8, 2, 3)]));
    fixture.verify_between(&trial, Kind::Pageable, device_memory(fixture))?;
    ensure_eq!(["allocate", "load", "function"].map(|call| fixture.spy.count(call)), [0; 3]);
    Ok(())
}

/// On the host back end, devices 0 and 1 are peers, and device 2 has no peer.
fn between_devices(context: &Context) -> Verdict {
    let mut fixture =
        context.fixture_with(|config| config.with_host_devices(3).with_staging_bytes(RING))?;
    let count = fixture.wharf.device_count().min(3);
    if count < 2 {
        return Err(Stop::Skip("needs 2 devices, and the machine has 1".into()));
    }
    for (on, from, to) in (0..count).flat_map(|on| [(on, 0, 1), (on, count - 1, 0)]) {
        fixture.queue = fixture.wharf.device(on)?.queue()?;
        let (from, to, peers) = (Kind::Device(from), Kind::Device(to), (from, to));
        let reaches = |a, b| fixture.spy.behind().enable_peer_access(a, b);
        let direct = reaches(peers.0, peers.1)? || reaches(peers.1, peers.0)?;
        for (mode, step) in MODES.into_iter().flat_map(|mode| [(mode, 1), (mode, 2)]) {
            let trial = Trial::new(Op::Copy, mode, Layout::new(8, &[(STAGED / 8, step, 1)]));
            let routes = fixture.verify_between(&trial, from, to)?;
            ensure!(
                routes.len() == 1 && routes[0].starts_with("relay") != direct,
                "{from:?} to {to:?} went by {routes:?}"
            );
        }

        let (source, noise) = random_arena(&fixture, Kind::Pageable, STAGED)?;
        let arena = |kind| fixture.arena(kind, STAGED);
        let chain = [source, arena(from)?, arena(to)?, arena(Kind::Pageable)?];
        delay(&fixture, &fixture.queue, || {
            chain.windows(2).try_for_each(|pair| enqueue(&fixture.queue, &pair[0], &pair[1]))
        })?;
        fixture.queue.wait()?;
        chain[3].holds(&format!("the chain through {from:?} and {to:?} on device {on}"), &noise)?;
    }
    Ok(())
}

fn whole_lines(context: &Context) -> Verdict {
    const THREADS: usize = 4;
    const ROUNDS: usize = 8;
    let (busy, (tell, told)) = (AtomicBool::new(false), mpsc::channel());
    let config = context.config().with_log(LogLevel::Trace).with_log_sink(move |_, line| {
        let alone = !busy.swap(true, SeqCst);
        thread::yield_now();
        busy.store(false, SeqCst);
        _ = tell.send((alone, line.to_owned()));
    });
    let queue = Wharf::private(&config)?.device(0)?.queue()?;
    let buffer = queue.upload(&[7u32; 3])?;
    told.try_iter().for_each(drop);
    thread::scope(|threads| {
        let work = || (0..ROUNDS).try_for_each(|_| queue.get(&buffer, &mut [0; 3]));
        [(); THREADS]
            .map(|()| kit::spawn(threads, work))
            .into_iter()
            .try_for_each(|thread| -> Verdict { Ok(thread?.join().expect("no thread panics")?) })
    })?;
    let lines: Vec<_> = told.try_iter().collect();
    ensure_eq!(lines.len(), THREADS * ROUNDS);
    for (alone, line) in lines {
        ensure!(alone, "the sink got two lines at once");
        let whole = line.starts_with("get ") && line.matches(": route ").count() == 1;
        ensure!(whole && !line.contains('\n'), "a line of the trace is {line:?}");
    }
    Ok(())
}
