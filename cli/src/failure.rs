//! The ways in which the command fails, and the exit code of each.

use std::fmt;
use std::process::ExitCode;

use wharf::Status;

/// The end of every page of help. clap's own refusals exit with 2 as well.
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
    /// It ran to its end, and found something wrong.
    Wrong(String),
    /// An argument, a setting or a file is at fault, or asks for more memory than there is.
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

impl From<rayon::ThreadPoolBuildError> for Failure {
    fn from(error: rayon::ThreadPoolBuildError) -> Self {
        Self::Input(format!("cannot start threads: {error}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Wrong(cause) | Self::Input(cause) | Self::Device(cause)) = self;
        f.write_str(cause)
    }
}
