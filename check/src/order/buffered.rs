//! A buffered upload reads its source during the call, and writes its destination in stream order.

use wharf::{Queue, ViewMut};

use super::gate::{hold, waits_for_queue};
use super::{RING, STAGED, device_memory, enqueue, on_fixtures, random_arena};
use crate::Case;
use crate::kit::{Arena, Fixture, KIB, Kind, Layout, Mode, Op, Side, Trial, Verdict, same_bytes};

pub(super) fn cases() -> Vec<Case> {
    Vec::from(on_fixtures![large:
        a_buffered_upload_takes_its_source_while_the_queue_is_held,
        a_buffered_upload_waits_only_once_the_staging_is_full,
        buffered_uploads_follow_each_other_round_the_ring,
    ])
}

fn upload(queue: &Queue, trial: &Trial, src: &Arena, dst: &Arena) -> Verdict {
    // SAFETY: the arenas hold the request's elements, and wait for the transfer before they are
    // freed.
    Ok(unsafe { Op::Set.call(queue, &trial.request(src, dst)?, Mode::Buffered) }?)
}

/// Enqueues a fill before the upload, and a copy of the destination after it.
fn a_buffered_upload_takes_its_source_while_the_queue_is_held(fixture: &Fixture) -> Verdict {
    let queue = &fixture.queue;
    let runs = [8, 4 * KIB, 64 * KIB, 64 * KIB + 1, RING].map(|bytes| Layout::new(bytes, &[]));
    let rows = [(8, (5, 2, -3)), (8, (9999, 2, 3)), (1000, (300, 2, 3)), (8, (RING / 8, 1, 2))];
    for layout in runs.into_iter().chain(rows.map(|(width, axis)| Layout::new(width, &[axis]))) {
        let kinds = [
            (Kind::Pageable, device_memory(fixture)),
            (Kind::Pinned, device_memory(fixture)),
            (Kind::Pageable, Kind::Pinned),
        ];
        for (kind, dst_kind) in kinds {
            let trial = Trial::new(Op::Set, Mode::Buffered, layout.clone());
            let (bytes, (source, sent)) =
                (trial.room(Side::Dst), random_arena(fixture, kind, trial.room(Side::Src))?);
            let (device, later) =
                (fixture.arena(dst_kind, bytes)?, fixture.arena(device_memory(fixture), bytes)?);
            hold(fixture, queue, || {
                // SAFETY: the view is the whole arena, which waits before it is freed.
                unsafe {
                    queue.fill_async(ViewMut::from_raw_parts(device.at(0), &[bytes], &[1])?, 7)
                }?;
                upload(queue, &trial, &source, &device)?;
                fixture.scramble(&source)?;
                enqueue(queue, &device, &later)
            })?;
            queue.wait()?;
            let mut expected = vec![7; bytes];
            trial.apply(&sent, &mut expected);
            later.holds(&format!("the copy of {trial} from {source:?}"), &expected)?;
        }
    }
    Ok(())
}

fn a_buffered_upload_waits_only_once_the_staging_is_full(fixture: &Fixture) -> Verdict {
    let (queue, noise) = (&fixture.queue, fixture.noise(STAGED));
    let mut device = queue.zeros::<u8>(STAGED)?;
    let mut send = |count: usize, bytes: usize| -> Verdict {
        for _ in 0..count {
            // SAFETY: nothing else uses the buffer before the last wait, and its drop waits too.
            unsafe {
                queue.set_buffered(&noise[..bytes], ViewMut::vector(&mut device, bytes, 1)?)
            }?;
        }
        Ok(())
    };
    hold(fixture, queue, || send(4, RING / 4))?;
    queue.wait()?;
    waits_for_queue(fixture, "a fifth quarter of the ring", || send(5, RING / 4))?;
    waits_for_queue(fixture, "an upload of several rings", || send(1, STAGED))?;
    same_bytes(format_args!("the destination"), &queue.download(&device)?, &noise)
}

/// Each upload has its own part of the destination, so overwriting another's staging is detected.
fn buffered_uploads_follow_each_other_round_the_ring(fixture: &Fixture) -> Verdict {
    let (source, mut rng) = (fixture.arena(Kind::Pinned, RING / 2)?, fixture.rng());
    let (device, mut expected) = random_arena(fixture, device_memory(fixture), 8 * RING)?;
    let mut at = 0;
    while at + source.bytes() <= device.bytes() {
        let layout = Layout::new((rng.usize(..source.bytes()) >> rng.u8(..4)) + 1, &[]);
        let trial = Trial { src_at: 0, dst_at: at, ..Trial::new(Op::Set, Mode::Buffered, layout) };
        trial.apply(&fixture.scramble(&source)?, &mut expected);
        upload(&fixture.queue, &trial, &source, &device)?;
        at += trial.layout.span(Side::Dst);
    }
    fixture.queue.wait()?;
    device.holds("the destination", &expected)
}
