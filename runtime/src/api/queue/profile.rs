//! When each transfer of a profiling queue started and ended, by the device's clock.

use std::collections::VecDeque;
use std::time::Duration;

use wharf_core::Result;
use wharf_core::platform::EventKind;

use super::Queue;
use crate::engine::{OwnedEvent, StreamState};
use crate::os::lock;

/// One transfer of a profiling queue. Times count from the start of the first one that it profiled.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// When the queue reached the transfer, in microseconds. On an out-of-order queue a later
    /// transfer may overtake the first, and so start below 0.
    pub start_micros: f64,
    /// When the destination held the data.
    pub end_micros: f64,
    /// The size of its payload.
    pub bytes: usize,
}

impl Timing {
    /// How long the transfer took.
    pub fn duration(&self) -> Duration {
        Duration::from_secs_f64((self.end_micros - self.start_micros).max(0.0) / 1e6)
    }
}

/// A transfer whose times are still the device's secret.
pub(super) struct Stamps {
    start: OwnedEvent,
    end: OwnedEvent,
    bytes: usize,
}

impl Stamps {
    /// Stamps the start of the lane's next transfer.
    pub(super) fn start(lane: &StreamState, bytes: usize) -> Result<Self> {
        let stamps = Self {
            start: OwnedEvent::new(lane.gpu(), EventKind::Timed)?,
            end: OwnedEvent::new(lane.gpu(), EventKind::Timed)?,
            bytes,
        };
        lane.record(&stamps.start).map(|()| stamps)
    }
}

#[derive(Default)]
pub(super) struct Profile {
    open: VecDeque<Stamps>,
    /// The latest start that has been read, and its time. The driver's differences have only seven
    /// digits, so each start is measured from the one before it and not from the first.
    reference: Option<(OwnedEvent, f64)>,
    timings: VecDeque<Timing>,
}

impl Profile {
    /// Stamps the end of the lane's last transfer.
    pub(super) fn end(&mut self, lane: &StreamState, stamps: Stamps) -> Result<()> {
        lane.record(&stamps.end)?;
        self.open.push_back(stamps);
        self.read()
    }

    /// Turns the stamps of finished transfers into times, which frees their events.
    fn read(&mut self) -> Result<()> {
        while let Some(stamps) = self.open.front()
            && stamps.end.poll()?
        {
            let start_micros = match &self.reference {
                Some((marker, micros)) => micros + marker.micros_until(&stamps.start)?,
                None => 0.0,
            };
            let end_micros = start_micros + stamps.start.micros_until(&stamps.end)?;
            self.timings.push_back(Timing { start_micros, end_micros, bytes: stamps.bytes });
            self.reference = self.open.pop_front().map(|stamps| (stamps.start, start_micros));
        }
        Ok(())
    }
}

impl Queue {
    /// Takes the timing of the oldest profiled transfer that has not been asked for, if that has
    /// finished. After a [`wait`](Self::wait), all have.
    pub fn next_timing(&self) -> Result<Option<Timing>> {
        drop(self.lanes()?);
        let mut profile = lock(&self.state.profile);
        profile.read()?;
        Ok(profile.timings.pop_front())
    }
}
