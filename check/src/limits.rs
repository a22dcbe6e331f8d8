//! Sizes at which other libraries have broken: 32-bit counters, and a driver's limits.

use std::ptr;

use wharf::{Memory, Status, raw};
use wharf_core::Request;
use wharf_core::layout::{Layout as _, Strided};
use wharf_core::plan::{Plan, Situation, Staging};
use wharf_core::sides::Sides;

use crate::Case;
use crate::kit::{
    Context, Detail, DriverCall, Fixture, Kind, Layout, MIB, MODES, Op, Setup, Side, Stop, Trial,
    Verdict, ensure, ensure_eq, refused,
};

pub(crate) fn cases() -> Vec<Case> {
    vec![
        Case::small("a_plan_counts_bytes_in_64_bits", a_plan_counts_bytes_in_64_bits),
        Case::large("an_offset_has_64_bits", an_offset_has_64_bits),
        Case::large("an_element_may_be_larger_than_the_ring", an_element_larger_than_the_ring),
        Case::large("a_pitch_may_be_the_largest_and_more", the_largest_pitch),
        Case::small("a_grid_may_be_the_largest_and_more", the_largest_grid),
        Case::small("narrow_rows_take_a_handful_of_calls", narrow_rows_take_a_handful_of_calls),
        Case::large("a_strided_upload_needs_little_or_no_pinning", little_or_no_pinning),
    ]
}

/// Calls `run` with a set of this layout and a get of its reverse, both blocking and async. `run`
/// also gets the kinds of the source and the destination.
fn both_ways(
    layout: &Layout,
    host: Kind,
    mut run: impl FnMut(&Trial, Kind, Kind) -> Verdict,
) -> Verdict {
    MODES.into_iter().try_for_each(|mode| {
        run(&Trial::new(Op::Set, mode, layout.clone()), host, Kind::DEVICE)?;
        run(&Trial::new(Op::Get, mode, layout.reversed()), Kind::DEVICE, host)
    })
}

fn exact(fixture: &Fixture, layout: &Layout, host: Kind) -> Verdict {
    both_ways(layout, host, |trial, src, dst| fixture.verify_between(trial, src, dst).map(drop))
}

/// As [`exact`], for a few elements that are very far apart.
fn probed(fixture: &Fixture, layout: &Layout, host: Kind) -> Verdict {
    both_ways(layout, host, |trial, src, dst| {
        let src = fixture.arena(src, trial.room(Side::Src))?;
        let dst = fixture.arena(dst, trial.room(Side::Dst))?;
        fixture.probe(trial, &trial.request(&src, &dst)?, &src, &dst)
    })
}

fn need_64_bits() -> Verdict {
    if usize::BITS < 64 { Err(Stop::Skip("needs 64-bit addresses".into())) } else { Ok(()) }
}

fn a_plan_counts_bytes_in_64_bits(context: &Context) -> Verdict {
    need_64_bits()?;
    let fixture = context.fixture()?;
    let (abilities, settings) = (fixture.spy.behind().abilities(0)?, raw::settings(&fixture.wharf));
    let layouts = [
        (Layout::new(8, &[(16_700, 1, 1), (16_700, 16_700, 16_700)]), 2_231_120_000),
        (Layout::new(8, &[(16_700, 1, 1), (16_700, 16_701, 16_704)]), 2_231_120_000),
        (Layout::new(8, &[(1 << 29, 1, 1)]), 1 << 32),
        (Layout::new(8, &[(1 << 29, 2, 3)]), 1u64 << 32),
    ];
    // A plan touches no memory, so any addresses will do.
    let [src, dst, ring] = [1, 2, 3].map(|n| ptr::without_provenance_mut(n << (usize::BITS - 4)));
    for (layout, bytes) in layouts {
        for host in [Memory::Pageable, Memory::Pinned] {
            let sides = Sides::on(0, host, Memory::Device(0));
            let alone = Situation::new(sides, MODES[0], abilities, settings.staging_bytes);
            let situation = Situation { workers: settings.threads, ..alone };
            let shape = Strided::new(&layout.request(src, dst)?, situation.lead());
            let plan = Plan::new(&shape.summary(abilities.max_pitch), &situation)?;
            let steps = plan
                .schedule
                .slots()
                .flat_map(|slot| plan.steps(&shape, Staging::ring(ring), slot));
            ensure_eq!(steps.map(|step| step.bytes() as u64).sum::<u64>(), bytes);
        }
    }
    Ok(())
}

fn an_offset_has_64_bits(context: &Context) -> Verdict {
    const FAR: isize = (1 << 30) + 1;
    need_64_bits()?;
    let fixture = context.fixture()?;
    for (host, device) in [(FAR, 1), (1, FAR), (FAR, FAR)] {
        probed(&fixture, &Layout::new(1, &[(3, host, device)]), Kind::Pageable)?;
    }
    // An offset that overflows is refused when the request is built, before any driver call.
    let mut doubles = [0f64; 3];
    let start = doubles.as_mut_ptr().cast();
    refused(
        Request::vector(3, 8, start, 1 << 62, start, 1),
        Status::InvalidSize,
        "x has 3 elements",
    )
}

fn an_element_larger_than_the_ring(context: &Context) -> Verdict {
    const RING: usize = 32 * MIB;
    let fixture = context.fixture_with(|config| config.with_staging_bytes(RING))?;
    let mut allocated = 0;
    both_ways(&Layout::new(40 * MIB, &[(3, 2, 2)]), Kind::Pageable, |trial, src, dst| {
        fixture.verify_between(trial, src, dst)?;
        let bytes = |seen: DriverCall| {
            if let Detail::Allocation(_, bytes) = seen.detail { bytes } else { 0 }
        };
        allocated += fixture.spy.take().into_iter().map(bytes).sum::<usize>();
        Ok(())
    })?;
    ensure!(allocated < 2 * RING, "four transfers allocated {allocated} bytes, more than a ring");
    Ok(())
}

fn the_largest_pitch(context: &Context) -> Verdict {
    need_64_bits()?;
    // Rows this narrow are certain to use the vendor's pitched copy only if kernels are disabled.
    for fixture in [context.fixture()?, context.fixture_with(wharf::Config::without_kernels)?] {
        let largest = fixture.spy.behind().abilities(0)?.max_pitch as isize;
        for pitch in [largest, largest + 1] {
            let rows = |host| Layout::new(1, &[(4, 1, 1), (2, host, pitch)]);
            probed(&fixture, &rows(pitch), Kind::Pageable)?;
            probed(&fixture, &rows(4), Kind::Pinned)?;
        }
    }
    Ok(())
}

fn the_largest_grid(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    let row = Layout::new(4, &[(1, 1, 1), (524_281, 1, 2)]);
    let hypercube = Layout::new(1, &[(2, 1, 1), (2, 2, 3), (256, 4, 7), (256, 1024, 1793)]);
    for host in [Kind::Pageable, Kind::Pinned] {
        exact(&fixture, &row, host)?;
        exact(&fixture, &hypercube, host)?;
    }
    Ok(())
}

fn narrow_rows_take_a_handful_of_calls(context: &Context) -> Verdict {
    let fixture = context.fixture()?;
    for (host, pitch) in
        [(Kind::Pageable, 1), (Kind::Pageable, 3), (Kind::Pinned, 1), (Kind::Pinned, 3)]
    {
        both_ways(&Layout::new(1, &[(4096, pitch, 3)]), host, |trial, src, dst| {
            fixture.verify_between(trial, src, dst)?;
            let mut steps = fixture.spy.take();
            steps.retain(|seen| ["copy", "launch"].contains(&seen.call));
            let tall = steps.iter().any(|seen| matches!(seen.detail, Detail::Rows(2..)));
            ensure!((1..=4).contains(&steps.len()) && !tall, "{trial} took {steps:?}");
            Ok(())
        })?;
    }
    Ok(())
}

fn little_or_no_pinning(context: &Context) -> Verdict {
    for pin_limit in [MIB, 0] {
        let fixture = Setup { pin_limit, ..Setup::DEFAULT }.fixture(context)?;
        exact(&fixture, &Layout::new(8, &[(MIB / 2, 2, 1)]), Kind::Pageable)?;
        exact(&fixture, &Layout::new(8, &[(512, 1, 1), (1024, 600, 520)]), Kind::Pageable)?;
    }
    Ok(())
}
