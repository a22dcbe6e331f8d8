//! What transfers through the CUDA shim take from the heap. The stand-in driver is C, so only
//! Wharf's own allocations are counted, and each test has a process to itself.

use std::alloc::{self, GlobalAlloc, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use wharf::matrix::{Band, Conversion, DeviceGrid, Distribution, Uplo};
use wharf::{Backend, Batch, Queue, View, ViewMut, Wharf};
use wharf_check::Options;
use wharf_check::kit::{Context, KIB, Kind, Layout, MIB, MODES, Mode, Op, Side, Trial, Verdict};
use wharf_core::Request;
use wharf_tests::Standin;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
/// The bytes in use, and those of every large block that was ever freed.
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A block of this size or more counts as if it were never freed. The last worker to see a task frees
/// it, perhaps during a later transfer, so a true peak would vary by whole tasks from run to run.
/// Smaller blocks count only until they are freed, since each reading of the system's load takes a few.
const LARGE_BYTES: usize = KIB;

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
fn on_standin(body: impl FnOnce(&Context, &Queue) -> Verdict) {
    Standin::cuda().run(|_| {
        let context = Context::new(&Options { backend: Backend::Cuda, seed: 1 }, "heap");
        let wharf = Wharf::private(&context.config().with_log(wharf::LogLevel::Warn))?;
        assert_eq!(body(&context, &wharf.device(0)?.queue()?), Ok(()));
        Ok(())
    });
}

/// The number of allocations of a warm transfer, and the most bytes that it had at once.
///
/// # Safety
///
/// The request's elements are valid, and nothing else uses them.
unsafe fn cost(queue: &Queue, trial: &Trial, request: &Request) -> Verdict<(usize, usize)> {
    measured(|| {
        // SAFETY: the caller vouches for the elements, and the wait ends their use.
        unsafe { trial.op.call(queue, request, trial.mode) }?;
        if trial.mode == Mode::Blocking { Ok(()) } else { queue.wait() }
    })
}

/// The same for the second of two calls.
fn measured(mut transfer: impl FnMut() -> wharf::Result<()>) -> Verdict<(usize, usize)> {
    transfer()?;
    let (allocations, live_bytes) = (ALLOCATIONS.load(Relaxed), LIVE_BYTES.load(Relaxed));
    PEAK_BYTES.store(live_bytes, Relaxed);
    transfer()?;
    Ok((ALLOCATIONS.load(Relaxed) - allocations, PEAK_BYTES.load(Relaxed) - live_bytes))
}

#[test]
fn a_warm_small_blocking_transfer_allocates_nothing_on_any_route() {
    on_standin(|context, queue| {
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
                    // SAFETY: the arenas hold the elements.
                    let cost = unsafe { cost(queue, &trial, &trial.request(&src, &dst)?) }?;
                    assert_eq!(cost, (0, 0), "{trial}, {src:?} to {dst:?}, {routes:?}");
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
    on_standin(|context, queue| {
        let fixture = context.fixture()?;
        let layout = |payload_bytes| Layout::new(8, &[(payload_bytes / 8, 2, 1)]);
        let largest = Trial::new(Op::Set, Mode::Blocking, layout(256 * MIB));
        let host = fixture.arena(Kind::Pageable, largest.room(Side::Src))?;
        let device = fixture.arena(Kind::DEVICE, largest.room(Side::Dst))?;
        for mode in MODES {
            let peaks = |payload_bytes| -> Verdict<usize> {
                let set = Trial::new(Op::Set, mode, layout(payload_bytes));
                let get = Trial::new(Op::Get, mode, set.layout.reversed());
                // SAFETY: the arenas hold the elements of the largest trial.
                let (up, down) = unsafe {
                    (
                        cost(queue, &set, &set.request(&host, &device)?)?,
                        cost(queue, &get, &get.request(&device, &host)?)?,
                    )
                };
                Ok(up.1.max(down.1))
            };
            let (small, large) = (peaks(4 * MIB)?, peaks(256 * MIB)?);
            assert!(large <= small + 4 * KIB, "{mode:?}: {small} bytes grew to {large}");
        }
        Ok(())
    });
}

#[test]
fn a_prepared_list_runs_with_no_allocation() {
    on_standin(|_, queue| {
        let (grid, mut host) = (queue.upload(&[1u64; 64 * 64])?, [[0; 64]; 2]);
        let (grid, mut device) = (grid.matrix(64, 64, 64)?, [queue.zeros(64)?, queue.zeros(64)?]);
        let (mut within, mut down) = (Batch::new(), Batch::new());
        for (axis, (device, host)) in device.iter_mut().zip(&mut host).enumerate() {
            within.push(grid.pick(axis, 5)?, device)?;
            down.push(grid.pick(axis, 5)?, host)?;
        }
        for batch in [&mut within, &mut down] {
            batch.prepare(queue)?;
            assert_eq!(measured(|| queue.copy_batch(batch))?, (0, 0));
        }
        // SAFETY: the wait ends the use of the members.
        let enqueued =
            measured(|| unsafe { queue.copy_batch_async(&mut within) }.and_then(|()| queue.wait()));
        assert_eq!(enqueued?, (0, 0));
        Ok(())
    });
}

#[test]
fn a_batch_takes_no_more_heap_as_its_members_grow() {
    on_standin(|_, queue| {
        let (host, mut device) = (vec![1u8; 64 * MIB], queue.zeros::<u8>(64 * MIB)?);
        let mut peak = |bytes: usize| {
            let (_, peak) = measured(|| {
                let (src, dst) =
                    (View::matrix(&host, bytes, 4, bytes)?, device.matrix_mut(bytes, 4, bytes)?);
                queue.set_batch(&mut Batch::gather(src, 1, &[3, 1, 2, 0], dst)?)?;
                let (mut list, (first, rest)) =
                    (Batch::new(), device.view_mut().split_at(0, bytes)?);
                list.push(&host[..bytes], first)?;
                list.push(&host[..8], rest.range(0, ..8)?)?;
                queue.set_batch(&mut list)
            })?;
            Verdict::Ok(peak)
        };
        let (small, large) = (peak(MIB)?, peak(16 * MIB)?);
        // The larger list's directory takes 4 KiB more, which is within its documented 16 KiB.
        assert!(large <= small + 8 * KIB, "{small} bytes grew to {large}");
        Ok(())
    });
}

#[test]
fn conversions_and_distributions_take_no_more_heap_as_the_matrix_grows() {
    on_standin(|_, queue| {
        let queues = std::slice::from_ref(queue);
        let grid = DeviceGrid::new(Distribution::by_columns(3, 1)?, queues)?;
        let peak = |n: usize| -> Verdict<usize> {
            let (mut host, mut device) = (vec![1u32; n * n], queue.zeros::<u32>(n * n)?);
            let (a, band) = (View::matrix(&host, n, n, n)?, Band { kl: n / 4, ku: n / 4 });
            let mut costs = vec![measured(|| {
                let packed = ViewMut::vector(&mut device, n * (n + 1) / 2, 1)?;
                queue.set_as(Conversion::ToPacked(Uplo::Upper), a, packed)
            })?];
            for conversion in [
                Conversion::Triangle(Uplo::Lower),
                Conversion::ToBanded(band),
                Conversion::Transpose,
            ] {
                costs.push(measured(|| queue.set_as(conversion, a, device.matrix_mut(n, n, n)?))?);
            }
            costs.push(measured(|| grid.set(a, [device.matrix_mut(n, n, n)?]))?);
            let in_place = || queue.transpose_in_place(ViewMut::matrix(&mut host, n, n, n)?);
            costs.push(measured(in_place)?);
            Ok(costs.into_iter().fold(0, |most, (_, peak)| most.max(peak)))
        };
        let (small, large) = (peak(500)?, peak(2000)?);
        assert!(large <= small + 4 * KIB, "{small} bytes grew to {large}");
        Ok(())
    });
}
