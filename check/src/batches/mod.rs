//! Batches given by pointers, by indices and as lists. This file checks seeded random batches
//! against the oracle.

mod api;
pub(crate) mod lot;

use std::ptr;

use lot::{FORMS, Lot};
use wharf_core::sides::Direction;

use crate::Case;
use crate::kit::{Arena, KIB, Kind, MIB, MODES, Mode, Op, Rig, Rng, Setup, Verdict};

const KINDS: [Kind; 3] = [Kind::Pageable, Kind::Pinned, Kind::DEVICE];
const ROOM: usize = 64 * KIB;

pub(crate) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::small("a_sample_matches_the_oracle", |context| {
            between(&context.rig()?, &mut context.rng(), &KINDS, ROOM, 1)
        }),
        Case::small("a_sample_matches_the_oracle_through_a_tiny_ring", |context| {
            let kinds = [Kind::Pageable, Kind::DEVICE];
            between(&Setup::TINY.rig(context)?, &mut context.rng(), &kinds, 8 * KIB, 1)
        }),
        Case::large("every_kind_of_memory_matches_the_oracle", |context| {
            between(&context.rig()?, &mut context.rng(), &Kind::ALL, ROOM, 2)
        }),
        Case::large("megabytes_match_the_oracle", |context| {
            let kinds = [Kind::Pageable, Kind::DEVICE];
            between(&context.rig()?, &mut context.rng(), &kinds, 4 * MIB, 2)
        }),
        Case::large("three_devices_match_the_oracle", |context| {
            let kinds = [Kind::Pageable, Kind::Device(0), Kind::Device(1), Kind::Device(2)];
            between(&context.rig_of(3)?, &mut context.rng(), &kinds, ROOM, 2)
        }),
    ];
    cases.extend(Setup::ALL.map(|setup| {
        Case::large(format!("members_match_the_oracle_{}", setup.name), move |context| {
            let (rig, mut rng) = (setup.rig(context)?, context.rng());
            between(&rig, &mut rng, &KINDS, ROOM, 2)?;
            within(&rig, &mut rng, 4)
        })
    }));
    cases.extend(api::cases());
    cases
}

/// For each pair of kinds and each form, checks `rounds` blocking batches and `rounds` async ones.
fn between(rig: &Rig, rng: &mut Rng, kinds: &[Kind], room: usize, rounds: usize) -> Verdict {
    let arenas = || kinds.iter().map(|&kind| rig.arena(kind, room)).collect::<Verdict<Vec<_>>>();
    let (sources, destinations) = (arenas()?, arenas()?);
    for (src, dst) in sources.iter().flat_map(|src| destinations.iter().map(move |dst| (src, dst)))
    {
        for (form, mode) in
            FORMS.iter().flat_map(|form| MODES.repeat(rounds).into_iter().map(move |t| (form, t)))
        {
            let lot = Lot::random(rng, *form, room, false);
            verify(rig, rng, &lot, mode, src, dst)?;
        }
    }
    Ok(())
}

/// Batches within one arena, whose members overlap themselves, or whose indices permute an array.
fn within(rig: &Rig, rng: &mut Rng, rounds: usize) -> Verdict {
    for kind in KINDS {
        let arena = rig.arena(kind, ROOM)?;
        for (form, mode) in FORMS.repeat(rounds).into_iter().zip(MODES.into_iter().cycle()) {
            let lot = Lot::random(rng, form, ROOM, true);
            verify(rig, rng, &lot, mode, &arena, &arena)?;
        }
    }
    Ok(())
}

/// Runs a batch, sometimes prepared, between arenas of random bytes, and checks every byte of both.
fn verify(rig: &Rig, rng: &mut Rng, lot: &Lot, mode: Mode, src: &Arena, dst: &Arena) -> Verdict {
    let (source, apart) = (rig.scramble(src)?, !ptr::eq(src, dst));
    let mut expected = if apart { rig.scramble(dst)? } else { source.clone() };
    lot.apply(&source, &mut expected);

    let calls = [(Op::Set, Direction::Set), (Op::Get, Direction::Get), (Op::Copy, Direction::Copy)];
    let suitable = calls.into_iter().filter(|(op, _)| op.suits(src.kind(), dst.kind()));
    let (call, prepared) =
        (rng.choice(suitable.collect::<Vec<_>>()).expect("a copy suits").1, rng.u8(..3) == 0);
    rig.take_log();
    rig.spy.take();
    let run = || -> Verdict {
        let mut batch = lot.batch(src, dst)?;
        if prepared {
            batch.prepare(&rig.queue)?;
        }
        // SAFETY: the arenas hold the members, which are disjoint, and are borrowed until the wait.
        unsafe { rig.queue.transfer(call, &batch, mode) }?;
        // The transfer's table must stay valid after the batch is dropped.
        drop(batch);
        if mode == Mode::Async {
            rig.queue.wait()?;
        }
        dst.holds("the destination", &expected)?;
        if apart { src.holds("the source", &source) } else { Ok(()) }
    };
    run().map_err(|stop| {
        let routes = rig.take_routes();
        stop.during(format_args!(
            "{mode:?} {call} of {lot}, prepared: {prepared}, {src:?} to {dst:?}, {routes:?}"
        ))
    })
}
