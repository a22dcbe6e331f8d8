//! Measures triangles, bands and transposes of doubles.

use std::ops::Range;
use std::ptr;

use rayon::prelude::*;
use wharf::matrix::{Band, Conversion, Uplo};
use wharf_core::BoxCopy;
use wharf_core::matrix::Stored;
use wharf_core::plan::Mode;
use wharf_core::sides;

use super::oracle::BLANK;
use super::report::{Measurement, Times};
use super::shapes::{Shape, ShapeBench};
use super::statistics::time_of;
use crate::failure::Result;
use crate::layout::Memory;

const ELEM: usize = size_of::<f64>();

pub(super) const SHAPES: [Shape; 4] = [
    Shape { name: "upper_to_packed_8192", mebibytes: [1025, 257], measure: packed },
    Shape { name: "upper_to_full_8192", mebibytes: [1024, 512], measure: triangle },
    Shape { name: "band_32_of_16384", mebibytes: [2066, 9], measure: band },
    Shape { name: "transpose_in_device_8192", mebibytes: [1024, 1024], measure: transpose },
];

fn packed(bench: &mut ShapeBench) -> Result<Measurement> {
    let n = 8192 / bench.shrink;
    let column = |j| (0..j + 1, j * (j + 1) / 2);
    upload(bench, Conversion::ToPacked(Uplo::Upper), n, (n * (n + 1) / 2, 0), column)
}

fn triangle(bench: &mut ShapeBench) -> Result<Measurement> {
    let n = 8192 / bench.shrink;
    upload(bench, Conversion::Triangle(Uplo::Upper), n, (n * n, n), |j| (0..j + 1, j * n))
}

fn band(bench: &mut ShapeBench) -> Result<Measurement> {
    let (n, band @ Band { kl, ku }) = (16384 / bench.shrink, Band { kl: 32, ku: 32 });
    let ld = band.height();
    let column =
        |j: usize| (j.saturating_sub(ku)..n.min(j + kl + 1), ku.saturating_sub(j) + j * ld);
    upload(bench, Conversion::ToBanded(band), n, (ld * n, ld), column)
}

/// Validates and runs Wharf's conversion from an `n` × `n` matrix to one with leading dimension
/// `ld`.
///
/// # Safety
///
/// Both sides hold the conversion's elements, and nothing else uses them.
unsafe fn convert(
    queue: &wharf::Queue,
    conversion: Conversion,
    n: usize,
    [src, dst]: [*mut u8; 2],
    ld: usize,
) -> wharf::Result<()> {
    let sides = [(src, n), (dst, ld)].map(|(start, ld)| Stored {
        names: ["a", "ld"],
        start,
        ld: ld as i64,
    });
    let converted = conversion.check((n as i64, n as i64), ELEM as i64, sides)?;
    // SAFETY: the caller's contract is the same.
    unsafe { queue.transfer(sides::Direction::Copy, &converted, Mode::Blocking) }
}

/// Times the upload of a pageable `n` × `n` matrix to `len` elements on the device. For each
/// column, `column` gives the rows that are copied and the destination index of the first.
fn upload(
    bench: &mut ShapeBench,
    conversion: Conversion,
    n: usize,
    (len, ld): (usize, usize),
    column: impl Fn(usize) -> (Range<usize>, usize),
) -> Result<Measurement> {
    let (queue, vendor, bytes) = (bench.queue.clone(), bench.vendor.clone(), len * ELEM);
    let (mut host, mut device) = (bench.noise(n * n * ELEM)?, bench.buffer(Memory::Device, bytes)?);
    let runs = Vec::from_iter((0..n).map(|j| {
        let (rows, to) = column(j);
        ((rows.start + j * n) * ELEM, to * ELEM, rows.len() * ELEM)
    }));
    let (mut expected, source) = (vec![BLANK; bytes], host.bytes(n * n * ELEM));
    for &(from, to, width) in &runs {
        expected[to..][..width].copy_from_slice(&source[from..][..width]);
    }

    // Every route below stays within the runs, which the loop above has bounds-checked in both
    // buffers. Each route is complete when its call returns.
    let ends @ [src, dst] = [source.as_mut_ptr(), device.start(bytes)];
    let (mut trials, mut times) = (bench.trials(&mut device, &expected), Times::default());
    let row = |&(from, to, width): &(usize, usize, usize)| {
        BoxCopy::row(src.wrapping_add(from), dst.wrapping_add(to), width)
    };
    let copies = Vec::from_iter(runs.iter().map(row));
    // SAFETY: see above.
    times.vendor = Some(trials.time("vendor", || unsafe { vendor.copy(&copies) })?);
    // A full matrix has no such baseline, since copying a temporary would overwrite its other
    // triangle.
    if ld != n {
        let mut temporary = vec![BLANK; bytes];
        let temporary = temporary.as_mut_ptr();
        // SAFETY: see above, and the temporary is as long as the destination.
        times.hand = Some(trials.time("hand", || unsafe {
            for &(from, to, width) in &runs {
                ptr::copy_nonoverlapping(src.add(from), temporary.add(to), width);
            }
            vendor.copy_contiguous([temporary, dst], bytes)
        })?);
    }
    // SAFETY: see above.
    times.wharf = trials.time("wharf", || unsafe { convert(&queue, conversion, n, ends, ld) })?;
    Ok(Measurement {
        payload_bytes: runs.iter().map(|run| run.2).sum(),
        times,
        wrong: trials.wrong,
    })
}

fn transpose(bench: &mut ShapeBench) -> Result<Measurement> {
    let (queue, vendor, n) = (bench.queue.clone(), bench.vendor.clone(), 8192 / bench.shrink);
    let bytes = n * n * ELEM;
    let (mut host, mut expected) = (bench.noise(bytes)?, vec![BLANK; bytes]);
    let source = &*host.bytes(bytes);
    expected.par_chunks_mut(n * ELEM).enumerate().for_each(|(i, row)| {
        for (j, element) in row.chunks_mut(ELEM).enumerate() {
            element.copy_from_slice(&source[(i + j * n) * ELEM..][..ELEM]);
        }
    });

    let (from, mut to) =
        (bench.buffer(Memory::Device, bytes)?, bench.buffer(Memory::Device, bytes)?);
    let ends = [from.start(bytes), to.start(bytes)];
    let mut trials = bench.trials(&mut to, &expected);
    // SAFETY: all three buffers hold the matrix, and each call has ended when it returns.
    let times = unsafe {
        vendor.copy_contiguous([source.as_ptr().cast_mut(), ends[0]], bytes)?;
        Times {
            limit: Some(time_of(trials.budget, || vendor.copy_contiguous(ends, bytes))?),
            wharf: trials.time("wharf", || convert(&queue, Conversion::Transpose, n, ends, n))?,
            ..Times::default()
        }
    };
    Ok(Measurement { payload_bytes: bytes, times, wrong: trials.wrong })
}
