//! What the runtime needs of the operating system, beyond the standard library's own offer.

pub(crate) mod cpus;
pub(crate) mod fork;
pub(crate) mod heap;
pub(crate) mod launcher;
pub(crate) mod sync;
pub(crate) mod variables;

use std::time::Duration;
use std::{hint, thread};

pub(crate) use wharf_shim::{ThreadId, lock, with_signals_blocked};

/// Idle rounds in which a thread only spins: a few microseconds, about the time of a small copy.
const SPINNING_ROUNDS: u32 = 256;
/// Idle rounds after which it sleeps: milliseconds, by when a late answer no longer matters.
const YIELDING_ROUNDS: u32 = 1 << 14;
const NAP: Duration = Duration::from_micros(500);

/// Passes some time, the more the longer that nothing has happened, and counts the round.
pub(crate) fn pause(idle_rounds: u32) -> u32 {
    match idle_rounds {
        ..SPINNING_ROUNDS => hint::spin_loop(),
        SPINNING_ROUNDS..YIELDING_ROUNDS => thread::yield_now(),
        YIELDING_ROUNDS.. => thread::sleep(NAP),
    }
    idle_rounds.saturating_add(1)
}

/// Whether a thread that has been idle for this many rounds would go to sleep next.
pub(crate) const fn is_drowsy(idle_rounds: u32) -> bool {
    idle_rounds >= YIELDING_ROUNDS
}
