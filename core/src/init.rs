//! Counted initialisation: the first `init` makes a value, and the last `finalize` drops it.
//!
//! Making and dropping the value call the driver and may be slow, so neither happens under the
//! lock. A thread that calls `init` meanwhile waits without the lock, by calling a function of the
//! caller's.

use core::mem;

use crate::sync::SpinMutex;
use crate::{Result, error};

#[derive(Debug)]
enum State<T> {
    Down,
    /// One thread is making or dropping the value.
    Changing,
    Up {
        count: u64,
        value: T,
    },
}

/// A value that lives while more `init` calls than `finalize` calls have succeeded.
///
/// It lets the independent parts of a program share one device. It needs no heap and no operating
/// system, but takes a spin lock, so an interrupt handler must not use it.
///
/// ```
/// use wharf_core::InitCount;
///
/// static CLOCK_HZ: InitCount<u32> = InitCount::new();
///
/// assert_eq!(CLOCK_HZ.init(|| Ok(48_000_000), core::hint::spin_loop)?, 48_000_000);
/// assert_eq!(CLOCK_HZ.init(|| Ok(0), core::hint::spin_loop)?, 48_000_000);
/// CLOCK_HZ.finalize(|_| unreachable!("one user is left"))?;
/// CLOCK_HZ.finalize(|_| Ok(()))?;
/// assert!(CLOCK_HZ.get().is_err());
/// # Ok::<(), wharf_core::Error>(())
/// ```
#[derive(Debug)]
pub struct InitCount<T>(SpinMutex<State<T>>);

/// A guard that resets the state to `Down`, so that an error or a panic cannot leave it `Changing`.
struct ResetOnDrop<'a, T>(&'a InitCount<T>);

impl<T> Drop for ResetOnDrop<'_, T> {
    fn drop(&mut self) {
        *self.0.0.lock() = State::Down;
    }
}

impl<T: Clone> Default for InitCount<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Clone> InitCount<T> {
    /// A count of 0.
    pub const fn new() -> Self {
        Self(SpinMutex::new(State::Down))
    }

    /// Increments the count and returns the value, which `make` creates if the count was 0. A
    /// failure does not count. `pause` is called for as long as another thread is making or
    /// dropping the value.
    pub fn init(&self, make: impl FnOnce() -> Result<T>, pause: impl Fn()) -> Result<T> {
        loop {
            match &mut *self.0.lock() {
                State::Up { count, value } => {
                    *count += 1;
                    return Ok(value.clone());
                }
                state @ State::Down => {
                    *state = State::Changing;
                    break;
                }
                State::Changing => {}
            }
            pause();
        }
        let reset = ResetOnDrop(self);
        let value = make()?;
        let up = State::Up { count: 1, value: value.clone() };
        mem::forget(reset);
        *self.0.lock() = up;
        Ok(value)
    }

    /// Decrements the count, and passes the value to `end` at 0. No `init` succeeds before `end`
    /// has returned. If the count is 0 already, the error is `NotInitialized`.
    pub fn finalize(&self, end: impl FnOnce(T) -> Result<()>) -> Result<()> {
        let mut state = self.0.lock();
        match mem::replace(&mut *state, State::Changing) {
            State::Up { count: 1, value } => {
                drop(state);
                let _reset = ResetOnDrop(self);
                end(value)
            }
            State::Up { count, value } => {
                *state = State::Up { count: count - 1, value };
                Ok(())
            }
            other => {
                *state = other;
                Err(error!(NotInitialized, "the init count is 0"; "each finalize undoes one init"))
            }
        }
    }

    /// A clone of the value. If the count is 0, the error is `NotInitialized`.
    pub fn get(&self) -> Result<T> {
        match &*self.0.lock() {
            State::Up { value, .. } => Ok(value.clone()),
            _ => Err(error!(NotInitialized, "the init count is 0"; "an init must come first")),
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
    use std::thread;

    use super::*;
    use crate::Status;

    #[test]
    fn only_the_first_init_makes_and_only_the_last_finalize_ends() -> Result<()> {
        let (count, mut ended) = (InitCount::new(), Vec::new());
        assert_eq!(count.init(|| Ok(1), || ())?, 1);
        assert_eq!(count.init(|| Ok(2), || ())?, 1);
        for expected in [&[][..], &[1]] {
            assert_eq!(count.get()?, 1);
            count.finalize(|value| {
                ended.push(value);
                Ok(())
            })?;
            assert_eq!(ended, expected);
        }
        assert_eq!(count.get().unwrap_err().status(), Status::NotInitialized);
        assert_eq!(count.init(|| Ok(3), || ())?, 3);
        Ok(())
    }

    #[test]
    fn a_failed_init_does_not_count() {
        let count = InitCount::<u8>::new();
        assert!(count.init(|| Err(error!(NoDevice, "none")), || ()).is_err());
        assert_eq!(count.finalize(|_| Ok(())).unwrap_err().status(), Status::NotInitialized);
        assert_eq!(count.init(|| Ok(7), || ()), Ok(7));
    }

    #[test]
    fn two_values_never_live_at_once() {
        let (count, alive) = (InitCount::new(), AtomicI32::new(0));
        let churn = || {
            for _ in 0..2000 {
                let others = count.init(|| Ok(alive.fetch_add(1, SeqCst)), thread::yield_now);
                assert_eq!(others, Ok(0));
                let end = |_| {
                    alive.fetch_sub(1, SeqCst);
                    Ok(())
                };
                assert_eq!(count.finalize(end), Ok(()));
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(churn))));
        assert_eq!(alive.into_inner(), 0);
    }
}
