//! Writes tables of text.

use std::{fmt, iter};

/// A longer cell overflows its column, so that the other lines stay readable.
const MAX_WIDTH: usize = 60;

/// A cell for a figure, or a dash where there is none.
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
    let lines: Vec<_> = iter::once(header).chain(lines).collect();
    let width =
        |column: usize| lines.iter().map(|line| line[column].chars().count().min(MAX_WIDTH)).max();
    let widths: Vec<_> = (0..lines[0].len()).filter_map(width).collect();
    for line in &lines {
        let cells = line.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            if is_number(column) { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
        });
        writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    writeln!(f)
}
