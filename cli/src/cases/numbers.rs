//! Whole numbers and lists of them, as they are typed into a cell or after a flag.
//!
//! Each function takes the name of its input, for the error message. Ambiguous numbers are refused.

use std::num::IntErrorKind::{NegOverflow, PosOverflow};

const PLAIN: &str = "numbers must be whole, in plain digits with no unit or thousands separator";

/// One whole number.
pub(super) fn one(name: &str, text: &str) -> Result<i64, String> {
    whole(text).map_err(|rule| refusal(name, text, rule))
}

/// Numbers between commas, semicolons or spaces, perhaps in brackets.
pub(crate) fn list(name: &str, text: &str) -> Result<Vec<i64>, String> {
    split(text, &[',', ';']).map_err(|rule| refusal(name, text, rule))
}

/// A list that may also be written as a product: `64x64`.
pub(crate) fn extents(name: &str, text: &str) -> Result<Vec<i64>, String> {
    split(text, &[',', ';', 'x', 'X', '×']).map_err(|rule| refusal(name, text, rule))
}

fn split(text: &str, separators: &[char]) -> Result<Vec<i64>, &'static str> {
    let text = text.trim();
    let inside = |(open, close)| text.strip_prefix(open)?.strip_suffix(close);
    let bare = [('(', ')'), ('[', ']'), ('{', '}')].into_iter().find_map(inside);
    // Python writes a tuple of one as `(8,)`.
    let bare = bare.map_or(text, |bare| bare.strip_suffix(',').unwrap_or(bare));
    if bare.split(separators).any(|part| part.trim().is_empty()) {
        return Err("a number is missing");
    }
    bare.split(separators).flat_map(str::split_whitespace).map(whole).collect()
}

fn whole(word: &str) -> Result<i64, &'static str> {
    let word = &word.replace('−', "-");
    if let Some((mantissa, Ok(exponent))) = word.split_once(['e', 'E']).map(|(m, e)| (m, e.parse()))
    {
        return scientific(mantissa, exponent);
    }
    // Data frames write whole numbers as `8.0`. With three zeros, it might mean eight thousand.
    let word = word.strip_suffix(".0").or(word.strip_suffix(".00")).unwrap_or(word);
    match word.parse() {
        Ok(_) if word.len() > 1 && word.starts_with('0') => {
            Err("a number cannot start with 0, and thousands take no separator")
        }
        Ok(number) => Ok(number),
        Err(error) if matches!(error.kind(), PosOverflow | NegOverflow) => {
            Err("a number must fit 64 bits")
        }
        Err(_) => Err(PLAIN),
    }
}

/// A spreadsheet shows 16777216 as `1.68E+07`, so only a form that spells out every digit is read.
fn scientific(mantissa: &str, exponent: usize) -> Result<i64, &'static str> {
    let (units, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    match decimals.split_at_checked(exponent) {
        Some((digits, fraction)) if fraction.bytes().all(|digit| digit == b'0') => {
            format!("{units}{digits}").parse().map_err(|_| PLAIN)
        }
        Some(_) => Err(PLAIN),
        None => Err("this form may have been rounded, so write all the digits"),
    }
}

fn refusal(name: &str, text: &str, rule: &str) -> String {
    let ellipsis = if text.chars().count() > 60 { "…" } else { "" };
    format!("{name} is \"{text:.60}{ellipsis}\": {rule}")
}
