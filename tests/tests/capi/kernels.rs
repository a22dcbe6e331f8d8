//! Loading and launching the application's kernels.

use std::ffi::c_char;
use std::ptr::{null, null_mut};

use wharf_capi::*;
use wharf_tests::Object;

use crate::{NULL_QUEUE, OnDevice, fails, host, initialised, ok, on_the_driver, out, text};

pub(crate) const PTX: &str = include_str!("../../../check/src/order/launches.ptx");

pub(crate) fn load(
    image: &str,
    log: &mut [c_char],
    module: Option<&mut wharf_module_t>,
) -> wharf_status {
    // SAFETY: the image is text, and it and the log have the lengths given.
    unsafe {
        wharf_module_load(
            0,
            image.as_ptr().cast(),
            image.len(),
            log.as_mut_ptr(),
            log.len(),
            module,
        )
    }
}

#[test]
fn a_kernel_outlives_its_modules_handle_and_runs_in_the_queues_order() {
    on_the_driver(|controls| {
        let (words, mut log) = (OnDevice::new(&[0; 8]), [1; 4]);
        let modules = controls.live(Object::Module);
        let module = out(|module| load(PTX, &mut log, module));
        // SAFETY: the name is null or a C string.
        let kernel = out(|kernel| unsafe {
            wharf_module_get_kernel(module, c"check_grid".as_ptr(), kernel)
        });
        ok(wharf_module_release(module));
        assert_eq!(log, [0, 1, 1, 1]);

        let (mut add, mut start, mut times) = (10u8, words.start, 2u32);
        let arguments = [(&raw mut add).cast(), (&raw mut start).cast(), (&raw mut times).cast()];
        // SAFETY: the grid is null or whole, and the arguments are the kernel's, for two words.
        let launch = |blocks: *const u32| unsafe {
            wharf_kernel_launch(kernel, blocks, [1; 3].as_ptr(), 4, arguments.as_ptr(), NULL_QUEUE)
        };
        words.write_async(&[1, 0, 0, 0, 2, 0, 0, 0], NULL_QUEUE);
        ok(launch([1, 2, 1].as_ptr()));
        fails(launch(null()), WHARF_INVALID_POINTER, "blocks is null");
        ok(wharf_kernel_release(kernel));
        fails(launch([1; 3].as_ptr()), WHARF_INVALID_HANDLE, "not a live kernel");
        assert_eq!(controls.live(Object::Module), modules);
        assert_eq!(words.read(), [16, 0, 0, 0, 19, 0, 0, 0]);
    });
}

#[test]
fn a_broken_image_gives_as_much_of_the_drivers_log_as_fits() {
    on_the_driver(|_| {
        let (mut module, mut log) = (null_mut(), [1; 200]);
        fails(load("junk", &mut log, Some(&mut module)), WHARF_INVALID_VALUE, "near 'junk'");
        assert!(text(log.as_ptr()).ends_with("Aborted") && module.is_null());
        fails(load("junk", &mut log[..6], Some(&mut module)), WHARF_INVALID_VALUE, "junk");
        assert_eq!(text(log.as_ptr()), "ptxas");
        // SAFETY: the call is refused before it reads or writes anything.
        let status = unsafe { wharf_module_load(0, null(), 4, null_mut(), 9, Some(&mut module)) };
        fails(status, WHARF_INVALID_POINTER, "image is null");

        // This module is left to finalize.
        let module = out(|module| load(PTX, &mut [], module));
        // SAFETY: the name is null or a C string.
        let get = |name| unsafe { wharf_module_get_kernel(module, name, Some(&mut null_mut())) };
        fails(get(c"absent".as_ptr()), WHARF_INVALID_VALUE, "kernel absent");
        fails(get(null()), WHARF_INVALID_POINTER, "name is null");
    });
}

#[test]
fn the_host_back_end_loads_nothing() {
    host().run(|_| {
        initialised(|| {
            fails(load(PTX, &mut [], Some(&mut null_mut())), WHARF_NOT_SUPPORTED, "host back end")
        });
        Ok(())
    });
}
