//! The conditions in which the device has nothing else to do, and the host makes transfers slow.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Scope};
use std::time::Duration;

use wharf_core::plan::Mode;

use super::fixture::Call;
use super::layouts::Columns;
use super::os::{self, Mapping};
use super::recorder::{Purpose, Recorder};
use super::sampling::{Sampling, Statistic, compute_for};
use crate::bench::arena::{Buffer, FreeMemory};
use crate::bench::oracle;
use crate::failure::{Failure, Result};
use crate::layout::Direction::{Down, Up};
use crate::layout::Memory::Pageable;

/// The memory that `seldom` walks through, which is far larger than a processor's caches.
const POOL_BYTES: usize = 1 << 30;
/// The least that the pool shrinks to on a small machine, which has small caches too.
const MIN_POOL_BYTES: usize = 64 << 20;
/// The end of the pool, in which no transfer starts. It holds the span of any layout of `seldom`.
const POOL_TAIL_BYTES: usize = 32 << 20;
/// The distance from the end of one transfer to the start of the next.
const POOL_STEP_BYTES: usize = (64 << 20) + 4096;

/// Each call follows 3 ms of computing, and its host side is not in the cache.
pub(super) fn seldom(recorder: &mut Recorder, layouts: &[Columns]) -> Result<()> {
    const SAMPLING: Sampling =
        Sampling { statistic: Statistic::Median, turn: 8, rounds: 4, short_rounds: 10 };
    let stream = recorder.null_stream()?;
    let free = FreeMemory::of(&recorder.device)?;
    let has_room = |bytes: usize| free.check("its pool", [2 * bytes, 0]);
    let mut pool_bytes = POOL_BYTES;
    while let Err(cause) = has_room(pool_bytes) {
        pool_bytes /= 2;
        if pool_bytes < MIN_POOL_BYTES {
            recorder.leave_out(cause);
            return Ok(());
        }
    }
    let (pool, mut offset) = (Buffer::new(&recorder.device, Pageable, pool_bytes)?, 0);

    recorder.for_each_layout(&stream, layouts, &[Pageable], |rows| {
        let span = rows.host_span_bytes();
        [Up, Down].into_iter().try_for_each(|direction| {
            rows.measure(Call::blocking(direction), SAMPLING, |transfer, route, purpose| {
                offset = (offset + span + POOL_STEP_BYTES) % (pool_bytes - POOL_TAIL_BYTES);
                let host = match purpose {
                    Purpose::Timing => pool.start(offset + span).wrapping_add(offset & !63),
                    Purpose::Checking => transfer.host(),
                };
                // SAFETY: the buffer is the transfer's own, or `start` has checked that the pool
                // holds the span. Nothing else uses the pool.
                let transfer = unsafe { transfer.with_host(host) }?;
                compute_for(Duration::from_millis(3));
                transfer.time(route)
            })
        })
    })
}

/// An upload reads a file that has just been mapped, and a download writes new memory.
pub(super) fn fresh(recorder: &mut Recorder, layouts: &[Columns]) -> Result<()> {
    const SAMPLING: Sampling =
        Sampling { statistic: Statistic::Median, turn: 5, rounds: 1, short_rounds: 6 };
    let (stream, mut no_file) = (recorder.null_stream()?, None);
    recorder.for_each_layout(&stream, layouts, &[Pageable], |rows| {
        let span = rows.host_span_bytes();
        let file = random_file(span).map_err(|error| no_file = Some(error)).ok();
        let upload = file.as_ref().map(|file| (Up, "from a file", Some(file)));
        for (direction, variant, file) in upload.into_iter().chain([(Down, "to new memory", None)])
        {
            let call = Call { variant, ..Call::blocking(direction) };
            rows.measure(call, SAMPLING, |transfer, route, purpose| {
                let mapping = Mapping::new(file, span)
                    .map_err(|error| Failure::Input(format!("cannot map memory: {error}")))?;
                // SAFETY: the mapping holds the span, and can be written if it is the destination.
                let time = unsafe { transfer.with_host(mapping.start) }?.time(route)?;
                if (direction, purpose) == (Down, Purpose::Checking) {
                    // SAFETY: both buffers hold the span, and no transfer is in flight.
                    unsafe { mapping.start.copy_to_nonoverlapping(transfer.host(), span) };
                }
                Ok(time)
            })?;
        }
        Ok(())
    })?;
    if let Some(error) = no_file {
        recorder.leave_out(format_args!("an upload cannot write its temporary file: {error}"));
    }
    Ok(())
}

/// A file with the same bytes as the source of a fixture's check.
fn random_file(len: usize) -> io::Result<File> {
    let (mut file, mut bytes) = (os::unnamed_file()?, vec![0; len]);
    oracle::fill_random(&mut bytes);
    file.write_all(&bytes).map(|()| file)
}

/// A thread spins on every other core, as OpenMP's and MPI's do while they wait.
pub(super) fn busy_cores(recorder: &mut Recorder, layouts: &[Columns]) -> Result<()> {
    const SAMPLING: Sampling =
        Sampling { statistic: Statistic::Mean, turn: 25, rounds: 2, short_rounds: 10 };
    let (stream, stop) = (recorder.null_stream()?, AtomicBool::new(false));
    thread::scope(|scope| {
        let _spinners = Spinners::start(scope, &stop, os::core_count() - 1)?;
        recorder.for_each_layout(&stream, layouts, &[Pageable], |rows| {
            for direction in [Up, Down] {
                for mode in [Mode::Blocking, Mode::Async] {
                    let call = Call::new(Pageable, direction, mode);
                    rows.measure(call, SAMPLING, |transfer, route, _| {
                        compute_for(Duration::from_micros(500));
                        transfer.time(route)
                    })?;
                }
            }
            Ok(())
        })
    })
}

/// Threads that spin until this is dropped.
struct Spinners<'a>(&'a AtomicBool);

impl<'a> Spinners<'a> {
    fn start(scope: &'a Scope<'a, '_>, stop: &'a AtomicBool, count: usize) -> Result<Self> {
        let spinners = Self(stop);
        // With a pause instruction, a hypervisor could take the thread for idle and deschedule it.
        #[allow(clippy::missing_spin_loop)]
        let spin = || while !stop.load(Relaxed) {};
        for _ in 0..count {
            let started = thread::Builder::new().spawn_scoped(scope, spin);
            started.map_err(|error| Failure::Input(format!("cannot start threads: {error}")))?;
        }
        Ok(spinners)
    }
}

impl Drop for Spinners<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
