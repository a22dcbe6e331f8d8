//! The streams of one queue, and the order among them.
//!
//! An in-order queue has only its main stream. An out-of-order queue uses the main stream for the
//! application's work, events and blocking calls. It adds a side stream for each direction of async
//! transfer, since a device can copy both ways at once.

use std::iter;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

use wharf_core::Result;
use wharf_core::plan::Mode;
use wharf_core::platform::StreamOptions;
use wharf_core::queue::{QueueFlags, QueueOptions};
use wharf_core::sides::Sides;

use super::profile::Profile;
use crate::engine::StreamState;
use crate::os::fork;

/// The part of a queue's state that transfers use.
pub(crate) struct QueueState {
    streams: RwLock<QueueStreams>,
    pub(crate) profile: Mutex<Profile>,
}

#[derive(Clone)]
pub(crate) struct QueueStreams {
    pub(crate) flags: QueueFlags,
    pub(super) staging_bytes: usize,
    pub(crate) main: Arc<StreamState>,
    /// The original main stream, kept alive because the application may switch back to it.
    _first: Arc<StreamState>,
    /// The side streams: one for uploads, one for downloads, and one for all other copies.
    side_streams: Option<[Arc<StreamState>; 3]>,
    pub(super) options: StreamOptions,
}

impl QueueState {
    pub(crate) fn new(
        main: Arc<StreamState>,
        queue: &QueueOptions,
        options: StreamOptions,
    ) -> Result<Self> {
        let staging_bytes = queue.staging_bytes.unwrap_or(main.runtime.settings.staging_bytes);
        let flags = queue.implied_flags();
        let mut streams = QueueStreams {
            flags,
            staging_bytes,
            _first: Arc::clone(&main),
            main,
            side_streams: None,
            options,
        };
        streams.side_streams = streams.side_streams_for(flags)?;
        Ok(Self { streams: RwLock::new(streams), profile: Mutex::default() })
    }

    /// The streams, if this thread may use them.
    pub(crate) fn streams(&self) -> Result<RwLockReadGuard<'_, QueueStreams>> {
        let streams = self.streams_for_any_thread()?;
        streams.main.check_thread().map(|()| streams)
    }

    /// The streams, for a wait that touches no lent stream.
    pub(crate) fn streams_for_any_thread(&self) -> Result<RwLockReadGuard<'_, QueueStreams>> {
        fork::check().map(|()| self.streams.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Runs `change` under the write lock, so that no async call is enqueuing on the streams. A
    /// blocking transfer may still be running, since it releases the lock early.
    pub(crate) fn change<T>(
        &self,
        change: impl FnOnce(&mut QueueStreams) -> Result<T>,
    ) -> Result<T> {
        fork::check()?;
        let mut streams = self.streams.write().unwrap_or_else(PoisonError::into_inner);
        streams.main.check_thread()?;
        change(&mut streams)
    }
}

impl QueueStreams {
    fn side_streams_for(&self, flags: QueueFlags) -> Result<Option<[Arc<StreamState>; 3]>> {
        let side =
            || StreamState::create(&self.main.runtime, self.main.stream().device, &self.options);
        let out_of_order = flags.contains(QueueFlags::OUT_OF_ORDER);
        out_of_order.then(|| Ok([side()?, side()?, side()?])).transpose()
    }

    pub(crate) fn set_flags(&mut self, flags: QueueFlags) -> Result<()> {
        if (self.flags ^ flags).contains(QueueFlags::OUT_OF_ORDER) {
            self.main.refuse_capture("a change of order")?;
            self.each(StreamState::synchronize)?;
            self.side_streams = self.side_streams_for(flags)?;
        }
        self.flags = flags;
        Ok(())
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<StreamState>> {
        iter::once(&self.main).chain(self.side_streams.iter().flatten())
    }

    /// Calls `visit` on every stream, even after an error, and returns the first error.
    pub(crate) fn each(&self, visit: impl Fn(&StreamState) -> Result<()>) -> Result<()> {
        self.all().map(|stream| visit(stream)).fold(Ok(()), Result::and)
    }

    /// Chooses a transfer's stream and mode. On a capturing stream, the mode becomes device-only.
    #[inline(always)]
    pub(super) fn choose(
        &self,
        sides: &Sides,
        mode: Mode,
        borrowed: bool,
    ) -> Result<(Arc<StreamState>, Mode)> {
        let refusal = match mode {
            Mode::Blocking => Some("a blocking transfer"),
            Mode::Buffered => Some("a buffered upload"),
            _ if borrowed => Some("a transfer of borrowed memory"),
            _ if sides.device != self.main.stream().device => Some("another device's transfer"),
            _ => None,
        };
        let mode = match refusal {
            _ if !self.main.is_capturing()? => mode,
            None => Mode::DeviceOnly,
            Some(what) => return Err(StreamState::capture_error(what)),
        };
        let stream = match (mode, &self.side_streams, sides.src.is_host(), sides.dst.is_host()) {
            (Mode::Blocking, ..) => self.join()?,
            (Mode::DeviceOnly, ..) | (_, None, ..) => &self.main,
            (_, Some([uploads, ..]), true, false) => uploads,
            (_, Some([_, downloads, _]), false, true) => downloads,
            (_, Some([.., others]), ..) => others,
        };
        Ok((Arc::clone(stream), mode))
    }

    /// The side streams, or none if the main stream is capturing. During a capture every transfer
    /// goes on the main stream, which cannot be ordered with work outside the capture.
    fn side_streams_to_order(&self) -> Result<&[Arc<StreamState>]> {
        match &self.side_streams {
            Some(sides) if !self.main.is_capturing()? => Ok(sides),
            _ => Ok(&[]),
        }
    }

    /// Makes the main stream wait for the side streams' work so far, and returns the main stream.
    pub(crate) fn join(&self) -> Result<&Arc<StreamState>> {
        self.side_streams_to_order()?
            .iter()
            .try_for_each(|side| self.main.enqueue_wait_for_stream(side))?;
        Ok(&self.main)
    }

    /// Makes the side streams wait for the main stream's work so far.
    pub(crate) fn fork(&self) -> Result<()> {
        self.side_streams_to_order()?
            .iter()
            .try_for_each(|side| side.enqueue_wait_for_stream(&self.main))
    }

    pub(crate) fn poll(&self) -> Result<bool> {
        let idle = self.all().try_fold(true, |idle, stream| stream.poll().map(|it| it && idle))?;
        self.all().try_for_each(|stream| stream.check_peer_streams()).map(|()| idle)
    }
}
