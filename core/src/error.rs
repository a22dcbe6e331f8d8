//! The one error type: a status, what was found, and the rule that it breaks.

use core::fmt::{self, Write};

use crate::Status;

/// The result of a Wharf call.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// The capacity of the finding. It keeps the error under 128 bytes, from which size clippy warns
/// about every function that returns it.
const FINDING_BYTES: usize = 99;

/// Why a call failed.
///
/// It prints as a sentence with the argument, its value and the rule, or with the driver's call
/// and code. Making one allocates nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    status: Status,
    finding: heapless::String<FINDING_BYTES, u8>,
    rule: &'static str,
}

impl Error {
    /// An error that prints as `finding: rule`, or as the finding alone if the rule is empty.
    ///
    /// A finding of more than about 100 bytes is cut short, so put fixed text in the rule.
    #[cold]
    pub fn new(status: Status, finding: fmt::Arguments<'_>, rule: &'static str) -> Self {
        let mut error = Self { status, finding: heapless::String::new(), rule };
        // Running out of room is the only failure, and `Truncating` has marked it in the text.
        let _ = Truncating(&mut error.finding).write_fmt(finding);
        error
    }

    /// The same error, prefixed with the part of the call's arguments that it is about.
    #[doc(hidden)]
    #[must_use]
    pub fn within(&self, part: fmt::Arguments<'_>) -> Self {
        Self::new(self.status, format_args!("in {part}, {}", self.finding), self.rule)
    }

    /// The kind of failure.
    pub const fn status(&self) -> Status {
        self.status
    }
}

/// Makes an [`Error`]: `error!(InvalidSize, "n is {n}"; "an extent cannot be negative")`.
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    ($status:ident, $finding:literal $(, $argument:expr)* $(,)?) => {
        $crate::error!($status, $finding $(, $argument)*; "")
    };
    ($status:ident, $finding:literal $(, $argument:expr)*; $rule:expr) => {
        $crate::Error::new($crate::Status::$status, format_args!($finding $(, $argument)*), $rule)
    };
}

/// Returns an [`Error`] unless a condition holds:
/// `ensure!(n >= 0, else InvalidSize, "n is {n}"; "an extent cannot be negative")`.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, else $($error:tt)+) => {
        if !$condition {
            return Err($crate::error!($($error)+));
        }
    };
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.finding)?;
        if self.rule.is_empty() { Ok(()) } else { write!(f, ": {}", self.rule) }
    }
}

// `main` prints a returned error with `Debug`, so `Debug` gives a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.status)
    }
}

impl core::error::Error for Error {}

/// Needs `wharf-core`'s feature `std`. The kind follows from the status, and
/// [`get_ref`](std::io::Error::get_ref) gives the original error.
#[cfg(feature = "std")]
impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        use std::io::ErrorKind;

        let kind = match error.status {
            Status::InvalidHandle
            | Status::InvalidPointer
            | Status::InvalidSize
            | Status::InvalidValue
            | Status::InvalidDevice => ErrorKind::InvalidInput,
            Status::MemoryError => ErrorKind::OutOfMemory,
            Status::NoDevice => ErrorKind::NotFound,
            Status::NotImplemented | Status::NotSupported => ErrorKind::Unsupported,
            _ => ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

/// A writer that truncates its text to the capacity, and marks that with an ellipsis.
struct Truncating<'a>(&'a mut heapless::String<FINDING_BYTES, u8>);

impl Write for Truncating<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if text.chars().try_for_each(|c| self.0.push(c)).is_ok() {
            return Ok(());
        }
        while self.0.push('…').is_err() {
            self.0.pop();
        }
        Err(fmt::Error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_reads_as_a_sentence() {
        let error = error!(InvalidSize, "n is {}", -1; "an extent cannot be negative");
        assert_eq!(error.to_string(), "n is -1: an extent cannot be negative");
        assert_eq!(format!("{error:?}"), "n is -1: an extent cannot be negative (invalid size)");
        assert_eq!(error!(NoDevice, "no driver").to_string(), "no driver");
    }

    #[test]
    fn a_long_finding_is_cut_between_characters_and_keeps_its_rule() {
        let text = error!(InvalidValue, "{} tail", "é".repeat(200); "the rule").to_string();
        assert!(text.ends_with("é…: the rule"), "{text}");
    }

    #[test]
    #[cfg(feature = "std")]
    fn an_io_error_has_a_fitting_kind_and_holds_the_original() {
        use std::io::{self, ErrorKind};

        for (status, kind) in [
            (Status::InvalidSize, ErrorKind::InvalidInput),
            (Status::MemoryError, ErrorKind::OutOfMemory),
            (Status::NoDevice, ErrorKind::NotFound),
            (Status::NotSupported, ErrorKind::Unsupported),
            (Status::DriverError, ErrorKind::Other),
        ] {
            let error = Error::new(status, format_args!("a finding"), "a rule");
            let converted = io::Error::from(error.clone());
            assert_eq!(converted.kind(), kind);
            assert_eq!(converted.downcast::<Error>().ok(), Some(error));
        }
    }

    #[test]
    fn an_error_is_small_enough_to_return_by_value() {
        assert!(size_of::<Result<()>>() < 128);
    }
}
