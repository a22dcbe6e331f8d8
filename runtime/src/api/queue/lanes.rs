//! The lanes of one queue, and the order among them.
//!
//! An in-order queue has only its main lane. An out-of-order queue keeps that for the application's
//! work, its events and its blocking calls, and gives each direction of async transfer a side lane,
//! since a device can copy both ways at once.

use std::iter;
use std::sync::Arc;

use wharf_core::Result;
use wharf_core::platform::StreamOptions;
use wharf_core::queue::QueueFlags;
use wharf_core::sides::Sides;

use crate::engine::StreamState;

#[derive(Clone)]
pub(super) struct Lanes {
    pub(super) flags: QueueFlags,
    pub(super) main: Arc<StreamState>,
    /// The first main lane. It stays, since the application may go back to its stream.
    _first: Arc<StreamState>,
    /// For uploads, downloads, and all other copies.
    sides: Option<[Arc<StreamState>; 3]>,
    streams: StreamOptions,
}

impl Lanes {
    pub(super) fn new(
        main: Arc<StreamState>,
        flags: QueueFlags,
        streams: StreamOptions,
    ) -> Result<Self> {
        let mut lanes = Self { flags, _first: Arc::clone(&main), main, sides: None, streams };
        lanes.sides = lanes.sides_for(flags)?;
        Ok(lanes)
    }

    fn sides_for(&self, flags: QueueFlags) -> Result<Option<[Arc<StreamState>; 3]>> {
        let side =
            || StreamState::create(&self.main.runtime, self.main.stream().device, &self.streams);
        flags
            .contains(QueueFlags::OUT_OF_ORDER)
            .then(|| Ok([side()?, side()?, side()?]))
            .transpose()
    }

    pub(super) fn set_flags(&mut self, flags: QueueFlags) -> Result<()> {
        if (self.flags ^ flags).contains(QueueFlags::OUT_OF_ORDER) {
            self.main.refuse_capture("a change of order")?;
            self.finish()?;
            self.sides = self.sides_for(flags)?;
        }
        self.flags = flags;
        Ok(())
    }

    fn sides(&self) -> impl Iterator<Item = &Arc<StreamState>> {
        self.sides.iter().flatten()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Arc<StreamState>> {
        iter::once(&self.main).chain(self.sides())
    }

    /// The lane for an async transfer.
    pub(super) fn choose(&self, sides: &Sides) -> &Arc<StreamState> {
        match (&self.sides, sides.src.is_host(), sides.dst.is_host()) {
            (None, ..) => &self.main,
            (Some([uploads, ..]), true, false) => uploads,
            (Some([_, downloads, _]), false, true) => downloads,
            (Some([.., others]), ..) => others,
        }
    }

    /// The main lane, after making it follow the side lanes' work so far.
    pub(super) fn join(&self) -> Result<&Arc<StreamState>> {
        if self.sides.is_some() && self.main.is_capturing()? {
            // A capture takes every transfer on the main lane, and cannot follow work outside it.
            return Ok(&self.main);
        }
        self.sides().try_for_each(|side| self.main.follow_lane(side)).map(|()| &self.main)
    }

    /// Makes the side lanes follow the main lane's work so far.
    pub(super) fn fork(&self) -> Result<()> {
        if self.sides.is_some() && self.main.is_capturing()? {
            return Ok(());
        }
        self.sides().try_for_each(|side| side.follow_lane(&self.main))
    }

    pub(super) fn poll(&self) -> Result<bool> {
        let idle = self.all().try_fold(true, |idle, lane| lane.poll().map(|done| done && idle))?;
        self.all().try_for_each(|lane| lane.check_companions()).map(|()| idle)
    }

    /// Waits for every lane, whatever fails, and gives the first error.
    pub(super) fn finish(&self) -> Result<()> {
        self.all().map(|lane| lane.finish()).fold(Ok(()), Result::and)
    }

    /// The same for the queue's last wait, which leaves a lent stream alone.
    pub(super) fn drain(&self) -> Result<()> {
        self.all().map(|lane| lane.conclude()).fold(Ok(()), Result::and)
    }
}
