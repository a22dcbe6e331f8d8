//! The pool, when the driver refuses, the device fails or runs out, or the queue cannot be used.

use wharf::{Batch, Config, PoolOptions, Queue, Result, Status};
use wharf_core::Request;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;
use wharf_tests::{Fault, Object, Setting, Standin};

use crate::{Gate, UNKNOWN_ERROR, assert_fails, config, linger, on, stream_of, with, words};

const MIB: usize = 1 << 20;

fn both_pools() -> [Config; 2] {
    [config(), config().without_pools()]
}

#[test]
fn the_drivers_pool_is_used_where_there_is_one_and_made_on_first_use() {
    for (standin, native) in
        [(Standin::cuda(), true), (Standin::old_cuda(), false), (Standin::jetson(), false)]
    {
        on(standin, |wharf, queue, controls| {
            assert_eq!((wharf.report().pools[0].native, controls.live(Object::Pool)), (native, 0));
            let _buffers = [queue.pooled_zeros::<u8>(1)?, queue.pooled_zeros(1)?];
            let calls =
                ["cuMemAllocFromPoolAsync", "cuMemAlloc_v2"].map(|call| controls.calls(call));
            assert_eq!(calls, if native { [2, 0] } else { [0, 1] });
            Ok(())
        });
    }
}

#[test]
fn wharfs_own_pool_takes_over_if_the_driver_will_not_set_one_up() {
    on(Standin::cuda().set(Setting::Devices(2)).set(Setting::Peers(true)), |_, queue, controls| {
        controls.fail(Fault::once("cuMemPoolSetAccess", UNKNOWN_ERROR));
        assert_eq!(queue.download(&queue.pooled_upload(&[1u8, 2])?)?, [1, 2]);
        assert_eq!((queue.device().pool()?.native, controls.live(Object::Pool)), (false, 0));
        Ok(())
    });
}

#[test]
fn idle_memory_is_given_up_before_any_allocation_fails() {
    for config in both_pools() {
        with(Standin::cuda().set(Setting::DeviceBytes(10 << 20)), &config, |_, queue, _| {
            drop([queue.pooled_zeros::<u8>(4 * MIB)?, queue.pooled_zeros(4 * MIB)?]);
            drop(queue.pooled_zeros::<u8>(9 * MIB)?);
            let _plain = queue.zeros::<u8>(9 * MIB)?;
            assert_fails(queue.pooled_zeros::<u8>(2 * MIB), Status::MemoryError, "OUT_OF_MEMORY");
            assert_eq!(queue.device().pool()?.used_bytes, 0);
            assert_eq!(queue.pooled_zeros::<u8>(MIB)?.len(), MIB);
            Ok(())
        });
    }
}

/// Runs `work` on a small device with Wharf's own pool. The stand-in's withholds no memory.
#[track_caller]
fn on_a_small_device(work: impl FnOnce(&Queue) -> Result<()>) {
    let standin = Standin::cuda().set(Setting::DeviceBytes(10 << 20));
    with(standin, &config().without_pools(), |_, queue, _| work(queue));
}

/// Leaves all the device's free memory idle in the pool.
fn fill_pool(queue: &Queue) -> Result<()> {
    let free_bytes = || queue.device().memory_usage().map(|usage| usage.free_bytes as usize);
    drop(queue.pooled_zeros::<u8>(free_bytes()?)?);
    assert_eq!(free_bytes()?, 0);
    Ok(())
}

#[test]
fn idle_memory_is_given_up_for_a_temporary() {
    on_a_small_device(|queue| {
        for mode in [Mode::Blocking, Mode::Async] {
            let mut expected = words(MIB / 2);
            let buffer = queue.upload(&expected)?;
            let (start, len) = (buffer.as_ptr().cast_mut(), expected.len() - 1);
            let shift =
                Request::vector(len as i64, 4, start.cast(), 1, start.wrapping_add(1).cast(), 1)?;
            fill_pool(queue)?;
            // SAFETY: both sides are in the buffer, which outlives the wait.
            unsafe { queue.transfer(Direction::Copy, &shift.unwrap(), mode) }.and(queue.wait())?;
            expected.copy_within(..len, 1);
            assert!(queue.download(&buffer)? == expected);
        }
        Ok(())
    });
}

#[test]
fn idle_memory_is_given_up_for_a_table() {
    on_a_small_device(|queue| {
        for prepared in [true, false] {
            let (src, mut dst) = (queue.upload(&words(MIB / 4))?, queue.zeros(MIB / 4)?);
            let backwards = Vec::from_iter((0..src.len() as i32).rev());
            let mut batch = Batch::gather(&src, 0, &backwards, &mut dst)?;
            fill_pool(queue)?;
            if prepared {
                batch.prepare(queue)?;
            }
            queue.copy_batch(&mut batch)?;
            drop(batch);
            assert!(queue.download(&dst)?.into_iter().rev().eq(words(MIB / 4)));
        }
        Ok(())
    });
}

#[test]
fn idle_memory_is_given_up_for_a_workspace() {
    on_a_small_device(|queue| {
        fill_pool(queue)?;
        assert_eq!(queue.workspace(MIB)?.len(), MIB);
        Ok(())
    });
}

#[test]
fn a_capture_survives_the_pool_and_holds_nothing_of_it() {
    for config in both_pools() {
        with(Standin::cuda(), &config, |_, queue, controls| {
            let (stream, buffer) = (stream_of(queue)?, queue.pooled_zeros::<u8>(1)?);
            controls.begin_capture(stream);
            assert_fails(queue.pooled_zeros::<u8>(1), Status::NotSupported, "an allocation");
            drop(buffer);
            queue.device().set_pool(&PoolOptions::default().with_initial_bytes(4 * MIB))?;
            assert_eq!(controls.end_capture(stream), Some(0));
            assert_eq!(queue.device().pool()?.used_bytes, 0);
            Ok(())
        });
    }
}

#[test]
fn a_pooled_buffer_is_freed_after_its_device_has_failed() {
    for config in both_pools() {
        with(Standin::cuda(), &config, |_, queue, controls| {
            let buffer = queue.pooled_zeros::<u8>(1)?;
            controls.fail_device(0);
            assert_fails(queue.pooled_zeros::<u8>(1), Status::DriverError, "ILLEGAL_ADDRESS");
            drop(buffer);
            assert_eq!(queue.device().pool()?.used_bytes, 0);
            Ok(())
        });
    }
}

#[test]
fn a_free_that_cannot_be_enqueued_waits_for_the_applications_work() {
    for config in both_pools() {
        with(Standin::cuda(), &config, |wharf, queue, controls| {
            let (buffer, gate) = (queue.pooled_zeros::<u8>(1)?, Gate::close(wharf, queue)?);
            controls.fail(Fault::once("cuStreamIsCapturing", UNKNOWN_ERROR));
            let waited = std::thread::scope(|threads| {
                // SAFETY: no work uses it but the queue's.
                let free = threads.spawn(|| unsafe { buffer.free_in_order() });
                linger();
                (!free.is_finished(), gate.open()).0
            });
            assert!(waited && queue.device().pool()?.used_bytes == 0);
            queue.wait()
        });
    }
}
