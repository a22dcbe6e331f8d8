//! Block-cyclic calls, which are several transfers and must still act as one.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use wharf::matrix::{DeviceGrid, Distribution};
use wharf::{LogLevel, Status, View, ViewMut};
use wharf_tests::Standin;

use crate::{STAGED, assert_fails, config, linger, on, stream_of, with, words};

#[test]
fn a_share_that_lacks_its_short_last_block_leaves_its_allocation() {
    on(Standin::cuda(), |_, queue, _| {
        let grid = DeviceGrid::new(Distribution::by_columns(2, 1)?, std::slice::from_ref(queue))?;
        let (whole, mut short) = (words(3 * 64), queue.zeros::<u32>(2 * 64)?);
        // SAFETY: the call is refused, so nothing touches the column that is not there.
        let share = unsafe { ViewMut::from_raw_parts(short.as_mut_ptr(), &[64, 3], &[4, 256]) }?;
        let refused = grid.set(View::matrix(&whole, 64, 3, 64)?, [share]);
        assert_fails(refused, Status::InvalidSize, "allocation");
        assert_eq!(queue.download(&short)?, [0; 2 * 64]);
        Ok(())
    });
}

#[test]
fn a_capture_on_the_last_queue_refuses_the_first_share_too() {
    on(Standin::cuda(), |_, queue, controls| {
        let queues = [queue.clone(), queue.device().queue()?];
        let grid = DeviceGrid::new(Distribution::by_columns(1, 2)?, &queues)?;
        let (whole, mut left, mut right) = (words(2), queue.zeros(1)?, queue.zeros(1)?);
        let (whole, stream) = (View::matrix(&whole, 1, 2, 1)?, stream_of(&queues[1])?);
        controls.begin_capture(stream);
        // SAFETY: everything outlives the download below, which follows the first queue's work.
        let refused = unsafe {
            grid.set_async(whole, [left.matrix_mut(1, 1, 1)?, right.matrix_mut(1, 1, 1)?])
        };
        assert_fails(refused, Status::NotSupported, "capturing");
        assert_eq!(controls.end_capture(stream), Some(0));
        assert_eq!(queue.download(&left)?, [0]);
        Ok(())
    });
}

#[test]
fn a_panic_of_the_log_sink_leaves_no_share_in_flight() {
    // This skips the panic hook, whose backtrace could take longer than the test lingers.
    let shares = AtomicUsize::new(0);
    let sink = move |_, line: &str| {
        if line.starts_with("get_async") && shares.fetch_add(1, SeqCst) == 1 {
            panic::resume_unwind(Box::new(()));
        }
    };
    let config = config().with_log(LogLevel::Trace).with_log_sink(sink);
    with(Standin::cuda(), &config, |_, queue, controls| {
        let queues = [queue.clone(), queue.device().queue()?];
        let grid = DeviceGrid::new(Distribution::by_columns(1, 2)?, &queues)?;
        let (share, mut whole) = (queue.upload(&words(STAGED))?, vec![0; 2 * STAGED]);
        let from = share.matrix(STAGED, 1, STAGED)?;
        let to = ViewMut::matrix(&mut whole, STAGED, 2, STAGED)?;
        thread::scope(|threads| {
            let (call, early) = controls.holding(|| {
                let get = AssertUnwindSafe(|| grid.get([from, from], to));
                let call = threads.spawn(|| panic::catch_unwind(get));
                linger();
                let early = call.is_finished();
                (call, early)
            });
            assert!(call.join().unwrap().is_err() && !early);
        });
        assert!(whole[..STAGED] == words(STAGED));
        Ok(())
    });
}
