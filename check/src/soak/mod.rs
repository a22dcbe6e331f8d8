//! The soak: rounds of random transfers on many threads and queues, with every byte checked.
//!
//! A round has its own settings, starts and ends with no runtime, and follows from its seed alone,
//! apart from how its threads interleave. So a soak that starts with the seed of a failed round
//! does that round first. `round` runs one, `caller` is one of its threads, and `footprint` judges
//! what the process holds between them.

mod caller;
mod footprint;
mod round;

use std::time::{Duration, Instant};

use wharf::Device;

pub use footprint::Footprint;

use crate::Options;
use crate::kit::{Rng, Stop, watch};

/// How long all threads may stand still before that is a hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// What a soak has done so far.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Transfers and round trips that were checked.
    pub transfers: u64,
    /// Inits, each with its finalize.
    pub inits: u64,
    /// What the process held after each round.
    pub footprints: Vec<Footprint>,
}

/// How a soak failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The seed that makes a soak start with the same round, or for a leak, the same rounds.
    pub seed: u64,
    /// What went wrong. After a hang, threads are still stuck.
    pub how: String,
}

impl Tally {
    /// Runs rounds until `duration` has passed, and at least one. `report` is called after each.
    /// They use the process's runtime, which nothing else may hold. `device` is a private one's.
    pub fn soak(
        &mut self,
        options: &Options,
        device: &Device,
        duration: Duration,
        mut report: impl FnMut(&Self),
    ) -> Result<(), Failure> {
        footprint::steady_allocator();
        let (start, mut next) = (Instant::now(), *options);
        while self.footprints.is_empty() || start.elapsed() < duration {
            let done = watch(PATIENCE, move |pulse| round::run(&next, pulse));
            let (done, footprint) = done
                .and_then(|done| Ok((done, Footprint::now(device)?)))
                .map_err(|(Stop::Fail(how) | Stop::Skip(how))| Failure { seed: next.seed, how })?;
            self.transfers += done.transfers;
            self.inits += done.inits;
            self.footprints.push(footprint);
            report(self);
            next.seed = Rng::with_seed(!next.seed).u64(..);
        }
        match footprint::growth(&self.footprints) {
            Some(how) => Err(Failure { seed: options.seed, how }),
            None => Ok(()),
        }
    }

    /// The typical footprint once the process was warm, and at the end. Too few rounds have none.
    pub fn trend(&self) -> Option<[Footprint; 2]> {
        footprint::trend(&self.footprints)
    }
}
