//! A camera's frames on a Cortex-M4, with no operating system and no heap.
//!
//! `cargo run --release` in this folder runs it under qemu. It prints, and gives its exit status,
//! by semihosting.
//!
//! Every argument reaches Wharf through [`black_box`]. So the program holds the core's code for any
//! input, and its size and its `no-panic` feature speak for more than these few calls.
#![no_std]
#![no_main]
#![deny(unsafe_code)]

#[expect(unsafe_code, reason = "a driver vouches for its hardware")]
mod dma;
mod refusals;

use core::fmt::{self, Write};
use core::hint::black_box;
use core::panic::PanicInfo;

use cortex_m_rt::entry;
use cortex_m_semihosting::{debug, hio};
use wharf_core::{Channel, Driver, Region, Result};

use crate::dma::Dma;

const ROWS: usize = 48;
const COLS: usize = 64;
/// A pixel has a red, a green and a blue byte.
const ROW_BYTES: usize = 3 * COLS;
const FRAME_BYTES: usize = ROWS * ROW_BYTES;
/// The camera pads its rows.
const PITCH: usize = ROW_BYTES + 16;

/// Bytes that are aligned for the engine.
#[repr(align(4))]
struct Aligned<const N: usize>([u8; N]);

#[entry]
fn main() -> ! {
    // `entry` turns each of these into a `&'static mut`.
    static mut DMA: Dma = Dma::new();
    static mut CAMERA: Aligned<{ ROWS * PITCH }> = Aligned([0; _]);
    static mut FRAME: Aligned<FRAME_BYTES> = Aligned([0; _]);
    static mut SAVED: Aligned<FRAME_BYTES> = Aligned([0; _]);
    static mut STAGING: Aligned<1024> = Aligned([0; _]);

    let buffers = black_box([&mut CAMERA.0[..], &mut FRAME.0, &mut SAVED.0, &mut STAGING.0]);
    exit(run(DMA, buffers).unwrap_or_else(|error| {
        say(format_args!("failed: {error}"));
        false
    }))
}

/// Makes some transfers and some bad calls, and says whether all went as they should.
fn run(dma: &'static Dma, [camera, frame, saved, staging]: [&'static mut [u8]; 4]) -> Result<bool> {
    camera.iter_mut().enumerate().for_each(|(index, byte)| *byte = sample(index));
    // The checks read the camera's bytes by formula: `at` is an index into a frame without padding.
    let pixel_byte = |at: usize| sample(at / ROW_BYTES * PITCH + at % ROW_BYTES);
    // Hiding the driver behind `dyn` hides its limits and its reach from the optimiser too.
    let mut channel = Channel::new(black_box(dma as &dyn Driver), staging)?;

    // The engine reaches both buffers, so it removes the padding by itself.
    let pitched = region(&[ROWS, ROW_BYTES], &[PITCH as isize, 1], &[ROW_BYTES as isize, 1])?;
    channel.copy(&pitched, camera, frame)?;
    let mut all = report("a pitched frame", dma, 1, frame, &pixel_byte);

    // The planes are on the stack, out of the engine's reach. So the engine fetches the frame into
    // one half of the staging buffer, while the processor splits what is in the other half.
    let mut planes = [0; FRAME_BYTES];
    let split = region(&[ROWS * COLS, 3], &[3, 1], &[1, (ROWS * COLS) as isize])?;
    channel.copy(&split, frame, black_box(&mut planes[..]))?;
    let plane_byte = |at: usize| pixel_byte(at % (ROWS * COLS) * 3 + at / (ROWS * COLS));
    all &= report("RGB into planes", dma, FRAME_BYTES / 512, &planes, &plane_byte);

    // This transfer owns its buffers, so the engine's interrupt handler could do the polling.
    let mut pending = channel.start(&region(&[FRAME_BYTES], &[1], &[1])?, frame, saved);
    while pending.poll().is_pending() {}
    let (result, mut channel, frame, saved) = pending.wait();
    result?;
    all &= report("a contiguous frame, polled", dma, 1, saved, &pixel_byte);

    // The frame's buffer is free again, and has room to stage all the planes at once.
    dma.echo(black_box(&mut planes), frame)?;
    all &= report("to the display and back", dma, 2, &planes, &plane_byte);

    Ok(all & refusals::check(&mut channel))
}

/// What the camera has at an index. The period is a prime, so that no misplaced row goes unseen.
fn sample(index: usize) -> u8 {
    (index % 251) as u8
}

/// A region that starts at the first element of both slices.
fn region(shape: &[usize], src_strides: &[isize], dst_strides: &[isize]) -> Result<Region> {
    let (shape, src, dst) = black_box((shape, (0, src_strides), (0, dst_strides)));
    Region::new(shape, src, dst)
}

/// Prints how a transfer went, and says whether it gave the right bytes in so many copies.
fn report(
    what: &str,
    dma: &Dma,
    due_copies: usize,
    found: &[u8],
    due: &dyn Fn(usize) -> u8,
) -> bool {
    let exact = found.iter().enumerate().all(|(at, &byte)| byte == due(at));
    let copies = dma.take_count();
    say(format_args!("{what}: exact {exact}, copies {copies}"));
    exact && copies == due_copies
}

fn say(line: fmt::Arguments<'_>) {
    if let Ok(mut console) = hio::hstdout() {
        // The exit status tells the outcome even if nobody listens.
        let _ = writeln!(console, "{line}");
    }
}

fn exit(success: bool) -> ! {
    // On a board, a debugger may let the program go on.
    loop {
        debug::exit(if success { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    }
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    if cfg!(feature = "no-panic") {
        some_path_can_panic()
    }
    say(format_args!("{info}"));
    exit(false)
}

/// `memory.x` discards this function, so the program links only if nothing leads here.
#[inline(never)]
fn some_path_can_panic() -> ! {
    say(format_args!("a path to a panic was linked"));
    exit(false)
}
