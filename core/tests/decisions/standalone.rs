//! `Channel`, `Stager` and their plans, on the strict engine.

use std::cell::Cell;
use std::collections::HashSet;
use std::mem::{self, discriminant};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use wharf_core::{
    Abilities, BoxCopy, Channel, Driver, Error, Pending, Plan, Region, Request, Result, Stager,
    Status, Step, Stream,
};

use crate::model::{self, Bench, Dice, Dma, Fault, Side, Way};

/// A 2-D engine of words, behind a cache with lines of 32 bytes.
fn pitched() -> Abilities {
    let mut abilities = Abilities::MINIMAL;
    (abilities.max_pitch, abilities.max_width, abilities.max_height) = (4095, 4095, 1024);
    (abilities.max_depth, abilities.alignment_bytes, abilities.cache_line_bytes) = (1, 4, 32);
    abilities
}

fn rows(height: usize, width: usize, [src, dst]: [isize; 2]) -> Region {
    Region::new(&[height, width], (0, &[src, 1]), (0, &[dst, 1])).unwrap()
}

fn bench(abilities: Abilities, region: &Region, staging_bytes: usize) -> Bench {
    let lens = [region.src_len(), region.dst_len(), staging_bytes];
    Bench::new(abilities, lens.map(|bytes| (0, bytes.next_multiple_of(32))))
}

/// A letter for each step that moves bytes or waits.
fn letters(bench: &mut Bench, region: &Region, way: Way) -> String {
    bench.transfer(region, way).unwrap().unwrap().into_iter().filter_map(letter).collect()
}

fn letter(step: Step) -> Option<char> {
    match step {
        Step::Copy(_) => Some('C'),
        Step::Wait => Some('w'),
        Step::Pack { .. } => Some('p'),
        Step::Unpack { .. } => Some('u'),
        Step::ProcessorCopy { .. } => Some('m'),
        _ => None,
    }
}

#[test]
fn any_region_keeps_any_limits_by_every_way() {
    let (mut seen, mut successes) = (HashSet::new(), 0);
    for mut dice in (0..4000).map(Dice::with_seed) {
        let Some((way, steps)) = model::transfers_keep_an_engines_limits(&mut dice, None) else {
            continue;
        };
        seen.extend(steps.iter().map(|step| (discriminant(&way), discriminant(step))));
        successes += 1;
    }
    // Each of the three ways takes all seven kinds of step, except that a stager never copies alone.
    assert_eq!(seen.len(), 3 * 7 - 1);
    assert!(successes > 2500, "{successes}");
}

#[test]
fn a_frame_in_reachable_memory_takes_one_copy() {
    // The dense frame is one run that is wider than the engine's rows.
    let dense = |height, width| rows(height, width, [width as isize; 2]);
    for frame in [
        rows(64, 256, [320, 256]),
        dense(480, 640),
        dense(1024, 2048),
        dense(1021, 2036),
        dense(1, 8),
    ] {
        for way in [Way::Blocking, Way::Polled(usize::MAX), Way::Stager(Side::Dst)] {
            assert_eq!(letters(&mut bench(pitched(), &frame, 256), &frame, way), "Cw", "{frame:?}");
        }
    }
}

#[test]
fn the_processor_works_on_one_slot_while_the_engine_moves_the_other() {
    let frame = rows(3, 128, [160, 160]);
    for (unreached, expected) in [(0, "pCpwCpCw"), (1, "CwCuwCuwu")] {
        let mut bench = bench(pitched(), &frame, 256);
        bench.dma.reach.remove(unreached);
        assert_eq!(letters(&mut bench, &frame, Way::Blocking), expected);
    }
}

#[test]
fn a_stager_takes_turns_with_a_driver_that_says_nothing_of_its_reach() -> Result<()> {
    struct Plain;
    // SAFETY: nothing is ever enqueued.
    unsafe impl Driver for Plain {
        unsafe fn copy(&self, _: Stream, _: &BoxCopy) -> Result<()> {
            unreachable!("a plan enqueues nothing")
        }
        unsafe fn wait_stream(&self, _: Stream) -> Result<()> {
            unreachable!("a plan waits for nothing")
        }
    }
    let (staging, [x, y]) = (&mut [0; 128], [4096, 8192].map(ptr::without_provenance_mut));
    let request = Request::vector(128 + 64, 1, x, 1, y, 1)?.unwrap();
    assert_eq!((request.src_span(), request.dst_span()), (4096..4288, 8192..8384));
    // SAFETY: the stager only plans.
    let stager = unsafe { Stager::new(&Plain, Stream::null(0), Abilities::MINIMAL, staging) }?;
    let letters = |plan: Plan| plan.steps().filter_map(letter).collect::<String>();
    assert_eq!(letters(stager.plan_set(&request)?), "pCwpCpCw");
    assert_eq!(letters(stager.plan_get(&request)?), "CwuCwuCwu");
    Ok(())
}

#[test]
fn the_processor_does_what_the_engine_cannot_do_well() {
    let mut one_row_at_a_time = Abilities::MINIMAL;
    one_row_at_a_time.max_width = 64;
    for (abilities, region) in
        [(pitched(), rows(8, 63, [64, 64])), (one_row_at_a_time, rows(99, 2, [4, 2]))]
    {
        assert_eq!(letters(&mut bench(abilities, &region, 256), &region, Way::Blocking), "m");
    }
    let frame = rows(8, 64, [64, 64]);
    let mut unstaged = bench(pitched(), &frame, 0);
    unstaged.dma.reach.remove(0);
    assert_eq!(letters(&mut unstaged, &frame, Way::Blocking), "m");
}

#[test]
fn a_destination_that_shares_a_cache_line_is_staged() {
    let frame = rows(1, 64, [0, 0]);
    for (skew, bytes, expected) in [(0, 64, "Cw"), (4, 64, "Cwu"), (4, 92, "Cwu")] {
        let mut bench = Bench::new(pitched(), [(0, 64), (skew, bytes), (0, 64)]);
        assert_eq!(letters(&mut bench, &frame, Way::Blocking), expected);
    }
    // The caller of a stager does not lend the gaps.
    let frame = rows(2, 32, [32, 64]);
    assert_eq!(letters(&mut bench(pitched(), &frame, 64), &frame, Way::Stager(Side::Src)), "Cwu");
}

#[test]
fn a_fault_in_any_call_leaves_the_engine_idle_and_the_next_transfer_exact() {
    let frame = rows(6, 128, [160, 192]);
    for way in [Way::Blocking, Way::Polled(3), Way::Polled(usize::MAX)] {
        for (fault, unreached) in
            [Fault::Error, Fault::Panic].into_iter().flat_map(|f| [(f, 0), (f, 1)])
        {
            // Either direction takes six copies. An upload waits five times, and a download six.
            for calls in 0..11 + unreached {
                let mut bench = bench(pitched(), &frame, 256);
                bench.dma.reach.remove(unreached);
                bench.dma.fault.set(Some((calls, fault)));
                let error =
                    bench.transfer(&frame, way).map(|result| result.unwrap_err().to_string());
                assert_eq!(
                    error.as_deref(),
                    (fault == Fault::Error).then_some("the engine has stalled")
                );
                assert!(matches!(bench.transfer(&frame, way), Some(Ok(_))));
            }
        }
    }
}

/// Starts a staged download on a bench that is never freed.
fn start(frame: &Region) -> (&'static Bench, Pending<Dma, u8, &'static [u8]>) {
    let bench = Box::leak(Box::new(bench(pitched(), frame, 256)));
    bench.dma.reach.remove(1);
    // SAFETY: the buffers are apart, live for ever, and have no other user.
    let [src, dst, staging] = bench.buffers.map(|buffer| unsafe { &mut *buffer });
    (bench, Channel::new(&bench.dma, staging).unwrap().start(frame, &*src, dst))
}

#[test]
fn a_transfer_that_is_forgotten_or_dropped_makes_no_further_call() {
    for abandon in [mem::forget, drop] {
        let (bench, pending) = start(&rows(6, 128, [160, 192]));
        abandon(pending);
        assert_eq!((bench.dma.copies.borrow().len(), bench.dma.waits.get()), (1, 0));
    }
}

#[test]
fn a_transfer_resumes_after_a_panic_in_a_poll() {
    let frame = rows(6, 128, [160, 192]);
    for calls in 0..12 {
        let (bench, mut pending) = start(&frame);
        bench.dma.fault.set(Some((calls, Fault::Panic)));
        let polls = panic::catch_unwind(AssertUnwindSafe(|| while pending.poll().is_pending() {}));
        assert!(polls.is_err_and(|why| why.is::<Fault>()));
        let (result, _, src, dst) = pending.wait();
        assert_eq!(result, Ok(()));
        assert!(frame.indices().all(|(from, to)| src[from] == dst[to]));
    }
}

#[test]
fn a_transfer_can_move_to_an_interrupt_handler() {
    fn is_send<T: Send>() {}
    is_send::<Pending<dyn Driver + Sync, u16, &'static mut [u16]>>();
    is_send::<Channel<'_, dyn Driver + Sync>>();
}

#[test]
fn a_bad_region_is_refused_with_its_cause() {
    let refusal = |shape: &[usize], src, dst| Region::new(shape, src, dst).unwrap_err().to_string();
    for (found, cause) in [
        (refusal(&[1; 9], (0, &[1; 9]), (0, &[1; 9])), "rank is 9"),
        (refusal(&[2, 2], (0, &[1, 2]), (0, &[1])), "dst_strides has 1 entry"),
        (refusal(&[usize::MAX, 2], (0, &[0, 0]), (0, &[0, 0])), "shape has too many elements"),
        (refusal(&[3], (0, &[isize::MAX]), (0, &[1])), "the last index of src is too large"),
        (refusal(&[3], (0, &[1]), (usize::MAX, &[1])), "the last index of dst is too large"),
        (
            refusal(&[3], (3, &[-2]), (0, &[1])),
            "the offset of src is 3, and its negative strides need 4",
        ),
        (refusal(&[3], (0, &[isize::MIN]), (0, &[1])), "the offset of src is 0"),
    ] {
        assert!(found.starts_with(cause), "{found}");
    }
}

#[test]
fn a_bad_transfer_is_refused_with_its_cause_and_writes_nothing() {
    let frame = rows(2, 64, [64, 64]);
    let refusal = |abilities, places, region: &Region, way| {
        Bench::new(abilities, places).transfer(region, way).unwrap().unwrap_err().to_string()
    };
    let with = |change: fn(&mut Abilities)| {
        let mut abilities = pitched();
        change(&mut abilities);
        refusal(abilities, [(0, 128); 3], &frame, Way::Blocking)
    };
    let (full, polled) = ((0, 128), Way::Polled(1));
    for (found, cause) in [
        (
            refusal(pitched(), [(0, 127), full, full], &frame, polled),
            "src has 127 elements, and the region needs 128",
        ),
        (refusal(pitched(), [full, (0, 127), full], &frame, polled), "dst has 127 elements"),
        (
            refusal(pitched(), [full; 3], &rows(2, 64, [64, 63]), polled),
            "dst_strides has a stride of 63",
        ),
        (
            refusal(pitched(), [full, full, (1, 62)], &frame, polled),
            "staging has 62 bytes, and no aligned block of 32",
        ),
        (
            refusal(pitched(), [full, (2, 128), full], &frame, Way::Stager(Side::Dst)),
            "the engine needs an alignment of 4",
        ),
        (with(|limits| limits.alignment_bytes = 0), "alignment_bytes is 0"),
        (with(|limits| limits.cache_line_bytes = 48), "cache_line_bytes is 48"),
        (with(|limits| limits.max_width = 3), "max_width is 3"),
        (with(|limits| limits.max_height = 0), "max_height is 0"),
        (with(|limits| limits.max_depth = 0), "max_depth is 0"),
    ] {
        assert!(found.starts_with(cause), "{found}");
    }
}

#[test]
fn a_channel_counts_in_elements_and_needs_to_reach_its_staging() -> Result<()> {
    let bench = bench(pitched(), &rows(1, 1, [0, 0]), 0);
    let unreached = Channel::new(&bench.dma, &mut [0; 64]).map(drop);
    assert_eq!(unreached.map_err(|error| error.status()), Err(Status::InvalidPointer));

    let (mut channel, mut dst) = (Channel::new(&bench.dma, &mut [])?, [0u32; 4]);
    let reversed = Region::new(&[3], (2, &[-1]), (1, &[1]))?;
    channel.copy(&reversed, &[1, 2, 3], &mut dst)?;
    assert_eq!(dst, [0, 3, 2, 1]);

    let empty = Region::new(&[usize::MAX, 0], (9, &[-1, 1]), (9, &[0, 0]))?;
    assert!(channel.plan::<u8>(&empty, &[], &[])?.is_none());
    let sizeless = channel.copy(&reversed, &[(); 3], &mut [(); 4]);
    assert_eq!(sizeless.map_err(|error| error.status()), Err(Status::InvalidSize));
    Ok(())
}

#[test]
fn a_stager_stages_where_the_drivers_reach_may_not_hold() -> Result<()> {
    let frame = rows(1, 64, [0, 0]);
    let mut bench = bench(pitched(), &frame, 256);
    bench.dma.reach.push(1..usize::MAX);
    let [x, y] = [4096, 8192].map(ptr::without_provenance_mut);
    let (request, staging) = (Request::vector(64, 1, x, 1, y, 1)?.unwrap(), &mut [0; 256]);
    for (device, abilities, is_staged) in
        [(0, pitched(), false), (1, pitched(), true), (0, Abilities::MINIMAL, true)]
    {
        // SAFETY: the stager only plans.
        let stager = unsafe { Stager::new(&bench.dma, Stream::null(device), abilities, staging) }?;
        for plan in [stager.plan_set(&request)?, stager.plan_get(&request)?] {
            assert_eq!(plan.steps().any(|step| matches!(letter(step), Some('p' | 'u'))), is_staged);
        }
    }
    Ok(())
}

#[test]
fn the_wait_after_an_error_is_repeated_if_it_panics() -> Result<()> {
    #[derive(Default)]
    struct Failing(Cell<u32>);
    // SAFETY: nothing is ever enqueued.
    unsafe impl Driver for Failing {
        unsafe fn copy(&self, _: Stream, _: &BoxCopy) -> Result<()> {
            Err(Error::new(Status::DriverError, format_args!("on purpose"), ""))
        }
        unsafe fn wait_stream(&self, _: Stream) -> Result<()> {
            assert!(self.0.replace(self.0.get() + 1) > 0, "on purpose");
            Ok(())
        }
        fn reaches(&self, _: Range<usize>) -> bool {
            true
        }
    }
    let (driver, frame) = (Failing::default(), rows(1, 64, [0, 0]));
    let mut channel = Channel::new(&driver, &mut [])?;
    let copy = AssertUnwindSafe(|| channel.copy(&frame, &[0u8; 64], &mut [0; 64]));
    assert!(panic::catch_unwind(copy).is_err());
    assert_eq!(driver.0.get(), 2);
    Ok(())
}
