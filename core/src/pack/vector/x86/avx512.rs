//! The AVX-512 routines: wide blocks, and a masked shuffle for any small width and pair of strides.
//!
//! A byte that a mask leaves out is neither read nor written, and cannot fault.

use core::arch::x86_64::{
    __m512i, _mm512_loadu_si512, _mm512_mask_storeu_epi8, _mm512_maskz_loadu_epi8,
    _mm512_permutexvar_epi8, _mm512_store_si512, _mm512_stream_si512,
};

use super::lines::{self, Line};
use crate::pack::vector::shuffle::{Shuffle, WINDOW_BYTES, Window, scalar_moves};
use crate::pack::vector::tuning::MIN_MOVES_PER_PERMUTE;
use crate::pack::{Blocks, Row};

/// The mask of a vector's first `bytes`, which are fewer than all.
#[inline(always)]
fn first_bytes(bytes: usize) -> u64 {
    (1 << bytes) - 1
}

/// A shuffle of as many blocks as one vector spans on both sides, if that beats scalar moves.
pub(super) fn shuffle(blocks: &Blocks) -> Option<Shuffle> {
    let Blocks { width, src_stride, dst_stride } = *blocks;
    if width >= WINDOW_BYTES {
        return None;
    }
    let capacity = |stride| Window::capacity(WINDOW_BYTES, width, stride);
    let group = capacity(src_stride).min(capacity(dst_stride));
    if scalar_moves(group, width) < MIN_MOVES_PER_PERMUTE {
        return None;
    }
    let mut shuffle = Shuffle::blank(permute, blocks, group);
    for block in 0..group {
        let (from, to) = (shuffle.src.offset(block), shuffle.dst.offset(block));
        shuffle.masks.0 |= first_bytes(width) << from;
        shuffle.masks.1 |= first_bytes(width) << to;
        for (index, byte) in shuffle.table[to..to + width].iter_mut().zip(from..) {
            *index = byte as u8;
        }
    }
    Some(shuffle)
}

/// # Safety
///
/// As for [`Shuffle::copy`].
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
unsafe fn permute(shuffle: &Shuffle, blocks: &Blocks, row: Row) {
    let (src_mask, dst_mask) = shuffle.masks;
    // SAFETY: the table is one vector long, and the masks select just the blocks of one group.
    unsafe {
        let table = _mm512_loadu_si512(shuffle.table.as_ptr().cast());
        shuffle.each_group(*blocks, row, |src, dst| {
            let bytes = _mm512_maskz_loadu_epi8(src_mask, src.cast());
            _mm512_mask_storeu_epi8(dst.cast(), dst_mask, _mm512_permutexvar_epi8(table, bytes));
        });
    }
}

/// # Safety
///
/// As for [`lines::copy`].
#[target_feature(enable = "avx512f,avx512bw")]
pub(super) unsafe fn wide<const STREAM: bool>(
    blocks: &Blocks,
    src: *const u8,
    dst: *mut u8,
    count: usize,
) {
    // SAFETY: the caller's contract is the same.
    unsafe { lines::copy::<__m512i, STREAM>(*blocks, Row { src, dst, count }) }
}

impl Line for __m512i {
    #[inline(always)]
    unsafe fn load(src: *const u8) -> Self {
        // SAFETY: the caller vouches for AVX-512 and for the line.
        unsafe { _mm512_loadu_si512(src.cast()) }
    }

    #[inline(always)]
    unsafe fn store<const STREAM: bool>(self, dst: *mut u8) {
        let dst = dst.cast();
        // SAFETY: the caller vouches for AVX-512, for the line and for its alignment.
        unsafe {
            if STREAM { _mm512_stream_si512(dst, self) } else { _mm512_store_si512(dst, self) }
        }
    }

    #[inline(always)]
    unsafe fn copy_part(src: *const u8, dst: *mut u8, bytes: usize) {
        let mask = first_bytes(bytes);
        // SAFETY: the caller vouches for AVX-512, and for the bytes that the mask selects.
        unsafe {
            _mm512_mask_storeu_epi8(dst.cast(), mask, _mm512_maskz_loadu_epi8(mask, src.cast()))
        }
    }
}
