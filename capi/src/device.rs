//! Finding devices, choosing one, and describing them.

use std::array;
use std::mem::offset_of;

use cty::c_char;
use wharf::{PoolStatus, Properties};
use wharf_core::ensure;

use crate::arguments::{required, write_sized};
use crate::session::{Session, query, with_session};
use crate::status::{guard, wharf_status};

/// A device's properties. Later versions only add fields at the end.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct wharf_device_properties {
    /// The caller sets this to the size of the struct, and Wharf to the bytes that it filled in.
    pub size: u64,
    /// The product's name.
    pub name: [c_char; 256],
    /// The instruction set, as compilers name it: "sm_90", "gfx90a", or "host".
    pub architecture: [c_char; 64],
    /// Bytes of device memory.
    pub memory_bytes: u64,
    /// The highest clock rate of a multiprocessor, in kHz.
    pub clock_khz: u32,
    /// The major part of the compute capability.
    pub capability_major: u32,
    /// Its minor part.
    pub capability_minor: u32,
    /// Both as one number, as MAGMA has it: 860 for 8.6.
    pub capability_number: u32,
    /// Multiprocessors, which AMD calls compute units.
    pub multiprocessors: u32,
    /// The most threads in a block.
    pub threads_per_block: u32,
    /// The most threads on a multiprocessor at one time.
    pub threads_per_multiprocessor: u32,
    /// Bytes of shared memory that a block may have.
    pub shared_bytes_per_block: u32,
    /// The same, if its kernel opts in.
    pub shared_bytes_per_block_opt_in: u32,
    /// Bytes of shared memory on a multiprocessor.
    pub shared_bytes_per_multiprocessor: u32,
    /// 1 if the device and the host share their physical memory, or else 0.
    pub integrated: u32,
    /// 1 if the device has managed memory, or else 0.
    pub managed_memory: u32,
    /// 1 if its memory pool is on, or else 0.
    pub pool_enabled: u32,
    /// 1 if a pool of the driver's serves it, or 0 if Wharf's own does.
    pub pool_native: u32,
    /// The pool's initial size.
    pub pool_initial_bytes: usize,
    /// Its largest size, or `SIZE_MAX`.
    pub pool_max_bytes: usize,
    /// The bytes of its live allocations, as they were asked for.
    pub pool_used_bytes: usize,
    /// The highest value that `pool_used_bytes` has had.
    pub pool_peak_bytes: usize,
    /// The device memory that it holds, in use or not.
    pub pool_reserved_bytes: usize,
    /// The allocations that it has made.
    pub pool_allocations: u64,
}

/// The size of the fields that every release has. Later fields follow them, and are written only if
/// the caller's struct has room.
const LEAST_PROPERTIES_BYTES: usize =
    offset_of!(wharf_device_properties, pool_allocations) + size_of::<u64>();

impl wharf_device_properties {
    fn new(properties: &Properties, pool: &PoolStatus) -> Self {
        Self {
            size: size_of::<Self>() as u64,
            name: padded(properties.name()),
            architecture: padded(properties.architecture()),
            memory_bytes: properties.memory_bytes,
            clock_khz: properties.clock_khz,
            capability_major: properties.capability.0,
            capability_minor: properties.capability.1,
            capability_number: properties.capability_number(),
            multiprocessors: properties.multiprocessors,
            threads_per_block: properties.threads_per_block,
            threads_per_multiprocessor: properties.threads_per_multiprocessor,
            shared_bytes_per_block: properties.shared_bytes_per_block,
            shared_bytes_per_block_opt_in: properties.shared_bytes_per_block_opt_in,
            shared_bytes_per_multiprocessor: properties.shared_bytes_per_multiprocessor,
            integrated: properties.integrated.into(),
            managed_memory: properties.managed_memory.into(),
            pool_enabled: pool.options.enabled.into(),
            pool_native: pool.native.into(),
            pool_initial_bytes: pool.options.initial_bytes,
            pool_max_bytes: pool.options.max_bytes.unwrap_or(usize::MAX),
            pool_used_bytes: pool.used_bytes,
            pool_peak_bytes: pool.peak_bytes,
            pool_reserved_bytes: pool.reserved_bytes,
            pool_allocations: pool.allocations,
        }
    }
}

/// The text, followed by at least one NUL.
fn padded<const N: usize>(text: &str) -> [c_char; N] {
    let mut bytes = text.bytes().take(N - 1);
    array::from_fn(|_| bytes.next().unwrap_or(0) as c_char)
}

/// The number of devices, at most 32. Without a GPU it is 0, unless the host back end was chosen.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_device_count(count: Option<&mut i32>) -> wharf_status {
    query("wharf_device_count", ("count", count), |session| Ok(session.wharf.device_count() as i32))
}

/// The numbers of all the devices. The sizes are in bytes, as for `wharf_queue_get_info`.
///
/// # Safety
///
/// `devices` is null, or has room for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_device_list(
    size: usize,
    devices: *mut i32,
    size_needed: Option<&mut usize>,
) -> wharf_status {
    with_session("wharf_device_list", |session| {
        let list: Vec<_> = session.wharf.devices().map(|device| device.index() as i32).collect();
        // SAFETY: the caller's contract is the same.
        unsafe { write_sized(&list, size, devices.cast(), size_needed) }
    })
}

/// The calling thread's current device, which Wharf shares with the vendor's runtime.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_get_device(device: Option<&mut i32>) -> wharf_status {
    query("wharf_get_device", ("device", device), |session| {
        Ok(session.wharf.current_device()?.index() as i32)
    })
}

/// Chooses the calling thread's device, for the vendor's runtime too. No other call changes it.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_set_device(device: i32) -> wharf_status {
    with_session("wharf_set_device", |session| session.device(device)?.make_current())
}

/// The device that this MPI rank should use: the launcher's local rank, modulo the device count.
/// Without a launcher it is 0. A malformed variable gives `WHARF_INVALID_VALUE`. Pass the result to
/// `wharf_set_device`.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_device_for_rank(device: Option<&mut i32>) -> wharf_status {
    query("wharf_device_for_rank", ("device", device), |session| {
        Ok(session.wharf.device_for_rank()?.index() as i32)
    })
}

/// Describes a device without opening it. Set `properties->size` first.
///
/// # Safety
///
/// `properties` is null, or has as many bytes as its `size` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_device_get_properties(
    device: i32,
    properties: *mut wharf_device_properties,
) -> wharf_status {
    guard("wharf_device_get_properties", || {
        // SAFETY: the struct starts with its size in every version.
        let size = *required("properties", unsafe { properties.cast::<u64>().as_mut() })?;
        ensure!(size >= LEAST_PROPERTIES_BYTES as u64, else InvalidValue,
            "properties->size is {size}, below {LEAST_PROPERTIES_BYTES}";
            "set it to the size of the struct");
        let session = Session::get()?;
        let device = session.device(device)?;
        let mut answer = wharf_device_properties::new(device.properties(), &device.pool()?);
        answer.size = answer.size.min(size);
        // SAFETY: both structs have that many bytes.
        unsafe {
            properties.cast::<u8>().copy_from((&raw const answer).cast(), answer.size as usize)
        };
        Ok(())
    })
}

/// The bytes of a device's memory that are free now, and its total size.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_device_get_memory(
    device: i32,
    free_bytes: Option<&mut u64>,
    total_bytes: Option<&mut u64>,
) -> wharf_status {
    guard("wharf_device_get_memory", || {
        let out = (required("free_bytes", free_bytes)?, required("total_bytes", total_bytes)?);
        let usage = Session::get()?.device(device)?.memory_usage()?;
        (*out.0, *out.1) = (usage.free_bytes, usage.total_bytes);
        Ok(())
    })
}

/// Does the set-up that the first transfers would otherwise wait for: it opens the device, loads
/// the kernels, pins a ring and starts the workers. Gives the microseconds that this took.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_device_warm_up(device: i32, micros: Option<&mut f64>) -> wharf_status {
    query("wharf_device_warm_up", ("micros", micros), |session| {
        Ok(session.device(device)?.warm_up()?.as_secs_f64() * 1e6)
    })
}

/// Waits for all work on a device, Wharf's or not.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_device_sync(device: i32) -> wharf_status {
    with_session("wharf_device_sync", |session| session.device(device)?.wait())
}
