//! The ways in which the command fails, and the exit code of each.

use std::fmt;
use std::process::ExitCode;

use wharf::Status;

/// The end of every help page. Clap's own usage errors also exit with 2.
pub(crate) const EXIT_CODES: &str = "\
Exit codes:
  0  success
  1  wrong bytes, or failed checks
  2  bad usage or input
  3  no device, or a failure of the driver";

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why the command failed, as a sentence.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The command finished, and found wrong bytes or failed checks.
    Wrong(String),
    /// An argument, a setting or a file is invalid, or the machine lacks the memory or the threads.
    Input(String),
    /// The device is missing, or has failed.
    Device(String),
}

impl Failure {
    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Wrong(_) => 1,
            Self::Input(_) => 2,
            Self::Device(_) => 3,
        })
    }
}

impl From<wharf::Error> for Failure {
    fn from(error: wharf::Error) -> Self {
        match error.status() {
            Status::InvalidValue | Status::InvalidDevice | Status::MemoryError => {
                Self::Input(error.to_string())
            }
            _ => Self::Device(error.to_string()),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Wrong(cause) | Self::Input(cause) | Self::Device(cause)) = self;
        f.write_str(cause)
    }
}
