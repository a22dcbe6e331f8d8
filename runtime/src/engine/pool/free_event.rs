//! Events that mark when freed memory is no longer in use.

use wharf_core::Result;
use wharf_core::platform::EventKind;

use crate::engine::{OwnedEvent, StreamState, unique_id};

/// The address of a stream's state. A state waits for its work when it is dropped, so the address
/// cannot be reused while that work is in flight.
pub(super) type StreamId = usize;

pub(super) fn stream_id(stream: &StreamState) -> StreamId {
    std::ptr::from_ref(stream).addr()
}

/// The point in a stream at which some memory was freed.
pub(super) struct FreeEvent {
    /// The stream, and a sequence number that increases with each event.
    pub(super) position: (StreamId, u64),
    pub(super) event: OwnedEvent,
}

impl FreeEvent {
    /// Records an event. The caller holds the pool's lock, which keeps the numbers in order.
    pub(super) fn record(stream: &StreamState) -> Result<Self> {
        let event = OwnedEvent::new(stream.gpu(), EventKind::Polled)?;
        stream.record(&event).map(|()| Self { position: (stream_id(stream), unique_id()), event })
    }

    /// Waits for the event, and always ends with the driver's own wait: the driver's pool does not
    /// trim memory whose free was only polled. Even a failed wait proves that the work has stopped.
    pub(super) fn wait(&self) -> Result<()> {
        self.event.wait().and_then(|()| self.event.wait_in_driver())
    }

    /// Keeps only the latest event of each stream.
    pub(super) fn keep_latest(events: &mut Vec<Self>) {
        events.sort_unstable_by_key(|event| std::cmp::Reverse(event.position));
        events.dedup_by_key(|event| event.position.0);
    }
}
