//! Offers each call to Wharf once, and otherwise passes it on.

use std::cell::Cell;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use wharf::{Backend, Config, Lent, Status, Wharf, raw};
use wharf_core::{Handle, Result, Stream};

use crate::arguments::Arguments;
use crate::decision::Decision;
use crate::session::SessionSlot;

pub(crate) static NVIDIA: Vendor = Vendor::new(Backend::Cuda);
pub(crate) static AMD: Vendor = Vendor::new(Backend::Hip);

/// The status for success in all three libraries.
const SUCCESS: u32 = 0;

thread_local! {
    /// The back end that has just declined this thread's call. The vendor's function may call
    /// another of our exports: hipBLAS calls rocBLAS, and functions call their own `_64` forms.
    static DECLINED: Cell<Option<Backend>> = const { Cell::new(None) };
}

/// One vendor's back end.
pub(crate) struct Vendor {
    backend: Backend,
    /// Unset until a call might gain, and `None` if Wharf could not start.
    state: OnceLock<Option<State>>,
}

struct State {
    /// A runtime that only queries and plans, and so has nothing that a device's reset could
    /// destroy.
    planner: Wharf,
    config: Config,
    sessions: Box<[SessionSlot]>,
}

impl Vendor {
    const fn new(backend: Backend) -> Self {
        Self { backend, state: OnceLock::new() }
    }

    /// Runs a call through Wharf, or else through `forward`, and returns its status.
    ///
    /// # Safety
    ///
    /// The arguments are valid for the vendor's function.
    #[inline]
    pub(crate) unsafe fn dispatch(
        &self,
        name: &str,
        arguments: &Arguments,
        forward: impl FnOnce() -> u32,
    ) -> u32 {
        if arguments.is_small() || DECLINED.get() == Some(self.backend) {
            return forward();
        }
        // SAFETY: the caller's contract is the same.
        if unsafe { self.try_transfer(name, arguments) } {
            return SUCCESS;
        }
        let outer = DECLINED.replace(Some(self.backend));
        let status = forward();
        DECLINED.set(outer);
        status
    }

    /// Whether Wharf has done the call. If not, even after an error or a panic, none of it is in
    /// flight and the source is as it was, so the vendor can start again.
    ///
    /// # Safety
    ///
    /// As for [`dispatch`](Self::dispatch).
    unsafe fn try_transfer(&self, name: &str, arguments: &Arguments) -> bool {
        let attempt = || {
            let Some(state) = self.state() else { return false };
            // SAFETY: the caller's contract is the same.
            let outcome = unsafe { state.transfer(arguments) };
            let planner = &state.planner;
            match &outcome {
                Ok(()) => raw::trace(planner, format_args!("{name} went through Wharf")),
                Err(cause) => raw::trace(planner, format_args!("{name} is passed on: {cause}")),
            }
            outcome.is_ok()
        };
        panic::catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(false)
    }

    fn state(&self) -> Option<&State> {
        // This comes before any lock, since a forked child may find those held.
        raw::watch_forks().ok()?;
        let start = || match State::start(self.backend) {
            Ok(state) => Some(state),
            // The vendor's function reports a missing device itself.
            Err(cause) if cause.status() == Status::NoDevice => None,
            Err(cause) => {
                // There is no runtime to log through, and a failure to write cannot be reported
                // anywhere.
                let line = format!("wharf warn: the drop-in passes every call on: {cause}\n");
                let _ = io::stderr().write_all(line.as_bytes());
                None
            }
        };
        self.state.get_or_init(start).as_ref()
    }
}

impl State {
    fn start(backend: Backend) -> Result<Self> {
        let config = Config::new().with_backend(backend);
        let planner = Wharf::private(&config)?;
        Ok(Self {
            sessions: planner.devices().map(|_| SessionSlot::default()).collect(),
            planner,
            config,
        })
    }

    /// # Safety
    ///
    /// As for [`Vendor::dispatch`].
    unsafe fn transfer(&self, arguments: &Arguments) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        let decision = unsafe { Decision::new(&self.planner, arguments) }?;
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
            queue.transfer(arguments.direction, &decision.request, decision.mode)
        }
    }
}
