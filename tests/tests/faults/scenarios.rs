//! What the sweep does, on every back end: transfers by each route and of each shape, round trips
//! through the rest of the API, and the lives of the runtime and its objects.

use std::time::Duration;
use std::{ptr, thread};

use wharf::ElementType::{F32, F64, I16, U8};
use wharf::matrix::{Band, Conversion, Uplo};
use wharf::{Backend, Config, Device, QueueFlags, QueueOptions, Result, Wharf, raw};
use wharf_check::casts::CastTrial;
use wharf_check::kit::{
    Arena, KIB, Kind, Layout, MODES, Mode, Op, Rng, Setup, Trial, Verdict, page_bytes, same_bytes,
};
use wharf_check::shapes::{FORMS, Form, Shape};
use wharf_check::trips::{LiveObjects, TRIPS, Trip};
use wharf_core::{Callback, Handle, Stream};

use crate::stage::Stage;
use crate::trap::{self, Reach};
use crate::{bystander, gateway};

const ROOM: usize = 20 * KIB;
/// Doubles that go round the ring more than once.
const LAP: usize = 640;

const HOST: Kind = Kind::Pageable;
const DEVICE: Kind = Kind::DEVICE;

type Change = fn(Config) -> Config;
pub(crate) const PLAIN: Change = |config| config;

pub(crate) struct Scenario {
    pub(crate) name: String,
    pub(crate) change: Change,
    pub(crate) reach: Reach,
    /// Whether a stand-in's devices are peers. On the host back end, only 0 and 1 are.
    pub(crate) peers: bool,
    pub(crate) body: Box<dyn Fn(&Stage<'_>) -> Verdict>,
}

impl Scenario {
    pub(crate) fn new(
        name: String,
        change: Change,
        body: impl Fn(&Stage<'_>) -> Verdict + 'static,
    ) -> Self {
        Self { name, change, reach: Reach::Usual, peers: false, body: Box::new(body) }
    }
}

/// The source's kind of memory, and the destination's unless it is in the same arena.
type Sides = (Kind, Option<Kind>);

/// A transfer on a cold runtime, in each of these modes.
fn transfers(
    name: &str,
    route: &'static str,
    change: Change,
    (sides, modes): (Sides, &[Mode]),
    shape: impl Fn() -> Shape,
) -> Vec<Scenario> {
    let scenario = |&mode: &Mode| {
        let (name, shape) = (format!("{name}, {mode:?}, {sides:?}"), shape());
        let body = move |stage: &Stage<'_>| transfer(stage, route, &shape, mode, sides);
        Scenario { peers: sides.1 == Some(Kind::Device(1)), ..Scenario::new(name, change, body) }
    };
    modes.iter().map(scenario).collect()
}

fn transfer(
    stage: &Stage<'_>,
    route: &str,
    shape: &Shape,
    mode: Mode,
    (from, to): Sides,
) -> Verdict {
    let wharf = Wharf::with_config(&stage.config())?;
    let (queue, mut rng, mut batches) = (wharf.device(0)?.queue()?, Rng::with_seed(1), Vec::new());
    let src = Arena::new(&wharf, from, ROOM)?;
    let other = to.map(|kind| Arena::new(&wharf, kind, ROOM)).transpose()?;
    let dst = other.as_ref().unwrap_or(&src);
    // A byte of an element is one whose earlier value does not matter.
    let [over_zeros, over_ones] = [0, 1].map(|earlier| {
        let mut bytes = vec![earlier; dst.bytes()];
        shape.apply(&vec![1; src.bytes()], &mut bytes);
        bytes
    });
    let in_element = |at: usize| over_zeros[at] == over_ones[at];
    let streams = route == "streaming";
    if streams {
        if !raw::platform(&wharf)?.abilities(0)?.streaming {
            return Ok(());
        }
        // SAFETY: the arenas hold the shape. This first call loads the kernels.
        batches.push(unsafe { shape.call(&queue, [&src, dst], mode) }?);
    }
    while stage.goes_on() {
        let source = src.scramble(&mut rng)?;
        let before = if to.is_some() { dst.scramble(&mut rng)? } else { source.clone() };
        let mut expected = before.clone();
        shape.apply(&source, &mut expected);
        let done = stage.attempt(|| {
            // SAFETY: the arenas hold the shape, and their drop waits.
            batches.push(unsafe { shape.call(&queue, [&src, dst], mode) }?);
            match mode {
                // The ledger cannot see the flag by which a streaming kernel says that it has ended.
                _ if streams => queue.device().wait(),
                Mode::Blocking => Ok(()),
                _ => queue.wait(),
            }
        })?;
        let found = dst.read(0..dst.bytes())?;
        stage.check_written(done.is_some(), &found, [&before, &expected], in_element)?;
        if to.is_some() {
            src.holds("the source", &source)?;
        }
    }
    drop((src, other));
    stage.end((batches, queue, wharf)).and(stage.took(route))
}

pub(crate) fn routes() -> Vec<Scenario> {
    use Kind::{Device, Managed, PartlyPinned, Pinned};
    type Axes = &'static [(usize, isize, isize)];
    const DENSE: Axes = &[(LAP, 1, 1)];
    const NARROW: Axes = &[(LAP, 2, 3)];
    const ROWS: Axes = &[(16, 1, 1), (40, 20, 24)];
    let [no_flags, no_workers, no_kernels]: [(&str, Change); 3] = [
        (" without flags", Config::without_flags),
        (" without workers", |config| config.with_threads(0)),
        (" without kernels", Config::without_kernels),
    ];
    let plain = ("", PLAIN);
    let routes: &[(_, _, _, _, Axes)] = &[
        ("vendor", plain, Op::Set, (Pinned, Some(DEVICE)), DENSE),
        ("vendor", plain, Op::Get, (DEVICE, Some(Pinned)), ROWS),
        (
            "vendor",
            no_kernels,
            Op::Copy,
            (DEVICE, Some(DEVICE)),
            &[(8, 1, 1), (4, 9, 9), (3, 40, -40)],
        ),
        ("kernel", plain, Op::Copy, (DEVICE, Some(DEVICE)), NARROW),
        ("kernel", plain, Op::Set, (Pinned, Some(DEVICE)), &[(LAP, 1, 3)]),
        ("kernel", plain, Op::Copy, (Managed, Some(DEVICE)), NARROW),
        ("carried", plain, Op::Fill, (HOST, Some(DEVICE)), NARROW),
        ("small", plain, Op::Set, (HOST, Some(DEVICE)), &[(20, 2, 1)]),
        ("small", plain, Op::Get, (DEVICE, Some(HOST)), &[(20, 2, 3)]),
        ("staged by copy", plain, Op::Set, (HOST, Some(DEVICE)), DENSE),
        ("staged by copy", plain, Op::Set, (HOST, Some(DEVICE)), ROWS),
        ("staged by copy", plain, Op::Get, (DEVICE, Some(PartlyPinned)), &[(LAP, 1, 2)]),
        ("staged by kernel", plain, Op::Set, (HOST, Some(DEVICE)), NARROW),
        ("staged by kernel", plain, Op::Get, (DEVICE, Some(HOST)), NARROW),
        ("staged by kernel,", plain, Op::Set, (HOST, Some(DEVICE)), &[(LAP / 4, 2, 3)]),
        ("staged", no_flags, Op::Set, (HOST, Some(DEVICE)), NARROW),
        ("staged", no_flags, Op::Get, (DEVICE, Some(HOST)), NARROW),
        ("staged", no_workers, Op::Set, (HOST, Some(DEVICE)), NARROW),
        ("staged", no_workers, Op::Get, (DEVICE, Some(HOST)), NARROW),
        ("staged", no_kernels, Op::Set, (HOST, Some(DEVICE)), &[(LAP, 2, 2)]),
        ("host", plain, Op::Copy, (HOST, Some(Pinned)), NARROW),
        ("host", plain, Op::Fill, (HOST, Some(HOST)), NARROW),
        ("temporary", plain, Op::Copy, (DEVICE, None), NARROW),
        ("temporary", plain, Op::Copy, (HOST, None), NARROW),
        ("nothing", plain, Op::Copy, (DEVICE, None), DENSE),
        ("kernel", plain, Op::Copy, (DEVICE, Some(Device(1))), NARROW),
        ("relay", plain, Op::Copy, (Device(2), Some(DEVICE)), NARROW),
        ("relay", plain, Op::Copy, (DEVICE, Some(Device(2))), DENSE),
        ("staged", plain, Op::Copy, (Device(2), Some(HOST)), NARROW),
    ];
    let scenarios =
        |&(route, (how, change), op, sides, axes): &(&'static str, (&str, Change), _, Sides, _)| {
            let trial = Trial::new(op, Mode::Blocking, Layout::new(8, axes));
            let name = format!("{route}{how}, {op:?} of {}", trial.layout);
            let buffers = op == Op::Set && sides.0 == HOST && axes != DENSE;
            let modes = [&MODES[..], if buffers { &[Mode::Buffered] } else { &[] }].concat();
            transfers(&name, route, change, (sides, &modes), || Shape::strided(trial.clone()))
        };
    // Only CUDA's own copy takes a short source at once, so this one's route depends on the driver.
    let short = || Shape::strided(Trial::new(Op::Set, Mode::Blocking, Layout::new(8, DENSE)));
    let short =
        transfers("a short run", "", PLAIN, ((HOST, Some(DEVICE)), &[Mode::Buffered]), short);
    let patient: Change = |config| {
        let mut tuning = Setup::tiny_tuning();
        tuning.streaming.start_timeout = Duration::MAX;
        config.tuning(tuning)
    };
    let streamed = [(HOST, Some(DEVICE)), (DEVICE, Some(HOST))].map(|sides| {
        let shape = || Shape::strided(Trial::new(Op::Copy, Mode::Blocking, Layout::new(8, NARROW)));
        let (from, to) = if sides.0 == HOST { (F64, I16) } else { (I16, F64) };
        let cast = || Shape::cast(CastTrial::vector(from, to, 1100, [2, 2]));
        let call = (sides, &[Mode::Blocking][..]);
        let mut scenarios = transfers("streaming", "streaming", patient, call, shape);
        scenarios.extend(transfers("streaming, a cast", "streaming", patient, call, cast));
        scenarios
    });
    routes.iter().flat_map(scenarios).chain(short).chain(streamed.into_iter().flatten()).collect()
}

pub(crate) fn shapes() -> Vec<Scenario> {
    let (up, down, across) = ((HOST, Some(DEVICE)), (DEVICE, Some(HOST)), (DEVICE, Some(DEVICE)));
    let band = Band { kl: 9, ku: 4 };
    let mut scenarios = Vec::new();
    for (conversion, sides) in [
        (Conversion::Triangle(Uplo::Upper), up),
        (Conversion::StrictTriangle(Uplo::Lower), down),
        (Conversion::ToPacked(Uplo::Lower), across),
        (Conversion::FromPacked(Uplo::Upper), up),
        (Conversion::ToBanded(band), down),
        (Conversion::FromBanded(band), across),
        (Conversion::Transpose, up),
        (Conversion::Transpose, across),
        (Conversion::Transpose, (DEVICE, None)),
        (Conversion::Transpose, (HOST, None)),
    ] {
        let shape = || Shape::converted(conversion, 24);
        scenarios.extend(transfers(&format!("{conversion:?}"), "", PLAIN, (sides, &MODES), shape));
    }
    let far = (Kind::Device(2), Some(DEVICE));
    for form in FORMS {
        let ways = [(up, false), (down, true), (across, false), (far, form == Form::Pointers)];
        for (sides, prepared) in ways {
            let (name, shape) = (format!("{form:?}, prepared: {prepared}"), || {
                Shape::batch(form, 8 * KIB, prepared)
            });
            scenarios.extend(transfers(&name, "", PLAIN, (sides, &MODES), shape));
        }
    }
    scenarios
}

pub(crate) fn casts() -> Vec<Scenario> {
    let (up, down, across) = ((HOST, Some(DEVICE)), (DEVICE, Some(HOST)), (DEVICE, Some(DEVICE)));
    let no_kernels: Change = Config::without_kernels;
    let casts: [(_, Change, Sides, _, _); 9] = [
        ("staged by copy", PLAIN, up, F64, I16),
        ("staged by kernel", PLAIN, up, I16, F64),
        ("staged by copy", PLAIN, down, I16, F64),
        ("staged by kernel", PLAIN, down, F64, U8),
        ("kernel", PLAIN, across, F32, I16),
        ("staged by copy", no_kernels, across, F64, I16),
        ("relay", PLAIN, (Kind::Device(2), Some(DEVICE)), F64, I16),
        ("temporary", PLAIN, (DEVICE, None), I16, F32),
        ("host", PLAIN, (HOST, Some(HOST)), I16, F32),
    ];
    let scenarios = |(route, change, sides, from, to)| {
        let modes = [&MODES[..], if sides == up { &[Mode::Buffered] } else { &[] }].concat();
        let shape = || Shape::cast(CastTrial::vector(from, to, LAP, [1, 1]));
        transfers(
            &format!("{route}, a cast of {from} to {to}"),
            route,
            change,
            (sides, &modes),
            shape,
        )
    };
    casts.into_iter().flat_map(scenarios).collect()
}

pub(crate) fn trips() -> Vec<Scenario> {
    let scenarios = |&(name, trip): &(&str, Trip)| {
        let mixed = QueueFlags::OUT_OF_ORDER | QueueFlags::PROFILING;
        let own_pool: Change = Config::without_pools;
        [(PLAIN, QueueFlags::empty(), 0), (own_pool, mixed, 2)].map(|(change, flags, second)| {
            let name = format!("{name}, on {flags:?} and device {second}");
            Scenario::new(name, change, move |stage| round_trip(stage, trip, flags, second, false))
        })
    };
    TRIPS.iter().flat_map(scenarios).chain(gateway::scenarios()).collect()
}

pub(crate) fn trips_with_a_bystander() -> Vec<Scenario> {
    let scenario = |&(name, trip): &(&str, Trip)| {
        let body = move |stage: &Stage<'_>| round_trip(stage, trip, QueueFlags::empty(), 0, true);
        Scenario::new(format!("{name}, with a bystander"), PLAIN, body)
    };
    TRIPS.iter().map(scenario).collect()
}

/// A trip over a queue of the first device, with these flags, and a plain one of device `second`.
fn round_trip(
    stage: &Stage<'_>,
    trip: Trip,
    flags: QueueFlags,
    second: u32,
    with_bystander: bool,
) -> Verdict {
    let wharf = Wharf::with_config(&stage.config())?;
    let first = wharf.device(0)?.queue_with(&QueueOptions::default().with_flags(flags))?;
    let (queues, mut remains, mut next) =
        ([first, wharf.device(second)?.queue()?], Vec::new(), 1..);
    while stage.goes_on() {
        let (sent, blank) = (Vec::from_iter(next.by_ref().take(256)), [0; 256]);
        let mut back = blank;
        let mut attempt = || stage.attempt(|| trip(&queues, &sent, &mut back));
        let done = if with_bystander { bystander::beside(&wharf, attempt) } else { attempt() }?;
        stage.check_written(done.is_some(), &back, [&blank, &sent], |_| true)?;
        remains.push(done);
    }
    stage.end((remains, queues, wharf))
}

pub(crate) fn lives() -> Vec<Scenario> {
    type Make = fn(&Device) -> Result<LiveObjects>;
    let lives: [(&str, Make); 7] = [
        ("a warm-up", |device| device.warm_up().map(kept)),
        ("queues", queues),
        ("library handles", handles),
        ("a workspace", workspace),
        ("timed events", timed_events),
        ("pinning", pinning),
        ("a pool", pool),
    ];
    let scenario = |(name, make): (&str, Make)| {
        Scenario::new(name.into(), PLAIN, move |stage| {
            let (wharf, mut made) = (Wharf::with_config(&stage.config())?, Vec::new());
            while stage.goes_on() {
                made.push(stage.attempt(|| make(&wharf.device(0)?))?);
            }
            stage.end((made, wharf))
        })
    };
    let thorough = |scenario| Scenario { reach: Reach::Thorough, ..scenario };
    let whole = Scenario::new("init to finalize".into(), PLAIN, init_to_finalize);
    let sleep = Scenario::new("a wait that sleeps".into(), PLAIN, a_wait_that_sleeps);
    lives.map(scenario).into_iter().chain([whole]).map(thorough).chain([sleep]).collect()
}

fn kept(objects: impl Sized + 'static) -> LiveObjects {
    Box::new(objects)
}

fn init_to_finalize(stage: &Stage<'_>) -> Verdict {
    let (config, mut made) = (stage.config(), Vec::new());
    while stage.goes_on() {
        let (sent, mut back) = ([7; KIB], [0; KIB]);
        let done = stage.attempt(|| {
            let queue = Wharf::with_config(&config)?.current_device()?.default_queue()?;
            let mut buffer = queue.managed_zeros::<u8>(sent.len())?;
            wharf::scope(|scope| scope.copy(&queue, &sent, &mut buffer).map(drop))?;
            queue.copy(&buffer, &mut back).map(|()| buffer)
        })?;
        stage.check_written(done.is_some(), &back, [&[0; KIB], &sent], |_| true)?;
        made.push(done);
    }
    stage.end(made)
}

fn queues(device: &Device) -> Result<LiveObjects> {
    let flags = QueueFlags::OUT_OF_ORDER | QueueFlags::DEFAULT;
    let (chosen, plain) =
        (device.queue_with(&QueueOptions::default().with_flags(flags))?, device.queue()?);
    plain.switch_flags(QueueFlags::OUT_OF_ORDER, true)?;
    let confined = QueueOptions::default().with_compute_units(1);
    let confined = (device.backend() != Backend::Host).then(|| device.queue_with(&confined));
    Ok(kept((chosen, plain, confined.transpose()?)))
}

fn handles(device: &Device) -> Result<LiveObjects> {
    let queue = device.queue()?;
    if device.backend() != Backend::Host {
        queue.raw_blas_handle().and_then(|_| queue.raw_sparse_handle())?;
    }
    queue.pointer_mode().and_then(|mode| queue.set_pointer_mode(mode))?;
    // SAFETY: the null stream is always live.
    unsafe { queue.set_raw_stream(ptr::null_mut()) }.map(|()| kept(queue))
}

fn workspace(device: &Device) -> Result<LiveObjects> {
    let queue = device.queue()?;
    queue.workspace(KIB).and_then(|_| queue.workspace(2 * KIB))?;
    queue.pointer_arrays(1).and_then(|_| device.memory_usage()).map(|_| kept(queue))
}

fn timed_events(device: &Device) -> Result<LiveObjects> {
    let (queue, start, end) = (device.queue()?, device.timed_event()?, device.timed_event()?);
    queue.record(&start).and_then(|()| queue.record(&end))?;
    end.elapsed_since(&start).and_then(|_| queue.poll()).and_then(|_| device.wait())?;
    Ok(kept((queue, start, end)))
}

fn pinning(device: &Device) -> Result<LiveObjects> {
    let (wharf, mut pages) = (raw::wharf_of(device), vec![0u8; page_bytes()]);
    // SAFETY: the range is unpinned before it goes, and nothing else uses it.
    unsafe {
        wharf.pin(pages.as_mut_ptr(), pages.len())?;
        let found = wharf.memory_at(pages.as_ptr());
        wharf.unpin(pages.as_mut_ptr()).and(found).map(kept)
    }
}

fn pool(device: &Device) -> Result<LiveObjects> {
    let queue = device.queue()?;
    device.set_pool(&wharf::PoolOptions::default().with_initial_bytes(KIB))?;
    let buffer = queue.pooled_zeros::<u8>(KIB)?;
    device.trim_pool(0).map(|()| kept(buffer))
}

/// The queue stands still until its wait has given up polling.
fn a_wait_that_sleeps(stage: &Stage<'_>) -> Verdict {
    unsafe fn until_asleep(_: *const (), _succeeded: bool) {
        while !trap::is_asleep() {
            thread::sleep(Duration::from_micros(100));
        }
    }
    let wharf = Wharf::with_config(&stage.config())?;
    let (queue, platform) = (wharf.device(0)?.queue()?, raw::platform(&wharf)?);
    let stream = Stream { device: 0, handle: Handle(queue.raw_stream()?) };
    let (source, mut back) = (queue.upload(&[7u8; 64])?, queue.pinned_zeros::<u8>(64)?);
    while stage.goes_on() {
        // SAFETY: the stream is the queue's, the callback takes no data, and the buffers' drop
        // waits.
        let done = stage.attempt(|| unsafe {
            platform.call_back(stream, Callback { run: until_asleep, data: ptr::null() })?;
            queue.copy_async(&source, &mut back).and(queue.wait())
        })?;
        if done.is_some() {
            same_bytes("the download", &back, &[7; 64])?;
        }
    }
    stage.end((source, back, queue, wharf))
}
