//! Async batches wait for their queue, and each keeps its own table meanwhile.

use wharf::{Batch, Config, View, ViewMut};

use super::gate::{hold, linger};
use super::{Change, device_memory, random_arena, with_fixtures};
use crate::Case;
use crate::kit::{Arena, Fixture, Kind, Verdict};

pub(super) fn cases() -> Vec<Case> {
    let sync_methods: [(_, Change); 2] =
        [("flags", |config| config), ("callbacks", Config::without_flags)];
    let case = |(sync_method, change): (_, Change)| {
        let name = format!("batches_behind_a_held_queue_keep_their_own_tables_by_{sync_method}");
        Case::large(name, move |context| with_fixtures(context, change, own_tables))
    };
    sync_methods.map(case).into()
}

/// Enqueues a gather that rotates the source's bytes left by `by`.
fn rotate(fixture: &Fixture, src: &Arena, dst: &Arena, by: usize) -> Verdict {
    let bytes = src.bytes();
    let indices: Vec<_> = (by..bytes).chain(0..by).collect();
    // SAFETY: the views cover the whole arenas, which wait for transfers before they are freed.
    unsafe {
        let src = View::from_raw_parts(src.at(0), &[bytes], &[1])?;
        let dst = ViewMut::from_raw_parts(dst.at(0), &[bytes], &[1])?;
        Ok(fixture.queue.copy_batch_async(&mut Batch::gather(src, 0, &indices, dst)?)?)
    }
}

fn own_tables(fixture: &Fixture) -> Verdict {
    // The smallest table fits in a launch's parameters, and the others are staged through the ring.
    for bytes in [40, 2000, 30_000] {
        let (source, _) = random_arena(fixture, Kind::Pageable, bytes)?;
        let [first, second] = [
            random_arena(fixture, device_memory(fixture), bytes)?.0,
            random_arena(fixture, device_memory(fixture), bytes)?.0,
        ];
        let (back, untouched) = random_arena(fixture, Kind::Pageable, bytes)?;
        let chain = || {
            rotate(fixture, &source, &first, 1)?;
            rotate(fixture, &first, &second, 2)?;
            rotate(fixture, &second, &first, 4)?;
            rotate(fixture, &first, &back, 8)
        };
        // The first round allocates the queue's memory for tables.
        chain()?;
        fixture.queue.wait()?;
        back.write(0, &untouched)?;

        let mut latest = hold(fixture, &fixture.queue, || {
            chain()?;
            linger();
            back.holds("the destination of a held batch", &untouched)?;
            fixture.scramble(&source)
        })?;
        fixture.queue.wait()?;
        latest.rotate_left(15);
        back.holds("the last destination", &latest)?;
    }
    Ok(())
}
