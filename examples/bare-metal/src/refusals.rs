//! Bad calls, each of which must give an error and not a panic.

use core::hint::black_box;
use core::ptr;

use wharf_core::{Channel, Driver, Request, Result, Status};

use crate::{region, say};

/// Says whether each of some bad calls got the status that is due.
pub fn check(channel: &mut Channel<'_, dyn Driver>) -> bool {
    let mut byte = 0u8;
    let (at, top) = (&raw mut byte, ptr::without_provenance_mut(usize::MAX));
    let mut all = true;
    let mut expect = |status, result| all &= is_refused(status, &result);
    expect(Status::InvalidSize, vector(-1, 1, (at, 1), (at, 1)));
    expect(Status::InvalidSize, vector(1, i64::MIN, (at, 1), (at, 1)));
    expect(Status::InvalidSize, vector(i64::MAX, i64::MAX, (at, 1), (at, 1)));
    // These two fit 64 bits, but not this processor's 32.
    expect(Status::InvalidSize, vector(1 << 29, 8, (at, 1), (at, 1)));
    expect(Status::InvalidSize, vector(3, 1, (at, (1 << 30) + 1), (at, 1)));
    expect(Status::InvalidPointer, vector(1, 1, (ptr::null_mut(), 1), (at, 1)));
    expect(Status::InvalidPointer, vector(2, 1, (at, 1), (top, 1)));
    expect(Status::InvalidSize, matrix((4, 4), 1, (at, 3), (at, 4)));
    expect(Status::InvalidSize, strided(&[1; 9], 1, (at, &[1; 9]), (at, &[1; 9])));
    expect(Status::InvalidSize, strided(&[2, 2], 1, (at, &[1]), (at, &[1, 2])));
    expect(Status::InvalidSize, strided(&[2], 1, (at, &[i64::MIN]), (at, &[1])));
    expect(Status::InvalidValue, strided(&[2], 4, (at, &[4]), (at, &[3])));
    expect(Status::InvalidSize, copy(channel, &[9], &[1], &[1]));
    expect(Status::InvalidSize, copy(channel, &[2], &[-1], &[1]));
    expect(Status::InvalidSize, copy(channel, &[usize::MAX, 2], &[1, 1], &[1, 1]));
    expect(Status::InvalidValue, copy(channel, &[2], &[1], &[0]));
    all
}

#[inline(never)]
fn is_refused(status: Status, result: &Result<()>) -> bool {
    match result {
        Err(error) if error.status() == status => {
            say(format_args!("refused: {error}"));
            true
        }
        _ => {
            say(format_args!("failed: a call did not give status {}", status as usize));
            false
        }
    }
}

/// Copies a region between two slices of 8 bytes.
fn copy(
    channel: &mut Channel<'_, dyn Driver>,
    shape: &[usize],
    src: &[isize],
    dst: &[isize],
) -> Result<()> {
    channel.copy(&region(shape, src, dst)?, black_box(&[0u8; 8][..]), black_box(&mut [0; 8][..]))
}

/// One side of a call: its first element, and its increment, leading dimension or strides.
type Side<S> = (*mut u8, S);

fn vector(n: i64, elem_bytes: i64, x: Side<i64>, y: Side<i64>) -> Result<()> {
    let (n, elem_bytes, x, y) = black_box((n, elem_bytes, x, y));
    Request::vector(n, elem_bytes, x.0, x.1, y.0, y.1).map(drop)
}

fn matrix(size: (i64, i64), elem_bytes: i64, a: Side<i64>, b: Side<i64>) -> Result<()> {
    let (size, elem_bytes, a, b) = black_box((size, elem_bytes, a, b));
    Request::matrix(size, elem_bytes, a.0, a.1, b.0, b.1).map(drop)
}

fn strided(shape: &[i64], elem_bytes: i64, src: Side<&[i64]>, dst: Side<&[i64]>) -> Result<()> {
    let (shape, elem_bytes, src, dst) = black_box((shape, elem_bytes, src, dst));
    Request::strided(shape, elem_bytes, src.0, src.1, dst.0, dst.1).map(drop)
}
