//! Checks that every property of a queue has its effect.

use std::ptr;
use std::sync::mpsc;

use wharf::{Lent, Priority, Queue, QueueFlags, QueueOptions, Status};
use wharf_core::platform::StreamOptions;

use super::gate::{delay, hold, linger, needs_overtaking, waits_for_queue};
use super::{RING, STAGED, device_memory, enqueue, on_fixtures, queue_with, random_arena, send};
use crate::Case;
use crate::kit::{Fixture, KIB, Kind, MODES, Mode, Verdict, ensure, ensure_eq, refused};

pub(super) fn cases() -> Vec<Case> {
    let held = on_fixtures![
        large: a_queue_and_the_null_stream_follow_each_other,
        a_non_blocking_queue_passes_the_null_stream,
        an_out_of_order_queue_overlaps_its_transfers_up_to_a_barrier,
        a_barrier_holds_an_upload_of_what_was_downloaded,
        an_event_holds_an_upload_of_what_another_queue_downloaded,
        a_change_of_order_waits_for_the_queue,
        a_lent_stream_orders_its_queues_with_the_applications_work,
    ];
    let free = on_fixtures![
        small: a_profiling_queue_times_each_transfer,
        queues_of_any_priority_staging_and_compute_units_transfer,
        the_default_queue_can_be_replaced,
        an_observer_hears_of_each_queue_once_at_its_start_and_once_at_its_end,
    ];
    held.into_iter().chain(free).collect()
}

fn a_queue_and_the_null_stream_follow_each_other(fixture: &Fixture) -> Verdict {
    let (own, null) = (&fixture.queue, &fixture.queue.device().default_queue()?);
    for (first, second) in [(own, null), (null, own)] {
        upload_follows_download(fixture, first, second, || Ok(()))?;
    }
    Ok(())
}

fn a_barrier_holds_an_upload_of_what_was_downloaded(fixture: &Fixture) -> Verdict {
    for flags in [QueueFlags::empty(), QueueFlags::NON_BLOCKING] {
        let queue = &queue_with(fixture, flags | QueueFlags::OUT_OF_ORDER)?;
        upload_follows_download(fixture, queue, queue, || queue.barrier())?;
    }
    Ok(())
}

fn an_event_holds_an_upload_of_what_another_queue_downloaded(fixture: &Fixture) -> Verdict {
    let event = fixture.queue.device().event()?;
    for flags in [QueueFlags::empty(), QueueFlags::NON_BLOCKING] {
        let (first, second) = (&queue_with(fixture, flags)?, &queue_with(fixture, flags)?);
        let order = || first.record(&event).and_then(|()| second.wait_for(&event));
        upload_follows_download(fixture, first, second, order)?;
    }
    Ok(())
}

/// Downloads on `first`, which is blocked, and uploads the same bytes on `second`, calling
/// `separate` before each. It uses the sources that Wharf or the driver reads at once if a stream
/// seems idle.
fn upload_follows_download(
    fixture: &Fixture,
    first: &Queue,
    second: &Queue,
    separate: impl Fn() -> wharf::Result<()>,
) -> Verdict {
    for (kind, bytes) in [(Kind::Pageable, 64), (Kind::Pageable, STAGED), (Kind::Pinned, 64)] {
        let (source, noise) = random_arena(fixture, device_memory(fixture), bytes)?;
        let (host, target) =
            (fixture.arena(kind, bytes)?, fixture.arena(device_memory(fixture), bytes)?);
        delay(fixture, first, || {
            separate()?;
            enqueue(first, &source, &host)?;
            separate()?;
            // Let the workers park, since Wharf then checks whether the stream is idle.
            linger();
            enqueue(second, &host, &target)
        })?;
        second.wait()?;
        target.holds("the upload that follows the other stream's download", &noise)?;
    }
    Ok(())
}

fn a_non_blocking_queue_passes_the_null_stream(fixture: &Fixture) -> Verdict {
    needs_overtaking()?;
    let queue = queue_with(fixture, QueueFlags::NON_BLOCKING)?;
    let (source, noise) = random_arena(fixture, Kind::Pinned, 4 * KIB)?;
    let target = fixture.arena(device_memory(fixture), 4 * KIB)?;
    hold(fixture, &queue.device().default_queue()?, || {
        send(&queue, &source, &target, Mode::Blocking)
    })?;
    target.holds("the destination", &noise)
}

fn an_out_of_order_queue_overlaps_its_transfers_up_to_a_barrier(fixture: &Fixture) -> Verdict {
    needs_overtaking()?;
    let (held, queue) = (&fixture.queue, &queue_with(fixture, QueueFlags::OUT_OF_ORDER)?);
    let twos = queue.upload(&[2u32; 256])?;
    let (mut ones, mut early) = (queue.pinned_zeros::<u32>(256)?, queue.pinned_zeros::<u32>(256)?);
    let (mut uploaded, mut last) = (queue.zeros::<u32>(256)?, queue.pinned_zeros::<u32>(256)?);
    let event = queue.device().event()?;
    ones.fill(1);
    wharf::scope(|scope| {
        hold(fixture, held, || {
            let (_, uploaded) = scope.copy(held, &twos, &mut uploaded)?;
            let (upload, _) = scope.copy(queue, &ones, uploaded)?;
            let (_, download) = scope.copy(queue, &twos, &mut early)?;
            ensure_eq!(download.wait()?.as_slice(), Some(&[2; 256][..]));
            queue.record(&event)?;
            queue.barrier()?;
            let (_, behind_barrier) = scope.copy(queue, &twos, &mut last)?;
            linger();
            ensure_eq!(
                [upload.poll()?, event.poll()?, behind_barrier.poll()?, queue.poll()?],
                [false; 4]
            );
            Ok(())
        })
    })?;
    ensure_eq!((queue.download(&uploaded)?, last.to_vec()), (vec![1; 256], vec![2; 256]));
    Ok(())
}

fn a_change_of_order_waits_for_the_queue(fixture: &Fixture) -> Verdict {
    const ORDER: QueueFlags = QueueFlags::OUT_OF_ORDER;
    let queue = &fixture.queue;
    let (none, profiling) = (QueueFlags::empty(), QueueFlags::PROFILING);
    ensure_eq!(hold(fixture, queue, || Ok(queue.switch_flags(profiling, true)?))?, none);
    for (on, before) in [(true, profiling), (false, profiling | ORDER)] {
        waits_for_queue(fixture, "the switch", || {
            ensure_eq!(queue.switch_flags(ORDER, on)?, before);
            Ok(())
        })?;
        ensure_eq!(queue.options()?.flags, before ^ ORDER);
    }
    refused(queue.switch_flags(QueueFlags::NON_BLOCKING, true), Status::InvalidValue, "can change")
}

fn a_lent_stream_orders_its_queues_with_the_applications_work(fixture: &Fixture) -> Verdict {
    let (platform, device) = (fixture.spy.behind(), fixture.queue.device());
    let (source, noise) = random_arena(fixture, Kind::Pageable, STAGED)?;
    let (middle, back) =
        (fixture.arena(device_memory(fixture), STAGED)?, fixture.arena(Kind::Pageable, STAGED)?);
    let stream = platform.create_stream(device.index(), &StreamOptions::default())?;
    let (moved, raw) = (device.queue()?, stream.handle.0);
    // SAFETY: once the stream is destroyed, its queues are only dropped.
    let lent = unsafe { moved.set_raw_stream(raw).and(device.queue_from_raw(Lent::stream(raw))) }?;
    ensure_eq!([lent.raw_stream()?, moved.raw_stream()?], [raw; 2]);
    hold(fixture, &lent, || enqueue(&lent, &source, &middle).and(enqueue(&moved, &middle, &back)))?;
    // SAFETY: the stream is this case's, and its work is done when it is destroyed.
    unsafe { platform.wait_stream(stream) }?;
    back.holds("the download, after the driver's own wait", &noise)?;
    // SAFETY: as above.
    unsafe { platform.destroy_stream(stream) }?;

    fixture.spy.take();
    drop((lent, moved));
    let calls = ["destroy_stream", "record_event"].map(|call| fixture.spy.count(call));
    ensure!(calls == [1, 0], "only the moved queue's own stream should go, but saw {calls:?}");
    Ok(())
}

fn a_profiling_queue_times_each_transfer(fixture: &Fixture) -> Verdict {
    let queue = queue_with(fixture, QueueFlags::PROFILING)?;
    let device = fixture.arena(device_memory(fixture), STAGED)?;
    let (large, small) = (fixture.arena(Kind::Pageable, STAGED)?, fixture.arena(Kind::Pinned, 64)?);
    for timing in MODES {
        send(&queue, &large, &device, timing)?;
        send(&queue, &small, &device, timing)?;
    }
    queue.switch_flags(QueueFlags::PROFILING, false)?;
    enqueue(&queue, &small, &device)?;
    queue.wait()?;

    let timings = std::iter::from_fn(|| queue.next_timing().transpose());
    let timings = timings.collect::<wharf::Result<Vec<_>>>()?;
    ensure_eq!(
        timings.iter().map(|timing| timing.bytes).collect::<Vec<_>>(),
        [STAGED, 64].repeat(2)
    );
    ensure_eq!(timings[0].start_micros, 0.0);
    ensure!(
        timings.is_sorted_by_key(|timing| timing.start_micros),
        "starts out of order: {timings:?}"
    );
    let lasted = |timing: &wharf::Timing| timing.end_micros > timing.start_micros;
    ensure!(timings.iter().step_by(2).all(lasted), "megabytes took no time: {timings:?}");
    Ok(())
}

fn queues_of_any_priority_staging_and_compute_units_transfer(fixture: &Fixture) -> Verdict {
    let (device, plain, noise) =
        (fixture.queue.device(), QueueOptions::default(), fixture.noise(40 * KIB));
    let odd: Vec<_> = noise.iter().copied().step_by(2).collect();
    for options in [
        plain.with_priority(Priority::Medium),
        plain.with_priority(Priority::High),
        plain.with_staging_bytes(4 * KIB),
        // Truncated to 32 bits, this size would be 16.
        plain.with_staging_bytes(usize::try_from((1u64 << 32) + 16).unwrap_or(RING)),
        plain.with_compute_units(1),
    ] {
        let queue = match device.queue_with(&options) {
            Err(no) if no.status() == Status::NotSupported && options.compute_units.is_some() => {
                continue;
            }
            queue => queue?,
        };
        ensure_eq!(queue.options()?, options.with_flags(options.implied_flags()));
        let on_device = queue.upload(&noise)?;
        ensure!(
            queue.download(on_device.view().step(0, 2)?)? == odd,
            "wrong bytes with {options:?}"
        );
    }
    for units in [0, device.properties().multiprocessors + 1] {
        refused(
            device.queue_with(&plain.with_compute_units(units)),
            Status::InvalidValue,
            "compute_units",
        )?;
    }
    refused(device.queue_with(&plain.with_staging_bytes(16)), Status::InvalidValue, "staging")
}

fn the_default_queue_can_be_replaced(fixture: &Fixture) -> Verdict {
    let device = fixture.queue.device();
    let null = device.default_queue()?;
    ensure_eq!(null.raw_stream()?, ptr::null_mut());
    device.set_default_queue(Some(&fixture.queue))?;
    ensure_eq!(device.default_queue()?, fixture.queue);
    device.set_default_queue(None)?;
    ensure_eq!(device.default_queue()?, null);

    let chosen = queue_with(fixture, QueueFlags::DEFAULT)?;
    ensure_eq!(
        [&device.default_queue()?, &queue_with(fixture, QueueFlags::DEFAULT)?],
        [&chosen; 2]
    );
    for other in fixture.wharf.devices().filter(|other| other != device) {
        ensure!(other.default_queue()? != chosen, "two devices have one default queue");
        refused(other.set_default_queue(Some(&chosen)), Status::InvalidDevice, "own device")?;
    }
    drop(chosen);
    ensure_eq!(device.default_queue()?, null);
    Ok(())
}

fn an_observer_hears_of_each_queue_once_at_its_start_and_once_at_its_end(
    fixture: &Fixture,
) -> Verdict {
    let (tell, told) = mpsc::channel();
    fixture
        .wharf
        .observe_queues(move |change| _ = tell.send((change.id, change.device, change.created)))?;
    let queue = queue_with(fixture, QueueFlags::OUT_OF_ORDER)?;
    let (id, device, retained) = (queue.id(), queue.device().index(), queue.clone());
    drop(queue);
    ensure_eq!(told.try_iter().collect::<Vec<_>>(), [(id, device, true)]);
    ensure_eq!(retained.download(&retained.upload(&[7u8])?)?, [7]);
    drop(retained);
    ensure_eq!(told.try_iter().collect::<Vec<_>>(), [(id, device, false)]);
    Ok(())
}
