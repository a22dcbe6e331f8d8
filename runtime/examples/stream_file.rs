//! Streams a mapped file through two device buffers and a kernel, checks the result, and prints the
//! time that is saved by letting the transfers and the kernel of different panels overlap.
//!
//! The kernel is PTX, so this needs an NVIDIA GPU. With no file, it makes one of 250 MB.
//!
//! ```sh
//! cargo run --release --example stream_file [FILE]
//! ```

use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;
use std::{array, env};

use memmap2::Mmap;
use wharf::{Backend, DeviceBuffer, Grid, InFlight, Kernel, Queue, ViewMut, Wharf};

const PANEL_BYTES: usize = 16 << 20;
const THREADS: u32 = 256;
/// Enough for the kernel to take about as long as a transfer, on an H100.
const ROUNDS: u32 = 101;

/// What the kernel makes of a byte.
fn scrambled(byte: u8) -> u8 {
    (0..ROUNDS).fold(byte, |byte, _| byte.wrapping_mul(5).wrapping_add(1))
}

fn launch(queue: &Queue, kernel: &Kernel, panel: &InFlight<ViewMut<'_, u8>>) -> wharf::Result<()> {
    let count = panel.shape()[0] as u32;
    let grid = Grid::linear(count.div_ceil(THREADS), THREADS);
    // SAFETY: these are the kernel's parameters, and it stays within the panel, which is contiguous.
    unsafe { queue.launch(kernel, grid, &[&panel.as_mut_ptr(), &count, &ROUNDS]) }
}

/// Sends `input` through the kernel into `output`, a panel at a time.
fn stream(
    [up, compute, down]: [&Queue; 3],
    kernel: &Kernel,
    buffers: &mut [DeviceBuffer<u8>; 2],
    (input, output): (&[u8], &mut [u8]),
) -> wharf::Result<()> {
    wharf::scope(|scope| {
        let [mut this, mut next] =
            buffers.each_mut().map(|buffer| InFlight::from(buffer.view_mut()));
        for (input, output) in input.chunks(PANEL_BYTES).zip(output.chunks_mut(PANEL_BYTES)) {
            let (_, panel) = scope.copy(up, input, this.range(0, ..input.len())?)?;
            let panel = scope.enqueue(compute, panel, |panel| launch(compute, kernel, panel))?;
            let (panel, _) = scope.copy(down, panel, output)?;
            (this, next) = (next, panel.whole());
        }
        Ok(())
    })
}

/// The file that was named, or else a temporary one.
fn open() -> io::Result<File> {
    if let Some(path) = env::args_os().nth(1) {
        let named =
            |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        return File::open(&path).map_err(named);
    }
    let (mut file, block) = (tempfile::tempfile()?, (0..1_000_003).map(|i| (i % 251) as u8));
    file.write_all(&block.collect::<Vec<_>>().repeat(250))?;
    Ok(file)
}

fn run() -> io::Result<()> {
    let device = Wharf::new()?.device(0)?;
    if device.backend() != Backend::Cuda {
        return Err(io::Error::other(format!("the {} back end cannot run PTX", device.backend())));
    }
    // SAFETY: nothing changes the file while this program runs.
    let input = unsafe { Mmap::map(&open()?) }?;
    // SAFETY: the image is PTX.
    let module = unsafe { device.load(include_bytes!("stream_file.ptx")) }?;
    let kernel = module.kernel("scramble_bytes")?;
    let (up, compute, down) = (device.queue()?, device.queue()?, device.queue()?);
    let mut buffers = [up.zeros(PANEL_BYTES)?, up.zeros(PANEL_BYTES)?];
    let (table, mut output) =
        (array::from_fn::<_, 256, _>(|byte| scrambled(byte as u8)), vec![0; input.len()]);

    let mut millis = |queues| -> io::Result<f64> {
        // The first run also pins staging memory, and reads the file from the disk.
        stream(queues, &kernel, &mut buffers, (&input, &mut output))?;
        output.fill(0);
        let start = Instant::now();
        stream(queues, &kernel, &mut buffers, (&input, &mut output))?;
        let time = start.elapsed();
        match input.iter().zip(&output).position(|(&byte, &got)| got != table[usize::from(byte)]) {
            Some(at) => Err(io::Error::other(format!("byte {at} of the result is wrong"))),
            None => Ok(time.as_secs_f64() * 1e3),
        }
    };
    let (serial, overlapped) = (millis([&compute; 3])?, millis([&up, &compute, &down])?);

    let (mut out, saved) = (io::stdout(), serial - overlapped);
    writeln!(
        out,
        "{} bytes on {}; both results are right",
        input.len(),
        device.properties().name()
    )?;
    writeln!(out, "one queue:    {serial:6.1} ms\nthree queues: {overlapped:6.1} ms")?;
    writeln!(out, "time saved:   {saved:6.1} ms ({:.0}%)", 100.0 * saved / serial)
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("stream_file: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
