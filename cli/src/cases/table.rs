//! Finds the named columns of a table, as people and spreadsheets save one.
//!
//! The header is the line that names the most columns, and it determines the separator. Lines above
//! it are titles. This module does not interpret the cells.

use std::fmt;

use csv::{ReaderBuilder, StringRecord};
use wharf_core::quantity::Counted;

const SEPARATORS: [u8; 3] = *b"\t,;";

/// A column that the reader looks for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    pub(super) name: &'static str,
    /// Whether the header must have it, and every row must fill it.
    pub(super) required: bool,
}

impl Column {
    /// Letter case, spaces and punctuation make no difference.
    fn is_named(&self, cell: &str) -> bool {
        fn letters(text: &str) -> impl Iterator<Item = char> {
            text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
        }
        letters(cell).eq(letters(self.name))
    }
}

/// An error or a note about one line.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Diagnostic {
    pub(crate) line: usize,
    pub(crate) text: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.text)
    }
}

/// A row's cells, in the order of the columns that were asked for. An absent one is empty.
#[derive(Debug)]
pub(super) struct Row<const N: usize> {
    pub(super) line: usize,
    pub(super) cells: [String; N],
}

/// At least one row, and notes on what was skipped.
#[derive(Debug)]
pub(super) struct Table<const N: usize> {
    pub(super) rows: Vec<Row<N>>,
    pub(super) notes: Vec<Diagnostic>,
}

pub(super) fn parse<const N: usize>(
    bytes: &[u8],
    columns: &[Column; N],
) -> Result<Table<N>, Diagnostic> {
    let text = decode(bytes)?;
    // Comments become blank lines, so that the others keep their numbers.
    let lines: Vec<_> = text.lines().map(|line| if is_comment(line) { "" } else { line }).collect();
    let (titles, separator) = find_header(&lines, columns)?;
    let body = lines[titles..].join("\n");
    let mut records = records(&body, separator, titles + 1);

    let (header_line, header) = records.next().expect("the header is a record")?;
    let at_header = |text| Diagnostic { line: header_line, text };
    let places = locate_columns(&header, columns).map_err(at_header)?;
    let unused = (0..header.len()).filter(|&i| !places.contains(&Some(i)) && !header[i].is_empty());
    let unused = unused.map(|i| at_header(format!("the column \"{:.60}\" is not used", header[i])));
    let mut table = Table { rows: Vec::new(), notes: unused.collect() };

    for record in records {
        let (line, cells) = record?;
        let diagnostic = |text| Diagnostic { line, text };
        if cells.first().is_none_or(|first| is_comment(first)) || cells == header {
            continue;
        }
        if let Some(title) = title(&cells) {
            table.notes.push(diagnostic(format!("\"{title:.60}\" is taken for a title")));
            continue;
        }
        if cells.len() > header.len() {
            let hint =
                if separator == b',' { ": put a list that has commas in quotes" } else { "" };
            let (found, named) = (cells.len(), header.len());
            return Err(diagnostic(format!(
                "the row has {} and the header {named}{hint}",
                Counted(found, "cell")
            )));
        }
        let cells =
            places.map(|place| place.and_then(|i| cells.get(i).cloned()).unwrap_or_default());
        if let Some(i) = (0..N).find(|&i| columns[i].required && cells[i].is_empty()) {
            let (name, separator) = (columns[i].name, char::from(separator));
            return Err(diagnostic(format!(
                "{name} is missing from the row, whose cells are split at {separator:?} as the \
                 header's are"
            )));
        }
        table.rows.push(Row { line, cells });
    }
    if table.rows.is_empty() {
        return Err(at_header("no row follows the header".into()));
    }
    Ok(table)
}

/// Decodes UTF-8, or the encoding that a byte order mark names, and converts line ends to `\n`.
fn decode(bytes: &[u8]) -> Result<String, Diagnostic> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_bad = |c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER);
    match text.lines().position(|line| line.contains(is_bad)) {
        None => Ok(text),
        Some(index) => Err(Diagnostic {
            line: index + 1,
            text: "this is not UTF-8 text: save the file as CSV or TSV, in UTF-8".into(),
        }),
    }
}

fn is_comment(text: &str) -> bool {
    text.trim_start().starts_with('#')
}

/// The number of lines above the header, and its separator.
fn find_header(lines: &[&str], columns: &[Column]) -> Result<(usize, u8), Diagnostic> {
    let (mut best, mut most) = (None, 1);
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| !line.is_empty()) {
        for separator in SEPARATORS {
            let has = |column: &&Column| {
                column.required
                    && line.split(char::from(separator)).any(|cell| column.is_named(cell))
            };
            let named = columns.iter().filter(has).count();
            if named > most {
                (best, most) = (Some((index, separator)), named);
            }
        }
    }
    best.ok_or_else(|| Diagnostic {
        line: lines.iter().position(|line| !line.trim().is_empty()).unwrap_or(0) + 1,
        text: format!(
            "no header is here or below: a line must name the columns {}, between tabs, commas or \
             semicolons",
            required_names(columns)
        ),
    })
}

fn required_names(columns: &[Column]) -> String {
    let names = columns.iter().filter(|column| column.required).map(|column| column.name);
    names.collect::<Vec<_>>().join(", ")
}

/// Which of the header's cells names each column.
fn locate_columns<const N: usize>(
    header: &[String],
    columns: &[Column; N],
) -> Result<[Option<usize>; N], String> {
    let mut places = [None; N];
    for (place, column) in places.iter_mut().zip(columns) {
        let mut found = (0..header.len()).filter(|&i| column.is_named(&header[i]));
        *place = found.next();
        if found.next().is_some() {
            return Err(format!("the header names {} twice", column.name));
        }
        if column.required && place.is_none() {
            let all = required_names(columns);
            return Err(format!("the header has no column {}: it needs {all}", column.name));
        }
    }
    Ok(places)
}

/// Each record with its line number. Cells are normalised, and trailing empty cells are dropped.
fn records(
    text: &str,
    separator: u8,
    first_line: usize,
) -> impl Iterator<Item = Result<(usize, Vec<String>), Diagnostic>> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    let (mut reader, mut record) = (builder.from_reader(text.as_bytes()), StringRecord::new());
    std::iter::from_fn(move || {
        let start = reader.position().clone();
        let read = reader.read_record(&mut record);
        // The text that the reader has consumed includes the blank lines before the record.
        let passed = &text[start.byte() as usize..reader.position().byte() as usize];
        let blanks = passed.bytes().take_while(|&byte| byte == b'\n').count();
        let line = first_line + (start.line() as usize - 1) + blanks;
        let fault = |text| Some(Err(Diagnostic { line, text }));
        match read {
            Ok(false) => None,
            Err(error) => fault(error.to_string()),
            // The CSV reader lets an unclosed quote swallow the rest of the file.
            Ok(true) if passed.trim().contains('\n') && passed.matches('"').count() % 2 == 1 => {
                fault("a quote is opened and never closed".into())
            }
            Ok(true) => {
                let mut cells: Vec<_> = record.iter().map(normalize).collect();
                while cells.pop_if(|cell| cell.is_empty()).is_some() {}
                Some(Ok((line, cells)))
            }
        }
    })
}

/// The cell on one line, with single spaces between its words.
fn normalize(cell: &str) -> String {
    let words = cell.split(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Takes a row with a single cell as a title, unless the cell has so many numbers that it may be a
/// data row with another separator.
fn title(cells: &[String]) -> Option<&String> {
    let (last, others) = cells.split_last()?;
    let numbers = last.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    (others.iter().all(String::is_empty) && numbers.count() < 4).then_some(last)
}
