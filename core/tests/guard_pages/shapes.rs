//! Every shape, on every leg, whole and in pieces that cut through its elements.

use std::ops::Range;
use std::{iter, slice};

use wharf_core::Request;
use wharf_core::batch::{Batch, Form, IndexedAxis, Uniform};
use wharf_core::kernel::{CARRIED_BYTES, Carried};
use wharf_core::layout::{Half, Layout, Leg, Side, Swap};
use wharf_core::matrix::{Band, Conversion, Converted, Stored, Uplo};
use wharf_core::pack::Stores;
use wharf_core::transfer::Transfer;

use crate::memory::{Footprint, Guarded, page_bytes};
use crate::{Element, Sides, at_every_placement, grid};

/// Elements that are shuffled, moved as words, and moved as blocks.
const WIDTHS: [usize; 6] = [1, 3, 4, 8, 16, 40];

/// The order of a matrix with a triangle or a band. Its longest columns can be streamed.
const N: usize = 9;

/// A stride that leaves a whole page between short rows, wherever they start.
fn apart() -> isize {
    3 * page_bytes() as isize
}

/// A dense buffer between two pages that fault.
struct Dense(Guarded, usize);

impl Dense {
    fn new(bytes: usize) -> Self {
        let bytes = bytes.next_multiple_of(page_bytes());
        Self(Footprint::new(iter::once(0..bytes as isize)).map(0), bytes)
    }

    /// The place for some bytes, against one of those pages.
    fn place(&self, bytes: usize, at_end: bool) -> *mut u8 {
        self.0.origin.wrapping_add(if at_end { self.1 - bytes } else { 0 })
    }
}

fn pieces(payload: usize, bytes: usize) -> impl Iterator<Item = Range<usize>> {
    (0..payload).step_by(bytes).map(move |start| start..payload.min(start + bytes))
}

/// Moves the elements by the transfer that `make` gives, in every way that the processor can.
fn check<T: Transfer>(elements: &[Element], make: impl Fn(&Sides<'_>) -> T) {
    at_every_placement(elements, |sides| {
        let transfer = make(sides);
        let payload = transfer.payload_bytes();
        let (slots, temporary) = (Dense::new(payload), Dense::new(payload));
        let ways = [
            (Side::Src, Stores::Streaming, payload, true),
            (Side::Dst, Stores::Cached, payload, false),
            (Side::Src, Stores::Cached, 101, true),
            (Side::Dst, Stores::Streaming, 1031, false),
        ];
        for way @ (lead, stores, piece_bytes, at_end) in ways {
            let direct = |shape: &dyn Layout| {
                for piece in pieces(payload, piece_bytes) {
                    // SAFETY: the elements are mapped, and so is a half's temporary.
                    unsafe { shape.move_on_host(Leg::Direct, piece, stores) };
                }
            };
            let shape = transfer.layout(lead);
            direct(&shape);
            assert!(sides.take_arrived(), "{transfer}, directly, {way:?}");

            for piece in pieces(payload, piece_bytes) {
                let slot = slots.place(piece.len(), at_end);
                for leg in [Leg::Pack(slot), Leg::Unpack(slot)] {
                    // SAFETY: the elements are mapped, and the slot holds the piece.
                    unsafe { shape.move_on_host(leg, piece.clone(), stores) };
                }
            }
            assert!(sides.take_arrived(), "{transfer}, through slots, {way:?}");

            for kept in [Side::Src, Side::Dst] {
                direct(&Half::new(&shape, kept, temporary.place(payload, at_end)));
            }
            assert!(sides.take_arrived(), "{transfer}, through a temporary, {way:?}");

            if shape.summary(0).distinct_bytes <= CARRIED_BYTES {
                // SAFETY: the source is mapped, and fits the cargo.
                let step = unsafe { shape.carried_step(1, &mut Carried::default()) };
                assert_eq!(step.map(|step| step.bytes()), Some(payload), "{transfer}, carried");
            }
        }
    });
}

type Axes<'a> = &'a [(usize, isize, isize)];

/// The request for a [`grid`] whose first element is `first`.
fn request(sides: &Sides<'_>, first: Element, axes: Axes<'_>) -> Request {
    let shape: Vec<_> = axes.iter().map(|axis| axis.0 as i64).collect();
    let (from, to): (Vec<_>, Vec<_>) =
        axes.iter().map(|&(_, src, dst)| (src as i64, dst as i64)).unzip();
    let (src, dst) = (sides.src.wrapping_offset(first.src), sides.dst.wrapping_offset(first.dst));
    Request::strided(&shape, first.bytes as i64, src, &from, dst, &to).unwrap().unwrap()
}

fn check_strided(width: usize, axes: Axes<'_>) {
    let elements = grid(width, axes);
    check(&elements, |sides| request(sides, elements[0], axes));
}

/// Members that are each a [`grid`], with the first element given.
fn members<'a>(members: impl IntoIterator<Item = (Element, Axes<'a>)>) -> Vec<Element> {
    let member = |(first, axes): (Element, _)| {
        let moved =
            move |at: Element| Element { src: first.src + at.src, dst: first.dst + at.dst, ..at };
        grid(first.bytes, axes).into_iter().map(moved)
    };
    members.into_iter().flat_map(member).collect()
}

fn batch(form: Form, table: Vec<i64>) -> Batch<Vec<i64>> {
    // SAFETY: each caller made the form with this table, and keeps its members apart.
    unsafe { Batch::new(form, table) }
}

#[test]
fn strided_arrays_keep_to_their_pages() {
    let far = apart();
    for width in WIDTHS {
        let (dense, sparse) = (width as isize, 2 * width as isize);
        for (src, dst) in [(dense, dense), (sparse, dense), (dense, -sparse), (0, sparse)] {
            check_strided(width, &[(3000 / width, src, dst)]);
            check_strided(width, &[(3, src, dst), (11, far, -far)]);
            check_strided(width, &[(37, src, dst), (5, far, -far)]);
            check_strided(width, &[(19, src, dst), (3, -far, far), (2, 3 * far, 4 * far)]);
        }
    }
    check_strided(1024, &[(5, far, 1024)]);
}

/// A burst is copied in one way if it ends within its block, and in another if it does not. These
/// widths and alignments end bursts just before, at and just after the end of a block.
#[test]
fn wide_blocks_stream_exactly_their_range_into_a_dense_destination() {
    let check = |width: usize, axes: Axes<'_>| {
        let elements = grid(width, axes);
        let payload = elements.iter().map(|element| element.value()).collect::<Vec<_>>().concat();
        let (all, room) = (payload.len(), payload.len() + 128);
        let ranges = [0..all, 1..all - 1, width - 1..all - width, width + 70..2 * width + 1100];
        let dense = Dense::new(room);
        at_every_placement(&elements, |sides| {
            for (skew, range) in
                [0, 1, 32, 63].into_iter().flat_map(|skew| iter::repeat(skew).zip(&ranges))
            {
                let sides = Sides { dst: dense.0.origin.wrapping_add(skew), ..*sides };
                let shape = request(&sides, elements[0], axes).layout(Side::Dst);
                // SAFETY: the source is mapped, and nothing else refers to the room for the payload.
                let found = unsafe {
                    shape.move_on_host(Leg::Direct, range.clone(), Stores::Streaming);
                    slice::from_raw_parts_mut(dense.0.origin, room)
                };
                let mut expected = vec![0; room];
                expected[skew..][range.clone()].copy_from_slice(&payload[range.clone()]);
                assert!(*found == expected, "{range:?} of {width} x {axes:?}, skewed by {skew}");
                found.fill(0);
            }
        });
    };
    for width in [255, 256, 257, 511, 512, 513, 1000, 1023, 1024, 1025, 4096, 5000] {
        let (dense, sparse) = (width as isize, width as isize + 3);
        // The first of these is one contiguous run.
        for src in [dense, sparse, -sparse, 0] {
            check(width, &[(21, src, dense)]);
        }
        check(width, &[(7, sparse, dense), (3, -8 * sparse, 7 * dense)]);
    }
}

#[test]
fn transposes_keep_to_their_pages() {
    for width in WIDTHS {
        for (rows, cols) in [(5, 9), (17, 35), (66, 16)] {
            let dense = width as isize;
            check_strided(width, &[(rows, dense, apart()), (cols, apart(), dense)]);
        }
    }
}

#[test]
fn a_transpose_in_place_keeps_to_its_pages() {
    for (width, n) in WIDTHS.into_iter().flat_map(|width| [(width, 5), (width, 67)]) {
        let axes = [(n, width as isize, apart()), (n, apart(), width as isize)];
        let elements = grid(width, &axes);
        at_every_placement(&elements, |sides| {
            let sides = Sides { dst: sides.src, ..*sides };
            let swap = Swap::find(&request(&sides, elements[0], &axes)).unwrap();
            for piece in pieces(swap.payload_bytes(), 1031) {
                // SAFETY: the matrix is mapped.
                unsafe { swap.move_on_host(Leg::Direct, piece, Stores::Cached) };
            }
            assert!(sides.take_arrived(), "{swap}");
        });
    }
}

/// Checks a conversion of an `N` x `N` matrix, given where each side has an element that moves.
fn check_conversion(
    conversion: Conversion,
    places: impl Fn(usize, usize, usize) -> Option<[usize; 2]>,
) {
    for bytes in [1, 8, 48] {
        let ld = apart() as usize / bytes;
        let element = |index: usize| {
            let [src, dst] = places(index % N, index / N, ld)?.map(|at| (at * bytes) as isize);
            Some(Element { src, dst, bytes })
        };
        check(&Vec::from_iter((0..N * N).filter_map(element)), |sides| {
            let stored = |start: *mut u8| Stored { names: ["a", "lda"], start, ld: ld as i64 };
            let sides = [sides.src, sides.dst].map(stored);
            match conversion.check((N as i64, N as i64), bytes as i64, sides) {
                Ok(Some(Converted::Part(part))) => part,
                other => panic!("{conversion:?} gave {other:?}"),
            }
        });
    }
}

#[test]
fn triangles_keep_to_their_pages_in_full_and_packed_storage() {
    for uplo in [Uplo::Upper, Uplo::Lower] {
        let within = |i, j| if uplo == Uplo::Upper { i <= j } else { i >= j };
        let full = |i, j, ld| within(i, j).then_some([i + j * ld; 2]);
        let packed = |i: usize, j: usize, ld| {
            let column = if uplo == Uplo::Upper { j * (j + 1) } else { j * (2 * N - j - 1) };
            within(i, j).then_some([i + j * ld, i + column / 2])
        };
        let strict = |i, j, ld| full(i, j, ld).filter(|_| i != j);
        let unpacked = |i, j, ld| packed(i, j, ld).map(|[a, b]| [b, a]);
        check_conversion(Conversion::Triangle(uplo), full);
        check_conversion(Conversion::StrictTriangle(uplo), strict);
        check_conversion(Conversion::ToPacked(uplo), packed);
        check_conversion(Conversion::FromPacked(uplo), unpacked);
    }
}

#[test]
fn bands_keep_to_their_pages() {
    for band @ Band { kl, ku } in [(0, 0), (1, 3), (7, 0)].map(|(kl, ku)| Band { kl, ku }) {
        let banded = |i: usize, j: usize, ld| {
            (i + ku >= j && i <= j + kl).then(|| [i + j * ld, ku + i - j + j * ld])
        };
        let unbanded = |i, j, ld| banded(i, j, ld).map(|[a, b]| [b, a]);
        check_conversion(Conversion::ToBanded(band), banded);
        check_conversion(Conversion::FromBanded(band), unbanded);
    }
}

/// Calls `test` with members of one block, one row, several rows, and enough bytes to be streamed.
fn for_each_member(test: impl Fn(usize, Axes<'_>)) {
    for width in WIDTHS {
        let (dense, sparse) = (width as isize, 2 * width as isize);
        test(width, &[]);
        test(width, &[(37, sparse, dense)]);
        test(width, &[(19, dense, sparse), (2, 8 * apart(), 8 * apart())]);
    }
    test(8, &[(300, 8, 8)]);
}

/// The steps of [`apart`] at which each member's source and destination are.
const PICKS: [[isize; 4]; 2] = [[6, 0, 3, 3], [1, 7, 4, 2]];

#[test]
fn batches_by_pointers_keep_to_their_pages() {
    for_each_member(|bytes, axes| {
        let [src, dst] = PICKS.map(|picks| picks.map(|pick| pick * apart()));
        let firsts = iter::zip(src, dst).map(|(src, dst)| Element { src, dst, bytes });
        let elements = members(firsts.map(|first| (first, axes)));
        check(&elements, |sides| {
            let addresses = |origin: *mut u8, offsets: [isize; 4]| {
                offsets.map(|offset| origin.wrapping_offset(offset).expose_provenance() as i64)
            };
            let mut table = [addresses(sides.src, src), addresses(sides.dst, dst)].concat();
            let form = Uniform::pointers(&request(sides, elements[0], axes), &mut table).unwrap();
            batch(Form::Uniform(form), table)
        });
    });
}

#[test]
fn index_lists_keep_to_the_pages_that_they_pick() {
    for picked in [[true, false], [false, true], [true, true]] {
        for_each_member(|bytes, axes| {
            let [src, dst] =
                [0, 1].map(|side| if picked[side] { PICKS[side] } else { [0, 1, 2, 3] });
            let first = |(src, dst)| Element { src: src * apart(), dst: dst * apart(), bytes };
            let elements = members(iter::zip(src, dst).map(|picks| (first(picks), axes)));
            check(&elements, |sides| {
                let lists = iter::zip(picked, PICKS).filter(|list| list.0);
                let table: Vec<_> = lists.flat_map(|list| list.1.map(|pick| pick as i64)).collect();
                let along = picked.map(|picked| IndexedAxis {
                    stride: apart() as i64,
                    picked_from: picked.then_some(8),
                });
                let member = request(sides, first((0, 0)), axes);
                batch(Form::Uniform(Uniform::indexed(member, 4, along, &table).unwrap()), table)
            });
        });
    }
}

#[test]
fn lists_of_unrelated_members_keep_to_their_pages() {
    for_each_member(|bytes, axes| {
        let at = |src, dst, bytes| Element { src: src * apart(), dst: dst * apart(), bytes };
        let list: [(_, Axes<'_>); 3] =
            [(at(2, 0, 5), &[]), (at(0, 2, bytes), axes), (at(1, 1, 2), &[(70, -4, 2)])];
        check(&members(list), |sides| {
            let requests = list.map(|(first, axes)| request(sides, first, axes));
            let (form, table) = crate::list::list(&requests).unwrap();
            batch(form, table)
        });
    });
}
