//! Workloads that can be scaled up tenfold. The cases check their staging memory, at a size that
//! fits any machine, and the example `scale` times them at full size.

use std::time::{Duration, Instant};

use wharf::raw::RawBatch;
use wharf::{Batch, Queue, View, ViewMut};
use wharf_core::Request;
use wharf_core::execute::Board;
use wharf_core::platform::Heap;
use wharf_core::sides::Direction;

use crate::Case;
use crate::kit::{Detail, Fixture, MIB, Mode, Verdict, ensure};

/// Words in a column of the payload, in a member of a batch, and in a queue's transfer.
const COLUMN: usize = 4096;
const MEMBER: usize = 8;
const SHARE: usize = 1024;

/// A workload that can run at any size.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// The unit of the workload's size.
    pub name: &'static str,
    /// The workload's usual size.
    pub usual: usize,
    /// Whether the size is also the number of transfers in flight.
    concurrent: bool,
    /// Takes a size and a number of runs. Returns the time of each run, and checks every byte.
    run: fn(&Queue, usize, usize) -> Verdict<Vec<Duration>>,
}

/// Every load.
pub const LOADS: [Load; 4] = [
    Load { name: "mebibytes_of_payload", usual: 256, concurrent: false, run: payload },
    Load { name: "members_by_pointers", usual: 100_000, concurrent: false, run: pointers },
    Load { name: "members_of_a_list", usual: 100_000, concurrent: false, run: list },
    Load { name: "queues", usual: 100, concurrent: true, run: queues },
];

/// The cost of a workload.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// The time of the fastest run.
    pub time: Duration,
    /// The bytes that were pinned for each transfer in flight.
    pub staging_bytes: usize,
}

impl Load {
    /// Runs the workload `runs` times, at least once, on a fixture that has not been used yet.
    pub fn cost(&self, fixture: &Fixture, size: usize, runs: usize) -> Verdict<Cost> {
        let time = (self.run)(&fixture.queue, size, runs)?.into_iter().min().unwrap_or_default();
        let pinned =
            Vec::from_iter(fixture.spy.take().into_iter().filter_map(|seen| match seen.detail {
                // The streaming route's board is no staging, and a device has only one.
                Detail::Allocation(Heap::Pinned, bytes) if bytes != size_of::<Board>() => {
                    Some(bytes)
                }
                _ => None,
            }));
        // A transfer that finishes early releases its ring for another, so count the rings.
        let in_flight = if self.concurrent { pinned.len().clamp(1, size) } else { 1 };
        Ok(Cost { time, staging_bytes: pinned.iter().sum::<usize>() / in_flight })
    }
}

pub(crate) fn cases() -> Vec<Case> {
    let case = |load: Load| {
        Case::large(format!("ten_times_the_{}_take_no_more_staging", load.name), move |context| {
            let staging = |size| {
                let fixture = context.fixture_with(|config| config.with_staging_bytes(MIB))?;
                load.cost(&fixture, size, 1).map(|cost| cost.staging_bytes)
            };
            let (usual, tenfold) = (staging(load.usual / 50)?, staging(load.usual / 50 * 10)?);
            ensure!(
                0 < tenfold && tenfold <= usual,
                "staging went from {usual} to {tenfold} bytes"
            );
            Ok(())
        })
    };
    LOADS.map(case).into()
}

/// Times `upload`, which copies `count` runs of `width` words, each with a gap, to a dense array.
fn uploads(
    queue: &Queue,
    (width, count): (usize, usize),
    runs: usize,
    upload: impl Fn(View<'_, u64>, ViewMut<'_, u64>) -> wharf::Result<()>,
) -> Verdict<Vec<Duration>> {
    let mut host = Vec::from_iter(0..((width + 1) * count) as u64);
    let mut device = queue.zeros::<u64>(width * count)?;
    let run = |_| {
        let start = Instant::now();
        upload(
            View::matrix(&host, width, count, width + 1)?,
            device.matrix_mut(width, count, width)?,
        )?;
        Ok(start.elapsed())
    };
    let times = (0..runs).map(run).collect::<Verdict<_>>()?;

    host.chunks_mut(width + 1).for_each(|run| run[..width].fill(u64::MAX));
    queue.copy(&device, ViewMut::matrix(&mut host, width, count, width + 1)?)?;
    ensure!(host.iter().zip(0..).all(|(&word, index)| word == index), "other words came back");
    Ok(times)
}

fn payload(queue: &Queue, mebibytes: usize, runs: usize) -> Verdict<Vec<Duration>> {
    let columns = mebibytes * MIB / size_of::<[u64; COLUMN]>();
    uploads(queue, (COLUMN, columns), runs, |src, dst| queue.copy(src, dst))
}

fn pointers(queue: &Queue, members: usize, runs: usize) -> Verdict<Vec<Duration>> {
    uploads(queue, (MEMBER, members), runs, |src, mut dst| {
        let (src, dst) = (src.as_ptr(), dst.as_mut_ptr());
        let first = Request::vector(MEMBER as i64, 8, src.cast(), 1, dst.cast(), 1)?;
        // Swapping each pair of neighbours keeps the batch from being a strided array.
        let starts = |first: *const u64, pitch| {
            (0..members)
                .map(move |member| first.wrapping_add((member ^ 1) * pitch).expose_provenance())
        };
        let first = first.expect("a member has words");
        let batch = RawBatch::pointers(&first, starts(src, MEMBER + 1), starts(dst, MEMBER))?;
        // SAFETY: the members are the columns of the two views, of which there is an even number.
        unsafe { queue.transfer(Direction::Set, &batch, Mode::Blocking) }
    })
}

/// Calls `visit` on each column of `src` and the matching column of the destination.
fn for_columns<'a>(
    (src, mut rest): (View<'a, u64>, ViewMut<'a, u64>),
    mut visit: impl FnMut(View<'a, u64>, ViewMut<'a, u64>) -> wharf::Result<()>,
) -> wharf::Result<()> {
    for index in 0..src.shape()[1] {
        let column;
        (column, rest) = rest.split_at(1, 1)?;
        visit(src.block(&[0, index], column.shape())?, column)?;
    }
    Ok(())
}

fn list(queue: &Queue, members: usize, runs: usize) -> Verdict<Vec<Duration>> {
    uploads(queue, (MEMBER, members), runs, |src, mut dst| {
        let mut batch = Batch::new();
        for_columns((src, dst.reborrow()), |src, dst| batch.push(src, dst).map(drop))?;
        queue.set_batch(&mut batch)
    })
}

/// Makes the queues, gives each an async transfer, waits for them all and destroys them.
fn queues(queue: &Queue, count: usize, runs: usize) -> Verdict<Vec<Duration>> {
    // The download that checks the result uses the same small ring size as the timed transfers.
    let small = wharf::QueueOptions::default().with_staging_bytes(size_of::<[u64; SHARE]>());
    let (device, queue) = (queue.device(), queue.device().queue_with(&small)?);
    uploads(&queue, (SHARE, count), runs, |src, mut dst| {
        let (mut queues, sides) = (Vec::new(), (src, dst.reborrow()));
        wharf::scope(|scope| {
            for_columns(sides, |src, dst| {
                queues.push(device.queue_with(&small)?);
                scope.copy(&queues[queues.len() - 1], src, dst).map(drop)
            })
        })
    })
}
