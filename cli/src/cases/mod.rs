//! Named layouts: the built-in ones, and those of a case file.
//!
//! `table` finds the header and the rows in a file's text, `numbers` parses a cell, and this file
//! interprets the columns. Anything that is skipped gets a note, except blank lines, comments and
//! titles above the header.

pub(crate) mod numbers;
mod table;
#[cfg(test)]
mod tests;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Serialize;
use wharf_core::quantity::Size;

use crate::failure::{Failure, Result};
use crate::layout::Layout;
use crate::output::notice;
use table::{Column, Diagnostic, Row};

const MAX_FILE_BYTES: usize = 16 << 20;

/// The group of a layout that names none.
const DEFAULT_GROUP: &str = "custom";

const COLUMNS: [Column; 6] = [
    Column { name: "group", required: false },
    Column { name: "name", required: true },
    Column { name: "elem_bytes", required: true },
    Column { name: "shape", required: true },
    Column { name: "host_strides", required: true },
    Column { name: "device_strides", required: true },
];

/// A layout with its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Case {
    pub(crate) group: String,
    pub(crate) name: String,
    /// Its line in the user's file.
    #[serde(skip)]
    line: Option<usize>,
    #[serde(flatten)]
    pub(crate) layout: Layout,
}

impl Case {
    pub(crate) fn new(group: &str, name: String, layout: Layout) -> Self {
        Self { group: group.into(), name, line: None, layout }
    }

    pub(crate) fn unnamed(layout: Layout) -> Self {
        Self::new(DEFAULT_GROUP, "layout".into(), layout)
    }

    /// Its cells in a case file, in the order of [`header`].
    pub(crate) fn cells(&self) -> [String; 6] {
        let Layout { elem_bytes, shape, host, device, .. } = &self.layout;
        let list =
            |numbers: &Vec<i64>| Vec::from_iter(numbers.iter().map(i64::to_string)).join(",");
        let [shape, host, device] = [shape, &host.strides, &device.strides].map(list);
        [self.group.clone(), self.name.clone(), elem_bytes.to_string(), shape, host, device]
    }

    fn from_row(row: &Row<6>) -> Result<Self, String> {
        let [group, name, elem_bytes, shape, host_strides, device_strides] = &row.cells;
        let layout = Layout::new(
            numbers::one("elem_bytes", elem_bytes)?,
            &numbers::extents("shape", shape)?,
            Some(&numbers::list("host_strides", host_strides)?),
            Some(&numbers::list("device_strides", device_strides)?),
        )?;
        let group = if group.is_empty() { DEFAULT_GROUP } else { group };
        Ok(Self { group: group.into(), name: name.clone(), line: Some(row.line), layout })
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.line.map_or(Ok(()), |line| write!(f, " (line {line})"))
    }
}

/// The names of a case file's columns.
pub(crate) fn header() -> [String; 6] {
    COLUMNS.map(|column| column.name.into())
}

pub(crate) fn built_in() -> Vec<Case> {
    let (cases, _) = parse(include_bytes!("built_in.tsv")).expect("the built-in file is valid");
    cases.into_iter().map(|case| Case { line: None, ..case }).collect()
}

/// Reads the layouts of a case file, which may be a pipe. There is always at least one.
pub(crate) fn read(path: &Path) -> Result<Vec<Case>> {
    let (mut bytes, name) = (Vec::new(), path.display());
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Failure::Input(format!("cannot read {name}: {error}")))?;
    if bytes.len() > MAX_FILE_BYTES {
        let most = Size(MAX_FILE_BYTES);
        return Err(Failure::Input(format!(
            "{name} has more than the {most} that a case file may"
        )));
    }
    let (cases, notes) =
        parse(&bytes).map_err(|fault| Failure::Input(format!("{name}, {fault}")))?;
    notes.iter().for_each(|note| notice(format_args!("note: {name}, {note}")));
    Ok(cases)
}

/// Parses a file's bytes into layouts and notes, or returns the first error.
pub(crate) fn parse(bytes: &[u8]) -> Result<(Vec<Case>, Vec<Diagnostic>), Diagnostic> {
    let table = table::parse(bytes, &COLUMNS)?;
    let case = |row| Case::from_row(row).map_err(|text| Diagnostic { line: row.line, text });
    Ok((table.rows.iter().map(case).collect::<Result<_, _>>()?, table.notes))
}
