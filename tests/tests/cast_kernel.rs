//! Which elements the cast kernel touches, when it is compiled for the processor. The conformance
//! suite has its arithmetic.

use std::ops::Range;
use std::ptr::without_provenance_mut;

use fastrand::Rng;
use wharf_core::cast::{CastRequest, ElementType, Rule, Scale};
use wharf_core::layout::{Engine, Layout, Leg, Side, Step};
use wharf_core::transfer::Transfer;

/// Threads in a grid: one, odd numbers, and more than there are elements.
const GRIDS: [u32; 6] = [1, 2, 7, 32, 256, 5000];

/// Casts a range of an array's elements into a dense buffer. Strides are in bytes.
///
/// # Safety
///
/// The source has that range's elements, and `found` has room for them.
unsafe fn pack(
    rule: &Rule,
    shape: &[i64],
    (src, src_strides): (*const u8, &[i64]),
    (range, found): (Range<usize>, *mut u8),
    threads: u32,
) {
    let bytes = rule.bytes(Side::Dst);
    let dense: Vec<i64> =
        (0..shape.len()).map(|d| bytes as i64 * shape[..d].iter().product::<i64>()).collect();
    let dst = without_provenance_mut(bytes);
    let cast = CastRequest::strided(rule, shape, src, src_strides, dst, &dense).unwrap().unwrap();
    let (payload, engine) =
        (bytes * range.start..bytes * range.end, Engine::Kernel { max_blocks: 1, remote: None });
    let step = cast.layout(Side::Dst).device_step(Leg::Pack(found), payload, engine);
    let Step::Cast { parameter, .. } = step else { panic!("{step} is no cast") };
    // SAFETY: the caller vouches for both sides.
    unsafe { wharf_tests::run_cast_kernel(&parameter, threads) };
}

/// Casts a range of an array of bytes with random strides to complex numbers, and compares the
/// result and the elements around it with an oracle that divides.
fn check_range(rng: &mut Rng, shape: &[i64], range: Range<usize>, threads: u32) {
    const GUARD: usize = 1000;
    let strides: Vec<i64> = shape.iter().map(|_| rng.i64(-9..=9)).collect();
    let reach: i64 = shape.iter().map(|extent| 9 * extent).sum();
    let src: Vec<u8> = (0..2 * reach).map(|_| rng.u8(..)).collect();
    let scaled = Some(rng.usize(..shape.len())).filter(|&axis| shape[axis] <= 16);
    let scale = scaled.map(|axis| {
        let factors: Vec<f64> = (1..=shape[axis]).map(|factor| factor as f64).collect();
        Scale::along(axis, &factors, &vec![0.0; factors.len()]).unwrap()
    });
    let rule = Rule::new(ElementType::U8.into(), ElementType::ComplexF32.into(), scale).unwrap();

    let mut expected = vec![[-1f32; 2]; range.len() + 2 * GUARD];
    let mut found = expected.clone();
    for (place, mut number) in expected[GUARD..].iter_mut().zip(range.clone().map(|it| it as i64)) {
        let (mut offset, mut factor) = (reach, 1.0);
        for (axis, (extent, stride)) in shape.iter().zip(&strides).enumerate() {
            offset += number % extent * stride;
            if scaled == Some(axis) {
                factor += (number % extent) as f32;
            }
            number /= extent;
        }
        *place = [f32::from(src[offset as usize]) * factor, 0.0];
    }
    let source = (src.as_ptr().wrapping_add(reach as usize), &strides[..]);
    let target = (range.clone(), found.as_mut_ptr().wrapping_add(GUARD).cast());
    // SAFETY: the source covers every offset of either sign, and the range lies between the guards.
    unsafe { pack(&rule, shape, source, target, threads) };
    assert!(found == expected, "{range:?} of {shape:?}, strides {strides:?}, scale {scaled:?}");
}

#[test]
fn any_range_of_any_shape_is_converted_and_nothing_else() {
    let mut rng = Rng::with_seed(1);
    for (rank, longest) in (1..).zip([9000, 700, 50, 18, 9, 7, 5, 5]) {
        for threads in GRIDS.repeat(4) {
            let shape: Vec<_> = (0..rank).map(|_| rng.i64(1..=longest)).collect();
            let count = shape.iter().product::<i64>() as usize;
            let first = if rng.bool() { 0 } else { rng.usize(..count) };
            let end = if rng.bool() { count } else { rng.usize(first + 1..=count) };
            check_range(&mut rng, &shape, first..end, threads);
        }
    }
}

#[test]
fn strands_of_several_batches_pass_the_ends_of_their_axis() {
    check_range(&mut Rng::with_seed(2), &[3, 5003, 290], 77..4_300_001, 1000);
}

#[test]
fn elements_are_found_beyond_31_and_32_bits() {
    // Three channels repeat along a long axis, so only the destination's range needs memory.
    const SHAPE: [i64; 3] = [3, (1 << 34) + 1, 2];
    const COUNT: usize = 10_000;
    let (src, scale) = ([1u8, 2, 3, 4, 5, 6], Scale::along(0, &[1.0, 10.0, 100.0], &[0.0; 3]));
    let rule = Rule::new(ElementType::U8.into(), ElementType::I16.into(), scale.ok()).unwrap();
    let half = 3 * SHAPE[1] as usize;
    let firsts = [0, (1 << 31) - COUNT / 2, (1 << 32) - COUNT / 2, half - COUNT / 2];
    for (first, threads) in firsts.into_iter().zip(GRIDS) {
        let (range, mut found) = (first..first + COUNT, vec![0i16; COUNT]);
        let target = (range.clone(), found.as_mut_ptr().cast());
        // SAFETY: the range's elements are in the two arrays.
        unsafe { pack(&rule, &SHAPE, (src.as_ptr(), &[1, 0, 3]), target, threads) };
        let expected = |i: usize| i16::from(src[i / half * 3 + i % 3]) * [1, 10, 100][i % 3];
        assert!(found.into_iter().eq(range.map(expected)), "from {first}");
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn offsets_have_more_than_32_bits() {
    // Only the last row of three elements is moved, so only that row needs memory.
    let rule = Rule::new(ElementType::U8.into(), ElementType::I8.into(), None).unwrap();
    let (most, row) = (i64::from(i32::MAX), [1u8, 2, 3]);
    let pitches = [most - 2, most - 1, 1 << 32, 2 - most, -most - 2].map(|pitch| (2, pitch));
    for (rows, pitch) in pitches.into_iter().chain([(most / 3, 0), (most / 3 + 1, 0)]) {
        let (last, mut found) = (rows - 1, [0i8; 3]);
        let (src, first) =
            (row.as_ptr().wrapping_offset(-(last * pitch) as isize), 3 * last as usize);
        let target = (first..first + 3, found.as_mut_ptr().cast());
        // SAFETY: the range's elements are in the two arrays.
        unsafe { pack(&rule, &[3, rows], (src, &[1, pitch]), target, 2) };
        assert_eq!(found, [1, 2, 3], "{rows} rows at a pitch of {pitch}");
    }
}
