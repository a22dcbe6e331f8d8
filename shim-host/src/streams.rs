//! The streams, and the order among them.
//!
//! The order is that of CUDA's legacy default stream. Work on a device's null stream waits for the
//! earlier work of the device's blocking streams, and their work waits for the null stream's. Work
//! waits only for work that was enqueued before it, so streams cannot deadlock.

use std::collections::HashMap;

use wharf_core::platform::{EventKind, StreamOptions, Streams};
use wharf_core::{Error, Event, Handle, Result, Stream, ensure, error};
use wharf_shim::lock;

use crate::timeline::{Command, SyncPoint, Timeline};
use crate::{Host, new_handle};

#[derive(Debug, Default)]
struct Entry {
    timeline: Timeline,
    non_blocking: bool,
}

/// The live streams. A null stream is added when it is first used.
#[derive(Debug, Default)]
pub(crate) struct StreamTable(HashMap<Stream, Entry>);

impl StreamTable {
    /// The unfinished work of a device.
    pub(crate) fn pending_on_device(&self, device: u32) -> Vec<SyncPoint> {
        self.pending(device, |_, _| true)
    }

    fn pending(&self, device: u32, wanted: impl Fn(Handle, &Entry) -> bool) -> Vec<SyncPoint> {
        let streams =
            self.0.iter().filter(|(s, entry)| s.device == device && wanted(s.handle, entry));
        streams.map(|(_, entry)| entry.timeline.end()).filter(|end| !end.is_reached()).collect()
    }

    /// A stream's timeline, and the other streams' unfinished work that new work must wait for.
    fn open(&mut self, stream: Stream) -> Result<(&mut Timeline, Vec<SyncPoint>)> {
        let earlier = if stream.handle == Handle::NULL {
            self.0.entry(stream).or_default();
            self.pending(stream.device, |handle, entry| {
                handle != Handle::NULL && !entry.non_blocking
            })
        } else {
            let null = self.0.get(&Stream::null(stream.device)).map(|entry| entry.timeline.end());
            null.into_iter().filter(|end| !end.is_reached()).collect()
        };
        let entry = self.0.get_mut(&stream).ok_or_else(|| not_live(stream))?;
        Ok((&mut entry.timeline, if entry.non_blocking { Vec::new() } else { earlier }))
    }
}

fn not_live(Stream { device, handle }: Stream) -> Error {
    error!(DriverError, "stream {:p} is not live on device {device}", handle.0)
}

impl Host {
    /// Enqueues the stream's implicit waits and then `work`, and returns the sync point after them.
    pub(crate) fn enqueue(&self, stream: Stream, work: Option<Command>) -> Result<SyncPoint> {
        self.check_device(stream.device)?;
        let mut table = lock(&self.streams);
        let (timeline, earlier) = table.open(stream)?;
        timeline.push(earlier.into_iter().map(Command::Wait).chain(work))?;
        Ok(timeline.end())
    }

    /// Everything that new work on the stream would wait for, including the stream's own work.
    pub(crate) fn ahead_of(&self, stream: Stream) -> Result<impl Iterator<Item = SyncPoint>> {
        self.check_device(stream.device)?;
        let mut table = lock(&self.streams);
        let (timeline, earlier) = table.open(stream)?;
        Ok(earlier.into_iter().chain([timeline.end()]))
    }
}

// SAFETY: waits and polls go by `SyncPoint`s, which are reached only once the work before them has
// returned, and which acquire its writes.
unsafe impl Streams for Host {
    fn create_stream(&self, device: u32, options: &StreamOptions) -> Result<Stream> {
        self.check_device(device)?;
        if let Some(units) = options.compute_units {
            return Err(error!(
                NotSupported, "compute units is {units}";
                "the host back end cannot confine a stream"
            ));
        }
        // Priority is ignored, because each stream has a thread of its own.
        let entry = Entry { timeline: Timeline::default(), non_blocking: options.non_blocking };
        let stream = Stream { device, handle: new_handle() };
        lock(&self.streams).0.insert(stream, entry);
        Ok(stream)
    }

    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()> {
        ensure!(stream.handle != Handle::NULL, else DriverError,
            "the null stream cannot be destroyed");
        // The stream stays in the table until its work is done, so that others still wait for it.
        let end = lock(&self.streams).open(stream)?.0.end();
        end.wait();
        let entry = lock(&self.streams).0.remove(&stream);
        entry.map(drop).ok_or_else(|| not_live(stream))
    }

    fn is_per_thread(&self, _handle: Handle) -> bool {
        false
    }

    unsafe fn poll_stream(&self, stream: Stream) -> Result<bool> {
        Ok(self.ahead_of(stream)?.all(|point| point.is_reached()))
    }

    unsafe fn is_capturing(&self, stream: Stream) -> Result<bool> {
        self.ahead_of(stream).map(|_| false)
    }

    fn create_event(&self, device: u32, kind: EventKind) -> Result<Event> {
        self.check_device(device)?;
        Ok(lock(&self.events).create(device, kind == EventKind::Timed))
    }

    unsafe fn destroy_event(&self, event: Event) -> Result<()> {
        lock(&self.events).destroy(event)
    }

    unsafe fn wait_event(&self, event: Event) -> Result<()> {
        self.latest_record(event)?.iter().for_each(SyncPoint::wait);
        Ok(())
    }

    unsafe fn elapsed_micros(&self, start: Event, end: Event) -> Result<f64> {
        lock(&self.events).elapsed_micros(start, end)
    }
}
