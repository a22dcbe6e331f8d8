//! Loading the application's own kernels, and launching them.

use std::ffi::CStr;
use std::ptr;

use cty::{c_char, c_void};
use wharf::{Grid, LoadError, Result};
use wharf_core::{ensure, error};

use crate::arguments::checked_slice;
use crate::handles::{wharf_kernel_t, wharf_module_t, wharf_queue_t};
use crate::session::{query, with_session};
use crate::status::wharf_status;

/// Loads device code: PTX, a cubin or a fatbin on CUDA, and a code object or a bundle on HIP. The
/// image is copied, and needs no final NUL. This may wait for all work on the device. A broken
/// image gives `WHARF_INVALID_VALUE`, and the host back end gives `WHARF_NOT_SUPPORTED`.
///
/// Unless `log` is null, it gets as much of the driver's log as fits `log_size` with a NUL, whatever
/// the status. The log is empty after a success, and always on HIP.
///
/// # Safety
///
/// `image` has `bytes` bytes, and a binary image is complete. `log` is null, or has `log_size`
/// bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_module_load(
    device: i32,
    image: *const c_void,
    bytes: usize,
    log: *mut c_char,
    log_size: usize,
    module: Option<&mut wharf_module_t>,
) -> wharf_status {
    let write_log = |text: &str| {
        if let Some(room) = log_size.checked_sub(1).filter(|_| !log.is_null()) {
            let len = text.len().min(room);
            // SAFETY: the caller vouches for `log_size` bytes, which is above `len`.
            unsafe {
                ptr::copy_nonoverlapping(text.as_ptr(), log.cast(), len);
                log.add(len).write(0);
            }
        }
    };
    write_log("");
    query("wharf_module_load", ("module", module), |session| {
        // SAFETY: the caller vouches for the image.
        let loaded =
            unsafe { session.device(device)?.load(checked_slice("image", image.cast(), bytes)?) };
        session.modules.insert(&loaded.inspect_err(|failure: &LoadError| write_log(failure.log()))?)
    })
}

/// Releases a module's handle. Its kernels' handles stay valid. The release of the last of these
/// handles waits for Wharf's launches and transfers, and unloads the code.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_module_release(module: wharf_module_t) -> wharf_status {
    with_session("wharf_module_release", |session| session.modules.release(module).map(drop))
}

/// Gives a new handle for the kernel with this name, or `WHARF_INVALID_VALUE`. This may wait for all
/// work on the device, so look a kernel up once and keep it.
///
/// # Safety
///
/// `name` is null, or ends with a NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_module_get_kernel(
    module: wharf_module_t,
    name: *const c_char,
    kernel: Option<&mut wharf_kernel_t>,
) -> wharf_status {
    query("wharf_module_get_kernel", ("kernel", kernel), |session| {
        ensure!(!name.is_null(), else InvalidPointer, "name is null");
        // SAFETY: the caller vouches for a name that is not null.
        let (name, module) = (unsafe { CStr::from_ptr(name) }, session.modules.get(module)?);
        let text = name
            .to_str()
            .map_err(|_| error!(InvalidValue, "name is {name:?}"; "it must be UTF-8"))?;
        session.kernels.insert(&module.kernel(text)?)
    })
}

/// Releases a kernel's handle. Launches that are already enqueued still run.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_kernel_release(kernel: wharf_kernel_t) -> wharf_status {
    with_session("wharf_kernel_release", |session| session.kernels.release(kernel).map(drop))
}

/// Enqueues a kernel behind all the queue's earlier work, and returns without waiting. `blocks` and
/// `threads` give the grid and each block along x, y and z, and with no blocks nothing is launched.
/// `arguments` lists the address of each parameter's value, as for `cudaLaunchKernel`, and the
/// values are copied during the call. Freeing memory waits for the launch.
///
/// # Safety
///
/// `blocks` and `threads` are null, or have 3 entries. The arguments match the kernel's parameters.
/// The memory that it touches stays valid, and nothing else disturbs it, until it is done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_kernel_launch(
    kernel: wharf_kernel_t,
    blocks: *const u32,
    threads: *const u32,
    shared_bytes: u32,
    arguments: *const *mut c_void,
    queue: wharf_queue_t,
) -> wharf_status {
    with_session("wharf_kernel_launch", |session| {
        let extents = |name, array| -> Result<[u32; 3]> {
            // SAFETY: the caller vouches for both arrays.
            unsafe { checked_slice(name, array, 3) }.map(|it| [it[0], it[1], it[2]])
        };
        let grid = Grid::new(extents("blocks", blocks)?, extents("threads", threads)?);
        let (kernel, queue) = (session.kernels.get(kernel)?, session.queue(queue)?);
        // SAFETY: the caller's contract is the same.
        unsafe {
            queue.launch_list(&kernel, &grid.with_shared_bytes(shared_bytes), arguments.cast())
        }
    })
}
