//! Offers each call to Wharf once, and otherwise passes it on.

use std::fmt;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use wharf::{Backend, Config, Lent, Status, Wharf, raw};
use wharf_core::{Error, Handle, Result, Stream};

use crate::arguments::Arguments;
use crate::decision::Decision;
use crate::exit::InFlight;
use crate::reentry;
use crate::session::{SessionSlot, start_runtime};

/// The status for success in all the vendors' libraries.
const SUCCESS: u32 = 0;

/// The kind of call that a library intercepts, which decides what Wharf may do in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// A BLAS library's sets and gets. Wharf may load and launch its kernels.
    Blas,
    /// A driver's own copies. Wharf uses the copy engines only, because loading a kernel waits for
    /// all the kernels on the device, and a launch waits for a free multiprocessor.
    Copies,
}

/// One vendor's back end.
pub struct Vendor {
    pub(crate) backend: Backend,
    pub(crate) policy: Policy,
    /// Unset until a call might gain.
    state: OnceLock<Result<State>>,
}

struct State {
    /// A runtime that only queries and plans, and so has nothing that a device's reset could
    /// destroy.
    planner: Wharf,
    config: Config,
    sessions: Box<[SessionSlot]>,
}

impl Vendor {
    /// A back end that starts at the first call that it is offered.
    pub const fn new(backend: Backend, policy: Policy) -> Self {
        Self { backend, policy, state: OnceLock::new() }
    }

    /// Returns the status of `forward`, unless `offer` says that it has done the call.
    ///
    /// A call that comes from within either of them is only forwarded. The vendor's function may call
    /// another of our exports: hipBLAS calls rocBLAS, and functions call their own `_64` forms.
    pub fn dispatch(&self, offer: impl FnOnce() -> bool, forward: impl FnOnce() -> u32) -> u32 {
        reentry::dispatching(self.backend, |is_nested| {
            let offer = || panic::catch_unwind(AssertUnwindSafe(offer)).unwrap_or(false);
            if !is_nested && offer() { SUCCESS } else { forward() }
        })
    }

    /// Does a call through Wharf, or says why it did not. After an error or a panic, none of it is in
    /// flight and the source is as it was, so the vendor can start again.
    ///
    /// # Safety
    ///
    /// The arguments are valid for the vendor's function.
    pub unsafe fn offer(&self, name: &str, arguments: &Arguments) -> Result<()> {
        let (state, _in_flight) = (self.state()?, InFlight::begin()?);
        // SAFETY: the caller's contract is the same.
        let outcome = unsafe { state.transfer(self, arguments) };
        let planner = &state.planner;
        match &outcome {
            Ok(()) => raw::trace(planner, format_args!("{name} went through Wharf")),
            Err(cause) => raw::trace(planner, format_args!("{name} is passed on: {cause}")),
        }
        outcome
    }

    fn state(&self) -> Result<&State> {
        // This comes before any lock, since a forked child may find those held.
        raw::watch_forks()?;
        let warn = |cause: &Error| {
            // The vendor's function reports a missing device itself.
            if cause.status() != Status::NoDevice {
                // There is no runtime to log through, and a failure to write cannot be reported
                // anywhere.
                let line = format!("wharf warn: every call is passed on to the vendor: {cause}\n");
                let _ = io::stderr().write_all(line.as_bytes());
            }
        };
        self.state
            .get_or_init(|| State::start(self).inspect_err(warn))
            .as_ref()
            .map_err(Error::clone)
    }
}

impl fmt::Debug for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vendor").field("backend", &self.backend).finish_non_exhaustive()
    }
}

impl State {
    fn start(vendor: &Vendor) -> Result<Self> {
        let config = Config::new().with_backend(vendor.backend);
        let config = match vendor.policy {
            // A cancelled streaming kernel would outlast its call, and the device may then be reset.
            Policy::Blas => config.without_streaming(),
            Policy::Copies => config.without_kernels(),
        };
        let planner = start_runtime(&config)?;
        Ok(Self {
            sessions: planner.devices().map(|_| SessionSlot::default()).collect(),
            planner,
            config,
        })
    }

    /// # Safety
    ///
    /// As for [`Vendor::offer`].
    unsafe fn transfer(&self, vendor: &Vendor, arguments: &Arguments) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        let decision = unsafe { Decision::new(vendor, &self.planner, arguments) }?;
        let Stream { device: index, handle } = decision.stream;
        let device = self.sessions[index as usize].device(&self.config, index)?;
        // SAFETY: the stream is live, and was found to be this device's. The program keeps both
        // arrays for as long as the vendor's copy would need them, which the mode matches.
        unsafe {
            decision.check_waits(&device)?;
            let queue = match handle {
                Handle::NULL => device.default_queue(),
                // The program may destroy its stream at any time, so no queue stays on it.
                _ => device.queue_from_raw(Lent::stream(handle.0)),
            }?;
            queue.transfer(decision.direction, &decision.request, decision.mode)
        }
    }
}
