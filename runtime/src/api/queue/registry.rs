//! What a runtime knows of its queues: each device's default one, and who is watching.

use std::sync::{Arc, Mutex, Weak};

use wharf_core::platform::StreamOptions;
use wharf_core::queue::QueueOptions;
use wharf_core::{Handle, Result};

use super::{Queue, State};
use crate::Device;
use crate::engine::StreamState;
use crate::os::lock;

/// The start or the end of a queue, as an observer is told of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueChange {
    /// The queue's [`id`](Queue::id).
    pub id: u64,
    /// Its device's number.
    pub device: u32,
    /// Whether it has just been made. Otherwise it has finished its work, and is going.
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

    pub(crate) fn observe(&self, observer: Observer) {
        let _earlier = lock(&self.observer).replace(observer);
    }

    pub(super) fn announce(&self, state: &StreamState, id: u64, created: bool) {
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

    /// Makes a queue and announces it. One that is to be the default is not made if the application
    /// has chosen a default already: that one is the result.
    pub(super) fn admit(
        self: &Arc<Self>,
        device: &Device,
        as_default: bool,
        make: impl FnOnce() -> Result<State>,
    ) -> Result<Queue> {
        device.gpu()?;
        let mut defaults = as_default.then(|| lock(&self.defaults[device.index() as usize]));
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
        self.announce(&main, queue.id(), true);
        Ok(queue)
    }

    pub(crate) fn default_queue(&self, device: &Device) -> Result<Queue> {
        device.gpu()?;
        let mut defaults = lock(&self.defaults[device.index() as usize]);
        let state = match defaults.chosen.upgrade().or_else(|| defaults.on_null_stream.clone()) {
            Some(state) => state,
            None => {
                // SAFETY: the null stream is always live.
                let stream = unsafe {
                    StreamState::lent(device.wharf.runtime(), device.index(), Handle::NULL)
                }?;
                let state = State::new(stream, QueueOptions::default(), StreamOptions::default())?;
                Arc::clone(defaults.on_null_stream.insert(Arc::new(state)))
            }
        };
        Ok(Queue { state, device: device.clone() })
    }

    pub(crate) fn set_default(&self, device: &Device, queue: Option<&Queue>) {
        let mut defaults = lock(&self.defaults[device.index() as usize]);
        let is_own = |queue: &&Queue| {
            defaults.on_null_stream.as_ref().is_some_and(|own| own.id == queue.id())
        };
        defaults.chosen = queue
            .filter(|queue| !is_own(queue))
            .map_or_else(Weak::new, |queue| Arc::downgrade(&queue.state));
    }
}
