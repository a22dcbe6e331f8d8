//! The conditions in which the application's kernels run beside the transfers, or between them.

use std::time::{Duration, Instant};

use wharf::{Grid, QueueFlags, QueueOptions};
use wharf_core::plan::Mode;

use super::fixture::Call;
use super::layouts::Columns;
use super::recorder::Recorder;
use super::sampling::{Sampling, Statistic, compute_for};
use super::spin::{Spin, filling_grid};
use super::transfer::Stream;
use crate::bench::statistics::distinct;
use crate::failure::Result;
use crate::layout::Direction::{Down, Up};
use crate::layout::Memory::{self, Pageable, Pinned};

/// The length of each kernel that fills the device.
const LONG_KERNEL: Duration = Duration::from_millis(5);
/// The most of those kernels that are enqueued for one sample.
const MAX_KERNELS: u32 = 12;

/// The kernel between two transfers is one warp that runs this long.
const SHORT_KERNEL: Duration = Duration::from_micros(10);
const ONE_WARP: Grid = Grid::linear(1, 32);

/// The uploads and kernels that a sample of time steps enqueues before it waits.
const STEPS: u32 = 200;

/// Another stream's kernels fill the device while the transfer runs.
pub(super) fn busy_gpu(
    recorder: &mut Recorder,
    layouts: &[Columns],
    spin: &dyn Spin,
) -> Result<()> {
    let calls = [(Pageable, Mode::Blocking), (Pageable, Mode::Async), (Pinned, Mode::Async)];
    let stream = recorder.null_stream()?;
    beside_kernels(recorder, &stream, layouts, &calls, spin)
}

/// The same, on a queue that launches none of Wharf's kernels.
pub(super) fn copy_engines(
    recorder: &mut Recorder,
    layouts: &[Columns],
    spin: &dyn Spin,
) -> Result<()> {
    let stream = new_stream(recorder, QueueFlags::COPY_ENGINES_ONLY)?;
    beside_kernels(recorder, &stream, layouts, &[(Pinned, Mode::Async)], spin)
}

fn new_stream(recorder: &mut Recorder, flags: QueueFlags) -> Result<Stream> {
    let device = recorder.null_stream()?.queue.device().clone();
    Stream::new(device.queue_with(&QueueOptions::default().with_flags(flags))?)
}

fn beside_kernels(
    recorder: &mut Recorder,
    stream: &Stream,
    layouts: &[Columns],
    calls: &[(Memory, Mode)],
    spin: &dyn Spin,
) -> Result<()> {
    const SAMPLING: Sampling =
        Sampling { statistic: Statistic::Mean, turn: 1, rounds: 3, short_rounds: 24 };
    // Without this flag, the null stream's transfers would be ordered behind the kernels.
    let other = new_stream(recorder, QueueFlags::NON_BLOCKING)?.vendor;
    let grid = filling_grid(recorder.device.properties());
    recorder.for_each_layout(stream, layouts, &memories(calls), |rows| {
        for &(memory, mode) in calls {
            for direction in [Up, Down] {
                let mut longest = [None; 2];
                rows.measure(
                    Call::new(memory, direction, mode),
                    SAMPLING,
                    |transfer, route, _| {
                        let longest = &mut longest[route as usize];
                        for _ in 0..kernels_to_outlast(*longest) {
                            spin.launch(&other, grid, LONG_KERNEL)?;
                        }
                        // This gives the first kernel the time to start.
                        compute_for(Duration::from_micros(500));
                        let time = transfer.time(route)?;
                        other.wait()?;
                        *longest = Some(time).max(*longest);
                        Ok(time)
                    },
                )?;
            }
        }
        Ok(())
    })
}

/// The kernels for a route's next sample, given its longest so far. They last for twice as long and
/// one kernel more. Any others would only delay the next sample.
fn kernels_to_outlast(longest: Option<Duration>) -> u32 {
    let needed = |time: Duration| (2 * time).div_duration_f64(LONG_KERNEL).ceil() as u32;
    longest.map_or(MAX_KERNELS, |time| needed(time).clamp(1, MAX_KERNELS - 1) + 1)
}

/// A program enqueues an async upload and a short kernel for each time step, and then waits once.
pub(super) fn step(recorder: &mut Recorder, layouts: &[Columns], spin: &dyn Spin) -> Result<()> {
    time_steps(recorder, layouts, &[(Pageable, Mode::Async), (Pinned, Mode::Async)], spin)
}

/// The same with buffered uploads, which take their source during the call, as the vendor's do.
pub(super) fn buffered(
    recorder: &mut Recorder,
    layouts: &[Columns],
    spin: &dyn Spin,
) -> Result<()> {
    time_steps(recorder, layouts, &[(Pageable, Mode::Buffered)], spin)
}

fn time_steps(
    recorder: &mut Recorder,
    layouts: &[Columns],
    calls: &[(Memory, Mode)],
    spin: &dyn Spin,
) -> Result<()> {
    const SAMPLING: Sampling =
        Sampling { statistic: Statistic::Median, turn: 3, rounds: 2, short_rounds: 3 };
    let stream = recorder.null_stream()?;
    let launch = || spin.launch(&stream.vendor, ONE_WARP, SHORT_KERNEL);
    recorder.for_each_layout(&stream, layouts, &memories(calls), |rows| {
        calls.iter().try_for_each(|&(memory, mode)| {
            rows.measure(Call::new(memory, Up, mode), SAMPLING, |transfer, route, _| {
                transfer.time_steps(route, STEPS, launch)
            })
        })
    })
}

/// A blocking download follows a kernel on the same stream. The time includes the kernel.
pub(super) fn readback(
    recorder: &mut Recorder,
    layouts: &[Columns],
    spin: &dyn Spin,
) -> Result<()> {
    const SAMPLING: Sampling =
        Sampling { statistic: Statistic::Median, turn: 1, rounds: 101, short_rounds: 1001 };
    let kernels = [("after 10 µs", SHORT_KERNEL), ("after 1 ms", Duration::from_millis(1))];
    let stream = recorder.null_stream()?;
    recorder.for_each_layout(&stream, layouts, &[Pageable], |rows| {
        kernels.into_iter().try_for_each(|(variant, length)| {
            rows.measure(
                Call { variant, ..Call::blocking(Down) },
                SAMPLING,
                |transfer, route, _| {
                    let start = Instant::now();
                    spin.launch(&stream.vendor, ONE_WARP, length)?;
                    transfer.time(route).map(|_| start.elapsed())
                },
            )
        })
    })
}

fn memories(calls: &[(Memory, Mode)]) -> Vec<Memory> {
    distinct(calls.iter().map(|&(memory, _)| memory))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::sync::{Arc, Mutex};

    use wharf::{Backend, Config, LogLevel, Wharf};

    use super::*;
    use crate::bench::field::layouts::{K4, SPACED};
    use crate::bench::vendor::Vendor;

    type Measure = fn(&mut Recorder, &[Columns], &dyn Spin) -> Result<()>;

    /// Whether each launch was on the default queue's stream, its threads, and its length.
    struct Launches(Vendor, RefCell<Vec<(bool, u32, Duration)>>);

    impl Spin for Launches {
        fn launch(&self, on: &Vendor, grid: Grid, time: Duration) -> wharf::Result<()> {
            let threads = grid.blocks[0] * grid.threads[0];
            self.1.borrow_mut().push((on.stream() == self.0.stream(), threads, time));
            Ok(())
        }
    }

    /// What a quick run of a condition does on the host back end, with no kernel running.
    struct Run {
        rows: Vec<String>,
        launches: Vec<(bool, u32, Duration)>,
        trace: Vec<String>,
        device_threads: u32,
    }

    impl Run {
        fn of(measure: Measure, columns: Columns) -> Result<Self> {
            let trace = Arc::new(Mutex::new(Vec::new()));
            let sink = Arc::clone(&trace);
            let config = Config::new().with_backend(Backend::Host).with_log(LogLevel::Trace);
            let config =
                config.with_log_sink(move |_, line| sink.lock().unwrap().push(line.into()));
            let device = Wharf::private(&config)?.device(0)?;
            let mut recorder = Recorder::new(&device, true);
            let spin = Launches(recorder.null_stream()?.vendor, RefCell::default());
            measure(&mut recorder, &[columns], &spin)?;

            let report = recorder.into_report();
            report.verdict()?;
            let report = serde_json::to_value(report).unwrap();
            let rows = report["rows"].as_array().unwrap().iter().map(|row| {
                ["memory", "direction", "variant"].map(|key| row[key].as_str().unwrap()).join(" ")
            });
            let (gpu, trace) = (device.properties(), trace.lock().unwrap().clone());
            let device_threads = gpu.multiprocessors * gpu.threads_per_multiprocessor;
            Ok(Self { rows: rows.collect(), launches: spin.1.take(), trace, device_threads })
        }

        fn traced(&self, words: &str) -> usize {
            self.trace.iter().filter(|line| line.contains(words)).count()
        }
    }

    #[test]
    fn a_busy_gpu_is_filled_from_another_stream() -> Result<()> {
        let run = Run::of(busy_gpu, K4)?;
        let [blocking, pageable, pinned] = [0, 3, 5].map(|index| &run.rows[index]);
        assert_eq!((run.rows.len(), blocking.as_str()), (6, "pageable up blocking"));
        assert_eq!([pageable, pinned], ["pageable down async", "pinned down async"]);
        assert!(run.launches.len() >= 6 * 2 * (MAX_KERNELS as usize + 2));
        assert_eq!(distinct(run.launches), [(false, run.device_threads, LONG_KERNEL)]);
        Ok(())
    }

    #[test]
    fn the_copy_engines_move_even_a_narrow_layout_on_their_queue() -> Result<()> {
        let run = Run::of(copy_engines, SPACED)?;
        assert_eq!(run.rows, ["pinned up async", "pinned down async"]);
        assert_eq!((run.traced("route vendor"), run.traced("route ")), (6, 6), "{:?}", run.trace);
        Ok(())
    }

    #[test]
    fn each_time_step_has_an_upload_and_a_kernel_on_one_stream() -> Result<()> {
        // Each route has three timed samples and one that is checked.
        let steps = 4 * STEPS as usize;
        for (measure, call, rows) in
            [(step as Measure, "set_async", 2), (buffered, "set_buffered", 1)]
        {
            let run = Run::of(measure, K4)?;
            assert_eq!((run.rows.len(), run.traced(call)), (rows, rows * (1 + steps)));
            assert_eq!(run.launches, vec![(true, 32, SHORT_KERNEL); rows * 2 * steps]);
        }
        Ok(())
    }

    #[test]
    fn a_readback_follows_a_short_or_a_long_kernel_on_its_own_stream() -> Result<()> {
        let run = Run::of(readback, K4)?;
        assert_eq!(run.rows, ["pageable down after 10 µs", "pageable down after 1 ms"]);
        let expected = [10, 1000].map(|micros| (true, 32, Duration::from_micros(micros)));
        assert_eq!(distinct(run.launches), expected);
        Ok(())
    }

    #[test]
    fn the_kernels_outlast_a_routes_longest_sample() {
        let micros = [None, Some(0), Some(50), Some(4600), Some(10_000), Some(500_000)];
        let counts = micros.map(|micros| kernels_to_outlast(micros.map(Duration::from_micros)));
        assert_eq!(counts, [12, 2, 2, 3, 5, 12]);
    }
}
