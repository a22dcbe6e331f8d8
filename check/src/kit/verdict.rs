//! Assertions, and the ways to end a case early.

use std::fmt;
use std::panic::{self, AssertUnwindSafe, Location};
use std::thread::{Builder, Scope, ScopedJoinHandle};

use wharf::{Error, Status};

/// The result of a case, or of a part of one.
pub type Verdict<T = ()> = Result<T, Stop>;

/// Why a case ends early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The machine lacks something that the case needs. The text says what.
    Skip(String),
    /// Wharf broke its contract. The text says how.
    Fail(String),
}

impl Stop {
    /// Prefixes a failure's message with what the case was doing.
    #[must_use]
    pub fn during(self, what: impl fmt::Display) -> Self {
        match self {
            Self::Fail(how) => Self::Fail(format!("{what}: {how}")),
            skip => skip,
        }
    }
}

impl From<Error> for Stop {
    #[track_caller]
    fn from(error: Error) -> Self {
        Self::Fail(format!("{error:?}, at {}", Location::caller()))
    }
}

/// Fails the case, with a formatted message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::kit::Stop::Fail(format!($($message)+)));
        }
    };
}

/// Fails the case unless the first value equals the second.
macro_rules! ensure_eq {
    ($found:expr, $expected:expr $(,)?) => {
        match (&$found, &$expected) {
            (found, expected) => {
                let what = stringify!($found);
                $crate::kit::ensure!(found == expected, "{what} is {found:?}, not {expected:?}");
            }
        }
    };
}

pub(crate) use {ensure, ensure_eq};

/// Runs `body`, and turns a panic into a failure.
pub(crate) fn catching<T>(body: impl FnOnce() -> Verdict<T>) -> Verdict<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Stop::Fail(format!("panicked: {}", text.unwrap_or("no message"))))
    })
}

/// Fails with the first wrong byte of `what`, if there is one.
pub fn same_bytes(what: impl fmt::Display, found: &[u8], expected: &[u8]) -> Verdict {
    if found == expected {
        return Ok(());
    }
    ensure_eq!(found.len(), expected.len());
    let mut wrong = (0..found.len()).filter(|&at| found[at] != expected[at]);
    let at = wrong.next().unwrap_or_default();
    Err(Stop::Fail(format!(
        "byte {at} of {what} is {:#04x}, not {:#04x}, and {} more are wrong",
        found[at],
        expected[at],
        wrong.count()
    )))
}

/// Skips the case if the driver cannot pin the caller's memory at all, as on the older Jetsons.
pub(crate) fn pinning(result: Result<(), Error>) -> Verdict {
    match result {
        Err(error) if error.status() == Status::NotSupported => {
            Err(Stop::Skip(format!("needs a driver that pins the caller's memory: {error}")))
        }
        result => Ok(result?),
    }
}

/// Skips a case for which the system cannot start a thread.
pub(crate) fn no_thread(cause: impl fmt::Display) -> Stop {
    Stop::Skip(format!("needs a thread, and none can start: {cause}"))
}

/// Starts a thread in `scope`, or skips the case.
pub(crate) fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Verdict<ScopedJoinHandle<'scope, T>> {
    Builder::new().spawn_scoped(scope, work).map_err(no_thread)
}

/// Fails unless the call returned an error with this status and a message that contains `words`.
pub fn refused<T>(result: Result<T, Error>, status: Status, words: &str) -> Verdict {
    match result {
        Err(error) if error.status() == status && error.to_string().contains(words) => Ok(()),
        Err(error) => Err(Stop::Fail(format!("expected {words:?} ({status}), but got {error:?}"))),
        Ok(_) => Err(Stop::Fail(format!("expected {words:?} ({status}), but the call succeeded"))),
    }
}
