//! Operating system services that the runtime needs and the standard library lacks.

pub(crate) mod background;
pub(crate) mod backoff;
pub(crate) mod cpus;
pub(crate) mod fork;
pub(crate) mod heap;
pub(crate) mod launcher;
pub(crate) mod pages;
pub(crate) mod scheduler;
pub(crate) mod sync;
pub(crate) mod variables;

use std::sync::{Mutex, MutexGuard, TryLockError};

pub(crate) use backoff::Backoff;
pub(crate) use wharf_shim::{ThreadId, lock, stack_size, thread_builder, with_signals_blocked};

/// Takes a lock without blocking, since its holder may be waiting for the device.
pub(crate) fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}
