//! Routines that move one block at a time and touch no byte outside it.
//!
//! Each serves a range of widths with one or two moves of a constant size, which the compiler turns
//! into plain loads and stores. They run anywhere, and the vector routines fall back on them.

use core::ptr::copy_nonoverlapping;

use super::{Blocks, Routine, Row};

/// Whether speed matters more than code size. Bare metal keeps only the routines for whole machine words.
const FAVOUR_SPEED: bool = cfg!(not(target_os = "none"));

/// The routine for blocks of `width` bytes.
pub(super) fn routine(width: usize) -> Routine {
    match width {
        1 => exact::<1>,
        2 => exact::<2>,
        4 => exact::<4>,
        8 => exact::<8>,
        _ if !FAVOUR_SPEED => any_width,
        3 => both_ends::<2>,
        5..8 => both_ends::<4>,
        9..16 => both_ends::<8>,
        16 => exact::<16>,
        17..=32 => both_ends::<16>,
        33..=64 => both_ends::<32>,
        65..=128 => both_ends::<64>,
        _ => any_width,
    }
}

/// Calls `copy` with the source and destination of each block in turn.
#[inline(always)]
fn each_block(blocks: Blocks, mut row: Row, copy: impl Fn(*const u8, *mut u8)) {
    let step = |row: &mut Row| {
        copy(row.src, row.dst);
        *row = row.skip(&blocks, 1);
    };
    // Unrolled, since the loop would otherwise cost more than a narrow block does.
    while FAVOUR_SPEED && row.count >= 4 {
        step(&mut row);
        step(&mut row);
        step(&mut row);
        step(&mut row);
    }
    while row.count > 0 {
        step(&mut row);
    }
}

/// # Safety
///
/// The row is valid, and its blocks are `N` bytes wide.
unsafe fn exact<const N: usize>(blocks: &Blocks, src: *const u8, dst: *mut u8, count: usize) {
    // SAFETY: the move covers exactly one block of a valid row.
    each_block(*blocks, Row { src, dst, count }, |src, dst| unsafe {
        copy_nonoverlapping(src, dst, N);
    });
}

/// Moves the first and the last `N` bytes of each block, which may overlap.
///
/// # Safety
///
/// The row is valid, and its blocks are from `N` to `2 * N` bytes wide.
unsafe fn both_ends<const N: usize>(blocks: &Blocks, src: *const u8, dst: *mut u8, count: usize) {
    let last = blocks.width - N;
    // SAFETY: both moves lie inside one block of a valid row, as it has at least `N` bytes.
    each_block(*blocks, Row { src, dst, count }, |src, dst| unsafe {
        copy_nonoverlapping(src, dst, N);
        copy_nonoverlapping(src.add(last), dst.add(last), N);
    });
}

/// # Safety
///
/// The row is valid.
unsafe fn any_width(blocks: &Blocks, src: *const u8, dst: *mut u8, count: usize) {
    let width = blocks.width;
    // SAFETY: the move covers exactly one block of a valid row.
    each_block(*blocks, Row { src, dst, count }, |src, dst| unsafe {
        copy_nonoverlapping(src, dst, width);
    });
}
