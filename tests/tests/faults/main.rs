//! The fault sweep: each call of each scenario fails in turn, once and from then on.
//!
//! `scenarios` is the one list for every back end. `stage` runs one of them under one fault, and
//! judges it. `trap` decides which call fails, `ledger` what leaked or is still in flight, and
//! `process` lets them see thread starts and the heap. All that is the process's, so each test
//! has a process of its own. `bystander` is a second application thread.

mod bystander;
mod gateway;
mod ledger;
mod process;
mod scenarios;
mod stage;
mod trap;

use std::time::Duration;

use wharf::Backend;
use wharf_check::kit::{Heartbeat, Stop, Verdict, watch};
use wharf_tests::{Setting, Standin};

use scenarios::Scenario;
use stage::Machine;
use trap::{Fault, Target};

/// A trial takes milliseconds.
const PATIENCE: Duration = Duration::from_secs(60);

macro_rules! sweeps {
    ($($(#[$only:meta])? $module:ident: $backend:ident, $standin:expr;)*) => {$(
        $(#[$only])?
        mod $module {
            use super::*;

            #[test]
            fn no_fault_breaks_a_route() {
                sweep($standin, Backend::$backend, scenarios::routes);
            }

            #[test]
            fn no_fault_breaks_a_shape() {
                sweep($standin, Backend::$backend, scenarios::shapes);
            }

            #[test]
            fn no_fault_breaks_a_cast() {
                sweep($standin, Backend::$backend, scenarios::casts);
            }

            #[test]
            fn no_fault_breaks_a_round_trip() {
                sweep($standin, Backend::$backend, scenarios::trips);
            }

            #[test]
            fn no_fault_breaks_a_round_trip_beside_a_thread_that_frees() {
                sweep($standin, Backend::$backend, scenarios::trips_with_a_bystander);
            }

            #[test]
            fn no_fault_breaks_the_life_of_an_object() {
                sweep($standin, Backend::$backend, scenarios::lives);
            }
        }
    )*};
}

sweeps! {
    host: Host, Standin::no_driver();
    cuda: Cuda, Standin::cuda();
    #[cfg(feature = "rocm")]
    hip: Hip, Standin::hip(7);
}

fn sweep(standin: Standin, backend: Backend, scenarios: fn() -> Vec<Scenario>) {
    standin.set(Setting::Devices(3)).run(|controls| {
        let controls = (backend != Backend::Host).then_some(controls);
        trap::install(controls);
        let verdict = watch(PATIENCE, move |heartbeat| {
            let (machine, scenarios, mut faults) = (Machine { backend, controls }, scenarios(), 0);
            let mut failed = 0;
            for scenario in &scenarios {
                match fail_each_call(machine, scenario, heartbeat) {
                    Ok(count) => faults += count,
                    Err(Stop::Fail(how) | Stop::Skip(how)) => {
                        eprintln!("{how}");
                        failed += 1
                    }
                }
            }
            println!("{backend}: {faults} faults in {} scenarios", scenarios.len());
            assert!(faults > 0, "no call was failed");
            assert_eq!(failed, 0, "that many scenarios failed");
            Ok(())
        });
        verdict.map_err(|(Stop::Fail(how) | Stop::Skip(how))| panic!("{how}"))
    });
}

/// Gives the number of faults that it made, or the first that Wharf did not survive.
fn fail_each_call(machine: Machine, scenario: &Scenario, heartbeat: &Heartbeat) -> Verdict<usize> {
    let trial = |fault: Option<Fault>| {
        let what = format!("{}, with {fault:?}", scenario.name);
        heartbeat.beat(0, what.clone());
        machine.trial(scenario, fault).map_err(|stop| stop.during(what))
    };
    let (calls, mut faults) = (trial(None)?.calls, 0);
    for (target, lasting) in Target::ALL.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        // Polls make the count vary, so it ends only with a trial that has no call left to fail.
        let mut skip = 0;
        while calls[target as usize] > 0 && trial(Some(Fault { target, skip, lasting }))?.struck {
            skip += 1;
        }
        faults += skip;
    }
    Ok(faults)
}
