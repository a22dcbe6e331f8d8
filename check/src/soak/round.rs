//! One round of the soak, in two halves.
//!
//! In the first half, each thread inits and finalizes repeatedly, so the runtime starts and ends
//! while other threads use it. In the second, all threads share all queues, and the last to finish
//! finalizes.

use std::ops::AddAssign;
use std::sync::{Arc, Mutex};

use wharf::{Config, LogLevel, Priority, Queue, QueueFlags, QueueOptions, Result, Wharf};

use super::client::Client;
use super::threads::{THREADS, Threads};
use crate::Options;
use crate::kit::{Arena, Heartbeat, KIB, MIB, Rng, Setup, Verdict, catching, ensure, lock};

/// How much each thread does in a round.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// How many times each thread inits and finalizes in the first half.
    pub restarts: u64,
    /// How many operations each thread does in the second half.
    pub operations: u64,
}

impl Load {
    /// The load of `wharf check --soak`.
    pub const FULL: Self = Self { restarts: 3, operations: 24 };
}

/// What a thread, a round or a soak has done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// The transfers and round trips that were checked.
    pub transfers: u64,
    /// The inits, each of which had its finalize.
    pub inits: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.transfers += other.transfers;
        self.inits += other.inits;
    }
}

pub(super) fn run(
    threads: &Threads,
    options: &Options,
    load: Load,
    heartbeat: &Heartbeat,
) -> Verdict<Counts> {
    let mut rng = Rng::with_seed(options.seed);
    // Half of the rounds use the default settings. Limits on pinning are left out, because only a
    // fixture's spy can impose them.
    let setups = Setup::ALL.into_iter().filter(|setup| setup.pin_limit == usize::MAX);
    let setup = rng.choice(Vec::from_iter(setups)).filter(|_| rng.bool()).unwrap_or(Setup::DEFAULT);
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&warnings);
    let config = (setup.change)(Config::new().with_backend(options.backend).with_host_devices(3))
        .with_log(LogLevel::Warn)
        .with_log_sink(move |_, line| lock(&sink).push(line.to_owned()));
    // A tiny ring takes thousands of steps for a megabyte. Without kernels, a transfer can take a
    // driver call for each element, and so last long enough to look like a hang.
    let arena_bytes = match setup.name {
        name if name.contains("tiny") => 64 * KIB,
        name if name.contains("without_kernels") => 256 * KIB,
        _ => 4 * MIB,
    };

    let mut total = Counts::default();
    let halves = || {
        let first = threads.run(&mut rng, (), |thread, rng, managed, ()| {
            churn(&config, thread, rng, managed, load.restarts, heartbeat)
        })?;
        let wharf = Wharf::with_config(&config)?;
        let queues = (0..THREADS).map(|_| queue(&wharf, &mut rng)).collect::<Result<Vec<_>>>()?;
        drop(wharf);
        let second = threads.run(&mut rng, queues, |thread, rng, managed, queues| {
            let client = Client::new(thread, rng, arena_bytes, managed, heartbeat);
            share_queues(&config, client, queues, load.operations)
        })?;
        first.into_iter().chain(second).for_each(|counts| total += counts);
        Ok(())
    };
    catching(halves).map_err(|stop| stop.during(setup.name))?;
    let leak = lock(&warnings).iter().find(|line| line.contains("leaked")).cloned();
    ensure!(leak.is_none(), "finalize found a leak: {leak:?}");
    Ok(total)
}

/// Repeatedly inits, makes a queue, does one operation and finalizes.
fn churn(
    config: &Config,
    thread: usize,
    mut rng: Rng,
    managed: &[Arena],
    inits: u64,
    heartbeat: &Heartbeat,
) -> Verdict<Counts> {
    let mut transfers = 0;
    for _ in 0..inits {
        heartbeat.beat(thread, "init".into());
        let wharf =
            if rng.u8(..4) == 0 { Wharf::private(config) } else { Wharf::with_config(config) };
        let queues = [queue(&wharf?, &mut rng)?];
        transfers +=
            Client::new(thread, rng.fork(), 128 * KIB, managed, heartbeat).operate(&queues)?;
        heartbeat.beat(thread, "finalize".into());
    }
    heartbeat.beat(thread, "done".into());
    Ok(Counts { transfers, inits })
}

/// Does operations on random queues, each within an init of its own.
fn share_queues(
    config: &Config,
    mut client: Client<'_>,
    queues: Vec<Queue>,
    operations: u64,
) -> Verdict<Counts> {
    let mut transfers = 0;
    for _ in 0..operations {
        let _hold = Wharf::with_config(config)?;
        transfers += client.operate(&queues)?;
    }
    client.finish(queues);
    Ok(Counts { transfers, inits: operations })
}

/// A queue with random properties. Most queues are on the first device.
fn queue(wharf: &Wharf, rng: &mut Rng) -> Result<Queue> {
    let device = wharf.device(rng.u32(..wharf.device_count().max(1)) * u32::from(rng.bool()))?;
    if rng.u8(..16) == 0 {
        return device.default_queue();
    }
    let flags = [QueueFlags::OUT_OF_ORDER, QueueFlags::NON_BLOCKING, QueueFlags::PROFILING];
    let flags = flags.into_iter().filter(|_| rng.u8(..3) == 0).collect();
    let priority = if rng.bool() { Priority::Normal } else { Priority::High };
    let options = QueueOptions::default().with_flags(flags).with_priority(priority);
    // With sixteen rings of the default size, a round would mostly be spent pinning memory.
    let small = options.with_staging_bytes((256 * KIB) << rng.u8(..4));
    let tiny = wharf::raw::settings(wharf).staging_bytes < MIB;
    device.queue_with(if tiny || rng.u8(..8) == 0 { &options } else { &small })
}
