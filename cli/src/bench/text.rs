//! The benchmark's report as text.
//!
//! On a GPU it has the speeds, and ends with a sentence that sums them up. The host back end's speed
//! says nothing about a GPU's, so there `routes` takes the place of the tables of speeds.

use std::fmt;

use wharf_core::quantity::Size;

use super::report::{Baseline, Measurement, Report, Row, ShapeRow, Times, WrongByte, micros};
use super::routes;
use super::statistics::{distinct, median};
use super::table::{number, write_table};
use crate::cases;
use crate::layout::Memory;

/// The closing words of a report in which no byte was wrong.
pub(super) const ALL_RIGHT: &str = "Every byte arrived, and no gap was written.";

/// The last line of a report from the host back end.
pub(super) const NO_SPEEDS: &str =
    "On a GPU, this command also times each transfer beside the vendor's own call.";

/// The baselines whose times have columns.
const TIMED: [Baseline; 3] = [Baseline::Vendor, Baseline::Hand, Baseline::Limit];

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(no_gpu) = &self.machine.no_gpu {
            writeln!(f, "{no_gpu}\n")?;
            routes::write(f, &self.rows, &self.shapes)?;
        } else {
            writeln!(f, "{}\n", self.machine)?;
            if !self.rows.is_empty() {
                self.write_rows(f)?;
                self.write_summary(f)?;
            }
            if !self.shapes.is_empty() {
                self.write_shapes(f)?;
            }
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "Left out: {note}."))?;
        self.write_verdict(f)?;
        if self.gpu { self.write_headline(f) } else { f.write_str(NO_SPEEDS) }?;
        self.seed.map_or(Ok(()), |seed| self.write_case_file(f, seed))
    }
}

impl Report<'_> {
    fn write_rows(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let compared = [Baseline::Vendor, Baseline::Limit];
        let words = ["group", "layout", "memory", "way", "route"].map(String::from);
        let lines = self.rows.iter().map(|row @ Row { case, .. }| {
            let words: [&dyn fmt::Display; 5] =
                [&case.group, &case.name, &row.memory, &row.direction, &row.route.name()];
            let figures = figures(case.layout.payload_bytes, &row.times, compared);
            words.map(ToString::to_string).into_iter().chain(figures).collect()
        });
        let header = words.into_iter().chain(figure_names(compared)).collect();
        write_table(f, header, lines, |column| column >= 5)
    }

    fn write_shapes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let compared = [Baseline::Best, Baseline::Limit];
        let lines = self.shapes.iter().map(|ShapeRow { name, measurement }| {
            let Measurement { payload_bytes, times, .. } = measurement;
            [name.to_string()].into_iter().chain(figures(*payload_bytes, times, compared)).collect()
        });
        let header = ["shape".into()].into_iter().chain(figure_names(compared)).collect();
        write_table(f, header, lines, |column| column >= 1)
    }

    fn write_summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header =
            ["group", "memory", "Wharf's speed", "median", "geometric mean", "worst", "worst row"];
        let lines = self.summary.iter().map(|line| {
            let mut cells =
                vec![line.group.into(), line.memory.to_string(), line.against.ratio_name()];
            cells.extend(
                [line.median, line.geometric_mean, line.worst].map(|it| format!("{it:.2}")),
            );
            cells.push(format!("{} {}", line.worst_name, line.worst_direction));
            cells
        });
        write_table(f, header.map(String::from).into(), lines, |column| matches!(column, 3..=5))
    }

    fn write_verdict(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
        if self.verdict().is_ok() { writeln!(f, "{ALL_RIGHT}") } else { Ok(()) }
    }

    /// Writes the speed-up for each memory. It is the median, because a few layouts on which the
    /// vendor is very slow would pull a mean up. A run with wrong bytes claims no speed.
    fn write_headline(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let speed_up = |memory: Memory| {
            let rows = self.rows.iter().filter(|row| row.memory == memory);
            Some((memory, median(rows.filter_map(|row| Baseline::Vendor.ratio(&row.times)))?))
        };
        let memories = distinct(self.rows.iter().map(|row| row.memory));
        let mut speed_ups = memories.into_iter().filter_map(speed_up);
        let Some((memory, ratio)) = speed_ups.next().filter(|_| self.verdict().is_ok()) else {
            return write!(f, "These figures are from the {}.", self.device);
        };
        write!(f, "On this {}, Wharf's median transfer was {ratio:.1} times ", self.device)?;
        write!(f, "as fast as the vendor's with {memory} memory")?;
        for (memory, ratio) in speed_ups {
            write!(f, ", and {ratio:.1} times with {memory} memory")?;
        }
        f.write_str(".")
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
}

/// The names of the columns that [`figures`] fills.
fn figure_names(compared: [Baseline; 2]) -> Vec<String> {
    let mut names = vec!["payload".into()];
    names.extend(TIMED.map(|baseline| format!("{} µs", baseline.name())));
    names.extend(["wharf µs".into(), "GB/s".into()]);
    names.extend(compared.map(Baseline::ratio_name));
    names
}

fn figures(payload_bytes: usize, times: &Times, compared: [Baseline; 2]) -> Vec<String> {
    let mut cells = vec![Size(payload_bytes).to_string()];
    cells.extend(TIMED.map(|baseline| number(baseline.time(times).map(micros), 1)));
    cells.push(number(Some(micros(times.wharf)), 1));
    cells.push(number(Some(payload_bytes as f64 / times.wharf.as_nanos() as f64), 2));
    cells.extend(compared.map(|baseline| number(baseline.ratio(times), 2)));
    cells
}
