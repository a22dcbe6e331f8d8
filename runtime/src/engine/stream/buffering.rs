//! The ring in which a stream's buffered uploads wait for the device, one behind the other.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use wharf_core::Result;

use crate::engine::{OwnedEvent, Ring};

/// Each upload starts on a boundary that suits any word, and the copy engines.
const ALIGNMENT: usize = 256;

#[derive(Default)]
pub(super) struct Buffered {
    pub(super) ring: Option<Arc<Ring>>,
    /// The part of the ring that each upload in flight has, and its end. The oldest is first.
    parts: VecDeque<(Range<usize>, Arc<OwnedEvent>)>,
}

impl Buffered {
    /// Where the next upload of `bytes` goes, and the end of the last one that is still in its way.
    pub(super) fn next_part(
        &self,
        ring: &Ring,
        bytes: usize,
    ) -> (Range<usize>, Option<&OwnedEvent>) {
        let next = self.parts.back().map_or(0, |(part, _)| part.end.next_multiple_of(ALIGNMENT));
        let wraps = next + bytes > ring.bytes();
        let part = if wraps { 0..bytes } else { next..next + bytes };
        // The uploads from the last lap come first, and lie at `next` or beyond it.
        let in_the_way = self.parts.iter().take_while(|(other, _)| match wraps {
            true => other.start >= next || other.start < part.end,
            false => (next..part.end).contains(&other.start),
        });
        (part.clone(), in_the_way.last().map(|(_, end)| &**end))
    }

    /// Notes an upload that has been enqueued.
    pub(super) fn push(&mut self, part: Range<usize>, end: Arc<OwnedEvent>) {
        self.parts.push_back((part, end));
    }

    /// Forgets the uploads that are done, and gives the ring back if that is all of them.
    pub(super) fn release(&mut self) -> Result<()> {
        while self.parts.front().map_or(Ok(false), |(_, end)| end.poll())? {
            self.parts.pop_front();
        }
        self.ring.take_if(|_| self.parts.is_empty());
        Ok(())
    }

    /// Gives up the ring, with the event until which it must be kept.
    pub(super) fn outgrow(&mut self) -> Option<(Arc<OwnedEvent>, Arc<Ring>)> {
        let end = std::mem::take(&mut self.parts).pop_back().map(|(_, end)| end);
        end.zip(self.ring.take())
    }
}
