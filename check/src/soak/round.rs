//! One round of the soak, in two halves.
//!
//! In the first, no thread holds the runtime for long, so it is started and ended under their feet.
//! In the second, all threads share all queues, and whichever is the last to finish finalizes.

use std::sync::{Arc, Mutex};
use std::{iter, thread};

use wharf::{Config, LogLevel, Priority, Queue, QueueFlags, QueueOptions, Result, Wharf};

use super::caller::Caller;
use crate::Options;
use crate::kit::{KIB, MIB, Pulse, Rng, Setup, Stop, Verdict, catching, ensure, lock};

/// The number of threads, and of the queues that they share.
const THREADS: usize = 16;
/// How often each thread starts afresh in the first half.
const LIVES: usize = 3;
/// What each thread does in the second half.
const ERRANDS: usize = 24;

/// What a round, or one of its threads, has done.
#[derive(Default)]
pub(super) struct Done {
    pub(super) transfers: u64,
    pub(super) inits: u64,
}

pub(super) fn run(options: &Options, pulse: &Pulse) -> Verdict<Done> {
    let mut rng = Rng::with_seed(options.seed);
    // Half of the rounds have what an application has. Only a rig's spy can limit pinning.
    let setups = Setup::ALL.into_iter().filter(|setup| setup.pin_limit == usize::MAX);
    let setup = rng.choice(Vec::from_iter(setups)).filter(|_| rng.bool()).unwrap_or(Setup::DEFAULT);
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&warnings);
    let config = (setup.change)(Config::new().with_backend(options.backend).with_host_devices(3))
        .with_log(LogLevel::Warn)
        .with_log_sink(move |_, line| lock(&sink).push(line.to_owned()));
    // For a megabyte, a tiny ring takes thousands of steps. With no kernels it can take a driver
    // call for each element, and so long that it would pass for a hang.
    let room = match setup.name {
        name if name.contains("tiny") => 64 * KIB,
        name if name.contains("without_kernels") => 256 * KIB,
        _ => 4 * MIB,
    };

    let mut done = Done::default();
    let halves = || {
        on_threads(&mut done, &mut rng, iter::repeat_n((), THREADS), |thread, rng, ()| {
            churn(&config, thread, rng, pulse)
        })?;
        let wharf = Wharf::with_config(&config)?;
        let queues = (0..THREADS).map(|_| queue(&wharf, &mut rng)).collect::<Result<Vec<_>>>()?;
        drop(wharf);
        on_threads(&mut done, &mut rng, iter::repeat_n(queues, THREADS), |thread, rng, queues| {
            share(&config, Caller::new(thread, rng, room, pulse), queues)
        })
    };
    catching(halves).map_err(|stop| stop.during(setup.name))?;
    let leak = lock(&warnings).iter().find(|line| line.contains("leaked")).cloned();
    ensure!(leak.is_none(), "finalize found a leak: {leak:?}");
    Ok(done)
}

/// Gives each input to `work` on a thread of its own, and adds up what they did.
fn on_threads<T: Send>(
    total: &mut Done,
    rng: &mut Rng,
    inputs: impl Iterator<Item = T>,
    work: impl Fn(usize, Rng, T) -> Verdict<Done> + Sync,
) -> Verdict {
    let verdicts: Vec<_> = thread::scope(|threads| {
        let start = |(thread, input)| {
            let (work, rng) = (&work, rng.fork());
            threads.spawn(move || catching(|| work(thread, rng, input)))
        };
        let started = Vec::from_iter(inputs.enumerate().map(start));
        started.into_iter().map(|thread| thread.join().expect("its panics are caught")).collect()
    });
    for (thread, verdict) in verdicts.into_iter().enumerate() {
        let done = verdict.map_err(|stop: Stop| stop.during(format_args!("thread {thread}")))?;
        total.transfers += done.transfers;
        total.inits += done.inits;
    }
    Ok(())
}

/// Inits, makes a queue, does one errand and finalizes, a few times.
fn churn(config: &Config, thread: usize, mut rng: Rng, pulse: &Pulse) -> Verdict<Done> {
    let mut transfers = 0;
    for _ in 0..LIVES {
        pulse.beat(thread, "init".into());
        let wharf =
            if rng.u8(..4) == 0 { Wharf::private(config) } else { Wharf::with_config(config) };
        let queues = [queue(&wharf?, &mut rng)?];
        transfers += Caller::new(thread, rng.fork(), 128 * KIB, pulse).errand(&queues)?;
        pulse.beat(thread, "finalize".into());
    }
    pulse.beat(thread, "done".into());
    Ok(Done { transfers, inits: LIVES as u64 })
}

/// Does errands on any of the queues, each within an init of its own.
fn share(config: &Config, mut caller: Caller<'_>, queues: Vec<Queue>) -> Verdict<Done> {
    let mut transfers = 0;
    for _ in 0..ERRANDS {
        let _hold = Wharf::with_config(config)?;
        transfers += caller.errand(&queues)?;
    }
    caller.finish(queues);
    Ok(Done { transfers, inits: ERRANDS as u64 })
}

/// A queue with any properties. Most are of the first device.
fn queue(wharf: &Wharf, rng: &mut Rng) -> Result<Queue> {
    let device = wharf.device(rng.u32(..wharf.device_count().max(1)) * u32::from(rng.bool()))?;
    if rng.u8(..16) == 0 {
        return device.default_queue();
    }
    let flags = [QueueFlags::OUT_OF_ORDER, QueueFlags::NON_BLOCKING, QueueFlags::PROFILING];
    let flags = flags.into_iter().filter(|_| rng.u8(..3) == 0).collect();
    let priority = if rng.bool() { Priority::Normal } else { Priority::High };
    let options = QueueOptions::default().with_flags(flags).with_priority(priority);
    // Sixteen rings of the default size would make a round a test of how fast the driver pins.
    let small = options.with_staging_bytes((256 * KIB) << rng.u8(..4));
    let tiny = wharf::raw::settings(wharf).staging_bytes < MIB;
    device.queue_with(if tiny || rng.u8(..8) == 0 { &options } else { &small })
}
