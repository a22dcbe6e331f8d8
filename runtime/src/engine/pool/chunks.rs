//! Wharf's own pool: chunks of device memory, cut into pieces.
//!
//! A piece is free as soon as the host says so. It keeps an event for each lane that may still be
//! using it, which the next lane to take it follows. Free neighbours in one chunk are always merged.

use std::collections::BTreeMap;
use std::ptr::NonNull;

use wharf_core::Result;
use wharf_core::platform::Heap;
use wharf_core::pool::Offer;

use super::release::Release;
use crate::engine::{Allocation, Gpu, StreamState};

struct Piece {
    bytes: usize,
    releases: Vec<Release>,
}

/// Both tables go by address.
#[derive(Default)]
pub(super) struct Chunks {
    chunks: BTreeMap<usize, Allocation>,
    free: BTreeMap<usize, Piece>,
}

impl Chunks {
    pub(super) fn reserved_bytes(&self) -> usize {
        self.chunks.values().map(Allocation::bytes).sum()
    }

    /// Adds a free chunk, and gives its address.
    pub(super) fn grow(&mut self, gpu: &Gpu, bytes: usize) -> Result<usize> {
        let chunk = Allocation::of_free_memory(gpu, Heap::Device, bytes)?;
        let at = chunk.start().addr();
        self.chunks.insert(at, chunk);
        self.free.insert(at, Piece { bytes, releases: Vec::new() });
        Ok(at)
    }

    /// The free pieces, as a lane sees them.
    pub(super) fn offers(
        &mut self,
        lane: &StreamState,
    ) -> Result<impl Iterator<Item = Offer<usize>>> {
        let mut polls = Ok(());
        let mut is_over =
            |release: &Release| release.poll().map_err(|error| polls = Err(error)).unwrap_or(false);
        for piece in self.free.values_mut() {
            piece.releases.retain(|release| release.is_on(lane) || !is_over(release));
        }
        polls?;
        Ok(self.free.iter().map(move |(&at, piece)| {
            let busy = piece.releases.iter().any(|release| !release.is_on(lane));
            Offer { piece: at, bytes: piece.bytes, busy }
        }))
    }

    /// Takes the start of a piece that was offered, for the lane's later work.
    pub(super) fn take(
        &mut self,
        lane: &StreamState,
        at: usize,
        bytes: usize,
    ) -> Result<NonNull<u8>> {
        self.free[&at].releases.iter().try_for_each(|release| release.hold(lane))?;
        if let Some(piece) = self.free.remove(&at).filter(|piece| piece.bytes > bytes) {
            self.free.insert(at + bytes, Piece { bytes: piece.bytes - bytes, ..piece });
        }
        let chunk = self.chunks.range(..=at).next_back();
        let start = chunk.and_then(|(_, chunk)| NonNull::new(chunk.start().with_addr(at)));
        Ok(start.expect("a piece lies in a chunk"))
    }

    /// Undoes [`take`](Self::take), from the release on, or with none from now.
    pub(super) fn give_back(&mut self, mut at: usize, bytes: usize, release: Option<Release>) {
        let mut piece = Piece { bytes, releases: release.into_iter().collect() };
        let before =
            self.free.range(..at).next_back().filter(|(start, other)| *start + other.bytes == at);
        let (before, end) = (before.map(|(&start, _)| start), at + bytes);
        // Chunks may adjoin by chance.
        let before = before.filter(|_| !self.chunks.contains_key(&at));
        let after = Some(end).filter(|end| !self.chunks.contains_key(end));
        for other in [before, after].iter().flatten().filter_map(|at| self.free.remove(at)) {
            piece.bytes += other.bytes;
            piece.releases.extend(other.releases);
        }
        at = before.unwrap_or(at);
        Release::keep_latest(&mut piece.releases);
        self.free.insert(at, piece);
    }

    /// Frees chunks that are wholly free, once their work is over, until at most `keep_bytes` are
    /// left or none can go.
    pub(super) fn trim(&mut self, keep_bytes: usize) -> Result<()> {
        let (mut reserved, mut waited) = (self.reserved_bytes(), Ok(()));
        self.chunks.retain(|at, chunk| {
            let idle = self.free.get(at).is_some_and(|piece| piece.bytes == chunk.bytes());
            if reserved <= keep_bytes || !idle {
                return true;
            }
            let releases = self.free.remove(at).into_iter().flat_map(|piece| piece.releases);
            waited = releases.map(|release| release.wait()).fold(waited.clone(), Result::and);
            reserved -= chunk.bytes();
            false
        });
        waited
    }
}

impl Drop for Chunks {
    fn drop(&mut self) {
        // Whoever wanted to hear of an error has waited already.
        let _ = self.trim(0);
        // What is left holds leaks, which the application may still be using.
        std::mem::take(&mut self.chunks).into_values().for_each(std::mem::forget);
    }
}
