//! Batches given by pointers, by indices and as lists. This file checks seeded random batches
//! against the oracle.

mod api;
pub(crate) mod random;

use random::{FORMS, RandomBatch};
use wharf_core::sides::Direction;

use crate::Case;
use crate::kit::{Arena, Fixture, KIB, Kind, MIB, MODES, Mode, Op, Rng, Setup, Verdict};

const KINDS: [Kind; 3] = [Kind::Pageable, Kind::Pinned, Kind::DEVICE];
const ROOM: usize = 64 * KIB;

pub(crate) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::small("a_sample_matches_the_oracle", |context| {
            between(&context.fixture()?, &mut context.rng(), &KINDS, ROOM, 1)
        }),
        Case::small("a_sample_matches_the_oracle_through_a_tiny_ring", |context| {
            let kinds = [Kind::Pageable, Kind::DEVICE];
            between(&Setup::TINY.fixture(context)?, &mut context.rng(), &kinds, 8 * KIB, 1)
        }),
        Case::large("every_kind_of_memory_matches_the_oracle", |context| {
            between(&context.fixture()?, &mut context.rng(), &Kind::ALL, ROOM, 2)
        }),
        Case::large("megabytes_match_the_oracle", |context| {
            let kinds = [Kind::Pageable, Kind::DEVICE];
            between(&context.fixture()?, &mut context.rng(), &kinds, 4 * MIB, 2)
        }),
        Case::large("three_devices_match_the_oracle", |context| {
            let kinds = [Kind::Pageable, Kind::Device(0), Kind::Device(1), Kind::Device(2)];
            between(&context.fixture_of(3)?, &mut context.rng(), &kinds, ROOM, 2)
        }),
    ];
    cases.extend(Setup::ALL.map(|setup| {
        Case::large(format!("members_match_the_oracle_{}", setup.name), move |context| {
            let (fixture, mut rng) = (setup.fixture(context)?, context.rng());
            between(&fixture, &mut rng, &KINDS, ROOM, 2)?;
            within(&fixture, &mut rng, 4)
        })
    }));
    cases.extend(api::cases());
    cases
}

/// For each pair of kinds and each form, checks `rounds` blocking batches and `rounds` async ones.
fn between(
    fixture: &Fixture,
    rng: &mut Rng,
    kinds: &[Kind],
    room: usize,
    rounds: usize,
) -> Verdict {
    fixture.each_arena_pair(kinds, room, |src, dst| {
        for (form, mode) in
            FORMS.iter().flat_map(|form| MODES.repeat(rounds).into_iter().map(move |t| (form, t)))
        {
            let sample = RandomBatch::random(rng, *form, room, false);
            verify(fixture, rng, &sample, mode, src, dst)?;
        }
        Ok(())
    })
}

/// Batches within one arena, whose members overlap themselves, or whose indices permute an array.
fn within(fixture: &Fixture, rng: &mut Rng, rounds: usize) -> Verdict {
    for kind in KINDS {
        let arena = fixture.arena(kind, ROOM)?;
        for (form, mode) in FORMS.repeat(rounds).into_iter().zip(MODES.into_iter().cycle()) {
            let sample = RandomBatch::random(rng, form, ROOM, true);
            verify(fixture, rng, &sample, mode, &arena, &arena)?;
        }
    }
    Ok(())
}

/// Runs a batch, sometimes prepared, between arenas of random bytes, and checks every byte of both.
fn verify(
    fixture: &Fixture,
    rng: &mut Rng,
    sample: &RandomBatch,
    mode: Mode,
    src: &Arena,
    dst: &Arena,
) -> Verdict {
    let calls = [(Op::Set, Direction::Set), (Op::Get, Direction::Get), (Op::Copy, Direction::Copy)];
    let suitable = calls.into_iter().filter(|(op, _)| op.suits(src.kind(), dst.kind()));
    let (call, prepared) =
        (rng.choice(suitable.collect::<Vec<_>>()).expect("a copy suits").1, rng.u8(..3) == 0);
    let run = || {
        let mut batch = sample.batch(src, dst)?;
        if prepared {
            batch.prepare(&fixture.queue)?;
        }
        // SAFETY: the arenas hold the members, which are disjoint, and are borrowed until the wait.
        unsafe { fixture.queue.transfer(call, &batch, mode) }?;
        // The transfer's table must stay valid after the batch is dropped.
        drop(batch);
        if mode == Mode::Async { fixture.queue.wait() } else { Ok(()) }
    };
    let what = format!("{mode:?} {call} of {sample}, prepared: {prepared}");
    fixture.compare(what, [src, dst], |src, dst| sample.apply(src, dst), run).map(drop)
}
