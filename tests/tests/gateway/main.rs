//! The gateway: its CPU path against a model, and its kernels against its CPU path.
//!
//! The kernels run on the stand-in driver, compiled for the processor. If `WHARF_BACKEND` is `cuda`
//! or `hip`, the tests in `agreement` run on the machine's own GPU instead.

mod agreement;
mod cpu;
mod devices;
mod images;
mod process;
mod sample;

use wharf::{Config, Result, Wharf};
use wharf_gateway::{Gateway, Mode, Policy};

/// A runtime on this process's driver, and a gateway to it in this mode.
fn open(mode: Mode) -> Result<(Wharf, Gateway)> {
    let wharf = Wharf::private(&Config::new())?;
    let gateway = Gateway::new(&wharf);
    gateway.set_policy(Policy::new().with_mode(mode));
    Ok((wharf, gateway))
}
