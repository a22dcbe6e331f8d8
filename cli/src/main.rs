//! The `wharf` command. `docs/command.md` is its reference.
//!
//! Each subcommand produces one document, which prints as text or as JSON. With JSON, nothing else
//! goes to standard output.

mod bench;
mod cases;
mod check;
mod failure;
mod info;
mod layout;
mod machine;
mod output;
mod plan;
#[cfg(target_os = "linux")]
mod run;
mod soak;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::output::{Output, notice};

/// Benchmarks, plans and checks strided transfers between host and GPU.
///
/// With no GPU it uses the host back end, and says so. If WHARF_BACKEND names a GPU back end, a
/// missing GPU is a failure.
#[derive(Debug, Parser)]
#[command(name = "wharf", version, after_help = failure::EXIT_CODES)]
struct Arguments {
    /// Print one JSON document in place of the text
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Time Wharf against the vendor's copy, hand-written packing and the hardware's limit
    #[command(after_help = failure::EXIT_CODES)]
    Bench(bench::Options),
    /// Print the route and the steps of a layout, with no device
    #[command(after_help = failure::EXIT_CODES)]
    Plan(plan::Options),
    /// Run the conformance suite on this machine's devices
    #[command(after_help = failure::EXIT_CODES)]
    Check(check::Options),
    /// Describe the build, the driver, the settings and the devices
    #[command(after_help = failure::EXIT_CODES)]
    Info,
    /// Run an unchanged CUDA or HIP program with its copies going through Wharf
    #[cfg(target_os = "linux")]
    #[command(after_help = run::EXIT_CODES)]
    Run(run::Options),
}

fn main() -> ExitCode {
    let Arguments { json, command } = Arguments::parse();
    let output = if json { Output::Json } else { Output::Text };
    let result = match command {
        Command::Bench(options) => bench::run(&options, output),
        Command::Plan(options) => plan::run(&options, output),
        Command::Check(options) => check::run(&options, output),
        Command::Info => info::run(output),
        #[cfg(target_os = "linux")]
        Command::Run(options) => match run::run(&options, output) {
            Ok(programs_code) => return programs_code,
            Err(failure) => Err(failure),
        },
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            notice(format_args!("error: {failure}"));
            failure.exit_code()
        }
    }
}
