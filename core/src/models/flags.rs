//! A real job and its real steps pass through a ring by flags, while those wrap around.

use core::ops::Range;
use core::ptr::{self, without_provenance_mut};
use core::sync::atomic::Ordering::{Acquire, Release};
use std::cell::RefCell;
use std::collections::VecDeque;

use loom::cell::Cell;
use loom::thread;

use super::{check_up_to, together};
use crate::execute::{ByFlags, Executor, Flags, Helpers, Job, Ticket};
use crate::layout::{Engine, Layout, LayoutSummary, Leg, Side, Step, Strided};
use crate::pack::Stores;
use crate::plan::{Flow, Mode, Plan, Situation, Staging};
use crate::platform::Memory;
use crate::sides::Sides;
use crate::sync::AtomicU32;
use crate::{Abilities, BoxCopy, Driver, Request, Result, Stream};

/// Three pieces of a byte each, in a ring with room for two.
const PAYLOAD: [u8; 3] = [7, 8, 9];
const WINDOW: usize = 2;
/// Addresses, which number the cells of a [`Ram`].
const SRC: usize = 1;
const DST: usize = SRC + PAYLOAD.len();
const RING: usize = DST + PAYLOAD.len();

#[derive(Clone)]
struct Ram(std::rc::Rc<[Cell<u8>]>);

impl Ram {
    fn new() -> Self {
        let ram = Self((0..RING + WINDOW).map(|_| Cell::new(0)).collect());
        ram.0[SRC..].iter().zip(PAYLOAD).for_each(|(cell, byte)| cell.set(byte));
        ram
    }

    fn copy(&self, copy: &BoxCopy) {
        let (src, dst) = (&self.0[copy.src.start.addr()..], &self.0[copy.dst.start.addr()..]);
        src.iter().zip(dst).take(copy.bytes()).for_each(|(src, dst)| dst.set(src.get()));
    }

    /// Writes all of it, as its next owner would, and gives what the destination held.
    fn reuse(&self) -> Vec<u8> {
        self.0.iter().map(|cell| cell.replace(0)).collect::<Vec<_>>()[DST..RING].to_vec()
    }
}

/// A contiguous run in the cells.
struct Run(Strided, Ram);

// SAFETY: it touches only cells, and those of the steps that its real layout gives.
unsafe impl Layout for Run {
    fn summary(&self, max_pitch: usize) -> LayoutSummary {
        self.0.summary(max_pitch)
    }

    unsafe fn move_on_host(&self, leg: Leg, range: Range<usize>, _: Stores) {
        let step = self.device_step(leg, range, Engine::Copy { max_pitch: 0 });
        let Step::Copy(copy) = step else { panic!("{step} is no copy") };
        self.1.copy(&copy);
    }

    fn device_step(&self, leg: Leg, range: Range<usize>, engine: Engine) -> Step {
        self.0.device_step(leg, range, engine)
    }
}

enum Command {
    Copy(BoxCopy),
    Write(*const AtomicU32, u32),
    Follow(*const AtomicU32, u32),
}

/// A stream's commands, which wait here until a thread of the model plays the device.
#[derive(Default)]
struct Commands(RefCell<VecDeque<Command>>);

impl Commands {
    fn push(&self, command: Command) -> Result<()> {
        self.0.borrow_mut().push_back(command);
        Ok(())
    }
}

// SAFETY: `Scene::advance` runs the commands in order.
unsafe impl Driver for Commands {
    unsafe fn copy(&self, _: Stream, copy: &BoxCopy) -> Result<()> {
        self.push(Command::Copy(*copy))
    }

    unsafe fn wait_stream(&self, _: Stream) -> Result<()> {
        panic!("an async call waited for its stream")
    }

    unsafe fn stream_write_value(&self, _: Stream, flag: &AtomicU32, value: u32) -> Result<()> {
        self.push(Command::Write(ptr::from_ref(flag), value))
    }

    unsafe fn stream_wait_value(&self, _: Stream, flag: &AtomicU32, value: u32) -> Result<()> {
        self.push(Command::Follow(ptr::from_ref(flag), value))
    }
}

/// A job whose steps are all enqueued.
struct Scene {
    ram: Ram,
    flags: Box<Flags>,
    ticket: Ticket,
    job: Job<Run>,
    commands: Commands,
}

impl Scene {
    fn new(flow: Flow) -> Self {
        let [src, dst, ring] = [SRC, DST, RING].map(without_provenance_mut::<u8>);
        let request = Request::vector(PAYLOAD.len() as i64, 1, src, 1, dst, 1).unwrap().unwrap();
        let (ram, commands, flags) = (Ram::new(), Commands::default(), Box::<Flags>::default());
        let layout = Run(Strided::new(&request, Side::Dst), ram.clone());
        let (host, device) = (Memory::Pageable, Memory::Device(0));
        let (from, to) = if flow == Flow::Upload { (host, device) } else { (device, host) };
        let abilities = Abilities { flags: true, ..Abilities::MINIMAL };
        let situation = Situation::new(Sides::on(0, from, to), Mode::Async, abilities, WINDOW);
        let situation = Situation { workers: 2, ..situation };
        let plan = Plan::new(&layout.summary(0), &situation).unwrap();
        let (pieces, window) = (plan.schedule.pieces(), plan.schedule.window());
        assert_eq!((plan.flow, pieces, window), (flow, PAYLOAD.len(), WINDOW));

        // Earlier jobs leave the flags two short of wrapping.
        (0..2).for_each(|_| flags.settle(flags.issue(i32::MAX as usize - 1)));
        let ticket = flags.issue(pieces);
        let executor = Executor { driver: &commands, stream: Stream::null(0), functions: None };
        // SAFETY: the plan is the layout's, and neither the layout nor the driver follows an address.
        // The scene keeps the flags, in their box, for as long as the commands.
        let job = unsafe {
            let job = Job::new(layout, plan, Staging::ring(ring));
            executor.run(&job, &mut ByFlags::new(&flags, ticket)).unwrap();
            job
        };
        Self { ram, flags, ticket, job, commands }
    }

    /// Runs the stream up to a wait that is not met, and says whether it ran to its end.
    fn advance(&self) -> bool {
        let mut commands = self.commands.0.borrow_mut();
        while let Some(command) = commands.front() {
            match *command {
                Command::Copy(copy) => self.ram.copy(&copy),
                // SAFETY: the flag is one of the scene's.
                Command::Write(flag, value) => unsafe { &*flag }.store(value, Release),
                Command::Follow(flag, value) => {
                    // SAFETY: as for a write.
                    if unsafe { &*flag }.load(Acquire).wrapping_sub(value).cast_signed() < 0 {
                        return false;
                    }
                }
            }
            commands.pop_front();
        }
        true
    }

    fn run_stream(&self) {
        while !self.advance() {
            thread::yield_now();
        }
    }

    /// Does the pieces that are ready.
    fn work(&self) {
        // SAFETY: `new` took the ticket from these flags, and ran the job by them.
        while unsafe { self.flags.work(self.ticket, &self.job) } {}
    }

    fn is_done(&self) -> bool {
        self.flags.is_done(self.ticket, &self.job)
    }
}

const FLOWS: [Flow; 2] = [Flow::Upload, Flow::Download];

#[test]
fn a_slot_has_one_owner_at_a_time_and_a_job_that_is_done_has_let_go() {
    for flow in FLOWS {
        check_up_to(4, move || {
            let worker = |scene: &Scene| {
                scene.work();
                while !scene.is_done() {
                    thread::yield_now();
                    scene.work();
                }
                assert_eq!(scene.ram.reuse(), PAYLOAD);
            };
            together(Scene::new(flow), &[worker, Scene::run_stream]);
        });
    }
}

/// A worker raises the flag only when it has done a piece, so news that is lost is lost for ever.
#[test]
fn the_stream_hears_of_every_piece_that_two_workers_finish() {
    for flow in FLOWS {
        check_up_to(2, move || {
            let stream = |scene: &Scene| _ = scene.advance();
            let scene = Scene::new(flow);
            scene.advance();
            let scene = together(scene, &[stream, Scene::work, Scene::work]);
            let finishes = (0..=PAYLOAD.len()).any(|_| {
                scene.work();
                scene.advance()
            });
            assert!(finishes && scene.is_done(), "the stream waits in vain");
            assert_eq!(scene.ram.reuse(), PAYLOAD);
        });
    }
}

#[test]
fn a_late_worker_neither_touches_a_settled_job_nor_lowers_its_flag() {
    loom::model(|| {
        let failure = |scene: &Scene| {
            scene.job.close(&Yielding);
            scene.flags.settle(scene.ticket);
            scene.ram.reuse();
        };
        let scene = Scene::new(Flow::Upload);
        scene.advance();
        let scene = together(scene, &[failure, Scene::work]);
        assert!(scene.advance(), "the stream waits in vain");
    });
}

/// Lets the model's other threads run while this one waits.
struct Yielding;

impl Helpers for Yielding {
    fn pause(&self, idle_rounds: u32) -> u32 {
        thread::yield_now();
        idle_rounds
    }
}
