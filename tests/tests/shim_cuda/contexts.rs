//! Primary contexts: who holds them, and whose thread they are on.

use std::sync::Barrier;
use std::thread;

use wharf_core::platform::{
    Devices, EventKind, Heap, Libraries, Library, Memories, Memory, Streams,
};
use wharf_core::{Driver, Result, Status};
use wharf_cuda::Cuda;
use wharf_tests::{Fault, Object, Setting, Standin};

use crate::{Block, assert_fails, new_stream, on};

fn two_devices() -> Standin {
    Standin::cuda().set(Setting::Devices(2))
}

#[test]
fn work_on_another_device_leaves_the_threads_context_as_it_was() {
    on(two_devices(), |cuda, controls| {
        for own in [None, Some(0), Some(1)] {
            own.map_or(Ok(()), |device| cuda.set_current_device(device))?;
            let block = Block::new(cuda, 1, Heap::Device, &[1, 2, 3])?;
            assert_eq!(cuda.locate(0, block.span())?.memory, Memory::Device(1));
            assert_eq!(block.read()?, [1, 2, 3]);
            drop(block);
            // SAFETY: the stream is new and unused.
            unsafe { cuda.destroy_stream(new_stream(cuda, 1)?) }?;
            controls.fail(Fault::once("cuCtxSynchronize", 9999));
            assert!(cuda.wait_device(1).is_err());
            assert_eq!(controls.current_device(), own);
            assert_eq!(cuda.current_device()?, own.unwrap_or(0));
        }
        Ok(())
    });
}

#[test]
fn the_current_device_is_one_for_each_thread() {
    on(two_devices(), |cuda, _| {
        cuda.set_current_device(1)?;
        let elsewhere = thread::scope(|scope| scope.spawn(|| cuda.current_device()).join());
        assert_eq!((cuda.current_device()?, elsewhere.expect("the thread ends")?), (1, 0));
        Ok(())
    });
}

#[test]
fn a_bad_device_number_is_refused_and_changes_nothing() {
    on(two_devices(), |cuda, controls| {
        cuda.set_current_device(1)?;
        assert_fails(new_stream(cuda, 99), Status::InvalidDevice, "99");
        assert_fails(cuda.set_current_device(2), Status::InvalidDevice, "2");
        assert_eq!(controls.current_device(), Some(1));
        Ok(())
    });
}

#[test]
fn threads_that_open_a_device_together_hold_it_once_until_the_drop() {
    for standin in [Standin::cuda(), Standin::old_cuda()] {
        standin.run(|controls| {
            let (cuda, together) = (Cuda::open()?, Barrier::new(8));
            thread::scope(|scope| {
                for _ in 0..8 {
                    scope.spawn(|| {
                        together.wait();
                        cuda.context(0).expect("the device opens");
                    });
                }
            });
            assert_eq!(controls.live(Object::Context), 1);
            drop(cuda);
            assert_eq!(controls.leaks(), []);
            Ok(())
        });
    }
}

#[test]
fn a_device_that_failed_to_open_can_be_opened_later() {
    on(Standin::cuda(), |cuda, controls| {
        controls.fail(Fault::once("cuDevicePrimaryCtxRetain", 2));
        assert_fails(cuda.context(0), Status::MemoryError, "cuDevicePrimaryCtxRetain");
        assert!(!cuda.context(0)?.0.is_null());
        Ok(())
    });
}

#[test]
fn the_applications_memory_outlives_the_shim() {
    on(Standin::cuda(), |application, controls| {
        let block = Block::new(application, 0, Heap::Device, &[7; 4])?;
        let shim = Cuda::open()?;
        assert_eq!(shim.context(0)?, application.context(0)?);
        drop(shim);
        assert_eq!(controls.live(Object::Context), 1);
        assert_eq!(block.read()?, [7; 4]);
        Ok(())
    });
}

#[test]
fn a_threads_choice_of_device_outlives_the_shim() {
    two_devices().run(|_| {
        Cuda::open()?.set_current_device(1)?;
        assert_eq!(Cuda::open()?.current_device()?, 1);
        Ok(())
    });
}

#[test]
fn a_thread_in_the_right_context_pays_one_extra_call() {
    on(Standin::cuda(), |cuda, controls| {
        cuda.set_current_device(0)?;
        let src = Block::new(cuda, 0, Heap::Pinned, &[1; 8])?;
        let dst = Block::new(cuda, 0, Heap::Device, &[0; 8])?;
        let (stream, before) = (new_stream(cuda, 0)?, controls.calls("cu*"));
        cuda.locate(0, dst.span())?;
        // SAFETY: the stream is live, and the blocks outlive the wait.
        unsafe { cuda.copy(stream, &src.onto(&dst)) }?;
        assert_eq!(controls.calls("cu*") - before, 4);
        cuda.wait_device(0)
    });
}

#[test]
fn peers_are_reached_where_the_hardware_allows() {
    on(two_devices(), |cuda, controls| {
        assert!(
            cuda.enable_peer_access(0, 0)?
                && cuda.enable_peer_access(0, 1)?
                && cuda.enable_peer_access(0, 1)?
        );
        controls.fail(Fault::once("cuCtxEnablePeerAccess", 711));
        assert!(!cuda.enable_peer_access(1, 0)?);
        controls.set(Setting::Peers(false));
        assert!(!cuda.enable_peer_access(1, 0)?);
        Ok(())
    });
}

#[test]
fn teardown_after_the_driver_has_shut_down_is_silent() {
    fn tear_down(cuda: Cuda, shut_down: impl FnOnce()) -> Result<()> {
        let (stream, event) = (new_stream(&cuda, 0)?, cuda.create_event(0, EventKind::Awaited)?);
        let (blas, start) =
            (cuda.create_handle(Library::Blas, 0)?, cuda.allocate(0, Heap::Device, 1)?);
        shut_down();
        // SAFETY: each was made above, and is destroyed once.
        unsafe {
            cuda.destroy_handle(Library::Blas, 0, blas)?;
            cuda.free(0, Heap::Device, start)?;
            cuda.destroy_event(event)?;
            cuda.destroy_stream(stream)
        }
    }
    for calls in ["cu*", "cu[A-Z]*Destroy*"] {
        let shut_down = Fault::always(calls, 4);
        let output = Standin::cuda().output(|c| tear_down(Cuda::open()?, || c.fail(shut_down)));
        if let Some(output) = output {
            assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        }
    }
}

#[test]
fn any_other_failure_to_destroy_is_reported() {
    on(Standin::cuda(), |cuda, controls| {
        controls.fail(Fault::once("cuStreamDestroy_v2", 9999));
        // SAFETY: the stream is new and unused.
        let destroyed = unsafe { cuda.destroy_stream(new_stream(cuda, 0)?) };
        assert_fails(destroyed, Status::DriverError, "cuStreamDestroy_v2");
        Ok(())
    });
}
