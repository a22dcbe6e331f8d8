//! `wharf run`: starts an unchanged program with `libwharf_run.so` preloaded.

mod environment;
mod process;
mod report;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use clap::Args;
use tempfile::NamedTempFile;
use wharf_interpose::tally::{self, Tally};

use self::environment::Environment;
use self::report::Report;
use crate::failure::{Failure, Result};
use crate::output::{Output, notice};

/// The end of the help page.
pub(crate) const EXIT_CODES: &str = "\
The exit status is the program's own, unless it does not start:
  2    bad usage, or libwharf_run.so is missing
  126  the program cannot be run
  127  the program was not found";

#[derive(Debug, Args)]
pub(crate) struct Options {
    /// At exit, say on standard error which copies went through Wharf, and why others did not
    #[arg(long)]
    report: bool,
    /// Run nothing, and print the variables that do the same for a job that cannot use a wrapper
    #[arg(long, conflicts_with_all = ["report", "program"])]
    env: bool,
    /// The program, and its arguments
    #[arg(required_unless_present = "env", trailing_var_arg = true)]
    program: Vec<OsString>,
}

pub(crate) fn run(options: &Options, output: Output) -> Result<ExitCode> {
    let environment = Environment::new()?;
    let [program, arguments @ ..] = &options.program[..] else {
        return output.document(&environment).map(|()| ExitCode::SUCCESS);
    };
    let mut command = process::command(program);
    command.args(arguments).envs(environment.variables());
    let not_started = |error: io::Error| {
        notice(format_args!("error: cannot run {}: {error}", program.display()));
        Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
    };
    if !options.report {
        return not_started(command.exec());
    }

    let (file, tally) = create_tally().map_err(|error| {
        Failure::Input(format!("cannot make the report's file in TMPDIR: {error}"))
    })?;
    let status = match process::supervise(command.env(tally::VARIABLE, file.path())) {
        Ok(status) => status,
        Err(error) => return not_started(error),
    };
    drop(file);
    output.aside(&Report::of(tally));
    Ok(process::end_like(status))
}

fn create_tally() -> io::Result<(NamedTempFile, &'static Tally)> {
    let file = NamedTempFile::with_prefix("wharf-run-")?;
    Tally::create(file.as_file()).map(|tally| (file, tally))
}
