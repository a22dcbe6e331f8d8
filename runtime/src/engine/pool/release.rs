//! When freed memory is really idle.

use std::sync::Arc;

use wharf_core::Result;
use wharf_core::platform::EventKind;

use crate::engine::{OwnedEvent, StreamState, unique_id};

/// The point on a lane at which some memory was freed.
#[derive(Clone)]
pub(super) struct Release {
    /// Only a name. A lane waits for its work before another can have its address.
    lane: usize,
    /// Of two releases on one lane, the later has the greater number.
    number: u64,
    marker: Arc<OwnedEvent>,
}

impl Release {
    /// The lane's work so far. The caller holds the pool's lock, which keeps the numbers in order.
    pub(super) fn now(lane: &StreamState) -> Result<Self> {
        let marker = Arc::new(OwnedEvent::new(lane.gpu(), EventKind::Polled)?);
        lane.record(&marker).map(|()| Self { lane: name(lane), number: unique_id(), marker })
    }

    pub(super) fn is_on(&self, lane: &StreamState) -> bool {
        self.lane == name(lane)
    }

    pub(super) fn poll(&self) -> Result<bool> {
        self.marker.poll()
    }

    /// Holds the lane's later work until this point.
    pub(super) fn hold(&self, lane: &StreamState) -> Result<()> {
        lane.follow(&self.marker)
    }

    /// Waits, and lets the driver see that: its pool trims nothing whose free was only polled for.
    /// Even a failed wait shows that the work has stopped.
    pub(super) fn wait(&self) -> Result<()> {
        self.marker.wait().and_then(|()| self.marker.wait_in_driver())
    }

    /// Drops each release that a later one on its lane covers.
    pub(super) fn keep_latest(releases: &mut Vec<Self>) {
        releases.sort_unstable_by_key(|release| (release.lane, !release.number));
        releases.dedup_by_key(|release| release.lane);
    }
}

fn name(lane: &StreamState) -> usize {
    std::ptr::from_ref(lane).addr()
}
