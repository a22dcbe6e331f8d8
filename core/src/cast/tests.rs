//! What the conformance suite's oracle cannot reach: other instruction sets, and other modes.

use std::collections::HashSet;
use std::sync::atomic::AtomicU32;

use super::*;
use crate::Abilities;
use crate::layout::{Layout, Leg, Side};
use crate::pack::{InstructionSet, Stores};
use crate::plan::{Mode, Situation};
use crate::platform::Memory;
use crate::sides::Sides;
use crate::transfer::Transfer;

fn vector(rule: &Rule, src: &[u8], dst: &mut [u8]) -> CastRequest {
    let count = (src.len() / rule.bytes(Side::Src)) as i64;
    CastRequest::vector(rule, count, (src.as_ptr(), 1), (dst.as_mut_ptr(), 1)).unwrap().unwrap()
}

#[test]
fn every_instruction_set_gives_the_same_bytes_and_the_same_report() {
    const COUNT: usize = 700;
    let mut noise = vec![0; 16 * COUNT];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let pairs = ElementType::ALL.into_iter().flat_map(|a| ElementType::ALL.map(|b| (a, b)));
    for ((from, to), scale) in pairs.flat_map(|it| [(it, None), (it, Scale::new(0.3, 7.0).ok())]) {
        let Ok(rule) = Rule::new(from.into(), to.into(), scale) else { continue };
        let results = InstructionSet::available().map(|set| {
            let (mut dst, flag) = (vec![0; COUNT * to.bytes()], AtomicU32::new(0));
            let mut cast = vector(&rule, &noise[..COUNT * from.bytes()], &mut dst);
            cast.report_to(&flag);
            // SAFETY: the set is available, and both vectors and the flag are live.
            unsafe { cast.layout(Side::Src).convert(set, 0..COUNT, Stores::Streaming) };
            (dst, flag.into_inner())
        });
        assert_eq!(results.collect::<HashSet<_>>().len(), 1, "{rule:?}");
    }
}

#[test]
#[cfg(not(miri))]
fn every_instruction_set_agrees_on_every_half_and_on_the_floats_around_each_tie() {
    let halves = Vec::from_iter((0..=u16::MAX).flat_map(u16::to_ne_bytes));
    let ties = (0..=u32::MAX).step_by(1 << 12);
    let floats = ties.flat_map(|bits| [bits, bits + 1, bits + 0xfff]).flat_map(u32::to_ne_bytes);
    let (half, float) = (ElementType::F16, ElementType::F32);
    for (from, to, src) in [(half, float, halves), (float, half, floats.collect())] {
        let rule = Rule::new(from.into(), to.into(), None).unwrap();
        let count = src.len() / from.bytes();
        let results = InstructionSet::available().map(|set| {
            let mut dst = vec![0; count * to.bytes()];
            let layout = vector(&rule, &src, &mut dst).layout(Side::Src);
            // SAFETY: the set is available, and both vectors are live.
            unsafe { layout.convert(set, 0..count, Stores::Cached) };
            dst
        });
        assert_eq!(results.collect::<HashSet<_>>().len(), 1, "{rule:?}");
    }
}

#[test]
#[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
fn a_caller_that_flushes_subnormals_and_truncates_changes_nothing_and_keeps_its_modes() {
    #[cfg(target_arch = "x86_64")]
    const FAST_MATH: u32 = 0xffc0;
    #[cfg(target_arch = "aarch64")]
    const FAST_MATH: [u64; 2] = [0b111 << 22, 0];

    let rule = Rule::new(ElementType::F64.into(), ElementType::F32.into(), None).unwrap();
    let (src, mut dst) = ([1e-40f64, 0.1], [0f32; 2]);
    let cast = vector(&rule, bytemuck::cast_slice(&src), bytemuck::cast_slice_mut(&mut dst));
    let default = environment::arch::replace(FAST_MATH);
    // SAFETY: both arrays are live.
    unsafe { cast.layout(Side::Src).move_on_host(Leg::Direct, 0..8, Stores::Cached) };
    assert_eq!(environment::arch::replace(default), FAST_MATH);
    assert_eq!(dst, [1e-40, 0.1]);
}

#[test]
fn boxes_stay_within_their_size_and_keep_the_scales_axis_whole() {
    let scale = Scale::along(1, &[1.0; 3], &[0.0; 3]).unwrap();
    let rule = Rule::new(ElementType::F64.into(), ElementType::U8.into(), Some(scale)).unwrap();
    let (src, dst) = (8 as *const u8, 8 as *mut u8);
    let cast = CastRequest::strided(&rule, &[7, 3, 5], src, &[8, 56, 168], dst, &[1, 7, 21]);
    let cast = cast.unwrap().unwrap();
    for bytes in [1, 24, 100, 400, 1000] {
        assert_eq!(cast.boxes(bytes).map(|part| part.count()).sum::<usize>(), 105);
        for part in cast.boxes(bytes) {
            assert!(part.bytes(Side::Src) <= bytes.max(24), "{part} for {bytes} bytes");
            assert_eq!(part.axes[part.scaled_axis().unwrap()].src, 56, "{part}");
        }
    }
}

#[test]
fn a_kernel_writes_pinned_memory_in_place_only_if_it_is_aligned_or_in_a_graph() {
    let rule = Rule::new(ElementType::F64.into(), ElementType::F32.into(), None).unwrap();
    let planned = |start: usize, stride, mode| {
        let [src, dst] = [1 << 20, start].map(std::ptr::without_provenance_mut);
        let mut cast =
            CastRequest::strided(&rule, &[9], src, &[8], dst, &[stride]).unwrap().unwrap();
        cast.convert_at(Side::Src, Some(crate::Function(crate::Handle(src.cast()))));
        let sides = Sides::on(0, Memory::Device(0), Memory::Pinned);
        cast.sides_to_plan(&Situation::new(sides, mode, Abilities::MINIMAL, 1 << 20)).dst
    };
    assert_eq!(planned(64, 4, Mode::Blocking), Memory::Pinned);
    assert_eq!(planned(66, 4, Mode::Blocking), Memory::Unknown);
    assert_eq!(planned(64, 6, Mode::Async), Memory::Unknown);
    assert_eq!(planned(66, 4, Mode::DeviceOnly), Memory::Pinned);
}

#[test]
fn a_parameter_with_a_huge_extent_or_stride_is_decoded_without_overflow() {
    // Each axis of the grid has five words, and five come before the first.
    let [extent, stride, next_extent] = [5, 8, 10].map(|word| 8 * word..8 * word + 8);
    let rule = Rule::new(ElementType::U8.into(), ElementType::I8.into(), None).unwrap();
    let [src, dst] = [1 << 20, 2 << 20].map(std::ptr::without_provenance_mut);
    let cast = CastRequest::matrix(&rule, (1000, 3), (src, 1001), (dst, 1000)).unwrap().unwrap();
    let mut bytes = CastArguments::new(cast, 0..1000).as_bytes().to_vec();
    assert!(CastArguments::from_bytes(&bytes).is_some());
    for fields in [vec![stride], vec![extent, next_extent]] {
        fields.into_iter().for_each(|at| bytes[at].copy_from_slice(&i64::MAX.to_ne_bytes()));
        assert_eq!(CastArguments::from_bytes(&bytes), None);
    }
}
