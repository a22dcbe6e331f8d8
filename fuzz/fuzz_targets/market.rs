//! The Matrix Market reader. Any bytes give entries within the stated shape, or a fault on one of
//! their lines. And a matrix comes back as it was from any dialect, unless an entry is missing.
#![no_main]
#![forbid(unsafe_code)]

use std::io::{BufReader, ErrorKind};

use wharf_fuzz::model::Dice;
use wharf_gateway::market::{self, Entries, Field};

/// The shape, and each entry's position and the bits of its value.
type Contents = ((u64, u64), Vec<((u64, u64), Option<u64>)>);

/// One word that depends on each bit of a complex number.
fn mix((re, im): (f64, f64)) -> u64 {
    re.to_bits() ^ im.to_bits().rotate_left(1)
}

/// Reads a file a few bytes at a time, and checks what holds for every file.
fn read(file: &[u8], buffer_bytes: usize) -> Option<Contents> {
    let read = market::read(BufReader::with_capacity(buffer_bytes, file)).inspect_err(|error| {
        let lines = 1..=file.iter().filter(|byte| b"\r\n".contains(byte)).count() + 1;
        let text = error.to_string();
        let line =
            text.strip_prefix("line ").and_then(|text| text.split_once(": ")?.0.parse().ok());
        assert!(line.is_some_and(|line| lines.contains(&line)), "{error}");
        assert_eq!(error.kind(), ErrorKind::InvalidData);
    });
    let Entries { shape, positions, values, .. } = read.ok()?;
    let values: Vec<_> = match values {
        Field::Integer(values) => values.into_iter().map(|value| Some(value as u64)).collect(),
        Field::Real(values) => values.into_iter().map(|value| Some(value.to_bits())).collect(),
        Field::Unsigned(values) => values.into_iter().map(Some).collect(),
        Field::Complex(values) => values.into_iter().map(|value| Some(mix(value))).collect(),
        _ => vec![None; positions.len()],
    };
    assert!(values.len() == positions.len() && positions.len() <= file.len());
    assert!(positions.iter().all(|&(row, col)| row < shape.0 && col < shape.1));
    Some((shape, positions.into_iter().zip(values).collect()))
}

/// The words of each line of a file, and what it holds.
fn matrix(dice: &mut Dice) -> (Vec<Vec<String>>, Contents) {
    let field = dice.pick(&["pattern", "integer", "unsigned-integer", "real", "complex"]);
    let symmetry = dice.pick(&["general", "symmetric", "skew-symmetric", "hermitian"]);
    let (symmetric, skew) = (symmetry != "general", symmetry == "skew-symmetric");
    let [rows, other] = [0; 2].map(|_| (dice.extreme() as u64).max(1));
    let (cols, count) = (if symmetric { rows } else { other }, dice.usize(..6));
    let mut lines = vec![
        ["%%MatrixMarket", "matrix", "coordinate", field, symmetry].map(String::from).into(),
        [rows, cols, count as u64].map(|number| number.to_string()).into(),
    ];
    let mut entries = Vec::new();
    for _ in 0..count {
        let [row, col] = [rows, cols].map(|extent| dice.extreme() as u64 % extent);
        let (whole, exponent) = (dice.extreme(), dice.pick(&["e", "d"]));
        let [re, im] = [0; 2].map(|_| f64::from_bits(dice.i64(..) as u64).min(f64::MAX));
        let real = |value: f64| format!("{value:e}").replace('e', exponent);
        let wholes = [whole, if skew { whole.wrapping_neg() } else { whole }].map(|it| it as u64);
        let mirror = (if skew { -re } else { re }, if symmetry == "symmetric" { im } else { -im });
        // The bits are those of the entry, and of its mirror image.
        let (words, bits) = match field {
            "integer" => Some((whole.to_string(), wholes)),
            "unsigned-integer" => Some((wholes[0].to_string(), wholes)),
            "real" => Some((real(re), [re, mirror.0].map(f64::to_bits))),
            "complex" => Some((format!("{} {}", real(re), real(im)), [(re, im), mirror].map(mix))),
            _ => None,
        }
        .unzip();
        lines.push([row + 1, col + 1].iter().map(u64::to_string).chain(words).collect());
        entries.push(((row, col), bits.map(|bits| bits[0])));
        entries.extend((symmetric && row != col).then_some(((col, row), bits.map(|bits| bits[1]))));
    }
    (lines, ((rows, cols), entries))
}

fn write(dice: &mut Dice, lines: &[Vec<String>]) -> Vec<u8> {
    let (mut file, end) =
        (Vec::from(dice.pick(&["", "\u{feff}"])), dice.pick(&["\n", "\r\n", "\r"]));
    for words in lines {
        let line = words.join(dice.pick(&[" ", "\t", "   "]));
        let line = if dice.bool() { line.to_uppercase() } else { line };
        file.extend([dice.pick(&["", " "]), &line, dice.pick(&["", " \t"]), end].concat().bytes());
        if dice.bool() {
            file.extend([dice.pick(&[&b""[..], b"% 1 2 3", b"%caf\xe9"]), end.as_bytes()].concat());
        }
    }
    file.truncate(file.len() - dice.pick(&[0, end.len()]));
    file
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    assert_eq!(read(input, 1 << 16), read(input, 3));

    let mut dice = Dice::loaded(input);
    let (lines, contents) = matrix(&mut dice);
    let file = write(&mut dice, &lines);
    assert_eq!(read(&file, dice.usize(1..=64)), Some(contents), "{}", file.escape_ascii());
    let cut = write(&mut dice, &lines[..lines.len() - 1]);
    assert_eq!(read(&cut, 64), None, "{}", cut.escape_ascii());
});
