//! Transfers of every shape, and casts, through the whole runtime, on the host back end, against the oracle.
//! Rings and slots are tiny, and the sides may share their memory.
#![no_main]

use std::ptr;

use wharf::raw::{Members, RawBatch};
use wharf::{Indices, Queue, Result, Status};
use wharf_check::Options;
use wharf_check::casts::CastTrial;
use wharf_check::kit::{Arena, Context, Fixture, Kind, MODES, Mode, Op, Rng, Setup, Verdict};
use wharf_core::sides::Direction;
use wharf_fuzz::model::{Described, Dice, Sample, tuning};

/// Devices 0 and 1 are peers, and 2 is out of their reach.
const KINDS: [Kind; 9] = [
    Kind::Pageable,
    Kind::DEVICE,
    Kind::Pageable,
    Kind::DEVICE,
    Kind::Pinned,
    Kind::PartlyPinned,
    Kind::Managed,
    Kind::Device(1),
    Kind::Device(2),
];

fn fixture(dice: &mut Dice, setup: Setup) -> Verdict<Fixture> {
    let (tuning, threads, staging_bytes) = (tuning(dice), dice.usize(..4), dice.usize(4096..8192));
    let fixture = Context::new(&Options::default(), "transfer").fixture_with(|config| {
        let config = (setup.change)(config).with_host_devices(3);
        config.with_threads(threads).with_staging_bytes(staging_bytes).tuning(tuning)
    })?;
    Ok(setup.limit(fixture))
}

/// # Safety
///
/// As for `Queue::transfer`.
unsafe fn submit(queue: &Queue, call: Direction, mode: Mode, described: Described) -> Result<()> {
    let batch = match described {
        // SAFETY: the caller's contract is the same.
        Described::Strided(request) => return unsafe { queue.transfer(call, &request, mode) },
        // SAFETY: as above.
        Described::Converted(it) => return unsafe { queue.transfer(call, &it, mode) },
        Described::Pointers(members) => {
            let side = |side: usize| members.iter().map(move |member| member.addresses()[side]);
            RawBatch::pointers(&members[0], side(0), side(1))
        }
        Described::List(requests) => {
            let mut members = Members::default();
            requests.into_iter().try_for_each(|request| members.push(request))?;
            members.batch().and_then(|batch| batch.check_disjoint().map(|()| batch))
        }
        Described::Indexed(first, count, along, indices) => {
            let indices = indices.each_ref().map(|side| side.as_ref().map(Indices::from));
            RawBatch::indexed(first, count, along, indices)
        }
    };
    // SAFETY: as above, and a sample's members are apart.
    unsafe { queue.transfer(call, &batch?, mode) }
}

fn verify(
    dice: &mut Dice,
    fixture: &Fixture,
    setup: Setup,
    room: usize,
    [src, dst]: [&Arena; 2],
) -> Verdict {
    let (shared, mode) = (ptr::eq(src, dst), dice.pick(&MODES));
    let (op, call) = dice.pick(&[
        (Op::Set, Direction::Set),
        (Op::Get, Direction::Get),
        (Op::Copy, Direction::Copy),
    ]);
    let call = if op.suits(src.kind(), dst.kind()) { call } else { Direction::Copy };
    let sample = Sample::new(dice, room, shared);

    let source = fixture.scramble(src)?;
    let before = if shared { source.clone() } else { fixture.scramble(dst)? };
    let mut expected = before.clone();
    for ([from, to], bytes) in sample.elements() {
        expected[to..to + bytes].copy_from_slice(&source[from..from + bytes]);
    }
    let done = || {
        let described = sample.describe([src.at(0), dst.at(0)])?;
        // A batch that another device carries out cannot do without pinned memory for its table.
        let may_lack_memory = setup.pin_limit < usize::MAX
            && [src.kind(), dst.kind()].contains(&Kind::Device(2))
            && !matches!(described, Described::Strided(_) | Described::Converted(_));
        // SAFETY: the arenas hold the sample, and wait for it when they are dropped.
        match unsafe { submit(&fixture.queue, call, mode, described) } {
            Err(error) if may_lack_memory && error.status() == Status::MemoryError => {
                return dst.holds("the destination of a refused batch", &before);
            }
            submitted => submitted?,
        }
        // A blocking call gets no wait, which would hide that it had returned too soon.
        if mode == Mode::Async {
            fixture.queue.wait()?;
        }
        dst.holds("the destination", &expected)?;
        if shared { Ok(()) } else { src.holds("the source", &source) }
    };
    done().map_err(|stop| {
        let routes = fixture.take_routes();
        stop.during(format_args!("{mode:?} {call} of {sample:?}, {src:?} to {dst:?}, {routes:?}"))
    })
}

fn verify_cast(dice: &mut Dice, fixture: &Fixture, room: usize, arenas: [&Arena; 2]) -> Verdict {
    let can_buffer = Op::Set.suits(arenas[0].kind(), arenas[1].kind());
    let mode = if can_buffer && dice.bool() { Mode::Buffered } else { dice.pick(&MODES) };
    let trial = CastTrial::random(&mut Rng::with_seed(dice.u32(..).into()), room);
    trial.verify(fixture, arenas, mode).map(drop)
}

/// A few transfers on one runtime, so that the later ones meet a ring that has been used.
fn run(dice: &mut Dice) -> Verdict {
    let setup = dice.pick(&Setup::ALL);
    let (fixture, room) = (fixture(dice, setup)?, dice.pick(&[256, 4096, 16384, 32768]));
    for _ in 0..4 {
        let src = fixture.arena(dice.pick(&KINDS), room)?;
        let dst = (dice.u8(..4) > 0).then(|| fixture.arena(dice.pick(&KINDS), room)).transpose()?;
        let arenas = [&src, dst.as_ref().unwrap_or(&src)];
        verify(dice, &fixture, setup, room, arenas)?;
        verify_cast(dice, &fixture, room, arenas)?;
        if !dice.is_loaded() {
            break;
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| assert_eq!(run(&mut Dice::loaded(input)), Ok(())));
