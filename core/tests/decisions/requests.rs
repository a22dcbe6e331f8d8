//! What a valid request says of itself, and the words of a refusal.

use std::ptr;

use wharf_core::batch::{IndexedAxis, Uniform};
use wharf_core::layout::Side;
use wharf_core::matrix::{Distribution, Stored};
use wharf_core::transfer::Transfer;
use wharf_core::{Overlap, Request, Status};

use crate::trial::{layout, request_at};

#[test]
fn a_request_prints_its_axes_of_more_than_one_element() {
    let request = request_at(&layout(4, &[(3, 4, 8), (1, 5, 5), (2, -16, 32)]), [0x100, 0x200]);
    assert_eq!(request.to_string(), "src=0x110 dst=0x200 elem_bytes=4 x3(4->8) x2(-16->32)");
}

#[test]
fn a_refusal_names_the_argument_and_its_value() {
    let at = ptr::without_provenance_mut(0x100);
    let refusal = |shape: &[i64], src_strides: &[i64], dst_strides: &[i64]| {
        let error = Request::strided(shape, 1, at, src_strides, at, dst_strides).unwrap_err();
        assert_eq!(error.status(), Status::InvalidSize);
        error.to_string().split_once(':').unwrap().0.to_owned()
    };
    assert_eq!(refusal(&[2, -3], &[1, 2], &[1, 2]), "shape[1] is -3");
    assert_eq!(refusal(&[2, 3], &[1], &[1, 2]), "src_strides has 1 entry and shape has 2");
    assert_eq!(refusal(&[2], &[1], &[1, 2]), "dst_strides has 2 entries and shape has 1");
    assert_eq!(refusal(&[1; 9], &[1; 9], &[1; 9]), "rank is 9");
}

#[test]
fn a_request_moves_to_other_addresses_with_its_spans() {
    let reversed = layout(4, &[(3, -4, 8)]);
    let moved = request_at(&reversed, [0x100, 0x200]).at(0x508, 0x40);
    assert_eq!((moved.addresses(), moved), ([0x508, 0x40], request_at(&reversed, [0x500, 0x40])));
}

#[test]
fn a_fill_repeats_one_element_from_elsewhere() {
    let element = ptr::without_provenance(0x900);
    let fill = request_at(&layout(4, &[(3, -4, 8)]), [0x100, 0x200]).with_element(element);
    assert_eq!(fill.first_element(), (element, 4));
    assert_eq!(fill, request_at(&layout(4, &[(3, 0, 8)]), [0x900, 0x200]));
}

#[test]
fn a_destination_that_shares_no_byte_but_is_not_nested_is_told_the_real_rule() {
    let at = ptr::without_provenance_mut(0x100);
    let error = Request::strided(&[3, 2], 8, at, &[8, 24], at, &[16, 24]).unwrap_err().to_string();
    assert!(error.starts_with("dst_strides has a stride of 24 bytes, where 40 are"), "{error}");
    assert!(error.ends_with("step over an element and all that its smaller strides span"));
}

#[test]
fn sides_with_equal_strides_overlap_only_if_they_share_a_byte() {
    let comb = layout(2, &[(3, 5, 5), (2, 27, 27)]);
    let bytes: Vec<_> =
        (0..6).flat_map(|i| [0, 1].map(|b| comb.offset(Side::Dst, i) + b)).collect();
    for shift in 0..50 {
        let due = match bytes.iter().any(|byte| bytes.contains(&(byte + shift))) {
            true if shift == 0 => Overlap::Identical,
            true => Overlap::Possible,
            false => Overlap::None,
        };
        for addresses in [[100, 100 + shift], [100 + shift, 100]] {
            assert_eq!(request_at(&comb, addresses).overlap(), due, "{addresses:?}");
        }
    }
}

#[test]
fn an_extent_is_not_cut_to_32_bits() {
    let (wide, at) = (1 << 32, ptr::without_provenance(0x100));
    let sides = [Stored { names: ["a", "lda"], start: at, ld: wide }; 2];
    let share = Distribution::by_columns(1, 1).unwrap().share(0, (1, wide), 1, Side::Src, sides);
    assert_eq!(share.unwrap_err().status(), Status::InvalidSize);

    let along = [None, Some(wide)].map(|picked_from| IndexedAxis { stride: 0, picked_from });
    let indexed = Uniform::indexed(request_at(&layout(1, &[]), [0x100, 0x200]), 2, along, &[0, 1]);
    assert_eq!(indexed.unwrap_err().status(), Status::InvalidValue);
}
