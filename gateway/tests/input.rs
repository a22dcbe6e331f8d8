//! What the gateway makes of the arrays and files that it is given.
#![forbid(unsafe_code)]

use wharf::Status;
use wharf_gateway::market::{self, Field};
use wharf_gateway::{Format, Matrix, Values};

fn refusal(format: Format, shape: (usize, usize), offsets: &[u32], indices: &[u32]) -> String {
    Matrix::<f32>::new(format, shape, offsets, indices, Values::None).unwrap_err().to_string()
}

#[test]
fn a_bad_structure_is_refused_with_its_position() {
    let cases: [(&[u32], &[u32], &str); 8] = [
        (&[0, 1, 3], &[2, 3, 1], "indices[2] is 1 after 3, in column 1: indices must be sorted"),
        (&[0, 0, 3], &[0, 2, 2], "indices[2] is 2 again, in column 1"),
        (&[0, 2, 3], &[1, 4, 0], "indices[1] is 4, in column 0, and the matrix has 4 rows"),
        (&[0, 3, 3], &[9, 1, 2], "indices[0] is 9, in column 0, and the matrix has 4 rows"),
        (&[0, 9, 3], &[0, 1, 2], "offsets[2] is 3 after 9: offsets cannot go back"),
        (&[1, 2, 3], &[0, 1, 2], "offsets[0] is 1"),
        (&[0, 1, 2], &[0, 1, 2], "offsets[2] is 2, and the number of indices is 3"),
        (&[], &[], "the matrix has 0 offsets for 2 columns"),
    ];
    for (offsets, indices, words) in cases {
        let message = refusal(Format::ByColumn, (4, 2), offsets, indices);
        assert!(message.starts_with(words), "{message}");
    }
    assert!(
        refusal(Format::ByRow, (1, 2), &[0, 1], &[2])
            .contains("in row 0, and the matrix has 2 columns")
    );
}

#[test]
fn the_first_fault_is_found_wherever_threads_divide_a_column() {
    for at in [1, 65_535, 65_536, 65_537, 131_072] {
        let mut indices = Vec::from_iter(0..200_000);
        (indices[at], indices[199_999]) = (indices[at - 1], 0);
        let message = refusal(Format::ByColumn, (200_000, 1), &[0, 200_000], &indices);
        assert!(message.starts_with(&format!("indices[{at}] is {} again", at - 1)), "{message}");
    }
}

#[test]
fn there_must_be_a_value_for_each_index() {
    let refused = Matrix::<f32>::new(Format::ByRow, (1, 2), &[0, 2], &[0, 1], vec![1.0]);
    assert_eq!(refused.unwrap_err().status(), Status::InvalidSize);
}

#[test]
fn a_format_that_cannot_be_allocated_is_a_memory_error() {
    let tall =
        Matrix::<f32, usize>::new(Format::ByColumn, (usize::MAX, 1), &[0, 1], &[5], Values::None);
    assert_eq!(tall.unwrap().to_format(Format::ByRow).unwrap_err().status(), Status::MemoryError);
}

#[test]
fn a_file_reads_the_same_however_it_is_written() {
    let plain = "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 -1.5\n3 3 2e1\n";
    let expected = market::read(plain.as_bytes()).unwrap();
    assert_eq!((expected.shape, &expected.positions[..]), ((3, 3), &[(1, 0), (0, 1), (2, 2)][..]));
    assert_eq!(expected.values, Field::Real(vec![-1.5, -1.5, 20.0]));
    let variants = [
        plain.to_uppercase().into_bytes(),
        plain.replace("%%", "%").into(),
        plain.replace('\n', "\r\n").into(),
        plain.replace('\n', "\r").into(),
        plain.replace('\n', " \n\n% a comment\n\t").into(),
        plain.replace(' ', " \t ").trim_end().into(),
        format!("\u{feff}\n{plain}").into(),
        [plain.as_bytes(), b"% by M\xfcller\n"].concat(),
    ];
    for variant in variants {
        assert_eq!(market::read(&variant[..]).unwrap(), expected, "{}", variant.escape_ascii());
    }
    let whole = "%%MatrixMarket matrix coordinate integer general\n1 2 1\n1 2 +9007199254740993\n";
    for file in [whole, &whole.replace("integer", "unsigned-integer")] {
        assert_eq!(
            market::read(file.as_bytes()).unwrap().values,
            Field::Integer(vec![(1 << 53) + 1])
        );
    }
}

/// The values of a 2 x 2 file with this field and symmetry, whose only entry is (2, 1).
fn values(kind: &str, value: &str) -> Field {
    let file = format!("%%MatrixMarket matrix coordinate {kind}\n2 2 1\n2 1 {value}\n");
    market::read(file.as_bytes()).unwrap().values
}

#[test]
fn each_symmetry_gives_the_mirror_entry_its_value() {
    assert_eq!(values("integer skew-symmetric", "3"), Field::Integer(vec![3, -3]));
    assert_eq!(values("real skew-symmetric", "-1.5"), Field::Real(vec![-1.5, 1.5]));
    assert_eq!(values("double hermitian", "2"), Field::Real(vec![2.0, 2.0]));
    assert_eq!(values("pattern skew-symmetric", ""), Field::Pattern);
    for (symmetry, mirror) in
        [("symmetric", (1.0, 0.5)), ("skew-symmetric", (-1.0, -0.5)), ("hermitian", (1.0, -0.5))]
    {
        let found = values(&format!("complex {symmetry}"), "1 5E-1");
        assert_eq!(found, Field::Complex(vec![(1.0, 0.5), mirror]), "{symmetry}");
    }
}

#[test]
fn integers_become_unsigned_when_one_needs_it() {
    // The first is SciPy's name for `uint64`, and the second is Julia's.
    for field in ["unsigned-integer", "integer"] {
        let file = format!(
            "%%MatrixMarket matrix coordinate {field} general\n1 3 3\n1 1 7\n1 2 {}\n1 3 8",
            u64::MAX
        );
        let found = market::read(file.as_bytes()).unwrap().values;
        assert_eq!(found, Field::Unsigned(vec![7, u64::MAX, 8]));
    }
    let wrapped = values("unsigned-integer skew-symmetric", &u64::MAX.to_string());
    assert_eq!(wrapped, Field::Unsigned(vec![u64::MAX, 1]));
}

#[test]
fn reals_may_have_fortrans_exponents() {
    for (word, value) in
        [("1.5D+00", 1.5), ("-.25d1", -2.5), ("1.0Q-02", 0.01), ("0.15-100", 0.15e-100)]
    {
        assert_eq!(values("real general", word), Field::Real(vec![value]), "{word}");
    }
}

#[test]
fn a_file_that_is_not_plain_text_is_named_for_what_it_is() {
    let starts: [(&[u8], _); 4] = [
        (b"\x1f\x8b\x08\0\r\n", "compressed with gzip"),
        (b"BZh91AY&SY", "compressed with bzip2"),
        (b"PK\x03\x04", "a zip archive"),
        (b"\xff\xfe%\0%\0", "UTF-16"),
    ];
    for (file, words) in starts {
        let message = market::read(file).unwrap_err().to_string();
        assert!(message.starts_with(&format!("line 1: the file is {words}")), "{message}");
    }
}

#[test]
fn a_broken_file_gives_the_line_and_the_cause() {
    let general =
        |rest: &str| format!("%%MatrixMarket matrix coordinate integer general\r\n\r\n{rest}");
    let cases = [
        (String::new(), "line 1: the file is empty"),
        ("1 2\n".into(), "line 1: the banner is \"1\", and should be %%MatrixMarket"),
        ("%%MatrixMarket matrix array real general".into(), "line 1: the format is \"array\""),
        ("%%MatrixMarket matrix coordinate text general".into(), "line 1: the field is \"text\""),
        (
            "%%MatrixMarket matrix coordinate complex general\n1 1 1\n1 1 5".into(),
            "line 3: the imaginary part is missing",
        ),
        (
            "%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 1.5-2".into(),
            "line 3: the value is \"1.5-2\"",
        ),
        (
            "%%MatrixMarket matrix coordinate real skew-symmetric\n2 3 0".into(),
            "line 2: the matrix is 2 x 3",
        ),
        ("%%MatrixMarket matrix coordinate real".into(), "line 1: the symmetry is missing"),
        (
            "%%MatrixMarket matrix coordinate real symmetric\n2 3 0".into(),
            "line 2: the matrix is 2 x 3",
        ),
        (general(""), "line 2: the file ends before"),
        (general("2 -2 1\n"), "line 3: the number of columns is \"-2\""),
        (general("2 2 1\n0 1 5\n"), "line 4: the row is \"0\", and should be from 1 to 2"),
        (general("2 2 1\n1 3 5\n"), "line 4: the column is \"3\""),
        (general("2 2 1\n1 1\n"), "line 4: the value is missing"),
        (general("2 2 1\n1 1 0.5\n"), "line 4: the value is \"0.5\""),
        (general("2 2 1\n1 1 18446744073709551616\n"), "line 4: the value is \"1844"),
        (general("2 2 2\n1 1 -1\n1 2 9223372036854775808\n"), "line 5: the values include both"),
        (general("2 2 2\n1 1 9223372036854775808\n1 2 -1\n"), "line 5: the values include both"),
        (general("2 2 1\n1 1 5 6\n"), "line 4: \"6\" is one word too many"),
        (general("2 2 1\n1 1 5\n2 2 5\n"), "line 5: there are more entries than the 1"),
        // Making room for these would fail.
        (
            general(&format!("{0} {0} {0}\n1 1 5\n", u64::MAX)),
            "line 4: the file ends after 1 of the",
        ),
    ];
    for (file, words) in cases {
        let message = market::read(file.as_bytes()).unwrap_err().to_string();
        assert!(message.starts_with(words), "{message}");
    }
}
