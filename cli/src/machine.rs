//! Starts the runtime that the environment asks for, or the host back end if it finds no GPU.

use wharf::{Backend, Config, Wharf};

use crate::failure::Result;
use crate::output::notice;

/// Returns a runtime that has a device. Only `auto` falls back to the host, and it prints a note.
pub(crate) fn open() -> Result<Wharf> {
    let wharf = Wharf::private(&Config::new())?;
    match wharf.device(0) {
        Ok(_) => Ok(wharf),
        Err(cause) if wharf.backend() == Backend::Auto => {
            notice(format_args!("note: using the host back end, as no GPU was found ({cause})"));
            Ok(Wharf::private(&Config::new().with_backend(Backend::Host))?)
        }
        Err(error) => Err(error.into()),
    }
}
