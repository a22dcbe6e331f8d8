use super::*;

const HEADER: &str = "name;elem_bytes;shape;host_strides;device_strides\n";

fn tile(bytes: impl AsRef<[u8]>) -> Vec<Diagnostic> {
    let (cases, notes) = parse(bytes.as_ref()).unwrap();
    let [case] = &cases[..] else { panic!("{cases:?}") };
    assert_eq!(case.name, "tile");
    assert_eq!(Ok(&case.layout), Layout::new(8, &[4, 3], Some(&[8, -80]), None).as_ref());
    notes
}

fn fault(text: impl AsRef<[u8]>) -> String {
    parse(text.as_ref()).unwrap_err().to_string()
}

#[test]
fn the_built_in_layouts_go_both_ways() {
    let cases = built_in();
    assert_eq!(cases.len(), 28);
    for direction in [crate::layout::Direction::Up, crate::layout::Direction::Down] {
        assert!(cases.iter().all(|case| case.layout.dummy_request(direction).is_ok()));
    }
}

#[test]
fn a_table_is_read_however_it_was_saved() {
    for text in [
        "name\telem_bytes\tshape\thost_strides\tdevice_strides\ntile\t8\t4,3\t8,-80\t8,32",
        "name,elem_bytes,shape,host_strides,device_strides\rtile,8,\"4,3\",\"8,-80\",8 32\r",
        "\u{feff}\"Shape\";NAME;Host Strides;device-strides;ElemBytes\r\n4x3;tile;8,-80;8,32;8\r\n",
        "My \"layouts, by name\n\n;;\n;name;elem_bytes;shape;host_strides;device_strides;;\n\
         \n# a \"comment\n;;;;\n; tile ;8.0;(4, 3);[8e0, −8.00E+01];\"8;32\";;\n",
    ] {
        assert_eq!(tile(text), [], "{text}");
    }
}

#[test]
fn utf_16_is_read_by_its_byte_order_mark() {
    let text = format!("\u{feff}{HEADER}tile;8;4,3;8,-80;8,32\n");
    tile(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    tile(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
}

#[test]
fn unused_columns_and_titles_among_the_rows_get_notes() {
    let header = format!("why;{HEADER}");
    let notes = tile(format!("{header}Part 2\n{header}\"two\nlines\";tile;8;4,3;8,-80;8,32"));
    let notes: Vec<_> = notes.iter().map(Diagnostic::to_string).collect();
    assert_eq!(
        notes,
        ["line 1: the column \"why\" is not used", "line 2: \"Part 2\" is taken for a title"]
    );
}

#[test]
fn a_bad_row_gets_its_line_and_cause() {
    for (row, cause) in [
        ("a;8;4;8", "device_strides is missing"),
        ("a,8,4,8,8", "elem_bytes is missing"),
        ("a;8;4;8;8;8", "the row has 6 cells and the header 5"),
        ("a;8;4;8;\"8\nb;8;4;8;8", "a quote is opened and never closed"),
        ("a;8 B;4;8;8", "elem_bytes is \"8 B\": numbers must be whole"),
        ("a;8;1.000;8;8", "shape is \"1.000\": numbers must be whole"),
        ("a;8;1.68E+07;8;8", "shape is \"1.68E+07\": this form may have been rounded"),
        ("a;8;1,024;8,8;8,8", "shape is \"1,024\": a number cannot start with 0"),
        ("a;8;4,,4;8,32;8,32", "shape is \"4,,4\": a number is missing"),
        ("a;8;4,4;0x20;8,32", "host_strides is \"0x20\": numbers must be whole"),
        ("a;8;99999999999999999999;8;8", "shape is \"99999999999999999999\": a number must fit"),
        ("a;8;262,144;8;8", "shape has 2 extents and host_strides has 1"),
        ("a;0;4;8;8", "elem_bytes is 0"),
        ("a;8;0;8;8", "shape has an extent of 0"),
        ("a;8;1 1 1 1 1 1 1 1 1;8;8", "shape has 9 extents"),
        ("a;8;4;1;1", "on both sides the strides are invalid for a destination"),
    ] {
        let fault = fault(format!("Title\r\n{HEADER}\"o\nk\";1;1;1;1\r\n\r\n# Next\n{row}\n"));
        assert!(fault.starts_with(&format!("line 7: {cause}")), "{row}: {fault}");
    }
}

#[test]
fn a_bad_file_gets_its_line_and_cause() {
    for (bytes, cause) in [
        (&b""[..], "line 1: no header"),
        (b"\na;8;4;8;8", "line 2: no header"),
        (b"Title\nname;shape", "line 2: the header has no column elem_bytes"),
        (b"name;shape;Name", "line 1: the header names name twice"),
        (HEADER.as_bytes(), "line 1: no row follows the header"),
        (b"Title\nGr\xf6\xdfe", "line 2: this is not UTF-8 text"),
    ] {
        assert!(fault(bytes).starts_with(cause), "{}", fault(bytes));
    }
}
