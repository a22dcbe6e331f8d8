//! The soak: rounds of random transfers on many threads and queues, with every byte checked.
//!
//! A round has its own settings, and starts and ends with no runtime. Its seed decides everything
//! but how its threads interleave, so a soak that starts with a failed round's seed repeats that
//! round first. `round` runs one round on the `threads`, each of which acts as a `client`.
//! `footprint` measures the process between rounds, and looks for growth.

mod client;
mod footprint;
mod round;
mod threads;

use std::sync::Arc;
use std::time::Duration;

use wharf::Device;

pub use footprint::Footprint;
pub use round::{Counts, Load};

use crate::Options;
use crate::kit::{Rng, Verdict, watch};
use threads::Threads;

/// If no thread makes progress for this long, the round has hung.
const HANG_TIMEOUT: Duration = Duration::from_secs(60);

/// A soak in progress. Its rounds use the process's runtime, which nothing else may hold.
#[derive(Debug)]
pub struct Soak {
    /// The back end, and the seed of the next round. After a failure, it is the failed round's
    /// seed.
    pub next: Options,
    /// The totals of all rounds so far.
    pub counts: Counts,
    /// The process's footprint after each round.
    pub footprints: Vec<Footprint>,
    device: Device,
    threads: Arc<Threads>,
}

impl Soak {
    /// Starts the soak's threads. `device` belongs to a private runtime, and stays open throughout.
    pub fn new(options: Options, device: Device) -> Verdict<Self> {
        footprint::configure_allocator();
        let threads = Arc::new(Threads::new(&device)?);
        let (counts, footprints) = Default::default();
        Ok(Self { next: options, counts, footprints, device, threads })
    }

    /// Runs one round. If it hangs, its threads stay stuck, and dropping the soak may hang too.
    pub fn round(&mut self, load: Load) -> Verdict {
        let (threads, options) = (Arc::clone(&self.threads), self.next);
        self.counts += watch(HANG_TIMEOUT, move |heartbeat| {
            threads.install(|| round::run(&threads, &options, load, heartbeat))
        })?;
        let footprint = Footprint::now(&self.device)?;
        self.footprints.push(footprint.without(&self.footprints));
        self.next.seed = Rng::with_seed(!options.seed).u64(..);
        Ok(())
    }

    /// The typical footprint after the warm-up, and at the end, if there were enough rounds.
    pub fn trend(&self) -> Option<[Footprint; 2]> {
        footprint::quarters(&self.footprints).map(|[early, _, late]| [early, late])
    }

    /// Names everything that has grown by more than noise can explain.
    pub fn growth(&self) -> Option<String> {
        footprint::growth(&self.footprints)
    }
}
