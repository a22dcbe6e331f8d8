//! Offers each call to Wharf once, and otherwise passes it on.

use std::cell::Cell;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use wharf::{Backend, Config, Lent, Status, Wharf, raw};
use wharf_core::{Handle, Result, Stream};

use crate::arguments::Arguments;
use crate::choice::Choice;
use crate::session::Seat;

pub(crate) static NVIDIA: Vendor = Vendor::new(Backend::Cuda);
pub(crate) static AMD: Vendor = Vendor::new(Backend::Hip);

/// The number of success in all three libraries.
const SUCCESS: u32 = 0;

thread_local! {
    /// The back end that has just declined this thread's call. The real function may land in
    /// another of ours: hipBLAS's in rocBLAS's, and those in their own `_64` forms.
    static DECLINED: Cell<Option<Backend>> = const { Cell::new(None) };
}

/// One maker's GPUs.
pub(crate) struct Vendor {
    backend: Backend,
    /// Unset until a call might gain, and `None` if Wharf could not start.
    machine: OnceLock<Option<Machine>>,
}

struct Machine {
    /// A runtime that only asks and plans, and so has nothing that a device's reset could destroy.
    scout: Wharf,
    config: Config,
    seats: Box<[Seat]>,
}

impl Vendor {
    const fn new(backend: Backend) -> Self {
        Self { backend, machine: OnceLock::new() }
    }

    /// Does a call, by Wharf or else by `pass_on`, and gives its status.
    ///
    /// # Safety
    ///
    /// The arguments are fit for the vendor's function.
    #[inline]
    pub(crate) unsafe fn serve(
        &self,
        name: &str,
        arguments: &Arguments,
        pass_on: impl FnOnce() -> u32,
    ) -> u32 {
        if arguments.are_small() || DECLINED.get() == Some(self.backend) {
            return pass_on();
        }
        // SAFETY: the caller's contract is the same.
        if unsafe { self.offer(name, arguments) } {
            return SUCCESS;
        }
        let outer = DECLINED.replace(Some(self.backend));
        let status = pass_on();
        DECLINED.set(outer);
        status
    }

    /// Whether Wharf has done the call. If not, even after an error or a panic, none of it is in
    /// flight and the source is as it was, so the vendor can start again.
    ///
    /// # Safety
    ///
    /// As for [`serve`](Self::serve).
    unsafe fn offer(&self, name: &str, arguments: &Arguments) -> bool {
        let attempt = || {
            let Some(machine) = self.machine() else { return false };
            // SAFETY: the caller's contract is the same.
            let outcome = unsafe { machine.transfer(arguments) };
            let scout = &machine.scout;
            match &outcome {
                Ok(()) => raw::trace(scout, format_args!("{name} went through Wharf")),
                Err(cause) => raw::trace(scout, format_args!("{name} is passed on: {cause}")),
            }
            outcome.is_ok()
        };
        panic::catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(false)
    }

    fn machine(&self) -> Option<&Machine> {
        // This comes before any lock, since a forked child may find those held.
        raw::watch_forks().ok()?;
        let start = || match Machine::start(self.backend) {
            Ok(machine) => Some(machine),
            // The vendor's function has its own answer to that.
            Err(cause) if cause.status() == Status::NoDevice => None,
            Err(cause) => {
                // There is no runtime to log it. If standard error is closed, nobody can be told.
                let line = format!("wharf warn: the drop-in passes every call on: {cause}\n");
                let _ = io::stderr().write_all(line.as_bytes());
                None
            }
        };
        self.machine.get_or_init(start).as_ref()
    }
}

impl Machine {
    fn start(backend: Backend) -> Result<Self> {
        let config = Config::new().with_backend(backend);
        let scout = Wharf::private(&config)?;
        Ok(Self { seats: scout.devices().map(|_| Seat::default()).collect(), scout, config })
    }

    /// # Safety
    ///
    /// As for [`Vendor::serve`].
    unsafe fn transfer(&self, arguments: &Arguments) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        let choice = unsafe { Choice::new(&self.scout, arguments) }?;
        let Stream { device: index, handle } = choice.stream;
        let device = self.seats[index as usize].device(&self.config, index)?;
        // SAFETY: the stream is live, and was found to be this device's. The program keeps both
        // arrays for as long as the vendor's copy would need them, which the mode matches.
        unsafe {
            choice.check_waits(&device)?;
            let queue = match handle {
                Handle::NULL => device.default_queue(),
                // The program may destroy its stream at any time, so no queue stays on it.
                _ => device.queue_from_raw(Lent::stream(handle.0)),
            }?;
            queue.transfer(arguments.call, &choice.request, choice.mode)
        }
    }
}
