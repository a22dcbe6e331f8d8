//! Runs each case of the conformance suite as a test: on the back end that `WHARF_BACKEND` names,
//! or else the host's, and through the shims on the stand-in drivers.
//!
//! `WHARF_SEED` replaces the suite's seed.
#![forbid(unsafe_code)]

use std::collections::HashSet;
use std::process::ExitCode;
use std::{env, thread};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use wharf::{Backend, Config};
use wharf_check::{Case, Options, Outcome, cases};
use wharf_tests::{Object, Setting, Standin};

/// What a child prints before the reason why it skipped its case.
const SKIPPED: &str = "skipped: ";

fn main() -> wharf::Result<ExitCode> {
    let backend = match Config::new().settings()?.backend {
        Backend::Auto => Backend::Host,
        named => named,
    };
    let seed = env::var("WHARF_SEED").map(|seed| seed.parse().expect("WHARF_SEED is a number"));
    let seed = seed.unwrap_or(Options::default().seed);

    let mut trials: Vec<_> =
        cases().into_iter().map(|case| here(case, Options { backend, seed })).collect();
    for (name, standin) in [("cuda", Standin::cuda()), ("old_cuda", Standin::old_cuda())] {
        // That is room for strides of gigabytes, but not for the cases that would fill it.
        let standin = standin.set(Setting::DeviceBytes(10 << 30));
        let standin = standin.set(Setting::Devices(3)).set(Setting::Peers(name == "cuda"));
        trials.extend(cases_for(name).map(|case| on_standin(name, standin.clone(), case, seed)));
    }
    let jetson = Standin::jetson().set(Setting::DeviceBytes(10 << 30));
    trials.extend(cases_for("jetson").map(|case| on_standin("jetson", jetson.clone(), case, seed)));
    trials.extend(on_hip(seed));
    trials.push(Trial::test("no_two_cases_have_one_name", no_two_cases_have_one_name));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

/// The cases to run on a stand-in. The arithmetic of casts takes seconds and depends on no driver, so
/// only one stand-in checks that of the C kernel.
fn cases_for(driver: &str) -> impl Iterator<Item = Case> + use<> {
    let checks_kernel = driver == "cuda";
    cases().into_iter().filter(move |case| match case.name().strip_prefix("casts/every_pair") {
        Some(rest) => checks_kernel && rest.ends_with("device"),
        None => true,
    })
}

/// As a unit test of the suite, this would have every case compiled a second time.
fn no_two_cases_have_one_name() -> Result<(), Failed> {
    let cases = cases();
    assert_eq!(cases.iter().map(Case::name).collect::<HashSet<_>>().len(), cases.len());
    Ok(())
}

#[cfg(feature = "rocm")]
fn on_hip(seed: u64) -> impl Iterator<Item = Trial> {
    // As AMD documents, registered memory may have another address on the device.
    [(5, false, true), (7, true, false)].into_iter().flat_map(move |(version, peers, aliased)| {
        let standin =
            Standin::hip(version).set(Setting::DeviceBytes(10 << 30)).set(Setting::Devices(3));
        let standin = standin.set(Setting::Peers(peers)).set(Setting::Aliased(aliased));
        let name = format!("hip_{version}");
        cases_for(&name).map(move |case| on_standin(&name, standin.clone(), case, seed))
    })
}

#[cfg(not(feature = "rocm"))]
fn on_hip(_seed: u64) -> [Trial; 1] {
    let reason = "needs AMD's headers: run .ci/hip";
    [Trial::ignorable_test("standin_hip", move || Ok(Completion::ignored_with(reason)))]
}

fn here(case: Case, options: Options) -> Trial {
    Trial::ignorable_test(format!("{}/{}", options.backend, case.name()), move || {
        match case.run(&options) {
            Outcome::Passed => Ok(Completion::Completed),
            Outcome::Skipped(reason) => Ok(Completion::ignored_with(reason)),
            Outcome::Failed(how) => Err(how.into()),
        }
    })
}

fn on_standin(driver: &str, standin: Standin, case: Case, seed: u64) -> Trial {
    let name = format!("standin_{driver}/{}", case.name());
    let backend = if driver.starts_with("hip") { Backend::Hip } else { Backend::Cuda };
    // A stand-in finds its test again by the name of the thread.
    let thread = thread::Builder::new().name(name.clone());
    Trial::ignorable_test(name, move || {
        let child = thread.spawn(move || in_child(&standin, &case, Options { backend, seed }))?;
        child.join().unwrap_or_else(|_| Err("the test panicked".into()))
    })
}

fn in_child(standin: &Standin, case: &Case, options: Options) -> Result<Completion, Failed> {
    let output = standin.output(|controls| {
        match case.run(&options) {
            Outcome::Passed => {}
            Outcome::Skipped(reason) => println!("{SKIPPED}{reason}"),
            Outcome::Failed(how) => panic!("{how}"),
        }
        // A context that a thread has chosen outlives the runtime, as after `cudaSetDevice`.
        let (mut leaks, chosen) = (controls.leaks(), controls.calls("cuCtxSetCurrent") > 0);
        leaks.retain(|&(object, _)| !(chosen && object == Object::Context));
        assert_eq!(leaks, []);
        Ok(())
    });
    let output = output.ok_or("the child was started for another run")?;
    if !output.status.success() {
        return Err(
            format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    let reason = printed.lines().find_map(|line| line.strip_prefix(SKIPPED));
    Ok(reason.map_or(Completion::Completed, Completion::ignored_with))
}
