//! The benchmark's results and their summary. This is the JSON document, and `text` is its other form.

use std::time::Duration;

use serde::{Serialize, Serializer};
use wharf_core::plan::Route;
use wharf_core::quantity::Counted;

use super::statistics::{distinct, mean_and_min, median};
use crate::cases::Case;
use crate::failure::Failure;
use crate::info::Info;
use crate::layout::{Direction, Memory};

/// The time of one warm call by each route that was measured.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct Times {
    #[serde(rename = "vendor_us", serialize_with = "as_micros")]
    pub(super) vendor: Option<Duration>,
    #[serde(rename = "hand_us", serialize_with = "as_micros")]
    pub(super) hand: Option<Duration>,
    #[serde(rename = "limit_us", serialize_with = "as_micros")]
    pub(super) limit: Option<Duration>,
    #[serde(rename = "loop_us", serialize_with = "as_micros")]
    pub(super) plain_loop: Option<Duration>,
    #[serde(rename = "wharf_us", serialize_with = "as_micros")]
    pub(super) wharf: Duration,
}

pub(super) fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

pub(super) fn as_micros<S: Serializer>(
    time: &(impl Copy + Into<Option<Duration>>),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    (*time).into().map(micros).serialize(serializer)
}

/// A time that Wharf's time is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Baseline {
    Vendor,
    Hand,
    /// The faster of the vendor's call and the hand-written route.
    #[serde(rename = "best_peer")]
    Best,
    Limit,
    Loop,
}

impl Baseline {
    pub(super) fn time(self, times: &Times) -> Option<Duration> {
        match self {
            Self::Vendor => times.vendor,
            Self::Hand => times.hand,
            Self::Best => times.vendor.into_iter().chain(times.hand).min(),
            Self::Limit => times.limit,
            Self::Loop => times.plain_loop,
        }
    }

    /// The ratio of Wharf's speed to this baseline's.
    pub(super) fn ratio(self, times: &Times) -> Option<f64> {
        Some(self.time(times)?.div_duration_f64(times.wharf))
    }

    pub(super) const fn name(self) -> &'static str {
        match self {
            Self::Vendor => "vendor",
            Self::Hand => "hand",
            Self::Best => "best baseline",
            Self::Limit => "limit",
            Self::Loop => "plain loop",
        }
    }

    pub(super) fn ratio_name(self) -> String {
        format!("{} {}", if self == Self::Limit { "of" } else { "×" }, self.name())
    }
}

/// The first wrong byte that a route left, as an offset into the destination's span.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct WrongByte {
    pub(super) route: &'static str,
    pub(super) offset: usize,
}

/// One layout, in one memory and one direction.
#[derive(Debug, Serialize)]
pub(super) struct Row<'a> {
    #[serde(flatten)]
    pub(super) case: &'a Case,
    pub(super) memory: Memory,
    pub(super) direction: Direction,
    /// The route that Wharf takes.
    #[serde(serialize_with = "as_name")]
    pub(super) route: Route,
    #[serde(flatten)]
    pub(super) times: Times,
    pub(super) wrong: Vec<WrongByte>,
}

fn as_name<S: Serializer>(route: &Route, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(route.name())
}

impl Row<'_> {
    /// The payload's speed in GB/s, if it takes this long.
    pub(super) fn speed(&self, time: Duration) -> f64 {
        self.case.layout.payload_bytes as f64 / time.as_nanos() as f64
    }
}

/// The results for one shape.
#[derive(Debug, Serialize)]
pub(super) struct Measurement {
    pub(super) payload_bytes: usize,
    #[serde(flatten)]
    pub(super) times: Times,
    pub(super) wrong: Vec<WrongByte>,
}

#[derive(Debug, Serialize)]
pub(super) struct ShapeRow {
    pub(super) name: &'static str,
    #[serde(flatten)]
    pub(super) measurement: Measurement,
}

/// The ratio of Wharf's speed to a baseline's, over the rows of one group and memory.
#[derive(Debug, Serialize)]
pub(super) struct Summary<'a> {
    pub(super) group: &'a str,
    pub(super) memory: Memory,
    pub(super) against: Baseline,
    pub(super) geometric_mean: f64,
    pub(super) median: f64,
    pub(super) worst: f64,
    pub(super) worst_name: &'a str,
    pub(super) worst_direction: Direction,
}

impl<'a> Summary<'a> {
    /// Sums up rows that share a group and a memory. Returns `None` if none has the baseline's time.
    fn of(rows: &[&Row<'a>], against: Baseline) -> Option<Self> {
        let ratios = rows.iter().filter_map(|&row| Some((against.ratio(&row.times)?, row)));
        let (geometric_mean, (worst, row)) = mean_and_min(ratios.clone().collect())?;
        Some(Self {
            group: &row.case.group,
            memory: row.memory,
            against,
            geometric_mean,
            median: median(ratios.map(|(ratio, _)| ratio))?,
            worst,
            worst_name: &row.case.name,
            worst_direction: row.direction,
        })
    }
}

#[derive(Debug, Serialize)]
pub(super) struct Report<'a> {
    pub(super) machine: Info,
    pub(super) device: &'a str,
    /// Whether the figures are a GPU's.
    pub(super) gpu: bool,
    /// The seed of the layouts, if they are random.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) seed: Option<u64>,
    pub(super) rows: Vec<Row<'a>>,
    pub(super) summary: Vec<Summary<'a>>,
    pub(super) shapes: Vec<ShapeRow>,
    pub(super) notes: Vec<String>,
}

impl<'a> Report<'a> {
    pub(super) fn new(
        machine: Info,
        device: &'a str,
        rows: Vec<Row<'a>>,
        shapes: Vec<ShapeRow>,
        notes: Vec<String>,
    ) -> Self {
        let mut summary = Vec::new();
        for (group, memory) in distinct(rows.iter().map(|row| (&row.case.group, row.memory))) {
            let belongs = |row: &&Row<'_>| (&row.case.group, row.memory) == (group, memory);
            let rows = Vec::from_iter(rows.iter().filter(belongs));
            let baselines = [Baseline::Vendor, Baseline::Best, Baseline::Limit, Baseline::Loop];
            summary.extend(baselines.into_iter().filter_map(|against| Summary::of(&rows, against)));
        }
        let gpu = machine.no_gpu.is_none();
        Self { machine, device, gpu, seed: None, rows, summary, shapes, notes }
    }

    /// Records the seed of random layouts, and puts the worst row first. The host back end has no
    /// limit, so there the plain loop is the measure.
    pub(super) fn rank_random(&mut self, seed: u64) {
        let baseline = if self.gpu { Baseline::Limit } else { Baseline::Loop };
        let ratio = |row: &Row<'_>| baseline.ratio(&row.times).expect("every row has that time");
        self.rows.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
        self.seed = Some(seed);
    }

    /// Returns an error if any route wrote a wrong byte.
    pub(super) fn verdict(&self) -> Result<(), Failure> {
        let shapes = self.shapes.iter().map(|row| &row.measurement.wrong);
        verdict(self.rows.iter().map(|row| &row.wrong).chain(shapes))
    }
}

/// Returns an error if any of these rows has a wrong byte.
pub(super) fn verdict<'a>(rows: impl Iterator<Item = &'a Vec<WrongByte>>) -> Result<(), Failure> {
    match rows.filter(|wrong| !wrong.is_empty()).count() {
        0 => Ok(()),
        wrong => Err(Failure::Wrong(format!("wrong bytes in {}", Counted(wrong, "row")))),
    }
}
