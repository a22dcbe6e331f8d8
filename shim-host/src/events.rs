//! Events. Each holds the sync point of its latest record.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use wharf_core::{Event, Handle, Result, Stream, ensure, error};
use wharf_shim::lock;

use crate::timeline::{Command, SyncPoint};
use crate::{Host, new_handle};

#[derive(Debug)]
struct Entry {
    device: u32,
    /// The latest record.
    point: Option<SyncPoint>,
    /// For a timed event, the time at which its stream reached the latest record.
    time: Option<Arc<OnceLock<Instant>>>,
}

/// The live events.
#[derive(Debug, Default)]
pub(crate) struct EventTable(HashMap<Handle, Entry>);

impl EventTable {
    pub(crate) fn create(&mut self, device: u32, timed: bool) -> Event {
        let handle = new_handle();
        self.0.insert(handle, Entry { device, point: None, time: timed.then(Arc::default) });
        Event { device, handle }
    }

    pub(crate) fn destroy(&mut self, event: Event) -> Result<()> {
        self.entry(event)?;
        self.0.remove(&event.handle);
        Ok(())
    }

    pub(crate) fn elapsed_micros(&mut self, start: Event, end: Event) -> Result<f64> {
        check_same_device(start.device, end)?;
        let (start, end) = (self.time(start)?, self.time(end)?);
        // Subtracting instants saturates at 0, so this is negative if `end` came first.
        Ok(((end - start).as_secs_f64() - (start - end).as_secs_f64()) * 1e6)
    }

    fn time(&mut self, event: Event) -> Result<Instant> {
        self.entry(event)?.time.as_ref().and_then(|time| time.get().copied()).ok_or_else(|| {
            error!(
                DriverError, "event {:p} has no time", event.handle.0;
                "only one that is timed, recorded and done has"
            )
        })
    }

    fn entry(&mut self, Event { device, handle }: Event) -> Result<&mut Entry> {
        let entry = self.0.get_mut(&handle).filter(|entry| entry.device == device);
        entry.ok_or_else(|| {
            error!(DriverError, "event {:p} is not live on device {device}", handle.0)
        })
    }
}

fn check_same_device(device: u32, event: Event) -> Result<()> {
    ensure!(event.device == device, else DriverError,
        "an event of device {} is used on device {device}", event.device;
        "an event is recorded and timed on its own device");
    Ok(())
}

impl Host {
    pub(crate) fn record(&self, stream: Stream, event: Event) -> Result<()> {
        check_same_device(stream.device, event)?;
        let mut events = lock(&self.events);
        let entry = events.entry(event)?;
        // Each record gets a new cell, because an earlier record may still write its timestamp.
        let time = entry.time.as_ref().map(|_| Arc::default());
        entry.point = Some(self.enqueue(stream, time.clone().map(Command::Timestamp))?);
        entry.time = time;
        Ok(())
    }

    pub(crate) fn latest_record(&self, event: Event) -> Result<Option<SyncPoint>> {
        Ok(lock(&self.events).entry(event)?.point.clone())
    }
}
