//! The host's clock, read at once or after a wait.

use crate::handles::wharf_queue_t;
use crate::session::query;
use crate::status::wharf_status;

/// Microseconds on a monotonic clock. It waits for nothing, and needs no init.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_micros() -> f64 {
    wharf::micros()
}

/// Waits for a queue, and then reads that clock.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_queue_micros(
    queue: wharf_queue_t,
    micros: Option<&mut f64>,
) -> wharf_status {
    query("wharf_queue_micros", ("micros", micros), |session| session.queue(queue)?.micros())
}

/// Waits for a device, and then reads that clock.
#[unsafe(no_mangle)]
pub extern "C" fn wharf_device_micros(device: i32, micros: Option<&mut f64>) -> wharf_status {
    query("wharf_device_micros", ("micros", micros), |session| session.device(device)?.micros())
}
