//! Holds `Channel` and `Stager` to the oracle, on an engine with any limits, reach and cache.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::{array, ptr};

use wharf_core::{Abilities, Channel, Plan, Region, Result, Stager, Status, Step, Stream};

use super::{Axis, Dice, Dma, Fault, Layout, SIDES, Side, generate};

/// The largest alignment and cache line of the engines here.
const MAX_UNIT: usize = 128;

/// A way to make a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// `Channel::copy`.
    Blocking,
    /// `Channel::start`, and this many polls before the wait.
    Polled(usize),
    /// A `Stager`, with this side in the device's memory.
    Stager(Side),
}

/// A source, a destination and a staging buffer in one arena of noise, and an engine for them.
#[derive(Debug)]
pub struct Bench {
    /// The engine, which reaches all three buffers at first.
    pub dma: Dma,
    /// The source, the destination and the staging buffer.
    pub buffers: [*mut [u8]; 3],
    arena: Vec<u8>,
}

impl Bench {
    /// Each buffer has a length, and starts some bytes after an address that is aligned for anything.
    pub fn new(abilities: Abilities, places: [(usize, usize); 3]) -> Self {
        let room = |(skew, bytes): (usize, usize)| (skew + bytes).next_multiple_of(MAX_UNIT);
        let mut arena = vec![0; MAX_UNIT + places.map(room).iter().sum::<usize>()];
        Dice::with_seed(1).fill(&mut arena);
        let whole = ptr::slice_from_raw_parts_mut(arena.as_mut_ptr(), arena.len());
        let mut next = whole.cast::<u8>().map_addr(|start| start.next_multiple_of(MAX_UNIT));
        let buffers = places.map(|(skew, bytes)| {
            let start = next.wrapping_add(skew);
            next = next.wrapping_add(room((skew, bytes)));
            ptr::slice_from_raw_parts_mut(start, bytes)
        });
        // SAFETY: the bench keeps the arena for as long as the engine.
        let mut dma = unsafe { Dma::new(abilities, whole) };
        dma.reach = buffers.map(addresses).into();
        dma.lent = dma.reach[1..].into();
        Self { dma, buffers, arena }
    }

    /// Makes a transfer, checks every byte of the arena and the state of the engine, and returns the
    /// steps. A panic that the engine was told to raise gives `None`.
    pub fn transfer(&mut self, region: &Region, way: Way) -> Option<Result<Vec<Step>>> {
        if let Way::Stager(device) = way {
            self.dma.device = addresses(self.buffers[usize::from(device == Side::Dst)]);
        }
        let [src, dst, staging] = self.buffers.map(|buffer| {
            let start = buffer.addr() - self.arena.as_ptr().addr();
            start..start + buffer.len()
        });
        let mut expected = self.arena.clone();
        self.dma.copies.take();

        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.run(region, way)));
        let outcome = outcome.map_err(|why| why.is::<Fault>() || panic::resume_unwind(why)).ok();
        assert_eq!(self.dma.running.get(), 0, "a copy outlived the transfer");
        assert!(self.dma.cache_agrees_with_ram(), "the cache was left stale");

        let is_refused =
            matches!(&outcome, Some(Err(error)) if error.status() != Status::DriverError);
        for (from, to) in region.indices().filter(|_| !is_refused) {
            let (from, to) = (src.start + from, dst.start + to);
            let is_done = matches!(outcome, Some(Ok(_)));
            expected[to] = if is_done { expected[from] } else { self.arena[to] };
        }
        expected[staging.clone()].copy_from_slice(&self.arena[staging]);
        assert!(self.arena == expected, "wrong bytes for {region:?} by {way:?}: {outcome:?}");

        if let Some(Ok(steps)) = &outcome {
            let planned = steps.iter().filter_map(|step| match step {
                Step::Copy(copy) => Some(*copy),
                _ => None,
            });
            assert!(
                planned.eq(self.dma.copies.borrow().iter().copied()),
                "the plan was not followed"
            );
        }
        outcome
    }

    fn run(&self, region: &Region, way: Way) -> Result<Vec<Step>> {
        // SAFETY: the buffers are apart, and none of these references outlives this call.
        let (dma, [src, dst, staging]): (&'static Dma, [&'static mut [u8]; 3]) =
            unsafe { (&*ptr::from_ref(&self.dma), self.buffers.map(|buffer| &mut *buffer)) };
        let steps = |plan: Option<Plan>| plan.iter().flat_map(Plan::steps).collect();
        if let Way::Stager(device) = way {
            let request = layout_of(region).request(
                src[lowest(region, Side::Src)..].as_ptr(),
                dst[lowest(region, Side::Dst)..].as_mut_ptr(),
            )?;
            // SAFETY: the engine has its own abilities, and each buffer holds its side.
            return unsafe {
                let mut stager = Stager::new(dma, Stream::null(0), dma.abilities, staging)?;
                let plan = match device {
                    Side::Dst => stager.set(&request).and_then(|()| stager.plan_set(&request)),
                    Side::Src => stager.get(&request).and_then(|()| stager.plan_get(&request)),
                };
                plan.map(Some).map(steps)
            };
        }
        let mut channel = Channel::new(dma, staging)?;
        let Way::Polled(polls) = way else {
            channel.copy(region, src, dst)?;
            return channel.plan(region, src, dst).map(steps);
        };
        let (is_faulty, waits) = (dma.fault.get().is_some(), dma.waits.get());
        let mut pending = channel.start(region, src, dst);
        for _ in (0..polls).take_while(|_| pending.poll().is_pending()) {
            assert_eq!(dma.running.get(), 1, "one copy runs while a transfer is pending");
        }
        assert!(is_faulty || dma.waits.get() == waits, "a poll blocked");
        let (result, channel, src, dst) = pending.wait();
        result.and_then(|()| channel.plan(region, src, dst)).map(steps)
    }
}

/// Makes a transfer of bytes, and returns its way and its steps if it succeeded. Without a region,
/// the dice choose one.
pub fn transfers_keep_an_engines_limits(
    dice: &mut Dice,
    region: Option<Region>,
) -> Option<(Way, Vec<Step>)> {
    let abilities = abilities(dice);
    let region = region.unwrap_or_else(|| self::region(dice, abilities.alignment_bytes));
    let unit = abilities.alignment_bytes.max(abilities.cache_line_bytes);
    let staging_bytes = generate::magnitude(dice, 2048) + dice.pick(&[0, unit, 2 * unit]);
    let places =
        [region.src_len(), region.dst_len(), staging_bytes].map(|bytes| match dice.u8(..4) {
            0 => (dice.usize(..MAX_UNIT), bytes),
            _ => (0, bytes.next_multiple_of(unit)),
        });
    let mut bench = Bench::new(abilities, places);
    for reach in &mut bench.dma.reach[..2] {
        *reach = dice.pick(&[reach.clone(), reach.clone(), 0..0]);
    }
    bench.dma.is_eager = dice.bool();
    let fault =
        (dice.u8(..4) == 0).then(|| (dice.usize(..8), dice.pick(&[Fault::Error, Fault::Panic])));
    bench.dma.fault.set(fault);

    let polled = Way::Polled(dice.usize(..4));
    let [get, set] = SIDES.map(Way::Stager);
    let way = dice.pick(&[Way::Blocking, Way::Polled(usize::MAX), polled, get, set]);
    let outcome = bench.transfer(&region, way);
    let has_failed = fault.is_some() && bench.dma.fault.get().is_none();
    let (skew, bytes) = places[2];
    let has_room = skew.next_multiple_of(unit) + unit <= skew + bytes;
    let Some(Ok(steps)) = outcome else {
        let is_due = match outcome.and_then(Result::err).map(|error| error.status()) {
            None | Some(Status::DriverError) => has_failed,
            Some(Status::InvalidSize) => !has_room,
            Some(Status::NotSupported) => matches!(way, Way::Stager(side)
                if !is_aligned(&region, side, &bench, abilities.alignment_bytes)),
            Some(_) => false,
        };
        assert!(is_due, "{region:?} by {way:?} failed for no reason");
        return None;
    };
    assert!(has_room && !has_failed, "a failure was not reported");
    Some((way, steps))
}

/// Whether every run of one side's bytes starts and ends at a multiple of the alignment.
fn is_aligned(region: &Region, side: Side, bench: &Bench, alignment: usize) -> bool {
    let layout = layout_of(region);
    let start = bench.buffers[usize::from(side == Side::Dst)].addr() + lowest(region, side);
    let mut axes: Vec<_> = layout.axes.iter().filter(|axis| axis.extent > 1).collect();
    // An axis on which the source repeats is ordered by the destination.
    axes.sort_by_key(|axis| {
        if axis.stride(side) == 0 { axis.dst } else { axis.stride(side) }.abs()
    });
    let (mut run, mut bits) = (Some(1), start);
    for axis in axes {
        let distance = axis.stride(side).unsigned_abs();
        if run == Some(distance) {
            run = Some(distance * axis.extent);
        } else {
            bits |= run.take().unwrap_or(0) | distance;
        }
    }
    (bits | run.unwrap_or(0)) % alignment == 0
}

fn abilities(dice: &mut Dice) -> Abilities {
    let mut abilities = Abilities::MINIMAL;
    abilities.alignment_bytes = dice.pick(&[1, 1, 2, 4, 16, MAX_UNIT]);
    abilities.cache_line_bytes = dice.pick(&[1, 4, 32, MAX_UNIT]);
    let [pitch, width, height, depth] = array::from_fn(|limit| {
        if dice.bool() { usize::MAX } else { generate::magnitude(dice, [4096, 1024, 64, 4][limit]) }
    });
    abilities.max_pitch = dice.pick(&[pitch, pitch, 0]);
    abilities.max_width = width.max(abilities.alignment_bytes);
    (abilities.max_height, abilities.max_depth) = (height, depth);
    abilities
}

/// A region of bytes, which is mostly aligned.
fn region(dice: &mut Dice, alignment: usize) -> Region {
    let scale = dice.pick(&[alignment, alignment, alignment, 1]);
    let layout = generate::layout(dice, 8192 / scale);
    let shape = layout.axes.iter().map(|axis| axis.extent).chain([layout.elem_bytes * scale]);
    let [src, dst] = SIDES.map(|side| {
        let strides = layout.axes.iter().map(|axis| axis.stride(side) * scale as isize);
        (layout.origin(side) * scale, strides.chain([1]).collect::<Vec<_>>())
    });
    // A layout of the highest rank leaves no axis for the bytes of an element.
    Region::new(&shape.collect::<Vec<_>>(), (src.0, &src.1), (dst.0, &dst.1))
        .unwrap_or_else(|_| region(dice, alignment))
}

fn layout_of(region: &Region) -> Layout {
    let strides = region.src().1.iter().zip(region.dst().1);
    let axes = region.shape().iter().zip(strides);
    Layout {
        elem_bytes: 1,
        axes: axes.map(|(&extent, (&src, &dst))| Axis { extent, src, dst }).collect(),
    }
}

/// The index of a side's lowest element.
fn lowest(region: &Region, side: Side) -> usize {
    let offset = if side == Side::Src { region.src().0 } else { region.dst().0 };
    offset - layout_of(region).origin(side)
}

fn addresses(bytes: *mut [u8]) -> Range<usize> {
    bytes.addr()..bytes.addr() + bytes.len()
}
