//! Async transfers run when their queue reaches them, with every sync method.

use std::thread;

use wharf::{Config, QueueFlags, ViewMut};

use super::gate::{Gate, delay, hold, hold_by, linger, needs_overtaking};
use super::{
    Change, STAGED, device_memory, enqueue, on_fixtures, queue_with, random_arena, send,
    with_fixtures,
};
use crate::Case;
use crate::kit::{self, Fixture, KIB, Kind, Mode, Stop, Verdict, ensure, same_bytes};

type Body = fn(&Fixture) -> Verdict;

pub(super) fn cases() -> Vec<Case> {
    let sync_methods: [(_, Change); 3] = [
        ("by_flags", |config| config),
        ("by_callbacks", Config::without_flags),
        ("without_workers", |config| config.with_threads(0)),
    ];
    let bodies: [(_, Body); 4] = [
        ("async_calls_return_and_touch_nothing_while_the_queue_is_held", nothing_early),
        ("each_transfer_sees_what_the_one_before_it_wrote", chain_on_one_queue),
        ("sixteen_queues_keep_the_order_of_their_events", chain_of_queues),
        ("many_threads_share_one_queue", many_threads),
    ];
    let each_sync_method = |(name, body)| {
        sync_methods.map(|(sync_method, change)| {
            Case::large(format!("{name}_{sync_method}"), move |context| {
                with_fixtures(context, change, body)
            })
        })
    };
    let others = on_fixtures![large: a_host_function_on_another_stream_holds_no_transfer_up];
    bodies.into_iter().flat_map(each_sync_method).chain(others).collect()
}

fn a_host_function_on_another_stream_holds_no_transfer_up(fixture: &Fixture) -> Verdict {
    needs_overtaking()?;
    let (queue, other) = (&fixture.queue, queue_with(fixture, QueueFlags::NON_BLOCKING)?);
    let (source, noise) = random_arena(fixture, Kind::Pageable, STAGED)?;
    let (device, back) =
        (fixture.arena(device_memory(fixture), STAGED)?, fixture.arena(Kind::Pageable, STAGED)?);
    enqueue(queue, &back, &device).and_then(|()| Ok(queue.wait()?))?;
    if fixture.spy.count("stream_wait_value") <= 1 {
        return Err(Stop::Skip("needs a driver with stream waits".into()));
    }
    hold_by(Gate::Callback, fixture, &other, || {
        linger();
        enqueue(queue, &source, &device)?;
        enqueue(queue, &device, &back)?;
        Ok(queue.wait()?)
    })?;
    back.holds("the round trip", &noise)
}

fn nothing_early(fixture: &Fixture) -> Verdict {
    let queue = &fixture.queue;
    for kind in [Kind::Pageable, Kind::Pinned] {
        for bytes in [8, 4 * KIB, STAGED] {
            let (source, _) = random_arena(fixture, kind, bytes)?;
            let (device, _) = random_arena(fixture, device_memory(fixture), bytes)?;
            let (back, untouched) = random_arena(fixture, kind, bytes)?;
            let (filled, unfilled) = random_arena(fixture, kind, bytes)?;
            let latest = hold(fixture, queue, || {
                enqueue(queue, &source, &device)?;
                enqueue(queue, &device, &back)?;
                // SAFETY: the view is the whole arena, which waits before it is freed.
                unsafe {
                    queue.fill_async(ViewMut::from_raw_parts(filled.at(0), &[bytes], &[1])?, 7)
                }?;
                linger();
                ensure!(!queue.poll()?, "a held queue polls as done");
                back.holds("a held download's destination", &untouched)?;
                filled.holds("a held fill's destination", &unfilled)?;
                fixture.scramble(&source)
            })?;
            queue.wait()?;
            ensure!(queue.poll()?, "a queue that was waited for polls as busy");
            back.holds(&format!("{back:?}, whose source changed while held"), &latest)?;
            filled.holds("the fill's destination", &vec![7; bytes])?;
        }
    }
    Ok(())
}

/// Enqueues device to host, host to host, host to device, and a second download into the first host
/// buffer, all before any has run. A blocking call comes last.
fn chain_on_one_queue(fixture: &Fixture) -> Verdict {
    let queue = &fixture.queue;
    for bytes in [100, STAGED] {
        let (first, early) = random_arena(fixture, device_memory(fixture), bytes)?;
        let (second, late) = random_arena(fixture, device_memory(fixture), bytes)?;
        let host = || fixture.arena(Kind::Pageable, bytes);
        let (shared, copy, last, target) =
            (host()?, host()?, host()?, fixture.arena(device_memory(fixture), bytes)?);
        hold(fixture, queue, || {
            [(&first, &shared), (&shared, &copy), (&copy, &target), (&second, &shared)]
                .into_iter()
                .try_for_each(|(src, dst)| enqueue(queue, src, dst))
        })?;
        send(queue, &shared, &last, Mode::Blocking)?;
        target.holds("the upload of the first download", &early)?;
        last.holds("the blocking copy of the second download", &late)?;
    }
    Ok(())
}

/// The queues alternately upload and download the bytes, each waiting for the previous one's event.
fn chain_of_queues(fixture: &Fixture) -> Verdict {
    let (source, noise) = random_arena(fixture, Kind::Pageable, STAGED)?;
    let mut links = Vec::new();
    for kind in [device_memory(fixture), Kind::Pageable].repeat(8) {
        let queue = queue_with(fixture, QueueFlags::empty())?;
        links.push((queue, fixture.queue.device().event()?, fixture.arena(kind, STAGED)?));
    }
    delay(fixture, &links[0].0, || {
        let mut earlier = (None, &source);
        for (queue, event, arena) in &links {
            earlier.0.map(|event| queue.wait_for(event)).transpose()?;
            enqueue(queue, earlier.1, arena)?;
            queue.record(event)?;
            earlier = (Some(event), arena);
        }
        Ok(())
    })?;
    let (_, end, last) = &links[15];
    end.wait()?;
    last.holds("the end of the chain", &noise)
}

fn many_threads(fixture: &Fixture) -> Verdict {
    let queue = &fixture.queue;
    let work = |noise: Vec<u8>| {
        let (mut device, mut back) = (queue.zeros::<u8>(noise.len())?, vec![0; noise.len()]);
        for round in 0..4 {
            back.fill(0);
            if round % 2 == 0 {
                wharf::scope(|scope| {
                    let (_, device) = scope.copy(queue, &noise, &mut device)?;
                    scope.copy(queue, device, &mut back).map(drop)
                })?;
            } else {
                queue.copy(&noise, &mut device)?;
                queue.copy(&device, &mut back)?;
            }
            same_bytes(format_args!("round {round} of {} bytes", noise.len()), &back, &noise)?;
            queue.fill(&mut device, 0)?;
        }
        Ok(())
    };
    thread::scope(|threads| {
        let sizes = [1, 100, 5 * KIB, 70 * KIB, 300 * KIB, STAGED, STAGED, STAGED];
        let running = sizes
            .map(|bytes| fixture.noise(bytes))
            .map(|noise| kit::spawn(threads, move || work(noise)));
        running
            .into_iter()
            .try_for_each(|thread| -> Verdict { thread?.join().expect("no thread panics") })
    })
}
