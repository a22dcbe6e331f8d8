//! `wharf check`: runs the conformance suite, and reports each case as it ends.
//!
//! Cases run one at a time and in the order of `--list`, so one that hangs is the next on the list.

use std::fmt;
use std::time::Instant;

use clap::Args;
use serde::Serialize;
use wharf_check::{Case, Outcome};
use wharf_core::quantity::Counted;

use crate::failure::{Failure, Result};
use crate::info::Info;
use crate::output::Output;
use crate::{machine, soak};

#[derive(Debug, Args)]
pub(crate) struct Options {
    /// Keep the cases whose name contains this
    filter: Option<String>,
    /// Keep the cases that are cheap enough for a tool such as compute-sanitizer
    #[arg(long)]
    small: bool,
    /// The seed of the cases' random layouts and bytes
    #[arg(long, value_name = "N", default_value_t = wharf_check::Options::default().seed)]
    seed: u64,
    /// Print the names of the cases, and run none
    #[arg(long)]
    list: bool,
    /// Run random transfers on 16 threads and 16 queues for this long, in place of the cases
    #[arg(long, value_name = "SECONDS", conflicts_with_all = ["filter", "small", "list"])]
    soak: Option<u32>,
}

impl Options {
    fn cases(&self) -> Result<Vec<Case>> {
        let filter = self.filter.as_deref().unwrap_or_default();
        let (mut cases, wanted) = (wharf_check::cases(), filter.to_lowercase());
        cases.retain(|case| case.name().to_lowercase().contains(&wanted));
        cases.retain(|case| case.is_small() || !self.small);
        if cases.is_empty() {
            let case = if self.small { "small case" } else { "case" };
            return Err(Failure::Input(format!("no {case}'s name contains {filter:?}")));
        }
        Ok(cases)
    }
}

pub(crate) fn run(options: &Options, output: Output) -> Result<()> {
    let cases = options.cases()?;
    if options.list {
        let cases = cases.iter().map(|case| Listed { name: case.name(), small: case.is_small() });
        return output.document(&List { cases: cases.collect() });
    }

    // Each case starts runtimes of its own. This one keeps the device open between them.
    let wharf = machine::open(output)?;
    wharf.device(0)?.raw_context()?;
    let (machine, seed) = (Info::of(&wharf), options.seed);
    let suite = wharf_check::Options { backend: machine.report.backend, seed };
    if let Some(seconds) = options.soak {
        return soak::run(wharf, &suite, seconds, output);
    }
    let count = Counted(cases.len(), "case");
    output.progress(format_args!("{machine}\n\nRunning {count} with seed {seed}."))?;
    let mut results =
        Results { machine, seed, passed: 0, failed: 0, skipped: 0, cases: Vec::new() };
    for case in &cases {
        let start = Instant::now();
        let (counter, outcome, reason) = match case.run(&suite) {
            Outcome::Passed => (&mut results.passed, "passed", None),
            Outcome::Skipped(reason) => (&mut results.skipped, "skipped", Some(reason)),
            Outcome::Failed(reason) => (&mut results.failed, "failed", Some(reason)),
        };
        *counter += 1;
        let result = CaseResult {
            name: case.name(),
            outcome,
            reason,
            seconds: start.elapsed().as_secs_f64(),
        };
        output.progress(&result)?;
        results.cases.push(result);
    }
    output.document(&results)?;
    match results.failed {
        0 => Ok(()),
        failed => Err(Failure::Wrong(format!("{} failed", Counted(failed, "case")))),
    }
}

#[derive(Debug, Serialize)]
struct Listed<'a> {
    name: &'a str,
    small: bool,
}

#[derive(Debug, Serialize)]
struct List<'a> {
    cases: Vec<Listed<'a>>,
}

impl fmt::Display for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cases.iter().map(|case| case.name).collect::<Vec<_>>().join("\n"))
    }
}

#[derive(Debug, Serialize)]
struct CaseResult<'a> {
    name: &'a str,
    outcome: &'static str,
    reason: Option<String>,
    seconds: f64,
}

impl fmt::Display for CaseResult<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<7} {:>7.3} s  {}", self.outcome, self.seconds, self.name)?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

#[derive(Debug, Serialize)]
struct Results<'a> {
    machine: Info,
    seed: u64,
    passed: usize,
    failed: usize,
    skipped: usize,
    cases: Vec<CaseResult<'a>>,
}

/// The text is only the totals, because each case has already been reported.
impl fmt::Display for Results<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}
