//! Enabling peer access does nothing for memory from a pool or from `cuMemMap`.

use std::sync::{Arc, Mutex};

use wharf::{Backend, Batch, Config, DeviceBuffer, LogLevel, Queue, Result, Wharf};
use wharf_core::platform::Access;
use wharf_tests::{Controls, Setting, Standin};

use crate::{on_each, words};

const N: usize = 2048;
/// A buffer of `N` words is two mappings of this size.
const MAPPING_BYTES: usize = 2 * N;

#[derive(Clone, Copy)]
enum Source {
    Pool,
    /// Two mappings. The first is open to the peer, so only the second has the access in question.
    Mappings,
}

const SOURCES: [Source; 2] = [Source::Pool, Source::Mappings];

fn queues(wharf: &Wharf) -> Result<[Queue; 2]> {
    Ok([wharf.device(0)?.queue()?, wharf.device(1)?.queue()?])
}

/// A buffer of [`words`] on the owner's device, to which the other device has this access.
fn restricted(
    owner: &Queue,
    controls: &Controls,
    source: Source,
    access: Access,
) -> Result<DeviceBuffer<u32>> {
    let peer = 1 - owner.device().index();
    let buffer = match source {
        Source::Pool => owner.pooled_upload(&words(N))?,
        Source::Mappings => owner.upload(&words(N))?,
    };
    let start = buffer.as_ptr().cast::<u8>();
    if let Source::Mappings = source {
        controls.split(start, MAPPING_BYTES);
        controls.set_access(start, peer, Access::ReadWrite);
    }
    controls.set_access(start.wrapping_add(MAPPING_BYTES), peer, access);
    Ok(buffer)
}

/// Reverses a buffer into another, which takes a kernel, and gives the result.
fn reversed(
    queue: &Queue,
    src: &DeviceBuffer<u32>,
    dst: &mut DeviceBuffer<u32>,
) -> Result<Vec<u32>> {
    queue.copy(src.view().reverse(0)?, &mut *dst)?;
    queue.download(&*dst)
}

#[test]
fn a_copy_to_or_from_memory_that_is_closed_to_the_queues_device_is_exact() {
    on_each(|wharf, controls| {
        let [near, far] = queues(wharf)?;
        for source in SOURCES {
            for access in [Access::None, Access::Read, Access::ReadWrite] {
                let mut theirs = restricted(&far, controls, source, access)?;
                let mut ours = near.zeros(N)?;
                assert!(reversed(&near, &theirs, &mut ours)?.iter().rev().eq(&words(N)));
                near.fill(&mut theirs, 0)?;
                assert_eq!(reversed(&near, &ours, &mut theirs)?, words(N));
            }
        }
        Ok(())
    });
}

#[test]
fn a_device_with_access_to_both_sides_does_the_copy_and_otherwise_it_is_relayed() {
    use Access::{None, Read, ReadWrite};
    Standin::cuda().set(Setting::Devices(2)).run(|controls| {
        let trace = Arc::new(Mutex::new(String::new()));
        let sink = Arc::clone(&trace);
        let config = Config::new().with_backend(Backend::Cuda).with_log(LogLevel::Trace);
        let config = config.with_log_sink(move |_, line| sink.lock().unwrap().push_str(line));
        let [near, far] = queues(&Wharf::with_config(&config)?)?;
        for source in SOURCES {
            for (to_src, to_dst, device, route) in [
                (Read, None, 0, "kernel"),
                (None, ReadWrite, 1, "kernel"),
                (None, Read, 0, "relay"),
                (None, None, 0, "relay"),
            ] {
                let src = restricted(&far, controls, source, to_src)?;
                let mut dst = restricted(&near, controls, source, to_dst)?;
                trace.lock().unwrap().clear();
                near.copy(src.view().reverse(0)?, &mut dst)?;
                let trace = trace.lock().unwrap().clone();
                let expected = [format!("on device {device} "), format!("route {route}")];
                assert!(expected.iter().all(|words| trace.contains(words)), "{trace}");
                assert!(near.download(&dst)?.iter().rev().eq(&words(N)));
            }
        }
        Ok(())
    });
}

#[test]
fn one_closed_member_keeps_the_queues_device_from_a_whole_batch() {
    on_each(|wharf, controls| {
        let [near, far] = queues(wharf)?;
        for source in SOURCES {
            let (open, closed) =
                (far.upload(&words(N))?, restricted(&far, controls, source, Access::None)?);
            let mut dst = near.zeros::<u32>(3 * N)?;
            let (mut batch, mut rest) = (Batch::new(), dst.view_mut());
            for src in [&open, &closed, &open] {
                let member;
                (member, rest) = rest.split_at(0, N)?;
                batch.push(src.view().reverse(0)?, member)?;
            }
            near.copy_batch(&mut batch)?;
            drop(batch);
            assert!(near.download(&dst)?.iter().rev().eq(&words(N).repeat(3)));
        }
        Ok(())
    });
}

#[test]
fn a_batch_asks_about_each_allocation_and_not_about_each_member() {
    crate::on(Standin::cuda(), Backend::Cuda, |wharf, controls| {
        let [near, far] = queues(wharf)?;
        let (src, mut dst) = (far.pooled_upload(&words(N))?, near.zeros::<u32>(N)?);
        let (mut batch, mut rest) = (Batch::new(), dst.view_mut());
        for i in 0..N / 2 {
            let member;
            (member, rest) = rest.split_at(0, 2)?;
            batch.push(src.view().range(0, 2 * i..2 * i + 2)?, member)?;
        }
        near.copy_batch(&mut batch)?;
        assert_eq!(controls.calls("cuMemPoolGetAccess"), 1);
        Ok(())
    });
}

#[test]
fn a_set_or_get_of_memory_that_is_closed_to_the_queues_device_goes_by_its_owner() {
    on_each(|wharf, controls| {
        let [near, far] = queues(wharf)?;
        for source in SOURCES {
            for access in [Access::None, Access::Read] {
                let (mut theirs, mut host) =
                    (restricted(&far, controls, source, access)?, vec![0; N]);
                near.get(theirs.view().reverse(0)?, &mut host)?;
                assert!(host.iter().rev().eq(&words(N)));
                near.set(&words(N), theirs.view_mut().reverse(0)?)?;
                assert_eq!(far.download(&theirs)?, host);
            }
        }
        Ok(())
    });
}
