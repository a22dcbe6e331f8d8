//! What a process does that the command has started to take samples for it.
//!
//! Its job is an argument. Its replies on standard output, and a rank's requests on standard input,
//! are one line of JSON each. It fails as the command does, with a message and an exit code.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wharf_core::plan::Mode;

use super::fixture::{self, Call, Fixture, Mistake};
use super::layouts::Sizes;
use super::os;
use super::transfer::{Route, Stream, Transfer};
use crate::bench::arena::Buffer;
use crate::bench::oracle;
use crate::failure::{Failure, Result};
use crate::layout::{Direction, Layout, Memory};
use crate::machine;
use crate::output::Output;

/// The payload that a rank moves each way in one sample.
const RANK_BYTES: usize = 512 << 20;
/// On a slow machine, a rank's sample ends after this long.
const RANK_LIMIT: Duration = Duration::from_millis(500);

#[derive(Debug, Deserialize, Serialize)]
pub(super) enum Job {
    /// Replies with the time of the process's first upload, and then with its mistakes.
    First(Sizes, Route),
    /// Runs on these cores. Its first reply is the reason why it cannot start, or null. Each request
    /// is a route, whose time for a round trip it replies, or null, for its mistakes and its end.
    Rank(Sizes, Vec<usize>),
}

pub(in crate::bench) fn run(job: &str, device: u32) -> Result<()> {
    fixture::fill_on_this_thread()?;
    match serde_json::from_str(job).map_err(broken_exchange)? {
        Job::First(sizes, route) => first(device, &sizes.case().layout, route),
        Job::Rank(sizes, cores) => rank(device, sizes, &cores),
    }
}

fn reply(value: &impl Serialize) -> Result<()> {
    let line = serde_json::to_string(value).map_err(broken_exchange)?;
    writeln!(io::stdout(), "{line}").map_err(broken_exchange)
}

fn broken_exchange(error: impl std::error::Error) -> Failure {
    Failure::Input(format!("cannot talk to the process that started this one: {error}"))
}

/// The application has opened the device, and allocated memory on it. Nothing has been copied or
/// pinned, and no kernel has been loaded. Wharf's time includes the start of a runtime.
fn first(index: u32, layout: &Layout, route: Route) -> Result<()> {
    let [host_bytes, device_bytes] = layout.sides(Direction::Up).map(|side| side.span_bytes);
    // This runtime is used only for the calls that the application would make to the driver.
    let application = machine::open(Output::Text)?.device(index)?;
    let mut host = Buffer::new(&application, Memory::Pageable, host_bytes)?;
    oracle::fill_random(host.bytes(host_bytes));
    application.make_current()?;

    let start = Instant::now();
    let queue = machine::open(Output::Text)?.device(index)?.default_queue()?;
    let start_up = if route == Route::Wharf { start.elapsed() } else { Duration::ZERO };

    // On the host back end, only the runtime that allocated device memory knows it as such.
    let on_device = Buffer::new(queue.device(), Memory::Device, device_bytes)?;
    let (stream, buffers) = (Stream::new(queue)?, [host.start(0), on_device.start(0)]);
    // SAFETY: each buffer holds its span, and is not used again until the call has returned.
    let upload = unsafe { Transfer::new(&stream, layout, Direction::Up, Mode::Blocking, buffers) }?;
    reply(&(start_up + upload.time(route)?))?;

    let mut found = Buffer::new(stream.queue.device(), Memory::Pinned, device_bytes)?;
    // SAFETY: both buffers hold the device side's span, and no transfer is in flight.
    unsafe { stream.vendor.copy_contiguous([on_device.start(0), found.start(0)], device_bytes) }?;
    let offset = first_wrong_byte(layout, host.bytes(host_bytes), found.bytes(device_bytes));
    reply(&Vec::from_iter(offset.map(|offset| (route, offset))))
}

/// The offset of the first byte of an upload's columns that differs from its source. The gaps are
/// not compared, since blanking them would have been the process's first transfer.
fn first_wrong_byte(layout: &Layout, source: &[u8], found: &[u8]) -> Option<usize> {
    let [from, to] = layout.sides(Direction::Up).map(|side| side.strides[0] as usize);
    source.chunks(from).zip(found.chunks(to)).enumerate().find_map(|(column, (source, found))| {
        (0..layout.elem_bytes).find(|&i| source[i] != found[i]).map(|i| column * to + i)
    })
}

fn rank(index: u32, sizes: Sizes, cores: &[usize]) -> Result<()> {
    // The parent has opened the device. So a failure here means that the machine has no room for
    // another process, or does not let processes share the device.
    let mut fixture = match start_rank(index, sizes, cores) {
        Ok(fixture) => fixture,
        Err(cause) => return reply(&Some(cause.to_string())),
    };
    let [up, down] = [Direction::Up, Direction::Down].map(Call::blocking);
    let trips = RANK_BYTES / fixture.layout.payload_bytes;
    let both_ways = [fixture.transfer(up)?, fixture.transfer(down)?];
    let round_trip = |route| both_ways.iter().try_for_each(|way| way.time(route).map(drop));
    Route::BOTH.into_iter().try_for_each(round_trip)?;
    reply(&None::<String>)?;

    for line in io::stdin().lines() {
        let request = serde_json::from_str(&line.map_err(broken_exchange)?);
        let Some(route) = request.map_err(broken_exchange)? else { break };
        let (start, mut done) = (Instant::now(), 0);
        while done == 0 || (done < trips && start.elapsed() < RANK_LIMIT) {
            round_trip(route)?;
            done += 1;
        }
        reply(&(start.elapsed() / done as u32))?;
    }

    let mut mistakes: Vec<Mistake> = Vec::new();
    for call in [up, down] {
        mistakes.extend(fixture.check(call, |transfer, route| transfer.time(route))?);
    }
    reply(&mistakes)
}

fn start_rank(index: u32, sizes: Sizes, cores: &[usize]) -> Result<Fixture> {
    // This comes first, because a runtime takes its number of workers from the mask.
    os::bind_to(cores).map_err(|error| Failure::Input(format!("cannot choose cores: {error}")))?;
    let device = machine::open(Output::Text)?.device(index)?;
    device.make_current()?;
    Fixture::new(&Stream::new(device.default_queue()?)?, sizes, &[Memory::Pageable])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_upload_is_judged_by_its_columns_and_not_by_its_gaps() {
        let layout = Layout::new(2, &[2], Some(&[3]), Some(&[4])).unwrap();
        let source = [1, 2, 0, 3, 4];
        assert_eq!(first_wrong_byte(&layout, &source, &[1, 2, 9, 9, 3, 4]), None);
        assert_eq!(first_wrong_byte(&layout, &source, &[1, 2, 9, 9, 3, 5]), Some(5));
    }
}
