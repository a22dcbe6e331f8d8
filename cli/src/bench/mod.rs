//! `wharf bench`: times Wharf beside its peers and the limit, and checks every byte.
//!
//! `rig` measures the rows of one layout, in the memory of `arena`. `vendor`, `hand` and `readers`
//! are what Wharf is compared with; they walk a `grid` of their own and use nothing of its planner
//! or packers. `shapes` has the rows that are not strided layouts. `report` and `plot` show the
//! rows. This file chooses them and runs them.

mod arena;
mod batches;
mod grid;
mod hand;
mod matrices;
mod oracle;
mod plot;
mod readers;
mod report;
mod rig;
mod shapes;
mod statistics;
mod vendor;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use wharf::Backend;

use crate::cases::{self, Case};
use crate::failure::{Failure, Result};
use crate::info::Info;
use crate::layout::{Direction, Memory};
use crate::machine;
use crate::output::{Output, notice};
use report::Report;
use rig::Rig;
use shapes::{Bench, Shape};

/// One layout of each kind, none with a span that takes long to set up.
const QUICK: [&str; 6] = [
    "contiguous_16M",
    "vector_host2",
    "panel_8192x256",
    "nas_mg_x_face",
    "fft_scatter_512",
    "tile_64",
];

/// About how long the calls behind one figure take together.
const BUDGET: Duration = Duration::from_millis(100);
const QUICK_BUDGET: Duration = Duration::from_millis(20);

#[derive(Debug, Args)]
pub(crate) struct Options {
    /// Keep the layouts whose group or name contains this
    filter: Option<String>,
    /// Time fewer calls, and with no filter or case file only a few layouts
    #[arg(long)]
    quick: bool,
    /// Time the layouts of this case file, not the built-in ones
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// What memory the host side is in
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "pageable,pinned")]
    memory: Vec<Memory>,
    /// The device to use
    #[arg(long, value_name = "N", default_value_t = 0)]
    device: u32,
    /// Also draw the speeds into this file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

impl Options {
    fn choose(&self) -> Result<(Vec<Case>, Vec<Shape>)> {
        let mut shapes = if self.cases.is_none() { shapes::all() } else { Vec::new() };
        let mut cases = self.cases.as_deref().map_or_else(|| Ok(cases::built_in()), cases::read)?;
        if let Some(filter) = &self.filter {
            let wanted = filter.to_lowercase();
            cases.retain(|case| {
                format!("{} {}", case.group, case.name).to_lowercase().contains(&wanted)
            });
            shapes.retain(|shape| format!("{} {}", shapes::GROUP, shape.name).contains(&wanted));
            if cases.is_empty() && (shapes.is_empty() || self.plot.is_some()) {
                return Err(Failure::Input(format!(
                    "no layout's group or name contains {filter:?}"
                )));
            }
        } else if self.quick && self.cases.is_none() {
            cases.retain(|case| QUICK.contains(&case.name.as_str()));
            shapes.clear();
        }
        Ok((cases, shapes))
    }
}

pub(crate) fn run(options: &Options, output: Output) -> Result<()> {
    let (cases, shapes) = options.choose()?;
    let memories = distinct(options.memory.iter().copied());
    // Rayon would start its threads on first use, and panic if it could not.
    rayon::ThreadPoolBuilder::new().build_global()?;
    let wharf = machine::open()?;
    let device = wharf.device(options.device)?;
    arena::check_room(&device, &cases, &memories)?;
    options.plot.as_deref().map(check_plot_file).transpose()?;
    if cfg!(debug_assertions) {
        notice("note: this is a debug build, so add --release for figures that mean something");
    }

    let budget = if options.quick { QUICK_BUDGET } else { BUDGET };
    let (mut rows, mut shape_rows, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let progress = Progress::new(cases.len() + shapes.len());
    if !cases.is_empty() {
        let mut rig = Rig::new(&device, &cases, &memories, budget)?;
        for case in &cases {
            progress.start(&case.name);
            for direction in [Direction::Up, Direction::Down] {
                match case.layout.refusal(direction) {
                    Some(refusal) => notes.push(format!("{case} {refusal}")),
                    None => rows.extend(rig.measure(case, direction, &mut notes)?),
                }
            }
            progress.0.inc(1);
        }
    }
    for shape in &shapes {
        progress.start(shape.name);
        shape_rows.push(Bench::new(&device, options.quick, budget)?.measure(shape)?);
        progress.0.inc(1);
    }
    drop(progress);

    let on_gpu = wharf.backend() != Backend::Host;
    let (machine, name) = (Info(wharf.report()), device.properties().name());
    let report = Report::new(machine, name, on_gpu, rows, shape_rows, distinct(notes));
    output.document(&report)?;
    if let Some(path) = &options.plot {
        fs::write(path, plot::Plot::new(&report).to_string()).map_err(unwritable(path))?;
    }
    report.verdict()
}

/// Refuses a file that cannot take the plot before time is spent on it, and keeps what it holds.
fn check_plot_file(path: &Path) -> Result<()> {
    if path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("svg")) {
        return Err(Failure::Input(format!("--plot is {}: it writes only SVG", path.display())));
    }
    File::options().append(true).create(true).open(path).map(drop).map_err(unwritable(path))
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| Failure::Input(format!("cannot write {}: {error}", path.display()))
}

/// The first of each, in order.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// A bar on a terminal, and elsewhere a line for each layout. It has no thread to disturb a timing.
struct Progress(ProgressBar);

impl Progress {
    fn new(layouts: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}");
        Self(ProgressBar::new(layouts as u64).with_style(style.expect("the template is valid")))
    }

    fn start(&self, name: &str) {
        let Self(bar) = self;
        if bar.is_hidden() {
            let (number, count) = (bar.position() + 1, bar.length().unwrap_or_default());
            notice(format_args!("[{number}/{count}] {name}"));
        }
        bar.set_message(name.to_owned());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
