//! Events: points in a queue that the host and other queues can wait for.

use std::sync::Arc;

use cty::c_void;
use wharf_core::error;

use crate::handles::{wharf_event_t, wharf_queue_t};
use crate::session::{query, with_session};
use crate::status::wharf_status;

/// A flag: the event has timing, which makes it more expensive.
pub const WHARF_EVENT_TIMED: u64 = 1;

/// Makes an event for a device's queues. `flags` is 0 or `WHARF_EVENT_TIMED`. Until it is recorded,
/// an event is complete.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_event_create(
    device: i32,
    flags: u64,
    event: Option<&mut wharf_event_t>,
) -> wharf_status {
    query("wharf_event_create", ("event", event), |session| {
        let device = session.device(device)?;
        let event = match flags {
            0 => device.event(),
            WHARF_EVENT_TIMED => device.timed_event(),
            _ => Err(error!(InvalidValue, "flags is {flags:#x}"; "an event's only flag is TIMED")),
        };
        session.events.insert(&Arc::new(event?))
    })
}

/// Wraps the application's `cudaEvent_t`, which Wharf does not destroy.
///
/// # Safety
///
/// The application's event is of this device, and outlives the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wharf_event_create_from(
    device: i32,
    native: *mut c_void,
    event: Option<&mut wharf_event_t>,
) -> wharf_status {
    query("wharf_event_create_from", ("event", event), |session| {
        // SAFETY: the caller's contract is the same.
        let event = unsafe { session.device(device)?.event_from_raw(native) }?;
        session.events.insert(&Arc::new(event))
    })
}

/// Releases an event. Queues that were told to wait for it still do.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_event_release(event: wharf_event_t) -> wharf_status {
    with_session("wharf_event_release", |session| session.events.release(event).map(drop))
}

/// The driver's event, a `cudaEvent_t`.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_event_get_native(
    event: wharf_event_t,
    native: Option<&mut *mut c_void>,
) -> wharf_status {
    query("wharf_event_get_native", ("native", native), |session| {
        Ok(session.events.get(event)?.raw())
    })
}

/// Records the event after all the work so far on a queue of the event's device.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_event_record(event: wharf_event_t, queue: wharf_queue_t) -> wharf_status {
    with_session("wharf_event_record", |session| {
        let event = session.events.get(event)?;
        session.queue(queue)?.record(&event)
    })
}

/// Waits for the work before the event's latest record.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_event_sync(event: wharf_event_t) -> wharf_status {
    with_session("wharf_event_sync", |session| session.events.get(event)?.wait())
}

/// Gives 1 if the work before the event's latest record is done, or else 0.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_event_poll(event: wharf_event_t, done: Option<&mut i32>) -> wharf_status {
    query("wharf_event_poll", ("done", done), |session| {
        Ok(session.events.get(event)?.poll()?.into())
    })
}

/// Makes a queue's later work wait for the event's latest record, which may be on any device. The
/// host does not block.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_wait_event(
    queue: wharf_queue_t,
    event: wharf_event_t,
) -> wharf_status {
    with_session("wharf_queue_wait_event", |session| {
        session.queue(queue)?.wait_for(&*session.events.get(event)?)
    })
}

/// The device's microseconds between two events, after waiting for both. Both must be timed events
/// of one device that have been recorded.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_event_elapsed(
    start: wharf_event_t,
    end: wharf_event_t,
    micros: Option<&mut f64>,
) -> wharf_status {
    query("wharf_event_elapsed", ("micros", micros), |session| {
        let (start, end) = (session.events.get(start)?, session.events.get(end)?);
        Ok(end.elapsed_since(&start)?.as_secs_f64() * 1e6)
    })
}
