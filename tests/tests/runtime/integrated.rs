//! Integrated GPUs, on stand-ins for the Jetson boards and for what their drivers refuse.

use std::os::unix::process::ExitStatusExt;

use wharf::{DeviceBuffer, Queue, Result, Status, View, ViewMut, Wharf};
use wharf_core::Request;
use wharf_core::plan::Mode;
use wharf_core::sides::Direction;
use wharf_tests::{Fault, Setting, Standin};

use crate::{STAGED, assert_fails, config, on, sync_methods, with, words};

const NOT_SUPPORTED: u32 = 801;

/// A board with a current driver, which has stream flags.
fn orin() -> Standin {
    Standin::cuda().set(Setting::Integrated(true)).set(Setting::Capability(87))
}

/// Sends every other word to `device` and fetches it back, by blocking and then by async calls.
fn round_trips(queue: &Queue, device: &mut DeviceBuffer<u32>) -> Result<()> {
    let (len, host) = (device.len(), words(2 * device.len()));
    let odd: Vec<u32> = host.iter().copied().step_by(2).collect();
    queue.copy(View::vector(&host, len, 2)?, &mut *device)?;
    assert!(queue.download(&*device)? == odd);

    let mut back = vec![0; len];
    queue.fill(&mut *device, 0)?;
    wharf::scope(|scope| {
        let (_, device) = scope.copy(queue, View::vector(&host, len, 2)?, device)?;
        scope.copy(queue, device, &mut back).map(drop)
    })?;
    assert!(back == odd);
    Ok(())
}

#[test]
fn the_stand_in_faults_when_the_processor_touches_managed_memory() {
    let output = Standin::jetson().output(|_| {
        let managed = Wharf::with_config(&config())?.device(0)?.queue()?.managed_zeros::<u8>(1)?;
        // SAFETY: the byte is allocated, and the process is there to be ended by the fault.
        unsafe { managed.as_ptr().read_volatile() };
        Ok(())
    });
    assert_eq!(output.and_then(|output| output.status.signal()), Some(libc::SIGSEGV));
}

#[test]
fn only_the_device_touches_managed_memory() {
    for config in sync_methods().into_iter().chain([config().without_kernels()]) {
        with(orin(), &config, |_, queue, _| {
            for len in [1, 100, STAGED] {
                round_trips(queue, &mut queue.managed_zeros(len)?)?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_shift_and_a_fill_from_managed_memory_keep_the_processor_off_it() {
    for mode in [Mode::Blocking, Mode::Async] {
        on(Standin::jetson(), |_, queue, _| {
            let (mut managed, mut host) = (queue.managed_zeros::<u32>(4)?, [0u32; 3]);
            queue.copy(&words(4), &mut managed)?;
            let at = |word: usize| managed.as_ptr().wrapping_add(word).cast::<u8>().cast_mut();
            let three = |from, to| Request::vector(3, 4, from, 1, to, 1).map(Option::unwrap);
            // SAFETY: each request is within the two arrays, which outlive the wait.
            unsafe {
                queue.transfer(Direction::Copy, &three(at(0), at(1))?, mode)?;
                queue.transfer(
                    Direction::Copy,
                    wharf::raw::Operation::Fill(&three(at(1), host.as_mut_ptr().cast())?),
                    mode,
                )?;
            }
            queue.wait()?;
            assert_eq!((queue.download(&managed)?, host), (vec![1, 1, 2, 3], [1; 3]));
            Ok(())
        });
    }
}

#[test]
fn pinned_and_managed_memory_are_used_in_place_however_narrow() {
    const LEN: usize = 1 << 20;
    on(orin(), |_, queue, controls| {
        let mut pinned = queue.pinned_zeros::<u8>(3 * LEN)?;
        pinned.iter_mut().enumerate().for_each(|(i, byte)| *byte = (i % 251) as u8);
        let pinned_before = controls.calls("cuMemHostAlloc");
        for mut near in [queue.zeros::<u8>(LEN)?, queue.managed_zeros(LEN)?] {
            queue.copy(View::vector(&pinned[..], LEN, 3)?, &mut near)?;
            queue.copy(&near, ViewMut::vector(&mut pinned[1..], LEN, 3)?)?;
            let expected = |i: usize| [3 * i, 3 * i, 3 * i + 2].map(|at| (at % 251) as u8);
            assert!(pinned.iter().copied().eq((0..LEN).flat_map(expected)));
            pinned.iter_mut().skip(1).step_by(3).for_each(|byte| *byte = 0);
        }
        assert_eq!(controls.calls("cuMemHostAlloc"), pinned_before, "a ring was pinned");
        Ok(())
    });
}

#[test]
fn transfers_need_neither_registering_nor_more_than_cuda_10_2() {
    on(Standin::jetson(), |wharf, queue, controls| {
        round_trips(queue, &mut queue.zeros(STAGED)?)?;
        assert_eq!(controls.calls("cuMemHostRegister*"), 0);
        let mut host = words(STAGED);
        // SAFETY: the range is `host`, and is refused.
        let pinned = unsafe { wharf.pin(host.as_mut_ptr().cast(), 4 * STAGED) };
        assert_fails(pinned, Status::NotSupported, "cuMemHostRegister");
        Ok(())
    });
}

#[test]
fn a_driver_that_refuses_its_own_stream_flags_gets_callbacks_and_is_asked_once() {
    for calls in ["cuStreamWaitValue*", "cuStreamWriteValue*"] {
        on(orin().fail(Fault::always(calls, NOT_SUPPORTED)), |_, queue, controls| {
            round_trips(queue, &mut queue.zeros(STAGED)?)?;
            assert_eq!(controls.calls(calls), 1);
            Ok(())
        });
    }
}
