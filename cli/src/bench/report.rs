//! The benchmark's results and their summary, as JSON and as tables.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

use super::statistics::{distinct, mean_and_min};
use crate::cases::{self, Case};
use crate::failure::Failure;
use crate::info::Info;
use crate::layout::{Direction, Memory};
use crate::output::{Size, counted};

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
    fn ratio(self, times: &Times) -> Option<f64> {
        Some(self.time(times)?.div_duration_f64(times.wharf))
    }

    pub(super) const fn name(self) -> &'static str {
        match self {
            Self::Vendor => "vendor",
            Self::Hand => "hand",
            Self::Best => "best peer",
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
    pub(super) route: &'static str,
    #[serde(flatten)]
    pub(super) times: Times,
    pub(super) wrong: Vec<WrongByte>,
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
struct Summary<'a> {
    group: &'a str,
    memory: Memory,
    against: Baseline,
    geometric_mean: f64,
    worst: f64,
    worst_name: &'a str,
    worst_direction: Direction,
}

#[derive(Debug, Serialize)]
pub(super) struct Report<'a> {
    pub(super) machine: Info,
    pub(super) device: &'a str,
    /// Whether the figures are a GPU's.
    pub(super) gpu: bool,
    /// The seed of the layouts, if they are random.
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
    pub(super) rows: Vec<Row<'a>>,
    summary: Vec<Summary<'a>>,
    shapes: Vec<ShapeRow>,
    notes: Vec<String>,
}

impl<'a> Report<'a> {
    pub(super) fn new(
        machine: Info,
        device: &'a str,
        gpu: bool,
        rows: Vec<Row<'a>>,
        shapes: Vec<ShapeRow>,
        notes: Vec<String>,
    ) -> Self {
        let mut summary = Vec::new();
        for (group, memory) in distinct(rows.iter().map(|row| (&row.case.group, row.memory))) {
            let rows = rows.iter().filter(|row| (&row.case.group, row.memory) == (group, memory));
            summary.extend(
                [Baseline::Vendor, Baseline::Best, Baseline::Limit, Baseline::Loop]
                    .into_iter()
                    .filter_map(|against| {
                        let ratios =
                            rows.clone().filter_map(|row| Some((against.ratio(&row.times)?, row)));
                        let (geometric_mean, (worst, row)) = mean_and_min(ratios.collect())?;
                        let (worst_name, worst_direction) = (row.case.name.as_str(), row.direction);
                        Some(Summary {
                            group,
                            memory,
                            against,
                            geometric_mean,
                            worst,
                            worst_name,
                            worst_direction,
                        })
                    }),
            );
        }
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

    fn write_rows(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (timed, compared): (&[Baseline], &[Baseline]) = if self.gpu {
            (
                &[Baseline::Vendor, Baseline::Hand, Baseline::Limit],
                &[Baseline::Vendor, Baseline::Limit],
            )
        } else {
            (&[Baseline::Loop], &[Baseline::Loop])
        };
        let words = ["group", "layout", "memory", "way", "route", "payload"];
        let mut header = Vec::from(words.map(String::from));
        header.extend(timed.iter().map(|baseline| format!("{} µs", baseline.name())));
        header.extend(["wharf µs".into(), "GB/s".into()]);
        header.extend(compared.iter().map(|baseline| baseline.ratio_name()));

        let lines = self.rows.iter().map(|row @ Row { case, times, .. }| {
            let (memory, way, size) = (row.memory, row.direction, Size(case.layout.payload_bytes));
            let words: [&dyn fmt::Display; 6] =
                [&case.group, &case.name, &memory, &way, &row.route, &size];
            let mut cells = Vec::from(words.map(ToString::to_string));
            let all_times =
                timed.iter().map(|baseline| baseline.time(times)).chain([Some(times.wharf)]);
            cells.extend(all_times.map(|time| number(time.map(micros), 1)));
            cells.push(number(Some(row.speed(times.wharf)), 2));
            cells.extend(compared.iter().map(|baseline| number(baseline.ratio(times), 2)));
            cells
        });
        write_table(f, header, lines, |column| column >= 5)
    }

    fn write_shapes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (timed, compared) = (
            [Baseline::Vendor, Baseline::Hand, Baseline::Limit],
            [Baseline::Best, Baseline::Limit],
        );
        let mut header = vec!["shape".into(), "payload".into()];
        header.extend(timed.map(|baseline| format!("{} µs", baseline.name())));
        header.extend(["wharf µs".into(), "GB/s".into()]);
        header.extend(compared.map(Baseline::ratio_name));
        let lines = self.shapes.iter().map(|ShapeRow { name, measurement }| {
            let Measurement { payload_bytes, ref times, .. } = *measurement;
            let mut cells = vec![name.to_string(), Size(payload_bytes).to_string()];
            cells.extend(timed.map(|baseline| number(baseline.time(times).map(micros), 1)));
            cells.push(number(Some(micros(times.wharf)), 1));
            cells.push(number(Some(payload_bytes as f64 / times.wharf.as_nanos() as f64), 2));
            cells.extend(compared.map(|baseline| number(baseline.ratio(times), 2)));
            cells
        });
        write_table(f, header, lines, |column| column >= 1)
    }

    /// Writes the layouts in the order of their worst rows. A case file may have titles above its
    /// header, so the whole report is one as long as these lines come last.
    fn write_case_file(&self, f: &mut fmt::Formatter<'_>, seed: u64) -> fmt::Result {
        let separated = |mut cells: [String; 6]| {
            cells[..5].iter_mut().for_each(|cell| cell.push(';'));
            Vec::from(cells)
        };
        writeln!(f, "\n\nThe layouts of --seed {seed}, worst first, as a file for --cases:")?;
        let layouts = distinct(self.rows.iter().map(|row| row.case));
        let lines = layouts.into_iter().map(|case| separated(case.cells()));
        write_table(f, separated(cases::header()), lines, |_| false)
    }

    fn write_summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = ["group", "memory", "Wharf's speed", "geometric mean", "worst", "worst row"];
        let lines = self.summary.iter().map(|line| {
            vec![
                line.group.into(),
                line.memory.to_string(),
                line.against.ratio_name(),
                format!("{:.2}", line.geometric_mean),
                format!("{:.2}", line.worst),
                format!("{} {}", line.worst_name, line.worst_direction),
            ]
        });
        write_table(f, header.map(String::from).into(), lines, |column| matches!(column, 3 | 4))
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.machine)?;
        if !self.rows.is_empty() {
            self.write_rows(f)?;
            self.write_summary(f)?;
        }
        if !self.shapes.is_empty() {
            self.write_shapes(f)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "Left out: {note}."))?;
        for Row { case, memory, direction, wrong, .. } in &self.rows {
            for WrongByte { route, offset } in wrong {
                writeln!(
                    f,
                    "WRONG BYTES: {route} on {case}, {memory}, {direction}, at byte {offset}."
                )?;
            }
        }
        for ShapeRow { name, measurement } in &self.shapes {
            for WrongByte { route, offset } in &measurement.wrong {
                writeln!(f, "WRONG BYTES: {route} on {name}, at byte {offset}.")?;
            }
        }
        write_closing(f, self.verdict().is_ok(), self.gpu, self.device)?;
        self.seed.map_or(Ok(()), |seed| self.write_case_file(f, seed))
    }
}

/// Returns an error if any of these rows has a wrong byte.
pub(super) fn verdict<'a>(rows: impl Iterator<Item = &'a Vec<WrongByte>>) -> Result<(), Failure> {
    match rows.filter(|wrong| !wrong.is_empty()).count() {
        0 => Ok(()),
        wrong => Err(Failure::Wrong(format!("wrong bytes in {}", counted(wrong, "row")))),
    }
}

/// Writes a report's last lines, which say whether the bytes were right and whose figures they are.
pub(super) fn write_closing(
    f: &mut fmt::Formatter<'_>,
    all_right: bool,
    gpu: bool,
    device: &str,
) -> fmt::Result {
    if all_right {
        writeln!(f, "Every route wrote the right bytes, and left the gaps alone.")?;
    }
    if gpu {
        write!(f, "These figures are from the {device}.")
    } else {
        write!(f, "These figures are no GPU's: the host back end copies within host memory.")
    }
}

pub(super) fn number(value: Option<f64>, places: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.places$}"))
}

/// Writes cells in columns, with numbers to the right, and then a blank line.
pub(super) fn write_table(
    f: &mut fmt::Formatter<'_>,
    header: Vec<String>,
    lines: impl Iterator<Item = Vec<String>>,
    is_number: impl Fn(usize) -> bool,
) -> fmt::Result {
    let lines: Vec<_> = std::iter::once(header).chain(lines).collect();
    // A longer cell overflows its column, so that the other lines stay readable.
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count().min(60)).max();
    let widths: Vec<_> = (0..lines[0].len()).filter_map(width).collect();
    for line in &lines {
        let cells = line.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            if is_number(column) { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
        });
        writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    writeln!(f)
}
