//! An event represents its latest record, both for the host and for any queue.

use std::ptr;
use std::time::{Duration, Instant};

use wharf::{QueueFlags, QueueOptions, Status};

use super::gate::{delay, hold, linger, needs_overtaking, waits_for_queue};
use super::{STAGED, device_memory, enqueue, on_fixtures, queue_with, random_arena};
use crate::Case;
use crate::kit::{Fixture, Kind, Verdict, ensure, ensure_eq, refused};

pub(super) fn cases() -> Vec<Case> {
    on_fixtures![
        large: an_event_is_complete_unless_its_record_is_ahead,
        a_wait_keeps_the_record_that_it_found,
        a_queue_of_any_device_waits_for_an_event,
        elapsed_time_covers_the_work_between_two_events,
        a_lent_event_works_and_is_not_destroyed,
    ]
    .into()
}

fn an_event_is_complete_unless_its_record_is_ahead(fixture: &Fixture) -> Verdict {
    let (queue, event) = (&fixture.queue, fixture.queue.device().event()?);
    hold(fixture, queue, || {
        ensure!(event.poll()?, "an event that was never recorded is not complete");
        event.wait()?;
        queue.wait_for(&event)?;
        queue.record(&event)?;
        ensure!(!event.poll()?, "an event behind a held queue is complete");
        Ok(())
    })?;
    waits_for_queue(fixture, "the wait for a later record", || {
        queue.record(&event)?;
        event.wait()?;
        ensure!(event.poll()?, "an event that was waited for is not complete");
        Ok(())
    })
}

fn a_wait_keeps_the_record_that_it_found(fixture: &Fixture) -> Verdict {
    needs_overtaking()?;
    let (idle, follower) =
        (queue_with(fixture, QueueFlags::empty())?, queue_with(fixture, QueueFlags::empty())?);
    let (event, followed) = (fixture.queue.device().event()?, fixture.queue.device().event()?);
    hold(fixture, &fixture.queue, || {
        fixture.queue.record(&event)?;
        follower.wait_for(&event)?;
        follower.record(&followed)?;
        idle.record(&event)?;
        event.wait()?;
        linger();
        ensure!(
            !followed.poll()?,
            "a later record released a queue that waited for an earlier one"
        );
        Ok(())
    })?;
    Ok(follower.wait()?)
}

fn a_queue_of_any_device_waits_for_an_event(fixture: &Fixture) -> Verdict {
    let (queue, event) = (&fixture.queue, fixture.queue.device().event()?);
    for device in fixture.wharf.devices() {
        let options = QueueOptions::default().with_flags(QueueFlags::OUT_OF_ORDER);
        for follower in [device.queue()?, device.queue_with(&options)?] {
            let (source, noise) = random_arena(fixture, device_memory(fixture), 2)?;
            let (host, target) = (
                fixture.arena(Kind::Pageable, 2)?,
                fixture.arena(Kind::Device(device.index()), 2)?,
            );
            delay(fixture, queue, || {
                enqueue(queue, &source, &host)?;
                queue.record(&event)?;
                follower.wait_for(&event)?;
                enqueue(&follower, &host, &target)
            })?;
            follower.wait()?;
            target.holds("the follower's destination", &noise)?;
            if device != *queue.device() {
                refused(follower.record(&event), Status::InvalidDevice, "own device")?;
            }
        }
    }
    Ok(())
}

fn elapsed_time_covers_the_work_between_two_events(fixture: &Fixture) -> Verdict {
    let (queue, device) = (&fixture.queue, fixture.queue.device());
    let (start, end, untimed) = (device.timed_event()?, device.timed_event()?, device.event()?);
    let (host, target) =
        (fixture.arena(Kind::Pageable, STAGED)?, fixture.arena(device_memory(fixture), STAGED)?);
    let before = Instant::now();
    queue.record(&start)?;
    refused(end.elapsed_since(&start), Status::InvalidValue, "never recorded")?;
    enqueue(queue, &host, &target)?;
    queue.record(&end)?;
    queue.record(&untimed)?;
    let elapsed = end.elapsed_since(&start)?;
    // The factor of 2 allows for two different clocks, and still catches a wrong unit.
    ensure!(
        Duration::ZERO < elapsed && elapsed < 2 * before.elapsed(),
        "the copy took {elapsed:?}"
    );
    ensure_eq!(start.elapsed_since(&end)?, Duration::ZERO);
    refused(untimed.elapsed_since(&start), Status::InvalidValue, "keeps no time")
}

fn a_lent_event_works_and_is_not_destroyed(fixture: &Fixture) -> Verdict {
    let (queue, device) = (&fixture.queue, fixture.queue.device());
    let owner = device.event()?;
    // SAFETY: the owner outlives the lent event.
    let lent = unsafe { device.event_from_raw(owner.raw()) }?;
    hold(fixture, queue, || {
        queue.record(&lent)?;
        ensure_eq!([lent.poll()?, owner.poll()?], [false; 2]);
        Ok(())
    })?;
    fixture.spy.take();
    drop(lent);
    ensure_eq!(fixture.spy.count("destroy_event"), 0);
    owner.wait()?;
    // SAFETY: null is refused.
    refused(unsafe { device.event_from_raw(ptr::null_mut()) }, Status::InvalidHandle, "null")
}
