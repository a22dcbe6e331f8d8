//! Devices that stop at an awkward time. The fault sweep has the calls that fail half-way.

use std::thread;

use wharf::{Error, Queue, QueueFlags, QueueOptions, Result, Status, View, Wharf};
use wharf_tests::{Fault, Setting, Standin};

use crate::{STAGED, UNKNOWN_ERROR, assert_fails, config, linger, on, sync_methods, with, words};

#[test]
fn a_code_that_is_newer_than_the_bindings_is_given_as_a_number() {
    on(Standin::cuda(), |_, queue, controls| {
        controls.fail(Fault::once("cuMemAlloc_v2", 9999));
        assert_fails(queue.zeros::<u8>(1), Status::DriverError, "9999");
        Ok(())
    });
}

#[test]
fn every_wait_fails_once_the_device_has_stopped_under_transfers_in_flight() {
    for config in sync_methods() {
        with(Standin::cuda(), &config, |_, queue, controls| {
            let device = queue.device();
            let (other, event, source) = (device.queue()?, device.event()?, words(STAGED));
            let (mut first, second) = (queue.zeros::<u32>(STAGED)?, queue.zeros::<u32>(STAGED)?);
            let mut owned = None;
            let scoped = wharf::scope(|scope| {
                controls.holding(|| {
                    scope.copy(queue, &source, &mut first)?;
                    queue.record(&event)?;
                    other.wait_for(&event)?;
                    owned = Some(other.copy_owned(second, vec![0; STAGED]));
                    controls.fail_device(0);
                    Ok(())
                })
            });
            let failed =
                owned.expect("it was enqueued").wait().expect_err("the device has stopped");
            let error = failed.error().clone();
            assert!(failed.into_buffers().1 == vec![0; STAGED]);
            for result in
                [scoped, Err(error), event.wait(), queue.wait(), other.wait(), device.wait()]
            {
                assert_fails(result, Status::DriverError, "ILLEGAL_ADDRESS");
            }
            assert_fails(queue.poll(), Status::DriverError, "ILLEGAL_ADDRESS");
            assert_fails(queue.copy(&source, &mut first), Status::DriverError, "ILLEGAL_ADDRESS");
            Ok(())
        });
    }
}

#[test]
fn threads_in_the_middle_of_transfers_all_hear_that_the_device_has_stopped() {
    for config in sync_methods() {
        with(Standin::cuda(), &config, |_, queue, controls| {
            let buffers = (0..4).map(|_| queue.zeros::<u32>(STAGED)).collect::<Result<Vec<_>>>()?;
            let copies = controls.calls("cuMemcpy*");
            thread::scope(|threads| {
                for (index, device) in buffers.iter().enumerate() {
                    threads.spawn(move || {
                        let download = || match (index % 2, &mut vec![0; STAGED]) {
                            (0, host) => queue.copy(device, host),
                            (_, host) => {
                                wharf::scope(|scope| scope.copy(queue, device, host).map(drop))
                            }
                        };
                        let ended = (0..).try_for_each(|_| download());
                        assert_fails(ended, Status::DriverError, "ILLEGAL_ADDRESS");
                    });
                }
                crate::until(|| controls.calls("cuMemcpy*") > copies + 100);
                controls.fail_device(0);
            });
            Ok(())
        });
    }
}

#[test]
fn every_wait_reports_the_failure_of_another_device_that_did_its_transfer() {
    let standin = Standin::cuda().set(Setting::Devices(2)).set(Setting::Peers(false));
    with(standin, &config(), |wharf, queue, controls| {
        let (far, mut host) = (wharf.device(1)?.queue()?.zeros::<u32>(STAGED)?, vec![1; STAGED]);
        let event = queue.device().event()?;
        let scoped = wharf::scope(|scope| {
            controls.holding(|| {
                scope.copy(queue, View::from(&far), &mut host)?;
                queue.record(&event)?;
                controls.fail_device(1);
                Ok::<(), Error>(())
            })
        });
        let polls = [event.poll(), queue.poll()].map(|polled| polled.map(drop));
        for result in
            [scoped, event.wait(), queue.device().wait(), queue.wait()].into_iter().chain(polls)
        {
            assert_fails(result, Status::DriverError, "ILLEGAL_ADDRESS");
        }
        Ok(())
    });
}

#[test]
fn a_download_whose_device_stops_gets_no_bytes_of_an_earlier_transfer() {
    on(Standin::cuda(), |_, queue, controls| {
        // An idle stream of this kind starts a transfer during its call.
        let options = QueueOptions::default().with_flags(QueueFlags::NON_BLOCKING);
        let (queue, source) = (queue.device().queue_with(&options)?, queue.zeros::<u32>(STAGED)?);
        queue.copy_owned(words(STAGED), queue.zeros(STAGED)?).wait()?;
        let (mut first, mut second) = (vec![0; STAGED], vec![0; STAGED]);
        let scoped = wharf::scope(|scope| {
            controls.holding(|| {
                scope.copy(&queue, &source, &mut first)?;
                scope.copy(&queue, &source, &mut second)?;
                controls.fail_device(0);
                Ok::<(), Error>(())
            })?;
            linger();
            Ok(())
        });
        assert_fails(scoped, Status::DriverError, "ILLEGAL_ADDRESS");
        assert!(first.iter().chain(&second).all(|&word| word == 0));
        Ok(())
    });
}

// Any call may be the one to give a stopped device's error, and the caller then frees its arrays.
#[test]
fn a_wait_or_poll_that_fails_at_its_first_call_still_takes_the_workers_off() {
    let ends: [fn(&Queue) -> Result<()>; 2] = [Queue::wait, |queue| queue.poll().map(drop)];
    on(Standin::cuda().set(Setting::Devices(2)), |wharf, _, controls| {
        for (device, end) in wharf.devices().zip(ends) {
            let flags = QueueFlags::NON_BLOCKING | QueueFlags::OUT_OF_ORDER;
            let queue = device.queue_with(&QueueOptions::default().with_flags(flags))?;
            let (host, mut buffer) = (words(STAGED), queue.zeros::<u32>(STAGED)?);
            device.warm_up()?;
            // SAFETY: both outlive the wait.
            unsafe { queue.copy_async(&host, &mut buffer) }.and(queue.wait())?;
            controls.holding(|| {
                // SAFETY: both outlive the queue's failure, below.
                unsafe { queue.copy_async(&host, &mut buffer) }
                    .map(|()| controls.fail_device(device.index()))
            })?;
            // Another runtime waits until the device has stopped, which tells this one nothing.
            let stopped = Wharf::private(&config())?.device(device.index())?.wait();
            assert_fails(stopped, Status::DriverError, "ILLEGAL_ADDRESS");
            controls.fail(Fault::once("cuStreamIsCapturing", UNKNOWN_ERROR));
            assert_fails(end(&queue), Status::DriverError, "999");
            // A transfer gives its ring back only once the workers have let go.
            let pinnings = controls.calls("cuMemHostAlloc");
            device.warm_up()?;
            assert_eq!(controls.calls("cuMemHostAlloc"), pinnings);
        }
        Ok(())
    });
}

#[test]
fn a_token_reports_the_failure_of_a_device_that_an_earlier_holder_was_on() {
    on(Standin::cuda().set(Setting::Devices(2)), |wharf, queue, controls| {
        let (far, other) = (wharf.device(1)?.queue()?, queue.device().queue()?);
        let (source, mut host) = (far.upload(&words(STAGED))?, vec![0; STAGED]);
        let (mut first, mut second) = (queue.zeros::<u32>(STAGED)?, queue.zeros::<u32>(STAGED)?);
        let scoped = wharf::scope(|scope| {
            let host = controls.holding(|| {
                let (_, host) = scope.copy(&far, &source, &mut host)?;
                let (host, _) = scope.copy(queue, host, &mut first)?;
                let (host, _) = scope.copy(&other, host, &mut second)?;
                controls.fail_device(1);
                Ok::<_, Error>(host)
            })?;
            assert_fails(host.wait(), Status::DriverError, "ILLEGAL_ADDRESS");
            Ok(())
        });
        assert_fails(scoped, Status::DriverError, "ILLEGAL_ADDRESS");
        Ok(())
    });
}

#[test]
fn a_wait_on_a_stopped_device_outlasts_the_transfer_that_another_does_for_it() {
    let standin = Standin::cuda().set(Setting::Devices(2)).set(Setting::Peers(false));
    with(standin, &config(), |wharf, queue, controls| {
        let (far, mut host) = (wharf.device(1)?.queue()?.upload(&words(STAGED))?, vec![0; STAGED]);
        let scoped = wharf::scope(|scope| {
            scope.copy(queue, View::from(&far), &mut host)?;
            controls.fail_device(0);
            Ok(())
        });
        assert_fails(scoped, Status::DriverError, "ILLEGAL_ADDRESS");
        host.fill(0);
        linger();
        assert!(host.iter().all(|&word| word == 0), "it wrote after the wait");
        Ok(())
    });
}
