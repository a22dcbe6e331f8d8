//! Casts against a scalar oracle: every pair of types on each processor, and random layouts by every
//! route. `api` has the safe calls and their refusals.

mod api;
mod oracle;
mod trial;
mod values;

use wharf::ElementType::{self, *};
use wharf::{QueueFlags, QueueOptions};
use wharf_core::error;

use crate::Case;
use crate::kit::{
    Context, Fixture, KIB, Kind, MIB, MODES, Mode, Op, Rng, Setup, Side, Stop, Verdict, ensure,
    ensure_eq, generate,
};
use oracle::{Encoding, is_complex};
pub use trial::CastTrial;

const COMMON: [Kind; 4] = [Kind::Pageable, Kind::Pinned, Kind::PartlyPinned, Kind::DEVICE];
const ROOM: usize = 32 * KIB;

/// What the trace says of a cast that the kernel converts.
const BY_DEVICE: &str = "by the device";

pub(crate) fn cases() -> Vec<Case> {
    let mut cases = vec![
        Case::small("a_sample_matches_the_oracle", |context| {
            let kinds = [Kind::Pageable, Kind::DEVICE];
            between(&Setup::TINY.fixture(context)?, &mut context.rng(), &kinds, 8 * KIB, 3)
        }),
        Case::large("managed_memory_matches_the_oracle", |context| {
            between(&Setup::TINY.fixture(context)?, &mut context.rng(), &Kind::ALL, ROOM, 2)
        }),
        Case::large("megabytes_match_the_oracle", |context| {
            let kinds = [Kind::Pageable, Kind::Pinned, Kind::DEVICE];
            between(&context.fixture()?, &mut context.rng(), &kinds, 2 * MIB, 1)
        }),
        Case::large("three_devices_match_the_oracle", three_devices),
        Case::large("a_queue_of_the_copy_engines_launches_nothing", |context| {
            let (mut fixture, mut rng) = (Setup::TINY.fixture(context)?, context.rng());
            let options = QueueOptions::default().with_flags(QueueFlags::COPY_ENGINES_ONLY);
            fixture.queue = fixture.queue.device().queue_with(&options)?;
            fixture.spy.rule(|seen| match seen.call {
                "launch" => Err(error!(InternalError, "the queue launched a kernel")),
                _ => Ok(()),
            });
            between(&fixture, &mut rng, &COMMON, ROOM / 2, 2)?;
            within(&fixture, &mut rng, 2)
        }),
        Case::large("the_narrower_type_crosses_the_link", the_narrower_type_crosses_the_link),
        Case::large("pinned_memory_is_converted_in_place_unless_the_workers_are_quicker", pinned),
        Case::small("the_kernel_is_loaded_once_and_only_for_a_cast_that_needs_it", loading),
    ];
    for (processor, kind) in [("host", Kind::Pageable), ("device", Kind::DEVICE)] {
        let name = format!("every_pair_converts_by_the_rules_on_the_{processor}");
        cases.push(Case::large(name, move |context| every_pair(context, kind)));
    }
    cases.extend(Setup::ALL.map(|setup| {
        Case::large(format!("layouts_match_the_oracle_{}", setup.name), move |context| {
            let (fixture, mut rng) = (setup.fixture(context)?, context.rng());
            between(&fixture, &mut rng, &COMMON, ROOM, 3)?;
            between(&fixture, &mut rng, &[Kind::Pageable, Kind::DEVICE], 8 * ROOM, 2)?;
            within(&fixture, &mut rng, 4)
        })
    }));
    cases.extend(api::cases());
    cases
}

/// Converts the telling values of each type to every other, within one kind of memory.
fn every_pair(context: &Context, kind: Kind) -> Verdict {
    let (fixture, mut rng) = (context.fixture()?, context.rng());
    let small = [fixture.arena(kind, 256)?, fixture.arena(kind, 256)?];
    for from in ElementType::ALL {
        let mut values = values::telling(from, &mut rng);
        rng.shuffle(&mut values);
        let count = values.len() / if is_complex(from) { 2 } else { 1 };
        let src = fixture.arena(kind, count * from.bytes())?;
        for to in ElementType::ALL.into_iter().filter(|&to| is_complex(to) || !is_complex(from)) {
            let dst = fixture.arena(kind, count * to.bytes() + KIB)?;
            let run = |trial: &CastTrial, numbers: &[u64], arenas| {
                trial.verify_on(numbers.iter().copied(), &fixture, arenas, Mode::Blocking)
            };
            let plain = CastTrial { reports: false, ..CastTrial::vector(from, to, count, [1, 1]) };
            run(&plain, &values, [&src, &dst])?;
            // A report changes the host's stages, and their results must not change with it.
            run(&CastTrial { reports: true, ..plain }, &values, [&src, &dst])?;

            let part = CastTrial::vector(from, to, count.min(4096), [1, 1]);
            let scaled = CastTrial { pairs: vec![[1.0 / 3.0, 0.1]], ..part.clone() };
            run(&scaled, &values, [&src, &dst])?;

            // One report stands for a whole cast, so each value next to a limit needs a cast of its own.
            let (fitting, overflowing) = around_the_limits(from, to, &values);
            let few = CastTrial::vector(from, to, 8, [1, 1]);
            let padded = |last: Option<u64>| {
                Vec::from_iter(last.into_iter().chain(fitting.iter().copied().cycle()).take(16))
            };
            for last in overflowing.into_iter().map(Some).chain([None]) {
                let (numbers, arenas) = (padded(last), small.each_ref());
                few.verify_on(numbers.into_iter(), &fixture, arenas, Mode::Blocking)?;
            }
        }
    }
    Ok(())
}

/// The values that fit `to` and are farthest from 0 or not finite, and those that overflow it and are
/// nearest to 0 or farthest from it, with either sign.
fn around_the_limits(from: ElementType, to: ElementType, values: &[u64]) -> (Vec<u64>, Vec<u64>) {
    let (from, to) = (Encoding::of(from), Encoding::of(to));
    // The least and the greatest value of each class.
    let mut ends = std::collections::BTreeMap::<_, [(f64, u64); 2]>::new();
    for &raw in values {
        let (x, overflows) = (from.to_f64(raw), from.convert(raw, to, None).1);
        let class = (overflows, x.is_finite(), x < 0.0);
        // Large integers that round to one double are ordered by their bits.
        let key = (x, raw);
        let [least, most] = ends.entry(class).or_insert([key; 2]);
        (*least, *most) =
            (if key < *least { key } else { *least }, if key > *most { key } else { *most });
    }
    let of = |wanted: bool| {
        let classes = ends.iter().filter(|((overflows, ..), _)| *overflows == wanted);
        classes.flat_map(|(_, ends)| ends.map(|(_, raw)| raw)).collect()
    };
    (of(false), of(true))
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
        let buffered = Op::Set.suits(src.kind(), dst.kind()).then_some(Mode::Buffered);
        for mode in Vec::from_iter(MODES.into_iter().chain(buffered)).repeat(rounds) {
            CastTrial::random(rng, room).verify(fixture, [src, dst], mode)?;
        }
        Ok(())
    })
}

/// For each kind, runs trials whose two sides are in one arena, and usually overlap.
fn within(fixture: &Fixture, rng: &mut Rng, rounds: usize) -> Verdict {
    for kind in COMMON {
        let arena = fixture.arena(kind, ROOM)?;
        for mode in MODES.repeat(rounds) {
            let mut trial = CastTrial::random(rng, ROOM);
            let near = trial.starts[1] + generate::magnitude(rng, trial.span(Side::Dst)) - 1;
            trial.starts[0] = near.min(ROOM - trial.span(Side::Src));
            trial.verify(fixture, [&arena, &arena], mode)?;
        }
        // One array in place, and then from one field of its records to the next.
        for (increment, dst_at) in [(1, 0), (2, 4)] {
            let vector = CastTrial::vector(I32, F32, 1000, [increment; 2]);
            let trial = CastTrial { starts: [0, dst_at], ..vector };
            let log = trial.verify(fixture, [&arena, &arena], Mode::Blocking)?;
            ensure_eq!(log.iter().any(|line| line.contains("route temporary")), dst_at == 0);
        }
    }
    Ok(())
}

fn three_devices(context: &Context) -> Verdict {
    let kinds = [Kind::Pageable, Kind::Device(0), Kind::Device(1), Kind::Device(2)];
    between(&context.fixture_of(3)?, &mut context.rng(), &kinds, ROOM, 4)?;
    for setup in [Setup::TINY, Setup { pin_limit: 0, ..Setup::TINY }] {
        let fixture = context.fixture_with(|config| (setup.change)(config).with_host_devices(3))?;
        between(&setup.limit(fixture), &mut context.rng(), &kinds, ROOM, 2)?;
    }
    Ok(())
}

fn the_narrower_type_crosses_the_link(context: &Context) -> Verdict {
    const COUNT: usize = 100_000;
    let fixture = context.fixture()?;
    let host = fixture.arena(Kind::Pageable, 8 * COUNT)?;
    let device = fixture.arena(Kind::DEVICE, 8 * COUNT)?;
    fixture.queue.device().warm_up()?;
    let has_kernels = wharf::raw::has_kernels(fixture.queue.device())?;
    for (from, to, arenas, by_device) in [
        (F64, F32, [&host, &device], false),
        (F32, F64, [&device, &host], false),
        (U8, F32, [&host, &device], has_kernels),
        (F32, U8, [&device, &host], has_kernels),
    ] {
        let trial = CastTrial { reports: false, ..CastTrial::vector(from, to, COUNT, [1, 1]) };
        let log = trial.verify(&fixture, arenas, Mode::Blocking)?;
        ensure!(log.iter().any(|line| line.contains(BY_DEVICE)) == by_device, "{trial}: {log:?}");
    }
    Ok(())
}

fn pinned(context: &Context) -> Verdict {
    const COUNT: usize = 4000;
    for (threads, from, to, route) in [
        (2, F64, F32, "kernel"),
        (6, F64, F32, "staged by copy"),
        (6, I32, F32, "kernel"),
        (2, U8, F32, "kernel"),
        (6, U8, F32, "staged by kernel"),
    ] {
        let fixture = context.fixture_with(|it| (Setup::TINY.change)(it).with_threads(threads))?;
        fixture.queue.device().warm_up()?;
        if !wharf::raw::has_kernels(fixture.queue.device())? {
            return Err(Stop::Skip("needs a device that runs Wharf's kernels".into()));
        }
        let (src, dst) = (fixture.arena(Kind::Pinned, ROOM)?, fixture.arena(Kind::DEVICE, ROOM)?);
        let trial = CastTrial { reports: false, ..CastTrial::vector(from, to, COUNT, [1, 1]) };
        let log = trial.verify(&fixture, [&src, &dst], Mode::Async)?;
        let took = |line: &String| line.contains(&format!("route {route}"));
        ensure!(log.iter().any(took), "{trial} with {threads} workers is not {route}: {log:?}");
    }
    Ok(())
}

fn loading(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    fixture.queue.device().warm_up()?;
    let has_kernels = wharf::raw::has_kernels(fixture.queue.device())?;
    let [host, device, other] =
        [Kind::Pageable, Kind::DEVICE, Kind::DEVICE].map(|kind| fixture.arena(kind, KIB));
    let (host, device, other) = (host?, device?, other?);
    for (src, loads) in [(&host, false), (&other, has_kernels), (&other, false)] {
        CastTrial::vector(F64, F16, 100, [1, 2]).verify(
            &fixture,
            [src, &device],
            Mode::Blocking,
        )?;
        ensure_eq!(fixture.spy.take().iter().any(|seen| seen.call == "load"), loads);
    }
    Ok(())
}
