//! The rows of the conditions and their summary, as JSON and as tables.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::bench::report::{Baseline, WrongByte, as_micros, micros, verdict};
use crate::bench::routes;
use crate::bench::statistics::{distinct, mean_and_min};
use crate::bench::table::{number, write_table};
use crate::bench::text::{ALL_RIGHT, NO_SPEEDS};
use crate::failure::Result;
use crate::info::Info;
use crate::layout::{Direction, Memory};

/// The direction of a row's transfers.
#[derive(Clone, Copy, Debug)]
pub(super) enum Directions {
    One(Direction),
    Both,
}

impl From<Direction> for Directions {
    fn from(direction: Direction) -> Self {
        Self::One(direction)
    }
}

impl fmt::Display for Directions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(direction) => direction.fmt(f),
            Self::Both => f.pad("both"),
        }
    }
}

impl Serialize for Directions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One call under one condition. It has the time of either the vendor or the plain loop.
#[derive(Debug, Serialize)]
pub(super) struct Row {
    pub(super) condition: &'static str,
    pub(super) name: &'static str,
    pub(super) memory: Memory,
    pub(super) direction: Directions,
    pub(super) variant: &'static str,
    #[serde(rename = "vendor_us", serialize_with = "as_micros")]
    pub(super) vendor: Option<Duration>,
    #[serde(rename = "loop_us", serialize_with = "as_micros")]
    pub(super) plain_loop: Option<Duration>,
    #[serde(rename = "wharf_us", serialize_with = "as_micros")]
    pub(super) wharf: Duration,
    pub(super) wrong: Vec<WrongByte>,
}

impl Row {
    /// The ratio of Wharf's speed to the baseline's.
    fn ratio(&self) -> Option<f64> {
        Some(self.vendor.or(self.plain_loop)?.div_duration_f64(self.wharf))
    }

    /// What tells this row from the others of its condition and memory.
    fn label(&self) -> String {
        format!("{} {} {}", self.name, self.direction, self.variant)
    }
}

/// The ratios of the rows of one condition and memory.
#[derive(Debug, Serialize)]
struct Summary {
    condition: &'static str,
    memory: Memory,
    geometric_mean: f64,
    worst: f64,
    worst_row: String,
}

#[derive(Debug, Serialize)]
pub(super) struct Report {
    machine: Info,
    device: String,
    /// Whether the figures are a GPU's.
    gpu: bool,
    rows: Vec<Row>,
    summary: Vec<Summary>,
    notes: Vec<String>,
}

impl Report {
    pub(super) fn new(machine: Info, device: &str, rows: Vec<Row>, notes: Vec<String>) -> Self {
        let groups = distinct(rows.iter().map(|row| (row.condition, row.memory)));
        let summary = groups.into_iter().filter_map(|group @ (condition, memory)| {
            let rows = rows.iter().filter(|row| (row.condition, row.memory) == group);
            let ratios = rows.filter_map(|row| Some((row.ratio()?, row)));
            let (geometric_mean, (worst, row)) = mean_and_min(ratios.collect())?;
            Some(Summary { condition, memory, geometric_mean, worst, worst_row: row.label() })
        });
        let gpu = machine.no_gpu.is_none();
        Self { machine, device: device.into(), gpu, summary: summary.collect(), rows, notes }
    }

    /// Returns an error if any route wrote a wrong byte.
    pub(super) fn verdict(&self) -> Result<()> {
        verdict(self.rows.iter().map(|row| &row.wrong))
    }

    fn write_rows(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut header =
            Vec::from(["condition", "layout", "memory", "way", "variant"].map(String::from));
        if self.gpu {
            header.extend(["vendor µs".into(), "wharf µs".into(), Baseline::Vendor.ratio_name()]);
        } else {
            header.push("bytes".into());
        }
        let lines = self.rows.iter().map(|row| {
            let words: [&dyn fmt::Display; 5] =
                [&row.condition, &row.name, &row.memory, &row.direction, &row.variant];
            let mut cells = Vec::from(words.map(ToString::to_string));
            if self.gpu {
                cells.extend([row.vendor, Some(row.wharf)].map(|time| number(time.map(micros), 1)));
                cells.push(number(row.ratio(), 2));
            } else {
                cells.push(routes::verdict(row.wrong.is_empty()));
            }
            cells
        });
        write_table(f, header, lines, |column| column >= 5)
    }

    fn write_summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = ["condition", "memory", "geometric mean", "worst", "worst row"];
        let lines = self.summary.iter().map(|line| {
            vec![
                line.condition.into(),
                line.memory.to_string(),
                format!("{:.2}", line.geometric_mean),
                format!("{:.2}", line.worst),
                line.worst_row.clone(),
            ]
        });
        write_table(f, header.map(String::from).into(), lines, |column| matches!(column, 2 | 3))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.machine)?;
        if !self.rows.is_empty() {
            self.write_rows(f)?;
        }
        if self.gpu && !self.rows.is_empty() {
            self.write_summary(f)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "Left out: {note}."))?;
        for row @ Row { condition, memory, .. } in &self.rows {
            for WrongByte { route, offset } in &row.wrong {
                let label = row.label();
                writeln!(
                    f,
                    "WRONG BYTES: {route} on {condition} {label}, {memory}, at byte {offset}."
                )?;
            }
        }
        if !self.rows.is_empty() && self.verdict().is_ok() {
            writeln!(f, "{ALL_RIGHT}")?;
        }
        if self.gpu {
            write!(f, "These figures are from the {}.", self.device)
        } else {
            f.write_str(NO_SPEEDS)
        }
    }
}
