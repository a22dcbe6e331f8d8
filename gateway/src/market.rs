//! Reads sparse matrices in Matrix Market's coordinate format.
//!
//! Memory use grows with the entries that have been read, never with the sizes in the header. The
//! result is therefore a list of coordinates, and the caller decides whether to allocate offsets for
//! the stated shape.

use std::fmt::Display;
use std::io::{self, BufRead, ErrorKind};
use std::str::SplitWhitespace;

/// A file's entries, in the file's order. Unless the file is `general`, each entry off the diagonal
/// is followed by its mirror image.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entries {
    /// The numbers of rows and columns that the header states.
    pub shape: (u64, u64),
    /// Each entry's row and column, from 0 and within the shape. A file may repeat a position.
    pub positions: Vec<(u64, u64)>,
    /// The entries' values.
    pub values: Field,
}

/// The values of a file's entries.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Field {
    /// The file has no values.
    Pattern,
    /// An integer for each entry, if all of them fit `i64`.
    Integer(Vec<i64>),
    /// A real number for each entry.
    Real(Vec<f64>),
    /// An integer for each entry, if any is 2⁶³ or more.
    Unsigned(Vec<u64>),
    /// A real and an imaginary part for each entry.
    Complex(Vec<(f64, f64)>),
}

/// Reads a pattern, integer, real or complex matrix that is general, symmetric, skew-symmetric or
/// Hermitian. The negated integers of a skew-symmetric matrix wrap, as NumPy's do.
///
/// Letter case, line endings, spacing, comments and blank lines do not matter, and a real number
/// may have Fortran's exponent, as in `1.5D+00`. A broken or compressed file gives
/// [`ErrorKind::InvalidData`], with the line and the cause.
///
/// ```
/// let file = "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 1\n3 1\n";
/// assert_eq!(wharf_gateway::market::read(file.as_bytes())?.positions, [(2, 0), (0, 2)]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn read(mut input: impl BufRead) -> io::Result<Entries> {
    let (mut state, mut bytes, mut number) = (State::Banner, Vec::new(), 0u64);
    let broken =
        |number, cause| io::Error::new(ErrorKind::InvalidData, format!("line {number}: {cause}"));
    while input.read_until(b'\n', &mut bytes)? > 0 {
        if number == 0
            && let Some((_, what)) = NOT_PLAIN_TEXT.iter().find(|it| bytes.starts_with(it.0))
        {
            return Err(broken(1, format!("the file is {what}")));
        }
        // Comments may be in any encoding. Classic Mac OS ends its lines with a lone CR.
        for line in String::from_utf8_lossy(&bytes).trim_end().split('\r') {
            number += 1;
            let line = line.trim_start_matches('\u{feff}').trim();
            if !line.is_empty() {
                state.parse_line(line).map_err(|cause| broken(number, cause))?;
            }
        }
        bytes.clear();
    }
    state.finish().map_err(|cause| broken(number.max(1), cause))
}

const BANNER: &str = "%%MatrixMarket";

/// The magic numbers of the formats that matrices are distributed or saved in, each with its remedy.
const NOT_PLAIN_TEXT: [(&[u8], &str); 7] = [
    (b"\x1f\x8b", "compressed with gzip: decompress it first"),
    (b"BZh", "compressed with bzip2: decompress it first"),
    (b"\xfd7zXZ", "compressed with xz: decompress it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd: decompress it first"),
    (b"PK\x03\x04", "a zip archive: extract the matrix first"),
    (b"\xff\xfe", "UTF-16 text: save it as UTF-8"),
    (b"\xfe\xff", "UTF-16 text: save it as UTF-8"),
];

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

/// What the parser expects on the next line that is not a comment.
enum State {
    Banner,
    Size { values: Field, symmetry: Symmetry },
    Entries(Body),
}

impl State {
    fn parse_line(&mut self, line: &str) -> Result<(), String> {
        let mut words = Words(line.split_whitespace());
        match self {
            Self::Banner => {
                // The Network Repository's files have only one percent sign.
                words.choice("the banner", &[(BANNER, ()), (&BANNER[1..], ())])?;
                words.choice("the object", &[("matrix", ())])?;
                words.choice("the format", &[("coordinate", ())])?;
                // SciPy adds `unsigned-integer` and `double` to the standard's fields.
                let fields = [
                    ("pattern", Field::Pattern),
                    ("integer", Field::Integer(vec![])),
                    ("unsigned-integer", Field::Integer(vec![])),
                    ("real", Field::Real(vec![])),
                    ("double", Field::Real(vec![])),
                    ("complex", Field::Complex(vec![])),
                ];
                let symmetries = [
                    ("general", Symmetry::General),
                    ("symmetric", Symmetry::Symmetric),
                    ("skew-symmetric", Symmetry::Skew),
                    ("hermitian", Symmetry::Hermitian),
                ];
                let values = words.choice("the field", &fields)?;
                *self = Self::Size { values, symmetry: words.choice("the symmetry", &symmetries)? };
            }
            _ if line.starts_with('%') => {}
            &mut Self::Size { ref values, symmetry } => {
                let mut count = |name| words.parse(name, "a count", |word| word.parse().ok());
                let (rows, cols) = (count("the number of rows")?, count("the number of columns")?);
                let promised = count("the number of entries")?;
                if symmetry != Symmetry::General && rows != cols {
                    return Err(format!(
                        "the matrix is {rows} x {cols}, and must be square unless it is general"
                    ));
                }
                let entries =
                    Entries { shape: (rows, cols), positions: Vec::new(), values: values.clone() };
                *self = Self::Entries(Body { entries, symmetry, promised, read: 0, signed: false });
            }
            Self::Entries(body) => body.parse_entry(&mut words)?,
        }
        match words.0.next() {
            Some(word) if !word.starts_with('%') && !line.starts_with('%') => {
                Err(format!("{} is one word too many", quoted(word)))
            }
            _ => Ok(()),
        }
    }

    fn finish(self) -> Result<Entries, String> {
        match self {
            Self::Banner => Err(format!("the file is empty, and should start with {BANNER}")),
            Self::Size { .. } => {
                Err("the file ends before the numbers of rows, columns and entries".into())
            }
            Self::Entries(body) if body.read == body.promised => Ok(body.entries),
            Self::Entries(Body { promised, read, .. }) => Err(format!(
                "the file ends after {read} of the {promised} entries that the header promises"
            )),
        }
    }
}

/// The part of a file after its header.
struct Body {
    entries: Entries,
    symmetry: Symmetry,
    promised: u64,
    read: u64,
    /// Whether a line has had a negative integer.
    signed: bool,
}

impl Body {
    fn parse_entry(&mut self, words: &mut Words<'_>) -> Result<(), String> {
        let Self { entries: Entries { shape, positions, values }, symmetry, promised, .. } = self;
        if self.read == *promised {
            return Err(format!(
                "there are more entries than the {promised} that the header promises"
            ));
        }
        self.read += 1;
        let (row, col) = (words.index("the row", shape.0)?, words.index("the column", shape.1)?);
        // Each array below holds the entry and then its mirror image, of which this many are kept.
        let kept = if *symmetry == Symmetry::General || row == col { 1 } else { 2 };
        let sign: i8 = if *symmetry == Symmetry::Skew { -1 } else { 1 };
        positions.extend(&[(row, col), (col, row)][..kept]);
        match values {
            Field::Pattern => {}
            Field::Real(values) => {
                let value = words.real("the value")?;
                values.extend(&[value, value * f64::from(sign)][..kept]);
            }
            Field::Complex(values) => {
                let (re, im) = (words.real("the real part")?, words.real("the imaginary part")?);
                let mirror = match symmetry {
                    Symmetry::Skew => (-re, -im),
                    Symmetry::Hermitian => (re, -im),
                    _ => (re, im),
                };
                values.extend(&[(re, im), mirror][..kept]);
            }
            Field::Integer(_) | Field::Unsigned(_) => {
                let value = words.integer("the value")?;
                self.signed |= value < 0;
                if let Field::Integer(small) = values
                    && value > i64::MAX.into()
                {
                    *values = Field::Unsigned(small.iter().map(|&it| it as u64).collect());
                }
                let pair = [value, value * i128::from(sign)].into_iter().take(kept);
                match values {
                    Field::Integer(values) => values.extend(pair.map(|it| it as i64)),
                    Field::Unsigned(values) if !self.signed => {
                        values.extend(pair.map(|it| it as u64));
                    }
                    _ => return Err(MIXED_INTEGERS.into()),
                }
            }
        }
        Ok(())
    }
}

const MIXED_INTEGERS: &str =
    "the values include both a negative number and one of 2^63 or more, so no 64-bit type fits";

/// The rest of a line. Each method takes the name of the next word, for its error message.
struct Words<'a>(SplitWhitespace<'a>);

impl Words<'_> {
    fn parse<T>(
        &mut self,
        name: &str,
        expected: impl Display,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, String> {
        let word = self.0.next().ok_or_else(|| format!("{name} is missing"))?;
        parse(word).ok_or_else(|| format!("{name} is {}, and should be {expected}", quoted(word)))
    }

    fn choice<T: Clone>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<T, String> {
        let names: Vec<_> = choices.iter().map(|&(choice, _)| choice).collect();
        self.parse(name, names.join(" or "), |word| {
            Some(choices.iter().find(|(choice, _)| choice.eq_ignore_ascii_case(word))?.1.clone())
        })
    }

    fn index(&mut self, name: &str, count: u64) -> Result<u64, String> {
        self.parse(name, format_args!("from 1 to {count}"), |word| {
            word.parse::<u64>().ok()?.checked_sub(1).filter(|&index| index < count)
        })
    }

    /// An integer that fits `i64` or `u64`.
    fn integer(&mut self, name: &str) -> Result<i128, String> {
        let range = i128::from(i64::MIN)..=u64::MAX.into();
        self.parse(name, "a 64-bit integer", |word| word.parse().ok().filter(|n| range.contains(n)))
    }

    fn real(&mut self, name: &str) -> Result<f64, String> {
        self.parse(name, "a real number", |word| word.parse().ok().or_else(|| fortran_real(word)))
    }
}

/// Fortran marks an exponent with `D` or `Q`, and omits the letter if the exponent has three digits.
fn fortran_real(word: &str) -> Option<f64> {
    let (mantissa, exponent) = word.split_once(['d', 'D', 'q', 'Q']).or_else(|| {
        let (mantissa, exponent) = word.split_at_checked(word.len().checked_sub(4)?)?;
        (mantissa.contains('.') && exponent.starts_with(['+', '-'])).then_some((mantissa, exponent))
    })?;
    format!("{mantissa}e{exponent}").parse().ok()
}

/// Quotes only the start of a word, because a word of a binary file can have any length.
fn quoted(word: &str) -> String {
    format!("{:?}", word.chars().take(40).collect::<String>())
}
