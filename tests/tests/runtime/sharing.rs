//! What Wharf leaves to the application: its start, its memory, its cores and its callback thread.

use std::sync::mpsc;
use std::thread;

use wharf::{Queue, QueueFlags, QueueOptions, Result, View, ViewMut, Wait, Wharf};
use wharf_check::Options;
use wharf_check::kit::{Context, Detail, Fixture, KIB, MIB};
use wharf_core::platform::Heap;
use wharf_tests::{Fault, Object, Setting, Standin};

use crate::{OUT_OF_MEMORY, STAGED, UNKNOWN_ERROR, config, linger, on, until, with, words};

/// Uploads `len` words to every second word of a buffer, which takes a kernel if there is one.
fn spread(queue: &Queue, len: usize) -> Result<()> {
    let mut device = queue.upload(&vec![0u32; 2 * len])?;
    queue.set(&words(len), ViewMut::vector(&mut device, len, 2)?)?;
    assert!(queue.download(&device)?.into_iter().step_by(2).eq(words(len)));
    Ok(())
}

#[test]
fn transfers_use_the_copy_engines_while_the_kernels_compile() {
    on(Standin::old_cuda(), |_, queue, controls| {
        let (sent, mut device) =
            (queue.upload(&words(9999))?, queue.upload(&vec![0u32; 2 * 9999])?);
        wharf::scope(|scope| {
            // The compiler is held too.
            controls.holding(|| {
                scope.copy(queue, &sent, ViewMut::vector(&mut device, 9999, 2)?).map(drop)
            })
        })?;
        assert_eq!((controls.calls("cuLaunchKernel"), controls.live(Object::Module)), (0, 0));
        assert!(queue.download(&device)?.into_iter().step_by(2).eq(words(9999)));
        until(|| spread(queue, 9999).is_ok() && controls.calls("cuLaunchKernel") > 0);
        assert_eq!(controls.calls("cuLinkComplete"), 1);
        Ok(())
    });
}

#[test]
fn a_transfer_waits_for_the_kernels_if_the_copy_engines_would_take_longer() {
    on(Standin::old_cuda(), |_, queue, controls| {
        let (sent, mut device) =
            (queue.upload(&words(STAGED))?, queue.upload(&vec![0u32; STAGED])?);
        let copies = controls.calls("cuMemcpy*");
        queue.copy(View::from(&sent).reverse(0)?, &mut device)?;
        assert_eq!((controls.calls("cuMemcpy*"), controls.calls("cuLaunchKernel")), (copies, 1));
        Ok(())
    });
}

#[test]
fn a_thread_that_began_a_compilation_does_not_end_before_it() {
    on(Standin::old_cuda(), |_, queue, controls| {
        let (sent, mut device) =
            (queue.upload(&words(9999))?, queue.upload(&vec![0u32; 2 * 9999])?);
        let spread = ViewMut::vector(&mut device, 9999, 2)?;
        let (ended, has_ended) = mpsc::channel();
        thread::scope(|threads| {
            controls.holding(|| {
                // SAFETY: both buffers wait when they are dropped.
                let starter = threads.spawn(|| unsafe { queue.copy_async(&sent, spread) });
                threads.spawn(move || ended.send(starter.join()));
                until(|| {
                    controls.calls("cuLinkAddData*") == 1 && controls.calls("cuMemcpy2D*") == 1
                });
                linger();
                assert!(has_ended.try_recv().is_err());
            });
        });
        has_ended.recv().unwrap().unwrap()
    });
}

#[test]
fn the_driver_compiles_as_it_loads_if_the_background_cannot() {
    let faults = ["cuLinkCreate*", "cuLinkAddData*", "cuLinkComplete", "cuLinkDestroy"];
    let standins = faults.map(|call| Standin::old_cuda().fail(Fault::once(call, UNKNOWN_ERROR)));
    for standin in standins {
        on(standin, |_, queue, controls| {
            queue.device().warm_up()?;
            spread(queue, 9999)?;
            assert!(controls.calls("cuLinkCreate*") == 1 && controls.calls("cuLaunchKernel") > 0);
            Ok(())
        });
    }
}

/// The sizes, in whole KiB, of what a runtime has pinned since the last time.
fn pinned(fixture: &Fixture) -> Vec<usize> {
    let size = |detail| {
        if let Detail::Allocation(Heap::Pinned, bytes) = detail { Some(bytes / KIB) } else { None }
    };
    fixture.spy.take().into_iter().filter_map(|seen| size(seen.detail)).collect()
}

#[test]
fn rings_grow_with_use_up_to_their_size_and_a_warm_up_pins_that_at_once() {
    let fixture = || {
        Context::new(&Options::default(), "")
            .fixture_with(|it| it.with_staging_bytes(12 * MIB))
            .unwrap()
    };
    let (cold, sent) = (fixture(), vec![1u8; 16 * MIB]);
    let mut device = cold.queue.zeros::<u8>(sent.len()).unwrap();
    let mut upload = |bytes: usize| {
        cold.spy.take();
        cold.queue
            .set(
                View::vector(&sent, bytes / 2, 2).unwrap(),
                ViewMut::vector(&mut device, bytes / 2, 1).unwrap(),
            )
            .unwrap();
        pinned(&cold)
    };
    assert_eq!(upload(4 * KIB), [64]);
    let grown =
        (1..=20).flat_map(|count| upload(16 * MIB).into_iter().map(move |size| (count, size)));
    assert_eq!(grown.collect::<Vec<_>>(), [(1, 2044), (8, 8192), (12, 12288)]);

    let warm = fixture();
    warm.queue.device().warm_up().unwrap();
    assert_eq!(pinned(&warm), [12288]);
}

#[test]
fn a_device_with_no_room_for_a_bounce_buffer_gets_its_bytes_from_the_ring() {
    on(Standin::cuda(), |_, queue, controls| {
        let mut device = queue.zeros::<u32>(2 * STAGED)?;
        for (has_room, len) in [(false, STAGED), (true, STAGED / 4 * 3)] {
            if !has_room {
                controls.fail(Fault::once("cuMemAlloc_v2", OUT_OF_MEMORY));
            }
            let before = ["cuMemcpy*", "cuLaunchKernel"].map(|call| controls.calls(call));
            queue.set(&words(len), ViewMut::vector(&mut device, len, 2)?)?;
            assert_eq!(controls.calls("cuMemcpy*") > before[0], has_room);
            assert!(
                controls.calls("cuLaunchKernel") - before[1] <= 1 + 4 * len as u64 / MIB as u64
            );
            assert!(queue.download(&device)?.into_iter().step_by(2).take(len).eq(words(len)));
        }
        Ok(())
    });
}

#[test]
fn a_queue_can_be_kept_to_the_copy_engines_and_let_go_again() {
    on(Standin::cuda(), |_, queue, controls| {
        let flag = QueueFlags::COPY_ENGINES_ONLY;
        let queue = queue.device().queue_with(&QueueOptions::default().with_flags(flag))?;
        spread(&queue, 9999)?;
        assert_eq!(controls.calls("cuLaunchKernel") + controls.calls("cuModule*"), 0);
        queue.switch_flags(flag, false)?;
        spread(&queue, 9999)?;
        assert!(controls.calls("cuLaunchKernel") > 0);
        Ok(())
    });
}

#[test]
fn a_stream_of_async_transfers_takes_no_callback() {
    on(Standin::cuda(), |_, queue, controls| {
        let (sent, mut back) = (words(STAGED), vec![0; STAGED]);
        let mut device = queue.zeros::<u32>(STAGED)?;
        for len in [1, 1000, 100_000, STAGED].repeat(5) {
            // SAFETY: the wait below covers both transfers, and after an error the buffer's drop
            // does.
            unsafe {
                queue.copy_async(&sent[..len], ViewMut::vector(&mut device, len, 1)?)?;
                queue.copy_async(View::vector(&device, len, 1)?, &mut back[..len])?;
            }
        }
        queue.wait()?;
        assert!(back == sent && controls.calls("cuStreamAddCallback") == 0);
        Ok(())
    });
}

#[test]
fn a_short_async_upload_on_an_idle_stream_needs_no_worker_and_keeps_its_ring() {
    on(Standin::cuda(), |_, maker, controls| {
        let options = QueueOptions::default().with_flags(QueueFlags::NON_BLOCKING);
        let queues = [maker.device().queue_with(&options)?, maker.device().queue_with(&options)?];
        let sent = [vec![1u32; 50_000], vec![2; 50_000]];
        let mut buffers = [maker.upload(&[0u32; 50_000])?, maker.upload(&[0u32; 50_000])?];
        controls.holding(|| {
            (queues.iter().zip(&sent).zip(&mut buffers)).try_for_each(|((queue, sent), buffer)| {
                linger();
                // SAFETY: the waits below cover both transfers, and after an error the buffers'
                // drop does.
                unsafe { queue.copy_async(sent, buffer) }
            })
        })?;
        queues.iter().try_for_each(Queue::wait)?;
        assert_eq!(
            controls.calls("cuStreamWaitValue32*") + controls.calls("cuStreamAddCallback"),
            0
        );
        assert!([maker.download(&buffers[0])?, maker.download(&buffers[1])?] == sent);
        Ok(())
    });
}

#[test]
fn a_wait_polls_the_driver_unless_it_is_set_to_sleep() {
    for (wait, variable) in
        [(Some(Wait::Spin), "sleep"), (Some(Wait::Sleep), "spin"), (None, " Sleep "), (None, "")]
    {
        let config = wait.map_or(config(), |wait| config().with_wait(wait));
        with(Standin::cuda().env("WHARF_WAIT", variable), &config, |_, queue, controls| {
            let polls = || controls.calls("cuStreamQuery") + controls.calls("cuEventQuery");
            let sleeps = wait.map_or(!variable.is_empty(), |wait| wait == Wait::Sleep);
            // A spinning thread that is preempted at once may have no time left to poll in.
            until(|| {
                let mut device = queue.zeros::<u32>(1).unwrap();
                let (before, waits) = (polls(), controls.calls("cuEventSynchronize"));
                thread::scope(|threads| {
                    controls.holding(|| {
                        threads.spawn(|| queue.fill(&mut device, 1).unwrap());
                        until(|| controls.calls("cuEventSynchronize") > waits);
                    });
                });
                assert!(!sleeps || polls() - before <= 2);
                sleeps || polls() - before > 2
            });
            Ok(())
        });
    }
    Standin::cuda().env("WHARF_WAIT", "yield").run(|_| {
        crate::assert_fails(
            Wharf::with_config(&config()),
            wharf::Status::InvalidValue,
            "WHARF_WAIT is \"yield\"",
        );
        Ok(())
    });
}

#[test]
fn a_device_that_reads_the_hosts_page_tables_needs_no_ring_for_a_blocking_wide_copy() {
    for coherent in [false, true] {
        on(Standin::cuda().set(Setting::HostPageTables(coherent)), |_, queue, controls| {
            let device = queue.upload(&words(STAGED))?;
            assert!(queue.download(&device)? == words(STAGED));
            assert_eq!(controls.calls("cuMemHostAlloc") == 0, coherent);
            assert!(queue.copy_owned(device, vec![0; STAGED]).wait()?.1 == words(STAGED));
            assert!(controls.calls("cuMemHostAlloc") > 0);
            Ok(())
        });
    }
}
