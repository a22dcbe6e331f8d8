//! The host's clock.

use std::sync::OnceLock;
use std::time::Instant;

/// Microseconds on a monotonic clock, which starts at an arbitrary moment in this process. It waits
/// for nothing; [`Queue::micros`](crate::Queue::micros) and
/// [`Device::micros`](crate::Device::micros) wait first.
pub fn micros() -> f64 {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    ORIGIN.get_or_init(Instant::now).elapsed().as_secs_f64() * 1e6
}
