//! Pinning a read-only mapping, such as that of a file of weights.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::{ptr, slice};

use wharf::{Backend, Batch, Config, Memory, Result, Status, View, ViewMut, Wharf};
use wharf_tests::{Setting, Standin, assert_fails};

use crate::{on, on_each, words};

const N: usize = 1 << 16;

/// Maps a file of [`words`] for reading, until the process ends.
fn weights() -> *mut u32 {
    let mut file = tempfile::tempfile().expect("there is room for a file");
    file.write_all(bytemuck::cast_slice(&words(N))).expect("the file is written");
    // SAFETY: a new mapping at an address of the system's choice disturbs nothing.
    let start = unsafe {
        libc::mmap(ptr::null_mut(), 4 * N, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0)
    };
    assert_ne!(start, libc::MAP_FAILED);
    start.cast()
}

fn is_a_source_and_no_destination(wharf: &Wharf) -> Result<()> {
    let (queue, start) = (wharf.device(0)?.queue()?, weights());
    let (mut device, mut writable) = (queue.zeros::<u32>(N)?, queue.pinned_zeros::<u32>(N)?);
    // SAFETY: the mapping is never unmapped, and every call that would write it is refused.
    unsafe {
        wharf.pin(start.cast(), 4 * N)?;
        assert_eq!(wharf.memory_at(start)?, Memory::Pinned);
        assert_fails(wharf.pin(start.cast(), 4 * N), Status::InvalidPointer, "pin");
        queue.set(View::from(slice::from_raw_parts(start, N)).reverse(0)?, &mut device)?;
        assert!(queue.download(&device)?.iter().rev().eq(&words(N)));

        let dst = || ViewMut::from_raw_parts(start, &[N], &[4]);
        let mut batch = Batch::new();
        batch.push(&device, &mut writable)?;
        batch.push(&device, dst()?)?;
        for refused in [
            queue.get(&device, dst()?),
            queue.copy_async(&device, dst()?.reverse(0)?),
            queue.copy(&words(N), dst()?),
            queue.fill(dst()?, 0),
            queue.copy_batch(&mut batch),
        ] {
            assert_fails(refused, Status::InvalidPointer, "pinned for reading");
        }
        wharf.unpin(start.cast())?;
    }
    assert_eq!(wharf.memory_at(start)?, Memory::Pageable);
    Ok(())
}

#[test]
fn a_read_only_mapping_is_pinned_as_a_source_and_refused_as_a_destination() {
    on_each(|wharf, _| is_a_source_and_no_destination(wharf));
    Standin::no_driver().run(|_| {
        let config = Config::new().with_backend(Backend::Host);
        is_a_source_and_no_destination(&Wharf::with_config(&config)?)
    });
}

#[test]
fn a_driver_that_cannot_pin_for_reading_says_so_and_the_mapping_stays_usable() {
    let drivers = [
        (Standin::old_cuda(), Backend::Cuda),
        (Standin::cuda().set(Setting::Integrated(true)), Backend::Cuda),
        #[cfg(feature = "rocm")]
        (Standin::hip(5), Backend::Hip),
        #[cfg(feature = "rocm")]
        (Standin::hip(7).fail(wharf_tests::Fault::always("hipHostRegister", 1)), Backend::Hip),
    ];
    for (standin, backend) in drivers {
        on(standin, backend, |wharf, _| {
            let (queue, start) = (wharf.device(0)?.queue()?, weights());
            // SAFETY: the mapping is never unmapped.
            let (pinned, weights) =
                unsafe { (wharf.pin(start.cast(), 4 * N), slice::from_raw_parts(start, N)) };
            assert_fails(pinned, Status::NotSupported, "cannot pin read-only memory");
            assert_eq!(queue.download(&queue.upload(weights)?)?, words(N));
            Ok(())
        });
    }
}
