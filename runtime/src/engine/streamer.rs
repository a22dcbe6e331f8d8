//! What a device's streaming transfers share. They come one at a time, and the rest are staged.

use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use wharf_core::execute::Board;
use wharf_core::platform::{Heap, Platform, StreamOptions};
use wharf_core::{Result, Stream};

use super::log::Log;
use super::{Allocation, Gpu};
use crate::os::{fork, try_lock};

/// After a stopped launch, the route rests for this multiple of the time that was lost. So a device
/// on which it never works, such as a busy one, loses about 1% to the attempts.
const REST_PER_LOSS: u32 = 100;
/// The rest has a limit, since a process that was stopped for an hour has lost that hour too.
const LONGEST_REST: Duration = Duration::from_secs(10);

/// The right to a device's next streaming launch.
pub(crate) struct Streamer {
    platform: Arc<dyn Platform>,
    /// A stream that follows no other, and that none follows, so a late kernel can be left there.
    pub(crate) stream: Stream,
    board: Allocation,
    rests_until: Option<Instant>,
}

/// A reserved streamer. Its place is empty only until a transfer first wants it.
pub(crate) type StreamerGuard<'a> = MutexGuard<'a, Option<Streamer>>;

impl Gpu {
    /// The streamer, unless it is in use, rests, or its board cannot be pinned.
    pub(crate) fn streamer(&self, log: &Log) -> Result<Option<StreamerGuard<'_>>> {
        let Some(mut guard) = try_lock(&self.streamer) else { return Ok(None) };
        if guard.is_none() {
            match Allocation::without_trim(self, Heap::Pinned, size_of::<Board>()) {
                Ok(board) => *guard = Some(Streamer::new(self, board)?),
                Err(cause) => self.rings.warn_of_pinning(log, size_of::<Board>(), &cause),
            }
        }
        Ok(guard.as_mut().is_some_and(Streamer::is_ready).then_some(guard))
    }
}

impl Streamer {
    fn new(gpu: &Gpu, board: Allocation) -> Result<Self> {
        // SAFETY: the allocation is aligned for a board, and has room for one.
        unsafe { board.start().cast::<Board>().write_bytes(0, 1) };
        let options = StreamOptions { non_blocking: true, ..StreamOptions::default() };
        let stream = gpu.platform.create_stream(gpu.index, &options)?;
        Ok(Self { platform: Arc::clone(&gpu.platform), stream, board, rests_until: None })
    }

    /// The board, which stays pinned until the workers are joined and the last kernel has ended.
    pub(crate) fn board(&self) -> &Board {
        // SAFETY: `new` wrote an empty board there, and only atomic operations touch it.
        unsafe { &*self.board.start().cast() }
    }

    fn is_ready(&mut self) -> bool {
        self.rests_until.take_if(|end| Instant::now() >= *end);
        self.rests_until.is_none() && self.board().is_free()
    }

    /// Notes that a launch was stopped after this long.
    pub(crate) fn rest(&mut self, lost: Duration) {
        self.rests_until =
            Some(Instant::now() + lost.saturating_mul(REST_PER_LOSS).min(LONGEST_REST));
    }
}

impl Drop for Streamer {
    fn drop(&mut self) {
        if fork::is_child() {
            return;
        }
        // SAFETY: the stream is this value's own. A cancelled kernel still uses the board, so the
        // wait comes first. A failure means that the device has stopped.
        unsafe {
            let _ = self.platform.wait_stream(self.stream);
            let _ = self.platform.destroy_stream(self.stream);
        }
    }
}
