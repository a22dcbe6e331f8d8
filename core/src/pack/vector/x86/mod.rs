//! x86-64: detects the processor's features, and chooses the AVX2 or AVX-512 routines.

mod avx2;
mod avx512;
mod lines;

use core::arch::asm;
use core::arch::x86_64::{__cpuid_count, _MM_HINT_T1, _mm_prefetch, _mm_sfence, _xgetbv};
use core::sync::atomic::{AtomicUsize, Ordering};

use super::shuffle::Shuffle;
use super::{Blocks, InstructionSet, Routine, Stores};

/// The vector instruction sets that this processor runs, fastest first.
pub(in crate::pack) fn available() -> &'static [InstructionSet] {
    const SETS: &[InstructionSet] = &[InstructionSet::Avx512, InstructionSet::Avx2];
    // The result is cached, since `cpuid` takes microseconds under a hypervisor. Threads that race
    // store the same value.
    static MISSING: AtomicUsize = AtomicUsize::new(usize::MAX);
    SETS.get(MISSING.load(Ordering::Relaxed)..).unwrap_or_else(|| {
        let missing = match detect() {
            InstructionSet::Avx512 => 0,
            InstructionSet::Avx2 => 1,
            _ => 2,
        };
        MISSING.store(missing, Ordering::Relaxed);
        &SETS[missing..]
    })
}

/// The best set that the processor has and whose registers the operating system saves.
#[cold]
fn detect() -> InstructionSet {
    const OSXSAVE_AVX_F16C: u32 = 1 << 27 | 1 << 28 | 1 << 29; // Leaf 1, ECX.
    const AVX2: u32 = 1 << 5; // Leaf 7, EBX.
    const AVX512_F_BW: u32 = 1 << 16 | 1 << 30; // Leaf 7, EBX.
    const AVX512_VBMI: u32 = 1 << 1; // Leaf 7, ECX.
    const YMM_STATE: u32 = 0b110; // XCR0.
    const ZMM_STATE: u32 = 0b1110_0000; // XCR0.
    let has = |bits: u32, wanted: u32| bits & wanted == wanted;

    // SAFETY: every x86-64 processor has `cpuid`, and OSXSAVE says that `xgetbv` may be used.
    let (features, saved) = unsafe {
        if __cpuid_count(0, 0).eax < 7 || !has(__cpuid_count(1, 0).ecx, OSXSAVE_AVX_F16C) {
            return InstructionSet::Scalar;
        }
        (__cpuid_count(7, 0), _xgetbv(0) as u32)
    };
    if !has(features.ebx, AVX2) || !has(saved, YMM_STATE) {
        InstructionSet::Scalar
    } else if has(features.ebx, AVX512_F_BW)
        && has(features.ecx, AVX512_VBMI)
        && has(saved, ZMM_STATE)
    {
        InstructionSet::Avx512
    } else {
        InstructionSet::Avx2
    }
}

/// Orders streaming stores, which a release alone does not.
pub(in crate::pack) fn fence() {
    // SAFETY: SSE is part of the target.
    unsafe { _mm_sfence() }
}

/// The routine for blocks of at least a cache line.
pub(super) fn wide(set: InstructionSet, stores: Stores) -> Option<Routine> {
    Some(match (set, stores) {
        (InstructionSet::Avx512, Stores::Cached) => avx512::wide::<false>,
        (InstructionSet::Avx512, Stores::Streaming) => avx512::wide::<true>,
        (_, Stores::Cached) => avx2::wide::<false>,
        (_, Stores::Streaming) => avx2::wide::<true>,
    })
}

/// The shuffle for these blocks, if one is faster than the scalar routine.
pub(super) fn shuffle(set: InstructionSet, blocks: &Blocks) -> Option<Shuffle> {
    match set {
        InstructionSet::Avx512 => avx512::shuffle(blocks),
        _ => avx2::shuffle(blocks),
    }
}

#[inline(always)]
pub(super) fn prefetch_read(line: *const u8) {
    // SAFETY: SSE is part of the target, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(line.cast()) }
}

#[inline(always)]
pub(super) fn prefetch_write(line: *const u8) {
    // SAFETY: a prefetch never faults, and processors with AVX2 that lack this one ignore it.
    unsafe { asm!("prefetchw [{}]", in(reg) line, options(nostack, readonly, preserves_flags)) }
}
