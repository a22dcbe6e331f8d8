//! In any situation, a plan's steps write each byte once, stay in bounds and keep the limits.

use std::cell::{Cell, RefCell};
use std::{array, ptr};

use wharf_core::execute::{Alone, Direct, Executor, Job};
use wharf_core::layout::{Half, Layout, Side, Step, Swap};
use wharf_core::plan::{Flow, Mode, Plan, Route, Situation, Staging, Tuning};
use wharf_core::platform::Memory;
use wharf_core::sides::Sides;
use wharf_core::transfer::Transfer;
use wharf_core::{Abilities, Event, Function, Handle, MAX_RANK, Overlap, Request, Status, Stream};

use super::arguments::Caller;
use super::device::{BARRED, Device};
use super::generate::magnitude;
use super::moves::Moves;
use super::valid::{Valid, with_transfer};
use super::{Described, Dice, SIDES, Sample};

/// The thresholds of a real device, or ones so low that a few KiB take the ways of a large payload.
pub fn tuning(dice: &mut Dice) -> Tuning {
    let real = dice.u8(..8);
    if real < 2 {
        return [Tuning::DISCRETE, Tuning::INTEGRATED][usize::from(real)];
    }
    let mut up_to = |bits: u8| 2usize << dice.u8(..bits);
    Tuning {
        vendor_block_bytes: up_to(8),
        vendor_rows: up_to(6),
        in_place_word_bytes: up_to(5),
        link_threads: up_to(2),
        in_place_blocks: up_to(6),
        vendor_upload_bytes: up_to(10),
        vendor_cold_upload_bytes: up_to(9),
        vendor_alone_bytes: up_to(12),
        vendor_cold_bytes: up_to(12),
        wake_bytes: up_to(12),
        small_bytes: up_to(10),
        thread_bytes: up_to(10),
        woken_thread_bytes: up_to(11),
        max_piece_bytes: 8 * up_to(8),
        piece_grain_bytes: 3 * up_to(6),
        slot_gap_bytes: up_to(10),
        flag_gap_bytes: up_to(10),
        callback_gap_bytes: up_to(10),
        bounce_bytes: [up_to(11), up_to(11)],
        uncached_upload_bytes: up_to(12),
        cached_ring_bytes: up_to(12),
        uncached_download_bytes: up_to(12),
        link_blocks: up_to(3) as u32,
        ..Tuning::DISCRETE
    }
}

fn situation<'a>(dice: &mut Dice, tuning: &'a Tuning, ring_bytes: usize) -> Situation<'a> {
    use Memory::{Device, Managed, Pageable, Pinned, Unknown};
    let host = dice.pick(&[Pageable, Pageable, Pinned, Pinned, Unknown]);
    let device = dice.pick(&[Device(0), Device(0), Managed]);
    let mut abilities = Abilities::MINIMAL;
    (abilities.kernels, abilities.flags) = (dice.u8(..3) > 0, dice.bool());
    (abilities.copies_pageable, abilities.host_page_tables) = (true, dice.u8(..8) == 0);
    abilities.eager_upload_bytes = dice.pick(&[0, 1024]);
    let pitch = magnitude(dice, 4096);
    abilities.max_pitch = dice.pick(&[0, pitch, usize::MAX, usize::MAX]);
    abilities.multiprocessors = dice.pick(&[1, 132, u32::MAX]);
    let sides = match dice.u8(..10) {
        0 => Sides { feeder: Some(1), ..Sides::on(0, Device(1), Device(0)) },
        1 => Sides::on(0, host, dice.pick(&[Pageable, Pinned])),
        2..4 => Sides::on(0, device, Device(0)),
        4..7 => Sides::on(0, host, device),
        _ => Sides::on(0, device, host),
    };
    let upload =
        if sides.src.is_host() && !sides.dst.is_host() { Mode::Buffered } else { Mode::Async };
    Situation {
        sides,
        abilities,
        mode: dice.pick(&[Mode::Blocking, Mode::Blocking, Mode::Async, upload, Mode::DeviceOnly]),
        owned_source: dice.u8(..4) == 0,
        overlap: Overlap::None,
        has_table: false,
        ring_bytes,
        ring_is_pinned: true,
        has_bounce_buffer: dice.u8(..4) > 0,
        can_stream: false,
        dst_is_untouched: false,
        workers: dice.usize(..9),
        workers_asleep: dice.u8(..4) == 0,
        stream_is_idle: dice.bool(),
        tuning,
    }
}

/// The plan, unless a capture rules the transfer out, as it may only for the contract's reasons.
fn plan(shape: &dyn Layout, situation: &Situation<'_>) -> Option<Plan> {
    let Situation { sides, mode, abilities, ring_bytes, workers, .. } = *situation;
    let plan = Plan::new(&shape.summary(abilities.max_pitch), situation).inspect_err(|error| {
        let unpinned = |memory| matches!(memory, Memory::Pageable | Memory::Unknown);
        assert_eq!((error.status(), mode), (Status::NotSupported, Mode::DeviceOnly));
        assert!(unpinned(sides.src) || unpinned(sides.dst) || sides.feeder.is_some(), "{error}");
    });
    plan.ok().inspect(|plan| {
        assert!(!plan.uses_ring() || plan.schedule.ring_bytes() <= ring_bytes, "{plan:?}");
        assert!(plan.workers <= workers, "{plan:?}");
        assert!(!plan.bounces || situation.has_bounce_buffer, "{plan:?}");
        assert!(mode != Mode::DeviceOnly || (plan.flow == Flow::DeviceOnly && !plan.uses_ring()));
    })
}

/// Says what was being tried, if that ends in a panic.
struct Witness<'a>(&'a dyn std::fmt::Debug);

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The case was {:?}", self.0);
        }
    }
}

/// Five buffers of one size: the source's, the destination's, a temporary, the ring and the bounce buffer.
struct Bench<'a> {
    base: *mut u8,
    room: usize,
    table: &'a [i64],
    events: usize,
}

impl Bench<'_> {
    /// Plans and executes a transfer, whose sides have the bytes that `marks` do not bar.
    fn play(
        &self,
        shape: impl Layout + Clone,
        situation: Situation<'_>,
        marks: [&[u8]; 2],
    ) -> Option<Route> {
        let plan = plan(&shape, &situation)?;
        let [ring, bounce] = [3, 4].map(|buffer| self.base.wrapping_add(buffer * self.room));
        // SAFETY: the plan is the shape's, and the bench holds both sides and the staging.
        let job = unsafe { Job::new(shape.clone(), plan, Staging { ring, bounce }) };
        self.execute(&shape, &job, situation, marks);
        Some(plan.route)
    }

    fn execute(
        &self,
        shape: &dyn Layout,
        job: &Job<dyn Layout + '_>,
        situation: Situation<'_>,
        [readable, writable]: [&[u8]; 2],
    ) {
        let (plan, ring, bounce) = (job.plan(), 3 * self.room, 4 * self.room);
        let used = |used| if used { plan.schedule.ring_bytes() } else { 0 };
        let device = Device {
            situation,
            base: self.base,
            readable,
            unwritten: RefCell::new(writable.to_vec()),
            staging: [ring..ring + used(plan.uses_ring()), bounce..bounce + used(plan.bounces)],
            table: self.table,
            moved: Cell::default(),
        };
        let functions =
            array::from_fn(|index| Function(Handle(ptr::without_provenance_mut(index))));
        let functions = plan.uses_kernels().then_some(&functions);
        let executor = Executor { driver: &device, stream: Stream::null(0), functions };
        let event = Event { device: 0, handle: Handle::NULL };
        // SAFETY: the device takes any stream and event, and the bench holds all the memory.
        let done = unsafe {
            match (plan.route, plan.flow) {
                (Route::Relay, _) => {
                    executor.run_relay(event, (&executor, event), shape, plan, self.base.add(ring))
                }
                (_, Flow::DeviceOnly) => executor.run_on_device(shape, plan),
                (Route::Small, _) if plan.workers == 0 => {
                    executor.run_small(shape, plan, self.base.add(ring), || Ok(()))
                }
                _ => Direct::run(&executor, job, &Alone, &vec![event; self.events]),
            }
        };
        let all = shape.summary(0).payload_bytes;
        let due = match (plan.route, plan.flow) {
            (Route::Carried, _) | (_, Flow::Upload) => [0, all],
            (_, Flow::Download) => [all, 0],
            (_, Flow::HostOnly) => [0, 0],
            (_, Flow::DeviceOnly) => [all, all],
        };
        assert_eq!((done, device.moved.get()), (Ok(()), due), "{plan:?}");
    }

    /// Does a transfer as the runtime would: through the temporary, if its sides may overlap.
    fn transfer(
        &self,
        transfer: &impl Transfer<Layout: Clone>,
        situation: Situation<'_>,
        marks: [&[u8]; 2],
    ) -> Option<Route> {
        if transfer.overlap() != Overlap::Possible {
            return self.play(transfer.layout(situation.lead()), situation, marks);
        }
        let mut temporary = vec![BARRED; 3 * self.room];
        temporary[2 * self.room..][..transfer.payload_bytes()].fill(!BARRED);
        let (whole, place) = (transfer.layout(Side::Dst), self.base.wrapping_add(2 * self.room));
        self.play(Half::new(&whole, Side::Src, place), situation, [marks[0], &temporary])?;
        self.play(Half::new(&whole, Side::Dst, place), situation, [&temporary, marks[1]])
    }
}

fn validated(described: Described) -> Option<Valid> {
    let valid = match described {
        Described::Strided(request) => Ok(Valid::Strided(request)),
        Described::Converted(converted) => Ok(converted?.into()),
        Described::List(members) => Valid::list(&members),
        Described::Indexed(first, count, along, indices) => {
            Valid::indexed(first, count, along, &indices)
        }
        Described::Pointers(members) => Valid::pointers(
            &members[0],
            &members.iter().map(Request::addresses).collect::<Vec<_>>(),
        ),
    };
    Some(valid.unwrap())
}

/// Plans a small transfer of any shape, and executes it on a device that checks every byte that a
/// step touches. The memory ends as the oracle's does. Gives the route, if there was one.
pub fn steps_move_each_byte_once(dice: &mut Dice) -> Option<Route> {
    #[derive(Clone)]
    #[repr(align(256))]
    struct Block([u8; 256]);

    let (room, shared) = (dice.pick(&[256, 256, 1024, 1024, 4096, 4096, 16384]), dice.u8(..4) == 0);
    let (sample, tuning, ring_bytes) =
        (Sample::new(dice, room, shared), tuning(dice), magnitude(dice, room));
    let mut situation = situation(dice, &tuning, ring_bytes.max(room / 256));
    if shared {
        situation.sides = Sides::on(0, situation.sides.dst, situation.sides.dst);
        situation.mode = situation.mode.between(&situation.sides, || Overlap::Possible);
    }
    let _witness = Witness(&(&sample, shared, situation));

    let mut memory = vec![Block([0; 256]); 5 * room / 256];
    memory.iter_mut().take(2 * room / 256).for_each(|block| dice.fill(&mut block.0));
    let base = memory.as_mut_ptr().cast::<u8>();
    base.expose_provenance();
    // SAFETY: that is the first half of the memory, which nothing writes during a call.
    let snapshot = || unsafe { &*ptr::slice_from_raw_parts(base, 2 * room) }.to_vec();
    let (before, buffers) = (snapshot(), [0, if shared { 0 } else { room }]);
    let (mut expected, mut marks) = (before.clone(), [0; 2].map(|_| vec![BARRED; 3 * room]));
    for (places, bytes) in sample.elements() {
        let [from, to] = [0, 1].map(|side| buffers[side] + places[side]);
        expected[to..to + bytes].copy_from_slice(&before[from..from + bytes]);
        marks[0][from..from + bytes].fill(!BARRED);
        marks[1][to..to + bytes].fill(!BARRED);
    }
    let marks = [&marks[0][..], &marks[1][..]];

    let mut valid = validated(sample.describe(buffers.map(|at| base.wrapping_add(at))).unwrap())?;
    let overlap = with_transfer!(&valid, |transfer| transfer.overlap());
    let meets = shared && (0..room).any(|at| marks[0][at] & marks[1][at] != BARRED);
    assert!(!meets || overlap != Overlap::None, "the sides share a byte");
    assert!(shared || overlap == Overlap::None, "the buffers are apart");
    if sample.layout().is_some_and(|layout| layout.axes.iter().all(|axis| axis.src == axis.dst)) {
        assert_eq!(meets, overlap != Overlap::None, "the answer is exact for equal strides");
    }

    let table = valid.ship_table(&situation.sides);
    let bench = Bench { base, room, table: &table, events: dice.usize(..3) };
    let swap = if let Valid::Strided(request) = &valid { Swap::find(request) } else { None };
    let route = match swap.filter(|_| situation.abilities.kernels) {
        _ if overlap == Overlap::Identical => None,
        Some(swap) => Some(bench.play(swap, situation, marks)?),
        None => {
            Some(with_transfer!(&valid, |transfer| bench.transfer(transfer, situation, marks))?)
        }
    };
    assert!(snapshot() == expected, "the bytes differ from the oracle's after {route:?}");
    route
}

/// Plans a transfer of any size that the core accepts, at addresses that are made up. The steps that
/// start some of its slots keep the limits, and some runs of each are within the sides or the ring.
pub fn huge_plans_stay_in_bounds(dice: &mut Dice) {
    let (batched, mut caller) = (dice.u8(..4) == 0, Caller::new(dice));
    let call = if batched { caller.strided_call(MAX_RANK - 1) } else { caller.call() };
    let members = batched.then(|| caller.members());
    let valid = match &members {
        Some(members) => call.request().and_then(|first| members.check(first).ok()),
        None => call.check().ok().and_then(|mut transfers| transfers.pop()),
    };
    let Some(mut valid) = valid else { return };
    let (tuning, ring_bytes) = (tuning(dice), magnitude(dice, isize::MAX as usize));
    let situation = situation(dice, &tuning, ring_bytes);
    let _witness = Witness(&(&call, &members, situation));

    let (table, mut spans) = (valid.ship_table(&situation.sides), valid.spans());
    with_transfer!(&valid, |transfer| transfer.overlap());
    let shape: Box<dyn Layout> = with_transfer!(&valid, |it| Box::new(it.layout(situation.lead())));
    let Some(plan) = plan(&*shape, &situation) else { return };
    // Both buffers are given one address, so that one span covers whichever a step uses.
    let (ring, schedule) = (ptr::without_provenance_mut::<u8>(4096), plan.schedule);
    let (staging, used) =
        (Staging { ring, bounce: ring }, ring.addr()..ring.addr() + schedule.ring_bytes());
    if plan.uses_ring() {
        spans[usize::from(plan.flow == Flow::Download)] = vec![used.clone()];
    }

    let last = schedule.pieces() - 1;
    assert_eq!(schedule.bytes(last..last + 1).end, valid.payload_bytes());
    let lone_pieces = [dice.usize(..=last), last].map(|piece| piece..piece + 1);
    for pieces in schedule.slots().take(2).chain(lone_pieces) {
        let moved = if plan.bounces { schedule.lap(pieces.start) } else { pieces.clone() };
        let mut left = schedule.bytes(moved).len();
        for step in plan.steps(&*shape, staging, pieces.clone()).take(3) {
            let moves = match step {
                Step::Copy(copy) if plan.bounces => {
                    let moves = Moves::of_copy(copy, situation.abilities.max_pitch);
                    assert_eq!(
                        (moves.count, moves.bytes),
                        (1, schedule.bytes(pieces.clone()).len())
                    );
                    let fits = |at| used.contains(&at) && moves.bytes <= used.end - at;
                    assert!(moves.at(0).into_iter().all(fits), "{step} leaves the staging");
                    continue;
                }
                Step::Copy(copy) => Moves::of_copy(copy, situation.abilities.max_pitch),
                Step::Cast { .. } => panic!("a copy has the step {step}"),
                Step::Launch { kernel, blocks, parameter } => {
                    assert!((1..=Device::max_blocks(&situation)).contains(&blocks), "{step}");
                    Moves::of_launch(kernel, parameter.as_bytes(), &table)
                }
            };
            left = left.checked_sub(moves.count as usize * moves.bytes).expect("it is in its slot");
            for run in [0, dice.usize(..moves.count as usize) as u64, moves.count - 1] {
                for ((side, spans), at) in SIDES.iter().zip(&spans).zip(moves.at(run)) {
                    let held =
                        spans.iter().any(|span| span.contains(&at) && moves.bytes <= span.end - at);
                    assert!(held, "run {run} of {step:?} leaves {side:?}");
                }
            }
        }
    }
}
