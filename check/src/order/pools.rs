//! A device's memory pool. Each case runs on the driver's pool, if there is one, and on Wharf's
//! own.

use wharf::{Config, DeviceBuffer, PoolOptions, QueueFlags, Status};

use super::gate::{delay, hold, needs_overtaking};
use super::{STAGED, queue_with, with_fixtures};
use crate::Case;
use crate::kit::{Fixture, KIB, MIB, Verdict, ensure, ensure_eq, refused, same_bytes};

pub(super) fn cases() -> Vec<Case> {
    macro_rules! on_both_pools {
        ($($size:ident $body:ident),* $(,)?) => {
            vec![$(Case::$size(stringify!($body), |context| {
                with_fixtures(context, |config| config, $body)?;
                with_fixtures(context, Config::without_pools, $body)
                    .map_err(|stop| stop.during("in Wharf's own pool"))
            })),*]
        };
    }
    on_both_pools![
        small a_pool_ends_exactly_at_its_largest_size_and_loses_nothing,
        small a_pool_reserves_its_initial_size_and_gives_it_back_when_trimmed,
        small a_pool_keeps_its_options_if_new_ones_fail,
        small a_pool_that_is_off_keeps_nothing,
        small a_pool_allocates_and_frees_without_waiting_for_its_queue,
        small a_pooled_buffer_is_not_reused_while_another_queue_has_it,
        small a_pool_orders_reuse_across_queues,
        small a_pools_memory_is_reached_from_every_device,
        large a_pool_never_gives_a_byte_twice,
    ]
}

fn limit(fixture: &Fixture, bytes: usize) -> Verdict {
    let options = PoolOptions::default().with_initial_bytes(bytes).with_max_bytes(bytes);
    Ok(fixture.queue.device().set_pool(&options)?)
}

fn a_pool_ends_exactly_at_its_largest_size_and_loses_nothing(fixture: &Fixture) -> Verdict {
    let (queue, device, noise) = (&fixture.queue, fixture.queue.device(), fixture.noise(MIB));
    limit(fixture, MIB + 3)?;
    let (most, rest) = (queue.pooled_upload(&noise)?, queue.pooled_zeros::<u8>(2)?);
    let before = device.pool()?;
    for bytes in [2, MIB, usize::MAX] {
        refused(queue.pooled_zeros::<u8>(bytes), Status::MemoryError, "largest size")?;
    }
    ensure_eq!(device.pool()?, before);
    let last = queue.pooled_zeros::<u8>(1)?;
    same_bytes("the first buffer", &queue.download(&most)?, &noise)?;
    drop((most, last, rest));
    let all = queue.pooled_zeros::<u8>(MIB + 3)?;
    let pool = device.pool()?;
    ensure_eq!((pool.used_bytes, pool.peak_bytes, pool.allocations), (all.len(), all.len(), 4));
    Ok(())
}

fn a_pool_reserves_its_initial_size_and_gives_it_back_when_trimmed(fixture: &Fixture) -> Verdict {
    let (queue, device) = (&fixture.queue, fixture.queue.device());
    ensure_eq!(device.pool()?.reserved_bytes, 0);
    device.set_pool(&PoolOptions::default().with_initial_bytes(8 * MIB))?;
    let reserved = device.pool()?.reserved_bytes;
    ensure!(reserved >= 8 * MIB, "{reserved} bytes are reserved");
    for _ in 0..5 {
        drop([queue.pooled_zeros::<u8>(3 * MIB)?, queue.pooled_zeros(4 * MIB)?]);
        queue.wait()?;
    }
    ensure_eq!(device.pool()?.reserved_bytes, reserved);
    let kept = queue.pooled_upload(&[1, 2, 3])?;
    device.trim_pool(0)?;
    same_bytes("a buffer that was live during the trim", &queue.download(&kept)?, &[1, 2, 3])?;
    drop(kept);
    device.trim_pool(0)?;
    ensure_eq!(device.pool()?.reserved_bytes, 0);
    Ok(())
}

fn a_pool_keeps_its_options_if_new_ones_fail(fixture: &Fixture) -> Verdict {
    let (device, options) = (fixture.queue.device(), PoolOptions::default());
    device.set_pool(&options.with_max_bytes(10))?;
    let backwards = options.with_initial_bytes(2).with_max_bytes(1);
    refused(device.set_pool(&backwards), Status::InvalidValue, "initial_bytes is 2")?;
    refused(
        device.set_pool(&options.with_initial_bytes(usize::MAX / 2 - MIB)),
        Status::MemoryError,
        "",
    )?;
    ensure_eq!(device.pool()?.options, options.with_max_bytes(10));
    same_bytes(
        "a later buffer",
        &fixture.queue.download(&fixture.queue.pooled_zeros(10)?)?,
        &[0; 10],
    )
}

fn a_pool_that_is_off_keeps_nothing(fixture: &Fixture) -> Verdict {
    let (queue, device) = (&fixture.queue, fixture.queue.device());
    limit(fixture, MIB)?;
    let from_before = queue.pooled_zeros::<u8>(KIB)?;
    device.set_pool(&device.pool()?.options.with_enabled(false))?;
    let past_the_limit = queue.pooled_zeros::<u8>(2 * MIB)?;
    ensure_eq!(device.pool()?.used_bytes, 2 * MIB + KIB);
    drop((from_before, past_the_limit));
    ensure_eq!(device.pool()?.reserved_bytes, 0);
    Ok(())
}

fn a_pool_allocates_and_frees_without_waiting_for_its_queue(fixture: &Fixture) -> Verdict {
    for flags in [QueueFlags::empty(), QueueFlags::OUT_OF_ORDER] {
        let queue = queue_with(fixture, flags)?;
        let mut results = queue.pinned_zeros::<u8>(4 * KIB)?;
        limit(fixture, KIB)?;
        hold(fixture, &queue, || {
            for (value, result) in (1..).zip(results.chunks_mut(KIB)) {
                // SAFETY: the queue fills the buffer and then reads it, and is waited for below.
                unsafe {
                    let mut buffer = queue.pooled_async(KIB)?;
                    queue.fill_async(&mut buffer, value)?;
                    queue.barrier()?;
                    queue.copy_async(&buffer, result)?;
                    buffer.free_in_order();
                }
            }
            Ok(())
        })?;
        queue.wait()?;
        same_bytes("the results", &results, &[[1; KIB], [2; KIB], [3; KIB], [4; KIB]].concat())?;
    }
    Ok(())
}

/// Fills the pool with one buffer, and enqueues a read of it on a blocked queue. The buffer is then
/// dropped, and another queue writes to a new one. `reader_owns` says whether the reading queue or
/// the writing queue allocated the first buffer.
fn reuse_behind_a_reader(fixture: &Fixture, reader_owns: bool) -> Verdict {
    needs_overtaking()?;
    let [reader, writer] = [(); 2].map(|()| queue_with(fixture, QueueFlags::NON_BLOCKING));
    let (reader, writer, noise) = (reader?, writer?, fixture.noise(STAGED));
    limit(fixture, STAGED)?;
    let first = if reader_owns { &reader } else { &writer }.pooled_upload(&noise)?;
    let mut read = reader.pinned_zeros(STAGED)?;
    // SAFETY: the second buffer is only written, and both queues are waited for.
    let _second = delay(fixture, &reader, || unsafe {
        reader.copy_async(&first, &mut read)?;
        drop(first);
        let mut second = writer.pooled_async(STAGED)?;
        writer.fill_async(&mut second, 0u8)?;
        Ok(second)
    })?;
    reader.wait().and(writer.wait())?;
    same_bytes("what was read from the first buffer", &read, &noise)
}

fn a_pooled_buffer_is_not_reused_while_another_queue_has_it(fixture: &Fixture) -> Verdict {
    reuse_behind_a_reader(fixture, false)
}

fn a_pool_orders_reuse_across_queues(fixture: &Fixture) -> Verdict {
    reuse_behind_a_reader(fixture, true)
}

fn a_pools_memory_is_reached_from_every_device(fixture: &Fixture) -> Verdict {
    let noise = fixture.noise(2 * KIB);
    let pooled = fixture.queue.pooled_upload(&noise)?;
    let every_other: Vec<_> = noise.iter().copied().step_by(2).collect();
    for device in fixture.wharf.devices() {
        let queue = device.queue()?;
        let copy = queue.pooled_upload(pooled.view().step(0, 2)?)?;
        same_bytes(format_args!("the copy on {device:?}"), &queue.download(&copy)?, &every_other)?;
    }
    Ok(())
}

fn a_pool_never_gives_a_byte_twice(fixture: &Fixture) -> Verdict {
    let (queues, mut rng) =
        ([fixture.queue.clone(), queue_with(fixture, QueueFlags::empty())?], fixture.rng());
    let (device, mut live) = (fixture.queue.device(), Vec::<(DeviceBuffer<u8>, Vec<u8>)>::new());
    device.set_pool(&PoolOptions::default().with_max_bytes(300 * KIB))?;
    for _ in 0..200 {
        let (queue, most) = (&queues[rng.usize(..2)], 1 << rng.usize(1..18));
        let (noise, used) =
            (fixture.noise(rng.usize(1..most)), live.iter().map(|it| it.1.len()).sum::<usize>());
        ensure_eq!(device.pool()?.used_bytes, used);
        if used + noise.len() <= 300 * KIB {
            live.push((queue.pooled_upload(&noise)?, noise));
            ensure_eq!(live[live.len() - 1].0.as_ptr().addr() % 256, 0);
            continue;
        }
        refused(queue.pooled_upload(&noise), Status::MemoryError, "largest size")?;
        for _ in 0..live.len().div_ceil(2) {
            let (buffer, noise) = live.swap_remove(rng.usize(..live.len()));
            same_bytes("a buffer", &queue.download(&buffer)?, &noise)?;
        }
    }
    drop(live);
    device.trim_pool(0)?;
    ensure_eq!(device.pool()?.reserved_bytes, 0);
    Ok(())
}
