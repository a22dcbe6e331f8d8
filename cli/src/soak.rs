//! `wharf check --soak`: runs the soak, reports its progress, and gives the seed of a failure.

use std::time::{Duration, Instant};
use std::{fmt, mem};

use serde::Serialize;
use wharf::Wharf;
use wharf_check::Options;
use wharf_check::kit::Stop;
use wharf_check::soak::{Counts, Footprint, Load, Soak};
use wharf_core::quantity::{Counted, Size};

use crate::failure::{Failure, Result};
use crate::info::Info;
use crate::output::Output;

/// The time between two lines of progress.
const INTERVAL: Duration = Duration::from_secs(10);

/// `wharf` is a private runtime, which keeps the device open between rounds.
pub(crate) fn run(wharf: Wharf, options: &Options, seconds: u32, output: Output) -> Result<()> {
    let (machine, seed) = (Info::of(&wharf), options.seed);
    output.progress(format_args!("{machine}\n\nSoaking for {seconds} s with seed {seed}."))?;
    let mut soak = Soak::new(*options, wharf.device(0)?).map_err(|stop| match stop {
        Stop::Skip(need) => lacking(&need),
        Stop::Fail(how) => Failure::Device(how),
    })?;
    let (start, mut due) = (Instant::now(), INTERVAL);
    let failure = loop {
        match soak.round(Load::FULL) {
            Ok(()) => {}
            Err(Stop::Skip(need)) => return Err(lacking(&need)),
            Err(Stop::Fail(how)) => break Some((how, soak.next.seed)),
        }
        if let Some(&last) = soak.footprints.last().filter(|_| start.elapsed() >= due) {
            due = start.elapsed() + INTERVAL;
            output.progress(format_args!(
                "{}; {}",
                Totals::new(&soak, start),
                Usage::from(last)
            ))?;
        }
        if start.elapsed().as_secs() >= seconds.into() {
            break soak.growth().map(|how| (how, seed));
        }
    };
    let [early, late] = soak.trend().map_or([None; 2], |trend| trend.map(|it| Some(it.into())));
    let totals = Totals::new(&soak, start);
    if failure.is_some() {
        // After a hang, closing the device would hang too.
        mem::forget((soak, wharf));
    }
    let (failure, replay_seed) = failure.unzip();
    output.document(&Results { machine, seed, totals, early, late, failure, replay_seed })?;
    replay_seed.map_or(Ok(()), |seed| {
        let replay = format!("wharf check --soak {seconds} --seed {seed}");
        Err(Failure::Wrong(format!("the soak failed, and `{replay}` starts with the same round")))
    })
}

fn lacking(need: &str) -> Failure {
    Failure::Input(format!("the soak {need}"))
}

#[derive(Debug, Serialize)]
struct Totals {
    seconds: f64,
    rounds: usize,
    transfers: u64,
    inits: u64,
}

impl Totals {
    fn new(soak: &Soak, start: Instant) -> Self {
        let (Counts { transfers, inits }, rounds) = (soak.counts, soak.footprints.len());
        Self { seconds: start.elapsed().as_secs_f64(), rounds, transfers, inits }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seconds, rounds, transfers, inits } = *self;
        let [transfers, inits] = [Counted(transfers, "transfer"), Counted(inits, "init")];
        write!(f, "{seconds:.0} s, {}, {transfers}, {inits}", Counted(rounds, "round"))
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Usage {
    heap_bytes: usize,
    resident_bytes: usize,
    device_bytes: usize,
    threads: usize,
}

impl From<Footprint> for Usage {
    fn from(Footprint { heap_bytes, resident_bytes, device_bytes, threads }: Footprint) -> Self {
        Self { heap_bytes, resident_bytes, device_bytes, threads }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (resident, device) = (Size(self.resident_bytes), Size(self.device_bytes));
        write!(
            f,
            "{} of heap, {resident} resident, {device} on the device, {}",
            Size(self.heap_bytes),
            Counted(self.threads, "thread")
        )
    }
}

#[derive(Debug, Serialize)]
struct Results {
    machine: Info,
    seed: u64,
    #[serde(flatten)]
    totals: Totals,
    early: Option<Usage>,
    late: Option<Usage>,
    failure: Option<String>,
    replay_seed: Option<u64>,
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.early.zip(self.late) {
            Some((early, late)) => writeln!(f, "Once warm:  {early}\nAt the end: {late}")?,
            None => writeln!(f, "There were too few rounds to judge the memory.")?,
        }
        match &self.failure {
            Some(how) => write!(f, "Failed after {}: {how}", self.totals),
            None => write!(f, "Passed: {}", self.totals),
        }
    }
}
