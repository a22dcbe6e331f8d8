//! Runs one scenario under one fault, and holds Wharf to its contract.

use std::cell::Cell;
use std::mem;
use std::sync::{Arc, Mutex};

use wharf::{Backend, Config, Error, LogLevel, Result, Status};
use wharf_check::kit::{Detail, DriverCall, KIB, Setup, Stop, Verdict};
use wharf_core::platform::Heap;
use wharf_tests::{Controls, Setting};

use crate::process::leaking;
use crate::scenarios::Scenario;
use crate::trap::{self, Fault, Reach, Strike, Target, Trap};

/// A back end, and its stand-in driver if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    pub(crate) backend: Backend,
    pub(crate) controls: Option<&'static Controls>,
}

/// What the trap saw of a trial.
pub(crate) struct Sighting {
    pub(crate) calls: [usize; Target::ALL.len()],
    pub(crate) struck: bool,
}

impl Machine {
    /// Runs a scenario from init to finalize, and checks that it has left nothing behind.
    pub(crate) fn trial(self, scenario: &Scenario, fault: Option<Fault>) -> Verdict<Sighting> {
        let mut leaked = 0;
        // The first trial to come some way may make what the process then keeps for good.
        for _ in 0..2 {
            let sighting;
            (sighting, leaked) = leaking(|| self.play(scenario, fault));
            if sighting.is_err() || leaked == 0 {
                return sighting;
            }
        }
        Err(Stop::Fail(format!("leaked {leaked} bytes of heap")))
    }

    fn play(self, scenario: &Scenario, fault: Option<Fault>) -> Verdict<Sighting> {
        self.controls.inspect(|controls| controls.set(Setting::Peers(scenario.peers)));
        let driver = || self.controls.map(|controls| (controls.leaks(), controls.current_device()));
        let before = driver();
        trap::get().fault = fault;
        let stage = Stage {
            machine: self,
            scenario,
            log: Arc::default(),
            attempts: Cell::new(0),
            first: Cell::default(),
        };
        let played = (scenario.body)(&stage);
        let Trap { calls, struck, ledger, strikes, .. } = mem::take(&mut *trap::get());
        let closed = played.and_then(|()| ledger.unwrap_or_default().check_closed());
        let closed = closed.and_then(|()| match driver() {
            after if after == before => Ok(()),
            after => Err(Stop::Fail(format!("the driver had {before:?}, and has {after:?}"))),
        });
        let first = stage.first.take().or(strikes.into_iter().next());
        closed.map_err(|stop| stop.during(format_args!("{first:?}")))?;
        Ok(Sighting { calls, struck })
    }
}

const RING: usize = 4 * KIB;

/// What a scenario runs on. Only its attempts and its end are under the fault.
pub(crate) struct Stage<'a> {
    pub(crate) machine: Machine,
    scenario: &'a Scenario,
    log: Arc<Mutex<Vec<(LogLevel, String)>>>,
    attempts: Cell<u32>,
    /// The first call that an attempt had fail.
    first: Cell<Option<Strike>>,
}

impl Stage<'_> {
    /// Settings under which a few KiB go twice round the ring, and are not streamed.
    pub(crate) fn config(&self) -> Config {
        let (log, mut tuning) = (Arc::clone(&self.log), Setup::tiny_tuning());
        tuning.streaming.most_footprint_bytes = 0;
        let config = Config::new().with_backend(self.machine.backend).with_host_devices(3);
        (self.scenario.change)(config.with_threads(2).with_staging_bytes(RING).tuning(tuning))
            .with_log(if trap::get().fault.is_some() { LogLevel::Warn } else { LogLevel::Trace })
            .with_log_sink(move |level, line| log.lock().unwrap().push((level, line.into())))
            .wrap_platform(trap::wrap)
    }

    /// Whether to make an attempt: the first, and one more if the fault has struck.
    pub(crate) fn goes_on(&self) -> bool {
        let made = self.attempts.replace(self.attempts.get() + 1);
        made == 0 || (made == 1 && trap::get().struck)
    }

    /// Runs `work` under the fault, and gives its result unless the fault made it fail. Either way,
    /// nothing may be in flight any more.
    pub(crate) fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Verdict<Option<T>> {
        let result = trap::armed(self.scenario.reach, work);
        let (strikes, fault) = {
            let mut trap = trap::get();
            (mem::take(&mut trap.strikes), trap.fault)
        };
        self.first.set(self.first.take().or(strikes.first().cloned()));
        match (&result, fault) {
            (Ok(_), _) => {
                if let Some(strike) = strikes.iter().find(|strike| !self.excuses(strike)) {
                    return Err(Stop::Fail(format!("swallowed {strike:?}")));
                }
            }
            (Err(error), Some(fault)) if !strikes.is_empty() && tells_of(error, fault) => {}
            (Err(error), _) => {
                return Err(Stop::Fail(format!("{error:?} is not the fault's error")));
            }
        }
        trap::get().ledger.get_or_insert_default().check_idle()?;
        Ok(result.ok())
    }

    /// Checks a destination after an attempt. A failed one may have written any of its elements.
    pub(crate) fn check_written<T: PartialEq>(
        &self,
        done: bool,
        found: &[T],
        [before, expected]: [&[T]; 2],
        in_element: impl Fn(usize) -> bool,
    ) -> Verdict {
        // HIP does not tell callbacks that the device has stopped, so they go on emptying the ring.
        let stale = self.machine.backend == Backend::Hip && trap::get().has_stopped();
        let left = |at| found[at] == before[at] || (stale && in_element(at));
        match (0..found.len()).find(|&at| found[at] != expected[at] && (done || !left(at))) {
            Some(at) => Err(Stop::Fail(format!("the destination is wrong at {at}; done: {done}"))),
            None => Ok(()),
        }
    }

    /// Drops what the scenario made, which ends the runtime, under the fault.
    pub(crate) fn end<T>(&self, objects: T) -> Verdict {
        let reach = Some(self.scenario.reach).filter(|&reach| reach == Reach::Thorough);
        trap::armed(reach.unwrap_or_default(), || drop(objects));
        match self.find(LogLevel::Warn, "leaked") {
            Some(line) => Err(Stop::Fail(line)),
            None => Ok(()),
        }
    }

    /// Fails if a trial without a fault did not go the way that its scenario is there for.
    pub(crate) fn took(&self, route: &str) -> Verdict {
        let found = self.find(LogLevel::Trace, &format!("route {route}")).is_some();
        if found || trap::get().fault.is_some() {
            return Ok(());
        }
        let taken = self.find(LogLevel::Trace, ": route ");
        Err(Stop::Fail(format!("the route is not {route:?}: {taken:?}")))
    }

    fn find(&self, level: LogLevel, words: &str) -> Option<String> {
        let log = self.log.lock().unwrap();
        log.iter().find(|line| line.0 == level && line.1.contains(words)).map(|line| line.1.clone())
    }

    /// Whether the contract lets a call succeed in spite of this: its table of fallbacks.
    fn excuses(&self, strike: &Strike) -> bool {
        let warned = |words| self.find(LogLevel::Warn, words).is_some();
        match strike.within {
            _ if strike.is_plumbing() || warned("freeing pooled memory") => true,
            // A future wakes itself, and the calling thread drives a gateway's device.
            _ if strike.call == "pthread_create" => {
                warned("cannot start worker")
                    || ["futures", "gateway"].iter().any(|name| self.scenario.name.contains(name))
            }
            _ if strike.was_retried() => true,
            // Without a bounce buffer, the kernel uses the ring itself.
            Some(DriverCall { detail: Detail::Allocation(Heap::Device, RING), .. }) => {
                strike.is_lack_of_room
            }
            // That is the choice of an image, which no spy sees.
            None => warned("slower copies"),
            Some(seen) if trap::memory_taken_by(&seen) == Some(Target::Pinning) => {
                warned("cannot pin")
            }
            Some(seen) => match seen.call {
                "load" | "function" => warned("slower copies"),
                "create_pool" => warned("own pool"),
                "reserved_bytes" => true,
                // That is a part of the stream's release.
                "poll_stream" => strike.next.is_some_and(|next| next.call == "destroy_stream"),
                _ => seen.releases(),
            },
        }
    }
}

/// Whether an error is that of the failed call, or of the stop that followed it.
fn tells_of(error: &Error, fault: Fault) -> bool {
    let says = |words| error.to_string().to_lowercase().replace('_', "").contains(words);
    match fault.target {
        Target::Driver => says("999") || (fault.lasting && says("illegaladdress")),
        Target::DeviceMemory | Target::Pinning => error.status() == Status::MemoryError,
        Target::Threads => says("thread cannot start"),
    }
}
