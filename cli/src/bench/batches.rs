//! Measures batches and index lists. Wharf's times include building the batch, as a call from C
//! does.

use std::slice;

use fastrand::Rng;
use wharf::raw::RawBatch;
use wharf::{Batch, Queue, View, ViewMut};
use wharf_core::plan::Mode;
use wharf_core::sides;
use wharf_core::{BoxCopy, Pitched, Request};

use super::report::{Measurement, Times};
use super::shapes::{Shape, ShapeBench};
use super::statistics::time_of;
use crate::failure::Result;
use crate::layout::Memory;

const ELEM: usize = size_of::<f64>();

/// The vendor's call for each member is timed on this many members and scaled up, because all of
/// them would take seconds.
const SAMPLE: usize = 4096;

pub(super) const SHAPES: [Shape; 3] = [
    Shape { name: "pointers_to_100000_8x8", mebibytes: [150, 49], measure: pointers },
    Shape { name: "gather_1m_rows_of_64", mebibytes: [1172, 64], measure: gather },
    Shape { name: "halo_pieces_of_256", mebibytes: [263, 128], measure: halo },
];

/// Times the upload of runs of `WIDTH` bytes, at offsets `starts` in a host array, to a dense
/// device array. `wharf` does it with Wharf, given the two arrays.
fn upload<const WIDTH: usize>(
    bench: &mut ShapeBench,
    host_bytes: usize,
    starts: &[usize],
    wharf: impl Fn(&Queue, &[u8], *mut u8) -> wharf::Result<()>,
) -> Result<Measurement> {
    let (queue, vendor, bytes) = (bench.queue.clone(), bench.vendor.clone(), starts.len() * WIDTH);
    let (mut host, mut device) = (bench.noise(host_bytes)?, bench.buffer(Memory::Device, bytes)?);
    let (host, dst) = (&*host.bytes(host_bytes), device.start(bytes));
    let pack = |dense: &mut [u8]| {
        for (place, &start) in dense.as_chunks_mut::<WIDTH>().0.iter_mut().zip(starts) {
            place.copy_from_slice(&host[start..][..WIDTH]);
        }
    };
    let (mut expected, mut temporary) = (vec![0; bytes], vec![0; bytes]);
    pack(&mut expected);

    let (mut trials, mut times) = (bench.trials(&mut device, &expected), Times::default());
    let copy = |(index, &start): (usize, &usize)| {
        BoxCopy::row(host[start..].as_ptr(), dst.wrapping_add(index * WIDTH), WIDTH)
    };
    let copies = Vec::from_iter(starts.iter().take(SAMPLE).enumerate().map(copy));
    // SAFETY: the copies are runs of the two arrays, which are borrowed.
    let sample = time_of(trials.budget, || unsafe { vendor.copy(&copies) })?;
    times.vendor = Some(sample.mul_f64(starts.len() as f64 / copies.len() as f64));
    times.hand = Some(trials.time("hand", || {
        pack(&mut temporary);
        // SAFETY: both arrays have that size, and are borrowed.
        unsafe { vendor.copy_contiguous([temporary.as_mut_ptr(), dst], bytes) }
    })?);
    times.wharf = trials.time("wharf", || wharf(&queue, host, dst))?;
    Ok(Measurement { payload_bytes: bytes, times, wrong: trials.wrong })
}

/// Matrices of 8 × 8 doubles, spaced as a heap would have them, and in no order.
fn pointers(bench: &mut ShapeBench) -> Result<Measurement> {
    const WIDTH: usize = 64 * ELEM;
    const SPACING: usize = WIDTH + 16;
    let count = 100_000 / bench.shrink.pow(2);
    let mut starts = Vec::from_iter((0..count).map(|index| index * SPACING));
    Rng::with_seed(1).shuffle(&mut starts);
    upload::<WIDTH>(bench, count * SPACING, &starts, |queue, host, dst| {
        let layout = Request::matrix((8, 8), ELEM as i64, host.as_ptr(), 8, dst, 8)?;
        let batch = RawBatch::pointers(
            &layout.expect("a matrix has elements"),
            starts.iter().map(|start| host.as_ptr().expose_provenance() + start),
            (0..count).map(|index| dst.expose_provenance() + index * WIDTH),
        )?;
        // SAFETY: the members are disjoint, and within the two arrays that `upload` lends.
        unsafe { queue.transfer(sides::Direction::Set, &batch, Mode::Blocking) }
    })
}

/// Random rows of 64 bytes, from a table of 1 GiB.
fn gather(bench: &mut ShapeBench) -> Result<Measurement> {
    const WIDTH: usize = 64;
    let (rows, mut rng) = ((1 << 24) / bench.shrink.pow(2), Rng::with_seed(1));
    let indices = Vec::from_iter((0..rows / 16).map(|_| rng.u32(..rows as u32)));
    let starts = Vec::from_iter(indices.iter().map(|&row| row as usize * WIDTH));
    upload::<WIDTH>(bench, rows * WIDTH, &starts, |queue, host, dst| {
        // SAFETY: `upload` lends an array that holds the rows.
        let picked =
            unsafe { ViewMut::from_raw_parts(dst, &[WIDTH, indices.len()], &[1, WIDTH as isize]) }?;
        queue.set_batch(&mut Batch::gather(
            View::matrix(host, WIDTH, rows, WIDTH)?,
            1,
            &indices,
            picked,
        )?)
    })
}

/// A face, an edge or a corner of a grid, and its place among the packed pieces.
struct Piece {
    corner: usize,
    shape: [usize; 3],
    place: usize,
}

/// The 6 faces, 12 edges and 8 corners of a grid of 256³ doubles, from the device to the host.
fn halo(bench: &mut ShapeBench) -> Result<Measurement> {
    let (queue, vendor, side) = (bench.queue.clone(), bench.vendor.clone(), 256 / bench.shrink);
    let (strides, grid_bytes, mut bytes) =
        ([ELEM, side * ELEM, side * side * ELEM], side.pow(3) * ELEM, 0);
    let pieces = Vec::from_iter((0..27).filter(|&piece| piece != 13).map(|piece| {
        let ways = [piece % 3, piece / 3 % 3, piece / 9];
        let corner = (0..3).map(|axis| ways[axis] / 2 * (side - 1) * strides[axis]).sum();
        let (shape, place) = (ways.map(|way| [1, side, 1][way]), bytes);
        bytes += shape.iter().product::<usize>() * ELEM;
        Piece { corner, shape, place }
    }));
    let pack = |grid: &[u8], packed: &mut [u8]| {
        for &Piece { corner, shape: [width, height, depth], place } in &pieces {
            for (row, run) in
                packed[place..].chunks_mut(width * ELEM).take(height * depth).enumerate()
            {
                let start = corner + row % height * strides[1] + row / height * strides[2];
                run.copy_from_slice(&grid[start..][..run.len()]);
            }
        }
    };
    let (mut temporary, device) =
        (bench.noise(grid_bytes)?, bench.buffer(Memory::Device, grid_bytes)?);
    let (mut host, mut expected) = (bench.buffer(Memory::Pageable, bytes)?, vec![0; bytes]);
    let (temporary, src, dst) =
        (temporary.bytes(grid_bytes), device.start(grid_bytes), host.start(bytes));
    pack(temporary, &mut expected);
    // Every call below stays within the grid, its temporary and the packed pieces, and is complete
    // when it returns. Nothing else uses those buffers meanwhile.
    // SAFETY: see above.
    unsafe { vendor.copy_contiguous([temporary.as_mut_ptr(), src], grid_bytes) }?;

    let (mut trials, mut times) = (bench.trials(&mut host, &expected), Times::default());
    let copies = Vec::from_iter(pieces.iter().map(
        |&Piece { corner, shape: [width, height, depth], place }| BoxCopy {
            src: Pitched { start: src.wrapping_add(corner), pitch: strides[1], rows: side },
            dst: Pitched { start: dst.wrapping_add(place), pitch: width * ELEM, rows: height },
            width: width * ELEM,
            height,
            depth,
        },
    ));
    // SAFETY: see above.
    times.vendor = Some(trials.time("vendor", || unsafe { vendor.copy(&copies) })?);
    // SAFETY: see above.
    times.hand = Some(trials.time("hand", || unsafe {
        vendor.copy_contiguous([src, temporary.as_mut_ptr()], grid_bytes)?;
        pack(temporary, slice::from_raw_parts_mut(dst, bytes));
        Ok(())
    })?);
    // SAFETY: see above.
    times.wharf = trials.time("wharf", || unsafe {
        let mut batch = Batch::new();
        for Piece { corner, shape, place } in &pieces {
            let piece = View::<f64>::from_raw_parts(
                src.add(*corner).cast(),
                shape,
                &strides.map(usize::cast_signed),
            )?;
            batch.push(
                piece,
                ViewMut::from_raw_parts(dst.add(*place).cast(), &[piece.len()], &[ELEM as isize])?,
            )?;
        }
        queue.get_batch(&mut batch)
    })?;
    Ok(Measurement { payload_bytes: bytes, times, wrong: trials.wrong })
}
