//! Freeing and pinning, on a driver whose frees do not wait and whose pinning can be refused.

use std::sync::{Arc, Mutex};
use std::thread;

use wharf::{Batch, LogLevel, Memory, Result, Status, View, ViewMut};
use wharf_tests::{Fault, Object, Setting, Standin};

use crate::{OUT_OF_MEMORY, STAGED, assert_fails, config, linger, on, sync_methods, with, words};

#[test]
fn a_free_comes_after_the_copy_that_uses_the_memory() {
    for config in sync_methods() {
        with(Standin::cuda(), &config, |_, queue, controls| {
            let (source, mut host) = (queue.upload(&words(STAGED))?, vec![0; STAGED]);
            thread::scope(|threads| {
                controls.holding(|| {
                    // SAFETY: the drop waits for the transfer, and `host` outlives the drop.
                    unsafe { queue.copy_async(&source, &mut host) }?;
                    threads.spawn(|| drop(source));
                    linger();
                    assert_eq!(controls.calls("cuMemFree_v2"), 0);
                    Result::<_>::Ok(())
                })
            })?;
            assert_eq!(controls.live(Object::DeviceMemory), 0);
            assert!(host == words(STAGED));
            Ok(())
        });
    }
}

#[test]
fn transfers_are_exact_and_warn_once_when_little_or_nothing_can_be_pinned() {
    for pinned_bytes in [1 << 20, 0] {
        let warnings = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&warnings);
        let config = config().with_staging_bytes(32 << 20).with_log(LogLevel::Warn);
        let config =
            config.with_log_sink(move |_, line| sink.lock().unwrap().push(line.to_owned()));
        with(Standin::cuda().set(Setting::PinnedBytes(pinned_bytes)), &config, |_, queue, _| {
            let host = words(2 * STAGED);
            let odd: Vec<u32> = host.iter().copied().step_by(2).collect();
            let mut device = queue.upload(View::vector(&host, STAGED, 2)?)?;
            assert!(queue.download(&device)? == odd);

            let mut back = vec![0; STAGED];
            queue.fill(&mut device, 0)?;
            wharf::scope(|scope| {
                let (_, device) =
                    scope.copy(queue, View::vector(&host, STAGED, 2)?, &mut device)?;
                scope.copy(queue, device, &mut back).map(drop)
            })?;
            assert!(back == odd);
            let warnings = warnings.lock().unwrap();
            assert!(matches!(&warnings[..], [line] if line.contains("cannot pin")), "{warnings:?}");
            Ok(())
        });
    }
}

#[test]
fn an_async_transfer_that_has_to_block_leaves_the_queues_temporaries_alone() {
    on(Standin::cuda().set(Setting::PinnedBytes(0)), |_, queue, _| {
        let (mut device, mut host) = (queue.upload(&words(4))?, [0u32; 4]);
        let start = device.as_mut_ptr();
        // SAFETY: the views are within `device`, and both buffers outlive the wait.
        unsafe {
            let src = View::from_raw_parts(start, &[3], &[4])?;
            queue.copy_async(src, ViewMut::from_raw_parts(start.add(1), &[3], &[4])?)?;
            queue.copy_async(&device, &mut host)?;
        }
        queue.wait()?;
        assert_eq!(host, [1, 1, 2, 3]);
        Ok(())
    });
}

#[test]
fn the_transfers_in_flight_on_a_stream_share_one_ring() {
    on(Standin::cuda(), |_, queue, controls| {
        let (host, mut device) = (words(STAGED), queue.zeros::<u32>(STAGED)?);
        controls.holding(|| {
            // SAFETY: both buffers outlive the wait.
            (0..20).try_for_each(|_| unsafe { queue.copy_async(&host, &mut device) })
        })?;
        queue.wait()?;
        assert_eq!(controls.calls("cuMemHostAlloc"), 1);
        assert_eq!(controls.calls("cuMemHostRegister*"), 0);
        Ok(())
    });
}

#[test]
fn a_range_that_the_device_sees_at_another_address_is_left_to_the_processor() {
    on(Standin::cuda().set(Setting::Aliased(true)), |wharf, queue, _| {
        let mut host = words(STAGED);
        // SAFETY: `host` outlives the runtime's use of it, since it is unpinned below.
        unsafe { wharf.pin(host.as_mut_ptr().cast(), 4 * STAGED) }?;
        assert_eq!(wharf.memory_at(host.as_ptr())?, Memory::Unknown);
        assert!(queue.download(&queue.upload(&host)?)? == host);
        // SAFETY: no transfer is in flight.
        unsafe { wharf.unpin(host.as_mut_ptr().cast()) }
    });
}

#[test]
fn memory_that_cannot_be_had_is_an_error_and_the_queue_goes_on() {
    on(Standin::cuda().set(Setting::Managed(false)), |_, queue, controls| {
        assert_fails(queue.managed_zeros::<u8>(1), Status::NotSupported, "no managed memory");
        let workspace = queue.workspace(100)?;
        controls.fail(Fault::always("cuMemAlloc_v2", OUT_OF_MEMORY));
        assert_fails(queue.zeros::<u8>(1), Status::MemoryError, "cuMemAlloc");
        assert_fails(queue.workspace(200), Status::MemoryError, "cuMemAlloc");
        assert_eq!(queue.workspace(100)?, workspace);
        controls.heal();
        assert_eq!(queue.download(&queue.upload(&words(3))?)?, words(3));
        Ok(())
    });
}

#[test]
fn a_member_that_runs_out_of_its_mapping_is_refused_after_others_in_it() {
    const PIECE: usize = 2 << 20;
    on(Standin::cuda(), |_, queue, controls| {
        let (mapped, mut targets) = (queue.zeros::<u8>(PIECE)?, [[0u8; 512]; 3]);
        controls.split(mapped.as_ptr(), PIECE);
        let mut batch = Batch::new();
        for (offset, target) in [0, 512, PIECE - 8].into_iter().zip(&mut targets) {
            // SAFETY: the batch is refused, so nothing touches the bytes that are not there.
            let source =
                unsafe { View::from_raw_parts(mapped.as_ptr().add(offset), &[512], &[1]) }?;
            batch.push(source, target)?;
        }
        assert_fails(queue.copy_batch(&mut batch), Status::InvalidSize, "allocation");
        Ok(())
    });
}
