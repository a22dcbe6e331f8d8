//! Seeded random transfers of any layout, checked against the oracle.

use wharf::{QueueFlags, QueueOptions};
use wharf_core::error;

use crate::Case;
use crate::kit::{
    Arena, Axis, Fixture, KIB, Kind, MIB, MODES, Mode, Op, Rng, Setup, Side, Trial, Verdict,
    generate,
};

/// Every kind of memory that all devices have.
const COMMON: [Kind; 4] = [Kind::Pageable, Kind::Pinned, Kind::PartlyPinned, Kind::DEVICE];
const ROOM: usize = 96 * KIB;

pub(crate) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::small("a_sample_matches_the_oracle", |context| {
            let kinds = [Kind::Pageable, Kind::Pinned, Kind::DEVICE];
            between(&context.fixture()?, &mut context.rng(), &kinds, ROOM, 3)
        }),
        Case::small("a_sample_matches_the_oracle_through_a_tiny_ring", |context| {
            let kinds = [Kind::Pageable, Kind::DEVICE];
            between(&Setup::TINY.fixture(context)?, &mut context.rng(), &kinds, 8 * KIB, 3)
        }),
        Case::large("managed_memory_matches_the_oracle", |context| {
            between(&context.fixture()?, &mut context.rng(), &Kind::ALL, ROOM, 8)
        }),
        Case::large("megabytes_match_the_oracle", |context| {
            let kinds = [Kind::Pageable, Kind::Pinned, Kind::DEVICE];
            between(&context.fixture()?, &mut context.rng(), &kinds, 6 * MIB, 6)
        }),
        Case::large("three_devices_match_the_oracle", |context| {
            let kinds = [Kind::Pageable, Kind::Device(0), Kind::Device(1), Kind::Device(2)];
            between(&context.fixture_of(3)?, &mut context.rng(), &kinds, ROOM, 16)
        }),
        Case::large("a_queue_of_the_copy_engines_launches_nothing", |context| {
            let (mut fixture, mut rng) = (context.fixture()?, context.rng());
            let options = QueueOptions::default().with_flags(QueueFlags::COPY_ENGINES_ONLY);
            fixture.queue = fixture.queue.device().queue_with(&options)?;
            fixture.spy.rule(|seen| match seen.call {
                "launch" => Err(error!(InternalError, "the queue launched a kernel")),
                _ => Ok(()),
            });
            between(&fixture, &mut rng, &COMMON, ROOM / 4, 6)?;
            within(&fixture, &mut rng, 4)
        }),
    ];
    cases.extend(Setup::ALL.map(|setup| {
        Case::large(format!("layouts_match_the_oracle_{}", setup.name), move |context| {
            let (fixture, mut rng) = (setup.fixture(context)?, context.rng());
            between(&fixture, &mut rng, &COMMON, ROOM, 12)?;
            // This pair has the most routes, and is Wharf's main use.
            between(&fixture, &mut rng, &[Kind::Pageable, Kind::DEVICE], 4 * ROOM, 24)?;
            within(&fixture, &mut rng, 12)
        })
    }));
    cases
}

/// For each pair of kinds, runs `rounds` trials in each mode that the pair supports.
fn between(
    fixture: &Fixture,
    rng: &mut Rng,
    kinds: &[Kind],
    room: usize,
    rounds: usize,
) -> Verdict {
    fixture.each_arena_pair(kinds, room, |src, dst| {
        for mode in MODES.repeat(rounds) {
            fixture.verify(&trial(rng, mode, src, dst), src, dst)?;
        }
        for _ in (0..rounds).filter(|_| Op::Set.suits(src.kind(), dst.kind())) {
            let buffered = Trial { op: Op::Set, ..trial(rng, Mode::Buffered, src, dst) };
            fixture.verify(&buffered, src, dst)?;
        }
        Ok(())
    })
}

/// For each kind, runs trials whose two sides are in one arena, and usually overlap.
fn within(fixture: &Fixture, rng: &mut Rng, rounds: usize) -> Verdict {
    for kind in COMMON {
        let arena = fixture.arena(kind, ROOM)?;
        for mode in MODES.repeat(rounds) {
            let mut trial = trial(rng, mode, &arena, &arena);
            if rng.bool() {
                trial.layout = trial.layout.with_axes(|axis| Axis { src: axis.dst, ..axis });
            }
            let shift = generate::magnitude(rng, trial.layout.span(Side::Dst)) - 1;
            let near =
                if rng.bool() { trial.dst_at + shift } else { trial.dst_at.saturating_sub(shift) };
            trial.src_at = near.min(ROOM - trial.layout.span(Side::Src));
            fixture.verify(&trial, &arena, &arena)?;
            if Op::Set.suits(kind, kind) {
                fixture.verify(
                    &Trial { op: Op::Set, mode: Mode::Buffered, ..trial },
                    &arena,
                    &arena,
                )?;
            }
        }
    }
    Ok(())
}

pub(crate) fn trial(rng: &mut Rng, mode: Mode, src: &Arena, dst: &Arena) -> Trial {
    let ops = [Op::Set, Op::Set, Op::Get, Op::Get, Op::Copy, Op::Copy, Op::Copy, Op::Fill];
    let op = Some(ops[rng.usize(..ops.len())]).filter(|op| op.suits(src.kind(), dst.kind()));
    let layout = generate::layout(rng, src.bytes().min(dst.bytes()));
    let src_at = generate::place(rng, layout.span(Side::Src), src.bytes());
    let dst_at = generate::place(rng, layout.span(Side::Dst), dst.bytes());
    Trial { op: op.unwrap_or(Op::Copy), mode, layout, src_at, dst_at }
}
