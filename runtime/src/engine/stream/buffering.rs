//! The staging ring that holds a stream's buffered uploads, in order, until the device reads them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use wharf_core::Result;

use crate::engine::{OwnedEvent, Ring};

/// Each upload starts at an alignment that suits every word size and the copy engines.
const ALIGNMENT: usize = 256;

#[derive(Default)]
pub(super) struct Buffered {
    pub(super) ring: Option<Arc<Ring>>,
    /// The ring range and completion event of each upload in flight, oldest first.
    parts: VecDeque<(Range<usize>, Arc<OwnedEvent>)>,
}

impl Buffered {
    /// Returns the range for the next upload of `bytes`, and the completion event of the last
    /// upload that must finish before that range is free.
    pub(super) fn next_part(
        &self,
        ring: &Ring,
        bytes: usize,
    ) -> (Range<usize>, Option<&OwnedEvent>) {
        let next = self.parts.back().map_or(0, |(part, _)| part.end.next_multiple_of(ALIGNMENT));
        let wraps = next + bytes > ring.bytes();
        let part = if wraps { 0..bytes } else { next..next + bytes };
        // Uploads from before the last wrap-around come first, and start at or after `next`.
        let in_the_way = self.parts.iter().take_while(|(other, _)| match wraps {
            true => other.start >= next || other.start < part.end,
            false => (next..part.end).contains(&other.start),
        });
        (part.clone(), in_the_way.last().map(|(_, end)| &**end))
    }

    /// Records an upload that has been enqueued.
    pub(super) fn push(&mut self, part: Range<usize>, end: Arc<OwnedEvent>) {
        self.parts.push_back((part, end));
    }

    /// Removes the completed uploads, and releases the ring if none is left.
    pub(super) fn release(&mut self) -> Result<()> {
        while self.parts.front().map_or(Ok(false), |(_, end)| end.poll())? {
            self.parts.pop_front();
        }
        self.ring.take_if(|_| self.parts.is_empty());
        Ok(())
    }

    /// Detaches the ring. If uploads are in flight, returns the ring with the event that it must
    /// outlive.
    pub(super) fn detach_ring(&mut self) -> Option<(Arc<OwnedEvent>, Arc<Ring>)> {
        let end = std::mem::take(&mut self.parts).pop_back().map(|(_, end)| end);
        end.zip(self.ring.take())
    }
}
