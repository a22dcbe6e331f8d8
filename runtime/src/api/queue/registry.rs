//! Tracks each device's default queue, and the observer of a runtime's queues.

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use wharf_core::{Handle, Result, error};

use super::{Lent, Queue, State};
use crate::Device;
use crate::engine::StreamState;
use crate::os::lock;

/// The creation or destruction of a queue, as it is reported to an observer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueChange {
    /// The queue's [`id`](Queue::id).
    pub id: u64,
    /// Its device's number.
    pub device: u32,
    /// Whether it has just been created. Otherwise it has finished its work, and is being
    /// destroyed.
    pub created: bool,
}

type Observer = Arc<dyn Fn(QueueChange) + Send + Sync>;

#[derive(Default)]
struct Defaults {
    /// The application's choice, for as long as the application keeps it.
    chosen: Weak<State>,
    on_null_stream: Option<Arc<State>>,
}

pub(crate) struct Registry {
    defaults: Box<[Mutex<Defaults>]>,
    observer: Mutex<Option<Observer>>,
}

impl Registry {
    pub(crate) fn new(devices: u32) -> Self {
        Self {
            defaults: (0..devices).map(|_| Mutex::default()).collect(),
            observer: Mutex::default(),
        }
    }

    /// Asking for the GPU first refuses a forked child, which might find the lock held.
    fn defaults(&self, device: &Device) -> Result<MutexGuard<'_, Defaults>> {
        device.gpu().map(|gpu| lock(&self.defaults[gpu.index as usize]))
    }

    pub(crate) fn observe(&self, observer: Observer) {
        let _earlier = lock(&self.observer).replace(observer);
    }

    pub(super) fn notify(&self, state: &StreamState, id: u64, created: bool) {
        let (stream, what) = (state.stream(), if created { "created" } else { "destroyed" });
        state.runtime.log.trace(format_args!(
            "queue {id}: {what} on device {} stream {:p}",
            stream.device, stream.handle.0
        ));
        let observer = lock(&self.observer).clone();
        if let Some(observer) = observer {
            observer(QueueChange { id, device: stream.device, created });
        }
    }

    /// Creates a queue and notifies the observer. If `as_default` is set and the application has
    /// already chosen a default queue, this returns that queue instead.
    pub(super) fn register(
        self: &Arc<Self>,
        device: &Device,
        as_default: bool,
        make: impl FnOnce() -> Result<State>,
    ) -> Result<Queue> {
        let mut defaults = as_default.then(|| self.defaults(device)).transpose()?;
        if let Some(state) = defaults.as_ref().and_then(|defaults| defaults.chosen.upgrade()) {
            return Ok(Queue { state, device: device.clone() });
        }
        let queue = Queue { state: Arc::new(make()?), device: device.clone() };
        if let Some(defaults) = &mut defaults {
            defaults.chosen = Arc::downgrade(&queue.state);
        }
        drop(defaults);
        *lock(&queue.state.registry) = Arc::downgrade(self);
        let main = Arc::clone(&queue.streams()?.main);
        self.notify(&main, queue.id(), true);
        Ok(queue)
    }
}

/// The default queue.
impl Device {
    /// The queue that a null queue means in C: the one that was last made the default, for as long
    /// as it lives, and otherwise one on the null stream.
    pub fn default_queue(&self) -> Result<Queue> {
        let mut defaults = self.wharf.queues().defaults(self)?;
        let state = match defaults.chosen.upgrade().or_else(|| defaults.on_null_stream.clone()) {
            Some(state) => state,
            None => {
                // SAFETY: the null stream is always live.
                let state = unsafe { State::lent(self, Lent::stream(Handle::NULL.0)) }?;
                Arc::clone(defaults.on_null_stream.insert(Arc::new(state)))
            }
        };
        Ok(Queue { state, device: self.clone() })
    }

    /// Replaces the default queue, or with `None` goes back to the null stream. The device does not
    /// keep the queue alive.
    pub fn set_default_queue(&self, queue: Option<&Queue>) -> Result<()> {
        let mut defaults = self.wharf.queues().defaults(self)?;
        if let Some(other) = queue.map(Queue::device).filter(|other| *other != self) {
            return Err(
                error!(InvalidDevice, "the queue is of device {}, not of device {}", other.index(), self.index();
                "a default queue must be of its own device and runtime"),
            );
        }
        let null_queue = defaults.on_null_stream.as_ref().map(|state| state.id);
        let chosen = queue.filter(|queue| Some(queue.id()) != null_queue);
        defaults.chosen = chosen.map_or_else(Weak::new, |queue| Arc::downgrade(&queue.state));
        Ok(())
    }
}
