//! Async batches wait for their queue, and each keeps its own table meanwhile.

use wharf::{Batch, Config, View, ViewMut};

use super::gate::{hold, linger};
use super::{near, noisy, with_rigs};
use crate::Case;
use crate::kit::{Arena, Kind, Rig, Verdict};

type Change = fn(Config) -> Config;

pub(super) fn cases() -> Vec<Case> {
    let handovers: [(_, Change); 2] =
        [("flags", |config| config), ("callbacks", Config::without_flags)];
    let case = |(handover, change): (_, Change)| {
        let name = format!("batches_behind_a_held_queue_keep_their_own_tables_by_{handover}");
        Case::large(name, move |context| with_rigs(context, change, own_tables))
    };
    handovers.map(case).into()
}

/// Enqueues a gather that rotates the source's bytes left by `by`.
fn rotate(rig: &Rig, src: &Arena, dst: &Arena, by: usize) -> Verdict {
    let bytes = src.bytes();
    let indices: Vec<_> = (by..bytes).chain(0..by).collect();
    // SAFETY: the views cover the whole arenas, which wait for transfers before they are freed.
    unsafe {
        let src = View::from_raw_parts(src.at(0), &[bytes], &[1])?;
        let dst = ViewMut::from_raw_parts(dst.at(0), &[bytes], &[1])?;
        Ok(rig.queue.copy_batch_async(&mut Batch::gather(src, 0, &indices, dst)?)?)
    }
}

fn own_tables(rig: &Rig) -> Verdict {
    // The smallest table fits in a launch's parameters, and the others are staged through the ring.
    for bytes in [40, 2000, 30_000] {
        let (source, _) = noisy(rig, Kind::Pageable, bytes)?;
        let [first, second] = [noisy(rig, near(rig), bytes)?.0, noisy(rig, near(rig), bytes)?.0];
        let (back, untouched) = noisy(rig, Kind::Pageable, bytes)?;
        let chain = || {
            rotate(rig, &source, &first, 1)?;
            rotate(rig, &first, &second, 2)?;
            rotate(rig, &second, &first, 4)?;
            rotate(rig, &first, &back, 8)
        };
        // The first round allocates the queue's memory for tables.
        chain()?;
        rig.queue.wait()?;
        back.write(0, &untouched)?;

        let mut latest = hold(rig, &rig.queue, || {
            chain()?;
            linger();
            back.holds("the destination of a held batch", &untouched)?;
            rig.scramble(&source)
        })?;
        rig.queue.wait()?;
        latest.rotate_left(15);
        back.holds("the last destination", &latest)?;
    }
    Ok(())
}
