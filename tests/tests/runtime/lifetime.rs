//! What is destroyed, when, and what never is.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::thread;

use wharf::{Lent, Queue, QueueFlags, QueueOptions, Result, Wharf, raw};
use wharf_core::platform::StreamOptions;
use wharf_tests::{Fault, Object, Standin};

use crate::{STAGED, config, linger, on, with, words};

const DEINITIALIZED: u32 = 4;

/// The system's allocator, with a count of the blocks that are live.
struct Counting;

static BLOCKS: AtomicIsize = AtomicIsize::new(0);

/// Leaves out the main thread, where the harness may still be noting that the test has started.
fn count(blocks: isize) {
    thread_local! {
        // SAFETY: neither call has preconditions.
        static IS_MAIN: bool = unsafe { libc::gettid() == libc::getpid() };
    }
    if !IS_MAIN.with(|&is_main| is_main) {
        BLOCKS.fetch_add(blocks, Relaxed);
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        count(-1);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(start, layout) }
    }
}

#[test]
fn a_thousand_queues_leave_the_driver_and_the_heap_as_the_first_did() {
    with(Standin::cuda(), &config().with_threads(0), |_, other, controls| {
        let round = || {
            let flags = QueueFlags::OUT_OF_ORDER | QueueFlags::PROFILING;
            let queue = other.device().queue_with(&QueueOptions::default().with_flags(flags))?;
            let retained = queue.clone();
            queue.raw_blas_handle()?;
            queue.workspace(64)?;
            queue.copy_owned(words(16), retained.zeros(16)?).wait()?;
            Result::<_>::Ok(())
        };
        round()?;
        let after_first = (controls.leaks(), BLOCKS.load(Relaxed));
        assert!(after_first.1 > 0);
        (1..1000).try_for_each(|_| round())?;
        assert_eq!(controls.leaks(), after_first.0);
        assert_eq!(BLOCKS.load(Relaxed), after_first.1);
        Ok(())
    });
}

#[test]
fn small_transfers_do_not_pile_up_behind_one_that_a_parked_worker_remembers() {
    on(Standin::cuda(), |_, queue, controls| {
        let (host, mut device) = (words(STAGED / 8), queue.zeros::<u32>(STAGED / 8)?);
        // SAFETY: both buffers outlive the waits below.
        let mut upload =
            |len| unsafe { queue.copy_async(&host[..len], device.view_mut().range(0, ..len)?) };
        // It fits the ring, so the workers pack it all and park before the stream has passed it.
        controls.holding(|| upload(host.len()).inspect(|()| linger()))?;
        queue.wait()?;
        let before = BLOCKS.load(Relaxed);
        (0..200).try_for_each(|_| upload(4).and_then(|()| queue.wait()))?;
        assert!(BLOCKS.load(Relaxed) < before + 10);
        Ok(())
    });
}

// The stand-in aborts on any use of a destroyed stream.
#[test]
fn a_lent_stream_is_not_touched_once_its_work_is_done() {
    on(Standin::cuda(), |wharf, other, _| {
        let platform = raw::platform(wharf)?;
        let stream = platform.create_stream(0, &StreamOptions::default())?;
        // SAFETY: once the stream is destroyed, the queue is only dropped.
        let queue = unsafe { other.device().queue_from_raw(Lent::stream(stream.handle.0)) }?;
        queue.raw_blas_handle()?;
        queue.workspace(64)?;
        let pending = queue.copy_owned(words(STAGED), queue.zeros(STAGED)?);
        // SAFETY: the stream is this test's, and its work is done when it is destroyed.
        unsafe { platform.wait_stream(stream).and_then(|()| platform.destroy_stream(stream)) }?;
        let (host, device) = pending.wait()?;
        assert!(other.download(&device)? == host);
        drop(device);
        queue.close()
    });
}

#[test]
fn a_queue_can_go_back_to_its_own_stream() {
    on(Standin::cuda(), |_, queue, controls| {
        let own = queue.raw_stream()?;
        for stream in [std::ptr::null_mut(), own] {
            // SAFETY: the null stream is always live, and the queue's own is while the queue is.
            unsafe { queue.set_raw_stream(stream) }?;
            assert_eq!(queue.download(&queue.upload(&words(3))?)?, words(3));
            assert_eq!(controls.live(Object::Stream), 1);
        }
        Ok(())
    });
}

#[test]
fn a_queue_that_goes_after_the_driver_has_shut_down_is_silent() {
    thread_local!(static QUEUE: RefCell<Option<Queue>> = const { RefCell::new(None) });
    let ended = Standin::cuda().output(|controls| {
        let last_thread = || {
            let queue = Wharf::with_config(&config())?.device(0)?.queue()?;
            queue.raw_blas_handle()?;
            queue.copy_owned(words(STAGED), queue.zeros(STAGED)?).wait()?;
            queue.wait()?;
            QUEUE.set(Some(queue));
            controls.fail(Fault::always("cu*", DEINITIALIZED));
            Ok(())
        };
        thread::scope(|threads| threads.spawn(last_thread).join().expect("it does not panic"))
    });
    assert!(ended.iter().all(|end| end.status.success() && end.stderr.is_empty()), "{ended:?}");
}

#[test]
fn exiting_with_a_transfer_in_flight_neither_crashes_nor_hangs() {
    let ended = Standin::cuda().output(|_| {
        let queue = Wharf::with_config(&config())?.device(0)?.queue()?;
        let _pending = queue.copy_owned(words(STAGED), queue.zeros(STAGED)?);
        std::process::exit(0)
    });
    assert!(ended.iter().all(|end| end.status.success() && end.stderr.is_empty()), "{ended:?}");
}
