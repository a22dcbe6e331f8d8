//! Queues: their references, their properties, the default queue and the observer.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::{self, null_mut};
use std::sync::Mutex;

use wharf_capi::*;

use crate::*;

#[track_caller]
fn info<T: Copy + Default>(queue: wharf_queue_t, name: i32) -> T {
    let mut value = T::default();
    let place = (&raw mut value).cast();
    // SAFETY: `place` has the size that is passed.
    let size =
        out(|size| unsafe { wharf_queue_get_info(queue, name, size_of::<T>(), place, size) });
    assert_eq!(size, size_of::<T>());
    value
}

fn references(queue: wharf_queue_t) -> u32 {
    info(queue, WHARF_QUEUE_INFO_REFERENCE_COUNT)
}

#[test]
fn references_count_as_in_opencl() {
    everywhere(|| {
        // SAFETY: a null list is an empty one.
        let queue = out(|queue| unsafe { wharf_queue_create(0, ptr::null(), queue) });
        assert_eq!(references(queue), 1);
        for (retains, releases, left) in [(9, 0, 10), (0, 5, 5), (3, 0, 8), (0, 7, 1)] {
            (0..retains).for_each(|_| ok(wharf_queue_retain(queue)));
            (0..releases).for_each(|_| ok(wharf_queue_release(queue)));
            assert_eq!(references(queue), left);
        }
        ok(wharf_queue_release(queue));
        // SAFETY: a size of 0 needs no buffer.
        let status = unsafe { wharf_queue_get_info(queue, 3, 0, null_mut(), None) };
        fails(status, WHARF_INVALID_HANDLE, "not a live queue");
    });
}

#[test]
fn a_released_invented_or_mistaken_handle_is_invalid() {
    everywhere(|| {
        let released = queue_with(0, 0);
        ok(wharf_queue_release(released));
        let (live, event) = (queue_with(0, 0), out(|event| wharf_event_create(0, 0, event)));
        let invented = (1..64).chain([usize::MAX]).map(ptr::without_provenance_mut);
        for bad in invented.chain([released, event.cast(), stream_of(live).cast()]) {
            for call in [wharf_queue_retain, wharf_queue_release, wharf_queue_sync] {
                fails(call(bad), WHARF_INVALID_HANDLE, &format!("queue is {bad:p}"));
            }
        }
        fails(wharf_queue_retain(NULL_QUEUE), WHARF_INVALID_HANDLE, "queue is 0x0");
        fails(wharf_queue_release(NULL_QUEUE), WHARF_INVALID_HANDLE, "queue is 0x0");
        fails(wharf_event_sync(live.cast()), WHARF_INVALID_HANDLE, "not a live event");
        assert_eq!(references(live), 1);
    });
}

#[test]
fn thousands_of_queues_live_at_once() {
    everywhere(|| {
        let none = null_mut();
        // SAFETY: null parts are for Wharf to make.
        let create =
            |_| out(|queue| unsafe { wharf_queue_create_from(0, none, none, none, queue) });
        let queues: Vec<_> = (0..5000).map(create).collect();
        for queue in queues {
            assert_eq!(references(queue), 1);
            ok(wharf_queue_release(queue));
        }
    });
}

#[test]
fn the_last_release_finishes_the_queues_work() {
    everywhere(|| {
        let (device, mut host) = (OnDevice::new(&vec![3; 1 << 21]), vec![0u8; 1 << 22]);
        let (dst, queue) = (host.as_mut_ptr().cast(), queue_with(0, 0));
        // SAFETY: the host side holds the elements, and the release waits before it is read.
        ok(unsafe { wharf_get_vector_async(device.len, 1, device.start, 1, dst, 2, queue) });
        ok(wharf_queue_release(queue));
        assert!(host.chunks(2).rev().all(|pair| pair == [3, 0]));
    });
}

#[test]
fn every_property_can_be_asked_for() {
    on_the_driver(|_| {
        let flags = WHARF_QUEUE_PROFILING | WHARF_QUEUE_NON_BLOCKING;
        let wide = (1 << 32) + 16;
        let properties = [
            [WHARF_QUEUE_FLAGS, flags as i64],
            [WHARF_QUEUE_PRIORITY, 2],
            [WHARF_QUEUE_SIZE, wide],
            [WHARF_QUEUE_COMPUTE_UNITS, 1],
        ];
        let queue = out(|queue| create_queue(2, properties.as_flattened(), queue));
        assert_eq!(info::<i32>(queue, WHARF_QUEUE_INFO_DEVICE), 2);
        assert_eq!(info::<u64>(queue, WHARF_QUEUE_INFO_FLAGS), flags);
        assert_eq!(info::<i32>(queue, WHARF_QUEUE_INFO_PRIORITY), 2);
        assert_eq!(info::<u64>(queue, WHARF_QUEUE_INFO_SIZE), wide as u64);
        assert_eq!(info::<u32>(queue, WHARF_QUEUE_INFO_COMPUTE_UNITS), 1);
        assert_eq!(info::<u64>(NULL_QUEUE, WHARF_QUEUE_INFO_SIZE), 32 << 20);
        assert_eq!(references(NULL_QUEUE), 1);
    });
}

#[test]
fn a_query_follows_the_size_protocol() {
    everywhere(|| {
        let (queue, mut bytes) = (queue_with(0, 0), [9u8; 10]);
        let value = bytes[1..].as_mut_ptr().cast();
        // SAFETY: `value` is null, or has room for each size that is passed.
        let ask = |name, size, value, needed: Option<&mut usize>| unsafe {
            wharf_queue_get_info(queue, name, size, value, needed)
        };
        assert_eq!(out(|needed| ask(WHARF_QUEUE_INFO_FLAGS, 0, null_mut(), needed)), 8);
        fails(ask(WHARF_QUEUE_INFO_FLAGS, 7, value, None), WHARF_INVALID_VALUE, "size is 7");
        fails(ask(7, 9, value, None), WHARF_INVALID_VALUE, "name is 7");
        ok(ask(WHARF_QUEUE_INFO_DEVICE, 9, value, None));
        assert_eq!(bytes, [9, 0, 0, 0, 0, 9, 9, 9, 9, 9]);
    });
}

#[test]
fn a_queue_launches_no_kernel_while_it_keeps_to_the_copy_engines() {
    on_the_driver(|controls| {
        const FLAG: u64 = WHARF_QUEUE_COPY_ENGINES_ONLY;
        out(|micros| wharf_device_warm_up(0, micros));
        let queue = queue_with(0, FLAG);
        let launches_a_kernel = || {
            let (src, dst) = (OnDevice::new(sevens(1 << 14)), OnDevice::new(&[0; 1 << 15]));
            let before = controls.calls("cuLaunchKernel");
            // SAFETY: both sides hold the elements, and the call blocks.
            ok(unsafe { wharf_copy_vector(src.len, 1, src.start, 1, dst.start, 2, queue) });
            assert!(dst.read().chunks(2).all(|pair| pair == [7, 0]));
            controls.calls("cuLaunchKernel") > before
        };
        assert_eq!(info::<u64>(queue, WHARF_QUEUE_INFO_FLAGS), FLAG);
        assert!(!launches_a_kernel());
        assert_eq!(out(|old| wharf_queue_switch_flags(queue, FLAG, 0, old)), FLAG);
        assert!(launches_a_kernel());
        assert_eq!(out(|old| wharf_queue_switch_flags(queue, FLAG, 1, old)), 0);
        assert!(!launches_a_kernel());
    });
}

#[test]
fn a_bad_property_makes_no_queue() {
    everywhere(|| {
        let mut queue = NULL_QUEUE;
        for (properties, status, words) in [
            (&[5, 0][..], WHARF_INVALID_VALUE, "name is 5"),
            (&[WHARF_QUEUE_PRIORITY, 1, WHARF_QUEUE_PRIORITY, 1], WHARF_INVALID_VALUE, "twice"),
            (&[WHARF_QUEUE_FLAGS, 64], WHARF_INVALID_VALUE, "flags are 0x40"),
            (&[WHARF_QUEUE_PRIORITY, 3], WHARF_INVALID_VALUE, "priority is 3"),
            (&[WHARF_QUEUE_COMPUTE_UNITS, 0], WHARF_INVALID_VALUE, "compute_units is 0"),
            (&[WHARF_QUEUE_FLAGS, WHARF_QUEUE_ON_DEVICE as i64], WHARF_NOT_SUPPORTED, "ON_DEVICE"),
        ] {
            fails(create_queue(0, properties, Some(&mut queue)), status, words);
        }
        assert!(queue.is_null());
    });
}

#[test]
fn the_default_flag_gives_one_queue_until_its_last_release() {
    everywhere(|| {
        let queue = queue_with(0, WHARF_QUEUE_DEFAULT);
        assert_eq!(queue_with(0, WHARF_QUEUE_DEFAULT), queue);
        assert_eq!(out(|queue| wharf_get_default_queue(0, queue)), queue);
        assert_ne!(queue_with(1, WHARF_QUEUE_DEFAULT), queue);
        assert_eq!((references(queue), stream_of(NULL_QUEUE)), (3, stream_of(queue)));
        (0..3).for_each(|_| ok(wharf_queue_release(queue)));
        assert!(stream_of(NULL_QUEUE).is_null());
        assert_ne!(queue_with(0, WHARF_QUEUE_DEFAULT), queue);
    });
}

#[test]
fn the_default_queue_can_be_replaced_and_put_back() {
    everywhere(|| {
        let (first, queue) = (out(|queue| wharf_get_default_queue(0, queue)), queue_with(0, 0));
        fails(wharf_set_default_queue(1, queue), WHARF_INVALID_DEVICE, "not of device 1");
        for back in [first, NULL_QUEUE] {
            ok(wharf_set_default_queue(0, queue));
            assert_eq!(stream_of(NULL_QUEUE), stream_of(queue));
            ok(wharf_set_default_queue(0, back));
            assert!(stream_of(NULL_QUEUE).is_null());
        }
        ok(wharf_queue_release(first));
        ok(wharf_queue_sync(NULL_QUEUE));
    });
}

#[test]
fn the_observer_is_told_of_each_queue_by_its_handle() {
    type Changes = Mutex<Vec<(wharf_queue_t, i32, i32)>>;
    unsafe extern "C" fn note(queue: wharf_queue_t, device: i32, created: i32, to: *mut c_void) {
        // SAFETY: the test passes its `Changes`, which outlive the observer.
        unsafe { &*to.cast::<Changes>() }.lock().unwrap().push((queue, device, created));
    }
    uninitialised(|| {
        let changes = Changes::default();
        let observe = |observer| {
            // SAFETY: `note` gets the changes that it expects, which outlive the runtime.
            ok(unsafe {
                wharf_set_queue_observer(observer, (&raw const changes).cast_mut().cast())
            });
        };
        ok(wharf_init());
        observe(Some(note));
        let (released, left) = (queue_with(1, 0), queue_with(2, 0));
        ok(wharf_queue_release(released));
        observe(None);
        ok(wharf_queue_release(queue_with(0, 0)));
        observe(Some(note));
        ok(wharf_finalize());
        let expected = [(released, 1, 1), (left, 2, 1), (released, 1, 0), (left, 2, 0)];
        assert_eq!(*changes.lock().unwrap(), expected);
    });
}

#[test]
fn switching_a_flag_gives_the_old_ones_and_takes_effect() {
    everywhere(|| {
        let (queue, device) = (queue_with(0, WHARF_QUEUE_OUT_OF_ORDER), OnDevice::new(&[0; 2]));
        let switch = |flags, on| out(|old| wharf_queue_switch_flags(queue, flags, on, old));
        let next_timing = || {
            let (mut start, mut end) = (-1.0, -1.0);
            let bytes =
                out(|it| wharf_queue_next_timing(queue, Some(&mut start), Some(&mut end), it));
            assert!(start == 0.0 && start <= end);
            bytes
        };
        assert_eq!(switch(WHARF_QUEUE_PROFILING, 1), WHARF_QUEUE_OUT_OF_ORDER);
        device.write_async(&[1, 2], queue);
        assert_eq!(
            switch(WHARF_QUEUE_OUT_OF_ORDER, 0),
            WHARF_QUEUE_OUT_OF_ORDER | WHARF_QUEUE_PROFILING
        );
        assert_eq!([next_timing(), next_timing()], [2, 0]);
        let status = wharf_queue_switch_flags(queue, WHARF_QUEUE_DEFAULT, 1, Some(&mut 0));
        fails(status, WHARF_INVALID_VALUE, "flags to switch are 0x8");
    });
}

#[test]
fn a_barrier_orders_a_download_after_an_upload() {
    everywhere(|| {
        let (device, mut last) = (OnDevice::new(&vec![0; 1 << 22]), 0u8);
        let (src, dst) = (device.start.wrapping_add((1 << 22) - 1), (&raw mut last).cast());
        let queue = queue_with(0, WHARF_QUEUE_OUT_OF_ORDER);
        device.write_async(sevens(1 << 22), queue);
        ok(wharf_queue_barrier(queue));
        // SAFETY: each side is one byte, and the queue is waited for before `last` is read.
        ok(unsafe { wharf_get_vector_async(1, 1, src, 1, dst, 1, queue) });
        ok(wharf_queue_sync(queue));
        assert_eq!(last, 7);
    });
}

#[test]
fn a_failure_of_the_device_is_returned_by_the_wait_and_the_release() {
    cuda().run(|controls| {
        ok(wharf_init());
        let queue = queue_with(0, 0);
        let device = ManuallyDrop::new(OnDevice::new(&[0; 2]));
        controls.holding(|| {
            device.write_async(&[1, 2], queue);
            controls.fail_device(0);
        });
        fails(wharf_queue_sync(queue), WHARF_DRIVER_ERROR, "wharf_queue_sync: cu");
        fails(wharf_queue_release(queue), WHARF_DRIVER_ERROR, "wharf_queue_release: cu");
        fails(wharf_queue_release(queue), WHARF_INVALID_HANDLE, "not a live queue");
        Ok(())
    });
}
