//! The state that lasts from the first `wharf_init` to the last `wharf_finalize`.

use std::sync::Arc;

use wharf::{Config, Device, Event, Kernel, Module, Queue, Result, Wharf, raw};
use wharf_core::error;
use wharf_core::init::InitCount;

use crate::arguments::required;
use crate::handles::{Table, wharf_queue_t};
use crate::status::{guard, wharf_status};

static SESSION: InitCount<Arc<Session>> = InitCount::new();

/// The runtime, and the objects that C has handles to. Each call keeps a reference to the session
/// while it runs, so a finalize on another thread cannot destroy it.
pub(crate) struct Session {
    pub(crate) queues: Table<Queue>,
    pub(crate) events: Table<Arc<Event>>,
    pub(crate) lists: Table<Arc<raw::RawBatch>>,
    pub(crate) modules: Table<Module>,
    pub(crate) kernels: Table<Kernel>,
    #[cfg(feature = "gateway")]
    pub(crate) gateway: crate::gateway::State,
    pub(crate) wharf: Wharf,
}

impl Session {
    pub(crate) fn init(config: &Config) -> Result<()> {
        raw::watch_forks()?;
        let make = || {
            // The runtime is private. If Rust code shared it, C's callbacks could outlive the last
            // finalize.
            let wharf = Wharf::private(config)?;
            Ok(Arc::new(Self {
                queues: Table::new(),
                events: Table::new(),
                lists: Table::new(),
                modules: Table::new(),
                kernels: Table::new(),
                #[cfg(feature = "gateway")]
                gateway: crate::gateway::State::new(&wharf),
                wharf,
            }))
        };
        SESSION.init(make, Wharf::pause).map(|session| session.wharf.warn_if_ignored(config))
    }

    pub(crate) fn finalize() -> Result<()> {
        raw::watch_forks()?;
        SESSION.finalize(|mut shared| {
            // No new call can start now, so wait for the running ones to return.
            loop {
                match Arc::try_unwrap(shared) {
                    Ok(session) => return raw::drain(&session.wharf),
                    Err(still_shared) => shared = still_shared,
                }
                Wharf::pause();
            }
        })
    }

    // This and the lookups below would otherwise be copied into each of the many entry points.
    #[inline(never)]
    pub(crate) fn get() -> Result<Arc<Self>> {
        raw::watch_forks()?;
        SESSION.get().map_err(
            |_| error!(NotInitialized, "Wharf is not initialised"; "call wharf_init first"),
        )
    }

    #[inline(never)]
    pub(crate) fn device(&self, device: i32) -> Result<Device> {
        let Ok(index) = u32::try_from(device) else {
            // The error for having no device at all takes precedence.
            self.wharf.device(0)?;
            return Err(error!(InvalidDevice, "device is {device}"; "devices are numbered from 0"));
        };
        self.wharf.device(index)
    }

    /// The queue behind a handle, where null means the current device's default queue.
    #[inline(never)]
    pub(crate) fn queue(&self, queue: wharf_queue_t) -> Result<Queue> {
        if queue.is_null() {
            self.wharf.current_device()?.default_queue()
        } else {
            self.queues.get(queue)
        }
    }
}

/// Runs the body of an entry point that needs a session.
pub(crate) fn with_session(call: &str, body: impl FnOnce(&Session) -> Result<()>) -> wharf_status {
    guard(call, || body(&*Session::get()?))
}

/// Runs the body of an entry point that has one result. `out` is that argument's name and value;
/// it is checked before anything is done, and written only on success.
pub(crate) fn query<T>(
    call: &str,
    out: (&str, Option<&mut T>),
    body: impl FnOnce(&Session) -> Result<T>,
) -> wharf_status {
    guard(call, || {
        let out = required(out.0, out.1)?;
        *out = body(&*Session::get()?)?;
        Ok(())
    })
}
