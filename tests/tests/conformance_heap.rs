//! What transfers through the CUDA shim take from the heap. The stand-in driver is C, so only
//! Wharf's own allocations are counted, and each test has a process to itself.

use std::alloc::{self, GlobalAlloc, System};
use std::convert::identity;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use wharf::matrix::{Band, Conversion, DeviceGrid, Distribution, Uplo};
use wharf::{Backend, Batch, Config, Queue, View, ViewMut, Wharf};
use wharf_check::Options;
use wharf_check::kit::{Context, KIB, Kind, Layout, MIB, MODES, Mode, Op, Side, Trial, Verdict};
use wharf_core::Request;
use wharf_core::plan::{StreamingTuning, Tuning};
use wharf_tests::Standin;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
/// The bytes in use, and those of every large block that was ever freed.
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A block of this size or more counts as if it were never freed. The last worker to see a task frees
/// it, perhaps during a later transfer, so a true peak would vary by whole tasks from run to run.
/// Smaller blocks count only until they are freed, since each reading of the system's load takes a few.
const LARGE_BYTES: usize = KIB;
/// How much two peaks may differ through the small blocks that other threads hold for a moment.
const NOISE_BYTES: usize = KIB;

/// Thresholds under which a plan does not depend on the scheduler. Each task takes about 4 KiB. With
/// the usual thresholds a transfer has one task fewer if its workers are asleep, and one more if its
/// streaming kernel is late, so two peaks would differ by chance.
const STEADY: Tuning = {
    let usual = Tuning::DISCRETE;
    Tuning {
        small_bytes: 0,
        wake_bytes: 0,
        woken_thread_bytes: usual.thread_bytes,
        vendor_cold_bytes: 0,
        vendor_cold_upload_bytes: usual.vendor_upload_bytes,
        streaming: StreamingTuning {
            least_cold_bytes: usual.streaming.least_bytes,
            start_timeout: Duration::MAX,
            least_polls: 50_000_000,
            ..usual.streaming
        },
        ..usual
    }
};

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        PEAK_BYTES.fetch_max(LIVE_BYTES.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: alloc::Layout) {
        if layout.size() < LARGE_BYTES {
            LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        }
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static HEAP: Counting = Counting;

/// Gives `body` a context, and a queue of a runtime that has neither trace nor spy, since those
/// allocate.
fn on_standin(
    change: impl FnOnce(Config) -> Config,
    body: impl FnOnce(&Context, &Queue) -> Verdict,
) {
    Standin::cuda().run(|_| {
        let context = Context::new(&Options { backend: Backend::Cuda, seed: 1 }, "heap");
        let wharf = Wharf::private(&change(context.config()).with_log(wharf::LogLevel::Warn))?;
        assert_eq!(body(&context, &wharf.device(0)?.queue()?), Ok(()));
        Ok(())
    });
}

/// Runs `body` with steady plans, once with the streaming route and once without it.
fn with_steady_plans(body: impl Fn(&Context, &Queue) -> Verdict) {
    on_standin(|config| config.tuning(STEADY), &body);
    on_standin(|config| config.tuning(STEADY).without_streaming(), &body);
}

/// Makes a trial's transfer, and waits for it.
///
/// # Safety
///
/// The request's elements are valid, and nothing else uses them.
unsafe fn complete(queue: &Queue, trial: &Trial, request: &Request) -> wharf::Result<()> {
    // SAFETY: the caller vouches for the elements, and the wait ends their use.
    unsafe { trial.op.call(queue, request, trial.mode) }?;
    if trial.mode == Mode::Blocking { Ok(()) } else { queue.wait() }
}

/// The number of allocations of the second of two calls.
fn allocations(mut transfer: impl FnMut() -> wharf::Result<()>) -> Verdict<usize> {
    transfer()?;
    let before = ALLOCATIONS.load(Relaxed);
    transfer()?;
    Ok(ALLOCATIONS.load(Relaxed) - before)
}

/// The most bytes that a warm call has at once. It is the least of three calls, since the first one
/// warms up, and a worker allocates 4 KiB once in its life, to count the machine's processors.
fn peak(mut transfer: impl FnMut() -> wharf::Result<()>) -> Verdict<usize> {
    (0..3).try_fold(usize::MAX, |least, _| {
        let before = LIVE_BYTES.load(Relaxed);
        PEAK_BYTES.store(before, Relaxed);
        transfer()?;
        Ok(least.min(PEAK_BYTES.load(Relaxed) - before))
    })
}

#[test]
fn a_warm_small_blocking_transfer_allocates_nothing_on_any_route() {
    on_standin(identity, |context, queue| {
        let (fixture, mut taken) = (context.fixture()?, Vec::new());
        let kinds = [Kind::Pageable, Kind::Pinned, Kind::DEVICE];
        for (src, dst) in kinds.into_iter().flat_map(|src| kinds.map(|dst| (src, dst))) {
            let (src, dst) = (fixture.arena(src, 32 * KIB)?, fixture.arena(dst, 32 * KIB)?);
            for axis in [(1, 1, 1), (600, 1, 1), (5, 2, -3), (600, 2, 1), (600, 1, 3), (600, 2, 3)]
            {
                for op in [Op::Set, Op::Get, Op::Copy] {
                    if !op.suits(src.kind(), dst.kind()) {
                        continue;
                    }
                    let trial = Trial::new(op, Mode::Blocking, Layout::new(8, &[axis]));
                    let routes = fixture.verify(&trial, &src, &dst)?;
                    let request = trial.request(&src, &dst)?;
                    // SAFETY: the arenas hold the elements.
                    let count = allocations(|| unsafe { complete(queue, &trial, &request) })?;
                    assert_eq!(count, 0, "{trial}, {src:?} to {dst:?}, {routes:?}");
                    taken.extend(routes);
                }
            }
        }
        for route in ["vendor", "kernel", "carried", "small", "host"] {
            assert!(taken.iter().any(|taken| taken.starts_with(route)), "nothing took {route}");
        }
        Ok(())
    });
}

#[test]
fn a_large_strided_transfer_takes_no_more_heap_as_its_payload_grows() {
    with_steady_plans(|context, queue| {
        let fixture = context.fixture()?;
        let layout = |payload_bytes| Layout::new(8, &[(payload_bytes / 8, 2, 1)]);
        let sizes = [4 * MIB, 256 * MIB];
        let largest = Trial::new(Op::Set, Mode::Blocking, layout(sizes[1]));
        let host = fixture.arena(Kind::Pageable, largest.room(Side::Src))?;
        let device = fixture.arena(Kind::DEVICE, largest.room(Side::Dst))?;
        for mode in MODES {
            let up = |bytes| Trial::new(Op::Set, mode, layout(bytes));
            let down = |bytes| Trial::new(Op::Get, mode, layout(bytes).reversed());
            for ([small, large], src, dst) in
                [(sizes.map(up), &host, &device), (sizes.map(down), &device, &host)]
            {
                let peak_of = |trial: &Trial| {
                    let request = trial.request(src, dst)?;
                    // SAFETY: the arenas hold the elements of the largest trial.
                    peak(|| unsafe { complete(queue, trial, &request) })
                };
                let (before, after) = (peak_of(&small)?, peak_of(&large)?);
                assert!(after <= before + NOISE_BYTES, "{large}: {before} bytes grew to {after}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_prepared_list_runs_with_no_allocation() {
    on_standin(identity, |_, queue| {
        let (grid, mut host) = (queue.upload(&[1u64; 64 * 64])?, [[0; 64]; 2]);
        let (grid, mut device) = (grid.matrix(64, 64, 64)?, [queue.zeros(64)?, queue.zeros(64)?]);
        let (mut within, mut down) = (Batch::new(), Batch::new());
        for (axis, (device, host)) in device.iter_mut().zip(&mut host).enumerate() {
            within.push(grid.pick(axis, 5)?, device)?;
            down.push(grid.pick(axis, 5)?, host)?;
        }
        for batch in [&mut within, &mut down] {
            batch.prepare(queue)?;
            assert_eq!(allocations(|| queue.copy_batch(batch))?, 0);
        }
        let enqueued = allocations(|| {
            // SAFETY: the wait ends the use of the members.
            unsafe { queue.copy_batch_async(&mut within) }.and_then(|()| queue.wait())
        });
        assert_eq!(enqueued?, 0);
        Ok(())
    });
}

#[test]
fn a_batch_takes_no_more_heap_as_its_members_grow() {
    with_steady_plans(|_, queue| {
        let (host, mut device) = (vec![1u8; 64 * MIB], queue.zeros::<u8>(64 * MIB)?);
        let mut peak_of = |bytes: usize| {
            peak(|| {
                let (src, dst) =
                    (View::matrix(&host, bytes, 4, bytes)?, device.matrix_mut(bytes, 4, bytes)?);
                queue.set_batch(&mut Batch::gather(src, 1, &[3, 1, 2, 0], dst)?)?;
                let (mut list, (first, rest)) =
                    (Batch::new(), device.view_mut().split_at(0, bytes)?);
                list.push(&host[..bytes], first)?;
                list.push(&host[..8], rest.range(0, ..8)?)?;
                queue.set_batch(&mut list)
            })
        };
        let (small, large) = (peak_of(MIB)?, peak_of(16 * MIB)?);
        // The larger list's directory takes 4 KiB more, which is within its documented 16 KiB.
        assert!(large <= small + 4 * KIB + NOISE_BYTES, "{small} bytes grew to {large}");
        Ok(())
    });
}

#[test]
fn conversions_and_distributions_take_no_more_heap_as_the_matrix_grows() {
    with_steady_plans(|_, queue| {
        let queues = std::slice::from_ref(queue);
        let grid = DeviceGrid::new(Distribution::by_columns(3, 1)?, queues)?;
        let peaks = |n: usize| -> Verdict<Vec<(String, usize)>> {
            let (mut host, mut device) = (vec![1u32; n * n], queue.zeros::<u32>(n * n)?);
            let (a, band) = (View::matrix(&host, n, n, n)?, Band { kl: n / 4, ku: n / 4 });
            let packed = peak(|| {
                let packed = ViewMut::vector(&mut device, n * (n + 1) / 2, 1)?;
                queue.set_as(Conversion::ToPacked(Uplo::Upper), a, packed)
            })?;
            let mut peaks = vec![("ToPacked".to_owned(), packed)];
            for conversion in [
                Conversion::Triangle(Uplo::Lower),
                Conversion::ToBanded(band),
                Conversion::Transpose,
            ] {
                let convert = || queue.set_as(conversion, a, device.matrix_mut(n, n, n)?);
                peaks.push((format!("{conversion:?}"), peak(convert)?));
            }
            let distribute = || grid.set(a, [device.matrix_mut(n, n, n)?]);
            peaks.push(("the distribution".to_owned(), peak(distribute)?));
            let in_place = || queue.transpose_in_place(ViewMut::matrix(&mut host, n, n, n)?);
            peaks.push(("the transposition in place".to_owned(), peak(in_place)?));
            Ok(peaks)
        };
        for ((what, small), (_, large)) in peaks(500)?.into_iter().zip(peaks(2000)?) {
            assert!(large <= small + NOISE_BYTES, "{what}: {small} bytes grew to {large}");
        }
        Ok(())
    });
}
