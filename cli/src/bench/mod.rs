//! `wharf bench`: times Wharf against its baselines and the limit, and checks every byte.
//!
//! This file selects the rows and runs them. `random` makes up layouts, `layouts` measures strided
//! ones, and `shapes` measures those of `matrices`, `batches` and `casts`. Both use the buffers of
//! `arena`, and `trials` checks each route against the `oracle`. The baselines are `vendor` and
//! `manual`, and the limit comes from `readers` and `coverage`. They use their own `grid`, and none
//! of Wharf's planner or packers. `report` holds the results, and `text`, `routes` and `plot` show
//! them. With `--field`, `field` runs in their place.

mod arena;
mod batches;
mod casts;
mod coverage;
mod field;
mod grid;
mod layouts;
mod manual;
mod matrices;
mod oracle;
mod plot;
mod progress;
mod random;
mod readers;
mod report;
mod routes;
mod shapes;
mod statistics;
mod table;
mod text;
mod trials;
mod vendor;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, value_parser};

use crate::cases::{self, Case};
use crate::failure::{Failure, Result};
use crate::info::Info;
use crate::layout::{Direction, Memory};
use crate::machine;
use crate::output::{Output, notice};
use layouts::LayoutBench;
use progress::Progress;
use report::Report;
use shapes::{Shape, ShapeBench};
use statistics::distinct;

/// The layouts of `--quick`: one of each kind, and none whose span takes long to set up.
const QUICK: [&str; 6] = [
    "contiguous_16M",
    "vector_host2",
    "panel_8192x256",
    "nas_mg_x_face",
    "fft_scatter_512",
    "tile_64",
];

/// The approximate total time of the calls behind one figure.
const BUDGET: Duration = Duration::from_millis(100);
const QUICK_BUDGET: Duration = Duration::from_millis(20);

#[derive(Debug, Args)]
pub(crate) struct Options {
    /// Keep the layouts whose group or name contains this
    filter: Option<String>,
    /// Time fewer calls. With no filter, run only six of the built-in layouts
    #[arg(long)]
    quick: bool,
    /// Time the layouts of this case file, not the built-in ones
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// Time this many random layouts, not the built-in ones, and list the worst first
    #[arg(long, value_name = "COUNT", conflicts_with = "cases", allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(u32).range(1..=random::MAX_COUNT))]
    random: Option<u32>,
    /// The seed of the random layouts [default: a new seed, which is printed]
    #[arg(long, value_name = "N", requires = "random", allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["cases", "field"])]
    seed: Option<u64>,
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
    /// Time Wharf as real programs use it, such as cold or beside busy cores. FILTER also matches
    /// these conditions
    #[arg(long, conflicts_with_all = ["cases", "random", "memory", "plot"])]
    field: bool,
    /// The job of a process that `--field` has started. Its form may change in any release.
    #[arg(long, hide = true, requires = "field")]
    child: Option<String>,
}

impl Options {
    fn choose(&self, seed: u64) -> Result<(Vec<Case>, Vec<Shape>)> {
        let mut cases = match (&self.cases, self.random) {
            (Some(path), _) => cases::read(path)?,
            (_, Some(count)) => random::cases(seed).take(count as usize).collect(),
            (None, None) => cases::built_in(),
        };
        let built_in = self.cases.is_none() && self.random.is_none();
        let shapes = matrices::SHAPES.into_iter().chain(batches::SHAPES);
        let shapes = shapes.map(|shape| (shapes::GROUP, shape));
        let shapes = shapes.chain(casts::SHAPES.map(|shape| (casts::GROUP, shape)));
        let mut shapes = Vec::from_iter(shapes.filter(|_| built_in));
        if let Some(filter) = &self.filter {
            let wanted = filter.to_lowercase();
            cases.retain(|case| {
                format!("{} {}", case.group, case.name).to_lowercase().contains(&wanted)
            });
            shapes.retain(|(group, shape)| format!("{group} {}", shape.name).contains(&wanted));
            if cases.is_empty() && (shapes.is_empty() || self.plot.is_some()) {
                return Err(Failure::Input(format!(
                    "no layout's group or name contains {filter:?}"
                )));
            }
        } else if self.quick && built_in {
            cases.retain(|case| QUICK.contains(&case.name.as_str()));
            shapes.clear();
        }
        Ok((cases, shapes.into_iter().map(|(_, shape)| shape).collect()))
    }
}

pub(crate) fn run(options: &Options, output: Output) -> Result<()> {
    if let Some(job) = &options.child {
        return field::run_child(job, options.device);
    }
    if options.field {
        return field::run(options.filter.as_deref(), options.device, options.quick, output);
    }
    // A seed of 32 bits is short to type, and exact for any reader of JSON.
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let (cases, shapes) = options.choose(seed)?;
    if options.random.is_some() {
        // A run that fails prints no report, and must be repeatable all the same.
        notice(format_args!("note: the seed is {seed}"));
    }
    let memories = distinct(options.memory.iter().copied());
    // Rayon would start its threads on first use, and panic if it could not.
    rayon::ThreadPoolBuilder::new().build_global()?;
    let wharf = machine::open(output)?;
    let device = wharf.device(options.device)?;
    arena::check_fit(&device, &cases, &memories)?;
    options.plot.as_deref().map(check_plot_file).transpose()?;

    let budget = if options.quick { QUICK_BUDGET } else { BUDGET };
    let (mut rows, mut shape_rows, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let progress = Progress::new(cases.len() + shapes.len());
    if !cases.is_empty() {
        let mut bench = LayoutBench::new(&device, &cases, &memories, budget)?;
        for case in &cases {
            progress.start(&case.name);
            for direction in [Direction::Up, Direction::Down] {
                match case.layout.refusal(direction) {
                    Some(refusal) => notes.push(format!("{case} {refusal}")),
                    None => rows.extend(bench.measure(case, direction, &mut notes)?),
                }
            }
            progress.advance();
        }
    }
    for shape in &shapes {
        progress.start(shape.name);
        shape_rows.push(ShapeBench::new(&device, options.quick, budget)?.measure(shape)?);
        progress.advance();
    }
    drop(progress);

    let (machine, name) = (Info::of(&wharf), device.properties().name());
    let mut report = Report::new(machine, name, rows, shape_rows, distinct(notes));
    // A plot needs each layout's rows together, so it is drawn before they are ranked.
    let plot = options.plot.as_ref().map(|path| (path, plot::Plot::new(&report).to_string()));
    if options.random.is_some() {
        report.rank_random(seed);
    }
    output.document(&report)?;
    if let Some((path, picture)) = plot {
        fs::write(path, picture).map_err(unwritable(path))?;
    }
    report.verdict()
}

impl From<rayon::ThreadPoolBuildError> for Failure {
    fn from(error: rayon::ThreadPoolBuildError) -> Self {
        Self::Input(format!("cannot start threads: {error}"))
    }
}

/// Checks that the plot can be written before any time is spent, without truncating the file.
fn check_plot_file(path: &Path) -> Result<()> {
    if path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("svg")) {
        return Err(Failure::Input(format!("--plot is {}: it writes only SVG", path.display())));
    }
    File::options().append(true).create(true).open(path).map(drop).map_err(unwritable(path))
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| Failure::Input(format!("cannot write {}: {error}", path.display()))
}
