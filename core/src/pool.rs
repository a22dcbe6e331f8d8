//! The rules of a device's memory pool: its limit, its statistics, and where an allocation goes.
//!
//! Arithmetic only: the runtime keeps the memory and the events. The limit counts the requested
//! bytes, in the driver's pool and in Wharf's own, so it is exact and the same on every back end.

use core::fmt;

use crate::quantity::Size;
use crate::{Result, error};

/// The blocks of Wharf's own pool are multiples of this size, which is a driver's alignment.
const ALIGNMENT: usize = 256;

/// The smallest chunk that the pool asks the driver for, which is the size of a driver's page.
const CHUNK_BYTES: usize = 2 << 20;

/// The settings of a device's pool. Start from the default, and set what should differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolOptions {
    /// Whether the pool is on, which is the default. When it is off, its calls allocate from the
    /// driver, each free waits for the device, and neither size applies.
    pub enabled: bool,
    /// Bytes to reserve when the options are set. The default is 0.
    pub initial_bytes: usize,
    /// The most bytes that may be in use at one time. By default only the device limits that.
    pub max_bytes: Option<usize>,
}

impl Default for PoolOptions {
    fn default() -> Self {
        Self { enabled: true, initial_bytes: 0, max_bytes: None }
    }
}

impl PoolOptions {
    /// These options with the pool on or off.
    #[must_use]
    pub const fn with_enabled(self, enabled: bool) -> Self {
        Self { enabled, ..self }
    }

    /// These options with an initial size.
    #[must_use]
    pub const fn with_initial_bytes(self, initial_bytes: usize) -> Self {
        Self { initial_bytes, ..self }
    }

    /// These options with a largest size.
    #[must_use]
    pub const fn with_max_bytes(self, bytes: usize) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// Checks the options, and gives the bytes to reserve.
    #[doc(hidden)]
    pub fn reservation(&self) -> Result<usize> {
        let initial = self.initial_bytes;
        match self.max_bytes {
            Some(max) if initial > max => {
                Err(error!(InvalidValue, "initial_bytes is {initial} and max_bytes is {max}";
                    "a pool cannot start above its largest size"))
            }
            _ if self.enabled => block_bytes(initial).map(|_| initial),
            _ => Ok(0),
        }
    }

    /// The most bytes that the pool should hold on to.
    #[doc(hidden)]
    pub fn ceiling(&self) -> usize {
        if self.enabled { self.max_bytes.unwrap_or(usize::MAX) } else { 0 }
    }
}

/// A device's pool at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStatus {
    /// Its options.
    pub options: PoolOptions,
    /// Whether it is the driver's pool. Otherwise it is Wharf's own.
    pub native: bool,
    /// The requested bytes of its live allocations. An allocation stops counting as soon as it is
    /// freed, even if its queue has not reached the free yet.
    pub used_bytes: usize,
    /// The highest value that `used_bytes` has had.
    pub peak_bytes: usize,
    /// The device memory that it holds, in use or not. That grows in coarse steps.
    pub reserved_bytes: usize,
    /// The number of allocations that it has made.
    pub allocations: u64,
}

impl fmt::Display for PoolStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { options, used_bytes, reserved_bytes, .. } = self;
        if !options.enabled {
            return f.write_str("off");
        }
        let whose = if self.native { "the driver's" } else { "Wharf's own" };
        write!(f, "{whose}, from {} ", Size(options.initial_bytes))?;
        match options.max_bytes {
            Some(max) => write!(f, "to {}", Size(max)),
            None => f.write_str("with no limit"),
        }?;
        write!(f, ", {} in use of {} reserved", Size(*used_bytes), Size(*reserved_bytes))
    }
}

/// Where Wharf's own pool takes an allocation from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<P> {
    /// The start of this free block.
    Block(P),
    /// A new chunk of this size.
    NewChunk(usize),
}

/// A free block of Wharf's own pool.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<P> {
    /// The runtime's identifier for it.
    pub block: P,
    /// Its size.
    pub bytes: usize,
    /// Whether taking it would make the queue wait for another.
    pub busy: bool,
}

#[doc(hidden)]
impl PoolStatus {
    /// Refuses an allocation that would go past the largest size, and returns its block's size.
    pub fn check_allocation(&self, bytes: usize) -> Result<usize> {
        match self.options.max_bytes.filter(|_| self.options.enabled) {
            Some(max) if bytes > max.saturating_sub(self.used_bytes) => Err(
                error!(MemoryError, "bytes is {bytes}, with {} of {max} in use", self.used_bytes;
                    "a pool cannot go past its largest size"),
            ),
            _ => block_bytes(bytes),
        }
    }

    pub fn note_allocation(&mut self, bytes: usize) {
        self.used_bytes += bytes;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        self.allocations += 1;
    }

    pub const fn note_free(&mut self, bytes: usize) {
        self.used_bytes -= bytes;
    }

    /// Chooses where a block of `bytes` comes from. The best fit is taken, which leaves large
    /// blocks whole. The pool would rather grow than wait for another queue, unless it has reached
    /// its limit or the device is `exhausted`.
    pub fn place<P>(
        &self,
        bytes: usize,
        candidates: impl Iterator<Item = Candidate<P>>,
        exhausted: bool,
    ) -> Source<P> {
        let room =
            if exhausted { 0 } else { self.options.ceiling().saturating_sub(self.reserved_bytes) };
        candidates
            .filter(|candidate| candidate.bytes >= bytes && (!candidate.busy || room < bytes))
            .min_by_key(|candidate| (candidate.busy, candidate.bytes))
            .map(|candidate| Source::Block(candidate.block))
            .unwrap_or(Source::NewChunk(bytes.max(CHUNK_BYTES.min(room - room % ALIGNMENT))))
    }

    /// The reserved bytes to trim to before the pool takes a chunk, if the chunk would take it past
    /// its limit.
    pub fn trim_before(&self, chunk_bytes: usize) -> Option<usize> {
        let keep = self.options.ceiling().saturating_sub(chunk_bytes);
        (self.options.enabled && self.reserved_bytes > keep).then_some(keep)
    }
}

/// The size of the block that holds `bytes`.
pub fn block_bytes(bytes: usize) -> Result<usize> {
    let whole =
        bytes.checked_next_multiple_of(ALIGNMENT).filter(|&whole| whole <= isize::MAX as usize);
    whole.ok_or_else(|| error!(MemoryError, "bytes is {bytes}"; "no allocation is that large"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Status;

    fn pool(max_bytes: usize, reserved_bytes: usize) -> PoolStatus {
        let options = PoolOptions::default().with_max_bytes(max_bytes);
        PoolStatus { options, reserved_bytes, ..PoolStatus::default() }
    }

    fn candidates() -> impl Iterator<Item = Candidate<char>> {
        [('a', 1024, false), ('b', 256, true), ('c', 512, false), ('d', 4096, true)]
            .into_iter()
            .map(|(block, bytes, busy)| Candidate { block, bytes, busy })
    }

    #[test]
    fn the_limit_is_exact_and_applies_only_while_the_pool_is_on() {
        let mut pool = pool(1001, 0);
        pool.note_allocation(1000);
        assert_eq!(pool.check_allocation(1), Ok(256));
        assert_eq!(pool.check_allocation(2).unwrap_err().status(), Status::MemoryError);
        pool.options.enabled = false;
        assert_eq!(pool.check_allocation(2), Ok(256));
        assert_eq!(pool.check_allocation(usize::MAX).unwrap_err().status(), Status::MemoryError);
    }

    #[test]
    fn the_smallest_idle_block_that_fits_is_taken() {
        assert_eq!(pool(0, 0).place(256, candidates(), false), Source::Block('c'));
    }

    #[test]
    fn a_busy_block_is_taken_only_if_the_pool_cannot_grow() {
        assert_eq!(
            pool(1 << 30, 0).place(2048, candidates(), false),
            Source::NewChunk(CHUNK_BYTES)
        );
        assert_eq!(pool(1 << 30, 0).place(2048, candidates(), true), Source::Block('d'));
        assert_eq!(pool(8192, 8000).place(2048, candidates(), false), Source::Block('d'));
    }

    #[test]
    fn a_chunk_stays_within_the_limit_or_has_room_made_for_it() {
        assert_eq!(pool(20_000, 1024).place(8192, candidates(), false), Source::NewChunk(18_944));
        assert_eq!(pool(20_000, 1024).trim_before(18_944), None);
        assert_eq!(pool(9000, 1024).place(8192, candidates(), false), Source::NewChunk(8192));
        assert_eq!(pool(9000, 1024).trim_before(8192), Some(808));
    }
}
