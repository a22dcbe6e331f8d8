//! The conditions that need new processes. Each process is this executable, with a hidden argument.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{env, fmt};

use serde::de::DeserializeOwned;
use serde_json::json;
use wharf::Device;

use super::child::Job;
use super::fixture::Mistake;
use super::layouts::Columns;
use super::os;
use super::recorder::Recorder;
use super::report::Directions;
use super::sampling::{Sampling, Statistic};
use super::transfer::Route;
use crate::failure::{Failure, Result};
use crate::layout::Direction::Up;
use crate::layout::Memory::Pageable;

/// The number of ranks, on a machine with at least that many cores.
const RANKS: usize = 4;

/// A new process makes its first transfer. Each figure is one sample, since each takes a process.
pub(super) fn first(recorder: &mut Recorder, layouts: &[Columns]) -> Result<()> {
    const SAMPLING: Sampling =
        Sampling { statistic: Statistic::Mean, turn: 1, rounds: 1, short_rounds: 1 };
    for columns in layouts {
        let mut mistakes = Vec::new();
        let times = SAMPLING.run(|route| {
            let mut child = Child::start(&recorder.device, &Job::First(columns.sizes, route))?;
            let time = child.receive()?;
            child.finish().map(|found| mistakes.extend(found)).map(|()| time)
        })?;
        recorder.record(columns.name, (Pageable, Up.into(), "blocking"), times, mistakes);
    }
    Ok(())
}

/// Several processes make round trips at once, each on its own share of the cores. A sample is the
/// time of the slowest process.
pub(super) fn ranks(recorder: &mut Recorder, layouts: &[Columns]) -> Result<()> {
    const SAMPLING: Sampling =
        Sampling { statistic: Statistic::Mean, turn: 1, rounds: 2, short_rounds: 2 };
    let cores = match os::cores() {
        Ok(cores) if cores.len() > 1 => cores,
        found => {
            let cause = found.map_or_else(|error| error.to_string(), |_| "there is one".into());
            recorder.leave_out(format_args!("it needs two cores to choose from: {cause}"));
            return Ok(());
        }
    };
    let count = RANKS.min(cores.len());
    for columns in layouts {
        // Each rank's context and rings take about as much again as its fixture.
        if !recorder.has_room(columns, &[Pageable], 2 * count)? {
            continue;
        }
        let shares = cores.chunks_exact(cores.len() / count).take(count);
        let jobs = shares.map(|share| Job::Rank(columns.sizes, share.into()));
        let mut ranks: Vec<_> =
            jobs.map(|job| Child::start(&recorder.device, &job)).collect::<Result<_>>()?;
        let refusals = receive_all::<Option<String>>(&mut ranks)?;
        if let Some(cause) = refusals.into_iter().flatten().next() {
            let name = columns.name;
            recorder.leave_out(format_args!("{count} processes cannot start on {name}: {cause}"));
            continue;
        }

        let times = SAMPLING.shortened_if(recorder.quick).run(|route| {
            ranks.iter_mut().for_each(|rank| rank.send(Some(route)));
            receive_all(&mut ranks).map(|times| times.into_iter().fold(Duration::ZERO, Ord::max))
        })?;
        ranks.iter_mut().for_each(|rank| rank.send(None));
        let mistakes = ranks.into_iter().map(Child::finish).collect::<Result<Vec<_>>>()?;
        let variant = ["2 processes", "3 processes", "4 processes"][count - 2];
        recorder.record(
            columns.name,
            (Pageable, Directions::Both, variant),
            times,
            mistakes.concat(),
        );
    }
    Ok(())
}

fn receive_all<T: DeserializeOwned>(children: &mut [Child]) -> Result<Vec<T>> {
    children.iter_mut().map(Child::receive).collect()
}

/// A process that does a job. If it is still running when this is dropped, it is killed.
struct Child {
    process: process::Child,
    replies: BufReader<ChildStdout>,
}

impl Child {
    fn start(device: &Device, job: &Job) -> Result<Self> {
        let spawn = || -> io::Result<_> {
            let mut command = Command::new(env::current_exe()?);
            command.args(["bench", "--field", "--device", &device.index().to_string()]);
            command.arg("--child").arg(json!(job).to_string());
            // With the back end named, a child cannot fall back to the host.
            command.env("WHARF_BACKEND", device.backend().to_string());
            if matches!(job, Job::First(..)) {
                // The driver then finds no compiled kernels from an earlier run.
                command.env("CUDA_CACHE_DISABLE", "1");
            }
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
        };
        let mut process =
            spawn().map_err(|error| Failure::Input(format!("cannot start a process: {error}")))?;
        let replies = BufReader::new(process.stdout.take().expect("its output is piped"));
        Ok(Self { process, replies })
    }

    /// If the child has ended, this does nothing, and the next `receive` says how it ended.
    fn send(&mut self, request: Option<Route>) {
        let requests = self.process.stdin.as_mut().expect("its input is piped");
        let _ = requests.write_all(format!("{}\n", json!(request)).as_bytes());
    }

    /// The next reply. Other lines are skipped, since a driver or a profiler may print its own.
    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut lines = (&mut self.replies).split(b'\n').map_while(io::Result::ok);
        let reply = lines.find_map(|line| serde_json::from_slice(&line).ok());
        reply.map_or_else(|| self.wait().and(Err(failed("it gave no reply"))), Ok)
    }

    /// Receives the last reply, and waits until the child has let go of the device.
    fn finish(mut self) -> Result<Vec<Mistake>> {
        let mistakes = self.receive()?;
        self.wait().map(|()| mistakes)
    }

    /// Waits for the child's end. If it has failed, it has printed the cause itself.
    fn wait(&mut self) -> Result<()> {
        let status = self.process.wait().map_err(failed)?;
        match status.code() {
            Some(0) => Ok(()),
            Some(2) => Err(Failure::Input(failed(status).to_string())),
            _ => Err(failed(status)),
        }
    }
}

fn failed(cause: impl fmt::Display) -> Failure {
    Failure::Device(format!("a process of the benchmark failed ({cause})"))
}

impl Drop for Child {
    fn drop(&mut self) {
        // Both calls do nothing if the child has been waited for.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
