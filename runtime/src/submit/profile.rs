//! When each transfer of a profiling queue started and ended, by the device's clock.

use std::collections::VecDeque;
use std::time::Duration;

use wharf_core::Result;
use wharf_core::platform::EventKind;

use crate::engine::{OwnedEvent, StreamState};
use crate::os::heap;

/// The timing of one transfer on a profiling queue, relative to the start of the queue's first
/// profiled transfer.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// When the queue reached the transfer, in microseconds. On an out-of-order queue a later
    /// transfer may overtake the first, and so start below 0.
    pub start_micros: f64,
    /// When the destination held the data.
    pub end_micros: f64,
    /// The size of the transfer's payload.
    pub bytes: usize,
}

impl Timing {
    /// How long the transfer took.
    pub fn duration(&self) -> Duration {
        Duration::from_secs_f64((self.end_micros - self.start_micros).max(0.0) / 1e6)
    }
}

/// The events around a transfer whose times have not been read yet.
pub(super) struct TimingEvents {
    start: OwnedEvent,
    end: OwnedEvent,
    bytes: usize,
}

impl TimingEvents {
    /// Creates both events, and records the start event before the stream's next transfer.
    pub(super) fn start(stream: &StreamState, bytes: usize) -> Result<Self> {
        let stamps = Self {
            start: OwnedEvent::new(stream.gpu(), EventKind::Timed)?,
            end: OwnedEvent::new(stream.gpu(), EventKind::Timed)?,
            bytes,
        };
        stream.record(&stamps.start).map(|()| stamps)
    }
}

#[derive(Default)]
pub(crate) struct Profile {
    open: VecDeque<TimingEvents>,
    /// The latest start event that has been read, and its time. The driver's elapsed times have
    /// only seven significant digits, so each start is measured from the previous start, not the
    /// first.
    reference: Option<(OwnedEvent, f64)>,
    timings: VecDeque<Timing>,
}

impl Profile {
    /// Records the end event after the stream's latest transfer.
    pub(super) fn end(&mut self, stream: &StreamState, stamps: TimingEvents) -> Result<()> {
        stream.record(&stamps.end)?;
        let count = self.open.len() + 1;
        let reserved = self.open.try_reserve(1).and(self.timings.try_reserve(count));
        reserved.map_err(|_| heap::out_of_memory::<Timing>(self.timings.len() + count))?;
        self.open.push_back(stamps);
        self.read()
    }

    /// Removes and returns the timing of the oldest transfer, if that transfer has finished.
    pub(crate) fn next(&mut self) -> Result<Option<Timing>> {
        self.read().map(|()| self.timings.pop_front())
    }

    /// Converts the events of finished transfers into timings, and frees the events.
    fn read(&mut self) -> Result<()> {
        while let Some(stamps) = self.open.front()
            && stamps.end.poll()?
        {
            let start_micros = match &self.reference {
                Some((event, micros)) => micros + event.micros_until(&stamps.start)?,
                None => 0.0,
            };
            let end_micros = start_micros + stamps.start.micros_until(&stamps.end)?;
            self.timings.push_back(Timing { start_micros, end_micros, bytes: stamps.bytes });
            self.reference = self.open.pop_front().map(|stamps| (stamps.start, start_micros));
        }
        Ok(())
    }
}
