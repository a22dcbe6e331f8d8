//! Wharf's own pool: chunks of device memory, split into blocks.
//!
//! A block becomes free as soon as the host frees it. The block keeps an event for each stream that
//! may still be using it, and the next stream to take it waits for those events. Adjacent free
//! blocks in a chunk are always merged. Allocating and freeing take logarithmic time in the number
//! of blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr::NonNull;

use wharf_core::Result;
use wharf_core::platform::Heap;
use wharf_core::pool::Candidate;

use super::free_event::{FreeEvent, StreamId, stream_id};
use crate::engine::{Allocation, Gpu, StreamState, visit_all};

struct FreeBlock {
    bytes: usize,
    /// At most one for each stream.
    events: Vec<FreeEvent>,
}

/// A set of free blocks that is searched by size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum FreeList {
    /// Every free block.
    All,
    /// The blocks that no stream is using.
    Idle,
    /// The blocks that only this stream may still be using.
    Stream(StreamId),
}

impl FreeBlock {
    fn lists(&self) -> impl Iterator<Item = FreeList> + use<> {
        let ready = match &self.events[..] {
            [] => Some(FreeList::Idle),
            [event] => Some(FreeList::Stream(event.position.0)),
            _ => None,
        };
        ready.into_iter().chain([FreeList::All])
    }
}

#[derive(Default)]
pub(super) struct Chunks {
    /// The chunks and the free blocks, by address.
    chunks: BTreeMap<usize, Allocation>,
    free: BTreeMap<usize, FreeBlock>,
    /// The free lists, with the size and the address of each block.
    by_size: BTreeSet<(FreeList, usize, usize)>,
    /// Maps each event to the address of its block, in the order in which streams reach the events.
    by_event: BTreeMap<(StreamId, u64), usize>,
    /// The addresses of the chunks that are wholly free.
    unused: BTreeSet<usize>,
    pub(super) reserved_bytes: usize,
}

impl Chunks {
    /// Adds a free chunk, and returns its address.
    pub(super) fn grow(&mut self, gpu: &Gpu, bytes: usize) -> Result<usize> {
        let chunk = Allocation::without_trim(gpu, Heap::Device, bytes)?;
        let at = chunk.start().addr();
        self.chunks.insert(at, chunk);
        self.reserved_bytes += bytes;
        self.insert(at, FreeBlock { bytes, events: Vec::new() });
        Ok(at)
    }

    /// Returns two best fits for `bytes`: the smallest block that the stream can use without
    /// waiting, and the smallest of all free blocks.
    pub(super) fn candidates(
        &mut self,
        stream: &StreamState,
        bytes: usize,
    ) -> Result<impl Iterator<Item = Candidate<usize>> + use<>> {
        self.drop_completed_events(stream_id(stream))?;
        let best_fit = |list| {
            let fitting = self.by_size.range((list, bytes, 0)..=(list, usize::MAX, usize::MAX));
            fitting.map(|&(_, bytes, at)| (bytes, at)).next()
        };
        let ready = [FreeList::Idle, FreeList::Stream(stream_id(stream))].map(best_fit);
        let both = [(ready.into_iter().flatten().min(), false), (best_fit(FreeList::All), true)];
        Ok(both
            .into_iter()
            .filter_map(|(fit, busy)| fit.map(|(bytes, block)| Candidate { block, bytes, busy })))
    }

    /// Drops the completed events of every stream except `own`. A stream's events complete in
    /// order, so polling stops at each stream's first incomplete event.
    fn drop_completed_events(&mut self, own: StreamId) -> Result<()> {
        let mut from = (0, 0);
        while let Some((&position, &at)) = self.by_event.range(from..).next() {
            let mut events = self.free[&at].events.iter();
            let free = events.find(|free| free.position == position).expect("it is indexed");
            if position.0 == own || !free.event.poll()? {
                from = (position.0 + 1, 0);
            } else if let Some(mut block) = self.remove(at) {
                block.events.retain(|event| event.position != position);
                self.insert(at, block);
            }
        }
        Ok(())
    }

    /// Takes the first `bytes` of a free block, for the stream's later work.
    pub(super) fn take(
        &mut self,
        stream: &StreamState,
        at: usize,
        bytes: usize,
    ) -> Result<NonNull<u8>> {
        self.free[&at].events.iter().try_for_each(|free| stream.enqueue_wait(&free.event))?;
        if let Some(block) = self.remove(at).filter(|block| block.bytes > bytes) {
            self.insert(at + bytes, FreeBlock { bytes: block.bytes - bytes, ..block });
        }
        let chunk = self.chunks.range(..=at).next_back();
        let start = chunk.and_then(|(_, chunk)| NonNull::new(chunk.start().with_addr(at)));
        Ok(start.expect("a block lies in a chunk"))
    }

    /// Frees a block from [`take`](Self::take). The block is idle once `event` completes, or
    /// immediately if there is no event.
    pub(super) fn release(&mut self, at: usize, bytes: usize, event: Option<FreeEvent>) {
        let mut block = FreeBlock { bytes, events: event.into_iter().collect() };
        let before =
            self.free.range(..at).next_back().filter(|(start, other)| *start + other.bytes == at);
        // Two chunks may adjoin by chance, and their blocks must not merge.
        let before = before.map(|(&start, _)| start).filter(|_| !self.chunks.contains_key(&at));
        let after = Some(at + bytes).filter(|end| !self.chunks.contains_key(end));
        for other in [before, after].into_iter().filter_map(|at| self.remove(at?)) {
            block.bytes += other.bytes;
            block.events.extend(other.events);
        }
        FreeEvent::keep_latest(&mut block.events);
        self.insert(before.unwrap_or(at), block);
    }

    /// Frees unused chunks, after waiting for their events, until at most `keep_bytes` are reserved
    /// or no unused chunk is left.
    pub(super) fn trim(&mut self, keep_bytes: usize) -> Result<()> {
        let mut waited = Ok(());
        while self.reserved_bytes > keep_bytes
            && let Some(&at) = self.unused.first()
            && let Some(block) = self.remove(at)
        {
            waited = waited.and(visit_all(&block.events, FreeEvent::wait));
            self.reserved_bytes -= block.bytes;
            self.chunks.remove(&at);
        }
        waited
    }

    /// Adds a free block to every index.
    fn insert(&mut self, at: usize, block: FreeBlock) {
        self.by_size.extend(block.lists().map(|list| (list, block.bytes, at)));
        self.by_event.extend(block.events.iter().map(|event| (event.position, at)));
        if self.chunks.get(&at).is_some_and(|chunk| chunk.bytes() == block.bytes) {
            self.unused.insert(at);
        }
        self.free.insert(at, block);
    }

    /// Removes the free block that starts at an address, if there is one, from every index.
    fn remove(&mut self, at: usize) -> Option<FreeBlock> {
        let block = self.free.remove(&at)?;
        block.lists().for_each(|list| _ = self.by_size.remove(&(list, block.bytes, at)));
        block.events.iter().for_each(|event| _ = self.by_event.remove(&event.position));
        self.unused.remove(&at);
        Some(block)
    }
}

impl Drop for Chunks {
    fn drop(&mut self) {
        // Any error has been reported to the callers that waited.
        let _ = self.trim(0);
        // The other chunks hold leaked allocations, which the application may still be using.
        std::mem::take(&mut self.chunks).into_values().for_each(std::mem::forget);
    }
}
