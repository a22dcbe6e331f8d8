//! Queues: making, counting, querying, ordering and waiting.

use cty::c_void;
use wharf::{Lent, Queue, QueueFlags, QueueOptions, raw};
use wharf_core::error;

use crate::arguments::{UserData, pairs, required, write_sized};
use crate::handles::{Object, wharf_queue_t};
use crate::session::{Session, query, with_session};
use crate::status::{guard, wharf_status};

/// A property: any of the flags from `WHARF_QUEUE_OUT_OF_ORDER` to `WHARF_QUEUE_COPY_ENGINES_ONLY`.
pub const WHARF_QUEUE_FLAGS: i64 = 1;
/// A property: the priority of the queue's stream. 0 is normal, 1 medium and 2 high.
pub const WHARF_QUEUE_PRIORITY: i64 = 2;
/// A property: bytes of staging for this queue, at least 4096.
pub const WHARF_QUEUE_SIZE: i64 = 3;
/// A property: the multiprocessors that the queue's kernels are confined to, from 1 to the device's
/// count. The driver may round that up. Such a queue is always `WHARF_QUEUE_NON_BLOCKING`.
pub const WHARF_QUEUE_COMPUTE_UNITS: i64 = 4;

/// A flag: async transfers may overlap, and are ordered only by events and barriers.
pub const WHARF_QUEUE_OUT_OF_ORDER: u64 = 1;
/// A flag: the queue notes when each transfer starts and ends.
pub const WHARF_QUEUE_PROFILING: u64 = 2;
/// A flag: kernels enqueue on the queue. It gives `WHARF_NOT_SUPPORTED`.
pub const WHARF_QUEUE_ON_DEVICE: u64 = 4;
/// A flag: become the device's default queue, or retain and return the one made so before.
pub const WHARF_QUEUE_DEFAULT: u64 = 8;
/// A flag: the queue's stream does not synchronise with the null stream.
pub const WHARF_QUEUE_NON_BLOCKING: u64 = 16;
/// A flag: the queue's transfers launch none of Wharf's kernels, so they never wait for a free
/// multiprocessor. Narrow layouts on the device are then much slower.
pub const WHARF_QUEUE_COPY_ENGINES_ONLY: u64 = 32;

/// A query for an `int32_t`: the queue's device.
pub const WHARF_QUEUE_INFO_DEVICE: i32 = 1;
/// A query for a `uint64_t`: its flags as they are now.
pub const WHARF_QUEUE_INFO_FLAGS: i32 = 2;
/// A query for a `uint32_t`: its reference count.
pub const WHARF_QUEUE_INFO_REFERENCE_COUNT: i32 = 3;
/// A query for an `int32_t`: its priority.
pub const WHARF_QUEUE_INFO_PRIORITY: i32 = 4;
/// A query for a `uint64_t`: its bytes of staging.
pub const WHARF_QUEUE_INFO_SIZE: i32 = 5;
/// A query for a `uint32_t`: the compute units that were requested for it, or else the device's
/// count.
pub const WHARF_QUEUE_INFO_COMPUTE_UNITS: i32 = 6;

/// Is called when a queue has been created (`created` is 1) or is being destroyed (0), on the
/// thread that does so. The handle only identifies the queue: the observer must not call Wharf.
pub type wharf_queue_observer = Option<
    unsafe extern "C" fn(queue: wharf_queue_t, device: i32, created: i32, user_data: *mut c_void),
>;

/// Makes a queue with a stream of its own and one reference.
///
/// `properties` holds (name, value) pairs that end at a name of 0, and null means none. An unknown
/// or repeated name, or an unknown flag, gives `WHARF_INVALID_VALUE`.
///
/// # Safety
///
/// The list ends with a name of 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_queue_create(
    device: i32,
    properties: *const i64,
    queue: Option<&mut wharf_queue_t>,
) -> wharf_status {
    query("wharf_queue_create", ("queue", queue), |session| {
        let device = session.device(device)?;
        // SAFETY: the caller vouches for the list.
        let queue = device.queue_with(&QueueOptions::parse(unsafe { pairs(properties) })?)?;
        session.queues.share(queue.id(), &queue)
    })
}

/// Makes a queue on the application's stream, which may be the null stream, with its BLAS and
/// sparse handles unless they are null. Wharf binds those to the stream, and destroys none of them.
///
/// # Safety
///
/// The stream and the handles are live and of this device. The handles outlive the queue. The
/// stream may be destroyed once its work is done, after which the queue is only released.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_queue_create_from(
    device: i32,
    stream: *mut c_void,
    blas_handle: *mut c_void,
    sparse_handle: *mut c_void,
    queue: Option<&mut wharf_queue_t>,
) -> wharf_status {
    query("wharf_queue_create_from", ("queue", queue), |session| {
        let lent = Lent::stream(stream).with_blas(blas_handle).with_sparse(sparse_handle);
        // SAFETY: the caller's contract is the same.
        let queue = unsafe { session.device(device)?.queue_from_raw(lent) }?;
        session.queues.share(queue.id(), &queue)
    })
}

/// Adds a reference. A null queue has none, and gives `WHARF_INVALID_HANDLE` here and on release.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_retain(queue: wharf_queue_t) -> wharf_status {
    with_session("wharf_queue_retain", |session| session.queues.retain(queue))
}

/// Releases a reference. The last release finishes the queue's work first. It returns any error of
/// that work, and destroys the queue even then.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_release(queue: wharf_queue_t) -> wharf_status {
    with_session("wharf_queue_release", |session| {
        session.queues.release(queue)?.map_or(Ok(()), |last| last.close())
    })
}

/// Waits for all the work on the queue, and returns any error of its async transfers.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_sync(queue: wharf_queue_t) -> wharf_status {
    with_session("wharf_queue_sync", |session| session.queue(queue)?.wait())
}

/// Gives 1 if all the work on the queue is done, or else 0.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_poll(queue: wharf_queue_t, done: Option<&mut i32>) -> wharf_status {
    query("wharf_queue_poll", ("done", done), |session| Ok(session.queue(queue)?.poll()?.into()))
}

/// Makes the queue's later work wait for all its earlier work, as an in-order queue always does.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_barrier(queue: wharf_queue_t) -> wharf_status {
    with_session("wharf_queue_barrier", |session| session.queue(queue)?.barrier())
}

/// Answers one of the queries `WHARF_QUEUE_INFO_*`. A null `value` asks only for the size, and
/// `size_needed` may be null. Too small a `size` gives `WHARF_INVALID_VALUE`.
///
/// # Safety
///
/// `value` is null, or has room for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_queue_get_info(
    queue: wharf_queue_t,
    name: i32,
    size: usize,
    value: *mut c_void,
    size_needed: Option<&mut usize>,
) -> wharf_status {
    with_session("wharf_queue_get_info", |session| {
        let queue = session.queue(queue)?;
        let (device, options) = (queue.device(), queue.options()?);
        let answer: &[u8] = match name {
            WHARF_QUEUE_INFO_DEVICE => &device.index().to_ne_bytes(),
            WHARF_QUEUE_INFO_FLAGS => &options.flags.bits().to_ne_bytes(),
            // Wharf's own queue on the null stream exists even if the caller has no reference to
            // it.
            WHARF_QUEUE_INFO_REFERENCE_COUNT => {
                &session.queues.references(queue.id()).unwrap_or(1).to_ne_bytes()
            }
            WHARF_QUEUE_INFO_PRIORITY => &(options.priority as i32).to_ne_bytes(),
            WHARF_QUEUE_INFO_SIZE => {
                let usual = raw::settings(&session.wharf).staging_bytes;
                &(options.staging_bytes.unwrap_or(usual) as u64).to_ne_bytes()
            }
            WHARF_QUEUE_INFO_COMPUTE_UNITS => {
                &options.compute_units.unwrap_or(device.properties().multiprocessors).to_ne_bytes()
            }
            _ => return Err(error!(InvalidValue, "name is {name}"; "the queries run from 1 to 6")),
        };
        // SAFETY: the caller's contract is the same.
        unsafe { write_sized(answer, size, value, size_needed) }
    })
}

/// Turns `WHARF_QUEUE_OUT_OF_ORDER`, `WHARF_QUEUE_PROFILING` or `WHARF_QUEUE_COPY_ENGINES_ONLY` on,
/// or off if `on` is 0, and gives the previous flags. A change of order waits for the queue first.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_switch_flags(
    queue: wharf_queue_t,
    flags: u64,
    on: i32,
    old_flags: Option<&mut u64>,
) -> wharf_status {
    query("wharf_queue_switch_flags", ("old_flags", old_flags), |session| {
        Ok(session.queue(queue)?.switch_flags(QueueFlags::parse(flags)?, on != 0)?.bits())
    })
}

/// Gives the times and the payload of a profiling queue's oldest transfer that has not been
/// reported yet. Times count from the start of the queue's first profiled transfer. If the transfer
/// has not finished, or there is none, all three results are 0.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_next_timing(
    queue: wharf_queue_t,
    start_micros: Option<&mut f64>,
    end_micros: Option<&mut f64>,
    bytes: Option<&mut usize>,
) -> wharf_status {
    guard("wharf_queue_next_timing", || {
        let start = required("start_micros", start_micros)?;
        let (end, bytes) = (required("end_micros", end_micros)?, required("bytes", bytes)?);
        let timing = Session::get()?.queue(queue)?.next_timing()?;
        (*start, *end, *bytes) =
            timing.map_or((0.0, 0.0, 0), |it| (it.start_micros, it.end_micros, it.bytes));
        Ok(())
    })
}

/// Gives a new reference to a device's default queue, which the caller releases.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_get_default_queue(
    device: i32,
    queue: Option<&mut wharf_queue_t>,
) -> wharf_status {
    query("wharf_get_default_queue", ("queue", queue), |session| {
        let queue = session.device(device)?.default_queue()?;
        session.queues.share(queue.id(), &queue)
    })
}

/// Makes a queue its device's default until its last release. Null goes back to the null stream.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_set_default_queue(device: i32, queue: wharf_queue_t) -> wharf_status {
    with_session("wharf_set_default_queue", |session| {
        let device = session.device(device)?;
        let queue = (!queue.is_null()).then(|| session.queues.get(queue)).transpose()?;
        device.set_default_queue(queue.as_ref())
    })
}

/// Calls `observer` whenever a queue is created or destroyed. It replaces any earlier observer, and
/// null removes that.
///
/// # Safety
///
/// `observer` can be called with `user_data`, on any thread, until the last finalize returns, or
/// until it has been replaced and the calls that were then under way have returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_set_queue_observer(
    observer: wharf_queue_observer,
    user_data: *mut c_void,
) -> wharf_status {
    let user_data = UserData(user_data);
    with_session("wharf_set_queue_observer", |session| {
        session.wharf.observe_queues(move |change| {
            let Some(observer) = observer else { return };
            let (queue, device) = (Queue::handle(change.id), change.device as i32);
            // SAFETY: the caller vouches for the observer.
            unsafe { observer(queue, device, change.created.into(), user_data.get()) }
        })
    })
}
