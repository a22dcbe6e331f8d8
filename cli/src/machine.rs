//! Starts the runtime that the environment asks for, or the host back end if it finds no GPU.

use std::fmt;

use wharf::{Backend, Config, Error, Wharf};

use crate::failure::Result;
use crate::output::{Output, notice};

/// Returns a runtime that has a device. Only `auto` falls back to the host back end.
///
/// A text document starts with the reason for that. Beside JSON, it goes to standard error.
pub(crate) fn open(output: Output) -> Result<Wharf> {
    let wharf = Wharf::private(&Config::new())?;
    match wharf.device(0) {
        Ok(_) => Ok(wharf),
        Err(_) if wharf.backend() == Backend::Auto => {
            if output == Output::Json {
                notice(NoGpu::explain());
            }
            Ok(Wharf::private(&Config::new().with_backend(Backend::Host))?)
        }
        Err(error) => Err(error.into()),
    }
}

/// Why the command uses the host back end.
#[derive(Debug)]
pub(crate) enum NoGpu {
    /// `WHARF_BACKEND` asks for it.
    Wanted,
    /// Each vendor's name, and why its back end does not start.
    Found(Vec<(&'static str, Error)>),
}

impl NoGpu {
    pub(crate) fn explain() -> Self {
        if Config::new().settings().is_ok_and(|settings| settings.backend == Backend::Host) {
            return Self::Wanted;
        }
        let causes = [("CUDA", Backend::Cuda), ("HIP", Backend::Hip)].map(|(vendor, backend)| {
            Some((vendor, Wharf::private(&Config::new().with_backend(backend)).err()?))
        });
        Self::Found(causes.into_iter().flatten().collect())
    }
}

impl fmt::Display for NoGpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const INSTEAD: &str =
            "Wharf uses its host back end, where host memory stands for the device's.";
        match self {
            Self::Wanted => write!(f, "No GPU is used, because WHARF_BACKEND is host. {INSTEAD}"),
            Self::Found(causes) => {
                write!(f, "No GPU was found. {INSTEAD}")?;
                causes.iter().try_for_each(|(vendor, cause)| write!(f, "\n  {vendor}: {cause}"))
            }
        }
    }
}
